"""Draw outlines on a picture, for reports and videos."""

import cv2
import numpy as np

from napari_gametes.vision.arrays import Array
from napari_gametes.vision.palette import rgb
from napari_gametes.vision.pixels import luminance, to_display


class Overlay:
    """A grey picture, or the part of it in `box` (top, left, bottom, right), scaled to at most `side` pixels."""

    def __init__(self, image: Array, side: int, box: Array | None = None) -> None:
        top, left, bottom, right = (0, 0, *image.shape[:2]) if box is None else np.maximum(box, 0).astype(int)
        grey = luminance(image)[top:bottom, left:right]
        self._corner, self._scale = np.array([top, left]), side / max(grey.shape)
        size = [max(1, round(length * self._scale)) for length in grey.shape[::-1]]
        self.pixels = cv2.cvtColor(to_display(cv2.resize(grey, size, interpolation=cv2.INTER_AREA)), cv2.COLOR_GRAY2RGB)

    def line(self, points: Array, colour: str, closed: bool = True) -> None:
        fixed = np.rint(((points - self._corner + 0.5) * self._scale - 0.5)[:, ::-1] * 16).astype(np.int32)
        cv2.polylines(self.pixels, [fixed], closed, rgb(colour), 1 + len(self.pixels) // 700, cv2.LINE_AA, 4)

    def caption(self, text: str, colour: str, row: int = 0) -> None:
        (width, _), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)
        backdrop: Array = self.pixels[20 * row : 20 * row + 20, : width + 12]
        backdrop //= 3
        cv2.putText(self.pixels, text, (6, 15 + 20 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.5, rgb(colour), 1, cv2.LINE_AA)


def corners(top: float, left: float, bottom: float, right: float) -> Array:
    return np.array([[top, left], [top, right], [bottom, right], [bottom, left]])
