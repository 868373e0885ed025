"""A person's corrections to tracks. Each names a place in a frame, so that it outlives tracking again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_gametes.core.cells import REJECTED
from napari_gametes.core.corrections import CONFIRMED, Correction, Kind
from napari_gametes.core.errors import InputError
from napari_gametes.sperm.track.identify import Signs
from napari_gametes.sperm.track.track import Track
from napari_gametes.vision.geometry import length_of

_REACH = 0.5  # set by hand: head lengths, between a correction and the track that it is about


@dataclass(frozen=True, eq=False)
class Followed:
    """A track, and what it is taken for.

    Attributes
    ----------
    number : int
        As in the tables.
    track : Track
    probability : float
        That it is of a sperm, by the machine.
    signs : Signs
        What that rests on.
    label : str
        What a person said: `CONFIRMED`, `REJECTED`, or nothing.
    is_redrawn : bool
        Whether a person cut or joined it.
    """

    number: int
    track: Track
    probability: float
    signs: Signs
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


def label_correction(file: str, followed: Followed, is_sperm: bool) -> Correction:
    """Say that a whole track is of a sperm, or is not."""
    return replace(_about("label", file, followed.track), value=CONFIRMED if is_sperm else REJECTED)


def cut_correction(file: str, followed: Followed, frame: int) -> Correction:
    """Say that a track goes on as another object from a frame on."""
    track = followed.track
    if not track.start < frame < track.stop:
        raise InputError(
            f"Track {followed.number} runs from frame {track.start} to {track.stop - 1}. "
            "Move the slider to the first frame in which it is wrong, and cut there."
        )
    return _about("cut", file, track.between(frame, frame + 1))


def join_correction(file: str, one: Followed, other: Followed) -> Correction:
    """Say that two tracks are of one cell."""
    earlier, later = sorted([one.track, other.track], key=lambda track: track.start)
    if later.start < earlier.stop:
        raise InputError(
            f"Tracks {one.number} and {other.number} are both in frame {later.start}, so they are not of one cell. "
            "Cut off the part that is wrong first."
        )
    goal = _about("join", file, later)
    return replace(_about("join", file, earlier), other=(goal.frame, goal.y, goal.x))


def corrected(
    machines: Sequence[Followed], corrections: Iterable[Correction], head_length: float
) -> tuple[list[Followed], list[Correction]]:
    """Apply corrections, oldest first. Give the tracks by their numbers, and the corrections that fit none."""
    tracks = {followed.number: followed for followed in machines}
    last_number = max(tracks, default=0)
    unplaced = []
    for correction in sorted(corrections, key=lambda each: each.number):
        meant = nearest(tracks.values(), correction.frame, (correction.y, correction.x), _REACH * head_length)
        if meant is None:
            unplaced.append(correction)
        elif correction.kind == "label":
            tracks[meant.number] = replace(meant, label=correction.value)
        elif correction.kind == "cut" and correction.frame > meant.track.start:
            last_number += 1
            before = meant.track.between(0, correction.frame)
            after = meant.track.between(correction.frame, meant.track.stop)
            tracks[meant.number] = replace(meant, track=before, is_redrawn=True)
            tracks[last_number] = replace(meant, number=last_number, track=after, is_redrawn=True)
        elif correction.kind == "join":
            frame, *place = correction.other
            later = nearest(tracks.values(), int(frame), place, _REACH * head_length)
            if later is not None and later.track.start >= meant.track.stop:
                del tracks[later.number]
                tracks[meant.number] = _joined(meant, later)
            elif later is not meant:  # or the machine has joined them by now
                unplaced.append(correction)
    return list(tracks.values()), unplaced


def nearest(tracks: Iterable[Followed], frame: int, place: Sequence[float], reach: float) -> Followed | None:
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


def _joined(earlier: Followed, later: Followed) -> Followed:
    """Make one track, which is of a sperm if either is."""
    surer = max(earlier, later, key=lambda followed: followed.is_sperm)
    return replace(surer, number=earlier.number, track=Track.joined([earlier.track, later.track]), is_redrawn=True)
