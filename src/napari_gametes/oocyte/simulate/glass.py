"""Paint the glass pipettes that hold, inject and enucleate an oocyte.

Lengths are in pixels, and a distance `from_` an edge is negative inside it. Darkness and brightness are in shade, the
logarithm of the light. The ranges were set by eye, from real images.
"""

from dataclasses import dataclass

import numpy as np

from napari_gametes.oocyte.pipettes import Pipette
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.canvas import Canvas, gaussian_bump, soft_coverage
from napari_gametes.vision.geometry import unit_vector
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.randomness import Rng, log_uniform, noise, uniform_or_zero

_CUT_CHANCE = 0.25  # of a plain tube with a wide mouth, against a fire-polished one


@dataclass(frozen=True)
class Holder:
    """The shape of a holding pipette.

    Attributes
    ----------
    half_width, mouth : float
        Half the width of its end, and of the opening in it.
    rounding : float
        The radius of its corners.
    flare : float
        The slope of its sides.
    opening, opens_at, opens_over : float
        The fraction of the glass by which the bore widens, how far behind the mouth, and over what length.
    """

    half_width: float
    mouth: float
    rounding: float
    flare: float
    opening: float
    opens_at: float
    opens_over: float

    @classmethod
    def random(cls, rng: Rng, radius: float) -> "Holder":
        """Draw one that was made for an oocyte of this radius."""
        half_width = radius * rng.uniform(0.42, 1.0)
        if rng.random() < _CUT_CHANCE:
            mouth, rounding = half_width * rng.uniform((0.5, 0.08), (0.8, 0.3))
            return cls(half_width, mouth, rounding, rng.uniform(0.02, 0.25), 0.0, 0.0, radius)
        mouth, rounding = half_width * rng.uniform((0.07, 0.35), (0.3, 0.95))
        opens_at, opens_over = radius * rng.uniform((0.45, 0.5), (1.3, 1.6))
        return cls(half_width, mouth, rounding, rng.uniform(0, 0.12), rng.uniform(0.2, 0.75), opens_at, opens_over)


def paint_holding_pipette(canvas: Canvas, rng: Rng, pipette: Pipette, shape: Holder, radius: float) -> None:
    """Paint thick glass, which hides much of what lies behind it. `radius` is the oocyte's."""
    along, across = canvas.window(pipette.tip).along_and_across(pipette.angle)
    widening = np.maximum(along, 0) * shape.flare
    half_width = shape.half_width + widening
    ahead_of_corner = np.maximum(shape.rounding - along, 0)
    beside_corner = np.maximum(np.abs(across) - half_width + shape.rounding, 0)
    from_outside = np.hypot(ahead_of_corner, beside_corner) - shape.rounding
    opened = soft_coverage(shape.opens_at - along, shape.opens_over) ** 1.5 * shape.opening
    lips = uniform_or_zero(rng, chance=0.7, low=0.1, high=0.5) * shape.rounding
    bore = shape.mouth + widening + opened * (shape.half_width - shape.mouth)
    from_bore = np.abs(across) - bore - lips * np.exp(-np.maximum(along, 0) / (0.4 * lips + 1))
    whole = soft_coverage(from_outside)
    glass = whole * soft_coverage(-from_bore)

    is_cut = shape.opening == 0
    edge_width = radius * log_uniform(rng, 0.02, 0.11)
    edge_darkness = log_uniform(rng, 0.3, 2.2)
    edge = whole * gaussian_bump(from_outside + edge_width / 2, edge_width)
    front = rng.uniform(0.7 if is_cut else 0, 1)  # how dark the rim is where it crosses the mouth
    shade = -edge * (front + (1 - front) * soft_coverage(-from_bore)) * edge_darkness
    shade -= whole * gaussian_bump(from_bore, edge_width * rng.uniform(0.25, 0.7)) * edge_darkness * rng.uniform(0, 0.8)
    shade += glass * (rng.uniform(-2.2, -0.3) if is_cut else rng.uniform(-0.4, 0.45))
    shade += (whole - glass) * rng.uniform(-0.35, 0.3)
    inner_glow = gaussian_bump(from_outside + 3 * edge_width, edge_width) * (whole - glass if is_cut else glass)
    shade += inner_glow * uniform_or_zero(rng, chance=0.6, low=0, high=0.7)
    halo_width = radius * rng.uniform(0.015, 0.06)
    shade += gaussian_bump(from_outside - halo_width, halo_width) * uniform_or_zero(rng, chance=0.5, low=0, high=0.3)

    # Oblique light passes through one side of the glass, and is bent away by the other.
    sideways = float(np.dot(canvas.relief, unit_vector(pipette.angle + np.pi / 2)))
    tilt = across / half_width * np.tanh(8 * sideways) * log_uniform(rng, 0.3, 3.5) + rng.normal(0, 0.15)
    shade += (glass + (whole - glass) * rng.uniform(-0.6, 0.6)) * np.minimum(tilt, rng.uniform(0.3, 0.9))
    shade += (
        (whole - glass) * noise(rng, canvas.shape, 0.06 * radius) * uniform_or_zero(rng, chance=0.3, low=0, high=0.12)
    )

    phase = np.sqrt(np.clip(np.minimum(-from_outside, from_bore) / radius, 0, 0.3) + 0.005) * radius
    defocus = uniform_or_zero(rng, chance=0.7, low=0, high=0.05) * radius
    canvas.shade *= 1 - blur(glass, defocus) * rng.uniform(0.5, 1)
    canvas.add(shade, phase * rng.uniform(0, 0.3), defocus=defocus)


