"""The results of analysing arrays, as Python's functions return them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.cells import CellsType
from napari_gametes.core.columns import Row, joined_rows
from napari_gametes.core.errors import InputError
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.labels import as_labels
from napari_gametes.core.picture import Picture
from napari_gametes.core.stack import ResultStack
from napari_gametes.study.record import Record
from napari_gametes.study.run import Origin
from napari_gametes.study.sample import AnalysedFile, Sample
from napari_gametes.vision.arrays import Integers


@dataclass(frozen=True, eq=False)
class PictureResult(Generic[CellsType]):
    """The cells of one picture. Tables and images are made when they are first asked for.

    Attributes
    ----------
    scored : ScoredFrame
        What they are made from.
    given_labels : (height, width) int array, optional
        The mask that stood in for the segmentation.
    """

    scored: ScoredFrame[CellsType]
    given_labels: Integers | None = None

    @property
    def cells(self) -> CellsType:
        """The cells' outlines and parts."""
        return self.scored.cells

    @property
    def note(self) -> str:
        """Why there is no verdict, or what to know before trusting one."""
        return self.scored.scorer.note

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row a cell, as in heads.csv or oocytes.csv."""
        return self.scored.analysis.cell_table.data_frame(self.scored.rows)

    @cached_property
    def labels(self) -> Integers:
        """(height, width) int array: each cell's mask, with the values of the `label` column."""
        if self.given_labels is not None:
            return self.given_labels
        return self.cells.mask(self.scored.place.shape)

    def as_stack(self) -> ResultStack[CellsType]:
        """Lay the result out for layers."""
        return ResultStack([self.scored], [self.cells.labels], self.scored.analysis.settings, self.given_labels)


Result = TypeVar("Result", bound=PictureResult[Any])


@dataclass(frozen=True, eq=False)
class SampleResult(Generic[Result]):
    """The pictures of one sample, scored together.

    Attributes
    ----------
    sample : Sample
        How they were scored.
    fields : list
        One result a picture.
    """

    sample: Sample
    fields: list[Result]

    @property
    def note(self) -> str:
        """Why there is no verdict, or what was assumed to give one."""
        return self.sample.scorer.note

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row a cell. Its `frame` is its picture's place among the `fields`."""
        return self.sample.analysis.cell_table.data_frame(joined_rows(field.scored.rows for field in self.fields))

    @cached_property
    def labels(self) -> Integers:
        """(fields, height, width) int array: the label images. Smaller ones are padded below and to the right."""
        stack = np.zeros((len(self.fields), *self.as_stack().shape), np.int32)
        for plane, field in zip(stack, self.fields, strict=True):
            height, width = field.labels.shape
            plane[:height, :width] = field.labels
        return stack

    @cached_property
    def summary(self) -> Row:
        """The sample's row of samples.csv."""
        return self.sample.summary(field.scored for field in self.fields)

    def as_stack(self) -> ResultStack[Any]:
        """Lay the results out for layers. Cells are numbered through the stack, so that each has its own features."""
        if len(self.fields) == 1:
            return self.fields[0].as_stack()
        ends = np.cumsum([len(field.cells) for field in self.fields])
        ids = np.split(np.arange(1, ends[-1] + 1), ends[:-1])
        return ResultStack([field.scored for field in self.fields], ids, self.sample.analysis.settings)


def analyze_arrays(
    analysis: Analysis,
    images: Iterable[ArrayLike],
    masks: Iterable[ArrayLike | None] | None,
    result_type: type[Result],
) -> SampleResult[Result]:
    """Analyse arrays as the pictures of one sample. Nothing is read from or written to disk.

    Parameters
    ----------
    analysis : Analysis
        The gamete's.
    images : iterable of (height, width) or (height, width, 3) array_like
        Grey or RGB.
    masks : iterable of (height, width) array_like or None, optional
        For each image, a label image that stands in for the segmentation.
    result_type : type
        The gamete's kind of `PictureResult`.

    Returns
    -------
    SampleResult
    """
    origin = Origin.for_new_results(analysis)
    pairs = zip(images, repeat(None)) if masks is None else zip(images, masks, strict=True)
    files = []
    given_labels = []
    for index, (image, mask) in enumerate(pairs):
        picture = Picture.from_array(image, analysis.settings.pixel_size)
        height, width = picture.planes[0].shape[:2]
        labels = None if mask is None else as_labels(mask, (height, width))
        record = Record(_extract(analysis, picture, labels), (height, width), origin, picture.pixel_size)
        files.append(AnalysedFile("", record, {}, first_frame=index))
        given_labels.append(labels)
    if not files:
        raise InputError("A sample needs at least one image.")
    sample = Sample.from_files(analysis, "", files)
    frames: Sequence[ScoredFrame[Any]] = [sample.score_frame(file, 0) for file in files]
    return SampleResult(sample, list(map(result_type, frames, given_labels)))


def _extract(analysis: Analysis, picture: Picture, labels: Integers | None) -> list[Any]:
    return list(analysis.extract(picture, lambda frame: labels))
