"""The scenes of a Zeiss CZI file, through pylibCZIrw."""

import struct
from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, cast
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import COLOUR
from napari_gametes.io.axes import CHANNELS, COLUMNS, DEPTH, ROWS, SAMPLES, TIME, Axes, Index, check_frame_count
from napari_gametes.io.calibration import Calibration
from napari_gametes.io.read_errors import reading
from napari_gametes.io.scenes import Scene, readable_scenes
from napari_gametes.io.units import micrometres, seconds
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.pixels import luminance

_SCENE = "S"  # CZI's letter
_PLANE_AXES = TIME + CHANNELS + DEPTH
_OTHER_AXES = {"R": "rotations", "I": "illuminations", "H": "phases", "V": "views", "B": "blocks"}
_DIMENSIONS = "Metadata/Information/Image/Dimensions"

# The parts of the format that lead to the time stamps, which pylibCZIrw does not give.
_FILE_HEADER = struct.Struct("<104xq")  # where the directory of attachments is
_DIRECTORY = struct.Struct("<32xi252x")  # how many entries follow
_ENTRY = struct.Struct("<12xq20x8s80x")  # where an attachment is, and its type
_TIME_STAMPS = struct.Struct("<288x4xi")  # how many doubles follow
_TIME_STAMPS_TYPE = b"CZTIMS\0\0"

_Place = dict[str, int]  # a stored plane's number along each axis


def czi_scenes(file: Any, path: Path, stack: str, channel: int | None) -> tuple[list[Scene], str]:
    """Describe an open file's scenes, as `readable_scenes` does. The tiles of a scene are joined."""
    metadata = Element("ImageDocument")
    with suppress(RuntimeError, ElementTree.ParseError):  # the pixels are of use without it
        metadata = ElementTree.fromstring(file.raw_metadata)
    sizes = [
        micrometres(metadata.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value"), "m") for axis in "XYZ"
    ]
    calibration = Calibration.from_sides(*sizes)
    names = [element.get("Name", "") for element in metadata.iterfind(f"{_DIMENSIONS}/Channels/Channel")]
    recorded = _recorded_times(path) or _listed_times(metadata)
    interval_s = seconds(metadata.findtext(f"{_DIMENSIONS}/T/Positions/Interval/Increment"), "s")
    rectangles = file.scenes_bounding_rectangle_no_pyramid or {None: file.total_bounding_rectangle_no_pyramid}

    def scene(number: int | None, places: list[_Place]) -> Scene:
        steps = {letter: sorted({place.get(letter, 0) for place in places}) for letter in [*_PLANE_AXES, *_OTHER_AXES]}
        rectangle = rectangles[number]
        letters = _PLANE_AXES + ROWS + COLUMNS
        shape = (*(len(steps[letter]) for letter in _PLANE_AXES), rectangle.h, rectangle.w)
        chosen = steps[CHANNELS][min(channel or 0, len(steps[CHANNELS]) - 1)]
        is_colour = file.get_channel_pixel_type(chosen).startswith("Bgr")
        if is_colour:
            letters += SAMPLES
            shape += (len(COLOUR),)
        stored = {tuple(place.get(letter, 0) for letter in _PLANE_AXES) for place in places}

        def read(index: Index) -> Array:
            plane = {letter: steps[letter][0] for letter in _OTHER_AXES}
            plane |= {letter: steps[letter][cast(int, step)] for letter, step in zip(_PLANE_AXES, index, strict=False)}
            if tuple(plane[letter] for letter in _PLANE_AXES) not in stored:  # it would be read as black
                if plane[CHANNELS] == chosen:
                    raise InputError(f"{path.name} lacks a plane, as if its recording was stopped.")
                return np.zeros((rectangle.h, rectangle.w), np.uint8)
            with reading(path):
                return _grey_or_rgb(file.read(roi=rectangle, plane=plane, scene=number), is_colour)

        times = []
        if steps[TIME][-1] < len(recorded):
            times = [recorded[step] for step in steps[TIME]]
        elif interval_s:
            times = [step * interval_s for step in steps[TIME]]
        remarks = [
            f"Only the first of the file's {len(steps[letter])} {name} was read."
            for letter, name in _OTHER_AXES.items()
            if len(steps[letter]) > 1
        ]
        axes = Axes(letters, shape, stack, channel)
        return Scene(axes, read, calibration, channel_names=names, times=times, remark=" ".join(remarks))

    by_scene = _places_by_scene(file)
    return readable_scenes(path, [partial(scene, number, by_scene[number]) for number in sorted(rectangles)])


def _places_by_scene(file: Any) -> dict[int | None, list[_Place]]:
    """List the planes that each scene really has. The file's own bounds are those of all scenes together."""
    places = defaultdict(list)

    def note(_number: int, block: Any) -> bool:
        place = block.coordinate.to_dict()
        places[place.get(_SCENE)].append(place)
        return True  # go on

    file.enumerate_subblocks(note)
    return places


def _grey_or_rgb(pixels: Array, is_colour: bool) -> Array:
    """Turn a plane of (height, width, 1 or 3), with blue first, into the kind that the chosen channel has."""
    if pixels.shape[-1] == 1:
        return np.repeat(pixels, len(COLOUR), axis=-1) if is_colour else pixels[..., 0]
    rgb = np.ascontiguousarray(pixels[..., ::-1])
    return rgb if is_colour else luminance(rgb)


def _listed_times(metadata: Element) -> list[float]:
    """List the seconds of each time point as the description gives them, or nothing."""
    offsets = metadata.findtext(f"{_DIMENSIONS}/T/Positions/List/Offsets", "").split()
    return [time_s for offset in offsets if (time_s := seconds(offset, "s")) is not None]


def _recorded_times(path: Path) -> list[float]:
    """List the seconds of each time point as the attached time stamps give them, or nothing."""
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
