"""Open Zeiss CZI, Leica LIF and Nikon ND2 files, with the readers that the extra "formats" installs."""

import math
import struct
import warnings
from collections import defaultdict
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple, TypeVar, cast
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import COLOUR
from napari_gametes.io.axes import (
    CHANNELS,
    COLUMNS,
    DEPTH,
    FRAME_AXES,
    POSITIONS,
    ROWS,
    SAMPLES,
    TIME,
    Axes,
    Index,
    check_frame_count,
)
from napari_gametes.io.calibration import Calibration, to_micrometres, to_seconds
from napari_gametes.io.frames import Frames
from napari_gametes.io.read_errors import damaged_file_error, reading
from napari_gametes.io.scenes import Scene, frames_from_scenes, load_scenes
from napari_gametes.vision.arrays import Array, Integers
from napari_gametes.vision.pixels import luminance

_CZI_SCENE = "S"
_CZI_PLANE_AXES = TIME + CHANNELS + DEPTH
_CZI_OTHER_AXES = {"R": "rotations", "I": "illuminations", "H": "phases", "V": "views", "B": "blocks"}
_CZI_DIMENSIONS = "Metadata/Information/Image/Dimensions"

# The CZI structures that lead to the time stamps, which pylibCZIrw does not expose.
_FILE_HEADER = struct.Struct("<104xq")  # where the directory of attachments is
_DIRECTORY = struct.Struct("<32xi252x")  # how many entries follow
_ENTRY = struct.Struct("<12xq20x8s80x")  # where an attachment is, and its type
_TIME_STAMPS = struct.Struct("<288x4xi")  # how many doubles follow
_TIME_STAMPS_TYPE = b"CZTIMS\0\0"

_PlaneCoordinates = dict[str, int]  # a stored plane's index along each axis

# LIF's axis numbers. Any other axis enumerates further images.
_LIF_AXES = {1: COLUMNS, 2: ROWS, 3: DEPTH, 4: TIME}
_LIF_WAVELENGTH_AXES = (5, 9)  # of emission and of excitation
_LIF_TILE_AXIS = 10
_LIF_COLOUR_TAGS = [1, 2, 3]  # those of a red, a green and a blue channel
_LIF_FRAME_ORDER = POSITIONS + TIME + CHANNELS + DEPTH
_LIF_DESCRIPTION = "Data/Image/ImageDescription"
_Number = TypeVar("_Number", int, float)

_MILLISECONDS_PER_SECOND = 1000


def open_vendor_file(path: Path, stack: str, channel: int | None) -> Frames:
    """Open every scene of a vendor's file, one after the other. The parameters are those of `open_frames`."""
    # The reader's module, its function that opens a file, and our function that lists the open file's scenes.
    module, opener, list_scenes = {
        ".czi": ("pylibCZIrw.czi", "open_czi", _czi_scenes),
        ".lif": ("liffile", "LifFile", _lif_scenes),
        ".nd2": ("nd2", "ND2File", _nd2_scenes),
    }[path.suffix.lower()]
    try:
        open_file = getattr(import_module(module), opener)
    except ModuleNotFoundError:
        also = " and Python 3.13 or earlier" if path.suffix.lower() == ".czi" else ""
        raise InputError(
            f'{path.suffix[1:].upper()} files need the extra "formats"{also}. In the napari-gametes folder, run: '
            'pip install ".[formats]"'
        ) from None
    with ExitStack() as opened:
        file = opened.enter_context(open_file(str(path)))
        scenes, problem = list_scenes(file, path, stack, channel)
        frames = frames_from_scenes(scenes, problem)
        kept_open = opened.pop_all()
    read = partial(_read_keeping_open, kept_open, frames.read)
    read_picture = partial(_read_keeping_open, kept_open, frames.read_picture)
    return replace(frames, read=read, read_picture=read_picture, close=kept_open.close)


