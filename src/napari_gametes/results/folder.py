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

from napari_gametes import __version__
from napari_gametes.core.errors import ResultsError, SettingsError, WriteError
from napari_gametes.io.atomic import write_text
from napari_gametes.io.discovery import RUN_FILE, Source, is_results_folder
from napari_gametes.results.journal import Journal
from napari_gametes.results.ledger import Ledger
from napari_gametes.results.pipeline import Pipeline, stored_pipeline

FORMAT = 1
TABLES = ("heads", "samples", "oocytes", "polar_bodies", "events", "errors", "unplaced_corrections")
_DERIVED_FOLDERS = ("cells", "masks", "references")
_MODEL = "model-used.npz"
_DERIVED_FILES = (*(f"{name}.csv" for name in TABLES), "report.html", _MODEL)


@dataclass(frozen=True)
class Run:
    """What made a folder's results. `command` is `analyze` or `track`."""

    command: str
    pipeline: Pipeline
    sources: list[Source]

    def identity(self) -> dict[str, Any]:
        settings, model = self.pipeline.settings, self.pipeline.model
        return {
            "format": FORMAT,
            "package": "napari-gametes",
            "version": __version__,
            "gamete": settings.gamete,
            "command": self.command,
            "settings": settings.model_dump(),
            "model": {"name": model and model.name, "hash": model and model.fingerprint},
        }


