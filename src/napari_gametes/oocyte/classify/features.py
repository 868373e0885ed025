"""What the classifier of whole oocytes sees of a cell.

Every feature is a mean or a maximum over all directions, so turning or mirroring the picture changes none. Lengths are
in radii of the cell, and shades are ratios, so magnification, exposure and bit depth do not matter either.
The constants were set by hand, on simulated cells. Stored models depend on all of them.
"""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import cv2
import numpy as np

from napari_gametes.oocyte.segment.ring import Ring
from napari_gametes.oocyte.segment.ring_maps import RingMaps
from napari_gametes.vision.arrays import Booleans, Floats
from napari_gametes.vision.pixels import probabilities_of

GROUPS = {
    "vesicle": ("roundest edge", "roundest edge by contrast", "smoothness within", "shade within"),
    "polar body": ("peak", "area"),
    "granularity": ("finest", "fine", "coarse", "coarsest", "core over cortex", "darkness", "darkness of the core"),
    "shrinkage": ("mean space", "widest space", "zona's reach", "ovality", "crumpling"),
}
"""The features in their order, by what they look for."""
FEATURE_COUNT = sum(len(names) for names in GROUPS.values())

_RADIUS_PX = 40  # of the cell in its view
_HALF_SIDE = 68  # pixels of the view each way, which is 1.7 radii
_OFFSETS = np.arange(-_HALF_SIDE, _HALF_SIDE + 1, dtype=np.float32)
_Y, _X = np.meshgrid(_OFFSETS, _OFFSETS, indexing="ij")
_FROM_CENTRE = np.hypot(_Y, _X)
_OVERSAMPLING = 2  # samples a side that are averaged into one, so that fine grain does not alias

# In shares of the way from the centre to the membrane.
_CORE = 0.5
_CYTOPLASM = 0.86  # clear of the membrane's own edge
_OUTSIDE = 1.15

_BLURS_PX = (0.6, 1.2, 2.4, 4.8, 9.6)  # the grain of each size lies between two of them
_VESICLE_RADII_PX = range(8, 17)  # 0.2 to 0.4 radii
_CIRCLE_WIDTH_PX = 0.7
_LEAST_IN_CYTOPLASM = 0.8  # the share of a vesicle's circle
_WITHIN_VESICLE = 0.75  # of its radius, which is clear of its envelope

_BODY_SPOT = (3, 3)  # map pixels over which the polar body's logits are averaged
_LOGIT_SCALE = 6.0  # beyond this logit, the feature levels off
_TINY = 1e-9  # keeps logarithms and ratios finite on a blank cell


def describe(ring: Ring, maps: RingMaps) -> Floats:
    """Work out one cell's features.

    Parameters
    ----------
    ring : Ring
        The cell in its picture.
    maps : RingMaps
        The ring network's view of it. The polar body classifier has no part, so that either can be trained anew.

    Returns
    -------
    (FEATURE_COUNT,) float array
        In the order of `GROUPS`.
    """
    view, way_out = _view_of(ring)
    in_cytoplasm = way_out < _CYTOPLASM
    blurred = [_blurred_within(view, in_cytoplasm, sigma) for sigma in _BLURS_PX]
    grains = [finer - coarser for finer, coarser in pairwise(blurred)]
    return np.array(
        [
            *_vesicle(view, grains[0] + grains[1], in_cytoplasm),
            *_polar_body(maps),
            *_granularity(view, grains, way_out),
            *_shrinkage(ring, maps),
        ]
    )


def _view_of(ring: Ring) -> tuple[Floats, Floats]:
    """Give the cell at one size, in its own light, and each pixel's share of the way to the membrane; NaN far out."""
    membrane = ring.membrane
    scale = membrane.radius / _RADIUS_PX
    side = len(_OFFSETS)
    fine_offsets = (np.arange(side * _OVERSAMPLING) + 0.5) / _OVERSAMPLING - 0.5 - _HALF_SIDE
    y, x = np.meshgrid(
        membrane.centre[0] + scale * fine_offsets, membrane.centre[1] + scale * fine_offsets, indexing="ij"
    )
    fine = ring.pyramid.sample(y, x, scale / _OVERSAMPLING)
    view = cv2.resize(fine, (side, side), interpolation=cv2.INTER_AREA)

    angles = np.linspace(0, 2 * np.pi, len(membrane.radii), endpoint=False)
    way_out = scale * _FROM_CENTRE / np.interp(np.arctan2(_Y, _X), angles, membrane.radii, period=2 * np.pi)
    is_near = _FROM_CENTRE <= _HALF_SIDE
    way_out[~is_near] = np.nan
    level = float(np.median(view[way_out < _CYTOPLASM]))
    # The contrast stands in for the light where a picture's black has been moved up to the cytoplasm.
    light = max(abs(level), float(view[is_near].std()), float(np.finfo(np.float32).tiny))
    return (view - level) / light, way_out


