"""The measures of a sample's distinct cells for plotting, evenly subsampled if there are very many."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.tally import Counts, rank_view
from napari_gametes.vision.arrays import Floats

# These limit a study's plotted values to about 10 MB.
_MAX_CELLS_PER_STUDY = 200_000
_MAX_CELLS_PER_SAMPLE = 5000
_MIN_CELLS_PER_SAMPLE = 20


def _plotted_columns(analysis: Analysis) -> list[str]:
    """Return the names of the cell table's columns that are kept for plots."""
    return [analysis.report.score_column, *(column.name for column in analysis.measures.columns)]


def plotted_values(frames: Sequence[ScoredFrame[Any]]) -> Floats:
    """Return the plotted columns of one view's counted cells, as a (cells, columns) float32 array."""
    names = _plotted_columns(frames[0].analysis)
    planes = [np.column_stack([each.rows[name] for name in names])[each.are_counted] for each in frames]
    return np.concatenate(planes).astype(np.float32)


@dataclass(frozen=True, eq=False)
class CellValues:
    """The `values` of some of a sample's cells, as a (cells, columns) float32 array, and the `names` of its columns."""

    names: Sequence[str]
    values: Floats

    def known(self, name: str) -> Floats:
        """Return a column's finite values, or an empty array if there is no such column."""
        if name not in self.names:
            return np.empty(0)
        values = self.values[:, self.names.index(name)]
        return values[np.isfinite(values)].astype(float)


class CellSubsampler:
    """Subsamples a sample's cells as views are added, by keeping every view, or every second, fourth and so on.

    The study's budget of plotted cells is divided among `sample_count` samples.
    """

    def __init__(self, analysis: Analysis, sample_count: int) -> None:
        self._names = _plotted_columns(analysis)
        self._max_cells = int(
            np.clip(_MAX_CELLS_PER_STUDY // sample_count, _MIN_CELLS_PER_SAMPLE, _MAX_CELLS_PER_SAMPLE)
        )
        self._positions: dict[int, int] = {}
        self._kept: dict[int, tuple[int, Floats]] = {}
        self._cell_count = 0
        self._step = 1

    def add(self, group: int, counts: Counts, values: Floats) -> None:
        """Add a view's `plotted_values`. Of the duplicate views in one `group`, the one that `Tally` counts is kept."""
        if not len(values) and group not in self._positions:
            return
        position = self._positions.setdefault(group, len(self._positions))
        rank = rank_view(counts.counted, counts.corrections)
        kept_rank, kept_values = self._kept.get(position, (-1, values[:0]))
        if position % self._step or rank <= kept_rank:
            return
        self._kept[position] = (rank, values)
        self._cell_count += len(values) - len(kept_values)
        if self._cell_count > 2 * self._max_cells and len(self._kept) > 1:
            self._step *= 2
            self._kept = {position: view for position, view in self._kept.items() if position % self._step == 0}
            self._cell_count = sum(len(values) for _, values in self._kept.values())

    def chosen(self) -> CellValues:
        """Return the subsampled values."""
        empty = np.empty((0, len(self._names)), np.float32)
        values = np.concatenate([empty, *(values for _, values in self._kept.values())])
        if len(values) > self._max_cells:
            values = values[np.linspace(0, len(values) - 1, self._max_cells).astype(int)]
        return CellValues(self._names, values)
