"""A person's corrections, appended to a file as they are made and never rewritten."""

import json
import os
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from napari_gametes.core.corrections import Correction
from napari_gametes.core.errors import ResultsError, WriteError
from napari_gametes.study.migrations import JOURNAL_FORMAT

Step = dict[str, Any]
"""One line of a journal: its `step` number, its `file`, and either `corrections` or the `undo` of an earlier step."""


class Journal:
    """The steps of a review. They are numbered by the microsecond, so that journals merge in order.

    Parameters
    ----------
    path : Path or None
        Its file, which need not exist yet. Without one, nothing is saved.
    """

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._steps = {(step["step"], step["file"]): step for step in (_read(path) if path else ())}
        self._by_file: dict[str, dict[int, list[Correction]]] = {}
        self._replay(self.steps())

    def of_file(self, file: str) -> dict[int, list[Correction]]:
        """Give the corrections to each frame of a file that were not undone, oldest first."""
        return self._by_file.get(file, {})

    @property
    def corrections(self) -> list[Correction]:
        """All that were not undone."""
        return [correction for frames in self._by_file.values() for own in frames.values() for correction in own]

    def steps(self, of_file: str | None = None, renamed: str | None = None) -> list[Step]:
        """List the steps in order: all or those of one file, and if need be under another file name."""
        return [
            step | {"file": renamed or file}
            for (_, file), step in sorted(self._steps.items())
            if of_file in (None, file)
        ]

    def adopt(self, steps: list[Step]) -> None:
        """Save the steps that are new to this journal."""
        keyed = {(step["step"], step["file"]): step for step in steps}
        new = {key: step for key, step in keyed.items() if key not in self._steps}
        if not new:
            return
        if self._path:
            _append(self._path, list(new.values()))
        self._steps |= new
        files = {file for _, file in new}
        self._replay([step for step in self.steps() if step["file"] in files])

    def step_for(self, corrections: list[Correction]) -> Step:
        """Make a new step from corrections to one file. They take the numbers from the step's own upward."""
        return self._new_step(corrections[0].file) | {"corrections": list(map(_as_stored, corrections))}

    def undoing_step(self) -> Step | None:
        """Make a new step that takes back the last one in effect."""
        in_effect = _in_effect(self.steps())
        if not in_effect:
            return None
        return self._new_step(in_effect[-1]["file"]) | {"undo": in_effect[-1]["step"]}

    def _new_step(self, file: str) -> Step:
        taken = max((step["step"] + len(step.get("corrections", ())) for step in self._steps.values()), default=0)
        return {"step": max(time.time_ns() // 1000, taken + 1), "file": file}

    def _replay(self, steps: list[Step]) -> None:
        self._by_file |= {step["file"]: {} for step in steps}
        for step in _in_effect(steps):
            for number, stored in enumerate(step["corrections"], start=step["step"]):
                correction = _from_stored(stored, step["file"], number)
                self._by_file[correction.file].setdefault(correction.frame, []).append(correction)


def _in_effect(steps: list[Step]) -> list[Step]:
    undone = {(step.get("undo"), step["file"]) for step in steps}
    return [step for step in steps if "corrections" in step and (step["step"], step["file"]) not in undone]


def _as_stored(correction: Correction) -> dict[str, Any]:
    """Leave out what is empty, and what the step says already."""
    values = asdict(correction)
    return {name: value for name, value in values.items() if name not in ("file", "number") and value not in ((), "")}


def _from_stored(stored: dict[str, Any], file: str, number: int) -> Correction:
    tuples: dict[str, Any] = {
        "box": tuple(stored.get("box", ())),
        "outline": tuple(map(tuple, stored.get("outline", ()))),
    }
    return Correction(**stored | tuples, file=file, number=number)


def _read(path: Path) -> list[Step]:
    steps = []
    for line in path.read_bytes().splitlines() if path.exists() else ():
        try:
            step = json.loads(line)
        except ValueError:
            continue  # a crash cut this step short, so it never took effect
        if not isinstance(step, dict):
            raise ResultsError(f"{path} holds a line that is no correction.")
        steps.append(JOURNAL_FORMAT.migrate(step, step.pop("format", None), path))
    return steps


def _append(path: Path, steps: list[Step]) -> None:
    lines = b"".join(json.dumps({"format": JOURNAL_FORMAT.version} | step).encode() + b"\n" for step in steps)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            file.seek(max(0, file.tell() - 1))
            ends_mid_line = file.read(1) not in (b"", b"\n")
            file.write(b"\n" + lines if ends_mid_line else lines)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise WriteError(
            f"The correction could not be saved in {path}: {error.strerror}. Put that right and make it again."
        ) from error
