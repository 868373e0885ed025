"""Outline a cumulus complex: what is darker or grainier than the dish, and joined to its oocyte."""

import cv2
import numpy as np
from scipy import ndimage

from napari_gametes.oocyte.segment.membrane import Membrane
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import trace_outline
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.pyramid import Pyramid

_VERTICES = 96

# Set by hand. Lengths are in the oocyte's radii.
_PIXELS_PER_RADIUS = 20
_REACHES = (4, 9)  # the second for an expanded cumulus
_COAT = (1.25, 1.5)  # where there is cumulus, if anywhere
_EDGE_LEVEL = 0.35  # of the way from the dish to that coat
_MIN_STRENGTH = 3  # of the coat, in the dish's own variation
_GRAIN_BLUR = 0.08
_THINNEST_NECK = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))  # loose cells beyond it are not the complex's
_WIDEST_GAP = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


def outline_complex(pyramid: Pyramid, membrane: Membrane) -> Floats | None:
    """Return the (vertices, 2) outline around an oocyte's cumulus. None if it is unclear, or leaves the image."""
    step = membrane.radius / _PIXELS_PER_RADIUS
    for reach in _REACHES:
        corner = np.maximum(membrane.centre - reach * membrane.radius, 0)
        end = np.minimum(membrane.centre + reach * membrane.radius, np.array(pyramid.shape) - 1)
        height, width = ((end - corner) / step).astype(int) + 1
        (view,) = pyramid.warp(np.array([[[step, 0, corner[1]], [0, step, corner[0]]]]), (height, width))
        outline = _outline_in_view(view, (membrane.centre - corner) / step)
        if outline is not None:
            return corner + outline * step
    return None


def _outline_in_view(view: Floats, centre: Floats) -> Floats | None:
    y, x = (np.indices(view.shape) - centre[:, None, None]) / _PIXELS_PER_RADIUS
    distances = np.hypot(y, x)
    is_coat = (distances > _COAT[0]) & (distances < _COAT[1])
    is_dish = distances > np.quantile(distances, 0.6)
    if not is_coat.any():
        return None
    sigma = _GRAIN_BLUR * _PIXELS_PER_RADIUS
    illumination = np.stack([np.ones_like(y), y, x], axis=-1)
    darkness = illumination @ np.linalg.lstsq(illumination[is_dish], view[is_dish])[0] - blur(view, sigma / 2)
    grain = blur(np.abs(view - blur(view, sigma)), sigma)

    cues = []
    for cue in (darkness, grain):
        dish, coat = np.median(cue[is_dish]), np.median(cue[is_coat])
        variation = np.median(np.abs(cue[is_dish] - dish)) + 1e-9
        cues.append(((coat - dish) / variation, cue > dish + _EDGE_LEVEL * (coat - dish)))
    strength, is_cumulus = max(cues, key=lambda each: each[0])
    mask = cv2.morphologyEx((is_cumulus | (distances < _COAT[0])).astype(np.uint8), cv2.MORPH_CLOSE, _WIDEST_GAP)
    regions, _ = ndimage.label(
        cv2.morphologyEx(ndimage.binary_fill_holes(mask).astype(np.uint8), cv2.MORPH_OPEN, _THINNEST_NECK)
    )
    own = regions == regions.flat[distances.argmin()]
    is_cut = own[[0, -1]].any() or own[:, [0, -1]].any()
    return None if is_cut or strength < _MIN_STRENGTH else trace_outline(own, _VERTICES)
