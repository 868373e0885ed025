"""A small plot in the colours of napari's theme, with a marker that can be dragged."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QPoint, QPointF, Qt, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QLabel, QVBoxLayout, QWidget

# isort: split
import pyqtgraph  # after qtpy, so that it uses the same Qt binding

from napari_gametes.plugin.controls.layout import STRETCH, row, text
from napari_gametes.vision.arrays import Array, Floats
from napari_gametes.vision.palette import VERMILION

_BINS = 40
_BAR_ALPHA = 190  # of 255, so that one histogram shows through another
_FLAG_COLOUR = "#999999"  # visible in both the dark and the light theme
_LABEL_MARGIN = 7  # pixels, for half of the last tick's label
_AXIS_WIDTH = 48  # pixels; fixed, so that the plot does not shift under a drag


@dataclass(frozen=True)
class Series:
    """The data of one line or histogram.

    Attributes
    ----------
    x : (points,) array
        The x values, or for a histogram the (bins + 1,) edges.
    y : (points,) array
        The y values. NaN leaves a gap.
    """

    x: Array
    y: Array
    colour: str
    name: str = ""
    is_histogram: bool = False


def histogram(values: Floats, top: float, colour: str, name: str = "") -> Series:
    """Bin (cells,) values from 0 to `top`. Higher values go in the last bin, and NaN is ignored."""
    counts, edges = np.histogram(np.minimum(values[np.isfinite(values)], top), _BINS, (0, top))
    return Series(edges, counts, colour, name, is_histogram=True)


class Plot(QWidget):
    """A titled plot, `height` pixels high. Clicking or dragging anywhere in it moves the marker, if it has one.

    The marker is an x value, or with `horizontal_marker` a y value. A plot that is stacked above another can
    omit its x values with `has_x_axis=False`.
    """

    dragged = Signal(float)
    released = Signal()

    def __init__(self, title: str, height: int = 104, horizontal_marker: bool = False, has_x_axis: bool = True) -> None:
        super().__init__()
        self.series: Sequence[Series] = []
        self.marker: float | None = None
        self.title = text(title)
        self.title.setWordWrap(False)
        self._legend = QLabel()
        self._is_horizontal = horizontal_marker
        self._curves: list[Any] = []
        self._flags: list[Any] = []

        self._graph = pyqtgraph.PlotWidget(background=None, enableMenu=False)
        self._graph.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self._graph.setStyleSheet("background: transparent; border: none; padding: 0")
        self._graph.hideButtons()
        self._graph.getPlotItem().setContentsMargins(0, _LABEL_MARGIN, _LABEL_MARGIN, 0)
        self._graph.getAxis("left").setWidth(_AXIS_WIDTH)
        self._graph.getAxis("bottom").setStyle(showValues=has_x_axis)
        if not has_x_axis:
            self._graph.getAxis("bottom").setHeight(_LABEL_MARGIN)
        self._line = pyqtgraph.InfiniteLine(
            angle=0 if horizontal_marker else 90, pen=pyqtgraph.mkPen(VERMILION, width=2)
        )
        self._line.setZValue(1)
        self._line.hide()
        self._graph.addItem(self._line)

        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(row(self.title, STRETCH, self._legend))
        layout.addWidget(self._graph)
        self.setFixedHeight(height)
        self.draw([], (0, 1))

    def draw(
        self, series: Sequence[Series], x_range: tuple[float, float], y_range: tuple[float, float] | None = None
    ) -> None:
        """Replace the plotted series. By default, y runs from 0 to the highest value."""
        self.series = series
        while len(self._curves) < len(series):
            self._curves.append(pyqtgraph.PlotCurveItem(antialias=True))
            self._graph.addItem(self._curves[-1])
        for index, curve in enumerate(self._curves):
            curve.setVisible(index < len(series))
        for curve, each in zip(self._curves, series, strict=False):
            _fill_curve(curve, each)
        if y_range is None:
            y_range = (0, max([1, *(each.y.max(initial=0) for each in series)]))
        self._graph.setRange(xRange=x_range, yRange=y_range, padding=0)
        ticks = [*y_range, 0] if y_range[0] < 0 < y_range[1] else y_range
        self._graph.getAxis("left").setTicks([[(value, f"{value:g}") for value in ticks]])
        names = [f'<font color="{each.colour}">{escape(each.name)}</font>' for each in series if each.name]
        self._legend.setText(" &nbsp;".join(names))

    def set_marker(self, value: float | None) -> None:
        """Move the marker, or hide it with None."""
        self.marker = value
        self._line.setVisible(value is not None)
        if value is not None:
            self._line.setValue(value)

    def set_flags(self, flags: Sequence[float]) -> None:
        """Draw a dotted vertical line at each of the given x values."""
        for flag in self._flags:
            self._graph.removeItem(flag)
        self._flags = [
            pyqtgraph.InfiniteLine(x, pen=pyqtgraph.mkPen(_FLAG_COLOUR, style=Qt.PenStyle.DotLine)) for x in flags
        ]
        for flag in self._flags:
            self._graph.addItem(flag)

    def point(self, x: float, y: float) -> QPoint:
        """Return the position in this widget at which a data point is drawn."""
        in_scene = self._graph.getViewBox().mapViewToScene(QPointF(x, y))
        return self._graph.mapToParent(self._graph.mapFromScene(in_scene))

    def mousePressEvent(self, event: Any) -> None:
        """Begin a drag."""
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: Any) -> None:
        """Emit `dragged` with the value under the mouse."""
        if self.marker is None:
            return
        view = self._graph.getViewBox()
        value = view.mapSceneToView(self._graph.mapToScene(self._graph.mapFromParent(event.position().toPoint())))
        x_range, y_range = view.viewRange()
        self.dragged.emit(float(np.clip(value.y(), *y_range) if self._is_horizontal else np.clip(value.x(), *x_range)))

    def mouseReleaseEvent(self, event: Any) -> None:
        """End a drag."""
        self.released.emit()

    def event(self, event: Any) -> bool:
        """Update the axes' colours when napari's theme changes."""
        if event.type() in (QEvent.Type.PaletteChange, QEvent.Type.Show) and hasattr(self, "_graph"):
            for side in ("left", "bottom"):
                self._graph.getAxis(side).setPen(self._text_colour())
                self._graph.getAxis(side).setTextPen(self._text_colour())
        return bool(super().event(event))

    def _text_colour(self) -> QColor:
        return self.palette().color(self.foregroundRole())


def _fill_curve(curve: Any, series: Series) -> None:
    colour = QColor(series.colour)
    if series.is_histogram:
        colour.setAlpha(_BAR_ALPHA)
        curve.setData(series.x, series.y, stepMode="center", fillLevel=0, brush=colour, pen=None)
    else:
        curve.setData(series.x, series.y, stepMode=None, fillLevel=None, connect="finite", pen=colour)