def _read_keeping_open(file: ExitStack, read: Any, index: Any) -> Any:
    """Read while holding a reference to the file, because a CZI reader closes once nothing refers to its opener."""
    return read(index)


def _czi_scenes(file: Any, path: Path, stack: str, channel: int | None) -> tuple[list[Scene], str]:
    """Return the scenes of a Zeiss CZI file, as `load_scenes` does. The tiles of a scene are stitched."""
    metadata = Element("ImageDocument")
    with suppress(RuntimeError, ElementTree.ParseError):  # the image is still usable without it
        metadata = ElementTree.fromstring(file.raw_metadata)
    sizes = [
        to_micrometres(metadata.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value"), "m") for axis in "XYZ"
    ]
    calibration = Calibration.from_sides(*sizes)
    names = [element.get("Name", "") for element in metadata.iterfind(f"{_CZI_DIMENSIONS}/Channels/Channel")]
    recorded = _czi_time_stamps(path) or _czi_listed_times(metadata)
    interval_s = to_seconds(metadata.findtext(f"{_CZI_DIMENSIONS}/T/Positions/Interval/Increment"), "s")
    rectangles = file.scenes_bounding_rectangle_no_pyramid or {None: file.total_bounding_rectangle_no_pyramid}

    def load_scene(number: int | None, planes: list[_PlaneCoordinates]) -> Scene:
        steps = {code: sorted({each.get(code, 0) for each in planes}) for code in [*_CZI_PLANE_AXES, *_CZI_OTHER_AXES]}
        rectangle = rectangles[number]
        codes = _CZI_PLANE_AXES + ROWS + COLUMNS
        shape = (*(len(steps[code]) for code in _CZI_PLANE_AXES), rectangle.h, rectangle.w)
        chosen = steps[CHANNELS][min(channel or 0, len(steps[CHANNELS]) - 1)]
        is_colour = file.get_channel_pixel_type(chosen).startswith("Bgr")
        if is_colour:
            codes += SAMPLES
            shape += (len(COLOUR),)
        stored = {tuple(each.get(code, 0) for code in _CZI_PLANE_AXES) for each in planes}

        def read(index: Index) -> Array:
            plane = {code: steps[code][0] for code in _CZI_OTHER_AXES}
            plane |= {code: steps[code][cast(int, step)] for code, step in zip(_CZI_PLANE_AXES, index, strict=False)}
            if tuple(plane[code] for code in _CZI_PLANE_AXES) not in stored:  # it would be read as black
                if plane[CHANNELS] == chosen:
                    raise InputError(f"{path.name} lacks a plane, as if its recording was stopped.")
                return np.zeros((rectangle.h, rectangle.w), np.uint8)
            with reading(path):
                return _convert_czi_plane(file.read(roi=rectangle, plane=plane, scene=number), is_colour)

        times = []
        if steps[TIME][-1] < len(recorded):
            times = [recorded[step] for step in steps[TIME]]
        elif interval_s:
            times = [step * interval_s for step in steps[TIME]]
        notes = [
            f"Only the first of the file's {len(steps[code])} {name} was read."
            for code, name in _CZI_OTHER_AXES.items()
            if len(steps[code]) > 1
        ]
        axes = Axes(codes, shape, stack, channel)
        return Scene(axes, read, calibration, channel_names=names, times=times, note=" ".join(notes))

    by_scene = _czi_planes_by_scene(file)
    return load_scenes(path, [partial(load_scene, number, by_scene[number]) for number in sorted(rectangles)])


def _czi_planes_by_scene(file: Any) -> dict[int | None, list[_PlaneCoordinates]]:
    """List the planes that each scene really has. The file's own bounds cover all scenes together."""
    planes = defaultdict(list)

    def collect(_number: int, block: Any) -> bool:
        plane = block.coordinate.to_dict()
        planes[plane.get(_CZI_SCENE)].append(plane)
        return True  # continue the enumeration

    file.enumerate_subblocks(collect)
    return planes


def _convert_czi_plane(pixels: Array, is_colour: bool) -> Array:
    """Convert a (height, width, 1 or 3) grey or BGR plane to grey or RGB, to match the chosen channel."""
    if pixels.shape[-1] == 1:
        return np.repeat(pixels, len(COLOUR), axis=-1) if is_colour else pixels[..., 0]
    rgb = np.ascontiguousarray(pixels[..., ::-1])
    return rgb if is_colour else luminance(rgb)


def _czi_listed_times(metadata: Element) -> list[float]:
    """Return each time point's time in seconds from the XML metadata, or []."""
    offsets = metadata.findtext(f"{_CZI_DIMENSIONS}/T/Positions/List/Offsets", "").split()
    return [time_s for offset in offsets if (time_s := to_seconds(offset, "s")) is not None]


def _czi_time_stamps(path: Path) -> list[float]:
    """Return each time point's time in seconds from the time stamp attachment, or []."""
    with suppress(struct.error, ValueError, OSError), path.open("rb") as file:
        (directory,) = _FILE_HEADER.unpack(file.read(_FILE_HEADER.size))
        if not directory:
            return []
        file.seek(directory)
        (entries,) = _DIRECTORY.unpack(file.read(_DIRECTORY.size))
        for _ in range(entries):
            position, kind = _ENTRY.unpack(file.read(_ENTRY.size))
            if kind == _TIME_STAMPS_TYPE:
                file.seek(position)
                (count,) = _TIME_STAMPS.unpack(file.read(_TIME_STAMPS.size))
                check_frame_count(count)
                return np.fromfile(file, "<f8", count).tolist()
    return []


class _LifDimension(NamedTuple):
    """One axis of a LIF image: its axis number, its length, the distance between steps, and its stride in bytes."""

    number: int
    size: int
    step: float
    unit: str
    stride: int

    @property
    def code(self) -> str:
        return _LIF_AXES.get(self.number, POSITIONS)


def _lif_scenes(file: Any, path: Path, stack: str, channel: int | None) -> tuple[list[Scene], str]:
    """Return the images of a Leica LIF project, as `load_scenes` does."""
    # liffile keeps one image of each name, so make the names differ before it lists them.
    for number, element in enumerate(file.xml_element.iter("Element")):
        element.set("Name", str(number))
    lock = Lock()  # the viewer and a worker thread may share the file handle

    def read_bytes(start: int, count: int) -> bytes:
        with lock:
            file.filehandle.seek(start)
            return file.filehandle.read(count)

    def load_scene(image: Any) -> Scene:
        if image.is_flim:
            raise InputError("Fluorescence lifetime data are not supported.")
        dimensions = _lif_dimensions(image)
        by_code = {dimension.code: dimension for dimension in dimensions}
        if ROWS not in by_code or COLUMNS not in by_code:
            raise InputError("Line scans and vertical sections are not supported.")
        rows = by_code[ROWS]
        columns = by_code[COLUMNS]
        offsets, names = _lif_channels(image, dimensions, channel)
        outer = [
            each for each in dimensions if each.code not in ROWS + COLUMNS and each.number not in _LIF_WAVELENGTH_AXES
        ]
        outer.sort(key=lambda dimension: _LIF_FRAME_ORDER.index(dimension.code))
        channel_axis = sum(dimension.code != DEPTH for dimension in outer)
        strides = [dimension.stride for dimension in outer]
        first_byte = image.memory_block.offset
        dtype = image.dtype
        plane_bytes = (rows.size - 1) * rows.stride + (columns.size - 1) * columns.stride + dtype.itemsize

        def read_plane(start: int) -> Array:
            data = read_bytes(start, plane_bytes)
            if len(data) < plane_bytes:
                raise damaged_file_error(path, "it ends within a frame.")
            return np.ndarray((rows.size, columns.size), dtype, data, strides=(rows.stride, columns.stride))

        def read(index: Index) -> Array:
            steps = [step for step in index if isinstance(step, int)]
            colour_offsets = offsets[steps.pop(channel_axis)]
            start = first_byte + sum(step * stride for step, stride in zip(steps, strides, strict=True))
            with reading(path):
                planes = [read_plane(start + offset) for offset in colour_offsets]
            return planes[0].copy() if len(planes) == 1 else np.stack(planes, axis=-1)

        codes_and_sizes = [(dimension.code, dimension.size) for dimension in [*outer, rows, columns]]
        codes_and_sizes.insert(channel_axis, (CHANNELS, len(offsets)))
        if offsets.shape[1] > 1:
            codes_and_sizes.append((SAMPLES, len(COLOUR)))
        axes = Axes(
            "".join(code for code, _ in codes_and_sizes), tuple(size for _, size in codes_and_sizes), stack, channel
        )
        sides = [to_micrometres(each.step, each.unit) if each else None for each in map(by_code.get, "XYZ")]
        has_tiles = any(dimension.number == _LIF_TILE_AXIS for dimension in dimensions)
        return Scene(
            axes,
            read,
            Calibration.from_sides(*sides),
            channel_names=names,
            times=_lif_times(image, by_code[TIME]) if TIME in by_code else (),
            note="The tiles of a scan were read one by one. A cell in an overlap appears in each tile."
            if has_tiles
            else "",
        )

    return load_scenes(path, [partial(load_scene, image) for image in file.images])


def _lif_dimensions(image: Any) -> list[_LifDimension]:
    """List an image's axes that are longer than 1. They come from the XML metadata, which covers every layout."""
    dimensions = []
    for element in image.xml_element.iterfind(f"{_LIF_DESCRIPTION}/Dimensions/DimensionDescription"):
        size = _lif_attribute(element, "NumberOfElements", int)
        if size > 1:
            step = _lif_attribute(element, "Length", float, "0") / (size - 1)  # the length is from centre to centre
            stride = _lif_attribute(element, "BytesInc", int)
            dimensions.append(
                _LifDimension(_lif_attribute(element, "DimID", int), size, step, element.get("Unit", ""), stride)
            )
    return dimensions


def _lif_attribute(element: Any, name: str, kind: type[_Number], default: str = "") -> _Number:
    """Read a numeric attribute of the XML metadata."""
    try:
        return kind(element.get(name, default))
    except ValueError:
        raise InputError(f"The file's metadata is damaged: it has no valid {name}.") from None


def _lif_channels(image: Any, dimensions: list[_LifDimension], channel: int | None) -> tuple[Array, list[str]]:
    """Return the channels' byte offsets as (channels, 1 or 3 colours), and their names. Wavelengths are channels."""
    elements = image.xml_element.findall(f"{_LIF_DESCRIPTION}/Channels/ChannelDescription")
    elements.sort(key=lambda element: _lif_attribute(element, "BytesInc", int))
    offsets = np.array([[_lif_attribute(element, "BytesInc", int)] for element in elements])
    names = [element.get("LUTName", "") for element in elements]
    tags = np.array([_lif_attribute(element, "ChannelTag", int, "0") for element in elements])
    is_split_colour = sorted(tags) == _LIF_COLOUR_TAGS and channel is None
    if image.sizes.get(SAMPLES) == len(COLOUR) or is_split_colour:
        red_first = tags.reshape(-1, len(COLOUR)).argsort(axis=1, kind="stable")
        offsets = np.take_along_axis(offsets.reshape(-1, len(COLOUR)), red_first, axis=1)
    for dimension in dimensions:
        if dimension.number in _LIF_WAVELENGTH_AXES:
            check_frame_count(dimension.size)
            offsets = np.concatenate([offsets + step * dimension.stride for step in range(dimension.size)])
    return offsets, names


def _lif_times(image: Any, time: _LifDimension) -> list[float]:
    """Return each time point's time in seconds: its earliest stamp if all planes have one, or else even steps."""
    sizes = {code: size for code, size in image.sizes.items() if code not in (ROWS, COLUMNS, SAMPLES)}
    stamps = image.timestamps
    if stamps is not None and len(stamps) == math.prod(sizes.values()):
        recorded = ((stamps - stamps[0]) / np.timedelta64(1, "s")).reshape(list(sizes.values()))
        earliest = np.moveaxis(recorded, list(sizes).index(TIME), 0).reshape(time.size, -1).min(axis=1)
        if earliest[-1] > earliest[0]:
            return earliest.tolist()
    interval_s = to_seconds(time.step, time.unit)
    return [step * interval_s for step in range(time.size)] if interval_s else []


def _nd2_scenes(file: Any, path: Path, stack: str, channel: int | None) -> tuple[list[Scene], str]:
    """Return the stage positions of a Nikon ND2 file, and a message if its recording was stopped early."""
    inner = {code: size for code, size in file.sizes.items() if code in CHANNELS + FRAME_AXES}
    numbers = _nd2_frame_numbers({code: size for code, size in file.sizes.items() if code not in inner})
    channel_count = inner.pop(CHANNELS, 1)
    recorded = file.attributes.sequenceCount or numbers.size
    calibration = Calibration.from_sides(*file.voxel_size())
    names = [each.channel.name for each in getattr(file.metadata, "channels", None) or []]
    lock = Lock()

    def load_scene(by_time_and_depth: Integers) -> Scene:
        def read(index: Index) -> Array:
            with reading(path), lock:
                time, channel_index, depth = index[:3]
                frame = file.read_frame(by_time_and_depth[time, depth]).reshape(channel_count, *inner.values())
                return np.array(frame[channel_index])  # a copy, because a view is invalid once the file is closed

        times, depths = by_time_and_depth.shape
        shape = (times, channel_count, depths, *inner.values())
        axes = Axes(TIME + CHANNELS + DEPTH + "".join(inner), shape, stack, channel)
        return Scene(axes, read, calibration, channel_names=names, times=_nd2_times(file, by_time_and_depth[:, 0]))

    # nd2 would return black frames for those that were never recorded.
    complete_stacks = [position[position.max(axis=1) < recorded] for position in numbers]
    scenes = [load_scene(position) for position in complete_stacks if position.size]
    if not scenes:
        first_stack = numbers[0, 0]
        scenes = [load_scene(first_stack[first_stack < recorded].reshape(1, -1))]
    if recorded >= numbers.size:
        return scenes, ""
    return scenes, f"The recording was stopped: the file has {recorded} of its {numbers.size} frames."


def _nd2_frame_numbers(loops: dict[str, int]) -> Integers:
    """Return the file's frame numbers as a (positions, times, planes) array. Any other loop counts as positions."""
    check_frame_count(math.prod(loops.values()))
    sizes = loops | {code: 1 for code in (TIME, DEPTH) if code not in loops}
    numbers = np.arange(math.prod(sizes.values())).reshape(list(sizes.values()))
    codes = list(sizes)
    numbers = np.moveaxis(numbers, [codes.index(TIME), codes.index(DEPTH)], [-2, -1])
    return numbers.reshape(-1, sizes[TIME], sizes[DEPTH])


def _nd2_times(file: Any, numbers: Integers) -> list[float]:
    """Return the recorded times in seconds of some frames, or else their scheduled times, or []."""
    if TIME not in file.sizes:
        return []
    with suppress(AttributeError, IndexError), warnings.catch_warnings(action="ignore"):
        stamps = [file.frame_metadata(int(number)).channels[0].time for number in numbers]
        return [stamp.relativeTimeMs / _MILLISECONDS_PER_SECOND for stamp in stamps]
    for loop in file.experiment:
        if loop.type == "TimeLoop":
            return [step * loop.parameters.periodMs / _MILLISECONDS_PER_SECOND for step in range(len(numbers))]
    return []
