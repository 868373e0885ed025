"""A sample's counts and sums, gathered frame by frame, so that a sample of any size takes little memory."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.cells import SCORED
from napari_gametes.core.columns import Column, Rows


@dataclass(frozen=True)
class Share:
    """A percentage of a sample's scored cells, with its Wilson 95% interval.

    Attributes
    ----------
    name : str
        Its column is ``percent_<name>``.
    column, value
        It counts the cells that have this value in this column.
    title : str
        What follows the percentage in a sentence.
    is_headline : bool
        Whether its interval is plain ``ci_low`` and ``ci_high``. Those of other shares end in their name.
    """

    name: str
    column: str
    value: Any
    title: str
    is_headline: bool = False

    @property
    def columns(self) -> tuple[Column, Column, Column]:
        """The percentage, and the two ends of its interval."""
        suffix = "" if self.is_headline else f"_{self.name}"
        return (
            Column(f"percent_{self.name}", "number", f"The share of scored cells: {self.title}", "%"),
            Column(f"ci_low{suffix}", "number", "The low end of its Wilson 95% interval", "%"),
            Column(f"ci_high{suffix}", "number", "The high end", "%"),
        )


class Tally:
    """What the frames of one sample add up to.

    Attributes
    ----------
    pictures : int
        The frames that were added.
    statuses : Counter of str
        The cells of each status.
    distinct_scored : int
        The scored cells, where a run of frames that show the same cells counts as its fullest frame.
    has_repeats : bool
        Whether there is any such run.
    """

    def __init__(self, analysis: Analysis) -> None:
        self.pictures = 0
        self.statuses: Counter[str] = Counter()
        self.distinct_scored = 0
        self.has_repeats = False
        self._analysis = analysis
        self._values: dict[str, Counter[Any]] = {share.column: Counter() for share in analysis.shares}
        self._measures = [column.name for column in analysis.measures.columns]
        self._counts = np.zeros(len(self._measures))
        self._sums = np.zeros(len(self._measures))
        self._sums_of_squares = np.zeros(len(self._measures))
        self._previous: Rows | None = None
        self._fullest_of_run = 0

    def add(self, rows: Rows, continues_video: bool) -> None:
        """Count one frame.

        Parameters
        ----------
        rows : Rows
            Its rows of the table of cells.
        continues_video : bool
            Whether its file says that it shows the cells of the frame before it again.
        """
        scored = rows["status"] == SCORED
        self.pictures += 1
        self.statuses.update(rows["status"].tolist())
        for column, counter in self._values.items():
            counter.update(rows[column][scored].tolist())
        self._add_measures(np.array([rows[name] for name in self._measures])[:, scored])

        repeats = continues_video
        if not repeats and self._previous is not None:
            repeats = self._analysis.shows_same_cells(self._previous, rows)
        self._previous = rows
        self.has_repeats |= repeats
        counted_already = self._fullest_of_run if repeats else 0
        self._fullest_of_run = max(counted_already, int(scored.sum()))
        self.distinct_scored += self._fullest_of_run - counted_already

    def _add_measures(self, values: np.ndarray) -> None:
        """Take in a (measures, cells) array, in which NaN is unknown."""
        self._counts += np.isfinite(values).sum(axis=1)
        self._sums += np.nansum(values, axis=1)
        self._sums_of_squares += np.nansum(np.square(values), axis=1)

    def count(self, column: str, value: Any) -> int:
        """Count the scored cells that have a value in a column on which some share rests."""
        return self._values[column][value]

    def mean_and_sd(self, column: str) -> tuple[float, float]:
        """Give the mean and the sample SD of a measure's column over the scored cells; NaN with too few."""
        index = self._measures.index(column)
        count, total = self._counts[index], self._sums[index]
        if count < 2:
            return (total if count else np.nan), np.nan
        scatter = max(self._sums_of_squares[index] - total**2 / count, 0)
        return total / count, np.sqrt(scatter / (count - 1))
