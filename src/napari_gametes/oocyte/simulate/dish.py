"""The other things in a dish: a well, bubbles, dirt, scratches and burnt-in captions.

Lengths are in pixels, and a `centre` is (y, x). A distance `from_` an edge is negative inside it. Darkness and
brightness are in shade, the logarithm of the light. The ranges were set by eye.
"""

import cv2
import numpy as np

from napari_gametes.vision.arrays import Bytes, Floats
from napari_gametes.vision.canvas import Canvas, draw_discs, gaussian_bump, soft_coverage
from napari_gametes.vision.randomness import Rng, log_uniform, noise, random_angle, uniform_or_zero


def paint_well(canvas: Canvas, rng: Rng, centre: Floats, radius: float) -> None:
    """Paint a time-lapse microwell of the given radius: a bright rim, then darkness with faint rings."""
    lopsidedness = rng.uniform(0, 1)
    lit_from = random_angle(rng)
    wall_softness = radius * log_uniform(rng, 0.02, 0.25)
    rim_width = radius * rng.uniform(0.02, 0.09)
    rim_brightness = uniform_or_zero(rng, chance=0.85, low=0.2, high=0.9)
    ring_width = radius * rng.uniform(0.006, 0.03)
    ring_contrast = uniform_or_zero(rng, chance=0.6, low=0, high=0.2)
    wall_darkness = rng.uniform(0.6, 3)
    downward_brightening = uniform_or_zero(rng, chance=0.6, low=-0.7, high=0.7)

    window = canvas.window(centre)
    from_wall = window.distances() - radius
    side_light = lopsidedness * np.cos(window.angles() - lit_from)
    rim = rim_brightness * (1 + side_light) * gaussian_bump(from_wall + rim_width, rim_width)
    rings = np.sin(from_wall / ring_width) * ring_contrast
    wall = soft_coverage(-from_wall, wall_softness) * (rings - wall_darkness + side_light * 0.7)
    gradient = downward_brightening * np.clip(window.dy / radius, -1, 1)
    canvas.add(rim + wall + gradient)


def paint_bubble(canvas: Canvas, rng: Rng, centre: Floats, radius: float) -> None:
    """Paint an air bubble, an oil drop or an empty zona of the given radius: round, and smooth inside."""
    clear_radii = rng.uniform(0.1, 0.93)  # how far its clear middle reaches
    softness_in_radii = rng.uniform(0.03, 0.4)
    ring_darkness = log_uniform(rng, 0.1, 4)
    halo_brightness = uniform_or_zero(rng, chance=0.5, low=0, high=0.3)
    defocus = uniform_or_zero(rng, chance=0.5, low=0, high=0.04) * radius

    window = canvas.window(centre, reach=radius * 1.4)
    radii_out = window.distances() / radius
    ring = soft_coverage((radii_out - 1) * radius) * soft_coverage(clear_radii - radii_out, softness_in_radii)
    shade = -ring * ring_darkness + halo_brightness * gaussian_bump(radii_out - 1.06, width=0.04)
    canvas.add(shade, phase=ring * radius * 0.03, defocus=defocus, window=window)


def paint_cumulus_clump(canvas: Canvas, rng: Rng, centre: Floats, radius: float) -> None:
    """Paint a loose heap of small cells, which came from an oocyte of the given radius."""
    heap_radius = radius * rng.uniform(0.15, 0.6)
    window = canvas.window(centre, reach=heap_radius * 3)
    count = int(40 * (heap_radius / radius) ** 2 / 0.06) + 3  # 40 cells on 6% of the oocyte's area
    spread_y_and_x = heap_radius * rng.uniform(0.35, 0.8, 2)
    density = draw_discs(
        window.shape,
        centres=window.point + rng.normal(0, spread_y_and_x, (count, 2)),
        radii=radius * rng.uniform(0.04, 0.11, count),
        values=rng.uniform(0.2, 1, count),
    )
    darkness = rng.uniform(0.1, 1.2)
    graininess = 1 + 0.4 * noise(rng, window.shape, grain=radius * 0.05)
    defocus = uniform_or_zero(rng, chance=0.5, low=0, high=0.04) * radius
    canvas.add(-density * darkness * graininess, phase=density * radius * 0.05, defocus=defocus, window=window)


def paint_dirt(canvas: Canvas, rng: Rng, radius: float) -> None:
    """Paint specks and a faint mottle everywhere, at the scale of an oocyte of the given radius."""
    count = int(log_uniform(rng, 1, 40))
    specks = draw_discs(
        canvas.shape,
        centres=rng.uniform(0, canvas.shape, (count, 2)),
        radii=radius * rng.uniform(0.005, 0.04, count),
        values=rng.random(count),
    )
    mottle = noise(rng, canvas.shape, grain=radius * rng.uniform(0.1, 0.8))
    mottle_contrast = log_uniform(rng, 0.001, 0.015)
    speck_darkness = rng.uniform(0, 0.6)
    defocus = uniform_or_zero(rng, chance=0.6, low=0, high=0.03) * radius
    canvas.add(mottle * mottle_contrast - specks * speck_darkness, phase=specks * radius * 0.02, defocus=defocus)


def paint_scratch(canvas: Canvas, rng: Rng, radius: float) -> None:
    """Paint an uneven line on the dish, such as a scratch or a fibre, at the scale of an oocyte of the given radius."""
    along, across = canvas.window(rng.uniform(0, canvas.shape)).along_and_across(random_angle(rng))
    across += along**2 / radius * rng.normal(0, 0.04) + 0.03 * radius * noise(rng, canvas.shape, grain=radius)
    strength = np.maximum(1 + 0.6 * noise(rng, canvas.shape, grain=0.5 * radius), 0) * log_uniform(rng, 0.02, 0.2)
    line = gaussian_bump(across, radius * log_uniform(rng, 0.012, 0.12)) * strength
    if rng.random() < 0.6:
        line *= soft_coverage(np.abs(along) - radius * rng.uniform(0.15, 0.7), 0.1 * radius) * rng.uniform(1, 3)
    canvas.add(line * rng.uniform(-1, 0.4), phase=line * radius * 0.1)


def burn_in(image: Bytes, rng: Rng) -> None:
    """Add a frame, a caption or a marker to a (height, width) uint8 image in place, as capture software does."""
    height, width = image.shape
    ink = (float(rng.choice([0, 255])),)
    caption_y = int(rng.choice([0.08, 0.96]) * height)
    x = int(rng.uniform(0, 0.8) * width)
    match rng.choice(["frame", "caption", "marker"]):
        case "frame":
            thickness = int(rng.integers(2, 4 + width // 20))
            cv2.rectangle(image, (0, 0), (width - 1, height - 1), color=ink, thickness=thickness)
        case "caption":
            caption = f"{rng.uniform(0, 99):.1f} h"
            cv2.putText(image, caption, (x, caption_y), cv2.FONT_HERSHEY_SIMPLEX, fontScale=width / 500, color=ink)
        case "marker":
            y = int(rng.uniform(0, height))
            cv2.circle(image, (x, y), radius=int(width * rng.uniform(0.03, 0.12)), color=ink)
