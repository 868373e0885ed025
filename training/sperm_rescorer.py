"""Examples, layers and loss for the rescorer, the network that decides which of a field's objects are heads."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from networks import Batch, cross_entropy
from scipy.optimize import linear_sum_assignment
from sperm_fields import INVERTED_FRACTION, Field
from torch import Tensor, nn

from napari_gametes.learning.detector import Detections
from napari_gametes.learning.weights import weights_in_use
from napari_gametes.sperm.classify.model import JOBS
from napari_gametes.sperm.segment.find import propose
from napari_gametes.sperm.segment.outline import Traces
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.sperm.segment.rescore import FEATURES, compute_features, initial_logits
from napari_gametes.vision.arrays import Booleans, Floats
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.geometry import length_of
from napari_gametes.vision.pyramid import Pyramid
from napari_gametes.vision.randomness import Rng, log_uniform, pick

# Set by hand.
BATCH = 512  # objects
WIDTH = 48
MAX_DISTANCE = 0.4  # head lengths, between a true head's centre and that of its detection
MAX_SIZE_RATIO = 2.0  # between their lengths
PERTURBED_COPIES = 2  # of each field
MAX_IMPOSTORS = 0.6  # per head
IMPOSTOR_FREQUENCIES = {"faint": 0.55, "reversed": 0.2, "small": 0.25}
EASY_LOGIT = 3.5  # the detector's median logit for the heads of an easy field
MAX_ERROR = 6.0  # logits
FIELD_BIAS = (-0.4, 0.9)  # the mean and the SD of the bias that is added to all of a field's logits
OBJECT_NOISE = 0.7  # the SD of the noise that is added to each logit
_NO_MATCH = 1e6


@dataclass(frozen=True)
class Proposals:
    """The objects proposed in one field of this `shape`, and an (objects,) bool array that marks the true heads."""

    detections: Detections
    traces: Traces
    shape: tuple[int, int]
    is_head: Booleans


def layers() -> nn.Module:
    """Make the network, from (examples, 1, 1, features) to one logit each."""
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(FEATURES, WIDTH),
        nn.Softplus(),
        nn.Linear(WIDTH, WIDTH),
        nn.Softplus(),
        nn.Linear(WIDTH, 1),
    )


def loss(outputs: Tensor, is_head: Tensor) -> Tensor:
    """Return the negative log-likelihood of (examples, 1) logits, which makes them calibrated."""
    return cross_entropy(outputs[:, 0], is_head).mean()


def batches(rng: Rng, fields: Iterable[Field]) -> Iterator[Batch]:
    """Yield endless batches of the features of the current networks' proposals in these fields, and their labels."""
    proposed = [_propose(rng, field) for field in fields]
    return _augmented_batches(rng, [field for field in proposed if len(field.traces)])


def _augmented_batches(rng: Rng, proposed: list[Proposals]) -> Iterator[Batch]:
    """Sample from each field as it is, and from copies that mimic networks facing unfamiliar optics."""
    fields = proposed + [_perturb(rng, field) for field in proposed for _ in range(PERTURBED_COPIES)]
    fields += [_mislead_outline_network(rng, field) for field in proposed if _is_easy(field)]
    features = np.concatenate([_compute_features(rng, field) for field in fields])
    is_head = np.concatenate([field.is_head for field in fields])
    while True:
        chosen = rng.integers(len(is_head), size=BATCH)
        yield features[chosen, None], is_head[chosen]


def _match_to_heads(found: Poses, heads: Poses) -> Booleans:
    """Match objects to true heads one to one, and return which of the (objects,) have a match."""
    distances = length_of(found.centres[:, None] - heads.centres) / heads.lengths
    is_possible = (distances < MAX_DISTANCE) & (
        np.abs(np.log(found.lengths[:, None] / heads.lengths)) < np.log(MAX_SIZE_RATIO)
    )
    objects, matches = linear_sum_assignment(np.where(is_possible, distances, _NO_MATCH))
    is_head = np.zeros(len(found), dtype=bool)
    is_head[objects] = is_possible[objects, matches]
    return is_head


def _propose(rng: Rng, field: Field) -> Proposals:
    """Search a field as an analysis does, including its choice of scale."""
    sign = -1 if rng.random() < INVERTED_FRACTION else 1
    pyramids = tuple(Pyramid(sign * image.astype(np.float32)) for image in field.channels)
    channels = Channels(pyramids[0], pyramids)
    detections, traces = propose(weights_in_use(JOBS), channels, head_length=None)
    return Proposals(detections, traces, channels.shape, _match_to_heads(traces.poses, field.poses))


def _compute_features(rng: Rng, field: Proposals) -> Floats:
    """Return the features of a first round, or of a second round after a first that was mostly right."""
    logits = initial_logits(field.detections, field.traces)
    if rng.random() < 0.5:
        logits = logits + rng.uniform(0, 1.5) * (np.where(field.is_head, 1, -1) + rng.normal(0, 1, len(logits)))
    return compute_features(field.detections, field.traces, field.shape, logits)


def _is_easy(field: Proposals) -> bool:
    return bool(field.is_head.sum() > 3 and np.median(field.detections.logits[field.is_head]) > EASY_LOGIT)


def _mislead_outline_network(rng: Rng, field: Proposals) -> Proposals:
    """Raise the outline network's logits for debris, which its narrow view can mistake, in an easy field."""
    traces = field.traces[np.arange(len(field.traces))]
    errors = np.where(field.is_head, 0, rng.uniform(0, MAX_ERROR, len(traces)))
    return replace(field, traces=replace(traces, head=traces.head + errors, tail=traces.tail + errors))


def _perturb(rng: Rng, field: Proposals) -> Proposals:
    """Make the detector and the outline network as fallible as they are on a new microscope.

    In simulation they are seldom wrong, so the rescorer would learn just to follow them. Here their logits are biased
    for a whole field, and they accept impostors: copies of heads that are much fainter, smaller or inverted.
    """
    count = len(field.is_head)
    heads = np.flatnonzero(field.is_head)
    impostors = rng.choice(heads, int(rng.uniform(0, MAX_IMPOSTORS) * len(heads))) if len(heads) > 3 else heads[:0]
    rows = np.concatenate([np.arange(count), impostors])
    detections = field.detections[rows]
    traces = field.traces[rows]
    for row in range(count, len(rows)):
        moved = rng.uniform(0, field.shape) - traces.poses.centres[row]
        traces.poses.centres[row] += moved
        detections.centres[row] += moved
        kind = pick(rng, IMPOSTOR_FREQUENCIES)
        if kind == "faint":
            traces.thumbnails[row] *= log_uniform(rng, 0.12, 0.45)
        elif kind == "reversed":
            traces.thumbnails[row] *= -log_uniform(rng, 0.2, 1)
        else:
            scale = rng.uniform(0.4, 0.7)
            traces.thumbnails[row] *= log_uniform(rng, 0.3, 1)
            for sizes in (traces.poses.lengths, traces.poses.widths, detections.sizes):
                sizes[row] *= scale
        penalty = rng.uniform(0, 2.5)
        detections.logits[row] -= penalty
        traces.head[row] -= penalty
        traces.tail[row] -= penalty + rng.uniform(0, 2)
    for logits in (detections.logits, traces.head):
        logits += rng.normal(*FIELD_BIAS) + rng.normal(0, OBJECT_NOISE, len(rows))
    return Proposals(detections, traces, field.shape, np.concatenate([field.is_head, np.zeros(len(impostors), bool)]))
