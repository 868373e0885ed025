"""Link detections into tracks, in two stages. Lengths are in head lengths, and times in frames.

`link` connects the detections of consecutive frames into unbroken segments. Each object has its own motion model, so
no frame rate is needed. The model predicts a step from the two before it, which anticipates the swing of a beating
head. It also keeps the variance of its errors, which pins a still cell to its place.

`close_gaps` joins the segments across crossings, collisions and missed detections. It fits a straight line to the last
few positions at each end of a segment. Two segments are joined if their lines agree in position and velocity, and the
heads swing equally widely about them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from napari_gametes.sperm.tracking.pairs import assign_pairs
from napari_gametes.sperm.tracking.track import Detections, Track
from napari_gametes.vision.arrays import Floats, Integers
from napari_gametes.vision.geometry import length_of

# All of the numbers below are set by hand. Costs are negative log likelihoods.
_DEGREES_OF_FREEDOM = 4  # of the Student's t distribution of prediction errors
_MAX_COST = 5.0  # in both stages, a link is made only if it costs less

# Linking.
_CANDIDATES = 4  # the number of nearest detections that are considered for an object
_SEARCH_RADIUS = 2.5  # around the predicted position
_FORGETTING_FACTOR = 0.92  # the weight of all earlier steps is multiplied by this in each frame
_PRIOR_STEP_VARIANCE = 0.25  # of a new object
_PRIOR_WEIGHT = 0.15  # of that variance, where an observed step has weight 1
_MIN_STEP_VARIANCE = 0.03**2
_RIDGE = 0.02  # keeps the model from fitting a swing to mere jitter
_FAST_STEP_QUANTILE = 0.9  # of all objects' last steps
_MAX_SWING_IN_FAST_STEPS = 2  # the widest swing that is predicted
_MAX_SWING_RANGE = (0.3, 1.2)  # that limit is clipped to this range
_LINK_COST_PER_LOGIT = 0.8  # of difference between the logits of a detection and of the object so far
_MIN_JOLT_OBJECTS = 8  # the number of steady objects that are needed to detect a jolt of the stage

# Gap closing.
_ROUNDS = ((5, 12), (5, 60), (1, 3), (1, 12), (3, 60))  # each round's shortest segment and longest gap
_LINE_FRAMES = 20  # the number of frames at each end to which a line is fitted
_COLLISION_DISTANCE = 1.2  # two heads that come this close may have been swapped
_MAX_GAP_DISTANCE = 5.0
_MIN_SWING_VARIANCE = 0.08**2  # of a position about its line
_PRIOR_SWING_VARIANCE = 0.3**2  # of a segment that is too short to measure it
_MIN_TYPICAL_STEP = 0.05
_TURNING = 0.3  # the fraction by which a velocity is expected to change
_COST_PER_LOG_GAP = 1.0
_COST_PER_LOG_SWING_RATIO = 1.0
_JOIN_COST_PER_LOGIT = 0.5  # of difference between the logits of the two segments
_VERDICT_KEY_FRAMES = 4  # at each end, in which the finder's results are compared
_MAX_VERDICT_LOGIT = 2.0
_COSTS_PER_VERDICT = np.array([0.7, 1.0])  # of difference in the finder's logit, and in the activity
_CLEAR_LOGITS = (-1.0, 0.0)  # of the pixel classifier, from a doubtful head to a clear one
_CLEAR_HEAD_GAIN = 4.0
_MAX_TURN_GAP = 4
_MIN_DETECTIONS = 4  # a track with fewer is dropped


@dataclass
class _MotionModels:
    """The motion models of the objects in the latest frame. Means and sums are exponentially weighted.

    Attributes
    ----------
    ids : (objects,) int array
    centres : (objects, 2) float array
    steps : (objects, 3, 2) float array
        The last step, the one before, and the mean step.
    weights : (objects,) float array
        The total weight of the steps so far.
    squared_errors : (objects,) float array
        The sum of the squared prediction errors along one axis.
    products, targets : (objects, 2, 2) and (objects, 2) float arrays
        The normal equations that predict the next swing from the last two.
    logits : (objects,) float array
        The mean logit that the object is a head.
    """

    ids: Integers
    centres: Floats
    steps: Floats
    weights: Floats
    squared_errors: Floats
    products: Floats
    targets: Floats
    logits: Floats

    @classmethod
    def start(cls, first_id: int, centres: Floats, logits: Floats) -> "_MotionModels":
        count = len(centres)
        zeros = (np.zeros((count, *shape)) for shape in [(3, 2), (), (), (2, 2), (2,)])
        return cls(first_id + np.arange(count), centres, *zeros, logits)  # type: ignore[call-arg]

    @property
    def swings(self) -> Floats:
        """The (objects, 2, 2) last two steps, minus the mean step."""
        return self.steps[:, :2] - self.steps[:, 2:]

    @property
    def variances(self) -> Floats:
        """The (objects,) variances of the next step about its prediction, along each axis."""
        prior = _PRIOR_WEIGHT / (1 + self.weights)
        return (self.squared_errors + prior * _PRIOR_STEP_VARIANCE) / (self.weights + prior) + _MIN_STEP_VARIANCE

    def predict(self, elapsed: int) -> tuple[Floats, Floats]:
        """Return the (objects, 2) positions after some frames, and their (objects,) variances along each axis."""
        if elapsed == 1:
            return self.centres + self._next_steps(), self.variances
        # The phase of the swing is lost.
        swings = np.square(self.swings).mean(axis=(1, 2))
        return self.centres + elapsed * self.steps[:, 2], elapsed * self.variances + 2 * swings

    def _next_steps(self) -> Floats:
        factors = np.linalg.solve(self.products + _RIDGE * np.eye(2), self.targets[..., None])
        swings = (factors * self.swings).sum(axis=1)
        # Without a limit on the swing, two objects could learn to swap places in every frame, however far they part.
        fast_step = np.quantile(length_of(self.steps[:, 0]), _FAST_STEP_QUANTILE) if len(swings) else 0
        max_swing = np.clip(_MAX_SWING_IN_FAST_STEPS * fast_step, *_MAX_SWING_RANGE)
        return self.steps[:, 2] + swings * max_swing / np.maximum(length_of(swings), max_swing)[:, None]

    def update(self, rows: Integers, centres: Floats, steps: Floats, errors: Floats, logits: Floats) -> "_MotionModels":
        """Return the models in `rows`, updated with their (rows, 2) new steps and prediction errors."""
        old = _MotionModels(*(getattr(self, field.name)[rows] for field in fields(self)))
        swings = old.swings
        weights = _FORGETTING_FACTOR * old.weights + 1
        mean_steps = old.steps[:, 2] + (steps - old.steps[:, 2]) / weights[:, None]
        previous_steps = np.where(old.weights[:, None] > 0, old.steps[:, 0], steps)
        return _MotionModels(
            ids=old.ids,
            centres=centres,
            steps=np.stack([steps, previous_steps, mean_steps], axis=1),
            weights=weights,
            squared_errors=_FORGETTING_FACTOR * old.squared_errors + np.square(errors).mean(axis=1),
            products=_FORGETTING_FACTOR * old.products + swings @ swings.mT,
            targets=_FORGETTING_FACTOR * old.targets + np.vecdot(swings, (steps - old.steps[:, 2])[:, None]),
            logits=old.logits + (logits - old.logits) / (1 + weights),
        )

    def concatenate(self, others: "_MotionModels") -> "_MotionModels":
        names = [field.name for field in fields(self)]
        return _MotionModels(*(np.concatenate([getattr(self, name), getattr(others, name)]) for name in names))


def link(frames: Iterable[tuple[int, Detections]], head_length: float) -> list[Track]:
    """Link the detections of successive images into segments. `head_length` is in pixels.

    Each image comes with its frame number, which skips any frames that the camera dropped.
    """
    models = _MotionModels.start(0, np.zeros((0, 2)), np.zeros(0))
    next_id = 0
    numbers: list[int] = []
    ids_by_frame = []
    values_by_frame = []
    for number, detections in frames:
        elapsed = number - numbers[-1] if numbers else 1
        centres = detections.centres / head_length
        logits = detections.spot_logits
        predicted, variances = models.predict(elapsed)
        rows, matched, jolt = _match_detections(models, predicted, variances, centres, logits)
        steps = (centres[matched] - models.centres[rows] - jolt) / elapsed
        errors = (centres[matched] - predicted[rows] - jolt) / elapsed
        continued = models.update(rows, centres[matched], steps, errors, logits[matched])
        new = np.setdiff1d(np.arange(len(centres)), matched, assume_unique=True)
        models = continued.concatenate(_MotionModels.start(next_id, centres[new], logits[new]))
        next_id += len(new)
        numbers.append(number)
        ids_by_frame.append(models.ids)
        values_by_frame.append(detections.values[np.concatenate([matched, new])].astype(np.float32))
    return _group_into_segments(numbers, ids_by_frame, values_by_frame)


def _match_detections(
    models: _MotionModels, predicted: Floats, variances: Floats, centres: Floats, logits: Floats
) -> tuple[Integers, Integers, Floats]:
    """Match objects to detections. Return the (pairs,) indices of each, and the (y, x) jolt of the stage."""
    if not len(predicted) or not len(centres):
        return np.zeros(0, int), np.zeros(0, int), np.zeros(2)
    tree = KDTree(centres)
    jolt = _estimate_jolt(tree, predicted, variances)
    distances, nearest = tree.query(predicted + jolt, k=_CANDIDATES, distance_upper_bound=_SEARCH_RADIUS)
    rows, ranks = np.nonzero(np.isfinite(distances))
    candidates = nearest[rows, ranks]
    costs = _student_t_cost(np.square(distances[rows, ranks]), variances[rows])
    costs += _LINK_COST_PER_LOGIT * np.abs(np.minimum(models.logits[rows], 1) - np.minimum(logits[candidates], 1))
    return *assign_pairs(rows, candidates, _MAX_COST - costs), jolt


def _estimate_jolt(detections: KDTree, predicted: Floats, variances: Floats) -> Floats:
    """Return the (y, x) prediction error that most of the steadier objects share, or zeros if they share none.

    A still cell has a small variance, so without this correction a knock to the stage would break its track.
    """
    steady = predicted[variances <= np.median(variances)]
    if len(steady) < _MIN_JOLT_OBJECTS:
        return np.zeros(2)
    offsets = detections.data[detections.query(steady)[1]] - steady
    jolt = np.median(offsets, axis=0)
    is_shared = np.median(np.hypot(*(offsets - jolt).T)) < np.hypot(*jolt) / 2
    return jolt * is_shared


def _student_t_cost(squared_distances: Floats, variances: Floats) -> Floats:
    """Return the negative log likelihoods of 2D offsets under Student's t, with the `variances` along each axis."""
    tail = np.log1p(squared_distances / variances / _DEGREES_OF_FREEDOM)
    return np.log(2 * np.pi * variances) + (_DEGREES_OF_FREEDOM / 2 + 1) * tail


