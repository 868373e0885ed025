"""A live run kept as a folder: each analysed frame as a file of its own, so that a crash loses none before it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd
import tifffile
from pydantic import BaseModel

from napari_gametes.core.errors import InputError, WriteError
from napari_gametes.core.formats import DAMAGE, Format, json_object, validated
from napari_gametes.core.settings import SETTINGS_FORMAT
from napari_gametes.io.atomic import atomic, write_text
from napari_gametes.io.discovery import image_files
from napari_gametes.io.tables import csv_text, write_table
from napari_gametes.oocyte.analysis import OocyteAnalysis
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.track.control import Command
from napari_gametes.oocyte.track.frame import EVENTS, TrackedFrame
from napari_gametes.vision.arrays import Array

LOG = "recording.jsonl"
RECORDING_FORMAT: Format[list[dict[str, Any]]] = Format("recording", InputError)

_MODEL = "model-used.npz"
_OF_THE_RUN = {"target_clock", "tolerance"}  # what happened, and so not to be overruled


class Recorder:
    """Writes a recording into a folder, which must be new or empty, of a run with some analysis."""

    def __init__(self, folder: Path, analysis: OocyteAnalysis) -> None:
        self.check_is_free(folder)
        self._folder = folder
        self._events = folder / f"{EVENTS.name}.csv"
        of_files = set(OocyteSettings.names_in("files"))  # the frames are stored as they were analysed
        header = {
            "format": RECORDING_FORMAT.version,
            "settings_format": SETTINGS_FORMAT.version,
            "settings": analysis.settings.model_dump(exclude=of_files),
        }
        write_text(folder / LOG, json.dumps(header) + "\n")
        write_table(self._events, pd.DataFrame(columns=EVENTS.names))
        if not analysis.model.is_bundled:
            analysis.model.without_pictures().save(folder / _MODEL)

    @staticmethod
    def check_is_free(folder: Path) -> None:
        """Refuse a place that holds anything."""
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} is not empty. A recording needs a folder of its own.")

    def add(self, image: Array, result: TrackedFrame, line: str) -> None:
        """Keep one (height, width) or (height, width, 3) frame, with its result and that as a line of JSON."""
        _append(self._folder / LOG, line + "\n")
        with atomic(self._folder / _frame_name(result.frame)) as temporary:
            tifffile.imwrite(temporary, image, metadata=None)
        if result.events:
            _append(self._events, csv_text(pd.DataFrame(map(asdict, result.events), columns=EVENTS.names), False))


class _HeaderLine(BaseModel):
    settings_format: int
    settings: dict[str, Any]


class _FrameLine(BaseModel):
    """The entries of a frame's line that a replay needs."""

    frame: int
    time_s: float | None
    timestamp: str | None
    commands: list[dict[str, Any]]


@dataclass(frozen=True)
class Cue:
    """All that `Tracker.step` is told of a frame beside its pixels."""

    frame: int
    time_s: float | None
    timestamp: str | None = None
    commands: Sequence[Command] = ()


@dataclass(frozen=True)
class Recording:
    """What makes a recording give its events again.

    Attributes
    ----------
    settings : OocyteSettings
    model : Path or None
        The user's own, if one was in use.
    cues : list of Cue
        One for each frame that is there.
    """

    settings: OocyteSettings
    model: Path | None
    cues: list[Cue]

    @classmethod
    def in_folder(cls, folder: Path, given: OocyteSettings) -> Self | None:
        """Read a recording, if a path is one. The `given` settings win where they are not at their defaults."""
        log = folder / LOG
        if not log.is_file():
            return None
        try:
            first_line, *lines, _ = log.read_text("utf-8-sig").split("\n")  # a crash may have cut the last one off
            stored = list(map(json_object, [first_line, *lines]))
            stored = RECORDING_FORMAT.migrate(stored, stored[0]["format"], log)
            header = validated(_HeaderLine, stored[0])
            results = [validated(_FrameLine, line) for line in stored[1:]]
            recorded = SETTINGS_FORMAT.migrate(header.settings, header.settings_format, log)
            has_own_size = given.pixel_size is not None and not given.prefer_own_pixel_size
            cues = _cues(results, [path.name for path in image_files(folder)], ignores_pixel_size=has_own_size)
        except DAMAGE as error:
            raise InputError(f"{log} is damaged ({error}). Move it away to track the frames alone.") from error
        settings = OocyteSettings(**recorded | given.model_dump(exclude_defaults=True, exclude=_OF_THE_RUN))
        return cls(settings, folder / _MODEL if (folder / _MODEL).exists() else None, cues)


def _cues(results: list[_FrameLine], names: list[str], ignores_pixel_size: bool) -> list[Cue]:
    """Give a cue for each file. The commands of a frame that was deleted hold from the next."""
    unmatched = set(names)
    cues = []
    commands: list[Command] = []
    for result in results:
        for values in result.commands:
            if ignores_pixel_size:
                values.pop("pixel_size", None)
            commands.append(Command.checked(values))
        if (name := _frame_name(result.frame)) in unmatched:
            unmatched.remove(name)
            cues.append(Cue(result.frame, result.time_s, result.timestamp, commands))
            commands = []
    if unmatched:
        raise InputError(f"{min(unmatched)} is no frame of the recording that it lies in. Move it elsewhere.")
    return cues


def _frame_name(frame: int) -> str:
    return f"frame-{frame:08}.tif"


def _append(path: Path, text: str) -> None:
    try:
        with path.open("a", encoding="utf-8", newline="") as file:
            file.write(text)
    except OSError as error:
        raise WriteError(f"Cannot write {path}: {error.strerror}.") from error
