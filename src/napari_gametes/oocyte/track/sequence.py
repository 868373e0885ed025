"""The pictures of one tracked sequence: a file, a folder of frames, or an array."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from napari_gametes.core.errors import InputError
from napari_gametes.core.settings import Settings
from napari_gametes.io.discovery import Source, image_files, sample_of
from napari_gametes.io.frames import Frames
from napari_gametes.io.images import open_frames
from napari_gametes.study.facts import identity_of
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.images import ImageSet
from napari_gametes.study.saving import source_of_array
from napari_gametes.vision.arrays import Array


@dataclass(frozen=True)
class TrackedSequence:
    """Where the frames are, and how they are read.

    Attributes
    ----------
    source : Source
        The file or folder, and what the tables call it.
    settings : Settings
        Their `stack` and `channel` apply.
    loose : ImageSet or None
        The pictures, if they are not just those of a file or a folder.
    """

    source: Source
    settings: Settings
    loose: ImageSet | None = None

    @classmethod
    def at(cls, path: Path, settings: Settings) -> Self:
        """Take the file or folder at an absolute path."""
        sample = path.name if path.is_dir() else sample_of(path, path.name, settings.sample_by)
        return cls(Source(path, path.name, sample), settings)

    @classmethod
    def shown_by(cls, images: ImageSet) -> Self:
        """Take what a layer shows."""
        paths = [source.path for source in images.sources]
        if not images.held and len(paths) == 1:
            return cls.at(paths[0], images.settings)
        if not images.held and set(images.counts) == {1} and image_files(paths[0].parent) == paths:
            return cls.at(paths[0].parent, images.settings)
        return cls(images.sources[0], images.settings, images)

    def open(self) -> AbstractContextManager[Frames]:
        """Open it as tracking reads it."""
        if self.loose:
            return self.loose.as_sequence()
        return open_frames(self.source.path, self.settings.stack, self.settings.channel, grey=True)

    def read(self, plane: int, identity: str) -> Array | None:
        """Read one frame's pixels. None if they are gone, or are no longer those of this identity."""
        try:
            with self.open() as frames:
                pixels = frames.read(plane) if plane < len(frames) else None
        except InputError:
            return None
        return pixels if pixels is not None and identity_of(pixels) == identity else None

    def source_in(self, folder: ResultsFolder, identities: Sequence[str]) -> Source:
        """Say where a results folder is to find the frames with these identities. An array goes into the folder."""
        if self.loose is None:
            return self.source
        if not self.loose.held:
            raise InputError(
                "Tracks are saved for one video, one stack or a whole folder of frames, and these are several files. "
                "Put the frames in a folder of their own, and track that: your corrections will apply."
            )
        return source_of_array(folder, self.source, identities)

    def keep_at(self, source: Source) -> None:
        """Write an array to where `source_in` said. Files stay where they are."""
        if self.loose:
            self.loose.write_array(source.path)
