"""Simulated stills of an oocyte that is held, injected or enucleated.

Lengths are in cytoplasm radii unless their names end in `_px`. The ranges were set by eye, from real images.
"""

from dataclasses import replace

import numpy as np

from napari_gametes.oocyte.pipettes import HOLDING, INJECTION, Pipette
from napari_gametes.oocyte.simulate.cell import Cell, Pose
from napari_gametes.oocyte.simulate.details import cell_noise
from napari_gametes.oocyte.simulate.glass import Holder, paint_holding_pipette, paint_needle
from napari_gametes.oocyte.simulate.paint import CellTruth, paint_cell
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.canvas import Canvas, gaussian_bump, sample_at_angle, soft_coverage
from napari_gametes.vision.geometry import radii_of, unit_vector, wrap_angle
from napari_gametes.vision.randomness import Rng, log_uniform, pick, random_angle, uniform_or_zero

_ACTION_CHANCES = {"held": 0.16, "approach": 0.12, "press": 0.26, "inject": 0.28, "enucleate": 0.18}
_LEVEL_CHANCE = 0.7  # that the pipettes lie along the image's axes, as on most rigs
_CLEAR_OF_BODY = 0.8  # radians between a polar body and a pipette that is not meant for it
_TRIES = 20


def paint_manipulation(canvas: Canvas, rng: Rng, cell: Cell, pose: Pose) -> tuple[CellTruth, list[Pipette]]:
    """Paint a cell at a holding pipette, a needle or both."""
    action = pick(rng, _ACTION_CHANCES)
    axis = rng.integers(4) * np.pi / 2 + rng.normal(0, 0.04) if rng.random() < _LEVEL_CHANCE else random_angle(rng)
    is_enucleation = action == "enucleate" and bool(cell.bodies)
    turn = axis - cell.bodies[0].angle + rng.normal(0, 0.08) if is_enucleation else _turn_clear_of(rng, cell, axis)
    holder = Holder.random(rng, pose.radius)
    is_held = action == "held" or rng.random() < 0.88
    pose = replace(pose, turn=turn, dent_angle=axis + rng.normal(0, 0.08), held_at=axis + np.pi + rng.normal(0, 0.07))
    if is_held:
        pose = replace(pose, pull=uniform_or_zero(rng, chance=0.6, low=-0.14, high=0.3))
    if action == "press" and pose.pull > 0:  # the needle pushes it back onto the holder
        pose = replace(pose, pull=pose.pull * rng.uniform(0, 0.6))
    pose, tip_distance = _under_the_needle(rng, cell, pose, "enucleate" if is_enucleation else action)
    truth = paint_cell(canvas, cell, pose)
    window = canvas.window(pose.centre)
    membrane_px, zona_px = (radii_of(each, pose.centre, 360) for each in (truth.membrane, truth.zona_outer))
    from_membrane = window.distances() - sample_at_angle(membrane_px, window.angles())

    pipettes = []
    if is_held:
        inner_px, outer_px = (float(sample_at_angle(each, np.array(pose.held_at))) for each in (membrane_px, zona_px))
        grip = rng.choice([rng.uniform(0, 0.3), rng.uniform(0.3, 1.05), rng.uniform(1, 2.5)], p=[0.35, 0.57, 0.08])
        mouth = pose.centre + unit_vector(pose.held_at) * (inner_px + grip * (outer_px - inner_px))
        pipettes.append(Pipette(HOLDING, mouth, axis + np.pi + rng.normal(0, 0.04)))
        if grip < 0.3 and rng.random() < 0.6:
            _paint_tongue(canvas, rng, cell, pose, pipettes[-1], holder.mouth)
        paint_holding_pipette(canvas, rng, pipettes[-1], holder, pose.radius)
    if action != "held":
        tip = pose.centre + unit_vector(pose.dent_angle) * tip_distance * pose.radius
        if action == "approach":
            tip += unit_vector(axis + np.pi / 2) * uniform_or_zero(rng, chance=0.5, low=-1.4, high=1.4) * pose.radius
        pipettes.append(Pipette(INJECTION, tip, axis + rng.normal(0, 0.04)))
        half_width = rng.uniform(0.07, 0.19) if is_enucleation or rng.random() < 0.3 else log_uniform(rng, 0.022, 0.07)
        if tip_distance < 0.8 and rng.random() < 0.7:
            _paint_funnel(canvas, rng, cell, pose, pipettes[-1], from_membrane)
        paint_needle(canvas, rng, pipettes[-1], half_width * pose.radius, soft_coverage(from_membrane, pose.radius / 3))
    return truth, pipettes


