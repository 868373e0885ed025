"""Select the videos among a study's files. A folder of single frames counts as one video."""

from contextlib import suppress
from itertools import groupby
from pathlib import PurePosixPath

from napari_gametes.core.errors import FILE_ERRORS, InputError
from napari_gametes.core.settings import Settings
from napari_gametes.io.discovery import PLAIN_IMAGES, VIDEOS, Source, image_files, sample_of
from napari_gametes.io.images import open_frames
from napari_gametes.sperm.tracking.video import MIN_FRAMES, TrackedVideo
from napari_gametes.study.frame_metadata import content_hash_of
from napari_gametes.study.groups.names import quote_names
from napari_gametes.vision.arrays import Array


def select_videos(sources: list[Source], settings: Settings) -> tuple[list[Source], list[str]]:
    """Return one source for each video, and notes on the still images and exports that were skipped."""
    exports = [source for source in sources if _is_export(source)]
    if len(exports) == len(sources):
        raise InputError("This video was exported with its tracks drawn on it. Give the original.")
    videos = []
    for _, in_folder in groupby(
        (each for each in sources if each not in exports), key=lambda source: source.path.parent
    ):
        files = list(in_folder)
        videos += [_folder_source(files[0], settings.sample_by)] if _are_frames(files, settings) else files
    stills = {source: None for source in videos if _is_still(source, settings)}
    if len(stills) == len(videos):
        raise InputError(
            "Motility needs a video, not single images. If they are its frames, give a folder that holds only them."
        )
    notes = [f"Single images that were passed over: {quote_names([each.name for each in stills])}."] if stills else []
    if exports:
        notes.append(
            f"Exports with tracks drawn on them were passed over: {quote_names([each.name for each in exports])}."
        )
    return [source for source in videos if source not in stills], notes


def read_video_frame(video: TrackedVideo, source: Source, settings: Settings, frame: int = 0) -> Array | None:
    """Read a tracked video's (height, width[, 3]) frame, or return None if the file is missing or has changed."""
    with suppress(InputError), open_frames(source.path, settings.stack, settings.channel, grey=True) as frames:
        if len(frames) == video.frame_count and content_hash_of(frames.read(0)) == video.first_frame:
            return frames.read(frame)
    return None


def _is_export(source: Source) -> bool:
    if source.path.suffix.lower() != ".mp4":
        return False
    from napari_gametes.io.video import is_export  # only videos need FFmpeg loaded

    return is_export(source.path)


def _is_still(source: Source, settings: Settings) -> bool:
    """Return whether a file holds one image. An unreadable file that may be a video is kept, to list its error."""
    suffix = source.path.suffix.lower()
    if suffix in VIDEOS or source.path.is_dir():
        return False
    try:
        with open_frames(source.path, settings.stack, settings.channel) as frames:
            return len(frames) == 1 and not frames.problem
    except FILE_ERRORS:
        return suffix in PLAIN_IMAGES


def _are_frames(files: list[Source], settings: Settings) -> bool:
    paths = [file.path for file in files]
    is_one_kind = len({path.suffix.lower() for path in paths}) == 1
    if len(paths) < MIN_FRAMES or not is_one_kind or image_files(paths[0].parent) != paths:
        return False
    return _is_still(files[0], settings) and _is_still(files[-1], settings)


def _folder_source(frame: Source, sample_by: str) -> Source:
    """Return the source for a folder of frames, named like a file. A top-level folder is a sample of its own."""
    folder = frame.path.parent
    name = str(PurePosixPath(frame.name).parent) if "/" in frame.name else folder.name
    if sample_by not in ("folder", "file"):
        return Source(folder, name, frame.sample)
    return Source(folder, name, sample_of(folder, name, sample_by) if "/" in name else name)
