"""A person's corrections, appended to a file as they are made and never rewritten."""

import json
import os
import time
from pathlib import Path
from typing import Any

from napari_gametes.core.corrections import Correction
from napari_gametes.core.errors import ResultsError, WriteError

FORMAT = 1
Entry = dict[str, Any]


class Journal:
    """Each line is one step on one file: some corrections, or the undoing of an earlier step.

    Steps are numbered by the microsecond, so that journals merge in order. Without a `path`, nothing is saved.
    """

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._entries = {(entry["step"], entry["file"]): entry for entry in (_read(path) if path else ())}
        self._by_file: dict[str, dict[int, list[Correction]]] = {}
        self._replay(self.entries())

    def of_file(self, file: str) -> dict[int, list[Correction]]:
        """The corrections that stand for each frame, oldest first."""
        return self._by_file.get(file, {})

    @property
    def corrections(self) -> list[Correction]:
        return [
            correction
            for frames in self._by_file.values()
            for corrections in frames.values()
            for correction in corrections
        ]

    def entries(self, of_file: str | None = None, renamed: str | None = None) -> list[Entry]:
        return [
            entry | {"file": renamed or file}
            for (_, file), entry in sorted(self._entries.items())
            if of_file in (None, file)
        ]

    def adopt(self, entries: list[Entry]) -> None:
        """Save the steps that are new to this journal."""
        new = {key: entry for entry in entries if (key := (entry["step"], entry["file"])) not in self._entries}
        if self._path:
            _write(self._path, list(new.values()))
        self._entries |= new
        files = {file for _, file in new}
        self._replay([entry for (_, file), entry in sorted(self._entries.items()) if file in files] if files else [])

    def step_for(self, corrections: list[Correction]) -> Entry:
        """A new step, for corrections to one file. They take the numbers from the step's own upward."""
        told = [
            {
                name: value
                for name, value in vars(each).items()
                if name not in ("file", "number") and value not in ((), "")
            }
            for each in corrections
        ]
        return self._new_step(corrections[0].file) | {"corrections": told}

    def undoing_step(self) -> Entry | None:
        """A new step that takes back the last one that stands."""
        standing = _standing(self.entries())
        return self._new_step(standing[-1]["file"]) | {"undo": standing[-1]["step"]} if standing else None

    def _new_step(self, file: str) -> Entry:
        taken = max((step + len(entry.get("corrections", ())) for (step, _), entry in self._entries.items()), default=0)
        return {"format": FORMAT, "step": max(time.time_ns() // 1000, taken + 1), "file": file}

    def _replay(self, entries: list[Entry]) -> None:
        self._by_file |= {entry["file"]: {} for entry in entries}
        for entry in _standing(entries):
            for number, values in enumerate(entry["corrections"], entry["step"]):
                shapes = {"box": tuple(values.get("box", ())), "outline": tuple(map(tuple, values.get("outline", ())))}
                correction = Correction(**values | shapes, file=entry["file"], number=number)
                self._by_file[correction.file].setdefault(correction.frame, []).append(correction)


def _standing(entries: list[Entry]) -> list[Entry]:
    undone = {(entry.get("undo"), entry["file"]) for entry in entries}
    return [entry for entry in entries if "corrections" in entry and (entry["step"], entry["file"]) not in undone]


def _read(path: Path) -> list[Entry]:
    entries = []
    for line in path.read_bytes().splitlines() if path.exists() else ():
        try:
            entry = json.loads(line)
        except ValueError:
            continue  # a crash cut this step short, so it never took effect
        if not isinstance(entry, dict) or entry.get("format") != FORMAT:
            raise ResultsError(f"{path} holds corrections that this release cannot read. Update napari-gametes.")
        entries.append(entry)
    return entries


def _write(path: Path, entries: list[Entry]) -> None:
    if not entries:
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            file.seek(max(0, file.tell() - 1))
            fresh_line = b"" if file.read(1) in (b"", b"\n") else b"\n"
            file.write(fresh_line + b"".join(json.dumps(entry).encode() + b"\n" for entry in entries))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise WriteError(
            f"The correction could not be saved in {path}: {error.strerror}. Put that right and make it again."
        ) from error
