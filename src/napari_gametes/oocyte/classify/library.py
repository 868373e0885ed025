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
from napari_gametes.io.atomic import atomic, write_text
from napari_gametes.io.discovery import class_folders
from napari_gametes.io.images import read_grey
from napari_gametes.io.tables import read_table, write_table
from napari_gametes.oocyte.segment.ring import PATCH, PATCH_SD
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.pixels import as_bytes, standardize

FORMAT = 1
PERSON, AUTOMATIC, SIMULATOR = "person", "automatic", "simulator"
_FOLDERS = ("negative", "positive")
_COLUMNS = ["file", "source", "y", "x", "labelled_by"]


@dataclass(frozen=True)
class Patch:
    """`source` names the cell that it was cut from; `y` and `x` are its place in that image."""

    pixels: Array
    positive: bool
    source: str
    y: float = np.nan
    x: float = np.nan
    labelled_by: str = PERSON

    @property
    def name(self) -> str:
        return hashlib.sha256(self.pixels.tobytes()).hexdigest()[:16]


class Library:
    """A patch's folder gives its class, so that moving its file corrects it."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self._manifest = self.folder / "manifest.csv"
        self._version = self.folder / "library.json"
        try:
            newer = self._version.exists() and json.loads(self._version.read_text("utf-8-sig"))["format"] > FORMAT
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self._version} is damaged ({error}).") from error
        if newer:
            raise InputError(f"{self.folder} is a sample library of a newer format. Update napari-gametes.")

    def patches(self) -> list[Patch]:
        return [patch for _, patch in self._entries()]

    def add(self, patches: list[Patch], replacing: tuple[str, ...] = ()) -> bool:
        """Add patches, in place of all that came from the `replacing` cells. Returns whether that changed the library.

        A person's label is never overruled by an automatic one.
        """
        before = self._entries()
        kept = {patch.name: (path, patch) for path, patch in before if patch.source not in replacing}
        for patch in patches:
            if patch.labelled_by == PERSON or patch.name not in kept:
                path = self.folder / _FOLDERS[patch.positive] / f"{patch.name}.png"
                kept[patch.name] = path, patch
        changed = {(path, patch.labelled_by) for path, patch in before} != {
            (path, patch.labelled_by) for path, patch in kept.values()
        }
        if changed:
            self._become(list(kept.values()))
        return changed

    def remove_automatic(self) -> int:
        """Take out every patch that no person has reviewed. Returns how many."""
        entries = self._entries()
        kept = [entry for entry in entries if entry[1].labelled_by != AUTOMATIC]
        self._become(kept)
        return len(entries) - len(kept)

    def _become(self, entries: list[tuple[Path, Patch]]) -> None:
        """Each step leaves a library in which no unreviewed patch could pass for a person's."""
        before, after = self._entries(), {path for path, _ in entries}
        dropped = [entry for entry in before if entry[0] not in after]
        write_text(self._version, json.dumps({"format": FORMAT}))
        self._write_manifest(dropped + entries)
        for path, patch in entries:
            if not path.exists():
                with atomic(path) as temporary:
                    Image.fromarray(patch.pixels).save(temporary, "PNG")
        for path, _ in dropped:
            path.unlink()
        self._write_manifest(entries)

    def _write_manifest(self, entries: list[tuple[Path, Patch]]) -> None:
        rows = [
            (path.relative_to(self.folder).as_posix(), patch.source, patch.y, patch.x, patch.labelled_by)
            for path, patch in entries
        ]
        write_table(self._manifest, pd.DataFrame(rows, columns=_COLUMNS))

    def _entries(self) -> list[tuple[Path, Patch]]:
        listed: dict[str, dict[str, str]] = {}
        if self._manifest.exists():
            for row in read_table(self._manifest, _COLUMNS).to_dict("records"):
                listed[row["file"].replace("\\", "/").rsplit("/", 1)[-1].lower()] = row
        folders = class_folders(self.folder) if self.folder.exists() else {}
        entries = []
        for positive, name in enumerate(_FOLDERS):
            for path in folders.get(name, []):
                row = listed.get(path.name.lower(), {})
                y, x = (pd.to_numeric(row.get(axis, "").replace(",", "."), errors="coerce") for axis in "yx")
                labeller = row.get("labelled_by", "").lower() or PERSON
                entries.append(
                    (path, Patch(_read_patch(path), bool(positive), row.get("source") or path.name, y, x, labeller))
                )
        return entries


def _read_patch(path: Path) -> Array:
    grey = read_grey(path)
    if grey.shape == (PATCH, PATCH) and grey.min() >= 0 and 1 < grey.max() <= 255:
        return grey.astype(np.uint8)
    resized = cv2.resize(grey, (PATCH, PATCH), interpolation=cv2.INTER_AREA)
    return as_bytes(standardize(resized), PATCH_SD)
