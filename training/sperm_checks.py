"""Examples and losses for the two networks that check the others: for what covers a head, and for a cell's defects.

They learn from the finder's and the tracer's real output, mistakes included. Lengths are in head lengths unless their
names end in `_px`. The limits and weights were set by hand. A target is NaN where either answer is acceptable.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
import torch
from networks import DEVICE, Batch, cross_entropy, weighted_mean
from simulate.sperm_varied import whole_sperm_field
from sperm_parts import rate_acrosome_visibility, turns_at
from torch import Tensor
from torch.nn import functional

from napari_gametes.core.cells import BLURRED, OVERLAP, SCORED
from napari_gametes.learning.weights import weights_in_use
from napari_gametes.sperm.heads import VIEW_COLUMN, VIEW_HEAD, VIEW_SD, VIEW_SHAPE, Heads, crop_head_views
from napari_gametes.sperm.parts import defects, names
from napari_gametes.sperm.parts.anatomy import PARTS_JOBS, with_parts
from napari_gametes.sperm.parts.views import grey_and_hue
from napari_gametes.sperm.segment.cover import MISFIT_GAIN
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.simulate.field import SpermField
from napari_gametes.sperm.simulate.head import ACROSOME_DEFECTS, Head
from napari_gametes.sperm.simulate.tail import Tail
from napari_gametes.sperm.stills.extract import extract_heads
from napari_gametes.vision.arrays import Array, Floats
from napari_gametes.vision.canvas import draw_stroke
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.geometry import angle_of, distances_along, length_of, points_at
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.pyramid import Pyramid
from napari_gametes.vision.randomness import Rng

BATCH = 64
STORED_UNIT = 18  # views are stored as 8-bit multiples of its inverse
MAX_DISTANCE = 0.45  # between a true head and the one that was found
FIT_RANGE = (0.55, 0.72)  # the IoU of two outlines, from a wrong one to a usable one
COVER_RANGE = (0.1, 0.25)  # of a head's shade, from a harmless object to one that hides it
OWN_NECK = 0.45  # of its own tail, which does not count as covering a head
SHOWN_RANGE = (1.0, 1.25)  # of a tail in the image, from too little to enough
FOLD_RANGE = (0.95, 1.3)  # radians, from no fold to a clear one
VIEW_REACH = (1.7, 2.1)  # along a tail, from well inside the view to outside it
COIL_RANGE = (0.9 * np.pi, 1.5 * np.pi)  # the turn within twice that reach
VISIBILITY_RANGE = (2.0, 3.0)  # a tail's contrast over that of the background's lines and noise
FAINT_GLOW = 0.02  # of a head's; in fluorescence, dried plasma has lines that are this bright
OVAL_DROPLET_RANGE = (0.135, 0.16)  # radii; beside an oval head, a smaller swelling is the neck's own cytoplasm
PADDLE_TAIL = 6
LINE_CHANCES = (0.6, 0.35, 0.05)  # of no added line, one of the head's polarity, and one of the other


class Examined(NamedTuple):
    """The examples from one field.

    Attributes
    ----------
    head_views, covers : (heads, 40, 64) uint8 array
    is_misfit : (heads,) float array
        Whether the outline is not that of one head.
    cell_views : (heads, 4, 96, 96) int8 array
    calls : (heads, 3) float array
        The indices of the tail's and the droplet's answers, and whether the acrosome is damaged.
    """

    head_views: Array
    covers: Array
    is_misfit: Floats
    cell_views: Array
    calls: Floats


def examine(seed: int) -> Examined | None:
    """Simulate a field, analyse it, and pair the heads that were found with the truth."""
    field = whole_sperm_field(seed)
    channels = Channels.from_pixels(field.image)
    heads = extract_heads(channels, SpermSettings(head_length=field.look.head_length))
    heads = heads[np.isin(heads.status, (SCORED, OVERLAP, BLURRED))]
    if not len(heads) or not field.heads:
        return None
    heads = with_parts(heads, channels, weights_in_use(PARTS_JOBS))
    distances = length_of(heads.centres[:, None] - [head.centre for head in field.heads]) / field.look.head_length
    nearest = distances.argmin(axis=1)
    fits = np.array(
        [_iou(found, field.heads[true].outline) for found, true in zip(heads.outlines, nearest, strict=True)]
    )
    calls = np.array([_true_calls(field, index) for index in nearest])
    calls[(distances.min(axis=1) > MAX_DISTANCE) | (fits < FIT_RANGE[0] / 1.5)] = np.nan
    if (visibility := _tail_visibility(field, channels)) < VISIBILITY_RANGE[1]:
        calls[:, :2] = defects.TAIL_ANSWERS.index("") if visibility < VISIBILITY_RANGE[0] else np.nan, np.nan
    cell_views = defects.crop_defect_views(grey_and_hue(channels), heads, float(np.median(heads.poses.lengths)))
    return Examined(
        crop_head_views(channels.grey, heads.poses),  # the stored ones have their covers painted out
        np.array([_true_cover(field, index, heads[row : row + 1]) for row, index in enumerate(nearest)]),
        np.interp(fits, FIT_RANGE, (1, 0)),
        np.rint(cell_views * STORED_UNIT).clip(-127, 127).astype(np.int8),
        calls,
    )


def _iou(first: Floats, second: Floats) -> float:
    hulls = [cv2.convexHull(outline.astype(np.float32)) for outline in (first, second)]
    shared, _ = cv2.intersectConvexConvex(*hulls)
    return shared / (sum(map(cv2.contourArea, hulls)) - shared)


def _tail_visibility(field: SpermField, channels: Channels) -> float:
    """Compare the midpieces' contrast with the background's, at the scale of a line."""
    grey, head_px = channels.grey.level(0), field.look.head_length
    lines = Pyramid(np.abs(blur(grey, 0.04 * head_px) - blur(grey, 0.15 * head_px)).astype(np.float32))
    samples = [points_at(tail.path, head_px * np.linspace(0.5, 1.3, 9)) for tail in field.tails if tail]
    is_empty = blur(np.abs(field.layers.heads) + np.abs(field.layers.tails), 0.12 * head_px) < 0.002
    if not samples or not is_empty.any():
        return np.inf
    on_tails = np.median(lines.sample(*np.concatenate(samples).T, 1))
    visibility = float(on_tails / (np.quantile(lines.level(0)[is_empty], 0.6) + 0.05))
    glow = field.look.tail_contrast / field.look.contrast if field.look.emitting else np.inf
    return min(visibility, glow / FAINT_GLOW)


def _true_cover(field: SpermField, index: int, found: Heads) -> Array:
    """Return how far each pixel of one found head's view is hidden by other things, from 0 to 255."""
    head, tail, layers, look = field.heads[index], field.tails[index], field.layers, field.look
    others, own = np.zeros((2, *layers.heads.shape), np.uint8)
    for other in field.heads:
        if other is not head:
            cv2.fillPoly(others, [np.rint(other.outline[:, ::-1]).astype(np.int32)], (1,))
    if tail:
        neck = points_at(tail.path, look.head_length * np.linspace(0, OWN_NECK, 4))
        draw_stroke(own, neck, tail.width * tail.collar + 3 * head.defocus + 2, value=255)

    def view(image: Array) -> Floats:
        return found.poses.views(Pyramid(image.astype(np.float32)), VIEW_SHAPE, VIEW_HEAD, VIEW_COLUMN)[0]

    foreign = view(layers.dirt) + view(layers.tails) * (1 - view(own) / 255)
    foreign -= look.halo * blur(foreign, look.halo_width * VIEW_HEAD) + np.median(foreign)
    on_head = np.s_[15:25, VIEW_COLUMN - 12 : VIEW_COLUMN + 12]
    own_shade = (np.abs(view(layers.heads)) + np.abs(view(layers.dyed)) / 2)[on_head].mean() + 1e-6
    covered = np.maximum(np.interp(np.abs(foreign) / own_shade, COVER_RANGE, (0, 1)), view(others))
    return np.rint(255 * covered).astype(np.uint8)