def _group_into_segments(
    numbers: list[int], ids_by_frame: list[Integers], values_by_frame: list[Floats]
) -> list[Track]:
    """Group the (objects, `POINT_VALUES`) values in the frames with these `numbers` by their (objects,) ids."""
    ids = np.concatenate([np.zeros(0, int), *ids_by_frame])
    if not len(ids):
        return []
    order = np.argsort(ids, kind="stable")
    firsts = np.flatnonzero(np.diff(ids[order])) + 1
    frames = np.split(np.repeat(numbers, list(map(len, ids_by_frame)))[order], firsts)
    return list(map(Track.through, frames, np.split(np.concatenate(values_by_frame)[order], firsts)))


@dataclass(frozen=True)
class _SegmentEnds:
    """The lines that were fitted to the beginnings, or to the ends, of some segments.

    Attributes
    ----------
    frames : (segments,) int array
    positions, velocities : (segments, 2) float array
        The line's position and velocity in that frame.
    velocity_variances : (segments,) float array
        The uncertainty of the velocity.
    swing_variances : (segments,) float array
        The variance of the head about the line. It also serves as the uncertainty of the position.
    counts, logits : (segments,) float array
        The number of detections in the fit, and their mean logit.
    verdicts : (segments, 2) float array
        The finder's mean logit and activity in the nearest key frames, or NaN.
    """

    frames: Integers
    positions: Floats
    velocities: Floats
    velocity_variances: Floats
    swing_variances: Floats
    counts: Floats
    logits: Floats
    verdicts: Floats

    @classmethod
    def fit(cls, segments: Sequence[Track], head_length: float, typical_step: float, at_end: bool) -> "_SegmentEnds":
        """Fit the lines. The velocity of a short segment is shrunk towards zero."""
        window = slice(None, -_LINE_FRAMES - 1, -1) if at_end else slice(_LINE_FRAMES)
        points = np.zeros((len(segments), _LINE_FRAMES, 2))
        logits = np.full((len(segments), _LINE_FRAMES), np.nan)
        for row, segment in enumerate(segments):
            points[row, : len(segment)] = segment.centres[window] / head_length
            logits[row, : len(segment)] = segment.spot_logits[window]
        is_seen = np.isfinite(logits)
        counts = is_seen.sum(axis=1)
        times = np.arange(_LINE_FRAMES) * (-1 if at_end else 1) * is_seen
        mean_times = times.sum(axis=1) / counts
        mean_points = (points * is_seen[..., None]).sum(axis=1) / counts[:, None]
        times = (times - mean_times[:, None]) * is_seen
        points = (points - mean_points[:, None]) * is_seen[..., None]

        time_squares = np.square(times).sum(axis=1)
        products = (times[..., None] * points).sum(axis=1)
        explained = np.square(products).sum(axis=1) / np.maximum(time_squares, 0.5)
        residuals = (np.square(points).sum(axis=(1, 2)) - explained) / 2
        prior = 1 / counts**2
        swings = (residuals + prior * _PRIOR_SWING_VARIANCE) / (np.maximum(counts - 2, 0) + prior) + _MIN_SWING_VARIANCE
        # A swing lasts several frames, so it averages out more slowly than independent noise would.
        noise = swings * np.sqrt(counts)
        precisions = time_squares + noise / typical_step**2
        velocities = products / precisions[:, None]
        return cls(
            frames=np.array([segment.stop - 1 if at_end else segment.start for segment in segments]),
            positions=mean_points - mean_times[:, None] * velocities,
            velocities=velocities,
            velocity_variances=noise / precisions + np.square(_TURNING * length_of(velocities)) / 2,
            swing_variances=swings,
            counts=counts,
            logits=np.minimum(np.nanmean(logits, axis=1), 1),
            verdicts=np.array([_verdict(segment, at_end) for segment in segments]),
        )


