"""The anatomy of a simulated oocyte, and the materials that it is made of.

Lengths are in cytoplasm radii. Angles are in radians, and turn with the cell. Shade is the logarithm of the light.
The ranges were set by eye. Here, to draw something is to sample it at random.
"""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.canvas import gaussian_bump, soft_coverage
from napari_gametes.vision.geometry import circular_smoother, ray_angles, wrap_angle
from napari_gametes.vision.randomness import (
    Rng,
    log_uniform,
    random_angle,
    random_harmonics,
    random_seed,
    uniform_or_zero,
)

_EDGE_ROUNDING = 0.02  # keeps the slope of a dome finite at the membrane


@dataclass(frozen=True)
class Material:
    """How a cell darkens and bends the light.

    Attributes
    ----------
    absorption : float
        The darkness of the cell's middle, in shade.
    rim, rim_width : float
        The darkness and the width of the line along the membrane.
    halo, fringe : float
        The brightness of the lines just outside and just inside the rim.
    dome : float
        How much the optical thickness swells toward the middle.
    step : float
        The jump in optical thickness at the membrane.
    granularity, grain : float
        The shade and the size of the granules.
    """

    absorption: float
    rim: float
    rim_width: float
    halo: float
    fringe: float
    dome: float
    step: float
    granularity: float
    grain: float

    def shade_and_phase(
        self, from_membrane: Floats, texture: Floats, half_thickness: float, radius: float
    ) -> tuple[Floats, Floats]:
        """Return the (height, width) shade and phase of a rounded cell of this material, for `Canvas.add`.

        `from_membrane` is each pixel's distance from the membrane, negative inside. `texture` holds the granules, with
        a variance of about 1. Both are (height, width). This cell's `half_thickness` and the oocyte's cytoplasm
        `radius` are in pixels.
        """
        cover = soft_coverage(from_membrane)
        depth = np.clip(-from_membrane / half_thickness, 0, 1)
        sphere = np.sqrt(depth * (2 - depth) + _EDGE_ROUNDING) - _EDGE_ROUNDING**0.5
        granules = texture * cover * self.granularity

        granule_gain = 0.5 if self.dome > 0.5 else 0.9
        shade = -self.absorption * cover * (0.65 + 0.4 * sphere) + granules * granule_gain
        line_px = max(0.55, self.rim_width * radius)
        shade -= self.rim * gaussian_bump(from_membrane + line_px * 0.6, width=line_px)
        halo = self.halo * gaussian_bump(from_membrane - line_px * 2, width=line_px * 1.4)
        fringe = self.fringe * gaussian_bump(from_membrane + line_px * 3.2, width=line_px)
        shade += halo + fringe

        body_phase = self.dome * half_thickness * sphere * 0.6
        membrane_phase = self.step * radius * cover
        granule_phase = granules * self.grain * radius * 2.2
        return shade, body_phase + membrane_phase + granule_phase


def random_cytoplasm(rng: Rng, is_dark: bool) -> Material:
    """Draw an oocyte's material: dark with lipid, as in the pig, or nearly clear."""
    if is_dark:
        absorption = rng.uniform(0.7, 1.7)
    else:
        absorption = rng.uniform(-0.04, 0.3)
        absorption += uniform_or_zero(rng, chance=0.25, low=0, high=0.45)
    usual_rim = uniform_or_zero(rng, chance=0.75, low=0.02, high=0.3)
    heavy_rim = uniform_or_zero(rng, chance=0.25, low=0.1, high=0.7)
    return Material(
        absorption=absorption,
        rim=usual_rim + heavy_rim,
        rim_width=log_uniform(rng, 0.007, 0.035),
        halo=uniform_or_zero(rng, chance=0.65, low=0, high=0.25),
        fringe=uniform_or_zero(rng, chance=0.4, low=0, high=0.3),
        dome=uniform_or_zero(rng, chance=0.85, low=0.1, high=1),
        step=rng.uniform(0.005, 0.06),
        granularity=log_uniform(rng, 0.05, 0.2) if is_dark else log_uniform(rng, 0.014, 0.17),
        grain=log_uniform(rng, 0.018, 0.055),
    )


