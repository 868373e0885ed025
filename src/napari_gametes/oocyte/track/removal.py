"""Decide, frame by frame, whether a polar body that is no longer detected was removed."""

from collections import deque

from napari_gametes.oocyte.segment.ring import Ring
from napari_gametes.oocyte.track.fate import REMOVAL_OUTCOMES, REMOVED, TURNED_AWAY, UNCLEAR, Change, Snapshot
from napari_gametes.vision.arrays import Floats

# All set by hand, and checked by benchmarks/simulated_tracking.py.
_FRAMES_REMEMBERED = 20
_FRAMES_STEADY = 10  # of those, that must show the body: one that flickers may be a false detection
_FRAMES_FADING = 3  # the last frames with a body, in which it may already be leaving
_FRAMES_BEFORE = 3
_FRAMES_AFTER = 3
_FRAMES_AGREEING = 3  # consecutive frames that must agree on an outcome
_MIN_PROBABILITY = 0.75  # of that outcome, in each of those frames

_BodySnapshot = tuple[Snapshot, int]
"""A snapshot that shows the body, and the body's column in its ring."""


class RemovalDetector:
    """Compares the frames since one cell's polar body was last seen with those before it began to fade.

    Attributes
    ----------
    outcome : str
        `REMOVED` in the one frame that confirms a removal, and otherwise the likeliest of the other `REMOVAL_OUTCOMES`.
    """

    def __init__(self) -> None:
        self.outcome = UNCLEAR
        self._history: deque[_BodySnapshot | None] = deque(maxlen=_FRAMES_REMEMBERED)
        self._before: list[_BodySnapshot] = []
        self._after: deque[Snapshot] = deque(maxlen=_FRAMES_AFTER)
        self._predictions: deque[dict[str, float]] = deque(maxlen=_FRAMES_AGREEING)

    @property
    def may_be_removed(self) -> bool:
        """Whether a removal may still be confirmed.

        A cover or a blur may pass, but a turn or a lost cell leaves no evidence.
        """
        return bool(self._before)

    def update(self, ring: Ring | None, outline: Floats | None) -> None:
        """Process a frame, given the cell's ring and the body's (vertices, 2) outline, each None if not detected."""
        if self.outcome == REMOVED:
            self.outcome = UNCLEAR
        if ring is not None and outline is not None:
            self._history.append((Snapshot.from_ring(ring), ring.position_of(outline.mean(axis=0))[0]))
            self._before = []
            return
        if self._history and self._history[-1] is not None:
            self._start_comparing()
        self._history.append(None)
        if ring is None:
            self._stop_comparing()
        elif self.may_be_removed:
            self._compare(Snapshot.from_ring(ring))

    def _start_comparing(self) -> None:
        """Start comparing frames for a body that has just vanished, if it was detected steadily."""
        with_body = [entry for entry in self._history if entry is not None]
        self._before = with_body if len(with_body) >= _FRAMES_STEADY else []
        self._after.clear()
        self._predictions.clear()
        self.outcome = UNCLEAR

    def _compare(self, snapshot: Snapshot) -> None:
        self._after.append(snapshot)
        if len(self._after) < _FRAMES_AFTER:
            return
        unfaded = self._before[:-_FRAMES_FADING][-_FRAMES_BEFORE:]
        probabilities = Change.between(unfaded, self._before[-1], self._after).predict()
        self._predictions.append(probabilities)
        likeliest = max(REMOVAL_OUTCOMES, key=probabilities.__getitem__)
        self.outcome = UNCLEAR if likeliest == REMOVED and not self._is_confirmed(REMOVED) else likeliest
        if self._is_confirmed(REMOVED) or self._is_confirmed(TURNED_AWAY):
            self._stop_comparing()

    def _stop_comparing(self) -> None:
        self._before = []
        self._history.clear()

    def _is_confirmed(self, outcome: str) -> bool:
        return sum(prediction[outcome] > _MIN_PROBABILITY for prediction in self._predictions) == _FRAMES_AGREEING
