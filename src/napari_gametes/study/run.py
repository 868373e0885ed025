"""What made a folder's results."""

import json
import zlib
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

from napari_gametes import __version__
from napari_gametes.core.analysis import Analysis
from napari_gametes.core.columns import FILE, FRAME, Column, Table
from napari_gametes.core.settings import Group
from napari_gametes.io.discovery import Source
from napari_gametes.study.groups.sheet import Sheet

Command = Literal["analyze", "track"]

Stamp = tuple[int, ...]
"""A file's size and time, the time of its last change of any kind, and a checksum. Empty where there is no file."""

_RECIPE_LENGTH = 16  # hexadecimal digits
_CHECKED_BYTES = 2**14  # from the middle of a file

ERRORS = Table("errors", (FILE, Column("error", "text", "What went wrong with it")))
UNPLACED = Table(
    "unplaced_corrections",
    (
        FILE,
        FRAME,
        Column("y", "number", "The row at which the correction was made", "px"),
        Column("x", "number", "The column", "px"),
        Column("kind", "text", "As in corrections.jsonl"),
        Column("part", "text", "The part that it names, if any"),
        Column("value", "text", "What the person said"),
    ),
)


def stamp_of(path: Path) -> Stamp:
    """Note a file's state. A replacement may keep its size and time, and on Windows its time of change too."""
    checksum = 0
    try:
        status = path.stat()
        if path.is_file():
            with path.open("rb") as file:
                file.seek(max(0, status.st_size - _CHECKED_BYTES) // 2)
                checksum = zlib.crc32(file.read(_CHECKED_BYTES))
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, checksum


def same_size_and_time(first: Stamp, second: Stamp) -> bool:
    """Compare the parts of two stamps that copying a file can keep."""
    return bool(first) and first[:2] == second[:2]


@dataclass(frozen=True)
class Origin:
    """What found some cells. It stays with them, whichever release later opens or saves them.

    Attributes
    ----------
    release : str
        Of napari-gametes.
    weights : dict of str to str
        The name of each network that ran, by its job.
    recipe : str
        A hash of the model, the finder and the settings that bear on finding cells. Empty for release 0.1.0.
    """

    release: str
    weights: dict[str, str]
    recipe: str

    @classmethod
    def for_new_results(cls, analysis: Analysis) -> "Origin":
        """Name this release, and how an analysis finds cells."""
        model = analysis.model.fingerprint if analysis.model else None
        finder = analysis.finder.fingerprint if analysis.finder else None
        recipe = json.dumps([model, finder, analysis.settings.for_finding()], sort_keys=True)
        return cls(__version__, analysis.weights, sha256(recipe.encode()).hexdigest()[:_RECIPE_LENGTH])


@dataclass(frozen=True)
class Run:
    """One command on some files.

    Attributes
    ----------
    command : {"analyze", "track"}
        What was done.
    analysis : Analysis
        With its settings and model.
    sources : list of Source
        The input files.
    origin : Origin
        What found the cells.
    stamps : list of Stamp
        That of each source, when it was read.
    sheet : Sheet
        What puts its samples in groups. It bears on the tables and the report alone.
    """

    command: Command
    analysis: Analysis
    sources: list[Source]
    origin: Origin
    stamps: list[Stamp]
    sheet: Sheet = field(default_factory=Sheet)

    @classmethod
    def starting_now(cls, command: Command, analysis: Analysis, sources: list[Source]) -> "Run":
        """Describe a run of this release, on the files as they are."""
        stamps = [stamp_of(source.path) for source in sources]
        return cls(command, analysis, sources, Origin.for_new_results(analysis), stamps)

    @property
    def gamete(self) -> str:
        """Whose results these are."""
        return self.analysis.settings_type.gamete

    def settings_in_force(self) -> dict[str, Any]:
        """Give the settings that bear on this command's results."""
        groups: list[Group] = ["method", "main", "advanced", "files"]
        if self.command == "track":
            groups.append("tracking")
        settings = self.analysis.settings.in_force()
        return {name: getattr(settings, name) for name in settings.names_in(*groups)}
