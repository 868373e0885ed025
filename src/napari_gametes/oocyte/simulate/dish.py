"""What shares the dish with an oocyte: pipettes, a well, bubbles, dirt and burnt-in captions."""

import cv2
import numpy as np

from napari_gametes.vision.arrays import Array
from napari_gametes.vision.canvas import EVERYWHERE, Canvas, Rng, bell, dots, inside, log_uniform, noise, sometimes
from napari_gametes.vision.geometry import unit
from napari_gametes.vision.pixels import blur


def _along_and_across(canvas: Canvas, tip: Array, direction: float) -> tuple[Array, Array]:
    _, dy, dx = canvas.window(tip, 1e6)
    sine, cosine = unit(direction).tolist()
    return dy * sine + dx * cosine, dy * cosine - dx * sine


def paint_holding_pipette(canvas: Canvas, rng: Rng, tip: Array, direction: float, radius: float) -> None:
    """Thick, fire-polished glass that runs from `tip` along `direction`."""
    along, across = _along_and_across(canvas, tip, direction)
    half_width = radius * rng.uniform(0.45, 1.0)
    corner = half_width * rng.uniform(0.4, 0.9)
    outer = np.hypot(np.maximum(corner - along, 0), np.maximum(np.abs(across) - half_width + corner, 0)) - corner
    bore = np.abs(across) - half_width * (
        0.17 + rng.uniform(0.2, 0.55) * inside(radius * rng.uniform(0.5, 1) - along, radius)
    )
    glass = inside(outer) * inside(-bore)
    width = radius * log_uniform(rng, 0.02, 0.1)
    walls = bell(outer + width, width) + inside(outer) * bell(bore, width * 0.7)
    shade = glass * rng.uniform(-0.5, 0.4) - walls * rng.uniform(0.3, 1.6)
    phase = np.sqrt(np.clip(np.minimum(-outer, bore) / radius, 0, 0.3) + 0.005) * radius * rng.uniform(0.1, 0.7)
    canvas.add(EVERYWHERE, shade, phase, sometimes(rng, 0.6, 0, 0.05) * radius)


def paint_needle(canvas: Canvas, rng: Rng, tip: Array, direction: float, half_width: float) -> None:
    """A thin bevelled tube, for injection or aspiration."""
    along, across = _along_and_across(canvas, tip, direction)
    wall = np.abs(across) - half_width - np.maximum(along, 0) * rng.uniform(0, 0.015)
    present = inside(across * rng.uniform(-1, 1) - along, 1.5)
    width = max(0.6, half_width * rng.uniform(0.08, 0.25))
    shade = inside(wall) * rng.uniform(-0.25, 0.2) - bell(wall, width) * rng.uniform(0.15, 0.8)
    canvas.add(EVERYWHERE, shade * present, bell(wall, width * 1.5) * present * width * rng.uniform(0.5, 3))


def paint_shadow(canvas: Canvas, rng: Rng, tip: Array, direction: float, half_width: float) -> None:
    """A pipette above the focal plane, which dims and blurs what lies under it."""
    along, across = _along_and_across(canvas, tip, direction)
    cover = inside(np.maximum(np.abs(across) - half_width, -along), half_width * 0.6)
    canvas.shade += (
        cover * (blur(canvas.shade, half_width * 0.3) - canvas.shade - rng.uniform(0, 0.8)) * rng.uniform(0.5, 1)
    )


def paint_well(canvas: Canvas, rng: Rng, centre: Array, radius: float) -> None:
    """A time-lapse microwell: a bright rim, then darkness with faint rings."""
    _, dy, dx = canvas.window(centre, 1e6)
    distance = np.hypot(dy, dx) - radius
    side = rng.uniform(0, 1) * np.cos(np.arctan2(dy, dx) - rng.uniform(0, 7))
    beyond = inside(-distance, radius * log_uniform(rng, 0.02, 0.25))
    width = radius * rng.uniform(0.02, 0.09)
    shade = sometimes(rng, 0.85, 0.2, 0.9) * (1 + side) * bell(distance + width, width)
    rings = np.sin(distance / (radius * rng.uniform(0.006, 0.03))) * sometimes(rng, 0.6, 0, 0.2)
    shade += beyond * (rings - rng.uniform(0.6, 3) + side * 0.7)
    canvas.add(EVERYWHERE, shade + sometimes(rng, 0.6, -0.7, 0.7) * np.clip(dy / radius, -1, 1))


def paint_bubble(canvas: Canvas, rng: Rng, centre: Array, radius: float) -> None:
    """An air bubble, an oil drop or an empty zona: round, and smooth inside."""
    window, dy, dx = canvas.window(centre, radius * 1.4)
    reach = np.hypot(dy, dx) / radius
    ring = inside((reach - 1) * radius) * inside(rng.uniform(0.3, 0.93) - reach, rng.uniform(0.03, 0.4))
    shade = -ring * log_uniform(rng, 0.1, 2.5) + sometimes(rng, 0.5, 0, 0.3) * bell(reach - 1.06, 0.04)
    canvas.add(window, shade, ring * radius * 0.03, sometimes(rng, 0.5, 0, 0.04) * radius)


def paint_cumulus_clump(canvas: Canvas, rng: Rng, centre: Array, radius: float) -> None:
    """A loose heap of small cells, for an oocyte of the given radius."""
    size = radius * rng.uniform(0.15, 0.6)
    window, dy, dx = canvas.window(centre, size * 3)
    count = int(40 * (size / radius) ** 2 / 0.06) + 3
    centres = -np.array([dy[0, 0], dx[0, 0]]) + rng.normal(0, size * rng.uniform(0.35, 0.8, 2), (count, 2))
    layer = dots(dy.shape, centres, radius * rng.uniform(0.04, 0.11, count), rng.uniform(0.2, 1, count))
    shade = -layer * rng.uniform(0.1, 1.2) * (1 + 0.4 * noise(rng, dy.shape, radius * 0.05))
    canvas.add(window, shade, layer * radius * 0.05, sometimes(rng, 0.5, 0, 0.04) * radius)


def paint_dirt(canvas: Canvas, rng: Rng, radius: float) -> None:
    count = int(log_uniform(rng, 1, 40))
    layer = dots(
        canvas.shape,
        rng.uniform(0, canvas.shape, (count, 2)),
        radius * rng.uniform(0.005, 0.04, count),
        rng.random(count),
    )
    mottle = noise(rng, canvas.shape, radius * rng.uniform(0.1, 0.8)) * log_uniform(rng, 0.001, 0.015)
    canvas.add(
        EVERYWHERE, mottle - layer * rng.uniform(0, 0.6), layer * radius * 0.02, sometimes(rng, 0.6, 0, 0.03) * radius
    )


def burn_in(image: Array, rng: Rng) -> None:
    """A frame, a caption or a marker, as capture software and figures add."""
    height, width = image.shape
    ink = (float(rng.choice([0, 255])),)
    y, x = int(rng.choice([0.08, 0.96]) * height), int(rng.uniform(0, 0.8) * width)
    match rng.integers(3):
        case 0:
            cv2.rectangle(image, (0, 0), (width - 1, height - 1), ink, int(rng.integers(2, 4 + width // 20)))
        case 1:
            cv2.putText(image, f"{rng.uniform(0, 99):.1f} h", (x, y), cv2.FONT_HERSHEY_SIMPLEX, width / 500, ink)
        case _:
            cv2.circle(image, (x, int(rng.uniform(0, height))), int(width * rng.uniform(0.03, 0.12)), ink)
