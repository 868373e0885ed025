"""Tell by content whether two views show the same cells, so that each is counted once."""

from dataclasses import dataclass

import numpy as np

from napari_gametes.oocyte.oocytes import Oocytes
from napari_gametes.oocyte.stored import shows_stored_cells
from napari_gametes.vision.arrays import Floats

__all__ = ["Appearance", "SameCells", "appearance", "shows_stored_cells"]


@dataclass(frozen=True, eq=False)
class Appearance:
    """What is remembered of a view: its (cells, vertices, 2) outlines."""

    outlines: Floats


def appearance(cells: Oocytes) -> Appearance:
    """Describe one frame's cells."""
    return Appearance(cells.outlines[cells.measurable])


class SameCells:
    """The views of one sample so far."""

    def __init__(self) -> None:
        self._first_with: dict[bytes, int] = {}
        self._count = 0

    def match(self, appearance: Appearance, follows_in_stack: bool = False) -> int | None:
        """Remember a view, and give the number of an earlier one that shows the same cells."""
        key = np.round(appearance.outlines, 1).tobytes()
        earlier = self._first_with.get(key)
        if key:
            self._first_with.setdefault(key, self._count)
        self._count += 1
        return earlier