def _verdict(segment: Track, at_end: bool) -> tuple[float, float]:
    """Return the finder's mean logit and mean activity in the key frames nearest to one end of a segment."""
    rows = np.flatnonzero(np.isfinite(segment.finder_logits))[:: -1 if at_end else 1][:_VERDICT_KEY_FRAMES]
    if not len(rows):
        return np.nan, np.nan
    logits = segment.finder_logits[rows].clip(-_MAX_VERDICT_LOGIT, _MAX_VERDICT_LOGIT)
    return float(logits.mean()), Track(segment.values[rows], 0).mean_activity()


def close_gaps(segments: Sequence[Track], head_length: float) -> list[Track]:
    """Join segments into tracks, the long ones first, and drop very short tracks. `head_length` is in pixels."""
    if not segments:
        return []
    typical_step = _estimate_typical_step(segments, head_length)
    tracks = _split_at_collisions(segments, head_length)
    for min_frames, max_gap in _ROUNDS:
        long = [track for track in tracks if len(track) >= min_frames]
        short = [track for track in tracks if len(track) < min_frames]
        tracks = _join_segments(long, head_length, typical_step, max_gap) + short
    tracks = [track for track in tracks if track.is_seen.sum() >= _MIN_DETECTIONS]
    return sorted(tracks, key=lambda track: (track.start, *track.centres[0]))


