"""A folder of labelled cells, with one file for each image that has any, and its export as class folders."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import tifffile
from pydantic import BaseModel

from napari_gametes.core.errors import InputError
from napari_gametes.core.examples import Example
from napari_gametes.core.formats import Format
from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.io.archive import Header, write_archive
from napari_gametes.io.atomic import atomic, delete
from napari_gametes.io.discovery import folder_name
from napari_gametes.learning.model_file import CheckedArchive, ExampleEntry, examples_to_file, read_examples
from napari_gametes.vision.arrays import Array, Floats
from napari_gametes.vision.geometry import area_and_centre

CELLS_FORMAT = Format[Header]("labelled cells", InputError)

_FILES = "[0-9a-f]" * 24 + ".npz"  # each is named after its image's content hash

_MICROMETRES_PER_CENTIMETRE = 10_000
_SUBFOLDER = "labelled cells"


class DamagedCellsError(InputError):
    """One image's file cannot be read. Reviewing that image writes it again."""


class _StoredHeader(BaseModel):
    cells: list[ExampleEntry]


@dataclass(frozen=True, eq=False)
class LabelledCell:
    """One cell of the store.

    Attributes
    ----------
    example : Example
        Its crop, outline, pixel size and class.
    outline : (vertices, 2) float array
        As (y, x) in the whole image. It identifies the cell.
    """

    example: Example
    outline: Floats


class CellStore:
    """Labelled cells in a folder, such as a protocol's `cells_folder`, which need not exist yet.

    A cell is identified by its image's content hash and its position, so a copied file does not add it twice.

    Attributes
    ----------
    damaged : list of Path
        The files that the last call of `counts` or `examples` skipped.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.damaged: list[Path] = []
        self._class_cache: dict[Path, tuple[tuple[int, ...], list[str]]] = {}

    def content_hashes(self) -> list[str]:
        """Return the content hashes of the images that have cells in the store."""
        return sorted(path.stem for path in self.folder.glob(_FILES))

    def read(self, content_hash: str) -> list[LabelledCell]:
        """Return one image's cells. A damaged file raises `DamagedCellsError`, and a newer format `InputError`."""
        path = self._path(content_hash)
        try:
            archive = CheckedArchive.read(
                path, CELLS_FORMAT, lambda why: DamagedCellsError(f"{path} is damaged ({why}).")
            )
        except FileNotFoundError:
            return []
        examples = read_examples(archive, archive.parse_header(_StoredHeader).cells)
        outlines = archive.array("places", (len(examples), None, 2))
        return [LabelledCell(*cell) for cell in zip(examples, outlines, strict=True)]

    def write(self, content_hash: str, cells: Sequence[LabelledCell], file: str) -> None:
        """Replace one image's cells. `file` is the image's latest name, which is stored only as a hint for users."""
        if not cells:
            delete(self._path(content_hash))
            return
        entries, arrays = examples_to_file([cell.example for cell in cells])
        arrays["places"] = np.stack([cell.outline for cell in cells])
        header = {"format": CELLS_FORMAT.version, "file": file, "cells": entries}
        write_archive(self._path(content_hash), header, arrays)

    def clear(self) -> None:
        """Delete every cell."""
        for content_hash in self.content_hashes():
            delete(self._path(content_hash))

    def counts(self) -> Counter[str]:
        """Count the cells of each class. Only the files that have changed since the last call are read."""
        counts: Counter[str] = Counter()
        damaged = []
        for content_hash in self.content_hashes():
            try:
                counts.update(self._classes_of(content_hash))
            except DamagedCellsError:
                damaged.append(self._path(content_hash))
        self.damaged = damaged
        return counts

    def examples(self, progress: Progress = no_progress) -> list[Example]:
        """Read every cell, in an order that does not depend on when it was labelled."""
        examples = []
        damaged = []
        hashes = self.content_hashes()
        for done, content_hash in enumerate(hashes):
            progress(done, len(hashes), "Reading the labelled cells")
            try:
                examples += [cell.example for cell in self.read(content_hash)]
            except DamagedCellsError:
                damaged.append(self._path(content_hash))
        self.damaged = damaged
        return examples

    def _path(self, content_hash: str) -> Path:
        return self.folder / f"{content_hash}.npz"

    def _classes_of(self, content_hash: str) -> list[str]:
        """Return the class of each of an image's cells. The result is cached until the file changes."""
        path = self._path(content_hash)
        try:
            status = path.stat()
        except FileNotFoundError:  # another window has just removed the image's last label
            return []
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns)
        if path not in self._class_cache or self._class_cache[path][0] != stamp:
            self._class_cache[path] = (stamp, [cell.example.class_name for cell in self.read(content_hash)])
        return self._class_cache[path][1]


