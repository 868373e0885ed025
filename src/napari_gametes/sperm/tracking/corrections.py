"""A person's corrections to tracks. Each names a place in a frame, so that it outlives tracking again."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_gametes.core.cells import REJECTED
from napari_gametes.core.corrections import CONFIRMED, Correction, Kind
from napari_gametes.core.errors import InputError
from napari_gametes.sperm.tracking.identify import SpermEvidence
from napari_gametes.sperm.tracking.track import Track
from napari_gametes.vision.geometry import length_of

_REMEMBERED_STATES = 32
_REACH = 0.5  # set by hand: head lengths, between a correction and the track that it is about


@dataclass(frozen=True, eq=False)
class LabelledTrack:
    """A track, and what it is taken for.

    Attributes
    ----------
    number : int
        As in the tables.
    track : Track
    probability : float
        That it is of a sperm, by the machine.
    evidence : SpermEvidence
        What that rests on.
    label : str
        What a person said: `CONFIRMED`, `REJECTED`, or nothing.
    is_redrawn : bool
        Whether a person cut or joined it.
    """

    number: int
    track: Track
    probability: float
    evidence: SpermEvidence
    label: str = ""
    is_redrawn: bool = False

    @property
    def is_sperm(self) -> bool:
        """Whether it counts."""
        return self.label == CONFIRMED if self.label else self.probability > 0.5

    @property
    def is_reviewed(self) -> bool:
        """Whether a person has corrected it in any way."""
        return bool(self.label) or self.is_redrawn


def label_correction(file: str, followed: LabelledTrack, is_sperm: bool) -> Correction:
    """Say that a whole track is of a sperm, or is not."""
    return replace(_about("label", file, followed.track), value=CONFIRMED if is_sperm else REJECTED)


def cut_correction(file: str, followed: LabelledTrack, frame: int) -> Correction:
    """Say that a track goes on as another object from a frame on."""
    track = followed.track
    if not track.start < frame < track.stop:
        raise InputError(
            f"Track {followed.number} runs from frame {track.start} to {track.stop - 1}. "
            "Move the slider to the first frame in which it is wrong, and cut there."
        )
    return _about("cut", file, track.between(frame, frame + 1))


def join_correction(file: str, one: LabelledTrack, other: LabelledTrack) -> Correction:
    """Say that two tracks are of one cell."""
    earlier, later = sorted([one.track, other.track], key=lambda track: track.start)
    if later.start < earlier.stop:
        raise InputError(
            f"Tracks {one.number} and {other.number} are both in frame {later.start}, so they are not of one cell. "
            "Cut off the part that is wrong first."
        )
    goal = _about("join", file, later)
    return replace(_about("join", file, earlier), other=(goal.frame, goal.y, goal.x))


@dataclass(frozen=True)
class _State:
    """The `tracks` by their numbers after the first `count` corrections, and those of them that were `unplaced`."""

    count: int
    tracks: dict[int, LabelledTrack]
    last_number: int
    unplaced: tuple[Correction, ...] = ()


class TrackCorrector:
    """Applies corrections to a video's automatic `tracks`.

    It remembers its last few states, so that one more correction, or an undo, does not replay all the earlier ones.
    """

    def __init__(self, tracks: Sequence[LabelledTrack], head_length: float) -> None:
        self._first = _State(
            0, {each.number: each for each in tracks}, max((each.number for each in tracks), default=0)
        )
        self._reach = _REACH * head_length
        self._applied: list[Correction] = []
        self._states: deque[_State] = deque(maxlen=_REMEMBERED_STATES)

    def apply(self, corrections: Iterable[Correction]) -> tuple[list[LabelledTrack], list[Correction]]:
        """Return the corrected tracks, and the corrections that match none."""
        ordered = sorted(corrections, key=lambda each: each.number)
        while self._states and self._applied[: self._states[-1].count] != ordered[: self._states[-1].count]:
            self._states.pop()
        state = self._states[-1] if self._states else self._first
        for correction in ordered[state.count :]:
            state = self._after(state, correction)
            self._states.append(state)
        self._applied = ordered
        return list(state.tracks.values()), list(state.unplaced)

    def _after(self, state: _State, correction: Correction) -> _State:
        tracks = dict(state.tracks)
        last_number = state.last_number
        meant = nearest(tracks.values(), correction.frame, (correction.y, correction.x), self._reach)
        is_placed = meant is not None
        if meant is not None and correction.kind == "label":
            tracks[meant.number] = replace(meant, label=correction.value)
        elif meant is not None and correction.kind == "cut" and correction.frame > meant.track.start:
            last_number += 1
            before = meant.track.between(0, correction.frame)
            after = meant.track.between(correction.frame, meant.track.stop)
            tracks[meant.number] = replace(meant, track=before, is_redrawn=True)
            tracks[last_number] = replace(meant, number=last_number, track=after, is_redrawn=True)
        elif meant is not None and correction.kind == "join":
            frame, *place = correction.other
            later = nearest(tracks.values(), int(frame), place, self._reach)
            if later is not None and later.track.start >= meant.track.stop:
                del tracks[later.number]
                tracks[meant.number] = _joined(meant, later)
            else:
                is_placed = later is meant  # a newer tracker may have joined them by itself
        return _State(state.count + 1, tracks, last_number, state.unplaced + (() if is_placed else (correction,)))


def nearest(tracks: Iterable[LabelledTrack], frame: int, place: Sequence[float], reach: float) -> LabelledTrack | None:
    """Find the track that is nearest to a (y, x) in a frame, within so many pixels."""
    present = [followed for followed in tracks if followed.track.start <= frame < followed.track.stop]
    if not present:
        return None
    distances = length_of(np.array([followed.track.centre_in(frame) for followed in present]) - place)
    return present[distances.argmin()] if distances.min() <= reach else None


def _about(kind: Kind, file: str, track: Track) -> Correction:
    """Name a track by its middle, where it is least likely to come out otherwise."""
    frame = track.start + len(track) // 2
    y, x = track.centre_in(frame).tolist()
    return Correction(kind, file, frame, y, x)


def _joined(earlier: LabelledTrack, later: LabelledTrack) -> LabelledTrack:
    """Make one track, which is of a sperm if either is."""
    surer = max(earlier, later, key=lambda followed: followed.is_sperm)
    return replace(surer, number=earlier.number, track=Track.concatenate([earlier.track, later.track]), is_redrawn=True)
