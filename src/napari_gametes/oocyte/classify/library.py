"""The sample library: a plain folder of positive and negative patches, with a manifest of where each came from."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from filelock import FileLock
from PIL import Image

from napari_gametes.core.errors import InputError, WriteError
from napari_gametes.core.formats import DAMAGE, Format, json_object
from napari_gametes.io.atomic import atomic, delete, write_text
from napari_gametes.io.discovery import class_folders
from napari_gametes.io.images import read_grey
from napari_gametes.oocyte.classify.manifest import Manifest, Row
from napari_gametes.oocyte.segment.ring import PATCH, PATCH_SD
from napari_gametes.study.user_data import user_folder
from napari_gametes.vision.arrays import Bytes
from napari_gametes.vision.pixels import as_bytes, standardize

PERSON = "person"
AUTOMATIC = "automatic"
SIMULATOR = "simulator"
"""Who labelled a patch: a person, the classifier unreviewed, or the simulator that drew it."""

_POSITIVE_FOLDER = "positive"
_NEGATIVE_FOLDER = "negative"
_USUAL_NAME = "polar-body-library"
_WITHDRAWN_FOLDER = "withdrawn"  # out of training, but not lost
_LOCK_FILE = ".lock"
_LOCK_SECONDS = 60  # set by hand: ample for another window to read a large library
_NAME_LENGTH = 16  # hexadecimal digits; enough that no two patches share a name


@dataclass(frozen=True)
class Patch:
    """One labelled piece of a cell's ring.

    Attributes
    ----------
    pixels : (64, 64) uint8 array
        As `Ring.patches` cuts it.
    positive : bool
        Whether it has a polar body in its middle.
    source : str
        Names the cell that it was cut from.
    y, x : float
        Its place in that cell's picture, or NaN.
    labelled_by : str
        `PERSON`, `AUTOMATIC` or `SIMULATOR`.
    """

    pixels: Bytes
    positive: bool
    source: str
    y: float = np.nan
    x: float = np.nan
    labelled_by: str = PERSON

    @property
    def name(self) -> str:
        """A hash of its pixels, which names its file."""
        return hashlib.sha256(self.pixels.tobytes()).hexdigest()[:_NAME_LENGTH]


@dataclass(frozen=True, eq=False)
class _Entry:
    """A patch with its file and its row, and whether a person has put that file there, moved it or edited it."""

    path: Path
    patch: Patch
    row: Row | None
    is_by_hand: bool


_Files = dict[Path, Patch]
"""A library's patches, by their file."""

LIBRARY_FORMAT = Format[_Files]("sample library", InputError)


def library_for(cells_folder: Path) -> Path:
    """Choose where a protocol's patches gather: beside its labelled cells, unless release 0.1.0 left a library."""
    own = cells_folder / _USUAL_NAME
    shared = user_folder() / _USUAL_NAME
    return shared if shared.is_dir() and not own.is_dir() else own


def holds_class_folders(folder: Path) -> bool:
    """Tell whether a folder has subfolders of pictures, and none that a sample library would have."""
    names = set(class_folders(folder)) if folder.is_dir() else set()
    return bool(names) and names.isdisjoint([_POSITIVE_FOLDER, _NEGATIVE_FOLDER, _WITHDRAWN_FOLDER])


