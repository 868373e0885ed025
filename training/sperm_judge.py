"""Examples, layers and loss for the network that decides which of a field's objects are heads."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from networks import Batch, cross_entropy
from scipy.optimize import linear_sum_assignment
from sperm_fields import NEGATIVE_SHARE, Field
from torch import Tensor, nn

from napari_gametes.learning.detector import Detections
from napari_gametes.learning.weights import weights_in_use
from napari_gametes.sperm.classify.model import JOBS
from napari_gametes.sperm.segment.find import propose
from napari_gametes.sperm.segment.judge import FEATURES, features, first_logits
from napari_gametes.sperm.segment.outline import Traces
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.vision.arrays import Booleans, Floats
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.geometry import length_of
from napari_gametes.vision.pyramid import Pyramid
from napari_gametes.vision.randomness import Rng, log_uniform, pick

# Set by hand.
BATCH = 512  # objects
WIDTH = 48
SAME_PLACE = 0.4  # head lengths, between a head's centre and that of the object that is it
SAME_SIZE = 2.0  # the ratio of their lengths, at most
STRANGE_COPIES = 2  # of each field
MOST_IMPOSTORS = 0.6  # for each head
IMPOSTOR_SHARES = {"faint": 0.55, "reversed": 0.2, "small": 0.25}
EASY_LOGIT = 3.5  # the detector's, for a field's usual head
MOST_MISTAKE = 6.0  # logits
FIELD_BIAS = (-0.4, 0.9)  # the mean and the SD of what is added to a field's logits
OBJECT_NOISE = 0.7  # the SD of what is added to each
_NO_MATCH = 1e6


@dataclass(frozen=True)
class Proposed:
    """The objects of one field of this `shape`, and an (objects,) bool array of which are heads."""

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
    """Score (examples, 1) logits by their likelihood, which is what makes them calibrated."""
    return cross_entropy(outputs[:, 0], is_head).mean()


def batches(rng: Rng, fields: Iterable[Field]) -> Iterator[Batch]:
    """Give without end the features of what the current networks propose in some fields, and which are heads."""
    proposed = [_proposed(rng, field) for field in fields]
    return batches_from(rng, [field for field in proposed if len(field.traces)])


def batches_from(rng: Rng, proposed: list[Proposed]) -> Iterator[Batch]:
    """Show each field as it is, and as it might come from networks that have not seen its like."""
    fields = proposed + [_less_at_home(rng, field) for field in proposed for _ in range(STRANGE_COPIES)]
    fields += [_half_fooled(rng, field) for field in proposed if _is_easy(field)]
    described = np.concatenate([_described(rng, field) for field in fields])
    is_head = np.concatenate([field.is_head for field in fields])
    while True:
        chosen = rng.integers(len(is_head), size=BATCH)
        yield described[chosen, None], is_head[chosen]


def are_heads(found: Poses, heads: Poses) -> Booleans:
    """Match objects to true heads, one to one, and say which of the (objects,) have one."""
    distances = length_of(found.centres[:, None] - heads.centres) / heads.lengths
    is_possible = (distances < SAME_PLACE) & (
        np.abs(np.log(found.lengths[:, None] / heads.lengths)) < np.log(SAME_SIZE)
    )
    objects, matches = linear_sum_assignment(np.where(is_possible, distances, _NO_MATCH))
    is_head = np.zeros(len(found), dtype=bool)
    is_head[objects] = is_possible[objects, matches]
    return is_head


def _proposed(rng: Rng, field: Field) -> Proposed:
    """Search a field as an analysis does, at whatever scale that takes for the best."""
    sign = -1 if rng.random() < NEGATIVE_SHARE else 1
    pyramids = tuple(Pyramid(sign * image.astype(np.float32)) for image in field.channels)
    channels = Channels(pyramids[0], pyramids)
    detections, traces = propose(weights_in_use(JOBS), channels, head_length=None)
    return Proposed(detections, traces, channels.shape, are_heads(traces.poses, field.poses))


def _described(rng: Rng, field: Proposed) -> Floats:
    """Give the features of a first round, or of a second one after a first that was mostly right."""
    logits = first_logits(field.detections, field.traces)
    if rng.random() < 0.5:
        logits = logits + rng.uniform(0, 1.5) * (np.where(field.is_head, 1, -1) + rng.normal(0, 1, len(logits)))
    return features(field.detections, field.traces, field.shape, logits)


def _is_easy(field: Proposed) -> bool:
    return bool(field.is_head.sum() > 3 and np.median(field.detections.logits[field.is_head]) > EASY_LOGIT)


def _half_fooled(rng: Rng, field: Proposed) -> Proposed:
    """Let the outline network, whose view is narrow, be taken in where the detector is sure of all real heads."""
    traces = field.traces[np.arange(len(field.traces))]
    mistakes = np.where(field.is_head, 0, rng.uniform(0, MOST_MISTAKE, len(traces)))
    return replace(field, traces=replace(traces, head=traces.head + mistakes, tail=traces.tail + mistakes))


def _less_at_home(rng: Rng, field: Proposed) -> Proposed:
    """Make the first two networks as fallible as they are on a new microscope.

    In simulation they are seldom wrong, so the judge would learn just to follow them. Here they are less sure or
    surer of a whole field, and are taken in by copies of heads that are much fainter, smaller or reversed.
    """
    count = len(field.is_head)
    heads = np.flatnonzero(field.is_head)
    impostors = rng.choice(heads, int(rng.uniform(0, MOST_IMPOSTORS) * len(heads))) if len(heads) > 3 else heads[:0]
    rows = np.concatenate([np.arange(count), impostors])
    detections = field.detections[rows]
    traces = field.traces[rows]
    for row in range(count, len(rows)):
        moved = rng.uniform(0, field.shape) - traces.poses.centres[row]
        traces.poses.centres[row] += moved
        detections.centres[row] += moved
        kind = pick(rng, IMPOSTOR_SHARES)
        if kind == "faint":
            traces.glimpses[row] *= log_uniform(rng, 0.12, 0.45)
        elif kind == "reversed":
            traces.glimpses[row] *= -log_uniform(rng, 0.2, 1)
        else:
            scale = rng.uniform(0.4, 0.7)
            traces.glimpses[row] *= log_uniform(rng, 0.3, 1)
            for sizes in (traces.poses.lengths, traces.poses.widths, detections.sizes):
                sizes[row] *= scale
        doubt = rng.uniform(0, 2.5)
        detections.logits[row] -= doubt
        traces.head[row] -= doubt
        traces.tail[row] -= doubt + rng.uniform(0, 2)
    for logits in (detections.logits, traces.head):
        logits += rng.normal(*FIELD_BIAS) + rng.normal(0, OBJECT_NOISE, len(rows))
    return Proposed(detections, traces, field.shape, np.concatenate([field.is_head, np.zeros(len(impostors), bool)]))
