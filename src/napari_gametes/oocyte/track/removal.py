"""Decide, frame by frame, what has become of a polar body that is no longer seen."""

from collections import deque

from napari_gametes.oocyte.segment.ring import Ring
from napari_gametes.oocyte.track.fate import FATES, REMOVED, TURNED_AWAY, UNCLEAR, Change, Glimpse
from napari_gametes.vision.arrays import Floats

# All set by hand, and checked by benchmarks/simulated_tracking.py.
_FRAMES_REMEMBERED = 20
_FRAMES_STEADY = 10  # of those, that must show the body: one that flickers may never have been there
_FRAMES_FADING = 3  # the last with a body, in which it may already be on its way out
_FRAMES_BEFORE = 3
_FRAMES_AFTER = 3
_FRAMES_AGREEING = 3  # in a row, for a fate to be settled
_SURE = 0.75  # the probability of that fate in each

Sight = tuple[Glimpse, int]
"""A frame that showed the body, and the body's column in its ring."""


class RemovalJudge:
    """Compares the frames since one cell's polar body was last seen with those before it began to fade.

    Attributes
    ----------
    fate : str
        `REMOVED` in the one frame that settles that, and otherwise the likeliest of the other `FATES`.
    """

    def __init__(self) -> None:
        self.fate = UNCLEAR
        self._sights: deque[Sight | None] = deque(maxlen=_FRAMES_REMEMBERED)
        self._before: list[Sight] = []
        self._after: deque[Glimpse] = deque(maxlen=_FRAMES_AFTER)
        self._answers: deque[dict[str, float]] = deque(maxlen=_FRAMES_AGREEING)

    @property
    def is_open(self) -> bool:
        """Whether a removal may still show. A cover or a blur may pass, but a turn or a lost cell leaves no proof."""
        return bool(self._before)

    def update(self, ring: Ring | None, outline: Floats | None) -> None:
        """Take a frame: the cell's surroundings and the body's (vertices, 2) outline, as far as they were seen."""
        if self.fate == REMOVED:
            self.fate = UNCLEAR
        if ring is not None and outline is not None:
            self._sights.append((Glimpse.from_ring(ring), ring.position_of(outline.mean(axis=0))[0]))
            self._before = []
            return
        if self._sights and self._sights[-1] is not None:
            self._begin()
        self._sights.append(None)
        if ring is None:
            self._close()
        elif self.is_open:
            self._compare(Glimpse.from_ring(ring))

    def _begin(self) -> None:
        """Ask what became of a body that has just gone, if it was seen steadily."""
        sights = [sight for sight in self._sights if sight is not None]
        self._before = sights if len(sights) >= _FRAMES_STEADY else []
        self._after.clear()
        self._answers.clear()
        self.fate = UNCLEAR

    def _compare(self, glimpse: Glimpse) -> None:
        self._after.append(glimpse)
        if len(self._after) < _FRAMES_AFTER:
            return
        unfaded = self._before[:-_FRAMES_FADING][-_FRAMES_BEFORE:]
        fates = Change.between(unfaded, self._before[-1], self._after).fates()
        self._answers.append(fates)
        likeliest = max(FATES, key=fates.__getitem__)
        self.fate = UNCLEAR if likeliest == REMOVED and not self._is_settled(REMOVED) else likeliest
        if self._is_settled(REMOVED) or self._is_settled(TURNED_AWAY):
            self._close()

    def _close(self) -> None:
        self._before = []
        self._sights.clear()

    def _is_settled(self, fate: str) -> bool:
        return len(self._answers) == _FRAMES_AGREEING and all(answer[fate] > _SURE for answer in self._answers)
