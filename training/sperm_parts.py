"""Examples and losses for the networks that trace a flagellum and outline a cell's parts.

Lengths are in head lengths unless their names end in `_px`. The ranges, frequencies and weights were set by hand.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from networks import Batch, cross_entropy, weighted_mean
from simulate.sperm_varied import whole_sperm_field
from torch import Tensor
from torch.nn import functional

from napari_gametes.sperm.parts import views
from napari_gametes.sperm.parts.names import ACROSOME_CODE, VACUOLE_CODE
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.sperm.simulate.head import Head
from napari_gametes.sperm.simulate.look import Look
from napari_gametes.sperm.simulate.tail import Tail
from napari_gametes.vision.arrays import Array, Bytes, Floats
from napari_gametes.vision.canvas import gaussian_bump, soft_coverage
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.geometry import angle_of, distances_along, length_of, points_at, unit_vector
from napari_gametes.vision.pyramid import Pyramid
from napari_gametes.vision.randomness import Rng, log_normal, pick

STEP_FIELDS = 12  # in a batch
STEPS_PER_FIELD = 4
STEP_FREQUENCIES = {"neck": 0.17, "fold": 0.2, "tip": 0.13, "anywhere": 0.5}
INVERTED_FRACTION = 0.15
POINT_WIDTH = 0.55  # pixels of a map
OUTSIDE_WEIGHT = 0.2  # of a point beyond the image's border, which can only be guessed
TURN_CHORD = 0.25  # to each side of a point, over which its turn is measured
MIN_FOLD = 1.0  # radians

CELL_FIELDS = 8
CELLS_PER_FIELD = 3
SLACK = np.arange(-2, 3)  # columns by which a noisy path may be ahead of the true one
MIN_TAIL_CONTRAST = 0.02  # shade


@dataclass(frozen=True)
class WholeField:
    """One training field, with the part of its ground truth that these networks learn.

    Attributes
    ----------
    channels : list of (side, side) int16 arrays
        As `grey_and_hue`, rounded to save memory.
    head_parts : (side, side) uint8 array
    heads : list of Head
        Those whose neck lies inside the image.
    """

    channels: list[Array]
    head_parts: Bytes
    look: Look
    heads: list[Head]
    tails: list[Tail | None]

    @property
    def pyramids(self) -> list[Pyramid]:
        """The channels as pyramids, for sampling."""
        return [Pyramid(image.astype(np.float32)) for image in self.channels]

    def contains(self, points: Floats) -> Array:
        """Test which (..., 2) points lie inside the image."""
        return ((points > 0) & (points < len(self.head_parts) - 1)).all(axis=-1)


def simulate_whole_field(seed: int) -> WholeField:
    """Simulate one field of any species and optics."""
    field = whole_sperm_field(seed)
    channels = [
        np.rint(each.level(0)).astype(np.int16) for each in views.grey_and_hue(Channels.from_pixels(field.image))
    ]
    in_image = [
        index for index, head in enumerate(field.heads) if 0 < head.neck.min() < head.neck.max() < len(field.image)
    ]
    heads = [field.heads[index] for index in in_image]
    return WholeField(channels, field.head_parts, field.look, heads, [field.tails[index] for index in in_image])


def step_batches(rng: Rng, fields: list[WholeField]) -> Iterator[Batch]:
    """Yield endless batches of tracing steps along flagella.

    Yields
    ------
    views : (48, 4, 48, 48) float array
    points : (48, POINTS_AHEAD, 2) float array
        The next points of the flagellum, as (y, x) in the view.
    has_ended, weights : (48, POINTS_AHEAD) float array
    forms : (48, 2) float array
        Whether it is folded, and whether coiled, in that stretch. NaN where either answer is acceptable.
    """
    with_tails = [field for field in fields if field.heads and abs(field.look.tail_contrast) > MIN_TAIL_CONTRAST / 2]
    while True:
        examples = [_step_examples(rng, with_tails[index]) for index in rng.integers(len(with_tails), size=STEP_FIELDS)]
        yield tuple(np.concatenate(each) for each in zip(*examples, strict=True))


def _step_examples(rng: Rng, field: WholeField) -> Batch:
    head_px = field.look.head_length * log_normal(rng, spread=0.08)
    ahead_px = head_px * views.POINT_SPACING * np.arange(1, views.POINTS_AHEAD + 1)
    traces, lengths, points, has_ended, forms = [], [], [], [], []
    for index in rng.integers(len(field.heads), size=STEPS_PER_FIELD):
        head = field.heads[index]
        tail = field.tails[index]
        traced_px = _random_traced_length(rng, field, tail, head_px) if tail else 0.0
        traces.append(_noisy_trace(rng, head, tail, traced_px, head_px))
        lengths.append(traced_px / head_px)
        points.append(points_at(tail.path, traced_px + ahead_px) if tail else np.tile(head.neck, (len(ahead_px), 1)))
        has_ended.append(traced_px + ahead_px > (distances_along(tail.path)[-1] if tail else 0))
        forms.append(_forms_ahead(head, tail, traced_px, head_px) if tail else (0, 0))
    inputs, matrices = views.crop_step_views(field.pyramids, traces, np.array(lengths), head_px)
    in_view = np.array([views.to_view(ahead, matrix) for ahead, matrix in zip(points, matrices, strict=True)])
    if rng.random() < 0.5:
        inputs = inputs[:, :, ::-1]
        in_view[..., 0] = views.STEP_SIDE - 1 - in_view[..., 0]
    inputs = _randomise_signs(rng, inputs, INVERTED_FRACTION)
    weights = np.where(field.contains(np.array(points)), 1, OUTSIDE_WEIGHT)
    return inputs, in_view.clip(0, views.STEP_SIDE - 1), np.array(has_ended), weights, np.array(forms, float)


def _random_traced_length(rng: Rng, field: WholeField, tail: Tail, head_px: float) -> float:
    """Return a random length traced so far, in pixels. It stops where the flagellum first leaves the image."""
    along = distances_along(tail.path)
    is_outside = ~field.contains(tail.path)
    furthest = along[max(is_outside.argmax() - 1, 0)] if is_outside.any() else along[-1] + 0.1 * head_px
    match pick(rng, STEP_FREQUENCIES):
        case "neck":
            traced_px = 0.0
        case "fold":
            traced_px = along[1:-1][turns_at(tail.path, along[1:-1], head_px).argmax()] - rng.uniform(-0.4, 1) * head_px
        case "tip":
            traced_px = along[-1] - rng.uniform(-0.1, 1.2) * head_px
        case _:
            traced_px = rng.uniform(0, furthest)
    if traced_px > furthest:
        traced_px = rng.uniform(0, furthest)
    return float(traced_px) if traced_px > views.POINT_SPACING * head_px else 0.0


def turns_at(path: Floats, distances_px: Floats, head_px: float) -> Floats:
    """Return the angle by which a path turns at each of these distances along it."""
    before, here, after = (points_at(path, distances_px + side * TURN_CHORD * head_px) for side in (-1, 0, 1))
    return np.abs(np.angle(np.exp(1j * (angle_of(after - here) - angle_of(here - before)))))


def _forms_ahead(head: Head, tail: Tail, traced_px: float, head_px: float) -> tuple[float, float]:
    """Return whether a tail's fold, and its coil, lies in the stretch that one step covers."""
    if tail.form == "normal":
        return 0, 0
    path = np.vstack([head.centre, tail.path])
    positions = np.linspace(-0.5, 1.3, 19)
    distances_px = distances_along(path)[1] + np.clip(
        traced_px + positions * head_px, 0, distances_along(tail.path)[-1]
    )
    turns = turns_at(path, distances_px, head_px)
    is_near = (positions > -0.15) & (positions < 0.85)
    if tail.form == "coiled":
        return 0, (1 if turns[is_near].mean() > 0.35 else np.nan if turns.max() > 0.3 else 0)
    return (1 if turns[is_near].max() > MIN_FOLD else np.nan if turns.max() > 0.7 * MIN_FOLD else 0), 0


