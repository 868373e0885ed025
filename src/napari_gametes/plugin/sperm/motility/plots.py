"""The two plots of the motility review: VCL against LIN for every track, and the selected track's path."""

from collections.abc import Callable
from typing import Any

import numpy as np
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QSizePolicy

# isort: split
import pyqtgraph  # after qtpy, so that it uses the same Qt binding

from napari_gametes.sperm.tracking.columns import IMMOTILE, RAPID
from napari_gametes.sperm.tracking.corrections import LabelledTrack
from napari_gametes.sperm.tracking.grades import GRADE_COLOURS
from napari_gametes.sperm.tracking.layers import PATH_COLOUR, SMOOTHED_COLOUR
from napari_gametes.sperm.tracking.result import VideoResult
from napari_gametes.vision.palette import EXCLUDED

# In screen pixels
_DOT = 7
_SELECTION_RING = 15
_MIN_HEIGHT = 170

_HEADROOM = 1.08  # above the fastest cell
# Head lengths; the minimum extent of the path plot, so that an immotile cell's jitter is not magnified.
_MIN_SPAN = 3
_DECIMALS = {"motile_vcl": 0, "progressive_vcl": 0, "progressive_lin": 2}


class _Plot(pyqtgraph.PlotWidget):
    """A plot that fills the available space, and that cannot be panned or zoomed."""

    def __init__(self, x_label: str, y_label: str) -> None:
        super().__init__(background=None, enableMenu=False)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setMinimumHeight(_MIN_HEIGHT)
        self.setMouseEnabled(x=False, y=False)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.hideButtons()
        for side, label in (("bottom", x_label), ("left", y_label)):
            self.getAxis(side).setTextPen(EXCLUDED)
            self.getAxis(side).enableAutoSIPrefix(False)
            self.setLabel(side, label or None)


class SpeedPlot(_Plot):
    """A scatter plot with a dot for each track, and a draggable line for each cut-off, if those are in use.

    `choose` is called with a track's number when its dot is clicked.

    Attributes
    ----------
    dragged : Signal
        Emitted with a setting's name and its new value when its line is released.
    lines : dict of str to pyqtgraph.InfiniteLine
        The cut-off lines, by setting name.
    """

    dragged = Signal(str, float)

    def __init__(self, choose: Callable[[int], object]) -> None:
        super().__init__("LIN", "VCL (µm/s)")
        self.setToolTip("Click a dot to see its cell. If you grade by cut-offs, drag a line to move one.")
        self.dots = pyqtgraph.ScatterPlotItem(size=_DOT, pen=pyqtgraph.mkPen("#444444"))
        self.dots.sigClicked.connect(lambda _, dots, *__: choose(int(dots[0].data())))
        self._ring = pyqtgraph.ScatterPlotItem(
            size=_SELECTION_RING, brush=None, pen=pyqtgraph.mkPen(PATH_COLOUR, width=2)
        )
        self.addItem(self._ring)
        self.addItem(self.dots)
        self.lines = {name: self._add_line(name) for name in _DECIMALS}

    def draw(self, result: VideoResult | None, selected: LabelledTrack | None) -> None:
        """Plot one video's tracks. A stationary cell has no LIN, and is drawn in the corner."""
        self.dots.clear()
        self._ring.clear()
        has_speeds = result is not None and np.isfinite(result.rows["vcl_um_s"]).any()
        for line in self.lines.values():
            line.setVisible(bool(result and has_speeds and result.settings.uses_cut_offs))
        if result is None or not has_speeds:
            return
        rows = {name: values[np.isfinite(result.rows["vcl_um_s"])] for name, values in result.rows.items()}
        lin = np.nan_to_num(rows["lin"])
        vcl = rows["vcl_um_s"]
        brushes = {name: pyqtgraph.mkBrush(colour) for name, colour in GRADE_COLOURS.items()}
        self.dots.setData(x=lin, y=vcl, brush=[brushes[name] for name in rows["grade"]], data=rows["track"])
        is_selected = rows["track"] == (selected.number if selected else 0)
        self._ring.setData(x=lin[is_selected], y=vcl[is_selected])
        top = _HEADROOM * max(vcl.max(), 2 * result.settings.progressive_vcl, 2 * result.settings.motile_vcl, 1)
        self.setRange(xRange=(0, 1), yRange=(0, top), padding=0.03)
        for name, line in self.lines.items():
            line.setBounds((0, 1 if name.endswith("lin") else top))
            line.setValue(getattr(result.settings, name))

    def _add_line(self, name: str) -> Any:
        colour = GRADE_COLOURS[IMMOTILE if name == "motile_vcl" else RAPID]
        line = pyqtgraph.InfiniteLine(
            angle=90 if name.endswith("lin") else 0,
            movable=True,
            pen=pyqtgraph.mkPen(colour, width=2),
            hoverPen=pyqtgraph.mkPen(colour, width=4),
            label=f"{{value:.{_DECIMALS[name]}f}}",
            labelOpts={"color": colour, "position": 0.75 if name == "motile_vcl" else 0.93},
        )
        line.sigPositionChangeFinished.connect(lambda: self.dragged.emit(name, round(line.value(), _DECIMALS[name])))
        self.addItem(line)
        return line


class PathPlot(_Plot):
    """The selected head's drift-corrected `path`, and its `smoothed` path."""

    def __init__(self) -> None:
        super().__init__("", "")
        self.setToolTip("The selected head's path, and its smoothed path, without the drift.")
        self.hideAxis("left")
        self.setAspectLocked()
        self.invertY()
        self.path = pyqtgraph.PlotCurveItem(pen=pyqtgraph.mkPen(PATH_COLOUR), antialias=True)
        self.smoothed = pyqtgraph.PlotCurveItem(pen=pyqtgraph.mkPen(SMOOTHED_COLOUR, width=2), antialias=True)
        self.addItem(self.path)
        self.addItem(self.smoothed)

    def draw(self, result: VideoResult | None, selected: LabelledTrack | None) -> None:
        """Plot one track relative to its start, in µm if the pixel size is known."""
        self.showAxis("bottom", selected is not None)
        if result is None or selected is None or len(selected.track) < 2:
            self.path.setData([], [])
            self.smoothed.setData([], [])
            return
        scale = result.quality.pixel_size or 1
        path = result.timed.drift.subtract_drift(selected.track)
        path = (path - path[0]) * scale
        self.path.setData(*path.T[::-1])
        self.smoothed.setData(*result.timed.average_path(path).T[::-1])
        self.setLabel("bottom", "µm" if result.quality.pixel_size else "px")
        middle = (path.min(axis=0) + path.max(axis=0)) / 2
        half_extent = np.maximum(np.ptp(path, axis=0), _MIN_SPAN * result.video.head_length * scale) / 2
        y_range, x_range = np.column_stack([middle - half_extent, middle + half_extent]).tolist()
        self.setRange(xRange=x_range, yRange=y_range)
