"""Fields in which the user has marked every head: reading the marks from a table, and scoring a finder on them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import Picture
from napari_gametes.core.region import is_in_region
from napari_gametes.io.read_table import numbers_in, read_table
from napari_gametes.study.images import ImageSet
from napari_gametes.vision.arrays import Booleans, Floats, Integers
from napari_gametes.vision.colour import Channels

Strip = tuple[float, float]
"""A vertical strip of an image: its first x, and the x at which it stops."""

# These three are set by hand.
_MATCH_DISTANCE = 0.6  # head lengths, from a head's centre to a click on it
_MIN_MATCH_DISTANCE_PX = 4.0  # a click is no more precise than this
_BORDER_MARGIN = 0.6  # head lengths; users differ on whether to mark a head that is nearer to the border

_NO_MATCH_COST = 1e6

_FILE_COLUMNS = ("file", "filename", "file_name", "image", "label")  # the last is Fiji's
_NAPARI_AXES = ("axis-0", "axis-1", "axis-2")
_FIJI_COLUMNS = ("", "area", "mean", "slice", "counter")  # Fiji's first column, the row number, has no name
_FIJI_ORIGIN = 0.5  # Fiji's coordinate of the first pixel's centre


@dataclass(frozen=True, eq=False)
class MarkedField:
    """A single-plane image with a point on each of its heads.

    Attributes
    ----------
    picture : Picture
    points : (heads, 2) float array
        As (y, x).
    region : str
        The `region` setting. Heads outside it need not be marked.
    """

    picture: Picture
    points: Floats
    region: str = ""

    @cached_property
    def channels(self) -> Channels:
        """The image, prepared for the networks."""
        return Channels.from_pixels(self.picture.for_finding())

    def is_in_marked_area(self, positions: Floats, head_length: float) -> Booleans:
        """Return which of the (points, 2) are in the region and off the border, where every head has a mark."""
        to_border = np.minimum(positions, np.array(self.channels.shape) - 1 - positions).min(axis=1)
        is_inside = to_border > _BORDER_MARGIN * head_length
        return is_inside & is_in_region(positions, self.region) if self.region else is_inside

    def score(self, centres: Floats, head_length: float, strip: Strip = (-np.inf, np.inf)) -> "FinderScore":
        """Compare the (heads, 2) centres that a finder found with the marks, within a strip."""
        has_mark, has_head = match_marks(centres, self.points, head_length)
        is_counted_mark = self.is_in_marked_area(self.points, head_length) & is_in_strip(self.points, strip)
        is_counted_head = self.is_in_marked_area(centres, head_length) & is_in_strip(centres, strip)
        return FinderScore(
            found=int((has_head & is_counted_mark).sum()),
            missed=int((~has_head & is_counted_mark).sum()),
            false=int((~has_mark & is_counted_head).sum()),
        )


@dataclass(frozen=True)
class FinderScore:
    """A finder's counts on marked heads. Heads at the border of the image are left out. Scores can be added.

    Attributes
    ----------
    found : int
        The number of marked heads that it found (true positives).
    missed : int
        The number of marked heads that it did not find (false negatives).
    false : int
        The number of unmarked objects that it took for heads (false positives).

    Examples
    --------
    >>> from napari_gametes import FinderScore
    >>> score = FinderScore(found=6, missed=1) + FinderScore(found=2, false=3)
    >>> score
    FinderScore(found=8, missed=1, false=3)
    >>> score.f1
    0.8
    """

    found: int = 0
    missed: int = 0
    false: int = 0

    def __add__(self, other: "FinderScore") -> "FinderScore":
        """Pool the counts of two scores."""
        return FinderScore(self.found + other.found, self.missed + other.missed, self.false + other.false)

    @property
    def recall(self) -> float:
        """The fraction of the marked heads that were found."""
        return self.found / max(self.found + self.missed, 1)

    @property
    def precision(self) -> float:
        """The fraction of the detections that have a mark."""
        return self.found / max(self.found + self.false, 1)

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return 2 * self.found / max(2 * self.found + self.missed + self.false, 1)

    def __str__(self) -> str:
        """Summarise the score in one line."""
        marks = self.found + self.missed
        return f"{self.found} of {marks} found, {self.missed} missed, {self.false} false. F1 {self.f1:.3f}"


def match_marks(
    centres: Floats, marks: Floats, head_length: float, bonuses: Floats | float = 0.0
) -> tuple[Booleans, Booleans]:
    """Match objects to marks, one to one.

    Parameters
    ----------
    centres : (objects, 2) float array
    marks : (marks, 2) float array
    head_length : float
        In pixels.
    bonuses : (objects,) float array, optional
        In head lengths. An object counts as this much nearer to every mark that is within its range.

    Returns
    -------
    has_mark : (objects,) bool array
    has_object : (marks,) bool array
    """
    distances = cdist(centres, marks)
    is_in_range = distances < max(_MATCH_DISTANCE * head_length, _MIN_MATCH_DISTANCE_PX)
    costs = distances / head_length - np.reshape(bonuses, (-1, 1))
    rows, columns = linear_sum_assignment(np.where(is_in_range, costs, _NO_MATCH_COST))
    is_pair = is_in_range[rows, columns]
    return np.isin(np.arange(len(centres)), rows[is_pair]), np.isin(np.arange(len(marks)), columns[is_pair])


def is_in_strip(positions: Floats, strip: Strip) -> Booleans:
    """Return which of the (points, 2) positions, as (y, x), are in a strip."""
    left, right = strip
    return (positions[:, 1] >= left) & (positions[:, 1] < right)


def read_marked_fields(
    images: ImageSet, path: Path, region: str = "", max_fields: int | None = None
) -> dict[int, MarkedField]:
    """Read a table of points, typed by the user or saved by napari, Fiji or Excel, and the images that it marks.

    Return the fields by their plane in `images`. A table that marks more than `max_fields` is refused before any image
    is read.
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

    points = np.column_stack([numbers_in(table, name, path) for name in ("y", "x")])
    planes = _find_planes(table, images, path)
    marked_planes = np.unique(planes).tolist()
    if max_fields and len(marked_planes) > max_fields:
        raise InputError(f"{path} marks {len(marked_planes)} images; the limit is {max_fields}. One or two will do.")
    fields = {}
    for plane in marked_planes:
        picture = images.picture(plane)
        marks = np.unique(points[planes == plane], axis=0)  # a double click marks one head
        if is_from_fiji:
            marks = _convert_from_fiji(marks, picture)
        _check_inside(marks, picture, images.name_of(plane), path)
        fields[plane] = MarkedField(picture, marks, region)
    return fields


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
