"""An input of a run whose cells are on disk, not in memory."""

from dataclasses import dataclass
from typing import Any

from napari_gametes.core.corrections import FileCorrections
from napari_gametes.io.discovery import Source
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.sample import AnalysedFile


@dataclass(frozen=True)
class StoredFile:
    """One input, whose cells are kept in a results folder. It is small, and is sent to workers.

    Attributes
    ----------
    folder : ResultsFolder
        Where its record lies.
    cells_type : type
        The gamete's cells.
    source : Source
        The input.
    corrections : FileCorrections
        What a person said about it.
    pixel_sizes : set of float or None
        Those that it states for its frames, in µm.
    """

    folder: ResultsFolder
    cells_type: Any
    source: Source
    corrections: FileCorrections
    pixel_sizes: set[float | None]

    def load(self) -> AnalysedFile:
        """Read its cells."""
        record = self.folder.read_record(self.source.name, self.cells_type)
        return AnalysedFile(self.source.name, record, self.corrections)
