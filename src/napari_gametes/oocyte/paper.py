"""The paper's way to the cytoplasm: region, Hough circle, Canny edges and an active contour. It suits one dark cell."""

import cv2
import numpy as np

from napari_gametes.oocyte.segment.membrane import Membrane
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.geometry import star
from napari_gametes.vision.pixels import blur, to_display
from napari_gametes.vision.pyramid import Pyramid

_WORKING_SIDE = 256


def published_membranes(pyramid: Pyramid) -> list[Membrane]:
    from skimage.segmentation import active_contour

    step = min(pyramid.shape) / _WORKING_SIDE
    image = to_display(blur(pyramid.reduced(step), 1.5))
    # Clipping at the level of the slide hides the pale zona.
    image = np.minimum(image, np.percentile(image, 60)).astype(np.uint8)
    circle = _hough_circle(_darkest_region(image))
    if circle is None:
        return []
    level = cv2.threshold(image, 0, 1, cv2.THRESH_OTSU)[0]
    edges = cv2.Canny(image, level / 2, level)
    pull = np.exp(-cv2.distanceTransform(255 - edges, cv2.DIST_L2, 5) / 4)
    start = star(circle[:2], np.full(120, circle[2]))
    contour = active_contour(
        blur(pull, 1.0), start, alpha=0.01, beta=6, w_line=1, w_edge=0, gamma=0.3, max_num_iter=200
    )
    return [Membrane.through((contour + 0.5) * step - 0.5)]


def _darkest_region(image: Array) -> Array:
    """The thickest dark region, with its holes filled."""
    dark = cv2.threshold(image, 0, 255, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1]
    contours = cv2.findContours(dark, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    region = np.zeros_like(dark)
    if contours:
        thickest = max(contours, key=lambda contour: cv2.contourArea(contour) / (cv2.arcLength(contour, True) + 1))
        cv2.drawContours(region, [thickest], 0, (255,), -1)
    return region


def _hough_circle(region: Array) -> Array | None:
    """The y, x and radius of the circle with the most votes, if it is mostly region."""
    radius = float(cv2.distanceTransform(np.pad(region, 1), cv2.DIST_L2, 5).max())
    if radius < _WORKING_SIDE / 16 or region.mean() > 0.8 * 255:
        return None
    circles = cv2.HoughCircles(
        blur(region, 2),
        cv2.HOUGH_GRADIENT,
        2,
        _WORKING_SIDE,
        param1=60,
        param2=15,
        minRadius=int(radius * 0.9),
        maxRadius=int(radius * 1.25),
    )
    return None if circles is None else circles[0, 0, [1, 0, 2]].astype(np.float64)
