"""Accumulate a sample's counts and sums view by view, so that its cells need not all be in memory."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from napari_gametes.core.cells import SCORED
from napari_gametes.core.classes import class_title
from napari_gametes.core.columns import Column, Rows
from napari_gametes.vision.arrays import Booleans, Floats

Finding = tuple[str, Any]
"""A property of a cell (the question), such as ``"class"``, and its value (the answer)."""

# Properties that both gametes have.
CLASSED = "class"
TAGGED = "tags"  # its value is a tuple of names
REVIEWED = "reviewed"
DRAWN = "drawn"

_CORRECTION_WEIGHT = 2  # in cells; above 1, so that rejecting a cell never favours a view that still has it


@dataclass(frozen=True)
class Percentage:
    """A percentage of a sample's cells, with its Wilson 95% interval.

    Attributes
    ----------
    name : str
        The column is ``percent_<name>``.
    question, answer
        The percentage is of the cells with this value, among those that have any value for the property.
        For `TAGGED`, the answer is a single tag.
    title : str
        The words that follow the percentage in a sentence.
    is_headline : bool
        Whether the interval's columns are just ``ci_low`` and ``ci_high``. Otherwise they end in `name`.
    is_in_use : bool
        False if no cell could have been given this value. The columns are still in every table, but empty.
    is_optional : bool
        Whether many images do not show the property. Tables on screen then hide the percentage until one does.
    is_biased : callable, optional
        Takes a sample's counts, and returns whether the cells with a value are unrepresentative of the others.
        The percentage is then left empty.
    is_provisional : callable, optional
        Takes the same counts, and returns whether the percentage awaits more classes. It then meets or fails no limit.
    is_listed : bool
        Whether reports and tables on screen show it. Otherwise it is only in samples.csv and the comparison of groups.
    """

    name: str
    question: str
    answer: Any
    title: str
    is_headline: bool = False
    is_in_use: bool = True
    is_optional: bool = False
    is_biased: "Callable[[Counts], bool] | None" = None
    is_provisional: "Callable[[Counts], bool] | None" = None
    is_listed: bool = True

    @property
    def columns(self) -> tuple[Column, Column, Column]:
        """The percentage, and the two ends of its interval."""
        suffix = "" if self.is_headline else f"_{self.name}"
        return (
            Column(f"percent_{self.name}", "number", f"The percentage of distinct, assessed cells: {self.title}", "%"),
            Column(f"ci_low{suffix}", "number", "The low end of its Wilson 95% interval", "%"),
            Column(f"ci_high{suffix}", "number", "The high end", "%"),
        )

    def hits(self, counts: "Counts") -> int:
        """Count the cells that have the value `answer`."""
        if self.question != TAGGED:
            return counts.findings[self.question, self.answer]
        return sum(count for (asked, tags), count in counts.findings.items() if asked == TAGGED and self.answer in tags)


def class_percentage(name: str, is_headline: bool = False) -> Percentage:
    """Return the percentage of one class."""
    return Percentage(name, CLASSED, name, class_title(name), is_headline)


def tag_percentages(findings: Collection[Finding]) -> list[Percentage]:
    """Return one percentage for each defect tag that occurs."""
    names = sorted({name for question, tags in findings if question == TAGGED for name in tags})
    return [Percentage(f"tag_{name}", TAGGED, name, f"tagged {name}") for name in names]


@dataclass(frozen=True, eq=False)
class Counts:
    """The counts and sums over the cells of one or more frames.

    Attributes
    ----------
    pictures : int
        The number of frames.
    statuses : Counter of str
        The number of cells with each status.
    counted : int
        The number of cells whose status is one of the gamete's `counted_statuses`.
    corrections : int
        The number of corrections by the user.
    uncertainty : float
        The expected number of objects that are wrongly accepted or rejected as cells.
    findings : Counter of Finding
        The number of cells with each value of each property.
    moments : (3, measures) float array
        For each measure, the number, sum and sum of squares of the counted cells' known values.
    """

    pictures: int
    statuses: Counter[str]
    counted: int
    corrections: int
    uncertainty: float
    findings: Counter[Finding]
    moments: Floats

    @classmethod
    def from_rows(
        cls,
        rows: Rows,
        are_counted: Booleans,
        answers: Rows,
        measures: Sequence[str],
        corrections: int,
        uncertainty: float,
    ) -> Self:
        """Count one frame.

        Parameters
        ----------
        rows : Rows
            The frame's rows of the cell table.
        are_counted : (cells,) bool array
            Which rows count as cells of the sample.
        answers : Rows
            Each cell's value of each property; None or "" if it has none, or is not counted.
        measures : sequence of str
            The columns to sum.
        corrections, uncertainty
            As the attributes.
        """
        findings = Counter(
            (question, answer)
            for question, values_by_cell in answers.items()
            for answer in values_by_cell.tolist()
            if answer not in (None, "")
        )
        values = np.array([rows[name] for name in measures], float)[:, are_counted]
        known = np.isfinite(values).sum(axis=1)
        moments = np.array([known, np.nansum(values, axis=1), np.nansum(np.square(values), axis=1)])
        return cls(
            1, Counter(rows["status"].tolist()), int(are_counted.sum()), corrections, uncertainty, findings, moments
        )

    @classmethod
    def total(cls, parts: Sequence[Self]) -> Self:
        """Add up one or more counts."""
        statuses: Counter[str] = Counter()
        findings: Counter[Finding] = Counter()
        for part in parts:
            statuses.update(part.statuses)
            findings.update(part.findings)
        pictures = sum(part.pictures for part in parts)
        corrections = sum(part.corrections for part in parts)
        uncertainty = sum(part.uncertainty for part in parts)
        counted = sum(part.counted for part in parts)
        moments = np.sum([part.moments for part in parts], axis=0)
        return cls(pictures, statuses, counted, corrections, uncertainty, findings, moments)

    @property
    def scored(self) -> int:
        """The number of cells that can be classified."""
        return self.statuses[SCORED]

    def answered(self, question: str) -> int:
        """Count the cells that have any value for a property."""
        return sum(count for (asked, _), count in self.findings.items() if asked == question)

    def means_and_sds(self) -> tuple[Floats, Floats]:
        """Return each measure's mean and sample SD, as two (measures,) arrays; NaN with too few values."""
        count, total, squares = self.moments
        means = total / np.where(count > 0, count, np.nan)
        squared_deviations = np.maximum(squares - total * means, 0)
        return means, np.sqrt(squared_deviations / np.where(count > 1, count - 1, np.nan))


