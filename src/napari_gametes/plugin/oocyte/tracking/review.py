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
from napari_gametes.plugin.controls.layout import SMALL_FONT, fill_page, row, text, warning_text
from napari_gametes.plugin.layer_sync import LayerSync
from napari_gametes.plugin.oocyte.tracking.timeline import Timeline, in_words
from napari_gametes.plugin.review.keys import BACK_KEY, NEXT_KEY, UNDO_KEY, ReviewKeys
from napari_gametes.plugin.review.legend import chip
from napari_gametes.study.review import Review

_HINT = "Review: <N> and <B> go from event to event, <U> undoes. Choose a drawing tool by its button."
_LIST_HEIGHT = 60  # pixels, at least

Action = Callable[[TrackingResults, int, int], list[Correction]]
"""A function that returns the corrections for one key, given a plane and a cell's label."""

_ON_THE_FRAME: dict[str, tuple[str, Action, str]] = {
    "a": ("Accept", TrackingResults.accept, "This frame's polar body, or that none is visible, is right."),
    "r": ("None seen", TrackingResults.none_seen, "This frame shows no polar body."),
    "f": (
        "None from here",
        TrackingResults.reject_stretch,
        "What is taken for a polar body from this frame on is none.",
    ),
    "x": ("Leave out", TrackingResults.leave_out, "It is no oocyte, in any frame. Press again to take that back."),
}
_ON_THE_END: dict[str, tuple[str, Action, str]] = {
    "g": ("Removed here", TrackingResults.mark_removed, "This is the first frame after the polar body was taken out."),
    "h": ("Only hidden", TrackingResults.mark_not_removed, "The polar body that is unseen here was not taken out."),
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
        self.now = text()
        self.timeline = Timeline()
        self.events = QListWidget()
        self.events.setStyleSheet(f"QListWidget {{ {SMALL_FONT} }}")
        self.events.setMinimumHeight(_LIST_HEIGHT)
        self.events.setSizeAdjustPolicy(QListWidget.SizeAdjustPolicy.AdjustToContents)
        self._listed: list[Row] = []
        self.keys = ReviewKeys(self, self.events, dock.viewer, _HINT)

        on_the_frame, on_the_end = (
            [
                self._chip(key, title, partial(self.correct, action), tip)
                for key, (title, action, tip) in actions.items()
            ]
            for actions in (_ON_THE_FRAME, _ON_THE_END)
        )
        moves = [
            self._chip(BACK_KEY, "Back", partial(self.step, -1), "To the event before."),
            self._chip(NEXT_KEY, "Next", partial(self.step, 1), "To the next event."),
            self._chip(UNDO_KEY, "Undo", self.undo, "Or Ctrl+Z."),
        ]
        heading = row(self.cell, self.now)
        heading.layout().setStretchFactor(self.now, 1)
        parts = [self.warnings, heading, self.timeline, self.events, row(*on_the_frame), row(*on_the_end, *moves)]
        fill_page(self, *parts, growing=self.events)

        self.cell.activated.connect(self._draw_cell)
        self.timeline.chosen.connect(self.go_to)
        self.events.clicked.connect(lambda index: self.go_to(self._listed[index.row()]["frame"]))
        dock.listen(dock.viewer.dims.events.current_step, self._mark_frame)
        dock.on_close += [self.keys.stop, partial(self.follow, None)]
        self.follow(None)

    @property
    def review(self) -> Review[TrackingResults]:
        """The current review, with the latest layer edits collected. It raises an error if the review is read-only."""
        if self.sync is None:
            raise InputError("Track the sequence first, or open a results folder.")
        self.sync.review.check_can_change()
        self.sync.collect_edits()
        return self.sync.review

    def follow(self, sync: LayerSync | None) -> None:
        """Show the tracks of another `LayerSync`, or nothing for None."""
        if self.sync:
            self.sync.listeners.remove(self._follow_change)
        self.sync = sync
        if sync:
            sync.listeners.append(self._follow_change)
        self.setEnabled(sync is not None)
        self.refresh()

    def refresh(self) -> None:
        """Redraw everything. Initially, the cell that appears in the most frames is selected."""
        warnings = [*self.sync.review.images.errors.values(), *self.sync.review.warnings] if self.sync else []
        self.warnings.setText(" ".join(dict.fromkeys(warnings)))
        self.warnings.setVisible(bool(warnings))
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
        plane = self._plane_on_show()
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
        plane = self._plane_on_show()
        here = self._tracks.frames[plane or 0]
        ahead = [event["frame"] for event in self._listed if (event["frame"] - here) * direction > 0]
        if ahead:
            self.go_to(min(ahead, key=lambda frame: abs(frame - here)))

    def showEvent(self, event: Any) -> None:
        """Start handling the review's keys."""
        self.keys.take_precedence()
        self.keys.correct_hint()

    def hideEvent(self, event: Any) -> None:
        """Restore napari's hint in the status bar."""
        self.keys.correct_hint()

    @property
    def _tracks(self) -> Tracks:
        return self.sync.review.results.tracks if self.sync else Tracks((0, 0))

    def _plane_on_show(self) -> int | None:
        """Return the plane at the viewer's sliders, if it was tracked."""
        plane = self.sync.plane_on_show() if self.sync else None
        return plane if plane is not None and plane < len(self._tracks) else None

    def _follow_change(self, change: Change) -> None:
        if change == "shapes":
            self.refresh()

    def _chip(self, key: str, title: str, action: Callable[[], object], tip: str) -> QWidget:
        self.keys.actions[key] = action
        return chip(key, title, action, tip)

    def _draw_cell(self, *_: Any) -> None:
        label = self.cell.currentData()
        self.timeline.draw(self._tracks, label)
        self._listed = [event for event in self._tracks.events if event["label"] == label]
        self.events.clear()
        self.events.addItems([_event_in_words(event) for event in self._listed])
        self._mark_frame()

    def _mark_frame(self, *_: Any) -> None:
        plane = self._plane_on_show()
        if plane is None:
            self.timeline.mark(0 if self.sync else None)  # a plot without a marker ignores clicks
            self.now.clear()
            return
        frame = self._tracks.frames[plane]
        self.timeline.mark(frame)
        cell = next((each for each in self._tracks.cells[plane] if each["label"] == self.cell.currentData()), None)
        self.now.setText(f"Frame {frame}: {cell_in_words(cell) if cell else 'not in view'}")


def cell_in_words(cell: Row) -> str:
    """Describe a cell's state in one frame, given its row of oocytes.csv."""
    if cell["status"] != "scored":
        return str(cell["status"])
    state = in_words(cell.get("state") or "")
    reason = cell.get("reason")
    turn = f"{cell['clock']:.1f} o'clock, turn {cell['turn_deg']:+z.0f}°" if cell["polar_body"] else ""
    return ", ".join(filter(None, [state, reason, turn])) or "no polar body"


def _event_in_words(event: Row) -> str:
    reason = f", {event['reason']}" if event.get("reason") else ""
    return f"Frame {event['frame']}: {in_words(event['event'])}{reason} (confirmed at {event['confirmed_frame']})"
