"""An array from a layer, read by the same rules as a file's, and kept as a file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import COLOUR
from napari_gametes.core.settings import Settings
from napari_gametes.io.atomic import atomic
from napari_gametes.io.axes import CHANNELS, COLUMNS, POSITIONS, ROWS, SAMPLES, UNNAMED, Axes, Index
from napari_gametes.io.calibration import Calibration
from napari_gametes.io.scenes import Scene
from napari_gametes.vision.arrays import Array


def array_scene(data: Any, letters: str, settings: Settings, calibration: Calibration) -> Scene:
    """Make sense of an array's axes. Those of length 1 are dropped.

    An unnamed axis holds fields, unless the settings speak of channels.

    Parameters
    ----------
    data : (..., height, width[, colours]) array_like
        It may be lazy.
    letters : str
        One of the letters of `io.axes` for each axis.
    settings : Settings
        Their `stack` and `channel` apply.
    calibration : Calibration
        Of the array's pixels.

    Returns
    -------
    Scene

    Raises
    ------
    InputError
        If several axes are unnamed, so that one may hold channels, or if the channel is not there.
    """
    kept = [axis for axis, size in enumerate(data.shape) if size > 1 or letters[axis] in (ROWS, COLUMNS)]
    letters = "".join(letters[axis] for axis in kept)
    if letters.count(UNNAMED) > 1:
        raise InputError(
            f"The layer has {letters.count(UNNAMED)} unnamed axes besides y and x. "
            "Split it into stacks of one axis, or set its axis_labels to t, z or c."
        )
    may_hold_channels = CHANNELS not in letters and SAMPLES not in letters and settings.channel is not None
    if settings.stack != "channels" and not may_hold_channels:
        letters = letters.replace(UNNAMED, POSITIONS)
    axes = Axes(letters, tuple(data.shape[axis] for axis in kept), settings.stack, settings.channel)

    def read(index: Index) -> Array:
        along = dict(zip(kept, index, strict=True))
        return np.asarray(data[tuple(along.get(axis, 0) for axis in range(len(data.shape)))])

    return Scene(axes, read, calibration)


def write_scene(path: Path, scene: Scene) -> None:
    """Write what `array_scene` made as a TIFF, which the same settings read as the same pictures."""
    axes = scene.axes

    def pages() -> Iterator[Array]:
        for frame in range(axes.count):
            for channel in range(axes.channel_count):
                stored = axes.to_standard_order(scene.read_raw(axes.index(frame, channel)))
                yield scene.calibration.make_pixels_square(stored)

    frame_letters = [letter for letter in axes.codes if letter not in (CHANNELS, ROWS, COLUMNS, SAMPLES)]
    outer = [(letter, axes.size(letter)) for letter in frame_letters]
    if axes.channel_count > 1:
        outer.append((CHANNELS, axes.channel_count))
    first = next(pages())
    page_letters = ROWS + COLUMNS + SAMPLES
    with atomic(path) as temporary:
        tifffile.imwrite(
            temporary,
            pages(),
            shape=(*(size for _, size in outer), *first.shape),
            dtype=first.dtype,
            compression="zlib",
            photometric="rgb" if axes.size(SAMPLES) >= len(COLOUR) else "minisblack",
            planarconfig="contig" if axes.size(SAMPLES) > 1 else None,
            metadata={"axes": "".join(letter for letter, _ in outer) + page_letters[: first.ndim]},
        )