def _estimate_typical_step(segments: Sequence[Track], head_length: float) -> float:
    """Return how far a fast object of this video advances in one frame."""
    steps = [length_of(each.centres[-1] - each.centres[0]) / (len(each) - 1) for each in segments if len(each) > 4]
    return max(float(np.percentile(steps, 90)) / head_length if steps else 0, _MIN_TYPICAL_STEP)


def _split_at_collisions(segments: Sequence[Track], head_length: float) -> list[Track]:
    """Split each segment wherever another begins or ends beside it.

    Two colliding heads give one detection, and linking may have continued it as either of them.
    """
    long = [segment for segment in segments if len(segment) >= _MIN_DETECTIONS]
    if not long:
        return list(segments)
    owners = np.repeat(np.arange(len(long)), list(map(len, long)))
    frames = np.concatenate([segment.frames for segment in long])
    centres = np.concatenate([segment.centres for segment in long]) / head_length
    # The frames are spaced so widely along the third axis that only points of the same frame are neighbours.
    points = np.column_stack([centres, frames * 2 * _COLLISION_DISTANCE])
    tree = KDTree(points, balanced_tree=False)
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    lasts = np.append(firsts[1:], len(owners)) - 1
    split_frames = [{segment.start, segment.stop} for segment in long]
    for ends, offset in ((firsts, 0), (lasts, 1)):
        for end, neighbours in zip(ends, tree.query_ball_point(points[ends], _COLLISION_DISTANCE), strict=True):
            for point in neighbours:
                split_frames[owners[point]].add(int(frames[end]) + offset)
    parts = [segment for segment in segments if len(segment) < _MIN_DETECTIONS]
    for segment, splits in zip(long, split_frames, strict=True):
        pieces = (segment.between(*span) for span in pairwise(sorted(splits)))
        parts += [
            Track.through(each.frames[each.is_seen], each.values[each.is_seen]) for each in pieces if each.is_seen.any()
        ]
    return parts


