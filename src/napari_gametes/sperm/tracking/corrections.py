"""The user's corrections to tracks. Each refers to a position in a frame, so it still applies after retracking."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_gametes.core.cells import REJECTED
from napari_gametes.core.corrections import CONFIRMED, Correction, Kind
from napari_gametes.core.errors import InputError
from napari_gametes.sperm.tracking.identify import SpermEvidence
from napari_gametes.sperm.tracking.timeline import NONE, Timeline
from napari_gametes.sperm.tracking.track import Track
from napari_gametes.sperm.tracking.video import TrackedVideo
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


class TrackEditor:
    """Creates the corrections to the tracks of a `file`. Their frames, and those in messages, are the stored ones."""

    def __init__(self, file: str, timeline: Timeline) -> None:
        self._file = file
        self._timeline = timeline

    def label(self, labelled: LabelledTrack, is_sperm: bool) -> Correction:
        """Confirm or reject a whole track as a sperm."""
        return replace(self._at_middle("label", labelled.track), value=CONFIRMED if is_sperm else REJECTED)

    def cut(self, labelled: LabelledTrack, stored_frame: int) -> Correction:
        """Split a track, so that its second part starts at a stored frame."""
        track = labelled.track
        frame = self._timeline.frame_near(stored_frame)
        if not track.start < frame < track.stop:
            first, last = self._timeline.stored_span(track.start, track.stop)
            raise InputError(
                f"Track {labelled.number} runs from frame {first} to {last}. "
                "Move the slider to the first frame in which it is wrong, and cut there."
            )
        return Correction("cut", self._file, stored_frame, *track.centre_in(frame).tolist())

    def join(self, one: LabelledTrack, other: LabelledTrack) -> Correction:
        """Join two tracks of the same cell."""
        earlier, later = sorted([one.track, other.track], key=lambda track: track.start)
        if later.start < earlier.stop:
            raise InputError(
                f"Tracks {one.number} and {other.number} are both in frame {self._timeline.stored_near(later.start)}, "
                "so they are not of one cell. Cut off the part that is wrong first."
            )
        later_point = self._at_middle("join", later)
        return replace(self._at_middle("join", earlier), other=(later_point.frame, later_point.y, later_point.x))

    def _at_middle(self, kind: Kind, track: Track) -> Correction:
        """Create a correction at the middle of a track, which is the point least likely to change on retracking."""
        shown_in = self._timeline.stored_frames(track.start, track.stop).tolist()
        stored_frame = shown_in[len(shown_in) // 2] if shown_in else self._timeline.stored_near(track.start)
        y, x = track.centre_in(self._timeline.frame_near(stored_frame)).tolist()
        return Correction(kind, self._file, stored_frame, y, x)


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

    def __init__(self, tracks: Sequence[LabelledTrack], video: TrackedVideo) -> None:
        self._first = _State(
            0, {each.number: each for each in tracks}, max((each.number for each in tracks), default=0)
        )
        self._reach = _MAX_DISTANCE * video.head_length
        self._timeline = video.timeline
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
        frame = self._timeline.frame_near(correction.frame)
        target = self._track_at(tracks.values(), correction.frame, correction.y, correction.x)
        is_matched = target is not None
        if target is not None and correction.kind == "label":
            tracks[target.number] = replace(target, label=correction.value)
        elif target is not None and correction.kind == "cut" and frame > target.track.start:
            last_number += 1
            before = target.track.between(0, frame)
            after = target.track.between(frame, target.track.stop)
            tracks[target.number] = replace(target, track=before, is_redrawn=True)
            tracks[last_number] = replace(target, number=last_number, track=after, is_redrawn=True)
        elif target is not None and correction.kind == "join":
            later = self._track_at(tracks.values(), *correction.other)
            if later is not None and later.track.start >= target.track.stop:
                del tracks[later.number]
                tracks[target.number] = _joined(target, later)
            else:
                is_matched = later is target  # a newer tracker may already have joined them
        return _State(state.count + 1, tracks, last_number, state.unplaced + (() if is_matched else (correction,)))

    def _track_at(self, tracks: Iterable[LabelledTrack], stored_frame: float, *place: float) -> LabelledTrack | None:
        if stored_frame >= len(self._timeline.shown) or (frame := self._timeline.shown[int(stored_frame)]) == NONE:
            return None
        return nearest_track(tracks, frame, place, self._reach)


def nearest_track(
    tracks: Iterable[LabelledTrack], frame: int, place: Sequence[float], reach: float
) -> LabelledTrack | None:
    """Return the track nearest to a (y, x) point in a frame, or None if there is none within `reach` pixels."""
    present = [labelled for labelled in tracks if labelled.track.start <= frame < labelled.track.stop]
    if not present:
        return None
    distances = length_of(np.array([labelled.track.centre_in(frame) for labelled in present]) - place)
    return present[distances.argmin()] if distances.min() <= reach else None


def _joined(earlier: LabelledTrack, later: LabelledTrack) -> LabelledTrack:
    """Join two tracks into one, which counts as a sperm if either does."""
    preferred = max(earlier, later, key=lambda labelled: labelled.is_sperm)
    return replace(
        preferred, number=earlier.number, track=Track.concatenate([earlier.track, later.track]), is_redrawn=True
    )