@dataclass(frozen=True)
class ResultsFolder:
    path: Path

    def table(self, name: str) -> Path:
        return self.path / f"{name}.csv"

    def record(self, file: str) -> Path:
        return self.path / "cells" / f"{file}.npz"

    def mask(self, file: str) -> Path:
        return self.path / "masks" / f"{file}.tif"

    def reference(self, sample: str) -> Path:
        """A sample's name may hold anything, so the file has a tame form of it and a hash."""
        tame = "".join(letter if letter.isalnum() else "-" for letter in sample)[:40]
        return self.path / "references" / f"{tame}-{sha256(sample.encode()).hexdigest()[:8]}.npz"

    @property
    def journal_path(self) -> Path:
        return self.path / "corrections.jsonl"

    def journal(self) -> Journal:
        return Journal(self.journal_path)

    def read_run(self) -> Run:
        stored = self._stored()
        try:
            pipeline = stored_pipeline(
                stored["gamete"], stored["settings"], self.path / _MODEL, stored["model"]["name"]
            )
            return Run(stored["command"], pipeline, self._stored_sources(stored))
        except (KeyError, TypeError, SettingsError) as error:
            raise ResultsError(f"{self.path / RUN_FILE} is damaged ({error}).") from error

    def holds_results_of(self, sources: Sequence[Source]) -> bool:
        """Whether the folder's results are for these files and no others."""
        if not is_results_folder(self.path):
            return False
        stored = self._stored()
        files = {(source.name, source.path.resolve()) for source in sources}
        return bool(
            stored["command"] == "analyze"
            and {(old.name, old.path.resolve()) for old in self._stored_sources(stored)} <= files
        )

    @contextmanager
    def claimed(self, run: Run, overwrite: bool = False) -> Iterator[None]:
        """Hold the folder for a run, having checked that it is free and that nothing of another run's would be lost."""
        self._check_is_ours(run.sources)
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
            if is_results_folder(self.path):
                self._make_way(run, overwrite)
            self._write_run(run)
            yield
        finally:
            lock.release()

    def _check_is_ours(self, sources: Sequence[Source]) -> None:
        if is_results_folder(self.path):
            return
        here, paths = self.path.resolve(), [source.path for source in sources if source.path.exists()]
        if any(
            folder.resolve().is_relative_to(here)
            for folder in {path if path.is_dir() else path.parent for path in paths}
        ):
            raise ResultsError(f"{self.path} holds the input images. Choose a separate folder for the results.")
        if taken := [name for name in (*_DERIVED_FOLDERS, *_DERIVED_FILES, RUN_FILE) if (self.path / name).exists()]:
            raise ResultsError(
                f"{self.path} already holds '{taken[0]}', which napari-gametes did not write. Choose another folder."
            )

    def _make_way(self, run: Run, overwrite: bool) -> None:
        stored = self._stored()
        before, names = self._stored_sources(stored), {source.name: source.path for source in run.sources}
        if stored["gamete"] != run.pipeline.settings.gamete:
            raise ResultsError(f"{self.path} holds {stored['gamete']} results. Choose another folder.")
        difference = _difference(stored, run)
        # An input that was deleted or moved is a change to this study; one that is still there belongs to another.
        others = [
            source
            for source in before
            if source.path.exists() and names.get(source.name, self.path).resolve() != source.path.resolve()
        ]
        if others or not any(source.name in names for source in before):
            difference = difference or f"other inputs ({(others or before)[0].name})"
        if difference and not overwrite:
            raise ResultsError(
                f"{self.path} holds results made with {difference}. "
                "Choose another folder, or replace them with --overwrite "
                "(corrections are kept)."
            )
        ledger, wanted = self._ledger(stored), self._outputs(run)
        ledger.check_free(wanted, [source.path for source in run.sources])
        references = {self.reference(source.sample) for source in before}
        ledger.delete(ledger.written if difference else (ledger.written - wanted) | references)

    def _ledger(self, stored: dict[str, Any]) -> Ledger:
        if "written" in stored:
            inside = [name for name in stored["written"] if not Path(name).anchor and ".." not in Path(name).parts]
            return Ledger(self.path, frozenset(self.path / name for name in inside))
        return Ledger(self.path, frozenset(self._outputs(self.read_run())))

    def _outputs(self, run: Run) -> set[Path]:
        tables = ["heads"] if run.pipeline.settings.gamete == "sperm" else ["oocytes", "polar_bodies"]
        tables += ["samples", "errors", "events" if run.command == "track" else "unplaced_corrections"]
        paths = {self.path / "report.html", *map(self.table, tables)}
        for source in run.sources:
            paths.add(self.mask(source.name))
            paths.add(self.path / _MODEL if run.pipeline.model else self.reference(source.sample))
            if run.command != "track":
                paths.add(self.record(source.name))
        return paths

    def _write_run(self, run: Run) -> None:
        files = [
            {"file": source.name, "sample": source.sample, "paths": self._ways_to(source.path)}
            for source in run.sources
        ]
        written = sorted(path.relative_to(self.path).as_posix() for path in self._outputs(run))
        write_text(self.path / RUN_FILE, json.dumps(run.identity() | {"files": files, "written": written}, indent=1))
        if run.pipeline.model:
            run.pipeline.model.save(self.path / _MODEL)

    def _ways_to(self, path: Path) -> list[str]:
        """Relative, for when images and results move together; absolute, for when the results move alone."""
        with suppress(ValueError):  # another drive
            return [Path(os.path.relpath(path, self.path)).as_posix(), str(path)]
        return [str(path)]

    def _stored(self) -> dict[str, Any]:
        try:
            stored: dict[str, Any] = json.loads((self.path / RUN_FILE).read_text("utf-8-sig"))
            newer = stored["format"] > FORMAT
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ResultsError(
                f"{self.path} is not a results folder, or its {RUN_FILE} is damaged ({error})."
            ) from error
        if newer:
            raise ResultsError(
                f"{self.path} has results format {stored['format']}; this release reads {FORMAT}. "
                "Update napari-gametes."
            )
        return stored

    def _stored_sources(self, stored: dict[str, Any]) -> list[Source]:
        sources = []
        for entry in stored["files"]:
            if Path(entry["file"]).anchor or ".." in Path(entry["file"]).parts:
                raise ResultsError(f"{self.path / RUN_FILE} names a file outside the folder: {entry['file']}")
            ways = [Path(os.path.abspath(self.path / way)) for way in entry["paths"]]
            sources.append(Source(next(filter(Path.exists, ways), ways[-1]), entry["file"], entry["sample"]))
        return sources


def _difference(stored: dict[str, Any], run: Run) -> str:
    """What would make this run's results differ from the stored ones."""
    now, settings = run.identity(), run.pipeline.settings
    if stored["command"] != now["command"]:
        return f"another command ({stored['command']})"
    if stored["model"]["hash"] != now["model"]["hash"]:
        return f"another model ({stored['model']['name'] or 'none'})"
    idle = ("training",) if run.command == "track" else ("training", "tracking")
    for name, value in now["settings"].items():
        if settings.group_of(name) not in idle and stored["settings"].get(name) != value:
            return f"other settings ({name} was {stored['settings'].get(name)}, and is {value})"
    return f"another release ({stored['version']})" if stored["version"] != now["version"] else ""
