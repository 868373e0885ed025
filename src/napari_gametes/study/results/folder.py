"""The layout of a results folder."""

from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.columns import Table
from napari_gametes.core.errors import ResultsError, SettingsError
from napari_gametes.io.discovery import RUN_FILE
from napari_gametes.io.read_table import read_table
from napari_gametes.study.corrections.journal import Journal
from napari_gametes.study.groups.sheet import Sheet
from napari_gametes.study.results.run import ERRORS, Run
from napari_gametes.study.results.run_file import StoredRun
from napari_gametes.study.workflow import Workflows

_KEPT_NAME_LENGTH = 40  # characters kept of a sample's or a long file's name; at 4 bytes each they always fit
_HASH_LENGTH = 8
_MAX_NAME_BYTES = 255  # of one file or folder, on the usual file systems


@dataclass(frozen=True)
class ResultsFolder:
    """A folder of results, which need not exist yet.

    Attributes
    ----------
    path : Path
        Absolute.
    known_state : str
        The `StoredRun.state` in which a review opened it or last saved it.
    """

    path: Path
    known_state: str = field(default="", compare=False)

    @property
    def report(self) -> Path:
        """The path of the report."""
        return self.path / "report.html"

    @property
    def model(self) -> Path:
        """The copy of the model that scored the results."""
        return self.path / "model-used.npz"

    @property
    def finder(self) -> Path:
        """The copy of the taught finder that found the cells."""
        return self.path / "finder-used.npz"

    @property
    def samples(self) -> Path:
        """The table with one row for each sample."""
        return self.path / "samples.csv"

    @property
    def workbook(self) -> Path:
        """The Excel workbook with all the tables."""
        return self.path / "tables.xlsx"

    @property
    def sheet(self) -> Path:
        """The copy of the sample sheet."""
        return self.path / "sheet-used.csv"

    def stored_sheet(self) -> Sheet:
        """Read the copy of the sample sheet, or return an empty sheet if there is none."""
        is_ours = self.sheet.exists() and (self.path / RUN_FILE).exists()
        if is_ours and self.sheet in self.stored_run().manifest.written:
            return Sheet.read(self.sheet)
        return Sheet()

    def table(self, table: Table) -> Path:
        """Return the path of a table."""
        return self.path / f"{table.name}.csv"

    def record(self, file: str, suffix: str) -> Path:
        """Return the path of one input's record."""
        return self.path / "cells" / named_after(file, suffix)

    def mask(self, file: str) -> Path:
        """Return the path of one input's label images."""
        return self.path / "masks" / named_after(file, ".tif")

    def parts(self, file: str) -> Path:
        """Return the path of one input's label images of cell parts."""
        return self.path / "parts" / named_after(file, ".tif")

    def reference(self, sample: str) -> Path:
        """Return the path of a sample's own reference. The sample's name may hold any character, so it is sanitised."""
        safe_name = "".join(char if char.isalnum() else "-" for char in sample)
        return self.path / "references" / f"{_shorten_with_hash(safe_name, sample)}.npz"

    def journal(self) -> Journal:
        """Read the corrections that were made in these results."""
        return Journal(self.path / "corrections.jsonl")

    def read_errors(self) -> dict[str, str]:
        """Read errors.csv, by the name of each file. A run that did not finish has none."""
        path = self.table(ERRORS)
        return dict(read_table(path, ERRORS.names)[ERRORS.names].to_numpy()) if path.exists() else {}

    def stored_run(self) -> StoredRun:
        """Read run.json, of any released version."""
        return StoredRun.read(self.path)

    def read_run(self, workflows: Workflows) -> Run:
        """Recreate the run that wrote these results, with its settings, model and finder."""
        stored = self.stored_run()
        try:
            workflow_type = workflows[stored.gamete, stored.command]
            analysis_type = workflow_type.analysis_type
            settings = analysis_type.settings_type(**stored.settings)
        except (KeyError, SettingsError) as error:
            raise ResultsError(f"{self.path / RUN_FILE} is damaged ({error}).") from error
        analysis: Analysis
        if stored.model_name:
            analysis = analysis_type.from_stored(settings, self.model, stored.model_name)
        else:
            analysis = analysis_type.create(settings)
        if stored.finder_name:
            analysis = analysis.with_finder(self.finder, stored.finder_name)
        return Run(workflow_type(analysis), stored.sources, stored.origin, stored.stamps)


def named_after(file: str, suffix: str) -> Path:
    """Return the relative path of an input's output: its name with a suffix, shortened if it is too long."""
    *folders, name = file.split("/")
    return Path(*(_fit_name(folder, "") for folder in folders), _fit_name(name, suffix))


def _fit_name(name: str, suffix: str) -> str:
    if len((name + suffix).encode()) <= _MAX_NAME_BYTES:
        return name + suffix
    return _shorten_with_hash(name, name) + suffix


def _shorten_with_hash(text: str, name: str) -> str:
    """Return the start of a text, followed by a hash of `name` that keeps it unique."""
    return f"{text[:_KEPT_NAME_LENGTH]}-{sha256(name.encode()).hexdigest()[:_HASH_LENGTH]}"
