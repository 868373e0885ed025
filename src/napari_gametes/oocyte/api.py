"""Analyse arrays of oocytes from Python."""

from functools import cached_property
from pathlib import Path

import pandas as pd
from numpy.typing import ArrayLike

from napari_gametes.oocyte.analysis import OocyteAnalysis
from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.oocyte.columns import POLAR_BODIES
from napari_gametes.oocyte.oocytes import Oocytes
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.study.protocol_use import Choices, GivenProtocol
from napari_gametes.study.results import PictureResult, analyze_arrays


class OocyteResult(PictureResult[Oocytes]):
    """The oocytes of one picture."""

    @cached_property
    def polar_bodies(self) -> pd.DataFrame:
        """One row a polar body, as in polar_bodies.csv."""
        return POLAR_BODIES.data_frame(self.scored.tables[POLAR_BODIES.name])


def analyze_oocytes(
    image: ArrayLike,
    *,
    settings: OocyteSettings | None = None,
    model: PolarBodyModel | str | Path | None = None,
    protocol: GivenProtocol = None,
    pixel_size: float | None = None,
    mask: ArrayLike | None = None,
) -> OocyteResult:
    """Find every oocyte in an image, measure it, and look for its polar body.

    Parameters
    ----------
    image : (height, width) or (height, width, 3) array_like
        Grey or RGB, of any bit depth.
    settings : OocyteSettings, optional
        By default, the defaults.
    model : PolarBodyModel, str or Path, optional
        A model or its file; by default the bundled one.
    protocol : str, Path or Protocol, optional
        The name or file of a protocol, which supplies whatever the other arguments leave open.
    pixel_size : float, optional
        In µm. It wins over the settings'.
    mask : (height, width) array_like, optional
        A label image of the cytoplasm, which stands in for the segmentation.

    Returns
    -------
    OocyteResult
    """
    chosen = Choices.from_call(OocyteSettings, protocol, settings, model)
    analysis = OocyteAnalysis.create(chosen.settings.changed(pixel_size=pixel_size), chosen.model)
    return analyze_arrays(analysis, [image], [mask], OocyteResult).fields[0]