def related_material(rng: Rng, cytoplasm: Material, absorption: float) -> Material:
    """Draw the material of a smaller cell, which is seen through the same optics as `cytoplasm`."""
    return Material(
        absorption=absorption,
        rim=(rng.uniform(0, 0.1) + cytoplasm.rim * 0.6) * log_uniform(rng, 0.5, 1.9),
        rim_width=min(cytoplasm.rim_width, 0.02) * rng.uniform(0.7, 1.4),
        halo=cytoplasm.halo * rng.uniform(0, 1.2),
        fringe=cytoplasm.fringe * rng.uniform(0, 1.2),
        dome=cytoplasm.dome * rng.uniform(0.4, 1.6),
        step=cytoplasm.step * rng.uniform(0.4, 1.1),
        granularity=float(np.clip(cytoplasm.granularity * log_uniform(rng, 0.4, 1.8), 0.015, 0.2)),
        grain=cytoplasm.grain * rng.uniform(0.9, 1.8),
    )


Species = Literal["porcine", "mouse", "human"]
SPECIES: tuple[Species, ...] = get_args(Species)
RAYS = 720  # radii in an outline: one every half degree

_NARROWEST_SPACE = 0.008  # between the membrane and the zona
_THINNEST_ZONA = 0.08
_ZONA_SMOOTHING = 30.0  # rays; the outer edge follows the inner one only broadly


@dataclass(frozen=True)
class Body:
    """A polar body.

    Attributes
    ----------
    angle, distance : float
        The polar coordinates of its centre, from the cell's centre.
    half_width, half_height : float
        Its half-axes along the membrane and away from it.
    elevation : float
        Its angle out of the focal plane.
    fragments : int
        How many pieces it is in.
    defocus : float
        Its blur when the elevation is 0.
    material : Material
    straddles : bool
        Whether it lies on the cytoplasm's edge and in focus, so that it shows through.
    """

    angle: float
    distance: float
    half_width: float
    half_height: float
    elevation: float
    fragments: int
    defocus: float
    material: Material
    straddles: bool = False


@dataclass(frozen=True)
class Piece:
    """A blastomere or a fragment.

    Attributes
    ----------
    centre : (2,) float array
        Its offset from the cell's centre, as (y, x).
    depth : float
        Its distance from the cell's equatorial plane.
    radii : (rays,) float array
        At even angles.
    """

    centre: Floats
    depth: float
    radii: Floats


@dataclass(frozen=True)
class Cell:
    """An oocyte, independent of its size and position in any image.

    Attributes
    ----------
    seed : int
        Decides its textures and its clutter, so that they are the same in every pose.
    species : str
    membrane, zona_inner, zona_outer : (720,) float array
        Radii at even angles.
    bodies : tuple of Body
    material : Material
        Of the cytoplasm.
    clutter : float
        From 0 for a clean zona to 1 for one with many granules and cumulus cells.
    pieces : tuple of Piece
        If there are any, they stand in for the cytoplasm, and `membrane` is their envelope.
    blebs : tuple of Body
        Bits of cytoplasm on the membrane, too small or too thin to be polar bodies.
    creases : tuple of float
        The angles of the folds in a shrunken membrane.
    cumulus : float
        The thickness of the cumulus all round it.
    is_compact : bool
        Whether that cumulus is a dense coat with a sharp edge, as before maturation.
    cavity : float
        The radius of a blastocyst's cavity. With one, a layer of small cells stands in for the cytoplasm.
    cytoplasm_defocus, zona_defocus : float
        The extra blur of each, in an image that is focused on the other.
    """

    seed: int
    species: Species
    membrane: Floats
    zona_inner: Floats
    zona_outer: Floats
    bodies: tuple[Body, ...]
    material: Material
    clutter: float
    pieces: tuple[Piece, ...] = ()
    blebs: tuple[Body, ...] = ()
    creases: tuple[float, ...] = ()
    cumulus: float = 0.0
    is_compact: bool = False
    cavity: float = 0.0
    cytoplasm_defocus: float = 0.0
    zona_defocus: float = 0.0


