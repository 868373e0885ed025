"""Charts as SVG that stands in the page itself."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO
from typing import Any

CHARTS_ACROSS = 3
PAGE_INCHES = 8.4  # a little wider than the printed page, to which it is scaled

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "text.parse_math": False,  # a group's name may hold dollar signs
    "text.usetex": False,
    "svg.fonttype": "none",  # text stays text
    "svg.image_inline": True,
    "svg.hashsalt": "report",  # the same results give the same bytes
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
_DOTS_AN_INCH = 200  # of the parts that are drawn as pixels


@contextmanager
def chart_style() -> Iterator[None]:
    """Set the look of the charts that are made or drawn in the block."""
    import matplotlib  # here, since worker processes load this module but never draw

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")  # the browser draws the text
        yield


def new_figure(width: float, height: float, **options: Any) -> Any:
    """Make a matplotlib figure of so many inches, with no window."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), **options)


def as_svg(figure: Any) -> str:
    """Write a figure as an element of HTML. Its text is escaped."""
    file = StringIO()
    figure.savefig(file, format="svg", metadata=_NO_METADATA, dpi=_DOTS_AN_INCH)
    document = file.getvalue()
    opening, _, rest = document[document.index("<svg") :].partition(">")
    opening = re.sub(r' xmlns(:\w+)?="[^"]*"', "", opening)  # HTML needs no namespaces, and the page names no address
    return f"{opening}>{rest}"
