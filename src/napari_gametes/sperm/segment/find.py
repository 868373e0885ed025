"""Find the heads in a field or a crop, and decide which can be scored.

The detector proposes objects, the outline network traces them, and the rescorer decides which are heads.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from napari_gametes.core.cells import BLURRED, BORDER, DEBRIS, HOOKED, OVERLAP, SCORED, SMALL, UNRESOLVED
from napari_gametes.learning.detector import Detections
from napari_gametes.learning.weights import Weights, current_weights_name, weights_in_use
from napari_gametes.sperm.paper import is_too_small
from napari_gametes.sperm.segment.outline import OUTLINE_JOB, Traces, trace_precisely, trace_quickly
from napari_gametes.sperm.segment.rescore import RESCORER_JOB, head_logits
from napari_gametes.sperm.segment.search import (
    BEST_LENGTH,
    DETECTOR_JOB,
    QUICK_DETECTOR_JOB,
    detect_at,
    detections_to_poses,
    largest_clear_length,
    search,
)
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.vision.arrays import Array, Booleans, Floats, Texts
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.geometry import length_of
from napari_gametes.vision.pixels import blur

FINDING_JOBS = (DETECTOR_JOB, OUTLINE_JOB, RESCORER_JOB)

# For fields. All are set by hand.
_MAX_OVERLAP = 0.55  # above this, two traced objects are one
_MERGE_RADIUS = 0.85  # half-axes of a head, from its centre
_MAX_EVIDENCE = 5.0  # logits, from one head
_MIN_CLEAR_LOGIT = 2.5
_MIN_EXPECTED_ERRORS = 2.0  # with fewer, the inverted image is not searched
_MIN_ERROR_FRACTION = 0.15  # of the heads; with fewer expected errors, it is not searched either
_MIN_INVERTED_EVIDENCE = 20.0  # logits; with less, the inverted image only shows more specks
_LENGTH_SD = 0.2  # of the logarithm of a head's length, around the expected length
_MAX_LENGTH_PENALTY = 2.0  # logits, so that a clear head of any size still passes
_OTHER_LENGTH_MARGIN = 1.5  # logits by which a less likely length must beat the likeliest
_UNCONSTRAINED_MARGIN = 4.0  # logits by which the search without a prior must beat twice the evidence with one
_MAX_FRAGMENT_EVIDENCE = 18.0  # clear logits; pieces of tails give less
_MIN_LONE_RATIO = 1.3  # of a lone head's length to that of the others

# For crops. All are set by hand.
_CROP_SIDES = (32, 56, 96)  # pixels; a crop is searched at each of these sizes
_MIN_CROP_SCORE = 0.03
_MAX_CROP_OVERLAP = 0.6
_CROP_CANDIDATES = 3
_GUESS_LENGTH = 1 / 3  # of the crop's side
_GUESS_LOGIT = -4.0
_OFF_CENTRE_SCALE = 0.11  # of the side: this distance from the middle costs one logit

_NOISE_BLUR = 1 / 40  # of a crop's side; removes the noise and leaves a head
_SHADING_BLUR = 1 / 12  # of a crop's side; removes a head too
_MIN_BLOB = 1e-3  # of the brightest value, for a crop without any noise

NO_OBJECT = ""
"""The status of an object that is too unlike a head to be listed."""

MIN_SCORED_LENGTH = 14.0
"""The median head length, in pixels, from which a field is scored. benchmarks/resolution.py measures it."""

# For the statuses. All are set by hand.
_MIN_PROBABILITY = 0.01  # under this, an object is not even listed as debris
_MIN_HOOKED_LOGIT = -1.5  # under 0, since only one training field in ten had hooks
_MIN_GRAZED_LOGIT = -2.5  # in simulation, most normal heads above it that have an intruder fail a deviation model
_MAX_INTRUDER = 0.6  # of the head's own contrast
MAX_BLUR = 0.115  # head lengths; beyond it the cap and the acrosome have run together


@dataclass(frozen=True)
class ScoredObjects:
    """The objects of a field: their `traces`, and the (objects,) `logits` that each is a head."""

    traces: Traces
    logits: Floats

    def __getitem__(self, which: Array) -> "ScoredObjects":
        """Pick objects by their rows, or by an (objects,) boolean array."""
        return ScoredObjects(self.traces[which], self.logits[which])

    @property
    def probabilities(self) -> Floats:
        """(objects,) float array: the probability that each is a head."""
        return expit(self.logits)

    @property
    def expected_errors(self) -> float:
        """The expected number of objects that are misclassified as head or debris."""
        return float(expit(-np.abs(self.logits)).sum())

    @property
    def evidence(self) -> float:
        """The evidence that the field contains heads: the sum of the positive logits, each capped."""
        return float(np.clip(self.logits, 0, _MAX_EVIDENCE).sum())

    @property
    def clear_evidence(self) -> float:
        """The evidence from clear heads only, without the many weak logits that specks give at too fine a scale."""
        return float(np.clip(self.logits - _MIN_CLEAR_LOGIT, 0, _MAX_EVIDENCE).sum())

    @property
    def clear_lengths(self) -> Floats:
        """(clear heads,) float array: the lengths of the clear heads, in pixels."""
        return self.traces.poses.lengths[self.logits > _MIN_CLEAR_LOGIT]

    @property
    def clear_area(self) -> float:
        """The approximate area of the clear heads, in pixels. Fragments cover less than whole heads, however many."""
        return float(np.square(self.clear_lengths).sum() / 2)


def quick_finding_weights() -> Weights:
    """Return the networks for the `FINDING_JOBS`, where counts or tracks matter more than deviations."""
    return weights_in_use(FINDING_JOBS) | {DETECTOR_JOB: current_weights_name(QUICK_DETECTOR_JOB)}


def find_in_field(
    channels: Channels, head_length: float | None, likely_lengths: Sequence[float] = (), weights: Weights | None = None
) -> ScoredObjects:
    """Find every object in a field that may be a head.

    Parameters
    ----------
    channels : Channels
    head_length : float or None
        In pixels. None to estimate it from the image.
    likely_lengths : sequence of float
        For a sparse field, where specks can pass for small heads: the lengths that its sample suggests, likeliest
        first. The best of them is used, unless the field clearly has heads of another size.
    weights : dict of str to str, optional
        The networks for the `FINDING_JOBS`; by default the current ones.
    """
    weights = weights or weights_in_use(FINDING_JOBS)
    unconstrained, _ = find_in_best_polarity(weights, channels, head_length)
    if head_length:
        return unconstrained
    likely_lengths = likely_lengths or _length_of_lone_heads(weights, channels, unconstrained)
    if not likely_lengths:
        return unconstrained
    likely, *others = (_find_with_prior(weights, channels, length) for length in likely_lengths)
    for other in others:
        if other.clear_evidence > likely.clear_evidence + _OTHER_LENGTH_MARGIN:
            likely = other
    return unconstrained if unconstrained.clear_evidence > 2 * likely.clear_evidence + _UNCONSTRAINED_MARGIN else likely


def find_once(weights: Weights, channels: Channels, head_length: float | None) -> ScoredObjects:
    """Search an image once, in its own polarity, and rescore the proposals. The arguments are as for `propose`."""
    detections, traces = propose(weights, channels, head_length)
    return _merge_split_heads(
        ScoredObjects(traces, head_logits(weights[RESCORER_JOB], detections, traces, channels.shape))
    )


def propose(weights: Weights, channels: Channels, head_length: float | None) -> tuple[Detections, Traces]:
    """Detect every object that may be a head, and return one detection and one trace for each.

    `weights` names the detector and the outline network. Without a `head_length` in pixels, it is estimated from the
    image.
    """
    detections = search(weights[DETECTOR_JOB], channels, head_length)
    traces = trace_quickly(weights[OUTLINE_JOB], channels, detections_to_poses(detections))

    # Two detections may converge on the same head.
    poses = traces.poses
    traced = Detections(poses.centres, poses.lengths, detections.logits + traces.head / 2, np.arange(len(traces)))
    rows = traced.suppress_overlaps(_MAX_OVERLAP).extras
    in_view = ((poses.centres[rows] > -0.5) & (poses.centres[rows] < np.array(channels.shape) - 0.5)).all(axis=1)
    return detections[rows[in_view]], traces[rows[in_view]]


def _merge_split_heads(found: ScoredObjects) -> ScoredObjects:
    """Merge an uncertain object into a likelier one at the same position: a crossing tail can split a head's odds."""
    is_uncertain = np.abs(found.logits) < _MIN_CLEAR_LOGIT
    if not is_uncertain.any():
        return found
    poses = found.traces.poses
    pairs = KDTree(poses.centres).query_pairs(_MERGE_RADIUS * poses.lengths.max() / 2, output_type="ndarray")
    likelier, other = np.take_along_axis(pairs, np.argsort(-found.logits[pairs], axis=1), axis=1).T
    offsets = poses[likelier].to_head(poses.centres[other, None])[:, 0]
    half_axes = np.column_stack([poses.widths[likelier], poses.lengths[likelier]]) / 2
    is_same = is_uncertain[other] & (length_of(offsets / half_axes) < _MERGE_RADIUS)
    if not is_same.any():
        return found
    logits = found.logits.copy()
    np.logaddexp.at(logits, likelier[is_same], found.logits[other[is_same]])
    return ScoredObjects(found.traces, logits)[np.setdiff1d(np.arange(len(logits)), other[is_same])]


