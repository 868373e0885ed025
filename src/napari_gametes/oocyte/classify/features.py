"""The features of the classifier of whole oocytes.

Every feature is a mean or a maximum over all directions, so rotating or mirroring the image changes none. Lengths are
in cell radii and intensities are ratios, so magnification, exposure and bit depth do not matter either.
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
from napari_gametes.vision.pixels import logits_to_probabilities

GROUPS = {
    "vesicle": ("roundest edge", "roundest edge by contrast", "smoothness within", "intensity within"),
    "polar body": ("peak", "area"),
    "granularity": ("finest", "fine", "coarse", "coarsest", "core over cortex", "darkness", "darkness of the core"),
    "shrinkage": ("mean space", "widest space", "extent of the zona", "ovality", "crumpling"),
}
"""The features in their order, grouped by what they measure."""
FEATURE_COUNT = sum(len(names) for names in GROUPS.values())

_RADIUS_PX = 40  # of the cell in its view
_HALF_SIDE = 68  # pixels from the centre of the view to its side, which is 1.7 radii
_OFFSETS = np.arange(-_HALF_SIDE, _HALF_SIDE + 1, dtype=np.float32)
_Y, _X = np.meshgrid(_OFFSETS, _OFFSETS, indexing="ij")
_FROM_CENTRE = np.hypot(_Y, _X)
_OVERSAMPLING = 2  # samples along each side that are averaged into one, so that fine grain does not alias

# Relative radii, which are 0 at the centre and 1 at the membrane.
_CORE = 0.5
_CYTOPLASM = 0.86  # inside the membrane's own edge
_OUTSIDE = 1.15

_BLURS_PX = (0.6, 1.2, 2.4, 4.8, 9.6)  # the grain of each size lies between two of them
_VESICLE_RADII_PX = range(8, 17)  # 0.2 to 0.4 radii
_CIRCLE_WIDTH_PX = 0.7
_MIN_IN_CYTOPLASM = 0.8  # the fraction of a vesicle's circle
_WITHIN_VESICLE = 0.75  # of its radius, which is inside its envelope

_BODY_SPOT = (3, 3)  # map pixels over which the polar body's logits are averaged
_LOGIT_SCALE = 6.0  # beyond this logit, the feature levels off
_TINY = 1e-9  # keeps logarithms and ratios finite on a blank cell


def oocyte_features(ring: Ring, maps: RingMaps) -> Floats:
    """Return one cell's (FEATURE_COUNT,) features, in the order of `GROUPS`.

    They use the ring network's maps but not the polar body classifier, so that each classifier can be retrained alone.
    """
    view, relative_radius = _normalized_view(ring)
    in_cytoplasm = relative_radius < _CYTOPLASM
    blurred = [_blur_within(view, in_cytoplasm, sigma) for sigma in _BLURS_PX]
    grains = [finer - coarser for finer, coarser in pairwise(blurred)]
    return np.array(
        [
            *_vesicle_features(view, grains[0] + grains[1], in_cytoplasm),
            *_polar_body_features(maps),
            *_granularity_features(view, grains, relative_radius),
            *_shrinkage_features(ring, maps),
        ]
    )


def _normalized_view(ring: Ring) -> tuple[Floats, Floats]:
    """Return the cell at a fixed size with normalised intensities, and each pixel's relative radius.

    The relative radius is 0 at the centre, 1 at the membrane, and NaN in the corners of the view.
    """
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
    relative_radius = scale * _FROM_CENTRE / np.interp(np.arctan2(_Y, _X), angles, membrane.radii, period=2 * np.pi)
    is_near = _FROM_CENTRE <= _HALF_SIDE
    relative_radius[~is_near] = np.nan
    level = float(np.median(view[relative_radius < _CYTOPLASM]))
    # The contrast replaces the illumination if an image's black level has been raised to that of the cytoplasm.
    illumination = max(abs(level), float(view[is_near].std()), float(np.finfo(np.float32).tiny))
    return (view - level) / illumination, relative_radius


def _blur_within(view: Floats, is_within: Booleans, sigma: float) -> Floats:
    """Blur a view using only the pixels of one region, so that the membrane's edge does not count as grain."""
    weights = is_within.astype(np.float32)
    total = cv2.GaussianBlur(view * weights, (0, 0), sigma)
    return weights * total / np.maximum(cv2.GaussianBlur(weights, (0, 0), sigma), _TINY)


