"""The stored record of a video's automatic tracks. Corrections are stored separately, in the journal."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np

from napari_gametes.core.errors import ResultsError
from napari_gametes.core.formats import DAMAGED_FILE_ERRORS, Format
from napari_gametes.io.archive import read_archive, write_archive
from napari_gametes.sperm.tracking.timeline import Timeline
from napari_gametes.sperm.tracking.track import POINT_VALUES, Track
from napari_gametes.sperm.tracking.video import TrackedVideo
from napari_gametes.study.frame_metadata import FrameMetadata
from napari_gametes.study.migrations import Archive
from napari_gametes.study.results.run import Origin, Stamp
from napari_gametes.study.workflow import Record
from napari_gametes.vision.lit_field import LitField


def _tracks_1_to_2(stored: Archive) -> Archive:
    """Add the timeline and the lit field, which version 1 took as they were stored, and the unknown activity."""
    header, arrays = stored
    video = dict(header["video"])
    count, times, points = video.pop("frame_count"), arrays["times"], arrays["points"]
    rate = (count - 1) / float(np.ptp(times)) if len(times) else None
    timeline = Timeline.as_stored(times * rate if rate else np.arange(count, dtype=float))
    points = np.pad(points, ((0, 0), (0, POINT_VALUES - points.shape[1])), constant_values=np.nan)
    added = {name: getattr(timeline, name) for name in _TIMELINE_ARRAYS} | {"lit_field": np.zeros((0, 2))}
    return header | {"video": video | {"stored_rate": rate, "unlit": 0}}, arrays | added | {"points": points}


SPERM_TRACKS_FORMAT: Format[Archive] = Format("sperm tracks", ResultsError, (_tracks_1_to_2,))

_TIMELINE_ARRAYS = ("sources", "first_rows", "positions", "shown")
_NOT_IN_HEADER = ("tracks", "timeline", "lit_field")


@dataclass(kw_only=True)
class VideoRecord(Record):
    """The tracks of one `video`."""

    video: TrackedVideo

    @classmethod
    def from_video(cls, video: TrackedVideo, origin: Origin, stamp: Stamp = ()) -> Self:
        """Create a record whose frames are named after the whole video's hash, since a track spans many frames."""
        metadata = [
            FrameMetadata(f"{video.identity}-{frame}", video.shape, frame, video.pixel_size)
            for frame in range(video.frame_count)
        ]
        return cls(video=video, metadata=metadata, origin=origin, stamp=stamp, problem=video.problem)

    def write(self, path: Path) -> None:
        """Write the record atomically."""
        video = self.video
        values = {each.name: getattr(video, each.name) for each in fields(video) if each.name not in _NOT_IN_HEADER}
        header = {
            "format": SPERM_TRACKS_FORMAT.version,
            "origin": asdict(self.origin),
            "stamp": self.stamp,
            "video": values | {"shape": video.shape, "unlit": video.timeline.unlit},
        }
        arrays = {name: getattr(video.timeline, name) for name in _TIMELINE_ARRAYS} | {
            "lit_field": video.lit_field.outline,
            "starts": np.array([track.start for track in video.tracks], int),
            "lengths": np.array(list(map(len, video.tracks)), int),
            "points": np.concatenate(
                [np.zeros((0, POINT_VALUES), np.float32), *(each.values for each in video.tracks)]
            ),
        }
        write_archive(path, header, arrays)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a record from this or an earlier release."""
        try:
            stored = read_archive(path)
            header, arrays = SPERM_TRACKS_FORMAT.migrate(stored, stored[0]["format"], path)
            pieces = np.split(arrays["points"], arrays["lengths"].cumsum())[:-1]
            values = dict(header["video"])
            video = TrackedVideo(
                tracks=list(map(Track, pieces, arrays["starts"].tolist())),
                timeline=Timeline(**{name: arrays[name] for name in _TIMELINE_ARRAYS}, unlit=values.pop("unlit")),
                lit_field=LitField(tuple(values.pop("shape")), arrays["lit_field"]),
                **values,
            )
            return cls.from_video(video, Origin(**header["origin"]), tuple(header["stamp"]))
        except DAMAGED_FILE_ERRORS as error:
            raise ResultsError(f"Cannot read {path} ({error}). Track the video again to recreate it.") from error
