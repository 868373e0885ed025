"""One cell over time: a band of its states above plots of its angle, its areas and its score."""

from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import QRectF, Qt, Signal
from qtpy.QtGui import QColor, QPainter
from qtpy.QtWidgets import QLabel, QWidget

from napari_gametes.oocyte.tracking.tracks import Tracks
from napari_gametes.plugin.controls.layout import SMALL_FONT, fill_page
from napari_gametes.plugin.controls.plot import Plot, Series
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Floats

_STATE_COLOURS = {
    "searching": palette.EXCLUDED,
    "visible": palette.SKY,
    "in_position": palette.GREEN,
    "hidden": palette.YELLOW,
    "disappeared": palette.PURPLE,
}
_BAND_HEIGHT = 16  # pixels
_PLOT_HEIGHT = 80
_HALF_TURN = 180  # degrees
_TURN_STEP = 30  # degrees; the limits of the angle axis are rounded to this
_ROUND_DIGITS = 2  # significant digits of the limits of an area axis


class Timeline(QWidget):
    """The state band and four plots. Clicking or dragging in them emits `chosen` with a frame number."""

    chosen = Signal(float)

    def __init__(self) -> None:
        super().__init__()
        self.turn = Plot("Angle to the target (°)", _PLOT_HEIGHT, has_x_axis=False)
        self.cell_area = Plot("", _PLOT_HEIGHT, has_x_axis=False)
        self.body_area = Plot("", _PLOT_HEIGHT, has_x_axis=False)
        self.score = Plot("Polar body score, by frame", _PLOT_HEIGHT + _BAND_HEIGHT)
        self._plots = (self.turn, self.cell_area, self.body_area, self.score)
        self.band = StateBand(self.turn)
        keys = [
            f'<font color="{colour}">■</font>&nbsp;{display_name(state)}' for state, colour in _STATE_COLOURS.items()
        ]
        legend = QLabel(" ".join(keys))
        legend.setStyleSheet(SMALL_FONT)
        fill_page(self, legend, self.band, *self._plots)
        self.layout().setSpacing(0)
        self.setToolTip("Click to go to a frame.")
        for plot in self._plots:
            plot.dragged.connect(self.chosen)

    def draw(self, tracks: Tracks, label: int | None) -> None:
        """Show the cell with the given label, or nothing for None."""
        frames = np.array(tracks.frames)
        span = (0, max([1, *tracks.frames]))
        table = tracks.table("label", "turn_deg", "area_px", "area_um2", "score")
        cell = table[table["label"] == label].drop_duplicates("plane").set_index("plane").reindex(range(len(tracks)))
        unit, area = ("µm²", "area_um2") if cell["area_um2"].notna().any() else ("pixels", "area_px")
        body_areas = [next((body[area] for body in own if body["label"] == label), np.nan) for own in tracks.bodies]
        self.cell_area.title.setText(f"Cytoplasm area ({unit})")
        self.body_area.title.setText(f"Polar body area ({unit})")

        turns = _break_at_wraparound(cell["turn_deg"])
        widest = _TURN_STEP * np.ceil(np.nanmax(np.abs(turns), initial=1) / _TURN_STEP)
        self.turn.draw([Series(frames, turns, palette.CANDIDATE)], span, (-widest, widest))
        for plot, areas, colour in (
            (self.cell_area, cell[area].to_numpy(float), palette.MEMBRANE),
            (self.body_area, np.array(body_areas, float), palette.POLAR_BODY),
        ):
            plot.draw([Series(frames, areas, colour)], span, _round_range(areas))
        self.score.draw([Series(frames, cell["score"].to_numpy(float), palette.POLAR_BODY)], span, (0, 1))

        events = [event for event in tracks.events if event["label"] == label]
        for plot in self._plots:
            plot.set_flags([event["frame"] for event in events])
        self.band.show_states(_state_intervals(events, frames[cell["label"].notna()]))

    def mark(self, frame: int | None) -> None:
        """Mark the current frame in every plot."""
        for plot in self._plots:
            plot.set_marker(frame)


class StateBand(QWidget):
    """A coloured interval for each state, aligned with a plot's x axis.

    Attributes
    ----------
    intervals : list of (int, int, str)
        Each interval's first frame, the first frame after it, and its state.
    """

    def __init__(self, plot: Plot) -> None:
        super().__init__()
        self.intervals: list[tuple[int, int, str]] = []
        self._plot = plot
        self.setFixedHeight(_BAND_HEIGHT)

    def show_states(self, intervals: list[tuple[int, int, str]]) -> None:
        """Replace the `intervals`."""
        self.intervals = intervals
        self.update()

    def mousePressEvent(self, event: Any) -> None:
        """Pass the click on to the plot."""
        self._plot.mousePressEvent(event)

    def paintEvent(self, event: Any) -> None:
        """Draw each interval, with the name of its state if that fits."""
        painter = QPainter(self)
        painter.setPen(QColor("black"))
        for start, end, state in self.intervals:
            left, right = (self._plot.point(frame, 0).x() for frame in (start, end))
            box = QRectF(left, 0, max(right - left, 1), self.height())
            painter.fillRect(box, QColor(_STATE_COLOURS[state]))
            if painter.fontMetrics().horizontalAdvance(display_name(state)) < box.width():
                painter.drawText(box, Qt.AlignmentFlag.AlignCenter, display_name(state))
        painter.end()


def display_name(name: str) -> str:
    """Format the name of a state or an event for display."""
    return name.replace("_", " ")


def _state_intervals(events: list[dict[str, Any]], frames: Floats) -> list[tuple[int, int, str]]:
    """Split the frames that show a cell into intervals of one state, each starting at its event's first frame."""
    if not len(frames):
        return []
    state_after = {"appeared": "visible", "left_position": "visible"} | {state: state for state in _STATE_COLOURS}
    changes = [(int(frames[0]), "searching")]
    changes += [(int(event["frame"]), state_after[event["event"]]) for event in events if event["event"] in state_after]
    starts = [next(same) for _, same in groupby(changes, key=lambda change: change[1])]
    ends = [*(start for start, _ in starts[1:]), int(frames[-1])]
    return [(start, end, state) for (start, state), end in zip(starts, ends, strict=True) if end > start]


def _break_at_wraparound(turns: pd.Series) -> Floats:
    """Return the angles with NaN wherever they wrap around, so that the plotted line has a gap there."""
    degrees = turns.to_numpy(float)
    return np.where(np.abs(np.diff(degrees, prepend=np.nan)) > _HALF_TURN, np.nan, degrees)


def _round_range(areas: Floats) -> tuple[float, float]:
    """Return round axis limits that enclose the areas, ignoring NaN."""
    known = areas[areas > 0]
    if not len(known):
        return 0, 1
    step = 10 ** (np.floor(np.log10(known.max())) + 1 - _ROUND_DIGITS)
    return float(np.floor(known.min() / step) * step), float((np.floor(known.max() / step) + 1) * step)
