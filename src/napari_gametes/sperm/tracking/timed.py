"""The measurements of a video's tracks that depend on its frame rate. Lengths are in pixels."""

from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.special import expit

from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.tracking.corrections import LabelledTrack, TrackCorrector
from napari_gametes.sperm.tracking.drift import MAX_JITTER, Drift
from napari_gametes.sperm.tracking.identify import compute_evidence, compute_sperm_logits
from napari_gametes.sperm.tracking.kinematics import Kinematics, compute_kinematics
from napari_gametes.sperm.tracking.track import Track
from napari_gametes.sperm.tracking.video import TrackedVideo
from napari_gametes.vision.arrays import Floats

WINDOW_S = 1.0

# All are set by hand.
_MIN_DURATION_S = 0.1  # of a track that is measured
_MIN_FRAMES = 4
_FALLBACK_FRAME_RATE = 50.0  # sets the windows and the smoothing if the true rate is unknown

_STILL = Kinematics(0, 0, 0, np.nan, np.nan)
_UNKNOWN = Kinematics(*[np.nan] * len(Kinematics._fields))


class TimedVideo:
    """A video at the frame rate of some settings. Measurements are cached, so corrections and cut-offs apply quickly.

    Attributes
    ----------
    own_rate, frame_rate : float or None
        The rate that the file states, and the rate in use.
    working_rate : float
        The `frame_rate`, or a typical rate if that is unknown.
    times : (frames,) float array
        In seconds. If the frame rate is unknown, they follow from the `working_rate`.
    """

    def __init__(self, video: TrackedVideo, settings: SpermSettings) -> None:
        self.video = video
        self._given_rate = given_rate = settings.frame_rate_override(len(video.times) > 0)
        self.own_rate = (len(video.times) - 1) / float(np.ptp(video.times)) if len(video.times) else None
        self.frame_rate = given_rate or self.own_rate
        self.working_rate = self.frame_rate or _FALLBACK_FRAME_RATE
        has_own_times = self.own_rate and not given_rate
        self.times = video.times if has_own_times else np.arange(video.frame_count) / self.working_rate
        self._measured: dict[Track, Floats] = {}

    def has_rate_of(self, settings: SpermSettings) -> bool:
        """Return whether other settings give the video the same frame rate."""
        return settings.frame_rate_override(self.own_rate is not None) == self._given_rate

    @cached_property
    def drift(self) -> Drift:
        """The drift of the stage and the fluid."""
        return Drift.from_tracks(self.video.tracks, self.video.frame_count, self.working_rate, self.video.head_length)

    @cached_property
    def tracks_with_labels(self) -> list[LabelledTrack]:
        """The automatic tracks, numbered with the sperm first."""
        tracks = self.video.tracks
        evidence = [compute_evidence(track, self.drift, self.video.head_length) for track in tracks]
        logits = compute_sperm_logits(tracks, evidence, self.video.head_length) if tracks else np.zeros(0)
        rows = np.argsort(logits <= 0, kind="stable")
        return [
            LabelledTrack(number, tracks[row], float(expit(logits[row])), evidence[row])
            for number, row in enumerate(rows, start=1)
        ]

    @cached_property
    def corrector(self) -> TrackCorrector:
        """Applies the user's corrections to those tracks."""
        return TrackCorrector(self.tracks_with_labels, self.video.head_length)

    def windows(self, track: Track) -> list[int]:
        """Split a track into equal windows of about `WINDOW_S`, and return their first frames followed by its stop."""
        count = max(round(len(track) / max(WINDOW_S * self.working_rate, _MIN_FRAMES)), 1)
        return np.linspace(track.start, track.stop, count + 1).round().astype(int).tolist()

    def measured(self, track: Track) -> Floats:
        """Return the `Kinematics` of each of a track's `windows`, as a (windows, 5) array."""
        if track not in self._measured:
            parts = (track.between(start, stop + 1) for start, stop in pairwise(self.windows(track)))
            self._measured[track] = np.array([self._kinematics(part) for part in parts], float)
        return self._measured[track]

    def _kinematics(self, window: Track) -> Kinematics:
        if window.is_seen.sum() < max(_MIN_FRAMES, _MIN_DURATION_S * self.working_rate):
            return _UNKNOWN
        if self.drift.residual_distance(window) <= MAX_JITTER * self.video.head_length:
            return _STILL
        return compute_kinematics(
            self.drift.subtract_drift(window), self.times[window.start : window.stop], window.is_seen
        )
