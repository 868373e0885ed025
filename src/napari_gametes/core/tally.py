"""A sample's counts and sums, gathered view by view, so that its cells need not all be held."""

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
"""A question about a cell, such as ``"class"``, and its answer."""

# Questions that are asked of both gametes.
CLASSED = "class"
TAGGED = "tags"  # its answer is a tuple of names
REVIEWED = "reviewed"
DRAWN = "drawn"

_CELLS_A_CORRECTION = 2  # more than 1, so that rejecting a cell never hands the count to a view that still has it


@dataclass(frozen=True)
class Share:
    """A percentage of a sample's cells, with its Wilson 95% interval.

    Attributes
    ----------
    name : str
        Its column is ``percent_<name>``.
    question, answer
        It is the share of this answer, among the cells that have any answer to the question.
        For `TAGGED`, the answer is one tag.
    title : str
        What follows the percentage in a sentence.
    is_headline : bool
        Whether its interval is plain ``ci_low`` and ``ci_high``. Those of other shares end in their name.
    is_in_use : bool
        False for a share that has columns in every table, but whose answer nobody could have given. They stay empty.
    is_optional : bool
        Whether many pictures cannot answer its question. A table on screen then leaves it out until one does.
    is_biased : callable, optional
        Tells from a sample's counts that the cells with an answer do not stand for the others. It then stays empty.
    """

    name: str
    question: str
    answer: Any
    title: str
    is_headline: bool = False
    is_in_use: bool = True
    is_optional: bool = False
    is_biased: "Callable[[Counts], bool] | None" = None

    @property
    def columns(self) -> tuple[Column, Column, Column]:
        """The percentage, and the two ends of its interval."""
        suffix = "" if self.is_headline else f"_{self.name}"
        return (
            Column(f"percent_{self.name}", "number", f"The share of distinct, judged cells: {self.title}", "%"),
            Column(f"ci_low{suffix}", "number", "The low end of its Wilson 95% interval", "%"),
            Column(f"ci_high{suffix}", "number", "The high end", "%"),
        )

    def hits(self, counts: "Counts") -> int:
        """Count the cells that have its answer."""
        if self.question != TAGGED:
            return counts.findings[self.question, self.answer]
        return sum(count for (asked, tags), count in counts.findings.items() if asked == TAGGED and self.answer in tags)


def class_share(name: str, is_headline: bool = False) -> Share:
    """Make the share of one class."""
    return Share(name, CLASSED, name, class_title(name), is_headline)


def tag_shares(findings: Collection[Finding]) -> list[Share]:
    """List one share for each defect tag that occurs."""
    names = sorted({name for question, tags in findings if question == TAGGED for name in tags})
    return [Share(f"tag_{name}", TAGGED, name, f"tagged {name}") for name in names]


@dataclass(frozen=True, eq=False)
class Counts:
    """What the cells of some frames add up to.

    Attributes
    ----------
    pictures : int
        The frames.
    statuses : Counter of str
        The cells of each status.
    counted : int
        Those whose status is one of the gamete's `counted_statuses`.
    corrections : int
        How much a person has said about them.
    doubt : float
        How many of the objects are expected to be wrongly taken for cells, or for none.
    findings : Counter of Finding
        Of the cells that have an answer.
    moments : (3, measures) float array
        Over the counted cells: how many values of each measure are known, their sum, and that of their squares.
    """

    pictures: int
    statuses: Counter[str]
    counted: int
    corrections: int
    doubt: float
    findings: Counter[Finding]
    moments: Floats

    @classmethod
    def from_rows(
        cls, rows: Rows, are_counted: Booleans, answers: Rows, measures: Sequence[str], corrections: int, doubt: float
    ) -> Self:
        """Count one frame.

        Parameters
        ----------
        rows : Rows
            Its rows of the table of cells.
        are_counted : (cells,) bool array
            Which of them are cells of the sample.
        answers : Rows
            Each cell's answer to each question; None or an empty string where it has none, or does not count.
        measures : sequence of str
            The columns to sum.
        corrections : int
            How many it has.
        doubt : float
            As the attribute.

        Returns
        -------
        Counts
        """
        findings = Counter(
            (question, answer)
            for question, own in answers.items()
            for answer in own.tolist()
            if answer not in (None, "")
        )
        values = np.array([rows[name] for name in measures], float)[:, are_counted]
        known = np.isfinite(values).sum(axis=1)
        moments = np.array([known, np.nansum(values, axis=1), np.nansum(np.square(values), axis=1)])
        return cls(1, Counter(rows["status"].tolist()), int(are_counted.sum()), corrections, doubt, findings, moments)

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
        doubt = sum(part.doubt for part in parts)
        counted = sum(part.counted for part in parts)
        moments = np.sum([part.moments for part in parts], axis=0)
        return cls(pictures, statuses, counted, corrections, doubt, findings, moments)

    @property
    def scored(self) -> int:
        """How many cells can be judged."""
        return self.statuses[SCORED]

    def answered(self, question: str) -> int:
        """Count the cells that have any answer to a question."""
        return sum(count for (asked, _), count in self.findings.items() if asked == question)

    def means_and_sds(self) -> tuple[Floats, Floats]:
        """Give each measure's mean and sample SD, as two (measures,) arrays; NaN with too few values."""
        count, total, squares = self.moments
        means = total / np.where(count > 0, count, np.nan)
        scatter = np.maximum(squares - total * means, 0)
        return means, np.sqrt(scatter / np.where(count > 1, count - 1, np.nan))


def rank_of_view(counted: int, corrections: int) -> int:
    """Rank the views that show the same cells. The highest stands for all: the fullest, or that a person reviewed."""
    return counted + _CELLS_A_CORRECTION * corrections


class Tally:
    """What the views of one sample add up to. It is read once all have been added.

    Attributes
    ----------
    pictures : int
        The frames that were added.
    statuses : Counter of str
        The rows of each status, repeated ones too.
    repeated_views : int
        The views with counted cells that are left out of `distinct`, since another shows their cells.
    has_time_axis : bool
        Whether any view is a later frame of a file's time series.
    """

    def __init__(self) -> None:
        self.pictures = 0
        self.statuses: Counter[str] = Counter()
        self.repeated_views = 0
        self.has_time_axis = False
        self._contents: set[tuple[str, ...]] = set()
        self._best: dict[int, Counts] = {}

    def add(self, counts: Counts, group: int, content: tuple[str, ...], continues_video: bool) -> None:
        """Count one view.

        Parameters
        ----------
        counts : Counts
            Of its frames.
        group : int
            A number that it shares with the views that show the same cells.
        content : tuple of str
            What it shares only with exact copies.
        continues_video : bool
            Whether its file says that it is a later time of an earlier view.
        """
        self.pictures += counts.pictures
        self.statuses.update(counts.statuses)
        self.has_time_axis |= continues_video
        if counts.counted:
            self._contents.add(content)
        best = self._best.setdefault(group, counts)
        if best is counts:
            return
        if best.counted and counts.counted:
            self.repeated_views += 1
        if rank_of_view(counts.counted, counts.corrections) > rank_of_view(best.counted, best.corrections):
            self._best[group] = counts

    @property
    def is_video(self) -> bool:
        """Whether it is a film and not a sampling: it has a time axis, or its pictures all follow one single cell."""
        return self.has_time_axis or (self.distinct.counted == 1 and len(self._contents) > 1)

    @cached_property
    def distinct(self) -> Counts:
        """The counts with each cell taken once."""
        return Counts.total(list(self._best.values()))
