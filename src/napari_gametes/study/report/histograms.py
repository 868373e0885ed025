"""The histograms on a sample's page."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_gametes.study.groups.cell_values import CellValues
from napari_gametes.study.report.svg import PAGE_WIDTH, Chart, charts_as_svg
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.palette import BLUE, VERMILION

_MAX_BINS = 30
_MIN_BINS = 10
_END_PERCENTILES = (0.5, 99.5)  # values beyond them go in the end bins, so that one outlier does not squeeze the rest
_MARK_MARGIN = 0.1  # on each side of the marked value, as a fraction of it
_SIZE = (PAGE_WIDTH / 3, 138)


@dataclass(frozen=True, eq=False)
class HistogramAxes:
    """The axes of one histogram, which all samples share.

    Attributes
    ----------
    column, label : str
        The plotted column, and the label of the horizontal axis.
    edges : (bins + 1,) float array
        The bin edges.
    top : float
        The tallest bar of any sample, in percent of its cells.
    mark : float or None
        The position of a vertical line.
    """

    column: str
    label: str
    edges: Floats
    top: float
    mark: float | None

    @classmethod
    def from_samples(
        cls, column: str, label: str, samples: Sequence[CellValues], mark: float | None = None
    ) -> Self | None:
        """Fit the axes to all samples, or return None if no sample has a value."""
        known = [values for sample in samples if len(values := sample.known(column))]
        if not known:
            return None
        ends = np.array([np.percentile(values, _END_PERCENTILES, method="nearest") for values in known])
        low = ends.min()
        high = ends.max()
        if mark is not None:
            low = min(low, mark * (1 - _MARK_MARGIN))
            high = max(high, mark * (1 + _MARK_MARGIN))
        bins = int(np.clip(2 * np.sqrt(max(map(len, known))), _MIN_BINS, _MAX_BINS))
        edges = np.histogram_bin_edges([low, high], bins)
        return cls(column, label, edges, max(_percentages(values, edges).max() for values in known), mark)

    def draw(self, values: Floats) -> Chart:
        """Draw the histogram of one sample's values."""
        chart = Chart(_SIZE, self.label, (self.edges[0], self.edges[-1]), "% of cells", (0, self.top))
        chart.bars(self.edges, _percentages(values, self.edges), BLUE)
        if self.mark is not None:
            chart.line([(self.mark, 0), (self.mark, self.top)], VERMILION)
        chart.note(f"n = {len(values)}" if len(values) else "no values")
        return chart


def histograms_as_svg(all_axes: Sequence[HistogramAxes], sample: CellValues) -> str:
    """Return one sample's histograms as SVG, or "" if it has no values."""
    known = [sample.known(axes.column) for axes in all_axes]
    if not any(map(len, known)):
        return ""
    return charts_as_svg([axes.draw(values) for axes, values in zip(all_axes, known, strict=True)])


def _percentages(values: Floats, edges: Floats) -> Floats:
    counts, _ = np.histogram(np.clip(values, edges[0], edges[-1]), edges)
    return 100 * counts / max(len(values), 1)
