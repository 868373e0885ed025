"""The box of one slide, which takes dropped files and counts toward the cells that a verdict needs."""

from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QFrame, QLabel, QProgressBar

from napari_gametes.plugin.controls.layout import SMALL_FONT, ask_images, fill_page, row
from napari_gametes.plugin.review.legend import key_button
from napari_gametes.vision.palette import EXCLUDED

_BAR_HEIGHT = 16  # pixels


class SlideBox(QFrame):
    """Emits `given` with the paths that were dropped or chosen, and `capture_requested` and `clear_requested`."""

    given = Signal(list)
    capture_requested = Signal()
    clear_requested = Signal()

    def __init__(self, slide: str) -> None:
        super().__init__(
            acceptDrops=True, objectName="slide", toolTip=f"Drop the {slide} slide's files or folder here."
        )
        self.setStyleSheet(f"#slide {{ border: 1px dashed {EXCLUDED} }} QLabel, QProgressBar {{ {SMALL_FONT} }}")
        self.count = QProgressBar(alignment=Qt.AlignmentFlag.AlignCenter)
        self.count.setFixedHeight(_BAR_HEIGHT)
        self.capture_button = key_button("", "Capture", self.capture_requested.emit)
        files = key_button("", "Files…", lambda: ask_images(self, self.given.emit))
        clear = key_button("", "Clear…", self.clear_requested.emit, "Set this slide's files aside, and start again.")
        title = QLabel(f"<b>{slide.capitalize()}</b><br>Drop files here", alignment=Qt.AlignmentFlag.AlignCenter)
        fill_page(self, title, self.count, self.capture_button, row(files, clear))
        self.layout().setContentsMargins(3, 3, 3, 3)

    def show_count(self, cells: float, wanted: int) -> None:
        """Show the running count."""
        self.count.setRange(0, wanted)
        self.count.setValue(min(round(cells), wanted))
        self.count.setFormat(f"{cells:.0f} of {wanted}")

    def dragEnterEvent(self, event: Any) -> None:
        """Accept files."""
        if event.mimeData().hasUrls() and all(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: Any) -> None:
        """Pass the files on, to be copied."""
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        self.given.emit([Path(url.toLocalFile()) for url in event.mimeData().urls()])
