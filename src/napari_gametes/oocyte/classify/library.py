"""The sample library: an ordinary folder of positive and negative patches, with a manifest of their origins."""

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
from napari_gametes.core.formats import DAMAGED_FILE_ERRORS, Format, json_object
from napari_gametes.io.atomic import atomic, delete, write_text
from napari_gametes.io.discovery import class_folders
from napari_gametes.io.images import read_grey
from napari_gametes.oocyte.classify.manifest import Manifest, Row
from napari_gametes.oocyte.classify.migrations import first_release_library
from napari_gametes.oocyte.segment.ring import PATCH, PATCH_SD
from napari_gametes.vision.arrays import Bytes
from napari_gametes.vision.pixels import as_bytes, blur, standardize

USER = "person"
AUTOMATIC = "automatic"
SIMULATOR = "simulator"
"""The values of `labelled_by`: the user, a classifier whose answer nobody reviewed, or the simulator."""

_POSITIVE_FOLDER = "positive"
_NEGATIVE_FOLDER = "negative"
_DEFAULT_NAME = "polar-body-library"
_WITHDRAWN_FOLDER = "withdrawn"  # for patches that are no longer used in training
_LOCK_FILE = ".lock"
_LOCK_TIMEOUT_S = 60  # set by hand: ample for another window to read a large library
_NAME_LENGTH = 16  # hexadecimal digits; enough that no two patches share a name

# For recognising upright crops. All set by hand.
_MIN_CROPS = 4
_MEMBRANE_ROWS = slice(44, 51)
_MIN_MEMBRANE_EDGE = 1.5  # times the patch's mean gradient


@dataclass(frozen=True)
class Patch:
    """One labelled piece of the straightened ring around a cell.

    Attributes
    ----------
    pixels : (64, 64) uint8 array
        From `Ring.patches`.
    positive : bool
        Whether it has a polar body in its middle.
    source : str
        The name of the cell that it was cropped from.
    y, x : float
        Its position in that cell's image, or NaN.
    labelled_by : str
        `USER`, `AUTOMATIC` or `SIMULATOR`.
    """

    pixels: Bytes
    positive: bool
    source: str
    y: float = np.nan
    x: float = np.nan
    labelled_by: str = USER

    @property
    def name(self) -> str:
        """A hash of its pixels, which is also the name of its file."""
        return hashlib.sha256(self.pixels.tobytes()).hexdigest()[:_NAME_LENGTH]


@dataclass(frozen=True, eq=False)
class _Entry:
    """A patch with its file and its manifest row, and whether the user added, moved or edited that file."""

    path: Path
    patch: Patch
    row: Row | None
    is_user_file: bool


_Files = dict[Path, Patch]
"""A library's patches, by their path."""

LIBRARY_FORMAT = Format[_Files]("sample library", InputError)


def default_library_path(cells_folder: Path) -> Path:
    """Return a protocol's default library: beside its labelled cells, unless release 0.1.0 left a library."""
    own = cells_folder / _DEFAULT_NAME
    return own if own.is_dir() else first_release_library() or own


def has_class_folders(folder: Path) -> bool:
    """Return whether a folder has subfolders of images, none of which belongs to a sample library."""
    names = set(class_folders(folder)) if folder.is_dir() else set()
    return bool(names) and names.isdisjoint([_POSITIVE_FOLDER, _NEGATIVE_FOLDER, _WITHDRAWN_FOLDER])


def are_upright_crops(patches: list[Patch]) -> bool:
    """Return whether most patches were cropped without straightening, so that no level membrane runs through them."""
    if len(patches) < _MIN_CROPS:
        return False
    down, right = np.gradient(np.array([blur(patch.pixels.astype(np.float32), 1) for patch in patches]), axis=(1, 2))
    level_edges = np.abs(down[:, _MEMBRANE_ROWS].mean(axis=2)).max(axis=1)
    is_straightened = level_edges > _MIN_MEMBRANE_EDGE * np.hypot(down, right).mean(axis=(1, 2))
    return bool(is_straightened.mean() < 0.5)


