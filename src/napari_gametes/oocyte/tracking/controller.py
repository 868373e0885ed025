"""An example controller, which performs the paper's three steps of an enucleation from the live stream alone.

It finds the polar body, turns it to the needle, and aspirates it. The speeds and limits suit the `SimulatedRig`.
"""

import cmath
import math
from collections.abc import Callable, Generator
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from napari_gametes.core.columns import Row
from napari_gametes.oocyte.pipettes import INJECTION
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.simulate.rig import SimulatedRig
from napari_gametes.oocyte.tracking.control import TrackControl
from napari_gametes.oocyte.tracking.live import LiveResult, track_live

_SWEEP_SPEED = 100  # degrees per second
_FASTEST_TURN = 180
_GAIN = 5  # per second: the speed for an error of 1
_ASIDE = 70  # degrees
_IN_PLANE = 3  # degrees
_AT_THE_BODY_UM = 2
_CREEPING_SPEED = 25  # µm per second
_WITHDRAWAL_SPEED = 150  # µm per second
_WITHDRAWAL_S = 0.5
_PATIENCE_S = 3  # for any one movement
_LONGEST_ASPIRATION_S = 1.5
_FLOWING_PERCENT = 2  # of the cytoplasm; once this much has gone, the tip is surely at the cell
_MAX_REMOVED_PERCENT = 20
_ATTEMPTS = 5
_LONGEST_REHEARSAL_S = 60


@dataclass(frozen=True)
class _View:
    """What one frame says of the `cell` and the `needle`, as rows of their tables, and its time in seconds."""

    cell: Row
    needle: Row | None
    time_s: float


_Step = Generator[None, _View, bool]  # each `yield` waits for the next frame; the result says whether it worked


