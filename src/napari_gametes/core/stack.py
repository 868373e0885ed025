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
    """What layers are drawn from.

    Attributes
    ----------
    frames : sequence of ScoredFrame
        One a plane, and at least one.
    ids : sequence of (cells,) int arrays
        Each cell's value in the labels layer: its label in a single picture, and a running number in a stack.
    shown_settings : Settings
        The analysis's settings, with any that a person is trying out.
    given_mask : (height, width) int array, optional
        A single picture's mask as the user gave it.
    """

    frames: Sequence[ScoredFrame[CellsType]]
    ids: Sequence[Integers]
    shown_settings: Any
    given_mask: Integers | None = None

    @property
    def analysis(self) -> Analysis:
        """What judged the frames."""
        return self.frames[0].analysis

    @property
    def has_planes(self) -> bool:
        """Whether its layers have an axis of planes. Those of a single picture have none."""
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
        """Make a pandas table of the cells, with their `id` and `plane`."""
        return self.analysis.cell_table.data_frame(self.rows).assign(id=self.rows["id"], plane=self.rows["plane"])

    def cell(self, cell_id: int) -> Row:
        """Give one cell's values of the `rows`, and its `colour`."""
        (index,) = np.flatnonzero(self.rows["id"] == cell_id)
        return {name: values[index] for name, values in self.rows.items()} | {"colour": self.colours[index]}

    def find(self, cell_id: int) -> tuple[int, int] | None:
        """Find a cell's plane, and its row in that plane."""
        for index in np.flatnonzero(self.rows["id"] == cell_id):
            return int(self.rows["plane"][index]), int(self.rows["row"][index])
        return None

    def plane_of(self, plane: int, frame: int) -> int:
        """Find the plane that shows another frame of one plane's file."""
        return plane + frame - self.frames[plane].place.frame

    def sharing_cells(self, plane: int) -> list[int]:
        """List the planes of a plane's focal stack, or else that plane alone."""
        return [self.plane_of(plane, frame) for frame in self.frames[plane].place.focal_stack] or [plane]

    def plane_to_show(self, plane: int, row: int) -> int:
        """Find the plane from which a cell's picture is cut."""
        return self.plane_of(plane, self.analysis.frame_to_show(self.frames[plane], row))

    def find_with_part_at(self, plane: int, point: Floats) -> tuple[int, int] | None:
        """Find the plane and the row of the cell to which a part at a (y, x) of some plane would belong."""
        planes = self.sharing_cells(plane)
        places = [(own, row) for own in planes for row in range(len(self.frames[own].cells))]
        found = self.analysis.cells_type.joined([self.frames[own].cells for own in planes]).row_with_part_at(*point)
        return None if found is None else places[found]

    def mask(self, plane: int) -> Integers:
        """Draw one plane's (height, width) image of ids."""
        return self.frames[plane].cells.mask(self.shape, self.ids[plane])

    def masks(self) -> Any:
        """Give the labels layer's data, whose planes are drawn when they are looked at."""
        if self.given_mask is not None:
            return self.given_mask
        is_narrow = self.rows["id"].max(initial=0) <= MAX_NARROW_ID
        return make_lazy_stack(len(self.frames), self.shape, np.uint16 if is_narrow else np.int32, self.mask)

    def in_layer(self, points: Floats, plane: int | Integers) -> Floats:
        """Give (points, 2) places as a layer's coordinates, which in a stack start with the plane."""
        return with_plane(points, plane) if self.has_planes else np.asarray(points, float)


def with_plane(points: Floats, plane: int | Integers) -> Floats:
    """Turn (points, 2) places into (points, 3), with one plane for all or a plane for each in front."""
    return np.column_stack([np.broadcast_to(plane, len(points)), points])
