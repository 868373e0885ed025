"""What lies on a semen slide besides sperm."""

import numpy as np

from napari_gametes.sperm.simulate.look import Look
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.canvas import (
    EVERYWHERE,
    Canvas,
    Rng,
    at_angle,
    bell,
    dots,
    inside,
    log_uniform,
    noise,
    sometimes,
    wobble,
)
from napari_gametes.vision.pixels import blur


def paint_specks(canvas: Canvas, rng: Rng, look: Look, count: int) -> None:
    centres = rng.uniform(0, canvas.shape, (count, 2))
    radii = look.head_length * 0.02 * np.exp(rng.uniform(0, 2.0, count))
    layer = dots(canvas.shape, centres, radii, rng.uniform(0.1, 1, count))
    canvas.add(
        EVERYWHERE,
        -look.contrast * rng.uniform(0.2, 1) * layer,
        layer * look.head_length * 0.1,
        look.softness * look.head_length,
    )


def paint_droplet(canvas: Canvas, rng: Rng, look: Look, centre: Array) -> None:
    """A drop of cytoplasm on the midpiece, bright in a dark rim."""
    radius = look.head_length * rng.uniform(0.08, 0.18)
    window, dy, dx = canvas.window(centre, 3 * radius + 2)
    reach = np.hypot(dy, dx)
    shade = (look.contrast + look.glow) * bell(reach, radius * 0.6) - look.contrast * inside(reach - radius * 1.3)
    canvas.add(window, shade, defocus=look.softness * look.head_length)


def paint_debris(canvas: Canvas, rng: Rng, look: Look, centre: Array) -> None:
    """A droplet, round cell, smear, flake, rod or shadow of dust."""
    kind = rng.choice(["droplet", "round cell", "smear", "flake", "rod", "dust"], p=[0.24, 0.16, 0.2, 0.18, 0.1, 0.12])
    low, high, roughness, stretch = {
        "droplet": (0.08, 0.28, 0.06, 1.8),
        "round cell": (0.3, 1.3, 0.04, 1.4),
        "smear": (0.3, 2.2, 0.15, 2.0),
        "flake": (0.15, 0.6, rng.uniform(0.08, 0.26), 2.0),
        "rod": (0.12, 0.38, 0.06, 6.0),
        "dust": (0.15, 0.8, 0.03, 1.3),
    }[kind]
    radius = look.head_length * log_uniform(rng, low, high)
    stretch = np.sqrt(rng.uniform(stretch**0.5 if kind == "rod" else 1, stretch))
    window, dy, dx = canvas.window(centre, radius * (1.5 * stretch + 0.6) + look.head_length * 0.3)
    turn = rng.uniform(0, np.pi)
    along = (dy * float(np.sin(turn)) + dx * float(np.cos(turn))) / float(stretch)
    across = (dy * float(np.cos(turn)) - dx * float(np.sin(turn))) * float(stretch)
    edge = at_angle(radius * (1 + wobble(rng, 128, roughness, range(3, 9))), np.arctan2(across, along))
    distance = np.hypot(along, across) - edge
    texture = noise(rng, dy.shape, look.head_length * rng.uniform(0.08, 0.3))
    density, defocus = inside(distance), look.head_length * (look.softness + sometimes(rng, 0.3, 0, 0.08))
    if kind == "smear":
        density = inside(distance, radius) * np.clip(texture + rng.uniform(-0.3, 1), 0, 1.5) * rng.uniform(0.2, 0.8)
    elif kind == "dust":
        density, defocus = density * rng.uniform(0.05, 0.4), radius * 0.4
    elif kind in ("flake", "round cell"):
        density = density * np.clip(rng.uniform(0.15, 0.9) + rng.uniform(0.05, 0.45) * texture, 0, None)
        density += sometimes(rng, 0.4, 0, 0.5) * bell(distance, look.head_length * 0.04)
    shade = -look.contrast * log_uniform(rng, 0.25, 1.2) * density
    if kind not in ("smear", "dust") and rng.random() < look.refractile:
        core = inside(distance + look.head_length * rng.uniform(0.04, 0.15), 2) * (1 + rng.uniform(0, 0.7) * texture)
        shade += sometimes(rng, 0.75, 0.3, 1.2) * core * (look.glow + look.contrast)
        shade -= rng.uniform(0, 1) * bell(distance, look.head_length * 0.06)
        shade += rng.uniform(0.1, 0.8) * bell(distance - look.head_length * 0.2, look.head_length * 0.1)
    canvas.add(window, shade, blur(density, 1) * look.head_length * 0.15, defocus)


def field_stop(rng: Rng, shape: tuple[int, int]) -> Array:
    """The transmission of a well's wall or an eyepiece's rim, which darkens the corners."""
    y, x = np.ogrid[: shape[0], : shape[1]]
    size = max(shape)
    reach = np.hypot(y - shape[0] * rng.uniform(0.2, 0.8), x - shape[1] * rng.uniform(0.2, 0.8))
    return inside(reach - size * rng.uniform(0.5, 0.8), size * log_uniform(rng, 0.005, 0.15))
