"""The images of a Leica LIF project, through liffile."""

import math
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple, TypeVar

import numpy as np

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import COLOUR
from napari_gametes.io.axes import (
    CHANNELS,
    COLUMNS,
    DEPTH,
    POSITIONS,
    ROWS,
    SAMPLES,
    TIME,
    Axes,
    Index,
    check_frame_count,
)
from napari_gametes.io.calibration import Calibration
from napari_gametes.io.read_errors import damaged, reading
from napari_gametes.io.scenes import Scene, readable_scenes
from napari_gametes.io.units import micrometres, seconds
from napari_gametes.vision.arrays import Array

# The format's numbers for axes. Any other axis holds further pictures.
_LETTERS = {1: COLUMNS, 2: ROWS, 3: DEPTH, 4: TIME}
_WAVELENGTHS = (5, 9)  # of emission and of excitation
_TILES = 10
_COLOUR_TAGS = [1, 2, 3]  # those of a red, a green and a blue channel
_FRAME_ORDER = POSITIONS + TIME + CHANNELS + DEPTH
_DESCRIPTION = "Data/Image/ImageDescription"
_Number = TypeVar("_Number", int, float)


class _Dimension(NamedTuple):
    """An axis of an image: the format's number for it, its steps, their distance, and the bytes between them."""

    number: int
    size: int
    step: float
    unit: str
    stride: int

    @property
    def letter(self) -> str:
        return _LETTERS.get(self.number, POSITIONS)


def lif_scenes(file: Any, path: Path, stack: str, channel: int | None) -> tuple[list[Scene], str]:
    """Describe an open file's images, as `readable_scenes` does."""
    # liffile keeps one image of each name, so make the names differ before it lists them.
    for number, element in enumerate(file.xml_element.iter("Element")):
        element.set("Name", str(number))
    lock = Lock()  # the viewer and a worker may read through the one file handle

    def read_bytes(start: int, count: int) -> bytes:
        with lock:
            file.filehandle.seek(start)
            return file.filehandle.read(count)

    def scene(image: Any) -> Scene:
        if image.is_flim:
            raise InputError("Lifetime data are not read.")
        dimensions = _dimensions(image)
        by_letter = {dimension.letter: dimension for dimension in dimensions}
        if ROWS not in by_letter or COLUMNS not in by_letter:
            raise InputError("A line scan or a section in depth is no picture of cells.")
        rows = by_letter[ROWS]
        columns = by_letter[COLUMNS]
        offsets, names = _channels(image, dimensions, channel)
        outer = [each for each in dimensions if each.letter not in ROWS + COLUMNS and each.number not in _WAVELENGTHS]
        outer.sort(key=lambda dimension: _FRAME_ORDER.index(dimension.letter))
        channel_axis = sum(dimension.letter != DEPTH for dimension in outer)
        strides = [dimension.stride for dimension in outer]
        first_byte = image.memory_block.offset
        dtype = image.dtype
        plane_bytes = (rows.size - 1) * rows.stride + (columns.size - 1) * columns.stride + dtype.itemsize

        def read_plane(start: int) -> Array:
            data = read_bytes(start, plane_bytes)
            if len(data) < plane_bytes:
                raise damaged(path, "it ends within a frame.")
            return np.ndarray((rows.size, columns.size), dtype, data, strides=(rows.stride, columns.stride))

        def read(index: Index) -> Array:
            steps = [step for step in index if isinstance(step, int)]
            own_offsets = offsets[steps.pop(channel_axis)]
            start = first_byte + sum(step * stride for step, stride in zip(steps, strides, strict=True))
            with reading(path):
                planes = [read_plane(start + offset) for offset in own_offsets]
            return planes[0].copy() if len(planes) == 1 else np.stack(planes, axis=-1)

        sized = [(dimension.letter, dimension.size) for dimension in [*outer, rows, columns]]
        sized.insert(channel_axis, (CHANNELS, len(offsets)))
        if offsets.shape[1] > 1:
            sized.append((SAMPLES, len(COLOUR)))
        axes = Axes("".join(letter for letter, _ in sized), tuple(size for _, size in sized), stack, channel)
        sides = [micrometres(each.step, each.unit) if each else None for each in map(by_letter.get, "XYZ")]
        has_tiles = any(dimension.number == _TILES for dimension in dimensions)
        return Scene(
            axes,
            read,
            Calibration.from_sides(*sides),
            channel_names=names,
            times=_times(image, by_letter[TIME]) if TIME in by_letter else (),
            remark="The tiles of a scan were read one by one. A cell where they overlap is in each."
            if has_tiles
            else "",
        )

    return readable_scenes(path, [partial(scene, image) for image in file.images])


def _dimensions(image: Any) -> list[_Dimension]:
    """List an image's axes that have more than one step. It takes them from the description, which fits any layout."""
    dimensions = []
    for element in image.xml_element.iterfind(f"{_DESCRIPTION}/Dimensions/DimensionDescription"):
        size = _number(element, "NumberOfElements", int)
        if size > 1:
            step = _number(element, "Length", float, "0") / (size - 1)  # the length is from centre to centre
            stride = _number(element, "BytesInc", int)
            dimensions.append(_Dimension(_number(element, "DimID", int), size, step, element.get("Unit", ""), stride))
    return dimensions


def _number(element: Any, name: str, kind: type[_Number], default: str = "") -> _Number:
    """Read a numeric attribute of the description."""
    try:
        return kind(element.get(name, default))
    except ValueError:
        raise InputError(f"The file's description is damaged: it has no valid {name}.") from None


def _channels(image: Any, dimensions: list[_Dimension], channel: int | None) -> tuple[Array, list[str]]:
    """Give each channel's first byte as a (channels, 1 or 3 colours) array, and its name. Wavelengths are channels."""
    elements = image.xml_element.findall(f"{_DESCRIPTION}/Channels/ChannelDescription")
    elements.sort(key=lambda element: _number(element, "BytesInc", int))
    offsets = np.array([[_number(element, "BytesInc", int)] for element in elements])
    names = [element.get("LUTName", "") for element in elements]
    tags = np.array([_number(element, "ChannelTag", int, "0") for element in elements])
    is_split_colour = sorted(tags) == _COLOUR_TAGS and channel is None
    if image.sizes.get(SAMPLES) == len(COLOUR) or is_split_colour:
        red_first = tags.reshape(-1, len(COLOUR)).argsort(axis=1, kind="stable")
        offsets = np.take_along_axis(offsets.reshape(-1, len(COLOUR)), red_first, axis=1)
    for dimension in dimensions:
        if dimension.number in _WAVELENGTHS:
            check_frame_count(dimension.size)
            offsets = np.concatenate([offsets + step * dimension.stride for step in range(dimension.size)])
    return offsets, names


def _times(image: Any, time: _Dimension) -> list[float]:
    """List each time point's seconds: those of its earliest plane where every plane has a stamp, or else even steps."""
    sizes = {letter: size for letter, size in image.sizes.items() if letter not in (ROWS, COLUMNS, SAMPLES)}
    stamps = image.timestamps
    if stamps is not None and len(stamps) == math.prod(sizes.values()):
        recorded = ((stamps - stamps[0]) / np.timedelta64(1, "s")).reshape(list(sizes.values()))
        earliest = np.moveaxis(recorded, list(sizes).index(TIME), 0).reshape(time.size, -1).min(axis=1)
        if earliest[-1] > earliest[0]:
            return earliest.tolist()
    interval_s = seconds(time.step, time.unit)
    return [step * interval_s for step in range(time.size)] if interval_s else []
