"""Simulated fields of sperm, with their ground truth. The ranges and frequencies were set by eye."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from napari_gametes.sperm.simulate.debris import paint_debris, paint_specks
from napari_gametes.sperm.simulate.head import PATTERN_DEFECTS, Head, make_head, paint_head
from napari_gametes.sperm.simulate.look import Look
from napari_gametes.sperm.simulate.tail import Tail, paint_tails
from napari_gametes.vision.arrays import Bytes, Floats, Integers
from napari_gametes.vision.camera import Camera, illumination
from napari_gametes.vision.canvas import Canvas
from napari_gametes.vision.geometry import fill_polygons, length_of, unit_vector
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.randomness import Rng, log_uniform, noise, random_angle

# The minimum distances from any head's centre, in head lengths.
_FREE_CLEARANCE = 1.25  # for a head that touches no other
_TOUCHING_CLEARANCE = 0.42  # for a head that lies against another
_DEBRIS_CLEARANCE = 0.75

_POSITIONS_TRIED = 20  # for a head that must touch no other
_MAX_SHADE = 3  # twenty times the background's light, which is white at any exposure
_DARK_BACKGROUND = 0.15  # the background's light in fluorescence, where a head adds 1
_EMITTED_LIGHT = 0.8


@dataclass(frozen=True)
class Layers:
    """The (height, width) shade of the `heads`, of everything with the second dye, of the `tails` and of the `dirt`."""

    heads: Floats
    dyed: Floats
    tails: Floats
    dirt: Floats


class Painter(Protocol):
    """Further objects for a field, such as the clutter that the networks are trained on."""

    def paint(self, canvas: Canvas, rng: Rng, look: Look, sample_positions: Callable[[int], Floats]) -> None:
        """Paint the objects. `sample_positions(count)` returns up to `count` (y, x) positions clear of the heads."""


@dataclass(frozen=True)
class SpermField:
    """A simulated image and its ground truth.

    Attributes
    ----------
    image : (height, width) or (height, width, 3) uint8 array
        In colour if the look has dyes.
    debris : (pieces, 2) float array
        The centre of each piece, as (y, x). Specks are not listed.
    tails : list of Tail or None
        One for each of the `heads`.
    layers : Layers
        The shade of each kind of object.
    head_parts : (height, width) uint8 array
        The code of each pixel's part of a head.
    """

    image: Bytes
    heads: list[Head]
    debris: Floats
    look: Look
    tails: list[Tail | None]
    layers: Layers
    head_parts: Bytes

    @property
    def labels(self) -> Integers:
        """The heads as a (height, width) int32 array, in which head n has the label n + 1."""
        labels = np.zeros(self.image.shape[:2], np.int32)
        if self.heads:
            fill_polygons(labels, np.array([head.outline for head in self.heads]), np.arange(len(self.heads)) + 1)
        return labels


def sperm_field(
    seed: int,
    shape: tuple[int, int] = (600, 800),
    *,
    heads: int = 30,
    non_normal: float = 0.15,
    defects: tuple[str, ...] = PATTERN_DEFECTS,
    touching: float = 0.06,
    debris: int = 8,
    unevenness: float = 0.12,
    margin: float = 0.0,
    look: Look | None = None,
    camera: Camera | None = None,
    clutter: Painter | None = None,
) -> SpermField:
    """Simulate a field, by default of boar sperm in phase contrast.

    Parameters
    ----------
    seed : int
        The same seed and arguments give the same field.
    shape : tuple of int
        Height and width, in pixels.
    heads : int
        How many to place. A head for which there is no room is left out.
    non_normal : float
        The probability that a head has a defect.
    defects : tuple of str
        The defects to choose from, out of `PATTERN_DEFECTS` and `SHAPE_DEFECTS`.
    touching : float
        The probability that a head lies against another.
    debris : int
        How many pieces to place. A piece that would lie on a head is left out.
    unevenness : float
        The unevenness of the illumination.
    margin : float
        The minimum distance of a free head's centre from the border, in pixels.
    clutter : Painter, optional
        Paints further objects.
    """
    rng = np.random.default_rng(seed)
    look = look or Look()
    camera = camera or Camera()
    canvas = make_canvas(rng, look, shape)

    kinds = [_random_kind(rng, non_normal, defects) for _ in range(heads)]
    placed_heads = _place_heads(rng, look, kinds, shape, touching, margin)
    dyed = Canvas(shape)
    head_parts = np.zeros(shape, np.uint8)
    for head in placed_heads:
        paint_head(canvas, dyed, head_parts, rng, look, head)
    heads_shade = canvas.shade.copy()
    tails = paint_tails(canvas, rng, look, placed_heads)
    tails_shade = canvas.shade - heads_shade

    positions = rng.uniform(0, shape, (debris, 2))
    debris_centres = _keep_clear_of(placed_heads, positions, _DEBRIS_CLEARANCE * look.head_length)
    for centre in debris_centres:
        has_second_dye = look.dyes is not None and rng.random() < look.dyes.debris
        paint_debris(dyed if has_second_dye else canvas, rng, look, centre)
    specks_per_piece = rng.uniform(0, 16)
    paint_specks(canvas, rng, look, count=int(debris * specks_per_piece))
    if clutter:
        clutter.paint(canvas, rng, look, _position_sampler(rng, placed_heads, look, shape))
    layers = Layers(heads_shade, dyed.shade, tails_shade, dirt=canvas.shade - heads_shade - tails_shade)

    light = shade_to_light(canvas, dyed, rng, look)
    lamp = np.exp(illumination(rng, shape, unevenness))
    light *= lamp[..., None] if look.dyes else lamp
    return SpermField(camera.capture(light, rng), placed_heads, debris_centres, look, tails, layers, head_parts)


def _position_sampler(rng: Rng, heads: list[Head], look: Look, shape: tuple[int, int]) -> Callable[[int], Floats]:
    """Return a function that samples up to `count` (y, x) positions that are clear of the heads."""
    clearance_px = _DEBRIS_CLEARANCE * look.head_length
    return lambda count: _keep_clear_of(heads, rng.uniform(0, shape, (count, 2)), clearance_px)


def make_canvas(rng: Rng, look: Look, shape: tuple[int, int]) -> Canvas:
    """Create an empty canvas with a look's optics. Any relief is lit from a random side."""
    relief = look.relief * unit_vector(random_angle(rng))
    return Canvas(
        shape,
        relief=(relief[0], relief[1]),
        lens=look.lens * look.head_length,
        resolution=max(0.6, look.head_length * 0.045),
    )


