"""The measures of a sample's distinct cells, for plots: all of them, or an even choice where there are very many."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.tally import Counts, rank_of_view
from napari_gametes.vision.arrays import Floats

# These bound a study's plotted values to about 10 MB.
_MOST_OF_A_STUDY = 200_000
_MOST_OF_A_SAMPLE = 5000
_LEAST_OF_A_SAMPLE = 20


def plotted_columns(analysis: Analysis) -> list[str]:
    """List the columns of the table of cells that are kept."""
    return [analysis.report.score_column, *(column.name for column in analysis.measures.columns)]


def values_of(frames: Sequence[ScoredFrame[Any]]) -> Floats:
    """Give the `plotted_columns` of one view's counted cells, as a (cells, columns) float32 array."""
    names = plotted_columns(frames[0].analysis)
    planes = [np.column_stack([each.rows[name] for name in names])[each.are_counted] for each in frames]
    return np.concatenate(planes).astype(np.float32)


@dataclass(frozen=True, eq=False)
class CellValues:
    """The `values` of some of a sample's cells, as a (cells, columns) float32 array, and the `names` of its columns."""

    names: Sequence[str]
    values: Floats

    def known(self, name: str) -> Floats:
        """Give the (cells,) values of a column that are known; none for a name that is no column."""
        if name not in self.names:
            return np.empty(0)
        values = self.values[:, self.names.index(name)]
        return values[np.isfinite(values)].astype(float)


class CellChooser:
    """Keeps the values of every view of a sample, or of every second, fourth and so on, as they go by.

    Parameters
    ----------
    analysis : Analysis
        The gamete's.
    sample_count : int
        How many samples share the room.
    """

    def __init__(self, analysis: Analysis, sample_count: int) -> None:
        self._names = plotted_columns(analysis)
        self._most = int(np.clip(_MOST_OF_A_STUDY // sample_count, _LEAST_OF_A_SAMPLE, _MOST_OF_A_SAMPLE))
        self._places: dict[int, int] = {}
        self._kept: dict[int, tuple[int, Floats]] = {}
        self._cell_count = 0
        self._step = 1

    def add(self, group: int, counts: Counts, values: Floats) -> None:
        """Take in a view's `values_of`. Of the views in one `group` of repeats, the one that `Tally` counts is kept."""
        if not len(values) and group not in self._places:
            return
        place = self._places.setdefault(group, len(self._places))
        rank = rank_of_view(counts.counted, counts.corrections)
        kept_rank, kept_values = self._kept.get(place, (-1, values[:0]))
        if place % self._step or rank <= kept_rank:
            return
        self._kept[place] = (rank, values)
        self._cell_count += len(values) - len(kept_values)
        if self._cell_count > 2 * self._most and len(self._kept) > 1:
            self._step *= 2
            self._kept = {place: view for place, view in self._kept.items() if place % self._step == 0}
            self._cell_count = sum(len(values) for _, values in self._kept.values())

    def chosen(self) -> CellValues:
        """Give what was kept."""
        none = np.empty((0, len(self._names)), np.float32)
        values = np.concatenate([none, *(values for _, values in self._kept.values())])
        if len(values) > self._most:
            values = values[np.linspace(0, len(values) - 1, self._most).astype(int)]
        return CellValues(self._names, values)