def paint_needle(canvas: Canvas, rng: Rng, pipette: Pipette, half_width: float, veil: Floats | None = None) -> None:
    """Paint a thin tube for injection or aspiration. The (height, width) `veil`, from 0 to 1, is what dims it."""
    flare = rng.uniform(0, 0.15) ** 2
    bevel = uniform_or_zero(rng, chance=0.7, low=-1.5, high=1.5)
    wall_width = max(0.55, half_width * rng.uniform(0.08, 0.3))
    contrast = log_uniform(rng, 0.16, 1.2)

    along, across = canvas.window(pipette.tip).along_and_across(pipette.angle)
    widths = half_width + np.maximum(along, 0) * flare
    from_wall = np.abs(across) - widths
    sideways = float(np.dot(canvas.relief, unit_vector(pipette.angle + np.pi / 2)))
    oblique = np.tanh(8 * sideways) * rng.uniform(0.2, 1.3) * np.clip(across / widths, -1, 1)
    walls = gaussian_bump(from_wall, wall_width) * (oblique - rng.uniform(0.4, 1) * (1 - abs(np.tanh(3 * sideways))))
    halo = gaussian_bump(from_wall - 2.2 * wall_width, 1.2 * wall_width) * uniform_or_zero(
        rng, chance=0.4, low=0, high=0.5
    )
    lumen = soft_coverage(from_wall) * (rng.uniform(-0.5, 0.5) + oblique * rng.uniform(-0.3, 0.6))
    shade = (walls + halo + lumen) * soft_coverage(across * bevel - along, softness=1.5)
    for place in half_width * rng.uniform(2, 60, rng.poisson(1)):  # a sperm, or a droplet of oil
        size = half_width * rng.uniform(0.5, 1.5)
        ring = np.hypot((along - place) / rng.uniform(1, 2), across) / size
        shade += (gaussian_bump(ring, 0.5) * rng.uniform(0, 2) - gaussian_bump(ring - 1, 0.35)) * rng.uniform(0, 1.2)

    # It slopes up out of the focal plane.
    rise = soft_coverage(half_width * 25 - along, half_width * 50) * uniform_or_zero(rng, chance=0.5, low=0.3, high=1)
    shade += rise * (blur(shade.astype(np.float32), half_width * rng.uniform(0.2, 0.7)) - shade)
    if veil is not None:  # the deeper it goes into the cytoplasm, the less it shows
        depth = soft_coverage(along - half_width * rng.uniform(0, 20), softness=half_width * 25)
        shade *= (1 - veil * rng.uniform(0, 0.55)) * (1 - veil * depth * rng.uniform(0, 0.6))
    canvas.add(contrast * shade)


def paint_shadow(canvas: Canvas, rng: Rng, pipette: Pipette, half_width: float) -> None:
    """Dim and blur the area under a pipette that lies above the focal plane."""
    darkness = rng.uniform(0, 0.8)
    opacity = rng.uniform(0.5, 1)
    along, across = canvas.window(pipette.tip).along_and_across(pipette.angle)
    from_edge = np.maximum(np.abs(across) - half_width, -along)
    cover = soft_coverage(from_edge, softness=half_width * 0.6)
    change = blur(canvas.shade, half_width * 0.3) - canvas.shade - darkness
    canvas.shade += cover * change * opacity
