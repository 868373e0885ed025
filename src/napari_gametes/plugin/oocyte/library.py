"""A window that shows a sample library as tiles, in which a wrong patch can be withdrawn."""

from pathlib import Path

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QDialog, QWidget

from napari_gametes.oocyte.classify.library import USER, Library, Patch
from napari_gametes.oocyte.segment.ring import PATCH
from napari_gametes.plugin.controls.gallery import NO_CELL, Gallery, Tile
from napari_gametes.plugin.controls.layout import button, fill_page, row, text
from napari_gametes.vision import palette

_SIZE = (720, 520)  # pixels
_ZOOM = 1.25


class LibraryBrowser(QDialog):
    """Shows the library in a folder, with its polar bodies first. Emits `withdrawn` after each withdrawal."""

    withdrawn = Signal()

    def __init__(self, parent: QWidget, folder: Path) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"Sample library: {folder.name}")
        self.resize(*_SIZE)
        self._library = Library(folder)
        self._patches = dict(enumerate(sorted(self._library.patches(), key=lambda patch: not patch.positive), start=1))
        self.gallery: Gallery = Gallery(self._tile, (round(_ZOOM * PATCH),) * 2)
        self.gallery.picked.connect(self._show_selection)
        self.counts, self.source = text(), text()
        self.withdraw_button = button(
            "Withdraw", self.withdraw, "Training no longer uses it. Its file moves to the subfolder 'withdrawn'."
        )
        footer = row(self.source, self.withdraw_button)
        footer.layout().setStretch(0, 1)
        fill_page(self, self.counts, self.gallery, footer, growing=self.gallery)
        self.layout().setContentsMargins(6, 6, 6, 6)
        self._show_patches()

    def withdraw(self) -> None:
        """Withdraw the selected patch."""
        self._library.withdraw(self._patches[self.gallery.current])
        del self._patches[self.gallery.current]
        self._show_patches()
        self.withdrawn.emit()

    def _show_patches(self) -> None:
        self.gallery.set_ids(list(self._patches))
        self.counts.setText(_describe_library(list(self._patches.values())))
        self._show_selection()

    def _show_selection(self) -> None:
        is_chosen = self.gallery.current != NO_CELL
        self.withdraw_button.setEnabled(is_chosen)
        self.source.setText(
            f"From {self._patches[self.gallery.current].source}" if is_chosen else "Click a wrong patch."
        )

    def _tile(self, number: int) -> Tile:
        patch = self._patches[number]
        title, colour = ("polar body", palette.POLAR_BODY) if patch.positive else ("other", palette.EXCLUDED)
        return Tile(patch.pixels, title, "reviewed" if patch.labelled_by == USER else patch.labelled_by, colour, False)


def _describe_library(patches: list[Patch]) -> str:
    """Count a library's patches in a sentence."""
    if not patches:
        return "The library is empty. The boxes that you confirm and reject join it."
    positive = sum(patch.positive for patch in patches)
    return f"Patches with a polar body: {positive}. Without: {len(patches) - positive}."
