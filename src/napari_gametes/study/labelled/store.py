"""A folder of labelled cells, with one file for each picture that has any."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_gametes.core.errors import InputError
from napari_gametes.core.examples import Example, examples_from_file, examples_to_file
from napari_gametes.core.formats import DAMAGE, Format
from napari_gametes.core.progress import Progress, ignore
from napari_gametes.io.archive import Header, read_archive, write_archive
from napari_gametes.io.atomic import delete
from napari_gametes.vision.arrays import Floats

CELLS_FORMAT = Format[Header]("labelled cells", InputError)

_FILES = "[0-9a-f]" * 24 + ".npz"  # named after a picture's identity


class DamagedCellsError(InputError):
    """One picture's file cannot be read. Reviewing that picture makes it anew."""


@dataclass(frozen=True, eq=False)
class LabelledCell:
    """One cell of the store.

    Attributes
    ----------
    example : Example
        Its cut, outline, pixel size and class.
    outline : (vertices, 2) float array
        As (y, x) in its whole picture, which is its place.
    """

    example: Example
    outline: Floats


class CellStore:
    """A cell is known by the content of its picture and its place there, so no name or copy of a file adds it twice.

    Parameters
    ----------
    folder : Path
        Such as a protocol's `cells_folder`. It need not exist yet.

    Attributes
    ----------
    damaged : list of Path
        The files that the last `counts` or `examples` passed over.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.damaged: list[Path] = []
        self._classes_seen: dict[Path, tuple[tuple[int, ...], list[str]]] = {}

    def pictures(self) -> list[str]:
        """List the identities of the pictures that have cells here."""
        return sorted(path.stem for path in self.folder.glob(_FILES))

    def read(self, picture: str) -> list[LabelledCell]:
        """Give the cells of the picture with an identity.

        Raises
        ------
        InputError
            If a newer release wrote its file, or as `DamagedCellsError`, if that is damaged.
        """
        path = self._path(picture)
        try:
            header, arrays = read_archive(path)
            header = CELLS_FORMAT.migrate(header, header["format"], path)
            if not all(np.isfinite(values).all() for values in arrays.values()):
                raise ValueError("it holds numbers that are not finite")
            examples = examples_from_file(header["cells"], arrays)
            return [LabelledCell(*cell) for cell in zip(examples, arrays["places"], strict=True)]
        except FileNotFoundError:
            return []
        except InputError:
            raise
        except DAMAGE as error:
            raise DamagedCellsError(f"{path} is damaged ({error}).") from error

    def write(self, picture: str, cells: Sequence[LabelledCell], file: str) -> None:
        """Replace the cells of the picture with an identity. `file` is its latest name, as a hint for people."""
        if not cells:
            delete(self._path(picture))
            return
        entries, arrays = examples_to_file([cell.example for cell in cells])
        arrays["places"] = np.stack([cell.outline for cell in cells])
        write_archive(self._path(picture), {"format": CELLS_FORMAT.version, "file": file, "cells": entries}, arrays)

    def clear(self) -> None:
        """Forget every cell."""
        for picture in self.pictures():
            delete(self._path(picture))

    def counts(self) -> Counter[str]:
        """Count each class's cells. Only the files that have changed since the last time are read."""
        counts: Counter[str] = Counter()
        damaged = []
        for picture in self.pictures():
            try:
                counts.update(self._classes_of(picture))
            except DamagedCellsError:
                damaged.append(self._path(picture))
        self.damaged = damaged
        return counts

    def examples(self, progress: Progress = ignore) -> list[Example]:
        """Read every cell, in an order that does not depend on when it was labelled."""
        examples = []
        damaged = []
        pictures = self.pictures()
        for done, picture in enumerate(pictures):
            progress(done, len(pictures), "Reading the labelled cells")
            try:
                examples += [cell.example for cell in self.read(picture)]
            except DamagedCellsError:
                damaged.append(self._path(picture))
        self.damaged = damaged
        return examples

    def _path(self, picture: str) -> Path:
        return self.folder / f"{picture}.npz"

    def _classes_of(self, picture: str) -> list[str]:
        """Give the class of each of a picture's cells, from memory while its file stays the same."""
        path = self._path(picture)
        try:
            status = path.stat()
        except FileNotFoundError:  # another window has just taken its last label back
            return []
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns)
        if path not in self._classes_seen or self._classes_seen[path][0] != stamp:
            self._classes_seen[path] = (stamp, [cell.example.class_name for cell in self.read(picture)])
        return self._classes_seen[path][1]
