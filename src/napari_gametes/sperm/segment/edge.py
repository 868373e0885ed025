"""Sample the image across each head's edge, to refine the outline and to measure contrast, halo and intrusions."""

import numpy as np

from napari_gametes.sperm.heads import VERTICES
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import circular_smoother, normals
from napari_gametes.vision.pyramid import Pyramid

# All set by hand. Offsets are in head widths, outward from the outline.
_EDGE_OFFSETS = np.linspace(-0.14, 0.14, 7, dtype=np.float32)
_EDGE_PIXELS = 24  # per head width, in the pyramid level from which the edge is sampled
_MONOTONY_RANGE = (0.75, 1.0)  # a profile's rise over its total variation: from weight 0 to weight 1
_STRENGTH_RANGE = (1 / 6, 0.5)  # a profile's rise over the head's mean rise: from weight 0 to weight 1
_SHIFT_SMOOTHING = 1.2  # vertices

_RING_OFFSETS = np.array([-0.35, 0.2, 0.35, 1.1], np.float32)  # inside, beside, near and far
_RING_PIXELS = 10  # per head width, in the pyramid level from which the rings are sampled
_NECK = -0.38  # head lengths from the centre; anything that touches a head behind this is its own midpiece
_MAX_INTRUDER = 2.0  # of the head's contrast


def refine_outlines(pyramid: Pyramid, outlines: Floats, poses: Poses) -> Floats:
    """Move (heads, VERTICES, 2) outlines to half of their local contrast, wherever the edge is a clean step."""
    if not len(outlines):
        return outlines
    outward = normals(outlines) * poses.widths[:, None, None]
    profiles = _sample_profiles(pyramid, outlines, outward, _EDGE_OFFSETS, poses.widths.mean() / _EDGE_PIXELS)
    rise = profiles[-1] - profiles[0]
    # The more of a profile is already at the outer level, the further in the edge lies.
    risen = np.clip((profiles[1:-1] - profiles[0]) / _nonzero(rise), 0, 1)
    shift = (0.5 - risen.mean(axis=0)) * (_EDGE_OFFSETS[-1] - _EDGE_OFFSETS[1])

    # A halo, a rim or the midpiece makes the profile reverse or fade. There the network's edge is kept.
    total_variation = np.abs(np.diff(profiles, axis=0)).sum(axis=0)
    monotony = np.abs(rise) / _nonzero(total_variation)
    strength = rise / _nonzero(rise.mean(axis=1, keepdims=True))
    weights = _ramp(monotony, *_MONOTONY_RANGE) * _ramp(strength, *_STRENGTH_RANGE)
    shift = (shift * weights) @ circular_smoother(VERTICES, _SHIFT_SMOOTHING)

    # A head thins toward its rim, so half contrast lies slightly inside it. The size is averaged with the network's.
    shift -= shift.mean(axis=1, keepdims=True) / 2
    return outlines + shift[..., None] * outward


def measure_surroundings(pyramid: Pyramid, outlines: Floats, poses: Poses) -> tuple[Floats, Floats, Floats]:
    """Compare each head with the background around its (heads, VERTICES, 2) outline.

    Returns
    -------
    contrast : (heads,) float array
        From -1 for a bright head on black to 1 for a black head.
    halo : (heads,) float array
        The difference between the background beside the head and further off, as a fraction of the head's contrast.
    intruder : (heads,) float array
        The strongest tail or dirt that touches the head away from its neck, also as a fraction of that contrast.
    """
    if not len(outlines):
        return np.zeros(0), np.zeros(0), np.zeros(0)
    outward = normals(outlines) * poses.widths[:, None, None]
    step = poses.widths.mean() / _RING_PIXELS
    rings = _sample_profiles(pyramid, outlines, outward, _RING_OFFSETS, step)
    inside = rings[0].mean(axis=1)
    # Medians, since tails and neighbours cross the surroundings. Sorting is quicker than np.median.
    beside, near, far = np.sort(rings[1:], axis=-1)[..., VERTICES // 2]
    depth = far - inside
    contrast = depth / _nonzero(np.abs(far) + np.abs(inside))
    halo = np.clip(((beside + near) / 2 - far) / _nonzero(depth), -1, 1)

    intrusions = (beside[:, None] - rings[1]) / _nonzero(depth)[:, None]
    at_neck = poses.to_head(outlines)[..., 1] < _NECK * poses.lengths[:, None]
    intrusions[at_neck] = 0
    return contrast, halo, np.minimum(intrusions.max(axis=1), _MAX_INTRUDER)


def _sample_profiles(pyramid: Pyramid, outlines: Floats, outward: Floats, offsets: Floats, step: float) -> Floats:
    """Sample the image at offsets along each vertex's `outward` vector, as (offsets, heads, vertices)."""
    offsets = offsets[:, None, None]
    y = outlines[..., 0].astype(np.float32) + offsets * outward[..., 0].astype(np.float32)
    x = outlines[..., 1].astype(np.float32) + offsets * outward[..., 1].astype(np.float32)
    return pyramid.sample(y, x, step)


def _nonzero(divisors: Floats) -> Floats:
    """Replace zeros, which a flat image gives, with 1."""
    return np.where(divisors == 0, 1, divisors)


def _ramp(values: Floats, low: float, high: float) -> Floats:
    """Map values linearly from 0 at `low` to 1 at `high`, and clip them."""
    return np.clip((values - low) / (high - low), 0, 1)
