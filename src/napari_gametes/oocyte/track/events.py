"""Turn what each frame shows of one cell into debounced events."""

from collections import deque
from dataclasses import dataclass
from typing import Literal

import numpy as np

from napari_gametes.oocyte.segment.ring import Ring
from napari_gametes.oocyte.track.removal import Glimpse, Place, held_still, place_is_empty
from napari_gametes.vision.arrays import Array

EventName = Literal["appeared", "in_position", "hidden", "disappeared"]
EVENT_COLUMNS = ("frame", "confirmed_frame", "time_s", "label", "event")
_TO_APPEAR, _TO_VANISH = 3, 6  # frames in a row
_TO_BE_EMPTY = 3
_COMPARED = 4  # frames on each side of a removal
_FADING = 3  # last frames with a body, in which it may already be on its way out
_MEMORY, _STEADY = 20, 10  # frames remembered, and how many of them must show the body surely
_LEAST_AREA = 0.007  # of the cytoplasm's
_SURE = 0.96  # the score of a body whose removal can be reported


@dataclass(frozen=True)
class Moment:
    frame: int
    time_s: float | None


@dataclass(frozen=True)
class Event:
    """The change began at `frame`, at `time_s`."""

    frame: int
    confirmed_frame: int
    time_s: float | None
    label: int
    event: EventName


@dataclass(frozen=True)
class Sighting:
    outline: Array
    score: float
    area_share: float
    turn_deg: float

    @property
    def is_sure(self) -> bool:
        """A bleb of the membrane can score well and then shrink away, but it is smaller than any polar body."""
        return self.score >= _SURE and self.area_share >= _LEAST_AREA


class _Run:
    """Counts the frames in a row in which something holds."""

    def __init__(self) -> None:
        self.length, self.start = 0, Moment(0, None)

    def update(self, holds: bool, moment: Moment) -> int:
        if holds and not self.length:
            self.start = moment
        self.length = self.length + 1 if holds else 0
        return self.length


class Watcher:
    """Follows one cell's polar body."""

    def __init__(self, label: int, tolerance: float) -> None:
        self._label, self._tolerance = label, tolerance
        self._state: EventName | None = None
        self._in_position = False
        self._seen, self._unseen, self._placed, self._empty = _Run(), _Run(), _Run(), _Run()
        self._history: deque[tuple[Glimpse, Sighting] | None] = deque(maxlen=_MEMORY)
        self._last_ring: Ring | None = None
        self._since: deque[Glimpse] = deque(maxlen=_COMPARED)
        self._before: tuple[list[Glimpse], Place] | None = None

    def update(self, moment: Moment, ring: Ring | None, body: Sighting | None) -> list[Event]:
        """`ring` is None while the cell is lost or cut by the border."""
        glimpse = Glimpse.of(ring) if ring else None
        changes: list[tuple[EventName, _Run]] = []
        if self._seen.update(body is not None, moment) >= _TO_APPEAR and self._state != "appeared":
            self._state = "appeared"
            changes.append(("appeared", self._seen))
        off = abs(body.turn_deg) if body else 0
        if (
            self._placed.update(body is not None and off <= self._tolerance, moment) >= _TO_APPEAR
            and not self._in_position
        ):
            self._in_position = True
            changes.append(("in_position", self._placed))
        self._in_position &= off <= 1.5 * self._tolerance
        if self._unseen.update(body is None, moment) == 1:
            self._before = self._last_plain_view() if self._state == "appeared" else None
            self._since.clear()
        self._history.append((glimpse, body) if body and glimpse else None)
        if body:
            self._last_ring, self._empty.length = ring, 0
        elif self._state in ("appeared", "hidden"):
            removed = self._empty.update(self._looks_removed(glimpse), moment) >= _TO_BE_EMPTY
            # While a removal is still possible, wait a little longer before calling the body hidden.
            patience = _TO_VANISH + 4 * bool(self._before)
            if removed or (self._state == "appeared" and self._unseen.length >= patience):
                self._state, self._in_position = "disappeared" if removed else "hidden", False
                self._history.clear()
                changes.append((self._state, self._unseen))
        return [Event(run.start.frame, moment.frame, run.start.time_s, self._label, name) for name, run in changes]

    def _last_plain_view(self) -> tuple[list[Glimpse], Place] | None:
        """The last frames before the body began to fade, and its place in them.

        Only a body that was seen surely and steadily counts: one that flickers may never have been there.
        """
        sure = [seen for seen in list(self._history)[:-_FADING] if seen and seen[1].is_sure]
        if len(sure) < _STEADY or not self._last_ring:
            return None
        return [glimpse for glimpse, _ in sure[-_COMPARED:]], Place.of(self._last_ring, sure[-1][1].outline)

    def _looks_removed(self, now: Glimpse | None) -> bool:
        """Once the cell has been lost, turned or blurred, nothing later can show a removal."""
        if not (self._before and now):
            self._before = None
            return False
        self._since.append(now)
        if len(self._since) < _COMPARED:
            return False
        glimpses, place = self._before
        if not held_still(glimpses, self._since):
            self._before = None
            return False
        return place_is_empty(glimpses, self._since, place)


def turn_to(clock: float, target: float) -> float:
    """The shortest turn in degrees from one hour to another, positive clockwise."""
    return float(np.round(((target - clock) * 30 + 180) % 360 - 180, 1))
