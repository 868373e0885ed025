"""One video's results: its corrected tracks, measured and classified according to the settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from napari_gametes.core.columns import Rows
from napari_gametes.core.corrections import Correction
from napari_gametes.core.region import is_in_region
from napari_gametes.io.discovery import Source
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.tracking.columns import MOTILITY
from napari_gametes.sperm.tracking.corrections import LabelledTrack, TrackEditor
from napari_gametes.sperm.tracking.grades import grade_motility
from napari_gametes.sperm.tracking.kinematics import Kinematics
from napari_gametes.sperm.tracking.quality import QualityCheck
from napari_gametes.sperm.tracking.timed import WINDOW_S, TimedVideo
from napari_gametes.sperm.tracking.track import Points, Track
from napari_gametes.sperm.tracking.video import TrackedVideo
from napari_gametes.vision.arrays import Booleans, Floats, Integers

MARGIN = 0.5  # in head lengths; a head closer to the lit field's edge is cut off by it, and is often missed
_AREA_POINTS = 500  # along each side of the grid with which an irregular area is measured


@dataclass(frozen=True, eq=False, repr=False)
class VideoResult:
    """The corrected tracks of one video and their measurements, each computed on first use.

    Attributes
    ----------
    source : Source
        The video's file and sample.
    timed : TimedVideo
        The video at the frame rate of the `settings`.
    settings : SpermSettings
        The calibration, region and cut-offs.
    corrections : sequence of Correction
        The user's corrections to the tracks.
    """

    source: Source
    timed: TimedVideo
    settings: SpermSettings
    corrections: Sequence[Correction] = ()

    @property
    def video(self) -> TrackedVideo:
        """The video with its automatic tracks."""
        return self.timed.video

    @property
    def first_second(self) -> int:
        """The stored frame at which the paths have grown to the length of a window."""
        return self.video.timeline.stored_near(round(WINDOW_S * self.timed.working_rate))

    @cached_property
    def tracks_with_labels(self) -> list[LabelledTrack]:
        """Every object that is ever in the region, sperm or not."""
        tracks, _ = self._corrected
        region = self.settings.region
        return [each for each in tracks if not region or is_in_region(each.track.centres, region).any()]

    @cached_property
    def sperm(self) -> list[LabelledTrack]:
        """The tracks that count as sperm, in the order of the `rows`."""
        return [each for each in self.tracks_with_labels if each.is_sperm]

    @property
    def unplaced(self) -> list[Correction]:
        """The corrections that match no track."""
        return self._corrected[1]

    @cached_property
    def counted_area(self) -> float:
        """The area in square pixels in which cells are counted: the region in the lit field, without its `MARGIN`."""
        margin = MARGIN * self.video.head_length
        sides = np.maximum(np.array(self.video.shape) - 2 * margin, 0)
        if self.video.lit_field.is_whole and not self.settings.region:
            return float(sides.prod())
        steps = (np.arange(_AREA_POINTS) + 0.5) / _AREA_POINTS
        grid = margin - 0.5 + sides * np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
        return float(sides.prod() * self._are_counted(grid).mean())

    @property
    def cells_in_view(self) -> float:
        """The mean number of sperm in the `counted_area`."""
        return float(self._weights.sum())

    @cached_property
    def quality(self) -> QualityCheck:
        """The checks that decide which results the video supports."""
        density = self.cells_in_view / self.counted_area if self.counted_area else 0
        return QualityCheck.from_video(self.timed, self.settings, self._corrected[0], density)

    @cached_property
    def windows(self) -> Rows:
        """The windows of all sperm, with their kinematics, grades, and `weight` in the mean count per frame."""
        measured = [self.timed.measured(each.track) for each in self.sperm]
        return self._to_columns(np.concatenate([np.zeros((0, len(Kinematics._fields))), *measured])) | {
            "weight": self._weights
        }

    @cached_property
    def rows(self) -> Rows:
        """The rows of motility.csv."""
        means = np.full((len(self.sperm), len(Kinematics._fields)), np.nan)
        for mean, each in zip(means, self.sperm, strict=True):
            measured = self.timed.measured(each.track)
            known = np.isfinite(measured).sum(axis=0)
            np.divide(np.nansum(measured, axis=0), known, out=mean, where=known > 0)
        timeline = self.video.timeline
        spans = [(each.track.start, each.track.stop) for each in self.sperm]
        return {
            **self._names(len(self.sperm)),
            "track": np.array([each.number for each in self.sperm], int),
            "frames": np.array([len(timeline.stored_frames(*span)) for span in spans], int),
            **self._to_columns(means),
            "first_frame": np.array([timeline.stored_near(start) for start, _ in spans], int),
            "reviewed": np.array([each.is_reviewed for each in self.sperm], object),
        }

    def stored_points(self, track: Track) -> tuple[Integers, Points]:
        """Return the (points,) stored frames that show a track, and its values in each of them."""
        timeline = self.video.timeline
        stored = timeline.stored_frames(track.start, track.stop)
        return stored, Points(track.values[timeline.shown[stored] - track.start])

    def point_rows(self, labelled: Sequence[LabelledTrack]) -> Rows:
        """Return the rows of tracks.csv for some tracks."""
        points = [self.stored_points(each.track) for each in labelled]
        y, x = np.concatenate([np.zeros((0, 2)), *(shown.centres for _, shown in points)]).T
        return {
            **self._names(len(y)),
            "track": np.repeat([each.number for each in labelled], [len(stored) for stored, _ in points]),
            "frame": np.concatenate([np.zeros(0, int), *(stored for stored, _ in points)]),
            "y": y,
            "x": x,
            "seen": np.concatenate([np.zeros(0, bool), *(shown.is_seen for _, shown in points)]),
        }

    @property
    def editor(self) -> TrackEditor:
        """Creates corrections to its tracks."""
        return TrackEditor(self.source.name, self.video.timeline)

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row per track, as in motility.csv."""
        return MOTILITY.data_frame(self.rows)

    @cached_property
    def _corrected(self) -> tuple[list[LabelledTrack], list[Correction]]:
        return self.timed.corrector.apply(self.corrections)

    @cached_property
    def _weights(self) -> Floats:
        """The fraction of all images in which each window is counted, so a broken track weighs as much as a whole."""
        timeline = self.video.timeline
        frames = [np.zeros(0)]
        for track in (each.track for each in self.sperm):
            is_counted = self._are_counted(track.centres) & timeline.is_observed[track.start : track.stop]
            frames.append(
                np.add.reduceat(is_counted.astype(float), np.array(self.timed.windows(track)[:-1]) - track.start)
            )
        return np.concatenate(frames) / timeline.observed_count

    def _are_counted(self, centres: Floats) -> Booleans:
        is_inside = self.video.lit_field.distances(centres) >= MARGIN * self.video.head_length
        return is_inside & is_in_region(centres, self.settings.region) if self.settings.region else is_inside

    def _to_columns(self, measured: Floats) -> Rows:
        """Convert (rows, 7) `Kinematics` to the columns of kinematics and grades, with NaN for unknown values."""
        quality = self.quality
        vcl, vsl, vap, alh, bcf, progress, beats = measured.T * (1 if quality.allows_kinematics else np.nan)
        micrometres = quality.pixel_size or np.nan
        speed = micrometres if self.timed.frame_rate else np.nan
        vcl = vcl * (1 if quality.resolves_path else np.nan)
        beat = 1 if quality.resolves_beat else np.nan
        with np.errstate(invalid="ignore"):  # a still cell has no ratios
            rows = {
                "vcl_um_s": vcl * speed,
                "vsl_um_s": vsl * speed,
                "vap_um_s": vap * speed,
                "lin": vsl / vcl,
                "str": vsl / vap,
                "wob": vap / vcl,
                "alh_um": alh * micrometres * beat,
                "bcf_hz": bcf * beat,
                "progress_um_s": progress * speed,
            }
        return grade_motility(rows, beats, self.settings) | rows

    def _names(self, count: int) -> Rows:
        return {"sample": np.full(count, self.source.sample, object), "file": np.full(count, self.source.name, object)}
