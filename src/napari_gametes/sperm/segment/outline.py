"""Trace each head in an upright view of it, with a network that predicts the distance to the edge along fixed rays.

A view is a crop that is rotated and scaled so that the head has a fixed length, with its tip to the right. Tracing
starts from the detector's pose, or from a point that a taught finder proposed or the user clicked.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from napari_gametes.learning.network import input_channels, run_network
from napari_gametes.sperm.heads import VERTICES
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.vision.arrays import Array, Booleans, Floats
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.geometry import as_points, length_of, ray_angles, unit_vector
from napari_gametes.vision.pixels import standardize
from napari_gametes.vision.pyramid import Pyramid

OUTLINE_JOB = "sperm-outline"

# The network's architecture. Stored models keep using older weights, so these must suit all of them.
_VIEW_SHAPE = (32, 64)
_VIEW_HEAD = 26  # the head's length in a view, in pixels
_VIEW_COLUMN = 38  # right of the middle, so that the view shows the midpiece
RAYS = 32
# In head lengths. The rays end on a typical head's ellipse, so that the vertices are evenly spaced.
RAY_ENDS = unit_vector(ray_angles(RAYS)) * [0.3, 0.5]
OUTPUTS = ("head", "reversed", "overlap", "tail", "log_blur", "hooked")  # after one output for each ray

# The conditions for tracing a head a second time. All are set by hand.
_MAX_SHIFT = 0.2  # head lengths, between its first view and its outline
_MIN_COSINE = 0.85  # of the rotation between them
_MIN_RETRACE_LOGIT = 0.5  # that the object is a head

_THUMBNAIL = np.s_[2:30:3, 8:60:3]  # the pixels of a view by which objects are compared: head and midpiece
_MISSING_LOGIT = -20.0  # for an output that older weights lack
_MIN_RAY = 0.1  # of its typical length; keeps an outline from crossing itself
_MIRRORED_RAYS = -np.arange(RAYS) % RAYS

# For tracing where the detector proposed nothing. All are set by hand.
_MAX_DRIFT = 0.5  # head lengths; an outline that ends up further away has found a neighbour
_CLICK_DIRECTIONS = 8  # tried at a click
_CLICK_LENGTHS = 6 * 2 ** (np.arange(12) / 2)  # pixels, tried at a click in a field without heads
_LENGTH_FACTORS = np.array([0.8, 1.0, 1.25])
_FINALISTS = 5  # the best traces at a click, of which the one of median length is taken
_DRIFT_COST = 8.0  # logits per head length
_RESIZE_COST = 8.0  # logits, for a change by the factor e


def _fourier_interpolation() -> Floats:
    """Make the (VERTICES, RAYS) matrix that draws a smooth closed curve through the ends of the rays."""
    spectra = np.fft.rfft(np.eye(RAYS))[:, :-1]  # without the highest frequency, which is a zigzag
    return np.fft.irfft(spectra, VERTICES).T * (VERTICES / RAYS)


_RAYS_TO_VERTICES = _fourier_interpolation()


@dataclass(frozen=True)
class Traces:
    """The outline network's results for some objects.

    Attributes
    ----------
    outlines : (objects, VERTICES, 2) float array
        As (y, x).
    poses : Poses
        Fitted to those outlines.
    head, reverse, overlap, tail : (objects,) float array
        The logits that the object is a head, that its view was back to front, that it overlaps another, and that it has
        a tail.
    blur : (objects,) float array
        In head lengths.
    hooked : (objects,) float array
        The logit that it is a rodent's hooked head.
    thumbnails : (objects, channels, pixels) float array
        A thumbnail of its view, in the image's own units and with each channel's mean subtracted.
    """

    outlines: Floats
    poses: Poses
    head: Floats
    reverse: Floats
    overlap: Floats
    tail: Floats
    blur: Floats
    hooked: Floats
    thumbnails: Floats

    def __len__(self) -> int:
        """Count the objects."""
        return len(self.head)

    def __getitem__(self, which: Array) -> "Traces":
        """Pick objects by their rows, or by an (objects,) boolean array."""
        return Traces(*(getattr(self, each.name)[which] for each in fields(self)))

    def concatenate(self, others: "Traces") -> "Traces":
        """Return these objects with others appended."""
        names = [each.name for each in fields(Traces) if each.name != "poses"]
        arrays = {name: np.concatenate([getattr(self, name), getattr(others, name)]) for name in names}
        return Traces(poses=self.poses.concatenate(others.poses), **arrays)

    def with_replaced(self, which: Booleans, new: "Traces") -> "Traces":
        """Make a copy in which the objects chosen by an (objects,) boolean array are replaced by `new` ones."""
        copy = self[np.arange(len(self))]
        for each in fields(Traces):
            if each.name != "poses":
                getattr(copy, each.name)[which] = getattr(new, each.name)
        for each in fields(Poses):
            getattr(copy.poses, each.name)[which] = getattr(new.poses, each.name)
        return copy


def crop_views(channels: Sequence[Pyramid], poses: Poses) -> Floats:
    """Return (objects, channels, 32, 64) upright views."""
    views = [poses.views(pyramid, _VIEW_SHAPE, _VIEW_HEAD, _VIEW_COLUMN) for pyramid in channels]
    return views[0][:, None] if len(views) == 1 else np.stack(views, axis=1)


def standardize_views(views: Floats) -> Floats:
    """Scale (objects, channels, 32, 64) views so that each channel's mean is 0 and the variances sum to 1.

    The views may be overwritten.
    """
    channel_count = views.shape[1]
    if channel_count == 1:
        return standardize(views, each=True, overwrite=True)
    centred = views - views.mean(axis=(2, 3), keepdims=True)
    return standardize(centred, each=True, overwrite=True) / np.float32(np.sqrt(channel_count))


def trace(network: str, channels: Channels, poses: Poses, mirror_average: bool = False) -> Traces:
    """Outline the object at each approximate pose, with the outline network of this name.

    With `mirror_average`, the prediction is averaged with that for the mirrored view, for twice the work.
    """
    views = crop_views(channels.for_inputs(input_channels(network)), poses)
    thumbnails = _take_thumbnails(views)
    outputs = _predict(network, standardize_views(views), mirror_average)
    head, reverse, overlap, tail, log_blur, hooked = outputs[:, RAYS:].T
    scales = np.maximum(1 + outputs[:, :RAYS], _MIN_RAY) * poses.lengths[:, None]
    across = (scales * RAY_ENDS[:, 0]) @ _RAYS_TO_VERTICES.T
    along = (scales * RAY_ENDS[:, 1]) @ _RAYS_TO_VERTICES.T
    outlines = poses.to_image(as_points(across, along))
    traced_poses = Poses.from_outlines(outlines, toward=poses.reversed(reverse > 0).directions)
    return Traces(outlines, traced_poses, head, reverse, overlap, tail, np.exp(log_blur), hooked, thumbnails)


def trace_precisely(network: str, channels: Channels, poses: Poses) -> Traces:
    """Trace with mirror averaging, and again from the resulting pose, so that the starting pose hardly matters."""
    first = trace(network, channels, poses, mirror_average=True)
    return trace(network, channels, first.poses, mirror_average=True)


def trace_quickly(network: str, channels: Channels, start: Poses) -> Traces:
    """Trace each head once, and a second time only if its outline shows that the first view was poorly placed."""
    first = trace(network, channels, start)
    moved = length_of(first.poses.centres - start.centres) / start.lengths
    resized = np.abs(np.log(first.poses.lengths / start.lengths)) / 2
    has_turned = np.cos(first.poses.directions - start.directions) < _MIN_COSINE
    is_retraced = ((moved + resized > _MAX_SHIFT) | has_turned) & (first.head > _MIN_RETRACE_LOGIT)
    if not is_retraced.any():
        return first
    return first.with_replaced(is_retraced, trace(network, channels, first.poses[is_retraced]))


def _take_thumbnails(views: Floats) -> Floats:
    """Return the (objects, channels, pixels) thumbnails of (objects, channels, 32, 64) views."""
    pixels = views[:, :, *_THUMBNAIL]
    count, channel_count, rows, columns = pixels.shape
    thumbnails = pixels.reshape(count, channel_count, rows * columns)
    return thumbnails - thumbnails.mean(axis=2, keepdims=True)


def _predict(network: str, views: Floats, mirror_average: bool) -> Floats:
    """Return the network's (views, RAYS + OUTPUTS) predictions."""
    outputs = np.full((len(views), RAYS + len(OUTPUTS)), _MISSING_LOGIT, np.float32)
    if not len(views):
        return outputs
    predictions = run_network(network, views)
    if mirror_average:
        mirrored = run_network(network, views[:, :, ::-1])
        mirrored[:, :RAYS] = mirrored[:, _MIRRORED_RAYS]
        predictions = (predictions + mirrored) / 2
    outputs[:, : predictions.shape[1]] = predictions
    return outputs


