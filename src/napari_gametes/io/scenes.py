"""Convert the arrays of any file format into frames: upright, with square pixels, and in the chosen channel."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import overload

import numpy as np

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import COLOUR, GREY, MAX_PIXELS, Picture, check_size
from napari_gametes.io.axes import (
    DEPTH,
    SAMPLES,
    TIME,
    UPRIGHT,
    AmbiguousAxesError,
    Axes,
    Index,
    apply_orientation,
    is_transposed,
    oriented_shape,
)
from napari_gametes.io.calibration import Calibration
from napari_gametes.io.frames import Frames, enclosing_shape
from napari_gametes.io.read_errors import reading
from napari_gametes.vision.arrays import Array

MAX_VALUES = 4 * MAX_PIXELS  # per plane over all channels: as many as in the largest RGBA image


@dataclass(frozen=True)
class Scene:
    """One array of a file, with its own axes and calibration.

    Attributes
    ----------
    read_raw : callable
        Takes an `Axes.index` and returns that frame as stored, except that colours are in RGB order.
    calibration : Calibration
        The size and shape of the stored pixels.
    orientation : int
        The value of the TIFF orientation tag.
    times : sequence of float
        The time in seconds of each step along `time_axis`, from any origin. Empty if unknown.
    time_axis : str
        `TIME`, or `DEPTH` for ImageJ slices that have a frame interval.
    is_mask : bool
        Whether the values are labels.
    note : str
        A note for the user on how the array is read.
    """

    axes: Axes
    read_raw: Callable[[Index], Array]
    calibration: Calibration = field(default_factory=Calibration)
    orientation: int = UPRIGHT
    channel_names: Sequence[str] = ()
    times: Sequence[float] = ()
    time_axis: str = TIME
    is_mask: bool = False
    note: str = ""

    def __post_init__(self) -> None:
        """Reject an image that exceeds the size limits once its pixels are square."""
        check_size(*self.frame_shape[:2])

    @property
    def frame_shape(self) -> tuple[int, ...]:
        """The (height, width[, samples]) shape of the arrays that `read` returns."""
        shape: tuple[int, ...] = self.calibration.square_shape(*self.axes.frame_shape[:2])
        if self.axes.colour_index is None:
            shape += self.axes.frame_shape[2:]
        return oriented_shape(shape, self.orientation)

    @property
    def is_colour(self) -> bool:
        """Whether a frame has red, green and blue."""
        return self.axes.size(SAMPLES) >= len(COLOUR)

    @property
    def has_channels(self) -> bool:
        """Whether a plane includes all channels. If each channel is RGB, it includes only the chosen one."""
        return self.axes.channel_count > 1 and not self.is_colour and self._channels_fit

    @property
    def pixel_aspect(self) -> float:
        """Width divided by height of a stored pixel, after the orientation is applied."""
        return 1 / self.calibration.aspect if is_transposed(self.orientation) else self.calibration.aspect

    @property
    def notes(self) -> str:
        """All notes for the user on how the array is read."""
        sentences = [self.calibration.note, self.note]
        if self.axes.channel_count > 1 and not self._channels_fit:
            sentences.append("Only the chosen channel was read, since all of them together are too large.")
        return " ".join(filter(None, sentences))

    @property
    def _channels_fit(self) -> bool:
        """Whether all channels of a frame may be in memory at once."""
        return self.axes.channel_count * math.prod(self.frame_shape[:2]) <= MAX_VALUES

    @property
    def finding_channel(self) -> int | None:
        """The channel in which cells are detected, or None for the luminance."""
        return self.axes.channel if self.has_channels else self.axes.colour_index

    @property
    def channels(self) -> tuple[str, ...]:
        """The names along a plane's last axis. Unnamed channels are numbered."""
        if self.is_colour:
            return COLOUR
        if not self.has_channels:
            return GREY
        names = self.channel_names
        if len(names) != self.axes.channel_count:  # they name some other axis
            names = [""] * self.axes.channel_count
        return tuple(name or f"channel {number}" for number, name in enumerate(names))

    def read(self, frame: int) -> Array:
        """Read a frame's chosen channel or colour, or all colours if none was chosen, as (height, width[, samples])."""
        pixels = self._read_channel(frame, self.axes.channel)
        if self.axes.colour_index is None:
            return pixels
        return pixels[..., self.axes.colour_index]

    def read_plane(self, frame: int) -> Array:
        """Read a frame with all its colours or channels and without alpha, as (height, width[, channels])."""
        if not self.has_channels:
            return self._read_without_alpha(frame, self.axes.channel)
        return np.stack(
            [self._read_without_alpha(frame, channel) for channel in range(self.axes.channel_count)], axis=-1
        )

    def frame_times(self) -> list[float | None]:
        """Return each frame's time in seconds, or None where it is unknown."""
        if not self._has_times():
            return [None] * self.axes.count
        return [self.times[step] - self.times[0] for step in self.axes.steps(self.time_axis)]

    def frame_rate(self) -> float | None:
        """Return the mean number of time points per second, if known."""
        if not self._has_times() or len(self.times) == 1:
            return None
        return (len(self.times) - 1) / (self.times[-1] - self.times[0])

    def _has_times(self) -> bool:
        """Return whether every step has a time, and time advances. Some programs write zeros, and damaged files NaN."""
        if len(self.times) != self.axes.size(self.time_axis) or not np.isfinite(self.times).all():
            return False
        return len(self.times) == 1 or self.times[-1] > self.times[0]

    def _read_without_alpha(self, frame: int, channel: int) -> Array:
        """Read one channel as grey or RGB."""
        return Picture.from_array(self._read_channel(frame, channel)).planes[0]

    def _read_channel(self, frame: int, channel: int) -> Array:
        """Read one channel upright, with square pixels and with any colour last."""
        stored = self.axes.to_standard_order(self.read_raw(self.axes.index(frame, channel)))
        square = self.calibration.make_pixels_square(stored, self.is_mask)
        return (
            square if self.orientation == UPRIGHT else np.ascontiguousarray(apply_orientation(square, self.orientation))
        )


