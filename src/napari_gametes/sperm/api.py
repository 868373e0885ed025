"""Analyse arrays of sperm from Python."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_gametes.sperm.analysis import SpermAnalysis
from napari_gametes.sperm.classify.model import SpermModel
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.layers import deviation_map
from napari_gametes.sperm.parts.picture import part_pictures
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.teach.finder import Finder
from napari_gametes.study.protocol_use import Choices, GivenProtocol
from napari_gametes.study.results import PictureResult, SampleResult, analyze_arrays
from napari_gametes.vision.arrays import Floats, Integers


class SpermResult(PictureResult[Heads]):
    """The heads of one field."""

    @property
    def threshold(self) -> float:
        """The deviation under which a head passed."""
        analysis: Any = self.scored.analysis
        return analysis.threshold

    @cached_property
    def deviation_map(self) -> Floats:
        """(height, width) float array: each scored head's departure from the model, in SDs, where the head lies."""
        return deviation_map(self.scored)

    @cached_property
    def parts(self) -> Integers:
        """(2, height, width) int array: each pixel's sperm by its label, and its part, as in ``parts/<file>.tif``."""
        return part_pictures(self.scored.cells, self.scored.place.shape, np.int32)


def analyze_sperm(
    image: ArrayLike,
    *,
    settings: SpermSettings | None = None,
    model: SpermModel | str | Path | None = None,
    finder: Finder | str | Path | None = None,
    protocol: GivenProtocol = None,
    pixel_size: float | None = None,
    mask: ArrayLike | None = None,
) -> SpermResult:
    """Find, measure and score the heads in one image, as a sample of one field.

    Parameters
    ----------
    image : (height, width) or (height, width, 3) array_like
        Grey or RGB, of any bit depth.
    settings : SpermSettings, optional
        By default, the defaults.
    model : SpermModel, str or Path, optional
        A model, its file, or ``"human-stained"``. Without one, heads are compared with their own sample.
    finder : Finder, str or Path, optional
        A taught finder or its file, in place of the bundled one.
    protocol : str, Path or Protocol, optional
        The name or file of a protocol, which supplies whatever the other arguments leave open.
    pixel_size : float, optional
        In µm. It wins over the settings'.
    mask : (height, width) array_like, optional
        A label image that stands in for the segmentation. One with a single value is split into its pieces.

    Returns
    -------
    SpermResult
    """
    sample = analyze_sample(
        [image], settings=settings, model=model, finder=finder, protocol=protocol, pixel_size=pixel_size, masks=[mask]
    )
    return sample.fields[0]


def analyze_sample(
    images: Iterable[ArrayLike],
    *,
    settings: SpermSettings | None = None,
    model: SpermModel | str | Path | None = None,
    finder: Finder | str | Path | None = None,
    protocol: GivenProtocol = None,
    pixel_size: float | None = None,
    masks: Iterable[ArrayLike | None] | None = None,
) -> SampleResult[SpermResult]:
    """Find the heads in several fields of one sample, and score them together as a batch run does.

    Parameters
    ----------
    images : iterable of (height, width) or (height, width, 3) array_like
        Grey or RGB. They may differ in size.
    settings, model, finder, protocol, pixel_size
        As for `analyze_sperm`.
    masks : iterable of (height, width) array_like or None, optional
        One label image a field.

    Returns
    -------
    SampleResult
        Its `fields` are each a `SpermResult`.
    """
    chosen = Choices.from_call(SpermSettings, protocol, settings, model, finder)
    analysis = SpermAnalysis.create(chosen.settings.changed(pixel_size=pixel_size), chosen.model)
    return analyze_arrays(analysis.with_finder(chosen.finder), images, masks, SpermResult)
