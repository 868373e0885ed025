"""The images under review: the frames of some files or of an array, numbered as one sequence of planes."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import tifffile

from napari_gametes.core.errors import FILE_ERRORS, InputError
from napari_gametes.core.layers import LayerData
from napari_gametes.core.lazy_stack import make_lazy_stack
from napari_gametes.core.picture import COLOUR, Picture, to_grey
from napari_gametes.core.settings import Settings
from napari_gametes.io.atomic import atomic
from napari_gametes.io.axes import CHANNELS, COLUMNS, POSITIONS, ROWS, SAMPLES, UNNAMED, Axes, Index
from napari_gametes.io.calibration import Calibration
from napari_gametes.io.discovery import Source, find_sources, sample_of
from napari_gametes.io.frames import Frames
from napari_gametes.io.images import open_frames
from napari_gametes.io.scenes import Scene, frames_from_scenes
from napari_gametes.study.migrations import first_release_name
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.pixels import to_display


def array_scene(data: Any, codes: str, settings: Settings, calibration: Calibration) -> Scene:
    """Return a (..., height, width[, colours]) array, which may be lazy, as a scene. Axes of length 1 are dropped.

    `codes` has one of the axis codes of `io.axes` for each axis. An unnamed axis holds fields of view, unless the
    settings `stack` or `channel` say that it holds channels. An `InputError` is raised if several axes are unnamed,
    because one of them may hold channels, or if the chosen channel does not exist.
    """
    kept = [axis for axis, size in enumerate(data.shape) if size > 1 or codes[axis] in (ROWS, COLUMNS)]
    codes = "".join(codes[axis] for axis in kept)
    if codes.count(UNNAMED) > 1:
        raise InputError(
            f"The layer has {codes.count(UNNAMED)} unnamed axes besides y and x. "
            "Split it into stacks of one axis, or set its axis_labels to t, z or c."
        )
    may_hold_channels = CHANNELS not in codes and SAMPLES not in codes and settings.channel is not None
    if settings.stack != "channels" and not may_hold_channels:
        codes = codes.replace(UNNAMED, POSITIONS)
    axes = Axes(codes, tuple(data.shape[axis] for axis in kept), settings.stack, settings.channel)

    def read(index: Index) -> Array:
        position = dict(zip(kept, index, strict=True))
        return np.asarray(data[tuple(position.get(axis, 0) for axis in range(len(data.shape)))])

    return Scene(axes, read, calibration)


def write_scene(path: Path, scene: Scene) -> None:
    """Write an `array_scene` as a TIFF file, from which the same settings read the same images."""
    axes = scene.axes

    def pages() -> Iterator[Array]:
        for frame in range(axes.count):
            for channel in range(axes.channel_count):
                stored = axes.to_standard_order(scene.read_raw(axes.index(frame, channel)))
                yield scene.calibration.make_pixels_square(stored)

    frame_codes = [code for code in axes.codes if code not in (CHANNELS, ROWS, COLUMNS, SAMPLES)]
    outer = [(code, axes.size(code)) for code in frame_codes]
    if axes.channel_count > 1:
        outer.append((CHANNELS, axes.channel_count))
    first = next(pages())
    page_codes = ROWS + COLUMNS + SAMPLES
    with atomic(path) as temporary:
        tifffile.imwrite(
            temporary,
            pages(),
            shape=(*(size for _, size in outer), *first.shape),
            dtype=first.dtype,
            compression="zlib",
            photometric="rgb" if axes.size(SAMPLES) >= len(COLOUR) else "minisblack",
            planarconfig="contig" if axes.size(SAMPLES) > 1 else None,
            metadata={"axes": "".join(code for code, _ in outer) + page_codes[: first.ndim]},
        )


@dataclass(eq=False)
class ImageSet:
    """The images that one layer shows.

    Attributes
    ----------
    name : str
        The layer's name.
    sources : list of Source
        The files. An array has one source, which is not on disk.
    counts : list of int
        The number of frames in each source, or 0 if it could not be opened.
    shape : tuple of int
        The smallest height and width into which every frame fits.
    settings : Settings
        The settings by which the files are read and grouped.
    pixel_size : float or None
        In µm, if it is the same in all files.
    errors : dict of str to str
        The error of each source that failed, by its name.
    array_frames : Frames or None
        The frames of an array. None for files.
    replaced : set of int
        The sources whose content has changed since they were analysed. They are treated as missing.
    scene : Scene or None
        The array itself, with its axes.
    planes : list of (int, int)
        The index of each plane's source, and its frame in that source.
    """

    name: str
    sources: list[Source]
    counts: list[int]
    shape: tuple[int, int]
    settings: Settings
    pixel_size: float | None = None
    errors: dict[str, str] = field(default_factory=dict)
    array_frames: Frames | None = None
    replaced: set[int] = field(default_factory=set)
    scene: Scene | None = None

    def __post_init__(self) -> None:
        """List the frames of all sources as planes."""
        self.planes = [(index, frame) for index, count in enumerate(self.counts) for frame in range(count)]
        self._last_opened: tuple[int, Frames] | None = None
        self._lock = Lock()

    def __deepcopy__(self, memo: object) -> "ImageSet":
        """Return the same object, because napari copies a layer's metadata."""
        return self

    @classmethod
    def from_paths(cls, paths: list[Path], settings: Settings) -> "ImageSet":
        """Open files and folders, without reading their pixels. At least one file must be readable."""
        first = paths[0].absolute()
        name = first.name if len(paths) == 1 else first.parent.name
        return cls.from_sources(name, find_sources(paths, settings.sample_by), settings)

    @classmethod
    def from_sources(cls, name: str, sources: list[Source], settings: Settings) -> "ImageSet":
        """Open files that are already named and grouped. At least one must be readable."""
        counts = []
        shapes = []
        pixel_sizes = []
        errors = {}
        for source in sources:
            try:
                with open_frames(source.path, settings.stack, settings.channel) as frames:
                    counts.append(len(frames))
                    shapes.append(frames.shape[:2])
                    pixel_sizes.append(frames.pixel_size)
                    if frames.problem:
                        errors[source.name] = frames.problem
            except FILE_ERRORS as error:
                counts.append(0)
                errors[source.name] = str(error)
        if not shapes:
            raise InputError(next(iter(errors.values())))
        return cls(name, sources, counts, enclosing_shape(shapes), settings, common_pixel_size(pixel_sizes), errors)

    @classmethod
    def from_array(cls, scene: Scene, name: str, settings: Settings) -> "ImageSet":
        """Wrap a layer's `array_scene`, given the layer's name and the settings that made the scene."""
        frames = frames_from_scenes([scene])
        file = "".join(char if char.isalnum() or char in " -_()" else "_" for char in name).strip() + ".tif"
        source = Source(Path(file), file, name)
        height, width = frames.shape[:2]
        return cls(
            name,
            [source],
            [len(frames)],
            (height, width),
            settings,
            frames.pixel_size,
            array_frames=frames,
            scene=scene,
        )

    @property
    def layer_shape(self) -> tuple[int, ...]:
        """The shape of a layer that covers these images. For a single image, it has no axis of planes."""
        return self.shape if len(self.planes) == 1 else (len(self.planes), *self.shape)

    def name_of(self, plane: int) -> str:
        """Return a plane's name for display: its file, and its frame if the file has several."""
        index, frame = self.planes[plane]
        name = self.sources[index].name
        return name if self.counts[index] == 1 else f"{name}, frame {frame}"

    def regrouped(self, sample_by: str) -> "ImageSet":
        """Return a copy whose files are grouped into samples by another rule."""
        if self.array_frames or sample_by == self.settings.sample_by:
            return replace(self)
        sources = [replace(source, sample=sample_of(source.path, source.name, sample_by)) for source in self.sources]
        return replace(self, sources=sources, settings=self.settings.changed(sample_by=sample_by))

    def open(self, index: int, grey: bool = False) -> AbstractContextManager[Frames]:
        """Open one source. With `grey`, a decoder may skip the colour."""
        if self.array_frames:
            return nullcontext(self.array_frames)
        if index in self.replaced:
            raise InputError(f"{self.sources[index].name} is no longer the image that was analysed.")
        return open_frames(self.sources[index].path, self.settings.stack, self.settings.channel, grey)

    def picture(self, plane: int) -> Picture:
        """Read one plane with all its channels."""
        index, frame = self.planes[plane]
        with self.open(index) as frames:
            return frames.picture(frame)

    def read(self, plane: int) -> Array:
        """Read one (height, width) or (height, width, 3) plane, as it is shown."""
        index, frame = self.planes[plane]
        if self.array_frames or self.counts[index] == 1:
            with self.open(index) as frames:
                return frames.read(frame)
        with self._lock:  # the last file stays open, so that stepping through a video is quick
            if self._last_opened and self._last_opened[0] != index:
                self._last_opened[1].close()
                self._last_opened = None
            if self._last_opened is None:
                self._last_opened = index, self.open(index).__enter__()
            return self._last_opened[1].read(frame)

    def try_read(self, plane: int) -> Array | None:
        """Read one plane, or return None if its file is missing or unreadable."""
        try:
            return self.read(plane)
        except FILE_ERRORS:
            return None

    def as_stack(self) -> Any:
        """Return lazy layer data with the dtype of the first readable image, or None if no image is readable."""
        images = (self.try_read(plane) for plane, (_, frame) in enumerate(self.planes) if frame == 0)
        first = next((image for image in images if image is not None), None)
        if first is None:
            return None
        colour_axis = first.shape[2:]

        def make_plane(plane: int) -> Array:
            image = self.try_read(plane)
            if image is None:
                return np.zeros((1, 1, *colour_axis))
            if image.dtype == first.dtype and image.shape[2:] == colour_axis:
                return image
            grey = to_display(to_grey(image)) * (float(first.max()) / 255)
            return grey[..., None] if colour_axis else grey

        return make_lazy_stack(len(self.planes), self.shape + colour_axis, first.dtype, make_plane)

    def layer_data(self) -> list[LayerData]:
        """Return one lazy image layer in pixel units, or no layer if the images are missing."""
        data = self.as_stack()
        return [] if data is None else [(data, {"name": self.name, "rgb": data.ndim > len(self.layer_shape)}, "image")]

    def first_release_name(self, index: int) -> str:
        """Return the name under which release 0.1.0 knew a source's content, or "" if the file is missing."""
        try:
            with self.open(index, grey=True) as frames:
                return first_release_name(frames)
        except FILE_ERRORS:
            return ""

    def write_array(self, path: Path) -> None:
        """Write the images as a TIFF file if they are an array. Images from files are not copied."""
        if self.scene:
            write_scene(path, self.scene)


def enclosing_shape(shapes: Sequence[tuple[int, ...]]) -> tuple[int, int]:
    """Return the smallest height and width into which images of all these shapes fit."""
    height, width = np.max(shapes, axis=0).tolist()
    return height, width


def common_pixel_size(pixel_sizes: Sequence[float | None]) -> float | None:
    """Return the pixel size if it is the same in all images, and otherwise None."""
    return pixel_sizes[0] if len(set(pixel_sizes)) == 1 else None
