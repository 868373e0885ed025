"""Trace each head in an upright view of it, with a network that predicts the distance to the edge along fixed rays."""

from dataclasses import dataclass

import numpy as np

from napari_gametes.learning.network import run_network
from napari_gametes.learning.weights import in_use
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.geometry import ray_angles, unit
from napari_gametes.vision.pixels import standardize
from napari_gametes.vision.pyramid import Pyramid

RAYS = 32
# The rays end on an ellipse of a usual head's proportions, so that the vertices are spread evenly. In head lengths.
RAY_ENDS = unit(ray_angles(RAYS)) * [0.3, 0.5]
VERTICES = 64
OUTPUTS = ("head", "reversed", "overlap", "tail", "log_blur")
_FINER = np.fft.irfft(np.fft.rfft(np.eye(RAYS))[:, :-1], VERTICES).T * (VERTICES / RAYS)


@dataclass(frozen=True)
class Traces:
    """Outlines, and the logits that each is a head, was seen tip first, overlaps another and has a tail.

    `blur` is in head lengths.
    """

    outlines: Array
    poses: Poses
    head: Array
    reverse: Array
    overlap: Array
    tail: Array
    blur: Array

    def __len__(self) -> int:
        return len(self.head)

    def __getitem__(self, which: Array) -> "Traces":
        return Traces(*(getattr(self, name)[which] for name in self.__dataclass_fields__))

    def updated(self, which: Array, new: "Traces") -> "Traces":
        """A copy in which the chosen rows are replaced."""
        copy = self[np.arange(len(self))]
        for mine, theirs in ((copy, new), (copy.poses, new.poses)):
            for name, values in vars(mine).items():
                if isinstance(values, np.ndarray):
                    values[which] = getattr(theirs, name)
        return copy


def network_views(pyramid: Pyramid, poses: Poses) -> Array:
    return standardize(poses.views(pyramid, (32, 64), head_pixels=26, column=38), each=True)


def trace(pyramid: Pyramid, poses: Poses, both_sides: bool = False) -> Traces:
    """`both_sides` averages with the mirrored view, for twice the work."""
    views = network_views(pyramid, poses)
    said = run_network(in_use("sperm-outline"), views) if len(poses) else np.zeros((0, RAYS + len(OUTPUTS)))
    if both_sides and len(poses):
        mirrored = np.r_[-np.arange(RAYS) % RAYS, RAYS : said.shape[1]]
        said = (said + run_network(in_use("sperm-outline"), views[:, ::-1])[:, mirrored]) / 2
    head, reverse, overlap, tail, log_blur = said[:, RAYS:].T
    points = np.maximum(1 + said[:, :RAYS, None], 0.1) * RAY_ENDS * poses.lengths[:, None, None]
    outlines = poses.to_image(_FINER @ points)
    return Traces(
        outlines,
        Poses.of(outlines, poses.directions + np.pi * (reverse > 0)),
        head,
        reverse,
        overlap,
        tail,
        np.exp(log_blur),
    )
