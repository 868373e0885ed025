"""The batch runner, which analyses many files into one results folder for the command line, Python and napari."""

import errno
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from napari_gametes.core.errors import GametesError, WriteError
from napari_gametes.core.progress import Progress, catch_file_errors, no_progress
from napari_gametes.io.atomic import delete
from napari_gametes.io.discovery import Source
from napari_gametes.io.images import open_frames
from napari_gametes.study.corrections.store import CorrectionStore, FileContent
from napari_gametes.study.groups.sheet import read_checked_sheet, samples_of
from napari_gametes.study.migrations import first_release_name
from napari_gametes.study.outputs import BatchResult, write_outputs
from napari_gametes.study.parallel.workers import WORKER_CRASHED, Workers, start_workers
from napari_gametes.study.results.folder import ResultsFolder
from napari_gametes.study.results.lock import lock_folder
from napari_gametes.study.results.run import Origin, Run, same_size_and_time, stamp_of
from napari_gametes.study.user_data import UserJournals
from napari_gametes.study.workflow import MaskState, Record, SizeHints, StoredFile, Workflow

Detail = TypeVar("Detail")

_STILLS_PER_CALL = 16  # a few tenths of a second of work

# Write errors that one file's name can cause, and that therefore do not end the run.
_FILE_NAME_ERRORS = (errno.ENAMETOOLONG, errno.EINVAL, errno.EILSEQ, errno.ENOTDIR, errno.EISDIR, errno.EEXIST)


def run_batch(
    workflow: Workflow[Any],
    inputs: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    sheet: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
    on_grouped: Callable[[list[Source]], None] | None = None,
) -> BatchResult:
    """Run both passes of a workflow. The same call again resumes, and redoes only the files that have changed.

    The arguments are as for `analyze_files`.
    """
    sources, notes = workflow.find_sources([inputs] if isinstance(inputs, str | Path) else inputs)
    given_sheet = read_checked_sheet(sheet, samples_of(sources)) if sheet else None
    if on_grouped:
        on_grouped(sources)
    folder = ResultsFolder(Path(os.path.abspath(out)))
    with (
        start_workers(jobs, scheduler, len(sources), workflow.files_per_process) as workers,
        lock_folder(folder, Run.starting_now(workflow, sources), given_sheet, overwrite) as run,
    ):
        result = _run_both_passes(run, folder, workers, progress)
    return replace(result, remarks=[*result.remarks, *notes])


@dataclass(frozen=True)
class _Outcome:
    """The outcome of the first pass for one file. A truncated file has both `content` and an `error`.

    `content` is None if the file has no record, and `mask_state` is None if any of its masks is missing.
    """

    content: FileContent | None = None
    error: str = ""
    mask_state: MaskState | None = None


def _run_both_passes(run: Run, folder: ResultsFolder, workers: Workers, progress: Progress) -> BatchResult:
    workflow = run.workflow
    # Only this process reads the user's data folder: a cluster's workers may have another, or none.
    user = UserJournals(run.gamete) if workflow.settings.use_corrections else None
    first_pass = _FirstPass(workflow, run.origin, folder, user is not None and user.has_first_release_journals)
    outcomes: dict[Source, _Outcome] = {}

    def for_each(step: Callable[..., Record], work: Sequence[tuple[Source, Any]], task: str) -> None:
        outcomes.update(first_pass.run(step, work, workers, progress, task))

    for_each(
        _FirstPass.extract, [(source, None) for source in run.sources], "Tracking" if run.is_video else "Analysing"
    )
    for_each(_FirstPass.extract_again, _size_hints(workflow, outcomes), "Searching sparse fields again")

    contents = {source: outcome.content for source, outcome in outcomes.items() if outcome.content}
    store = None
    copied = 0
    if user:
        journal = folder.journal()
        store = CorrectionStore({source.name: content for source, content in contents.items()}, user, journal)
        copied = store.attach_journal(journal)
    files = [
        StoredFile(folder, source, store.corrections_of(source.name) if store else {}, content.pixel_sizes)
        for source, content in contents.items()
    ]
    outdated = [
        (file.source, file)
        for file in files
        if workflow.mask_paths(folder, file.source.name)
        and outcomes[file.source].mask_state != workflow.mask_state(file.corrections, file.pixel_sizes)
    ]
    for_each(_FirstPass.redraw, outdated, "Applying corrections")

    analysed = [file for file in files if outcomes[file.source].content]
    errors = {source.name: outcome.error for source, outcome in outcomes.items() if outcome.error}
    return replace(write_outputs(folder, run, analysed, errors, store, workers, progress), copied=copied)


def _size_hints(workflow: Workflow[Any], outcomes: dict[Source, _Outcome]) -> list[tuple[Source, SizeHints]]:
    """List the files that have frames to search again, sample by sample."""
    samples: dict[str, dict[Source, FileContent]] = {}
    for source, outcome in outcomes.items():
        if outcome.content:
            samples.setdefault(source.sample, {})[source] = outcome.content
    return [
        (source, hints)
        for files in samples.values()
        for source, hints in zip(files, workflow.size_hints([each.metadata for each in files.values()]), strict=True)
        if hints
    ]