class ExampleController:
    """Steers a rig. Pass it to `track_live` as the callback, with its `control`, and with a pixel size.

    Parameters
    ----------
    rig : SimulatedRig
        Or your own object with the methods `turn`, `tilt`, `move_needle` and `aspirate`.

    Attributes
    ----------
    control : TrackControl
    step : str
        What it is doing, in words.
    has_ended, has_succeeded : bool
        Whether it has stopped, and whether the polar body is out: it was seen to go, or is not found after aspiration.
    """

    def __init__(self, rig: SimulatedRig) -> None:
        self.control = TrackControl()
        self.step = "Waiting for a cell"
        self.has_ended = self.has_succeeded = False
        self._rig = rig
        self._has_aspirated = False
        self._aspirate(False)
        self._plan = self._enucleate()
        next(self._plan)

    def __call__(self, result: LiveResult) -> None:
        """Act on one frame. Without a cell in view, everything stands still."""
        self._stand_still()
        cells = result.tracked.cell_rows()
        needles = [row for row in result.tracked.pipette_rows() if row["kind"] == INJECTION]
        if cells and not self.has_ended:
            try:
                self._plan.send(_View(cells[0], needles[0] if needles else None, result.tracked.time_s or 0))
            except StopIteration as end:
                self.has_ended, self.has_succeeded = True, end.value
                self.step = "The polar body is removed" if end.value else "Given up: no removal was seen"
        elif not cells:
            self._aspirate(False)

    def _enucleate(self) -> _Step:
        for _ in range(_ATTEMPTS):
            is_found = yield from self._find()
            if self._has_aspirated and not is_found:  # the removal was not seen, but the body is nowhere now
                return True
            if is_found and (yield from self._position()) and (yield from self._remove()):
                return True
            yield from self._turn_aside()
        return False

    def _turn_aside(self) -> Generator[None, _View, None]:
        """Turn the cell before another attempt, since the holding pipette may have hidden the polar body."""
        start = view = yield
        while view.time_s < start.time_s + _ASIDE / _SWEEP_SPEED:
            self._rig.turn(_SWEEP_SPEED)
            view = yield

    def _find(self) -> _Step:
        """Tilt the cell through half a turn, and then to the middle of where the polar body showed."""
        self.step = "1. Finding the polar body"
        tilt, speed, sightings = 0.0, 0.0, 0j
        goal = None
        view = yield
        while goal is None or abs(goal - tilt) > _IN_PLANE:
            speed = _SWEEP_SPEED if goal is None else _limited(2 * _GAIN * (goal - tilt))
            self._rig.tilt(speed)
            before, view = view, (yield)
            tilt += speed * (view.time_s - before.time_s)
            if goal is None and view.cell["polar_body"]:
                sightings += cmath.rect(view.cell["score"], math.radians(2 * tilt))
            if goal is None and tilt >= 180:
                goal = 180 + math.degrees(cmath.phase(sightings)) / 2
        return sightings != 0

    def _position(self) -> _Step:
        """Turn the cell within the plane until the polar body faces the needle."""
        self.step = "2. Turning it to the needle"
        start = view = yield
        remaining = 0.0  # degrees, which are counted down while the polar body does not show
        while view.time_s < start.time_s + _PATIENCE_S:
            if view.cell["polar_body"]:
                remaining = view.cell["turn_deg"]
                if view.cell["state"] == "in_position" and abs(remaining) < _IN_PLANE:
                    return True
            speed = _limited(_GAIN * remaining)
            self._rig.turn(speed)
            before, view = view, (yield)
            remaining -= speed * (view.time_s - before.time_s)
        return False

    def _remove(self) -> _Step:
        """Bring the tip to the polar body's outer side, aspirate until it has disappeared, and withdraw."""
        self.step = "3. Aspirating it"
        start = view = yield
        goal, deadline = None, start.time_s + _PATIENCE_S
        is_aspirating = False
        while view.time_s < deadline and not view.cell["removed_percent"] > _MAX_REMOVED_PERCENT:
            cell = view.cell
            if cell["state"] == "disappeared":
                break
            if cell["polar_body"] and not is_aspirating:
                pixel_size = cell["x_um"] / cell["x"]
                goal = cell["polar_body_y_um"], cell["polar_body_right"] * pixel_size
            if is_aspirating:  # the tip is hard to place against the polar body, so it feels its way
                has_arrived = not cell["polar_body"] and cell["removed_percent"] > _FLOWING_PERCENT
                self._rig.move_needle(0, 0 if has_arrived else -_CREEPING_SPEED)
            elif goal and view.needle:
                down, right = goal[0] - view.needle["tip_y_um"], goal[1] - view.needle["tip_x_um"]
                self._rig.move_needle(2 * _GAIN * down, _GAIN * min(right, 0))
                if right > -_AT_THE_BODY_UM and abs(down) < 2 * _AT_THE_BODY_UM:
                    is_aspirating, deadline = True, view.time_s + _LONGEST_ASPIRATION_S
                    self._aspirate(True)
            elif goal:  # the needle is not in view yet
                self._rig.move_needle(0, -_CREEPING_SPEED)
            view = yield
        self._aspirate(False)
        self._has_aspirated |= is_aspirating
        stopped = view
        while view.time_s < stopped.time_s + _WITHDRAWAL_S:
            self._rig.move_needle(0, _WITHDRAWAL_SPEED)
            view = yield
        return is_aspirating and view.cell["state"] == "disappeared"

    def _aspirate(self, is_on: bool) -> None:
        self._rig.aspirate(is_on)
        self.control.set_aspirating(is_on)

    def _stand_still(self) -> None:
        self._rig.turn(0)
        self._rig.tilt(0)
        self._rig.move_needle(0, 0)


def _limited(speed: float) -> float:
    return min(max(speed, -_FASTEST_TURN), _FASTEST_TURN)


def rehearse(
    rig: SimulatedRig,
    watch: Callable[[LiveResult, ExampleController], object] | None = None,
    *,
    settings: OocyteSettings | None = None,
    **options: Any,
) -> bool:
    """Let the example controller enucleate the oocyte on a simulated rig, and return whether it saw the removal.

    Parameters
    ----------
    rig : SimulatedRig
    watch : callable, optional
        Called after each frame, with its result and the controller.
    settings : OocyteSettings, optional
        The rig supplies the pixel size, the times and the target.
    **options
        `model`, `stop` and `record`, as for `track_live`.

    Examples
    --------
    >>> from napari_gametes import SimulatedRig, rehearse
    >>> rig = SimulatedRig(seed=1)
    >>> rehearse(rig), rig.has_polar_body
    (True, False)
    """
    controller = ExampleController(rig)

    def steer(result: LiveResult) -> None:
        controller(result)
        if watch:
            watch(result, controller)

    of_the_rig = {"pixel_size": rig.pixel_size, "frame_rate": None, "target_clock": 3.0, "diameter": None}
    settings = (settings or OocyteSettings()).replaced(**of_the_rig)
    frames = takewhile(lambda frame: not controller.has_ended and frame[1] < _LONGEST_REHEARSAL_S, rig)
    track_live(frames, steer, settings=settings, control=controller.control, **options)
    return controller.has_succeeded