def rank_view(counted: int, corrections: int) -> int:
    """Rank duplicate views of the same cells. Only the highest is counted: a reviewed one, or else the fullest."""
    return counted + _CORRECTION_WEIGHT * corrections


class Tally:
    """The totals over the views of one sample. Read them only after all views have been added.

    Attributes
    ----------
    pictures : int
        The number of frames added.
    statuses : Counter of str
        The number of rows with each status, including duplicates.
    duplicate_views : int
        The number of views with counted cells that are left out of `distinct` as duplicates.
    has_time_axis : bool
        Whether any view is a later frame of a time series.
    """

    def __init__(self) -> None:
        self.pictures = 0
        self.empty_pictures = 0
        self.statuses: Counter[str] = Counter()
        self.duplicate_views = 0
        self.has_time_axis = False
        self._contents: set[tuple[str, ...]] = set()
        self._best: dict[int, Counts] = {}

    def add(self, counts: Counts, group: int, content: tuple[str, ...], continues_video: bool) -> None:
        """Add one view.

        Parameters
        ----------
        counts : Counts
            The counts of the view's frames.
        group : int
            A number that is the same for all views of the same cells.
        content : tuple of str
            The content hashes of its frames, which are the same only for exact copies.
        continues_video : bool
            Whether the file's metadata makes it a later time point of an earlier view.
        """
        self.pictures += counts.pictures
        self.empty_pictures += 0 if counts.statuses.total() else counts.pictures
        self.statuses.update(counts.statuses)
        self.has_time_axis |= continues_video
        if counts.counted:
            self._contents.add(content)
        best = self._best.setdefault(group, counts)
        if best is counts:
            return
        if best.counted and counts.counted:
            self.duplicate_views += 1
        if rank_view(counts.counted, counts.corrections) > rank_view(best.counted, best.corrections):
            self._best[group] = counts

    @property
    def is_video(self) -> bool:
        """Whether the sample is a video: it has a time axis, or its differing images all show the same single cell."""
        return self.has_time_axis or (self.distinct.counted == 1 and len(self._contents) > 1)

    @cached_property
    def distinct(self) -> Counts:
        """The counts without duplicates."""
        return Counts.total(list(self._best.values()))
