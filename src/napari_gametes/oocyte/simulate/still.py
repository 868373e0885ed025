"""Simulated stills of oocytes, with their ground truth.

Lengths are in cytoplasm radii unless their names end in `_px`. The ranges and probabilities were set by eye.
"""

from dataclasses import dataclass, replace

import numpy as np

from napari_gametes.oocyte.simulate import dish
from napari_gametes.oocyte.simulate.cell import RAYS, Cell, Pose, Species, make_cell
from napari_gametes.oocyte.simulate.conditions import CONDITIONS
from napari_gametes.oocyte.simulate.paint import CellTruth, paint_cell
from napari_gametes.vision.arrays import Bytes, Floats
from napari_gametes.vision.camera import Camera, illumination
from napari_gametes.vision.canvas import Canvas
from napari_gametes.vision.geometry import unit_vector
from napari_gametes.vision.randomness import Rng, log_uniform, pick, random_angle, uniform_or_zero

TYPICAL_UNEVENNESS = 0.08  # of the illumination, in shade
NINE_O_CLOCK = np.pi  # where the holding pipette usually is

_VARIED_STREAM = 2  # keeps a varied image's draws apart from those of `oocyte_image` with the same seed
_SPECIES_CHANCES: dict[Species, float] = {"porcine": 0.15, "mouse": 0.23, "human": 0.62}
_BODY_COUNT_CHANCES = {0: 0.3, 1: 0.55, 2: 0.15}
_SCENE_CHANCES = {"bare": 0.37, "pipettes": 0.3, "well": 0.18, "neighbours": 0.15}


@dataclass(frozen=True)
class OocyteImage:
    """A simulated image and its ground truth.

    Attributes
    ----------
    image : (height, width) uint8 array
    cells : list of CellTruth
        The first is the one in the middle; any others are its neighbours.
    """

    image: Bytes
    cells: list[CellTruth]


