"""How the stain, the optics and the focus affect heads, and whether a sample matches a model's training images.

Defocus hides small defects, so a model calls more heads normal as they get blurrier. A model
therefore blurs every head to the same edge width first. A camera's gamma moves the outlines and changes the patterns,
so a field is first given the gamma of the training images. Stored models depend on how both are measured.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from napari_gametes.sperm import paper
from napari_gametes.sperm.heads import TRAITS, VIEW_HEAD, VIEW_SD, Heads
from napari_gametes.sperm.normalize import sample_views
from napari_gametes.sperm.segment.edge import measure_surroundings
from napari_gametes.vision.arrays import Array, Booleans, Floats
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.pixels import standardize

# A model has ranges for the first few: two if it is from release 0.1.0, and three if it was trained without networks.
PROPERTIES = ("contrast", "halo", "midpiece's contrast", "blur")
_BLUR = PROPERTIES.index("blur")

# All constants below are set by hand. The tuples have one value for each property.
_LOW_PERCENTILE = 3  # of the training heads
_HIGH_PERCENTILES = (97, 97, 97, 90)  # a few blurred training heads teach a model little
_TOLERANCE_BELOW = (0.1, 0.04, 0.5, 1.0)  # no head is too sharp
_TOLERANCE_ABOVE = (0.1, 0.04, 0.5, 0.005)
_SINGLE_HEAD_TOLERANCE = 0.015  # head lengths beyond the sample's blur limit, since one head's estimate is noisy
_MAX_MIDPIECE_CONTRAST = 5.0  # times the cap's contrast

# Regions of a head's view.
_CAP = np.s_[:, 17:23, 28:36]
_MIDPIECE = np.s_[:, 14:26, 4:16]
_BACKGROUND_ROWS = [0, 1, -2, -1]
_HEAD = np.s_[6:34, 24:60]  # contains the head's edge
_FRAME_ABOVE = np.s_[:, 10:29, 22:57]  # the 35 x 19 frame has two positions, since the axis lies between two rows
_FRAME_BELOW = np.s_[:, 11:30, 22:57]

# The SDs of Gaussian blurs, in a view's pixels.
_DENOISING_SIGMA = 1.0  # applied to every head, or the heads that need no blur would keep their noise
_PROBE_SIGMA = 2.0  # about as wide as a blurred head's edge
_MIN_SIGMA = 0.2  # a smaller blur changes nothing

_MIN_ENERGY_LOSS = 0.01  # keeps the edge width of a view without edges finite
_TINY_ENERGY = 1e-6  # for a flat view
_BLUR_ROUNDS = 2  # a head's edge is not a perfect step, so the first blur falls a little short
_TARGET_PERCENTILE = 90  # of the training heads, so that a few very blurred ones do not cost the others their detail
_EDGE_WIDTH_MARGIN = 1.04  # from blurred copies of stained human heads, whose percentages begin to shift beyond it

_CLEAR_HEAD_LOGIT = 2.0
_DARK_CONTRASTS = (0.05, 0.95)
_MIN_LOG_RATIO = 0.06  # of two densities; a smaller difference is chance
_MAX_LOG_RATIO = 0.9  # a larger one is another stain, which the model should decline
_GAMMA_ROUNDS = 3
_GAMMA_PER_DENSITY = 1.3  # as powers; a coloured head's density changes less than its gamma


@dataclass(frozen=True)
class OpticsRange:
    """The range in which a sample's median of each property must lie for a model to classify it.

    Attributes
    ----------
    low, high : (properties,) float array
        For the first two, three or all of the `PROPERTIES`.
    """

    low: Floats
    high: Floats

    @classmethod
    def from_heads(cls, heads: Heads) -> "OpticsRange":
        """Measure the range of a model's training heads."""
        properties = _measure_properties(heads)
        count = len(PROPERTIES) if np.isfinite(properties[_BLUR]).all() else _BLUR
        low = [np.percentile(values, _LOW_PERCENTILE) for values in properties]
        high = [np.percentile(*pair) for pair in zip(properties, _HIGH_PERCENTILES, strict=True)]
        return cls(np.subtract(low, _TOLERANCE_BELOW)[:count], np.add(high, _TOLERANCE_ABOVE)[:count])

    def mismatch(self, heads: Heads) -> str:
        """Return a clause that says how these heads lie outside the range, or "" if they are within it."""
        for name, values, low, high in zip(PROPERTIES, _measure_properties(heads), self.low, self.high, strict=False):
            median = np.median(values)
            if name == "blur" and median > high:
                return f"they are softer: their blur is {median:.1%} of their length, and the limit is {high:.1%}"
            if median < low or median > high:
                return f"their {name} is {median:.2f}, and the model's range is {low:.2f} to {high:.2f}"
        return ""

    def are_too_blurred(self, heads: Heads) -> Booleans:
        """Return a (heads,) mask of the heads that are clearly more blurred than the training heads."""
        if len(self.high) <= _BLUR:
            return np.zeros(len(heads), dtype=bool)
        return heads.trait("blur") > self.high[_BLUR] + _SINGLE_HEAD_TOLERANCE


def _measure_properties(heads: Heads) -> list[Floats]:
    """Return the (heads,) values of each of the `PROPERTIES`."""
    return [heads.trait("contrast"), heads.trait("halo"), _midpiece_contrast(heads), heads.trait("blur")]


