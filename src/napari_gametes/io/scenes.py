"""Turn the arrays of any file into frames and pictures: upright, with square pixels and in the chosen channel."""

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
from napari_gametes.io.axes import DEPTH, SAMPLES, TIME, Axes, Index, UnsettledError
from napari_gametes.io.calibration import Calibration
from napari_gametes.io.frames import Frames, enclosing_shape, shared_value
from napari_gametes.io.orientation import UPRIGHT, is_transposed, upright, upright_shape
from napari_gametes.io.read_errors import reading
from napari_gametes.vision.arrays import Array

MAX_VALUES = 4 * MAX_PIXELS  # in one plane with all its channels: as many as the largest RGBA picture has


@dataclass(frozen=True)
class Scene:
    """One array of a file, with its own axes and calibration.

    Attributes
    ----------
    axes : Axes
        What each axis holds.
    read_stored : callable
        Takes an index from `axes`, and gives that frame as it is stored, but with red as its first colour.
    calibration : Calibration
        Of the stored pixels.
    orientation : int
        How the stored picture is turned or mirrored, as a value of TIFF's tag.
    channel_names : sequence of str
        As far as the file gives them.
    times : sequence of float
        The seconds at each step along `timed_axis`, from any start. Empty where unknown.
    timed_axis : str
        The letter of the time axis, or that of ImageJ's slices where they have a frame interval.
    is_mask : bool
        Whether its values are labels.
    remark : str
        What a user should know of how it is read.
    """

    axes: Axes
    read_stored: Callable[[Index], Array]
    calibration: Calibration = field(default_factory=Calibration)
    orientation: int = UPRIGHT
    channel_names: Sequence[str] = ()
    times: Sequence[float] = ()
    timed_axis: str = TIME
    is_mask: bool = False
    remark: str = ""

    def __post_init__(self) -> None:
        """Refuse a picture that stretching takes past the limits."""
        check_size(*self.frame_shape[:2])

    @property
    def frame_shape(self) -> tuple[int, ...]:
        """(height, width) or (height, width, samples), as `read` gives it."""
        shape: tuple[int, ...] = self.calibration.square_shape(*self.axes.frame_shape[:2])
        if self.axes.chosen_colour is None:
            shape += self.axes.frame_shape[2:]
        return upright_shape(shape, self.orientation)

    @property
    def is_colour(self) -> bool:
        """Whether a frame has red, green and blue."""
        return self.axes.size(SAMPLES) >= len(COLOUR)

    @property
    def has_channels(self) -> bool:
        """Whether a picture holds channels. Where each channel is in colour, it holds the chosen one's colour."""
        return self.axes.channel_count > 1 and not self.is_colour and self._channels_fit

    @property
    def pixel_aspect(self) -> float:
        """The width over the height of a stored pixel, once the picture is upright."""
        return 1 / self.calibration.aspect if is_transposed(self.orientation) else self.calibration.aspect

    @property
    def remarks(self) -> str:
        """All that a user should know of how it is read."""
        sentences = [self.calibration.remark, self.remark]
        if self.axes.channel_count > 1 and not self._channels_fit:
            sentences.append("Only the chosen channel was read, since all of them together are too large.")
        return " ".join(filter(None, sentences))

    @property
    def _channels_fit(self) -> bool:
        """Whether all channels of a frame may be in memory at once."""
        return self.axes.channel_count * math.prod(self.frame_shape[:2]) <= MAX_VALUES

    @property
    def finding_channel(self) -> int | None:
        """The channel of a plane in which cells are found, or None for the luminance."""
        return self.axes.channel if self.has_channels else self.axes.chosen_colour

    @property
    def channels(self) -> tuple[str, ...]:
        """What the last axis of a plane holds. A channel without a name is called by its number."""
        if self.is_colour:
            return COLOUR
        if not self.has_channels:
            return GREY
        names = self.channel_names
        if len(names) != self.axes.channel_count:  # they name some other axis
            names = [""] * self.axes.channel_count
        return tuple(name or f"channel {number}" for number, name in enumerate(names))

    def read(self, frame: int) -> Array:
        """Read one frame's chosen channel or colour, or all its colours if none was chosen.

        Parameters
        ----------
        frame : int
            Counted from the scene's first.

        Returns
        -------
        (height, width) or (height, width, samples) array
        """
        pixels = self._read_channel(frame, self.axes.channel)
        if self.axes.chosen_colour is None:
            return pixels
        return pixels[..., self.axes.chosen_colour]

    def read_plane(self, frame: int) -> Array:
        """Read one frame with its colour or all its channels, and without any transparency.

        Parameters
        ----------
        frame : int
            Counted from the scene's first.

        Returns
        -------
        (height, width) or (height, width, channels) array
        """
        if not self.has_channels:
            return self._read_opaque(frame, self.axes.channel)
        return np.stack([self._read_opaque(frame, channel) for channel in range(self.axes.channel_count)], axis=-1)

    def frame_times(self) -> list[float | None]:
        """List the seconds of each frame, where known."""
        if not self._has_times():
            return [None] * self.axes.count
        return [self.times[step] - self.times[0] for step in self.axes.steps(self.timed_axis)]

    def frame_rate(self) -> float | None:
        """Give the mean number of time points a second, where known."""
        if not self._has_times() or len(self.times) == 1:
            return None
        return (len(self.times) - 1) / (self.times[-1] - self.times[0])

    def _has_times(self) -> bool:
        """Tell whether each step has a time, and time passes. Some programs write zeros, or a damaged file NaN."""
        if len(self.times) != self.axes.size(self.timed_axis) or not np.isfinite(self.times).all():
            return False
        return len(self.times) == 1 or self.times[-1] > self.times[0]

    def _read_opaque(self, frame: int, channel: int) -> Array:
        """Read one channel as grey or RGB."""
        return Picture.from_array(self._read_channel(frame, channel)).planes[0]

    def _read_channel(self, frame: int, channel: int) -> Array:
        """Read one channel upright, with square pixels and with any colour last."""
        stored = self.axes.colour_last(self.read_stored(self.axes.index(frame, channel)))
        square = self.calibration.with_square_pixels(stored, self.is_mask)
        return square if self.orientation == UPRIGHT else np.ascontiguousarray(upright(square, self.orientation))


