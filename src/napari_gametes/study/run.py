"""What made a folder's results."""

from dataclasses import dataclass
from typing import Any, Literal

from napari_gametes import __version__
from napari_gametes.core.analysis import Analysis
from napari_gametes.core.columns import FILE, FRAME, Column, Table
from napari_gametes.core.settings import Group
from napari_gametes.io.discovery import Source

Command = Literal["analyze", "track"]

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


@dataclass(frozen=True)
class Origin:
    """What found some cells. It stays with them, whichever release later opens or saves them.

    Attributes
    ----------
    release : str
        Of napari-gametes.
    weights : dict of str to str
        The name of each network that ran, by its job.
    """

    release: str
    weights: dict[str, str]

    @classmethod
    def for_new_results(cls, analysis: Analysis) -> "Origin":
        """Name this release, and the networks that an analysis runs."""
        return cls(__version__, analysis.weights)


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
    """

    command: Command
    analysis: Analysis
    sources: list[Source]
    origin: Origin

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