def _noisy_trace(rng: Rng, head: Head, tail: Tail | None, traced_px: float, head_px: float) -> Floats:
    """Return the trace so far, from the head's centre, with simulated tracing errors."""
    roughness = rng.choice([0.4, 1, 2.2], p=[0.4, 0.45, 0.15])
    if tail is None or not traced_px:
        backward = unit_vector(angle_of(head.neck - head.centre) + rng.normal(0, 0.09) * roughness)
        trace = np.array([head.centre, head.centre + backward * length_of(head.neck - head.centre)])
    else:
        distances_px = np.arange(traced_px, 0, -views.POINT_SPACING * head_px)[::-1]
        trace = np.vstack([head.centre, head.neck, points_at(tail.path, distances_px)])
    return trace + (rng.normal(0, 0.018, trace.shape) + rng.normal(0, 0.018, 2)) * head_px * roughness


def _randomise_signs(rng: Rng, inputs: Floats, inverted_fraction: float) -> Floats:
    """Randomise the sign of the hue, which is arbitrary, and occasionally invert the grey."""
    gains = np.ones(inputs.shape[1], np.float32)
    gains[:2] = np.where(rng.random(2) < (inverted_fraction, 0.5), -1, 1) * rng.uniform(0.85, 1.2)
    return inputs * gains[:, None, None]


