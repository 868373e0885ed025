"""Record a live run in a folder, and read it back. Each frame is a file of its own, so a crash loses no earlier one."""

import json
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import pandas as pd
import tifffile
from pydantic import BaseModel

from napari_gametes.core.columns import Row, Table
from napari_gametes.core.errors import InputError, WriteError
from napari_gametes.core.formats import DAMAGED_FILE_ERRORS, Format, json_object, validated
from napari_gametes.core.settings import SETTINGS_FORMAT, Settings
from napari_gametes.io.atomic import atomic, write_text
from napari_gametes.io.discovery import image_files
from napari_gametes.io.tables import csv_text, write_table
from napari_gametes.vision.arrays import Array

RECORDING_LOG = "recording.jsonl"


def _count_frames(lines: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Migrate version 1 to 2. Version 1 confirmed events after a number of frames, whatever their times."""
    return [lines[0] | {"counts_frames": True}, *lines[1:]]


RECORDING_FORMAT: Format[list[dict[str, Any]]] = Format("recording", InputError, (_count_frames,))

_MODEL = "model-used.npz"

SettingsType = TypeVar("SettingsType", bound=Settings)
CommandParser = Callable[[dict[str, Any]], Any]


class Recorder:
    """Writes a run with some settings into a new or empty folder. `event_table` declares its table of events.

    Attributes
    ----------
    model_path : Path
        Where the caller should save the model, if the run uses one that is not bundled.
    """

    def __init__(self, folder: Path, settings: Settings, event_table: Table) -> None:
        self.check_is_empty(folder)
        self.model_path = folder / _MODEL
        self._folder = folder
        self._events_path = folder / f"{event_table.name}.csv"
        self._event_columns = event_table.names
        file_settings = set(settings.names_in("files"))  # left out, since frames are stored as they were analysed
        header = {
            "format": RECORDING_FORMAT.version,
            "settings_format": SETTINGS_FORMAT.version,
            "settings": settings.model_dump(exclude=file_settings),
        }
        write_text(folder / RECORDING_LOG, json.dumps(header) + "\n")
        write_table(self._events_path, pd.DataFrame(columns=self._event_columns))

    @staticmethod
    def check_is_empty(folder: Path) -> None:
        """Raise an `InputError` unless the path is unused or an empty folder."""
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} is not empty. A recording needs a folder of its own.")

    def add(self, frame: int, image: Array, result_line: str, events: Sequence[Row] = ()) -> None:
        """Store one (height, width) or (height, width, 3) image, its result as a line of JSON, and its events."""
        _append(self._folder / RECORDING_LOG, result_line + "\n")
        with atomic(self._folder / _frame_name(frame)) as temporary:
            tifffile.imwrite(temporary, image, metadata=None)
        if events:
            _append(self._events_path, csv_text(pd.DataFrame(events, columns=self._event_columns), False))


class _HeaderLine(BaseModel):
    settings_format: int
    settings: dict[str, Any]
    counts_frames: bool = False


class _FrameLine(BaseModel):
    """The entries of a frame's line that are needed to track it again."""

    frame: int
    time_s: float | None
    timestamp: str | None
    commands: list[dict[str, Any]]


@dataclass(frozen=True)
class FrameInfo:
    """A recorded frame's number, its times, and the commands that took effect at it."""

    frame: int
    time_s: float | None
    timestamp: str | None = None
    commands: Sequence[Any] = ()


@dataclass(frozen=True)
class Recording(Generic[SettingsType]):
    """Everything besides the images that is needed to reproduce a recorded run.

    Attributes
    ----------
    settings : Settings
    model : Path or None
        The user's own model, if the run used one.
    frames : list of FrameInfo
        One for each frame file that still exists.
    counts_frames : bool
        Whether its events were confirmed as if the frames came at the usual rate.
    """

    settings: SettingsType
    model: Path | None
    frames: list[FrameInfo]
    counts_frames: bool

    @classmethod
    def in_folder(
        cls,
        folder: Path,
        given: SettingsType,
        parse_command: CommandParser,
        fixed_settings: Set[str],
    ) -> Self | None:
        """Read the recording in a folder, or return None if the path is not a recording.

        The `given` settings override the recorded ones where they differ from their defaults. The `fixed_settings`
        are an exception, because they are part of what happened. `parse_command` validates each recorded command.
        """
        log = folder / RECORDING_LOG
        if not log.is_file():
            return None
        try:
            first_line, *lines, _ = log.read_text("utf-8-sig").split("\n")  # a crash may have truncated the last line
            stored = list(map(json_object, [first_line, *lines]))
            stored = RECORDING_FORMAT.migrate(stored, stored[0]["format"], log)
            header = validated(_HeaderLine, stored[0])
            results = [validated(_FrameLine, line) for line in stored[1:]]
            recorded = SETTINGS_FORMAT.migrate(header.settings, header.settings_format, log)
            ignore_pixel_size = given.pixel_size is not None and not given.prefer_own_pixel_size
            cues = _match_files(results, [path.name for path in image_files(folder)], parse_command, ignore_pixel_size)
        except DAMAGED_FILE_ERRORS as error:
            raise InputError(f"{log} is damaged ({error}). Move it away to track the frames without it.") from error
        settings = type(given)(**recorded | given.model_dump(exclude_defaults=True, exclude=set(fixed_settings)))
        return cls(settings, folder / _MODEL if (folder / _MODEL).exists() else None, cues, header.counts_frames)


def _match_files(
    results: list[_FrameLine], names: list[str], parse_command: CommandParser, ignore_pixel_size: bool
) -> list[FrameInfo]:
    """Match each frame file with its line of the log. The commands of a deleted frame move to the next one."""
    unmatched = set(names)
    cues = []
    commands = []
    for result in results:
        for values in result.commands:
            if ignore_pixel_size:
                values.pop("pixel_size", None)
            commands.append(parse_command(values))
        if (name := _frame_name(result.frame)) in unmatched:
            unmatched.remove(name)
            cues.append(FrameInfo(result.frame, result.time_s, result.timestamp, commands))
            commands = []
    if unmatched:
        raise InputError(
            f"{min(unmatched)} is in a recording's folder, but is not one of its frames. Move it elsewhere."
        )
    return cues


def _frame_name(frame: int) -> str:
    return f"frame-{frame:08}.tif"


def _append(path: Path, text: str) -> None:
    try:
        with path.open("a", encoding="utf-8", newline="") as file:
            file.write(text)
    except OSError as error:
        raise WriteError(f"Cannot write {path}: {error.strerror}.") from error
