"""The cells of one frame, as arrays with one row a cell."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import cv2
import numpy as np
from numpy.typing import DTypeLike

from napari_gametes.core.parts import Part, parts_by_cell, parts_from_arrays, parts_to_arrays
from napari_gametes.vision.arrays import Array, Booleans, Floats, Integers, Texts
from napari_gametes.vision.geometry import area_and_centre, fill, length_of, perimeter

SCORED = "scored"
OVERLAP = "overlap"
BLURRED = "blurred"
UNRESOLVED = "unresolved"
HOOKED = "hooked"
CLEAVED = "cleaved"
FRAGMENTED = "fragmented"
CUMULUS = "cumulus"
BORDER = "border"
SMALL = "small"
DEBRIS = "debris"
REJECTED = "rejected"
MISSING = "missing"
EXCLUSIONS = {
    OVERLAP: "Another head, another cell's tail or dirt lies on it",
    BLURRED: "Too blurred to score",
    UNRESOLVED: "A head or an oocyte that is counted, but has too few pixels to be judged",
    HOOKED: "A head with a hook, as of a rodent, which the outline cannot follow",
    CLEAVED: "An embryo of two or more cells",
    FRAGMENTED: "An oocyte whose cytoplasm has broken into pieces",
    CUMULUS: "An oocyte so covered by cumulus cells that a polar body would not show",
    BORDER: "Cut by the image's edge",
    SMALL: "A head under `min_area` and without a tail; an oocyte under 16 pixels across",
    DEBRIS: "Not a head, by the segmentation, a learned model or a person",
    REJECTED: "Left out by a person",
    MISSING: "An empty crop",
}
"""Each status of a cell that does not count, and its meaning."""

MACHINE = 0
"""The `drawn_by` of a cell that no person drew."""

POINT_DECIMALS = 2  # of a pixel, in a stored correction
_CHORD_SHARE = 8  # a chord across this share of an outline lies inside it, even where the cell is bent


def per_cell(*shape: int, dtype: DTypeLike = np.float32, unknown: Any = np.nan) -> Any:
    """Declare a field of `Cells`.

    Parameters
    ----------
    *shape : int
        The shape of one cell's value. It is checked when stored cells are read.
    dtype : dtype
        `object` for text.
    unknown
        The value where it was not measured, as in cells that were stored before the field existed.
    """
    return field(metadata={"shape": shape, "dtype": np.dtype(dtype), "unknown": unknown})


def _unknown(declared: Mapping[str, Any], count: int) -> Array:
    """Fill a field that `per_cell` declared, for so many cells of which it is not known."""
    return np.full((count, *declared["shape"]), declared["unknown"], declared["dtype"])


@dataclass(frozen=True, eq=False)
class Cells:
    """What both gametes know of each cell. A gamete adds its own fields with `per_cell`.

    Attributes
    ----------
    labels : (cells,) int array
        Each cell's value in the mask.
    status : (cells,) text array
        `SCORED`, or one of the `EXCLUSIONS`, as the segmentation gave it.
    outlines : (cells, vertices, 2) float array
        Polygons as (y, x). Masks are drawn from them.
    drawn_by : (cells,) int array
        The number of the correction that drew a cell, or `MACHINE`.
    parts : (cells,) object array of tuples of Part
        Each cell's named parts.
    """

    labels: Integers
    status: Texts
    outlines: Floats
    drawn_by: Integers
    parts: Array

    @classmethod
    def from_outlines(cls, outlines: Floats, parts: Sequence[Sequence[Part]] | None = None, **values: Array) -> Self:
        """Make the machine's cells, labelled from 1 and all `SCORED`.

        Parameters
        ----------
        outlines : (cells, vertices, 2) float array
            As (y, x).
        parts : sequence of sequence of Part, optional
            For each cell, its parts.
        **values : (cells, ...) array
            The gamete's own fields. One that is left out gets its `unknown` value.

        Returns
        -------
        Cells
        """
        count = len(outlines)
        for each in fields(cls):
            if each.metadata and each.name not in values:
                values[each.name] = _unknown(each.metadata, count)
        return cls(
            labels=np.arange(1, count + 1, dtype=np.int32),
            status=np.full(count, SCORED, dtype=object),
            outlines=outlines.astype(np.float32),
            drawn_by=np.full(count, MACHINE, dtype=np.int64),
            parts=parts_by_cell([()] * count if parts is None else parts),
            **values,
        )

    @classmethod
    def joined(cls, groups: Sequence[Self]) -> Self:
        """Put the cells of one or more groups one after the other."""
        names = [each.name for each in fields(cls)]
        return cls(**{name: np.concatenate([getattr(group, name) for group in groups]) for name in names})

    def __len__(self) -> int:
        """Count the cells."""
        return len(self.labels)

    def __getitem__(self, which: Array | slice) -> Self:
        """Pick cells by a slice, by their rows, or by a (cells,) boolean array."""
        return replace(self, **{each.name: getattr(self, each.name)[which] for each in fields(self)})

    @cached_property
    def _areas_and_centres(self) -> tuple[Floats, Floats]:
        return area_and_centre(self.outlines)

    @property
    def areas(self) -> Floats:
        """(cells,) float array: inside each outline, in square pixels."""
        return self._areas_and_centres[0]

    @property
    def centres(self) -> Floats:
        """(cells, 2) float array: each outline's centroid, as (y, x)."""
        return self._areas_and_centres[1]

    @cached_property
    def perimeters(self) -> Floats:
        """(cells,) float array: the length of each outline, in pixels."""
        return perimeter(self.outlines)

    @property
    def measurable(self) -> Booleans:
        """(cells,) bool array: whether a cell's measures mean anything."""
        return self.status != MISSING

    @property
    def learnable(self) -> Booleans:
        """(cells,) bool array: whether a model can learn from a cell's class."""
        return self.measurable

    def parts_named(self, row: int, name: str) -> list[Part]:
        """List one cell's parts of one name."""
        return [part for part in self.parts[row] if part.name == name]

    def with_parts(self, row: int, name: str, new_parts: Sequence[Part]) -> Self:
        """Make a copy in which one cell's parts of one name are replaced."""
        parts = self.parts.copy()
        parts[row] = (*(part for part in parts[row] if part.name != name), *new_parts)
        return replace(self, parts=parts)

    def row_at(self, y: float, x: float) -> int | None:
        """Find the cell that holds a point; of several, the one centred nearest."""
        point = np.array([y, x])
        in_box = ((self.outlines.min(axis=1) <= point) & (point <= self.outlines.max(axis=1))).all(axis=1)
        rows = [
            row
            for row in np.flatnonzero(in_box).tolist()
            if cv2.pointPolygonTest(self.outlines[row], (y, x), measureDist=False) >= 0
        ]
        return min(rows, key=lambda row: float(length_of(self.centres[row] - point)), default=None)

    def row_with_part_at(self, y: float, x: float) -> int | None:
        """Find the cell to which a part at this point would belong. A gamete with parts outside widens this."""
        return self.row_at(y, x)

    def inner_point(self, row: int) -> Floats:
        """Choose a (y, x) that leads back to a cell: its centre, unless a bent outline leaves that outside."""
        outline = self.outlines[row]
        chord_middles = (outline + np.roll(outline, len(outline) // _CHORD_SHARE, axis=0)) / 2
        points = np.vstack([self.centres[row], chord_middles]).round(POINT_DECIMALS)
        return next((point for point in points if self.row_at(*point) == row), points[0])

    def mask(self, shape: tuple[int, ...], values: Integers | None = None, dtype: DTypeLike = np.int32) -> Integers:
        """Draw the label image. Where cells overlap, scored and drawn ones lie on top.

        Parameters
        ----------
        shape : tuple of int
            The picture's height and width.
        values : (cells,) int array, optional
            Each cell's value; by default its label.
        dtype : dtype
            int32, or uint16 where the values fit.

        Returns
        -------
        (height, width) int array
        """
        if values is None:
            values = self.labels
        bottom_first = np.lexsort((self.status == SCORED, self.drawn_by))
        rows = bottom_first[self.status[bottom_first] != MISSING]
        mask = np.zeros(shape, dtype)
        fill(mask, self.outlines[rows], values[rows])
        return mask

    def to_arrays(self) -> dict[str, Array]:
        """Give every field as plain arrays, which need no pickle."""
        arrays = parts_to_arrays(self.parts)
        for each in fields(self):
            if each.name != "parts":
                values = getattr(self, each.name)
                arrays[each.name] = values.astype(str) if values.dtype == object else values
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """Undo `to_arrays`. A field that is newer than the arrays gets its `unknown` value.

        Parameters
        ----------
        arrays : mapping of str to array
            As stored.

        Returns
        -------
        Cells

        Raises
        ------
        ValueError
            If an array has not the shape that its field declares.
        """
        count = len(arrays["labels"])
        values = {"parts": parts_from_arrays(arrays, count)}
        for each in fields(cls):
            if each.metadata:
                shape = (count, *each.metadata["shape"])
                if each.name not in arrays:
                    values[each.name] = _unknown(each.metadata, count)
                elif arrays[each.name].shape != shape:
                    raise ValueError(f"its {each.name} have the shape {arrays[each.name].shape}, not {shape}")
            if each.name in arrays:
                stored = arrays[each.name]
                values[each.name] = stored.astype(object) if stored.dtype.kind == "U" else stored
        return cls(**values)


CellsType = TypeVar("CellsType", bound=Cells)