def step_loss(maps: Tensor, points: Tensor, has_ended: Tensor, weights: Tensor, forms: Tensor) -> Tensor:
    """Return the loss of each point's map, as a choice among its pixels and the tail's end, and that of the forms."""
    count = views.POINTS_AHEAD
    means = maps.mean(dim=(2, 3))
    choices = torch.cat(
        [maps[:, :count].flatten(2), views.GLOBAL_LOGIT_GAIN * means[:, count : 2 * count, None]], dim=2
    )
    pixels = views.STRIDE * torch.arange(maps.shape[-1]) + (views.STRIDE - 1) / 2
    y, x = (
        torch.softmax(-0.5 * ((pixels - points[..., [axis]]) / (views.STRIDE * POINT_WIDTH)) ** 2, -1)
        for axis in (0, 1)
    )
    positions = (y[..., :, None] * x[..., None, :]).flatten(2) * (1 - has_ended[..., None])
    errors = -(torch.cat([positions, has_ended[..., None]], dim=2) * choices.log_softmax(dim=2)).sum(dim=2)
    form_errors = cross_entropy(views.GLOBAL_LOGIT_GAIN * means[:, 2 * count :], forms.nan_to_num())
    return weighted_mean(errors, weights) + 3 * weighted_mean(form_errors, (~forms.isnan()).float())


def cell_batches(rng: Rng, fields: list[WholeField]) -> Iterator[Batch]:
    """Yield endless batches of cell views.

    Yields
    ------
    views : (24, 2, 40, 120) float array
    masks : (24, 4, 40, 120) float array
        The fraction of each pixel that is acrosome, vacuole, midpiece and droplet.
    on_head : (24, 40, 120) float array
    shows_acrosome : (24,) float array
    """
    with_heads = [field for field in fields if field.heads]
    while True:
        examples = [_cell_examples(rng, with_heads[index]) for index in rng.integers(len(with_heads), size=CELL_FIELDS)]
        yield tuple(np.concatenate(each) for each in zip(*examples, strict=True))


def _cell_examples(rng: Rng, field: WholeField) -> Batch:
    head_px = field.look.head_length * log_normal(rng, spread=0.08)
    chosen = rng.integers(len(field.heads), size=CELLS_PER_FIELD)
    heads = [field.heads[index] for index in chosen]
    tails = [field.tails[index] for index in chosen]
    true = Poses.from_outlines(np.array([head.outline for head in heads]), np.array([head.direction for head in heads]))
    poses = Poses(
        true.centres + rng.normal(0, 0.015 * head_px, true.centres.shape),
        true.directions + rng.normal(0, 0.06, len(true)),
        true.lengths * np.exp(rng.normal(0, 0.04, len(true))),
        true.widths,
    )
    starts_px = [_random_start(rng, tail) * head_px for tail in tails]
    paths = [_noisy_path(rng, *each, head_px) for each in zip(heads, tails, starts_px, strict=True)]
    inputs = views.crop_cell_views(field.pyramids, poses, paths, head_px)

    masks = np.zeros((len(heads), 5, *inputs.shape[2:]), np.float32)
    for mask, matrix, grid, tail, start_px in zip(
        masks, views.head_matrices(poses), views.strip_grids(paths, head_px), tails, starts_px, strict=True
    ):
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        codes = cv2.warpAffine(field.head_parts, matrix, (views.HEAD_COLUMNS, views.CELL_ROWS), flags=flags)
        mask[[0, 1, 4], :, views.STRIP_COLUMNS :] = codes == ACROSOME_CODE, codes == VACUOLE_CODE, codes > 0
        if tail and abs(field.look.tail_contrast) > MIN_TAIL_CONTRAST / 2:
            coverage = _midpiece_and_droplet(tail, grid, start_px, head_px)
            mask[2:4, :, : views.STRIP_COLUMNS] = coverage * field.contains(grid)
    if rng.random() < 0.5:
        inputs = inputs[:, :, ::-1]
        masks = masks[:, :, ::-1]
    shows = np.full(len(heads), rate_acrosome_visibility(field.look))
    return _randomise_signs(rng, inputs, inverted_fraction=0), masks[:, :4], masks[:, 4], shows


