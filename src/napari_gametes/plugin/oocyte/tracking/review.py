"""The Review tab for oocyte tracking: one cell's timeline and events, and the keys that correct them."""

from collections.abc import Callable
from functools import partial
from typing import Any

from qtpy.QtWidgets import QComboBox, QListWidget, QWidget

from napari_gametes.core.columns import Row
from napari_gametes.core.corrections import Correction
from napari_gametes.core.errors import InputError
from napari_gametes.core.layers import Change
from napari_gametes.oocyte.tracking.results import TrackingResults
from napari_gametes.oocyte.tracking.tracks import Tracks
from napari_gametes.plugin.controls.dock import Dock
from napari_gametes.plugin.controls.layout import SMALL_FONT, fill_page, row, set_warning, text, warning_text
from napari_gametes.plugin.layer_sync import LayerSync
from napari_gametes.plugin.oocyte.tracking.timeline import Timeline, display_name
from napari_gametes.plugin.review.keys import BACK_KEY, NEXT_KEY, UNDO_KEY, ReviewKeys
from napari_gametes.plugin.review.legend import key_button
from napari_gametes.study.review import Review

_HINT = "Review: <N> and <B> go from event to event, <U> undoes. Choose a drawing tool by its button."
_LIST_HEIGHT = 60  # pixels, at least

Action = Callable[[TrackingResults, int, int], list[Correction]]
"""A function that returns the corrections for one key, given a plane and a cell's label."""

_FRAME_ACTIONS: dict[str, tuple[str, Action, str]] = {
    "a": ("Accept", TrackingResults.accept, "Confirm this frame's polar body, or that none is visible."),
    "r": ("None seen", TrackingResults.mark_no_polar_body, "This frame shows no polar body."),
    "f": (
        "None from here",
        TrackingResults.reject_stretch,
        "The object that is detected from this frame on is not a polar body.",
    ),
    "x": ("Leave out", TrackingResults.leave_out, "The object is not an oocyte, in any frame. Press again to undo."),
}
_REMOVAL_ACTIONS: dict[str, tuple[str, Action, str]] = {
    "g": ("Removed here", TrackingResults.mark_removed, "This is the first frame after the polar body was removed."),
    "h": ("Only hidden", TrackingResults.mark_not_removed, "The polar body is hidden here, and was not removed."),
}


