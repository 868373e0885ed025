"""Turn the arrays of any file into frames and pictures: upright, with square pixels and in the chosen channel."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import overload

import numpy as np

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import COLOUR, GREY, Picture, check_size
from napari_gametes.io.axes import DEPTH, SAMPLES, TIME, Axes, Index, UnsettledError
from napari_gametes.io.calibration import Calibration
from napari_gametes.io.frames import Frames, enclosing_shape, shared_value
from napari_gametes.io.orientation import UPRIGHT, upright, upright_shape
from napari_gametes.vision.arrays import Array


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
        The seconds at each step along `timed_axis`. Empty where unknown.
    timed_axis : str
        The letter of the time axis, or that of ImageJ's slices where they have a frame interval.
    series : int or None
        A number that the scenes share among which one time series is divided.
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
    series: int | None = None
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
        return self.axes.channel_count > 1 and not self.is_colour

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
        if len(self.times) != self.axes.size(self.timed_axis):
            return [None] * self.axes.count
        return [self.times[step] for step in self.axes.steps(self.timed_axis)]

    def frame_rate(self) -> float | None:
        """Give the mean number of time points a second, where known."""
        if len(self.times) < 2 or self.times[-1] <= self.times[0]:
            return None
        return (len(self.times) - 1) / (self.times[-1] - self.times[0])

    def _read_opaque(self, frame: int, channel: int) -> Array:
        """Read one channel as grey or RGB."""
        return Picture.from_array(self._read_channel(frame, channel)).planes[0]

    def _read_channel(self, frame: int, channel: int) -> Array:
        """Read one channel upright, with square pixels and with any colour last."""
        stored = self.axes.colour_last(self.read_stored(self.axes.index(frame, channel)))
        return upright(self.calibration.with_square_pixels(stored), self.orientation)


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


def readable_scenes(makers: Iterable[Callable[[], Scene]]) -> tuple[list[Scene], str]:
    """Make a file's scenes, so that one that is too large or lacks the channel does not cost the others.

    Parameters
    ----------
    makers : iterable of callable
        Each gives one scene, or raises an `InputError`.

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
            remark=f"{scene.calibration.remark} {scene.remark}".strip(),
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
    )


def _video_numbers(scenes: Sequence[Scene]) -> list[int | None]:
    """Give each frame the number of its time series, which is one a scene and position, or None if it is in none."""
    numbers: dict[Hashable, int] = {}
    videos: list[int | None] = []
    for number, scene in enumerate(scenes):
        if scene.series is None and scene.axes.size(TIME) == 1:
            videos += [None] * scene.axes.count
            continue
        owner = ("scene", number) if scene.series is None else ("series", scene.series)
        videos += [numbers.setdefault((owner, position), len(numbers)) for position in scene.axes.positions()]
    return videos
