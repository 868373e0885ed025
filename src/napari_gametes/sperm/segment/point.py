"""Outline a head where the detector proposed none: at the user's click, or at a peak of a taught filter."""

from dataclasses import replace

import numpy as np

from napari_gametes.sperm.segment.outline import Traces, trace, trace_precisely
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.geometry import length_of

# For tracing where the detector proposed nothing. All are set by hand.
_MAX_DRIFT = 0.5  # head lengths; an outline that ends up further away has found a neighbour
_CLICK_DIRECTIONS = 8  # tried at a click
_CLICK_LENGTHS = 6 * 2 ** (np.arange(12) / 2)  # pixels, tried at a click in a field without heads
_LENGTH_FACTORS = np.array([0.8, 1.0, 1.25])
_FINALISTS = 5  # the best traces at a click, of which the one of median length is taken
_DRIFT_COST = 8.0  # logits per head length
_RESIZE_COST = 8.0  # logits, for a change by the factor e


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
