"""The results of analysing arrays, as Python's functions return them."""

from collections.abc import Iterable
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
from napari_gametes.study.borrowing import borrow, loans_due
from napari_gametes.study.extract import with_size
from napari_gametes.study.facts import FrameFacts
from napari_gametes.study.record import Record
from napari_gametes.study.run import Origin
from napari_gametes.study.sample import AnalysedFile, Grouping, Sample, grouped
from napari_gametes.study.summary import Summary, shares_of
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
    note : str
        Why there is no verdict, or what to know before trusting one.
    """

    scored: ScoredFrame[CellsType]
    given_labels: Integers | None = None
    note: str = ""

    @property
    def cells(self) -> CellsType:
        """The cells' outlines and parts."""
        return self.scored.cells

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
    _files, _groupings
        Each picture as a file, and which of them show the same cells.
    """

    sample: Sample
    fields: list[Result]
    _files: list[AnalysedFile]
    _groupings: list[Grouping]

    @property
    def note(self) -> str:
        """Why there is no verdict, or what was assumed to give one."""
        return self.sample.note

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
        frames = [[field.scored] for field in self.fields]
        summary = Summary.from_frames(self.sample, zip(self._files, self._groupings, frames, strict=True))
        return summary.row(shares_of(self.sample.analysis, [summary]))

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
    thin_pictures = {}
    for index, (image, mask) in enumerate(pairs):
        picture = Picture.from_array(image)
        height, width = picture.planes[0].shape[:2]
        labels = None if mask is None else as_labels(mask, (height, width))
        cells = _extract(analysis, picture, labels)
        facts = FrameFacts(identity="", shape=(height, width), view=0)  # no correction is looked for, so no hash
        if labels is None:
            facts = with_size(analysis, facts, cells)
        if facts.is_thin:
            thin_pictures[index] = Picture.from_array(np.array(image))  # the caller may fill its array anew
        files.append(AnalysedFile("", Record([cells], [facts], origin), {}, first_frame=index))
        given_labels.append(labels)
    if not files:
        raise InputError("A sample needs at least one image.")
    if thin_pictures:
        for index, loans in enumerate(loans_due(analysis, [file.record.facts for file in files])):
            if loans:
                borrow(analysis, files[index].record, loans, [thin_pictures[index]].__getitem__)
    groupings = grouped(analysis, files)
    sample = Sample.from_files(analysis, "", files, groupings)
    fields = [
        result_type(sample.score_frame(file, 0), labels, sample.note)
        for file, labels in zip(files, given_labels, strict=True)
    ]
    return SampleResult(sample, fields, files, groupings)


def _extract(analysis: Analysis, picture: Picture, labels: Integers | None) -> Any:
    (cells,) = analysis.extract(picture, lambda frame: labels)
    return cells