def trace_at_points(network: str, channels: Channels, points: Floats, head_length: float) -> Traces:
    """Quickly trace a head at each of the (points, 2) approximate centres, such as the peaks of a taught filter.

    Points are (y, x), and `head_length` is the typical one, in pixels. Each outline stays at its point.
    """
    lengths = np.full(len(points), head_length)
    horizontal = trace(network, channels, Poses(points, np.zeros(len(points)), lengths, lengths / 2))
    turned = trace(network, channels, Poses(points, horizontal.poses.directions, lengths, lengths / 2))
    return _move_back_to_points(turned, points, head_length)


def outline_at_click(network: str, channels: Channels, point: Floats, head_length: float | None) -> Floats:
    """Return the (vertices, 2) outline of the head that the user clicked on.

    The (y, x) point may be anywhere on the head. `head_length` is the typical one in pixels, if it is known.
    """
    tried_lengths = (
        head_length * _LENGTH_FACTORS if head_length else _CLICK_LENGTHS[min(channels.shape) >= _CLICK_LENGTHS]
    )
    lengths = np.repeat(tried_lengths, _CLICK_DIRECTIONS)
    directions = np.tile(np.linspace(0, 2 * np.pi, _CLICK_DIRECTIONS, endpoint=False), len(tried_lengths))
    points = np.tile(point, (len(lengths), 1))
    traces = trace_precisely(network, channels, Poses(points, directions, lengths, lengths / 2))

    poses = traces.poses
    drifts = np.maximum(length_of(poses.centres - point) / poses.lengths - _MAX_DRIFT / 2, 0)
    resizings = np.abs(np.log(poses.lengths / (head_length or lengths)))
    scores = traces.head - _DRIFT_COST * drifts - _RESIZE_COST * resizings
    scores[drifts > _MAX_DRIFT / 2] -= np.ptp(scores)
    finalists = np.argsort(-scores)[:_FINALISTS]
    best = finalists[np.argsort(poses.lengths[finalists])][[_FINALISTS // 2]]  # one may include some midpiece
    return _move_back_to_points(traces[best], points[best], float(poses.lengths[best][0])).outlines[0]


def _move_back_to_points(traces: Traces, points: Floats, head_length: float) -> Traces:
    """Move each outline that has drifted away from its (points, 2) point back onto it."""
    offsets = points - traces.poses.centres
    offsets[length_of(offsets) <= _MAX_DRIFT * head_length] = 0
    poses = replace(traces.poses, centres=traces.poses.centres + offsets)
    return replace(traces, outlines=traces.outlines + offsets[:, None], poses=poses)