@dataclass(frozen=True)
class _FirstPass:
    """The steps that bring one file's record and masks up to date. It is sent to worker processes.

    Attributes
    ----------
    origin : Origin
        A stored record of this origin can be reused.
    needs_first_release_names : bool
        Whether the user has corrections from release 0.1.0.
    progress : Progress
        Called for each frame, if the work is done in this process.
    """

    workflow: Workflow[Any]
    origin: Origin
    folder: ResultsFolder
    needs_first_release_names: bool
    progress: Progress = no_progress

    def run(
        self,
        step: Callable[["_FirstPass", Source, Detail, Progress], Record],
        work: Sequence[tuple[Source, Detail]],
        workers: Workers,
        progress: Progress,
        task: str,
    ) -> Iterator[tuple[Source, _Outcome]]:
        """Run one of the steps below on each of some files, and yield their outcomes in order."""
        done = 0

        def report_frame(frame: int, frame_count: int, text: str) -> None:
            progress(frame, frame_count, f"{text}, video {done + 1} of {len(work)}" if len(work) > 1 else text)

        is_video = self.workflow.is_for_videos
        shared = replace(self, progress=report_frame) if is_video and workers.pool is None else self
        if work:
            progress(0, len(work), task)
        outcomes = workers.map_items(
            _FirstPass._attempt,
            shared,
            [(step, source, detail) for source, detail in work],
            1 if is_video else _STILLS_PER_CALL,
            lambda item: self._fail(item[1], WORKER_CRASHED),
        )
        for (source, _), outcome in zip(work, outcomes, strict=True):
            yield source, outcome
            done += 1
            progress(done, len(work), task)

    def extract(self, source: Source, _: None, progress: Progress) -> Record:
        """Return a file's stored record if it is still valid, and otherwise extract and store a new one."""
        workflow = self.workflow
        stored = workflow.record_if_readable(self.folder, source.name)
        stamp = stamp_of(source.path)
        verified: Record | None = None
        # A file with another modification time may state another calibration, so it is always analysed again.
        if stored and stored.origin == self.origin and not stored.problem and same_size_and_time(stored.stamp, stamp):
            verified = workflow.verify(stored, source)
        record: Record
        if verified:
            record = verified
        else:
            with workflow.open(source) as frames:
                record = workflow.extract(source, frames, progress)
            record.stamp = stamp
            if stored:
                workflow.inherit_hashes(record, stored, partial(workflow.open, source))
        needs_name = self.needs_first_release_names and record.first_release_name == "" and not record.problem
        if needs_name:
            with open_frames(source.path, workflow.settings.stack, workflow.settings.channel, grey=True) as frames:
                record.first_release_name = first_release_name(frames)
        if not verified:
            workflow.write_record(self.folder, source.name, record, {})
        elif needs_name or record is not stored:
            record.write(workflow.record_path(self.folder, source.name))
        return record

    def extract_again(self, source: Source, hints: SizeHints, _: Progress) -> Record:
        """Search a file's sparse frames again, at the cell sizes that its sample suggests."""
        record = self.workflow.read_record(self.folder, source.name)
        with self.workflow.open(source) as frames:
            self.workflow.extract_again(record, hints, frames)
        self.workflow.write_record(self.folder, source.name, record, {})
        return record

    def redraw(self, source: Source, file: StoredFile, _: Progress) -> Record:
        """Measure the cells that the user drew in a file, and write its masks as corrected."""
        record = self.workflow.read_record(self.folder, source.name)
        self.workflow.add_drawn_cells(record, file.corrections, partial(self.workflow.open, source))
        self.workflow.write_record(self.folder, source.name, record, file.corrections)
        return record

    def _attempt(self, item: tuple[Callable[..., Record], Source, Any]) -> _Outcome:
        """Run one step on one file. A failure becomes that file's error, unless no file could be written."""
        step, source, detail = item
        try:
            with catch_file_errors(self.progress) as progress:
                record = step(self, source, detail, progress)
        except WriteError as error:
            if getattr(error.__cause__, "errno", None) not in _FILE_NAME_ERRORS:
                raise
            return self._fail(source, str(error))
        except GametesError as error:
            return self._fail(source, str(error))
        has_masks = all(path.exists() for path in self.workflow.mask_paths(self.folder, source.name))
        return _Outcome(record.content, record.problem, record.mask_state if has_masks else None)

    def _fail(self, source: Source, error: str) -> _Outcome:
        """Delete a failed file's masks and record. A record of another origin is kept, as this run ignores it."""
        record = self.workflow.record_if_readable(self.folder, source.name)
        if record is None or record.origin == self.origin:
            delete(self.workflow.record_path(self.folder, source.name))
        for path in self.workflow.mask_paths(self.folder, source.name):
            delete(path)
        return _Outcome(error=error)
