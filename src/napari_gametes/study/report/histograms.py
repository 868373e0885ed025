"""The histograms of a sample's page, on axes that all samples share."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any, Self

import numpy as np

from napari_gametes.study.groups.cell_values import CellValues
from napari_gametes.study.report.svg import CHARTS_ACROSS, PAGE_INCHES, as_svg, chart_style, new_figure
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.palette import BLUE, VERMILION

_MOST_BINS = 30
_LEAST_BINS = 10
_END_PERCENTILES = (0.5, 99.5)  # values beyond them go in the end bins, so that one outlier does not squeeze the rest
_ROOM_AT_MARK = 0.1  # of its value, on each side
_ROW_INCHES = 1.45


@dataclass(frozen=True, eq=False)
class Scale:
    """The axes of one histogram.

    Attributes
    ----------
    column, label : str
        What is counted, and what the horizontal axis calls it.
    edges : (bins + 1,) float array
        Of the bins.
    top : float
        The tallest bar of any sample, in percent of its cells.
    mark : float or None
        Where a line is drawn.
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
        """Fit the axes to all samples; None if none has a value."""
        known = [values for sample in samples if len(values := sample.known(column))]
        if not known:
            return None
        ends = np.array([np.percentile(values, _END_PERCENTILES, method="nearest") for values in known])
        low = ends.min()
        high = ends.max()
        if mark is not None:
            low = min(low, mark * (1 - _ROOM_AT_MARK))
            high = max(high, mark * (1 + _ROOM_AT_MARK))
        bins = int(np.clip(2 * np.sqrt(max(map(len, known))), _LEAST_BINS, _MOST_BINS))
        edges = np.histogram_bin_edges([low, high], bins)
        return cls(column, label, edges, max(_percentages(values, edges).max() for values in known), mark)


class Histograms:
    """Draws each sample on the same figure, since making the axes takes longer than drawing the bars.

    Parameters
    ----------
    scales : sequence of Scale
        One a chart.
    """

    def __init__(self, scales: Sequence[Scale]) -> None:
        self._scales = scales
        self._charts: list[tuple[Any, Any]] = []
        row_count = max(1, ceil(len(scales) / CHARTS_ACROSS))
        with chart_style():
            self._figure = new_figure(PAGE_INCHES, row_count * _ROW_INCHES)
            self._figure.subplots_adjust(
                left=0.06, right=0.985, top=1 - 0.12 / row_count, bottom=0.29 / row_count, wspace=0.28, hspace=0.7
            )
            for place, scale in enumerate(scales, start=1):
                self._charts.append(_empty_chart(self._figure.add_subplot(row_count, CHARTS_ACROSS, place), scale))

    def svg_of(self, sample: CellValues) -> str:
        """Draw one sample; an empty string if it has no value."""
        known = [sample.known(scale.column) for scale in self._scales]
        if not any(map(len, known)):
            return ""
        for scale, values, (bars, count) in zip(self._scales, known, self._charts, strict=True):
            bars.set_data(_percentages(values, scale.edges))
            count.set_text(f"n = {len(values)}" if len(values) else "no values")
        with chart_style():
            return as_svg(self._figure)


def _percentages(values: Floats, edges: Floats) -> Floats:
    counts, _ = np.histogram(np.clip(values, edges[0], edges[-1]), edges)
    return 100 * counts / max(len(values), 1)


def _empty_chart(axes: Any, scale: Scale) -> tuple[Any, Any]:
    """Label some axes, and give the bars and the text that each sample fills in."""
    bars = axes.stairs(np.zeros(len(scale.edges) - 1), scale.edges, fill=True, color=BLUE)
    if scale.mark is not None:
        axes.axvline(scale.mark, color=VERMILION)
    axes.set(xlabel=scale.label, ylabel="% of cells", ylim=(0, scale.top))
    axes.locator_params(axis="y", integer=True, nbins=3)
    axes.locator_params(axis="x", nbins=5)
    return bars, axes.text(1, 1.02, "", transform=axes.transAxes, ha="right", va="bottom", fontsize="small")
