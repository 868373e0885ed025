"""The user's corrections to tracks. Each refers to a position in a frame, so it still applies after retracking."""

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
_MAX_DISTANCE = 0.5  # in head lengths, between a correction and its track; set by hand


@dataclass(frozen=True, eq=False)
class LabelledTrack:
    """A track with its classification as a sperm or another object.

    Attributes
    ----------
    number : int
        The track's number in the tables.
    track : Track
        Its positions.
    probability : float
        The predicted probability that it is a sperm.
    evidence : SpermEvidence
        The features behind that prediction.
    label : str
        The user's label: `CONFIRMED`, `REJECTED` or empty.
    is_redrawn : bool
        Whether the user cut or joined it.
    """

    number: int
    track: Track
    probability: float
    evidence: SpermEvidence
    label: str = ""
    is_redrawn: bool = False

    @property
    def is_sperm(self) -> bool:
        """Whether it counts as a sperm. The user's label overrides the prediction."""
        return self.label == CONFIRMED if self.label else self.probability > 0.5

    @property
    def is_reviewed(self) -> bool:
        """Whether the user has corrected it in any way."""
        return bool(self.label) or self.is_redrawn


def label_correction(file: str, labelled: LabelledTrack, is_sperm: bool) -> Correction:
    """Create the correction that confirms or rejects a whole track as a sperm."""
    return replace(_correction_at("label", file, labelled.track), value=CONFIRMED if is_sperm else REJECTED)


def cut_correction(file: str, labelled: LabelledTrack, frame: int) -> Correction:
    """Create the correction that splits a track, so that its second part starts at `frame`."""
    track = labelled.track
    if not track.start < frame < track.stop:
        raise InputError(
            f"Track {labelled.number} runs from frame {track.start} to {track.stop - 1}. "
            "Move the slider to the first frame in which it is wrong, and cut there."
        )
    return _correction_at("cut", file, track.between(frame, frame + 1))


def join_correction(file: str, one: LabelledTrack, other: LabelledTrack) -> Correction:
    """Create the correction that joins two tracks of the same cell."""
    earlier, later = sorted([one.track, other.track], key=lambda track: track.start)
    if later.start < earlier.stop:
        raise InputError(
            f"Tracks {one.number} and {other.number} are both in frame {later.start}, so they are not of one cell. "
            "Cut off the part that is wrong first."
        )
    later_point = _correction_at("join", file, later)
    return replace(_correction_at("join", file, earlier), other=(later_point.frame, later_point.y, later_point.x))


@dataclass(frozen=True)
class _State:
    """The `tracks` by number after the first `count` corrections, and those corrections that matched no track."""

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
        self._reach = _MAX_DISTANCE * head_length
        self._applied: list[Correction] = []
        self._states: deque[_State] = deque(maxlen=_REMEMBERED_STATES)

    def apply(self, corrections: Iterable[Correction]) -> tuple[list[LabelledTrack], list[Correction]]:
        """Return the corrected tracks, and the corrections that match none."""
        ordered = sorted(corrections, key=lambda each: each.number)
        while self._states and self._applied[: self._states[-1].count] != ordered[: self._states[-1].count]:
            self._states.pop()
        state = self._states[-1] if self._states else self._first
        for correction in ordered[state.count :]:
            state = self._apply_one(state, correction)
            self._states.append(state)
        self._applied = ordered
        return list(state.tracks.values()), list(state.unplaced)

    def _apply_one(self, state: _State, correction: Correction) -> _State:
        tracks = dict(state.tracks)
        last_number = state.last_number
        target = nearest_track(tracks.values(), correction.frame, (correction.y, correction.x), self._reach)
        is_matched = target is not None
        if target is not None and correction.kind == "label":
            tracks[target.number] = replace(target, label=correction.value)
        elif target is not None and correction.kind == "cut" and correction.frame > target.track.start:
            last_number += 1
            before = target.track.between(0, correction.frame)
            after = target.track.between(correction.frame, target.track.stop)
            tracks[target.number] = replace(target, track=before, is_redrawn=True)
            tracks[last_number] = replace(target, number=last_number, track=after, is_redrawn=True)
        elif target is not None and correction.kind == "join":
            frame, *place = correction.other
            later = nearest_track(tracks.values(), int(frame), place, self._reach)
            if later is not None and later.track.start >= target.track.stop:
                del tracks[later.number]
                tracks[target.number] = _joined(target, later)
            else:
                is_matched = later is target  # a newer tracker may already have joined them
        return _State(state.count + 1, tracks, last_number, state.unplaced + (() if is_matched else (correction,)))


def nearest_track(
    tracks: Iterable[LabelledTrack], frame: int, place: Sequence[float], reach: float
) -> LabelledTrack | None:
    """Return the track nearest to a (y, x) point in a frame, or None if there is none within `reach` pixels."""
    present = [labelled for labelled in tracks if labelled.track.start <= frame < labelled.track.stop]
    if not present:
        return None
    distances = length_of(np.array([labelled.track.centre_in(frame) for labelled in present]) - place)
    return present[distances.argmin()] if distances.min() <= reach else None


def _correction_at(kind: Kind, file: str, track: Track) -> Correction:
    """Create a correction at the middle of a track, which is the point least likely to change on retracking."""
    frame = track.start + len(track) // 2
    y, x = track.centre_in(frame).tolist()
    return Correction(kind, file, frame, y, x)


def _joined(earlier: LabelledTrack, later: LabelledTrack) -> LabelledTrack:
    """Join two tracks into one, which counts as a sperm if either does."""
    preferred = max(earlier, later, key=lambda labelled: labelled.is_sperm)
    return replace(
        preferred, number=earlier.number, track=Track.concatenate([earlier.track, later.track]), is_redrawn=True
    )
