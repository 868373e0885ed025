"""A results folder: what lies where, whose it is, and who may write to it."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from napari_gametes.core.analysis import Analyses, Analysis
from napari_gametes.core.columns import Table
from napari_gametes.core.errors import OtherResultsError, ResultsError, SettingsError, WriteError
from napari_gametes.core.settings import SETTINGS_FORMAT
from napari_gametes.io.atomic import write_text
from napari_gametes.io.discovery import RUN_FILE, Source, is_results_folder
from napari_gametes.study.journal import Journal
from napari_gametes.study.ledger import Ledger
from napari_gametes.study.migrations import RUN_FORMAT
from napari_gametes.study.run import Origin, Run

_TAME_LENGTH = 40  # letters of a sample's name in a file name
_HASH_LENGTH = 8


@dataclass(frozen=True)
class StoredRun:
    """What run.json says. Its settings and model are not loaded, since a rerun need only compare them.

    Attributes
    ----------
    gamete, command : str
        What was run.
    settings : dict
        In the present format.
    model_name, model_hash : str or None
        None without a model.
    origin : Origin
        What found the cells.
    sources : list of Source
        Each at the first of its stored paths that exists.
    ledger : Ledger
        The files that the run wrote.
    """

    gamete: str
    command: Any
    settings: dict[str, Any]
    model_name: str | None
    model_hash: str | None
    origin: Origin
    sources: list[Source]
    ledger: Ledger

    def difference_from(self, run: Run) -> str:
        """Name what would make another run's results differ from these, or give an empty string."""
        model = run.analysis.model
        if self.command != run.command:
            return f"another command ({self.command})"
        if self.model_hash != (model.fingerprint if model else None):
            return f"another model ({self.model_name or 'none'})"
        stored_settings = run.analysis.settings_type(**self.settings).in_force()
        for name, value in run.settings_in_force().items():
            if getattr(stored_settings, name) != value:
                return f"other settings ({name} was {getattr(stored_settings, name)}, and is {value})"
        if self.origin.release != run.origin.release:
            return f"another release ({self.origin.release})"
        if self.origin.weights != run.origin.weights:
            return f"other weights ({', '.join(self.origin.weights.values())})"
        return self._other_inputs(run.sources)

    def _other_inputs(self, sources: Sequence[Source]) -> str:
        """Name an input of another study: one that is still there, but not in this run. A deleted one is none."""
        paths = {source.name: source.path.resolve() for source in sources}
        for old in self.sources:
            if old.path.exists() and paths.get(old.name) != old.path.resolve():
                return f"other inputs ({old.name})"
        if not any(old.name in paths for old in self.sources):
            return f"other inputs ({self.sources[0].name})"
        return ""


