"""Scored frames as the planes of one stack, which is how napari shows them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic

import numpy as np
import pandas as pd

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.cells import CellsType
from napari_gametes.core.columns import Row, Rows, concatenate_rows
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.lazy_stack import make_lazy_stack
from napari_gametes.vision.arrays import Floats, Integers

if TYPE_CHECKING:
    from napari_gametes.core.layers import LayerData

MAX_NARROW_ID = 60_000  # ids up to this are shown in 16 bits, which leaves room for painted ones


@dataclass(frozen=True, eq=False)
class ResultStack(Generic[CellsType]):
    """The scored frames from which layers are drawn.

    Attributes
    ----------
    frames : sequence of ScoredFrame
        One for each plane. There is at least one.
    ids : sequence of (cells,) int arrays
        Each cell's value in the labels layer: its label in a single image, and a running number in a stack.
    shown_settings : Settings
        The analysis's settings, including any that the user is previewing.
    given_mask : (height, width) int array, optional
        The mask that the user supplied for a single image.
    """

    frames: Sequence[ScoredFrame[CellsType]]
    ids: Sequence[Integers]
    shown_settings: Any
    given_mask: Integers | None = None

    @property
    def analysis(self) -> Analysis:
        """The analysis that scored the frames."""
        return self.frames[0].analysis

    @property
    def has_planes(self) -> bool:
        """Whether its layers have a plane axis. Those of a single image do not."""
        return len(self.frames) > 1

    @cached_property
    def shape(self) -> tuple[int, int]:
        """The height and width that hold every frame."""
        height, width = np.max([frame.place.shape for frame in self.frames], axis=0).tolist()
        return height, width

    @cached_property
    def rows(self) -> Rows:
        """The table of cells, with each cell's `id`, its `plane`, and its `row` in that plane."""
        counts = [len(ids) for ids in self.ids]
        return concatenate_rows(frame.rows for frame in self.frames) | {
            "id": np.concatenate(self.ids),
            "plane": np.repeat(np.arange(len(counts)), counts),
            "row": np.concatenate([np.arange(count) for count in counts]),
        }

    @cached_property
    def colours(self) -> list[str]:
        """The colour of each of the `rows`."""
        return self.analysis.colours(self.rows)

    def layer_data(self) -> list["LayerData"]:
        """Draw the gamete's layers."""
        return [data for layer in self.analysis.layers if (data := layer.draw(self))]

    def table(self) -> pd.DataFrame:
        """Return a pandas table of the cells, with their `id` and `plane`."""
        return self.analysis.cell_table.data_frame(self.rows).assign(id=self.rows["id"], plane=self.rows["plane"])

    def cell(self, cell_id: int) -> Row:
        """Return one cell's values from the `rows`, and its `colour`."""
        (index,) = np.flatnonzero(self.rows["id"] == cell_id)
        return {name: values[index] for name, values in self.rows.items()} | {"colour": self.colours[index]}

    def find(self, cell_id: int) -> tuple[int, int] | None:
        """Find a cell's plane, and its row in that plane."""
        for index in np.flatnonzero(self.rows["id"] == cell_id):
            return int(self.rows["plane"][index]), int(self.rows["row"][index])
        return None

    def plane_of(self, plane: int, frame: int) -> int:
        """Return the plane that shows the given frame of the same file as `plane`."""
        return plane + frame - self.frames[plane].place.frame

    def focal_stack_planes(self, plane: int) -> list[int]:
        """Return the planes of the focal stack that contains a plane, or only that plane if it is in none."""
        return [self.plane_of(plane, frame) for frame in self.frames[plane].place.focal_stack] or [plane]

    def plane_to_show(self, plane: int, row: int) -> int:
        """Return the plane from which a cell's thumbnail is cropped."""
        return self.plane_of(plane, self.analysis.frame_to_show(self.frames[plane], row))

    def find_with_part_at(self, plane: int, point: Floats) -> tuple[int, int] | None:
        """Return the plane and row of the cell that would own a part at a (y, x) point in `plane`."""
        planes = self.focal_stack_planes(plane)
        places = [(own, row) for own in planes for row in range(len(self.frames[own].cells))]
        found = self.analysis.cells_type.joined([self.frames[own].cells for own in planes]).row_with_part_at(*point)
        return None if found is None else places[found]

    def mask(self, plane: int) -> Integers:
        """Draw one plane's (height, width) image of ids."""
        return self.frames[plane].cells.mask(self.shape, self.ids[plane])

    def masks(self) -> Any:
        """Return the labels layer's data, whose planes are drawn on demand."""
        if self.given_mask is not None:
            return self.given_mask
        is_narrow = self.rows["id"].max(initial=0) <= MAX_NARROW_ID
        return make_lazy_stack(len(self.frames), self.shape, np.uint16 if is_narrow else np.int32, self.mask)

    def to_layer_coordinates(self, points: Floats, plane: int | Integers) -> Floats:
        """Convert (points, 2) positions to layer coordinates, which in a stack start with the plane."""
        return with_plane(points, plane) if self.has_planes else np.asarray(points, float)


def with_plane(points: Floats, plane: int | Integers) -> Floats:
    """Convert (points, 2) positions to (points, 3) by prepending one plane for all, or one plane for each."""
    return np.column_stack([np.broadcast_to(plane, len(points)), points])
