"""Simulated videos of an oocyte being turned and enucleated, with their truth."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from napari_gametes.oocyte.simulate import dish
from napari_gametes.oocyte.simulate.cell import Pose, Species, make_cell
from napari_gametes.oocyte.simulate.paint import CellTruth, paint_cell
from napari_gametes.oocyte.simulate.still import light_from, optics
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.camera import Camera, illumination
from napari_gametes.vision.geometry import unit, wrap
from napari_gametes.vision.pixels import blur

Ending = Literal["removed", "kept", "turned away", "defocused", "covered"]
ENDINGS: tuple[Ending, ...] = get_args(Ending)
FRAMES = 100


@dataclass(frozen=True)
class SimulatedFrame:
    """`shows` when the polar body is there to be seen; `removed` once more than half of it is drawn out."""

    image: Array
    cell: CellTruth
    shows: bool
    removed: bool


def _ramp(frame: int, start: float, length: float) -> float:
    """Rises smoothly from 0 to 1."""
    share = min(max((frame - start) / length, 0), 1)
    return share * share * (3 - 2 * share)


def enucleation(
    seed: int,
    ending: Ending = "removed",
    species: Species = "porcine",
    *,
    radius: float = 64.0,
    shape: tuple[int, int] = (300, 420),
) -> Iterator[SimulatedFrame]:
    """The cell is turned until its polar body is at 3 o'clock, in some videos out of the focal plane and back.

    Then the pipette comes, and the `ending` happens. The picture drifts and flickers throughout.
    """
    rng = np.random.default_rng([seed, 3])
    cell = make_cell(rng, species, 1, rng.uniform(0, 0.4))
    # An operator focuses on the polar body, which shows its membrane.
    (body,) = cell.bodies
    body = replace(body, defocus=0.0, material=replace(body.material, rim=max(body.material.rim, 0.1)))
    cell, relief = replace(cell, bodies=(body,)), species != "porcine" and rng.random() < 0.6
    camera = replace(Camera.random(rng), exposure=rng.uniform(0.45, 0.7))
    shading = illumination(rng, shape, 0.08)
    first_turn, excursion = rng.uniform(0.6, np.pi) * rng.choice([-1, 1]), rng.uniform(0.8, 1.3) * (rng.random() < 0.4)
    action, duration, dent = int(rng.integers(68, 76)), rng.uniform(3, 7), rng.uniform(0.02, 0.1)
    pace, drift = rng.uniform(6, 40), rng.normal(0, 0.0015 * radius, 2)
    for frame in range(FRAMES):
        # The same streams in every frame, so that the optics and the glass keep their looks.
        looks = [np.random.default_rng([seed, 4, part]) for part in range(4)]
        canvas = optics(looks[0], shape, radius, relief)
        approach = _ramp(frame, 48, 12) - _ramp(frame, action + duration + 8, 8)
        tilt = excursion * (_ramp(frame, 8, 8) - _ramp(frame, 20, 8))
        pose = Pose(
            centre=np.array(shape) * [0.5, 0.47] + drift * frame + rng.normal(0, 0.003 * radius, 2),
            radius=radius,
            turn=float(wrap(-body.angle)) + first_turn * (1 - _ramp(frame, 5, 38)),
            tilt=tilt + 1.2 * _ramp(frame, action - 12, pace) * (ending == "turned away"),
            dent=dent * max(0.0, 3 * approach - 2) * (ending in ("removed", "kept")),
            drawn_out=_ramp(frame, action, duration) * (ending == "removed"),
        )
        truth = paint_cell(canvas, cell, pose)
        hold = truth.zona_outer[len(truth.zona_outer) // 2]
        dish.paint_holding_pipette(canvas, looks[1], hold, np.pi, radius)
        reach = 2.6 + approach * (body.distance + body.half_height - dent - 2.6) * (ending in ("removed", "kept"))
        reach -= 0.2 * approach * _ramp(frame, action, duration) * (ending == "kept")  # it nudges, but draws nothing
        dish.paint_needle(canvas, looks[2], pose.centre + unit(0.0) * reach * radius, 0.0, radius * 0.15)
        covering = _ramp(frame, action - 4, 5) * (ending == "covered")
        if covering:
            tip = truth.bodies[0].centre + unit(-1.2) * radius * (2.5 - 3 * covering)
            dish.paint_holding_pipette(canvas, looks[3], tip, -1.2, radius * 0.4)
            dish.paint_shadow(canvas, looks[3], tip, -1.2, radius * 0.35)
        defocus = 0.09 * _ramp(frame, action - 12, pace) * (ending == "defocused")
        light = blur(light_from(canvas), defocus * radius) * np.exp(shading + rng.normal(0, 0.02))
        shows = truth.bodies[0].shows and defocus < 0.03 and covering < 0.7
        yield SimulatedFrame(camera.capture(light, rng), truth, shows, pose.drawn_out >= 0.5)
