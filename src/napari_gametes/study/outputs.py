"""The second pass: score each sample from its stored cells, and write the tables and the report."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from typing import TextIO

import pandas as pd

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.columns import Rows, Table, joined_rows
from napari_gametes.core.corrections import Correction
from napari_gametes.core.progress import Progress
from napari_gametes.core.tally import Share, Tally
from napari_gametes.io.atomic import atomic
from napari_gametes.io.tables import csv_text, write_table
from napari_gametes.study.extract import Outcome, StoredFile
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.report.page import MAX_SECTIONS, Section, headlines, write_report
from napari_gametes.study.report.section import SectionBuilder
from napari_gametes.study.run import ERRORS, UNPLACED, Run
from napari_gametes.study.sample import Sample
from napari_gametes.study.summary import samples_table, share_in_words
from napari_gametes.study.workers import Workers

_FILES_A_CALL = 64  # scoring a file takes a few milliseconds


@dataclass(frozen=True)
class BatchResult:
    """What a run wrote.

    Attributes
    ----------
    folder : Path
        The results folder.
    samples, errors : pandas.DataFrame
        As in samples.csv and errors.csv.
    unplaced : int
        The corrections whose cell is no longer found.
    shares : sequence of Share
        The percentages that `samples` has.
    """

    folder: Path
    samples: pd.DataFrame
    errors: pd.DataFrame
    unplaced: int = 0
    shares: Sequence[Share] = ()

    def lines(self, most: int) -> list[str]:
        """Say what happened, for at most so many samples and errors."""
        lines = []
        for summary in self.samples.head(most).to_dict("records"):
            figures = [f"{summary['scored']} scored", f"{summary['excluded']} excluded"]
            figures += [share_in_words(share, summary) for share in self.shares if share.is_headline]
            lines.append(f"{summary['sample']}: {', '.join(filter(None, figures))}. {summary['note']}".strip())
        if self.unplaced:
            lines.append(
                f"Corrections that match no cell now: {self.unplaced}. They are kept; see unplaced_corrections.csv."
            )
        if len(self.errors):
            lines.append(f"Files with errors: {len(self.errors)}; see errors.csv.")
        return lines + [f"{file}: {error}" for file, error in self.errors.head(most).itertuples(index=False)]


def planned_outputs(folder: ResultsFolder, run: Run) -> set[Path]:
    """List every file that the two passes may write."""
    analysis = run.analysis
    tables = [analysis.cell_table, *analysis.part_tables, samples_table(analysis), ERRORS, UNPLACED]
    paths = {folder.report, *map(folder.table, tables)}
    for source in run.sources:
        paths |= {folder.record(source.name), folder.mask(source.name)}
        if analysis.model is None:
            paths.add(folder.reference(source.sample))
    return paths


def write_outputs(
    folder: ResultsFolder, run: Run, outcomes: Sequence[Outcome], workers: Workers, progress: Progress
) -> BatchResult:
    """Write the tables and the report.

    Parameters
    ----------
    folder : ResultsFolder
        Claimed for the run, and holding its records.
    run : Run
        What made them.
    outcomes : sequence of Outcome
        How the first pass went for each of the run's sources.
    workers : Workers
        What does the scoring.
    progress : Progress
        Told of each few files.

    Returns
    -------
    BatchResult
    """
    analysis = run.analysis
    journal = folder.journal()
    files_by_sample: dict[str, list[StoredFile]] = {}
    failures = []
    for source, outcome in zip(run.sources, outcomes, strict=True):
        if outcome.has_cells:
            file = StoredFile(folder, analysis.cells_type, source, journal.of_file(source.name))
            files_by_sample.setdefault(source.sample, []).append(file)
        if outcome.error:
            failures.append((source.name, outcome.error))
    errors = pd.DataFrame(failures, columns=ERRORS.names)
    write_table(folder.table(ERRORS), errors)

    samples, sections, lost = _write_samples(folder, analysis, files_by_sample, workers, progress)

    analysed = {file.source.name for files in files_by_sample.values() for file in files}
    lost += [correction for correction in journal.corrections if correction.file not in analysed]
    if lost or folder.table(UNPLACED).exists():
        write_table(folder.table(UNPLACED), pd.DataFrame(map(asdict, lost), columns=UNPLACED.names))
    overview = headlines(samples, samples_table(analysis), analysis.shares)
    write_report(folder, run, overview, sections, errors, len(lost))
    return BatchResult(folder.path, samples, errors, len(lost), analysis.shares)


@dataclass
class _ScoredFiles:
    """What a worker sends back for a few files of one sample.

    `csv` has their lines of each table. `frames` has each frame's rows, and whether it continues a video.
    """

    csv: dict[str, str] = field(default_factory=dict)
    frames: list[tuple[Rows, bool]] = field(default_factory=list)
    unplaced: list[Correction] = field(default_factory=list)


def _write_samples(
    folder: ResultsFolder,
    analysis: Analysis,
    files_by_sample: dict[str, list[StoredFile]],
    workers: Workers,
    progress: Progress,
) -> tuple[pd.DataFrame, list[Section], list[Correction]]:
    """Stream every sample's rows to the tables. Give samples.csv, the report's sections, and unplaced corrections."""
    samples = list(workers.map(_prepare, ((analysis, name, files) for name, files in files_by_sample.items())))
    chunks = {name: workers.chunks(files, _FILES_A_CALL) for name, files in files_by_sample.items()}
    scored_chunks = workers.map(_score, ((sample, chunk) for sample in samples for chunk in chunks[sample.name]))
    total = sum(map(len, files_by_sample.values()))
    done = 0
    summaries = []
    sections: list[Section] = []
    lost = []
    with _open_tables(folder, [analysis.cell_table, *analysis.part_tables]) as csv_files:
        for sample in samples:
            tally = Tally(analysis)
            section = SectionBuilder(sample, files_by_sample[sample.name]) if len(sections) < MAX_SECTIONS else None
            own_chunks = chunks[sample.name]
            for chunk, scored in zip(own_chunks, islice(scored_chunks, len(own_chunks)), strict=True):
                for name, text in scored.csv.items():
                    csv_files[name].write(text)
                for rows, continues_video in scored.frames:
                    tally.add(rows, continues_video)
                if section:
                    section.add(joined_rows(rows for rows, _ in scored.frames))
                lost += scored.unplaced
                done += len(chunk)
                progress(done, total, "Scoring")
            summaries.append(sample.summary_from(tally))
            if section:
                sections.append(section.finish(summaries[-1]))
    table = samples_table(analysis)
    samples_csv = pd.DataFrame(summaries, columns=table.names)
    write_table(folder.table(table), samples_csv)
    return samples_csv, sections, lost


@contextmanager
def _open_tables(folder: ResultsFolder, tables: Sequence[Table]) -> Iterator[dict[str, TextIO]]:
    """Open each table with its header written. The files appear when the block ends."""
    with ExitStack() as stack:
        files: dict[str, TextIO] = {}
        for table in tables:
            temporary = stack.enter_context(atomic(folder.table(table)))
            files[table.name] = stack.enter_context(temporary.open("w", encoding="utf-8", newline=""))
            files[table.name].write(csv_text(pd.DataFrame(columns=table.names)))
        yield files


def _prepare(analysis: Analysis, name: str, files: Sequence[StoredFile]) -> Sample:
    sample = Sample.from_files(analysis, name, files)
    analysis.save_reference(sample.scorer, files[0].folder.reference(name), name)
    return sample


def _score(sample: Sample, files: Sequence[StoredFile]) -> _ScoredFiles:
    scored = _ScoredFiles()
    frames = []
    for stored in files:
        file = stored.load()
        frames += sample.score(file)
        scored.unplaced += file.unplaced()
    scored.frames = [(frame.rows, frame.place.continues_video) for frame in frames]
    for table in (sample.analysis.cell_table, *sample.analysis.part_tables):
        rows = joined_rows(frame.tables[table.name] for frame in frames)
        scored.csv[table.name] = csv_text(table.data_frame(rows), header=False)
    return scored
