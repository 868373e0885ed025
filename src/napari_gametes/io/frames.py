"""The frames of an image file, read one at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import Picture
from napari_gametes.vision.arrays import Array


@dataclass
class Frames:
    """An open file: every plane of every place and time, numbered from 0.

    `read` gives a frame's bare pixels. `picture` and `pictures` add what else the file knows.
    Use it in a ``with`` block, which closes the file.

    Attributes
    ----------
    count : int
        How many frames there are.
    shape : tuple of int
        The shape that holds every frame: (height, width), or (height, width, samples) if any is in colour.
    read : callable
        Takes a frame's number, and gives an array of that frame's own shape. If a channel was chosen, it gives that.
    pixel_size : float or None
        In µm, if all frames have the same. Each picture has its own.
    frame_rate : float or None
        In time points a second, where known.
    is_video : bool
        Whether the frames show the same cells again.
    problem : str
        Why the file is only partly there. Empty if it is whole.
    times : sequence of float or None
        Each frame's time in seconds, where known. Empty if no frame has one.
    close : callable
        Releases the file.
    focal_stacks : sequence of sequence of int
        For each place and time, the frames that are its focal planes. Empty if every frame stands alone.
    read_picture : callable or None
        Takes the frames of one focal stack, or one frame in a list, and gives their `Picture`.
        None if a picture holds no more than `read`, `pixel_size` and `times` give.
    pixel_aspect : float
        The width over the height of the first frame's pixels in the file. Each picture has its own.
    series_count : int
        How many time series it holds, where it states its axes.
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

    def __len__(self) -> int:
        """Count the frames."""
        return self.count

    def __iter__(self) -> Iterator[Array]:
        """Read each frame in turn."""
        return map(self.read, range(self.count))

    def time_of(self, frame: int) -> float | None:
        """Give a frame's time in seconds, where known. The focal planes of one time point share it."""
        return self.times[frame] if self.times else None

    def seconds_at(self, frame: int) -> float | None:
        """Give a frame's time in a sequence: its own, or else that which the frame rate implies."""
        if self.times:
            return self.times[frame]
        return frame / self.frame_rate if self.frame_rate else None

    def picture(self, frame: int) -> Picture:
        """Read one frame alone, with all that the file knows of it.

        Parameters
        ----------
        frame : int
            The frame's number.

        Returns
        -------
        Picture
            Of one plane, which stays usable once the file is closed.
        """
        if self.read_picture is not None:
            return self.read_picture([frame])
        picture = Picture.from_array(self.read(frame), self.pixel_size)
        video = 0 if self.is_video else None
        return replace(picture, time_s=self.time_of(frame), frames=(frame,), video=video)

    def pictures(self) -> Iterator[Picture]:
        """Give each place and time in turn, with all its focal planes.

        Returns
        -------
        iterator of Picture
            Where a picture has several planes, each is read when it is asked for, so keep the file open.
        """
        if self.focal_stacks and self.read_picture is not None:
            return map(self.read_picture, self.focal_stacks)
        return map(self.picture, range(self.count))

    def check_is_one_sequence(self) -> None:
        """Refuse frames that do not follow each other in time. Slices alone pass: ImageJ calls any stack's so."""
        if self.series_count > 1:
            raise InputError(
                f"The file holds time series of {self.series_count} places. Save each as a file of its own."
            )
        planes = max(map(len, self.focal_stacks), default=1)
        if planes > 1 and len(self.focal_stacks) > 1:
            raise InputError(
                f"The file has {planes} focal planes at each time or place. Save one plane's sequence alone."
            )

    def __enter__(self) -> "Frames":
        """Begin a ``with`` block."""
        return self

    def __exit__(self, *_: object) -> None:
        """Close the file."""
        self.close()


def enclosing_shape(shapes: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
    """Give the shape that holds frames of all these shapes. It has samples if any of them does."""
    return tuple(max(sizes) for sizes in zip_longest(*shapes, fillvalue=0))


def shared_value(values: Sequence[float | None]) -> float | None:
    """Give the value that all have in common, or None."""
    return values[0] if len(set(values)) == 1 else None
