"""Track one video. The tracks are in frames and pixels, so the frame rate and pixel size can be corrected later."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from itertools import islice

import numpy as np

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import to_grey
from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.core.region import check_region_fits
from napari_gametes.io.frames import Frames
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.stills.analysis import SpermAnalysis
from napari_gametes.sperm.tracking.detection import VideoDetector
from napari_gametes.sperm.tracking.linking import close_gaps, link
from napari_gametes.sperm.tracking.timeline import WHOLE, FrameSummariser, FrameSummary, Timeline, relative_positions
from napari_gametes.sperm.tracking.track import Detections, Track
from napari_gametes.study.frame_metadata import content_hash_of
from napari_gametes.vision.arrays import Array, Floats, Integers
from napari_gametes.vision.lit_field import LitField
from napari_gametes.vision.pixels import interlaced_field

MIN_FRAMES = 8
MAX_FRAMES = 36_000  # ten minutes at 60 frames a second

_MAX_CACHED_BYTES = 250_000_000  # a video is read twice, so one that is no larger is kept in memory


@dataclass(frozen=True, eq=False)
class TrackedVideo:
    """The result of tracking a video. The attributes' names are keys in the stored record.

    Attributes
    ----------
    tracks : list of Track
        One for every object that may be a sperm, in the frames of the `timeline`.
    timeline : Timeline
    lit_field : LitField
    head_length : float
        In pixels.
    heads_a_frame : float
        The mean number of heads that the finder found in a key frame, whether or not they could be tracked.
    stored_rate : float or None
        Stored frames a second, from the file.
    pixel_size : float or None
        In µm, from the file.
    identity, first_frame : str
        The content hash of the whole video, to which corrections refer, and that of its first frame.
    remark, problem : str
        A note for the user on how the file was read, and the reason if only part of it could be read.
    is_frozen : bool
        Whether nearly all stored frames repeat one image. The `timeline` then takes them as they are.
    """

    tracks: list[Track]
    timeline: Timeline
    lit_field: LitField
    head_length: float
    heads_a_frame: float
    stored_rate: float | None
    pixel_size: float | None
    identity: str
    first_frame: str
    remark: str = ""
    problem: str = ""
    is_frozen: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        """The frames' height and width."""
        return self.lit_field.shape

    @property
    def frame_count(self) -> int:
        """The number of stored frames."""
        return len(self.timeline.shown)

    def observed_in(self, track: Track) -> int:
        """Count the frames of a track that have an image."""
        return int(self._observed_before[track.stop] - self._observed_before[track.start])

    def presence(self, track: Track) -> float:
        """Return the fraction of all images in which a track is present."""
        return self.observed_in(track) / self.timeline.observed_count

    @cached_property
    def _observed_before(self) -> Integers:
        return np.append(0, self.timeline.is_observed.cumsum())


