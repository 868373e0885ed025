"""Examples and losses for the networks that find and trace sperm heads.

The ranges, the shares and the losses' weights were set by hand.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from detection import Cells, detection_example
from networks import Batch, cross_entropy, stacked, weighted_mean
from torch import Tensor

from napari_gametes.learning.detector import detect
from napari_gametes.sperm.segment.find import poses_of
from napari_gametes.sperm.segment.outline import OUTPUTS, RAY_ENDS, RAYS, network_views
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.sperm.simulate.cell import OUTLINE_POINTS, Head
from napari_gametes.sperm.simulate.field import varied_sperm_field
from napari_gametes.vision.arrays import Booleans, Bytes, Floats
from napari_gametes.vision.geometry import angle_of, length_of, ray_angles, unit
from napari_gametes.vision.pyramid import Pyramid
from napari_gametes.vision.randomness import Rng, log_uniform, pick

DETECTOR_BATCH = 24  # windows
DETECTED_LENGTHS = (5.5, 32)  # pixels of the detector's input
# How often heads are shown at each range of lengths: too small, too large, any, and as a search mostly meets them.
LENGTH_SHARES = {(3, 5): 0.04, (30, 60): 0.04, (6, 25): 0.27, (11, 19): 0.65}

OUTLINE_BATCH = 128  # views
FIELDS_SHUFFLED = 400  # whose views are mixed, so that a batch holds many looks
MOST_DECOYS = 12  # in a field
FULL_OVERLAP = 0.16  # the share of an outline inside other heads at which its overlap is 1
FAINTEST_TAIL = 0.02  # shade; a fainter tail counts as none

# The outline network's outputs, after one for each ray.
IS_HEAD = RAYS + OUTPUTS.index("head")
REVERSED = RAYS + OUTPUTS.index("reversed")
OVERLAP = RAYS + OUTPUTS.index("overlap")
TAIL = RAYS + OUTPUTS.index("tail")
LOG_BLUR = RAYS + OUTPUTS.index("log_blur")
MIRRORED_RAYS = -np.arange(RAYS) % RAYS


@dataclass
class Field:
    """A simulated field, with only as much of its truth as the networks learn.

    Attributes
    ----------
    image : (side, side) uint8 array
    head_length : float
        Of a usual head, in pixels.
    poses : Poses
    outlines : (heads, 48, 2) float32 array
        As (y, x).
    overlaps : (heads,) float array
        From 0 for a free head to 1.
    tails_show : (heads,) bool array
    log_blurs : (heads,) float array
        The logarithm of each head's blur, in its own lengths.
    """

    image: Bytes
    head_length: float
    poses: Poses
    outlines: Floats
    overlaps: Floats
    tails_show: Booleans
    log_blurs: Floats


def simulate_field(seed: int) -> Field:
    """Simulate one field of any species and optics."""
    field = varied_sperm_field(seed)
    every_other_point = [head.outline[::2] for head in field.heads]
    outlines = np.array(every_other_point, np.float32).reshape(-1, OUTLINE_POINTS // 2, 2)
    poses = Poses.from_outlines(outlines, toward=np.array([head.direction for head in field.heads]))
    has_tail = np.array([head.has_tail for head in field.heads], dtype=bool)
    return Field(
        image=field.image,
        head_length=field.look.head_length,
        poses=poses,
        outlines=outlines,
        overlaps=np.clip(_covered_shares(outlines, poses) / FULL_OVERLAP, 0, 1),
        tails_show=has_tail & (abs(field.look.tail_contrast) > FAINTEST_TAIL),
        log_blurs=np.array([_log_blur(head) for head in field.heads]),
    )


def detector_batches(rng: Rng, fields: list[Field]) -> Iterator[Batch]:
    """Give windows at many scales without end, with the targets of `detection_example`."""
    while True:
        examples = []
        for index in rng.integers(len(fields), size=DETECTOR_BATCH):
            field = fields[index]
            shown_length = log_uniform(rng, *pick(rng, LENGTH_SHARES))
            # Twice the angle gives the axis, which can be learned even where the tip cannot be told from the base.
            directions = field.poses.directions
            extras = np.column_stack([unit(directions), unit(2 * directions)])
            heads = Cells(field.poses.centres, field.poses.lengths, extras)
            step = field.head_length / shown_length
            examples.append(detection_example(rng, field.image, heads, step, DETECTED_LENGTHS))
        yield stacked(examples)


def outline_batches(rng: Rng, fields: list[Field], detector: str) -> Iterator[Batch]:
    """Give upright views without end: of heads, and of what a detector mistakes for heads.

    Parameters
    ----------
    rng : numpy.random.Generator
    fields : list of Field
    detector : str
        The name of the weights whose mistakes are learned from.

    Yields
    ------
    views : (128, 32, 64) float32 array
    targets : (128, rays + outputs) float32 array
    """
    decoys = [_mistakes(rng, field, detector) for field in fields]
    while True:
        chosen = rng.integers(len(fields), size=FIELDS_SHUFFLED)
        examples = [_outline_examples(rng, fields[index], decoys[index]) for index in chosen]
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
    blur_errors = (outputs[:, LOG_BLUR] - targets[:, LOG_BLUR]).abs()
    ray_errors = (outputs[:, :RAYS] - targets[:, :RAYS]).abs().mean(dim=1)

    # Of a decoy, the network learns only that it is no head and has no tail.
    telling_loss = (head_errors + 0.4 * tail_errors * is_decoy).mean()
    trait_errors = reversal_errors + overlap_errors + tail_errors + blur_errors
    return telling_loss + weighted_mean(20 * ray_errors + 0.4 * trait_errors, is_head)


def _covered_shares(outlines: Floats, poses: Poses) -> Floats:
    """Give the share of each outline that lies well inside another head's ellipse."""
    head_count, point_count, _ = outlines.shape
    half_axes = np.column_stack([poses.widths, poses.lengths]) / 2
    seen_from_each_head = poses.to_head(outlines.reshape(1, -1, 2)) / half_axes[:, None]
    is_inside = length_of(seen_from_each_head) < 0.95
    covers = is_inside.reshape(head_count, head_count, point_count)  # the covering head, the covered one, its point
    covers[np.diag_indices(head_count)] = False
    return covers.any(axis=0).mean(axis=-1)


