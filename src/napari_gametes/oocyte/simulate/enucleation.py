"""Simulated videos of an oocyte being turned and enucleated, with their truth.

Times are in frames, angles in radians, and lengths in cytoplasm radii unless their names end in `_px`.
The timings and the ranges were set by eye.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from napari_gametes.oocyte.simulate.cell import Body, Cell, Pose, Species, make_cell
from napari_gametes.oocyte.simulate.paint import REMOVED_SHARE, CellTruth
from napari_gametes.oocyte.simulate.rig import NEEDLE_AT_REST, Rig, Shot
from napari_gametes.oocyte.simulate.still import (
    USUAL_UNEVENNESS,
    uses_relief,
    well_exposed_camera,
)
from napari_gametes.vision.arrays import Bytes
from napari_gametes.vision.camera import illumination
from napari_gametes.vision.geometry import wrap
from napari_gametes.vision.randomness import Rng

Ending = Literal["removed", "kept", "turned away", "defocused", "blurred", "covered"]
ENDINGS: tuple[Ending, ...] = get_args(Ending)
FRAMES = 100

_VIDEO_STREAM = 3  # keeps a video's draws apart from those of the stills with the same seed
_FLOW_STREAM = 6
_SWALLOWING_SPEED = 0.12  # of the polar body up the needle, in a frame
_MOST_DEFOCUS_SEEN = 0.03  # under more, a polar body no longer counts as showing
_MOST_COVER_SEEN = 0.7  # likewise, as a share of the covering pipette's way


@dataclass(frozen=True)
class SimulatedFrame:
    """One frame, and what is in it.

    Attributes
    ----------
    image : (height, width) uint8 array
    cell : CellTruth
    shows : bool
        The polar body is there to be seen.
    removed : bool
        At least half of it is drawn out.
    """

    image: Bytes
    cell: CellTruth
    shows: bool
    removed: bool


def enucleation(
    seed: int,
    ending: Ending = "removed",
    species: Species = "porcine",
    *,
    radius: float = 64.0,
    shape: tuple[int, int] = (300, 420),
) -> Iterator[SimulatedFrame]:
    """Simulate a video of 100 frames, which drifts and flickers throughout.

    The cell is turned until its polar body is at 3 o'clock, in some videos out of the focal plane and back.
    Then the `ending` happens.

    Parameters
    ----------
    seed : int
        The same seed and settings give the same video.
    ending : {"removed", "kept", "turned away", "defocused", "blurred", "covered"}
        The needle draws cytoplasm and the polar body out, or cytoplasm alone. Or the needle stays away, and the body
        is lost from view: the cell tilts, the focus drifts, the body alone blurs, or another pipette moves over it.
    species : {"porcine", "mouse", "human"}
    radius : float
        Of the cytoplasm, in pixels.
    shape : tuple of int
        Height and width, in pixels.

    Yields
    ------
    SimulatedFrame
    """
    rng = np.random.default_rng([seed, _VIDEO_STREAM])
    cell = _cell_with_body_in_focus(rng, species)
    rig = Rig(seed, cell, radius, shape, uses_relief(rng, species))
    camera = well_exposed_camera(rng)
    shading = illumination(rng, shape, USUAL_UNEVENNESS)
    flow = np.random.default_rng([seed, _FLOW_STREAM]).uniform(0.1, 0.35)
    script = _random_script(rng, ending, cell.bodies[0], flow)
    first_centre = np.array(shape) * [0.5, 0.47]
    drift_per_frame_px = rng.normal(0, 0.0015 * radius, 2)

    for frame in range(FRAMES):
        jitter_px = rng.normal(0, 0.003 * radius, 2)
        shot = script.shot(frame, Pose(first_centre + drift_per_frame_px * frame + jitter_px, radius))
        light, truth = rig.light(shot)
        flicker = rng.normal(0, 0.02)
        is_sharp = shot.defocus + shot.pose.body_defocus < _MOST_DEFOCUS_SEEN
        yield SimulatedFrame(
            image=camera.capture(light * np.exp(shading + flicker), rng),
            cell=truth,
            shows=truth.bodies[0].shows and is_sharp and shot.cover < _MOST_COVER_SEEN,
            removed=shot.pose.drawn_out >= REMOVED_SHARE,
        )


@dataclass(frozen=True)
class _Script:
    """What happens when in one video.

    Attributes
    ----------
    ending : str
    body : Body
    first_angle : float
        Of the polar body from 3 o'clock, in the first frame.
    excursion : float
        How far the cell tilts out of the focal plane while it is turned.
    action_start, action_length : float
        Of the aspiration, or of the nudge.
    deepest_dent : float
        That the needle makes.
    fading_length : float
        How long the cell takes to tilt away, or the focus to drift.
    flow : float
        How far the aspiration draws the nearest cytoplasm.
    """

    ending: Ending
    body: Body
    first_angle: float
    excursion: float
    action_start: int
    action_length: float
    deepest_dent: float
    fading_length: float
    flow: float

    def shot(self, frame: int, at_rest: Pose) -> Shot:
        """Say what is happening in a frame, to a cell at some place."""
        is_aspirated = self.ending in ("removed", "kept")
        pose = replace(
            at_rest,
            turn=self.turn(frame),
            tilt=self.tilt(frame),
            dent=self.dent(frame),
            drawn_out=self.drawn_out(frame),
            flow=self.flow * _ramp(frame, self.action_start, self.action_length + 3) * is_aspirated,
            body_defocus=0.09 * self._action(frame) * (self.ending == "blurred"),
        )
        swallowed = _SWALLOWING_SPEED * (frame - self.action_start) * (pose.drawn_out > 0)
        return Shot(pose, self.needle_distance(frame), swallowed, self.cover(frame), self.defocus(frame))

    def turn(self, frame: int) -> float:
        """Give the cell's rotation, which brings the polar body to 3 o'clock."""
        final_turn = float(wrap(-self.body.angle))
        return final_turn + self.first_angle * (1 - _ramp(frame, start=5, length=38))

    def tilt(self, frame: int) -> float:
        """Give the cell's rotation out of the focal plane."""
        out_and_back = _ramp(frame, start=8, length=8) - _ramp(frame, start=20, length=8)
        tilt = self.excursion * out_and_back
        if self.ending == "turned away":
            tilt += 1.2 * self._fading(frame)
        return tilt

    def dent(self, frame: int) -> float:
        """Give how deep the needle presses, which it does in the last third of its way."""
        return self.deepest_dent * max(0.0, 3 * self._approach(frame) - 2)

    def drawn_out(self, frame: int) -> float:
        """Give the share of the polar body that is in the needle."""
        return self._action(frame) if self.ending == "removed" else 0.0

    def needle_distance(self, frame: int) -> float:
        """Give the distance of the needle's tip from the cell's centre."""
        approach = self._approach(frame)
        at_the_body = self.body.distance + self.body.half_height - self.deepest_dent
        distance = NEEDLE_AT_REST + approach * (at_the_body - NEEDLE_AT_REST)
        if self.ending == "kept":  # it nudges the body, but does not draw it
            distance -= 0.2 * approach * self._action(frame)
        return distance

    def cover(self, frame: int) -> float:
        """Give the share of its way that a covering pipette has come."""
        return _ramp(frame, start=self.action_start - 4, length=5) if self.ending == "covered" else 0.0

    def defocus(self, frame: int) -> float:
        """Give the blur of the whole picture."""
        return 0.09 * self._fading(frame) if self.ending == "defocused" else 0.0

    def _approach(self, frame: int) -> float:
        """Give the share of its way that the needle has come. It goes back after the action."""
        if self.ending not in ("removed", "kept"):
            return 0.0
        leaves_at = self.action_start + self.action_length + 8
        return _ramp(frame, start=48, length=12) - _ramp(frame, start=leaves_at, length=8)

    def _action(self, frame: int) -> float:
        """Give how far the aspiration or the nudge has got, from 0 to 1."""
        return _ramp(frame, start=self.action_start, length=self.action_length)

    def _fading(self, frame: int) -> float:
        """Give how far the tilting away or the drift of the focus has got, from 0 to 1."""
        return _ramp(frame, start=self.action_start - 12, length=self.fading_length)


