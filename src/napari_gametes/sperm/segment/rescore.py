"""Rescore the objects of a field, to give each its probability of being a head.

The detector and the outline network see each object alone, and cannot know whether a dark oval is a head under these
optics or dirt. The rest of the field helps, because its heads resemble each other. So a small network combines their
outputs with a comparison of the object against the field's clearest heads. It is fitted by maximum likelihood, so its
probabilities are calibrated in simulation.
"""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from napari_gametes.learning.detector import Detections
from napari_gametes.learning.network import run_network
from napari_gametes.sperm.segment.outline import Traces
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import length_of

RESCORER_JOB = "sperm-judge"  # the rescorer's name in weights.toml and in stored results
FEATURES = 32

# The rescorer was trained on features that were computed with these constants. All are set by hand.
_LOGIT_RANGE = 8.0
_LOGIT_UNIT = 4.0  # brings a logit to about the range of the other features
_WEIGHT_POWER = 3  # an object's probability to this power is its weight in the field's means
_MAX_HEADS = 15  # more clear heads than this add no information about a field
_LENGTH_RANGE = (5, 30)  # pixels; a longer head shows no more detail in its view
_MAX_DISTANCE = 1.5  # head lengths, from a neighbour or the border
_MIN_SD = 0.08  # of a trait among a field's heads
_MAX_Z_SCORE = 5.0
_MAX_LOG_RATIO = 2.5
_EPSILON = 1e-12


def head_logits(network: str, detections: Detections, traces: Traces, shape: tuple[int, int]) -> Floats:
    """Return the (objects,) logits that a field's objects are heads, from the rescorer with these weights."""
    if not len(traces):
        return np.zeros(0)

    initial = initial_logits(detections, traces)
    fixed_features = np.column_stack(
        [*_object_features(detections, traces), *_neighbour_features(traces, initial, shape)]
    )

    def rescore(logits: Floats) -> Floats:
        all_features = np.column_stack([fixed_features, *_field_features(traces, initial, logits)])
        return run_network(network, all_features[:, None])[:, 0].astype(float)

    # The second round knows better which objects are clear heads, but can reinforce an error. So both are averaged.
    first_round = rescore(initial)
    return (first_round + rescore(first_round)) / 2


def initial_logits(detections: Detections, traces: Traces) -> Floats:
    """Return the (objects,) mean logits of the two networks that see each object alone."""
    return (detections.logits + traces.head) / 2


def compute_features(detections: Detections, traces: Traces, shape: tuple[int, int], logits: Floats) -> Floats:
    """Return (objects, FEATURES) features of each object by itself, among its neighbours and against its field.

    The field has this `shape` and at least one object. The (objects,) `logits` are the current estimate of which are
    heads, and weight the objects with which the others are compared.
    """
    initial = initial_logits(detections, traces)
    columns = [
        *_object_features(detections, traces),
        *_neighbour_features(traces, initial, shape),
        *_field_features(traces, initial, logits),
    ]
    return np.column_stack(columns)


def _object_features(detections: Detections, traces: Traces) -> list[Floats]:
    poses = traces.poses
    return [
        *map(_scale_logits, (detections.logits, traces.head, traces.tail, traces.overlap)),
        np.log(traces.blur),
        np.log(np.clip(poses.lengths, *_LENGTH_RANGE)),
        np.log(poses.lengths / poses.widths),
        # For a real head, the two networks agree on the position, size and direction.
        length_of(poses.centres - detections.centres) / detections.sizes,
        np.log(poses.lengths / detections.sizes),
        length_of(detections.extras[:, :2]),
    ]


def _neighbour_features(traces: Traces, logits: Floats, shape: tuple[int, int]) -> list[Floats]:
    """Describe the distance to the border, and to the nearest object, which may be the same head or its midpiece."""
    poses = traces.poses
    to_border = np.minimum(poses.centres, np.array(shape) - 1 - poses.centres).min(axis=1)
    distances, neighbours = KDTree(poses.centres).query(poses.centres, k=2)
    neighbours = np.minimum(neighbours[:, 1], len(traces) - 1)  # a lone object has none, at an infinite distance
    nearness = _MAX_DISTANCE - np.minimum(
        distances[:, 1] / np.maximum(poses.lengths, poses.lengths[neighbours]), _MAX_DISTANCE
    )
    return [
        np.minimum(to_border / poses.lengths, _MAX_DISTANCE),
        nearness,
        nearness * _scale_logits(logits[neighbours] - logits),
    ]


def _field_features(traces: Traces, initial: Floats, logits: Floats) -> list[Floats]:
    """Compare each object with the others in its field, weighted by how clearly each of those is a head."""
    probabilities = expit(logits)
    weights = probabilities**_WEIGHT_POWER
    weight_of_others = np.maximum(weights.sum() - weights, 0)

    def mean_of_others(values: Floats) -> Floats:
        """Take the weighted mean of (objects, traits) values, leaving each object's own out."""
        weighted = values * weights[:, None]
        return (weighted.sum(axis=0) - weighted) / (weight_of_others[:, None] + _EPSILON)

    glimpses = traces.thumbnails.reshape(len(traces), -1)
    contrasts = np.linalg.norm(glimpses, axis=1) + _EPSILON
    textures = glimpses / contrasts[:, None]
    mean_textures = mean_of_others(textures)
    similarity = np.vecdot(textures, mean_textures) / (np.linalg.norm(mean_textures, axis=1) + _EPSILON)

    poses = traces.poses
    log_traits = np.log([contrasts, poses.lengths, poses.widths, traces.blur]).T
    traits = np.column_stack([log_traits, similarity, _scale_logits(traces.tail), _scale_logits(initial)])
    means = mean_of_others(traits)
    sds = np.sqrt(np.maximum(mean_of_others(np.square(traits)) - np.square(means), 0) + _MIN_SD**2)
    z_scores = np.clip((traits - means) / sds, -_MAX_Z_SCORE, _MAX_Z_SCORE) / 2

    # A head of another dye may be far fainter than the rest, as dead ones are among live ones.
    hues = _hue_vectors(traces.thumbnails)
    hue_distances = length_of(hues - mean_of_others(hues))

    # Without a clear head to compare with, all comparisons fade to 0.
    confidence = weight_of_others / (weight_of_others + 0.5)
    count = log_traits.shape[1]
    ratios = np.clip(log_traits - means[:, :count], -_MAX_LOG_RATIO, _MAX_LOG_RATIO)
    comparisons = np.column_stack([z_scores, ratios, similarity, means[:, count:], hue_distances]) * confidence[:, None]
    return [
        *comparisons.T,
        np.log1p(np.minimum(weight_of_others, _MAX_HEADS)),
        weight_of_others / (probabilities.sum() - probabilities + 1),  # how clean the field is
        weight_of_others / len(traces),
    ]


def _hue_vectors(glimpses: Floats) -> Floats:
    """Return each object's colour as an (objects, 2) vector, independent of contrast and polarity. It is 0 in grey."""
    if glimpses.shape[1] == 1:
        return np.zeros((len(glimpses), 2))
    first = np.vecdot(glimpses[:, 0], glimpses[:, 0])
    second = np.vecdot(glimpses[:, 1], glimpses[:, 1])
    shared = np.vecdot(glimpses[:, 0], glimpses[:, 1])
    return np.column_stack([first - second, 2 * shared]) / (first + second + _EPSILON)[:, None]


def _scale_logits(logits: Floats) -> Floats:
    return np.clip(logits, -_LOGIT_RANGE, _LOGIT_RANGE) / _LOGIT_UNIT