@dataclass(frozen=True)
class Pose:
    """A cell's position in an image, and how it is being manipulated.

    Attributes
    ----------
    centre : (2,) float array
        As (y, x).
    radius : float
        Of the cytoplasm, in pixels.
    turn, tilt : float
        Its rotation within the focal plane, and out of it.
    dent, dent_angle, dent_width : float
        How deep a pipette presses it in, at which angle in the image, and over what angle to each side.
    dent_point, zona_give : float
        From 0 to 1: how pointed that dent is, and how far the zona follows it.
    squash : float
        How far what the dent displaces bulges out to the sides.
    pull, held_at : float
        How far a holding pipette draws the cytoplasm out into a cone, or flattens it, and at which angle.
    drawn_out : float
        Runs from 0 to 1 as the polar body is aspirated.
    flow : float
        How far suction has drawn the cytoplasm near the dent toward it.
    body_defocus : float
        The extra blur of a polar body that has slipped out of the focal plane on its own.
    """

    centre: Floats
    radius: float
    turn: float = 0.0
    tilt: float = 0.0
    dent: float = 0.0
    dent_angle: float = 0.0
    dent_width: float = 0.35
    dent_point: float = 0.0
    zona_give: float = 0.8
    squash: float = 0.0
    pull: float = 0.0
    held_at: float = np.pi
    drawn_out: float = 0.0
    flow: float = 0.0
    body_defocus: float = 0.0


def make_cell(rng: Rng, species: Species, body_count: int, clutter: float) -> Cell:
    """Draw an oocyte with `body_count` polar bodies, and a `clutter` from 0 to 1."""
    ovality = random_harmonics(rng, RAYS, amplitude=log_uniform(rng, 0.008, 0.075), orders=range(2, 3))
    lobes = random_harmonics(rng, RAYS, amplitude=log_uniform(rng, 0.002, 0.022), orders=range(3, 8))
    out_of_round = ovality + lobes
    membrane = _random_membrane(rng, out_of_round)
    material = random_cytoplasm(rng, is_dark=species == "porcine")
    widest_angle = rng.uniform(0, 2 * np.pi)  # of the perivitelline space
    zona_inner = _random_zona_inner(rng, species, out_of_round, widest_angle)

    bodies: list[Body] = []
    for _ in range(body_count):
        angle = _body_angle(rng, bodies, widest_angle)
        ray = np.abs(wrap_angle(ray_angles(RAYS) - angle)).argmin()
        # A polar body presses into the cytoplasm, and lifts the zona.
        hollow_depth = uniform_or_zero(rng, chance=0.5, low=0, high=0.07)
        membrane -= hollow_depth * bump(angle, width=rng.uniform(0.2, 0.45))
        body = _random_body(rng, species, material, angle, surface=float(membrane[ray]))
        room_needed = body.distance + body.half_height * rng.uniform(0.8, 1.1)
        lift = max(room_needed - zona_inner[ray], 0)
        zona_inner += lift * bump(angle, width=rng.uniform(0.4, 1.1))
        bodies.append(body)

    zona_inner = np.maximum(zona_inner, membrane + _NARROWEST_SPACE)
    zona_outer = _random_zona_outer(rng, species, zona_inner)
    return Cell(random_seed(rng), species, membrane, zona_inner, zona_outer, tuple(bodies), material, clutter)


def bump(angle: float, width: float) -> Floats:
    """Return a (720,) Gaussian bump of height 1 on an outline, given its angle and its SD in radians."""
    return gaussian_bump(wrap_angle(ray_angles(RAYS) - angle), width)


def _random_membrane(rng: Rng, out_of_round: Floats) -> Floats:
    """Draw the membrane's radii: the cell's broad shape, with a few ripples and hollows."""
    ripple_height = uniform_or_zero(rng, chance=0.2, low=0, high=0.005)
    membrane = 1 + out_of_round + random_harmonics(rng, RAYS, ripple_height, orders=range(9, 24))
    for _ in range(rng.poisson(0.3)):
        hollow_depth = rng.uniform(0.02, 0.14)
        membrane -= hollow_depth * bump(angle=random_angle(rng), width=rng.uniform(0.2, 0.6))
    return membrane


