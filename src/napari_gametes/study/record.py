"""The cells of one input file, as the first pass leaves them on disk."""

from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from napari_gametes.core.cells import Cells
from napari_gametes.core.corrections import FileCorrections, replay
from napari_gametes.core.errors import ResultsError
from napari_gametes.io.archive import read_archive, write_archive
from napari_gametes.io.masks import mask_writer
from napari_gametes.study.migrations import RECORD_FORMAT
from napari_gametes.study.run import Origin


@dataclass
class Record:
    """All that the second pass needs of one file.

    Attributes
    ----------
    frames : list of Cells
        For each frame, the machine's cells and every cell that a person ever drew.
    shape : tuple of int
        The frames' height and width.
    origin : Origin
        What found the cells.
    pixel_size : float or None
        In µm.
    is_video : bool
        Whether the frames show the same cells again.
    problem : str
        Why the file is only partly there.
    stamp : list of int
        The input's size and time when it was read.
    redrawn : list of int
        The numbers of the corrections that its mask file shows.
    """

    frames: list[Any]
    shape: tuple[int, int]
    origin: Origin
    pixel_size: float | None = None
    is_video: bool = False
    problem: str = ""
    stamp: list[int] = field(default_factory=list)
    redrawn: list[int] = field(default_factory=list)

    def corrected_frames(self, corrections: FileCorrections) -> list[Any]:
        """Give each frame's cells after a person's drawing and erasing."""
        return [replay(cells, corrections.get(frame, ())) for frame, cells in enumerate(self.frames)]

    def write(self, path: Path, mask_path: Path, corrections: FileCorrections) -> None:
        """Write the mask and then the record, so that a record on disk always has a mask."""
        self.redrawn = reshaping_numbers(corrections)
        corrected = self.corrected_frames(corrections)
        highest_label = max(cells.labels.max(initial=0) for cells in corrected)
        dtype = np.uint16 if highest_label <= np.iinfo(np.uint16).max else np.int32
        with mask_writer(mask_path) as write_page:
            for cells in corrected:
                write_page(cells.mask(self.shape, dtype=dtype))
        header = {
            "format": RECORD_FORMAT.version,
            "release": self.origin.release,
            "weights": self.origin.weights,
            "counts": [len(cells) for cells in self.frames],
            "shape": self.shape,
            "pixel_size": self.pixel_size,
            "is_video": self.is_video,
            "problem": self.problem,
            "stamp": self.stamp,
            "redrawn": self.redrawn,
        }
        write_archive(path, header, type(self.frames[0]).joined(self.frames).to_arrays())

    @classmethod
    def read(cls, path: Path, cells_type: type[Cells]) -> "Record":
        """Read a record of any released version."""
        try:
            header, arrays = read_archive(path)
            header, arrays = RECORD_FORMAT.migrate((header, arrays), header["format"], path)
            cells = cells_type.from_arrays(arrays)
            starts = np.cumsum([0, *header["counts"]])
            return cls(
                frames=[cells[start:end] for start, end in pairwise(starts)],
                shape=tuple(header["shape"]),
                origin=Origin(header["release"], header["weights"]),
                pixel_size=header["pixel_size"],
                is_video=header["is_video"],
                problem=header["problem"],
                stamp=header["stamp"],
                redrawn=header["redrawn"],
            )
        except (OSError, ValueError, KeyError, TypeError, IndexError) as error:
            raise ResultsError(f"Cannot read {path} ({error}). Run the analysis again to make it anew.") from error


def stamp_of(path: Path) -> list[int]:
    """Give a file's size and time, by which a rerun sees that it has changed."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def reshaping_numbers(corrections: FileCorrections) -> list[int]:
    """List the numbers of the corrections that draw or erase."""
    return sorted(correction.number for own in corrections.values() for correction in own if correction.reshapes)
