"""A run: the workflow, the inputs and the release that made a folder's results."""

from __future__ import annotations

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from napari_gametes import __version__
from napari_gametes.core.analysis import Analysis
from napari_gametes.core.columns import FILE, FRAME, Column, Table
from napari_gametes.core.settings import Group
from napari_gametes.io.discovery import Source, image_files
from napari_gametes.study.groups.sheet import Sheet

if TYPE_CHECKING:
    from napari_gametes.study.workflow import Workflow

Command = Literal["analyze", "track"]

Stamp = tuple[int, ...]
"""A file's size, modification time, change time (ctime) and a checksum. Empty if the file does not exist."""

_RECIPE_LENGTH = 16  # hexadecimal digits
_CHECKED_BYTES = 2**14  # from the middle of a file

ERRORS = Table("errors", (FILE, Column("error", "text", "The error message")))
UNPLACED = Table(
    "unplaced_corrections",
    (
        FILE,
        FRAME,
        Column("y", "number", "The row at which the correction was made", "px"),
        Column("x", "number", "The column", "px"),
        Column("kind", "text", "As in corrections.jsonl"),
        Column("part", "text", "The part that it names, if any"),
        Column("value", "text", "The label, class or tag that the user gave"),
    ),
)


def stamp_of(path: Path) -> Stamp:
    """Return the `Stamp` of a file, or a combined one for all the frames in a folder.

    The checksum detects a replacement that keeps the size and modification time, and on Windows the change time too.
    """
    try:
        if path.is_dir():
            frames = {frame.name: stamp_of(frame) for frame in image_files(path)}
            sizes, times, change_times, checksums = zip(*filter(None, frames.values()), strict=True)
            return sum(sizes), max(times), max(change_times), zlib.crc32(ascii([list(frames), checksums]).encode())
        checksum = 0
        status = path.stat()
        if path.is_file():
            with path.open("rb") as file:
                file.seek(max(0, status.st_size - _CHECKED_BYTES) // 2)
                checksum = zlib.crc32(file.read(_CHECKED_BYTES))
    except (OSError, ValueError):  # the second is for a folder that is empty or cannot be listed
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, checksum


def same_size_and_time(first: Stamp, second: Stamp) -> bool:
    """Compare the size and modification time of two stamps."""
    return bool(first) and first[:2] == second[:2]


def without_change_time(stamp: Stamp) -> Stamp:
    """Return the parts of a stamp that moving or renaming a file keeps."""
    return (*stamp[:2], *stamp[3:])


@dataclass(frozen=True)
class Origin:
    """The software that found some cells. It is kept when a later release opens or saves them.

    Attributes
    ----------
    release : str
        The version of napari-gametes.
    weights : dict of str to str
        The name of each network that ran, by its job.
    recipe : str
        A hash of the model, the finder and the settings that affect finding cells. Empty for release 0.1.0.
    """

    release: str
    weights: dict[str, str]
    recipe: str

    @classmethod
    def for_new_results(cls, analysis: Analysis, settings: dict[str, Any]) -> Origin:
        """Return the origin of this release's results, given the values of the settings that records depend on."""
        model = analysis.model.fingerprint if analysis.model else None
        finder = analysis.finder.fingerprint if analysis.finder else None
        recipe = json.dumps([model, finder, settings], sort_keys=True)
        return cls(__version__, analysis.weights, sha256(recipe.encode()).hexdigest()[:_RECIPE_LENGTH])


@dataclass(frozen=True)
class Run:
    """One workflow applied to some files.

    Attributes
    ----------
    workflow : Workflow
        With its settings, model and finder.
    sources : list of Source
        The input files.
    origin : Origin
        The software that found the cells.
    stamps : list of Stamp
        The stamp of each source when it was read.
    sheet : Sheet
        The sample sheet. It affects only the tables and the report.
    notes : sequence of str
        Notes on decisions that were made without asking the user.
    """

    workflow: Workflow[Any]
    sources: list[Source]
    origin: Origin
    stamps: list[Stamp]
    sheet: Sheet = field(default_factory=Sheet)
    notes: Sequence[str] = ()

    @classmethod
    def starting_now(cls, workflow: Workflow[Any], sources: list[Source]) -> Run:
        """Return a run of this release on the files in their current state."""
        return cls(workflow, sources, workflow.origin, [stamp_of(source.path) for source in sources])

    @property
    def analysis(self) -> Analysis:
        """The workflow's settings, model and finder."""
        return self.workflow.analysis

    @property
    def command(self) -> Command:
        """The command that runs this workflow."""
        return self.workflow.command

    @property
    def is_video(self) -> bool:
        """Whether each input is one video."""
        return self.workflow.is_for_videos

    @property
    def gamete(self) -> str:
        """The name of the gamete."""
        return self.analysis.settings_type.gamete

    def effective_settings(self) -> dict[str, Any]:
        """Return the settings that affect this command's results."""
        groups: list[Group] = ["method", "main", "advanced", "files"]
        if self.is_video:
            groups += ["tracking", "timing"]
        settings = self.analysis.settings.effective()
        return {name: getattr(settings, name) for name in settings.names_in(*groups)}