def _blurred_within(view: Floats, is_within: Booleans, sigma: float) -> Floats:
    """Blur a view by the pixels of one region alone, so that the membrane's edge does not pass for grain."""
    weights = is_within.astype(np.float32)
    total = cv2.GaussianBlur(view * weights, (0, 0), sigma)
    return weights * total / np.maximum(cv2.GaussianBlur(weights, (0, 0), sigma), _TINY)


@cache
def _circle_kernels(radius_px: int) -> tuple[Floats, Floats, Floats]:
    """Give a thin circle that is even all round, and two whose opposite sides differ, as in relief contrast."""
    reach = radius_px + 2
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    circle = np.exp(-0.5 * np.square((np.hypot(y, x) - radius_px) / _CIRCLE_WIDTH_PX))
    circle /= circle.sum()
    angles = np.arctan2(y, x)
    return circle, np.sqrt(2) * circle * np.cos(angles), np.sqrt(2) * circle * np.sin(angles)


def _vesicle(view: Floats, grain: Floats, in_cytoplasm: Booleans) -> list[float]:
    """Find the circle of a germinal vesicle's size along which the grain is most in step, and look inside it."""
    scores = []
    strengths = []
    for radius_px in _VESICLE_RADII_PX:
        kernels = _circle_kernels(radius_px)
        in_step = sum(np.square(cv2.filter2D(grain, -1, kernel)) for kernel in kernels)
        power = cv2.filter2D(np.square(grain), -1, kernels[0])
        fits = cv2.filter2D(in_cytoplasm.astype(np.float32), -1, kernels[0]) > _LEAST_IN_CYTOPLASM
        # Chance puts a short circle in step more easily than a long one.
        scores.append(fits * radius_px * in_step / (power + _TINY))
        strengths.append(fits * radius_px * in_step)
    best = np.unravel_index(np.argmax(scores), np.shape(scores))
    size, row, column = best

    from_vesicle = np.hypot(_Y - _OFFSETS[row], _X - _OFFSETS[column]) / _VESICLE_RADII_PX[size]
    is_within = from_vesicle < _WITHIN_VESICLE
    usual_grain = _spread(grain[in_cytoplasm])
    return [
        float(np.sqrt(np.max(scores))),
        float(np.log(np.sqrt(np.array(strengths)[best]) / usual_grain + _TINY)),
        float(np.log(_spread(grain[is_within]) / usual_grain)),
        float(np.arcsinh((np.median(view[is_within]) - np.median(view[in_cytoplasm])) / _spread(view[in_cytoplasm]))),
    ]


def _polar_body(maps: RingMaps) -> list[float]:
    """Tell how plain the most body-like spot of the ring is, and how much of the ring looks like a body."""
    wrapped = cv2.copyMakeBorder(maps.body, 0, 0, 1, 1, cv2.BORDER_WRAP)
    peak = cv2.blur(wrapped, _BODY_SPOT)[:, 1:-1].max()
    return [float(np.tanh(peak / _LOGIT_SCALE)), float(np.log1p(probabilities_of(maps.body).sum()))]


def _granularity(view: Floats, grains: Sequence[Floats], way_out: Floats) -> list[float]:
    """Measure the grain of each size, where it gathers, and how dark the cytoplasm is."""
    in_cytoplasm = way_out < _CYTOPLASM
    in_core = way_out < _CORE
    in_cortex = in_cytoplasm & ~in_core
    fine = grains[1]
    return [
        *(float(np.log(_spread(grain[in_cytoplasm]))) for grain in grains),
        float(np.log(_spread(fine[in_core]) / _spread(fine[in_cortex]))),
        float(np.median(view[way_out > _OUTSIDE]) - np.median(view[in_cytoplasm])),
        float(np.median(view[in_cortex]) - np.median(view[in_core])),
    ]


def _shrinkage(ring: Ring, maps: RingMaps) -> list[float]:
    """Measure the room between the cell and its zona, and how far the membrane is from a circle."""
    # Unlike `zona_heights`, these shares of the ring's depth have a value where an edge is faint or beyond the ring.
    inner = probabilities_of(maps.within_inner).mean(axis=0)
    outer = probabilities_of(maps.within_outer).mean(axis=0)
    radii = ring.membrane.radii / ring.membrane.radius
    waves = np.abs(np.fft.rfft(radii)) / len(radii)
    crumpling = np.linalg.norm(waves[3:])
    return [float(inner.mean()), float(inner.max()), float(outer.mean()), float(waves[2]), float(crumpling)]


def _spread(values: Floats) -> float:
    """Give the median distance from the median, which a vesicle or a speck of dirt hardly moves."""
    return float(np.median(np.abs(values - np.median(values)))) + _TINY
