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
class Tracks:
    """The results of tracking, as layers and exported videos need them.

    Attributes
    ----------
    shape : tuple of int
        The frames' height and width.
    frames : list of int
        The number of the frame in each plane. They differ where a camera's frames were skipped.
    outlines : list of (cells, vertices, 2) float array
        Each plane's membranes, thinned.
    cells, bodies, confirmed : list of list of Row
        Each plane's rows of oocytes.csv and polar_bodies.csv, and those of events.csv that it confirmed.
    """

    shape: tuple[int, int]
    frames: list[int] = field(default_factory=list)
    outlines: list[Floats] = field(default_factory=list)
    cells: list[list[Row]] = field(default_factory=list)
    bodies: list[list[Row]] = field(default_factory=list)
    confirmed: list[list[Row]] = field(default_factory=list)

    def __len__(self) -> int:
        """Count the planes."""
        return len(self.frames)

    def __deepcopy__(self, memo: object) -> "Tracks":
        """Stay the same object when napari copies a layer's metadata."""
        return self

    @classmethod
    def from_frames(cls, results: Iterable[TrackedFrame]) -> "Tracks":
        """Gather one or more tracked frames."""
        tracks = None
        for result in results:
            tracks = tracks or cls(result.scored.place.shape)
            tracks.put(len(tracks), result)
        if tracks is None:
            raise InputError("There are no frames to show.")
        return tracks

    @classmethod
    def from_tables(cls, folder: ResultsFolder, file: str) -> "Tracks":
        """Read a file's masks and tables, which is all that release 0.1.0 kept of tracks."""
        with open_frames(folder.mask(file), stack="frames") as masks:
            outlines = [outlines_in(mask, VERTICES // THINNING)[1].astype(np.float32) for mask in masks]
            height, width = masks.shape[:2]

        def by_frame(table: Table, column: str) -> list[list[Row]]:
            rows: list[list[Row]] = [[] for _ in outlines]
            for row in _stored_rows(folder, table):
                rows[int(row[column])].append(row)
            return rows

        cells = by_frame(TRACKED_OOCYTES, "frame")
        bodies = by_frame(POLAR_BODIES, "frame")
        frames = list(range(len(outlines)))
        return cls((height, width), frames, outlines, cells, bodies, by_frame(EVENTS, "confirmed_frame"))

    @property
    def events(self) -> list[Row]:
        """The rows of events.csv."""
        return [event for own in self.confirmed for event in own]

    def put(self, plane: int, result: TrackedFrame) -> None:
        """Replace one plane's results, or add those of the next."""
        place = slice(plane, plane + 1)
        self.frames[place] = [result.frame]
        self.outlines[place] = [result.cells.outlines[:, ::THINNING].copy()]
        self.cells[place] = [result.cell_rows()]
        self.bodies[place] = [result.body_rows()]
        self.confirmed[place] = [list(map(asdict, result.events))]

    def plane_near(self, frame: float) -> int:
        """Find the plane whose frame's number is nearest."""
        return int(np.abs(np.array(self.frames) - frame).argmin())

    def table(self, *names: str) -> pd.DataFrame:
        """Make a table of some columns, with one row a cell and frame, and each row's `plane`."""
        rows = [(plane, *map(row.get, names)) for plane, own in enumerate(self.cells) for row in own]
        return pd.DataFrame(rows, columns=["plane", *names])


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
