"""Turn what each frame shows of one cell into debounced events."""

from collections import deque
from dataclasses import dataclass, replace
from typing import Literal

from napari_gametes.oocyte.segment.ring import Ring
from napari_gametes.oocyte.track.removal import Glimpse, Place, held_still, place_is_empty
from napari_gametes.vision.arrays import Floats

EventName = Literal["appeared", "in_position", "left_position", "hidden", "disappeared", "cell_lost", "cell_found"]
State = Literal["searching", "visible", "in_position", "hidden", "disappeared"]

CELL_LOST = "cell lost"
UNCLEAR = "unclear"
"""Two of the reasons why a body is hidden."""

# All set by hand, and checked by benchmarks/simulated_tracking.py.
_FRAMES_TO_APPEAR = 3  # in a row with the body; also the frames in a row near the target, or away from it
_FRAMES_TO_LOSE = 6  # in a row without the cell
_FRAMES_TO_HIDE = 6  # in a row without the body
_FRAMES_TO_HIDE_IF_REMOVABLE = 10  # the same, while a removal is still possible
_FRAMES_TO_BE_EMPTY = 3  # in a row in which the body's place looks empty
_FRAMES_COMPARED = 4  # on each side of a removal
_FRAMES_FADING = 3  # the last with a body, in which it may already be on its way out
_FRAMES_REMEMBERED = 20
_FRAMES_SURE = 10  # how many of those must show the body surely, for its removal to be reported
_SURE_SCORE = 0.96
_LEAST_AREA_SHARE = 0.007  # of the cytoplasm's area; human polar bodies have 0.017 to 0.04
_LEAVING_TOLERANCE = 1.5  # times the tolerance, so that a body at its limit is not in position again and again

_DEGREES_AN_HOUR = 30


@dataclass(frozen=True)
class Moment:
    """A frame's number and, where known, its seconds since the first frame and its ISO 8601 time by the wall clock."""

    frame: int
    time_s: float | None
    timestamp: str | None = None


@dataclass(frozen=True)
class Event:
    """A change in a cell or its polar body.

    Attributes
    ----------
    frame : int
        Where the change began.
    confirmed_frame : int
        Where it had lasted long enough to be reported.
    time_s : float or None
        The time of `frame`.
    label : int
        The cell.
    event : str
        What happened.
    reason : str or None
        For `hidden`, why.
    timestamp : str or None
        The wall clock's time of `frame`, if that came from a live run.
    """

    frame: int
    confirmed_frame: int
    time_s: float | None
    label: int
    event: EventName
    reason: str | None = None
    timestamp: str | None = None


@dataclass(frozen=True)
class Sighting:
    """A polar body in one frame.

    Attributes
    ----------
    outline : (vertices, 2) float array
        As (y, x).
    score : float
        The classifier's probability.
    area_share : float
        Its area over the cytoplasm's.
    turn_deg : float
        The turn that would bring it to the target, positive clockwise.
    """

    outline: Floats
    score: float
    area_share: float
    turn_deg: float

    @property
    def is_sure(self) -> bool:
        """Whether it is no bleb, which can score well and then shrink away, but is smaller than any polar body."""
        return self.score >= _SURE_SCORE and self.area_share >= _LEAST_AREA_SHARE


class _Run:
    """The frames in a row in which something holds."""

    def __init__(self) -> None:
        self.length = 0
        self.start = Moment(0, None)

    def update(self, holds: bool, moment: Moment) -> None:
        """Count one more frame, or start again."""
        if not holds:
            self.length = 0
            return
        if self.length == 0:
            self.start = moment
        self.length += 1


@dataclass(frozen=True)
class _SureView:
    """A frame that showed the body beyond doubt, and the body's outline in it."""

    glimpse: Glimpse
    outline: Floats


