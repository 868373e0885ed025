"""What the Review tabs of both gametes share: a gallery that is linked with the canvas, and the keys."""

from collections.abc import Callable, Iterator
from typing import Any

from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_gametes.plugin.controls.gallery import Gallery, Tile
from napari_gametes.plugin.controls.layout import Dock, text
from napari_gametes.plugin.link import Link


class ReviewPanel(QWidget):
    def __init__(self, dock: Dock, tile_size: tuple[int, int]) -> None:
        super().__init__()
        self.link: Link | None = None
        self.review: Any = None
        self.gallery, self.summary = Gallery(self.tile, tile_size), text()
        self.gallery.picked.connect(self._picked)
        self.gallery.keys = {" ": self.gallery.advance, "n": self.gallery.advance, "u": self.undo}
        self.setLayout(QVBoxLayout())
        self.layout().setContentsMargins(0, 4, 0, 0)
        self.layout().setSpacing(4)
        callbacks = dock.viewer.mouse_drag_callbacks
        callbacks.append(self._clicked)
        dock.on_close += [lambda: callbacks.remove(self._clicked), lambda: self.follow(None)]

    def follow(self, link: Link | None) -> None:
        if self.review:
            self.review.listeners.remove(self.refresh)
        self.link, self.review = link, link.review if link else None
        self.gallery.set_ids([])
        self.setEnabled(link is not None)
        self.summary.setText("Run the analysis, or open a results folder.")
        if self.review:
            self.review.listeners.append(self.refresh)
            self.refresh("shapes")

    def judge(self, action: Callable[[int], object]) -> None:
        """Do something to the selected cell, and go on to the next."""
        if self.link and (cell := self.gallery.current):
            self.link.absorb()
            action(cell)
            self.gallery.advance()
            self.gallery.setFocus()

    def undo(self) -> None:
        if self.link:
            self.link.absorb()
            self.review.undo()

    def unplaced_note(self) -> str:
        lost = len(self.review.unplaced)
        return f"\nCorrections that match no cell now: {lost}. They are kept." if lost else ""

    def pick_at(self, position: Any) -> None:
        """Select the cell at a place on the canvas."""
        if self.link and self.link.masks is not None and (cell := self.link.masks.get_value(position, world=True)):
            self.gallery.pick(int(cell))
            self.gallery.setFocus()

    def _clicked(self, viewer: Any, event: Any) -> Iterator[None]:
        start, active = event.pos, viewer.layers.selection.active
        yield
        while event.type == "mouse_move":
            yield
        if abs(event.pos - start).max() < 3 and (active is None or active.mode == "pan_zoom"):
            self.pick_at(event.position)

    def _picked(self, cell_id: int) -> None:
        if self.link:
            self.link.select(cell_id)
            self.show_selected()

    def tile(self, cell_id: int) -> Tile:
        raise NotImplementedError

    def refresh(self, change: str) -> None:
        raise NotImplementedError

    def show_selected(self) -> None:
        raise NotImplementedError
