"""Count the heads that hide each other in a clump of dead sperm. Lengths are in head lengths."""

import cv2
import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.pyramid import Pyramid

# All are set by hand.
_TOUCHING = 1.1  # between two heads of a clump
_MIN_CLUMP = 2  # heads that were found
_PASSING = 1.35  # a swimmer that is this near adds its shade to a clump's
_ALONE = 2.0
_MIN_LONE_HEADS = 3
_REACH = 0.9  # around each head, within which its shade is summed
_HEAD_PIXELS = 8.0  # in the reduced frame
_BACKGROUND_SIDE = 41  # pixels of that frame
_NOISE_BLUR = 0.7
_SHADE_LEFT = 0.9  # of a head's, under its neighbours' halos
_MIN_SPACING = 0.4  # between an added head and any other
_MAX_ADDED = 1.0  # heads for each one that was found; a larger clump holds debris
_TINY = 1e-12


def find_hidden_heads(grey: Floats, limp: Floats, swimming: Floats, head_length: float, is_dark: bool) -> Floats:
    """Return the (heads, 2) centres of heads that a finder missed in clumps, in a (height, width) frame.

    A clump holds as many heads as it has a lone head's shade. `limp` and `swimming` are the (heads, 2) centres of the
    sperm that were found, and `head_length` is in pixels.
    """
    heads = np.concatenate([limp, swimming])
    distances = cdist(heads, heads) / head_length
    _, clumps = connected_components(distances[: len(limp), : len(limp)] < _TOUCHING) if len(limp) else (0, [])
    large = np.flatnonzero(np.bincount(clumps) >= _MIN_CLUMP)
    lone = heads[(distances < _ALONE).sum(axis=1) == 1]
    if not len(large) or len(lone) < _MIN_LONE_HEADS:
        return np.zeros((0, 2))

    step = head_length / _HEAD_PIXELS
    shade = _shade(Pyramid(grey).reduced(step), is_dark)
    unit = np.median([_pixels_near(shade, (centre[None] + 0.5) / step - 0.5)[1].sum() for centre in lone])
    hidden = []
    for clump in large:
        members = limp[clumps == clump]
        members = np.concatenate([members, swimming[cdist(swimming, members).min(axis=1) < _PASSING * head_length]])
        centres = (members + 0.5) / step - 0.5
        pixels, values = _pixels_near(shade, centres)
        missing = round(values.sum() / unit / _SHADE_LEFT) - len(centres) if unit > 0 else 0
        for _ in range(min(missing, int(_MAX_ADDED * len(members)))):
            is_free = cdist(pixels, centres).min(axis=1) > _MIN_SPACING * _HEAD_PIXELS
            centres = np.vstack([centres, pixels[np.argmax(values * is_free)]])
        hidden.append((centres[len(members) :] + 0.5) * step - 0.5)
    return np.concatenate(hidden)


def _shade(reduced: Floats, is_dark: bool) -> Floats:
    """Return how much each pixel differs from the background in the way that heads do, without their halos."""
    low, high, _, _ = cv2.minMaxLoc(reduced)
    black = min(low, 0)
    levels = cv2.convertScaleAbs(blur(reduced, _NOISE_BLUR) - black, alpha=255 / max(high - black, _TINY))
    background = cv2.medianBlur(levels, _BACKGROUND_SIDE).astype(np.float32)
    # Dark heads that overlap multiply their transmissions, and bright ones add their light.
    return np.maximum(np.log((background + 1) / (levels + 1.0)) if is_dark else levels - background, 0)


def _pixels_near(shade: Floats, centres: Floats) -> tuple[Floats, Floats]:
    """Return the (pixels, 2) positions within `_REACH` of any of some (heads, 2) centres, and their (pixels,) shade."""
    reach = _REACH * _HEAD_PIXELS
    first = np.maximum(centres.min(axis=0) - reach, 0).astype(int)
    last = np.minimum(centres.max(axis=0) + reach + 1, shade.shape).astype(int)
    pixels = np.mgrid[first[0] : last[0], first[1] : last[1]].reshape(2, -1).T
    pixels = pixels[cdist(pixels, centres).min(axis=1) <= reach]
    return pixels.astype(float), shade[*pixels.T]
