"""The cells of one frame and their parts, as arrays with one row per cell."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import cv2
import numpy as np
from numpy.typing import DTypeLike

from napari_gametes.core.parts import Part, parts_by_cell, parts_from_arrays, parts_to_arrays
from napari_gametes.vision.arrays import Array, Booleans, Floats, Integers, Texts
from napari_gametes.vision.geometry import area_and_centre, fill_polygons, length_of, perimeter

SCORED = "scored"
OVERLAP = "overlap"
BLURRED = "blurred"
UNRESOLVED = "unresolved"
HOOKED = "hooked"
CLEAVED = "cleaved"
FRAGMENTED = "fragmented"
CUMULUS = "cumulus"
BLASTOCYST = "blastocyst"
BORDER = "border"
SMALL = "small"
DEBRIS = "debris"
REJECTED = "rejected"
MISSING = "missing"
EXCLUSIONS = {
    OVERLAP: "Another head, another cell's tail or dirt lies on it",
    BLURRED: "Too blurred to score",
    UNRESOLVED: "A head or an oocyte that is counted, but has too few pixels to be classified",
    HOOKED: "A head with a hook, as of a rodent, which the outline cannot follow",
    CLEAVED: "An embryo of two or more cells",
    FRAGMENTED: "An oocyte whose cytoplasm has broken into pieces",
    CUMULUS: "An oocyte so covered by cumulus cells that a polar body would not show",
    BLASTOCYST: "An embryo with a cavity",
    BORDER: "Cut off by the image's edge",
    SMALL: "A head under `min_area` and without a tail; an oocyte under 16 pixels across",
    DEBRIS: "Not a head, according to the segmentation, a learned model or the user",
    REJECTED: "Excluded by the user",
    MISSING: "An empty crop",
}
"""The statuses of excluded cells, with their meanings."""

NOT_DRAWN = 0
"""The `drawn_by` value of an automatically detected cell."""

POINT_DECIMALS = 2  # of a pixel, in a stored correction
_CHORD_DIVISOR = 8  # a chord spanning 1/8 of an outline lies inside it, even where the cell is bent


def per_cell(*shape: int, dtype: DTypeLike = np.float32, unknown: Any = np.nan) -> Any:
    """Declare a field of `Cells` that has a value of `shape` for each cell. The shape is checked on loading.

    Use the `dtype` object for text. `unknown` fills values that were not measured, as in cells that were stored
    before the field existed.
    """
    return field(metadata={"shape": shape, "dtype": np.dtype(dtype), "unknown": unknown})


def _unknown_values(declared: Mapping[str, Any], count: int) -> Array:
    """Return the `unknown` values of a `per_cell` field for `count` cells."""
    return np.full((count, *declared["shape"]), declared["unknown"], declared["dtype"])


@dataclass(frozen=True, eq=False)
class Cells:
    """The fields that both gametes have for each cell. A gamete adds its own fields with `per_cell`.

    Attributes
    ----------
    labels : (cells,) int array
        Each cell's value in the mask.
    status : (cells,) text array
        `SCORED`, or one of the `EXCLUSIONS`, as assigned by the segmentation.
    outlines : (cells, vertices, 2) float array
        Polygons as (y, x). Masks are drawn from them.
    drawn_by : (cells,) int array
        The number of the correction that drew a cell, or `NOT_DRAWN`.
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
        """Create automatically detected cells, labelled from 1 and all `SCORED`, from (cells, vertices, 2) outlines.

        `parts` lists each cell's parts. `values` are the gamete's own (cells, ...) fields, which default to unknown.
        """
        count = len(outlines)
        for each in fields(cls):
            if each.metadata and each.name not in values:
                values[each.name] = _unknown_values(each.metadata, count)
        return cls(
            labels=np.arange(1, count + 1, dtype=np.int32),
            status=np.full(count, SCORED, dtype=object),
            outlines=outlines.astype(np.float32),
            drawn_by=np.full(count, NOT_DRAWN, dtype=np.int64),
            parts=parts_by_cell([()] * count if parts is None else parts),
            **values,
        )

    @classmethod
    def joined(cls, groups: Sequence[Self]) -> Self:
        """Concatenate one or more groups of cells."""
        names = [each.name for each in fields(cls)]
        return cls(**{name: np.concatenate([getattr(group, name) for group in groups]) for name in names})

    def __len__(self) -> int:
        """Return the number of cells."""
        return len(self.labels)

    def __getitem__(self, which: Array | slice) -> Self:
        """Select cells by a slice, by row indices, or by a (cells,) boolean array."""
        return replace(self, **{each.name: getattr(self, each.name)[which] for each in fields(self)})

    @cached_property
    def _areas_and_centres(self) -> tuple[Floats, Floats]:
        return area_and_centre(self.outlines)

    @property
    def areas(self) -> Floats:
        """(cells,) float array: the area of each outline, in square pixels."""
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
        """(cells,) bool array: whether a cell can be measured."""
        return self.status != MISSING

    @property
    def usable_for_training(self) -> Booleans:
        """(cells,) bool array: whether a cell can be used to train a model."""
        return self.measurable

    def parts_named(self, row: int, name: str) -> list[Part]:
        """Return one cell's parts that have the given name."""
        return [part for part in self.parts[row] if part.name == name]

    def with_parts(self, row: int, name: str, new_parts: Sequence[Part]) -> Self:
        """Return a copy in which one cell's parts of the given name are replaced."""
        parts = self.parts.copy()
        parts[row] = (*(part for part in parts[row] if part.name != name), *new_parts)
        return replace(self, parts=parts)

    def rows_at(self, y: float, x: float) -> list[int]:
        """Return the rows of the cells that contain a point, the one with the nearest centre first.

        Each answer is kept, because a review looks up all its corrections again after every new one.
        """
        if (y, x) not in self._rows_by_point:
            top, left, bottom, right = self._boxes
            in_box = np.flatnonzero((top <= y) & (y <= bottom) & (left <= x) & (x <= right)).tolist()
            rows = [row for row in in_box if cv2.pointPolygonTest(self.outlines[row], (y, x), measureDist=False) >= 0]
            if len(rows) > 1:
                rows.sort(key=lambda row: float(length_of(self.centres[row] - np.array([y, x]))))
            self._rows_by_point[y, x] = rows
        return self._rows_by_point[y, x]

    def row_at(self, y: float, x: float) -> int | None:
        """Return the row of the cell that contains a point. If several do, choose the one with the nearest centre."""
        rows = self.rows_at(y, x)
        return rows[0] if rows else None

    @cached_property
    def _rows_by_point(self) -> dict[tuple[float, float], list[int]]:
        return {}

    @cached_property
    def _boxes(self) -> Floats:
        """(4, cells) float array: each outline's top, left, bottom and right."""
        return np.vstack([self.outlines.min(axis=1).T, self.outlines.max(axis=1).T]).astype(float)

    def row_with_part_at(self, y: float, x: float) -> int | None:
        """Return the row of the cell that would own a part at a point. Gametes with external parts override this."""
        return self.row_at(y, x)

    def inner_point(self, row: int) -> Floats:
        """Return a (y, x) point at which `row_at` finds the cell: its centre, unless that is outside a bent outline."""
        outline = self.outlines[row]
        chord_middles = (outline + np.roll(outline, len(outline) // _CHORD_DIVISOR, axis=0)) / 2
        points = np.vstack([self.centres[row], chord_middles]).round(POINT_DECIMALS)
        return next((point for point in points if self.row_at(*point) == row), points[0])

    def mask(self, shape: tuple[int, ...], values: Integers | None = None, dtype: DTypeLike = np.int32) -> Integers:
        """Draw the (height, width) label image. Where cells overlap, scored and user-drawn cells are on top.

        The (cells,) `values` default to the labels. `dtype` is int32, or uint16 if the values fit.
        """
        if values is None:
            values = self.labels
        bottom_first = np.lexsort((self.status == SCORED, self.drawn_by))
        rows = bottom_first[self.status[bottom_first] != MISSING]
        mask = np.zeros(shape, dtype)
        fill_polygons(mask, self.outlines[rows], values[rows])
        return mask

    def to_arrays(self) -> dict[str, Array]:
        """Return every field as plain arrays that can be stored without pickle."""
        arrays = parts_to_arrays(self.parts)
        for each in fields(self):
            if each.name != "parts":
                values = getattr(self, each.name)
                arrays[each.name] = values.astype(str) if values.dtype == object else values
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """Rebuild cells from `to_arrays`. A field that the arrays lack gets its `unknown` value.

        Raise ValueError if an array does not have the shape that its field declares.
        """
        count = len(arrays["labels"])
        values = {"parts": parts_from_arrays(arrays, count)}
        for each in fields(cls):
            if each.metadata:
                shape = (count, *each.metadata["shape"])
                if each.name not in arrays:
                    values[each.name] = _unknown_values(each.metadata, count)
                elif arrays[each.name].shape != shape:
                    raise ValueError(f"its {each.name} have the shape {arrays[each.name].shape}, not {shape}")
            if each.name in arrays:
                stored = arrays[each.name]
                values[each.name] = stored.astype(object) if stored.dtype.kind == "U" else stored
        return cls(**values)


CellsType = TypeVar("CellsType", bound=Cells)
