"""The Colour tab: a scatter plot of two intensities of every head, with a gate that the user can drag."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from qtpy.QtWidgets import QComboBox, QSizePolicy, QWidget

# isort: split
import pyqtgraph  # after qtpy, so that it uses the same Qt binding

from napari_gametes.core.errors import SettingsError
from napari_gametes.plugin.controls.form import Form
from napari_gametes.plugin.controls.layout import button, fill_page, labelled, row, text
from napari_gametes.plugin.review.panel import ReviewPanel
from napari_gametes.sperm.findings import NON_HEAD_STATUSES
from napari_gametes.sperm.stain.gate import INTENSITY_COLUMNS, Gate
from napari_gametes.sperm.stain.intensity import CHANNEL_SEPARATOR
from napari_gametes.sperm.stills.summary import PERCENT_IN_GATE
from napari_gametes.study.stills.summary import format_percentage
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.palette import EXCLUDED, ORANGE, SKY, VERMILION

_INSTRUCTIONS = (
    "Each dot is a head; click one to see it. Drag the gate or its corners, and click an edge to add a corner. "
    "The gate is saved in the protocol."
)
_DOT = 6  # pixels
_MIN_HEIGHT = 220  # pixels
_SAMPLES_LISTED = 6


class ColourPanel(QWidget):
    """Plots the results of a Review tab. The gate is a setting in the form, so the protocol and batches use it too.

    Attributes
    ----------
    axes : tuple of QComboBox
        The columns that are plotted as x and y.
    percentages : QLabel
        The percentage of heads inside the gate, by sample.
    """

    def __init__(self, panel: ReviewPanel, form: Form[Any]) -> None:
        super().__init__()
        self._panel = panel
        self._field = form.fields["gate"]
        self._is_updating = False
        self.axes = (QComboBox(), QComboBox())
        for axis in self.axes:
            axis.activated.connect(lambda _: self._choose_axes())
        self.plot = pyqtgraph.PlotWidget(background=None, enableMenu=False)
        self.plot.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.plot.setMinimumHeight(_MIN_HEIGHT)
        for side in ("left", "bottom"):
            self.plot.getAxis(side).setTextPen(EXCLUDED)
        self.dots = pyqtgraph.ScatterPlotItem(size=_DOT, pen=None)
        self.dots.sigClicked.connect(lambda _, dots, *__: panel.choose(int(dots[0].data())))
        pen = pyqtgraph.mkPen(VERMILION, width=2)
        self.polygon = pyqtgraph.PolyLineROI([], closed=True, pen=pen, handlePen=pen, rotatable=False, resizable=False)
        self.polygon.sigRegionChangeFinished.connect(lambda _: self._on_polygon_changed())
        self.plot.addItem(self.dots)
        self.plot.addItem(self.polygon)
        self.percentages = text()
        self.new_button = button(
            "New gate", self._create_gate, "Draws a gate around the upper half of the plot, for you to adjust."
        )
        self.clear_button = button("No gate", lambda: self._set_gate(""))
        choosers = labelled(dict(zip(("X axis", "Y axis"), self.axes, strict=True)))
        buttons = row(self.new_button, self.clear_button)
        fill_page(
            self,
            text(_INSTRUCTIONS),
            choosers,
            self.plot,
            buttons,
            form.section("colour"),
            self.percentages,
            growing=self.plot,
        )
        self._field.changed.connect(self._apply_gate)
        panel.review_switched.connect(self._on_review_switched)
        panel.changed.connect(self._draw)
        self._on_review_switched()

    def showEvent(self, event: Any) -> None:
        """Redraw, since the plot is not updated while it is hidden."""
        self._draw()

    @property
    def _columns(self) -> list[str]:
        return [axis.currentData() for axis in self.axes]

    def _on_review_switched(self) -> None:
        """List the intensity columns that the results have."""
        self.setEnabled(self._panel.sync is not None)
        titles = {}
        if self._panel.sync:
            rows = self._panel.review.results.stack.rows
            channels = next(filter(None, rows["channels"]), "grey").split(CHANNEL_SEPARATOR)
            titles = {name: _axis_title(name, channels) for name in INTENSITY_COLUMNS if np.isfinite(rows[name]).any()}
        for place, axis in enumerate(self.axes):
            axis.clear()
            for name, title in titles.items():
                axis.addItem(title, name)
            axis.setCurrentIndex(min(place, len(titles) - 1))
        self._draw()
        self.plot.enableAutoRange()

    def _apply_gate(self) -> None:
        """Apply the form's gate to the current results."""
        if self._panel.sync and self._panel.review.analysis.settings.gate != self._field.value:
            try:
                self._panel.review.change_settings(gate=self._field.value)
            except SettingsError as error:  # the user may still be typing it
                self.percentages.setText(str(error))

    def _set_gate(self, gate: str) -> None:
        self._field.value = gate
        self._apply_gate()

    def _choose_axes(self) -> None:
        """Plot other columns. An existing gate refers to its own columns, so it is kept until a new one is created."""
        self._draw(use_gate_axes=False)
        self.plot.enableAutoRange()

    def _create_gate(self) -> None:
        _, x, y = self._heads()
        if len(x):
            (left, right), (_, top) = _with_margin(x), _with_margin(y)
            middle = (y.min() + y.max()) / 2
            corners = np.array([(left, middle), (right, middle), (right, top), (left, top)])
            across, up = self._columns
            self._set_gate(str(Gate(across, up, corners)))

    def _on_polygon_changed(self) -> None:
        if self._is_updating:
            return
        corners = [self.polygon.mapToParent(handle.pos()) for handle in self.polygon.getHandles()]
        x, y = self._columns
        self._is_updating = True  # the handles must not be replaced while one is being released
        self._set_gate(str(Gate(x, y, np.array([(place.x(), place.y()) for place in corners]))))
        self._is_updating = False

    def _heads(self) -> tuple[Any, Floats, Floats]:
        """Return the (heads,) row numbers, x values and y values of the plotted heads."""
        if not self._panel.sync or None in self._columns:
            return np.zeros(0, int), np.zeros(0), np.zeros(0)
        rows = self._panel.review.results.stack.rows
        x, y = (rows[name] for name in self._columns)
        plotted = np.flatnonzero(np.isfinite(x + y) & ~np.isin(rows["status"], NON_HEAD_STATUSES))
        return plotted, x[plotted], y[plotted]

    def _draw(self, use_gate_axes: bool = True) -> None:
        if not self.isVisible():
            return
        review = self._panel.review if self._panel.sync else None
        gate = Gate.from_text(review.analysis.settings.gate) if review else None
        if gate and use_gate_axes:
            for axis, name in zip(self.axes, (gate.x, gate.y), strict=True):
                axis.setCurrentIndex(max(axis.findData(name), 0))
        self._draw_polygon(gate if gate and [gate.x, gate.y] == self._columns else None)
        self.dots.clear()
        self.percentages.clear()
        if review is None:
            return
        plotted, x, y = self._heads()
        rows = review.results.stack.rows
        inside, outside = pyqtgraph.mkBrush(ORANGE), pyqtgraph.mkBrush(SKY)
        brushes = [inside if is_inside else outside for is_inside in rows["in_gate"][plotted]]
        self.dots.setData(x=x, y=y, brush=brushes, data=rows["id"][plotted])
        if gate:
            summaries = review.summaries()
            lines = [
                f"{each['sample']}: {format_percentage(PERCENT_IN_GATE, each) or each['note']}" for each in summaries
            ]
            more = ["The table under the canvas has the others."] if len(lines) > _SAMPLES_LISTED else []
            self.percentages.setText("\n".join(lines[:_SAMPLES_LISTED] + more))

    def _draw_polygon(self, gate: Gate | None) -> None:
        self.polygon.setVisible(gate is not None)
        if gate is not None and not self._is_updating:
            self._is_updating = True
            self.polygon.setPos((0, 0))
            self.polygon.setPoints(gate.corners.tolist())
            self._is_updating = False


def _axis_title(column: str, channels: Sequence[str]) -> str:
    channel = int(column.rpartition("_")[2])
    name = channels[channel] if channel < len(channels) else f"channel {channel}"
    return f"{name}, acrosome" if column.startswith("acrosome") else f"{name}, whole head"


def _with_margin(values: Floats) -> tuple[float, float]:
    """Return the range of some values, with a margin for those of the next sample."""
    margin = max(float(np.ptp(values)), 1) / 4
    return float(values.min()) - margin, float(values.max()) + margin
