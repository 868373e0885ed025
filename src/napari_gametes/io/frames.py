"""The frames of an image file, read one at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import Picture
from napari_gametes.vision.arrays import Array


@dataclass
class Frames:
    """An open image or video file, whose frames are all its planes, positions and time points, numbered from 0.

    `read` returns a frame's pixels. `picture` and `pictures` return them with their metadata.
    Use it in a ``with`` block, which closes the file.

    Attributes
    ----------
    count : int
        The number of frames.
    shape : tuple of int
        The smallest shape that fits every frame: (height, width), or (height, width, samples) if any is in colour.
    read : callable
        Takes a frame number and returns an array in that frame's own shape, with only the chosen channel if any.
    pixel_size : float or None
        The pixel size in µm, if it is the same for all frames. Each `Picture` has its own.
    frame_rate : float or None
        Time points per second, if known.
    is_video : bool
        Whether successive frames show the same cells.
    problem : str
        Why only part of the file could be read. Empty if the file is complete.
    times : sequence of float or None
        Each frame's time in seconds, if known. Empty if no frame has a time.
    close : callable
        Closes the file.
    focal_stacks : sequence of sequence of int
        The frame numbers of the focal planes at each position and time point. Empty if frames are independent.
    read_picture : callable or None
        Takes the frame numbers of one focal stack, or a list of one frame number, and returns their `Picture`.
        None if there is no metadata other than `pixel_size` and `times`.
    pixel_aspect : float
        Width divided by height of the first frame's stored pixels. Each `Picture` has its own.
    series_count : int
        The number of time series, if the file names its axes.
    numbers : sequence of float
        For a folder, the number in each file's name. A gap means dropped frames. Empty if they are not numbered.
    """

    count: int
    shape: tuple[int, ...]
    read: Callable[[int], Array]
    pixel_size: float | None = None
    frame_rate: float | None = None
    is_video: bool = False
    problem: str = ""
    times: Sequence[float | None] = ()
    close: Callable[[], None] = lambda: None
    focal_stacks: Sequence[Sequence[int]] = ()
    read_picture: Callable[[Sequence[int]], Picture] | None = None
    pixel_aspect: float = 1.0
    series_count: int = 0
    numbers: Sequence[float] = ()

    def __len__(self) -> int:
        """Return the number of frames."""
        return self.count

    def __iter__(self) -> Iterator[Array]:
        """Read each frame in turn."""
        return map(self.read, range(self.count))

    def time_of(self, frame: int) -> float | None:
        """Return a frame's recorded time in seconds, if known. The focal planes of a time point have the same time."""
        return self.times[frame] if self.times else None

    def seconds_at(self, frame: int) -> float | None:
        """Return a frame's recorded time in seconds, falling back on the frame rate if the file has no times."""
        if self.times:
            return self.times[frame]
        return frame / self.frame_rate if self.frame_rate else None

    def picture(self, frame: int) -> Picture:
        """Read one frame with its metadata, as a single-plane `Picture` that stays valid after the file is closed."""
        if self.read_picture is not None:
            return self.read_picture([frame])
        picture = Picture.from_array(self.read(frame), self.pixel_size)
        video = 0 if self.is_video else None
        return replace(picture, time_s=self.time_of(frame), frames=(frame,), video=video)

    def pictures(self) -> Iterator[Picture]:
        """Iterate over positions and time points, as one `Picture` each with all its focal planes.

        The planes of a focal stack are read on demand, so keep the file open while using them.
        """
        if self.focal_stacks and self.read_picture is not None:
            return map(self.read_picture, self.focal_stacks)
        return map(self.picture, range(self.count))

    def check_is_one_sequence(self) -> None:
        """Raise `InputError` unless the frames form a single time series.

        A single stack of slices is accepted, because ImageJ labels the planes of any plain stack as slices.
        """
        if self.series_count > 1:
            raise InputError(f"The file holds time series of {self.series_count} places. Save each as a separate file.")
        planes = max(map(len, self.focal_stacks), default=1)
        if planes > 1 and len(self.focal_stacks) > 1:
            raise InputError(
                f"The file has {planes} focal planes at each time or position. Save one plane as a separate file."
            )

    def __enter__(self) -> "Frames":
        """Begin a ``with`` block."""
        return self

    def __exit__(self, *_: object) -> None:
        """Close the file."""
        self.close()


def enclosing_shape(shapes: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
    """Return the smallest shape that fits all the given shapes. It has a samples axis if any of them does."""
    return tuple(max(sizes) for sizes in zip_longest(*shapes, fillvalue=0))
