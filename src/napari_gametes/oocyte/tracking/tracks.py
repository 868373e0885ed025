"""The outlines, table rows and events of each frame of a sequence, without the pixels."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field

import numpy as np
import pandas as pd

from napari_gametes.core.columns import Row
from napari_gametes.core.errors import InputError
from napari_gametes.oocyte.pipettes import Pipette, pipettes_of
from napari_gametes.oocyte.stills.layers import VERTEX_STEP
from napari_gametes.oocyte.tracking.frame import TrackedFrame
from napari_gametes.vision.arrays import Floats


@dataclass
class Tracks:
    """The results of tracking, as layers and exported videos need them.

    Attributes
    ----------
    shape : tuple of int
        The frames' height and width.
    frames : list of int
        The frame number of each plane. The two differ if some of a camera's frames were skipped.
    outlines : list of (cells, vertices, 2) float array
        Each plane's membranes, with fewer vertices.
    cells, bodies, confirmed : list of list of Row
        Each plane's rows of oocytes.csv and polar_bodies.csv, and those of events.csv that it confirmed.
    pipettes : list of list of Pipette
    """

    shape: tuple[int, int]
    frames: list[int] = field(default_factory=list)
    outlines: list[Floats] = field(default_factory=list)
    cells: list[list[Row]] = field(default_factory=list)
    bodies: list[list[Row]] = field(default_factory=list)
    confirmed: list[list[Row]] = field(default_factory=list)
    pipettes: list[list[Pipette]] = field(default_factory=list)

    def __len__(self) -> int:
        """Count the planes."""
        return len(self.frames)

    def __deepcopy__(self, memo: object) -> "Tracks":
        """Stay the same object when napari copies a layer's metadata."""
        return self

    @classmethod
    def from_frames(cls, results: Iterable[TrackedFrame]) -> "Tracks":
        """Collect one or more tracked frames."""
        tracks = None
        for result in results:
            tracks = tracks or cls(result.scored.place.shape)
            tracks.put(len(tracks), result)
        if tracks is None:
            raise InputError("There are no frames to show.")
        return tracks

    @property
    def events(self) -> list[Row]:
        """The rows of events.csv."""
        return [event for own in self.confirmed for event in own]

    def put(self, plane: int, result: TrackedFrame) -> None:
        """Replace one plane's results, or append those of the next plane."""
        place = slice(plane, plane + 1)
        self.frames[place] = [result.frame]
        self.outlines[place] = [result.cells.outlines[:, ::VERTEX_STEP].copy()]
        self.cells[place] = [result.cell_rows()]
        self.bodies[place] = [result.body_rows()]
        self.pipettes[place] = [pipettes_of(result.cells)]
        self.confirmed[place] = [list(map(asdict, result.events))]

    def plane_near(self, frame: float) -> int:
        """Return the plane with the nearest frame number."""
        return int(np.abs(np.array(self.frames) - frame).argmin())

    def table(self, *names: str) -> pd.DataFrame:
        """Return the named columns and the `plane`, with one row per cell and frame."""
        rows = [(plane, *map(row.get, names)) for plane, own in enumerate(self.cells) for row in own]
        return pd.DataFrame(rows, columns=["plane", *names])