class _RemovalCheck:
    """Compares the frames since a body was last seen with those before it began to fade."""

    def __init__(self, before: list[Glimpse], place: Place) -> None:
        self.is_ruled_out = False
        self.reason = UNCLEAR
        self._before = before
        self._place = place
        self._since: deque[Glimpse] = deque(maxlen=_FRAMES_COMPARED)
        self._empty = _Run()

    @property
    def is_confirmed(self) -> bool:
        """Whether the place has looked empty for long enough."""
        return self._empty.length >= _FRAMES_TO_BE_EMPTY

    def update(self, moment: Moment, glimpse: Glimpse | None) -> None:
        """Take one more frame. Once the cell has been lost, turned or blurred, nothing later can show a removal."""
        if glimpse is None:
            self.is_ruled_out = True
            return
        self._since.append(glimpse)
        if len(self._since) < _FRAMES_COMPARED:
            return
        if held_still(self._before, self._since):
            self._empty.update(place_is_empty(self._before, self._since, self._place), moment)
        else:
            self.is_ruled_out = True


class Watcher:
    """Follows one cell's polar body.

    Parameters
    ----------
    label : int
        The cell's, for its events.
    tolerance : float
        Degrees from the target within which the body is in position.
    """

    def __init__(self, label: int, tolerance: float) -> None:
        self._label = label
        self._tolerance = tolerance
        self._state: Literal["appeared", "hidden", "disappeared"] | None = None
        self._in_position = False
        self._seen = _Run()
        self._unseen = _Run()
        self._near_target = _Run()
        self._off_target = _Run()
        self._has_new_target = False
        self._whole = _Run()
        self._in_view = _Run()
        self._missing = _Run()
        self._was_whole = False
        self._is_lost = False
        self._obstacle = ""
        self._cause = UNCLEAR
        self._history: deque[_SureView | None] = deque(maxlen=_FRAMES_REMEMBERED)
        self._last_ring: Ring | None = None
        self._removal: _RemovalCheck | None = None

    @property
    def state(self) -> State:
        """What its events so far add up to."""
        if self._state == "appeared":
            return "in_position" if self._in_position else "visible"
        return self._state or "searching"

    @property
    def reason(self) -> str:
        """Why the body is hidden now. Empty in any other state."""
        return (self._obstacle or self._cause) if self._state == "hidden" else ""

    @property
    def is_lost(self) -> bool:
        """Whether `cell_lost` was reported, and no `cell_found` since."""
        return self._is_lost

    def retarget(self, tolerance: float) -> None:
        """Take note that the next frame's turn is to another target, or has another tolerance in degrees."""
        self._tolerance = tolerance
        self._near_target = _Run()
        self._off_target = _Run()
        self._has_new_target = True

    def update(self, moment: Moment, ring: Ring | None, body: Sighting | None, obstacle: str = "") -> list[Event]:
        """Take the next frame.

        Parameters
        ----------
        moment : Moment
            Which frame it is.
        ring : Ring or None
            The cell's surroundings. None while the cell is lost or cut by the border.
        body : Sighting or None
            Its polar body, if one is seen.
        obstacle : str
            Why there is no `ring`, such as `CELL_LOST`.

        Returns
        -------
        list of Event
            Those that this frame confirms.
        """
        is_near_target = body is not None and abs(body.turn_deg) <= self._tolerance
        self._near_target.update(is_near_target, moment)
        self._seen.update(body is not None, moment)
        self._unseen.update(body is None, moment)
        self._obstacle = obstacle
        events = self._about_the_cell(moment, ring) + self._about_leaving(moment, body)
        if body is not None:
            return events + self._with_body(moment, ring, body)

        if self._unseen.length == 1 and self._state != "hidden":
            self._cause = UNCLEAR
        earlier_check = self._removal if self._unseen.length > 1 else None  # this frame may end it
        events += self._without_body(moment, ring)
        if check := self._removal or earlier_check:
            self._cause = check.reason
        return [replace(event, reason=self.reason) if event.event == "hidden" else event for event in events]

    def _about_the_cell(self, moment: Moment, ring: Ring | None) -> list[Event]:
        """Report a cell that is lost, or is back. One that only ever showed in part, or for a moment, gets neither."""
        self._whole.update(ring is not None, moment)
        self._missing.update(self._obstacle == CELL_LOST, moment)
        self._in_view.update(self._obstacle != CELL_LOST, moment)
        self._was_whole |= self._whole.length >= _FRAMES_TO_APPEAR
        if self._was_whole and not self._is_lost and self._missing.length >= _FRAMES_TO_LOSE:
            self._is_lost = True
            return [self._event("cell_lost", self._missing, moment)]
        if self._is_lost and self._in_view.length >= _FRAMES_TO_APPEAR:
            self._is_lost = False
            return [self._event("cell_found", self._in_view, moment)]
        return []

    def _about_leaving(self, moment: Moment, body: Sighting | None) -> list[Event]:
        """Report a body that has left the target. After a new target there is no waiting: the old word is void."""
        if self._has_new_target:
            is_off_target = self._near_target.length == 0
            frames_to_leave = 1
        else:
            is_off_target = body is not None and abs(body.turn_deg) > _LEAVING_TOLERANCE * self._tolerance
            frames_to_leave = _FRAMES_TO_APPEAR
        self._has_new_target = False
        self._off_target.update(is_off_target, moment)
        if self._in_position and self._off_target.length >= frames_to_leave:
            self._in_position = False
            return [self._event("left_position", self._off_target, moment)]
        return []

    def _with_body(self, moment: Moment, ring: Ring | None, body: Sighting) -> list[Event]:
        """Report a body that has appeared, or has reached the target."""
        self._last_ring = ring
        if ring is not None and body.is_sure:
            self._history.append(_SureView(Glimpse.from_ring(ring), body.outline))
        else:
            self._history.append(None)

        events = []
        if self._seen.length >= _FRAMES_TO_APPEAR and self._state != "appeared":
            self._state = "appeared"
            events.append(self._event("appeared", self._seen, moment))
        if self._near_target.length >= _FRAMES_TO_APPEAR and not self._in_position:
            self._in_position = True
            events.append(self._event("in_position", self._near_target, moment))
        return events

    def _without_body(self, moment: Moment, ring: Ring | None) -> list[Event]:
        """Report a body that was taken out, or has been out of sight for long enough."""
        if self._unseen.length == 1:
            self._removal = self._start_removal_check()
        self._history.append(None)
        if self._state not in ("appeared", "hidden"):
            return []

        frames_to_hide = _FRAMES_TO_HIDE
        if self._removal is not None:
            glimpse = None if ring is None else Glimpse.from_ring(ring)
            self._removal.update(moment, glimpse)
            if self._removal.is_confirmed:
                return [self._end("disappeared", moment)]
            if self._removal.is_ruled_out:
                self._removal = None
            else:
                frames_to_hide = _FRAMES_TO_HIDE_IF_REMOVABLE
        if self._state == "appeared" and self._unseen.length >= frames_to_hide:
            return [self._end("hidden", moment)]
        return []

    def _start_removal_check(self) -> _RemovalCheck | None:
        """Start one only for a body that was seen surely and steadily: one that flickers may never have been there."""
        if self._state != "appeared" or self._last_ring is None:
            return None
        before_fading = list(self._history)[:-_FRAMES_FADING]
        views = [view for view in before_fading if view is not None]
        if len(views) < _FRAMES_SURE:
            return None
        glimpses = [view.glimpse for view in views[-_FRAMES_COMPARED:]]
        return _RemovalCheck(glimpses, Place.from_outline(self._last_ring, views[-1].outline))

    def _end(self, name: Literal["hidden", "disappeared"], moment: Moment) -> Event:
        """Forget the body, and say why."""
        self._state = name
        self._in_position = False
        self._history.clear()
        return self._event(name, self._unseen, moment)

    def _event(self, name: EventName, run: _Run, moment: Moment) -> Event:
        """Date an event from the start of the run that confirmed it."""
        start = run.start
        return Event(start.frame, moment.frame, start.time_s, self._label, name, timestamp=start.timestamp)


def turn_to(clock: float, target: float) -> float:
    """Give the shortest turn in degrees from one clock hour to another, positive clockwise."""
    turn = (target - clock) * _DEGREES_AN_HOUR
    shortest = (turn + 180) % 360 - 180
    return round(float(shortest), 1)
