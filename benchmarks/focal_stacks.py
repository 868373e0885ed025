"""Measure the success rate on simulated focal stacks whose polar body lies above or below the membrane's plane."""

import argparse
from dataclasses import dataclass, replace

import numpy as np
from cases import FIRST_SEED

from napari_gametes import OocyteSettings
from napari_gametes.core.cells import SCORED
from napari_gametes.core.picture import Picture
from napari_gametes.oocyte.oocytes import POLAR_BODY, Oocytes
from napari_gametes.oocyte.simulate.cell import SPECIES, Pose, make_cell
from napari_gametes.oocyte.simulate.paint import paint_cell
from napari_gametes.oocyte.simulate.still import random_optics, shade_to_light, uses_relief, well_exposed_camera
from napari_gametes.oocyte.stills.analysis import OocyteAnalysis
from napari_gametes.vision.arrays import Bytes, Floats
from napari_gametes.vision.geometry import length_of
from napari_gametes.vision.pixels import blur

PLANES = 9
RADIUS_PX = 60
SIDE_PX = 240

# In cytoplasm radii.
SPACING = 0.2  # about 12 µm
BLUR_PER_DEPTH = 0.15  # the standard deviation of the blur, one radius out of focus
MAX_POSITION_ERROR = 0.3


@dataclass(frozen=True)
class FocalStack:
    """A stack's (planes, height, width) `planes` and ground truth. `body` is (1, 2) if one is visible, else (0, 2)."""

    planes: Bytes
    centre: Floats
    radius: float
    body: Floats
    cell_plane: int
    body_plane: int


def focal_stack(seed: int, has_body: bool) -> FocalStack:
    """Blur a cell and its polar body separately. The body is one or two planes off, and so lies further in."""
    rng = np.random.default_rng(seed)
    species = SPECIES[seed % len(SPECIES)]
    with_body = random_optics(rng, (SIDE_PX, SIDE_PX), RADIUS_PX, uses_relief(rng, species))
    without_body = replace(with_body)
    cell = make_cell(rng, species, body_count=int(has_body), clutter=0.3)
    cell_plane = int(rng.integers(3, PLANES - 3))
    body_plane = cell_plane + int(rng.choice([-2, -1, 1, 2]))
    height = SPACING * (body_plane - cell_plane)
    bodies = (replace(body, distance=np.sqrt(body.distance**2 - height**2), defocus=0) for body in cell.bodies)
    cell = replace(cell, bodies=tuple(bodies))
    pose = Pose(np.full(2, SIDE_PX / 2), RADIUS_PX)
    truth = paint_cell(with_body, cell, pose)
    paint_cell(without_body, cell, replace(pose, drawn_out=1))
    layers = {cell_plane: without_body.shade, body_plane: with_body.shade - without_body.shade}

    camera = well_exposed_camera(rng)
    blur_per_plane = BLUR_PER_DEPTH * SPACING * RADIUS_PX
    planes = []
    for plane in range(PLANES):
        with_body.shade = np.sum([blur(shade, blur_per_plane * abs(plane - z)) for z, shade in layers.items()], 0)
        planes.append(camera.capture(shade_to_light(with_body), rng))
    body = np.reshape([each.centre for each in truth.polar_bodies], (-1, 2))
    return FocalStack(np.array(planes), truth.centre, truth.radius, body, cell_plane, body_plane)


def is_right(cells: Oocytes, stack: FocalStack, min_score: float) -> bool:
    """Return whether there is one scored cell, with the stack's polar body or with none."""
    if cells.status.tolist() != [SCORED]:
        return False
    found = [part for part in cells.parts_named(0, POLAR_BODY) if part.score >= min_score]
    if not found or not len(stack.body):
        return len(found) == len(stack.body)
    return bool(length_of(found[0].points.mean(axis=0) - stack.body[0]) < MAX_POSITION_ERROR * stack.radius)


def main() -> None:
    """Print the success of the whole stack, and of the membrane's plane alone."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stacks", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    arguments = parser.parse_args()
    analysis = OocyteAnalysis.create(OocyteSettings())
    right: dict[str, dict[bool, list[bool]]] = {method: {True: [], False: []} for method in ("stack", "one plane")}
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.stacks):
        has_body = seed % 2 == 0
        stack = focal_stack(seed, has_body)
        if has_body and not len(stack.body):  # it is behind the cytoplasm, so neither answer is wrong
            continue
        picture = Picture(list(stack.planes), frames=range(PLANES))
        planes = list(analysis.extract(picture))
        merged = Oocytes.joined(analysis.merge_planes(picture, planes) or planes)
        for method, cells in (("stack", merged), ("one plane", planes[stack.cell_plane])):
            right[method][has_body].append(is_right(cells, stack, analysis.settings.min_score))
    for method, hits in right.items():
        located, rejected = hits[True], hits[False]
        print(f"{method}: located {sum(located)} of {len(located)}, rejected {sum(rejected)} of {len(rejected)}")


if __name__ == "__main__":
    main()
