"""Examples and losses for the networks that find and trace sperm heads.

The ranges, the shares and the losses' weights were set by hand.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from detection import Cells, detection_example
from networks import Batch, cross_entropy, stacked, weighted_mean
from sperm_fields import Field, as_two_channels
from torch import Tensor

from napari_gametes.learning.detector import Detections, detect
from napari_gametes.sperm.segment.outline import OUTPUTS, RAY_ENDS, RAYS, cut_views, for_network
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.sperm.segment.search import poses_of
from napari_gametes.vision.arrays import Booleans, Floats
from napari_gametes.vision.geometry import angle_of, length_of, ray_angles, unit
from napari_gametes.vision.pyramid import Pyramid
from napari_gametes.vision.randomness import Rng, log_uniform, pick

DETECTOR_BATCH = 24  # windows
DETECTED_LENGTHS = (5.5, 32)  # pixels of the detector's input
# How often heads are shown at each range of lengths: too small, too large, any, and as a search mostly meets them.
LENGTH_SHARES = {(3, 5): 0.03, (30, 70): 0.04, (6, 25): 0.25, (11, 17): 0.68}

OUTLINE_BATCH = 128  # views
FIELDS_SHUFFLED = 400  # whose views are mixed, so that a batch holds many looks
MOST_DECOYS = 16  # in a field
DECOY_DETECTOR = "sperm-detector-1"  # it knows fewer looks than later ones, and so makes more mistakes to learn from
SHARP_BLURS = (0.05, 0.12)  # head lengths; between these, an outline's weight falls to the next
BLURRED_OUTLINE_WEIGHT = 0.3
HOOKED_FIELD_WEIGHT = 3.0  # they are few, and so are shown more often
BODY_SHARES = (0.65, 1.0)  # of a hooked head's length, that the detector takes for the head
HOOK_FOR_NECK = 0.5  # how often it takes the hook for the neck

# The outline network's outputs, after one for each ray.
IS_HEAD = RAYS + OUTPUTS.index("head")
REVERSED = RAYS + OUTPUTS.index("reversed")
OVERLAP = RAYS + OUTPUTS.index("overlap")
TAIL = RAYS + OUTPUTS.index("tail")
LOG_BLUR = RAYS + OUTPUTS.index("log_blur")
HOOKED = RAYS + OUTPUTS.index("hooked")
MIRRORED_RAYS = -np.arange(RAYS) % RAYS


def detector_batches(rng: Rng, fields: list[Field]) -> Iterator[Batch]:
    """Give windows at many scales without end, with the targets of `detection_example`."""
    while True:
        examples = []
        for index in rng.integers(len(fields), size=DETECTOR_BATCH):
            field = fields[index]
            for axis in np.flatnonzero(rng.random(2) < 0.5):
                field = field.mirrored(axis)
            shown_length = log_uniform(rng, *pick(rng, LENGTH_SHARES))
            # Twice the angle gives the axis, which can be learned even where the tip cannot be told from the base.
            directions = field.poses.directions
            extras = np.column_stack([unit(directions), unit(2 * directions)])
            heads = Cells(field.poses.centres, field.poses.lengths, extras)
            step = field.head_length / shown_length
            window, maps, counted = detection_example(rng, field.channels, heads, step, DETECTED_LENGTHS)
            examples.append((as_two_channels(rng, window), maps, counted))
        yield stacked(examples)


def outline_batches(rng: Rng, fields: list[Field]) -> Iterator[Batch]:
    """Give upright views without end: of heads, and of what a detector mistakes for heads.

    Parameters
    ----------
    rng : numpy.random.Generator
    fields : list of Field

    Yields
    ------
    views : (128, 2, 32, 64) float32 array
    targets : (128, rays + outputs) float32 array
    """
    decoys_of = cache(lambda index: _mistakes(rng, fields[index]))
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
    """Score the outline network on telling heads from decoys, and on describing the heads.

    Parameters
    ----------
    outputs, targets : (examples, rays + outputs) tensor

    Returns
    -------
    scalar tensor
    """
    is_head = targets[:, IS_HEAD]
    is_decoy = 1 - is_head
    head_errors = cross_entropy(outputs[:, IS_HEAD], is_head)
    reversal_errors = cross_entropy(outputs[:, REVERSED], targets[:, REVERSED])
    overlap_errors = cross_entropy(outputs[:, OVERLAP], targets[:, OVERLAP])
    tail_errors = cross_entropy(outputs[:, TAIL], targets[:, TAIL])
    hook_errors = cross_entropy(outputs[:, HOOKED], targets[:, HOOKED])
    blur_errors = (outputs[:, LOG_BLUR] - targets[:, LOG_BLUR]).abs()
    ray_errors = (outputs[:, :RAYS] - targets[:, :RAYS]).abs().mean(dim=1)

    # Of a decoy, the network learns only that it is no head and has no tail.
    telling_loss = (head_errors + 0.4 * tail_errors * is_decoy).mean()
    trait_errors = reversal_errors + 1.5 * overlap_errors + tail_errors + blur_errors + hook_errors
    # A blurred head has no exact outline to learn, and rays cannot follow a hook.
    sharp, blurred = SHARP_BLURS
    softness = ((targets[:, LOG_BLUR].exp() - sharp) / (blurred - sharp)).clamp(0, 1)
    ray_weights = 1 - (1 - BLURRED_OUTLINE_WEIGHT) * softness.maximum(targets[:, HOOKED])
    return telling_loss + weighted_mean(30 * ray_weights * ray_errors + 0.4 * trait_errors, is_head)


def _mistakes(rng: Rng, field: Field) -> Poses:
    """Find hard negatives: what the detector takes for a head, however faintly, where there is none."""
    shown_length = log_uniform(rng, 10, 28)
    step = field.head_length / shown_length
    image = field.channels[0].astype(np.float32)
    as_is_and_negative = [
        detect(DECOY_DETECTOR, [Pyramid(each)], step, least_score=0.02, coarsest_stride=8) for each in (image, -image)
    ]
    found = Detections.joined(as_is_and_negative).distinct(overlap=0.3)
    to_heads = length_of(found.centres[:, None] - field.poses.centres)
    is_mistake = (to_heads > 0.42 * field.poses.lengths).all(axis=1)
    surest_mistakes = np.flatnonzero(is_mistake)[:MOST_DECOYS]
    return poses_of(found[surest_mistakes])


def _outline_examples(rng: Rng, field: Field, decoys: Poses) -> tuple[Floats, Floats]:
    """Give the views and targets of a field's heads, and of about half as many decoys."""
    head_count = len(field.poses)
    heads = np.arange(head_count)
    some_decoys = decoys[rng.permutation(len(decoys))[: head_count // 2 + 3]]
    if field.is_hooked:
        poses, is_reversed = _misplaced(rng, _joined(_without_hooks(rng, field.poses), some_decoys), HOOK_FOR_NECK)
    else:
        poses, is_reversed = _misplaced(rng, _joined(field.poses, some_decoys))

    targets = np.zeros((len(poses), RAYS + len(OUTPUTS)), np.float32)
    targets[heads, :RAYS] = _ray_stretches(field.outlines, poses[heads])
    targets[heads, IS_HEAD] = 1
    targets[heads, REVERSED] = is_reversed[heads]
    targets[heads, OVERLAP] = field.spoiled
    targets[heads, TAIL] = field.tails_show
    targets[heads, LOG_BLUR] = field.log_blurs
    targets[heads, HOOKED] = field.is_hooked

    if not len(poses):
        return np.zeros((0, 2, 32, 64), np.float32), targets
    views = as_two_channels(rng, for_network(cut_views(field.pyramids, poses)))
    is_mirrored = rng.random() < 0.5
    if is_mirrored:
        views = views[:, :, ::-1]
        targets[:, :RAYS] = targets[:, MIRRORED_RAYS]
    in_picture = ((poses.centres > 0) & (poses.centres < len(field.channels[0]) - 1)).all(axis=1)
    return views[in_picture], targets[in_picture]


def _joined(first: Poses, second: Poses) -> Poses:
    """Put two sets of poses one after the other."""
    return Poses(
        centres=np.concatenate([first.centres, second.centres]),
        directions=np.concatenate([first.directions, second.directions]),
        lengths=np.concatenate([first.lengths, second.lengths]),
        widths=np.concatenate([first.widths, second.widths]),
    )


def _without_hooks(rng: Rng, poses: Poses) -> Poses:
    """Shorten hooked heads from the tip, as the detector does when it overlooks a faint hook."""
    lengths = poses.lengths * rng.uniform(*BODY_SHARES, len(poses))
    toward_base = -unit(poses.directions) * (poses.lengths - lengths)[:, None] / 2
    return Poses(poses.centres + toward_base, poses.directions, lengths, poses.widths)


def _misplaced(rng: Rng, poses: Poses, reversed_share: float = 0.2) -> tuple[Poses, Booleans]:
    """Move, turn and scale poses as roughly as the detector places them, and say which now point backward."""
    count = len(poses)
    roughness = rng.choice([0.4, 1, 2], count, p=[0.35, 0.5, 0.15])
    is_reversed = rng.random(count) < reversed_share
    mean_diameters = np.sqrt(poses.lengths * poses.widths)
    shifts_px = rng.normal(0, 0.045, (count, 2)).clip(-0.07, 0.07) * (roughness * mean_diameters)[:, None]
    turns = rng.normal(0, 0.2, count) * roughness
    scales = np.exp(rng.normal(0, 0.1, count) * roughness)
    rough = Poses(poses.centres + shifts_px, poses.directions + turns, poses.lengths * scales, poses.widths * scales)
    return rough.reversed(is_reversed), is_reversed


def _ray_stretches(outlines: Floats, poses: Poses) -> Floats:
    """Give by what share each of (heads, rays) must be longer than usual to end on the outline."""
    usual_half_axes = np.abs(RAY_ENDS).max(axis=0)
    in_usual_rays = poses.to_head(outlines) / poses.lengths[:, None, None] / usual_half_axes
    stretches = np.zeros((len(poses), RAYS))
    for head, points in enumerate(in_usual_rays):
        stretches[head] = np.interp(ray_angles(RAYS), angle_of(points), length_of(points), period=2 * np.pi) - 1
    return stretches
