"""Analyse one field of sperm, or the fields of one sample."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_gametes.core.cells import SCORED
from napari_gametes.core.errors import InputError
from napari_gametes.core.labels import as_labels
from napari_gametes.core.picture import to_grey
from napari_gametes.sperm.classify.deviation import Template
from napari_gametes.sperm.classify.model import SpermModel, load_model, settings_for
from napari_gametes.sperm.classify.scoring import representatives, scorer_for, threshold_in_force
from napari_gametes.sperm.extract import extract_heads
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.normalize import as_images
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.summary import Tally, shows_same_heads
from napari_gametes.sperm.tables import ScoredField, as_table
from napari_gametes.vision.arrays import Array


def deviation_map(heads: Heads, template: Template | None, shape: tuple[int, ...]) -> Array:
    """Each scored head's departure from the template, in SDs, drawn where the head lies."""
    canvas, heads = np.zeros(shape, np.float32), heads[heads.status == SCORED]
    if not template:
        return canvas
    poses = heads.poses
    maps = as_images(np.abs(template.departures(heads.patterns)), outside=0)
    for departures, matrix, centre, length in zip(
        maps, heads.matrices.copy(), poses.centres, poses.lengths, strict=True
    ):
        top, left = np.maximum(centre - 0.6 * length, 0).astype(int)
        window = canvas[top : int(centre[0] + 0.6 * length) + 1, left : int(centre[1] + 0.6 * length) + 1]
        matrix[:, 2] -= (left, top)
        np.maximum(window, cv2.warpAffine(departures, matrix, window.shape[::-1]), out=window)
    return canvas


@dataclass(frozen=True, eq=False)
class SpermResult:
    """The heads of one field. The table and the images are made when first asked for."""

    field: ScoredField
    shape: tuple[int, int]
    threshold: float
    given_labels: Array | None = None

    @property
    def note(self) -> str:
        """Why there is no score, or what was assumed to give one."""
        return self.field.scorer.note

    @cached_property
    def columns(self) -> dict[str, Array]:
        return self.field.columns(self.threshold)

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row a head, as in heads.csv."""
        return as_table([self.columns])

    @cached_property
    def labels(self) -> Array:
        """The mask of each head, with the values of the `label` column."""
        return self.field.heads.mask(self.shape) if self.given_labels is None else self.given_labels

    @cached_property
    def deviation_map(self) -> Array:
        return deviation_map(self.field.heads, self.field.scorer.template, self.shape)


@dataclass(frozen=True, eq=False)
class SampleResult:
    """The fields of one sample. In `table`, `frame` is a field's place among them."""

    fields: list[SpermResult]

    @property
    def note(self) -> str:
        return self.fields[0].note

    @cached_property
    def table(self) -> pd.DataFrame:
        return as_table([field.columns for field in self.fields])

    @cached_property
    def labels(self) -> Array:
        """The fields' label images, stacked. Smaller ones are padded below and to the right."""
        stack = np.zeros((len(self.fields), *np.max([field.shape for field in self.fields], 0)), np.int32)
        for plane, field in zip(stack, self.fields, strict=True):
            plane[: field.shape[0], : field.shape[1]] = field.labels
        return stack

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The sample's row of samples.csv."""
        scorer = self.fields[0].field.scorer
        tally = Tally(None, scorer, self.fields[0].threshold, scorer.classes)
        for index, field in enumerate(self.fields):
            tally.add(field.columns, index > 0 and shows_same_heads(self.fields[index - 1].columns, field.columns))
        return tally.row()


def analyze_sample(
    images: Iterable[ArrayLike],
    *,
    settings: SpermSettings | None = None,
    model: SpermModel | str | Path | None = None,
    pixel_size: float | None = None,
    masks: Iterable[ArrayLike | None] | None = None,
) -> SampleResult:
    """Find the heads in several fields of one sample, and score them together as a batch run does.

    Without a `model`, heads are compared with a reference made from the sample. `pixel_size` is in µm.
    `masks`, one label image a field, stand in for the segmentation.
    """
    chosen = load_model(model)
    settings = settings_for(chosen, settings or SpermSettings())
    if pixel_size is not None:
        settings = settings.changed(pixel_size=pixel_size)
    found = []
    for image, mask in zip(images, repeat(None) if masks is None else masks, strict=masks is not None):
        grey = to_grey(image)
        labels = None if mask is None else as_labels(np.asarray(mask), grey.shape)
        found.append((extract_heads(grey, settings, labels, chosen), grey.shape, labels))
    if not found:
        raise InputError("A sample needs at least one image.")
    heads = representatives(len(found), lambda index: ([found[index][0]], False))
    scorer, threshold = (
        scorer_for(heads, chosen, settings, bool(settings.pixel_size)),
        threshold_in_force(settings, chosen),
    )
    return SampleResult(
        [
            SpermResult(ScoredField.of(heads, scorer, settings.pixel_size, frame=index), shape, threshold, labels)
            for index, (heads, shape, labels) in enumerate(found)
        ]
    )


def analyze_sperm(
    image: ArrayLike,
    *,
    settings: SpermSettings | None = None,
    model: SpermModel | str | Path | None = None,
    pixel_size: float | None = None,
    mask: ArrayLike | None = None,
) -> SpermResult:
    """Find, measure and score the heads in one grey or RGB image, as a sample of one field."""
    return analyze_sample([image], settings=settings, model=model, pixel_size=pixel_size, masks=[mask]).fields[0]
