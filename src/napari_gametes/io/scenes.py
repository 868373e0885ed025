"""Turn the arrays of a TIFF or vendor file into frames and pictures."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import overload

import numpy as np

from napari_gametes.core.picture import COLOUR, GREY, Picture
from napari_gametes.io.axes import Axes, Index
from napari_gametes.io.frames import Frames
from napari_gametes.vision.arrays import Array

UNCALIBRATED = 1.0  # µm; what programs write when they do not know a size


@dataclass(frozen=True)
class Scene:
    """One array of a file, with its own axes and calibration.

    Attributes
    ----------
    axes : Axes
        What each axis holds.
    frame_shape : tuple of int
        (height, width) or (height, width, samples), as `read` gives it.
    read : callable
        Takes an index from `axes`, and gives that frame upright, with any colour last and red first.
    channel_names : sequence of str
        As far as the file gives them.
    pixel_size, plane_spacing : float or None
        In µm, where known.
    interval_s : float or None
        Seconds between two steps along the time axis, where known.
    """

    axes: Axes
    frame_shape: tuple[int, ...]
    read: Callable[[Index], Array]
    channel_names: Sequence[str] = ()
    pixel_size: float | None = None
    plane_spacing: float | None = None
    interval_s: float | None = None

    @property
    def is_colour(self) -> bool:
        """Whether a frame has red, green and blue."""
        return len(self.frame_shape) == 3 and self.frame_shape[2] >= len(COLOUR)

    @property
    def has_channels(self) -> bool:
        """Whether a picture holds channels. Where each channel is in colour, it holds the chosen one's colour."""
        return self.axes.channel_count > 1 and not self.is_colour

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

    def time_s(self, frame: int) -> float | None:
        """Give the seconds from the scene's first frame to this one, where known."""
        step = self.axes.time_step(frame)
        if step is None or self.interval_s is None:
            return None
        return step * self.interval_s

    def _read_opaque(self, frame: int, channel: int) -> Array:
        """Read one channel as grey or RGB."""
        pixels = self.read(self.axes.index(frame, channel))
        return Picture.from_array(pixels).planes[0]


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


def frames_from_scenes(scenes: Sequence[Scene]) -> Frames:
    """Give the frames of every scene, one scene after the other.

    Parameters
    ----------
    scenes : sequence of Scene
        At least one, and all with one `frame_shape`.

    Returns
    -------
    Frames
        With a pixel size and a frame rate only where the scenes agree on them.
    """
    counts = [scene.axes.count for scene in scenes]
    starts = list(accumulate(counts[:-1], initial=0))

    def scene_and_start(frame: int) -> tuple[Scene, int]:
        number = bisect_right(starts, frame) - 1
        return scenes[number], starts[number]

    def read(frame: int) -> Array:
        scene, start = scene_and_start(frame)
        return scene.read(scene.axes.index(frame - start, scene.axes.channel))

    def read_picture(frames: Sequence[int]) -> Picture:
        scene, start = scene_and_start(frames[0])
        within_scene = [frame - start for frame in frames]
        planes: Sequence[Array] = _LazyPlanes(scene.read_plane, within_scene)
        if len(planes) == 1:
            planes = [planes[0]]
        return Picture(
            planes,
            channels=scene.channels,
            finding_channel=scene.axes.channel if scene.has_channels else None,
            pixel_size=scene.pixel_size,
            plane_spacing=scene.plane_spacing,
            time_s=scene.time_s(within_scene[0]),
            frames=tuple(frames),
        )

    focal_stacks = []
    for scene, start in zip(scenes, starts, strict=True):
        focal_stacks += [[start + frame for frame in stack] for stack in scene.axes.focal_stacks()]
    interval_s = _agreed([scene.interval_s for scene in scenes])
    return Frames(
        sum(counts),
        scenes[0].frame_shape,
        read,
        pixel_size=_agreed([scene.pixel_size for scene in scenes]),
        frame_rate=1 / interval_s if interval_s else None,
        is_video=any(scene.axes.is_video for scene in scenes),
        focal_stacks=focal_stacks,
        read_picture=read_picture,
    )


def believed_spacing(stored: float | None, pixel_size: float | None) -> float | None:
    """Give the µm between focal planes, unless the file only holds a placeholder.

    Steps of exactly 1 µm are common, so that value is believed in a file that knows its pixel size.
    """
    if not stored or not np.isfinite(stored):
        return None
    if stored == UNCALIBRATED and pixel_size is None:
        return None
    return abs(stored)  # negative where the stage moved down


def _agreed(values: Sequence[float | None]) -> float | None:
    """Give the value that all scenes share, or None."""
    return values[0] if len(set(values)) == 1 else None
