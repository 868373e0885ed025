"""Draw outlines, captions and scale bars on an image, for reports and videos."""

import cv2
import numpy as np

from napari_gametes.vision.arrays import Array, Bytes, Floats
from napari_gametes.vision.geometry import FRACTION_BITS, to_opencv_points
from napari_gametes.vision.palette import rgb
from napari_gametes.vision.pixels import luminance, quantile, thin_out, to_display

# The look of lines and captions, in pixels of the overlay. All are set by hand.
_HEIGHT_PER_THICKNESS = 700  # lines get one pixel thicker for each this many pixels of height
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_FONT_SCALE = 0.5
_FONT_THICKNESS = 1
_CAPTION_HEIGHT = 20
_CAPTION_BASELINE = 15  # below the caption's top
_CAPTION_MARGIN = 6  # before and after the text
_BACKDROP_DIMMING = 3  # the image is this many times darker behind a caption
_MAX_BAR_FRACTION = 0.4  # of the overlay's width
_BAR_THICKNESS = 3
_WHITE = (255, 255, 255)
_WHITE_QUANTILE = 0.9995  # of a colour image's values, as for a grey one
_MAX_GAIN = 3  # limits the brightening of an 8-bit colour image, so that a dark background stays dark


class Overlay:
    """A resized copy of an image to draw on in colour.

    Parameters
    ----------
    image : (height, width) or (height, width, samples) array
        Grey or colour.
    side : int
        The overlay's longer side, in pixels.
    box : (4,) array, optional
        The part of the image to show, as (top, left, bottom, right).
    in_colour : bool
        Whether a colour image keeps its colours. Otherwise it is shown in grey.
    boldness : int
        A scale factor for lines, numbers and the scale bar, for an overlay that is displayed small.

    Attributes
    ----------
    pixels : (rows, columns, 3) uint8 array
        The drawing so far, in RGB.
    """

    def __init__(
        self, image: Array, side: int, box: Array | None = None, in_colour: bool = False, boldness: int = 1
    ) -> None:
        self._boldness = boldness
        self._corner = np.zeros(2)
        if box is not None:
            top, left, bottom, right = np.maximum(box, 0).astype(int)
            image = image[top:bottom, left:right]
            self._corner = np.array([top, left])
        self._scale = side / max(image.shape[:2])
        rows = max(1, round(image.shape[0] * self._scale))
        columns = max(1, round(image.shape[1] * self._scale))
        self.pixels: Array
        if in_colour and image.ndim == 3 and image.shape[2] >= len(_WHITE):
            self.pixels = _resize_colour(image[..., : len(_WHITE)], rows, columns)
        else:
            self.pixels = cv2.cvtColor(to_display(_resize(luminance(image), rows, columns)), cv2.COLOR_GRAY2RGB)

    def line(self, points: Floats, colour: str, closed: bool = True) -> None:
        """Draw a line in a ``#rrggbb`` colour through (vertices, 2) points, given as (y, x) in the full image."""
        # Scaling is about the image's corner, which lies half a pixel before the first centre.
        scaled = (points - self._corner + 0.5) * self._scale - 0.5
        thickness = self._boldness + len(self.pixels) // _HEIGHT_PER_THICKNESS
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

    def footer(self, text: str) -> None:
        """Add a line of text below the image. If it is too long, its start is left out."""
        width = self.pixels.shape[1]
        while (
            len(text) > 1 and cv2.getTextSize(text, _FONT, _FONT_SCALE, _FONT_THICKNESS)[0][0] > width - _CAPTION_MARGIN
        ):
            text = text[1:]
        strip = np.zeros((_CAPTION_HEIGHT, width, len(_WHITE)), np.uint8)
        origin = (_CAPTION_MARGIN // 2, _CAPTION_BASELINE)
        cv2.putText(strip, text, origin, _FONT, _FONT_SCALE, _WHITE, _FONT_THICKNESS, cv2.LINE_AA)
        self.pixels = np.vstack([self.pixels, strip])

    def label(self, point: Floats, text: str) -> None:
        """Write a label above and to the right of a (y, x) point of the full image, in white on a dark patch."""
        row, column = (point - self._corner) * self._scale
        font_scale = _FONT_SCALE * self._boldness
        (width, height), _ = cv2.getTextSize(text, _FONT, font_scale, _FONT_THICKNESS)
        left = int(np.clip(column, 0, max(0, self.pixels.shape[1] - width)))
        baseline = int(np.clip(row, height, max(height, len(self.pixels) - 1)))
        self.pixels[baseline - height : baseline + 2, left : left + width] //= _BACKDROP_DIMMING
        cv2.putText(self.pixels, text, (left, baseline), _FONT, font_scale, _WHITE, _FONT_THICKNESS)

    def scale_bar(self, pixel_size: float | None) -> None:
        """Add a black strip below the image with a scale bar, in µm or, without a pixel size, in pixels."""
        width = self.pixels.shape[1]
        pixels_per_unit = self._scale / (pixel_size or 1)
        length = round_below(_MAX_BAR_FRACTION * width / pixels_per_unit)
        end = _CAPTION_MARGIN + round(length * pixels_per_unit)
        strip = np.zeros((_CAPTION_HEIGHT * self._boldness, width, len(_WHITE)), np.uint8)
        thickness = _BAR_THICKNESS * self._boldness
        top = (len(strip) - thickness) // 2
        strip[top : top + thickness, _CAPTION_MARGIN:end] = _WHITE
        text = f"{length:g} {'µm' if pixel_size else 'px'}"
        origin = (end + _CAPTION_MARGIN, _CAPTION_BASELINE * self._boldness)
        (text_width, _), _ = cv2.getTextSize(text, _FONT, 1, _FONT_THICKNESS)
        font_scale = min(_FONT_SCALE * self._boldness, max(width - origin[0] - _CAPTION_MARGIN, 1) / text_width)
        cv2.putText(strip, text, origin, _FONT, font_scale, _WHITE, _FONT_THICKNESS, cv2.LINE_AA)
        self.pixels = np.vstack([self.pixels, strip])


def round_below(length: float) -> float:
    """Round a length down to 1, 2 or 5 times a power of ten."""
    power = 10.0 ** np.floor(np.log10(length))
    return float(max((step * power for step in (2, 5) if step * power <= length), default=power))


def _resize(image: Array, rows: int, columns: int) -> Array:
    """Resize an image. Averaging areas is slow, and is needed only where interpolation would skip pixels."""
    skips_pixels = len(image) > 2 * rows
    return cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA if skips_pixels else cv2.INTER_LINEAR)


def _resize_colour(image: Array, rows: int, columns: int) -> Bytes:
    """Resize a (height, width, 3) image, and brighten its channels alike, so that a stain keeps its hue."""
    is_eight_bit = image.dtype == np.uint8
    scaled = _resize(image if is_eight_bit else np.nan_to_num(image.astype(np.float32), posinf=0), rows, columns)
    min_white = 255 / _MAX_GAIN if is_eight_bit else np.finfo(np.float32).eps
    white = max(quantile(thin_out(scaled).astype(np.float32), _WHITE_QUANTILE), float(min_white))
    return np.asarray(cv2.addWeighted(scaled, 255 / white, scaled, 0, 0, dtype=cv2.CV_8U))  # scales and clips


def box_outline(top: float, left: float, bottom: float, right: float) -> Floats:
    """Return a box's (4, 2) corners as (y, x), clockwise from the top left."""
    return np.array([[top, left], [top, right], [bottom, right], [bottom, left]])
