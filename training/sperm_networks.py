"""Examples and losses for the networks that detect and trace sperm heads.

The ranges, the frequencies and the weights in the losses were set by hand.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from detection import TargetCells, detection_example
from networks import Batch, cross_entropy, stack_examples, weighted_mean
from sperm_fields import Field, as_two_channels
from torch import Tensor

from napari_gametes.learning.detector import Detections, detect
from napari_gametes.sperm.segment.outline import OUTPUTS, RAY_ENDS, RAYS, crop_views, standardize_views
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.sperm.segment.search import detections_to_poses
from napari_gametes.vision.arrays import Booleans, Floats
from napari_gametes.vision.geometry import angle_of, length_of, ray_angles, unit_vector
from napari_gametes.vision.pyramid import Pyramid
from napari_gametes.vision.randomness import Rng, log_uniform, pick

DETECTOR_BATCH = 24  # windows
DETECTED_LENGTHS = (5.5, 32)  # pixels of the detector's input
# How often heads are shown at each range of lengths: too small, too large, any, and typical of a search.
LENGTH_FREQUENCIES = {(3, 5): 0.03, (30, 70): 0.04, (6, 25): 0.25, (11, 17): 0.68}

OUTLINE_BATCH = 128  # views
FIELDS_SHUFFLED = 400  # their views are mixed, so that a batch holds many looks
MAX_DECOYS = 16  # per field; a decoy is a false detection
DECOY_DETECTOR = "sperm-detector-1"  # it was trained on fewer looks, and so makes more mistakes to learn from
SHARP_BLURS = (0.05, 0.12)  # head lengths; between these, an outline's weight falls to the value below
BLURRED_OUTLINE_WEIGHT = 0.3
HOOKED_FIELD_WEIGHT = 3.0  # such fields are rare, and so are sampled more often
BODY_FRACTIONS = (0.65, 1.0)  # of a hooked head's length, which the detector takes for the whole head
HOOK_REVERSED_CHANCE = 0.5  # how often the detector takes the hook for the neck

# The outline network's outputs, after one for each ray.
IS_HEAD = RAYS + OUTPUTS.index("head")
REVERSED = RAYS + OUTPUTS.index("reversed")
OVERLAP = RAYS + OUTPUTS.index("overlap")
TAIL = RAYS + OUTPUTS.index("tail")
LOG_BLUR = RAYS + OUTPUTS.index("log_blur")
HOOKED = RAYS + OUTPUTS.index("hooked")
MIRRORED_RAYS = -np.arange(RAYS) % RAYS


def detector_batches(rng: Rng, fields: list[Field]) -> Iterator[Batch]:
    """Yield endless batches of windows at many scales, with the targets of `detection_example`."""
    while True:
        examples = []
        for index in rng.integers(len(fields), size=DETECTOR_BATCH):
            field = fields[index]
            for axis in np.flatnonzero(rng.random(2) < 0.5):
                field = field.mirrored(axis)
            shown_length = log_uniform(rng, *pick(rng, LENGTH_FREQUENCIES))
            # Twice the angle gives the axis, which can be learned even where tip and base look alike.
            directions = field.poses.directions
            extras = np.column_stack([unit_vector(directions), unit_vector(2 * directions)])
            heads = TargetCells(field.poses.centres, field.poses.lengths, extras)
            step = field.head_length / shown_length
            window, maps, counted = detection_example(rng, field.channels, heads, step, DETECTED_LENGTHS)
            examples.append((as_two_channels(rng, window), maps, counted))
        yield stack_examples(examples)


def outline_batches(rng: Rng, fields: list[Field]) -> Iterator[Batch]:
    """Yield endless (128, 2, 32, 64) views of heads and decoys, and their (128, rays + outputs) targets."""
    decoys_of = cache(lambda index: _find_decoys(rng, fields[index]))
    weights = np.where([field.is_hooked for field in fields], HOOKED_FIELD_WEIGHT, 1)
    while True:
        chosen = rng.choice(len(fields), size=FIELDS_SHUFFLED, p=weights / weights.sum()).tolist()
        examples = [_outline_examples(rng, fields[index], decoys_of(index)) for index in chosen]
        views = np.concatenate([field_views for field_views, _ in examples])
        targets = np.concatenate([field_targets for _, field_targets in examples])
        order = rng.permutation(len(views))
        for start in range(0, len(order) - OUTLINE_BATCH + 1, OUTLINE_BATCH):
            batch = order[start : start + OUTLINE_BATCH]
            yield views[batch], targets[batch]


def outline_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    """Return the loss of (examples, rays + outputs) predictions: head or decoy, and each head's outline and traits."""
    is_head = targets[:, IS_HEAD]
    is_decoy = 1 - is_head
    head_errors = cross_entropy(outputs[:, IS_HEAD], is_head)
    reversal_errors = cross_entropy(outputs[:, REVERSED], targets[:, REVERSED])
    overlap_errors = cross_entropy(outputs[:, OVERLAP], targets[:, OVERLAP])
    tail_errors = cross_entropy(outputs[:, TAIL], targets[:, TAIL])
    hook_errors = cross_entropy(outputs[:, HOOKED], targets[:, HOOKED])
    blur_errors = (outputs[:, LOG_BLUR] - targets[:, LOG_BLUR]).abs()
    ray_errors = (outputs[:, :RAYS] - targets[:, :RAYS]).abs().mean(dim=1)

    # From a decoy, the network learns only that it is not a head and has no tail.
    head_loss = (head_errors + 0.4 * tail_errors * is_decoy).mean()
    trait_errors = reversal_errors + 1.5 * overlap_errors + tail_errors + blur_errors + hook_errors
    # A blurred head has no exact outline to learn, and rays cannot follow a hook.
    sharp, blurred = SHARP_BLURS
    blurriness = ((targets[:, LOG_BLUR].exp() - sharp) / (blurred - sharp)).clamp(0, 1)
    ray_weights = 1 - (1 - BLURRED_OUTLINE_WEIGHT) * blurriness.maximum(targets[:, HOOKED])
    return head_loss + weighted_mean(30 * ray_weights * ray_errors + 0.4 * trait_errors, is_head)


