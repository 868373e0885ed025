"""What was seen in each frame of a sequence: outlines, rows and events, but no pixels."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field

import numpy as np
import pandas as pd

from napari_gametes.core.columns import Row, Table
from napari_gametes.core.errors import InputError
from napari_gametes.core.labels import outlines_in
from napari_gametes.io.images import open_frames
from napari_gametes.io.read_table import read_table
from napari_gametes.oocyte.columns import POLAR_BODIES
from napari_gametes.oocyte.layers import THINNING
from napari_gametes.oocyte.segment.membrane import VERTICES
from napari_gametes.oocyte.track.frame import EVENTS, TRACKED_OOCYTES, TrackedFrame
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.vision.arrays import Floats


@dataclass
class Recording:
    """The results of tracking, as layers and exported videos need them.

    Attributes
    ----------
    shape : tuple of int
        The frames' height and width.
    outlines : dict of int to (cells, vertices, 2) float array
        Each frame's membranes, thinned.
    cells, bodies : dict of int to list of Row
        Each frame's rows of oocytes.csv and polar_bodies.csv.
    events : list of Row
        The rows of events.csv.
    """

    shape: tuple[int, int]
    outlines: dict[int, Floats] = field(default_factory=dict)
    cells: dict[int, list[Row]] = field(default_factory=dict)
    bodies: dict[int, list[Row]] = field(default_factory=dict)
    events: list[Row] = field(default_factory=list)

    def __deepcopy__(self, memo: object) -> "Recording":
        """Stay the same object when napari copies a layer's metadata."""
        return self

    @classmethod
    def from_frames(cls, results: Iterable[TrackedFrame]) -> "Recording":
        """Record one or more tracked frames."""
        recording = None
        for result in results:
            recording = recording or cls(result.scored.place.shape)
            recording.add(result)
        if recording is None:
            raise InputError("There are no frames to show.")
        return recording

    @classmethod
    def from_folder(cls, folder: ResultsFolder, file: str) -> "Recording":
        """Read the masks and the tables that tracking wrote for a file."""
        with open_frames(folder.mask(file), stack="frames") as masks:
            recording = cls((masks.shape[0], masks.shape[1]))
            for frame, mask in enumerate(masks):
                _, outlines = outlines_in(mask, VERTICES // THINNING)
                recording.outlines[frame] = outlines.astype(np.float32)
                recording.cells[frame] = []
                recording.bodies[frame] = []
        for row in _stored_rows(folder, TRACKED_OOCYTES):
            recording.cells[row["frame"]].append(row)
        for row in _stored_rows(folder, POLAR_BODIES):
            recording.bodies[row["frame"]].append(row)
        recording.events = _stored_rows(folder, EVENTS)
        return recording

    def add(self, result: TrackedFrame) -> None:
        """Record the next frame."""
        self.outlines[result.frame] = result.cells.outlines[:, ::THINNING].copy()
        self.cells[result.frame] = result.cell_rows()
        self.bodies[result.frame] = result.body_rows()
        self.events += map(asdict, result.events)

    def table(self) -> pd.DataFrame:
        """Make a table with one row a cell and frame."""
        return pd.DataFrame([row for rows in self.cells.values() for row in rows], columns=TRACKED_OOCYTES.names)


def _stored_rows(folder: ResultsFolder, table: Table) -> list[Row]:
    """Read a table by its columns' kinds, however a spreadsheet saved it again."""
    stored = read_table(folder.table(table), ["frame", "label"])
    for column in table.columns:
        if column.name not in stored or column.kind == "text":
            continue
        if column.kind == "flag":
            stored[column.name] = stored[column.name].str.lower() == "true"
        else:
            stored[column.name] = pd.to_numeric(stored[column.name].str.replace(",", "."), errors="coerce")
    return stored.dropna(subset="frame").astype({"frame": int, "label": int}).to_dict("records")
