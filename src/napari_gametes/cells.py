"""The cells of one picture, as arrays with one row a cell."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from scipy import ndimage

from napari_gametes.errors import InputError
from napari_gametes.geometry import area_and_centre, fill, outline_of
from napari_gametes.imaging import Array

SCORED = "scored"
EXCLUSIONS = ("overlap", "blurred", "border", "small", "debris", "rejected", "missing")
STATUS = np.dtype("U8")


@dataclass(frozen=True)
class Cells:
    """`drawn_by` is the number of the correction that drew a cell, and 0 for the machine's own."""

    labels: Array
    status: Array
    outlines: Array
    drawn_by: Array

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, which: Array | slice) -> Self:
        return replace(self, **{name: values[which] for name, values in self.arrays().items()})

    def arrays(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(
            **{field.name: np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)}
        )

    @cached_property
    def _areas_and_centres(self) -> tuple[Array, Array]:
        return area_and_centre(self.outlines)

    @property
    def areas(self) -> Array:
        return self._areas_and_centres[0]

    @property
    def centres(self) -> Array:
        return self._areas_and_centres[1]

    def at(self, y: float, x: float) -> int | None:
        """The row of the cell that holds a point; of several, the one centred nearest."""
        boxed = ((self.outlines.min(1) <= (y, x)) & ((y, x) <= self.outlines.max(1))).all(1)
        rows = [
            int(row) for row in np.flatnonzero(boxed) if cv2.pointPolygonTest(self.outlines[row], (y, x), False) >= 0
        ]
        return min(rows, key=lambda row: np.hypot(*(self.centres[row] - (y, x))), default=None)

    def inner_point(self, row: int) -> Array:
        """A point that leads back to this cell: its centre, unless a bent outline leaves that outside."""
        outline, half = self.outlines[row], self.outlines.shape[1] // 2
        points = np.vstack([self.centres[row], (outline + np.roll(outline, half // 4, 0)) / 2]).round(2)
        return next((point for point in points if self.at(*point) == row), points[0])

    def mask(self, shape: tuple[int, ...], values: Array | None = None, narrow: bool = False) -> Array:
        """The label image, in 16 bits if `narrow`. Where cells overlap, scored and drawn ones lie on top."""
        mask = np.zeros(shape, np.uint16 if narrow else np.int32)
        order = np.lexsort((self.status == SCORED, self.drawn_by))
        order = order[self.status[order] != "missing"]
        fill(mask, self.outlines[order], (self.labels if values is None else values)[order])
        return mask


def as_labels(mask: Array, shape: tuple[int, ...]) -> Array:
    """A user's mask as a label image. A two-valued mask is split into its separate pieces."""
    mask = np.asarray(mask)
    if mask.shape != shape:
        raise InputError(f"The mask has shape {mask.shape} but the image {shape}. They must be the same size.")
    if mask.dtype.kind not in "buif" or not ((mask >= 0) & (mask < 2**24) & (mask == np.floor(mask))).all():
        raise InputError(f"A mask must hold whole numbers under {2**24}, with 0 for the background.")
    labels = mask.astype(np.int32)
    if len(np.unique(labels[labels > 0])) == 1:
        pieces, count = ndimage.label(labels, np.ones((3, 3)))
        return pieces if count > 1 else labels
    return labels


def outlines_in(labels: Array, vertices: int) -> tuple[Array, Array]:
    """The values in a label image, and the outline of each."""
    boxes = {value: box for value, box in enumerate(ndimage.find_objects(labels), 1) if box}
    outlines = [
        outline_of(labels[box] == value, vertices) + (box[0].start, box[1].start) for value, box in boxes.items()
    ]
    return np.array(list(boxes), np.int32), np.array(outlines).reshape(-1, vertices, 2)


def at_border(outlines: Array, shape: tuple[int, ...], margin: float = 0.5) -> Array:
    y, x = outlines[..., 0], outlines[..., 1]
    outside = (np.minimum(y, x) < margin) | (y > shape[0] - 1 - margin) | (x > shape[1] - 1 - margin)
    return np.asarray(outside.any(-1))


def in_reading_order(centres: Array) -> Array:
    return np.lexsort((centres[:, 1], centres[:, 0]))
