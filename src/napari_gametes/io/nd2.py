"""The stage positions of a Nikon ND2 file, through the package nd2."""

import math
import warnings
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from napari_gametes.io.axes import CHANNELS, DEPTH, TIME, WITHIN_FRAME, Axes, Index, check_frame_count
from napari_gametes.io.calibration import Calibration
from napari_gametes.io.read_errors import reading
from napari_gametes.io.scenes import Scene
from napari_gametes.vision.arrays import Array, Integers

_MILLISECONDS_PER_SECOND = 1000


def nd2_scenes(file: Any, path: Path, stack: str, channel: int | None) -> tuple[list[Scene], str]:
    """Describe an open file's positions, and say what is missing if its recording was stopped."""
    inner = {letter: size for letter, size in file.sizes.items() if letter in CHANNELS + WITHIN_FRAME}
    numbers = _frame_numbers({letter: size for letter, size in file.sizes.items() if letter not in inner})
    channel_count = inner.pop(CHANNELS, 1)
    recorded = file.attributes.sequenceCount or numbers.size
    calibration = Calibration.from_sides(*file.voxel_size())
    names = [each.channel.name for each in getattr(file.metadata, "channels", None) or []]
    lock = Lock()

    def scene(by_time_and_depth: Integers) -> Scene:
        def read(index: Index) -> Array:
            with reading(path), lock:
                time, own_channel, depth = index[:3]
                frame = file.read_frame(by_time_and_depth[time, depth]).reshape(channel_count, *inner.values())
                return np.array(frame[own_channel])  # a copy, since a view would die with the file

        times, depths = by_time_and_depth.shape
        shape = (times, channel_count, depths, *inner.values())
        axes = Axes(TIME + CHANNELS + DEPTH + "".join(inner), shape, stack, channel)
        return Scene(axes, read, calibration, channel_names=names, times=_times(file, by_time_and_depth[:, 0]))

    # nd2 would give the frames that were never recorded as black ones.
    whole_stacks = [position[position.max(axis=1) < recorded] for position in numbers]
    scenes = [scene(position) for position in whole_stacks if position.size]
    if not scenes:
        first_stack = numbers[0, 0]
        scenes = [scene(first_stack[first_stack < recorded].reshape(1, -1))]
    if recorded >= numbers.size:
        return scenes, ""
    return scenes, f"The recording was stopped: the file has {recorded} of its {numbers.size} frames."


def _frame_numbers(loops: dict[str, int]) -> Integers:
    """Give each frame's number in the file as a (positions, times, planes) array. Any other loop holds positions."""
    check_frame_count(math.prod(loops.values()))
    sizes = loops | {letter: 1 for letter in (TIME, DEPTH) if letter not in loops}
    numbers = np.arange(math.prod(sizes.values())).reshape(list(sizes.values()))
    letters = list(sizes)
    numbers = np.moveaxis(numbers, [letters.index(TIME), letters.index(DEPTH)], [-2, -1])
    return numbers.reshape(-1, sizes[TIME], sizes[DEPTH])


def _times(file: Any, numbers: Integers) -> list[float]:
    """List the seconds at which some frames were taken, or were due if the file has no record, or nothing."""
    if TIME not in file.sizes:
        return []
    with suppress(AttributeError, IndexError), warnings.catch_warnings(action="ignore"):
        stamps = [file.frame_metadata(int(number)).channels[0].time for number in numbers]
        return [stamp.relativeTimeMs / _MILLISECONDS_PER_SECOND for stamp in stamps]
    for loop in file.experiment:
        if loop.type == "TimeLoop":
            return [step * loop.parameters.periodMs / _MILLISECONDS_PER_SECOND for step in range(len(numbers))]
    return []
