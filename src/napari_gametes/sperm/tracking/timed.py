"""The measurements of a video's tracks that depend on its frame rate. Lengths are in pixels."""

import math
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.special import expit

from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.tracking.corrections import LabelledTrack, TrackCorrector
from napari_gametes.sperm.tracking.drift import Drift
from napari_gametes.sperm.tracking.identify import compute_evidence, compute_sperm_logits
from napari_gametes.sperm.tracking.kinematics import Kinematics, compute_average_path, compute_kinematics
from napari_gametes.sperm.tracking.propulsion import beats_in_place, own_path
from napari_gametes.sperm.tracking.track import Track
from napari_gametes.sperm.tracking.video import TrackedVideo
from napari_gametes.vision.arrays import Floats

WINDOW_S = 1.0

# All are set by hand.
_MIN_DURATION_S = 0.1  # of a track that is measured
_MIN_FRAMES = 4
_FALLBACK_FRAME_RATE = 50.0  # sets the windows and the smoothing if the true rate is unknown
_RATE_TOLERANCE = 0.02  # 30 and 29.97 count as the same

_LIMP = Kinematics(0, 0, 0, np.nan, np.nan, 0, beats=0)
_BEATING = _LIMP._replace(beats=1)
_UNKNOWN = Kinematics(*[np.nan] * len(Kinematics._fields))


def is_same_rate(first: float, second: float) -> bool:
    """Return whether two frame rates are close enough to give the same results."""
    return math.isclose(first, second, rel_tol=_RATE_TOLERANCE)


class TimedVideo:
    """A video at the frame rate of some settings. Measurements are cached, so corrections and cut-offs apply quickly.

    Attributes
    ----------
    stored_rate : float or None
        Stored frames a second: the rate that the user gave, or else the file's.
    frame_rate : float or None
        The camera's true rate.
    working_rate : float
        The `frame_rate`, or a typical rate if that is unknown.
    times : (frames,) float array
        In seconds. If the frame rate is unknown, they follow from the `working_rate`.
    """

    def __init__(self, video: TrackedVideo, settings: SpermSettings) -> None:
        self.video = video
        self._timing = self._timing_of(settings)
        given_rate, self._smoothing = self._timing
        spacing = video.timeline.spacing
        # A user may know the camera's true rate, which the file then gives too.
        is_confirmed = given_rate and video.stored_rate and is_same_rate(given_rate, video.stored_rate / spacing)
        self.stored_rate = video.stored_rate if is_confirmed and spacing != 1 else given_rate or video.stored_rate
        self.frame_rate = self.stored_rate / spacing if self.stored_rate else None
        self.working_rate = self.frame_rate or _FALLBACK_FRAME_RATE
        self.times = video.timeline.positions / (self.working_rate * spacing)
        self._measured: dict[Track, Floats] = {}

    def is_measured_as(self, settings: SpermSettings) -> bool:
        """Return whether other settings give the video the same frame rate and smoothing."""
        return self._timing_of(settings) == self._timing

    @property
    def duration(self) -> float:
        """The seconds of video that are analysed."""
        return sum(int(np.ptp(stretch)) + 1 for stretch in self.video.timeline.stretches) / self.working_rate

    @cached_property
    def drift(self) -> Drift:
        """The drift of the stage and the fluid."""
        return Drift.from_tracks(self.video.tracks, self.video.timeline, self.working_rate, self.video.head_length)

    @cached_property
    def tracks_with_labels(self) -> list[LabelledTrack]:
        """The automatic tracks, numbered with the sperm first."""
        tracks = self.video.tracks
        evidence = [compute_evidence(track, self.drift, self.video.head_length) for track in tracks]
        logits = compute_sperm_logits(self.video, evidence) if tracks else np.zeros(0)
        rows = np.argsort(logits <= 0, kind="stable")
        return [
            LabelledTrack(number, tracks[row], float(expit(logits[row])), evidence[row])
            for number, row in enumerate(rows, start=1)
        ]

    @cached_property
    def corrector(self) -> TrackCorrector:
        """Applies the user's corrections to those tracks."""
        return TrackCorrector(self.tracks_with_labels, self.video)

    def windows(self, track: Track) -> list[int]:
        """Split a track into equal windows of about `WINDOW_S`, and return their first frames followed by its stop."""
        count = max(round(len(track) / max(WINDOW_S * self.working_rate, _MIN_FRAMES)), 1)
        return np.linspace(track.start, track.stop, count + 1).round().astype(int).tolist()

    def measured(self, track: Track) -> Floats:
        """Return the `Kinematics` of each of a track's `windows`, as a (windows, 7) array."""
        if track not in self._measured:
            windows = pairwise(self.windows(track))
            self._measured[track] = np.array([self._kinematics(track, *window) for window in windows], float)
        return self._measured[track]

    def average_path(self, path: Floats) -> Floats:
        """Smooth a (points, 2) path as the kinematics do."""
        return compute_average_path(path, self.working_rate, self._smoothing)

    def _timing_of(self, settings: SpermSettings) -> tuple[float | None, int | None]:
        return settings.frame_rate_override(self.video.stored_rate is not None), settings.smoothing_frames

    def _kinematics(self, track: Track, start: int, stop: int) -> Kinematics:
        window = track.between(start, stop + 1)
        if window.is_seen.sum() < max(_MIN_FRAMES, _MIN_DURATION_S * self.working_rate):
            return _UNKNOWN
        # A window has few key frames, and a passing cell can spoil one.
        activity = track.between(start - len(window), stop + len(window)).mean_activity()
        path = own_path(window, activity, self.drift, self.video.head_length)
        if path is None:
            return _BEATING if beats_in_place(window, activity, self.drift, self.video.head_length) else _LIMP
        return compute_kinematics(path, self.times[window.start : window.stop], window.is_seen, self._smoothing)