@cache
def _circle_kernels(radius_px: int) -> tuple[Floats, Floats, Floats]:
    """Return a thin, uniform circle, and two whose opposite sides have opposite signs, as in relief contrast."""
    reach = radius_px + 2
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    circle = np.exp(-0.5 * np.square((np.hypot(y, x) - radius_px) / _CIRCLE_WIDTH_PX))
    circle /= circle.sum()
    angles = np.arctan2(y, x)
    return circle, np.sqrt(2) * circle * np.cos(angles), np.sqrt(2) * circle * np.sin(angles)


def _vesicle_features(view: Floats, grain: Floats, in_cytoplasm: Booleans) -> list[float]:
    """Find the circle of a germinal vesicle's size along which the grain is most coherent, and measure its inside."""
    scores = []
    strengths = []
    for radius_px in _VESICLE_RADII_PX:
        kernels = _circle_kernels(radius_px)
        coherent = sum(np.square(cv2.filter2D(grain, -1, kernel)) for kernel in kernels)
        power = cv2.filter2D(np.square(grain), -1, kernels[0])
        fits = cv2.filter2D(in_cytoplasm.astype(np.float32), -1, kernels[0]) > _MIN_IN_CYTOPLASM
        # A short circle is more often coherent by chance than a long one.
        scores.append(fits * radius_px * coherent / (power + _TINY))
        strengths.append(fits * radius_px * coherent)
    best = np.unravel_index(np.argmax(scores), np.shape(scores))
    size, row, column = best

    from_vesicle = np.hypot(_Y - _OFFSETS[row], _X - _OFFSETS[column]) / _VESICLE_RADII_PX[size]
    is_within = from_vesicle < _WITHIN_VESICLE
    usual_grain = _mad(grain[in_cytoplasm])
    return [
        float(np.sqrt(np.max(scores))),
        float(np.log(np.sqrt(np.array(strengths)[best]) / usual_grain + _TINY)),
        float(np.log(_mad(grain[is_within]) / usual_grain)),
        float(np.arcsinh((np.median(view[is_within]) - np.median(view[in_cytoplasm])) / _mad(view[in_cytoplasm]))),
    ]


def _polar_body_features(maps: RingMaps) -> list[float]:
    """Measure the strongest polar body response in the ring, and the area that looks like a polar body."""
    wrapped = cv2.copyMakeBorder(maps.body, 0, 0, 1, 1, cv2.BORDER_WRAP)
    peak = cv2.blur(wrapped, _BODY_SPOT)[:, 1:-1].max()
    return [float(np.tanh(peak / _LOGIT_SCALE)), float(np.log1p(logits_to_probabilities(maps.body).sum()))]


def _granularity_features(view: Floats, grains: Sequence[Floats], relative_radius: Floats) -> list[float]:
    """Measure the grain of each size, where it is concentrated, and how dark the cytoplasm is."""
    in_cytoplasm = relative_radius < _CYTOPLASM
    in_core = relative_radius < _CORE
    in_cortex = in_cytoplasm & ~in_core
    fine = grains[1]
    return [
        *(float(np.log(_mad(grain[in_cytoplasm]))) for grain in grains),
        float(np.log(_mad(fine[in_core]) / _mad(fine[in_cortex]))),
        float(np.median(view[relative_radius > _OUTSIDE]) - np.median(view[in_cytoplasm])),
        float(np.median(view[in_cortex]) - np.median(view[in_core])),
    ]


def _shrinkage_features(ring: Ring, maps: RingMaps) -> list[float]:
    """Measure the space between the cell and its zona, and how much the membrane differs from a circle."""
    # Unlike `zona_heights`, these fractions of the ring's depth have a value where an edge is faint or beyond the ring.
    inner = logits_to_probabilities(maps.within_inner).mean(axis=0)
    outer = logits_to_probabilities(maps.within_outer).mean(axis=0)
    radii = ring.membrane.radii / ring.membrane.radius
    harmonics = np.abs(np.fft.rfft(radii)) / len(radii)
    crumpling = np.linalg.norm(harmonics[3:])
    return [float(inner.mean()), float(inner.max()), float(outer.mean()), float(harmonics[2]), float(crumpling)]


def _mad(values: Floats) -> float:
    """Return the median absolute deviation, which a vesicle or a speck of dirt hardly changes."""
    return float(np.median(np.abs(values - np.median(values)))) + _TINY
