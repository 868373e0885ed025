"""Read a table of points that mark images, as the user types it or as napari, Fiji or Excel saves it."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import Picture
from napari_gametes.io.read_table import numbers_in, read_table
from napari_gametes.study.images import ImageSet
from napari_gametes.vision.arrays import Floats, Integers

_FILE_COLUMNS = ("file", "filename", "file_name", "image", "label")  # the last is Fiji's
_NAPARI_AXES = ("axis-0", "axis-1", "axis-2")
_FIJI_COLUMNS = ("", "area", "mean", "slice", "counter")  # Fiji's first column, the row number, has no name
_FIJI_ORIGIN = 0.5  # Fiji's coordinate of the first pixel's centre


def read_marked_images(
    images: ImageSet, path: Path, max_images: int | None = None, allow_unmarked: bool = False
) -> Iterator[tuple[int, Picture, Floats]]:
    """Yield the plane, the image and the (points, 2) y and x of each of the `images` that a table lists.

    With `allow_unmarked`, a row whose y and x are both empty lists an image without adding a point. A table that lists
    more than `max_images` is refused before any image is read.
    """
    table = read_table(path, ["y", "x"], or_columns=_NAPARI_AXES[:2])
    if table.empty:
        raise InputError(f"{path} has no points.")
    is_from_napari = "x" not in table or "y" not in table
    if is_from_napari:
        axes = [name for name in table if name.startswith("axis-")]
        if len(axes) > len(_NAPARI_AXES):
            raise InputError(f"{path} has points with {len(axes)} axes. Mark one field, or a simple stack of fields.")
        table = table.rename(columns=dict(zip(reversed(axes), ["x", "y", "plane"], strict=False)))
    is_from_fiji = not is_from_napari and "file" not in table and any(name in table for name in _FIJI_COLUMNS)

    is_point = ((table["y"] != "") | (table["x"] != "") | (not allow_unmarked)).to_numpy()
    points = np.column_stack([numbers_in(table[is_point], name, path) for name in ("y", "x")])
    planes = _find_planes(table, images, path)
    listed = np.unique(planes).tolist()
    if max_images and len(listed) > max_images:
        raise InputError(f"{path} marks {len(listed)} images; the limit is {max_images}. Use some of them.")
    for plane in listed:
        picture = images.picture(plane)
        marks = np.unique(points[planes[is_point] == plane], axis=0)  # a double click marks one object
        if is_from_fiji:
            marks = _convert_from_fiji(marks, picture)
        _check_inside(marks, picture, images.name_of(plane), path)
        yield plane, picture, marks


def _find_planes(table: pd.DataFrame, images: ImageSet, path: Path) -> Integers:
    """Return the (rows,) planes of `images` that the table's rows refer to."""
    frames = None
    if "slice" in table:
        frames = numbers_in(table, "slice", path) - 1  # Fiji counts from 1
    elif "frame" in table:
        frames = numbers_in(table, "frame", path)
    elif "plane" in table:
        frames = numbers_in(table, "plane", path)

    column = next((name for name in _FILE_COLUMNS if name in table), None)
    is_only_a_label = column == "label" and len(images.sources) == 1
    if column is None or is_only_a_label or "plane" in table:
        if frames is None and len(images.planes) > 1:
            raise InputError(
                f"{path} does not say which of the {len(images.planes)} images it marks. Add a column 'file'."
            )
        return _validate_frames(frames, len(table), len(images.planes), images.name, path)

    planes = np.zeros(len(table), int)
    for name in table[column].unique():
        index = _find_source(name, images, path)
        source, frame_count = images.sources[index], images.counts[index]
        rows = (table[column] == name).to_numpy()
        if frames is None and frame_count > 1:
            raise InputError(f"{source.name} has {frame_count} frames. Add a column 'frame' to {path}, from 0.")
        # In a sequence of files, Fiji's slice numbers the files.
        file_frames = None if frames is None or ("slice" in table and frame_count == 1) else frames[rows]
        first_plane = images.planes.index((index, 0))
        planes[rows] = first_plane + _validate_frames(file_frames, int(rows.sum()), frame_count, source.name, path)
    return planes


def _validate_frames(frames: Floats | None, rows: int, frame_count: int, name: str, path: Path) -> Integers:
    """Return the (rows,) frame numbers as integers, or zeros if the table has none. Refuse any out of range."""
    numbers = np.zeros(rows, int) if frames is None else np.rint(frames).astype(int)
    if numbers.min() < 0 or numbers.max() >= frame_count:
        raise InputError(f"{path} marks a frame that {name} does not have. It has {frame_count}, counted from 0.")
    return numbers


def _find_source(written: str, images: ImageSet, path: Path) -> int:
    """Return the index of the file that a table names. It may give the file's name, its path or an unambiguous part."""
    wanted = written.replace("\\", "/").casefold()
    # Fiji joins the window's title, the selection's name and the slice's label with colons.
    spellings = {wanted, *wanted.split(":")}
    names = [source.name.casefold() for source in images.sources]
    files = [PurePosixPath(source.path.as_posix().casefold()) for source in images.sources]
    for matches in (
        [name in spellings for name in names],
        [
            wanted.endswith(f"/{name}") or str(file).endswith(f"/{wanted}")
            for name, file in zip(names, files, strict=True)
        ],
        [file.name == PurePosixPath(wanted).name or file.stem in spellings for file in files],
        # A spreadsheet turns the name 001 into 1.
        [file.stem.isdecimal() and wanted.isdecimal() and int(file.stem) == int(wanted) for file in files],
    ):
        indices = np.flatnonzero(matches).tolist()
        if len(indices) > 1:
            first, second = (images.sources[index].name for index in indices[:2])
            raise InputError(f"In {path}, '{written}' could be {first} or {second}. Write it as one of those.")
        if indices and not images.counts[indices[0]]:
            raise InputError(images.errors[images.sources[indices[0]].name])
        if indices:
            return int(indices[0])
    raise InputError(f"{path} marks '{written}', which is not among the images, such as {images.sources[0].name}.")


def _convert_from_fiji(points: Floats, picture: Picture) -> Floats:
    """Convert Fiji's (points, 2) to pixels. They are taken as µm if the image is calibrated and they then fit in it."""
    if picture.pixel_size and (points / picture.pixel_size <= picture.planes[0].shape[:2]).all():
        points = points / picture.pixel_size
    return points - _FIJI_ORIGIN


def _check_inside(points: Floats, picture: Picture, name: str, path: Path) -> None:
    height, width = picture.planes[0].shape[:2]
    is_outside = ((points < -1) | (points > (height, width))).any(axis=1)
    if is_outside.any():
        y, x = points[is_outside][0]
        raise InputError(
            f"{path} has a point at y {y:g}, x {x:g}, outside {name}, which is {width} wide and {height} high. "
            "Points are in pixels: y down, x to the right."
        )
