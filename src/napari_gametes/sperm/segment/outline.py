"""Trace each head in an upright view of it, with a network that predicts the distance to the edge along fixed rays."""

from dataclasses import dataclass, fields

import numpy as np

from napari_gametes.learning.network import run_network
from napari_gametes.sperm.heads import VERTICES
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.vision.arrays import Array, Booleans, Floats
from napari_gametes.vision.geometry import ray_angles, unit
from napari_gametes.vision.pixels import standardize
from napari_gametes.vision.pyramid import Pyramid

OUTLINE_JOB = "sperm-outline"

# The network's architecture. Stored models keep using older weights, so these hold for all of them.
_VIEW_SHAPE = (32, 64)
_VIEW_HEAD = 26  # the head's length in a view, in pixels
_VIEW_COLUMN = 38  # right of the middle, so that the view shows the midpiece
RAYS = 32
RAY_ENDS = unit(ray_angles(RAYS)) * [0.3, 0.5]  # head lengths; a usual head's ellipse, to spread the vertices evenly
OUTPUTS = ("head", "reversed", "overlap", "tail", "log_blur")  # after one output for each ray

_SHORTEST_RAY = 0.1  # of its usual length; keeps an outline from crossing itself
_MIRRORED_RAYS = -np.arange(RAYS) % RAYS


def _fourier_interpolation() -> Floats:
    """Make the (VERTICES, RAYS) matrix that draws a smooth closed curve through the ends of the rays."""
    spectra = np.fft.rfft(np.eye(RAYS))[:, :-1]  # without the highest frequency, which is a zigzag
    return np.fft.irfft(spectra, VERTICES).T * (VERTICES / RAYS)


_RAYS_TO_VERTICES = _fourier_interpolation()


@dataclass(frozen=True)
class Traces:
    """What the outline network says of some objects.

    Attributes
    ----------
    outlines : (objects, VERTICES, 2) float array
        As (y, x).
    poses : Poses
        Of those outlines.
    head, reverse, overlap, tail : (objects,) float array
        The logits that it is a head, that it was seen tip first, that it overlaps another, and that it has a tail.
    blur : (objects,) float array
        In head lengths.
    """

    outlines: Floats
    poses: Poses
    head: Floats
    reverse: Floats
    overlap: Floats
    tail: Floats
    blur: Floats

    def __len__(self) -> int:
        """Count the objects."""
        return len(self.head)

    def __getitem__(self, which: Array) -> "Traces":
        """Pick objects by their rows, or by an (objects,) boolean array."""
        return Traces(*(getattr(self, each.name)[which] for each in fields(self)))

    def updated(self, which: Booleans, new: "Traces") -> "Traces":
        """Make a copy in which the objects chosen by an (objects,) boolean array are replaced by `new` ones."""
        copy = self[np.arange(len(self))]
        for each in fields(Traces):
            if each.name != "poses":
                getattr(copy, each.name)[which] = getattr(new, each.name)
        for each in fields(Poses):
            getattr(copy.poses, each.name)[which] = getattr(new.poses, each.name)
        return copy


def network_views(pyramid: Pyramid, poses: Poses) -> Floats:
    """Cut the (objects, 32, 64) views that the network sees, each with mean 0 and SD 1."""
    return standardize(poses.views(pyramid, _VIEW_SHAPE, _VIEW_HEAD, _VIEW_COLUMN), each=True)


def trace(network: str, pyramid: Pyramid, poses: Poses, both_sides: bool = False) -> Traces:
    """Outline the object at each pose.

    Parameters
    ----------
    network : str
        The name of the outline network's weights.
    pyramid : Pyramid
        The image.
    poses : Poses
        Roughly where the objects lie.
    both_sides : bool
        Average with the answer for the mirrored view, for twice the work.

    Returns
    -------
    Traces
    """
    outputs = _run(network, network_views(pyramid, poses), both_sides)
    head, reverse, overlap, tail, log_blur = outputs[:, RAYS:].T
    stretch = np.maximum(1 + outputs[:, :RAYS, None], _SHORTEST_RAY)
    ray_ends = stretch * RAY_ENDS * poses.lengths[:, None, None]
    outlines = poses.to_image(_RAYS_TO_VERTICES @ ray_ends)
    traced_poses = Poses.from_outlines(outlines, toward=poses.reversed(reverse > 0).directions)
    return Traces(outlines, traced_poses, head, reverse, overlap, tail, np.exp(log_blur))


def trace_closely(network: str, pyramid: Pyramid, poses: Poses) -> Traces:
    """Trace from both sides, and again from the pose that this gives, so that the starting pose hardly matters.

    Parameters
    ----------
    network : str
        The name of the outline network's weights.
    pyramid : Pyramid
        The image.
    poses : Poses
        Roughly where the objects lie.

    Returns
    -------
    Traces
    """
    first = trace(network, pyramid, poses, both_sides=True)
    return trace(network, pyramid, first.poses, both_sides=True)


def _run(network: str, views: Floats, both_sides: bool) -> Floats:
    """Give the network's (views, RAYS + OUTPUTS) answers."""
    if not len(views):
        return np.zeros((0, RAYS + len(OUTPUTS)))
    outputs = run_network(network, views)
    if not both_sides:
        return outputs
    mirrored = run_network(network, views[:, ::-1])
    mirrored[:, :RAYS] = mirrored[:, _MIRRORED_RAYS]
    return (outputs + mirrored) / 2
