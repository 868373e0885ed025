"""How soft a head's view is, and the same head at a given softness.

Defocus hides small defects, so a classifier calls more heads normal as they get softer. One that sees every head at
the same softness cannot tell how well the sharper ones were focused. Stored models depend on how it is measured.
"""

from dataclasses import replace

import cv2
import numpy as np

from napari_gametes.sperm import paper
from napari_gametes.sperm.heads import TRAITS, VIEW_HEAD, VIEW_SD, Heads
from napari_gametes.vision.arrays import Array, Floats
from napari_gametes.vision.pixels import standardize

# All set by hand. Blurs are a Gaussian's SD, in a view's pixels.
_HEAD = np.s_[6:34, 24:60]  # the part of a view that holds the head's edge
_GRAIN_BLUR = 1.0  # for every head, or only the soft ones would keep their noise
_PROBE_BLUR = 2.0  # about as wide as a soft head's edge
_LEAST_BLUR = 0.2  # a smaller one changes nothing
_LEAST_LOSS = 0.01  # keeps the softness of a view without edges finite
_TINY_ENERGY = 1e-6  # for a flat view
_ROUNDS = 2  # a head is no perfect step, so the first blur falls a little short

_COMMON_PERCENTILE = 90  # of the training heads; a few very soft ones must not cost the others their detail
_MARGIN = 1.04  # set by hand on blurred copies of stained human heads, whose shares begin to shift beyond it

# The 35 x 19 frame about a view's head, whose axis lies between two rows.
_FRAME_ABOVE = np.s_[:, 10:29, 22:57]
_FRAME_BELOW = np.s_[:, 11:30, 22:57]


def softness_of(heads: Heads) -> Floats:
    """Give the width of each head's edges, in head lengths, as a (heads,) float array. No network has a say in it."""
    return np.array([_edge_width(view) for view in _without_grain(heads)]) / VIEW_HEAD


def common_softness(heads: Heads) -> float:
    """Choose the softness at which a classifier sees every head: one that nearly all training heads can be given."""
    return float(np.percentile(softness_of(heads), _COMMON_PERCENTILE))


def softness_objection(heads: Heads, softness: float) -> str:
    """Say that a sample is too soft for a classifier that sees heads at this softness, or give an empty string."""
    median = np.median(softness_of(heads))
    limit = softness * _MARGIN
    if median <= limit:
        return ""
    return f"they are softer: their edges are {median:.1%} of their length wide, and it knows up to {limit:.1%}"


def softened(heads: Heads, softness: float) -> Heads:
    """Blur each head until it has a given softness. One that is softer already loses only its noise.

    Parameters
    ----------
    heads : Heads
        At least one.
    softness : float
        As `softness_of` gives it.

    Returns
    -------
    Heads
        For the classifier alone: their views are floats about 0, their patterns are cut from those views, and all
        have the same `blur`.
    """
    views: Array = np.array([_with_edge_width(view, softness * VIEW_HEAD) for view in _without_grain(heads)])
    scaled: Array = standardize(views, each=True) * VIEW_SD
    frames = (scaled[_FRAME_ABOVE] + scaled[_FRAME_BELOW]) / 2
    traits = heads.traits.copy()
    traits[:, TRAITS.index("blur")] = softness
    return replace(heads, views=scaled, patterns=paper.normalized(frames[:, paper.ELLIPSE]), traits=traits)


def _without_grain(heads: Heads) -> list[Floats]:
    """Smooth the noise out of each view."""
    return [_blurred(view, _GRAIN_BLUR) for view in heads.views.astype(np.float32)]


def _with_edge_width(view: Floats, width: float) -> Floats:
    """Blur one view until its edges are so many pixels wide. The squares of successive blurs add up."""
    for _ in range(_ROUNDS):
        missing_variance = width**2 - _edge_width(view) ** 2
        if missing_variance < _LEAST_BLUR**2:
            break
        view = _blurred(view, np.sqrt(missing_variance))
    return view


def _edge_width(view: Floats) -> float:
    """Measure one view's edges, in pixels, by how much a known blur flattens them. Their contrast cancels out.

    The squared slopes of a step that is blurred by ``width`` add up in proportion to ``1 / width``. The probe widens
    it to ``hypot(width, probe)``, so the squared ratio of both sums is ``1 + (probe / width) ** 2``.
    """
    ratio = _slope_energy(view) / _slope_energy(_blurred(view, _PROBE_BLUR))
    loss = max(ratio**2 - 1, _LEAST_LOSS)
    return _PROBE_BLUR / loss**0.5


def _slope_energy(view: Floats) -> float:
    """Sum the squared slopes about a view's head."""
    downward = cv2.Sobel(view, cv2.CV_32F, dx=0, dy=1, ksize=1)[_HEAD]
    rightward = cv2.Sobel(view, cv2.CV_32F, dx=1, dy=0, ksize=1)[_HEAD]
    return cv2.norm(downward, cv2.NORM_L2SQR) + cv2.norm(rightward, cv2.NORM_L2SQR) + _TINY_ENERGY


def _blurred(view: Floats, sigma: float) -> Array:
    """Blur one view."""
    return cv2.GaussianBlur(view, (0, 0), sigma, borderType=cv2.BORDER_REPLICATE)