class Library:
    """A folder of patches. A patch's subfolder gives its class, so that moving its file corrects it.

    Only an unreviewed patch that the library wrote itself is ever deleted. Any other that has to leave the training
    is moved to the subfolder `withdrawn`, and keeps its row in the manifest.

    Parameters
    ----------
    folder : str or Path
        It need not exist yet.

    Raises
    ------
    InputError
        If a newer release wrote the library, or its version cannot be read.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self._manifest = self.folder / "manifest.csv"
        self._version_file = self.folder / "library.json"
        # Migrating no patches refuses a newer library at once, before anything could be added to it.
        LIBRARY_FORMAT.migrate({}, self._stored_version(), self.folder)

    def patches(self) -> list[Patch]:
        """Read every patch, the negative ones first."""
        return [entry.patch for entry in self._read(Manifest(self._manifest))]

    def add(self, patches: list[Patch], replacing: tuple[str, ...] = ()) -> bool:
        """Add patches. No automatic label overrules a person's, and none overrules a file that was placed by hand.

        Parameters
        ----------
        patches : list of Patch
        replacing : tuple of str
            Sources whose earlier patches are taken out, unless they are among `patches` or were placed by hand.

        Returns
        -------
        bool
            Whether that changed the library.
        """
        wanted: dict[str, Patch] = {}
        for patch in patches:
            if patch.labelled_by == PERSON or patch.name not in wanted:
                wanted[patch.name] = patch
        with self._locked():
            manifest = Manifest(self._manifest)
            outdated = []
            staying = []
            for entry in self._read(manifest):
                if _is_outdated(entry, wanted.get(entry.patch.name), replacing):
                    outdated.append(entry)
                else:
                    staying.append(entry)
            names = {entry.patch.name for entry in staying}
            new = [patch for name, patch in wanted.items() if name not in names]
            confirmed = [entry for entry in staying if _is_confirmed(entry, wanted.get(entry.patch.name))]
            if not (outdated or new or confirmed):
                return False
            for entry in confirmed:
                if entry.row is not None:
                    entry.row["labelled_by"] = PERSON
            self._change(manifest, outdated, new)
        return True

    def remove_automatic(self) -> int:
        """Take out every patch that no person has reviewed, and tell how many there were."""
        with self._locked():
            manifest = Manifest(self._manifest)
            unreviewed = [entry for entry in self._read(manifest) if entry.patch.labelled_by == AUTOMATIC]
            if unreviewed:
                self._change(manifest, unreviewed, new=[])
        return len(unreviewed)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Keep other windows out, whose manifest would replace this one's."""
        lock = FileLock(self.folder / _LOCK_FILE, timeout=_LOCK_SECONDS)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with lock:
                yield
        except OSError as error:
            raise WriteError(f"Cannot change the library in {self.folder}: {error} Nothing was lost.") from error

    def _stored_version(self) -> object:
        """Read the format's version. A folder that was put together by hand has none, and takes every migration."""
        if not self._version_file.exists():
            return 1
        try:
            return json_object(self._version_file.read_text("utf-8-sig"))["format"]
        except DAMAGE as error:
            raise InputError(f"{self._version_file} is damaged ({error}).") from error

    def _read(self, manifest: Manifest) -> list[_Entry]:
        """Read the patches in both subfolders."""
        subfolders = class_folders(self.folder) if self.folder.exists() else {}
        negatives = subfolders.get(_NEGATIVE_FOLDER, [])
        positives = subfolders.get(_POSITIVE_FOLDER, [])
        rows = manifest.rows_of(negatives + positives)
        files = {}
        for paths, positive in ((negatives, False), (positives, True)):
            for path in paths:
                files[path] = _read_patch(path, positive, rows.get(path), manifest)
        entries = []
        for path, patch in LIBRARY_FORMAT.migrate(files, self._stored_version(), self.folder).items():
            row = rows.get(path)
            is_as_written = row is not None and manifest.lists_at(row, path) and path.name == f"{patch.name}.png"
            entries.append(_Entry(path, patch, row, is_by_hand=not is_as_written))
        return entries

    def _change(self, manifest: Manifest, outdated: list[_Entry], new: list[Patch]) -> None:
        """Take patches out and put others in. After no step could an unreviewed patch pass for a person's."""
        write_text(self._version_file, json.dumps({"format": LIBRARY_FORMAT.version}))
        manifest.save()  # so that one that is open in Excel stops the change before any file has moved
        for entry in outdated:
            self._take_out(entry, manifest)
        earlier_rows = {row.path.as_posix(): row for row in manifest.rows}
        paths = []
        for patch in new:
            subfolder = _POSITIVE_FOLDER if patch.positive else _NEGATIVE_FOLDER
            paths.append(_unused(self.folder / subfolder / f"{patch.name}.png"))
            file = paths[-1].relative_to(self.folder).as_posix()
            row = earlier_rows.get(file) or manifest.new_row()  # a deleted file's row may hold notes
            row["file"] = file
            row["source"] = patch.source
            row["y"] = _text(patch.y)
            row["x"] = _text(patch.x)
            row["labelled_by"] = patch.labelled_by
        manifest.save()
        for patch, path in zip(new, paths, strict=True):
            with atomic(path) as temporary:
                Image.fromarray(patch.pixels).save(temporary, "PNG")

    def _take_out(self, entry: _Entry, manifest: Manifest) -> None:
        """Delete a patch that holds no work of a person's, and withdraw any other."""
        row = entry.row
        assert row is not None  # an unlisted patch is a person's, placed by hand, and stays
        if entry.patch.labelled_by == AUTOMATIC and not entry.is_by_hand and not row.has_notes:
            delete(entry.path)
            manifest.rows.remove(row)
            return
        # Not under its class's own name, or the row would pass for that of a later patch with the same pixels.
        subfolder = "was-positive" if entry.patch.positive else "was-negative"
        target = _unused(self.folder / _WITHDRAWN_FOLDER / subfolder / entry.path.name)
        target.parent.mkdir(parents=True, exist_ok=True)
        entry.path.rename(target)
        row["file"] = target.relative_to(self.folder).as_posix()