def _true_calls(field: SpermField, index: int) -> tuple[float, float, float]:
    head, tail, look = field.heads[index], field.tails[index], field.look
    is_damaged = head.kind in (*ACROSOME_DEFECTS, "lost acrosome", "knobbed")
    acrosome = float(is_damaged) if rate_acrosome_visibility(look) > 0.3 else np.nan
    away = head.neck + (head.neck - head.centre) * np.linspace(0, 3, 7)[:, None]
    path = tail.path if tail else away
    is_outside = ((path < 0) | (path > len(field.image) - 1)).any(axis=1)
    shown = distances_along(path)[max(is_outside.argmax() - 1, 0)] / look.head_length if is_outside.any() else np.inf
    if tail is None:
        return defects.TAIL_ANSWERS.index(names.ABSENT) if shown > SHOWN_RANGE[0] / 2 else np.nan, np.nan, acrosome
    form = _true_form(head, tail, look.head_length, shown)
    droplet: float = names.DROPLET_CLASSES.index(tail.droplet)
    if tail.droplet != names.NO_DROPLET and look.tail_length >= PADDLE_TAIL:
        small, large = np.array(OVAL_DROPLET_RANGE) * look.head_length
        droplet = 0 if tail.droplet_radius < small else np.nan if tail.droplet_radius < large else droplet
    if tail.form == names.COILED or (shown < VIEW_REACH[0] and tail.droplet == names.DISTAL):
        droplet = np.nan
    return np.nan if form is None else defects.TAIL_ANSWERS.index(form), droplet, acrosome


