"""Lock a results folder for one run, after checking that the run would replace nothing that the user wants to keep."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from napari_gametes.core.errors import InputError, OtherResultsError, ResultsError, WriteError
from napari_gametes.io.atomic import write_text
from napari_gametes.io.discovery import RUN_FILE, Source, is_results_folder
from napari_gametes.study.groups.comparison import COMPARISON
from napari_gametes.study.groups.sheet import Sheet, samples_of
from napari_gametes.study.limits import check_limit_names
from napari_gametes.study.results.folder import ResultsFolder
from napari_gametes.study.results.inputs import InputMatch, read_error
from napari_gametes.study.results.run import ERRORS, UNPLACED, Run
from napari_gametes.study.results.run_file import OutputManifest, StoredRun

_SHEET_DROPPED_NOTE = "These files are another study, so the folder's earlier sample sheet was not applied."


@contextmanager
def lock_folder(
    folder: ResultsFolder, run: Run, sheet: Sheet | None, overwrite: bool = False, from_review: bool = False
) -> Iterator[Run]:
    """Lock a folder for a run, and yield the run with the sample sheet that applies to it.

    Parameters
    ----------
    folder : ResultsFolder
        It is created if it does not exist.
    sheet : Sheet or None
        With None, the folder keeps its sheet, unless the run is of another study.
    overwrite : bool
        Whether other results may be replaced.
    from_review : bool
        A review does not read its files again, so it may replace only the results that it opened or saved.

    Raises
    ------
    OtherResultsError
        If the folder holds other results, which `overwrite` would replace.
    """
    if sheet is not None:
        run = _with_sheet(run, sheet)
    check_limit_names(run.analysis)
    if not is_results_folder(folder.path):
        _check_can_hold_results(folder, run.sources, _planned_outputs(folder, run))
    with _locked(folder):
        if is_results_folder(folder.path):
            stored = folder.stored_run()
            if stored.gamete != run.gamete:
                raise ResultsError(f"{folder.path} holds {stored.gamete} results. Choose another folder.")
            match = InputMatch(folder, stored, run)
            if not from_review:
                _check_batch_may_replace(folder, stored, run, match, overwrite)
            elif not overwrite:
                _check_review_may_replace(folder, stored, run)
            if sheet is None and (kept := folder.stored_sheet()):
                run = replace(run, notes=[_SHEET_DROPPED_NOTE]) if match.is_other_study else _with_sheet(run, kept)
            _delete_outdated(folder, stored, run)
        outputs = _planned_outputs(folder, run)
        StoredRun.from_run(run, OutputManifest(folder.path, frozenset(outputs)), is_finished=False).write()
        if run.sheet:
            write_text(folder.sheet, run.sheet.as_csv())
        if run.analysis.model:
            run.analysis.model.save(folder.model)
        if run.analysis.finder:
            run.analysis.finder.save(folder.finder)
        yield run
        # A planned file that was not written, such as a failed input's mask, is not listed. Its name stays free.
        written = OutputManifest(folder.path, frozenset(filter(Path.exists, outputs)))
        StoredRun.from_run(run, written, is_finished=True).write()


def _with_sheet(run: Run, sheet: Sheet) -> Run:
    sheet.applied_to(samples_of(run.sources))  # refuses an ambiguous sheet before any work is done
    return replace(run, sheet=sheet)


def _planned_outputs(folder: ResultsFolder, run: Run) -> set[Path]:
    """List every file that a run may write, apart from run.json."""
    workflow = run.workflow
    paths = {folder.report, folder.workbook, folder.samples, *map(folder.table, (*workflow.tables, ERRORS, UNPLACED))}
    if run.sheet:
        paths |= {folder.sheet, folder.table(COMPARISON)}
    if run.analysis.model:
        paths.add(folder.model)
    if run.analysis.finder:
        paths.add(folder.finder)
    for source in run.sources:
        paths |= {workflow.record_path(folder, source.name), *workflow.mask_paths(folder, source.name)}
    for sample in samples_of(run.sources):
        paths.update(workflow.other_paths(folder, sample))
    return paths


@contextmanager
def _locked(folder: ResultsFolder) -> Iterator[None]:
    lock = FileLock(folder.path / ".lock", blocking=False)
    try:
        folder.path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise ResultsError(f"{folder.path} is in use by another run. Wait for it, or choose another folder.") from None
    except OSError as error:
        raise WriteError(f"Cannot write to {folder.path}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


def _check_can_hold_results(folder: ResultsFolder, sources: Sequence[Source], outputs: set[Path]) -> None:
    """Refuse a folder that holds the input images, or whose own files and folders have the names of results."""
    inputs = [source.path for source in sources if source.path.exists()]
    input_folders = {path if path.is_dir() else path.parent for path in inputs}
    if any(each.resolve().is_relative_to(folder.path.resolve()) for each in input_folders):
        raise ResultsError(f"{folder.path} holds the input images. Choose a separate folder for the results.")
    names = {RUN_FILE, *(path.relative_to(folder.path).parts[0] for path in outputs)}
    OutputManifest(folder.path).check_free([folder.path / name for name in names], inputs=[])


def _check_review_may_replace(folder: ResultsFolder, stored: StoredRun, run: Run) -> None:
    if stored.state in (folder.known_state, _state_of(folder, run)):
        return
    difference = stored.difference_from(run) or "other inputs"
    which = "newer results" if folder.known_state else "other results"
    raise OtherResultsError(f"{folder.path} holds {which}, made with {difference}.")


def _check_batch_may_replace(
    folder: ResultsFolder, stored: StoredRun, run: Run, match: InputMatch, overwrite: bool
) -> None:
    """Refuse to replace other results without `overwrite`, and never replace good results with only errors."""
    difference = "" if overwrite else stored.difference_from(run)
    if not difference and (
        not overwrite or all(read_error(run.workflow, each, allow_partial=True) for each in run.sources)
    ):
        if match.read_error:
            raise InputError(
                f"{match.read_error} {folder.path} holds results from the intact file, and was left as it is."
            )
        difference = "" if overwrite else match.difference
    if difference:
        kept = "the sample sheet is not" if folder.sheet.exists() and match.is_other_study else "so is any sample sheet"
        raise OtherResultsError(
            f"{folder.path} holds results made with {difference}. "
            f"Choose another folder, or replace them with --overwrite (corrections are kept; {kept})."
        )


def _state_of(folder: ResultsFolder, run: Run) -> str:
    return StoredRun.from_run(run, OutputManifest(folder.path), is_finished=False).state


def _delete_outdated(folder: ResultsFolder, stored: StoredRun, run: Run) -> None:
    """Delete the last run's files that could be mistaken for this run's if it were cancelled.

    The inputs' records are kept: each names its own origin, and an old one shows which image a correction belongs to.
    """
    outputs = _planned_outputs(folder, run)
    written = stored.manifest.written
    stored.manifest.check_free(outputs, inputs=[source.path for source in run.sources])
    outdated = set(written - outputs) | {folder.reference(source.sample) for source in stored.sources}
    if stored.state != _state_of(folder, run) or _has_other_sheet(folder, stored, run):
        outdated |= {path for path in written if path.parent == folder.path} - {folder.sheet}
    if stored.origin != run.origin or stored.command != run.command:
        outdated |= {path for each in stored.sources for path in (folder.mask(each.name), folder.parts(each.name))}
    stored.manifest.delete(outdated - {folder.workbook})
    with suppress(WriteError):  # it is open in Excel, which must not stop the run; a warning follows at the end
        stored.manifest.delete(outdated & {folder.workbook})


def _has_other_sheet(folder: ResultsFolder, stored: StoredRun, run: Run) -> bool:
    """Return whether a run has another sample sheet than the stored tables were made with."""
    kept = b""
    if folder.sheet in stored.manifest.written:
        with suppress(OSError):
            kept = folder.sheet.read_bytes()
    return kept != run.sheet.as_csv().encode()
