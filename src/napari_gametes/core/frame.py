"""One frame's cells, measured, scored and corrected: what tables, layers and the report are all made from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, Self

import numpy as np

from napari_gametes.core.analysis import Analysis, Scorer
from napari_gametes.core.cells import MISSING, POINT_DECIMALS, CellsType
from napari_gametes.core.columns import Rows
from napari_gametes.core.corrections import Correction, Kind, last_labels
from napari_gametes.core.tally import Counts
from napari_gametes.vision.arrays import Floats, Integers, Texts


@dataclass(frozen=True)
class Place:
    """Where a frame comes from.

    Attributes
    ----------
    sample, file : str
        As in the tables. Empty for an array.
    frame : int
        In that file.
    shape : tuple of int
        Its height and width.
    pixel_size : float or None
        In µm.
    """

    sample: str
    file: str
    frame: int
    shape: tuple[int, int]
    pixel_size: float | None

    def columns(self, labels: Integers) -> Rows:
        """Give the columns that say which cell a row is about, from the (rows,) cells' labels."""
        count = len(labels)
        return {
            "sample": np.full(count, self.sample, dtype=object),
            "file": np.full(count, self.file, dtype=object),
            "frame": np.full(count, self.frame),
            "label": labels,
        }

    def correction(self, kind: Kind, point: Floats, **details: Any) -> Correction:
        """Make a correction at a (y, x) of this frame."""
        y, x = (round(float(coordinate), POINT_DECIMALS) for coordinate in point)
        return Correction(kind, self.file, self.frame, y, x, **details)


@dataclass(frozen=True, eq=False)
class ScoredFrame(Generic[CellsType]):
    """The slow work is done and kept, so that a copy with another threshold or other labels is quick.

    Attributes
    ----------
    analysis : Analysis
        What judges the cells.
    place : Place
        Where they are from.
    cells : Cells
        After a person's drawing and erasing.
    corrections : sequence of Correction
        To this frame, oldest first.
    reviewed : (cells,) text array
        A person's last word on each cell, or an empty string.
    measured : Rows
        Each cell's place and measures.
    scorer : Scorer
        The sample's.
    scores
        What the scorer made of these cells.
    """

    analysis: Analysis
    place: Place
    cells: CellsType
    corrections: Sequence[Correction]
    reviewed: Texts
    measured: Rows
    scorer: Any
    scores: Any

    @classmethod
    def from_cells(
        cls, analysis: Analysis, scorer: Scorer, place: Place, cells: CellsType, corrections: Sequence[Correction] = ()
    ) -> Self:
        """Measure and score one frame's cells. The arguments are as the attributes."""
        centres = np.where((cells.status == MISSING)[:, None], np.nan, cells.centres)
        measured = place.columns(cells.labels) | {"y": centres[:, 0], "x": centres[:, 1]}
        measured |= analysis.measures.apply(cells, place.pixel_size)
        scores = scorer.score(cells, place.pixel_size)
        return cls(analysis, place, cells, corrections, last_labels(cells, corrections), measured, scorer, scores)

    def with_labels(self, corrections: Sequence[Correction]) -> Self:
        """Make a copy with other corrections, which draw and erase just what these do."""
        return replace(self, corrections=corrections, reviewed=last_labels(self.cells, corrections))

    @cached_property
    def rows(self) -> Rows:
        """The frame's rows of the table of cells."""
        return self.measured | self.analysis.judge(self)

    @cached_property
    def tables(self) -> dict[str, Rows]:
        """The frame's rows of every table, by its name."""
        return {self.analysis.cell_table.name: self.rows, **self.analysis.tabulate_parts(self)}

    @cached_property
    def counts(self) -> Counts:
        """What the frame adds to its sample."""
        measures = [column.name for column in self.analysis.measures.columns]
        doubt = float(self.analysis.doubts(self).sum())
        return Counts.from_rows(self.rows, self.analysis.answers(self), measures, len(self.corrections), doubt)

    def label_correction(self, row: int, value: str) -> Correction:
        """Make the correction that gives one cell a class, or with an empty value gives it back to the machine."""
        return self.place.correction("label", self.cells.inner_point(row), value=value)
