"""The frames of an image file, read one at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from napari_gametes.core.errors import GametesError, InputError
from napari_gametes.core.picture import Picture
from napari_gametes.vision.arrays import Array


@dataclass
class Frames:
    """`is_video` when the frames show the same cells again. `problem` says why a file is only partly there."""

    count: int
    shape: tuple[int, ...]
    read: Callable[[int], Array]
    pixel_size: float | None = None
    frame_rate: float | None = None
    is_video: bool = False
    problem: str = ""
    times: list[float] = field(default_factory=list)
    close: Callable[[], None] = lambda: None

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Array]:
        return map(self.read, range(self.count))

    def picture(self, frame: int) -> Picture:
        """One frame alone, with all that the file knows of it."""
        return replace(Picture.from_array(self.read(frame), self.pixel_size), frames=(frame,))

    def pictures(self) -> Iterator[Picture]:
        """Each place and time in turn, with all its focal planes."""
        return map(self.picture, range(self.count))

    def __enter__(self) -> "Frames":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Decoders fail in many ways on a broken file; to the user they are all one."""
    try:
        yield
    except GametesError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"Cannot open {path.name}: {error.strerror}.") from error
    except Exception as error:
        cause = str(error).replace(str(path), path.name) or type(error).__name__
        raise InputError(f"{path.name} is truncated, damaged or not the format that its name says: {cause}") from error