def oocyte_image(
    seed: int,
    species: Species = "porcine",
    *,
    polar_body: bool = True,
    radius: float = 90.0,
    shape: tuple[int, int] = (400, 480),
    clutter: float = 0.3,
    condition: str = "whole",
) -> OocyteImage:
    """Simulate one oocyte near the middle of an image.

    Parameters
    ----------
    seed : int
        The same seed and settings give the same image.
    species : {"porcine", "mouse", "human"}
        Porcine cells are in bright field, and the others in bright field or relief contrast.
    polar_body : bool
        Whether the cell has a polar body.
    radius : float
        The cytoplasm's radius, in pixels.
    shape : tuple of int
        Height and width, in pixels.
    clutter : float
        From 0 for a clean zona to 1 for one with many granules and cumulus cells.
    condition : str
        One of `CONDITIONS`.
    """
    rng = np.random.default_rng(seed)
    canvas = random_optics(rng, shape, radius, relief=uses_relief(rng, species))
    off_centre = rng.uniform(-0.15, 0.15, 2)
    pose = Pose(np.array(shape) / 2 + off_centre * radius, radius)
    cell = make_cell(rng, species, body_count=1 if polar_body else 0, clutter=clutter)
    cell = CONDITIONS[condition](rng, cell)
    truth = paint_cell(canvas, cell, pose)
    is_held = rng.random() < 0.5
    if is_held:
        tip = pose.centre + unit_vector(NINE_O_CLOCK) * cell.zona_outer[RAYS // 2] * radius
        dish.paint_holding_pipette(canvas, rng, tip, NINE_O_CLOCK, radius)
    dish.paint_dirt(canvas, rng, radius)
    canvas.shade += illumination(rng, shape, TYPICAL_UNEVENNESS)
    camera = well_exposed_camera(rng)
    return OocyteImage(camera.capture(shade_to_light(canvas), rng), [truth])


def varied_oocyte_image(seed: int, condition: str = "whole") -> OocyteImage:
    """Simulate a training image for the networks: any species, optics and surroundings, or a dish with no oocyte.

    The image is a square of 4.6 cytoplasm radii. The middle cell's `condition` is one of `CONDITIONS`.
    """
    rng = np.random.default_rng([seed, _VARIED_STREAM])
    is_usual_size = rng.random() < 0.92
    radius_px = log_uniform(rng, 36, 68) if is_usual_size else rng.uniform(22, 36)
    side_px = int(radius_px * 4.6)
    species = pick(rng, _SPECIES_CHANCES)
    relief_chance = 0.75 if species == "mouse" else 0.55
    canvas = random_optics(rng, (side_px, side_px), radius_px, relief=rng.random() < relief_chance)
    off_centre = rng.uniform(-0.25, 0.25, 2)
    pose = Pose(side_px / 2 + off_centre * radius_px, radius_px)

    is_empty = rng.random() < 0.08
    if is_empty:
        _paint_empty_dish(canvas, rng, pose)
        cells = []
    else:
        cells = _paint_scene(canvas, rng, CONDITIONS[condition](rng, _varied_cell(rng, species)), pose)
    dish.paint_dirt(canvas, rng, radius_px)
    canvas.shade += illumination(rng, canvas.shape, unevenness=log_uniform(rng, 0.02, 0.3))

    camera = Camera.random(rng)
    camera = replace(camera, blur_sigma=camera.blur_sigma * 0.8)
    image = camera.capture(shade_to_light(canvas), rng)
    if rng.random() < 0.1:
        dish.burn_in(image, rng)
    return OocyteImage(image, cells)


def uses_relief(rng: Rng, species: Species) -> bool:
    """Draw whether a cell is seen in relief contrast. A dark porcine one never is."""
    if species == "porcine":
        return False
    return rng.random() < 0.6


def random_optics(rng: Rng, shape: tuple[int, int], radius: float, relief: bool) -> Canvas:
    """Draw a microscope, as an empty canvas of some height and width, for an oocyte of this radius in pixels.

    With `relief` it is Hoffman or DIC. Without, it is bright field, which may still be lit a little from one side.
    """
    lit_from = random_angle(rng)
    strength = log_uniform(rng, 0.12, 1.0) if relief else uniform_or_zero(rng, chance=0.5, low=0, high=0.08)
    slope = unit_vector(lit_from) * strength
    return Canvas(
        shape,
        relief=(slope[0], slope[1]),
        lens=uniform_or_zero(rng, chance=0.6, low=-0.006, high=0.006) * radius,
        resolution=max(0.6, radius * rng.uniform(0.008, 0.02)),
    )


def well_exposed_camera(rng: Rng) -> Camera:
    """Draw any camera, set so that the bare dish is a middle grey."""
    return replace(Camera.random(rng), exposure=rng.uniform(0.45, 0.7))


def shade_to_light(canvas: Canvas) -> Floats:
    """Convert shade to (height, width) float32 light, in which the bare dish is 1.

    Bright areas grow linearly, which is more slowly than the exponential would.
    """
    return np.where(canvas.shade > 0, 1 + canvas.shade, np.exp(np.minimum(canvas.shade, 0)))


def _varied_cell(rng: Rng, species: Species) -> Cell:
    """Draw a cell with any clutter and up to two polar bodies, at times out of the focal plane."""
    cell = make_cell(rng, species, body_count=pick(rng, _BODY_COUNT_CHANCES), clutter=rng.uniform(0, 1) ** 0.7)
    if cell.bodies and rng.random() < 0.12:
        raised = tuple(replace(body, elevation=rng.uniform(0.2, 1.3)) for body in cell.bodies)
        return replace(cell, bodies=raised)
    return cell


def _paint_empty_dish(canvas: Canvas, rng: Rng, pose: Pose) -> None:
    """Paint things that could pass for an oocyte at that pose."""
    side_px = canvas.shape[0]
    for _ in range(rng.integers(3)):
        paint = dish.paint_bubble if rng.random() < 0.6 else dish.paint_cumulus_clump
        paint(canvas, rng, centre=rng.uniform(0.25, 0.75, 2) * side_px, radius=pose.radius * rng.uniform(0.5, 1.5))
    if rng.random() < 0.4:
        dish.paint_well(canvas, rng, pose.centre, radius=pose.radius * rng.uniform(0.8, 2.2))
    elif rng.random() < 0.5:
        dish.paint_holding_pipette(canvas, rng, pose.centre, direction=random_angle(rng), radius=pose.radius * 1.3)


def _paint_scene(canvas: Canvas, rng: Rng, cell: Cell, pose: Pose) -> list[CellTruth]:
    """Paint a cell alone, between pipettes, in a well or among others."""
    scene = pick(rng, _SCENE_CHANCES)
    contact_angle = rng.uniform(0, 2 * np.pi)  # where it meets the holding pipette, the wall or a neighbour
    zona_px = cell.zona_outer[int(contact_angle * RAYS / (2 * np.pi))] * pose.radius
    if scene == "pipettes":
        grip = rng.uniform(0.85, 1)  # below 1, the zona is sucked in a little
        tip = pose.centre + unit_vector(contact_angle) * zona_px * grip
        dish.paint_holding_pipette(canvas, rng, tip, contact_angle, pose.radius)
        pose = _paint_manipulation(canvas, rng, cell, pose, held_at=contact_angle)
    elif scene == "well":
        well_radius_px = pose.radius * rng.uniform(1.7, 2.9)
        room_px = max(0, well_radius_px - zona_px)
        fraction_to_wall = rng.uniform(0.2, 1.15)
        dish.paint_well(
            canvas, rng, pose.centre - unit_vector(contact_angle) * room_px * fraction_to_wall, well_radius_px
        )

    cells = [paint_cell(canvas, cell, pose)]
    if scene == "neighbours":
        cells += _paint_neighbours(canvas, rng, cell, pose, contact_angle)
    elif rng.random() < 0.25:
        _paint_nearby_object(canvas, rng, pose)
    return cells


def _paint_manipulation(canvas: Canvas, rng: Rng, cell: Cell, pose: Pose, held_at: float) -> Pose:
    """Paint an injection or an enucleation, and return the pose in which it leaves the cell."""
    half_width_px = pose.radius * log_uniform(rng, 0.03, 0.17)
    tip_distance = rng.uniform(-0.5, 1.8)  # from the cell's centre; negative once it is past it
    direction = held_at + np.pi + rng.normal(0, 0.1)
    if cell.bodies and rng.random() < 0.65:  # an enucleation, just before or just after
        body = cell.bodies[0]
        direction = body.angle
        tip_distance = body.distance + body.half_height + rng.uniform(-0.25, 0.1)
        half_width_px = pose.radius * rng.uniform(0.08, 0.19)
        is_done = rng.random() < 0.5
        pose = replace(pose, drawn_out=1.0 if is_done else 0.0)
    tip = pose.centre + unit_vector(direction) * tip_distance * pose.radius
    dish.paint_needle(canvas, rng, tip, direction, half_width_px)

    is_in_cytoplasm = tip_distance < 0.9
    if is_in_cytoplasm:
        dent = uniform_or_zero(rng, chance=0.75, low=0.03, high=0.42)
    else:
        dent = uniform_or_zero(rng, chance=0.5, low=0, high=0.08)
    return replace(pose, dent=dent, dent_angle=direction, dent_width=rng.uniform(0.2, 0.7))


def _paint_neighbours(canvas: Canvas, rng: Rng, cell: Cell, pose: Pose, first_angle: float) -> list[CellTruth]:
    """Paint up to three similar cells, without polar bodies, that about touch this one."""
    count = rng.integers(1, 4)
    angle_between = rng.uniform(1.2, 2.2)
    neighbours = []
    for angle in first_angle + np.arange(count) * angle_between:
        neighbour = make_cell(rng, cell.species, body_count=0, clutter=cell.clutter / 2)
        neighbour = replace(neighbour, material=cell.material)
        touching_distance = cell.zona_outer.mean() + neighbour.zona_outer.mean()
        distance_px = touching_distance * pose.radius * rng.uniform(0.95, 1.15)
        neighbour_pose = Pose(
            pose.centre + unit_vector(angle) * distance_px, radius=pose.radius * rng.uniform(0.9, 1.1)
        )
        neighbours.append(paint_cell(canvas, neighbour, neighbour_pose))
    return neighbours


def _paint_nearby_object(canvas: Canvas, rng: Rng, pose: Pose) -> None:
    """Paint a bubble or a clump of cumulus cells near the cell."""
    paint = dish.paint_bubble if rng.random() < 0.3 else dish.paint_cumulus_clump
    angle = random_angle(rng)
    distance = rng.uniform(2.1, 2.6)
    centre = pose.centre + unit_vector(angle) * pose.radius * distance
    paint(canvas, rng, centre, radius=pose.radius * rng.uniform(0.4, 0.8))