class _LazyPlanes(Sequence[Array]):
    """Planes that are read when they are asked for, and not kept: a stack may have thousands."""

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


def readable_scenes(path: Path, makers: Iterable[Callable[[], Scene]]) -> tuple[list[Scene], str]:
    """Make a file's scenes, so that one that is damaged, too large or lacks the channel does not cost the others.

    Parameters
    ----------
    path : Path
        The file.
    makers : iterable of callable
        Each gives one scene, or raises.

    Returns
    -------
    scenes : list of Scene
        At least one.
    problem : str
        What was left out and why, or nothing.
    """
    scenes = []
    errors = []
    for make in makers:
        try:
            with reading(path):
                scenes.append(make())
        except UnsettledError:
            raise
        except InputError as error:
            errors.append(error)
    if not scenes:
        raise errors[0] if errors else InputError("The file holds no picture.")
    if not errors:
        return scenes, ""
    return scenes, f"Only {len(scenes)} of the file's {len(scenes) + len(errors)} images were read. {errors[0]}"


def frames_from_scenes(scenes: Sequence[Scene], problem: str = "") -> Frames:
    """Give the frames of every scene, one scene after the other.

    Parameters
    ----------
    scenes : sequence of Scene
        At least one. They may differ in size.
    problem : str
        Why they are not all of the file.

    Returns
    -------
    Frames
        With a pixel size and a frame rate only where the scenes agree on them.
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
            time_s=None if scene.timed_axis == DEPTH else times[frames[0]],  # its planes would each have their own
            frames=tuple(frames),
            video=videos[frames[0]],
            remark=scene.remarks,
            pixel_aspect=scene.pixel_aspect,
        )

    focal_stacks = []
    for scene, start in zip(scenes, starts, strict=True):
        focal_stacks += [[start + frame for frame in stack] for stack in scene.axes.focal_stacks()]
    return Frames(
        sum(counts),
        enclosing_shape([scene.frame_shape for scene in scenes]),
        read,
        pixel_size=shared_value([scene.calibration.pixel_size for scene in scenes]),
        frame_rate=shared_value([scene.frame_rate() for scene in scenes]),
        is_video=any(scene.axes.is_video for scene in scenes),
        problem=problem,
        times=times if any(time is not None for time in times) else (),
        focal_stacks=focal_stacks,
        read_picture=read_picture,
        pixel_aspect=scenes[0].pixel_aspect,
        series_count=len(set(videos) - {None}),
    )


def _video_numbers(scenes: Sequence[Scene]) -> list[int | None]:
    """Give each frame the number of its time series, which is one a scene and position, or None if it is in none."""
    numbers: dict[tuple[int, int], int] = {}
    videos: list[int | None] = []
    for number, scene in enumerate(scenes):
        if scene.axes.size(TIME) == 1:
            videos += [None] * scene.axes.count
        else:
            videos += [numbers.setdefault((number, position), len(numbers)) for position in scene.axes.positions()]
    return videos