@dataclass(frozen=True)
class ResultsFolder:
    """The folder at an absolute `path`, which need not exist yet."""

    path: Path

    @property
    def report(self) -> Path:
        """The report's file."""
        return self.path / "report.html"

    @property
    def model(self) -> Path:
        """The copy of the model that scored the results."""
        return self.path / "model-used.npz"

    def table(self, table: Table) -> Path:
        """Give a table's file."""
        return self.path / f"{table.name}.csv"

    def record(self, file: str) -> Path:
        """Give the file of one input's stored cells."""
        return self.path / "cells" / f"{file}.npz"

    def mask(self, file: str) -> Path:
        """Give the file of one input's label images."""
        return self.path / "masks" / f"{file}.tif"

    def reference(self, sample: str) -> Path:
        """Give the file of a sample's own reference. Its name may hold anything, so it is tamed and hashed."""
        tame = "".join(letter if letter.isalnum() else "-" for letter in sample)[:_TAME_LENGTH]
        return self.path / "references" / f"{tame}-{sha256(sample.encode()).hexdigest()[:_HASH_LENGTH]}.npz"

    def journal(self) -> Journal:
        """Read the corrections that were made in these results."""
        return Journal(self.path / "corrections.jsonl")

    def read_run(self, analyses: Analyses) -> Run:
        """Make the run that wrote these results again, with its settings and model."""
        stored = self.stored_run()
        try:
            kind = analyses[stored.gamete]
            settings = kind.settings_type(**stored.settings)
        except (KeyError, SettingsError) as error:
            raise ResultsError(f"{self.path / RUN_FILE} is damaged ({error}).") from error
        analysis: Analysis
        if stored.model_name:
            analysis = kind.create(settings, self.model).with_model_name(stored.model_name)
        else:
            analysis = kind.create(settings)
        return Run(stored.command, analysis, stored.sources, stored.origin)

    def stored_run(self) -> StoredRun:
        """Read run.json, of any released version."""
        path = self.path / RUN_FILE
        try:
            stored = json.loads(path.read_text("utf-8-sig"))
            stored = RUN_FORMAT.migrate(stored, stored["format"], path)
            return StoredRun(
                gamete=stored["gamete"],
                command=stored["command"],
                settings=SETTINGS_FORMAT.migrate(stored["settings"], stored["settings_format"], path),
                model_name=stored["model"]["name"],
                model_hash=stored["model"]["hash"],
                origin=Origin(stored["version"], stored["weights"]),
                sources=[self._stored_source(entry) for entry in stored["files"]],
                ledger=Ledger(self.path, frozenset(self.path / self._inside(name) for name in stored["written"])),
            )
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ResultsError(
                f"{self.path} is not a results folder, or its {RUN_FILE} is damaged ({error})."
            ) from error

    def holds_results_of(self, sources: Sequence[Source]) -> bool:
        """Tell whether the folder's results are a batch's, for these files and no others."""
        if not is_results_folder(self.path):
            return False
        stored = self.stored_run()
        files = {(source.name, source.path.resolve()) for source in sources}
        return stored.command == "analyze" and {(old.name, old.path.resolve()) for old in stored.sources} <= files

    @contextmanager
    def claimed(self, run: Run, outputs: set[Path], overwrite: bool = False) -> Iterator[None]:
        """Hold the folder for a run, having checked that it is free and that nothing of anyone else's would be lost.

        Parameters
        ----------
        run : Run
            What is about to write.
        outputs : set of Path
            Every file that it may write, apart from run.json and the model.
        overwrite : bool
            Whether results that were made in another way may be replaced.
        """
        outputs = outputs | {self.model} if run.analysis.model else outputs
        if not is_results_folder(self.path):
            self._check_can_become_ours(run.sources, outputs)
        with self._locked():
            if is_results_folder(self.path):
                self._make_way(run, outputs, overwrite)
            self._write_run(run, outputs)
            if run.analysis.model:
                run.analysis.model.save(self.model)
            yield
            # A name that stayed free, such as that of a file that failed, is the user's to take.
            self._write_run(run, set(filter(Path.exists, outputs)))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        lock = FileLock(self.path / ".lock", blocking=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise ResultsError(
                f"{self.path} is in use by another run. Wait for it, or choose another folder."
            ) from None
        except OSError as error:
            raise WriteError(f"Cannot write to {self.path}: {error.strerror}.") from error
        try:
            yield
        finally:
            lock.release()

    def _check_can_become_ours(self, sources: Sequence[Source], outputs: set[Path]) -> None:
        """Refuse a folder that holds the images, or whose own files and folders have the results' names."""
        inputs = [source.path for source in sources if source.path.exists()]
        input_folders = {path if path.is_dir() else path.parent for path in inputs}
        if any(folder.resolve().is_relative_to(self.path.resolve()) for folder in input_folders):
            raise ResultsError(f"{self.path} holds the input images. Choose a separate folder for the results.")
        names = {RUN_FILE, *(path.relative_to(self.path).parts[0] for path in outputs)}
        Ledger(self.path).check_free([self.path / name for name in names], inputs=[])

    def _make_way(self, run: Run, outputs: set[Path], overwrite: bool) -> None:
        """Delete those of the last run's files that this one cannot build on."""
        stored = self.stored_run()
        if stored.gamete != run.gamete:
            raise ResultsError(f"{self.path} holds {stored.gamete} results. Choose another folder.")
        difference = stored.difference_from(run)
        if difference and not overwrite:
            raise OtherResultsError(
                f"{self.path} holds results made with {difference}. "
                "Choose another folder, or replace them with --overwrite (corrections are kept)."
            )
        stored.ledger.check_free(outputs, inputs=[source.path for source in run.sources])
        if difference:
            stored.ledger.delete(stored.ledger.written)
        else:
            references = {self.reference(source.sample) for source in stored.sources}
            stored.ledger.delete((stored.ledger.written - outputs) | references)

    def _write_run(self, run: Run, written: set[Path]) -> None:
        model = run.analysis.model
        contents = {
            "format": RUN_FORMAT.version,
            "package": "napari-gametes",
            "version": run.origin.release,
            "weights": run.origin.weights,
            "gamete": run.gamete,
            "command": run.command,
            "settings_format": SETTINGS_FORMAT.version,
            "settings": run.analysis.settings.model_dump(),
            "model": {"name": model.name, "hash": model.fingerprint} if model else {"name": None, "hash": None},
            "files": [
                {"file": source.name, "sample": source.sample, "paths": self._ways_to(source.path)}
                for source in run.sources
            ],
            "written": sorted(path.relative_to(self.path).as_posix() for path in written),
        }
        write_text(self.path / RUN_FILE, json.dumps(contents, indent=1))

    def _ways_to(self, path: Path) -> list[str]:
        """Give a relative path, for when images and results move together, and an absolute one, for when they don't."""
        with suppress(ValueError):  # another drive
            return [Path(os.path.relpath(path, self.path)).as_posix(), str(path)]
        return [str(path)]

    def _stored_source(self, entry: dict[str, Any]) -> Source:
        ways = [Path(os.path.abspath(self.path / way)) for way in entry["paths"]]
        path = next(filter(Path.exists, ways), ways[-1])
        return Source(path, self._inside(entry["file"]), entry["sample"])

    def _inside(self, name: str) -> str:
        """Pass a relative name through, unless it would lead out of the folder."""
        if Path(name).anchor or ".." in Path(name).parts:
            raise ResultsError(f"{self.path / RUN_FILE} names a file outside the folder: {name}")
        return name