def track_video(frames: Frames, analysis: SpermAnalysis, progress: Progress = no_progress) -> TrackedVideo:
    """Work out a video's timeline and its lit field, and track every object that may be a sperm."""
    _check_length(frames)
    frames.check_is_one_sequence()
    settings = analysis.settings.changed(pixel_size=analysis.settings.effective_pixel_size(frames.pixel_size))
    check_region_fits(settings.region, frames.shape[:2])
    positions, interval = relative_positions(frames.times or frames.numbers, len(frames))
    stored_rate = 1 / interval if interval and frames.times else frames.frame_rate
    wanted = _frames_in_time_range(positions, stored_rate, settings)
    hashes, summaries, read_stored = _survey(frames, wanted, progress)

    timeline = Timeline.from_summaries(summaries, positions, wanted, read_stored)
    is_frozen = timeline.observed_count < MIN_FRAMES
    if is_frozen:
        if len(wanted) - timeline.unlit < MIN_FRAMES:
            raise InputError(f"Fewer than {MIN_FRAMES} frames are well lit. The others are black or overexposed.")
        timeline = Timeline.as_stored(np.arange(len(frames), dtype=float))
    observed = np.concatenate(timeline.stretches)
    lit_field = LitField.find(read_stored(timeline.sources[observed[len(observed) // 2]]))

    def read(image: int) -> Floats:
        grey, first_row = read_stored(timeline.sources[observed[image]]), timeline.first_rows[observed[image]]
        return lit_field.fill(grey if first_row == WHOLE else interlaced_field(grey, first_row))

    def detect_with_progress() -> Iterator[Detections]:
        for done, detections in enumerate(detector, start=1):
            progress(done, len(observed), "Tracking")
            yield detections[lit_field.distances(detections.centres) > 0]

    progress(0, 0, "Learning what the heads look like")
    detector = VideoDetector(read, len(observed), settings, analysis.finder)
    detections = detect_with_progress()
    tracks = []
    for stretch in timeline.stretches:
        segments = link(zip(stretch.tolist(), islice(detections, len(stretch)), strict=True), detector.head_length)
        tracks += close_gaps(segments, detector.head_length)
    return TrackedVideo(
        tracks=[track.as_float32() for track in tracks],
        timeline=timeline,
        lit_field=lit_field,
        head_length=detector.head_length,
        heads_a_frame=float(np.mean(detector.head_counts)),
        stored_rate=stored_rate,
        pixel_size=frames.pixel_size,
        identity=video_hash(hashes),
        first_frame=hashes[0],
        remark=frames.picture(0).remark,
        problem=frames.problem,
        is_frozen=is_frozen,
    )


def video_hash(frame_hashes: Sequence[str]) -> str:
    """Return the content hash of a whole video, given that of each frame."""
    return sha256(" ".join(frame_hashes).encode()).hexdigest()[: len(frame_hashes[0])]


def _check_length(frames: Frames) -> None:
    if len(frames) == 1:
        raise InputError("This is a single image, and motility needs a video.")
    if len(frames) < MIN_FRAMES:
        raise InputError(f"There are only {len(frames)} frames, and tracking needs {MIN_FRAMES}. Film for a second.")
    if len(frames) > MAX_FRAMES:
        raise InputError(f"The video has {len(frames):,} frames, and the limit is {MAX_FRAMES:,}. Split it into parts.")


def _frames_in_time_range(positions: Floats, stored_rate: float | None, settings: SpermSettings) -> range:
    """Return the stored frames between the settings' start and end, by the file's own clock if it has one."""
    if not settings.start_s and not settings.end_s:
        return range(len(positions))
    rate = stored_rate or settings.frame_rate
    if not rate:
        raise InputError("A time range needs the frame rate, and the file states none.")
    limits = np.array([settings.start_s, settings.end_s or np.inf]) * rate
    wanted = range(*np.searchsorted(positions, limits - 0.5).tolist())
    if len(wanted) < MIN_FRAMES:
        raise InputError(
            f"The time range holds {len(wanted)} frames, and tracking needs {MIN_FRAMES}. "
            f"The video lasts {(positions[-1] + 1) / rate:.3g} s."
        )
    return wanted


def _survey(
    frames: Frames, wanted: range, progress: Progress
) -> tuple[list[str], list[FrameSummary], Callable[[int], Floats]]:
    """Read a video once. Return each frame's hash, the `wanted` ones' summaries, and a function that reads those."""
    hashes, summaries = [], []
    cache: dict[int, Array] = {}
    summarise = FrameSummariser()
    for frame, pixels in enumerate(frames):
        progress(frame, len(frames), "Reading")
        if pixels.shape[:2] != frames.shape[:2]:
            raise InputError(f"Frame {frame} differs in size from the others, so they are not one video.")
        hashes.append(content_hash_of(pixels))
        if frame in wanted:
            summaries.append(summarise(to_grey(pixels)))
            if len(wanted) * pixels.nbytes <= _MAX_CACHED_BYTES:
                cache[frame] = pixels
    return hashes, summaries, lambda frame: to_grey(cache[frame] if frame in cache else frames.read(int(frame)))
