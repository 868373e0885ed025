"""Simulated stills of oocytes, with their ground truth.

Lengths are in cytoplasm radii unless their names end in `_px`. The ranges and probabilities were set by eye.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_gametes.oocyte.pipettes import HOLDING, Pipette
from napari_gametes.oocyte.simulate import dish
from napari_gametes.oocyte.simulate.cell import RAYS, Cell, Pose, Species, make_cell
from napari_gametes.oocyte.simulate.conditions import CONDITIONS
from napari_gametes.oocyte.simulate.glass import Holder, paint_holding_pipette
from napari_gametes.oocyte.simulate.manipulation import paint_manipulation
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
_SCENE_CHANCES = {"bare": 0.32, "pipettes": 0.37, "well": 0.15, "drop": 0.03, "neighbours": 0.13}


@dataclass(frozen=True)
class OocyteImage:
    """A simulated image and its ground truth.

    Attributes
    ----------
    image : (height, width) uint8 array
    cells : list of CellTruth
        The first is the one in the middle; any others are its neighbours.
    pipettes : sequence of Pipette
    """

    image: Bytes
    cells: list[CellTruth]
    pipettes: Sequence[Pipette] = ()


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
    pipettes = [Pipette(HOLDING, truth.zona_outer[RAYS // 2], NINE_O_CLOCK)] if rng.random() < 0.5 else []
    for holder in pipettes:
        paint_holding_pipette(canvas, rng, holder, Holder.random(rng, radius), radius)
    dish.paint_dirt(canvas, rng, radius)
    canvas.shade += illumination(rng, shape, TYPICAL_UNEVENNESS)
    camera = well_exposed_camera(rng)
    return OocyteImage(camera.capture(shade_to_light(canvas), rng), [truth], pipettes)


def varied_oocyte_image(seed: int, condition: str = "whole") -> OocyteImage:
    """Simulate a training image for the networks: any species, optics and surroundings, or a dish with no oocyte.

    The image is a square of 4.6 cytoplasm radii or more. The middle cell's `condition` is one of `CONDITIONS`.
    """
    rng = np.random.default_rng([seed, _VARIED_STREAM])
    is_usual_size = rng.random() < 0.92
    radius_px = log_uniform(rng, 36, 68) if is_usual_size else rng.uniform(22, 36)
    scene = pick(rng, _SCENE_CHANCES)
    needs_room = scene == "pipettes" or condition == "cumulus"
    side_px = int(radius_px * (rng.uniform(4.6, 6.8) if needs_room else 4.6))
    species = pick(rng, _SPECIES_CHANCES)
    relief_chance = 0.75 if species == "mouse" else 0.55
    canvas = random_optics(rng, (side_px, side_px), radius_px, relief=rng.random() < relief_chance)
    off_centre = rng.uniform(-0.25, 0.25, 2)
    pose = Pose(side_px / 2 + off_centre * radius_px, radius_px)

    cell = CONDITIONS[condition](rng, _varied_cell(rng, species))
    cells: list[CellTruth] = []
    pipettes: list[Pipette] = []
    if rng.random() < 0.08:
        pipettes = _paint_empty_dish(canvas, rng, pose)
    elif scene == "pipettes" and not (cell.pieces or cell.cumulus):
        truth, pipettes = paint_manipulation(canvas, rng, cell, pose)
        cells = [truth]
        if rng.random() < 0.15:
            _paint_nearby_object(canvas, rng, pose)
    else:
        cells = _paint_scene(canvas, rng, cell, pose, scene)
    for _ in range(rng.poisson(0.3)):
        dish.paint_scratch(canvas, rng, radius_px)
    dish.paint_dirt(canvas, rng, radius_px)
    canvas.shade += illumination(rng, canvas.shape, unevenness=log_uniform(rng, 0.02, 0.3))

    camera = Camera.random(rng)
    camera = replace(camera, blur_sigma=camera.blur_sigma * 0.8)
    image = camera.capture(shade_to_light(canvas), rng)
    if rng.random() < 0.1:
        dish.burn_in(image, rng)
    return OocyteImage(image, cells, pipettes)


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
    if species == "porcine" and rng.random() < 0.5:  # some are almost black
        cell = replace(cell, material=replace(cell.material, absorption=rng.uniform(1.5, 3)))
    if cell.bodies and rng.random() < 0.12:
        raised = tuple(replace(body, elevation=rng.uniform(0.2, 1.3)) for body in cell.bodies)
        return replace(cell, bodies=raised)
    return cell


def _paint_empty_dish(canvas: Canvas, rng: Rng, pose: Pose) -> list[Pipette]:
    """Paint things that could pass for an oocyte at that pose, and return any pipette among them."""
    side_px = canvas.shape[0]
    for _ in range(rng.integers(3)):
        paint = dish.paint_bubble if rng.random() < 0.6 else dish.paint_cumulus_clump
        paint(canvas, rng, centre=rng.uniform(0.25, 0.75, 2) * side_px, radius=pose.radius * rng.uniform(0.5, 1.5))
    if rng.random() < 0.4:
        dish.paint_well(canvas, rng, pose.centre, radius=pose.radius * rng.uniform(0.8, 2.2))
    elif rng.random() < 0.5:
        holder = Pipette(HOLDING, pose.centre, random_angle(rng))
        paint_holding_pipette(canvas, rng, holder, Holder.random(rng, 1.3 * pose.radius), pose.radius)
        return [holder]
    return []


def _paint_scene(canvas: Canvas, rng: Rng, cell: Cell, pose: Pose, scene: str) -> list[CellTruth]:
    """Paint a cell alone, in a well, at the edge of a drop or among others."""
    contact_angle = rng.uniform(0, 2 * np.pi)  # where it meets the wall or a neighbour
    zona_px = cell.zona_outer[int(contact_angle * RAYS / (2 * np.pi))] * pose.radius
    if scene in ("well", "drop"):
        wall_radius_px = pose.radius * (rng.uniform(1.7, 2.9) if scene == "well" else rng.uniform(4, 12))
        room_px = max(0, wall_radius_px - zona_px)
        to_middle_px = room_px - min(room_px, 1.5 * pose.radius) * rng.uniform(-0.15, 0.8)
        dish.paint_well(canvas, rng, pose.centre - unit_vector(contact_angle) * to_middle_px, wall_radius_px)

    cells = [paint_cell(canvas, cell, pose)]
    if scene == "neighbours":
        cells += _paint_neighbours(canvas, rng, cell, pose, contact_angle)
    elif rng.random() < 0.25:
        _paint_nearby_object(canvas, rng, pose)
    return cells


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
    paint = dish.paint_bubble if rng.random() < 0.5 else dish.paint_cumulus_clump
    angle = random_angle(rng)
    size = log_uniform(rng, 0.4, 1.8)
    centre = pose.centre + unit_vector(angle) * pose.radius * (size + rng.uniform(1.4, 2.2))
    paint(canvas, rng, centre, radius=pose.radius * size)
