"""Charts that are drawn with matplotlib, without a window."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any

import numpy as np

from napari_gametes.vision.arrays import Bytes

SCREEN_DPI = 90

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
_lock = RLock()  # matplotlib's settings are shared by all threads


@contextmanager
def chart_style() -> Iterator[None]:
    """Apply the project's style to the charts that are created or drawn in the block."""
    import matplotlib  # here, since worker processes load this module but never draw

    with _lock, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")  # a browser draws the text
        yield


def new_figure(width: float, height: float, **options: Any) -> Any:
    """Create a matplotlib figure. The size is in inches."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), **options)


def screen_figure(size: tuple[int, int], pixel_ratio: float = 1) -> Any:
    """Create a figure whose `size` is (width, height) in pixels, before the screen's `pixel_ratio`."""
    width, height = size
    return new_figure(width / SCREEN_DPI, height / SCREEN_DPI, layout="constrained", dpi=SCREEN_DPI * pixel_ratio)


def to_pixels(figure: Any) -> Bytes:
    """Render a figure as (height, width, 3) RGB."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]
