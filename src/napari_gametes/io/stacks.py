"""Make sense of a file's axes: which are frames and which are channels."""

import numpy as np

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import check_size
from napari_gametes.vision.arrays import Array

_MAX_CHANNELS = 5  # an unnamed axis longer than this holds frames


class Axes:
    """Letters as in OME: Y and X, S for colour samples, C for channels, T for time, Z for depth."""

    def __init__(self, letters: str, shape: tuple[int, ...], stack: str, channel: int | None) -> None:
        check_size(shape[letters.index("Y")], shape[letters.index("X")])
        self.letters = "".join(
            self._meaning(letter, size, stack, channel) for letter, size in zip(letters, shape, strict=True)
        )
        self.shape = shape
        channels = [size for letter, size in zip(self.letters, shape, strict=True) if letter == "C"]
        if channel is None and max(channels, default=1) > 1:
            raise InputError(
                f"The file has {max(channels)} channels. Choose one with --channel (the setting 'channel'), from 0."
            )
        self.channel = channel if max(channels, default=1) > 1 and channel else 0
        if self.channel >= max(channels, default=1):
            raise InputError(f"The file has the channels 0 to {max(channels) - 1}, and no channel {channel}.")
        self._frame_axes = [axis for axis, letter in enumerate(self.letters) if letter not in "YXSC"]
        self.count = int(np.prod([shape[axis] for axis in self._frame_axes]))
        self.frame_shape = tuple(shape[self.letters.index(letter)] for letter in "YXS" if letter in self.letters)
        # Time and depth show the same cells again; stage positions and plain pages need not.
        self.is_video = any(shape[axis] > 1 and self.letters[axis] in "TZ" for axis in self._frame_axes)

    @staticmethod
    def _meaning(letter: str, size: int, stack: str, channel: int | None) -> str:
        if size == 1 or letter not in "QIC":
            return "C" if letter == "S" and size > 4 else letter
        if stack != "auto":
            return "C" if stack == "channels" else "I"
        if letter == "C" or size > _MAX_CHANNELS:
            return letter
        if channel is None:
            raise InputError(
                f"The file does not say whether its {size} planes are frames or channels. "
                "Settle it with --stack frames, or with --stack channels and --channel."
            )
        return "C"

    def index(self, frame: int) -> tuple[int | slice, ...]:
        """The index of one frame in the file's whole array."""
        places = dict(
            zip(self._frame_axes, np.unravel_index(frame, [self.shape[axis] for axis in self._frame_axes]), strict=True)
        )
        return tuple(
            slice(None) if letter in "YXS" else int(places.get(axis, min(self.channel, self.shape[axis] - 1)))
            for axis, letter in enumerate(self.letters)
        )

    def colour_last(self, plane: Array) -> Array:
        kept = [letter for letter in self.letters if letter in "YXS"]
        return plane.transpose([kept.index(letter) for letter in "YXS" if letter in kept])
