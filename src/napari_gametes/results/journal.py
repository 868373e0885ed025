"""A person's corrections, appended to a file as they are made and never rewritten."""

import json
import os
import time
from collections import defaultdict
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from napari_gametes.corrections import Correction
from napari_gametes.errors import ResultsError, WriteError

FORMAT = 1
Entry = dict[str, Any]
Place = tuple[str, int]


class Journal:
    """Each line is one step: some corrections, or the undoing of an earlier step. All `paths` get every new step."""

    def __init__(self, *paths: Path) -> None:
        self.paths = list(paths)
        self._entries = {entry["step"]: entry for path in paths for entry in _read(path)}
        self._replay()

    def at(self, file: str, frame: int) -> list[Correction]:
        """The corrections that stand for one picture, oldest first."""
        return self._by_file.get(file, {}).get(frame, [])

    def of_file(self, file: str) -> dict[int, list[Correction]]:
        return self._by_file.get(file, {})

    @property
    def corrections(self) -> list[Correction]:
        return [correction for frames in self._by_file.values() for corrections in frames.values() for correction in corrections]

    def record(self, corrections: list[Correction]) -> None:
        step = self._next_step()
        numbered = [asdict(replace(correction, number=step + index)) for index, correction in enumerate(corrections)]
        self._append({"format": FORMAT, "step": step, "corrections": [{k: v for k, v in c.items() if v not in ((), "")} for c in numbered]})

    def undo(self) -> set[Place]:
        """Take back the last step that stands. Returns the pictures that it touched."""
        if not self._standing:
            return set()
        last = self._standing[-1]
        self._append({"format": FORMAT, "step": self._next_step(), "undo": last["step"]})
        return {(correction["file"], correction["frame"]) for correction in last["corrections"]}

    def also_keep_in(self, path: Path) -> set[Place]:
        """Merge with another journal file, and write to it from now on. Returns the pictures that it adds corrections to."""
        theirs = {entry["step"]: entry for entry in _read(path)}
        _write(path, [entry for step, entry in self._entries.items() if step not in theirs])
        before = set(self.corrections)
        self._entries |= theirs
        self.paths = list(dict.fromkeys([*self.paths, path]))
        self._replay()
        return {(correction.file, correction.frame) for correction in before ^ set(self.corrections)}

    def _next_step(self) -> int:
        """Microseconds since 1970, so that journals merge in order. A step's corrections take the numbers after it."""
        last = max(self._entries, default=0)
        return max(time.time_ns() // 1000, last + len(self._entries.get(last, {}).get("corrections", ())) + 1)

    def _append(self, entry: Entry) -> None:
        for path in reversed(self.paths):
            _write(path, [entry])
        self._entries[entry["step"]] = entry
        self._replay()

    def _replay(self) -> None:
        undone = {entry.get("undo") for entry in self._entries.values()}
        self._standing = [entry for step, entry in sorted(self._entries.items()) if "corrections" in entry and step not in undone]
        self._by_file: dict[str, dict[int, list[Correction]]] = defaultdict(dict)
        for entry in self._standing:
            for values in entry["corrections"]:
                shapes = {"box": tuple(values.get("box", ())), "outline": tuple(map(tuple, values.get("outline", ())))}
                self._by_file[values["file"]].setdefault(values["frame"], []).append(Correction(**values | shapes))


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
        raise WriteError(f"The correction could not be saved in {path}: {error.strerror}. Put that right and make it again.") from error