class TrackReviewPanel(QWidget):
    """Shows and corrects the tracks of a `LayerSync`.

    Attributes
    ----------
    cell : QComboBox
        Selects the cell to show and correct.
    events : QListWidget
        That cell's events. Clicking one goes to its frame.
    frame_status : QLabel
        Describes the cell in the current frame.
    """

    def __init__(self, dock: Dock) -> None:
        super().__init__()
        self.sync: LayerSync | None = None
        self.warnings = warning_text()
        self.cell = QComboBox()
        self.frame_status = text()
        self.timeline = Timeline()
        self.events = QListWidget()
        self.events.setStyleSheet(f"QListWidget {{ {SMALL_FONT} }}")
        self.events.setMinimumHeight(_LIST_HEIGHT)
        self.events.setSizeAdjustPolicy(QListWidget.SizeAdjustPolicy.AdjustToContents)
        self._listed_events: list[Row] = []
        self.keys = ReviewKeys(self, self.events, dock.viewer, _HINT)

        frame_buttons, removal_buttons = (
            [
                self._add_key_button(key, title, partial(self.correct, action), tip)
                for key, (title, action, tip) in actions.items()
            ]
            for actions in (_FRAME_ACTIONS, _REMOVAL_ACTIONS)
        )
        moves = [
            self._add_key_button(BACK_KEY, "Back", partial(self.step, -1), "Go to the previous event."),
            self._add_key_button(NEXT_KEY, "Next", partial(self.step, 1), "Go to the next event."),
            self._add_key_button(UNDO_KEY, "Undo", self.undo, "Or Ctrl+Z."),
        ]
        heading = row(self.cell, self.frame_status)
        heading.layout().setStretchFactor(self.frame_status, 1)
        parts = [self.warnings, heading, self.timeline, self.events, row(*frame_buttons), row(*removal_buttons, *moves)]
        fill_page(self, *parts, growing=self.events)

        self.cell.activated.connect(self._draw_cell)
        self.timeline.chosen.connect(self.go_to)
        self.events.clicked.connect(lambda index: self.go_to(self._listed_events[index.row()]["frame"]))
        dock.listen(dock.viewer.dims.events.current_step, self._mark_frame)
        dock.on_close += [self.keys.stop, partial(self.set_sync, None)]
        self.set_sync(None)

    @property
    def review(self) -> Review[TrackingResults]:
        """The current review, with the latest layer edits collected. It raises an error if the review is read-only."""
        if self.sync is None:
            raise InputError("Track the sequence first, or open a results folder.")
        self.sync.review.check_can_change()
        self.sync.collect_edits()
        return self.sync.review

    def set_sync(self, sync: LayerSync | None) -> None:
        """Show the tracks of another `LayerSync`, or nothing for None."""
        if self.sync:
            self.sync.listeners.remove(self._on_change)
        self.sync = sync
        if sync:
            sync.listeners.append(self._on_change)
        self.setEnabled(sync is not None)
        self.refresh()

    def refresh(self) -> None:
        """Redraw everything. Initially, the cell that appears in the most frames is selected."""
        warnings = [*self.sync.review.images.errors.values(), *self.sync.review.warnings] if self.sync else []
        set_warning(self.warnings, " ".join(dict.fromkeys(warnings)))
        counts = self._tracks.table("label")["label"].value_counts()
        chosen = self.cell.currentData()
        self.cell.clear()
        for label in sorted(counts.index):
            self.cell.addItem(f"Cell {label}", int(label))
        if len(counts):
            self.cell.setCurrentIndex(self.cell.findData(chosen if chosen in counts.index else int(counts.idxmax())))
        self._draw_cell()

    def correct(self, action: Action) -> None:
        """Correct the selected cell in the current frame."""
        review = self.review
        plane = self._current_plane()
        if plane is None or self.cell.currentData() is None:
            raise InputError("This frame shows no tracked cell.")
        review.correct(action(review.results, plane, self.cell.currentData()))

    def undo(self) -> None:
        """Undo the last correction."""
        self.review.undo()

    def go_to(self, frame: float) -> None:
        """Move the time slider to the tracked frame nearest to this frame number."""
        if self.sync:
            self.sync.go_to(self._tracks.plane_near(frame))

    def step(self, direction: int) -> None:
        """Go to the start of the cell's next event, or of the previous one if `direction` is -1."""
        plane = self._current_plane()
        current_frame = self._tracks.frames[plane or 0]
        ahead = [event["frame"] for event in self._listed_events if (event["frame"] - current_frame) * direction > 0]
        if ahead:
            self.go_to(min(ahead, key=lambda frame: abs(frame - current_frame)))

    def showEvent(self, event: Any) -> None:
        """Start handling the review's keys."""
        self.keys.take_priority()
        self.keys.update_hint()

    def hideEvent(self, event: Any) -> None:
        """Restore napari's hint in the status bar."""
        self.keys.update_hint()

    @property
    def _tracks(self) -> Tracks:
        return self.sync.review.results.tracks if self.sync else Tracks((0, 0))

    def _current_plane(self) -> int | None:
        """Return the plane at the viewer's sliders, if it was tracked."""
        plane = self.sync.current_plane() if self.sync else None
        return plane if plane is not None and plane < len(self._tracks) else None

    def _on_change(self, change: Change) -> None:
        if change == "shapes":
            self.refresh()

    def _add_key_button(self, key: str, title: str, action: Callable[[], object], tip: str) -> QWidget:
        self.keys.actions[key] = action
        return key_button(key, title, action, tip)

    def _draw_cell(self, *_: Any) -> None:
        label = self.cell.currentData()
        self.timeline.draw(self._tracks, label)
        self._listed_events = [event for event in self._tracks.events if event["label"] == label]
        self.events.clear()
        self.events.addItems([_describe_event(event) for event in self._listed_events])
        self._mark_frame()

    def _mark_frame(self, *_: Any) -> None:
        plane = self._current_plane()
        if plane is None:
            self.timeline.mark(0 if self.sync else None)  # a plot without a marker ignores clicks
            self.frame_status.clear()
            return
        frame = self._tracks.frames[plane]
        self.timeline.mark(frame)
        cell = next((each for each in self._tracks.cells[plane] if each["label"] == self.cell.currentData()), None)
        self.frame_status.setText(f"Frame {frame}: {describe_cell(cell) if cell else 'not in view'}")


def describe_cell(cell: Row) -> str:
    """Describe a cell's state in one frame, given its row of oocytes.csv."""
    if cell["status"] != "scored":
        return str(cell["status"])
    state = display_name(cell.get("state") or "")
    reason = cell.get("reason")
    turn = f"{cell['clock']:.1f} o'clock, turn {cell['turn_deg']:+z.0f}°" if cell["polar_body"] else ""
    return ", ".join(filter(None, [state, reason, turn])) or "no polar body"


def _describe_event(event: Row) -> str:
    reason = f", {event['reason']}" if event.get("reason") else ""
    return f"Frame {event['frame']}: {display_name(event['event'])}{reason} (confirmed at {event['confirmed_frame']})"
