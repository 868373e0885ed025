"""Compare a run's inputs with those of the results that a folder holds, to tell a resumed study from another one.

File names prove nothing, because cameras repeat them. Files are therefore compared by their content.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from napari_gametes.core.errors import FILE_ERRORS
from napari_gametes.core.progress import catch_file_errors
from napari_gametes.io.discovery import Source
from napari_gametes.study.results.folder import ResultsFolder
from napari_gametes.study.results.run import Run, without_change_time
from napari_gametes.study.results.run_file import StoredRun
from napari_gametes.study.workflow import Workflow


@dataclass
class _InputChanges:
    """The stored inputs, sorted by how they have changed. One that failed and left no record is in no list."""

    same: list[Source] = field(default_factory=list)
    changed: list[Source] = field(default_factory=list)
    left_out: list[Source] = field(default_factory=list)
    read_errors: list[str] = field(default_factory=list)
    has_moved: bool = False


@dataclass(frozen=True)
class InputMatch:
    """A comparison of a new `run`'s inputs with those of the `stored` run. Files are read only when needed."""

    folder: ResultsFolder
    stored: StoredRun
    run: Run

    @property
    def is_other_study(self) -> bool:
        """Whether most files under the stored names have other content now, or none of the stored files is left."""
        changes = self._changes
        return len(changes.changed) > len(changes.same) or bool(
            changes.left_out and not changes.same and not changes.read_errors
        )

    @property
    def read_error(self) -> str:
        """Why a file that has results can no longer be read, if no other file is intact. Otherwise empty."""
        return "" if self._changes.same else next(iter(self._changes.read_errors), "")

    @property
    def difference(self) -> str:
        """The reason why the run would replace the results of other inputs. Empty if it only resumes."""
        changes = self._changes
        # Deleting a few files is a way to drop them. But results are not dropped for files that are still there,
        # and a study in a new place must be complete, or it may be another study that has a file in common.
        lost = [source for source in changes.left_out if source.path.exists()]
        if self.is_other_study or changes.has_moved:
            lost = [*changes.changed, *changes.left_out]
        if not lost:
            return ""
        return f"other inputs ({lost[0].name}{' has other content now' if lost[0] in changes.changed else ''})"

    @cached_property
    def _changes(self) -> _InputChanges:
        workflow = self.run.workflow
        sources = {source.name: source for source in self.run.sources}
        stamps = {
            source.name: without_change_time(stamp)
            for source, stamp in zip(self.run.sources, self.run.stamps, strict=True)
        }
        all_stamps = set(filter(None, stamps.values()))
        changes = _InputChanges()
        for old, stored_stamp in zip(self.stored.sources, self.stored.stamps, strict=True):
            stamp = without_change_time(stored_stamp)
            new = sources.get(old.name)
            changes.has_moved |= new is not None and new.path != old.path and new.path.resolve() != old.path.resolve()
            if stamp in all_stamps and (new is None or stamps[new.name] == stamp):  # the same file, perhaps renamed
                changes.same.append(old)
            elif new is None:
                if self.stored.command != self.run.command or workflow.record_path(self.folder, old.name).exists():
                    changes.left_out.append(old)
            elif record := workflow.record_if_readable(self.folder, old.name):
                try:
                    with catch_file_errors():
                        is_same = workflow.verify(record, new) is not None
                except FILE_ERRORS as error:
                    changes.read_errors.append(str(error))
                    continue
                if is_same:
                    changes.same.append(old)
                elif message := read_error(workflow, new):
                    changes.read_errors.append(message)
                else:
                    changes.changed.append(old)
                    if 2 * len(changes.changed) > len(self.stored.sources):  # no later file can outweigh these
                        break
        return changes


def read_error(workflow: Workflow[Any], source: Source, allow_partial: bool = False) -> str:
    """Return why an input cannot be opened or, without `allow_partial`, why it is incomplete. Otherwise return ''."""
    try:
        with workflow.open(source) as frames:
            return "" if allow_partial else frames.problem
    except FILE_ERRORS as error:
        return str(error)
