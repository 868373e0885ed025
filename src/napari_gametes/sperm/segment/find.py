"""Find the heads in a field: the detector proposes objects, the outline network traces them, and the judge decides."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from napari_gametes.learning.detector import Detections
from napari_gametes.learning.weights import Weights, weights_in_use
from napari_gametes.sperm.segment.judge import JUDGE_JOB, head_logits
from napari_gametes.sperm.segment.outline import OUTLINE_JOB, Traces, trace_roughly
from napari_gametes.sperm.segment.search import DETECTOR_JOB, poses_of, search
from napari_gametes.vision.arrays import Array, Floats
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.geometry import length_of

FINDING_JOBS = (DETECTOR_JOB, OUTLINE_JOB, JUDGE_JOB)

# All are set by hand.
_SAME_HEAD = 0.55  # the overlap from which two traced objects are one
_WITHIN = 0.85  # half-axes of a head, from its centre
_MOST_EVIDENCE = 5.0  # logits, from one head
_PLAIN_FROM = 2.5  # a logit
_LEAST_DOUBT = 2.0  # objects
_DOUBTFUL_SHARE = 0.15  # of the heads
_PLAINLY_HEADS = 20.0  # logits of evidence; with less, a second look would only find more specks
_LENGTH_SD = 0.2  # of the logarithm of a head's length, about a borrowed one
_MOST_LENGTH_PENALTY = 2.0  # logits, so that a plain head of any size still passes
_OTHER_LENGTH_MARGIN = 1.5  # logits by which a less likely length must beat the likeliest
_OWN_SIZE_MARGIN = 4.0  # logits by which a thin field's own size must beat twice the evidence for a likely one


@dataclass(frozen=True)
class Found:
    """The objects of a field: their `traces`, and the (objects,) `logits` that each is a head."""

    traces: Traces
    logits: Floats

    def __getitem__(self, which: Array) -> "Found":
        """Pick objects by their rows, or by an (objects,) boolean array."""
        return Found(self.traces[which], self.logits[which])

    @property
    def probabilities(self) -> Floats:
        """(objects,) float array: that each is a head."""
        return expit(self.logits)

    @property
    def doubt(self) -> float:
        """How many of its objects are expected to be called wrongly."""
        return float(expit(-np.abs(self.logits)).sum())

    @property
    def evidence(self) -> float:
        """How plainly it holds heads."""
        return float(np.clip(self.logits, 0, _MOST_EVIDENCE).sum())

    @property
    def plain_evidence(self) -> float:
        """The same, without the many slight hints that specks give at too fine a scale."""
        return float(np.clip(self.logits - _PLAIN_FROM, 0, _MOST_EVIDENCE).sum())

    @property
    def plain_lengths(self) -> Floats:
        """(plain heads,) float array: in pixels."""
        return self.traces.poses.lengths[self.logits > _PLAIN_FROM]

    @property
    def plain_area(self) -> float:
        """About how many pixels its plain heads cover. Pieces of heads cover less than the heads, however many."""
        return float(np.square(self.plain_lengths).sum() / 2)


def find_in_field(
    channels: Channels, head_length: float | None, likely_lengths: Sequence[float] = (), weights: Weights | None = None
) -> Found:
    """Find every object that may be a head.

    Parameters
    ----------
    channels : Channels
        The picture.
    head_length : float or None
        In pixels. None to work it out from the picture.
    likely_lengths : sequence of float
        For a thin field, where specks can pass for small heads: the lengths that its sample suggests, likeliest first.
        The best of them is taken, unless the field plainly has heads of another size.
    weights : dict of str to str, optional
        Those of the `FINDING_JOBS`; by default the current ones.

    Returns
    -------
    Found
    """
    weights = weights or weights_in_use(FINDING_JOBS)
    own = _in_best_polarity(weights, channels, head_length)
    if head_length or not likely_lengths:
        return own
    likely, *others = (_expecting(weights, channels, length) for length in likely_lengths)
    for other in others:
        if other.plain_evidence > likely.plain_evidence + _OTHER_LENGTH_MARGIN:
            likely = other
    return own if own.plain_evidence > 2 * likely.plain_evidence + _OWN_SIZE_MARGIN else likely


def find_at(weights: Weights, channels: Channels, head_length: float | None) -> Found:
    """Search a picture once, as it is, and judge what is proposed. The arguments are as for `propose`."""
    detections, traces = propose(weights, channels, head_length)
    return _each_head_once(Found(traces, head_logits(weights[JUDGE_JOB], detections, traces, channels.shape)))


def propose(weights: Weights, channels: Channels, head_length: float | None) -> tuple[Detections, Traces]:
    """Detect and trace every object that may be a head, each once.

    Parameters
    ----------
    weights : dict of str to str
        Those of the detector and of the outline network, by job.
    channels : Channels
        The picture.
    head_length : float or None
        In pixels. None to work it out from the picture.

    Returns
    -------
    detections : Detections
    traces : Traces
        One for each.
    """
    detections = search(weights[DETECTOR_JOB], channels, head_length)
    traces = trace_roughly(weights[OUTLINE_JOB], channels, poses_of(detections))

    # Two detections may settle on the same head.
    poses = traces.poses
    traced = Detections(poses.centres, poses.lengths, detections.logits + traces.head / 2, np.arange(len(traces)))
    rows = traced.distinct(_SAME_HEAD).extras
    in_view = ((poses.centres[rows] > -0.5) & (poses.centres[rows] < np.array(channels.shape) - 0.5)).all(axis=1)
    return detections[rows[in_view]], traces[rows[in_view]]


def _each_head_once(found: Found) -> Found:
    """Merge a doubtful object into a likelier one at the same place: a crossing tail can split one head's odds."""
    is_doubtful = np.abs(found.logits) < _PLAIN_FROM
    if not is_doubtful.any():
        return found
    poses = found.traces.poses
    pairs = KDTree(poses.centres).query_pairs(_WITHIN * poses.lengths.max() / 2, output_type="ndarray")
    likelier, other = np.take_along_axis(pairs, np.argsort(-found.logits[pairs], axis=1), axis=1).T
    offsets = poses[likelier].to_head(poses.centres[other, None])[:, 0]
    half_axes = np.column_stack([poses.widths[likelier], poses.lengths[likelier]]) / 2
    is_same = is_doubtful[other] & (length_of(offsets / half_axes) < _WITHIN)
    if not is_same.any():
        return found
    logits = found.logits.copy()
    np.logaddexp.at(logits, likelier[is_same], found.logits[other[is_same]])
    return Found(found.traces, logits)[np.setdiff1d(np.arange(len(logits)), other[is_same])]


def _expecting(weights: Weights, channels: Channels, head_length: float) -> Found:
    """Search a thin field at a borrowed length, which stands in for the heads that it has none of to compare with."""
    found = find_at(weights, channels, head_length)
    departures = np.log(found.traces.poses.lengths / head_length) / _LENGTH_SD
    return Found(found.traces, found.logits - np.minimum(np.square(departures) / 2, _MOST_LENGTH_PENALTY))


def _in_best_polarity(weights: Weights, channels: Channels, head_length: float | None) -> Found:
    """Where much is doubtful, look at the negative too: the networks know some looks better than their opposites."""
    found = find_at(weights, channels, head_length)
    if found.doubt < max(_LEAST_DOUBT, _DOUBTFUL_SHARE * np.count_nonzero(found.logits > 0)):
        return found
    in_negative = find_at(weights, channels.negative(), head_length)
    return in_negative if in_negative.evidence > max(found.evidence, _PLAINLY_HEADS) else found
