"""The report's plots, as inline SVG: the groups side by side, and each sample's histograms."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from io import StringIO
from itertools import pairwise
from math import ceil
from pathlib import Path
from typing import Any, Self

import numpy as np

from napari_gametes.io.atomic import atomic
from napari_gametes.io.discovery import folder_name
from napari_gametes.study.groups.cell_values import CellValues
from napari_gametes.study.groups.comparison import Comparison, Quantity
from napari_gametes.vision.arrays import Bytes, Floats
from napari_gametes.vision.charts import chart_style, new_figure, screen_figure, to_pixels
from napari_gametes.vision.palette import BLUE, EXCLUDED, GREEN, ORANGE, PURPLE, SKY, VERMILION

PLOT_LEGEND = (
    "Small dots are cells, and large dots the samples. The black line is the group's mean, with its 95% interval. "
    "Grey lines join an animal's samples."
)

_CHARTS_ACROSS = 3
_PAGE_INCHES = 8.4  # a little wider than the printed page, to which it is scaled

# The plots of groups.
_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, VERMILION, SKY)
_GROUP_ROW_INCHES = 1.85
_GROUP_WIDTH = 0.8  # of the distance between groups
_SAMPLE_WIDTH = 0.7  # of a sample's slot within that width
_FEW_CELLS = 300  # in a group; more are drawn smaller and fainter
_MAX_GROUPS_PER_PLOT = {_CHARTS_ACROSS: 3, 2: 6}  # by the number of plots in a row
_CHARS_PER_ROW = 100  # of the groups' names, across the page
_MIN_NAME_CHARS = 8  # with less room per name, the names are written vertically
_MAX_NAME_CHARS = 36
_VERTICAL_CHARS = 18  # in a line along the vertical axis

# The histograms.
_MAX_BINS = 30
_MIN_BINS = 10
_END_PERCENTILES = (0.5, 99.5)  # values beyond them go in the end bins, so that one outlier does not squeeze the rest
_MARK_MARGIN = 0.1  # on each side of the marked value, as a fraction of it
_HISTOGRAM_ROW_INCHES = 1.45

_PRINT_INCHES = (3.35, 2.6)  # 85 mm wide, which is one column of most journals
_PRINT_DPI = 600

_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
_RASTER_DPI = 200


def plots_as_svg(comparison: Comparison, cells: Mapping[str, CellValues]) -> list[str]:
    """Plot every quantity, given each sample's cells. Each row of plots is one SVG, so that a page can break there."""
    group_count = len(comparison.groups.names)
    across = next((across for across, max_groups in _MAX_GROUPS_PER_PLOT.items() if group_count <= max_groups), 1)
    rows = []
    with chart_style():
        for start in range(0, len(comparison.quantities), across):
            figure = new_figure(_PAGE_INCHES, _GROUP_ROW_INCHES, layout="constrained")
            all_axes = figure.subplots(1, across, squeeze=False)[0]
            quantities = comparison.quantities[start : start + across]
            for axes, quantity in zip(all_axes, quantities, strict=False):
                _plot_groups(axes, comparison, quantity, cells, _CHARS_PER_ROW // across)
            for axes in all_axes[len(quantities) :]:
                axes.set_axis_off()
            rows.append(_to_svg(figure))
    return rows


def plot_as_pixels(
    comparison: Comparison,
    quantity: Quantity,
    cells: Mapping[str, CellValues],
    size: tuple[int, int],
    pixel_ratio: float,
) -> Bytes:
    """Plot one quantity as (height, width, 3) RGB. `size` is (width, height), before the screen's `pixel_ratio`."""
    with chart_style():
        figure = screen_figure(size, pixel_ratio)
        _plot_groups(figure.subplots(), comparison, quantity, cells, _CHARS_PER_ROW // 2)
        return to_pixels(figure)


def write_plots(comparison: Comparison, cells: Mapping[str, CellValues], out: Path) -> list[Path]:
    """Write each quantity's plot as SVG and PNG at print size, and return the files."""
    written = []
    with chart_style():
        for quantity in comparison.quantities:
            figure = new_figure(*_PRINT_INCHES, layout="constrained")
            _plot_groups(figure.subplots(), comparison, quantity, cells, _CHARS_PER_ROW // _CHARTS_ACROSS)
            for kind in ("svg", "png"):
                written.append(out / f"{folder_name(quantity.name)}.{kind}")
                with atomic(written[-1]) as temporary:
                    figure.savefig(temporary, format=kind, dpi=_PRINT_DPI)
    return written


def _plot_groups(
    axes: Any, comparison: Comparison, quantity: Quantity, cells: Mapping[str, CellValues], width_chars: int
) -> None:
    """Plot one quantity for all groups: the cells (except for a percentage), the samples and the group's mean.

    `cells` is keyed by sample name, and `width_chars` is the number of characters that fit under the axes.
    """
    groups = comparison.groups.names
    jitter = np.random.default_rng(0)
    dots: dict[str, tuple[float, float]] = {}  # the place of each sample
    for position, group in enumerate(groups):
        sample_values = comparison.sample_values(quantity, group)
        if not sample_values:
            continue
        colour = _COLOURS[position % len(_COLOURS)]
        slot = _GROUP_WIDTH / len(sample_values)
        left = position - _GROUP_WIDTH / 2
        centres = left + slot * (np.arange(len(sample_values)) + 0.5)
        values = [cells[sample].known(quantity.name) for sample in sample_values]
        x = np.repeat(centres, list(map(len, values)))
        x += jitter.uniform(-0.5, 0.5, len(x)) * slot * _SAMPLE_WIDTH
        if len(x):
            size, alpha = (3, 0.55) if len(x) <= _FEW_CELLS else (2, 0.3)
            # Rasterised, so that the file size does not grow with the number of cells.
            axes.plot(x, np.concatenate(values), "o", color=colour, ms=size, mew=0, alpha=alpha, rasterized=True)
        axes.plot(centres, list(sample_values.values()), "o", color=colour, ms=6, mec="black", mew=0.8, zorder=4)
        dots |= dict(zip(sample_values, zip(centres, sample_values.values(), strict=True), strict=True))
        mean, half_width = comparison.mean_and_interval(quantity, group)
        ends = np.clip([mean - half_width, mean + half_width], 0, 100 if quantity.is_percentage else None)
        axes.plot([left + _GROUP_WIDTH] * 2, ends, color="black", lw=1, marker="_", zorder=3)
        axes.plot([left, left + _GROUP_WIDTH], [mean, mean], color="black", lw=1.5, zorder=3)
    for first, second in pairwise(groups):
        for pair in comparison.paired_samples(quantity, first, second):
            ends = np.array([np.mean([dots[sample] for sample in samples], axis=0) for samples in pair])
            axes.plot(*ends.T, color=EXCLUDED, lw=0.7, zorder=2)

    name_chars = width_chars // len(groups)
    names = [group if len(group) <= _MAX_NAME_CHARS else group[: _MAX_NAME_CHARS - 1] + "…" for group in groups]
    is_crowded = name_chars < _MIN_NAME_CHARS
    names = [textwrap.fill(name, _VERTICAL_CHARS if is_crowded else name_chars) for name in names]
    axes.set_xticks(range(len(groups)), names, rotation=90 if is_crowded else 0)
    axes.set(xlim=(-0.5, len(groups) - 0.5), ylabel=textwrap.fill(quantity.title, _VERTICAL_CHARS))
    if quantity.is_percentage:
        axes.update_datalim([(0, 0)])  # or a difference of one cell would fill the plot
    axes.margins(y=0.08)
    axes.locator_params(axis="y", nbins=5)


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


class Histograms:
    """One histogram per scale. All samples reuse one figure, because creating axes is slower than drawing bars."""

    def __init__(self, scales: Sequence[HistogramAxes]) -> None:
        self._scales = scales
        self._charts: list[tuple[Any, Any]] = []
        row_count = max(1, ceil(len(scales) / _CHARTS_ACROSS))
        with chart_style():
            self._figure = new_figure(_PAGE_INCHES, row_count * _HISTOGRAM_ROW_INCHES)
            self._figure.subplots_adjust(
                left=0.06, right=0.985, top=1 - 0.12 / row_count, bottom=0.29 / row_count, wspace=0.28, hspace=0.7
            )
            for position, scale in enumerate(scales, start=1):
                self._charts.append(_empty_chart(self._figure.add_subplot(row_count, _CHARTS_ACROSS, position), scale))

    def to_svg(self, sample: CellValues) -> str:
        """Return one sample's histograms as SVG, or "" if it has no values."""
        known = [sample.known(scale.column) for scale in self._scales]
        if not any(map(len, known)):
            return ""
        for scale, values, (bars, count) in zip(self._scales, known, self._charts, strict=True):
            bars.set_data(_percentages(values, scale.edges))
            count.set_text(f"n = {len(values)}" if len(values) else "no values")
        with chart_style():
            return _to_svg(self._figure)


def _percentages(values: Floats, edges: Floats) -> Floats:
    counts, _ = np.histogram(np.clip(values, edges[0], edges[-1]), edges)
    return 100 * counts / max(len(values), 1)


def _empty_chart(axes: Any, scale: HistogramAxes) -> tuple[Any, Any]:
    """Label a histogram's axes, and return the bars and the text that are updated for each sample."""
    bars = axes.stairs(np.zeros(len(scale.edges) - 1), scale.edges, fill=True, color=BLUE)
    if scale.mark is not None:
        axes.axvline(scale.mark, color=VERMILION)
    axes.set(xlabel=scale.label, ylabel="% of cells", ylim=(0, scale.top))
    axes.locator_params(axis="y", integer=True, nbins=3)
    axes.locator_params(axis="x", nbins=5)
    return bars, axes.text(1, 1.02, "", transform=axes.transAxes, ha="right", va="bottom", fontsize="small")


def _to_svg(figure: Any) -> str:
    """Render a figure as an inline SVG element. Its text is escaped."""
    file = StringIO()
    figure.savefig(file, format="svg", metadata=_NO_METADATA, dpi=_RASTER_DPI)
    document = file.getvalue()
    opening, _, rest = document[document.index("<svg") :].partition(">")
    opening = re.sub(
        r' xmlns(:\w+)?="[^"]*"', "", opening
    )  # HTML needs no namespaces, and the page must contain no URL
    return f"{opening}>{rest}"
