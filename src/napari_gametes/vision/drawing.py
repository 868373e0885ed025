"""Draw outlines on a picture, for reports and videos."""

import cv2
import numpy as np

from napari_gametes.vision.arrays import Array, Floats
from napari_gametes.vision.geometry import FRACTION_BITS, to_opencv_points
from napari_gametes.vision.palette import rgb
from napari_gametes.vision.pixels import luminance, to_display

# The look of lines and captions, in pixels of the overlay. All are set by hand.
_HEIGHT_PER_THICKNESS = 700  # a line is one pixel thicker for every so many of height
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_FONT_SCALE = 0.5
_FONT_THICKNESS = 1
_CAPTION_HEIGHT = 20
_CAPTION_BASELINE = 15  # below the caption's top
_CAPTION_MARGIN = 6  # before and after the text
_BACKDROP_DIMMING = 3  # the picture is this many times darker behind a caption


class Overlay:
    """A picture in grey, to draw on in colour.

    Parameters
    ----------
    image : (height, width) or (height, width, samples) array
        Grey or colour.
    side : int
        The overlay's longer side, in pixels.
    box : (4,) array, optional
        The part of the image to show, as (top, left, bottom, right).

    Attributes
    ----------
    pixels : (rows, columns, 3) uint8 array
        The drawing so far, in RGB.
    """

    def __init__(self, image: Array, side: int, box: Array | None = None) -> None:
        grey = luminance(image)
        self._corner = np.zeros(2)
        if box is not None:
            top, left, bottom, right = np.maximum(box, 0).astype(int)
            grey = grey[top:bottom, left:right]
            self._corner = np.array([top, left])
        self._scale = side / max(grey.shape)
        rows = max(1, round(grey.shape[0] * self._scale))
        columns = max(1, round(grey.shape[1] * self._scale))
        scaled = cv2.resize(grey, (columns, rows), interpolation=cv2.INTER_AREA)
        self.pixels: Array = cv2.cvtColor(to_display(scaled), cv2.COLOR_GRAY2RGB)

    def line(self, points: Floats, colour: str, closed: bool = True) -> None:
        """Draw a line through points.

        Parameters
        ----------
        points : (vertices, 2) float array
            As (y, x) in the whole image.
        colour : str
            As ``#rrggbb``.
        closed : bool
            Whether the line returns to its first point.
        """
        # Scaling is about the image's corner, which lies half a pixel before the first centre.
        scaled = (points - self._corner + 0.5) * self._scale - 0.5
        thickness = 1 + len(self.pixels) // _HEIGHT_PER_THICKNESS
        cv2.polylines(
            self.pixels, [to_opencv_points(scaled)], closed, rgb(colour), thickness, cv2.LINE_AA, shift=FRACTION_BITS
        )

    def caption(self, text: str, colour: str, row: int = 0) -> None:
        """Write a line of ASCII text at the top left, on a darkened strip. `row` counts the lines above it."""
        (text_width, _), _ = cv2.getTextSize(text, _FONT, _FONT_SCALE, _FONT_THICKNESS)
        top = row * _CAPTION_HEIGHT
        self.pixels[top : top + _CAPTION_HEIGHT, : text_width + 2 * _CAPTION_MARGIN] //= _BACKDROP_DIMMING
        origin = (_CAPTION_MARGIN, top + _CAPTION_BASELINE)
        cv2.putText(self.pixels, text, origin, _FONT, _FONT_SCALE, rgb(colour), _FONT_THICKNESS, cv2.LINE_AA)


def corners(top: float, left: float, bottom: float, right: float) -> Floats:
    """Give a box as an outline.

    Parameters
    ----------
    top, left, bottom, right : float
        Its edges.

    Returns
    -------
    (4, 2) float array
        As (y, x), clockwise from the top left.
    """
    return np.array([[top, left], [top, right], [bottom, right], [bottom, left]])
