"""Examples and losses for the networks that follow a flagellum and outline a cell's parts.

Lengths are in head lengths unless their names end in `_px`. The ranges, shares and weights were set by hand.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from networks import Batch, cross_entropy, weighted_mean
from torch import Tensor
from torch.nn import functional

from napari_gametes.sperm.parts import views
from napari_gametes.sperm.parts.names import ACROSOME_CODE, VACUOLE_CODE
from napari_gametes.sperm.parts.paths import distances_along, points_at
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.sperm.simulate.cell import Head
from napari_gametes.sperm.simulate.look import Look
from napari_gametes.sperm.simulate.tail import Tail
from napari_gametes.sperm.simulate.whole import whole_sperm_field
from napari_gametes.vision.arrays import Array, Bytes, Floats
from napari_gametes.vision.brushes import bell, inside
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.geometry import angle_of, length_of, unit
from napari_gametes.vision.pyramid import Pyramid
from napari_gametes.vision.randomness import Rng, log_normal, pick

STEP_FIELDS = 12  # in a batch
STEPS_A_FIELD = 4
STEP_PLACES = {"neck": 0.17, "fold": 0.2, "tip": 0.13, "anywhere": 0.5}
NEGATIVE_SHARE = 0.15
POINT_WIDTH = 0.55  # pixels of a map
OUTSIDE_WEIGHT = 0.2  # of a point beyond the picture's edge, which can only be guessed
TURN_REACH = 0.25  # to each side of a place, over which its turn is taken
LEAST_FOLD = 1.0  # radians

CELL_FIELDS = 8
CELLS_A_FIELD = 3
SLACK = np.arange(-2, 3)  # columns by which a rough path may be ahead of the true one
FAINTEST_TAIL = 0.02  # shade


@dataclass(frozen=True)
class WholeField:
    """One field, with as much of its truth as these networks learn.

    Attributes
    ----------
    channels : list of (side, side) int16 arrays
        As `grey_and_hue`, rounded to save memory.
    head_parts : (side, side) uint8 array
    look : Look
    heads : list of Head
        Those that lie in the picture.
    tails : list of Tail or None
    """

    channels: list[Array]
    head_parts: Bytes
    look: Look
    heads: list[Head]
    tails: list[Tail | None]

    @property
    def pyramids(self) -> list[Pyramid]:
        """Its channels, to be sampled."""
        return [Pyramid(image.astype(np.float32)) for image in self.channels]

    def holds(self, points: Floats) -> Array:
        """Tell which of some (..., 2) places lie in the picture."""
        return ((points > 0) & (points < len(self.head_parts) - 1)).all(axis=-1)


def simulate_whole_field(seed: int) -> WholeField:
    """Simulate one field of any species and optics."""
    field = whole_sperm_field(seed)
    channels = [
        np.rint(each.level(0)).astype(np.int16) for each in views.grey_and_hue(Channels.from_pixels(field.image))
    ]
    whole = [
        index for index, head in enumerate(field.heads) if 0 < head.neck.min() < head.neck.max() < len(field.image)
    ]
    heads = [field.heads[index] for index in whole]
    return WholeField(channels, field.head_parts, field.look, heads, [field.tails[index] for index in whole])


def step_batches(rng: Rng, fields: list[WholeField]) -> Iterator[Batch]:
    """Give the views of steps along flagella without end.

    Yields
    ------
    views : (48, 4, 48, 48) float array
    points : (48, POINTS_AHEAD, 2) float array
        Where the flagellum goes on, as (y, x) in the view.
    has_ended, weights : (48, POINTS_AHEAD) float array
    forms : (48, 2) float array
        Whether it is folded, and whether coiled, in that stretch. NaN where either answer is fair.
    """
    with_tails = [field for field in fields if field.heads and abs(field.look.tail_contrast) > FAINTEST_TAIL / 2]
    while True:
        examples = [_steps(rng, with_tails[index]) for index in rng.integers(len(with_tails), size=STEP_FIELDS)]
        yield tuple(np.concatenate(each) for each in zip(*examples, strict=True))


def _steps(rng: Rng, field: WholeField) -> Batch:
    head_px = field.look.head_length * log_normal(rng, spread=0.08)
    ahead_px = head_px * views.POINT_SPACING * np.arange(1, views.POINTS_AHEAD + 1)
    trails, ways, points, has_ended, forms = [], [], [], [], []
    for index in rng.integers(len(field.heads), size=STEPS_A_FIELD):
        head = field.heads[index]
        tail = field.tails[index]
        way_px = _any_way(rng, field, tail, head_px) if tail else 0.0
        trails.append(_rough_trail(rng, head, tail, way_px, head_px))
        ways.append(way_px / head_px)
        points.append(points_at(tail.path, way_px + ahead_px) if tail else np.tile(head.neck, (len(ahead_px), 1)))
        has_ended.append(way_px + ahead_px > (distances_along(tail.path)[-1] if tail else 0))
        forms.append(_forms_ahead(head, tail, way_px, head_px) if tail else (0, 0))
    pictures, matrices = views.step_views(field.pyramids, trails, np.array(ways), head_px)
    in_view = np.array([views.into_view(own, matrix) for own, matrix in zip(points, matrices, strict=True)])
    if rng.random() < 0.5:
        pictures = pictures[:, :, ::-1]
        in_view[..., 0] = views.STEP_SIDE - 1 - in_view[..., 0]
    pictures = _with_any_signs(rng, pictures, NEGATIVE_SHARE)
    weights = np.where(field.holds(np.array(points)), 1, OUTSIDE_WEIGHT)
    return pictures, in_view.clip(0, views.STEP_SIDE - 1), np.array(has_ended), weights, np.array(forms, float)


def _any_way(rng: Rng, field: WholeField, tail: Tail, head_px: float) -> float:
    """Draw how far a trace has come, in pixels. It stops where the flagellum first leaves the picture."""
    along = distances_along(tail.path)
    is_outside = ~field.holds(tail.path)
    furthest = along[max(is_outside.argmax() - 1, 0)] if is_outside.any() else along[-1] + 0.1 * head_px
    match pick(rng, STEP_PLACES):
        case "neck":
            way_px = 0.0
        case "fold":
            way_px = along[1:-1][_turns(tail.path, along[1:-1], head_px).argmax()] - rng.uniform(-0.4, 1) * head_px
        case "tip":
            way_px = along[-1] - rng.uniform(-0.1, 1.2) * head_px
        case _:
            way_px = rng.uniform(0, furthest)
    if way_px > furthest:
        way_px = rng.uniform(0, furthest)
    return float(way_px) if way_px > views.POINT_SPACING * head_px else 0.0


def _turns(path: Floats, ways_px: Floats, head_px: float) -> Floats:
    """Give the angle by which a path turns around each of some places."""
    before, here, after = (points_at(path, ways_px + side * TURN_REACH * head_px) for side in (-1, 0, 1))
    return np.abs(np.angle(np.exp(1j * (angle_of(after - here) - angle_of(here - before)))))


def _forms_ahead(head: Head, tail: Tail, way_px: float, head_px: float) -> tuple[float, float]:
    """Say whether a tail's fold or coil lies in the stretch that a step takes."""
    if tail.form == "normal":
        return 0, 0
    path = np.vstack([head.centre, tail.path])
    places = np.linspace(-0.5, 1.3, 19)
    ways_px = distances_along(path)[1] + np.clip(way_px + places * head_px, 0, distances_along(tail.path)[-1])
    turns = _turns(path, ways_px, head_px)
    is_near = (places > -0.15) & (places < 0.85)
    if tail.form == "coiled":
        return 0, (1 if turns[is_near].mean() > 0.35 else np.nan if turns.max() > 0.3 else 0)
    return (1 if turns[is_near].max() > LEAST_FOLD else np.nan if turns.max() > 0.7 * LEAST_FOLD else 0), 0


