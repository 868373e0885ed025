"""The pictures under review: the frames of some files, or of an array, as one run of planes."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import tifffile

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import to_grey
from napari_gametes.core.settings import Settings
from napari_gametes.io.atomic import atomic
from napari_gametes.io.discovery import Source, find_sources, sample_of
from napari_gametes.io.frames import Frames
from napari_gametes.io.images import open_frames
from napari_gametes.layers.lazy import stack_of
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.pixels import to_display


@dataclass(eq=False)
class ImageSet:
    """`counts` are each source's frames, 0 for one in `errors`. `held` is an array's frames, which have no file."""

    name: str
    sources: list[Source]
    counts: list[int]
    shape: tuple[int, int]
    settings: Settings
    pixel_size: float | None = None
    errors: dict[str, str] = field(default_factory=dict)
    held: Frames | None = None

    def __post_init__(self) -> None:
        self.planes = [(index, frame) for index, count in enumerate(self.counts) for frame in range(count)]
        self._open: tuple[int, Frames] | None = None
        self._lock = Lock()

    def __deepcopy__(self, memo: object) -> "ImageSet":
        return self  # napari copies a layer's metadata with the layer

    @classmethod
    def of_paths(cls, paths: list[Path], settings: Settings) -> "ImageSet":
        sources, counts, shapes, sizes = find_sources(paths, settings.sample_by), [], [], set()
        errors: dict[str, str] = {}
        for source in sources:
            try:
                with open_frames(source.path, settings.stack, settings.channel) as frames:
                    counts.append(len(frames))
                    shapes.append(frames.shape[:2])
                    sizes.add(frames.pixel_size)
                    errors |= {source.name: frames.problem} if frames.problem else {}
            except InputError as error:
                counts.append(0)
                errors[source.name] = str(error)
        if not shapes:
            raise InputError(next(iter(errors.values())))
        height, width = np.max(shapes, 0).tolist()
        name = paths[0].absolute().name if len(paths) == 1 else paths[0].absolute().parent.name
        return cls(name, sources, counts, (height, width), settings, sizes.pop() if len(sizes) == 1 else None, errors)

    @classmethod
    def of_array(cls, data: Any, name: str, rgb: bool, settings: Settings) -> "ImageSet":
        leading, shape = data.shape[: data.ndim - 2 - rgb], tuple(data.shape[data.ndim - 2 - rgb :])
        if len(leading) > 1:
            raise InputError(
                f"'{name}' has {len(leading)} axes besides y and x. "
                "Split it into stacks of one axis, such as one channel each."
            )
        frames = Frames(leading[0] if leading else 1, shape, lambda index: np.asarray(data[index] if leading else data))
        file = "".join(letter if letter.isalnum() or letter in " -_()" else "_" for letter in name).strip() + ".tif"
        return cls(name, [Source(Path(file), file, name)], [len(frames)], (shape[0], shape[1]), settings, held=frames)

    def open(self, index: int, grey: bool = True) -> AbstractContextManager[Frames]:
        if self.held:
            return nullcontext(self.held)
        return open_frames(self.sources[index].path, self.settings.stack, self.settings.channel, grey)

    def regrouped(self, sample_by: str) -> "ImageSet":
        """A copy whose files are grouped into samples by another rule."""
        if self.held or sample_by == self.settings.sample_by:
            return replace(self)
        sources = [replace(source, sample=sample_of(source.path, source.name, sample_by)) for source in self.sources]
        return replace(self, sources=sources, settings=self.settings.changed(sample_by=sample_by))

    def as_sequence(self) -> AbstractContextManager[Frames]:
        """All planes as one sequence."""
        return (
            self.open(0)
            if len(self.sources) == 1
            else Frames(len(self.planes), self.shape, self.read, self.pixel_size, is_video=True)
        )

    def read(self, plane: int) -> Array:
        """As shown. The last file stays open, so that stepping through a video is quick."""
        index, frame = self.planes[plane]
        if self.held or self.counts[index] == 1:
            with self.open(index, grey=False) as frames:
                return frames.read(frame)
        with self._lock:
            if not self._open or self._open[0] != index:
                if self._open:
                    self._open[1].close()
                self._open = index, self.open(index, grey=False).__enter__()
            return self._open[1].read(frame)

    def as_stack(self) -> Any:
        """Layer data with the first readable picture's type. None if no picture is there any more."""
        first = next(
            (picture for plane in range(len(self.planes)) if (picture := self._or_none(plane)) is not None), None
        )
        if first is None:
            return None

        def make(plane: int) -> Array:
            picture = self._or_none(plane)
            if picture is None:
                return np.zeros((1, 1, *first.shape[2:]))
            if (picture.dtype, picture.shape[2:]) == (first.dtype, first.shape[2:]):
                return picture
            grey = to_display(to_grey(picture)) * (float(first.max()) / 255)
            return grey[..., None] if first.ndim == 3 else grey

        return stack_of(len(self.planes), self.shape + first.shape[2:], first.dtype, make)

    def _or_none(self, plane: int) -> Array | None:
        with suppress(InputError):
            return self.read(plane)
        return None

    @cached_property
    def identities(self) -> list[str]:
        """For each source, a name for its content, by which its corrections are found again.

        Empty for a file that is gone.
        """
        return [self._identity(index) if count else "" for index, count in enumerate(self.counts)]

    def _identity(self, index: int) -> str:
        digest = sha256(str(self.counts[index]).encode())
        with suppress(InputError), self.open(index) as frames:
            for frame in sorted({0, len(frames) - 1}):
                digest.update(to_grey(frames.read(frame)).data)
            return digest.hexdigest()[:24]
        return ""

    def on_disk(self, folder: Path) -> tuple[list[Source], Callable[[], None]]:
        """The sources as a results folder will name them, and what copies an array there."""
        held = self.held
        if not held:
            return self.sources, lambda: None
        source = replace(self.sources[0], path=folder / "images" / self.identities[0] / self.sources[0].name)

        def copy() -> None:
            first = held.read(0)
            with atomic(source.path) as temporary:
                tifffile.imwrite(
                    temporary,
                    iter(held),
                    shape=(len(held), *first.shape),
                    dtype=first.dtype,
                    compression="zlib",
                    photometric="rgb" if first.ndim == 3 else "minisblack",
                    metadata={"axes": "PYXS"[: first.ndim + 1]},
                )

        return [source], copy
