"""Simulated stills of oocytes, with their truth."""

from dataclasses import dataclass, replace

import numpy as np

from napari_gametes.oocyte.simulate import dish
from napari_gametes.oocyte.simulate.cell import RAYS, SPECIES, Cell, Pose, Species, make_cell
from napari_gametes.oocyte.simulate.paint import CellTruth, paint_cell
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.camera import Camera, illumination
from napari_gametes.vision.canvas import Canvas, Rng, log_uniform, sometimes
from napari_gametes.vision.geometry import unit


@dataclass(frozen=True)
class OocyteImage:
    """The first of `cells` is the one in the middle; any others are its neighbours."""

    image: Array
    cells: list[CellTruth]


def optics(rng: Rng, shape: tuple[int, int], radius: float, relief: bool) -> Canvas:
    """Bright field, or with `relief` Hoffman or DIC."""
    slope = unit(rng.uniform(0, 7)) * (log_uniform(rng, 0.12, 1.0) if relief else sometimes(rng, 0.5, 0, 0.08))
    lens = sometimes(rng, 0.6, -0.006, 0.006) * radius
    return Canvas(shape, (slope[0], slope[1]), lens, max(0.6, radius * rng.uniform(0.008, 0.02)))


def light_from(canvas: Canvas) -> Array:
    """Bright slopes saturate sooner than an exponential would."""
    return np.where(canvas.shade > 0, 1 + canvas.shade, np.exp(np.minimum(canvas.shade, 0)))


def oocyte_image(
    seed: int,
    species: Species = "porcine",
    *,
    polar_body: bool = True,
    radius: float = 90.0,
    shape: tuple[int, int] = (400, 480),
    clutter: float = 0.3,
) -> OocyteImage:
    """One oocyte near the middle: porcine in bright field, mouse and human in bright field or relief contrast."""
    rng = np.random.default_rng(seed)
    canvas = optics(rng, shape, radius, relief=species != "porcine" and rng.random() < 0.6)
    pose = Pose(np.array(shape) / 2 + rng.uniform(-0.15, 0.15, 2) * radius, radius)
    cell = make_cell(rng, species, int(polar_body), clutter)
    truth = paint_cell(canvas, cell, pose)
    if rng.random() < 0.5:
        dish.paint_holding_pipette(
            canvas, rng, pose.centre + unit(np.pi) * cell.zona_outer[RAYS // 2] * radius, np.pi, radius
        )
    dish.paint_dirt(canvas, rng, radius)
    canvas.shade += illumination(rng, shape, 0.08)
    camera = replace(Camera.random(rng), exposure=rng.uniform(0.45, 0.7))
    return OocyteImage(camera.capture(light_from(canvas), rng), [truth])


def varied_oocyte_image(seed: int) -> OocyteImage:
    """Any species, optics and surroundings, or none of them: what the networks learn from."""
    rng = np.random.default_rng([seed, 2])
    radius = log_uniform(rng, 36, 68) if rng.random() < 0.92 else rng.uniform(22, 36)
    side = int(radius * 4.6)
    species = SPECIES[rng.choice(3, p=[0.15, 0.23, 0.62])]
    canvas = optics(rng, (side, side), radius, relief=rng.random() < (0.75 if species == "mouse" else 0.55))
    pose = Pose(side / 2 + rng.uniform(-0.25, 0.25, 2) * radius, radius)
    cells = []
    if rng.random() < 0.08:
        for _ in range(rng.integers(3)):
            paint = dish.paint_bubble if rng.random() < 0.6 else dish.paint_cumulus_clump
            paint(canvas, rng, rng.uniform(0.25, 0.75, 2) * side, radius * rng.uniform(0.5, 1.5))
        if rng.random() < 0.4:
            dish.paint_well(canvas, rng, pose.centre, radius * rng.uniform(0.8, 2.2))
        elif rng.random() < 0.5:
            dish.paint_holding_pipette(canvas, rng, pose.centre, rng.uniform(0, 7), radius * 1.3)
    else:
        cell = make_cell(rng, species, rng.choice(3, p=[0.3, 0.55, 0.15]), rng.uniform(0, 1) ** 0.7)
        if cell.bodies and rng.random() < 0.12:
            cell = replace(cell, bodies=tuple(replace(body, elevation=rng.uniform(0.2, 1.3)) for body in cell.bodies))
        cells = _paint_scene(canvas, rng, cell, pose)
    dish.paint_dirt(canvas, rng, radius)
    canvas.shade += illumination(rng, canvas.shape, log_uniform(rng, 0.02, 0.3))
    camera = Camera.random(rng)
    image = replace(camera, softness=camera.softness * 0.8).capture(light_from(canvas), rng)
    if rng.random() < 0.1:
        dish.burn_in(image, rng)
    return OocyteImage(image, cells)


def _paint_scene(canvas: Canvas, rng: Rng, cell: Cell, pose: Pose) -> list[CellTruth]:
    radius, scene = pose.radius, rng.choice(["bare", "pipettes", "well", "neighbours"], p=[0.37, 0.3, 0.18, 0.15])
    direction = rng.uniform(0, 2 * np.pi)
    zona = cell.zona_outer[int(direction * RAYS / (2 * np.pi))] * radius
    if scene == "pipettes":
        dish.paint_holding_pipette(
            canvas, rng, pose.centre + unit(direction) * zona * rng.uniform(0.85, 1), direction, radius
        )
        half_width, tip = radius * log_uniform(rng, 0.03, 0.17), rng.uniform(-0.5, 1.8)
        heading = direction + np.pi + rng.normal(0, 0.1)
        if cell.bodies and rng.random() < 0.65:  # an enucleation, just before or just after
            body = cell.bodies[0]
            heading, tip = body.angle, body.distance + body.half_height + rng.uniform(-0.25, 0.1)
            half_width, pose = radius * rng.uniform(0.08, 0.19), replace(pose, drawn_out=float(rng.random() < 0.5))
        dish.paint_needle(canvas, rng, pose.centre + unit(heading) * tip * radius, heading, half_width)
        dent = sometimes(rng, 0.75, 0.03, 0.42) if tip < 0.9 else sometimes(rng, 0.5, 0, 0.08)
        pose = replace(pose, dent=dent, dent_angle=heading, dent_width=rng.uniform(0.2, 0.7))
    elif scene == "well":
        well = radius * rng.uniform(1.7, 2.9)
        dish.paint_well(canvas, rng, pose.centre - unit(direction) * max(0, well - zona) * rng.uniform(0.2, 1.15), well)
    cells = [paint_cell(canvas, cell, pose)]
    if scene == "neighbours":
        for turn in direction + np.arange(rng.integers(1, 4)) * rng.uniform(1.2, 2.2):
            other = replace(make_cell(rng, cell.species, 0, cell.clutter / 2), material=cell.material)
            distance = (cell.zona_outer.mean() + other.zona_outer.mean()) * radius * rng.uniform(0.95, 1.15)
            cells.append(
                paint_cell(canvas, other, Pose(pose.centre + unit(turn) * distance, radius * rng.uniform(0.9, 1.1)))
            )
    elif rng.random() < 0.25:
        paint = dish.paint_bubble if rng.random() < 0.3 else dish.paint_cumulus_clump
        paint(
            canvas,
            rng,
            pose.centre + unit(rng.uniform(0, 7)) * radius * rng.uniform(2.1, 2.6),
            radius * rng.uniform(0.4, 0.8),
        )
    return cells
