"""Paint the debris on a semen slide. The ranges were set by eye."""

from typing import NamedTuple

import numpy as np

from napari_gametes.sperm.simulate.look import Look
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.canvas import Canvas, Window, draw_discs, gaussian_bump, sample_at_angle, soft_coverage
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.randomness import Rng, log_uniform, noise, pick, random_harmonics, uniform_or_zero

_DEBRIS_FREQUENCIES = {"droplet": 0.24, "round cell": 0.16, "smear": 0.2, "flake": 0.18, "rod": 0.1, "dust": 0.12}
_RAYS = 128  # angles at which a piece's outline is looked up


class _Form(NamedTuple):
    """The ranges of one kind of debris. `radii` are in head lengths, and `roughness` is a fraction of the radius."""

    radii: tuple[float, float]
    elongations: tuple[float, float]
    roughness: float


def paint_specks(canvas: Canvas, rng: Rng, look: Look, count: int) -> None:
    """Scatter `count` dots, all much smaller than a head."""
    centres = rng.uniform(0, canvas.shape, (count, 2))
    radii_px = look.head_length * 0.02 * np.exp(rng.uniform(0, 2.0, count))
    density = draw_discs(canvas.shape, centres, radii_px, values=rng.uniform(0.1, 1, count))
    contrast = look.contrast * rng.uniform(0.2, 1)
    canvas.add(-contrast * density, phase=density * look.head_length * 0.1, defocus=look.softness_px)


def paint_debris(canvas: Canvas, rng: Rng, look: Look, centre: Floats) -> None:
    """Paint a droplet, round cell, smear, flake, rod or dust shadow at a (y, x) centre."""
    kind = pick(rng, _DEBRIS_FREQUENCIES)
    form = _random_form(rng, kind)
    radius_px = look.head_length * log_uniform(rng, *form.radii)
    stretch = float(np.sqrt(rng.uniform(*form.elongations)))
    window = canvas.window(centre, reach=radius_px * (1.5 * stretch + 0.6) + look.head_length * 0.3)
    from_edge = _distance_from_rough_ellipse(rng, window, radius_px, stretch, form.roughness)
    texture = noise(rng, window.shape, grain=look.head_length * rng.uniform(0.08, 0.3))

    defocus_px = look.head_length * (look.softness + uniform_or_zero(rng, chance=0.3, low=0, high=0.08))
    if kind == "dust":  # it lies on the optics, far from the focus
        defocus_px = radius_px * 0.4
    density = _random_density(rng, look, kind, radius_px, from_edge, texture)
    contrast = look.contrast * log_uniform(rng, 0.25, 1.2)
    shade = -contrast * density
    if kind not in ("smear", "dust") and rng.random() < look.refractile:
        _make_refractile(rng, look, shade, from_edge, texture)
    canvas.add(shade, phase=blur(density, 1) * look.head_length * 0.15, defocus=defocus_px, window=window)


def _random_form(rng: Rng, kind: str) -> _Form:
    """Return the ranges of size and shape for one kind of debris."""
    forms = {
        "droplet": _Form(radii=(0.08, 0.28), elongations=(1, 1.8), roughness=0.06),
        "round cell": _Form(radii=(0.3, 1.3), elongations=(1, 1.4), roughness=0.04),
        "smear": _Form(radii=(0.3, 2.2), elongations=(1, 2.0), roughness=0.15),
        "flake": _Form(radii=(0.15, 0.6), elongations=(1, 2.0), roughness=rng.uniform(0.08, 0.26)),
        "rod": _Form(radii=(0.12, 0.38), elongations=(6.0**0.5, 6.0), roughness=0.06),
        "dust": _Form(radii=(0.15, 0.8), elongations=(1, 1.3), roughness=0.03),
    }
    return forms[kind]


def _distance_from_rough_ellipse(
    rng: Rng, window: Window, radius_px: float, stretch: float, roughness: float
) -> Floats:
    """Generate a rough ellipse in a random direction, and return each pixel's signed distance from it."""
    along, across = window.along_and_across(direction=rng.uniform(0, np.pi))
    along /= stretch
    across *= stretch
    radii_px = radius_px * (1 + random_harmonics(rng, _RAYS, roughness, orders=range(3, 9)))
    return np.hypot(along, across) - sample_at_angle(radii_px, np.arctan2(across, along))


def _random_density(rng: Rng, look: Look, kind: str, radius_px: float, from_edge: Floats, texture: Floats) -> Floats:
    """Generate the density within a piece of debris. Droplets and rods are solid."""
    match kind:
        case "smear":
            mean_level = rng.uniform(-0.3, 1)
            opacity = rng.uniform(0.2, 0.8)
            return soft_coverage(from_edge, softness=radius_px) * np.clip(texture + mean_level, 0, 1.5) * opacity
        case "dust":
            opacity = rng.uniform(0.05, 0.4)
            return soft_coverage(from_edge) * opacity
        case "flake" | "round cell":
            mean_level = rng.uniform(0.15, 0.9)
            graininess = rng.uniform(0.05, 0.45)
            rim_density = uniform_or_zero(rng, chance=0.4, low=0, high=0.5)
            body = soft_coverage(from_edge) * np.maximum(mean_level + graininess * texture, 0)
            return body + rim_density * gaussian_bump(from_edge, width=look.head_length * 0.04)
    return soft_coverage(from_edge)


def _make_refractile(rng: Rng, look: Look, shade: Floats, from_edge: Floats, texture: Floats) -> None:
    """Add a bright core, a dark rim and a bright halo to a piece's shade, in place."""
    inset_px = look.head_length * rng.uniform(0.04, 0.15)
    graininess = rng.uniform(0, 0.7)
    core_gain = uniform_or_zero(rng, chance=0.75, low=0.3, high=1.2)
    rim_darkness = rng.uniform(0, 1)
    halo_brightness = rng.uniform(0.1, 0.8)
    core = soft_coverage(from_edge + inset_px, softness=2) * (1 + graininess * texture)
    shade += core_gain * core * (look.glow + look.contrast)
    shade -= rim_darkness * gaussian_bump(from_edge, width=look.head_length * 0.06)
    shade += halo_brightness * gaussian_bump(from_edge - look.head_length * 0.2, width=look.head_length * 0.1)
