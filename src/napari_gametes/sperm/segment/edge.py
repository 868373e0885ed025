"""What the image shows across each head's edge: where exactly it lies, its contrast, its halo, and what crosses it."""

import numpy as np

from napari_gametes.sperm.heads import VERTICES
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import circular_smoother, normals
from napari_gametes.vision.pyramid import Pyramid

# All set by hand. Places are in head widths, outward from the outline.
_ACROSS_THE_EDGE = np.linspace(-0.14, 0.14, 7, dtype=np.float32)
_EDGE_PIXELS = 24  # to a head's width, in the image that those places are read from
_PLAIN_STEP = (0.75, 1.0)  # a profile's rise over all its ups and downs: from no trust to full trust
_STRONG_STEP = (1 / 6, 0.5)  # a profile's rise over the head's mean rise: likewise
_SHIFT_SMOOTHING = 1.2  # vertices

_INSIDE_BESIDE_NEAR_FAR = np.array([-0.35, 0.2, 0.35, 1.1], np.float32)
_SURROUNDINGS_PIXELS = 10  # to a head's width, in the image that those places are read from
_NECK = -0.38  # head lengths from the centre; behind this, what touches a head is its own midpiece
_MAX_INTRUDER = 2.0  # of the head's contrast


def refined(pyramid: Pyramid, outlines: Floats, poses: Poses) -> Floats:
    """Move each outline to half of its own local contrast, wherever the edge is a plain step.

    Parameters
    ----------
    pyramid : Pyramid
        The image.
    outlines : (heads, VERTICES, 2) float array
        As the network traced them.
    poses : Poses
        Of those outlines.

    Returns
    -------
    (heads, VERTICES, 2) float array
    """
    if not len(outlines):
        return outlines
    outward = normals(outlines) * poses.widths[:, None, None]
    profiles = _profiles(pyramid, outlines, outward, _ACROSS_THE_EDGE, poses.widths.mean() / _EDGE_PIXELS)
    rise = profiles[-1] - profiles[0]
    # The more of a profile is already at the outer level, the further in the edge lies.
    risen = np.clip((profiles[1:-1] - profiles[0]) / _nonzero(rise), 0, 1)
    shift = (0.5 - risen.mean(axis=0)) * (_ACROSS_THE_EDGE[-1] - _ACROSS_THE_EDGE[1])

    # A halo, a rim or the midpiece makes the profile turn back or fade, and then the network's edge stands.
    ups_and_downs = np.abs(np.diff(profiles, axis=0)).sum(axis=0)
    plainness = np.abs(rise) / _nonzero(ups_and_downs)
    strength = rise / _nonzero(rise.mean(axis=1, keepdims=True))
    trust = _ramp(plainness, *_PLAIN_STEP) * _ramp(strength, *_STRONG_STEP)
    shift = (shift * trust) @ circular_smoother(VERTICES, _SHIFT_SMOOTHING)

    # A head thins toward its rim, so half contrast lies a little inside it. On the size, the network has an equal say.
    shift -= shift.mean(axis=1, keepdims=True) / 2
    return outlines + shift[..., None] * outward


def surroundings(pyramid: Pyramid, outlines: Floats, poses: Poses) -> tuple[Floats, Floats, Floats]:
    """Compare each head with the slide around it.

    Parameters
    ----------
    pyramid : Pyramid
        The image.
    outlines : (heads, VERTICES, 2) float array
        As (y, x).
    poses : Poses
        Of those outlines.

    Returns
    -------
    contrast : (heads,) float array
        From -1 for a bright head on black to 1 for a black head.
    halo : (heads,) float array
        How far the slide beside the head departs from the slide further off, as a share of the head's contrast.
    intruder : (heads,) float array
        The strongest tail or dirt that touches the head away from its own neck, as such a share.
    """
    if not len(outlines):
        return np.zeros(0), np.zeros(0), np.zeros(0)
    outward = normals(outlines) * poses.widths[:, None, None]
    step = poses.widths.mean() / _SURROUNDINGS_PIXELS
    rings = _profiles(pyramid, outlines, outward, _INSIDE_BESIDE_NEAR_FAR, step)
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


def _profiles(pyramid: Pyramid, outlines: Floats, outward: Floats, places: Floats, step: float) -> Floats:
    """Read the image at some places along each vertex's `outward` vector, as (places, heads, vertices)."""
    places = places[:, None, None]
    y = outlines[..., 0].astype(np.float32) + places * outward[..., 0].astype(np.float32)
    x = outlines[..., 1].astype(np.float32) + places * outward[..., 1].astype(np.float32)
    return pyramid.sample(y, x, step)


def _nonzero(divisors: Floats) -> Floats:
    """Put 1 in place of 0, which a flat image gives."""
    return np.where(divisors == 0, 1, divisors)


def _ramp(values: Floats, low: float, high: float) -> Floats:
    """Rise evenly from 0 at `low` to 1 at `high`."""
    return np.clip((values - low) / (high - low), 0, 1)
