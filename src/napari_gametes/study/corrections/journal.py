"""A person's corrections, appended to a file as they are made and never rewritten."""

import json
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, FiniteFloat, PositiveInt, StrictInt

from napari_gametes.core.corrections import Correction, Kind
from napari_gametes.core.errors import WriteError
from napari_gametes.core.formats import DAMAGE, json_object, validated
from napari_gametes.study.frame_metadata import provisional_hash
from napari_gametes.study.migrations import JOURNAL_FORMAT

_SAID_BY_THE_STEP = ("file", "frame")


@dataclass(frozen=True)
class Step:
    """One line of a journal: what one action did to one picture.

    Attributes
    ----------
    number : int
        The action's: the microsecond at which it was made, so that journals merge in order.
    picture : str
        The picture's identity.
    corrections : tuple of Correction
        Without a file or a frame, since any file may hold that picture.
    undo : int or None
        Instead of corrections, the number of an earlier step that is taken back.
    file, frame
        Where the picture was at the time. They are for people to read, and decide nothing.
    """

    number: int
    picture: str
    corrections: tuple[Correction, ...] = ()
    undo: int | None = None
    file: str = field(default="", compare=False)
    frame: int = field(default=0, compare=False)

    @property
    def last_number(self) -> int:
        """The highest number that it or its corrections have."""
        return max([self.number, *(correction.number for correction in self.corrections)])

    def corrections_in(self, file: str, frame: int) -> list[Correction]:
        """Give its corrections as those of a frame that holds its picture."""
        return [replace(correction, file=file, frame=frame) for correction in self.corrections]


def in_order(steps: Iterable[Step]) -> list[Step]:
    """Sort steps, oldest first, and drop repeated ones."""
    return sorted(dict.fromkeys(steps), key=lambda step: step.number)


class Journal:
    """The steps in one file.

    Parameters
    ----------
    path : Path
        The file, which need not exist yet.

    Attributes
    ----------
    steps : list of Step
        In the order in which they were read or written. The list only grows.
    step_counts : Counter of str
        How many of them are about each image.
    damaged_lines : list of int
        The lines that could not be read, counted from 1.
    last_number : int
        The highest number in it.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.steps: list[Step] = []
        self.step_counts: Counter[str] = Counter()
        self.damaged_lines: list[int] = []
        self.last_number = 0
        self._known: set[Step] = set()
        self._size = 0
        self.refresh()

    def refresh(self) -> None:
        """Read what another window or run has written since."""
        if self.path.exists() and self.path.stat().st_size != self._size:
            contents = self.path.read_bytes()
            self._size = len(contents)
            steps, self.damaged_lines = _parse(contents, self.path)
            self._take(self.lacking(steps))

    def lacking(self, steps: Iterable[Step]) -> list[Step]:
        """List those of the steps that it does not hold."""
        return [step for step in dict.fromkeys(steps) if step not in self._known]

    def adopt(self, steps: Iterable[Step]) -> None:
        """Save the steps that are new to it. The caller holds the lock, and has refreshed it since taking that."""
        new = self.lacking(steps)
        if new:
            self._size = _append(self.path, new)
            self._take(new)

    def _take(self, steps: list[Step]) -> None:
        for step in steps:
            self._known.add(step)
            self.steps.append(step)
            self.step_counts[step.picture] += 1
            self.last_number = max(self.last_number, step.last_number)


class _StoredCorrection(BaseModel):
    """What a line may say of a correction. Anything else is damage."""

    kind: Kind
    number: int
    y: FiniteFloat
    x: FiniteFloat
    part: str = ""
    value: str = ""
    box: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat] | tuple[()] = ()
    outline: tuple[tuple[FiniteFloat, FiniteFloat], ...] = ()
    label: int = 0
    other: tuple[int, FiniteFloat, FiniteFloat] | tuple[()] = ()


class _AnyLine(BaseModel):
    """What a line of any version has, and its migration relies on."""

    format: PositiveInt
    step: StrictInt
    corrections: list[dict[str, Any]] = []


class _StoredStep(BaseModel):
    """What a line may say. Only those of version 1 have no `picture`, and only their undoing has no `frame`."""

    step: int
    picture: str = ""
    file: str
    frame: int | Literal["any"]
    corrections: list[_StoredCorrection] = []
    undo: int | None = None


def _parse(contents: bytes, path: Path) -> tuple[list[Step], list[int]]:
    """Give a file's steps, and the numbers of its damaged lines."""
    steps = []
    damaged_lines = []
    frames_of_step: dict[tuple[int | None, str], list[int]] = {}
    for line_number, line in enumerate(contents.splitlines(), start=1):
        if not line.strip():
            continue
        try:
            stored_steps = _stored_steps(line, path)
        except DAMAGE:
            damaged_lines.append(line_number)
            continue
        for stored in stored_steps:
            if stored.frame == "any":
                frames = frames_of_step.get((stored.undo, stored.file), [])
            else:
                frames = [stored.frame]
                frames_of_step.setdefault((stored.step, stored.file), []).append(stored.frame)
            steps += [_as_step(stored, frame) for frame in frames]
    return steps, damaged_lines


def _stored_steps(line: bytes, path: Path) -> list[_StoredStep]:
    """Read one line. One of version 1 may be about several frames, and so give several steps."""
    stored = json_object(line)
    version = validated(_AnyLine, stored).format
    if not (stored.get("corrections") or stored.get("undo")):
        raise ValueError("the line says nothing")
    return [validated(_StoredStep, step) for step in JOURNAL_FORMAT.migrate([stored], version, path)]


def _as_step(stored: _StoredStep, frame: int) -> Step:
    corrections = tuple(Correction(file="", frame=0, **dict(each)) for each in stored.corrections)
    picture = stored.picture or provisional_hash(stored.file, frame)
    return Step(stored.step, picture, corrections, stored.undo, stored.file, frame)


def _as_line(step: Step) -> bytes:
    stored: dict[str, Any] = {
        "format": JOURNAL_FORMAT.version,
        "step": step.number,
        "picture": step.picture,
        "file": step.file,
        "frame": step.frame,
    }
    if step.undo is None:
        stored["corrections"] = list(map(_as_stored, step.corrections))
    else:
        stored["undo"] = step.undo
    return json.dumps(stored).encode() + b"\n"


def _as_stored(correction: Correction) -> dict[str, Any]:
    """Leave out what is empty, and what the step says already."""
    values = asdict(correction)
    return {name: value for name, value in values.items() if name not in _SAID_BY_THE_STEP and value not in ((), "")}


def _append(path: Path, steps: list[Step]) -> int:
    """Write steps through to the disk, and give the file's new size."""
    lines = b"".join(map(_as_line, steps))
    try:
        with path.open("a+b") as file:
            file.seek(max(0, file.tell() - 1))
            ends_mid_line = file.read(1) not in (b"", b"\n")
            file.write(b"\n" + lines if ends_mid_line else lines)
            file.flush()
            os.fsync(file.fileno())
            return file.tell()
    except OSError as error:
        raise not_saved(path, error) from error


def not_saved(path: Path, error: OSError) -> WriteError:
    """Make the error for a correction that could not be written."""
    cause = error.strerror or "another program keeps it locked"
    return WriteError(f"The correction could not be saved in {path}: {cause}. Put that right and make it again.")
