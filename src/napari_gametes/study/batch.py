"""Many files in, one results folder out: the path that the command line, Python and the Batch widget all take."""

from collections.abc import Sequence
from dataclasses import replace

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.progress import Progress
from napari_gametes.io.discovery import Source
from napari_gametes.study.borrowing import loans_due
from napari_gametes.study.claim import claimed, inherited_sheet
from napari_gametes.study.facts import FrameFacts
from napari_gametes.study.first_pass import FirstPass, Outcome
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.groups.sheet import Sheet
from napari_gametes.study.outputs import BatchResult, check_can_report
from napari_gametes.study.record import MaskState
from napari_gametes.study.run import Run
from napari_gametes.study.second_pass import planned_outputs, write_outputs
from napari_gametes.study.store import CorrectionStore
from napari_gametes.study.stored_file import StoredFile
from napari_gametes.study.user_data import UserJournals
from napari_gametes.study.workers import WORKER_CRASHED, Workers

_FILES_A_CALL = 16  # a few tenths of a second of work


def run_batch(
    analysis: Analysis,
    sources: list[Source],
    folder: ResultsFolder,
    workers: Workers,
    overwrite: bool,
    progress: Progress,
    sheet: Sheet | None = None,
) -> BatchResult:
    """Run both passes. The same call again resumes, and redoes only the files that have changed.

    Parameters
    ----------
    analysis : Analysis
        The gamete's.
    sources : list of Source
        The input files, sample by sample.
    folder : ResultsFolder
        Where the results go.
    workers : Workers
        What does the work.
    overwrite : bool
        Whether results that were made in another way may be replaced. Corrections never are.
    progress : Progress
        Told of each few files.
    sheet : Sheet, optional
        By default, the one that the folder keeps.

    Returns
    -------
    BatchResult
    """
    run = Run.starting_now("analyze", analysis, sources)
    run = replace(run, sheet=inherited_sheet(folder, run) if sheet is None else sheet)
    check_can_report(run)
    with claimed(folder, run, planned_outputs(folder, run), overwrite):
        # Only this process reads the user's folder: a cluster's workers may have another, or none.
        user = UserJournals(run.gamete) if analysis.settings.use_corrections else None
        journal = folder.journal()
        first_pass = FirstPass(analysis, run.origin, folder, user is not None and user.has_first_release_journals)
        outcomes = _find_cells(first_pass, sources, workers, progress)
        outcomes |= _borrow_sizes(first_pass, sources, outcomes, workers, progress)
        contents = {name: outcome.content for name, outcome in outcomes.items() if outcome.content}

        store = None
        copied = 0
        if user:
            store = CorrectionStore(contents, user, journal)
            copied = store.keep_in(journal)
        files = [
            StoredFile(
                folder,
                analysis.cells_type,
                source,
                corrections=store.of_file(source.name) if store else {},
                pixel_sizes={facts.pixel_size for facts in contents[source.name].facts},
            )
            for source in sources
            if source.name in contents
        ]
        outcomes |= _redraw(first_pass, files, outcomes, workers)

        analysed = [file for file in files if outcomes[file.source.name].content]
        errors = {name: outcome.error for name, outcome in outcomes.items() if outcome.error}
        return replace(write_outputs(folder, run, analysed, errors, store, workers, progress), copied=copied)


def _find_cells(
    first_pass: FirstPass, sources: list[Source], workers: Workers, progress: Progress
) -> dict[str, Outcome]:
    """Bring every file's record up to date, and give the outcomes by its name."""
    outcomes = {}
    progress(0, len(sources), "Analysing")
    results = workers.map_items(
        FirstPass.find_cells,
        first_pass,
        sources,
        _FILES_A_CALL,
        lambda source: first_pass.failed(source, WORKER_CRASHED),
    )
    for source, outcome in zip(sources, results, strict=True):
        outcomes[source.name] = outcome
        progress(len(outcomes), len(sources), "Analysing")
    return outcomes


def _borrow_sizes(
    first_pass: FirstPass, sources: list[Source], outcomes: dict[str, Outcome], workers: Workers, progress: Progress
) -> dict[str, Outcome]:
    """Search thin frames again where their sample suggests other sizes than before, and give those files' outcomes."""
    samples: dict[str, dict[Source, Sequence[FrameFacts]]] = {}
    for source in sources:
        if content := outcomes[source.name].content:
            samples.setdefault(source.sample, {})[source] = content.facts
    due = [
        (source, loans)
        for files in samples.values()
        for source, loans in zip(files, loans_due(first_pass.analysis, list(files.values())), strict=True)
        if loans
    ]
    results = workers.map_items(
        FirstPass.borrow_sizes, first_pass, due, _FILES_A_CALL, lambda each: first_pass.failed(each[0], WORKER_CRASHED)
    )
    redone = {}
    for (source, _), outcome in zip(due, results, strict=True):
        redone[source.name] = outcome
        progress(len(redone), len(due), "Searching thin fields again")
    return redone


def _redraw(
    first_pass: FirstPass, files: list[StoredFile], outcomes: dict[str, Outcome], workers: Workers
) -> dict[str, Outcome]:
    """Write the masks that do not show the present corrections and pixel size, and give those files' outcomes."""
    imposed = first_pass.analysis.settings.pixel_size_imposed
    stale = [
        file
        for file in files
        if outcomes[file.source.name].mask_state
        != MaskState.from_corrections(file.corrections, imposed(file.pixel_sizes))
    ]
    results = workers.map_items(
        FirstPass.redraw, first_pass, stale, _FILES_A_CALL, lambda file: first_pass.failed(file.source, WORKER_CRASHED)
    )
    return {file.source.name: outcome for file, outcome in zip(stale, results, strict=True)}
