"""The frames of an image file, read one at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from napari_gametes.core.errors import GametesError, InputError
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
        That of one frame: (height, width), or (height, width, samples) for colour.
    read : callable
        Takes a frame's number, and gives an array of that shape. Of several channels, it gives the chosen one.
    pixel_size : float or None
        In µm, where known.
    frame_rate : float or None
        In frames a second, where known.
    is_video : bool
        Whether the frames show the same cells again.
    problem : str
        Why the file is only partly there. Empty if it is whole.
    times : list of float
        Each frame's time in seconds, in a video. Empty in other files.
    close : callable
        Releases the file.
    focal_stacks : sequence of sequence of int
        For each place and time, the frames that are its focal planes. Empty if every frame stands alone.
    read_picture : callable or None
        Takes the frames of one focal stack, or one frame in a list, and gives their `Picture`.
        None if a picture holds no more than `read`, `pixel_size` and `times` give.
    """

    count: int
    shape: tuple[int, ...]
    read: Callable[[int], Array]
    pixel_size: float | None = None
    frame_rate: float | None = None
    is_video: bool = False
    problem: str = ""
    times: list[float] = field(default_factory=list)
    close: Callable[[], None] = lambda: None
    focal_stacks: Sequence[Sequence[int]] = ()
    read_picture: Callable[[Sequence[int]], Picture] | None = None

    def __len__(self) -> int:
        """Count the frames."""
        return self.count

    def __iter__(self) -> Iterator[Array]:
        """Read each frame in turn."""
        return map(self.read, range(self.count))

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
        time_s = self.times[frame] if self.times else None
        return replace(picture, time_s=time_s, frames=(frame,))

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

    def __enter__(self) -> "Frames":
        """Begin a ``with`` block."""
        return self

    def __exit__(self, *_: object) -> None:
        """Close the file."""
        self.close()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a decoder raises into an `InputError` that names the file.

    Decoders fail in many ways on a broken file; to the user they are all one.
    """
    try:
        yield
    except GametesError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"Cannot open {path.name}: {error.strerror}.") from error
    except Exception as error:
        cause = str(error).replace(str(path), path.name) or type(error).__name__
        raise InputError(f"{path.name} is truncated, damaged or not the format that its name says: {cause}") from error
