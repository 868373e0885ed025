"""The stored record of a video's automatic tracks. Corrections are stored separately, in the journal."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np

from napari_gametes.core.errors import ResultsError
from napari_gametes.core.formats import DAMAGED_FILE_ERRORS, Format
from napari_gametes.io.archive import read_archive, write_archive
from napari_gametes.sperm.tracking.track import Track
from napari_gametes.sperm.tracking.video import TrackedVideo
from napari_gametes.study.frame_metadata import FrameMetadata
from napari_gametes.study.migrations import Archive
from napari_gametes.study.results.run import Origin, Stamp
from napari_gametes.study.workflow import Record

SPERM_TRACKS_FORMAT: Format[Archive] = Format("sperm tracks", ResultsError)

_ARRAYS = ("tracks", "times")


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
        tracks = self.video.tracks
        header = {
            "format": SPERM_TRACKS_FORMAT.version,
            "origin": asdict(self.origin),
            "stamp": self.stamp,
            "video": {name: value for name, value in vars(self.video).items() if name not in _ARRAYS},
        }
        points = [np.column_stack([track.centres, track.spot_logits, track.finder_logits]) for track in tracks]
        arrays = {
            "times": self.video.times,
            "starts": np.array([track.start for track in tracks], int),
            "lengths": np.array(list(map(len, tracks)), int),
            "points": np.concatenate([np.zeros((0, 4), np.float32), *points]),
        }
        write_archive(path, header, arrays)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a record from this or an earlier release."""
        try:
            stored = read_archive(path)
            header, arrays = SPERM_TRACKS_FORMAT.migrate(stored, stored[0]["format"], path)
            pieces = np.split(arrays["points"], arrays["lengths"].cumsum())[:-1]
            tracks = [
                Track(start, piece[:, :2], piece[:, 2], piece[:, 3])
                for start, piece in zip(arrays["starts"].tolist(), pieces, strict=True)
            ]
            fields = header["video"] | {"shape": tuple(header["video"]["shape"])}
            video = TrackedVideo(tracks=tracks, times=arrays["times"], **fields)
            return cls.from_video(video, Origin(**header["origin"]), tuple(header["stamp"]))
        except DAMAGED_FILE_ERRORS as error:
            raise ResultsError(f"Cannot read {path} ({error}). Track the video again to recreate it.") from error
