"""Who may write to a results folder, and what must go before they do."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from napari_gametes.core.errors import OtherResultsError, ResultsError, WriteError
from napari_gametes.io.atomic import write_text
from napari_gametes.io.discovery import RUN_FILE, Source, is_results_folder
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.groups.sheet import Sheet
from napari_gametes.study.ledger import Ledger
from napari_gametes.study.recognise import holds_same_pictures
from napari_gametes.study.run import Run
from napari_gametes.study.stored_run import StoredRun


@contextmanager
def claimed(
    folder: ResultsFolder, run: Run, outputs: set[Path], overwrite: bool = False, from_review: bool = False
) -> Iterator[None]:
    """Hold a folder for a run, having checked that it is free and that nothing of anyone else's would be lost.

    Parameters
    ----------
    folder : ResultsFolder
        It is made if need be.
    run : Run
        What is about to write.
    outputs : set of Path
        Every file that it may write, apart from run.json, the model, the finder and the sheet.
    overwrite : bool
        Whether other results may be replaced.
    from_review : bool
        A review does not read its files again, so it may replace only the very results that it opened or saved.

    Raises
    ------
    OtherResultsError
        If only `overwrite` is lacking.
    """
    learned = {folder.model: run.analysis.model, folder.finder: run.analysis.finder}
    copies = {path: each for path, each in learned.items() if each is not None}
    outputs = outputs | set(copies)
    if run.sheet:
        outputs.add(folder.sheet)
    starting = StoredRun.from_run(run, Ledger(folder.path, frozenset(outputs)), is_finished=False)
    if not is_results_folder(folder.path):
        _check_can_become_ours(folder, run.sources, outputs)
    with _locked(folder):
        if is_results_folder(folder.path):
            stored = folder.stored_run()
            if stored.gamete != run.gamete:
                raise ResultsError(f"{folder.path} holds {stored.gamete} results. Choose another folder.")
            if not overwrite and from_review:
                _check_review_may_replace(folder, stored, starting, run)
            elif not overwrite:
                _check_run_may_replace(folder, stored, run)
            stored.ledger.check_free(outputs, inputs=[source.path for source in run.sources])
            outdated = _outdated(folder, stored, starting, _is_regrouped(folder, stored, run))
            stored.ledger.delete(outdated - {folder.workbook})
            with suppress(WriteError):  # it is open in Excel, which must not hold up the work; the run says so later
                stored.ledger.delete(outdated & {folder.workbook})
        starting.write()
        if run.sheet:
            write_text(folder.sheet, run.sheet.as_csv())
        for path, each in copies.items():
            each.save(path)
        yield
        # A name that stayed free, such as that of a file that failed, is the user's to take.
        written = Ledger(folder.path, frozenset(filter(Path.exists, outputs)))
        StoredRun.from_run(run, written, is_finished=True).write()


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


def _check_can_become_ours(folder: ResultsFolder, sources: Sequence[Source], outputs: set[Path]) -> None:
    """Refuse a folder that holds the images, or whose own files and folders have the results' names."""
    inputs = [source.path for source in sources if source.path.exists()]
    input_folders = {path if path.is_dir() else path.parent for path in inputs}
    if any(each.resolve().is_relative_to(folder.path.resolve()) for each in input_folders):
        raise ResultsError(f"{folder.path} holds the input images. Choose a separate folder for the results.")
    names = {RUN_FILE, *(path.relative_to(folder.path).parts[0] for path in outputs)}
    Ledger(folder.path).check_free([folder.path / name for name in names], inputs=[])


def _check_review_may_replace(folder: ResultsFolder, stored: StoredRun, starting: StoredRun, run: Run) -> None:
    if stored.state in (folder.known_state, starting.state):
        return
    difference = stored.difference_from(run) or "other inputs"
    which = "newer results" if folder.known_state else "other results"
    raise OtherResultsError(f"{folder.path} holds {which}, made with {difference}.")


def _check_run_may_replace(folder: ResultsFolder, stored: StoredRun, run: Run) -> None:
    if difference := stored.difference_from(run) or _other_study(folder, stored, run):
        raise OtherResultsError(
            f"{folder.path} holds results made with {difference}. "
            "Choose another folder, or replace them with --overwrite (corrections are kept)."
        )


def _other_study(folder: ResultsFolder, stored: StoredRun, run: Run) -> str:
    """Name a stored input which shows that a run is of another study. Names prove nothing: cameras repeat them."""
    new_sources = {source.name: source for source in run.sources}
    left_out = [old for old in stored.sources if old.name not in new_sources]
    kept = [old for old in stored.sources if old.name in new_sources]
    moved = [old for old in kept if old.path.resolve() != new_sources[old.name].path.resolve()]

    def is_still_analysed(old: Source) -> bool:
        record = folder.record_if_readable(old.name, run.analysis.cells_type)
        if record is None:
            return run.command == "analyze"  # a file that failed has nothing to lose; tracks keep no record
        return holds_same_pictures(run.analysis, record, new_sources[old.name])

    strangers = [old for old in left_out + moved if old.path.exists()]
    if moved and not strangers:  # the same study in a new place has all its pictures
        strangers = left_out or [old for old in moved if not is_still_analysed(old)]
    elif left_out and not strangers and not any(map(is_still_analysed, kept)):
        strangers = left_out  # deleting a few files leaves some; emptying and refilling a folder leaves none
    return f"other inputs ({strangers[0].name})" if strangers else ""


def inherited_sheet(folder: ResultsFolder, run: Run) -> Sheet:
    """Give the folder's sheet, unless the run is of another study, whose samples may have the same names."""
    kept = folder.kept_sheet()
    return Sheet() if kept and _holds_other_study(folder, run) else kept


def _holds_other_study(folder: ResultsFolder, run: Run) -> bool:
    """Tell whether a folder's results have nothing in common with a run's inputs, wherever those lie now."""
    stored = folder.stored_run()
    if stored.gamete != run.gamete:
        return True
    paths = {source.path for source in run.sources}
    return not any(old.path in paths for old in stored.sources) and bool(_other_study(folder, stored, run))


def _is_regrouped(folder: ResultsFolder, stored: StoredRun, run: Run) -> bool:
    """Tell whether a run has another sheet than the stored tables were made with."""
    kept = b""
    if folder.sheet in stored.ledger.written:
        with suppress(OSError):
            kept = folder.sheet.read_bytes()
    return kept != run.sheet.as_csv().encode()


def _outdated(folder: ResultsFolder, stored: StoredRun, starting: StoredRun, is_regrouped: bool) -> set[Path]:
    """List the last run's files that would pass for this one's if it were cancelled.

    Records stay: each says what found its cells, and an old one shows whose picture a correction is about.
    """
    outdated = set(stored.ledger.written - starting.ledger.written)
    outdated |= {folder.reference(source.sample) for source in stored.sources}
    if stored.state != starting.state or is_regrouped:
        outdated |= {path for path in stored.ledger.written if path.parent == folder.path} - {folder.sheet}
        outdated |= {folder.tracks(source.name) for source in stored.sources}
    if stored.origin != starting.origin or stored.command != starting.command:
        outdated |= {
            path for source in stored.sources for path in (folder.mask(source.name), folder.parts(source.name))
        }
    return outdated