def _random_kind(rng: Rng, non_normal: float, defects: tuple[str, ...]) -> str:
    """Return a random defect with the probability `non_normal`, and otherwise "normal"."""
    if rng.random() < non_normal:
        return str(rng.choice(defects))
    return "normal"


def _place_heads(
    rng: Rng, look: Look, kinds: list[str], shape: tuple[int, int], touching: float, margin: float
) -> list[Head]:
    """Scatter heads, some of them against another. A head for which there is no room is left out."""
    heads: list[Head] = []
    for kind in kinds:
        direction = rng.uniform(0, 2 * np.pi)
        if heads and rng.random() < touching:
            neighbour = heads[rng.integers(len(heads))]
            centre, direction = _place_against(rng, neighbour, direction)
            positions = _keep_clear_of(heads, centre[None], _TOUCHING_CLEARANCE * look.head_length)
        else:
            positions = rng.uniform(margin, np.array(shape) - margin, (_POSITIONS_TRIED, 2))
            positions = _keep_clear_of(heads, positions, _FREE_CLEARANCE * look.head_length)
        if len(positions):
            heads.append(make_head(rng, look, positions[0], direction, kind))
    return heads


def _place_against(rng: Rng, neighbour: Head, direction: float) -> tuple[Floats, float]:
    """Return a random centre and direction for a head that touches or overlaps another of about its size."""
    bearing = rng.uniform(0, 2 * np.pi)
    lies_alongside = rng.random() < 0.4
    if lies_alongside:
        direction = neighbour.direction + rng.normal(0, 0.3)
    both_extents_px = _extent(neighbour, bearing - direction) + _extent(neighbour, bearing - neighbour.direction)
    separation = rng.uniform(0.25, 0.52)  # at 0.5 the two just touch
    return neighbour.centre + unit_vector(bearing) * both_extents_px * separation, direction


def _extent(head: Head, angle: float) -> float:
    """Return the extent of a head's ellipse, in pixels, at an angle to its long axis."""
    return np.hypot(head.length * np.cos(angle), head.width * np.sin(angle))


def _keep_clear_of(heads: list[Head], points: Floats, clearance_px: float) -> Floats:
    """Keep those of (points, 2) that are far enough from every head's centre."""
    if not heads:
        return points
    centres = np.array([head.centre for head in heads])
    to_nearest_head = length_of(points[:, None] - centres).min(axis=1)
    return points[to_nearest_head > clearance_px]


def shade_to_light(canvas: Canvas, dyed: Canvas, rng: Rng, look: Look) -> Floats:
    """Add the halo and the background's texture, and convert the shade to (height, width[, 3]) light."""
    shade = canvas.shade - look.halo * blur(canvas.shade, look.halo_width * look.head_length)
    texture = look.mottle * noise(rng, canvas.shape, grain=look.head_length * log_uniform(rng, 0.15, 1.5))
    dyes = look.dyes
    if dyes is None:
        shade += texture
        if look.emitting:
            return np.maximum(_DARK_BACKGROUND - shade / look.contrast, 0) * _EMITTED_LIGHT
        return np.exp(np.minimum(shade, _MAX_SHADE))

    background, main, second = np.array([dyes.slide, dyes.main, dyes.second], np.float32)
    if look.emitting:
        density = -(shade + texture) / look.contrast
        light = _DARK_BACKGROUND * background + density[..., None] * main - dyed.shade[..., None] * second
        return np.maximum(light, 0) * _EMITTED_LIGHT
    shade = shade[..., None] * main + dyed.shade[..., None] * second + texture[..., None]
    return background * np.exp(np.minimum(shade, _MAX_SHADE))
