"""The cells of one input file, as the first pass leaves them on disk."""

from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from napari_gametes.core.cells import Cells
from napari_gametes.core.corrections import FileCorrections, replay
from napari_gametes.core.errors import ResultsError
from napari_gametes.core.formats import DAMAGE
from napari_gametes.core.stack_corrections import corrections_by_cell
from napari_gametes.io.archive import read_archive, write_archive
from napari_gametes.study.facts import FrameFacts, provisional_identity
from napari_gametes.study.migrations import RECORD_FORMAT
from napari_gametes.study.run import Origin, Stamp


@dataclass(frozen=True)
class MaskState:
    """What a mask file shows beside the machine's cells.

    Attributes
    ----------
    redrawn : tuple of int
        The numbers of the corrections that draw or erase.
    pixel_size : float or None
        The user's, in µm. Without one, each page has that of its frame.
    """

    redrawn: tuple[int, ...] = ()
    pixel_size: float | None = None

    @classmethod
    def from_corrections(cls, corrections: FileCorrections, pixel_size: float | None) -> "MaskState":
        """Say what a file's mask has to show."""
        numbers = [correction.number for own in corrections.values() for correction in own if correction.reshapes]
        return cls(tuple(sorted(numbers)), pixel_size)


@dataclass
class Record:
    """All that the second pass needs of one file.

    Attributes
    ----------
    frames : list of Cells
        For each frame, the machine's cells and every cell that a person ever drew.
    facts : list of FrameFacts
        For each frame.
    origin : Origin
        What found the cells.
    problem : str
        Why the file is only partly there.
    stamp : Stamp
        The input's, when it was read.
    mask_state : MaskState
        What its mask file shows.
    first_release_name : str
        What release 0.1.0 called its content in the user's data folder. Empty until that is needed.
    """

    frames: list[Any]
    facts: list[FrameFacts]
    origin: Origin
    problem: str = ""
    stamp: Stamp = ()
    mask_state: MaskState = field(default_factory=MaskState)
    first_release_name: str = ""

    @property
    def identities(self) -> list[str]:
        """That of each frame."""
        return [facts.identity for facts in self.facts]

    @property
    def focal_stacks(self) -> dict[int, tuple[int, ...]]:
        """For each frame that is a plane of a focal stack, all the frames of that stack."""
        frames_of: dict[int, list[int]] = {}
        for frame, facts in enumerate(self.facts):
            frames_of.setdefault(facts.view, []).append(frame)
        stacks = [tuple(frames) for frames in frames_of.values() if len(frames) > 1]
        return {frame: stack for stack in stacks for frame in stack}

    def with_their_cells(self, corrections: FileCorrections) -> FileCorrections:
        """Sort corrections by the frame of their cell, which in a focal stack need not be where they were made."""
        stacks = self.focal_stacks if corrections else {}
        by_frame = {frame: own for frame, own in corrections.items() if frame not in stacks}
        for stack in {stacks[frame] for frame in corrections if frame in stacks}:
            made = [correction for frame in stack for correction in corrections.get(frame, ())]
            by_frame |= corrections_by_cell({frame: self.frames[frame] for frame in stack}, made)
        return by_frame

    def corrected_frames(self, corrections: FileCorrections) -> list[Any]:
        """Give each frame's cells after a person's drawing and erasing."""
        by_frame = self.with_their_cells(corrections)
        return [replay(cells, by_frame.get(frame, ())) for frame, cells in enumerate(self.frames)]

    def write(self, path: Path) -> None:
        """Write the record. Its mask goes first, so that `mask_state` on disk is never ahead of it."""
        header = {
            "format": RECORD_FORMAT.version,
            **asdict(self.origin),
            "counts": [len(cells) for cells in self.frames],
            "facts": [asdict(facts) for facts in self.facts],
            "problem": self.problem,
            "stamp": self.stamp,
            "mask": asdict(self.mask_state),
            "first_release_name": self.first_release_name,
        }
        write_archive(path, header, type(self.frames[0]).joined(self.frames).to_arrays())

    @classmethod
    def read(cls, path: Path, cells_type: type[Cells], file: str) -> "Record":
        """Read a record of any released version. `file` is the name of its input in the tables."""
        try:
            header, arrays = read_archive(path)
            header, arrays = RECORD_FORMAT.migrate((header, arrays), header["format"], path)
            cells = cells_type.from_arrays(arrays)
            starts = np.cumsum([0, *header["counts"]])
            return cls(
                frames=[cells[start:end] for start, end in pairwise(starts)],
                facts=[_stored_facts(stored, file, frame) for frame, stored in enumerate(header["facts"])],
                origin=Origin(header["release"], header["weights"], header["recipe"]),
                problem=header["problem"],
                stamp=tuple(header["stamp"]),
                mask_state=MaskState(tuple(header["mask"]["redrawn"]), header["mask"]["pixel_size"]),
                first_release_name=header["first_release_name"],
            )
        except DAMAGE as error:
            raise ResultsError(f"Cannot read {path} ({error}). Run the analysis again to make it anew.") from error


def _stored_facts(stored: dict[str, Any], file: str, frame: int) -> FrameFacts:
    facts = FrameFacts(**stored)
    height, width = facts.shape
    return replace(
        facts,
        identity=facts.identity or provisional_identity(file, frame),
        shape=(height, width),
        borrowed_sizes=tuple(facts.borrowed_sizes),
        former_identities=tuple(facts.former_identities),
    )
