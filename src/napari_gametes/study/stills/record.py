"""The record of one file of stills: its cells, their stored format, and the check that the file is unchanged."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.cells import Cells
from napari_gametes.core.corrections import FileCorrections, group_by_cell_frame, replay
from napari_gametes.core.errors import ResultsError
from napari_gametes.core.formats import DAMAGED_FILE_ERRORS
from napari_gametes.core.picture import Picture
from napari_gametes.io.archive import read_archive, write_archive
from napari_gametes.io.frames import Frames
from napari_gametes.study.corrections.store import FileContent
from napari_gametes.study.frame_metadata import FrameMetadata, is_provisional, provisional_hash
from napari_gametes.study.migrations import RECORD_FORMAT
from napari_gametes.study.results.run import Origin, Stamp, same_size_and_time
from napari_gametes.study.workflow import MaskState, Record

RECORD_SUFFIX = ".npz"

# The fields of `FrameMetadata` that the file stores under another key.
_STORED_KEYS = {
    "content_hash": "identity",
    "former_hashes": "former_identities",
    "is_sparse": "is_thin",
    "hinted_sizes": "borrowed_sizes",
}


@dataclass(kw_only=True)
class CellRecord(Record):
    """The cells of one file of stills.

    Attributes
    ----------
    frames : list of Cells
        For each frame, the cells that were found and every cell that the user ever drew.
    """

    frames: list[Any]
    first_release_name: str | None = ""

    @property
    def content(self) -> FileContent:
        """The keys by which the file's corrections are looked up."""
        return FileContent(self.metadata, self.first_release_name or "", starts_empty=not len(self.frames[0]))

    def assign_to_cell_frames(self, corrections: FileCorrections) -> FileCorrections:
        """Key corrections by their cell's frame. In a focal stack, they may have been made in another plane."""
        stacks = self.focal_stacks if corrections else {}
        by_frame = {frame: own for frame, own in corrections.items() if frame not in stacks}
        for stack in {stacks[frame] for frame in corrections if frame in stacks}:
            made = [correction for frame in stack for correction in corrections.get(frame, ())]
            by_frame |= group_by_cell_frame({frame: self.frames[frame] for frame in stack}, made)
        return by_frame

    def corrected_frames(self, corrections: FileCorrections) -> list[Any]:
        """Return each frame's cells after the user's drawing and erasing."""
        by_frame = self.assign_to_cell_frames(corrections)
        return [replay(cells, by_frame.get(frame, ())) for frame, cells in enumerate(self.frames)]

    def write(self, path: Path) -> None:
        """Write the record atomically."""
        header = {
            "format": RECORD_FORMAT.version,
            **asdict(self.origin),
            "counts": [len(cells) for cells in self.frames],
            "facts": [_metadata_to_json(each) for each in self.metadata],
            "problem": self.problem,
            "stamp": self.stamp,
            "mask": asdict(self.mask_state),
            "first_release_name": self.first_release_name,
        }
        write_archive(path, header, type(self.frames[0]).joined(self.frames).to_arrays())

    @classmethod
    def read(cls, path: Path, cells_type: type[Cells], file: str) -> Self:
        """Read a record of any released version. `file` is the name of its input in the tables."""
        try:
            header, arrays = read_archive(path)
            header, arrays = RECORD_FORMAT.migrate((header, arrays), header["format"], path)
            cells = cells_type.from_arrays(arrays)
            starts = np.cumsum([0, *header["counts"]])
            return cls(
                frames=[cells[start:end] for start, end in pairwise(starts)],
                metadata=[_metadata_from_json(stored, file, frame) for frame, stored in enumerate(header["facts"])],
                origin=Origin(header["release"], header["weights"], header["recipe"]),
                problem=header["problem"],
                stamp=tuple(header["stamp"]),
                mask_state=MaskState(tuple(header["mask"]["redrawn"]), header["mask"]["pixel_size"]),
                first_release_name=header["first_release_name"],
            )
        except DAMAGED_FILE_ERRORS as error:
            raise ResultsError(f"Cannot read {path} ({error}). Run the analysis again to recreate it.") from error


def _metadata_to_json(metadata: FrameMetadata) -> dict[str, Any]:
    return {_STORED_KEYS.get(field, field): value for field, value in asdict(metadata).items()}


def _metadata_from_json(stored: dict[str, Any], file: str, frame: int) -> FrameMetadata:
    fields = {key: field for field, key in _STORED_KEYS.items()}
    metadata = FrameMetadata(**{fields.get(key, key): value for key, value in stored.items()})
    height, width = metadata.shape
    return replace(
        metadata,
        content_hash=metadata.content_hash or provisional_hash(file, frame),
        shape=(height, width),
        hinted_sizes=tuple(metadata.hinted_sizes),
        former_hashes=tuple(metadata.former_hashes),
    )


def inherit_content_hashes(
    analysis: Analysis, record: CellRecord, earlier: CellRecord, read_picture: Callable[[int], Picture]
) -> None:
    """Add the `earlier` record's hashes to a new record in place, for the frames that hold the same images.

    Corrections thus survive a new version of a decoder, and the move from release 0.1.0, which knew files by name.
    `read_picture` takes a frame's number, and is called only for frames whose hash has changed.
    """
    are_same = _same_frames(analysis, earlier, record.metadata, record.stamp, read_picture)
    for frame, is_same in enumerate(are_same):
        if is_same:
            record.metadata[frame] = with_former_hashes(record.metadata[frame], earlier.metadata[frame])


def verify_record(analysis: Analysis, record: CellRecord, frames: Frames, stamp: Stamp) -> CellRecord | None:
    """Return a record with an open file's stamp and hashes, or None if the file holds other images now."""
    current = [FrameMetadata.from_picture(frames.picture(frame), 0) for frame in range(len(record.frames))]
    if not all(_same_frames(analysis, record, current, stamp, frames.picture)):
        return None
    metadata = [
        with_former_hashes(replace(stored, content_hash=present.content_hash), stored)
        for stored, present in zip(record.metadata, current, strict=True)
    ]
    return replace(record, metadata=metadata, stamp=stamp)


def _same_frames(
    analysis: Analysis,
    earlier: CellRecord,
    current: list[FrameMetadata],
    stamp: Stamp,
    read_picture: Callable[[int], Picture],
) -> list[bool]:
    """Return whether the image is unchanged, for each frame that both the `earlier` record and the file have."""
    matches: list[bool | None] = []
    for frame, (cells, before, after) in enumerate(zip(earlier.frames, earlier.metadata, current, strict=False)):
        if before.content_hash == after.content_hash:
            matches.append(True)
        elif before.shape != after.shape:
            matches.append(False)
        elif cells.measurable.any():
            matches.append(analysis.matches_stored_cells(read_picture(frame), cells))
        else:
            matches.append(None if is_provisional(before.content_hash) else False)

    # Release 0.1.0 stored nothing for a frame without cells, so the rest of the file decides for such a frame.
    known = [match for match in matches if match is not None]
    is_same_file = all(known) if known else same_size_and_time(earlier.stamp, stamp)
    return [is_same_file if match is None else match for match in matches]


def with_former_hashes(metadata: FrameMetadata, earlier: FrameMetadata) -> FrameMetadata:
    """Return a frame's metadata with all the hashes from the same image's `earlier` metadata as former hashes."""
    former = {*metadata.former_hashes, earlier.content_hash, *earlier.former_hashes} - {metadata.content_hash}
    return replace(metadata, former_hashes=tuple(sorted(former)))