def _log_blur(head: Head) -> float:
    """Add a head's defocus, its motion and a usual camera's softness in quadrature."""
    blur_px = np.linalg.norm([head.defocus, head.smear / 4, 0.6])
    return np.log(blur_px / head.length)


def _mistakes(rng: Rng, field: Field, detector: str) -> Poses:
    """Find hard negatives: what the detector takes for a head, however faintly, where there is none."""
    shown_length = log_uniform(rng, 10, 28)
    pyramid = Pyramid(field.image.astype(np.float32))
    found = detect(detector, pyramid, step=field.head_length / shown_length, least_score=0.03).distinct(overlap=0.3)
    to_heads = length_of(found.centres[:, None] - field.poses.centres)
    is_mistake = (to_heads > 0.42 * field.poses.lengths).all(axis=1)
    surest_mistakes = np.flatnonzero(is_mistake)[:MOST_DECOYS]
    return poses_of(found[surest_mistakes])


def _outline_examples(rng: Rng, field: Field, decoys: Poses) -> tuple[Floats, Floats]:
    """Give the views and targets of a field's heads, and of about half as many decoys."""
    head_count = len(field.poses)
    heads = np.arange(head_count)
    some_decoys = decoys[rng.permutation(len(decoys))[: head_count // 2 + 3]]
    poses, is_reversed = _misplaced(rng, _joined(field.poses, some_decoys))

    targets = np.zeros((len(poses), RAYS + len(OUTPUTS)), np.float32)
    targets[heads, :RAYS] = _ray_stretches(field.outlines, poses[heads])
    targets[heads, IS_HEAD] = 1
    targets[heads, REVERSED] = is_reversed[heads]
    targets[heads, OVERLAP] = field.overlaps
    targets[heads, TAIL] = field.tails_show
    targets[heads, LOG_BLUR] = field.log_blurs

    views = network_views(Pyramid(field.image.astype(np.float32)), poses)
    is_mirrored = rng.random() < 0.5
    if is_mirrored:
        views = views[:, ::-1]
        targets[:, :RAYS] = targets[:, MIRRORED_RAYS]
    in_picture = ((poses.centres > 0) & (poses.centres < len(field.image) - 1)).all(axis=1)
    return views[in_picture], targets[in_picture]


def _joined(first: Poses, second: Poses) -> Poses:
    """Put two sets of poses one after the other."""
    return Poses(
        centres=np.concatenate([first.centres, second.centres]),
        directions=np.concatenate([first.directions, second.directions]),
        lengths=np.concatenate([first.lengths, second.lengths]),
        widths=np.concatenate([first.widths, second.widths]),
    )


def _misplaced(rng: Rng, poses: Poses) -> tuple[Poses, Booleans]:
    """Move, turn and scale poses as roughly as the detector places them, and say which now point backward."""
    count = len(poses)
    roughness = rng.choice([0.4, 1, 2], count, p=[0.35, 0.5, 0.15])
    is_reversed = rng.random(count) < 0.2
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
