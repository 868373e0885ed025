"""The plots that show the groups side by side, for the report, the viewer and print."""

import re
import textwrap
from collections.abc import Mapping
from io import StringIO
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from napari_gametes.io.atomic import atomic
from napari_gametes.io.discovery import folder_name
from napari_gametes.study.groups.cell_values import CellValues
from napari_gametes.study.groups.comparison import Comparison, Quantity
from napari_gametes.vision.arrays import Bytes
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