def _midpiece_contrast(heads: Heads) -> Floats:
    """Compare the strongest line behind each head with its cap. Some stains colour the tail, and others the nucleus."""
    views = heads.views.astype(np.float32)
    views -= np.median(views[:, _BACKGROUND_ROWS], axis=(1, 2), keepdims=True)
    cap = views[_CAP].mean(axis=(1, 2))
    line = (views[_MIDPIECE] * np.sign(cap)[:, None, None]).max(axis=1).mean(axis=1)
    return np.minimum(line / np.maximum(np.abs(cap), 1), _MAX_MIDPIECE_CONTRAST)


def typical_density(contrasts: Floats) -> float | None:
    """Return the median optical density of some (heads,) contrasts, which gamma changes. None unless they are dark."""
    contrast = np.median(contrasts) if len(contrasts) else 0
    return float(2 * np.arctanh(contrast)) if _DARK_CONTRASTS[0] < contrast < _DARK_CONTRASTS[1] else None


def match_gamma(channels: Channels, heads: Heads, density: float | None) -> Channels:
    """Return an image with the gamma at which its `heads` have a model's `typical_density`, or else the same object."""
    clear = heads[heads.trait("head") > _CLEAR_HEAD_LOGIT]
    own = typical_density(clear.trait("contrast"))
    if not density or not own or not _MIN_LOG_RATIO < abs(np.log(density / own)) < _MAX_LOG_RATIO:
        return channels
    gamma = 1.0
    for _ in range(_GAMMA_ROUNDS):
        gamma *= (density / own) ** _GAMMA_PER_DENSITY
        toned = channels.with_gamma(gamma)
        own = typical_density(measure_surroundings(toned.grey, clear.outlines, clear.poses)[0]) or density
    return toned


def edge_widths(heads: Heads) -> Floats:
    """Return the (heads,) widths of the heads' edges, in head lengths. No network is involved."""
    return np.array([_edge_width(view) for view in _denoised_views(heads)]) / VIEW_HEAD


def target_edge_width(heads: Heads) -> float:
    """Return the edge width for a classifier: one that nearly all of its training heads can be blurred to."""
    return float(np.percentile(edge_widths(heads), _TARGET_PERCENTILE))


def edge_width_mismatch(heads: Heads, edge_width: float) -> str:
    """Return a clause that says that a sample is too blurred for a classifier's edge width, or "" if it is not."""
    median = np.median(edge_widths(heads))
    limit = edge_width * _EDGE_WIDTH_MARGIN
    if median <= limit:
        return ""
    return f"they are softer: their edges are {median:.1%} of their length wide, and the limit is {limit:.1%}"


def blur_to_edge_width(heads: Heads, edge_width: float) -> Heads:
    """Blur each of one or more heads to an edge width in head lengths. A head with wider edges is only denoised.

    The result is for the classifier alone: its views are floats centred on 0, its patterns are cropped from those
    views, and all its heads have the same `blur` trait.
    """
    views: Array = np.array([_blur_view_to(view, edge_width * VIEW_HEAD) for view in _denoised_views(heads)])
    scaled: Array = standardize(views, each=True) * VIEW_SD
    frames = (scaled[_FRAME_ABOVE] + scaled[_FRAME_BELOW]) / 2
    traits = heads.traits.copy()
    traits[:, TRAITS.index("blur")] = edge_width
    return replace(heads, views=scaled, patterns=paper.normalize_levels(frames[:, paper.ELLIPSE]), traits=traits)


def patterns_at_edge_width(heads: Heads, edge_width: float) -> Floats:
    """Return the (heads, PIXELS) patterns that the heads would have at an edge width, for a deviation model."""
    if not len(heads):
        return heads.patterns
    views = [_blur_view_to(view, edge_width * VIEW_HEAD) for view in _denoised_views(heads)]
    return paper.normalize_levels(sample_views(views, heads))


def _denoised_views(heads: Heads) -> list[Floats]:
    return [_gaussian_blur(view, _DENOISING_SIGMA) for view in heads.views.astype(np.float32)]


def _blur_view_to(view: Floats, width: float) -> Floats:
    """Blur one view until its edges are `width` pixels wide. The variances of successive blurs add up."""
    for _ in range(_BLUR_ROUNDS):
        missing_variance = width**2 - _edge_width(view) ** 2
        if missing_variance < _MIN_SIGMA**2:
            break
        view = _gaussian_blur(view, np.sqrt(missing_variance))
    return view


def _edge_width(view: Floats) -> float:
    """Measure one view's edge width, in pixels, from how much a known blur flattens it. The contrast cancels out.

    The squared slopes of a step that is blurred by ``width`` add up in proportion to ``1 / width``. The probe widens
    it to ``hypot(width, probe)``, so the squared ratio of both sums is ``1 + (probe / width) ** 2``.
    """
    ratio = _slope_energy(view) / _slope_energy(_gaussian_blur(view, _PROBE_SIGMA))
    loss = max(ratio**2 - 1, _MIN_ENERGY_LOSS)
    return _PROBE_SIGMA / loss**0.5


def _slope_energy(view: Floats) -> float:
    """Return the sum of the squared slopes around a view's head."""
    downward = cv2.Sobel(view, cv2.CV_32F, dx=0, dy=1, ksize=1)[_HEAD]
    rightward = cv2.Sobel(view, cv2.CV_32F, dx=1, dy=0, ksize=1)[_HEAD]
    return cv2.norm(downward, cv2.NORM_L2SQR) + cv2.norm(rightward, cv2.NORM_L2SQR) + _TINY_ENERGY


def _gaussian_blur(view: Floats, sigma: float) -> Array:
    return cv2.GaussianBlur(view, (0, 0), sigma, borderType=cv2.BORDER_REPLICATE)
