"""One frame's measured, scored and corrected cells, from which the tables, layers and report are made."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, Self

import numpy as np

from napari_gametes.core.analysis import Analysis, Scorer
from napari_gametes.core.cells import MISSING, NOT_DRAWN, POINT_DECIMALS, REJECTED, CellsType
from napari_gametes.core.classes import TAG_SEPARATOR
from napari_gametes.core.columns import IS_DRAWN, TAGS, Rows
from napari_gametes.core.corrections import Correction, Kind, last_labels, tags_of
from napari_gametes.core.tally import DRAWN, REVIEWED, TAGGED, Counts
from napari_gametes.vision.arrays import Booleans, Floats, Integers, Texts


@dataclass(frozen=True)
class Place:
    """The origin and geometry of a frame.

    Attributes
    ----------
    sample, file : str
        The names in the tables. They are empty for an array.
    frame : int
        The frame's number in that file.
    shape : tuple of int
        Its height and width.
    pixel_size : float or None
        In µm.
    focal_stack : tuple of int
        The frames of its focal stack, including itself. Empty if it is not in a focal stack.
    """

    sample: str
    file: str
    frame: int
    shape: tuple[int, int]
    pixel_size: float | None
    focal_stack: tuple[int, ...] = ()

    def columns(self, labels: Integers) -> Rows:
        """Return the columns that identify each row's cell, given the (rows,) labels."""
        count = len(labels)
        return {
            "sample": np.full(count, self.sample, dtype=object),
            "file": np.full(count, self.file, dtype=object),
            "frame": np.full(count, self.frame),
            "label": labels,
        }

    def correction(self, kind: Kind, point: Floats, **details: Any) -> Correction:
        """Create a correction at a (y, x) point in this frame."""
        y, x = (round(float(coordinate), POINT_DECIMALS) for coordinate in point)
        return Correction(kind, self.file, self.frame, y, x, **details)


@dataclass(frozen=True, eq=False)
class ScoredFrame(Generic[CellsType]):
    """One frame's cells with their measurements and scores, kept so that a new threshold or label applies quickly.

    Attributes
    ----------
    analysis : Analysis
        The analysis that classifies the cells.
    place : Place
        The frame's origin.
    cells : Cells
        The cells after the user's drawing and erasing.
    corrections : sequence of Correction
        The corrections to these cells, oldest first. In a focal stack, some may have been made in another plane.
    reviewed : (cells,) text array
        The user's latest label for each cell, or an empty string.
    measured : Rows
        Each cell's position and measures, and whether it was drawn.
    scorer : Scorer
        The sample's scorer.
    scores
        The scorer's output for these cells.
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
        """Measure and score one frame's cells."""
        centres = np.where((cells.status == MISSING)[:, None], np.nan, cells.centres)
        measured = place.columns(cells.labels) | {"y": centres[:, 0], "x": centres[:, 1]}
        measured[IS_DRAWN.name] = (cells.drawn_by != NOT_DRAWN).astype(object)
        measured |= analysis.measures.apply(cells, place.pixel_size)
        scores = scorer.score(cells, place.pixel_size)
        return cls(analysis, place, cells, corrections, last_labels(cells, corrections), measured, scorer, scores)

    def with_scorer(self, scorer: Scorer) -> Self:
        """Return a copy that another scorer has scored."""
        return replace(self, scorer=scorer, scores=scorer.score(self.cells, self.place.pixel_size))

    def with_labels(self, corrections: Sequence[Correction]) -> Self:
        """Return a copy with other corrections, which must contain the same drawing and erasing."""
        if tuple(corrections) == tuple(self.corrections):
            return self
        return replace(self, corrections=corrections, reviewed=last_labels(self.cells, corrections))

    @cached_property
    def given_classes(self) -> Texts:
        """(cells,) text array: the class that the user gave each cell, or an empty string."""
        kind = self.analysis.class_kind
        given = self.reviewed if kind == "label" else last_labels(self.cells, self.corrections, kind=kind)
        return np.where((given == REJECTED) | (self.reviewed == REJECTED), "", given)

    @cached_property
    def tags(self) -> list[tuple[str, ...]]:
        """The defect tags that the user gave each cell."""
        return tags_of(self.cells, self.corrections)

    @cached_property
    def are_reviewed(self) -> Booleans:
        """(cells,) bool array: whether the user has reviewed each cell in any way."""
        if not self.corrections:
            return np.zeros(len(self.cells), bool)
        columns = [self.rows[name].tolist() for name in self.rows if name.startswith("reviewed_") or name == TAGS.name]
        by_cell = zip(self.reviewed.tolist(), *columns, strict=True)
        return np.array([any(value not in (None, "") for value in values) for values in by_cell], dtype=bool)

    @cached_property
    def rows(self) -> Rows:
        """The frame's rows of the table of cells."""
        tags = np.array([TAG_SEPARATOR.join(own) for own in self.tags], dtype=object)
        return self.measured | self.analysis.result_columns(self) | {TAGS.name: tags}

    @cached_property
    def tables(self) -> dict[str, Rows]:
        """The frame's rows of every table, by its name."""
        return {self.analysis.cell_table.name: self.rows, **self.analysis.tabulate_parts(self)}

    @cached_property
    def are_counted(self) -> Booleans:
        """(cells,) bool array: whether each object is one of the sample's cells, with a verdict or without."""
        return np.isin(self.rows["status"], self.analysis.counted_statuses)

    @cached_property
    def counts(self) -> Counts:
        """The frame's contribution to its sample's counts."""
        measures = [column.name for column in self.analysis.measures.columns]
        uncertainty = float(self.analysis.uncertainties(self).sum())
        answers = self.analysis.answers(self) | self._answers_on_review()
        return Counts.from_rows(self.rows, self.are_counted, answers, measures, len(self.corrections), uncertainty)

    def _answers_on_review(self) -> Rows:
        """Return each cell's review state. A cell that the user classified or tagged counts as checked for all tags."""
        tags = np.full(len(self.cells), None)
        if self.corrections:
            counts = self.are_counted | (self.rows["class"] != "")
            for row in np.flatnonzero(counts & ((self.given_classes != "") | (self.rows[TAGS.name] != ""))):
                tags[row] = self.tags[row]
        return {TAGGED: tags, REVIEWED: self.are_reviewed, DRAWN: self.cells.drawn_by != NOT_DRAWN}

    def label_correction(self, row: int, value: str) -> Correction:
        """Create the correction that labels one cell. An empty value restores the automatic result."""
        return self.place.correction("label", self.cells.inner_point(row), value=value)

    def class_corrections(self, row: int, name: str) -> list[Correction]:
        """Create the corrections that set or clear one cell's class and undo its rejection."""
        corrections = [self.cell_correction(row, self.analysis.class_kind, name)]
        if self.analysis.class_kind != "label" and self.reviewed[row] == REJECTED:
            corrections.append(self.label_correction(row, ""))
        return corrections

    def cell_correction(self, row: int, kind: Kind, value: str) -> Correction:
        """Create a correction of any kind for one cell, such as a tag."""
        return self.place.correction(kind, self.cells.inner_point(row), value=value)
