"""Normalised head patterns, shown as small images."""

import cv2
import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QWidget

from napari_gametes.plugin.controls.layout import column, pixmap, row
from napari_gametes.sperm.normalize import patterns_to_images
from napari_gametes.sperm.paper import ELLIPSE, HEIGHT, WIDTH
from napari_gametes.sperm.steps import PATTERN_GREYS
from napari_gametes.vision.arrays import Floats


class PatternImages:
    """A row of titled images, each enlarged `zoom` times. `labels` holds them by title, and `native` is the row."""

    def __init__(self, *titles: str, zoom: int = 3) -> None:
        self._zoom = zoom
        self.labels = {title: QLabel(alignment=Qt.AlignmentFlag.AlignCenter) for title in titles}
        columns = []
        for title, label in self.labels.items():
            label.setMinimumWidth(WIDTH * zoom)
            label.setFixedHeight(HEIGHT * zoom)
            columns.append(column(label, QLabel(title, alignment=Qt.AlignmentFlag.AlignCenter)))
        self.native: QWidget = row(*columns)

    def clear(self) -> None:
        """Clear every image."""
        for label in self.labels.values():
            label.clear()

    def show(
        self, title: str, pattern: Floats, limits: tuple[float, float] = PATTERN_GREYS, heat: bool = False
    ) -> None:
        """Show a (pixels,) pattern between two limits, in grey or as a heat map."""
        pixels = np.interp(patterns_to_images(pattern, limits[0]), limits, (0, 255)).astype(np.uint8)
        if heat:
            blue_first = cv2.applyColorMap(pixels, cv2.COLORMAP_INFERNO)
            pixels = np.where(ELLIPSE[..., None], blue_first[..., ::-1], 0).astype(np.uint8)
        self.labels[title].setPixmap(pixmap(pixels, self._zoom))
