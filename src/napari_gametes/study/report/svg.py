"""The charts on a sample's page, written as SVG. Starting matplotlib would take as long as analysing several fields."""

from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.drawing import round_below

PAGE_WIDTH = 800  # in SVG units, as are the margins

# Around a chart's axes.
_LEFT = 48
_RIGHT = 16
_TOP = 16
_BOTTOM = 36
_MIN_TICK_STEPS = 2.5  # along an axis, which then has up to 2.5 times as many


class Chart:
    """A pair of axes to draw on, in the data's own units.

    Parameters
    ----------
    size : (float, float)
        The width and the height, with the labels, in SVG units.
    x_range, y_range : (float, float)
        The values at the ends of each axis.
    """

    def __init__(
        self,
        size: tuple[float, float],
        x_title: str,
        x_range: tuple[float, float],
        y_title: str,
        y_range: tuple[float, float],
    ) -> None:
        self.width, self.height = size
        self._x_range, self._y_range = x_range, y_range
        self._right, self._bottom = self.width - _RIGHT, self.height - _BOTTOM
        ticks = [f"M{self._x(x)} {self._bottom}v3" for x in _ticks(*x_range)]
        ticks += [f"M{_LEFT} {self._y(y)}h-3" for y in _ticks(*y_range)]
        self.elements = [
            f'<path d="M{_LEFT} {_TOP}V{self._bottom}H{self._right}{"".join(ticks)}" fill="none" stroke="black"/>',
            *(_text(f"{x:g}", f'x="{self._x(x)}" y="{self._bottom}" dy="1.25em"') for x in _ticks(*x_range)),
            *(
                _text(f"{y:g}", f'x="{_LEFT - 5}" y="{self._y(y)}" dy=".35em" text-anchor="end"')
                for y in _ticks(*y_range)
            ),
            _text(x_title, f'x="{self._x(sum(x_range) / 2)}" y="{self.height - 5}"'),
            _text(y_title, f'transform="translate(14 {self._y(sum(y_range) / 2)}) rotate(-90)"'),
        ]

    def bars(self, edges: Floats, heights: Floats, colour: str) -> None:
        """Draw a histogram from its (bins + 1,) edges and (bins,) heights."""
        steps = "".join(f"V{self._y(height)}H{self._x(edge)}" for height, edge in zip(heights, edges[1:], strict=True))
        self.elements.append(f'<path d="M{self._x(edges[0])} {self._bottom}{steps}V{self._bottom}" fill="{colour}"/>')

    def line(self, points: Iterable[tuple[float, float]], colour: str) -> None:
        """Draw a dashed line through (x, y) points."""
        path = " ".join(f"{self._x(x)},{self._y(y)}" for x, y in points)
        self.elements.append(
            f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="1.5" stroke-dasharray="5 3"/>'
        )

    def dots(self, dots: Iterable[tuple[float, float, str]]) -> None:
        """Draw a dot for each (x, y, colour)."""
        circles = "".join(f'<circle cx="{self._x(x)}" cy="{self._y(y)}" r="3" fill="{fill}"/>' for x, y, fill in dots)
        self.elements.append(f'<g stroke="#444" stroke-width=".5">{circles}</g>')

    def note(self, text: str) -> None:
        """Write a few words above the top right corner."""
        self.elements.append(_text(text, f'x="{self._right}" y="{_TOP - 4}" text-anchor="end" font-size="10"'))

    def _x(self, value: float) -> str:
        return f"{np.interp(value, self._x_range, (_LEFT, self._right)):.1f}"

    def _y(self, value: float) -> str:
        return f"{np.interp(value, self._y_range, (self._bottom, _TOP)):.1f}"


def charts_as_svg(charts: Sequence[Chart]) -> str:
    """Arrange charts of one size in rows across the page, as an inline SVG element."""
    width, height = charts[0].width, charts[0].height
    groups = []
    for index, chart in enumerate(charts):
        row, column = divmod(index, round(PAGE_WIDTH / width))
        groups.append(f'<g transform="translate({column * width:g} {row * height:g})">{"".join(chart.elements)}</g>')
    box = f"0 0 {PAGE_WIDTH} {(row + 1) * height:g}"
    return f'<svg viewBox="{box}" font-size="12" text-anchor="middle">{"".join(groups)}</svg>'


def _ticks(low: float, high: float) -> Floats:
    """Return the round values between two others."""
    step = round_below((high - low) / _MIN_TICK_STEPS)
    return step * np.arange(np.ceil(low / step), np.floor(round(high / step, 6)) + 1) + 0.0  # never a negative zero


def _text(text: str, attributes: str) -> str:
    return f"<text {attributes}>{escape(text)}</text>"
