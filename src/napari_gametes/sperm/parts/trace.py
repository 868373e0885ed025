"""Trace each flagellum from its neck. At each step a network predicts where it continues, or that it ends."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial import KDTree
from scipy.special import expit

from napari_gametes.core.threads import map_in_threads
from napari_gametes.learning.network import run_network
from napari_gametes.sperm.parts import views
from napari_gametes.sperm.parts.names import AT_EDGE, AT_TIP, IN_COIL, LOST
from napari_gametes.sperm.parts.views import POINT_SPACING
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import angle_of, as_points, length_of, unit_vector
from napari_gametes.vision.lit_field import LitField
from napari_gametes.vision.pyramid import Pyramid

TAIL_JOB = "sperm-tail"

# Set by hand, on simulated fields and on real stained ones. Lengths are in head lengths.
_MAX_POINTS_PER_STEP = 4  # of the points that the network predicts
_HIGH_CONFIDENCE = 0.7  # a later point of a step is accepted with this probability, without another step
_MIN_CONFIDENCE = 0.35  # if the next point's probability is lower, the flagellum is lost
_MIN_LOOKAHEAD = 0.45  # the furthest point's probability; without a visible flagellum, only near ones can be guessed
_MAX_BLIND_LENGTH = 1.1  # that may be traced without such a lookahead, as under a head or dirt
_MAX_LENGTH = 16.0
_MAX_STUMP = 0.5
_MIN_FROM_RIM = 1.0  # the length of a flagellum that does not start at the neck
_MIN_ROOM_AT_TIP = 0.5  # head lengths; a tail that ends nearer to a field stop goes on behind it
_MAX_JUMP = 2.3  # point spacings
_SAME_LINE_DISTANCE = 0.1
_RETRACED_POINTS = 4  # in a row on its own earlier path show that a trace is going round a coil
_SHARED_POINTS = 7  # in a row on another trace show that one of the two has gone astray
_EVEN_ODDS = 0.5
_GROUP_SIZE = 72  # traces whose views fit in the processor's cache

# For the check that a trace lies on a visible line. Set by hand on the same fields, and also in head lengths.
_SAMPLE_SPACING = 0.04  # between the samples across a path
_ACROSS_OFFSETS = _SAMPLE_SPACING * np.arange(-12, 13)
_FLANK = 3  # samples from a line's middle to the background beside it
_LINE_COLUMNS = slice(8, 11)  # the responses in which the traced line may lie
_ALONG_FRACTIONS = np.arange(4) / 4  # of the distance from one point to the next
_GAP_POINTS = round(1.6 / POINT_SPACING)  # longer than a head, under which a flagellum may pass unseen
_TIP_POINTS = round(1.0 / POINT_SPACING)  # a tip that is not visible over these was guessed
_MAX_FAINT_FRACTION = 0.7  # of such a stretch may lack a line
_MIN_LINE_CONTRAST = 2.0  # times that of the background beside the paths


@dataclass(eq=False)
class TailTrace:
    """One flagellum, as far as it has been traced.

    Attributes
    ----------
    points : list of [float, float]
        As (y, x): the head's centre, the neck, and then one every `POINT_SPACING`.
    confidence : list of float
        The probability of each point.
    end : str
        How the trace ends. Empty while it is being traced.
    end_confidence : float
        The probability that the flagellum ends here.
    forms : list of (int, float, float)
        For each step: the number of points so far, and the probabilities of a fold and of a coil just ahead.
    last_seen : int
        The number of points when the network last saw well ahead.
    is_from_neck : bool
        Whether it starts at the neck, and not elsewhere on the head's rim.
    """

    points: list[list[float]]
    confidence: list[float] = field(default_factory=lambda: [1.0, 1.0])
    end: str = ""
    end_confidence: float = 0.0
    forms: list[tuple[int, float, float]] = field(default_factory=list)
    last_seen: int = 2
    is_from_neck: bool = True

    @property
    def path(self) -> Floats:
        """(points, 2) float array: the points from the neck onward."""
        return np.array(self.points[1:])

    @property
    def length(self) -> float:
        """The length of the path, in pixels."""
        return sum(map(math.dist, self.points[1:], self.points[2:]))

    def stop(self, end: str, keep: int | None = None) -> None:
        """End the trace, and discard all but its first `keep` points."""
        self.end = end
        if keep is not None:
            del self.points[keep:], self.confidence[keep:]
            self.forms = [form for form in self.forms if form[0] <= keep]


@dataclass(frozen=True)
class _Prediction:
    """The network's prediction at one step.

    Attributes
    ----------
    points : list of [float, float]
        The likeliest positions of the next points, as (y, x) in the image.
    room : list of float
        The distance of each from the edge of the lit field, in pixels.
    confidence, has_ended : list of float
        The probabilities that each point is there, and that the flagellum ends before it.
    fold, coil : float
        The probabilities of a fold and of a coil just ahead.
    """

    points: list[list[float]]
    room: list[float]
    confidence: list[float]
    has_ended: list[float]
    fold: float
    coil: float


def trace_flagella(
    network: str,
    pyramids: Sequence[Pyramid],
    centres: Floats,
    starts: Floats,
    priors: Floats,
    head_length: float,
    lit_field: LitField,
) -> list[TailTrace]:
    """Trace the flagellum of each head in one image.

    Parameters
    ----------
    network : str
        The name of the weights.
    pyramids : sequence of Pyramid
        From `grey_and_hue`.
    centres : (heads, 2) float array
        As (y, x).
    starts : (heads, points, 2) float array
        Each head's neck, and other points on its rim, where a flagellum that is folded under the head emerges.
    priors : (heads,) float array
        From 0 to 1. A flagellum with an object at each end is given to the one with the higher prior.
    head_length : float
        The typical one, in pixels.
    """
    beginnings = np.stack(np.broadcast_arrays(centres[:, None], starts), axis=2).tolist()
    traces = [TailTrace(own[0], [prior, 1.0]) for own, prior in zip(beginnings, priors, strict=True)]
    _trace_to_ends(network, pyramids, traces, head_length, lit_field)
    stumps = [row for row, trace in enumerate(traces) if _is_stump(trace, head_length)]
    others = {row: [TailTrace(points, is_from_neck=False) for points in beginnings[row][1:]] for row in stumps}
    _trace_to_ends(
        network, pyramids, [trace for candidates in others.values() for trace in candidates], head_length, lit_field
    )
    at_necks = {}
    for row, candidates in others.items():
        if (other := _choose_rim_trace(candidates, head_length)) is not None:
            at_necks[row], traces[row] = traces[row], other
    _resolve_merged(traces, head_length)
    for row, trace in at_necks.items():
        if traces[row].end != AT_TIP and traces[row].end != AT_EDGE:  # it was another cell's
            traces[row] = trace
    return traces


def _is_stump(trace: TailTrace, head_length: float) -> bool:
    return trace.end in (AT_TIP, LOST) and trace.length < _MAX_STUMP * head_length


def _choose_rim_trace(traces: list[TailTrace], head_length: float) -> TailTrace | None:
    """Choose the most confident trace from one head's rim. None if the traces lead two ways, as a passing tail does."""
    long_traces = [trace for trace in traces if trace.length > _MIN_FROM_RIM * head_length]
    if not long_traces:
        return None
    most_confident = max(long_traces, key=lambda trace: sum(trace.confidence[2:6]))
    gaps = [length_of(most_confident.path - trace.path[len(trace.path) // 2]).min() for trace in long_traces]
    is_one_way = max(gaps) < head_length
    return most_confident if is_one_way else None


def _trace_to_ends(
    network: str, pyramids: Sequence[Pyramid], traces: list[TailTrace], head_length: float, lit_field: LitField
) -> None:
    """Advance the traces in groups, step by step, until each has ended."""

    def advance_together(group: list[TailTrace]) -> None:
        while active := [trace for trace in group if not trace.end]:
            distances = np.array([len(trace.points) - 2 for trace in active]) * views.POINT_SPACING
            inputs, matrices = views.crop_step_views(
                pyramids, [np.array(trace.points) for trace in active], distances, head_length
            )
            predictions = _decode_predictions(run_network(network, inputs), matrices, lit_field)
            for trace, prediction in zip(active, predictions, strict=True):
                _advance(trace, prediction, head_length, lit_field)

    map_in_threads(
        advance_together, [traces[start : start + _GROUP_SIZE] for start in range(0, len(traces), _GROUP_SIZE)]
    )
    counts = _count_supported_points(pyramids, [trace.path for trace in traces], head_length)
    for trace, count in zip(traces, counts, strict=True):
        if count < len(trace.path):
            trace.stop(LOST, keep=count + 1)


def _decode_predictions(maps: Floats, matrices: Floats, lit_field: LitField) -> list[_Prediction]:
    """Decode the network's (steps, maps, side, side) output."""
    count = views.POINTS_AHEAD
    step_count, _, side, _ = maps.shape
    logits = views.GLOBAL_LOGIT_GAIN * maps[:, count:].mean(axis=(2, 3))
    places = maps[:, :count].reshape(step_count, count, -1)
    highest = np.maximum(places.max(axis=2), logits[:, :count])
    odds, ended_odds = np.exp(places - highest[..., None]), np.exp(logits[:, :count] - highest)
    totals = odds.sum(axis=2) + ended_odds

    best = np.array(np.divmod(places.argmax(axis=2), side))
    in_rows, in_columns = (np.abs(np.arange(side) - best[..., None]) <= 1).astype(np.float32)  # (steps, points, side)
    odds = odds.reshape(step_count, count, side, side)
    by_row = (odds @ in_columns[..., None])[..., 0] * in_rows
    by_column = (in_rows[..., None, :] @ odds)[..., 0, :] * in_columns
    near_best = by_row.sum(axis=2)
    pixels = views.STRIDE * np.arange(side) + (views.STRIDE - 1) / 2
    in_view = as_points(by_column @ pixels, by_row @ pixels) / (near_best[..., None] + 1e-30)  # as (x, y)
    points = (in_view @ matrices[:, :, :2].swapaxes(1, 2) + matrices[:, None, :, 2])[..., ::-1]
    values = points, lit_field.distances(points), near_best / totals, ended_odds / totals, *expit(logits[:, count:]).T
    return list(map(_Prediction, *(each.tolist() for each in values)))


def _advance(trace: TailTrace, prediction: _Prediction, head_length: float, lit_field: LitField) -> None:
    """Append the confident points of one step's prediction, or end the trace."""
    trace.forms.append((len(trace.points), prediction.fold, prediction.coil))
    trace.end_confidence = prediction.has_ended[0]
    spacing = views.POINT_SPACING * head_length
    lookahead = prediction.confidence[-1] + prediction.has_ended[-1]
    if lookahead > _MIN_LOOKAHEAD or max(prediction.fold, prediction.coil) > _EVEN_ODDS:
        trace.last_seen = len(trace.points)
    blind_length = (len(trace.points) - trace.last_seen) * views.POINT_SPACING
    if prediction.has_ended[0] > _EVEN_ODDS:
        is_hidden = not lit_field.is_whole and lit_field.distances(trace.path[-1]) < _MIN_ROOM_AT_TIP * head_length
        trace.stop(AT_EDGE if is_hidden else AT_TIP)
    elif blind_length > _MAX_BLIND_LENGTH + _MAX_POINTS_PER_STEP * views.POINT_SPACING / 2:
        trace.stop(LOST, keep=trace.last_seen + 2)

    for index, point in enumerate(prediction.points[: 0 if trace.end else _MAX_POINTS_PER_STEP]):
        is_jump = math.dist(point, trace.points[-1]) > _MAX_JUMP * spacing
        if index and (prediction.confidence[index] < _HIGH_CONFIDENCE or is_jump):
            return
        if prediction.room[index] <= 0:
            trace.stop(AT_EDGE)
        elif prediction.confidence[index] < _MIN_CONFIDENCE * (1 - prediction.has_ended[index]) or is_jump:
            trace.stop(LOST)
        else:
            trace.points.append(point)
            trace.confidence.append(prediction.confidence[index] + prediction.has_ended[index])
            if _is_retracing(trace, head_length):
                trace.stop(IN_COIL, keep=len(trace.points) - _RETRACED_POINTS + 1)
            elif len(trace.points) * views.POINT_SPACING > _MAX_LENGTH:
                trace.stop(LOST)
        if trace.end:
            return


def _is_retracing(trace: TailTrace, head_length: float) -> bool:
    """Test whether a trace has begun to pass its own earlier points again, in the same direction."""
    if len(trace.points) < 2 * _RETRACED_POINTS + 3:
        return False
    earlier = slice(0, -_RETRACED_POINTS - 2)
    nearest = min(map(math.dist, trace.points[1:][earlier], repeat(trace.points[-1])))
    if nearest > 2 * _SAME_LINE_DISTANCE * head_length:  # the usual case
        return False
    points = np.array(trace.points[1:])
    strides = np.diff(points, axis=0)
    last = slice(-_RETRACED_POINTS, None)
    is_near = length_of(points[1:][last, None] - points[1:][earlier]) < 1.4 * _SAME_LINE_DISTANCE * head_length
    return bool((is_near & (strides[last] @ strides[earlier].T > 0)).any(axis=1).all())


def _resolve_merged(traces: list[TailTrace], head_length: float) -> None:
    """Where two traces run along one flagellum, end the one that was less confident when they met."""
    owners = np.repeat(np.arange(len(traces)), [2 * len(trace.points) - 3 for trace in traces])
    if not len(owners):
        return
    # Midpoints are added, so that two traces on one line are close to each other everywhere.
    dense = [np.vstack([trace.path, (trace.path[1:] + trace.path[:-1]) / 2]) for trace in traces]
    pairs = owners[KDTree(np.vstack(dense)).query_pairs(_SAME_LINE_DISTANCE * head_length, output_type="ndarray")]
    trace_pairs, counts = np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0, return_counts=True)
    for first, second in trace_pairs[counts >= _SHARED_POINTS]:
        one, other = traces[first], traces[second]
        one_meets, other_meets = _find_meeting(one, other, head_length), _find_meeting(other, one, head_length)
        if one_meets and other_meets:
            weaker, meeting = (
                (one, one_meets) if one_meets.confidence < other_meets.confidence else (other, other_meets)
            )
            weaker.stop(LOST, keep=max(meeting.point, 2))


class _Meeting(NamedTuple):
    """The index of a trace's first `point` on another trace, and its summed log `confidence` up to there."""

    point: int
    confidence: float


def _find_meeting(trace: TailTrace, other: TailTrace, head_length: float) -> _Meeting | None:
    """Find where a trace begins to share a long stretch with another."""
    line = np.vstack([other.path, (other.path[1:] + other.path[:-1]) / 2])
    is_shared = KDTree(line).query(np.array(trace.points))[0] < _SAME_LINE_DISTANCE * head_length
    starts = np.flatnonzero(np.convolve(is_shared, np.ones(_SHARED_POINTS), "valid") >= _SHARED_POINTS)
    if not len(starts):
        return None
    start = int(starts[0])
    return _Meeting(start, float(np.log(trace.confidence[: start + 3]).sum()) if trace.is_from_neck else -np.inf)


def _count_supported_points(pyramids: Sequence[Pyramid], paths: Sequence[Floats], head_length: float) -> list[int]:
    """Count the points of each (points, 2) path before the first long stretch, or the tip, without a visible line.

    The network has to guess where a flagellum passes under something, and may go on guessing over empty background.
    """
    counts = [len(path) for path in paths]
    long_paths = [index for index, count in enumerate(counts) if count > _GAP_POINTS]
    if not long_paths:
        return counts
    starts = np.vstack([paths[index][:-1] for index in long_paths])
    strides = np.vstack([np.diff(paths[index], axis=0) for index in long_paths])
    contrasts = np.max([_line_contrasts(pyramid, starts, strides, head_length) for pyramid in pyramids], axis=0)
    by_path = np.split(contrasts, np.cumsum([counts[index] - 1 for index in long_paths])[:-1])
    for index, path_contrasts in zip(long_paths, by_path, strict=True):
        is_faint = path_contrasts < _MIN_LINE_CONTRAST
        is_gap = sliding_window_view(is_faint, _GAP_POINTS).mean(axis=1) > _MAX_FAINT_FRACTION
        if is_gap.any():
            first = int(is_gap.argmax())
            counts[index] = first + int(is_faint[first:].argmax()) + 1
        elif is_faint[-_TIP_POINTS:].mean() > _MAX_FAINT_FRACTION:
            counts[index] -= _TIP_POINTS - int(is_faint[-_TIP_POINTS:].argmax())
    return counts


def _line_contrasts(pyramid: Pyramid, starts: Floats, strides: Floats, head_length: float) -> Floats:
    """Return the contrast of a dark or bright line along each of the (segments, 2) strides."""
    along = starts[:, None] + _ALONG_FRACTIONS[:, None] * strides[:, None]
    across = unit_vector(angle_of(strides) + np.pi / 2)[:, None] * (head_length * _ACROSS_OFFSETS)[:, None]
    y, x = (np.add(along[:, :, None, axis], across[:, None, :, axis], dtype=np.float32) for axis in range(2))
    profiles = pyramid.sample(y, x, _SAMPLE_SPACING * head_length).mean(axis=1)
    responses = np.abs(profiles[:, _FLANK:-_FLANK] - (profiles[:, : -2 * _FLANK] + profiles[:, 2 * _FLANK :]) / 2)
    beside = np.median([responses[:, :3].max(axis=1), responses[:, -3:].max(axis=1)])
    return responses[:, _LINE_COLUMNS].max(axis=1) / (beside + np.finfo(np.float32).eps)
