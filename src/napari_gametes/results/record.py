"""The cells of one input file, as the first pass leaves them on disk."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from napari_gametes.core.corrections import Correction, standing
from napari_gametes.core.errors import ResultsError
from napari_gametes.core.parts import Part, parts_by_cell, parts_to_arrays
from napari_gametes.io.archive import read_archive, write_archive
from napari_gametes.io.masks import mask_writer

FORMAT = 1
FileCorrections = Mapping[int, Sequence[Correction]]


@dataclass
class Record:
    """`frames` hold the machine's cells and any drawn ones. `stamp` is the input's size and time when it was read,
    and `redrawn` the corrections that its mask file shows."""

    frames: list[Any]
    shape: tuple[int, int]
    pixel_size: float | None = None
    is_video: bool = False
    problem: str = ""
    stamp: list[int] = field(default_factory=list)
    redrawn: list[int] = field(default_factory=list)

    def standing(self, corrections: FileCorrections) -> list[Any]:
        return [standing(cells, corrections.get(frame, ())) for frame, cells in enumerate(self.frames)]

    def write(self, path: Path, mask_path: Path, corrections: FileCorrections) -> None:
        """The mask comes first, so that a record on disk always has one."""
        self.redrawn = redrawing(corrections)
        frames = self.standing(corrections)
        narrow = all(cells.labels.max(initial=0) < 2**16 for cells in frames)
        with mask_writer(mask_path) as write:
            for cells in frames:
                write(cells.mask(self.shape, dtype=np.uint16 if narrow else np.int32))
        header = {name: value for name, value in vars(self).items() if name != "frames"}
        arrays = type(self.frames[0]).joined(self.frames).to_arrays()
        write_archive(path, header | {"format": FORMAT, "counts": [len(cells) for cells in self.frames]}, arrays)

    @classmethod
    def read(cls, path: Path, kind: Any) -> "Record":
        try:
            header, arrays = read_archive(path)
            if header.pop("format") > FORMAT:
                raise ValueError("a newer release wrote it")
            cells, ends = kind.from_arrays(_with_parts(arrays)), np.cumsum([0, *header.pop("counts")])
            frames = [cells[start:end] for start, end in itertools.pairwise(ends)]
            return cls(frames, tuple(header.pop("shape")), **header)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ResultsError(f"Cannot read {path} ({error}). Run the analysis again to make it anew.") from error


def _with_parts(arrays: dict[str, Any]) -> dict[str, Any]:
    if "silhouettes" not in arrays:
        return arrays
    parts = []
    for row, status in enumerate(arrays["status"]):
        own = [
            Part(name, arrays[key][row])
            for name, key in (("zona inner", "zona_inner"), ("zona outer", "zona_outer"), ("silhouette", "silhouettes"))
        ]
        own += [
            Part("polar body", points, float(score))
            for points, score in zip(arrays["body_outlines"][row], arrays["body_scores"][row], strict=True)
            if np.isfinite(score)
        ]
        parts.append(own if status == "scored" else [])
    return arrays | parts_to_arrays(parts_by_cell(parts))


def stamp_of(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def redrawing(corrections: FileCorrections) -> list[int]:
    return sorted(each.number for frame in corrections.values() for each in frame if each.kind in ("outline", "erase"))