def _length_of_lone_heads(weights: Weights, channels: Channels, found: ScoredObjects) -> list[float]:
    """Suggest the length of one or two clear heads, if the search may have taken their tails for small ones."""
    if found.clear_evidence > _MAX_FRAGMENT_EVIDENCE or not (found.logits > 0).any():
        return []
    length = largest_clear_length(weights[DETECTOR_JOB], channels)
    typical = np.median(found.traces.poses.lengths[found.logits > 0])
    return [length] if length and length > _MIN_LONE_RATIO * typical else []


def _find_with_prior(weights: Weights, channels: Channels, head_length: float) -> ScoredObjects:
    """Search a sparse field at an expected length, and penalise other sizes, since it has no heads to compare with."""
    found = find_once(weights, channels, head_length)
    z_scores = np.log(found.traces.poses.lengths / head_length) / _LENGTH_SD
    return ScoredObjects(found.traces, found.logits - np.minimum(np.square(z_scores) / 2, _MAX_LENGTH_PENALTY))


def find_in_best_polarity(
    weights: Weights, channels: Channels, head_length: float | None
) -> tuple[ScoredObjects, bool]:
    """Also search the inverted image if much is uncertain, and return whether that did better.

    The networks handle some optics better in one polarity.
    """
    found = find_once(weights, channels, head_length)
    if found.expected_errors < max(_MIN_EXPECTED_ERRORS, _MIN_ERROR_FRACTION * np.count_nonzero(found.logits > 0)):
        return found, False
    inverted = find_once(weights, channels.negative(), head_length)
    return (inverted, True) if inverted.evidence > max(found.evidence, _MIN_INVERTED_EVIDENCE) else (found, False)


