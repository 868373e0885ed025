"""Interpret an image file's axes as frames, focal planes and channels, and apply its orientation tag."""

import math

import numpy as np

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import COLOUR, check_size
from napari_gametes.vision.arrays import Array

# One-letter axis codes, as in OME and tifffile.
ROWS = "Y"
COLUMNS = "X"
SAMPLES = "S"  # the colour components of a pixel
CHANNELS = "C"
TIME = "T"
DEPTH = "Z"
POSITIONS = "P"
PAGES = "I"
UNNAMED = "Q"

FRAME_AXES = ROWS + COLUMNS + SAMPLES
_MAX_SAMPLES = 4  # red, green, blue and transparency; more than these are channels
_MAX_CHANNELS = 5  # set by hand: an unnamed axis longer than this holds frames
_MAX_FRAMES = 5_000_000  # set by hand: two days at 25 frames a second. A damaged header may state billions

Index = tuple[int | slice, ...]
"""Selects one frame of a file's full array."""


# The values of the TIFF and EXIF orientation tag, from the TIFF 6.0 specification.
UPRIGHT = 1
_ORIENTATIONS = range(1, 9)
_TRANSPOSED = (5, 6, 7, 8)  # the stored rows are the image's columns
_BOTTOM_FIRST = (3, 4, 7, 8)
_RIGHT_FIRST = (2, 3, 6, 7)


class AmbiguousAxesError(InputError):
    """The user must specify what a file's planes are, or which channel to read."""


class Axes:
    """The axes of one array in a file. Every axis except rows, columns, samples and channels enumerates frames.

    Parameters
    ----------
    codes : str
        One code per axis, as stored in the file.
    shape : tuple of int
        The length of each axis.
    stack : {"auto", "frames", "channels"}
        How the user wants channel, page and unnamed axes to be interpreted.
    channel : int or None
        The channel that the user chose.

    Attributes
    ----------
    codes : str
        One code per axis, after applying `stack` and `channel`.
    channel_count : int
        1 for a grey or colour image.
    channel : int
        The chosen channel, or 0 if there is only one.
    colour_index : int or None
        The chosen one of red, green and blue, in a colour image that has no other channels.
    count : int
        The number of frames.
    frame_shape : tuple of int
        (height, width) or (height, width, samples).

    Raises
    ------
    InputError
        If a frame is too large or too small, or the axes are ambiguous.
    """

    def __init__(self, letters: str, shape: tuple[int, ...], stack: str, channel: int | None) -> None:
        check_size(shape[letters.index(ROWS)], shape[letters.index(COLUMNS)])
        check_frame_count(math.prod(size for code, size in zip(letters, shape, strict=True) if code not in FRAME_AXES))
        is_colour = SAMPLES in letters and len(COLOUR) <= shape[letters.index(SAMPLES)] <= _MAX_SAMPLES
        # In a colour file `channel` may select a colour, so it does not imply that an unnamed axis is channels.
        implies_channels = channel is not None and not is_colour
        self.codes = "".join(
            _resolve_axis(code, size, stack, implies_channels) for code, size in zip(letters, shape, strict=True)
        )
        self._shape = shape
        axes = list(zip(self.codes, shape, strict=True))
        self.channel_count = max((size for code, size in axes if code == CHANNELS), default=1)
        self.channel = 0
        self.colour_index: int | None = None
        if self.channel_count > 1 or not is_colour:
            self.channel = _check_channel(channel, self.channel_count)
        elif channel is not None:
            self.colour_index = _check_colour(channel)
        self._frame_codes = [code for code in self.codes if code not in FRAME_AXES + CHANNELS]
        self._frame_sizes = [size for code, size in axes if code not in FRAME_AXES + CHANNELS]
        self.count = math.prod(self._frame_sizes)
        self.frame_shape = tuple(self.size(code) for code in FRAME_AXES if code in self.codes)

    def size(self, code: str) -> int:
        """Return the length of an axis, or 1 if there is no such axis."""
        if code not in self.codes:
            return 1
        return self._shape[self.codes.index(code)]

    @property
    def is_video(self) -> bool:
        """Whether the frames show the same cells: true for time and depth, but not for stage positions and pages."""
        return self.size(TIME) > 1 or self.size(DEPTH) > 1

    def index(self, frame: int, channel: int) -> Index:
        """Return the index of one channel of one frame in the full array."""
        coordinates = iter(np.unravel_index(frame, self._frame_sizes))
        index: list[int | slice] = []
        for code, size in zip(self.codes, self._shape, strict=True):
            if code in FRAME_AXES:
                index.append(slice(None))
            elif code == CHANNELS:
                index.append(min(channel, size - 1))
            else:
                index.append(int(next(coordinates)))
        return tuple(index)

    def steps(self, code: str) -> list[int]:
        """Return each frame's index along one axis, or zeros if there is no such axis."""
        if code not in self._frame_codes:
            return [0] * self.count
        coordinates = np.unravel_index(np.arange(self.count), self._frame_sizes)
        return coordinates[self._frame_codes.index(code)].tolist()

    def positions(self) -> list[int]:
        """Return each frame's position number. Frames that differ only in time and depth have the same number."""
        axes = zip(self._frame_codes, self._frame_sizes, strict=True)
        sizes = [1 if code in (TIME, DEPTH) else size for code, size in axes]
        numbers = np.arange(math.prod(sizes)).reshape(sizes)
        return np.broadcast_to(numbers, self._frame_sizes).ravel().tolist()

    def focal_stacks(self) -> list[list[int]]:
        """Return the frame numbers of each focal stack, one stack per position and time point."""
        frames = np.arange(self.count).reshape(self._frame_sizes)
        if DEPTH in self._frame_codes:
            frames = np.moveaxis(frames, self._frame_codes.index(DEPTH), -1)
        return frames.reshape(-1, self.size(DEPTH)).tolist()

    def to_standard_order(self, pixels: Array) -> Array:
        """Transpose a frame from the file's axis order to (height, width[, samples])."""
        stored_order = [code for code in self.codes if code in FRAME_AXES]
        return pixels.transpose([stored_order.index(code) for code in FRAME_AXES if code in stored_order])