def _rough_trail(rng: Rng, head: Head, tail: Tail | None, way_px: float, head_px: float) -> Floats:
    """Give the way so far with the errors of tracing, from the head's centre."""
    roughness = rng.choice([0.4, 1, 2.2], p=[0.4, 0.45, 0.15])
    if tail is None or not way_px:
        backward = unit(angle_of(head.neck - head.centre) + rng.normal(0, 0.09) * roughness)
        trail = np.array([head.centre, head.centre + backward * length_of(head.neck - head.centre)])
    else:
        ways_px = np.arange(way_px, 0, -views.POINT_SPACING * head_px)[::-1]
        trail = np.vstack([head.centre, head.neck, points_at(tail.path, ways_px)])
    return trail + (rng.normal(0, 0.018, trail.shape) + rng.normal(0, 0.018, 2)) * head_px * roughness


def _with_any_signs(rng: Rng, pictures: Floats, negative_share: float) -> Floats:
    """Draw the sign of the hue, which is arbitrary, and now and then show the grey as its negative."""
    gains = np.ones(pictures.shape[1], np.float32)
    gains[:2] = np.where(rng.random(2) < (negative_share, 0.5), -1, 1) * rng.uniform(0.85, 1.2)
    return pictures * gains[:, None, None]


def step_loss(maps: Tensor, points: Tensor, has_ended: Tensor, weights: Tensor, forms: Tensor) -> Tensor:
    """Score each point's map as one choice among its pixels and the tail's end, and the means of the maps of forms."""
    count = views.POINTS_AHEAD
    means = maps.mean(dim=(2, 3))
    choices = torch.cat([maps[:, :count].flatten(2), views.END_GAIN * means[:, count : 2 * count, None]], dim=2)
    pixels = views.STRIDE * torch.arange(maps.shape[-1]) + (views.STRIDE - 1) / 2
    y, x = (
        torch.softmax(-0.5 * ((pixels - points[..., [axis]]) / (views.STRIDE * POINT_WIDTH)) ** 2, -1)
        for axis in (0, 1)
    )
    places = (y[..., :, None] * x[..., None, :]).flatten(2) * (1 - has_ended[..., None])
    errors = -(torch.cat([places, has_ended[..., None]], dim=2) * choices.log_softmax(dim=2)).sum(dim=2)
    form_errors = cross_entropy(views.END_GAIN * means[:, 2 * count :], forms.nan_to_num())
    return weighted_mean(errors, weights) + 3 * weighted_mean(form_errors, (~forms.isnan()).float())


