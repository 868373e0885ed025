"""The report's histograms, as SVG that stands in the page itself."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from io import StringIO
from typing import Any

import numpy as np

from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.palette import BLUE, VERMILION

_BINS = 30
_TOP_PERCENTILE = 99.5  # values beyond it go in the last bin, so that one outlier does not squeeze the rest
_ROOM_AT_MARK = 0.1  # of its value, on each side
_CHARTS_ACROSS = 3
_CHART_INCHES = (3.1, 1.7)
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "report",  # the same results give the same bytes
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


@dataclass(frozen=True)
class Histogram:
    """One chart.

    Attributes
    ----------
    label : str
        Of its horizontal axis.
    values : (cells,) float array
        NaN is left out.
    mark : float, optional
        Where a line is drawn.
    """

    label: str
    values: Floats
    mark: float | None = None


def histograms_as_svg(histograms: Sequence[Histogram]) -> str:
    """Draw the histograms that have any values side by side; an empty string if none has."""
    shown = [histogram for histogram in histograms if np.isfinite(histogram.values).any()]
    if not shown:
        return ""
    # Imported here, since worker processes load this module but never draw.
    import matplotlib
    from matplotlib.figure import Figure

    row_count = -(-len(shown) // _CHARTS_ACROSS)
    svg = StringIO()
    with matplotlib.rc_context(_STYLE):
        width, height = _CHART_INCHES
        figure = Figure(figsize=(_CHARTS_ACROSS * width, row_count * height))
        figure.subplots_adjust(left=0.06, right=0.99, top=0.97, bottom=0.28 / row_count, wspace=0.3, hspace=0.5)
        for place, histogram in enumerate(shown, start=1):
            _draw(figure.add_subplot(row_count, _CHARTS_ACROSS, place), histogram)
        figure.savefig(svg, format="svg", metadata=_NO_METADATA)
    element = svg.getvalue()[svg.getvalue().index("<svg") :]
    return re.sub(r' xmlns(:\w+)?="[^"]*"', "", element)  # HTML needs no namespaces, and the page names no address


def _draw(axes: Any, histogram: Histogram) -> None:
    values = histogram.values[np.isfinite(histogram.values)]
    low, high = np.percentile(values, [0, _TOP_PERCENTILE])
    if histogram.mark is not None:
        low = min(low, histogram.mark * (1 - _ROOM_AT_MARK))
        high = max(high, histogram.mark * (1 + _ROOM_AT_MARK))
        axes.axvline(histogram.mark, color=VERMILION)
    counts, edges = np.histogram(np.minimum(values, high), _BINS, (low, high))
    axes.stairs(counts, edges, fill=True, color=BLUE)
    axes.set(xlabel=histogram.label, ylabel="Cells")
    axes.locator_params(axis="y", integer=True, nbins=3)
    axes.locator_params(axis="x", nbins=5)
