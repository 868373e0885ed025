"""What the image shows across each head's edge: its contrast, its halo, and where exactly the edge lies."""

import numpy as np

from napari_gametes.geometry import circular_smoother, following, length_of
from napari_gametes.imaging import Array, Pyramid
from napari_gametes.sperm.outline import VERTICES
from napari_gametes.sperm.pose import Poses

_NEAR = np.linspace(-0.14, 0.14, 9, dtype=np.float32)  # along the normal, in head widths
_AROUND = np.array([-0.3, -0.15, 0.2, 0.35, 0.9, 1.3], np.float32)


def _normals(outlines: Array) -> Array:
    tangents = following(outlines) - np.roll(outlines, 1, 1)
    normals = tangents[..., ::-1] * [-1, 1] / np.maximum(length_of(tangents), 1e-9)[..., None]
    outward = np.sign(((outlines - outlines.mean(1, keepdims=True)) * normals).sum((1, 2)))
    return normals * outward[:, None, None]


def _profiles(pyramid: Pyramid, outlines: Array, spans: Array, offsets: Array, step: float) -> Array:
    """Indexed by offset, head and vertex."""
    y, x = (outlines[..., axis].astype(np.float32) + offsets[:, None, None] * spans[..., axis].astype(np.float32) for axis in (0, 1))
    return pyramid.sample(y, x, step)


def refined(pyramid: Pyramid, outlines: Array, poses: Poses) -> Array:
    """Move each outline to half of its own local contrast, wherever the edge is a plain step."""
    if not len(outlines):
        return outlines
    spans = _normals(outlines) * poses.widths[:, None, None]
    profiles = _profiles(pyramid, outlines, spans, _NEAR, float(np.median(poses.widths)) / 28)
    rise = profiles[-1] - profiles[0]
    travelled = np.abs(np.diff(profiles, axis=0)).sum(0) + 1e-20
    crossed = np.clip((profiles - profiles[0]) / np.where(rise == 0, 1, rise), 0, 1)
    shift = (0.5 - crossed[1:-1].mean(0)) * (_NEAR[-1] - _NEAR[1])
    # A halo, a rim or the midpiece makes the profile turn back or fade, and then the network's edge stands.
    usual = rise.mean(1, keepdims=True)
    trust = np.clip(4 * np.abs(rise) / travelled - 3, 0, 1) * np.clip(3 * rise / np.where(usual == 0, 1, usual) - 0.5, 0, 1)
    return outlines + ((shift * trust) @ circular_smoother(VERTICES, 1.2))[..., None] * spans


def contrast_and_halo(pyramid: Pyramid, outlines: Array, poses: Poses) -> tuple[Array, Array]:
    """Contrast runs from -1 (a bright head) to 1 (a dark one). The halo is a share of the head's own contrast."""
    if not len(outlines):
        return np.zeros(0), np.zeros(0)
    outlines = outlines[:, ::3]
    spans = _normals(outlines) * poses.widths[:, None, None]
    profiles = _profiles(pyramid, outlines, spans, _AROUND, float(np.median(poses.widths)) / 8)
    head = profiles[:2].mean((0, 2))
    # Medians, since tails and neighbours cross the surroundings.
    near, far = np.sort(profiles[2::2] + profiles[3::2])[..., outlines.shape[1] // 2] / 2
    difference = far - head
    return difference / (np.abs(far) + np.abs(head) + 1e-30), np.clip((near - far) / np.where(difference == 0, 1, difference), -1, 1)
