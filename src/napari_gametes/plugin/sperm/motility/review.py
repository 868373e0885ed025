"""The Review tab for motility: a sample's results, the plots, and the keys that correct a track."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QComboBox, QPushButton, QSizePolicy, QWidget

from napari_gametes.core.errors import InputError
from napari_gametes.core.layers import Change
from napari_gametes.plugin.controls.dock import Dock, is_in_view
from napari_gametes.plugin.controls.errors import show_errors
from napari_gametes.plugin.controls.layout import SMALL_FONT, fill_page, row, set_warning, text, warning_text
from napari_gametes.plugin.layer_sync import LayerSync
from napari_gametes.plugin.review.keys import BACK_KEY, NEXT_KEY, UNDO_KEY, ReviewKeys, is_drawing
from napari_gametes.plugin.review.legend import key_button
from napari_gametes.plugin.sperm.motility.plots import PathPlot, SpeedPlot
from napari_gametes.sperm.tracking.columns import KINEMATICS, abbreviation_of
from napari_gametes.sperm.tracking.corrections import (
    LabelledTrack,
    nearest_track,
)
from napari_gametes.sperm.tracking.grades import GRADE_COLOURS, describe_cut_offs
from napari_gametes.sperm.tracking.result import VideoResult
from napari_gametes.sperm.tracking.summary import field_row, format_headline
from napari_gametes.sperm.tracking.workflow import MotilityResults
from napari_gametes.study.review import Review

_HINT = "Review: click a cell. <X> rejects it, <C> cuts its track, <J> joins it to another, <U> undoes."
_SELECT_HINT = "Click a cell or a dot, or press N."
_VIDEO_IS_MISSING = "The video is missing or has been replaced, so only its tracks are shown."
_CLICK_RADIUS = 1.5  # head lengths
_ARROWS = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}
_CLICK_TOLERANCE = 4  # screen pixels; a mouse that moves further is panning


class MotilityReviewPanel(QWidget):
    """Shows and corrects the sperm tracks of a `LayerSync`.

    Attributes
    ----------
    video : QComboBox
        Selects one of several videos.
    figures, warnings, track : QLabel
        The results of the video's sample, its warnings, and the kinematics of the selected track.
    review_switched, changed : Signal
        Emitted when another review is shown, and when the current one has changed.
    """

    review_switched = Signal()
    changed = Signal()

    def __init__(self, dock: Dock) -> None:
        super().__init__()
        self.sync: LayerSync | None = None
        self._viewer = dock.viewer
        self._joining = 0  # the number of the track that is waiting to be joined, or 0
        self.video = QComboBox()
        self.video.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.video.activated.connect(self._go_to_video)
        self.figures = text()
        self.warnings = warning_text()
        self.warnings.setStyleSheet(f"{self.warnings.styleSheet()} QLabel {{ {SMALL_FONT} }}")
        self._cut_offs = text()
        self.track = text()
        for label in (self._cut_offs, self.track):
            label.setStyleSheet(f"QLabel {{ {SMALL_FONT} }}")
        self.speeds = SpeedPlot(self.choose)
        self.path = PathPlot()
        self.keys = ReviewKeys(self, self, dock.viewer, _HINT)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)

        self._reject = self._add_key_button(
            "x", "Reject", self.reject, "Mark the object as not a sperm, or a left-out one as a sperm."
        )
        self._join = self._add_key_button("j", "Join", self.begin_join, "Then click the other track of the same cell.")
        self._join.setCheckable(True)
        buttons = row(
            self._reject,
            self._add_key_button("c", "Cut", self.cut, "The track follows another cell from this frame on."),
            self._join,
            self._add_key_button(BACK_KEY, "Back", partial(self.step, -1), "Go to the previous track."),
            self._add_key_button(NEXT_KEY, "Next", partial(self.step, 1), "Go to the next track."),
            self._add_key_button(UNDO_KEY, "Undo", self.undo, "Or Ctrl+Z."),
        )
        legend = row(*(_legend_entry(name, colour) for name, colour in GRADE_COLOURS.items() if name))
        plots = row(self.speeds, self.path)
        plots.layout().setStretchFactor(self.speeds, 3)
        plots.layout().setStretchFactor(self.path, 2)
        parts = [self.video, self.figures, self.warnings, plots, legend, self.track, buttons, self._cut_offs]
        fill_page(self, *parts, growing=plots)

        dock.viewer.mouse_drag_callbacks.append(self._on_mouse_press)
        dock.on_close.append(partial(dock.viewer.mouse_drag_callbacks.remove, self._on_mouse_press))
        dock.on_close += [self.keys.stop, partial(self.set_sync, None)]
        self.set_sync(None)

    @property
    def review(self) -> Review[MotilityResults]:
        """The current review."""
        return self._require_sync().review

    @property
    def index(self) -> int:
        """The index of the video that the slider is in."""
        return self.review.images.planes[self._require_sync().plane][0]

    @property
    def frame(self) -> int:
        """The current frame within that video."""
        return self.review.images.planes[self._require_sync().plane][1]

    @property
    def result(self) -> VideoResult | None:
        """The results of the current video, or None if there is no video or it could not be tracked."""
        return self.review.results.videos.get(self.index) if self.sync else None

    @property
    def selected(self) -> LabelledTrack | None:
        """The selected track, which the keys correct."""
        return self.sync.view.chosen if self.sync else None

    def set_sync(self, sync: LayerSync | None) -> None:
        """Show the results of another `LayerSync`, or nothing for None."""
        if self.sync:
            self.sync.listeners.remove(self._on_change)
        self.sync = sync
        self._joining = 0
        self.video.clear()
        if sync:
            sync.listeners.append(self._on_change)
            for index, result in self.review.results.videos.items():
                self.video.addItem(result.source.name, index)
        self.video.setVisible(self.video.count() > 1)
        self.setEnabled(sync is not None)
        self.review_switched.emit()
        self.refresh()

    def refresh(self) -> None:
        """Redraw everything."""
        result = self.result
        selected = self.selected
        if selected is None:
            self._joining = 0
        self.speeds.draw(result, selected)
        self.path.draw(result, selected)
        self.track.setText(_describe_track(result, selected) if result and selected else _SELECT_HINT)
        if self._joining:
            self.track.setText(f"Join track {self._joining} to another: move the slider and click it. J cancels.")
        self._join.setChecked(bool(self._joining))
        self._reject.setText("X Accept" if selected and not selected.is_sperm else "X Reject")
        self._describe_sample()
        self.changed.emit()

    def go_to(self, index: int, frame: int | None = None) -> None:
        """Move the slider to a frame of a video; by default to the end of its first second."""
        results = self.review.results
        self._require_sync().go_to(
            results.first_planes[index] + (results.videos[index].first_second if frame is None else frame)
        )

    def choose(self, number: int) -> None:
        """Select a track of the current video, or none with 0. If another track is waiting, join the two."""
        waiting = self.selected if self._joining else None
        self._joining = 0
        self._select(number)
        if waiting and self.selected and self.result and waiting.number != number:
            earlier = min(waiting, self.selected, key=lambda each: each.track.start)
            with show_errors(self):
                self.review.correct([self.result.editor.join(waiting, self.selected)])
                self._select(earlier.number)

    def step(self, direction: int) -> None:
        """Select the next sperm, or the previous one if `direction` is -1."""
        selected = self.selected
        numbers = [each.number for each in self.result.sperm][::direction] if self.result else []
        ahead = [number for number in numbers if selected and (number - selected.number) * direction > 0]
        self._joining = 0
        self._select(next(iter(ahead or numbers), 0))

    def reject(self) -> None:
        """Mark the selected object as not a sperm, or as a sperm if it is currently left out."""
        result, selected = self._require_selected()
        self.review.correct([result.editor.label(selected, not selected.is_sperm)])

    def cut(self) -> None:
        """Cut the selected track before the current frame, and select its second part."""
        result, selected = self._require_selected()
        self.review.correct([result.editor.cut(selected, self.frame)])
        if self.result:
            self._select(max(each.number for each in self.result.tracks_with_labels))

    def begin_join(self) -> None:
        """Start or cancel joining the selected track to the next track that is selected."""
        self._join.setChecked(False)
        self._joining = 0 if self._joining else self._require_selected()[1].number
        self.refresh()

    def undo(self) -> None:
        """Undo the last correction, and show its track, which may be in another video."""
        names = [source.name for source in self.review.images.sources]
        undone = {names.index(correction.file): correction for correction in self.review.undo()}
        if undone:
            index = self.index if self.index in undone else min(undone)
            correction = undone[index]
            self.go_to(index, correction.frame)
            result = self.review.results.videos[index]
            frame = result.video.timeline.frame_near(correction.frame)
            undone_track = nearest_track(result.tracks_with_labels, frame, (correction.y, correction.x), np.inf)
            self._select(undone_track.number if undone_track else 0)

    def keyPressEvent(self, event: Any) -> None:
        """Step through the frames with the arrow keys, as on the canvas."""
        if self.result and event.key() in _ARROWS:
            self.go_to(
                self.index, int(np.clip(self.frame + _ARROWS[event.key()], 0, self.result.video.frame_count - 1))
            )
        else:
            super().keyPressEvent(event)

    def showEvent(self, event: Any) -> None:
        """Start handling the review's keys, and show any dilution that was entered on the Groups tab."""
        self.setFocus()
        self.keys.take_priority()
        self.keys.update_hint()
        self._describe_sample()

    def hideEvent(self, event: Any) -> None:
        """Restore napari's hint in the status bar."""
        self.keys.update_hint()

    def _require_sync(self) -> LayerSync:
        if self.sync is None:
            raise InputError("Track a video first, or open a results folder.")
        return self.sync

    def _on_change(self, change: Change) -> None:
        if change != "plane":
            self.refresh()

    def _select(self, number: int) -> None:
        """Select a track, and move the slider to a frame in which it is visible."""
        self._require_sync().select(number)
        if self.result and (selected := self.selected):
            first, last = self.result.video.timeline.stored_span(selected.track.start, selected.track.stop)
            if not first <= self.frame <= last:
                self.go_to(self.index, min(max(self.frame, first), last))

    def _require_selected(self) -> tuple[VideoResult, LabelledTrack]:
        """Return the video's results and its selected track."""
        if self.result is None or self.selected is None:
            raise InputError(f"No track is selected. {_SELECT_HINT}")
        return self.result, self.selected

    def _add_key_button(self, key: str, title: str, action: Callable[[], object], tip: str) -> QPushButton:
        self.keys.actions[key] = action
        return key_button(key, title, action, tip)

    def _describe_sample(self) -> None:
        self.figures.clear()
        self._cut_offs.clear()
        sentences = []
        if self.sync:
            images = self.review.images
            source = images.sources[self.index]
            is_missing = not images.array_frames and (self.index in images.replaced or not source.path.exists())
            sentences = [
                *self.review.warnings,
                images.errors.get(source.name, ""),
                _VIDEO_IS_MISSING if is_missing else "",
            ]
        if result := self.result:
            self.video.setCurrentIndex(self.video.findData(self.index))
            self._cut_offs.setText(f"Cut-offs: {describe_cut_offs(result.settings)}.")
            with show_errors():  # the results' copy of the sheet may have been edited
                summary = self.review.results.sample(result.source.sample, self.review.groups()).row
                videos = f", {summary['videos']} videos" if summary["videos"] > 1 else ""
                self.figures.setText(f"{summary['sample']}{videos}: {', '.join(format_headline(summary))}.")
                if videos and np.isfinite((field := field_row(result))["percent_motile"]):
                    own = f"{field['cells_in_view']:.0f} cells, {field['percent_motile']:.0f}% motile"
                    self.figures.setText(f"{self.figures.text()} This video: {own}.")
                sentences.append(summary["note"])
        set_warning(self.warnings, " ".join(filter(None, sentences)))

    def _go_to_video(self) -> None:
        self.go_to(self.video.currentData())

    def _track_at(self, position: Any) -> LabelledTrack | None:
        """Return the track at a position in world coordinates. Tracks that are drawn with a ring take priority."""
        place = self._require_sync().place_at(position)
        if self.result is None or place is None:
            return None
        tracks = self.result.tracks_with_labels
        radius = _CLICK_RADIUS * self.result.video.head_length
        ringed = [each for each in tracks if each.is_sperm or each.label]
        point = place[1].tolist()
        frame = self.result.video.timeline.frame_near(self.frame)
        return nearest_track(ringed, frame, point, radius / 2) or nearest_track(tracks, frame, point, radius)

    def _on_mouse_press(self, _: Any, event: Any) -> Iterator[None]:
        """Select the track that is clicked on the canvas. napari resumes this generator at each later mouse event."""
        pressed_at = np.array(event.pos)
        yield
        while event.type == "mouse_move":
            yield
        is_click = np.abs(event.pos - pressed_at).max() <= _CLICK_TOLERANCE and event.button == 1
        if is_click and self.sync and self.isEnabled() and is_in_view(self) and not is_drawing(self._viewer):
            clicked = self._track_at(event.position)
            if clicked or not self._joining:
                self.choose(clicked.number if clicked else 0)


def _legend_entry(name: str, colour: str) -> QWidget:
    label = text(name)
    label.setStyleSheet(f"QLabel {{ {SMALL_FONT}; border-left: 12px solid {colour}; padding-left: 2px }}")
    return label


def _describe_track(result: VideoResult, selected: LabelledTrack) -> str:
    first, last = result.video.timeline.stored_span(selected.track.start, selected.track.stop)
    heading = f"Track {selected.number}, frames {first} to {last}"
    if not selected.is_sperm:
        return f"{heading}: {'rejected' if selected.label else 'left out, not a sperm'}."
    place = result.sperm.index(selected)
    figures = [
        f"{abbreviation_of(column)} {value:.{1 if column.unit else 2}f} {column.unit}".strip()
        for column in KINEMATICS
        if np.isfinite(value := result.rows[column.name][place])
    ]
    grades = [
        result.rows["grade"][place] or "no grade",
        *(["hyperactivated"] if result.rows["hyperactivated"][place] else []),
    ]
    return f"{heading}: {', '.join([*grades, *figures])}."
