"""Which figures a video can give, and why it gives no others."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_gametes.core.pixel_size import doubt_in_words
from napari_gametes.sperm.classify.pixel_sizes import POSSIBLE_HEAD
from napari_gametes.sperm.motility.timed import TimedVideo
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.summary import LEAST_DOUBT, MOST_DOUBT
from napari_gametes.sperm.track.edits import Followed
from napari_gametes.sperm.track.track import Track
from napari_gametes.sperm.track.video import TrackedVideo
from napari_gametes.vision.geometry import length_of

# All are set by hand. `benchmarks/simulated_motility.py limits` shows how the errors grow past the first two.
MOST_CROWDING = 0.25  # heads in a square of one head length
LEAST_RATE = 20  # frames a second
LEAST_RATE_FOR_BEAT = 45
LEAST_S = 0.4

_LEAST_HEADS = 5  # in a frame, from which the share that is followed says anything
_LEAST_FOLLOWED = 0.6  # of those heads
_MOST_FOLLOWED = 1.4  # crossings alone, at which the finder sees one head for two, give up to 1.2
_MOST_MISSED = 0.15  # still sperm, over those that are counted
_LEAST_SEEN = 0.75  # of the tracks' points
_LONGEST_STEP = 0.3  # the median one, over the heads' mean spacing
_LEAST_DRIFT_KNOWN = 0.75  # of the frames
_SAME_RATE = 0.02  # 30 and 29.97 are one


@dataclass(frozen=True)
class Trust:
    """What can be known of one video.

    Attributes
    ----------
    pixel_size : float or None
        In µm. None where it is unknown, or cannot be right.
    is_reliable : bool
        Whether its sperm were surely found and followed. If not, its sample has no figures.
    shows_paths, shows_beat : bool
        Whether its tracks are good for any kinematics, and for ALH and BCF too.
    sentences : list of str
        What is missing and why, and what was assumed.
    """

    pixel_size: float | None
    is_reliable: bool
    shows_paths: bool
    shows_beat: bool
    sentences: list[str]

    @classmethod
    def in_video(cls, timed: TimedVideo, settings: SpermSettings, followed: Sequence[Followed], density: float) -> Self:
        """Judge a video by all its objects, and by the sperm that a square pixel of its counted area holds."""
        pixel_size, on_pixel_size = _pixel_size(timed, settings)
        unreliable = _objection_to_tracks(timed, followed, density)
        too_coarse = _objection_to_times(timed)
        shows_paths = not unreliable and not too_coarse
        shows_beat = (timed.frame_rate or 0) >= LEAST_RATE_FOR_BEAT
        sentences = [unreliable, too_coarse, on_pixel_size, _on_frame_rate(timed)]
        if not any(each.is_sperm for each in followed):
            sentences.append(
                "" if unreliable else "No sperm was found. If you see some, teach the finder on one field."
            )
        elif shows_paths:
            sentences.append(_on_drift(timed))
            if timed.frame_rate and not shows_beat:
                sentences.append(
                    f"No ALH or BCF: {timed.frame_rate:.4g} frames a second are too few to follow the head's beat. "
                    "Film at 50 or more."
                )
        sentences.append(timed.video.remark)
        return cls(pixel_size, not unreliable, shows_paths, shows_beat, list(filter(None, sentences)))


def is_same_rate(first: float, second: float) -> bool:
    """Tell whether two frame rates give the same figures."""
    return math.isclose(first, second, rel_tol=_SAME_RATE)


def _pixel_size(timed: TimedVideo, settings: SpermSettings) -> tuple[float | None, str]:
    pixel_size = settings.pixel_size_given(timed.video.pixel_size)
    if pixel_size is None:
        return None, "The pixel size is missing, so there are no speeds, classes or concentration."
    lengths = np.array([timed.video.head_length] if timed.video.heads_a_frame else [])
    objection = POSSIBLE_HEAD.objection(lengths, pixel_size)
    return None if objection else pixel_size, doubt_in_words(objection)


def _objection_to_tracks(timed: TimedVideo, followed: Sequence[Followed], density: float) -> str:
    video = timed.video
    if density * video.head_length**2 > MOST_CROWDING:
        return "No figures: the field is too crowded to track. Dilute the sample, or use a shallower chamber."
    sperm = [each.track for each in timed.followed if each.is_sperm]
    if video.heads_a_frame >= _LEAST_HEADS and not _are_followed(sperm, video):
        return (
            "No figures: too many heads could not be followed from frame to frame. "
            "Check that the frames are one video; film faster, or dilute the sample."
        )
    tracked = sum(map(len, sperm)) / video.frame_count
    # Where nearly all cells swim, few still ones can be missed, and only the count shows that the finder is lost.
    outnumber_heads = tracked > max(_MOST_FOLLOWED * video.heads_a_frame, video.heads_a_frame + _LEAST_HEADS)
    if outnumber_heads or _missed_still_sperm(followed, video.frame_count) > _MOST_MISSED * tracked:
        return (
            "No figures: many cells were told from debris only by their swimming, so still ones are being missed. "
            "Teach the finder on one field."
        )
    in_view = np.array([len(each.track) for each in followed]) / video.frame_count
    probabilities = np.array([each.probability for each in followed])
    is_open = np.array([not each.label for each in followed])
    doubt = in_view @ (np.minimum(probabilities, 1 - probabilities) * is_open)
    if doubt >= LEAST_DOUBT and doubt > MOST_DOUBT * (in_view @ (probabilities > 0.5)):
        return "No figures: many objects may or may not be heads. Teach the finder on one field."
    return ""


def _missed_still_sperm(followed: Sequence[Followed], frame_count: int) -> float:
    """Estimate how many in view pass for debris. Swimmers are surely sperm, so they show how often looks mislead."""

    def in_view(objects: Iterable[Followed]) -> float:
        return sum(len(each.track) for each in objects) / frame_count

    swimmers = [each for each in followed if each.is_sperm and each.signs.swimming == 1]
    mistaken = in_view(each for each in swimmers if each.signs.by_looks < 0)
    if mistaken < LEAST_DOUBT:
        return 0
    recognised = in_view(each for each in swimmers if each.signs.by_looks >= 0)
    still = [each for each in followed if each.signs.swimming == 0]
    found = in_view(each for each in still if each.is_sperm and each.signs.by_looks > 0)
    unchecked_debris = in_view(each for each in still if not each.is_sperm and not each.label)
    return min(found * mistaken / recognised, unchecked_debris) if recognised else unchecked_debris


def _are_followed(sperm: Sequence[Track], video: TrackedVideo) -> bool:
    """Tell tracks from chance, which links the heads even of unrelated fields: by long steps, and with many gaps."""
    in_view = sum(map(len, sperm)) / video.frame_count
    if in_view < _LEAST_FOLLOWED * video.heads_a_frame:
        return False
    spacing = np.sqrt(np.prod(video.shape) / in_view)
    steps = np.concatenate([length_of(np.diff(track.centres, axis=0)) for track in sperm])
    seen = np.concatenate([track.is_seen for track in sperm]).mean()
    return bool(seen >= _LEAST_SEEN and np.median(steps) <= _LONGEST_STEP * spacing)


def _objection_to_times(timed: TimedVideo) -> str:
    if timed.frame_rate is None:
        return ""
    if timed.frame_rate < LEAST_RATE:
        return (
            f"No speeds or classes: {timed.frame_rate:.4g} frames a second are too few to follow sperm. "
            "Film at 50 or more, or if the file was saved in slow motion, give the true frame rate."
        )
    seconds = timed.video.frame_count / timed.frame_rate
    return f"No speeds or classes: {seconds:.2g} s is too short. Film for a second." if seconds < LEAST_S else ""


def _on_frame_rate(timed: TimedVideo) -> str:
    if timed.frame_rate is None:
        return "The frame rate is missing, so there are no speeds, classes, ALH or BCF."
    if timed.own_rate and not is_same_rate(timed.own_rate, timed.frame_rate):
        return f"The given frame rate, {timed.frame_rate:.4g}, counts, and not the file's own {timed.own_rate:.4g}."
    return ""


def _on_drift(timed: TimedVideo) -> str:
    known = timed.drift.is_known.mean()
    if known >= _LEAST_DRIFT_KNOWN:
        return ""
    when = f" in {1 - known:.0%} of the frames" if known else ""
    return f"Too few still objects were in view{when} to measure any drift, so a current would pass for swimming."
