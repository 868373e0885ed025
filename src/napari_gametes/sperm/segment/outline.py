"""Trace each head in an upright view of it, with a network that predicts the distance to the edge along fixed rays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from napari_gametes.learning.network import input_channels, run_network
from napari_gametes.sperm.heads import VERTICES
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.vision.arrays import Array, Booleans, Floats
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.geometry import as_points, length_of, ray_angles, unit
from napari_gametes.vision.pixels import standardize
from napari_gametes.vision.pyramid import Pyramid

OUTLINE_JOB = "sperm-outline"

# The network's architecture. Stored models keep using older weights, so these hold for all of them.
_VIEW_SHAPE = (32, 64)
_VIEW_HEAD = 26  # the head's length in a view, in pixels
_VIEW_COLUMN = 38  # right of the middle, so that the view shows the midpiece
RAYS = 32
RAY_ENDS = unit(ray_angles(RAYS)) * [0.3, 0.5]  # head lengths; a usual head's ellipse, to spread the vertices evenly
OUTPUTS = ("head", "reversed", "overlap", "tail", "log_blur", "hooked")  # after one output for each ray

# When a head is traced again. All are set by hand.
_MAX_SHIFT = 0.2  # head lengths, between its first view and its outline
_LEAST_COSINE = 0.85  # of the turn between them
_WORTH_RETRACING = 0.5  # the logit that it is a head

_GLIMPSE = np.s_[2:30:3, 8:60:3]  # the pixels of a view by which objects are compared: the head and its midpiece
_NEVER = -20.0  # the logit of what older weights were not asked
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
    hooked : (objects,) float array
        The logit that it is a rodent's head.
    glimpses : (objects, channels, pixels) float array
        A few pixels of its upright view, in the picture's own units and less each channel's mean.
    """

    outlines: Floats
    poses: Poses
    head: Floats
    reverse: Floats
    overlap: Floats
    tail: Floats
    blur: Floats
    hooked: Floats
    glimpses: Floats

    def __len__(self) -> int:
        """Count the objects."""
        return len(self.head)

    def __getitem__(self, which: Array) -> "Traces":
        """Pick objects by their rows, or by an (objects,) boolean array."""
        return Traces(*(getattr(self, each.name)[which] for each in fields(self)))

    def followed_by(self, others: "Traces") -> "Traces":
        """Put more objects after these."""
        names = [each.name for each in fields(Traces) if each.name != "poses"]
        arrays = {name: np.concatenate([getattr(self, name), getattr(others, name)]) for name in names}
        poses = (
            np.concatenate([getattr(self.poses, each.name), getattr(others.poses, each.name)]) for each in fields(Poses)
        )
        return Traces(poses=Poses(*poses), **arrays)

    def updated(self, which: Booleans, new: "Traces") -> "Traces":
        """Make a copy in which the objects chosen by an (objects,) boolean array are replaced by `new` ones."""
        copy = self[np.arange(len(self))]
        for each in fields(Traces):
            if each.name != "poses":
                getattr(copy, each.name)[which] = getattr(new, each.name)
        for each in fields(Poses):
            getattr(copy.poses, each.name)[which] = getattr(new.poses, each.name)
        return copy


def cut_views(channels: Sequence[Pyramid], poses: Poses) -> Floats:
    """Cut (objects, channels, 32, 64) upright views."""
    views = [poses.views(pyramid, _VIEW_SHAPE, _VIEW_HEAD, _VIEW_COLUMN) for pyramid in channels]
    return views[0][:, None] if len(views) == 1 else np.stack(views, axis=1)


def for_network(views: Floats) -> Floats:
    """Give each channel of (objects, channels, 32, 64) views the mean 0, and their variances the sum 1.

    The views may be overwritten.
    """
    channel_count = views.shape[1]
    if channel_count == 1:
        return standardize(views, each=True, overwrite=True)
    centred = views - views.mean(axis=(2, 3), keepdims=True)
    return standardize(centred, each=True, overwrite=True) / np.float32(np.sqrt(channel_count))


def trace(network: str, channels: Channels, poses: Poses, both_sides: bool = False) -> Traces:
    """Outline the object at each pose.

    Parameters
    ----------
    network : str
        The name of the outline network's weights.
    channels : Channels
        The image.
    poses : Poses
        Roughly where the objects lie.
    both_sides : bool
        Average with the answer for the mirrored view, for twice the work.

    Returns
    -------
    Traces
    """
    views = cut_views(channels.for_inputs(input_channels(network)), poses)
    glimpses = _glimpses(views)
    outputs = _run(network, for_network(views), both_sides)
    head, reverse, overlap, tail, log_blur, hooked = outputs[:, RAYS:].T
    scales = np.maximum(1 + outputs[:, :RAYS], _SHORTEST_RAY) * poses.lengths[:, None]
    across = (scales * RAY_ENDS[:, 0]) @ _RAYS_TO_VERTICES.T
    along = (scales * RAY_ENDS[:, 1]) @ _RAYS_TO_VERTICES.T
    outlines = poses.to_image(as_points(across, along))
    traced_poses = Poses.from_outlines(outlines, toward=poses.reversed(reverse > 0).directions)
    return Traces(outlines, traced_poses, head, reverse, overlap, tail, np.exp(log_blur), hooked, glimpses)


def trace_closely(network: str, channels: Channels, poses: Poses) -> Traces:
    """Trace from both sides, and again from the pose that this gives, so that the starting pose hardly matters.

    Parameters
    ----------
    network : str
        The name of the outline network's weights.
    channels : Channels
        The image.
    poses : Poses
        Roughly where the objects lie.

    Returns
    -------
    Traces
    """
    first = trace(network, channels, poses, both_sides=True)
    return trace(network, channels, first.poses, both_sides=True)


def trace_roughly(network: str, channels: Channels, start: Poses) -> Traces:
    """Trace each head, and again where its outline shows that the first view was poorly placed."""
    first = trace(network, channels, start)
    moved = length_of(first.poses.centres - start.centres) / start.lengths
    resized = np.abs(np.log(first.poses.lengths / start.lengths)) / 2
    has_turned = np.cos(first.poses.directions - start.directions) < _LEAST_COSINE
    again = ((moved + resized > _MAX_SHIFT) | has_turned) & (first.head > _WORTH_RETRACING)
    if not again.any():
        return first
    return first.updated(again, trace(network, channels, first.poses[again]))


def _glimpses(views: Floats) -> Floats:
    """Take the (objects, channels, pixels) glimpses of (objects, channels, 32, 64) views."""
    pixels = views[:, :, *_GLIMPSE]
    count, channel_count, rows, columns = pixels.shape
    glimpses = pixels.reshape(count, channel_count, rows * columns)
    return glimpses - glimpses.mean(axis=2, keepdims=True)


def _run(network: str, views: Floats, both_sides: bool) -> Floats:
    """Give the network's (views, RAYS + OUTPUTS) answers."""
    outputs = np.full((len(views), RAYS + len(OUTPUTS)), _NEVER, np.float32)
    if not len(views):
        return outputs
    answers = run_network(network, views)
    if both_sides:
        mirrored = run_network(network, views[:, :, ::-1])
        mirrored[:, :RAYS] = mirrored[:, _MIRRORED_RAYS]
        answers = (answers + mirrored) / 2
    outputs[:, : answers.shape[1]] = answers
    return outputs