def check_frame_count(count: int) -> None:
    """Reject an implausible number of planes before any memory is allocated for them."""
    if not 0 < count <= _MAX_FRAMES:
        raise InputError(f"The file claims {count} planes, where 1 to {_MAX_FRAMES} can be read. It may be damaged.")


def pages_are_channels(count: int, stack: str, channel: int | None, is_colour: bool) -> bool:
    """Return whether pages without metadata are channels or frames, by the rule that `Axes` uses for unnamed axes."""
    return _resolve_axis(PAGES, count, stack, implies_channels=channel is not None and not is_colour) == CHANNELS


def _resolve_axis(code: str, size: int, stack: str, implies_channels: bool) -> str:
    """Return the code of one axis after applying the user's `stack` and `channel` settings."""
    if code == SAMPLES and size > _MAX_SAMPLES:
        return CHANNELS
    if size == 1 or code not in (UNNAMED, PAGES, CHANNELS):
        return code
    if stack == "channels":
        return CHANNELS
    if stack != "auto":
        return PAGES
    if code == CHANNELS or size > _MAX_CHANNELS:
        return code
    if not implies_channels:
        raise AmbiguousAxesError(
            f"The file does not say whether its {size} planes are frames or channels. "
            "Use --stack frames, or --stack channels with --channel."
        )
    return CHANNELS


def _check_channel(channel: int | None, channel_count: int) -> int:
    """Validate the chosen channel and return its index. A grey image has only channel 0."""
    if channel_count == 1:
        if channel not in (None, 0):
            raise InputError(f"The image is grey, and has no channel {channel}. Leave out --channel.")
        return 0
    if channel is None:
        raise AmbiguousAxesError(
            f"The file has {channel_count} channels. Choose one with --channel (the setting 'channel'), from 0."
        )
    if not 0 <= channel < channel_count:
        raise InputError(f"The file has the channels 0 to {channel_count - 1}, and no channel {channel}.")
    return channel


def _check_colour(channel: int) -> int:
    """Validate a channel that selects red, green or blue."""
    if not 0 <= channel < len(COLOUR):
        raise InputError(f"The image has the channels 0 (red), 1 (green) and 2 (blue), and no channel {channel}.")
    return channel


def is_transposed(orientation: int) -> bool:
    """Return whether an orientation tag swaps rows and columns."""
    return orientation in _TRANSPOSED


def orientation_tag(transposed: bool, bottom_first: bool, right_first: bool) -> int:
    """Return the orientation tag that swaps the axes, then flips the rows and columns, as requested."""
    wanted = (transposed, bottom_first, right_first)
    return next(
        value
        for value in _ORIENTATIONS
        if (value in _TRANSPOSED, value in _BOTTOM_FIRST, value in _RIGHT_FIRST) == wanted
    )


def oriented_shape(stored_shape: tuple[int, ...], orientation: int) -> tuple[int, ...]:
    """Return the shape of a stored image after `apply_orientation`."""
    if not is_transposed(orientation):
        return stored_shape
    return (stored_shape[1], stored_shape[0], *stored_shape[2:])


def apply_orientation(pixels: Array, orientation: int) -> Array:
    """Return a view of a (rows, columns[, samples]) image, rotated and mirrored by its orientation tag (1 to 8)."""
    if is_transposed(orientation):
        pixels = pixels.swapaxes(0, 1)
    if orientation in _BOTTOM_FIRST:
        pixels = pixels[::-1]
    if orientation in _RIGHT_FIRST:
        pixels = pixels[:, ::-1]
    return pixels