def write_class_folders(store: CellStore, folder: Path, progress: Progress = no_progress) -> Counter[str]:
    """Write each cell as a centred colour TIFF with its pixel size, in its class's subfolder. Return the class counts.

    The folder must be new or empty, or a cell whose class has changed would be in two subfolders. An `InputError` is
    raised if it is not, or if the store has no cells.
    """
    if not _is_empty(folder):
        raise InputError(f"{folder} is not empty. Choose a new folder, so that no cell ends up in two classes.")
    examples = store.examples(progress)
    if not examples:
        raise InputError("No cell has a class yet. Give some a class on the Review tab.")
    written: Counter[str] = Counter()
    for done, example in enumerate(examples):
        progress(done, len(examples), "Writing the cells")
        written[example.class_name] += 1
        _write_crop(folder / folder_name(example.class_name) / f"cell-{done + 1:05}.tif", example)
    return written


def choose_export_folder(folder: Path) -> Path:
    """Return the folder itself if it is empty, or else an unused subfolder of it."""
    if _is_empty(folder):
        return folder
    target = folder / _SUBFOLDER
    number = 1
    while not _is_empty(target):
        number += 1
        target = folder / f"{_SUBFOLDER} {number}"
    return target


def _is_empty(folder: Path) -> bool:
    """Return whether a folder does not exist or has only hidden files."""
    if not folder.exists():
        return True
    return folder.is_dir() and all(path.name.startswith(".") for path in folder.iterdir())


def _write_crop(path: Path, example: Example) -> None:
    """Write the channels in which the cell was found: all colours, or the chosen channel."""
    pixels = _centred_crop(example)
    pixels_per_unit = 1.0
    unit = tifffile.RESUNIT.NONE
    if example.picture.pixel_size:
        pixels_per_unit = _MICROMETRES_PER_CENTIMETRE / example.picture.pixel_size
        unit = tifffile.RESUNIT.CENTIMETER
    with atomic(path) as temporary:
        tifffile.imwrite(
            temporary,
            pixels,
            photometric="rgb" if pixels.ndim == 3 else "minisblack",
            metadata=None,
            resolution=(pixels_per_unit, pixels_per_unit),
            resolutionunit=unit,
        )


def _centred_crop(example: Example) -> Array:
    """Return a crop at its original scale. If the image's border left the cell off centre, the edge is repeated."""
    pixels = example.picture.for_finding()
    _, centre = area_and_centre(example.outline)
    excess_before = np.round(2 * centre - (np.array(pixels.shape[:2]) - 1)).astype(int)
    margins = [(max(-excess, 0), max(excess, 0)) for excess in excess_before.tolist()]
    pixels = np.pad(pixels, margins + [(0, 0)] * (pixels.ndim - 2), mode="edge")
    if example.reduction == 1:
        return pixels
    # Without a pixel size, only equal magnification keeps the cells' sizes comparable.
    enlarged = cv2.resize(pixels.astype(np.float64), None, fx=example.reduction, fy=example.reduction)
    return (enlarged if pixels.dtype.kind == "f" else enlarged.round()).astype(pixels.dtype)
