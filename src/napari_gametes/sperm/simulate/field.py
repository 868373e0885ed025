"""Simulated fields of sperm, with their truth."""

from dataclasses import dataclass

import numpy as np

from napari_gametes.sperm.simulate.cell import PATTERN_DEFECTS, SHAPE_DEFECTS, Head, draw_tail, make_head, paint_head
from napari_gametes.sperm.simulate.debris import field_stop, paint_debris, paint_droplet, paint_specks
from napari_gametes.sperm.simulate.look import OPTICS, Look, random_look
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.camera import Camera, illumination
from napari_gametes.vision.canvas import EVERYWHERE, Canvas, Rng, log_uniform, noise, sometimes
from napari_gametes.vision.geometry import fill, length_of, unit
from napari_gametes.vision.pixels import blur


@dataclass(frozen=True)
class SpermField:
    """Head n of `heads` has label n + 1. Its `kind` is `normal` or the name of its defect."""

    image: Array
    heads: list[Head]
    debris: Array
    look: Look

    @property
    def labels(self) -> Array:
        labels = np.zeros(self.image.shape, np.int32)
        if self.heads:
            fill(labels, np.array([head.outline for head in self.heads]), np.arange(len(self.heads)) + 1)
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
) -> SpermField:
    """Render a field; by default, boar sperm in phase contrast.

    `non_normal` and `touching` are shares of the heads, and `margin` keeps heads that many pixels from the border.
    """
    rng, look = np.random.default_rng(seed), look or Look()
    size = look.head_length
    relief = look.relief * unit(rng.uniform(0, 7))
    canvas = Canvas(shape, (relief[0], relief[1]), look.lens * size, max(0.6, size * 0.045))
    kinds = [str(rng.choice(defects)) if rng.random() < non_normal else "normal" for _ in range(heads)]
    placed = _place(rng, look, kinds, shape, touching, margin)
    for head in placed:
        paint_head(canvas, rng, look, head)
    _paint_tails(canvas, rng, look, placed)
    spots = rng.uniform(0, shape, (debris, 2))
    if placed:
        gaps = length_of(spots[:, None] - np.array([head.centre for head in placed])).min(1)
        spots = spots[gaps > size * 0.75]
    for spot in spots:
        paint_debris(canvas, rng, look, spot)
    paint_specks(canvas, rng, look, int(debris * rng.uniform(0, 16)))
    shade = canvas.shade - look.halo * blur(canvas.shade, look.halo_width * size)
    shade += look.mottle * noise(rng, shape, size * log_uniform(rng, 0.15, 1.5))
    light = np.maximum(0.15 - shade / look.contrast, 0) * 0.8 if look.emitting else np.exp(np.minimum(shade, 3))
    light *= np.exp(illumination(rng, shape, unevenness))
    return SpermField((camera or Camera()).capture(light, rng), placed, spots, look)


def varied_sperm_field(seed: int) -> SpermField:
    """A small field of any species, optics, magnification and cleanliness: what the networks learn from."""
    rng = np.random.default_rng([seed, 1])
    optics = OPTICS[rng.choice(len(OPTICS), p=[0.26, 0.17, 0.06, 0.22, 0.12, 0.06, 0.11])]
    look = random_look(rng, optics, log_uniform(rng, *((8, 22) if optics == "bright phase" else (11, 40))))
    side = int(look.head_length * 10)
    field = sperm_field(
        seed,
        (side, side),
        heads=0 if rng.random() < 0.06 else int(log_uniform(rng, 3, 22)),
        non_normal=rng.uniform(0, 0.6) * look.variety,
        defects=PATTERN_DEFECTS + SHAPE_DEFECTS * 2,
        touching=rng.uniform(0, 0.35) + 0.2 * look.swimming,
        debris=int(log_uniform(rng, 1, 30)),
        unevenness=rng.uniform(0, 0.2),
        look=look,
        camera=Camera.random(rng),
    )
    if rng.random() < 0.04:
        field.image[: rng.integers(1, 6)] = 0  # the blank lines of a video frame
    if rng.random() > 0.06:
        return field
    light = field_stop(rng, (side, side))
    lit = [head for head in field.heads if light[tuple(np.clip(head.centre, 0, side - 1).astype(int))] > 0.2]
    return SpermField((field.image * light).astype(np.uint8), lit, field.debris, look)


def _place(
    rng: Rng, look: Look, kinds: list[str], shape: tuple[int, int], touching: float, margin: float
) -> list[Head]:
    """Scatter heads, some of them against another. A head that finds no room is left out."""
    placed: list[Head] = []
    for kind in kinds:
        direction = rng.uniform(0, 2 * np.pi)
        if placed and rng.random() < touching:
            other, side = placed[rng.integers(len(placed))], rng.uniform(0, 2 * np.pi)
            direction = other.direction + rng.normal(0, 0.3) if rng.random() < 0.4 else direction
            reach = sum(
                np.hypot(other.length * np.cos(side - d), other.width * np.sin(side - d))
                for d in (direction, other.direction)
            )
            spots, clearance = (other.centre + unit(side) * reach * rng.uniform(0.25, 0.52))[None], 0.42
        else:
            spots, clearance = rng.uniform(margin, np.array(shape) - margin, (20, 2)), 1.25
        if placed:
            spots = spots[
                length_of(spots[:, None] - np.array([head.centre for head in placed])).min(1)
                > clearance * look.head_length
            ]
        if len(spots):
            placed.append(make_head(rng, look, spots[0], direction, kind))
    return placed


def _paint_tails(canvas: Canvas, rng: Rng, look: Look, heads: list[Head]) -> None:
    """Tails in focus, tails blurred by depth or motion, and tails whose heads lie outside the field."""
    sharp, soft = np.zeros((2, *canvas.shape), np.uint8)
    for head in heads:
        if head.has_tail and look.refractile and rng.random() < 0.1:
            paint_droplet(canvas, rng, look, head.centre - unit(head.direction) * head.length * rng.uniform(0.6, 1.1))
        if head.has_tail:
            layer = soft if head.smear or head.defocus > look.softness * look.head_length * 1.01 else sharp
            draw_tail(
                layer,
                rng,
                look,
                head.outline[len(head.outline) // 2],
                head.direction,
                rng.uniform(0.2, 0.9) if head.smear else 1,
            )
    for _ in range(int(len(heads) * sometimes(rng, look.variety, 0, 0.7))):
        start = rng.uniform(0, canvas.shape)
        start[rng.integers(2)] = rng.choice([-look.head_length, max(canvas.shape) + look.head_length])
        draw_tail(soft if rng.random() < 0.5 else sharp, rng, look, start, rng.uniform(0, 7))
    density = (sharp + blur(soft.astype(np.float32), (look.tail_blur + 0.01) * look.head_length)) / 160
    # Thin flat heads are transparent, but a tail shows less through a head than beside it.
    covered = np.zeros(canvas.shape, np.uint8)
    if heads:
        fill(covered, np.array([head.outline for head in heads]), np.ones(len(heads)))
    density *= 1 - 0.65 * covered
    canvas.add(
        EVERYWHERE, -look.tail_contrast * density, density * look.head_length * 0.05, look.softness * look.head_length
    )
