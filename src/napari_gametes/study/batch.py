"""Many files in, one results folder out: the path that the command line, Python and the Batch widget all take."""

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.progress import Progress
from napari_gametes.io.discovery import Source
from napari_gametes.study.extract import Outcome, StoredFile, extract_files
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.outputs import BatchResult, planned_outputs, write_outputs
from napari_gametes.study.run import Origin, Run
from napari_gametes.study.workers import Workers

_FILES_A_CALL = 16  # a few tenths of a second of work


def run_batch(
    analysis: Analysis,
    sources: list[Source],
    folder: ResultsFolder,
    workers: Workers,
    overwrite: bool,
    progress: Progress,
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

    Returns
    -------
    BatchResult
    """
    run = Run("analyze", analysis, sources, Origin.for_new_results(analysis))
    with folder.claimed(run, planned_outputs(folder, run), overwrite):
        journal = folder.journal()
        files = [StoredFile(folder, analysis.cells_type, source, journal.of_file(source.name)) for source in sources]
        outcomes: list[Outcome] = []
        progress(0, len(sources), "Analysing")
        for done in workers.map(extract_files, ((analysis, chunk) for chunk in workers.chunks(files, _FILES_A_CALL))):
            outcomes += done
            progress(len(outcomes), len(sources), "Analysing")
        return write_outputs(folder, run, outcomes, workers, progress)
