"""Outline a head at a place where the detector proposed none: at a person's click, or at a taught filter's peak."""

from dataclasses import replace

import numpy as np

from napari_gametes.sperm.segment.outline import Traces, trace, trace_closely
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.geometry import length_of

# All are set by hand.
_MOST_DRIFT = 0.5  # head lengths; an outline that settles further away has found a neighbour
_DIRECTIONS = 8  # tried at a click
_LENGTHS = 6 * 2 ** (np.arange(12) / 2)  # pixels, tried at a click in a field without heads
_AROUND_A_LENGTH = np.array([0.8, 1.0, 1.25])
_FINALISTS = 5  # the best traces at a click, of which the one of median length is taken
_COST_OF_DRIFT = 8.0  # logits a head length
_COST_OF_RESIZING = 8.0  # logits, for a change by the factor e


def trace_at(network: str, channels: Channels, points: Floats, head_length: float) -> Traces:
    """Trace a head at each of many points, quickly.

    Parameters
    ----------
    network : str
        The name of the outline network's weights.
    channels : Channels
        The picture.
    points : (points, 2) float array
        Near the heads' centres, as (y, x).
    head_length : float
        The usual one, in pixels.

    Returns
    -------
    Traces
        Each lies at its point.
    """
    lengths = np.full(len(points), head_length)
    level = trace(network, channels, Poses(points, np.zeros(len(points)), lengths, lengths / 2))
    turned = trace(network, channels, Poses(points, level.poses.directions, lengths, lengths / 2))
    return _kept_at(turned, points, head_length)


def outline_at(network: str, channels: Channels, point: Floats, head_length: float | None) -> Floats:
    """Outline the head that a person has clicked on.

    Parameters
    ----------
    network : str
        The name of the outline network's weights.
    channels : Channels
        The picture.
    point : (2,) float array
        Anywhere on the head, as (y, x).
    head_length : float or None
        The usual one, in pixels, if it is known.

    Returns
    -------
    (vertices, 2) float array
    """
    tried_lengths = head_length * _AROUND_A_LENGTH if head_length else _LENGTHS[min(channels.shape) >= _LENGTHS]
    lengths = np.repeat(tried_lengths, _DIRECTIONS)
    directions = np.tile(np.linspace(0, 2 * np.pi, _DIRECTIONS, endpoint=False), len(tried_lengths))
    points = np.tile(point, (len(lengths), 1))
    traces = trace_closely(network, channels, Poses(points, directions, lengths, lengths / 2))

    poses = traces.poses
    drifts = np.maximum(length_of(poses.centres - point) / poses.lengths - _MOST_DRIFT / 2, 0)
    resizings = np.abs(np.log(poses.lengths / (head_length or lengths)))
    merits = traces.head - _COST_OF_DRIFT * drifts - _COST_OF_RESIZING * resizings
    merits[drifts > _MOST_DRIFT / 2] -= np.ptp(merits)
    finalists = np.argsort(-merits)[:_FINALISTS]
    best = finalists[np.argsort(poses.lengths[finalists])][[_FINALISTS // 2]]  # one may have taken in some midpiece
    return _kept_at(traces[best], points[best], float(poses.lengths[best][0])).outlines[0]


def _kept_at(traces: Traces, points: Floats, head_length: float) -> Traces:
    """Move each outline that has drifted off its point, of (points, 2), back onto it."""
    offsets = points - traces.poses.centres
    offsets[length_of(offsets) <= _MOST_DRIFT * head_length] = 0
    poses = replace(traces.poses, centres=traces.poses.centres + offsets)
    return replace(traces, outlines=traces.outlines + offsets[:, None], poses=poses)