def find_in_crop(weights: Weights, channels: Channels, head_length: float | None) -> Traces:
    """Return the trace of the most head-like object near the middle of a crop. Even an empty crop gives one.

    `weights` names the detector and the outline network. Without a `head_length` in pixels, several sizes are tried.
    """
    side = min(channels.shape)
    middle = (np.array(channels.shape) - 1) / 2

    def off_centre_cost(centres: Floats) -> Floats:
        return np.square(length_of(centres - middle) / (_OFF_CENTRE_SCALE * side))

    steps = [head_length / BEST_LENGTH] if head_length else [side / reduced for reduced in _CROP_SIDES]
    found = Detections.joined([detect_at(weights[DETECTOR_JOB], channels, step, _MIN_CROP_SCORE) for step in steps])
    found = found.suppress_overlaps(_MAX_CROP_OVERLAP)
    best_first = np.argsort(off_centre_cost(found.centres) - found.logits)
    # In case the detector finds nothing, also start from a horizontal head in the middle.
    guess = Detections(
        centres=middle[None],
        sizes=np.array([head_length or side * _GUESS_LENGTH]),
        logits=np.array([_GUESS_LOGIT]),
        extras=np.array([[0.0, 1.0, 0.0, 1.0]]),
    )
    candidates = Detections.joined([found[best_first[:_CROP_CANDIDATES]], guess])
    traces = trace_quickly(weights[OUTLINE_JOB], channels, detections_to_poses(candidates))
    scores = (traces.head + candidates.logits) / 2 - off_centre_cost(traces.poses.centres)
    return trace_precisely(weights[OUTLINE_JOB], channels, traces.poses[scores.argmax(axis=0, keepdims=True)])


def is_blank(crop: Floats) -> bool:
    """Test whether a (height, width) crop shows only noise and shading, with no blob in its middle."""
    side = min(crop.shape)
    smooth = blur(crop, max(1.0, side * _NOISE_BLUR))
    blobs = smooth - blur(smooth, side * _SHADING_BLUR)
    middle = slice(side // 6, -side // 6)
    noise = (crop - smooth).std()
    return bool(np.abs(blobs[middle, middle]).max() <= noise + _MIN_BLOB * np.abs(crop).max())


def assign_status(found: ScoredObjects, contrast: Floats, is_at_border: Booleans, settings: SpermSettings) -> Texts:
    """Return each object's status: `SCORED`, a reason for exclusion, or `NO_OBJECT`.

    Only the rescorer and the `polarity` setting decide whether an object is a head. `contrast` comes from
    `measure_surroundings`, and all arrays are (objects,).
    """
    traces = found.traces
    is_head = found.logits > 0
    if settings.polarity != "auto":
        is_head &= (contrast > 0) == (settings.polarity == "dark")

    # Later reasons override earlier ones.
    status = np.full(len(traces), SCORED, dtype=object)
    status[traces.blur > MAX_BLUR] = BLURRED
    status[traces.overlap > 0] = OVERLAP
    # The paper's rule, but a small head with a tail is a finding, so it stays.
    is_small = is_too_small(traces.poses.lengths * traces.poses.widths, is_head, settings.min_area)
    status[is_small & (traces.tail < 0)] = SMALL
    # These two apply to the whole field. Head by head, they would exclude just the small or misshapen ones.
    if is_head.any() and np.median(traces.poses.lengths[is_head]) < MIN_SCORED_LENGTH:
        status[:] = UNRESOLVED
    elif is_head.any() and np.median(traces.hooked[is_head]) > _MIN_HOOKED_LOGIT:
        status[:] = HOOKED
    status[is_at_border] = BORDER
    status[~is_head] = DEBRIS
    status[found.probabilities < _MIN_PROBABILITY] = NO_OBJECT
    return status


def find_grazed(found: ScoredObjects, intruder: Floats) -> Booleans:
    """Test which (objects,) have a high-contrast tail or dirt at their rim, by `measure_surroundings`' `intruder`."""
    return (found.traces.overlap > _MIN_GRAZED_LOGIT) & (intruder > _MAX_INTRUDER)
