"""Make sense of a file's axes: which are frames, which are focal planes and which are channels."""

import math

import numpy as np

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import COLOUR, check_size
from napari_gametes.vision.arrays import Array

# Axes have letters, as in OME and tifffile.
ROWS = "Y"
COLUMNS = "X"
SAMPLES = "S"  # of one pixel's colour
CHANNELS = "C"
TIME = "T"
DEPTH = "Z"
POSITIONS = "P"
PAGES = "I"
UNNAMED = "Q"

WITHIN_FRAME = ROWS + COLUMNS + SAMPLES
_MAX_SAMPLES = 4  # red, green, blue and transparency; more than these are channels
_MAX_CHANNELS = 5  # set by hand: an unnamed axis longer than this holds frames
_MAX_FRAMES = 5_000_000  # set by hand: two days at 25 a second. A damaged header may claim billions

Index = tuple[int | slice, ...]
"""Picks one frame out of a file's whole array."""


class UnsettledError(InputError):
    """A file can be read only once the user has said what its planes are, or which channel to take."""


class Axes:
    """The axes of one array in a file. Every axis but the rows, columns, samples and channels holds frames.

    Parameters
    ----------
    letters : str
        One letter an axis, as the file gives them.
    shape : tuple of int
        The length of each axis.
    stack : {"auto", "frames", "channels"}
        What the user says that channels, pages and unnamed axes hold.
    channel : int or None
        The channel that the user chose.

    Attributes
    ----------
    letters : str
        One letter an axis, now that the user's word is taken into account.
    channel_count : int
        1 for a grey or colour picture.
    channel : int
        The chosen channel, or 0 if there is only one.
    chosen_colour : int or None
        Which of red, green and blue was chosen, in a colour picture that has no other channels.
    count : int
        How many frames there are.
    frame_shape : tuple of int
        (height, width) or (height, width, samples).

    Raises
    ------
    InputError
        If a frame is too large or small, or the user must say more about the axes.
    """

    def __init__(self, letters: str, shape: tuple[int, ...], stack: str, channel: int | None) -> None:
        check_size(shape[letters.index(ROWS)], shape[letters.index(COLUMNS)])
        check_frame_count(
            math.prod(size for letter, size in zip(letters, shape, strict=True) if letter not in WITHIN_FRAME)
        )
        is_colour = SAMPLES in letters and len(COLOUR) <= shape[letters.index(SAMPLES)] <= _MAX_SAMPLES
        # In a colour file a chosen channel may mean a colour, so it does not tell what an unnamed axis holds.
        implies_channels = channel is not None and not is_colour
        self.letters = "".join(
            _meaning(letter, size, stack, implies_channels) for letter, size in zip(letters, shape, strict=True)
        )
        self._shape = shape
        sized = list(zip(self.letters, shape, strict=True))
        self.channel_count = max((size for letter, size in sized if letter == CHANNELS), default=1)
        self.channel = 0
        self.chosen_colour: int | None = None
        if self.channel_count > 1 or not is_colour:
            self.channel = _chosen_channel(channel, self.channel_count)
        elif channel is not None:
            self.chosen_colour = _chosen_colour(channel)
        self._frame_letters = [letter for letter in self.letters if letter not in WITHIN_FRAME + CHANNELS]
        self._frame_sizes = [size for letter, size in sized if letter not in WITHIN_FRAME + CHANNELS]
        self.count = math.prod(self._frame_sizes)
        self.frame_shape = tuple(self.size(letter) for letter in WITHIN_FRAME if letter in self.letters)

    def size(self, letter: str) -> int:
        """Give an axis's length, which is 1 if there is no such axis."""
        if letter not in self.letters:
            return 1
        return self._shape[self.letters.index(letter)]

    @property
    def is_video(self) -> bool:
        """Whether the frames show the same cells again. Time and depth do; stage positions and pages need not."""
        return self.size(TIME) > 1 or self.size(DEPTH) > 1

    def index(self, frame: int, channel: int) -> Index:
        """Give the index of one channel of one frame in the whole array."""
        places = iter(np.unravel_index(frame, self._frame_sizes))
        index: list[int | slice] = []
        for letter, size in zip(self.letters, self._shape, strict=True):
            if letter in WITHIN_FRAME:
                index.append(slice(None))
            elif letter == CHANNELS:
                index.append(min(channel, size - 1))
            else:
                index.append(int(next(places)))
        return tuple(index)

    def steps(self, letter: str) -> list[int]:
        """List each frame's place along one axis, which is 0 if there is no such axis."""
        if letter not in self._frame_letters:
            return [0] * self.count
        places = np.unravel_index(np.arange(self.count), self._frame_sizes)
        return places[self._frame_letters.index(letter)].tolist()

    def positions(self) -> list[int]:
        """Give each frame a number that it shares with those from which only time and depth part it."""
        sized = zip(self._frame_letters, self._frame_sizes, strict=True)
        sizes = [1 if letter in (TIME, DEPTH) else size for letter, size in sized]
        numbers = np.arange(math.prod(sizes)).reshape(sizes)
        return np.broadcast_to(numbers, self._frame_sizes).ravel().tolist()

    def focal_stacks(self) -> list[list[int]]:
        """List, for each place and time, the frames that lie along the depth axis."""
        frames = np.arange(self.count).reshape(self._frame_sizes)
        if DEPTH in self._frame_letters:
            frames = np.moveaxis(frames, self._frame_letters.index(DEPTH), -1)
        return frames.reshape(-1, self.size(DEPTH)).tolist()

    def colour_last(self, pixels: Array) -> Array:
        """Put a frame's axes in the usual order.

        Parameters
        ----------
        pixels : array
            What `index` picks: rows, columns and any samples, in the file's order.

        Returns
        -------
        (height, width) or (height, width, samples) array
        """
        stored_order = [letter for letter in self.letters if letter in WITHIN_FRAME]
        return pixels.transpose([stored_order.index(letter) for letter in WITHIN_FRAME if letter in stored_order])