def _join_segments(segments: list[Track], head_length: float, typical_step: float, max_gap: int) -> list[Track]:
    if not segments:
        return []
    ends = _SegmentEnds.fit(segments, head_length, typical_step, at_end=True)
    starts = _SegmentEnds.fit(segments, head_length, typical_step, at_end=False)
    earlier, later = _find_candidate_joins(ends, starts, max_gap)
    earlier, later = assign_pairs(earlier, later, _MAX_COST - _join_costs(ends, earlier, starts, later, typical_step))
    successors = dict(zip(earlier.tolist(), later.tolist(), strict=True))
    tracks = []
    for row in np.setdiff1d(np.arange(len(segments)), later).tolist():
        chain = [row]
        while chain[-1] in successors:
            chain.append(successors[chain[-1]])
        tracks.append(Track.concatenate([segments[index] for index in chain]))
    return tracks


def _find_candidate_joins(ends: _SegmentEnds, starts: _SegmentEnds, max_gap: int) -> tuple[Integers, Integers]:
    """Return the (pairs,) indices of ends, and of the starts that follow them closely in space and time."""
    frame_spacing = 2 * _MAX_GAP_DISTANCE / max_gap
    end_tree = KDTree(np.column_stack([ends.positions, (ends.frames + (max_gap + 1) / 2) * frame_spacing]))
    start_tree = KDTree(np.column_stack([starts.positions, starts.frames * frame_spacing]))
    pairs = end_tree.sparse_distance_matrix(start_tree, _MAX_GAP_DISTANCE, p=np.inf, output_type="ndarray")
    return pairs["i"], pairs["j"]


def _join_costs(
    ends: _SegmentEnds, earlier: Integers, starts: _SegmentEnds, later: Integers, typical_step: float
) -> Floats:
    """Return the (pairs,) negative log odds that each `earlier` segment continues as its `later` one."""
    gaps = starts.frames[later] - ends.frames[earlier]
    before, after = ends.velocity_variances[earlier], starts.velocity_variances[later]
    later_weights = (before / (before + after))[:, None]
    velocities = (1 - later_weights) * ends.velocities[earlier] + later_weights * starts.velocities[later]
    errors = starts.positions[later] - ends.positions[earlier] - gaps[:, None] * velocities
    variances = ends.swing_variances[earlier] + starts.swing_variances[later]
    costs = _student_t_cost(np.square(errors).sum(axis=1), variances + gaps**2 * before * after / (before + after))

    turns = np.square(starts.velocities[later] - ends.velocities[earlier]).sum(axis=1)
    cost_if_unrelated = _student_t_cost(turns, np.full(len(turns), 2 * typical_step**2))
    costs += _student_t_cost(turns, before + after) - cost_if_unrelated

    counts = np.minimum(ends.counts[earlier], starts.counts[later])
    log_swing_ratios = np.abs(np.log(ends.swing_variances[earlier] / starts.swing_variances[later])) / 2
    costs += _COST_PER_LOG_SWING_RATIO * log_swing_ratios * counts / (counts + _MIN_DETECTIONS)
    costs += _JOIN_COST_PER_LOGIT * np.abs(ends.logits[earlier] - starts.logits[later])
    costs += np.nan_to_num(np.abs(ends.verdicts[earlier] - starts.verdicts[later])) @ _COSTS_PER_VERDICT
    # A clear head does not vanish, so it may have turned sharply.
    gains = np.interp(np.minimum(ends.logits[earlier], starts.logits[later]), _CLEAR_LOGITS, (0, _CLEAR_HEAD_GAIN))
    costs -= gains * (gaps <= _MAX_TURN_GAP)
    return costs + _COST_PER_LOG_GAP * np.log(gaps)