class _LazyPlanes(Sequence[Array]):
    """Planes that are read on demand and not cached, because a stack may have thousands."""

    def __init__(self, read: Callable[[int], Array], frames: Sequence[int]) -> None:
        self._read = read
        self._frames = frames

    def __len__(self) -> int:
        return len(self._frames)

    @overload
    def __getitem__(self, plane: int) -> Array: ...

    @overload
    def __getitem__(self, plane: slice) -> Sequence[Array]: ...

    def __getitem__(self, plane: int | slice) -> Array | Sequence[Array]:
        if isinstance(plane, slice):
            return _LazyPlanes(self._read, self._frames[plane])
        return self._read(self._frames[plane])


def load_scenes(path: Path, loaders: Iterable[Callable[[], Scene]]) -> tuple[list[Scene], str]:
    """Load a file's scenes, skipping any that is damaged, too large or lacks the chosen channel.

    Return at least one scene, and a message on what was skipped and why (empty if nothing was).
    """
    scenes = []
    errors = []
    for load in loaders:
        try:
            with reading(path):
                scenes.append(load())
        except AmbiguousAxesError:
            raise
        except InputError as error:
            errors.append(error)
    if not scenes:
        raise errors[0] if errors else InputError("The file holds no image.")
    if not errors:
        return scenes, ""
    return scenes, f"Only {len(scenes)} of the file's {len(scenes) + len(errors)} images were read. {errors[0]}"


def frames_from_scenes(scenes: Sequence[Scene], problem: str = "") -> Frames:
    """Concatenate one or more scenes, which may differ in size, into `Frames`.

    The result has a pixel size and a frame rate only if all scenes agree. `problem` says why the file is incomplete.
    """
    counts = [scene.axes.count for scene in scenes]
    starts = list(accumulate(counts[:-1], initial=0))
    times = [time for scene in scenes for time in scene.frame_times()]
    videos = _video_numbers(scenes)

    def scene_and_start(frame: int) -> tuple[Scene, int]:
        number = bisect_right(starts, frame) - 1
        return scenes[number], starts[number]

    def read(frame: int) -> Array:
        scene, start = scene_and_start(frame)
        return scene.read(frame - start)

    def read_picture(frames: Sequence[int]) -> Picture:
        scene, start = scene_and_start(frames[0])
        planes: Sequence[Array] = _LazyPlanes(scene.read_plane, [frame - start for frame in frames])
        if len(planes) == 1:
            planes = [planes[0]]
        return Picture(
            planes,
            channels=scene.channels,
            finding_channel=scene.finding_channel,
            pixel_size=scene.calibration.pixel_size,
            plane_spacing=scene.calibration.plane_spacing,
            time_s=None if scene.time_axis == DEPTH else times[frames[0]],  # each plane has its own time
            frames=tuple(frames),
            video=videos[frames[0]],
            remark=scene.notes,
            pixel_aspect=scene.pixel_aspect,
        )

    focal_stacks = []
    for scene, start in zip(scenes, starts, strict=True):
        focal_stacks += [[start + frame for frame in stack] for stack in scene.axes.focal_stacks()]
    return Frames(
        sum(counts),
        enclosing_shape([scene.frame_shape for scene in scenes]),
        read,
        pixel_size=_common_value([scene.calibration.pixel_size for scene in scenes]),
        frame_rate=_common_value([scene.frame_rate() for scene in scenes]),
        is_video=any(scene.axes.is_video for scene in scenes),
        problem=problem,
        times=times if any(time is not None for time in times) else (),
        focal_stacks=focal_stacks,
        read_picture=read_picture,
        pixel_aspect=scenes[0].pixel_aspect,
        series_count=len(set(videos) - {None}),
    )


def _common_value(values: Sequence[float | None]) -> float | None:
    """Return the value if all are equal, and otherwise None."""
    return values[0] if len(set(values)) == 1 else None


def _video_numbers(scenes: Sequence[Scene]) -> list[int | None]:
    """Return the number of each frame's time series (one per scene and position), or None if it is in none."""
    numbers: dict[tuple[int, int], int] = {}
    videos: list[int | None] = []
    for number, scene in enumerate(scenes):
        if scene.axes.size(TIME) == 1:
            videos += [None] * scene.axes.count
        else:
            videos += [numbers.setdefault((number, position), len(numbers)) for position in scene.axes.positions()]
    return videos
