"""An append-only file of the user's corrections."""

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
from napari_gametes.core.formats import DAMAGED_FILE_ERRORS, json_object, validated
from napari_gametes.study.frame_metadata import provisional_hash
from napari_gametes.study.migrations import JOURNAL_FORMAT

_STORED_IN_THE_STEP = ("file", "frame")


@dataclass(frozen=True)
class Step:
    """One line of a journal: the effect of one action on one image.

    Attributes
    ----------
    number : int
        The time of the action in microseconds, so that journals can be merged in order.
    content_hash : str
        The image's hash.
    corrections : tuple of Correction
        They have no file or frame, because any file may hold the image.
    undo : int or None
        The number of an earlier step that this one undoes. Such a step has no corrections.
    file, frame
        Where the image was at the time. They are for information only.
    """

    number: int
    content_hash: str
    corrections: tuple[Correction, ...] = ()
    undo: int | None = None
    file: str = field(default="", compare=False)
    frame: int = field(default=0, compare=False)

    @property
    def last_number(self) -> int:
        """The highest number of the step and its corrections."""
        return max([self.number, *(correction.number for correction in self.corrections)])

    def corrections_in(self, file: str, frame: int) -> list[Correction]:
        """Return the step's corrections, assigned to a frame that holds its image."""
        return [replace(correction, file=file, frame=frame) for correction in self.corrections]


def sorted_steps(steps: Iterable[Step]) -> list[Step]:
    """Return the distinct steps, oldest first."""
    return sorted(dict.fromkeys(steps), key=lambda step: step.number)


class Journal:
    """The steps in one file, which need not exist yet.

    Attributes
    ----------
    steps : list of Step
        In the order in which they were read or written. The list only grows.
    step_counts : Counter of str
        The number of steps for each content hash.
    damaged_lines : list of int
        The lines that could not be read, counted from 1.
    last_number : int
        The highest number of any step or correction.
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
        """Read any steps that another window or run has appended."""
        if self.path.exists() and self.path.stat().st_size != self._size:
            contents = self.path.read_bytes()
            self._size = len(contents)
            steps, self.damaged_lines = _parse(contents, self.path)
            self._remember(self._unknown(steps))

    def _unknown(self, steps: Iterable[Step]) -> list[Step]:
        """Return the steps that are not in the journal."""
        return [step for step in dict.fromkeys(steps) if step not in self._known]

    def append_new(self, steps: Iterable[Step]) -> None:
        """Append the steps that are not in the journal. The caller must take the lock, and then `refresh`."""
        new = self._unknown(steps)
        if new:
            self._size = _append(self.path, new)
            self._remember(new)

    def _remember(self, steps: list[Step]) -> None:
        for step in steps:
            self._known.add(step)
            self.steps.append(step)
            self.step_counts[step.content_hash] += 1
            self.last_number = max(self.last_number, step.last_number)


class _StoredCorrection(BaseModel):
    """The schema of a correction. A line that does not match it is damaged."""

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
    """The entries that a line of any version has, and that its migration relies on."""

    format: PositiveInt
    step: StrictInt
    corrections: list[dict[str, Any]] = []


class _StoredStep(BaseModel):
    """The schema of a line. `picture` is the content hash.

    Lines of version 1 have no `picture`, and their undo steps have the `frame` "any".
    """

    step: int
    picture: str = ""
    file: str
    frame: int | Literal["any"]
    corrections: list[_StoredCorrection] = []
    undo: int | None = None


def _parse(contents: bytes, path: Path) -> tuple[list[Step], list[int]]:
    """Return a file's steps, and the numbers of its damaged lines."""
    steps = []
    damaged_lines = []
    frames_of_step: dict[tuple[int | None, str], list[int]] = {}
    for line_number, line in enumerate(contents.splitlines(), start=1):
        if not line.strip():
            continue
        try:
            stored_steps = _stored_steps(line, path)
        except DAMAGED_FILE_ERRORS:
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
    """Parse one line. A line of version 1 may cover several frames, and then becomes several steps."""
    stored = json_object(line)
    version = validated(_AnyLine, stored).format
    if not (stored.get("corrections") or stored.get("undo")):
        raise ValueError("the line has neither corrections nor an undo")
    return [validated(_StoredStep, step) for step in JOURNAL_FORMAT.migrate([stored], version, path)]


def _as_step(stored: _StoredStep, frame: int) -> Step:
    corrections = tuple(Correction(file="", frame=0, **dict(each)) for each in stored.corrections)
    content_hash = stored.picture or provisional_hash(stored.file, frame)
    return Step(stored.step, content_hash, corrections, stored.undo, stored.file, frame)


def _as_line(step: Step) -> bytes:
    stored: dict[str, Any] = {
        "format": JOURNAL_FORMAT.version,
        "step": step.number,
        "picture": step.content_hash,
        "file": step.file,
        "frame": step.frame,
    }
    if step.undo is None:
        stored["corrections"] = list(map(_as_stored, step.corrections))
    else:
        stored["undo"] = step.undo
    return json.dumps(stored).encode() + b"\n"


def _as_stored(correction: Correction) -> dict[str, Any]:
    """Return a correction's fields, without empty ones and those that its step stores."""
    values = asdict(correction)
    return {name: value for name, value in values.items() if name not in _STORED_IN_THE_STEP and value not in ((), "")}


def _append(path: Path, steps: list[Step]) -> int:
    """Append steps and flush them to the disk. Return the file's new size."""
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
        raise save_error(path, error) from error


def save_error(path: Path, error: OSError) -> WriteError:
    """Return the error to raise when a correction cannot be written."""
    cause = error.strerror or "another program keeps it locked"
    return WriteError(f"The correction could not be saved in {path}: {cause}. Fix that and repeat it.")