def cell_batches(rng: Rng, fields: list[WholeField]) -> Iterator[Batch]:
    """Give cells' views without end.

    Yields
    ------
    views : (24, 2, 40, 120) float array
    masks : (24, 4, 40, 120) float array
        The share of each pixel that is acrosome, vacuole, midpiece and droplet.
    on_head : (24, 40, 120) float array
    shows_acrosome : (24,) float array
    """
    with_heads = [field for field in fields if field.heads]
    while True:
        examples = [_cells(rng, with_heads[index]) for index in rng.integers(len(with_heads), size=CELL_FIELDS)]
        yield tuple(np.concatenate(each) for each in zip(*examples, strict=True))


def _cells(rng: Rng, field: WholeField) -> Batch:
    head_px = field.look.head_length * log_normal(rng, spread=0.08)
    chosen = rng.integers(len(field.heads), size=CELLS_A_FIELD)
    heads = [field.heads[index] for index in chosen]
    tails = [field.tails[index] for index in chosen]
    true = Poses.from_outlines(np.array([head.outline for head in heads]), np.array([head.direction for head in heads]))
    poses = Poses(
        true.centres + rng.normal(0, 0.015 * head_px, true.centres.shape),
        true.directions + rng.normal(0, 0.06, len(true)),
        true.lengths * np.exp(rng.normal(0, 0.04, len(true))),
        true.widths,
    )
    starts_px = [_any_start(rng, tail) * head_px for tail in tails]
    paths = [_rough_path(rng, *each, head_px) for each in zip(heads, tails, starts_px, strict=True)]
    pictures = views.cell_views(field.pyramids, poses, paths, head_px)

    masks = np.zeros((len(heads), 5, *pictures.shape[2:]), np.float32)
    for mask, matrix, grid, tail, start_px in zip(
        masks, views.head_matrices(poses), views.strip_grids(paths, head_px), tails, starts_px, strict=True
    ):
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        codes = cv2.warpAffine(field.head_parts, matrix, (views.HEAD_COLUMNS, views.CELL_ROWS), flags=flags)
        mask[[0, 1, 4], :, views.STRIP_COLUMNS :] = codes == ACROSOME_CODE, codes == VACUOLE_CODE, codes > 0
        if tail and abs(field.look.tail_contrast) > FAINTEST_TAIL / 2:
            mask[2:4, :, : views.STRIP_COLUMNS] = _midpiece_and_droplet(tail, grid, start_px, head_px) * field.holds(
                grid
            )
    if rng.random() < 0.5:
        pictures = pictures[:, :, ::-1]
        masks = masks[:, :, ::-1]
    shows = np.full(len(heads), _shows_acrosome(field.look))
    return _with_any_signs(rng, pictures, negative_share=0), masks[:, :4], masks[:, 4], shows


