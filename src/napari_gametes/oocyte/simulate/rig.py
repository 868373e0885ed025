"""A simulated micromanipulation rig that obeys commands, for rehearsing a controller.

Lengths are in cytoplasm radii unless their names end in `_px` or `_um`. The ranges and the mechanics were set by eye.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from napari_gametes.oocyte.simulate.cell import Pose, Species
from napari_gametes.oocyte.simulate.enucleation import NEEDLE_AT_REST, RigState, Setup, cell_with_body_in_focus
from napari_gametes.oocyte.simulate.paint import REMOVED_FRACTION
from napari_gametes.oocyte.simulate.still import TYPICAL_UNEVENNESS, uses_relief, well_exposed_camera
from napari_gametes.vision.arrays import Bytes, Floats
from napari_gametes.vision.camera import illumination
from napari_gametes.vision.canvas import sample_at_angle
from napari_gametes.vision.geometry import angle_of, length_of, unit_vector

_RIG_STREAM = 7  # keeps these draws apart from those of the other simulators with the same seed
_RADII_UM = {"porcine": 58.0, "mouse": 37.0, "human": 56.0}
_SHAPE = (4.0, 6.0)
_HOLDER_MOUTH = (2.0, 1.2)  # y and x
_MAX_TURN_SPEED = 180.0  # degrees per second
_MAX_NEEDLE_SPEED = 3.0  # per second
_MAX_DENT = 0.3
_SUCTION_REACH = 0.14  # from the needle's tip to the polar body's outer side, or to the membrane
_MAX_ELEVATION = 0.35  # radians; further out of the focal plane, a polar body lies above or below the needle
_SECONDS_TO_DRAW_OUT = 0.25
_FLOW_PER_SECOND = 0.45
_MAX_FLOW = 1.0
_PLUG_SPEED = 3.6  # per second, up the needle


class SimulatedRig:
    """A camera that shows a held oocyte, and a needle that comes from 3 o'clock. The polar body starts anywhere.

    Iterating yields each (height, width) uint8 frame with its time in seconds, which `track_live` accepts. Time passes
    only from frame to frame. Each command sets a speed or the suction, which holds until the next.

    Parameters
    ----------
    seed : int
        Decides the cell, the glass and the optics.
    species : {"porcine", "mouse", "human"}
    radius : float
        The cytoplasm's, in pixels.
    frame_rate : float

    Attributes
    ----------
    pixel_size : float
        In µm.

    Examples
    --------
    >>> from napari_gametes import SimulatedRig
    >>> rig = SimulatedRig(seed=1)
    >>> rig.turn(90)
    >>> image, seconds = next(iter(rig))
    >>> image.shape, rig.has_polar_body
    ((224, 336), True)
    """

    def __init__(
        self, seed: int = 0, species: Species = "porcine", *, radius: float = 56.0, frame_rate: float = 30.0
    ) -> None:
        rng = self._rng = np.random.default_rng([seed, _RIG_STREAM])
        height, width = (round(side * radius) for side in _SHAPE)
        cell = cell_with_body_in_focus(rng, species)
        self.pixel_size = _RADII_UM[species] / radius
        self._setup = Setup(seed, cell, radius, (height, width), uses_relief(rng, species))
        self._camera = well_exposed_camera(rng)
        self._shading = illumination(rng, (height, width), TYPICAL_UNEVENNESS)
        self._step_s = 1 / frame_rate
        self._frame = 0
        self._turn, self._tilt = rng.uniform(-np.pi, np.pi, 2).tolist()
        self._tip = self._centre() + (rng.uniform(-0.6, 0.6), NEEDLE_AT_REST)
        self._drawn_out = self._flow = self._body_in_needle = 0.0
        self._turn_speed = self._tilt_speed = 0.0
        self._needle_speed = np.zeros(2)
        self._is_aspirating = False

    @property
    def has_polar_body(self) -> bool:
        """Whether the polar body is truly still in the cell. It is for judging a controller, not for steering."""
        return self._drawn_out < REMOVED_FRACTION

    def turn(self, degrees_per_second: float) -> None:
        """Rotate the cell within the focal plane, clockwise if positive."""
        self._turn_speed = np.radians(np.clip(degrees_per_second, -_MAX_TURN_SPEED, _MAX_TURN_SPEED))

    def tilt(self, degrees_per_second: float) -> None:
        """Rotate the cell out of the focal plane. The polar body passes through that plane every 180°."""
        self._tilt_speed = np.radians(np.clip(degrees_per_second, -_MAX_TURN_SPEED, _MAX_TURN_SPEED))

    def move_needle(self, y_um_per_second: float, x_um_per_second: float) -> None:
        """Move the injection pipette down and to the right, if positive."""
        speed = np.array([y_um_per_second, x_um_per_second]) / (self.pixel_size * self._setup.radius_px)
        self._needle_speed = speed.clip(-_MAX_NEEDLE_SPEED, _MAX_NEEDLE_SPEED)

    def aspirate(self, is_on: bool) -> None:
        """Switch the suction on or off. It draws in the polar body and the cytoplasm, if the tip is at them."""
        self._is_aspirating = is_on

    def __iter__(self) -> Iterator[tuple[Bytes, float]]:
        """Yield frames endlessly."""
        while True:
            time_s = self._frame * self._step_s
            self._frame += 1
            yield self._next_image(), time_s

    def _centre(self) -> Floats:
        """Return the cell's (y, x), at which its zona touches the holding pipette."""
        to_holder = sample_at_angle(self._setup.cell.zona_outer, np.array(np.pi - self._turn))
        return np.add(_HOLDER_MOUTH, (0, float(to_holder)))

    def _next_image(self) -> Bytes:
        self._turn += self._turn_speed * self._step_s
        self._tilt += self._tilt_speed * self._step_s
        self._tip = np.clip(self._tip + self._needle_speed * self._step_s, (0, _HOLDER_MOUTH[1]), _SHAPE)
        cell, radius = self._setup.cell, self._setup.radius_px
        (body,) = cell.bodies
        elevation = (self._tilt + np.pi / 2) % np.pi - np.pi / 2
        to_tip = self._tip - self._centre()
        dent = self._press_and_draw(to_tip, elevation)

        centre = (self._centre() + self._rng.normal(0, 0.003, 2)) * radius
        pose = Pose(centre, radius, self._turn, self._tilt, dent, float(angle_of(to_tip)))
        pose = replace(pose, drawn_out=self._drawn_out, flow=self._flow)
        state = RigState(pose, to_tip[1], self._body_in_needle, needle_offset=to_tip[0])
        tilted = replace(cell, bodies=(replace(body, elevation=elevation - self._tilt),))
        light, _ = replace(self._setup, cell=tilted).render(state)
        return self._camera.capture(light * np.exp(self._shading + self._rng.normal(0, 0.02)), self._rng)

    def _press_and_draw(self, to_tip: Floats, elevation: float) -> float:
        """Apply one frame's suction, and return the depth of the needle's dent."""
        cell = self._setup.cell
        (body,) = cell.bodies
        outward = unit_vector(body.angle + self._turn)
        beside = float(length_of(to_tip - (to_tip @ outward) * outward))
        is_in_line = beside < body.half_width and to_tip @ outward > 0 and abs(elevation) < _MAX_ELEVATION
        membrane = float(sample_at_angle(cell.membrane, angle_of(to_tip) - self._turn))
        gap = float(length_of(to_tip)) - (body.distance + body.half_height if is_in_line else membrane)
        if self._is_aspirating and gap < _SUCTION_REACH:
            self._flow = min(self._flow + _FLOW_PER_SECOND * self._step_s, _MAX_FLOW)
            if is_in_line:
                self._drawn_out = min(self._drawn_out + self._step_s / _SECONDS_TO_DRAW_OUT, 1.0)
        if self._is_aspirating and self._drawn_out:
            self._body_in_needle += _PLUG_SPEED * self._step_s
        return float(np.clip(-gap / 2, 0, _MAX_DENT))