def _true_form(head: Head, tail: Tail, head_px: float, shown: float) -> str | None:
    """Classify the part of a tail that is in both the view and the image. None if that is debatable."""
    path = np.vstack([head.centre, tail.path])
    positions = np.arange(0, min(shown, VIEW_REACH[1]) + 0.01, 0.05)
    turns = turns_at(path, distances_along(path)[1] + positions * head_px, head_px)
    if tail.form == names.COILED:
        steps = np.diff(points_at(tail.path, head_px * np.arange(0, min(shown, 2 * VIEW_REACH[0]) + 0.2, 0.1)), axis=0)
        turned = np.ptp(np.unwrap(angle_of(steps)))
        return names.COILED if turned > COIL_RANGE[1] else names.NORMAL if turned < COIL_RANGE[0] / 2 < shown else None
    is_well_inside = positions < min(VIEW_REACH[0], shown - 0.3)
    if tail.form == names.BENT and turns[is_well_inside].max(initial=0) > FOLD_RANGE[1]:
        return names.BENT
    if turns.max() > FOLD_RANGE[0]:
        return None
    return names.NORMAL if shown > SHOWN_RANGE[1] else "" if shown < SHOWN_RANGE[0] else None


def _mirrored_batches(rng: Rng, arrays: list[list[Array]]) -> Iterator[list[Tensor]]:
    """Yield endless rows of some lists of arrays, with their images mirrored at random, on the device that trains."""
    stored = [torch.cat([torch.from_numpy(part).to(DEVICE) for part in parts]) for parts in arrays]
    while True:
        rows = torch.from_numpy(rng.integers(len(stored[0]), size=BATCH)).to(DEVICE)
        is_mirrored = rng.random() < 0.5
        yield [each[rows].flip(-2) if is_mirrored and each.ndim > 2 else each[rows] for each in stored]


