"""What the machine saw in each frame of a sequence, as a results folder keeps it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel

from napari_gametes.core.errors import ResultsError
from napari_gametes.core.formats import DAMAGE, Format
from napari_gametes.core.parts import parts_by_cell
from napari_gametes.io.archive import piece_writer, read_pieces
from napari_gametes.oocyte.oocytes import SILHOUETTE, Oocytes
from napari_gametes.oocyte.track.events import Event, Moment, Sighting, Target
from napari_gametes.oocyte.track.frame import CellState, TrackedFrame
from napari_gametes.study.migrations import Archive

TRACKS_FORMAT: Format[Archive] = Format("tracks", ResultsError)

_FRAMES_A_PIECE = 200  # all that is held in memory while a sequence is tracked
_ONLY_FOR_STILLS = ("textures", "features")


class FrameNotes(BaseModel, frozen=True):
    """All that is kept of a frame beside its cells. The names are those of `TrackedFrame` and `Place`."""

    identity: str
    moment: Moment
    shape: tuple[int, int]
    pixel_size: float | None
    target: Target
    note: str
    sightings: dict[int, Sighting]
    states: dict[int, CellState]
    events: list[Event]


@dataclass(frozen=True)
class StoredFrame:
    """The machine's `cells`, with every one that a person ever drew in the frame, and its `notes`."""

    cells: Oocytes
    notes: FrameNotes

    @classmethod
    def from_result(cls, result: TrackedFrame) -> Self:
        """Keep what is needed of a frame that nobody has corrected."""
        place = result.scored.place
        notes = FrameNotes(
            identity=result.identity,
            moment=Moment(result.frame, result.time_s, result.timestamp),
            shape=place.shape,
            pixel_size=place.pixel_size,
            target=result.target,
            note=result.note,
            sightings=dict(result.sightings),
            states=dict(result.states),
            events=result.events,
        )
        parts = parts_by_cell([part for part in own if part.name != SILHOUETTE] for own in result.cells.parts)
        return cls(replace(result.cells, parts=parts), notes)


@contextmanager
def frame_writer(path: Path) -> Iterator[Callable[[StoredFrame], None]]:
    """Store frames one after the other. The file appears when the ``with`` block ends."""
    waiting: list[StoredFrame] = []

    def write_waiting() -> None:
        header = {
            "format": TRACKS_FORMAT.version,
            "counts": [len(frame.cells) for frame in waiting],
            "frames": [frame.notes.model_dump(mode="json") for frame in waiting],
        }
        arrays = Oocytes.joined([frame.cells for frame in waiting]).to_arrays()
        write_piece(header, {name: values for name, values in arrays.items() if name not in _ONLY_FOR_STILLS})
        waiting.clear()

    def write(frame: StoredFrame) -> None:
        waiting.append(frame)
        if len(waiting) == _FRAMES_A_PIECE:
            write_waiting()

    with piece_writer(path) as write_piece:
        yield write
        if waiting:
            write_waiting()


def read_frames(path: Path) -> Iterator[StoredFrame]:
    """Read what `frame_writer` stored."""
    try:
        for piece in read_pieces(path):
            header, arrays = TRACKS_FORMAT.migrate(piece, piece[0]["format"], path)
            cells = Oocytes.from_arrays(arrays)
            for (start, end), notes in zip(pairwise(np.cumsum([0, *header["counts"]])), header["frames"], strict=True):
                yield StoredFrame(cells[start:end], FrameNotes(**notes))
    except DAMAGE as error:
        raise ResultsError(f"Cannot read {path} ({error}). Track the sequence again to make it anew.") from error
