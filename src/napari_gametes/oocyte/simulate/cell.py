"""The anatomy of a simulated oocyte.

Lengths are in cytoplasm radii. Angles are in radians, and turn with the cell. The ranges were set by eye.
"""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from napari_gametes.oocyte.simulate.material import Material, random_cytoplasm, related_material
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.brushes import bell
from napari_gametes.vision.geometry import circular_smoother, ray_angles, wrap
from napari_gametes.vision.randomness import Rng, any_angle, any_seed, log_uniform, sometimes, wobble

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
        Of its centre from the cell's.
    half_width, half_height : float
        Along the membrane, and away from it.
    elevation : float
        Its angle out of the focal plane.
    fragments : int
        How many pieces it is in.
    defocus : float
        Its blur when the elevation is 0.
    material : Material
    """

    angle: float
    distance: float
    half_width: float
    half_height: float
    elevation: float
    fragments: int
    defocus: float
    material: Material


@dataclass(frozen=True)
class Piece:
    """A blastomere or a fragment.

    Attributes
    ----------
    centre : (2,) float array
        From the cell's, as (y, x).
    depth : float
        From the cell's equator.
    radii : (rays,) float array
        At even angles.
    """

    centre: Floats
    depth: float
    radii: Floats


@dataclass(frozen=True)
class Cell:
    """An oocyte, apart from its size and place in any picture.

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
        Scraps of cytoplasm on the membrane, too small or too thin to be polar bodies.
    creases : tuple of float
        The angles of the folds in a shrunken membrane.
    cumulus : float
        The thickness of the cumulus all round it.
    cytoplasm_defocus, zona_defocus : float
        The further blur of the one, in a picture that is focused on the other.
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
    cytoplasm_defocus: float = 0.0
    zona_defocus: float = 0.0


@dataclass(frozen=True)
class Pose:
    """Where a cell is, and what is being done to it.

    Attributes
    ----------
    centre : (2,) float array
        As (y, x).
    radius : float
        Of the cytoplasm, in pixels.
    turn, tilt : float
        Its rotation within the focal plane, and out of it.
    dent, dent_angle, dent_width : float
        How deep a pipette presses it in, at which angle in the picture, and over what angle to each side.
    drawn_out : float
        Runs from 0 to 1 as the polar body is aspirated.
    flow : float
        How far suction has drawn the cytoplasm near the dent toward it.
    body_defocus : float
        The further blur of a polar body that has slipped out of the focal plane on its own.
    """

    centre: Floats
    radius: float
    turn: float = 0.0
    tilt: float = 0.0
    dent: float = 0.0
    dent_angle: float = 0.0
    dent_width: float = 0.35
    drawn_out: float = 0.0
    flow: float = 0.0
    body_defocus: float = 0.0


def make_cell(rng: Rng, species: Species, body_count: int, clutter: float) -> Cell:
    """Draw an oocyte.

    Parameters
    ----------
    rng : numpy.random.Generator
    species : str
        One of `SPECIES`.
    body_count : int
        How many polar bodies it has.
    clutter : float
        From 0 to 1.

    Returns
    -------
    Cell
    """
    ovality = wobble(rng, RAYS, amplitude=log_uniform(rng, 0.008, 0.075), orders=range(2, 3))
    lobes = wobble(rng, RAYS, amplitude=log_uniform(rng, 0.002, 0.022), orders=range(3, 8))
    out_of_round = ovality + lobes
    membrane = _random_membrane(rng, out_of_round)
    material = random_cytoplasm(rng, is_dark=species == "porcine")
    widest_angle = rng.uniform(0, 2 * np.pi)  # of the perivitelline space
    zona_inner = _random_zona_inner(rng, species, out_of_round, widest_angle)

    bodies: list[Body] = []
    for _ in range(body_count):
        angle = _body_angle(rng, bodies, widest_angle)
        ray = np.abs(wrap(ray_angles(RAYS) - angle)).argmin()
        # A polar body presses into the cytoplasm, and lifts the zona.
        hollow_depth = sometimes(rng, chance=0.5, low=0, high=0.07)
        membrane -= hollow_depth * bump(angle, width=rng.uniform(0.2, 0.45))
        body = _random_body(rng, species, material, angle, surface=float(membrane[ray]))
        room_needed = body.distance + body.half_height * rng.uniform(0.8, 1.1)
        lift = max(room_needed - zona_inner[ray], 0)
        zona_inner += lift * bump(angle, width=rng.uniform(0.4, 1.1))
        bodies.append(body)

    zona_inner = np.maximum(zona_inner, membrane + _NARROWEST_SPACE)
    zona_outer = _random_zona_outer(rng, species, zona_inner)
    return Cell(any_seed(rng), species, membrane, zona_inner, zona_outer, tuple(bodies), material, clutter)


