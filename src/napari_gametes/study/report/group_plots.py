"""Plots of the groups side by side: the cells, each sample's mean, and the group's."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np

from napari_gametes.study.groups.cell_values import CellValues
from napari_gametes.study.groups.comparison import Comparison, Quantity
from napari_gametes.study.report.svg import CHARTS_ACROSS, PAGE_INCHES, as_svg, chart_style, new_figure
from napari_gametes.vision.arrays import Bytes
from napari_gametes.vision.palette import BLUE, GREEN, ORANGE, PURPLE, SKY, VERMILION

KEY = "Small dots are cells, large dots are the samples, and the line is the group's mean."

_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, VERMILION, SKY)
_ROW_INCHES = 1.85
_SCREEN_DPI = 90
_GROUP_WIDTH = 0.8  # of the distance between groups
_SAMPLE_WIDTH = 0.7  # of a sample's part of that
_FEW_CELLS = 300  # in a group; more are drawn smaller and fainter
_MOST_GROUPS_ACROSS = {CHARTS_ACROSS: 3, 2: 6}  # the groups that fit a plot, by the plots in a row
_LETTERS_A_ROW = 100  # of the groups' names, across the page
_LEAST_LETTERS = 8  # for one name; with less room, the names stand upright
_LONGEST_NAME = 36
_LETTERS_UP = 18  # in a line along the vertical axis


def plots_as_svg(comparison: Comparison, cells: Mapping[str, CellValues]) -> list[str]:
    """Plot every quantity, given each sample's cells. Each row of plots is one SVG, so that a page can break there."""
    group_count = len(comparison.groups.names)
    across = next((across for across, most in _MOST_GROUPS_ACROSS.items() if group_count <= most), 1)
    rows = []
    with chart_style():
        for start in range(0, len(comparison.quantities), across):
            figure = new_figure(PAGE_INCHES, _ROW_INCHES, layout="constrained")
            all_axes = figure.subplots(1, across, squeeze=False)[0]
            quantities = comparison.quantities[start : start + across]
            for axes, quantity in zip(all_axes, quantities, strict=False):
                _plot_groups(axes, comparison, quantity, cells, _LETTERS_A_ROW // across)
            for axes in all_axes[len(quantities) :]:
                axes.set_axis_off()
            rows.append(as_svg(figure))
    return rows


def plot_as_pixels(
    comparison: Comparison,
    quantity: Quantity,
    cells: Mapping[str, CellValues],
    size: tuple[int, int],
    sharpness: float,
) -> Bytes:
    """Plot one quantity as (height, width, 3) RGB, for a `size` (width, height) on a screen of some pixel ratio."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    width, height = size
    with chart_style():
        figure = new_figure(
            width / _SCREEN_DPI, height / _SCREEN_DPI, layout="constrained", dpi=_SCREEN_DPI * sharpness
        )
        _plot_groups(figure.subplots(), comparison, quantity, cells, _LETTERS_A_ROW // 2)
        canvas: Any = FigureCanvasAgg(figure)
        canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]


def _plot_groups(
    axes: Any, comparison: Comparison, quantity: Quantity, cells: Mapping[str, CellValues], letters: int
) -> None:
    """Plot one quantity.

    Parameters
    ----------
    axes : matplotlib.axes.Axes
        Which all groups share.
    comparison : Comparison
        The groups and their figures.
    quantity : Quantity
        What is plotted. A share has no value for a cell.
    cells : mapping of str to CellValues
        By the sample's name.
    letters : int
        How many fit under the axes.
    """
    groups = comparison.groups.names
    jitter = np.random.default_rng(0)
    for place, group in enumerate(groups):
        figures = comparison.figures(quantity, group)
        if not figures:
            continue
        colour = _COLOURS[place % len(_COLOURS)]
        slot = _GROUP_WIDTH / len(figures)
        left = place - _GROUP_WIDTH / 2
        centres = left + slot * (np.arange(len(figures)) + 0.5)
        values = [cells[sample].known(quantity.name) for sample in figures]
        x = np.repeat(centres, list(map(len, values)))
        x += jitter.uniform(-0.5, 0.5, len(x)) * slot * _SAMPLE_WIDTH
        if len(x):
            size, alpha = (3, 0.55) if len(x) <= _FEW_CELLS else (2, 0.3)
            # As pixels, so that the page's size does not grow with the cells.
            axes.plot(x, np.concatenate(values), "o", color=colour, ms=size, mew=0, alpha=alpha, rasterized=True)
        axes.plot(centres, list(figures.values()), "o", color=colour, ms=6, mec="black", mew=0.8, zorder=4)
        mean = comparison.mean(quantity, group)
        axes.plot([left, left + _GROUP_WIDTH], [mean, mean], color="black", lw=1.5, zorder=3)

    room = letters // len(groups)
    names = [group if len(group) <= _LONGEST_NAME else group[: _LONGEST_NAME - 1] + "…" for group in groups]
    is_crowded = room < _LEAST_LETTERS
    names = [textwrap.fill(name, _LETTERS_UP if is_crowded else room) for name in names]
    axes.set_xticks(range(len(groups)), names, rotation=90 if is_crowded else 0)
    axes.set(xlim=(-0.5, len(groups) - 0.5), ylabel=textwrap.fill(quantity.title, _LETTERS_UP))
    if quantity.is_share:
        axes.update_datalim([(0, 0)])  # or a difference of one cell would fill the plot
    axes.margins(y=0.08)
    axes.locator_params(axis="y", nbins=5)
