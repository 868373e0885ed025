"""Which of some files are videos. A folder of single pictures is one."""

from itertools import groupby
from pathlib import PurePosixPath

from napari_gametes.core.errors import InputError
from napari_gametes.core.settings import Settings
from napari_gametes.io.discovery import VIDEOS, Source, image_files, sample_of
from napari_gametes.io.images import open_frames


def as_videos(sources: list[Source], settings: Settings) -> list[Source]:
    """Put one source in the place of all the files of each folder of frames."""
    videos = []
    for _, in_folder in groupby(sources, key=lambda source: source.path.parent):
        files = list(in_folder)
        videos += [_folder_of(files[0], settings.sample_by)] if _are_frames(files, settings) else files
    return videos


def _are_frames(files: list[Source], settings: Settings) -> bool:
    paths = [file.path for file in files]
    if len(paths) == 1 or any(path.suffix.lower() in VIDEOS for path in paths):
        return False
    try:
        with open_frames(paths[0], settings.stack, settings.channel) as first:
            return len(first) == 1 and image_files(paths[0].parent) == paths
    except InputError:
        return False


def _folder_of(frame: Source, sample_by: str) -> Source:
    """Name a folder of frames as a file would be. One that lies in no subfolder is a sample of its own."""
    folder = frame.path.parent
    name = str(PurePosixPath(frame.name).parent) if "/" in frame.name else folder.name
    if sample_by not in ("folder", "file"):
        return Source(folder, name, frame.sample)
    return Source(folder, name, sample_of(folder, name, sample_by) if "/" in name else name)
