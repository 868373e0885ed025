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
class _Files:
    """The stored inputs, by what has become of them. One that failed and left no record is in no list."""

    same: list[Source] = field(default_factory=list)
    changed: list[Source] = field(default_factory=list)
    left_out: list[Source] = field(default_factory=list)
    read_errors: list[str] = field(default_factory=list)
    has_moved: bool = False


@dataclass(frozen=True)
class InputMatch:
    """How the inputs of a new `run` relate to those of the `stored` run in a `folder`. No file is read until asked."""

    folder: ResultsFolder
    stored: StoredRun
    run: Run

    @property
    def is_other_study(self) -> bool:
        """Whether most files under the stored names have other content now, or none of the stored files is left."""
        files = self._files
        return len(files.changed) > len(files.same) or bool(files.left_out and not files.same and not files.read_errors)

    @property
    def damage(self) -> str:
        """Why a file that has results can no longer be read, if no other file is intact. Otherwise empty."""
        return "" if self._files.same else next(iter(self._files.read_errors), "")

    @property
    def difference(self) -> str:
        """What shows that the run would replace the results of other inputs. Empty if it only resumes."""
        files = self._files
        # Deleting a few files is a way to drop them. But results are not dropped for files that are still there,
        # and a study in a new place must be whole, or it may be another study that shares a file.
        lost = [source for source in files.left_out if source.path.exists()]
        if self.is_other_study or files.has_moved:
            lost = [*files.changed, *files.left_out]
        if not lost:
            return ""
        return f"other inputs ({lost[0].name}{' has other content now' if lost[0] in files.changed else ''})"

    @cached_property
    def _files(self) -> _Files:
        workflow = self.run.workflow
        sources = {source.name: source for source in self.run.sources}
        stamps = {
            source.name: without_change_time(stamp)
            for source, stamp in zip(self.run.sources, self.run.stamps, strict=True)
        }
        all_stamps = set(filter(None, stamps.values()))
        files = _Files()
        for old, stored_stamp in zip(self.stored.sources, self.stored.stamps, strict=True):
            stamp = without_change_time(stored_stamp)
            new = sources.get(old.name)
            files.has_moved |= new is not None and new.path != old.path and new.path.resolve() != old.path.resolve()
            if stamp in all_stamps and (new is None or stamps[new.name] == stamp):  # the same file, perhaps renamed
                files.same.append(old)
            elif new is None:
                if self.stored.command != self.run.command or workflow.record_path(self.folder, old.name).exists():
                    files.left_out.append(old)
            elif record := workflow.record_if_readable(self.folder, old.name):
                try:
                    with catch_file_errors():
                        is_same = workflow.verify(record, new) is not None
                except FILE_ERRORS as error:
                    files.read_errors.append(str(error))
                    continue
                if is_same:
                    files.same.append(old)
                elif problem := read_problem(workflow, new):
                    files.read_errors.append(problem)
                else:
                    files.changed.append(old)
                    if 2 * len(files.changed) > len(self.stored.sources):  # no later file can outweigh these
                        break
        return files


def read_problem(workflow: Workflow[Any], source: Source, is_part_enough: bool = False) -> str:
    """Say why an input cannot be opened, or, unless a part is enough, why it is incomplete. Empty if it is fine."""
    try:
        with workflow.open(source) as frames:
            return "" if is_part_enough else frames.problem
    except FILE_ERRORS as error:
        return str(error)
