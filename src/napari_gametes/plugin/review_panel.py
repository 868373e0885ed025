"""What the Review tabs of both gametes share: a gallery that is linked with the canvas, and the keys."""

from collections.abc import Callable, Iterator
from html import escape
from typing import Any

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QWidget

from napari_gametes.core.layers import Change
from napari_gametes.plugin.controls.dock import Dock
from napari_gametes.plugin.controls.gallery import NO_CELL, UNDO_KEY, Gallery, Tile
from napari_gametes.plugin.controls.layout import text, warning_text
from napari_gametes.plugin.controls.notices import notices
from napari_gametes.plugin.link import Link
from napari_gametes.study.review import Review

_WARNINGS_SHOWN = 3
_CLICK_WITHIN = 3  # screen pixels; a press that moves further is a pan


class ReviewPanel(QWidget):
    """A gamete's panel lays itself out, and provides `tile`, `refresh` and `show_selected`.

    Parameters
    ----------
    dock : Dock
        The widget that it is part of.
    tile_size : tuple of int
        The width and height of the gallery's pictures.

    Attributes
    ----------
    link : Link or None
        Of the results on show.
    warnings : QLabel
        The review's, while it has any.
    on_click : callable or None
        Gets the place of a click on the canvas, which then selects nothing.
    followed, changed : Signal
        Emitted when other results are shown, and when those on show have changed.
    """

    followed = Signal()
    changed = Signal()

    def __init__(self, dock: Dock, tile_size: tuple[int, int]) -> None:
        super().__init__()
        self.link: Link | None = None
        self.on_click: Callable[[Any], None] | None = None
        self.summary = text()
        self.warnings = warning_text()
        self.gallery = Gallery(self.tile, tile_size)
        self.gallery.picked.connect(self._picked)
        self.gallery.keys = {" ": self.gallery.advance, "n": self.gallery.advance, UNDO_KEY: self.undo}
        mouse_callbacks = dock.viewer.mouse_drag_callbacks
        mouse_callbacks.append(self._clicked)
        dock.on_close.append(lambda: mouse_callbacks.remove(self._clicked))
        dock.on_close.append(lambda: self.follow(None))

    @property
    def review(self) -> Review:
        """The review on show. Without one the panel is disabled, so nothing in it asks."""
        assert self.link is not None
        return self.link.review

    def follow(self, link: Link | None) -> None:
        """Show other results, or none."""
        if self.link:
            self.review.listeners.remove(self._follow_review)
        self.link = link
        self.gallery.set_ids([])
        self.setEnabled(link is not None)
        self.summary.setText("Run the analysis, or open a results folder.")
        self.warnings.hide()
        if link:
            self.review.listeners.append(self._follow_review)
            self._follow_review("shapes")
        self.followed.emit()

    def judge(self, action: Callable[[Review, int], object]) -> None:
        """Do something to the selected cell, and go on to the next."""
        cell_id = self.gallery.current
        if self.link and cell_id != NO_CELL:
            self.link.absorb()
            action(self.review, cell_id)
            self.gallery.advance()
            self.gallery.setFocus()

    def label(self, value: str) -> None:
        """Give the selected cell a label, and go on to the next."""
        self.judge(lambda review, cell_id: review.set_label(cell_id, value))

    def undo(self) -> None:
        """Take back the last correction."""
        if self.link:
            self.link.absorb()
            self.review.undo()

    def pick_at(self, position: Any) -> None:
        """Select the cell at a place on the canvas."""
        if self.link is None or self.link.masks is None:
            return
        cell_id = self.link.masks.get_value(position, world=True)
        if cell_id:
            self.gallery.pick(int(cell_id))
            self.gallery.setFocus()

    def tile(self, cell_id: int) -> Tile:
        """Make one cell's tile."""
        raise NotImplementedError

    def refresh(self, change: Change) -> None:
        """Follow a change of the review."""
        raise NotImplementedError

    def show_selected(self) -> None:
        """Show the details of the selected cell."""
        raise NotImplementedError

    def _follow_review(self, change: Change) -> None:
        self.refresh(change)
        if change != "dragging":
            self._show_warnings()
            self.changed.emit()

    def _show_warnings(self) -> None:
        """Show the first few, and all of them in the tooltip."""
        warnings = self.review.warnings
        lines = warnings[:_WARNINGS_SHOWN]
        if len(warnings) > len(lines):
            lines.append(f"And {len(warnings) - len(lines)} more: point here to read them.")
        self.warnings.setText("\n".join(lines))
        self.warnings.setToolTip("".join(f"<p>{escape(warning)}</p>" for warning in warnings))
        self.warnings.setVisible(bool(warnings))

    def _clicked(self, viewer: Any, event: Any) -> Iterator[None]:
        """Follow one press of the mouse. napari resumes this at each of its events, and updates `event`."""
        pressed_at = event.pos
        active = viewer.layers.selection.active
        yield
        while event.type == "mouse_move":
            yield
        is_panning_tool = active is None or active.mode == "pan_zoom"
        if is_panning_tool and abs(event.pos - pressed_at).max() < _CLICK_WITHIN:
            with notices():
                (self.on_click or self.pick_at)(event.position)

    def _picked(self, cell_id: int) -> None:
        if self.link:
            self.link.select(cell_id)
            self.show_selected()