def cover_batches(rng: Rng, fields: list[Examined | None]) -> Iterator[Batch]:
    """Yield endless batches of heads' views, what covers them, and whether their outlines are misfits."""
    arrays = [list(same_kind) for same_kind in zip(*(field[:3] for field in fields if field), strict=True)]
    for views, covers, is_misfit in _mirrored_batches(rng, arrays):
        views = (views.float() - 128) / VIEW_SD
        on_head = views[:, 15:25, VIEW_COLUMN - 12 : VIEW_COLUMN + 12]
        shades = (on_head - views.flatten(1).median(dim=1).values[:, None, None]).mean(dim=(1, 2), keepdim=True)
        lines = _crossing_lines(rng)
        by_lines = torch.from_numpy(np.interp(np.abs(lines), COVER_RANGE, (0, 1))).to(DEVICE)
        crossed = views + shades * torch.from_numpy(lines).to(DEVICE)
        crossed = (crossed - crossed.mean(dim=(1, 2), keepdim=True)) / crossed.std(dim=(1, 2), keepdim=True)
        yield crossed * rng.uniform(0.9, 1.1), torch.maximum(covers / 255, by_lines), is_misfit


def _crossing_lines(rng: Rng) -> Floats:
    """Draw (BATCH, *VIEW_SHAPE) curved lines over some heads, in units of their shade. Few tails cross by chance."""
    y, x = np.indices(VIEW_SHAPE) - np.array([VIEW_SHAPE[0] / 2, VIEW_COLUMN])[:, None, None]
    angle, offset, curvature, sd, log_shade = rng.uniform(
        (0, -12, -0.015, 0.5, np.log(0.2)), (np.pi, 12, 0.015, 1.8, np.log(1.5)), (BATCH, 1, 1, 5)
    ).transpose(3, 0, 1, 2)
    across = x * np.cos(angle) + y * np.sin(angle) - offset + curvature * (y * np.cos(angle) - x * np.sin(angle)) ** 2
    signs = rng.choice([0, 1, -1], (BATCH, 1, 1), p=LINE_CHANCES)
    return signs * np.exp(log_shade - (across / sd) ** 2 / 2)


def cover_loss(maps: Tensor, covers: Tensor, is_misfit: Tensor) -> Tensor:
    """Return the loss of the map of covered pixels, and of the second map's mean: whether the outline is a misfit."""
    errors = cross_entropy(maps[:, 0], functional.avg_pool2d(covers[:, None], 2)[:, 0])
    near_head = errors[:, 3:-3, 10:30].mean(dim=(1, 2)) + 0.2 * errors.mean(dim=(1, 2))
    misfit_errors = cross_entropy(MISFIT_GAIN * maps[:, 1].mean(dim=(1, 2)), is_misfit)
    return 5 * weighted_mean(near_head, 1 - is_misfit) + misfit_errors.mean()


def defect_batches(rng: Rng, fields: list[Examined | None]) -> Iterator[Batch]:
    """Yield endless batches of cells' views and their `calls`. The hue's sign is arbitrary."""
    arrays = [list(same_kind) for same_kind in zip(*(field[3:] for field in fields if field), strict=True)]
    for views, calls in _mirrored_batches(rng, arrays):
        gains = np.exp(rng.normal(0, 0.15, (BATCH, 4)) * (1, 1, 2, 0))
        gains[:, 2] *= rng.choice([-1, 1], BATCH)
        scaled = views * torch.from_numpy(gains / STORED_UNIT).float().to(DEVICE)[..., None, None]
        jitter = np.eye(2, 3) + rng.normal(0, (0.05, 0.05, 0.02), (BATCH, 2, 3))
        grid = functional.affine_grid(torch.from_numpy(jitter).float().to(DEVICE), scaled.shape, align_corners=False)
        yield functional.grid_sample(scaled, grid, padding_mode="border", align_corners=False), calls


def defect_loss(logits: Tensor, calls: Tensor) -> Tensor:
    """Return the cross-entropy of the three calls, where each has a target."""
    tails, droplets, is_damaged = calls.nan_to_num().T
    errors = [
        functional.cross_entropy(logits[:, defects.TAIL_OUTPUTS], tails.long(), reduction="none"),
        functional.cross_entropy(logits[:, defects.DROPLET_OUTPUTS], droplets.long(), reduction="none"),
        cross_entropy(logits[:, defects.DAMAGED_OUTPUT], is_damaged),
    ]
    return 3 * weighted_mean(torch.stack(errors, dim=1), (~calls.isnan()).float())
