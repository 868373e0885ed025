"""The anatomy of a simulated oocyte. Lengths are in cytoplasm radii; angles turn with the cell."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from napari_gametes.vision.arrays import Array
from napari_gametes.vision.canvas import Rng, bell, log_uniform, sometimes, wobble
from napari_gametes.vision.geometry import circular_smoother, ray_angles, wrap

Species = Literal["porcine", "mouse", "human"]
SPECIES: tuple[Species, ...] = get_args(Species)
RAYS = 720


@dataclass(frozen=True)
class Material:
    """Log-intensities of a cell's parts, and its optical thickness."""

    absorption: float
    rim: float
    rim_width: float
    halo: float
    fringe: float
    dome: float
    step: float
    granularity: float
    grain: float


@dataclass(frozen=True)
class Body:
    """A polar body. `elevation` is its angle out of the focal plane."""

    angle: float
    distance: float
    half_width: float
    half_height: float
    elevation: float
    fragments: int
    defocus: float
    material: Material


@dataclass(frozen=True)
class Cell:
    seed: int
    species: Species
    membrane: Array
    zona_inner: Array
    zona_outer: Array
    bodies: tuple[Body, ...]
    material: Material
    clutter: float


@dataclass(frozen=True)
class Pose:
    """Where a cell is and what is being done to it. `drawn_out` runs from 0 to 1 as the polar body is aspirated."""

    centre: Array
    radius: float
    turn: float = 0.0
    tilt: float = 0.0
    dent: float = 0.0
    dent_angle: float = 0.0
    dent_width: float = 0.35
    drawn_out: float = 0.0


def make_cell(rng: Rng, species: Species, bodies: int, clutter: float) -> Cell:
    angles = ray_angles(RAYS)
    shape = wobble(rng, RAYS, log_uniform(rng, 0.008, 0.075), range(2, 3)) + wobble(
        rng, RAYS, log_uniform(rng, 0.002, 0.022), range(3, 8)
    )
    membrane = 1 + shape + wobble(rng, RAYS, sometimes(rng, 0.2, 0, 0.005), range(9, 24))
    for _ in range(rng.poisson(0.3)):
        membrane -= rng.uniform(0.02, 0.14) * bell(wrap(angles - rng.uniform(0, 7)), rng.uniform(0.2, 0.6))
    material = _cytoplasm(rng, species)
    side = rng.uniform(0, 2 * np.pi)
    gap = rng.uniform(0.06, 0.32) if species == "mouse" else log_uniform(rng, 0.015, 0.2)
    inner = 1 + shape * rng.uniform(0.2, 1) + gap * (1 + rng.uniform(0, 1) * np.cos(angles - side))
    inner += sometimes(rng, 0.15, 0.1, 0.4) * bell(wrap(angles - side), 0.9)
    found: list[Body] = []
    for _ in range(bodies):
        angle = (
            found[0].angle + rng.choice([-1, 1]) * log_uniform(rng, 0.33, 1.6) if found else side + rng.normal(0, 0.7)
        )
        nearness = wrap(angles - angle)
        membrane -= sometimes(rng, 0.5, 0, 0.07) * bell(nearness, rng.uniform(0.2, 0.45))
        body = _polar_body(rng, species, material, angle, float(membrane[np.abs(nearness).argmin()]))
        lift = body.distance + body.half_height * rng.uniform(0.8, 1.1) - inner[np.abs(nearness).argmin()]
        inner += max(lift, 0) * bell(nearness, rng.uniform(0.4, 1.1))
        found.append(body)
    inner = np.maximum(inner, membrane + 0.008)
    thickness = rng.uniform(0.12, 0.24) if species == "mouse" else rng.uniform(0.16, 0.38)
    outer = inner @ circular_smoother(RAYS, 30.0) + thickness * (1 + wobble(rng, RAYS, 0.07, range(1, 4)))
    return Cell(
        int(rng.integers(2**31)),
        species,
        membrane,
        inner,
        np.maximum(outer, inner + 0.08),
        tuple(found),
        material,
        clutter,
    )


def _cytoplasm(rng: Rng, species: Species) -> Material:
    dark = species == "porcine"
    return Material(
        absorption=rng.uniform(0.7, 1.7) if dark else rng.uniform(-0.04, 0.3) + sometimes(rng, 0.25, 0, 0.45),
        rim=sometimes(rng, 0.75, 0.02, 0.3) + sometimes(rng, 0.25, 0.1, 0.7),
        rim_width=log_uniform(rng, 0.007, 0.035),
        halo=sometimes(rng, 0.65, 0, 0.25),
        fringe=sometimes(rng, 0.4, 0, 0.3),
        dome=sometimes(rng, 0.85, 0.1, 1),
        step=rng.uniform(0.005, 0.06),
        granularity=log_uniform(rng, 0.05, 0.2) if dark else log_uniform(rng, 0.014, 0.17),
        grain=log_uniform(rng, 0.018, 0.055),
    )


def related_material(rng: Rng, cell: Material, absorption: float) -> Material:
    """A smaller cell under the same optics."""
    return Material(
        absorption=absorption,
        rim=(rng.uniform(0, 0.1) + cell.rim * 0.6) * log_uniform(rng, 0.5, 1.9),
        rim_width=min(cell.rim_width, 0.02) * rng.uniform(0.7, 1.4),
        halo=cell.halo * rng.uniform(0, 1.2),
        fringe=cell.fringe * rng.uniform(0, 1.2),
        dome=cell.dome * rng.uniform(0.4, 1.6),
        step=cell.step * rng.uniform(0.4, 1.1),
        granularity=float(np.clip(cell.granularity * log_uniform(rng, 0.4, 1.8), 0.015, 0.2)),
        grain=cell.grain * rng.uniform(0.9, 1.8),
    )


def _polar_body(rng: Rng, species: Species, cytoplasm: Material, angle: float, surface: float) -> Body:
    if species == "human":
        size, flatness = rng.uniform(0.085, 0.21), log_uniform(rng, 1.0, 3.0)
        absorption = cytoplasm.absorption * rng.uniform(0, 0.9) + rng.uniform(-0.2, 0.1)
    elif species == "mouse":
        size, flatness = rng.uniform(0.13, 0.28), log_uniform(rng, 0.95, 1.6)
        absorption = cytoplasm.absorption * rng.uniform(0, 0.8) + rng.uniform(-0.12, 0.06)
    else:
        size, flatness = rng.uniform(0.11, 0.18), log_uniform(rng, 1.0, 1.8)
        absorption = cytoplasm.absorption * rng.uniform(0.35, 0.85)
    half_height = size / np.sqrt(flatness)
    clearance = rng.uniform(0.7, 1.0) if species == "porcine" else rng.uniform(0.5, 1.1) + sometimes(rng, 0.15, 0, 0.4)
    # In a wide perivitelline space, a polar body may float free of the membrane and of the focal plane.
    adrift = sometimes(rng, 0.45, 0.02, 0.22) if species == "mouse" else 0.0
    return Body(
        angle=angle,
        distance=surface + half_height * clearance + adrift,
        half_width=size * np.sqrt(flatness),
        half_height=half_height,
        elevation=0.0,
        fragments=int(rng.integers(2, 5)) if species == "human" and rng.random() < 0.25 else 1,
        defocus=sometimes(rng, 0.35, 0.005, 0.03) + adrift * rng.uniform(0, 0.2),
        material=related_material(rng, cytoplasm, absorption),
    )
