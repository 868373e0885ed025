"""A small plot in the colours of napari's theme, with a marker that can be dragged."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from qtpy.QtCore import QLineF, QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QPainter, QPainterPath, QPen
from qtpy.QtWidgets import QWidget

from napari_gametes.vision.arrays import Array
from napari_gametes.vision.palette import VERMILION


@dataclass(frozen=True)
class Series:
    """A line, or with `bars` a histogram whose `x` are the bins' edges. NaN leaves a gap."""

    x: Array
    y: Array
    colour: str
    name: str = ""
    bars: bool = False


def histogram(values: Array, top: float, colour: str, name: str = "") -> Series:
    """Values beyond `top` go in the last bin."""
    counts, edges = np.histogram(np.minimum(values[np.isfinite(values)], top), 40, (0, top))
    return Series(edges, counts, colour, name, bars=True)


class Plot(QWidget):
    """The marker is a value of x, or with `level` a value of y."""

    dragged = Signal(float)
    released = Signal()

    def __init__(self, title: str, height: int = 96, level: bool = False) -> None:
        super().__init__()
        self.title, self._level = title, level
        self.series: list[Series] = []
        self.flags: list[tuple[float, str]] = []
        self.marker: float | None = None
        self._x = self._y = (0.0, 1.0)
        self.setFixedHeight(height)

    def draw(self, series: list[Series], x: tuple[float, float], y: tuple[float, float] | None = None) -> None:
        self.series, self._x = series, (x[0], max(x[1], x[0] + 1e-6))
        self._y = y or (0, max([1, *(each.y.max(initial=0) for each in series)]))
        self.update()

    def set_marker(self, value: float | None) -> None:
        self.marker = value
        self.update()

    def point(self, x: float, y: float) -> QPointF:
        area, (left, right), (low, high) = self._area(), self._x, self._y
        return QPointF(
            area.left() + area.width() * (x - left) / (right - left),
            area.bottom() - area.height() * (y - low) / (high - low),
        )

    def _area(self) -> QRectF:
        line = self.fontMetrics().height()
        return QRectF(self.rect()).adjusted(32, line + 2, -6, -line - 1)

    def mousePressEvent(self, event: Any) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: Any) -> None:
        area, place = self._area(), event.position()
        share = (area.bottom() - place.y()) / area.height() if self._level else (place.x() - area.left()) / area.width()
        if self.marker is not None:
            self.dragged.emit(float(np.interp(share, (0, 1), self._y if self._level else self._x)))

    def mouseReleaseEvent(self, event: Any) -> None:
        self.released.emit()

    def paintEvent(self, event: Any) -> None:
        painter, area, ink = QPainter(self), self._area(), self.palette().color(self.foregroundRole())
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        align, whole, right = Qt.AlignmentFlag, QRectF(self.rect()), self.width()
        for series in reversed(self.series):
            self._paint_series(painter, series)
            painter.setPen(QColor(series.colour))
            painter.drawText(QRectF(0, 0, right, self.height()), align.AlignRight, series.name)
            right -= self.fontMetrics().horizontalAdvance(series.name + "  ")
        painter.setPen(ink)
        painter.drawText(whole, align.AlignLeft, self.title)
        painter.drawLine(QLineF(area.bottomLeft(), area.bottomRight()))
        below, beside = (
            QRectF(area.left(), area.bottom(), area.width(), 20),
            QRectF(0, area.top() - 4, area.left() - 3, area.height() + 8),
        )
        for box, alignment, value in (
            (below, align.AlignLeft, self._x[0]),
            (below, align.AlignRight, self._x[1]),
            (beside, align.AlignRight | align.AlignBottom, self._y[0]),
            (beside, align.AlignRight, self._y[1]),
        ):
            painter.drawText(box, alignment, f"{round(value, 1):g}")
        for x, letter in self.flags:
            painter.drawLine(QLineF(self.point(x, self._y[0]), self.point(x, self._y[1])))
            painter.drawText(self.point(x, self._y[0]) + QPointF(2, -3), letter)
        if self.marker is not None:
            painter.setPen(QPen(QColor(VERMILION), 2))
            ends = [(x, self.marker) for x in self._x] if self._level else [(self.marker, y) for y in self._y]
            painter.drawLine(QLineF(*(self.point(*end) for end in ends)))
        painter.end()

    def _paint_series(self, painter: QPainter, series: Series) -> None:
        colour = QColor(series.colour)
        if series.bars:
            colour.setAlpha(190)
            for left, right, count in zip(series.x, series.x[1:], series.y, strict=False):
                painter.fillRect(QRectF(self.point(left, count), self.point(right, 0)), colour)
            return
        path, joined, stride = QPainterPath(), False, max(1, len(series.x) // 1000)
        for x, y in zip(series.x[::stride].tolist(), series.y[::stride].tolist(), strict=True):
            if not np.isnan(y):
                (path.lineTo if joined else path.moveTo)(self.point(x, max(y, self._y[0])))
            joined = not np.isnan(y)
        painter.strokePath(path, QPen(colour, 1.5))
