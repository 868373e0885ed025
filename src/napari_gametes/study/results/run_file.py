"""run.json, which records a run's settings, software, inputs and outputs."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field

from napari_gametes.core.errors import ResultsError
from napari_gametes.core.formats import DAMAGED_FILE_ERRORS, json_object, validated
from napari_gametes.core.settings import SETTINGS_FORMAT
from napari_gametes.io.atomic import delete, is_partial, write_text
from napari_gametes.io.discovery import RUN_FILE, Source
from napari_gametes.study.migrations import RUN_FORMAT
from napari_gametes.study.results.run import Origin, Run, Stamp


@dataclass(frozen=True)
class OutputManifest:
    """The files that run.json lists as written. Only these are ever replaced or deleted.

    A run records its files before it writes them, so that a killed run leaves none unaccounted for.

    Attributes
    ----------
    folder : Path
        The results folder.
    written : frozenset of Path
        The listed files, which are all inside it.
    """

    folder: Path
    written: frozenset[Path] = frozenset()

    def check_free(self, outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
        """Refuse `outputs` that would replace one of the user's files, or one of the run's `inputs`."""
        # Windows and macOS treat names that differ only in case as one file.
        written = {str(path).casefold() for path in self.written}
        for path in sorted(outputs):
            if str(path).casefold() not in written and path.exists():
                raise ResultsError(
                    f"{self.folder} already holds '{path.relative_to(self.folder).as_posix()}', "
                    "which napari-gametes did not write. Move it, or choose another folder."
                )
        real_folder = self.folder.resolve()
        for path in map(Path.resolve, inputs):
            if path.is_relative_to(real_folder) and self.folder / path.relative_to(real_folder) in self.written:
                raise ResultsError(f"{path} is an input and also one of these results. Choose another folder.")

    def delete(self, paths: Iterable[Path]) -> None:
        """Delete those of the paths that are in the manifest, and any temporary files that a killed run left."""
        to_delete = list(self.written.intersection(paths))
        for folder in {self.folder, *(path.parent for path in self.written)}:
            to_delete += filter(is_partial, folder.glob(".*"))
        for path in sorted(to_delete):
            delete(path)


class _ModelUsed(BaseModel):
    name: str | None
    hash: str | None


class _InputFile(BaseModel):
    file: str
    sample: str
    paths: list[str] = Field(min_length=1)
    stamp: Stamp = ()


class _RunFile(BaseModel):
    """The entries of run.json."""

    finished: bool
    version: str
    weights: dict[str, str]
    recipe: str
    gamete: str
    command: str
    settings_format: int
    settings: dict[str, Any]
    model: _ModelUsed
    finder: _ModelUsed
    files: list[_InputFile]
    written: list[str]


@dataclass(frozen=True)
class StoredRun:
    """The contents of run.json. The settings and the model are not loaded, since a rerun only compares them.

    Attributes
    ----------
    gamete, command : str
        The keys of the workflow.
    settings : dict
        Migrated to the current format.
    model_name, model_hash : str or None
        None without a model.
    finder_name, finder_hash : str or None
        None for the bundled finder.
    origin : Origin
        The software that found the cells.
    sources : list of Source
        Each has the first of its stored paths that exists.
    stamps : list of Stamp
        The stamp of each source when it was read.
    manifest : OutputManifest
        The files that the run wrote.
    is_finished : bool
        False while the run is in progress, and after it was cancelled or killed.
    """

    gamete: str
    command: Any
    settings: dict[str, Any]
    model_name: str | None
    model_hash: str | None
    finder_name: str | None
    finder_hash: str | None
    origin: Origin
    sources: list[Source]
    stamps: list[Stamp]
    manifest: OutputManifest
    is_finished: bool

    @classmethod
    def from_run(cls, run: Run, manifest: OutputManifest, is_finished: bool) -> Self:
        """Describe a run that writes the files of a manifest."""
        model = run.analysis.model
        finder = run.analysis.finder
        return cls(
            gamete=run.gamete,
            command=run.command,
            settings=run.analysis.settings.model_dump(),
            model_name=model.name if model else None,
            model_hash=model.fingerprint if model else None,
            finder_name=finder.name if finder else None,
            finder_hash=finder.fingerprint if finder else None,
            origin=run.origin,
            sources=run.sources,
            stamps=run.stamps,
            manifest=manifest,
            is_finished=is_finished,
        )

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read a folder's run.json, of any released version."""
        path = folder / RUN_FILE
        try:
            contents = json_object(path.read_text("utf-8-sig"))
            stored = validated(_RunFile, RUN_FORMAT.migrate(contents, contents["format"], path))
            return cls(
                gamete=stored.gamete,
                command=stored.command,
                settings=SETTINGS_FORMAT.migrate(stored.settings, stored.settings_format, path),
                model_name=stored.model.name,
                model_hash=stored.model.hash,
                finder_name=stored.finder.name,
                finder_hash=stored.finder.hash,
                origin=Origin(stored.version, stored.weights, stored.recipe),
                sources=[_stored_source(folder, entry) for entry in stored.files],
                stamps=[entry.stamp for entry in stored.files],
                manifest=OutputManifest(
                    folder, frozenset(folder / _checked_relative_name(folder, name) for name in stored.written)
                ),
                is_finished=stored.finished,
            )
        except DAMAGED_FILE_ERRORS as error:
            raise ResultsError(f"{folder} is not a results folder, or its {RUN_FILE} is damaged ({error}).") from error

    def write(self) -> None:
        """Write run.json into the manifest's folder."""
        folder = self.manifest.folder
        contents = {
            "format": RUN_FORMAT.version,
            "package": "napari-gametes",
            "finished": self.is_finished,
            "version": self.origin.release,
            "weights": self.origin.weights,
            "recipe": self.origin.recipe,
            "gamete": self.gamete,
            "command": self.command,
            "settings_format": SETTINGS_FORMAT.version,
            "settings": self.settings,
            "model": {"name": self.model_name, "hash": self.model_hash},
            "finder": {"name": self.finder_name, "hash": self.finder_hash},
            "files": [
                {
                    "file": source.name,
                    "sample": source.sample,
                    "paths": _paths_to_store(folder, source.path),
                    "stamp": stamp,
                }
                for source, stamp in zip(self.sources, self.stamps, strict=True)
            ],
            "written": sorted(path.relative_to(folder).as_posix() for path in self.manifest.written),
        }
        write_text(folder / RUN_FILE, json.dumps(contents, indent=1))

    @property
    def state(self) -> str:
        """A hash of all that the results depend on, except corrections. A review uses it to detect a newer run."""
        files = [(source.name, source.sample, stamp) for source, stamp in zip(self.sources, self.stamps, strict=True)]
        origin = [self.origin.release, self.origin.weights, self.origin.recipe]
        text = json.dumps([self.command, self.settings, self.model_hash, origin, files], sort_keys=True)
        return sha256(text.encode()).hexdigest()

    def difference_from(self, run: Run) -> str:
        """Describe the first difference from another run, ignoring the inputs. Return "" if there is none."""
        model = run.analysis.model
        if self.command != run.command:
            return f"another command ({self.command})"
        if self.model_hash != (model.fingerprint if model else None):
            return f"another model ({self.model_name or 'none'})"
        finder = run.analysis.finder
        if self.finder_hash != (finder.fingerprint if finder else None):
            return f"another finder ({self.finder_name or 'the bundled one'})"
        stored_settings = run.analysis.settings_type(**self.settings).effective()
        for name, value in run.effective_settings().items():
            if getattr(stored_settings, name) != value:
                return f"other settings ({name} was {getattr(stored_settings, name)}, and is {value})"
        if self.origin.release != run.origin.release:
            return f"another release ({self.origin.release})"
        if self.origin.weights != run.origin.weights:
            return f"other weights ({', '.join(self.origin.weights.values())})"
        return ""


def _paths_to_store(folder: Path, path: Path) -> list[str]:
    """Return a relative path, in case images and results are moved together, and an absolute one in case not."""
    with suppress(ValueError):  # another drive
        return [Path(os.path.relpath(path, folder)).as_posix(), str(path)]
    return [str(path)]


def _stored_source(folder: Path, entry: _InputFile) -> Source:
    paths = [Path(os.path.abspath(folder / candidate)) for candidate in entry.paths]
    path = next(filter(os.path.exists, paths), paths[-1])
    return Source(path, _checked_relative_name(folder, entry.file), entry.sample)


def _checked_relative_name(folder: Path, name: str) -> str:
    """Return a relative name unchanged, or raise `ResultsError` if it leads out of the folder."""
    if Path(name).anchor or ".." in Path(name).parts:
        raise ResultsError(f"{folder / RUN_FILE} names a file outside the folder: {name}")
    return name