def _random_start(rng: Rng, tail: Tail | None) -> float:
    """Return a random start of the trace behind the neck. A head's outline often includes a droplet that touches it."""
    is_in_outline = tail is not None and tail.droplet == "proximal" and rng.random() < 0.5
    return rng.uniform(0, 0.22) if is_in_outline else rng.normal(0, 0.04)


def _noisy_path(rng: Rng, head: Head, tail: Tail | None, start_px: float, head_px: float) -> Floats:
    """Return the start of a flagellum with simulated tracing errors, or a straight line where there is none."""
    path = tail.path if tail else np.array([head.neck, 2 * head.neck - head.centre])
    points = points_at(path, start_px + head_px * np.arange(14) * views.POINT_SPACING)
    return points + rng.normal(0, 0.012, points.shape) * head_px * rng.choice([0.5, 1, 2])


def _midpiece_and_droplet(tail: Tail, grid: Floats, start_px: float, head_px: float) -> Floats:
    """Return the (2, rows, columns) fraction of each pixel of a strip that is midpiece, and that is droplet."""
    step_px = head_px / views.STRIP_SCALE
    distances_px = start_px + (views.STRIP_NECK - np.arange(views.STRIP_COLUMNS)) * step_px
    midpiece_px = distances_along(tail.path)[tail.midpiece_end]
    from_middle = length_of(grid[:, :, None] - points_at(tail.path, distances_px[:, None] + SLACK * step_px)).min(
        axis=2
    )
    half_widths = np.maximum(tail.widths(distances_px / midpiece_px), 1.5 * step_px) / 2
    midpiece = soft_coverage(from_middle - half_widths, step_px) * ((distances_px > 0) & (distances_px < midpiece_px))
    if not len(tail.droplet_spine):
        return np.array([midpiece, np.zeros_like(midpiece)])
    spine = np.linspace(tail.droplet_spine[0], tail.droplet_spine[-1], 4)
    droplet_distance_px = distances_along(tail.path)[length_of(tail.path - spine.mean(axis=0)).argmin()]
    droplet = soft_coverage(length_of(grid[:, :, None] - spine).min(axis=2) - tail.droplet_radius, step_px)
    # A folded tail passes its droplet again, further on.
    return np.array([midpiece, droplet * (gaussian_bump(distances_px - droplet_distance_px, 0.4 * head_px) > 0.5)])


def rate_acrosome_visibility(look: Look) -> float:
    """Rate, from 0 to 1, how well a look distinguishes the acrosome from the rest of the head."""
    if look.emitting or look.glowing > 0.3 or look.relief or look.lens:
        return 0.0
    contrast = max(abs(np.log(look.acrosome)), 2.5 * look.band) * min(abs(look.contrast) / 0.25, 1)
    sharpness = np.interp(max(look.softness, 1 / look.head_length), (0.05, 0.075), (1, 0))
    return float(np.interp(contrast, (0.12, 0.28), (0, 1)) * sharpness)


def cell_loss(maps: Tensor, masks: Tensor, on_head: Tensor, shows_acrosome: Tensor) -> Tensor:
    """Return the loss of the four maps of parts, and of the fifth map's mean: whether the optics show acrosomes."""
    masks = functional.avg_pool2d(masks, views.STRIDE)
    on_head = functional.avg_pool2d(on_head, views.STRIDE)
    acrosome, vacuole, midpiece, droplet = masks.unbind(dim=1)
    strip = slice(0, views.STRIP_COLUMNS // views.STRIDE)
    acrosome_weights = (on_head - vacuole) * (0.15 + shows_acrosome[:, None, None])
    acrosome_errors = cross_entropy(maps[:, 0], acrosome / (on_head - vacuole).clamp(min=0.25))
    droplet_logits = maps[:, 3, :, strip]
    has_droplet = (droplet.amax(dim=(1, 2)) > 0.7).float()
    shows_logits = views.GLOBAL_LOGIT_GAIN * maps[:, 4, :, strip.stop :].mean(dim=(1, 2))
    return (
        3 * weighted_mean(acrosome_errors, acrosome_weights)
        + 5 * weighted_mean(cross_entropy(maps[:, 1], vacuole), on_head)
        + 10 * cross_entropy(maps[:, 2], midpiece)[..., strip].mean()
        + 15 * cross_entropy(droplet_logits, droplet[..., strip]).mean()
        + 0.7 * cross_entropy(droplet_logits.amax(dim=(1, 2)), has_droplet).mean()
        + 0.3 * cross_entropy(shows_logits, shows_acrosome).mean()
    )