def check_frame_count(count: int) -> None:
    """Refuse a number of planes that no whole file has, before any memory is spent on listing them."""
    if not 0 < count <= _MAX_FRAMES:
        raise InputError(f"The file claims {count} planes, where 1 to {_MAX_FRAMES} can be read. It may be damaged.")


def pages_are_channels(count: int, stack: str, channel: int | None, is_colour: bool) -> bool:
    """Settle whether pages of which a file says nothing are channels or frames, as `Axes` does for an unnamed axis."""
    return _meaning(PAGES, count, stack, implies_channels=channel is not None and not is_colour) == CHANNELS


def _meaning(letter: str, size: int, stack: str, implies_channels: bool) -> str:
    """Settle what one axis holds, from the file's letter and the user's word."""
    if letter == SAMPLES and size > _MAX_SAMPLES:
        return CHANNELS
    if size == 1 or letter not in (UNNAMED, PAGES, CHANNELS):
        return letter
    if stack == "channels":
        return CHANNELS
    if stack != "auto":
        return PAGES
    if letter == CHANNELS or size > _MAX_CHANNELS:
        return letter
    if not implies_channels:
        raise UnsettledError(
            f"The file does not say whether its {size} planes are frames or channels. "
            "Settle it with --stack frames, or with --stack channels and --channel."
        )
    return CHANNELS


def _chosen_channel(channel: int | None, channel_count: int) -> int:
    """Check the user's choice against the channels that there are. A grey picture has only channel 0."""
    if channel_count == 1:
        if channel not in (None, 0):
            raise InputError(f"The picture is grey, and has no channel {channel}. Leave out --channel.")
        return 0
    if channel is None:
        raise UnsettledError(
            f"The file has {channel_count} channels. Choose one with --channel (the setting 'channel'), from 0."
        )
    if not 0 <= channel < channel_count:
        raise InputError(f"The file has the channels 0 to {channel_count - 1}, and no channel {channel}.")
    return channel


def _chosen_colour(channel: int) -> int:
    """Check the user's choice against red, green and blue."""
    if not 0 <= channel < len(COLOUR):
        raise InputError(f"The picture has the channels 0 (red), 1 (green) and 2 (blue), and no channel {channel}.")
    return channel