def _random_script(rng: Rng, ending: Ending, body: Body, flow: float) -> _Script:
    """Draw a video's timings. The ending changes none of the draws, so all endings of a seed start alike."""
    first_angle = rng.uniform(0.6, np.pi) * rng.choice([-1, 1])
    excursion = rng.uniform(0.8, 1.3)
    leaves_the_plane = rng.random() < 0.4
    return _Script(
        ending=ending,
        body=body,
        first_angle=first_angle,
        excursion=excursion if leaves_the_plane else 0.0,
        action_start=int(rng.integers(68, 76)),
        action_length=rng.uniform(3, 7),
        deepest_dent=rng.uniform(0.02, 0.1),
        fading_length=rng.uniform(6, 40),
        flow=flow,
    )


def _ramp(frame: int, start: float, length: float) -> float:
    """Rise smoothly from 0 to 1."""
    share = min(max((frame - start) / length, 0), 1)
    return share * share * (3 - 2 * share)


def _cell_with_body_in_focus(rng: Rng, species: Species) -> Cell:
    """Draw a fairly clean cell. An operator focuses on the polar body, which then shows its membrane."""
    cell = make_cell(rng, species, body_count=1, clutter=rng.uniform(0, 0.4))
    (body,) = cell.bodies
    material = replace(body.material, rim=max(body.material.rim, 0.1))
    return replace(cell, bodies=(replace(body, defocus=0.0, material=material),))