def _turn_clear_of(rng: Rng, cell: Cell, axis: float) -> float:
    """Draw a turn of the cell that keeps its polar bodies away from both pipettes, as an operator does."""
    turns = rng.uniform(0, 2 * np.pi, _TRIES)
    off_axis = np.abs(wrap_angle(2 * (turns[:, None] + [body.angle for body in cell.bodies] - axis))) / 2
    return float(turns[np.minimum(off_axis.min(axis=1, initial=np.pi), _CLEAR_OF_BODY).argmax()])


def _under_the_needle(rng: Rng, cell: Cell, pose: Pose, action: str) -> tuple[Pose, float]:
    """Return the pose in which an action leaves the cell, and the distance of the needle's tip from its centre."""
    if action == "press":
        dent = rng.uniform(0.1, 0.92)
        pose = replace(pose, dent=dent, dent_width=rng.uniform(0.25, 0.85), dent_point=rng.uniform(0, 1))
        zona_give = rng.uniform(0.3, 1)
        pose = replace(pose, zona_give=zona_give, squash=dent * rng.uniform(0.1, 0.5))
        return pose, 1 - dent + rng.uniform(-0.08, 0.3) * (zona_give > 0.7)
    if action == "inject":
        dent = uniform_or_zero(rng, chance=0.8, low=-0.1, high=0.35)
        pose = replace(pose, dent=dent, dent_width=log_uniform(rng, 0.1, 0.8), dent_point=rng.uniform(0, 1))
        return replace(pose, zona_give=rng.uniform(0.3, 1), squash=rng.uniform(-0.08, 0.15)), rng.uniform(-0.85, 0.55)
    if action == "enucleate" and cell.bodies:
        body = cell.bodies[0]
        dent = uniform_or_zero(rng, chance=0.4, low=0, high=0.14)
        pose = replace(pose, dent=dent, drawn_out=float(rng.random() < 0.4))
        return pose, body.distance + body.half_height - dent + rng.uniform(-0.25, 0.25 if dent else 0.9)
    return pose, log_uniform(rng, 1.1, 3.0)


def _paint_tongue(canvas: Canvas, rng: Rng, cell: Cell, pose: Pose, holder: Pipette, half_width_px: float) -> None:
    """Paint the cytoplasm that suction has drawn into the holding pipette."""
    window = canvas.window(holder.tip, reach=pose.radius)
    along, across = window.along_and_across(holder.angle)
    straight_px = pose.radius * rng.uniform(-0.1, 0.3)
    from_edge = np.hypot(np.maximum(along - straight_px, 0), across) - half_width_px
    texture = cell_noise(rng, replace(pose, centre=holder.tip), window, cell.material.grain)
    shade, phase = cell.material.shade_and_phase(from_edge, texture, half_width_px, pose.radius)
    is_inside = soft_coverage(-along, softness=0.15 * pose.radius)
    canvas.add(shade * is_inside, phase * is_inside, window=window)


def _paint_funnel(canvas: Canvas, rng: Rng, cell: Cell, pose: Pose, needle: Pipette, from_membrane: Floats) -> None:
    """Paint the trumpet of membrane around a needle, which shows through the cytoplasm above and below it."""
    along, across = canvas.window(needle.tip).along_and_across(needle.angle)
    entry_px = float((pose.centre - needle.tip) @ unit_vector(needle.angle)) + (1 - pose.dent) * pose.radius
    depth_px = np.maximum(entry_px - along, 0)
    mouth_px, taper_px = pose.radius * rng.uniform((0.2, 0.08), (0.8, 0.4))
    from_wall = (np.abs(across) - mouth_px * np.exp(-depth_px / taper_px)) / (1 + np.exp(-depth_px / taper_px))
    shows = soft_coverage(from_membrane) * soft_coverage(-along, softness=0.2 * pose.radius)
    hollow = soft_coverage(from_wall, softness=pose.radius * rng.uniform(0.02, 0.1)) * shows
    line = gaussian_bump(from_wall, max(0.6, cell.material.rim_width * pose.radius)) * shows
    shade = hollow * (cell.material.absorption + 0.15) * rng.uniform(0, 0.8)
    shade -= line * (cell.material.rim + 0.05) * rng.uniform(0, 1)
    canvas.add(shade, phase=-hollow * cell.material.step * pose.radius * rng.uniform(0.3, 1.2))