def _is_outdated(entry: _Entry, wanted: Patch | None, replacing: tuple[str, ...]) -> bool:
    """Tell whether a patch gives way, given the new one with the same pixels, if any."""
    if entry.is_by_hand:
        return False
    is_replaced = entry.patch.source in replacing
    if wanted is None:
        return is_replaced
    if wanted.labelled_by == PERSON:
        return wanted.positive != entry.patch.positive
    return is_replaced and (wanted.positive, wanted.labelled_by) != (entry.patch.positive, entry.patch.labelled_by)


def _is_confirmed(entry: _Entry, wanted: Patch | None) -> bool:
    """Tell whether a person now vouches for a patch that nobody had reviewed."""
    if wanted is None or wanted.labelled_by != PERSON or entry.patch.labelled_by == PERSON:
        return False
    return wanted.positive == entry.patch.positive


def _read_patch(path: Path, positive: bool, row: Row | None, manifest: Manifest) -> Patch:
    """Read a patch. It is a person's unless its row says that a program labelled it, and it has not been moved."""
    patch = Patch(_read_pixels(path), positive, source="")
    own_cell = f"{path.name} {patch.name}"  # a name such as 1.png is in many folders
    if row is None:
        return replace(patch, source=own_cell)
    labelled_by = row["labelled_by"].lower()
    was_moved = len(row.path.parts) > 1 and not manifest.lists_at(row, path)
    if was_moved or labelled_by not in (AUTOMATIC, SIMULATOR):
        labelled_by = PERSON
    return replace(
        patch, source=row["source"] or own_cell, y=_number(row["y"]), x=_number(row["x"]), labelled_by=labelled_by
    )


def _unused(path: Path) -> Path:
    """Give a path, or else the first numbered one like it, at which there is no file."""
    numbers = count(2)
    unused = path
    while unused.exists():
        unused = path.with_stem(f"{path.stem}-{next(numbers)}")
    return unused


def _text(number: float) -> str:
    """Write a number for the manifest. NaN is an empty cell."""
    return "" if np.isnan(number) else f"{number:.10g}"


def _number(text: str) -> float:
    """Read a number that a spreadsheet may have given a decimal comma. Anything else is NaN."""
    return float(pd.to_numeric(text.replace(",", "."), errors="coerce"))


def _read_pixels(path: Path) -> Bytes:
    """Read a patch. A user's own picture of another size or depth is brought to that of the others."""
    grey = read_grey(path)
    is_eight_bit = grey.min() >= 0 and 1 < grey.max() <= 255
    if grey.shape == (PATCH, PATCH) and is_eight_bit:
        return grey.astype(np.uint8)
    resized = cv2.resize(grey, (PATCH, PATCH), interpolation=cv2.INTER_AREA)
    return as_bytes(standardize(resized), PATCH_SD)
