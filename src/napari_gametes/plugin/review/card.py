"""The card that shows the selected cell enlarged, with its source and its measures."""

from html import escape
from typing import Any

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHBoxLayout, QLabel, QSizePolicy, QWidget

from napari_gametes.core.cells import SCORED
from napari_gametes.core.classes import class_title
from napari_gametes.core.columns import Row
from napari_gametes.core.measures import Measures
from napari_gametes.plugin.controls.layout import SMALL_FONT, column, pixmap, scrolling
from napari_gametes.plugin.review.thumbnails import Size
from napari_gametes.vision.arrays import Bytes

_IMAGE_WIDTH = 200  # pixels
_HEIGHTS = (112, 170)  # pixels: minimum and maximum


class Card(QWidget):
    """An `image` label beside a `details` label, which scrolls if its text does not fit."""

    def __init__(self) -> None:
        super().__init__()
        self.image = QLabel(alignment=Qt.AlignmentFlag.AlignCenter, wordWrap=True)
        self.image.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Ignored)
        self.image.setFixedWidth(_IMAGE_WIDTH)
        self.image.setStyleSheet("QLabel { padding: 0 }")
        self.details = QLabel(alignment=Qt.AlignmentFlag.AlignTop, wordWrap=True, textFormat=Qt.TextFormat.RichText)
        self.details.setStyleSheet(f"QLabel {{ {SMALL_FONT} }}")
        self.details.setMinimumWidth(1)
        area = scrolling(column(self.details))
        area.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.image)
        layout.addWidget(area, stretch=1)
        self.setMinimumHeight(_HEIGHTS[0])
        self.setMaximumHeight(_HEIGHTS[1])

    @property
    def image_size(self) -> Size:
        """The (width, height) that is available for the image."""
        return _IMAGE_WIDTH, int(np.clip(self.height(), *_HEIGHTS))

    def set_message(self, message: str) -> None:
        """Show a message in place of a cell."""
        self.image.setText(message)
        self.details.clear()

    def show_cell(
        self, pixels: Bytes | None, cell: Row, file: str, findings: str, measures: Measures[Any], is_counted: bool
    ) -> None:
        """Show a cell, given its row of the results table.

        Parameters
        ----------
        pixels : (height, width, 3) uint8 array or None
            The cell's image, or None if its file is missing.
        findings : str
            The gamete-specific text that follows the class.
        measures : Measures
            Each is listed if the cell has a value for it, in µm where possible.
        is_counted : bool
            Whether the cell counts towards its sample, even if it was not scored.
        """
        if pixels is None:
            self.image.setText("The image file is missing.")
        else:
            self.image.setPixmap(pixmap(pixels))
        title = class_title(cell["class"]) or "no class"
        if cell["reviewed_class"] and cell["class"]:
            title += ", by you"
        status = cell["status"] if is_counted else f"left out: {cell['status']}"
        states = [cell["tags"], "drawn by hand" if cell["drawn"] else "", "" if status == SCORED else status, findings]
        lines = [
            " · ".join([f"<b>{escape(title)}</b>", *map(escape, filter(None, states))]),
            escape(f"Sample {cell['sample']}, cell {cell['label']}"),
            escape(file),
            " · ".join(_format_measures(cell, measures)),
        ]
        self.details.setText("<br>".join(lines))


def _format_measures(cell: Row, measures: Measures[Any]) -> list[str]:
    phrases = []
    for measure in measures:
        shown = measure.in_micrometres if np.isfinite(cell[measure.in_micrometres.name]) else measure.in_pixels
        value = cell[shown.name]
        if np.isfinite(value):
            digits = np.format_float_positional(value, precision=3, fractional=False, trim="-")
            phrases.append(f"{measure.title} {digits} {shown.unit}".strip().replace(" ", "&nbsp;"))
    return phrases