class Library:
    """A folder of patches, which need not exist yet. The subfolder gives the class, so moving a file corrects it.

    A patch is deleted only if it is unreviewed and the library wrote it. Any other patch that is removed from training
    moves to the subfolder `withdrawn`, and keeps its row in the manifest.

    The constructor raises an `InputError` if a newer release wrote the library, or if its version cannot be read.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self._manifest = self.folder / "manifest.csv"
        self._version_file = self.folder / "library.json"
        # An empty migration rejects a newer library at once, before anything can be added to it.
        LIBRARY_FORMAT.migrate({}, self._stored_version(), self.folder)

    def patches(self) -> list[Patch]:
        """Read every patch, the negative ones first."""
        return [entry.patch for entry in self._read(Manifest(self._manifest))]

    def add(self, patches: list[Patch], replacing: tuple[str, ...] = ()) -> bool:
        """Add patches, and return whether the library changed.

        Earlier patches from the sources in `replacing` are removed, unless they are among `patches`. An automatic label
        never overrides the user's, and nothing overrides a file that the user placed by hand.
        """
        wanted: dict[str, Patch] = {}
        for patch in patches:
            if (patch.labelled_by == USER or patch.name not in wanted) and not self._refused_path(patch).exists():
                wanted[patch.name] = patch
        with self._locked():
            manifest = Manifest(self._manifest)
            outdated = []
            kept = []
            for entry in self._read(manifest):
                if _is_outdated(entry, wanted.get(entry.patch.name), replacing):
                    outdated.append(entry)
                else:
                    kept.append(entry)
            names = {entry.patch.name for entry in kept}
            new = [patch for name, patch in wanted.items() if name not in names]
            confirmed = [entry for entry in kept if _is_confirmed(entry, wanted.get(entry.patch.name))]
            if not (outdated or new or confirmed):
                return False
            for entry in confirmed:
                if entry.row is not None:
                    entry.row["labelled_by"] = USER
            self._change(manifest, outdated, new)
        return True

    def remove_automatic(self) -> int:
        """Remove every patch that the user has not reviewed, and return how many there were."""
        with self._locked():
            manifest = Manifest(self._manifest)
            unreviewed = [entry for entry in self._read(manifest) if entry.patch.labelled_by == AUTOMATIC]
            if unreviewed:
                self._change(manifest, unreviewed, new=[])
        return len(unreviewed)

    def withdraw(self, patch: Patch) -> None:
        """Take a wrong patch out of training. It is not added again, although its review may still mark it."""
        with self._locked():
            manifest = Manifest(self._manifest)
            manifest.save()  # if Excel has the manifest open, this fails before any file has moved
            for entry in self._read(manifest):
                if (entry.patch.name, entry.patch.positive) == (patch.name, patch.positive):
                    self._move(entry, self._refused_path(patch))
            manifest.save()

    def _refused_path(self, patch: Patch) -> Path:
        return self.folder / _WITHDRAWN_FOLDER / f"wrong-{_class_folder(patch)}" / f"{patch.name}.png"

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Lock the library, so that another window cannot overwrite this one's changes to the manifest."""
        lock = FileLock(self.folder / _LOCK_FILE, timeout=_LOCK_TIMEOUT_S)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with lock:
                yield
        except OSError as error:
            raise WriteError(f"Cannot change the library in {self.folder}: {error} Nothing was lost.") from error

    def _stored_version(self) -> object:
        """Read the format version. A folder that was assembled by hand has none, and counts as version 1."""
        if not self._version_file.exists():
            return 1
        try:
            return json_object(self._version_file.read_text("utf-8-sig"))["format"]
        except DAMAGED_FILE_ERRORS as error:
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
            entries.append(_Entry(path, patch, row, is_user_file=not is_as_written))
        return entries

    def _change(self, manifest: Manifest, outdated: list[_Entry], new: list[Patch]) -> None:
        """Remove and add patches, in an order that never lets an unreviewed patch appear to be the user's."""
        write_text(self._version_file, json.dumps({"format": LIBRARY_FORMAT.version}))
        manifest.save()  # if Excel has the manifest open, this fails before any file has moved
        for entry in outdated:
            self._remove(entry, manifest)
        earlier_rows = {row.path.as_posix(): row for row in manifest.rows}
        paths = []
        for patch in new:
            paths.append(_unused_path(self.folder / _class_folder(patch) / f"{patch.name}.png"))
            file = paths[-1].relative_to(self.folder).as_posix()
            row = earlier_rows.get(file) or manifest.new_row()  # a deleted file's row may hold notes
            row["file"] = file
            row["source"] = patch.source
            row["y"] = _format_number(patch.y)
            row["x"] = _format_number(patch.x)
            row["labelled_by"] = patch.labelled_by
        manifest.save()
        for patch, path in zip(new, paths, strict=True):
            with atomic(path) as temporary:
                Image.fromarray(patch.pixels).save(temporary, "PNG")

    def _remove(self, entry: _Entry, manifest: Manifest) -> None:
        """Delete a patch that the user has neither labelled, moved nor annotated. Withdraw any other patch."""
        row = entry.row
        assert row is not None  # a patch without a row is the user's own file, which is never removed
        if entry.patch.labelled_by == AUTOMATIC and not entry.is_user_file and not row.has_notes:
            delete(entry.path)
            manifest.rows.remove(row)
            return
        # Under the class's own name, the row could be mistaken for that of a later patch with the same pixels.
        self._move(entry, self.folder / _WITHDRAWN_FOLDER / f"was-{_class_folder(entry.patch)}" / entry.path.name)

    def _move(self, entry: _Entry, target: Path) -> None:
        target = _unused_path(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        entry.path.rename(target)
        if entry.row is not None:
            entry.row["file"] = target.relative_to(self.folder).as_posix()


def _class_folder(patch: Patch) -> str:
    return _POSITIVE_FOLDER if patch.positive else _NEGATIVE_FOLDER


def _is_outdated(entry: _Entry, wanted: Patch | None, replacing: tuple[str, ...]) -> bool:
    """Return whether a stored patch must be removed, given the new patch with the same pixels, if there is one."""
    if entry.is_user_file:
        return False
    is_replaced = entry.patch.source in replacing
    if wanted is None:
        return is_replaced
    if wanted.labelled_by == USER:
        return wanted.positive != entry.patch.positive
    return is_replaced and (wanted.positive, wanted.labelled_by) != (entry.patch.positive, entry.patch.labelled_by)


def _is_confirmed(entry: _Entry, wanted: Patch | None) -> bool:
    """Return whether the user has now confirmed the class of an unreviewed patch."""
    if wanted is None or wanted.labelled_by != USER or entry.patch.labelled_by == USER:
        return False
    return wanted.positive == entry.patch.positive


def _read_patch(path: Path, positive: bool, row: Row | None, manifest: Manifest) -> Patch:
    """Read a patch. It counts as the user's unless its row says that a program labelled it and it has not moved."""
    patch = Patch(_read_pixels(path), positive, source="")
    own_cell = f"{path.name} {patch.name}"  # a name such as 1.png is in many folders
    if row is None:
        return replace(patch, source=own_cell)
    labelled_by = row["labelled_by"].lower()
    was_moved = len(row.path.parts) > 1 and not manifest.lists_at(row, path)
    if was_moved or labelled_by not in (AUTOMATIC, SIMULATOR):
        labelled_by = USER
    return replace(
        patch,
        source=row["source"] or own_cell,
        y=_parse_number(row["y"]),
        x=_parse_number(row["x"]),
        labelled_by=labelled_by,
    )


def _unused_path(path: Path) -> Path:
    """Return the path if it is free, or else the first free one with a number appended."""
    numbers = count(2)
    unused = path
    while unused.exists():
        unused = path.with_stem(f"{path.stem}-{next(numbers)}")
    return unused


def _format_number(number: float) -> str:
    """Format a number for the manifest. NaN becomes an empty cell."""
    return "" if np.isnan(number) else f"{number:.10g}"


def _parse_number(text: str) -> float:
    """Parse a number with a decimal point or comma. Any other text gives NaN."""
    return float(pd.to_numeric(text.replace(",", "."), errors="coerce"))


def _read_pixels(path: Path) -> Bytes:
    """Read a patch's pixels. An image of another size or bit depth is converted to match the others."""
    grey = read_grey(path)
    is_eight_bit = grey.min() >= 0 and 1 < grey.max() <= 255
    if grey.shape == (PATCH, PATCH) and is_eight_bit:
        return grey.astype(np.uint8)
    resized = cv2.resize(grey, (PATCH, PATCH), interpolation=cv2.INTER_AREA)
    return as_bytes(standardize(resized), PATCH_SD)