def _random_zona_inner(rng: Rng, species: Species, out_of_round: Floats, widest_angle: float) -> Floats:
    """Draw the radii of the zona's inner edge, which is rounder than the cell and off its centre."""
    mean_gap = rng.uniform(0.06, 0.32) if species == "mouse" else log_uniform(rng, 0.015, 0.2)
    shape_fraction = rng.uniform(0.2, 1)
    lopsidedness = rng.uniform(0, 1)
    pocket_depth = uniform_or_zero(rng, chance=0.15, low=0.1, high=0.4)
    gap = mean_gap * (1 + lopsidedness * np.cos(ray_angles(RAYS) - widest_angle))
    return 1 + out_of_round * shape_fraction + gap + pocket_depth * bump(widest_angle, width=0.9)


def _random_zona_outer(rng: Rng, species: Species, zona_inner: Floats) -> Floats:
    """Draw the radii of the zona's outer edge."""
    mean_thickness = rng.uniform(0.12, 0.24) if species == "mouse" else rng.uniform(0.16, 0.38)
    thickness = mean_thickness * (1 + random_harmonics(rng, RAYS, amplitude=0.07, orders=range(1, 4)))
    zona_outer = zona_inner @ circular_smoother(RAYS, _ZONA_SMOOTHING) + thickness
    return np.maximum(zona_outer, zona_inner + _THINNEST_ZONA)


def _body_angle(rng: Rng, earlier: list[Body], widest_angle: float) -> float:
    """Draw where a polar body lies: the first where there is most room, and a later one beside the first."""
    if not earlier:
        return widest_angle + rng.normal(0, 0.7)
    side = rng.choice([-1, 1])
    return earlier[0].angle + side * log_uniform(rng, 0.33, 1.6)


def _random_body(rng: Rng, species: Species, cytoplasm: Material, angle: float, surface: float) -> Body:
    """Draw a polar body on a membrane whose radius there is `surface`."""
    gap = 0.0  # its extra distance from the membrane
    fragments = 1
    if species == "porcine":
        mean_radius = rng.uniform(0.11, 0.18)
        flatness = log_uniform(rng, 1.0, 1.8)
        absorption = cytoplasm.absorption * rng.uniform(0.35, 0.85)
        half_heights_clear = rng.uniform(0.7, 1.0)
    elif species == "mouse":
        mean_radius = rng.uniform(0.13, 0.28)
        flatness = log_uniform(rng, 0.95, 1.6)
        absorption = cytoplasm.absorption * rng.uniform(0, 0.8) + rng.uniform(-0.12, 0.06)
        half_heights_clear = rng.uniform(0.5, 1.1) + uniform_or_zero(rng, chance=0.15, low=0, high=0.4)
        # In a wide perivitelline space, a polar body may float free of the membrane and of the focal plane.
        gap = uniform_or_zero(rng, chance=0.45, low=0.02, high=0.22)
    else:
        mean_radius = rng.uniform(0.085, 0.21)
        flatness = log_uniform(rng, 1.0, 3.0)
        absorption = cytoplasm.absorption * rng.uniform(0, 0.9) + rng.uniform(-0.2, 0.1)
        half_heights_clear = rng.uniform(0.5, 1.1) + uniform_or_zero(rng, chance=0.15, low=0, high=0.4)
        if rng.random() < 0.25:
            fragments = int(rng.integers(2, 5))
    half_height = mean_radius / np.sqrt(flatness)
    return Body(
        angle=angle,
        distance=surface + half_height * half_heights_clear + gap,
        half_width=mean_radius * np.sqrt(flatness),
        half_height=half_height,
        elevation=0.0,
        fragments=fragments,
        defocus=uniform_or_zero(rng, chance=0.35, low=0.005, high=0.03) + gap * rng.uniform(0, 0.2),
        material=related_material(rng, cytoplasm, absorption),
    )
