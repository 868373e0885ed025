"""Check which results a video can support, and explain why any others are left out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_gametes.core.pixel_size import implausible_pixel_size_note
from napari_gametes.sperm.classify.labelled import PLAUSIBLE_HEAD_SIZE
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.stills.summary import MIN_UNCERTAINTY
from napari_gametes.sperm.tracking.corrections import LabelledTrack
from napari_gametes.sperm.tracking.timed import TimedVideo, is_same_rate
from napari_gametes.sperm.tracking.track import Track
from napari_gametes.sperm.tracking.video import TrackedVideo
from napari_gametes.vision.geometry import length_of

# All are set by hand. `benchmarks/simulated_motility.py limits` shows how the errors grow past the first two.
MAX_CROWDING = 0.25  # heads per square head length
MIN_FRAME_RATE = 10  # frames a second
_MIN_FRAME_RATE_FOR_PATH = 20
_MIN_FRAME_RATE_FOR_BEAT = 45
_MIN_DURATION_S = 0.4
_MIN_HEADS = 5  # per frame; with fewer, the ratio of tracks to heads says nothing
_MIN_TRACKED_RATIO = 0.6  # tracked sperm per head that the finder found
_MAX_TRACKED_RATIO = 1.4  # crossings alone give up to 1.2, because the finder sees two heads as one
_MAX_MISSED_RATIO = 0.15  # still sperm that are missed, per sperm that is counted
_DOUBTFUL = 0.25  # an object's probability of being a sperm lies this near to even odds
_MAX_DOUBTFUL_RATIO = 0.5  # such objects per sperm that is counted
_MIN_DETECTED_FRACTION = 0.75  # of the tracks' points
_MAX_MEDIAN_STEP = 0.3  # as a fraction of the heads' mean spacing
_MIN_DRIFT_KNOWN = 0.75  # of the frames


@dataclass(frozen=True)
class QualityCheck:
    """The outcome of the quality checks on one video.

    Attributes
    ----------
    pixel_size : float or None
        In µm. It is None if unknown or implausible.
    is_reliable : bool
        Whether the sperm were found and tracked reliably. If not, the video's sample has no results.
    allows_kinematics : bool
        Whether the tracks are good enough for any kinematics.
    resolves_path, resolves_beat : bool
        Whether the frame rate suffices for VCL, and for ALH and BCF.
    notes : list of str
        Notes for the user on missing results and on assumptions.
    """

    pixel_size: float | None
    is_reliable: bool
    allows_kinematics: bool
    resolves_path: bool
    resolves_beat: bool
    notes: list[str]

    @classmethod
    def from_video(
        cls, timed: TimedVideo, settings: SpermSettings, objects: Sequence[LabelledTrack], density: float
    ) -> Self:
        """Check a video, given all of its tracked objects and the `density` of sperm per square pixel."""
        pixel_size, pixel_size_note = _check_pixel_size(timed, settings)
        tracking_error = _check_tracks(timed, objects, density)
        timing_error = _check_timing(timed)
        shows_paths = not tracking_error and not timing_error
        rate = timed.working_rate
        notes = [tracking_error, timing_error, pixel_size_note, *_timeline_notes(timed, settings)]
        if not any(each.is_sperm for each in objects):
            notes.append(
                "" if tracking_error else "No sperm was found. If you see some, teach the finder on one field."
            )
        elif shows_paths:
            notes += [_drift_note(timed), _slow_camera_note(rate, settings)]
        notes.append(timed.video.remark)
        resolves = rate >= _MIN_FRAME_RATE_FOR_PATH, (timed.frame_rate or 0) >= _MIN_FRAME_RATE_FOR_BEAT
        return cls(pixel_size, not tracking_error, shows_paths, *resolves, list(filter(None, notes)))


def _check_pixel_size(timed: TimedVideo, settings: SpermSettings) -> tuple[float | None, str]:
    pixel_size = settings.effective_pixel_size(timed.video.pixel_size)
    if pixel_size is None:
        return None, "The pixel size is missing, so there are no speeds, grades or concentration."
    lengths = np.array([timed.video.head_length] if timed.video.heads_a_frame else [])
    objection = PLAUSIBLE_HEAD_SIZE.pixel_size_warning(lengths, pixel_size)
    return None if objection else pixel_size, implausible_pixel_size_note(objection)


def _check_tracks(timed: TimedVideo, objects: Sequence[LabelledTrack], density: float) -> str:
    video = timed.video
    if density * video.head_length**2 > MAX_CROWDING:
        return "No figures: the field is too crowded to track. Dilute the sample, or use a shallower chamber."
    sperm = [each.track for each in timed.tracks_with_labels if each.is_sperm]
    if video.heads_a_frame >= _MIN_HEADS and not _are_tracked(sperm, video):
        return (
            "No figures: too many heads could not be tracked from frame to frame. "
            "Check that the frames are one video; film faster, or dilute the sample."
        )
    tracked = sum(map(video.presence, sperm))
    # If nearly all cells swim, there are few still ones to miss, and only the count shows that the finder is failing.
    outnumber_heads = tracked > max(_MAX_TRACKED_RATIO * video.heads_a_frame, video.heads_a_frame + _MIN_HEADS)
    if outnumber_heads or _estimate_missed_sperm(objects, video) > _MAX_MISSED_RATIO * tracked:
        return (
            "No figures: many cells could be distinguished from debris only by their swimming, "
            "so still ones are being missed. Teach the finder on one field."
        )
    doubtful = sum(
        video.presence(each.track) for each in objects if not each.label and abs(each.probability - 0.5) < _DOUBTFUL
    )
    if doubtful >= _MIN_HEADS and doubtful > _MAX_DOUBTFUL_RATIO * tracked:
        return "No figures: many objects could not be classified as sperm or debris. Teach the finder on one field."
    return ""


def _estimate_missed_sperm(objects: Sequence[LabelledTrack], video: TrackedVideo) -> float:
    """Estimate the mean number of still sperm in view that are taken for debris.

    Swimmers are certainly sperm, so they show how often a sperm's appearance is misclassified.
    """

    def in_view(subset: Iterable[LabelledTrack]) -> float:
        return sum(video.presence(each.track) for each in subset)

    swimmers = [each for each in objects if each.is_sperm and each.evidence.swimming == 1]
    mistaken = in_view(each for each in swimmers if each.evidence.appearance < 0)
    if mistaken < MIN_UNCERTAINTY:
        return 0
    recognised = in_view(each for each in swimmers if each.evidence.appearance >= 0)
    still = [each for each in objects if each.evidence.swimming == 0]
    found = in_view(each for each in still if each.is_sperm and each.evidence.appearance > 0)
    unchecked_debris = in_view(each for each in still if not each.is_sperm and not each.label)
    return min(found * mistaken / recognised, unchecked_debris) if recognised else unchecked_debris


def _are_tracked(sperm: Sequence[Track], video: TrackedVideo) -> bool:
    """Return whether the heads were really tracked.

    Even the heads of unrelated fields are linked by chance, but with long steps and many gaps.
    """
    in_view = sum(map(video.presence, sperm))
    if in_view < _MIN_TRACKED_RATIO * video.heads_a_frame:
        return False
    spacing = np.sqrt(np.prod(video.shape) / in_view)
    steps = np.concatenate([length_of(np.diff(track.centres, axis=0)) for track in sperm])
    seen = sum(track.is_seen.sum() for track in sperm) / sum(map(video.observed_in, sperm))
    return bool(seen >= _MIN_DETECTED_FRACTION and np.median(steps) <= _MAX_MEDIAN_STEP * spacing)


def _check_timing(timed: TimedVideo) -> str:
    if timed.video.is_frozen:
        return "No speeds or grades: the video is frozen, and repeats one image."
    if timed.frame_rate is None:
        return ""
    if timed.frame_rate < MIN_FRAME_RATE:
        return (
            f"No speeds or grades: {timed.frame_rate:.4g} frames a second are too few to track sperm. "
            "Film at 50 or more, or if the file was saved in slow motion, give the true frame rate."
        )
    is_short = timed.duration < _MIN_DURATION_S
    return f"No speeds or grades: {timed.duration:.2g} s is too short. Film for a second." if is_short else ""


def _slow_camera_note(rate: float, settings: SpermSettings) -> str:
    if rate >= _MIN_FRAME_RATE_FOR_BEAT:
        return ""
    missing = "ALH or BCF"
    if rate < _MIN_FRAME_RATE_FOR_PATH:
        missing = f"VCL, LIN, WOB, ALH or BCF{', and so no grades by your cut-offs' if settings.uses_cut_offs else ''}"
    return f"No {missing}: {rate:.4g} frames a second are too few to resolve the head's beat. Film at 50 or more."


def _timeline_notes(timed: TimedVideo, settings: SpermSettings) -> list[str]:
    """Say how the stored frames differ from the camera's. Without counts, a sample's videos share a note."""
    video, timeline = timed.video, timed.video.timeline
    notes = []
    if timed.stored_rate is None:
        notes.append("The frame rate is missing, so there are no speeds, grades, ALH or BCF.")
    elif video.stored_rate and not is_same_rate(video.stored_rate, timed.stored_rate):
        notes.append(
            f"The given frame rate, {timed.stored_rate:.4g}, is used, and not the file's own {video.stored_rate:.4g}."
        )
    has_time_range = settings.start_s or settings.end_s
    findings = {
        "Frames that repeat the one before are skipped.": timeline.repeats,
        "The video is interlaced, and is read field by field.": timeline.is_interlaced,
        "Black or overexposed frames are skipped.": timeline.unlit,
        "Dropped frames are allowed for.": timeline.dropped,
        "Only the lit field is counted.": not video.lit_field.is_whole,
        "Only the time range is analysed.": has_time_range,
    }
    return notes + [note for note, applies in findings.items() if applies]


def _drift_note(timed: TimedVideo) -> str:
    known = timed.drift.is_known[timed.video.timeline.is_observed].mean()
    if known >= _MIN_DRIFT_KNOWN:
        return ""
    when = f" in {1 - known:.0%} of the frames" if known else ""
    return f"Too few still objects were in view{when} to measure any drift, so a current would count as swimming."
