"""Give each object of a field its odds of being a head.

The detector and the outline network see an object alone, and cannot know whether a dark oval is a head under these
optics or dirt. Its field can: the heads in it look alike. So a small network weighs their answers against how the
object compares with the field's plainest heads. It is fitted by likelihood, so its odds are calibrated in simulation.
"""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from napari_gametes.learning.detector import Detections
from napari_gametes.learning.network import run_network
from napari_gametes.sperm.segment.outline import Traces
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import length_of

JUDGE_JOB = "sperm-judge"
FEATURES = 32

# The judge learned from features that were made with these numbers. All are set by hand.
_LOGIT_RANGE = 8.0
_LOGIT_UNIT = 4.0  # brings a logit to about the range of the other features
_PLAIN_POWER = 3  # of an object's probability, for its say on what the field's heads are like
_MOST_HEADS = 15  # beyond so many plain heads, a field is no better known
_LENGTH_RANGE = (5, 30)  # pixels; longer heads show no more in a view
_FAR = 1.5  # head lengths, from a neighbour or the border
_LEAST_SPREAD = 0.08  # of a trait among a field's heads
_MOST_SPREADS = 5.0
_MOST_LOG_RATIO = 2.5
_TINY = 1e-12


def head_logits(judge: str, detections: Detections, traces: Traces, shape: tuple[int, int]) -> Floats:
    """Give the (objects,) logits that a field's objects are heads, by the weights named `judge`. See `features`."""
    if not len(traces):
        return np.zeros(0)

    alone = first_logits(detections, traces)
    in_both_rounds = np.column_stack([*_by_itself(detections, traces), *_among_neighbours(traces, alone, shape)])

    def judged(logits: Floats) -> Floats:
        described = np.column_stack([in_both_rounds, *_against_field(traces, alone, logits)])
        return run_network(judge, described[:, None])[:, 0].astype(float)

    # The second round knows better which the plain heads are, but can talk itself into an error. Each gets half.
    first_round = judged(alone)
    return (first_round + judged(first_round)) / 2


def first_logits(detections: Detections, traces: Traces) -> Floats:
    """Give the (objects,) logits of the two networks that see each object alone."""
    return (detections.logits + traces.head) / 2


def features(detections: Detections, traces: Traces, shape: tuple[int, int], logits: Floats) -> Floats:
    """Describe each object by itself, among its neighbours, and against its field.

    Parameters
    ----------
    detections : Detections
        Of one field, and at least one.
    traces : Traces
        One for each.
    shape : tuple of int
        The field's height and width.
    logits : (objects,) float array
        That each is a head, as far as is known. They say which objects the others are compared with.

    Returns
    -------
    (objects, features) float array
    """
    alone = first_logits(detections, traces)
    columns = [
        *_by_itself(detections, traces),
        *_among_neighbours(traces, alone, shape),
        *_against_field(traces, alone, logits),
    ]
    return np.column_stack(columns)


def _by_itself(detections: Detections, traces: Traces) -> list[Floats]:
    poses = traces.poses
    return [
        *map(_scaled, (detections.logits, traces.head, traces.tail, traces.overlap)),
        np.log(traces.blur),
        np.log(np.clip(poses.lengths, *_LENGTH_RANGE)),
        np.log(poses.lengths / poses.widths),
        # The two networks agree on a head's place, size and direction.
        length_of(poses.centres - detections.centres) / detections.sizes,
        np.log(poses.lengths / detections.sizes),
        length_of(detections.extras[:, :2]),
    ]


def _among_neighbours(traces: Traces, logits: Floats, shape: tuple[int, int]) -> list[Floats]:
    """Say how near the next object is, which may be the same head or its midpiece, and how near the border is."""
    poses = traces.poses
    to_border = np.minimum(poses.centres, np.array(shape) - 1 - poses.centres).min(axis=1)
    distances, neighbours = KDTree(poses.centres).query(poses.centres, k=2)
    neighbours = np.minimum(neighbours[:, 1], len(traces) - 1)  # a lone object has none, at an infinite distance
    nearness = _FAR - np.minimum(distances[:, 1] / np.maximum(poses.lengths, poses.lengths[neighbours]), _FAR)
    return [np.minimum(to_border / poses.lengths, _FAR), nearness, nearness * _scaled(logits[neighbours] - logits)]


def _against_field(traces: Traces, alone: Floats, logits: Floats) -> list[Floats]:
    """Compare each object with the other objects of its field, each of which counts by how plainly it is a head."""
    probabilities = expit(logits)
    weights = probabilities**_PLAIN_POWER
    weight_of_others = np.maximum(weights.sum() - weights, 0)

    def mean_of_others(values: Floats) -> Floats:
        """Take the weighted mean of (objects, traits) values, leaving each object's own out."""
        weighted = values * weights[:, None]
        return (weighted.sum(axis=0) - weighted) / (weight_of_others[:, None] + _TINY)

    glimpses = traces.glimpses.reshape(len(traces), -1)
    strengths = np.linalg.norm(glimpses, axis=1) + _TINY
    looks = glimpses / strengths[:, None]
    usual_looks = mean_of_others(looks)
    likeness = np.vecdot(looks, usual_looks) / (np.linalg.norm(usual_looks, axis=1) + _TINY)

    poses = traces.poses
    unlike_units = np.log([strengths, poses.lengths, poses.widths, traces.blur]).T
    traits = np.column_stack([unlike_units, likeness, _scaled(traces.tail), _scaled(alone)])
    usual = mean_of_others(traits)
    spread = np.sqrt(np.maximum(mean_of_others(np.square(traits)) - np.square(usual), 0) + _LEAST_SPREAD**2)
    departures = np.clip((traits - usual) / spread, -_MOST_SPREADS, _MOST_SPREADS) / 2

    # A head of another dye may be far fainter than the rest, as dead ones are among live ones.
    hues = _hues(traces.glimpses)
    other_hue = length_of(hues - mean_of_others(hues))

    # With no plain head to go by, all comparisons fade to 0.
    trust = weight_of_others / (weight_of_others + 0.5)
    count = unlike_units.shape[1]
    ratios = np.clip(unlike_units - usual[:, :count], -_MOST_LOG_RATIO, _MOST_LOG_RATIO)
    comparisons = np.column_stack([departures, ratios, likeness, usual[:, count:], other_hue]) * trust[:, None]
    return [
        *comparisons.T,
        np.log1p(np.minimum(weight_of_others, _MOST_HEADS)),
        weight_of_others / (probabilities.sum() - probabilities + 1),  # how clean the field is
        weight_of_others / len(traces),
    ]


def _hues(glimpses: Floats) -> Floats:
    """Give each object's colour as an (objects, 2) vector, whatever its strength and polarity. It is 0 in grey."""
    if glimpses.shape[1] == 1:
        return np.zeros((len(glimpses), 2))
    first = np.vecdot(glimpses[:, 0], glimpses[:, 0])
    second = np.vecdot(glimpses[:, 1], glimpses[:, 1])
    shared = np.vecdot(glimpses[:, 0], glimpses[:, 1])
    return np.column_stack([first - second, 2 * shared]) / (first + second + _TINY)[:, None]


def _scaled(logits: Floats) -> Floats:
    return np.clip(logits, -_LOGIT_RANGE, _LOGIT_RANGE) / _LOGIT_UNIT
