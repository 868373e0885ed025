"""The stored record of a tracked sequence: the automatic results of each frame, in a ZIP file of chunks."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Self
from weakref import finalize
from zipfile import ZipFile

import numpy as np
from pydantic import BaseModel

from napari_gametes.core.errors import ResultsError
from napari_gametes.core.formats import DAMAGED_FILE_ERRORS, Format, json_object, validated
from napari_gametes.core.parts import parts_by_cell
from napari_gametes.io.archive import DAMAGED_ZIP_ERRORS, archive_from_bytes, archive_to_bytes
from napari_gametes.io.atomic import atomic
from napari_gametes.oocyte.oocytes import SILHOUETTE, Oocytes
from napari_gametes.oocyte.tracking.events import Event, FrameTime, Observation, Target
from napari_gametes.oocyte.tracking.frame import CellState, TrackedFrame
from napari_gametes.oocyte.tracking.tracks import Tracks
from napari_gametes.study.frame_metadata import FrameMetadata
from napari_gametes.study.migrations import Archive
from napari_gametes.study.results.run import Origin, Stamp
from napari_gametes.study.workflow import MaskState, Record

# Version 2 adds the summary, and fields with defaults to the chunks.
# `migrations` reconstructs the summary for version 1.
TRACKS_FORMAT: Format[Archive] = Format("tracks", ResultsError, (lambda chunk: chunk,))

_FRAMES_PER_CHUNK = 200  # only one chunk is held in memory while a sequence is tracked
_MAX_BYTES_IN_MEMORY = 2**24
_SUMMARY = "summary.json"
_ONLY_FOR_STILLS = ("textures", "features")


class FrameNotes(BaseModel, frozen=True):
    """Everything that is stored about a frame besides its cells. `TrackedFrame` and `Place` describe the fields."""

    identity: str
    moment: FrameTime
    shape: tuple[int, int]
    pixel_size: float | None
    target: Target
    note: str
    sightings: dict[int, Observation]
    states: dict[int, CellState]
    events: list[Event]


@dataclass(frozen=True)
class StoredFrame:
    """A frame's `notes` and its `cells`: the detected ones, and every one that the user ever drew in it."""

    cells: Oocytes
    notes: FrameNotes

    @classmethod
    def from_result(cls, result: TrackedFrame) -> Self:
        """Extract the data to store from an uncorrected frame."""
        place = result.scored.place
        notes = FrameNotes(
            identity=result.identity,
            moment=FrameTime(result.frame, result.time_s, result.timestamp, result.step_s),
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


class StoredFrames:
    """The frames in a ZIP `file`, which are read one chunk at a time during iteration."""

    def __init__(self, file: Path | IO[bytes]) -> None:
        self._file = file

    @classmethod
    def spool(cls, frames: Iterable[StoredFrame]) -> Self:
        """Write frames to a temporary file as they arrive, so that memory use is independent of the video's length."""
        file = SpooledTemporaryFile(_MAX_BYTES_IN_MEMORY)  # noqa: SIM115 - it is closed when the result is dropped
        with ZipFile(file, "w") as archive:
            _write_chunks(archive, _as_chunks(frames))
        stored = cls(file)
        finalize(stored, file.close)
        return stored

    def __iter__(self) -> Iterator[StoredFrame]:
        """Read each frame in turn."""
        with _reading(self._file):
            for contents in self.chunks():
                chunk = archive_from_bytes(contents)
                header, arrays = TRACKS_FORMAT.migrate(chunk, chunk[0]["format"], str(self._file))
                cells = Oocytes.from_arrays(arrays)
                bounds = pairwise(np.cumsum([0, *header["counts"]]))
                for (start, end), notes in zip(bounds, header["frames"], strict=True):
                    yield StoredFrame(cells[start:end], FrameNotes(**notes))

    def chunks(self) -> Iterator[bytes]:
        """Read each chunk without decoding it."""
        with _reading(self._file), ZipFile(self._file) as archive:
            yield from (archive.read(name) for name in archive.namelist() if name != _SUMMARY)


class _Summary(BaseModel):
    """The stored summary of a sequence, with which a batch can resume without reading the chunks."""

    format: int
    origin: Origin
    stamp: Stamp
    problem: str
    mask: MaskState
    hashes: list[str]
    first_frame: FrameMetadata


@dataclass(kw_only=True)
class SequenceRecord(Record):
    """The tracking results of one sequence.

    Attributes
    ----------
    frames : iterable of StoredFrame
        They stay on disk until `frame_list` is called.
    tracks : Tracks or None
        Replaces the frames in read-only results.
    """

    frames: Iterable[StoredFrame] = ()
    tracks: Tracks | None = None

    def frame_list(self) -> list[StoredFrame]:
        """Load the frames into a list that the record keeps, so that changes to the list are written."""
        if not isinstance(self.frames, list):
            self.frames = list(self.frames)
        return self.frames

    def write(self, path: Path) -> None:
        """Write the record atomically."""
        summary = _Summary(
            format=TRACKS_FORMAT.version,
            origin=self.origin,
            stamp=self.stamp,
            problem=self.problem,
            mask=self.mask_state,
            hashes=self.content_hashes,
            first_frame=self.metadata[0],
        )
        chunks = self.frames.chunks() if isinstance(self.frames, StoredFrames) else _as_chunks(self.frames)
        with atomic(path) as temporary, ZipFile(temporary, "w") as archive:
            _write_chunks(archive, chunks)
            archive.writestr(_SUMMARY, json.dumps(summary.model_dump()))

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """Read a record, whose frames stay on disk. Return None for version 1, which has no summary."""
        with _reading(path), ZipFile(path) as archive:
            if _SUMMARY not in archive.namelist():
                return None
            contents = json_object(archive.read(_SUMMARY))
            TRACKS_FORMAT.migrate((contents, {}), contents["format"], path)
            summary = validated(_Summary, contents)
        return cls(
            frames=StoredFrames(path),
            metadata=sequence_metadata(summary.first_frame, summary.hashes),
            origin=summary.origin,
            stamp=summary.stamp,
            problem=summary.problem,
            mask_state=summary.mask,
        )


def sequence_metadata(first: FrameMetadata, hashes: Iterable[str]) -> list[FrameMetadata]:
    """Return the metadata of every frame of a sequence, which differs from the first's only in hash and view."""
    return [replace(first, content_hash=each, view=frame) for frame, each in enumerate(hashes)]


def _as_chunks(frames: Iterable[StoredFrame]) -> Iterator[bytes]:
    remaining = iter(frames)
    while chunk := list(islice(remaining, _FRAMES_PER_CHUNK)):
        header = {
            "format": TRACKS_FORMAT.version,
            "counts": [len(frame.cells) for frame in chunk],
            "frames": [frame.notes.model_dump(mode="json") for frame in chunk],
        }
        arrays = Oocytes.joined([frame.cells for frame in chunk]).to_arrays()
        yield archive_to_bytes(
            header, {name: values for name, values in arrays.items() if name not in _ONLY_FOR_STILLS}
        )


def _write_chunks(archive: ZipFile, chunks: Iterable[bytes]) -> None:
    for number, chunk in enumerate(chunks):
        archive.writestr(f"{number}.npz", chunk)


@contextmanager
def _reading(file: object) -> Iterator[None]:
    try:
        yield
    except (*DAMAGED_FILE_ERRORS, *DAMAGED_ZIP_ERRORS) as error:
        raise ResultsError(f"Cannot read {file} ({error}). Track the sequence again to recreate it.") from error