def _any_start(rng: Rng, tail: Tail | None) -> float:
    """Draw how far behind the neck a trace begins. A head's outline often takes in a droplet that touches it."""
    is_taken_in = tail is not None and tail.droplet == "proximal" and rng.random() < 0.5
    return rng.uniform(0, 0.22) if is_taken_in else rng.normal(0, 0.04)


def _rough_path(rng: Rng, head: Head, tail: Tail | None, start_px: float, head_px: float) -> Floats:
    """Give the start of a flagellum with the errors of tracing, or a straight line where there is none."""
    path = tail.path if tail else np.array([head.neck, 2 * head.neck - head.centre])
    points = points_at(path, start_px + head_px * np.arange(14) * views.POINT_SPACING)
    return points + rng.normal(0, 0.012, points.shape) * head_px * rng.choice([0.5, 1, 2])


def _midpiece_and_droplet(tail: Tail, grid: Floats, start_px: float, head_px: float) -> Floats:
    """Give the (2, rows, columns) shares of a strip's pixels that lie on each."""
    step_px = head_px / views.STRIP_SCALE
    ways_px = start_px + (views.STRIP_NECK - np.arange(views.STRIP_COLUMNS)) * step_px
    midpiece_px = distances_along(tail.path)[tail.midpiece_end]
    from_middle = length_of(grid[:, :, None] - points_at(tail.path, ways_px[:, None] + SLACK * step_px)).min(axis=2)
    half_widths = np.maximum(tail.widths(ways_px / midpiece_px), 1.5 * step_px) / 2
    midpiece = inside(from_middle - half_widths, step_px) * ((ways_px > 0) & (ways_px < midpiece_px))
    if not len(tail.droplet_spine):
        return np.array([midpiece, np.zeros_like(midpiece)])
    spine = np.linspace(tail.droplet_spine[0], tail.droplet_spine[-1], 4)
    own_way_px = distances_along(tail.path)[length_of(tail.path - spine.mean(axis=0)).argmin()]
    droplet = inside(length_of(grid[:, :, None] - spine).min(axis=2) - tail.droplet_radius, step_px)
    # A folded tail passes its droplet again, further on.
    return np.array([midpiece, droplet * (bell(ways_px - own_way_px, 0.4 * head_px) > 0.5)])


def _shows_acrosome(look: Look) -> float:
    """Say, from 0 to 1, whether some optics set the acrosome off from the rest of a head."""
    if look.emitting or look.glowing > 0.3 or look.relief or look.lens:
        return 0.0
    contrast = max(abs(np.log(look.acrosome)), 2.5 * look.band) * min(abs(look.contrast) / 0.25, 1)
    sharpness = np.interp(max(look.softness, 1 / look.head_length), (0.05, 0.075), (1, 0))
    return float(np.interp(contrast, (0.12, 0.28), (0, 1)) * sharpness)


def cell_loss(maps: Tensor, masks: Tensor, on_head: Tensor, shows_acrosome: Tensor) -> Tensor:
    """Score the four maps of parts, and the mean of the fifth, which says whether the optics show acrosomes."""
    masks = functional.avg_pool2d(masks, views.STRIDE)
    on_head = functional.avg_pool2d(on_head, views.STRIDE)
    acrosome, vacuole, midpiece, droplet = masks.unbind(dim=1)
    strip = slice(0, views.STRIP_COLUMNS // views.STRIDE)
    of_acrosome = (on_head - vacuole) * (0.15 + shows_acrosome[:, None, None])
    acrosome_errors = cross_entropy(maps[:, 0], acrosome / (on_head - vacuole).clamp(min=0.25))
    droplet_logits = maps[:, 3, :, strip]
    has_droplet = (droplet.amax(dim=(1, 2)) > 0.7).float()
    shows_logits = views.END_GAIN * maps[:, 4, :, strip.stop :].mean(dim=(1, 2))
    return (
        3 * weighted_mean(acrosome_errors, of_acrosome)
        + 5 * weighted_mean(cross_entropy(maps[:, 1], vacuole), on_head)
        + 10 * cross_entropy(maps[:, 2], midpiece)[..., strip].mean()
        + 15 * cross_entropy(droplet_logits, droplet[..., strip]).mean()
        + 0.7 * cross_entropy(droplet_logits.amax(dim=(1, 2)), has_droplet).mean()
        + 0.3 * cross_entropy(shows_logits, shows_acrosome).mean()
    )
