"""What the image shows across each head's edge: where exactly it lies, its contrast, its halo, and what crosses it."""

import numpy as np

from napari_gametes.sperm.segment.outline import VERTICES
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.geometry import as_complex, as_points, circular_smoother, outward_normals
from napari_gametes.vision.pyramid import Pyramid

# Places along the normal, in head widths
_NEAR = np.linspace(-0.14, 0.14, 7, dtype=np.float32)
_AROUND = np.array([-0.35, 0.2, 0.35, 1.1], np.float32)


def _profiles(pyramid: Pyramid, vertices: Array, spans: Array, offsets: Array, step: float) -> Array:
    """Indexed by offset, head and vertex."""
    y, x = (
        part(vertices).astype(np.float32) + offsets[:, None, None] * part(spans).astype(np.float32)
        for part in (np.real, np.imag)
    )
    return pyramid.sample(y, x, step)


def refined(pyramid: Pyramid, outlines: Array, poses: Poses) -> Array:
    """Move each outline to half of its own local contrast, wherever the edge is a plain step."""
    if not len(outlines):
        return outlines
    vertices, spans = as_complex(outlines), outward_normals(outlines) * poses.widths[:, None]
    profiles = _profiles(pyramid, vertices, spans, _NEAR, poses.widths.mean() / 24)
    rise = profiles[-1] - profiles[0]
    travelled = np.abs(np.diff(profiles, axis=0)).sum(0) + 1e-20
    crossed = np.clip((profiles[1:-1] - profiles[0]) / (rise + (rise == 0)), 0, 1)
    shift = (0.5 - crossed.mean(0)) * (_NEAR[-1] - _NEAR[1])
    # A halo, a rim or the midpiece makes the profile turn back or fade, and then the network's edge stands.
    usual = rise.mean(1, keepdims=True)
    trust = np.clip(4 * np.abs(rise) / travelled - 3, 0, 1) * np.clip(3 * rise / (usual + (usual == 0)) - 0.5, 0, 1)
    shift = (shift * trust) @ circular_smoother(VERTICES, 1.2)
    # A head thins toward its rim, so half contrast lies a little inside it. On the size, the network has an equal say.
    return as_points(vertices + (shift - shift.mean(1, keepdims=True) / 2) * spans)


def surroundings(pyramid: Pyramid, outlines: Array, poses: Poses) -> tuple[Array, Array, Array]:
    """Each head's contrast, from -1 (bright) to 1 (dark), and as shares of that its halo and the strongest intruder.

    An intruder is another tail, or dirt, that touches the head away from its own neck.
    """
    if not len(outlines):
        return np.zeros(0), np.zeros(0), np.zeros(0)
    vertices, normals = as_complex(outlines), outward_normals(outlines)
    profiles = _profiles(pyramid, vertices, normals * poses.widths[:, None], _AROUND, poses.widths.mean() / 10)
    head = profiles[0].mean(1)
    # Medians, since tails and neighbours cross the surroundings.
    beside, near, far = np.sort(profiles[1:])[..., VERTICES // 2]
    difference = far - head
    per_contrast = 1 / (difference + (difference == 0))
    at_neck = poses.to_head(outlines)[..., 1] < -0.38 * poses.lengths[:, None]
    intrusion = np.minimum((beside[:, None] - profiles[1]) * per_contrast[:, None], 2) * ~at_neck
    halo = np.clip(((beside + near) / 2 - far) * per_contrast, -1, 1)
    return difference / (np.abs(far) + np.abs(head) + 1e-30), halo, intrusion.max(1)
