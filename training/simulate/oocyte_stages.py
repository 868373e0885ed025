"""Simulated oocytes of each stage, to test the stage classifier. No bundled model is trained on them.

Lengths are in cytoplasm radii. The ranges were set by eye.
"""

from dataclasses import replace

import numpy as np

from napari_gametes.oocyte.simulate import dish
from napari_gametes.oocyte.simulate.cell import RAYS, Cell, Pose, Species, make_cell
from napari_gametes.oocyte.simulate.details import Blob, paint_blob
from napari_gametes.oocyte.simulate.paint import paint_cell
from napari_gametes.oocyte.simulate.still import (
    TYPICAL_UNEVENNESS,
    OocyteImage,
    random_optics,
    shade_to_light,
    uses_relief,
    well_exposed_camera,
)
from napari_gametes.vision.camera import illumination
from napari_gametes.vision.canvas import Canvas, gaussian_bump, soft_coverage
from napari_gametes.vision.geometry import unit_vector
from napari_gametes.vision.randomness import Rng, random_angle, random_harmonics

STAGES = ("gv", "mi", "mii", "degenerate")

_CELL_STREAM = 3  # these two keep the draws apart from those of the other simulators with the same seed
_LABORATORY_STREAM = 4
_SIDE = 4.6  # of the image
_CLUTTER = 0.3


def staged_oocyte_image(
    seed: int, stage: str, species: Species = "human", *, laboratory: int = 0, radius: float = 60.0
) -> OocyteImage:
    """Simulate one oocyte of a stage, near the middle of a square image.

    Parameters
    ----------
    seed : int
        The same seed and settings give the same image.
    stage : {"gv", "mi", "mii", "degenerate"}
        With a germinal vesicle; with neither that nor a polar body; with a polar body; or shrunken, dark and coarse.
    species : {"human", "mouse", "porcine"}
    laboratory : int
        Decides the microscope, the camera and the usual cytoplasm, around which each cell varies.
    radius : float
        The radius of a healthy cytoplasm, in pixels.
    """
    rng = np.random.default_rng([seed, STAGES.index(stage), _CELL_STREAM])
    laboratory_rng = np.random.default_rng([laboratory, _LABORATORY_STREAM])
    side_px = int(_SIDE * radius)
    canvas = random_optics(laboratory_rng, (side_px, side_px), radius, relief=uses_relief(laboratory_rng, species))
    camera = well_exposed_camera(laboratory_rng)
    typical = make_cell(laboratory_rng, species, body_count=0, clutter=_CLUTTER).material

    has_body = stage == "mii" or (stage == "degenerate" and rng.random() < 0.3)
    cell = make_cell(rng, species, body_count=int(has_body), clutter=_CLUTTER)
    material = replace(
        typical,
        absorption=typical.absorption + rng.uniform(-0.04, 0.04),
        granularity=typical.granularity * rng.uniform(0.75, 1.3),
        grain=typical.grain * rng.uniform(0.85, 1.15),
    )
    cell = replace(cell, material=material)
    if stage == "degenerate":
        cell = _degenerated(rng, cell)

    pose = Pose(side_px / 2 + rng.uniform(-0.15, 0.15, 2) * radius, radius * rng.uniform(0.93, 1.07))
    truth = paint_cell(canvas, cell, pose)
    if stage == "gv":
        _paint_vesicle(canvas, rng, cell, pose)
    dish.paint_dirt(canvas, rng, radius)
    canvas.shade += illumination(rng, canvas.shape, TYPICAL_UNEVENNESS)
    return OocyteImage(camera.capture(shade_to_light(canvas), rng), [truth])


def _degenerated(rng: Rng, cell: Cell) -> Cell:
    """Shrink a cell inside its zona, and make it darker and coarser."""
    shrunk = rng.uniform(0.78, 0.95)
    crumpling = random_harmonics(rng, RAYS, amplitude=rng.uniform(0.005, 0.03), orders=range(3, 9))
    material = replace(
        cell.material,
        absorption=cell.material.absorption + rng.uniform(0.1, 0.6),
        granularity=cell.material.granularity * rng.uniform(1.3, 2.5),
        grain=cell.material.grain * rng.uniform(1.1, 1.8),
    )
    return replace(cell, membrane=cell.membrane * (shrunk + crumpling), material=material)


def _paint_vesicle(canvas: Canvas, rng: Rng, cell: Cell, pose: Pose) -> None:
    """Paint a round nucleus with few granules, its envelope, and one nucleolus."""
    size = rng.uniform(0.23, 0.33)
    size_px = size * pose.radius
    centre = pose.centre + unit_vector(random_angle(rng)) * rng.uniform(0, 0.8 - size) * pose.radius
    window = canvas.window(centre, reach=size_px * 1.5)
    from_envelope = window.distances() - size_px
    cover = soft_coverage(from_envelope)

    shade = canvas.shade[window.rows, window.columns]
    mean_shade = np.average(shade, weights=cover)
    clearing = (mean_shade - shade) * cover * rng.uniform(0.4, 0.8)
    envelope = gaussian_bump(from_envelope, width=max(0.6, 0.015 * pose.radius)) * rng.uniform(0.04, 0.2)
    brightness = cover * rng.uniform(0, 0.1)
    phase = -cover * cell.material.step * pose.radius * rng.uniform(0.3, 0.8)
    canvas.add(clearing + brightness - envelope, phase, window=window)

    nucleolus_px = size_px * rng.uniform(0.22, 0.35)
    nucleolus = Blob(
        material=replace(cell.material, absorption=rng.uniform(0.05, 0.25), granularity=0.0, halo=0.0, fringe=0.0),
        centre=centre + unit_vector(random_angle(rng)) * rng.uniform(0, 0.5) * size_px,
        half_axes=(nucleolus_px, nucleolus_px),
        defocus=0.0,
        direction=0.0,
        opacity=rng.uniform(0.5, 1),
    )
    paint_blob(canvas, rng, nucleolus, pose.radius)
