"""Normalised heads as small pictures."""

import cv2
import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QWidget

from napari_gametes.plugin.controls.layout import column, pixmap, row
from napari_gametes.sperm.normalize import ELLIPSE, HEIGHT, MEAN, SD, as_images
from napari_gametes.vision.arrays import Array

GREYS = (MEAN - 2.2 * SD, MEAN + 2.2 * SD)
_ZOOM = 3


class HeadPictures:
    """A row of titled pictures."""

    def __init__(self, *titles: str) -> None:
        self.labels = [QLabel() for _ in titles]
        captions = [QLabel(title) for title in titles]
        for label in self.labels + captions:
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        for label in self.labels:
            label.setFixedHeight(HEIGHT * _ZOOM)
        self.native: QWidget = row(*(column(*pair) for pair in zip(self.labels, captions, strict=True)))

    def set(self, index: int, pattern: Array | None, limits: tuple[float, float] = GREYS, heat: bool = False) -> None:
        if pattern is None:
            self.labels[index].clear()
            return
        pixels = np.interp(as_images(pattern, limits[0]), limits, (0, 255)).astype(np.uint8)
        if heat:
            pixels = cv2.applyColorMap(pixels, cv2.COLORMAP_INFERNO)[..., ::-1] * ELLIPSE[..., None]
        self.labels[index].setPixmap(pixmap(pixels, _ZOOM))
