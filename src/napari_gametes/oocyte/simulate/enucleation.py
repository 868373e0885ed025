"""Simulated videos of an oocyte being turned and enucleated on a micromanipulation rig, with their ground truth.

Times are in frames, angles in radians, and lengths in cytoplasm radii unless their names end in `_px`.
The timings and the ranges were set by eye.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from napari_gametes.oocyte.pipettes import HOLDING, INJECTION, Pipette
from napari_gametes.oocyte.simulate.cell import RAYS, Body, Cell, Pose, Species, make_cell
from napari_gametes.oocyte.simulate.details import Blob, paint_blob
from napari_gametes.oocyte.simulate.glass import Holder, paint_holding_pipette, paint_needle, paint_shadow
from napari_gametes.oocyte.simulate.paint import REMOVED_FRACTION, CellTruth, paint_cell
from napari_gametes.oocyte.simulate.still import (
    NINE_O_CLOCK,
    TYPICAL_UNEVENNESS,
    random_optics,
    shade_to_light,
    uses_relief,
    well_exposed_camera,
)
from napari_gametes.vision.arrays import Bytes, Floats
from napari_gametes.vision.camera import illumination
from napari_gametes.vision.canvas import Canvas
from napari_gametes.vision.geometry import unit_vector, wrap_angle
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.randomness import Rng, independent_rngs

THREE_O_CLOCK = 0.0  # where the needle comes from
NEEDLE_AT_REST = 2.6  # its tip's distance from the cell's centre

_GLASS_STREAM = 4  # keeps these draws apart from those of the other simulators with the same seed


@dataclass(frozen=True)
class RigState:
    """The state of the cell and the pipettes in one frame.

    Attributes
    ----------
    pose : Pose
    needle_distance : float
        How far the needle's tip lies to the right of the cell's centre.
    body_in_needle : float
        How far up the needle the polar body has gone.
    cover : float
        The fraction of its travel that another pipette has completed. At 1 it lies over the polar body.
    defocus : float
        The blur of the whole image.
    needle_offset : float
        How far the needle lies below the cell's centre.
    """

    pose: Pose
    needle_distance: float = NEEDLE_AT_REST
    body_in_needle: float = 0.0
    cover: float = 0.0
    defocus: float = 0.0
    needle_offset: float = 0.0


@dataclass(frozen=True)
class Setup:
    """The parts of a video that do not change: one held oocyte, a needle from 3 o'clock, and the optics.

    Attributes
    ----------
    seed : int
        Decides the appearance of the optics and the glass.
    cell : Cell
    radius_px : float
        The radius of its cytoplasm.
    shape : tuple of int
        The frames' height and width.
    relief : bool
        True for Hoffman or DIC.
    needle_half_width : float
    cover_angle : float
        Where a covering pipette comes from.
    """

    seed: int
    cell: Cell
    radius_px: float
    shape: tuple[int, int]
    relief: bool
    needle_half_width: float = 0.15
    cover_angle: float = -1.2

    def render(self, state: RigState) -> tuple[Floats, CellTruth]:
        """Return the (height, width) light at the camera, in which the bare dish is 1, and the cell's ground truth."""
        rngs = independent_rngs([self.seed, _GLASS_STREAM], count=6)
        optics_rng, holder_rng, needle_rng, cover_rng, body_rng, shape_rng = rngs
        canvas = random_optics(optics_rng, self.shape, self.radius_px, self.relief)
        truth = paint_cell(canvas, self.cell, state.pose)
        holder = Pipette(HOLDING, truth.zona_outer[RAYS // 2], NINE_O_CLOCK)
        paint_holding_pipette(canvas, holder_rng, holder, Holder.random(shape_rng, self.radius_px), self.radius_px)
        tip = state.pose.centre + np.array([state.needle_offset, state.needle_distance]) * self.radius_px
        paint_needle(
            canvas, needle_rng, Pipette(INJECTION, tip, THREE_O_CLOCK), self.needle_half_width * self.radius_px
        )
        if state.body_in_needle > 0:
            self._paint_body_in_needle(canvas, body_rng, tip, state)
        if state.cover > 0:
            self._paint_covering_pipette(canvas, cover_rng, truth.bodies[0].centre, state.cover)
        return blur(shade_to_light(canvas), state.defocus * self.radius_px), truth

    def _paint_body_in_needle(self, canvas: Canvas, rng: Rng, tip: Floats, state: RigState) -> None:
        """Paint the polar body as a plug in the needle."""
        body = self.cell.bodies[0]
        half_width = min(body.half_height, 0.8 * self.needle_half_width)
        half_length = body.half_height * body.half_width / half_width * max(state.pose.drawn_out, 0.1)
        plug = Blob(
            material=body.material,
            centre=tip + unit_vector(THREE_O_CLOCK) * (state.body_in_needle + half_length) * self.radius_px,
            half_axes=(half_length * self.radius_px, half_width * self.radius_px),
            defocus=0.0,
            direction=THREE_O_CLOCK,
            opacity=0.8,
        )
        paint_blob(canvas, rng, plug, self.radius_px)

    def _paint_covering_pipette(self, canvas: Canvas, rng: Rng, body_centre: Floats, cover: float) -> None:
        """Paint a pipette above the focal plane, whose tip is past the polar body when `cover` is 1."""
        short_of_body = 2.5 - 3 * cover
        tip = body_centre + unit_vector(self.cover_angle) * self.radius_px * short_of_body
        pipette = Pipette(HOLDING, tip, self.cover_angle)
        paint_holding_pipette(canvas, rng, pipette, Holder.random(rng, 0.4 * self.radius_px), 0.4 * self.radius_px)
        paint_shadow(canvas, rng, pipette, half_width=self.radius_px * 0.35)


Ending = Literal["removed", "kept", "turned away", "defocused", "blurred", "covered"]
ENDINGS: tuple[Ending, ...] = get_args(Ending)
FRAMES = 100

_VIDEO_STREAM = 3  # keeps a video's draws apart from those of the stills with the same seed
_FLOW_STREAM = 6
_ASPIRATION_SPEED = 0.12  # of the polar body up the needle, per frame
_MAX_VISIBLE_DEFOCUS = 0.03  # with more blur, a polar body no longer counts as visible
_MAX_VISIBLE_COVER = 0.7  # likewise, as a fraction of the covering pipette's travel


@dataclass(frozen=True)
class SimulatedFrame:
    """One frame and its ground truth.

    Attributes
    ----------
    image : (height, width) uint8 array
    cell : CellTruth
    is_visible : bool
        Whether the polar body is visible.
    removed : bool
        Whether at least half of it has been aspirated.
    """

    image: Bytes
    cell: CellTruth
    is_visible: bool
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
    cell = cell_with_body_in_focus(rng, species)
    rig = Setup(seed, cell, radius, shape, uses_relief(rng, species))
    camera = well_exposed_camera(rng)
    shading = illumination(rng, shape, TYPICAL_UNEVENNESS)
    flow = np.random.default_rng([seed, _FLOW_STREAM]).uniform(0.1, 0.35)
    timeline = _random_timeline(rng, ending, cell.bodies[0], flow)
    first_centre = np.array(shape) * [0.5, 0.47]
    drift_per_frame_px = rng.normal(0, 0.0015 * radius, 2)

    for frame in range(FRAMES):
        jitter_px = rng.normal(0, 0.003 * radius, 2)
        state = timeline.state_at(frame, Pose(first_centre + drift_per_frame_px * frame + jitter_px, radius))
        light, truth = rig.render(state)
        flicker = rng.normal(0, 0.02)
        is_sharp = state.defocus + state.pose.body_defocus < _MAX_VISIBLE_DEFOCUS
        yield SimulatedFrame(
            image=camera.capture(light * np.exp(shading + flicker), rng),
            cell=truth,
            is_visible=truth.bodies[0].is_visible and is_sharp and state.cover < _MAX_VISIBLE_COVER,
            removed=state.pose.drawn_out >= REMOVED_FRACTION,
        )


@dataclass(frozen=True)
class _Timeline:
    """The timeline of one video.

    Attributes
    ----------
    ending : str
    body : Body
    first_angle : float
        The polar body's angle from 3 o'clock in the first frame.
    excursion : float
        How far the cell tilts out of the focal plane while it is turned.
    action_start, action_length : float
        The timing of the aspiration, or of the nudge.
    deepest_dent : float
        The depth of the needle's dent.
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

    def state_at(self, frame: int, at_rest: Pose) -> RigState:
        """Return the rig's state in a frame, for a cell at some position."""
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
        body_in_needle = _ASPIRATION_SPEED * (frame - self.action_start) * (pose.drawn_out > 0)
        return RigState(pose, self.needle_distance(frame), body_in_needle, self.cover(frame), self.defocus(frame))

    def turn(self, frame: int) -> float:
        """Return the cell's rotation, which brings the polar body to 3 o'clock."""
        final_turn = float(wrap_angle(-self.body.angle))
        return final_turn + self.first_angle * (1 - _ramp(frame, start=5, length=38))

    def tilt(self, frame: int) -> float:
        """Return the cell's rotation out of the focal plane."""
        out_and_back = _ramp(frame, start=8, length=8) - _ramp(frame, start=20, length=8)
        tilt = self.excursion * out_and_back
        if self.ending == "turned away":
            tilt += 1.2 * self._fading(frame)
        return tilt

    def dent(self, frame: int) -> float:
        """Return how deep the needle presses, which it does in the last third of its travel."""
        return self.deepest_dent * max(0.0, 3 * self._approach(frame) - 2)

    def drawn_out(self, frame: int) -> float:
        """Return the fraction of the polar body that is in the needle."""
        return self._action(frame) if self.ending == "removed" else 0.0

    def needle_distance(self, frame: int) -> float:
        """Return the distance of the needle's tip from the cell's centre."""
        approach = self._approach(frame)
        at_the_body = self.body.distance + self.body.half_height - self.deepest_dent
        distance = NEEDLE_AT_REST + approach * (at_the_body - NEEDLE_AT_REST)
        if self.ending == "kept":  # it nudges the body, but does not draw it
            distance -= 0.2 * approach * self._action(frame)
        return distance

    def cover(self, frame: int) -> float:
        """Return the fraction of its travel that a covering pipette has completed."""
        return _ramp(frame, start=self.action_start - 4, length=5) if self.ending == "covered" else 0.0

    def defocus(self, frame: int) -> float:
        """Return the blur of the whole image."""
        return 0.09 * self._fading(frame) if self.ending == "defocused" else 0.0

    def _approach(self, frame: int) -> float:
        """Return the fraction of its travel that the needle has completed. It goes back after the action."""
        if self.ending not in ("removed", "kept"):
            return 0.0
        leaves_at = self.action_start + self.action_length + 8
        return _ramp(frame, start=48, length=12) - _ramp(frame, start=leaves_at, length=8)

    def _action(self, frame: int) -> float:
        """Return the progress of the aspiration or the nudge, from 0 to 1."""
        return _ramp(frame, start=self.action_start, length=self.action_length)

    def _fading(self, frame: int) -> float:
        """Return the progress of the tilt or of the focus drift, from 0 to 1."""
        return _ramp(frame, start=self.action_start - 12, length=self.fading_length)


def _random_timeline(rng: Rng, ending: Ending, body: Body, flow: float) -> _Timeline:
    """Draw a video's timings. The ending changes none of the draws, so all endings of a seed start alike."""
    first_angle = rng.uniform(0.6, np.pi) * rng.choice([-1, 1])
    excursion = rng.uniform(0.8, 1.3)
    leaves_the_plane = rng.random() < 0.4
    return _Timeline(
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
    fraction = min(max((frame - start) / length, 0), 1)
    return fraction * fraction * (3 - 2 * fraction)


def cell_with_body_in_focus(rng: Rng, species: Species) -> Cell:
    """Draw a fairly clean cell. An operator focuses on the polar body, which then shows its membrane."""
    cell = make_cell(rng, species, body_count=1, clutter=rng.uniform(0, 0.4))
    (body,) = cell.bodies
    material = replace(body.material, rim=max(body.material.rim, 0.1))
    return replace(cell, bodies=(replace(body, defocus=0.0, material=material),))
