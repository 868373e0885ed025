"""The sample library: a plain folder of positive and negative patches, with a manifest of where each came from."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image

from napari_gametes.core.errors import InputError
from napari_gametes.core.formats import Format
from napari_gametes.io.atomic import atomic, write_text
from napari_gametes.io.discovery import class_folders
from napari_gametes.io.images import read_grey
from napari_gametes.io.tables import read_table, write_table
from napari_gametes.oocyte.segment.ring import PATCH, PATCH_SD
from napari_gametes.vision.arrays import Bytes
from napari_gametes.vision.pixels import as_bytes, standardize

PERSON = "person"
AUTOMATIC = "automatic"
SIMULATOR = "simulator"
"""Who labelled a patch: a person, the classifier unreviewed, or the simulator that drew it."""

_POSITIVE_FOLDER = "positive"
_NEGATIVE_FOLDER = "negative"
_COLUMNS = ["file", "source", "y", "x", "labelled_by"]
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


_Files = dict[Path, Patch]
"""A library's patches, by their file."""

LIBRARY_FORMAT = Format[_Files]("sample library", InputError)


class Library:
    """A folder of patches. A patch's subfolder gives its class, so that moving its file corrects it.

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
        return list(self._read().values())

    def add(self, patches: list[Patch], replacing: tuple[str, ...] = ()) -> bool:
        """Add patches. A person's label is never overruled by an automatic one.

        Parameters
        ----------
        patches : list of Patch
        replacing : tuple of str
            Sources whose earlier patches are taken out.

        Returns
        -------
        bool
            Whether that changed the library.
        """
        before = self._read()
        by_name = {patch.name: (path, patch) for path, patch in before.items() if patch.source not in replacing}
        for patch in patches:
            if patch.labelled_by == PERSON or patch.name not in by_name:
                by_name[patch.name] = (self._path_for(patch), patch)
        after = dict(by_name.values())
        if _labellers(after) == _labellers(before):
            return False
        self._change(before, after)
        return True

    def remove_automatic(self) -> int:
        """Take out every patch that no person has reviewed, and tell how many there were."""
        before = self._read()
        after = {path: patch for path, patch in before.items() if patch.labelled_by != AUTOMATIC}
        self._change(before, after)
        return len(before) - len(after)

    def _path_for(self, patch: Patch) -> Path:
        """Name a new patch's file."""
        subfolder = _POSITIVE_FOLDER if patch.positive else _NEGATIVE_FOLDER
        return self.folder / subfolder / f"{patch.name}.png"

    def _stored_version(self) -> object:
        """Read the format's version. A folder that was put together by hand has none, and takes every migration."""
        if not self._version_file.exists():
            return 1
        try:
            return json.loads(self._version_file.read_text("utf-8-sig"))["format"]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self._version_file} is damaged ({error}).") from error

    def _read(self) -> _Files:
        """Read the patches in both subfolders. One that the manifest does not list counts as a person's."""
        rows = self._manifest_rows()
        subfolders = class_folders(self.folder) if self.folder.exists() else {}
        files = {}
        for subfolder in (_NEGATIVE_FOLDER, _POSITIVE_FOLDER):
            for path in subfolders.get(subfolder, []):
                row = rows.get(path.name.lower(), {})
                files[path] = Patch(
                    _read_pixels(path),
                    positive=subfolder == _POSITIVE_FOLDER,
                    source=row.get("source") or path.name,
                    y=_number(row.get("y", "")),
                    x=_number(row.get("x", "")),
                    labelled_by=row.get("labelled_by", "").lower() or PERSON,
                )
        return LIBRARY_FORMAT.migrate(files, self._stored_version(), self.folder)

    def _manifest_rows(self) -> dict[str, dict[str, str]]:
        """Read the manifest, by each file's name alone, so that a row follows its file to the other subfolder."""
        if not self._manifest.exists():
            return {}
        rows = {}
        for row in read_table(self._manifest, _COLUMNS).to_dict("records"):
            file_name = row["file"].replace("\\", "/").split("/")[-1]
            rows[file_name.lower()] = row
        return rows

    def _change(self, before: _Files, after: _Files) -> None:
        """Write and delete files. Each step leaves a library in which no unreviewed patch could pass for a person's."""
        dropped = {path: patch for path, patch in before.items() if path not in after}
        write_text(self._version_file, json.dumps({"format": LIBRARY_FORMAT.version}))
        self._write_manifest(dropped | after)
        for path, patch in after.items():
            if not path.exists():
                with atomic(path) as temporary:
                    Image.fromarray(patch.pixels).save(temporary, "PNG")
        for path in dropped:
            path.unlink()
        self._write_manifest(after)

    def _write_manifest(self, files: _Files) -> None:
        """Write one row a file."""
        rows = [
            (path.relative_to(self.folder).as_posix(), patch.source, patch.y, patch.x, patch.labelled_by)
            for path, patch in files.items()
        ]
        write_table(self._manifest, pd.DataFrame(rows, columns=_COLUMNS))


def _labellers(files: _Files) -> dict[Path, str]:
    """Give what training depends on: each file, whose path tells its pixels and class, and who labelled it."""
    return {path: patch.labelled_by for path, patch in files.items()}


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
