"""Turn the per-frame observations of one cell into debounced events."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from napari_gametes.core.cells import BORDER, SCORED, SMALL, UNRESOLVED
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.tracking.removal import REMOVED, UNCLEAR

EventName = Literal["appeared", "in_position", "left_position", "hidden", "disappeared", "cell_lost", "cell_found"]
State = Literal["searching", "visible", "in_position", "hidden", "disappeared"]

CELL_LOST = "cell lost"
"""One of the reasons why a body is hidden."""

_OBSTACLES = {SCORED: "", BORDER: "cut by the border", SMALL: "too small", UNRESOLVED: "too small"}  # by status
_NOT_ONE_CELL = "not one whole cell"  # for any other status

USUAL_STEP_S = 1 / 30
"""The time between two frames that is assumed if it is not known."""

ROUNDING_S = 1e-4
"""By how much a sum of frame times may fall short of a duration and still count as it."""

# All set by hand, and checked by benchmarks/simulated_tracking.py.
_MIN_FRAMES = 2  # however slowly they come, one frame confirms nothing
_LONGER_IF_REMOVABLE = 5 / 3  # times the seconds to hide, while a removal is still possible
_LEAVING_TOLERANCE = 1.5  # times the tolerance, so that a body at the limit does not enter and leave repeatedly

_DEGREES_PER_HOUR = 30


@dataclass(frozen=True)
class FrameTime:
    """A frame's number and, where known, its seconds since the first frame and its ISO 8601 time by the wall clock.

    `step_s` is the time since the last frame that was analysed.
    """

    frame: int
    time_s: float | None
    timestamp: str | None = None
    step_s: float = USUAL_STEP_S


@dataclass(frozen=True)
class Target:
    """The hour on the `clock` to which a polar body is to be brought, within a `tolerance` in degrees."""

    clock: float
    tolerance: float

    @property
    def angle(self) -> float:
        """The target's direction, in radians clockwise from 3 o'clock."""
        return math.radians((self.clock - 3) * _DEGREES_PER_HOUR)


@dataclass(frozen=True)
class Event:
    """A change in a cell or its polar body.

    Attributes
    ----------
    frame : int
        The frame in which the change began.
    confirmed_frame : int
        The frame in which it had lasted long enough to be reported.
    time_s : float or None
        The time of `frame`, in seconds.
    label : int
        The cell's label.
    event : str
        The kind of change, such as `appeared`.
    reason : str or None
        Why the polar body is hidden, for a `hidden` event.
    timestamp : str or None
        The wall-clock time of `frame`, if it came from a live run.
    """

    frame: int
    confirmed_frame: int
    time_s: float | None
    label: int
    event: EventName
    reason: str | None = None
    timestamp: str | None = None


@dataclass(frozen=True)
class Observation:
    """One cell as observed in one frame. Events depend only on these, so they can be recomputed. All fields are stored.

    Attributes
    ----------
    turn_deg : float or None
        The turn that would bring the polar body to the target, positive clockwise. None if no body was detected.
    obstacle : str
        Why the cell could not be searched for a polar body, such as `CELL_LOST`.
    fate : str
        The removal outcome of a body that is no longer detected: one of the `FATES`.
    may_be_removed : bool
        Whether a later frame may still show that the body was removed.
    is_aspirating : bool
        Whether the controller says that it aspirates.
    removed : float or None
        The fraction of the cytoplasm that has gone since it first said so.
    """

    turn_deg: float | None = None
    obstacle: str = ""
    fate: str = UNCLEAR
    may_be_removed: bool = False
    is_aspirating: bool = False
    removed: float | None = None


class _Streak:
    """Counts the consecutive frames in which a condition holds, and their time."""

    def __init__(self) -> None:
        self.length = 0
        self.start = FrameTime(0, None)
        self._seconds = 0.0

    def update(self, holds: bool, moment: FrameTime) -> None:
        """Count one more frame, or start again."""
        if not holds:
            self.length = 0
            return
        if self.length == 0:
            self.start, self._seconds = moment, 0.0
        self.length += 1
        self._seconds += moment.step_s

    def lasts(self, seconds: float) -> bool:
        """Test whether the condition has held for this long."""
        return self.length >= _MIN_FRAMES and self._seconds > seconds - ROUNDING_S


class EventDetector:
    """Detects the events of the cell with one `label` and of its polar body."""

    def __init__(self, label: int, settings: OocyteSettings) -> None:
        self._label = label
        self._confirm_s, self._hide_s = settings.confirm_seconds, settings.hide_seconds
        self._reason = ""
        self._target: Target | None = None
        self._state: Literal["appeared", "hidden", "disappeared"] | None = None
        self._in_position = False
        self._seen = _Streak()
        self._unseen = _Streak()
        self._near_target = _Streak()
        self._off_target = _Streak()
        self._whole = _Streak()
        self._in_view = _Streak()
        self._missing = _Streak()
        self._was_whole = False
        self._is_lost = False
        self._observation = Observation()

    @property
    def state(self) -> State:
        """The state that follows from the events so far."""
        if self._state == "appeared":
            return "in_position" if self._in_position else "visible"
        return self._state or "searching"

    @property
    def reason(self) -> str:
        """Why the body is hidden now. Empty in any other state."""
        return self._reason if self._state == "hidden" else ""

    @property
    def observation(self) -> Observation:
        """The latest observation."""
        return self._observation

    @property
    def is_lost(self) -> bool:
        """Whether `cell_lost` was reported, and no `cell_found` since."""
        return self._is_lost

    def update(self, moment: FrameTime, observation: Observation, target: Target) -> list[Event]:
        """Process the next frame's observation, and return the events that it confirms."""
        has_new_target = target != self._target
        if has_new_target:
            self._near_target = _Streak()
            self._off_target = _Streak()
        self._target = target
        self._observation = observation
        turn = observation.turn_deg
        if turn is None:
            self._reason = observation.obstacle or observation.fate
        elif self._reason == UNCLEAR:  # a body that shows again keeps any other reason until it has `appeared`
            self._reason = ""
        self._seen.update(turn is not None, moment)
        self._unseen.update(turn is None, moment)
        self._near_target.update(turn is not None and abs(turn) <= target.tolerance, moment)
        self._off_target.update(turn is not None and abs(turn) > _LEAVING_TOLERANCE * target.tolerance, moment)
        events = self._cell_events(moment) + self._leaving_events(moment, has_new_target)
        return events + (self._missing_body_events(moment) if turn is None else self._visible_body_events(moment))

    def _cell_events(self, moment: FrameTime) -> list[Event]:
        """Report a cell that is lost or found again, unless it was only ever seen in part or briefly."""
        obstacle = self._observation.obstacle
        self._whole.update(not obstacle, moment)
        self._missing.update(obstacle == CELL_LOST, moment)
        self._in_view.update(obstacle != CELL_LOST, moment)
        self._was_whole |= self._whole.lasts(self._confirm_s)
        if self._was_whole and not self._is_lost and self._missing.lasts(self._hide_s):
            self._is_lost = True
            return [self._event("cell_lost", self._missing.start, moment)]
        if self._is_lost and self._in_view.lasts(self._confirm_s):
            self._is_lost = False
            return [self._event("cell_found", self._in_view.start, moment)]
        return []

    def _leaving_events(self, moment: FrameTime, has_new_target: bool) -> list[Event]:
        """Report a body that has left the target. A new target invalidates the old position at once."""
        is_invalidated = has_new_target and self._near_target.length == 0
        if not self._in_position or not (is_invalidated or self._off_target.lasts(self._confirm_s)):
            return []
        self._in_position = False
        return [self._event("left_position", moment if is_invalidated else self._off_target.start, moment)]

    def _visible_body_events(self, moment: FrameTime) -> list[Event]:
        """Report a body that has appeared, or has reached the target."""
        events = []
        if self._seen.lasts(self._confirm_s) and self._state != "appeared":
            self._state = "appeared"
            events.append(self._event("appeared", self._seen.start, moment))
        if self._near_target.lasts(self._confirm_s) and not self._in_position:
            self._in_position = True
            events.append(self._event("in_position", self._near_target.start, moment))
        return events

    def _missing_body_events(self, moment: FrameTime) -> list[Event]:
        """Report a body that was removed, or has been out of sight for long enough."""
        if self._state in ("appeared", "hidden") and self._observation.fate == REMOVED:
            return [self._end_event("disappeared", moment)]
        seconds = self._hide_s * (_LONGER_IF_REMOVABLE if self._observation.may_be_removed else 1)
        if self._state == "appeared" and self._unseen.lasts(seconds):
            return [self._end_event("hidden", moment)]
        return []

    def _end_event(self, name: Literal["hidden", "disappeared"], moment: FrameTime) -> Event:
        """Make the event for a body that is no longer visible, with the reason."""
        self._state = name
        self._in_position = False
        return replace(self._event(name, self._unseen.start, moment), reason=self.reason or None)

    def _event(self, name: EventName, start: FrameTime, moment: FrameTime) -> Event:
        """Date an event from the start of the run of frames that confirmed it."""
        return Event(start.frame, moment.frame, start.time_s, self._label, name, timestamp=start.timestamp)


def obstacle_for_status(status: str) -> str:
    """Return why a cell of this status cannot be searched for a polar body, or an empty string if it can."""
    return _OBSTACLES.get(status, _NOT_ONE_CELL)


def turn_to(clock: float, target: float) -> float:
    """Return the shortest turn in degrees from one clock hour to another, positive clockwise."""
    turn = (target - clock) * _DEGREES_PER_HOUR
    shortest = (turn + 180) % 360 - 180
    return round(float(shortest), 1)
