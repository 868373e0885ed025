"""Many files in, one results folder out: the one path that the command line, Python and the Batch widget take."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from napari_gametes.batch.extract import Job, extract_files
from napari_gametes.batch.oocyte import write_oocyte_tables
from napari_gametes.batch.sperm import write_sperm_tables
from napari_gametes.batch.workers import Workers, start_workers
from napari_gametes.core.progress import Progress, ignore
from napari_gametes.core.settings import Settings
from napari_gametes.io.discovery import Source, find_sources
from napari_gametes.io.tables import write_table
from napari_gametes.report.page import write_report
from napari_gametes.results.folder import ResultsFolder, Run
from napari_gametes.results.pipeline import SpermPipeline, pipeline_for


@dataclass(frozen=True)
class BatchResult:
    """`samples` and `errors` are as in their CSV files. `unplaced` counts corrections whose cell is no longer found."""

    folder: Path
    samples: pd.DataFrame
    errors: pd.DataFrame
    unplaced: int = 0

    def lines(self, most: int) -> list[str]:
        """What happened, for at most so many samples and errors."""
        lines = []
        for row in self.samples.head(most).to_dict("records"):
            counts = [f"{row['scored']} scored", f"{row['excluded']} excluded"]
            for name, meaning in (("percent_normal", "normal"), ("percent_visible", "with a polar body")):
                counts += [] if pd.isna(row.get(name)) else [f"{row[name]:.1f}% {meaning}"]
            lines.append(f"{row['sample']}: {', '.join(counts)}. {row.get('note', '')}".strip())
        if self.unplaced:
            lines.append(
                f"Corrections that match no cell now: {self.unplaced}. They are kept; see unplaced_corrections.csv."
            )
        if len(self.errors):
            lines.append(f"Files with errors: {len(self.errors)}; see errors.csv.")
        return lines + [f"{file}: {error}" for file, error in self.errors.head(most).itertuples(index=False)]


def analyze_files(
    inputs: str | Path | Sequence[str | Path],
    out: str | Path,
    settings: Settings,
    *,
    model: Any = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = ignore,
    on_grouped: Callable[[list[Source]], None] | None = None,
) -> BatchResult:
    """Analyse files and folders into the folder `out`. The kind of `settings` chooses the gamete.

    The same call again resumes, and redoes only the files that have changed.
    Results made in another way are replaced only with `overwrite`, and corrections never.
    """
    sources = find_sources([inputs] if isinstance(inputs, str | Path) else inputs, settings.sample_by)
    run, folder = Run("analyze", pipeline_for(settings, model), sources), ResultsFolder(Path(os.path.abspath(out)))
    if on_grouped:
        on_grouped(sources)
    with start_workers(jobs, scheduler, len(sources)) as workers, folder.claimed(run, overwrite):
        journal = folder.journal()
        chunks = workers.chunks([(source, journal.of_file(source.name)) for source in sources], 16)
        outcomes: list[tuple[bool, str]] = []
        progress(0, len(sources), "Analysing")
        for part in workers.map(extract_files, ((folder, run.pipeline, chunk) for chunk in chunks)):
            outcomes += part
            progress(len(outcomes), len(sources), "Analysing")
        return write_outputs(folder, run, outcomes, workers, progress)


def write_outputs(
    folder: ResultsFolder, run: Run, outcomes: list[tuple[bool, str]], workers: Workers, progress: Progress
) -> BatchResult:
    """The tables and the report, from the cells on disk. `outcomes` say which files have any, and what went wrong."""
    journal = folder.journal()
    jobs: list[Job] = [
        (source, journal.of_file(source.name)) for source, (read, _) in zip(run.sources, outcomes, strict=True) if read
    ]
    failures = [(source.name, error) for source, (_, error) in zip(run.sources, outcomes, strict=True) if error]
    errors = pd.DataFrame(failures, columns=["file", "error"])
    write_table(folder.table("errors"), errors)
    if isinstance(run.pipeline, SpermPipeline):
        samples, sections, lost = write_sperm_tables(folder, run.pipeline, jobs, workers, progress)
    else:
        samples, sections, lost = write_oocyte_tables(folder, run.pipeline, jobs, workers, progress)
    names = {source.name for source, _ in jobs}
    lost += [correction for correction in journal.corrections if correction.file not in names]
    if lost or folder.table("unplaced_corrections").exists():
        columns = ["file", "frame", "y", "x", "kind", "value"]
        write_table(
            folder.table("unplaced_corrections"),
            pd.DataFrame([vars(correction) for correction in lost], columns=columns),
        )
    write_report(folder, run, samples, sections, errors, len(lost))
    return BatchResult(folder.path, samples, errors, len(lost))