def _find_decoys(rng: Rng, field: Field) -> Poses:
    """Find hard negatives: detections, however weak, where there is no head."""
    shown_length = log_uniform(rng, 10, 28)
    step = field.head_length / shown_length
    image = field.channels[0].astype(np.float32)
    as_is_and_negative = [
        detect(DECOY_DETECTOR, [Pyramid(each)], step, least_score=0.02, coarsest_stride=8) for each in (image, -image)
    ]
    found = Detections.joined(as_is_and_negative).suppress_overlaps(overlap=0.3)
    to_heads = length_of(found.centres[:, None] - field.poses.centres)
    is_decoy = (to_heads > 0.42 * field.poses.lengths).all(axis=1)
    likeliest = np.flatnonzero(is_decoy)[:MAX_DECOYS]
    return detections_to_poses(found[likeliest])


def _outline_examples(rng: Rng, field: Field, decoys: Poses) -> tuple[Floats, Floats]:
    """Return the views and targets of a field's heads, and of about half as many decoys."""
    head_count = len(field.poses)
    heads = np.arange(head_count)
    some_decoys = decoys[rng.permutation(len(decoys))[: head_count // 2 + 3]]
    if field.is_hooked:
        poses, is_reversed = _jitter(
            rng, _shorten_hooks(rng, field.poses).concatenate(some_decoys), HOOK_REVERSED_CHANCE
        )
    else:
        poses, is_reversed = _jitter(rng, field.poses.concatenate(some_decoys))

    targets = np.zeros((len(poses), RAYS + len(OUTPUTS)), np.float32)
    targets[heads, :RAYS] = _ray_stretches(field.outlines, poses[heads])
    targets[heads, IS_HEAD] = 1
    targets[heads, REVERSED] = is_reversed[heads]
    targets[heads, OVERLAP] = field.occlusions
    targets[heads, TAIL] = field.tails_show
    targets[heads, LOG_BLUR] = field.log_blurs
    targets[heads, HOOKED] = field.is_hooked

    if not len(poses):
        return np.zeros((0, 2, 32, 64), np.float32), targets
    views = as_two_channels(rng, standardize_views(crop_views(field.pyramids, poses)))
    is_mirrored = rng.random() < 0.5
    if is_mirrored:
        views = views[:, :, ::-1]
        targets[:, :RAYS] = targets[:, MIRRORED_RAYS]
    in_image = ((poses.centres > 0) & (poses.centres < len(field.channels[0]) - 1)).all(axis=1)
    return views[in_image], targets[in_image]


def _shorten_hooks(rng: Rng, poses: Poses) -> Poses:
    """Shorten hooked heads from the tip, as the detector does when it overlooks a faint hook."""
    lengths = poses.lengths * rng.uniform(*BODY_FRACTIONS, len(poses))
    toward_base = -unit_vector(poses.directions) * (poses.lengths - lengths)[:, None] / 2
    return Poses(poses.centres + toward_base, poses.directions, lengths, poses.widths)


def _jitter(rng: Rng, poses: Poses, reversed_chance: float = 0.2) -> tuple[Poses, Booleans]:
    """Move, rotate and scale poses by errors like the detector's. Also return which now point backward."""
    count = len(poses)
    roughness = rng.choice([0.4, 1, 2], count, p=[0.35, 0.5, 0.15])
    is_reversed = rng.random(count) < reversed_chance
    mean_diameters = np.sqrt(poses.lengths * poses.widths)
    shifts_px = rng.normal(0, 0.045, (count, 2)).clip(-0.07, 0.07) * (roughness * mean_diameters)[:, None]
    turns = rng.normal(0, 0.2, count) * roughness
    scales = np.exp(rng.normal(0, 0.1, count) * roughness)
    rough = Poses(poses.centres + shifts_px, poses.directions + turns, poses.lengths * scales, poses.widths * scales)
    return rough.reversed(is_reversed), is_reversed


def _ray_stretches(outlines: Floats, poses: Poses) -> Floats:
    """Return the fraction by which each of the (heads, rays) must exceed its typical length to reach the outline."""
    typical_half_axes = np.abs(RAY_ENDS).max(axis=0)
    in_typical_rays = poses.to_head(outlines) / poses.lengths[:, None, None] / typical_half_axes
    stretches = np.zeros((len(poses), RAYS))
    for head, points in enumerate(in_typical_rays):
        stretches[head] = np.interp(ray_angles(RAYS), angle_of(points), length_of(points), period=2 * np.pi) - 1
    return stretches
