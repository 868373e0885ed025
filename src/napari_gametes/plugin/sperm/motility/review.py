"""The Review tab of motility: a sample's figures, the plots, and the keys that correct a track."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QComboBox, QPushButton, QSizePolicy, QWidget

from napari_gametes.core.errors import InputError
from napari_gametes.plugin.controls.dock import Dock
from napari_gametes.plugin.controls.layout import SMALL_FONT, fill_page, row, text, warning_text
from napari_gametes.plugin.controls.notices import notices
from napari_gametes.plugin.reviewing.keys import BACK_KEY, NEXT_KEY, UNDO_KEY, ReviewKeys, is_drawing
from napari_gametes.plugin.reviewing.legend import chip
from napari_gametes.plugin.reviewing.window import is_in_view
from napari_gametes.plugin.sperm.motility.link import MotilityLink
from napari_gametes.plugin.sperm.motility.plots import PathPlot, SpeedPlot
from napari_gametes.sperm.motility.classes import COLOURS, cut_offs_in_words
from napari_gametes.sperm.motility.columns import KINEMATICS, abbreviation_of
from napari_gametes.sperm.motility.result import VideoResult
from napari_gametes.sperm.motility.review import MotilityReview
from napari_gametes.sperm.motility.summary import figures_in_words
from napari_gametes.sperm.track.edits import Followed, cut_correction, join_correction, label_correction, nearest

_HINT = "Review: click a cell. <X> rejects it, <C> cuts its track, <J> joins it to another, <U> undoes."
_CHOOSE = "Click a cell or a dot, or press N."
_ARROWS = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}
_CLICK_SLACK = 4  # screen pixels; a mouse that moves further is panning


class MotilityReviewPanel(QWidget):
    """Follows a `MotilityLink`.

    Attributes
    ----------
    link : MotilityLink or None
    video : QComboBox
        Goes to one of several videos.
    figures, warnings, track : QLabel
        On the video's sample, on what to know of it, and on the chosen track.
    speeds : SpeedPlot
    path : PathPlot
    followed, changed : Signal
        Emitted when it shows other results, and when those have changed.
    """

    followed = Signal()
    changed = Signal()

    def __init__(self, dock: Dock) -> None:
        super().__init__()
        self.link: MotilityLink | None = None
        self._viewer = dock.viewer
        self._joining = 0  # the number of the track that waits for another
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

        self._reject = self._chip("x", "Reject", self.reject, "It is no sperm. On an object that is left out: it is.")
        self._join = self._chip("j", "Join", self.begin_join, "Then click the track that is of the same cell.")
        self._join.setCheckable(True)
        chips = row(
            self._reject,
            self._chip("c", "Cut", self.cut, "The track is of another cell from this frame on."),
            self._join,
            self._chip(BACK_KEY, "Back", partial(self.step, -1), "To the track before."),
            self._chip(NEXT_KEY, "Next", partial(self.step, 1), "To the next track."),
            self._chip(UNDO_KEY, "Undo", self.undo, "Or Ctrl+Z."),
        )
        legend = row(*(_key(name, colour) for name, colour in COLOURS.items() if name))
        plots = row(self.speeds, self.path)
        plots.layout().setStretchFactor(self.speeds, 3)
        plots.layout().setStretchFactor(self.path, 2)
        parts = [self.video, self.figures, self.warnings, plots, legend, self.track, chips, self._cut_offs]
        fill_page(self, *parts, growing=plots)

        dock.viewer.mouse_drag_callbacks.append(self._take_click)
        dock.on_close.append(partial(dock.viewer.mouse_drag_callbacks.remove, self._take_click))
        dock.on_close += [self.keys.stop, partial(self.follow, None)]
        self.follow(None)

    @property
    def review(self) -> MotilityReview:
        """The review on show."""
        return self._link().review

    def follow(self, link: MotilityLink | None) -> None:
        """Show other results, or none."""
        if self.link:
            self.link.listeners.remove(self.refresh)
        self.link = link
        self._joining = 0
        self.video.clear()
        if link:
            link.listeners.append(self.refresh)
            for index, result in link.review.results.items():
                self.video.addItem(result.source.name, index)
        self.video.setVisible(self.video.count() > 1)
        self.setEnabled(link is not None)
        self.followed.emit()
        self.refresh()

    def refresh(self) -> None:
        """Draw everything again."""
        link = self.link
        result = link.result if link else None
        chosen = link.chosen if link else None
        if chosen is None:
            self._joining = 0
        self.speeds.draw(result, chosen)
        self.path.draw(result, chosen)
        self.track.setText(_track_in_words(result, chosen) if result and chosen else _CHOOSE)
        if self._joining:
            self.track.setText(f"Join track {self._joining} to which? Move the slider and click it, or press J again.")
        self._join.setChecked(bool(self._joining))
        self._reject.setText("X Accept" if chosen and not chosen.is_sperm else "X Reject")
        self._describe_sample()
        self.changed.emit()

    def choose(self, number: int) -> None:
        """Choose a track of the video on show, or with 0 none. While another waits to be joined, join the two."""
        link = self._link()
        waiting = link.chosen if self._joining else None
        self._joining = 0
        link.choose(number)
        if waiting and link.chosen and link.result and waiting.number != number:
            earlier = min(waiting, link.chosen, key=lambda followed: followed.track.start)
            with notices(self):
                self.review.correct(join_correction(link.result.source.name, waiting, link.chosen))
                link.choose(earlier.number)

    def step(self, direction: int) -> None:
        """Choose the next sperm, or with -1 the one before."""
        link = self._link()
        numbers = [each.number for each in link.result.sperm][::direction] if link.result else []
        ahead = [number for number in numbers if link.chosen and (number - link.chosen.number) * direction > 0]
        self._joining = 0
        link.choose(next(iter(ahead or numbers), 0))

    def reject(self) -> None:
        """Say that the chosen object is no sperm, or if it is left out, that it is one."""
        file, chosen = self._chosen()
        self.review.correct(label_correction(file, chosen, not chosen.is_sperm))

    def cut(self) -> None:
        """Cut the chosen track before the frame on show, and choose its second part."""
        link = self._link()
        self.review.correct(cut_correction(*self._chosen(), link.frame))
        if link.result:
            link.choose(max(each.number for each in link.result.followed))

    def begin_join(self) -> None:
        """Let the chosen track wait for the next that is chosen, or no longer."""
        self._join.setChecked(False)
        self._joining = 0 if self._joining else self._chosen()[1].number
        self.refresh()

    def undo(self) -> None:
        """Take back the last correction, and show its track, which may be in another video."""
        link = self._link()
        undone = link.review.undo()
        if undone:
            index = link.index if link.index in undone else min(undone)
            correction = undone[index]
            link.go_to(index, correction.frame)
            meant = nearest(link.review.results[index].followed, correction.frame, (correction.y, correction.x), np.inf)
            link.choose(meant.number if meant else 0)

    def keyPressEvent(self, event: Any) -> None:
        """Step through the frames with the arrow keys, as on the canvas."""
        link = self.link
        if link and link.result and event.key() in _ARROWS:
            link.go_to(
                link.index, int(np.clip(link.frame + _ARROWS[event.key()], 0, link.result.video.frame_count - 1))
            )
        else:
            super().keyPressEvent(event)

    def showEvent(self, event: Any) -> None:
        """Take the keys, and catch up with a dilution from the Groups tab."""
        self.setFocus()
        self.keys.take_precedence()
        self.keys.correct_hint()
        self._describe_sample()

    def hideEvent(self, event: Any) -> None:
        """Give the keys back."""
        self.keys.correct_hint()

    def _link(self) -> MotilityLink:
        if self.link is None:
            raise InputError("Track a video first, or open a results folder.")
        return self.link

    def _chosen(self) -> tuple[str, Followed]:
        """Give the video's name, and its chosen track."""
        link = self._link()
        if link.result is None or link.chosen is None:
            raise InputError(f"No track is chosen. {_CHOOSE}")
        return link.result.source.name, link.chosen

    def _chip(self, key: str, title: str, action: Callable[[], object], tip: str) -> QPushButton:
        self.keys.actions[key] = action
        return chip(key, title, action, tip)

    def _describe_sample(self) -> None:
        link = self.link
        self.figures.clear()
        self._cut_offs.clear()
        sentences = link.review.warnings(link.index) if link else []
        if link and link.result:
            self.video.setCurrentIndex(self.video.findData(link.index))
            self._cut_offs.setText(f"Cut-offs: {cut_offs_in_words(link.result.settings)}.")
            with notices():  # the results' copy of the sheet may have been edited
                summary = link.review.sample(link.result.source.sample).row
                videos = f", {summary['videos']} videos" if summary["videos"] > 1 else ""
                self.figures.setText(f"{summary['sample']}{videos}: {', '.join(figures_in_words(summary))}.")
                sentences.append(summary["note"])
        self.warnings.setText(" ".join(sentences).strip())
        self.warnings.setVisible(bool(self.warnings.text()))

    def _go_to_video(self) -> None:
        self._link().go_to(self.video.currentData())

    def _take_click(self, _: Any, event: Any) -> Iterator[None]:
        """Choose what is clicked on the canvas. napari runs this on as the mouse moves and is let go."""
        pressed_at = np.array(event.pos)
        yield
        while event.type == "mouse_move":
            yield
        is_click = np.abs(event.pos - pressed_at).max() <= _CLICK_SLACK and event.button == 1
        if is_click and self.link and self.isEnabled() and is_in_view(self) and not is_drawing(self._viewer):
            clicked = self.link.track_at(event.position)
            if clicked or not self._joining:
                self.choose(clicked.number if clicked else 0)


def _key(name: str, colour: str) -> QWidget:
    label = text(name)
    label.setStyleSheet(f"QLabel {{ {SMALL_FONT}; border-left: 12px solid {colour}; padding-left: 2px }}")
    return label


def _track_in_words(result: VideoResult, chosen: Followed) -> str:
    heading = f"Track {chosen.number}, frames {chosen.track.start} to {chosen.track.stop - 1}"
    if not chosen.is_sperm:
        return f"{heading}: {'rejected' if chosen.label else 'left out, as no sperm'}."
    place = result.sperm.index(chosen)
    figures = [
        f"{abbreviation_of(column)} {value:.{1 if column.unit else 2}f} {column.unit}".strip()
        for column in KINEMATICS
        if np.isfinite(value := result.rows[column.name][place])
    ]
    return f"{heading}: {', '.join([result.rows['motility'][place] or 'no class', *figures])}."
