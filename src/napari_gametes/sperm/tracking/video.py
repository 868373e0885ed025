"""Track one video. The tracks are in frames and pixels, so the frame rate and pixel size can be corrected later."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256

import numpy as np
from scipy.spatial.distance import cdist

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import to_grey
from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.core.region import check_region_fits
from napari_gametes.io.frames import Frames
from napari_gametes.sperm.stills.analysis import SpermAnalysis
from napari_gametes.sperm.tracking.detection import VideoDetector
from napari_gametes.sperm.tracking.drift import MAX_JITTER
from napari_gametes.sperm.tracking.linking import close_gaps, link
from napari_gametes.sperm.tracking.track import Detections, Track
from napari_gametes.study.frame_metadata import content_hash_of
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import length_of

MIN_FRAMES = 8
MAX_FRAMES = 36_000  # ten minutes at 60 frames a second

_MAX_CACHED_VALUES = 60_000_000  # a video with no more pixel values than this is kept in memory

# For touching heads. Both are set by hand.
_MIN_KEY_FRAMES = 3  # in a row
_SAME_HEAD_DISTANCE = 0.6  # head lengths, from the interpolated position of an existing track


@dataclass(frozen=True, eq=False)
class TrackedVideo:
    """The result of tracking a video. The attributes' names are keys in the stored record.

    Attributes
    ----------
    tracks : list of Track
        One for every object that may be a sperm.
    shape : tuple of int
        The frames' height and width.
    frame_count : int
    head_length : float
        In pixels.
    heads_a_frame : float
        The mean number of heads that the finder found in a key frame, whether or not they could be tracked.
    times : (frames,) or (0,) float array
        In seconds, from the file.
    pixel_size : float or None
        In µm, from the file.
    identity, first_frame : str
        The content hash of the whole video, to which corrections refer, and that of its first frame.
    remark, problem : str
        A note for the user on how the file was read, and the reason if only part of it could be read.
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


def track_video(frames: Frames, analysis: SpermAnalysis, progress: Progress = no_progress) -> TrackedVideo:
    """Read a video frame by frame, and track every object that may be a sperm."""
    _check_length(frames)
    frames.check_is_one_sequence()
    height, width = frames.shape[:2]
    check_region_fits(analysis.settings.region, (height, width))
    hashes = [""] * len(frames)

    # The training frames are read first, and seeking to a frame decodes those before it. So a short clip is cached.
    cached = list(frames) if len(frames) * np.prod(frames.shape) <= _MAX_CACHED_VALUES else None

    def read(frame: int) -> Floats:
        pixels = cached[frame] if cached else frames.read(frame)
        if pixels.shape[:2] != (height, width):
            raise InputError(f"Frame {frame} differs in size from the others, so they are not one video.")
        hashes[frame] = content_hash_of(pixels)
        return to_grey(pixels)

    def detect_with_progress() -> Iterator[Detections]:
        for done, detections in enumerate(detector, start=1):
            progress(done, len(frames), "Tracking")
            yield detections

    progress(0, 0, "Learning what the heads look like")
    settings = analysis.settings.changed(pixel_size=analysis.settings.effective_pixel_size(frames.pixel_size))
    detector = VideoDetector(read, len(frames), settings, analysis.finder)
    segments = link(detect_with_progress(), detector.head_length)
    progress(0, 0, "Joining tracks")
    tracks = close_gaps(segments, detector.head_length)
    tracks += _track_touching_heads(detector.unmatched_heads, tracks, len(frames), detector.head_length)
    return TrackedVideo(
        tracks=[track.as_float32() for track in tracks],
        shape=(height, width),
        frame_count=len(frames),
        head_length=detector.head_length,
        heads_a_frame=float(np.mean(detector.head_counts)),
        times=_frame_times(frames),
        pixel_size=frames.pixel_size,
        identity=video_hash(hashes),
        first_frame=hashes[0],
        remark=frames.picture(0).remark,
        problem=frames.problem,
    )


def _track_touching_heads(
    unmatched_heads: Mapping[int, Detections], tracks: Sequence[Track], frame_count: int, head_length: float
) -> list[Track]:
    """Return extra tracks for still heads that touch another.

    The pixel classifier gives one peak for two touching heads, and only the finder separates them. So a head that
    matches no peak in several consecutive key frames gets a track, if it stays in place or drifts at a constant speed.
    `unmatched_heads` holds those heads for each of the evenly spaced key frames, and `head_length` is in pixels.
    """
    key_frames = np.array(list(unmatched_heads))
    if len(key_frames) < _MIN_KEY_FRAMES:
        return []
    interpolated: dict[int, list[Floats]] = {frame: [] for frame in unmatched_heads}
    for track in tracks:
        for frame in interpolated.keys() & track.frames[~track.is_seen].tolist():
            interpolated[frame].append(track.centre_in(frame))
    untracked = []
    for frame, heads in unmatched_heads.items():
        distances = cdist(heads.centres, np.reshape(interpolated[frame], (-1, 2)))
        untracked.append(heads[(distances > _SAME_HEAD_DISTANCE * head_length).all(axis=1)])

    extra_tracks = []
    margin = (key_frames[1] - key_frames[0]) // 2
    for segment in link(untracked, head_length):
        if len(segment) < _MIN_KEY_FRAMES:
            continue
        seen_in = key_frames[segment.frames]
        frames = np.arange(max(seen_in[0] - margin, 0), min(seen_in[-1] + margin + 1, frame_count))
        slope, intercept = np.polyfit(seen_in, segment.centres, deg=1)
        line = intercept + np.outer(frames, slope)
        if length_of(line[seen_in - frames[0]] - segment.centres).mean() < MAX_JITTER * head_length:
            finder_logits = np.full(len(frames), np.nan)
            finder_logits[seen_in - frames[0]] = segment.finder_logits
            extra_tracks.append(Track(int(frames[0]), line, np.zeros(len(frames)), finder_logits))
    return extra_tracks


def video_hash(frame_hashes: list[str]) -> str:
    """Return the content hash of a whole video, given that of each frame."""
    return sha256(" ".join(frame_hashes).encode()).hexdigest()[: len(frame_hashes[0])]


def _check_length(frames: Frames) -> None:
    if len(frames) == 1:
        raise InputError("This is a single image, and motility needs a video.")
    if len(frames) < MIN_FRAMES:
        raise InputError(f"There are only {len(frames)} frames, and tracking needs {MIN_FRAMES}. Film for a second.")
    if len(frames) > MAX_FRAMES:
        raise InputError(f"The video has {len(frames):,} frames, and the limit is {MAX_FRAMES:,}. Split it into parts.")


def _frame_times(frames: Frames) -> Floats:
    """Return the file's timestamps, which allow for dropped frames, or else the times that its frame rate implies."""
    times = np.array(frames.times, float)
    if len(times) and (np.diff(times) > 0).all():
        return times
    return np.arange(len(frames)) / frames.frame_rate if frames.frame_rate else np.zeros(0)
