"""Examples and losses for the networks that find and trace sperm heads."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from detection import detection_example
from networks import Batch, cross_entropy, weighted_mean
from torch import Tensor

from napari_gametes.learning.detector import detect
from napari_gametes.learning.weights import in_use
from napari_gametes.sperm.segment.find import poses_of
from napari_gametes.sperm.segment.outline import RAY_ENDS, RAYS, network_views
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.sperm.simulate.field import varied_sperm_field
from napari_gametes.vision.geometry import angle_of, length_of, ray_angles, unit
from napari_gametes.vision.pyramid import Pyramid
from napari_gametes.vision.randomness import log_uniform


@dataclass
class Field:
    """`traits` are each head's overlap, tail and log blur."""

    image: np.ndarray
    head_length: float
    poses: Poses
    outlines: np.ndarray
    traits: np.ndarray


def simulate_field(seed: int) -> Field:
    field = varied_sperm_field(seed)
    heads = field.heads
    outlines = np.array([head.outline[::2] for head in heads], np.float32).reshape(-1, 48, 2)
    poses = Poses.of(outlines, np.array([head.direction for head in heads]))
    # The share of each outline that lies inside another head's ellipse.
    local = poses.to_head(outlines.reshape(1, -1, 2)) / np.stack([poses.widths, poses.lengths], -1)[:, None] * 2
    covered = (length_of(local) < 0.95).reshape(len(heads), len(heads), 48) & ~np.eye(len(heads), dtype=bool)[..., None]
    overlap = np.clip(covered.any(0).mean(-1) / 0.16, 0, 1)
    blur = [np.log(np.linalg.norm([head.defocus, head.smear / 4, 0.6]) / head.length) for head in heads]
    traits = np.column_stack(
        [overlap, [head.has_tail and abs(field.look.tail_contrast) > 0.02 for head in heads], blur]
    )
    return Field(field.image, field.look.head_length, poses, outlines, traits)


def detector_batches(rng: np.random.Generator, fields: list[Field]) -> Iterator[Batch]:
    while True:
        examples = []
        for index in rng.integers(len(fields), size=24):
            field, chance = fields[index], rng.random()
            low, high = (
                (3, 5) if chance < 0.04 else (30, 60) if chance < 0.08 else (6, 25) if chance < 0.35 else (11, 19)
            )
            turn = field.poses.directions
            extras = np.column_stack([unit(turn), unit(2 * turn)])
            step = field.head_length / log_uniform(rng, low, high)
            examples.append(
                detection_example(rng, field.image, step, field.poses.centres, field.poses.lengths, extras, (5.5, 32))
            )
        yield tuple(np.array(part) for part in zip(*examples, strict=True))


def mine_decoys(rng: np.random.Generator, field: Field) -> Poses:
    """Hard negatives: what the detector takes for a head, however faintly, where there is none."""
    step = field.head_length / log_uniform(rng, 10, 28)
    found = detect(in_use("sperm-detector"), Pyramid(field.image.astype(np.float32)), step, 0.03).distinct(0.3)
    clear = (length_of(found.centres[:, None] - field.poses.centres) > 0.42 * field.poses.lengths).all(1)
    return poses_of(found[clear][:12])


def outline_batches(rng: np.random.Generator, fields: list[Field]) -> Iterator[Batch]:
    decoys = [mine_decoys(rng, field) for field in fields]
    while True:
        pool = [_outline_examples(rng, fields[index], decoys[index]) for index in rng.integers(len(fields), size=400)]
        views, targets = (np.concatenate(part) for part in zip(*pool, strict=True))
        order = rng.permutation(len(views))
        for start in range(0, len(order) - 127, 128):
            yield views[order[start : start + 128]], targets[order[start : start + 128]]


def _outline_examples(rng: np.random.Generator, field: Field, decoys: Poses) -> tuple[np.ndarray, np.ndarray]:
    """Heads as roughly as the detector places them, then what it mistakes for heads."""
    true, count, side = field.poses, len(field.poses), len(field.image)
    decoys = decoys[rng.permutation(len(decoys))[: count // 2 + 3]]
    total = count + len(decoys)
    roughness = rng.choice([0.4, 1, 2], total, p=[0.35, 0.5, 0.15])
    backwards = rng.random(total) < 0.2
    lengths = np.r_[true.lengths, decoys.lengths]
    centres = (
        np.concatenate([true.centres, decoys.centres])
        + rng.normal(0, 0.045, (total, 2)).clip(-0.07, 0.07)
        * (roughness * np.sqrt(lengths * np.r_[true.widths, decoys.widths]))[:, None]
    )
    directions = np.r_[true.directions, decoys.directions] + rng.normal(0, 0.2, total) * roughness + np.pi * backwards
    lengths = lengths * np.exp(rng.normal(0, 0.1, total) * roughness)
    poses = Poses(centres, directions, lengths, lengths)
    targets = np.zeros((total, RAYS + 5), np.float32)
    local = poses[np.arange(count)].to_head(field.outlines) / lengths[:count, None, None] / np.abs(RAY_ENDS).max(0)
    for target, angles, radii in zip(targets, angle_of(local), length_of(local), strict=False):
        target[:RAYS] = np.interp(ray_angles(RAYS), angles, radii, period=2 * np.pi) - 1
    targets[:count, RAYS:] = np.column_stack([np.ones(count), backwards[:count], field.traits])
    views = network_views(Pyramid(field.image.astype(np.float32)), poses)
    in_view = ((centres > 0) & (centres < side - 1)).all(1)
    if rng.random() < 0.5:
        views, targets[:, :RAYS] = views[:, ::-1], targets[:, -np.arange(RAYS) % RAYS]
    return views[in_view], targets[in_view]


def outline_loss(said: Tensor, targets: Tensor) -> Tensor:
    head = targets[:, RAYS]
    edge = (said[:, :RAYS] - targets[:, :RAYS]).abs().mean(1)
    traits = (
        cross_entropy(said[:, RAYS + 1 : -1], targets[:, RAYS + 1 : -1]).sum(1) + (said[:, -1] - targets[:, -1]).abs()
    )
    is_head_with_tail = cross_entropy(said[:, RAYS], head) + 0.4 * cross_entropy(said[:, -2], targets[:, -2]) * (
        1 - head
    )
    return is_head_with_tail.mean() + weighted_mean(20 * edge + 0.4 * traits, head)
