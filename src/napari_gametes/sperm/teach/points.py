"""Read a table of marked heads, as people type it and as napari, Fiji and Excel save it."""

from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import Picture
from napari_gametes.io.read_table import numbers_in, read_table
from napari_gametes.sperm.teach.marks import MarkedField
from napari_gametes.study.images import ImageSet
from napari_gametes.vision.arrays import Floats, Integers

_FILE_COLUMNS = ("file", "filename", "file_name", "image", "label")  # the last is Fiji's
_NAPARI_AXES = ("axis-0", "axis-1", "axis-2")
_FIJI_COLUMNS = ("", "area", "mean", "slice", "counter")  # its first column, the row's number, has no name
_FIJI_CENTRE = 0.5  # of its first pixel


def read_marked_fields(
    images: ImageSet, path: Path, region: str = "", most_fields: int | None = None
) -> dict[int, MarkedField]:
    """Read a table of points, and the pictures that it marks.

    Parameters
    ----------
    images : ImageSet
        The pictures that it may name.
    path : Path
        The table.
    region : str
        As the setting.
    most_fields : int, optional
        More are refused before any is read.

    Returns
    -------
    dict of int to MarkedField
        By the plane of `images`.
    """
    table = read_table(path, ["y", "x"], or_columns=_NAPARI_AXES[:2])
    if table.empty:
        raise InputError(f"{path} has no points.")
    is_from_napari = "x" not in table or "y" not in table
    if is_from_napari:
        axes = [name for name in table if name.startswith("axis-")]
        if len(axes) > len(_NAPARI_AXES):
            raise InputError(f"{path} has points with {len(axes)} axes. Mark one field, or a plain stack of fields.")
        table = table.rename(columns=dict(zip(reversed(axes), ["x", "y", "plane"], strict=False)))
    is_from_fiji = not is_from_napari and "file" not in table and any(name in table for name in _FIJI_COLUMNS)

    points = np.column_stack([numbers_in(table, name, path) for name in ("y", "x")])
    planes = _planes(table, images, path)
    marked_planes = np.unique(planes).tolist()
    if most_fields and len(marked_planes) > most_fields:
        raise InputError(f"{path} marks {len(marked_planes)} pictures; the limit is {most_fields}. One or two will do.")
    fields = {}
    for plane in marked_planes:
        picture = images.picture(plane)
        own = np.unique(points[planes == plane], axis=0)  # a double click marks one head
        if is_from_fiji:
            own = _from_fiji(own, picture)
        _check_inside(own, picture, images.name_of(plane), path)
        fields[plane] = MarkedField(picture, own, region)
    return fields


def _planes(table: pd.DataFrame, images: ImageSet, path: Path) -> Integers:
    """Give the (points,) plane of `images` that each row is about."""
    frames = None
    if "frame" in table and "slice" not in table:
        frames = numbers_in(table, "frame", path)
    elif "slice" in table:
        frames = numbers_in(table, "slice", path) - 1  # Fiji counts from 1
    elif "plane" in table:
        frames = numbers_in(table, "plane", path)

    column = next((name for name in _FILE_COLUMNS if name in table), None)
    is_only_a_label = column == "label" and len(images.sources) == 1
    if column is None or is_only_a_label or "plane" in table:
        if frames is None and len(images.planes) > 1:
            raise InputError(
                f"{path} does not say which of the {len(images.planes)} pictures it marks. Add a column 'file'."
            )
        return _checked_frames(frames, len(table), len(images.planes), images.name, path)

    planes = np.zeros(len(table), int)
    for name in table[column].unique():
        index = _source_named(name, images, path)
        source = images.sources[index]
        rows = (table[column] == name).to_numpy()
        if frames is None and images.counts[index] > 1:
            raise InputError(
                f"{source.name} has {images.counts[index]} frames. Add a column 'frame' to {path}, from 0."
            )
        # In a sequence of files, Fiji's slice counts the files.
        own = None if frames is None or ("slice" in table and images.counts[index] == 1) else frames[rows]
        first_plane = images.planes.index((index, 0))
        planes[rows] = first_plane + _checked_frames(own, int(rows.sum()), images.counts[index], source.name, path)
    return planes


def _checked_frames(frames: Floats | None, rows: int, count: int, name: str, path: Path) -> Integers:
    """Give (rows,) whole frame numbers, which are all 0 where the table has none."""
    whole = np.zeros(rows, int) if frames is None else np.rint(frames).astype(int)
    if whole.min() < 0 or whole.max() >= count:
        raise InputError(f"{path} marks a frame that {name} does not have. It has {count}, counted from 0.")
    return whole


def _source_named(written: str, images: ImageSet, path: Path) -> int:
    """Find the file that a table means: by its name here, its whole path, or as little as tells it from the others."""
    wanted = written.replace("\\", "/").casefold()
    # Fiji joins the window's title, the selection's name and the slice's label with colons.
    spellings = {wanted, *wanted.split(":")}
    names = [source.name.casefold() for source in images.sources]
    paths = [PurePosixPath(source.path.as_posix().casefold()) for source in images.sources]
    for fitting in (
        [name in spellings for name in names],
        [
            wanted.endswith(f"/{name}") or str(own).endswith(f"/{wanted}")
            for name, own in zip(names, paths, strict=True)
        ],
        [own.name == PurePosixPath(wanted).name or own.stem in spellings for own in paths],
        [_is_same_number(own.stem, wanted) for own in paths],
    ):
        indices = np.flatnonzero(fitting).tolist()
        if len(indices) > 1:
            first, second = (images.sources[index].name for index in indices[:2])
            raise InputError(f"In {path}, '{written}' could be {first} or {second}. Write it as one of those.")
        if indices and not images.counts[indices[0]]:
            raise InputError(images.errors[images.sources[indices[0]].name])
        if indices:
            return int(indices[0])
    raise InputError(f"{path} marks '{written}', which is not among the pictures, such as {images.sources[0].name}.")


def _is_same_number(stem: str, written: str) -> bool:
    """Allow for a spreadsheet, which turns the name 001 into 1."""
    return stem.isdecimal() and written.isdecimal() and int(stem) == int(written)


def _from_fiji(points: Floats, picture: Picture) -> Floats:
    """Turn Fiji's (points, 2) into pixels. It measures in µm where it knows the scale, and then they fit that way."""
    if picture.pixel_size and (points / picture.pixel_size <= picture.planes[0].shape[:2]).all():
        points = points / picture.pixel_size
    return points - _FIJI_CENTRE


def _check_inside(points: Floats, picture: Picture, name: str, path: Path) -> None:
    height, width = picture.planes[0].shape[:2]
    is_outside = ((points < -1) | (points > (height, width))).any(axis=1)
    if is_outside.any():
        y, x = points[is_outside][0]
        raise InputError(
            f"{path} has a point at y {y:g}, x {x:g}, outside {name}, which is {width} wide and {height} high. "
            "Points are in pixels: y down, x to the right."
        )