def bump(angle: float, width: float) -> Floats:
    """Give a smooth bump on an outline.

    Parameters
    ----------
    angle, width : float
        Where it peaks, and its standard deviation, in radians.

    Returns
    -------
    (720,) float array
        With a peak of 1.
    """
    return bell(wrap(ray_angles(RAYS) - angle), width)


def _random_membrane(rng: Rng, out_of_round: Floats) -> Floats:
    """Draw the membrane's radii: the cell's broad shape, with a few ripples and hollows."""
    ripple_height = sometimes(rng, chance=0.2, low=0, high=0.005)
    membrane = 1 + out_of_round + wobble(rng, RAYS, ripple_height, orders=range(9, 24))
    for _ in range(rng.poisson(0.3)):
        hollow_depth = rng.uniform(0.02, 0.14)
        membrane -= hollow_depth * bump(angle=any_angle(rng), width=rng.uniform(0.2, 0.6))
    return membrane


def _random_zona_inner(rng: Rng, species: Species, out_of_round: Floats, widest_angle: float) -> Floats:
    """Draw the radii of the zona's inner edge, which is rounder than the cell and off its centre."""
    mean_gap = rng.uniform(0.06, 0.32) if species == "mouse" else log_uniform(rng, 0.015, 0.2)
    share_of_shape = rng.uniform(0.2, 1)
    lopsidedness = rng.uniform(0, 1)
    pocket_depth = sometimes(rng, chance=0.15, low=0.1, high=0.4)
    gap = mean_gap * (1 + lopsidedness * np.cos(ray_angles(RAYS) - widest_angle))
    return 1 + out_of_round * share_of_shape + gap + pocket_depth * bump(widest_angle, width=0.9)


def _random_zona_outer(rng: Rng, species: Species, zona_inner: Floats) -> Floats:
    """Draw the radii of the zona's outer edge."""
    mean_thickness = rng.uniform(0.12, 0.24) if species == "mouse" else rng.uniform(0.16, 0.38)
    thickness = mean_thickness * (1 + wobble(rng, RAYS, amplitude=0.07, orders=range(1, 4)))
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
    adrift = 0.0  # its further distance from the membrane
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
        half_heights_clear = rng.uniform(0.5, 1.1) + sometimes(rng, chance=0.15, low=0, high=0.4)
        # In a wide perivitelline space, a polar body may float free of the membrane and of the focal plane.
        adrift = sometimes(rng, chance=0.45, low=0.02, high=0.22)
    else:
        mean_radius = rng.uniform(0.085, 0.21)
        flatness = log_uniform(rng, 1.0, 3.0)
        absorption = cytoplasm.absorption * rng.uniform(0, 0.9) + rng.uniform(-0.2, 0.1)
        half_heights_clear = rng.uniform(0.5, 1.1) + sometimes(rng, chance=0.15, low=0, high=0.4)
        if rng.random() < 0.25:
            fragments = int(rng.integers(2, 5))
    half_height = mean_radius / np.sqrt(flatness)
    return Body(
        angle=angle,
        distance=surface + half_height * half_heights_clear + adrift,
        half_width=mean_radius * np.sqrt(flatness),
        half_height=half_height,
        elevation=0.0,
        fragments=fragments,
        defocus=sometimes(rng, chance=0.35, low=0.005, high=0.03) + adrift * rng.uniform(0, 0.2),
        material=related_material(rng, cytoplasm, absorption),
    )
