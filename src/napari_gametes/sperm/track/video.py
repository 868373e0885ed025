"""One video's tracks. Neither its frame rate nor its pixel size bears on them, so both can be put right afterwards."""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256

import numpy as np

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import to_grey
from napari_gametes.core.progress import Progress, ignore
from napari_gametes.core.region import check_region_fits
from napari_gametes.io.frames import Frames
from napari_gametes.sperm.analysis import SpermAnalysis
from napari_gametes.sperm.track.follow import follow
from napari_gametes.sperm.track.mend import mend
from napari_gametes.sperm.track.touching import unspotted_tracks
from napari_gametes.sperm.track.track import Track
from napari_gametes.sperm.track.watch import Sightings, Watcher
from napari_gametes.study.facts import identity_of
from napari_gametes.vision.arrays import Floats

MIN_FRAMES = 8
MAX_FRAMES = 36_000  # ten minutes at 60 a second

_MOST_HELD = 60_000_000  # pixel values


@dataclass(frozen=True, eq=False)
class TrackedVideo:
    """All that is kept of a video.

    Attributes
    ----------
    tracks : list of Track
        Of every object that may be a sperm.
    shape : tuple of int
        The frames' height and width.
    frame_count : int
    head_length : float
        In pixels.
    heads_a_frame : float
        The mean count in the frames that the finder looked at, whether or not they could be followed.
    times : (frames,) or (0,) float array
        In seconds, as its file states them.
    pixel_size : float or None
        In µm, as its file states it.
    identity, first_frame : str
        The names of its whole content, to which corrections belong, and of its first frame's.
    remark, problem : str
        What was done to read it that a user should know, and why it is only partly there.
    """

    tracks: list[Track]
    shape: tuple[int, int]
    frame_count: int
    head_length: float
    heads_a_frame: float
    times: Floats
    pixel_size: float | None
    identity: str
    first_frame: str
    remark: str = ""
    problem: str = ""


def track_video(frames: Frames, analysis: SpermAnalysis, progress: Progress = ignore) -> TrackedVideo:
    """Read a video frame by frame, and follow everything in it that may be a sperm."""
    _check_length(frames)
    frames.check_is_one_sequence()
    height, width = frames.shape[:2]
    check_region_fits(analysis.settings.region, (height, width))
    identities = [""] * len(frames)

    # The finder looks ahead first, and reaching a frame means decoding those before it. So a short clip is held.
    held = list(frames) if len(frames) * np.prod(frames.shape) <= _MOST_HELD else None

    def read(frame: int) -> Floats:
        pixels = held[frame] if held else frames.read(frame)
        if pixels.shape[:2] != (height, width):
            raise InputError(f"Frame {frame} differs in size from the others, so they are not one video.")
        identities[frame] = identity_of(pixels)
        return to_grey(pixels)

    def watched() -> Iterator[Sightings]:
        for done, sightings in enumerate(watcher, start=1):
            progress(done, len(frames), "Tracking")
            yield sightings

    progress(0, 0, "Learning what the heads look like")
    settings = analysis.settings.changed(pixel_size=analysis.settings.pixel_size_given(frames.pixel_size))
    watcher = Watcher(read, len(frames), settings, analysis.finder)
    pieces = follow(watched(), watcher.head_length)
    progress(0, 0, "Joining tracks")
    tracks = mend(pieces, watcher.head_length)
    tracks += unspotted_tracks(watcher.unspotted, tracks, len(frames), watcher.head_length)
    return TrackedVideo(
        tracks=[track.in_single_precision() for track in tracks],
        shape=(height, width),
        frame_count=len(frames),
        head_length=watcher.head_length,
        heads_a_frame=float(np.mean(watcher.head_counts)),
        times=_times_of(frames),
        pixel_size=frames.pixel_size,
        identity=sha256(" ".join(identities).encode()).hexdigest()[: len(identities[0])],
        first_frame=identities[0],
        remark=frames.picture(0).remark,
        problem=frames.problem,
    )


def _check_length(frames: Frames) -> None:
    if len(frames) == 1:
        raise InputError("This is a single picture, and motility needs a video.")
    if len(frames) < MIN_FRAMES:
        raise InputError(f"There are only {len(frames)} frames, and tracking needs {MIN_FRAMES}. Film for a second.")
    if len(frames) > MAX_FRAMES:
        raise InputError(f"The video has {len(frames):,} frames, and the limit is {MAX_FRAMES:,}. Cut it into parts.")


def _times_of(frames: Frames) -> Floats:
    """Give each frame's own time, which allows for dropped frames, or else that which the frame rate implies."""
    times = np.array(frames.times, float)
    if len(times) and (np.diff(times) > 0).all():
        return times
    return np.arange(len(frames)) / frames.frame_rate if frames.frame_rate else np.zeros(0)
