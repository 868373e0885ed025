"""Simulated videos of an oocyte being turned and enucleated, with their truth.

Times are in frames, angles in radians, and lengths in cytoplasm radii unless their names end in `_px`.
The timings and the ranges were set by eye.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from napari_gametes.oocyte.simulate import dish
from napari_gametes.oocyte.simulate.cell import RAYS, Body, Cell, Pose, Species, make_cell
from napari_gametes.oocyte.simulate.paint import REMOVED_SHARE, CellTruth, paint_cell
from napari_gametes.oocyte.simulate.still import (
    NINE_O_CLOCK,
    USUAL_UNEVENNESS,
    light_from,
    random_optics,
    uses_relief,
    well_exposed_camera,
)
from napari_gametes.vision.arrays import Bytes, Floats
from napari_gametes.vision.camera import illumination
from napari_gametes.vision.canvas import Canvas
from napari_gametes.vision.geometry import unit, wrap
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.randomness import Rng, streams

Ending = Literal["removed", "kept", "turned away", "defocused", "covered"]
ENDINGS: tuple[Ending, ...] = get_args(Ending)
FRAMES = 100

_VIDEO_STREAM = 3  # keeps a video's draws apart from those of the stills with the same seed
_GLASS_STREAM = 4  # for the optics and the pipettes
_THREE_O_CLOCK = 0.0  # where the needle comes from
_COVER_ANGLE = -1.2  # where a covering pipette comes from: about 1 o'clock
_NEEDLE_AT_REST = 2.6  # its tip's distance from the cell's centre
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
    ending : {"removed", "kept", "turned away", "defocused", "covered"}
        The needle draws the polar body out, or only nudges it. Or the needle stays away, and the body is lost from
        view: the cell tilts, the focus drifts, or another pipette moves over it.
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
    relief = uses_relief(rng, species)
    camera = well_exposed_camera(rng)
    shading = illumination(rng, shape, USUAL_UNEVENNESS)
    script = _random_script(rng, ending, cell.bodies[0])
    first_centre = np.array(shape) * [0.5, 0.47]
    drift_per_frame_px = rng.normal(0, 0.0015 * radius, 2)

    for frame in range(FRAMES):
        # The same streams in every frame, so that the optics and the glass keep their looks.
        optics_rng, holder_rng, needle_rng, cover_rng = streams([seed, _GLASS_STREAM], count=4)
        canvas = random_optics(optics_rng, shape, radius, relief)
        jitter_px = rng.normal(0, 0.003 * radius, 2)
        pose = Pose(
            centre=first_centre + drift_per_frame_px * frame + jitter_px,
            radius=radius,
            turn=script.turn(frame),
            tilt=script.tilt(frame),
            dent=script.dent(frame),
            drawn_out=script.drawn_out(frame),
        )
        truth = paint_cell(canvas, cell, pose)
        (body,) = truth.bodies

        dish.paint_holding_pipette(canvas, holder_rng, truth.zona_outer[RAYS // 2], NINE_O_CLOCK, radius)
        needle_tip = pose.centre + unit(_THREE_O_CLOCK) * script.needle_distance(frame) * radius
        dish.paint_needle(canvas, needle_rng, needle_tip, _THREE_O_CLOCK, half_width=radius * 0.15)
        cover = script.cover(frame)
        if cover > 0:
            _paint_covering_pipette(canvas, cover_rng, body.centre, radius, cover)

        defocus = script.defocus(frame)
        flicker = rng.normal(0, 0.02)
        light = blur(light_from(canvas), defocus * radius) * np.exp(shading + flicker)
        yield SimulatedFrame(
            image=camera.capture(light, rng),
            cell=truth,
            shows=body.shows and defocus < _MOST_DEFOCUS_SEEN and cover < _MOST_COVER_SEEN,
            removed=pose.drawn_out >= REMOVED_SHARE,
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
    """

    ending: Ending
    body: Body
    first_angle: float
    excursion: float
    action_start: int
    action_length: float
    deepest_dent: float
    fading_length: float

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
        distance = _NEEDLE_AT_REST + approach * (at_the_body - _NEEDLE_AT_REST)
        if self.ending == "kept":  # it nudges, but draws nothing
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


def _random_script(rng: Rng, ending: Ending, body: Body) -> _Script:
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


def _paint_covering_pipette(canvas: Canvas, rng: Rng, body_centre: Floats, radius_px: float, cover: float) -> None:
    """Paint a pipette above the focal plane, whose tip is past the polar body when `cover` is 1."""
    short_of_body = 2.5 - 3 * cover
    tip = body_centre + unit(_COVER_ANGLE) * radius_px * short_of_body
    dish.paint_holding_pipette(canvas, rng, tip, _COVER_ANGLE, radius=radius_px * 0.4)
    dish.paint_shadow(canvas, rng, tip, _COVER_ANGLE, half_width=radius_px * 0.35)
