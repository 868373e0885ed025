"""The second pass: score each sample from its stored cells, and write the tables and the report."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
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
from napari_gametes.core.tally import Counts, Share, Tally
from napari_gametes.io.atomic import atomic
from napari_gametes.io.tables import csv_text, write_table
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.repeats import Repeats, View, views_of
from napari_gametes.study.report.page import MAX_SECTIONS, Section, headlines, write_report
from napari_gametes.study.report.section import SectionBuilder
from napari_gametes.study.run import ERRORS, UNPLACED, Run
from napari_gametes.study.sample import Sample
from napari_gametes.study.store import CorrectionStore
from napari_gametes.study.stored_file import StoredFile
from napari_gametes.study.summary import Summary, counts_of, remarks_on, samples_table, share_in_words, shares_of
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
        The corrections whose picture or cell is no longer found.
    shares : sequence of Share
        The percentages that `samples` has.
    corrections : int
        Those that were applied.
    copied : int
        The corrections that came from the user's data folder, and are now in the results folder too.
    damage : sequence of str
        A sentence on each journal of corrections that has damaged lines.
    """

    folder: Path
    samples: pd.DataFrame
    errors: pd.DataFrame
    unplaced: int = 0
    shares: Sequence[Share] = ()
    corrections: int = 0
    copied: int = 0
    damage: Sequence[str] = ()

    def lines(self, most: int) -> list[str]:
        """Say what happened, for at most so many samples and errors."""
        lines = []
        for summary in self.samples.head(most).to_dict("records"):
            figures = [f"{summary['scored']} scored", f"{summary['excluded']} excluded"]
            if summary.get("distinct_scored", summary["scored"]) != summary["scored"]:
                figures[0] += f" ({summary['distinct_scored']} distinct)"
            figures += [share_in_words(share, summary) for share in self.shares]
            lines.append(f"{summary['sample']}: {', '.join(filter(None, figures))}. {summary['note']}".strip())
        lines += self.lines_on_corrections()
        if len(self.errors):
            lines.append(f"Files with errors: {len(self.errors)}; see errors.csv.")
        return lines + [f"{file}: {error}" for file, error in self.errors.head(most).itertuples(index=False)]

    def lines_on_corrections(self) -> list[str]:
        """Say how many corrections were applied, and which were not."""
        lines = []
        if self.corrections:
            lines.append(f"Corrections applied: {self.corrections}.")
        if self.copied:
            lines.append(f"Corrections copied into the results from your work in napari: {self.copied}.")
        if self.unplaced:
            lines.append(
                f"Corrections that match no cell now: {self.unplaced}. They are kept; see unplaced_corrections.csv."
            )
        return [*lines, *self.damage]


def planned_outputs(folder: ResultsFolder, run: Run) -> set[Path]:
    """List every file that the two passes may write."""
    analysis = run.analysis
    tables = [analysis.cell_table, *analysis.part_tables, samples_table(analysis, ()), ERRORS, UNPLACED]
    paths = {folder.report, *map(folder.table, tables)}
    for source in run.sources:
        paths |= {folder.record(source.name), folder.mask(source.name)}
        if analysis.model is None:
            paths.add(folder.reference(source.sample))
    return paths


def write_outputs(
    folder: ResultsFolder,
    run: Run,
    files: Sequence[StoredFile],
    errors: Mapping[str, str],
    store: CorrectionStore | None,
    workers: Workers,
    progress: Progress,
) -> BatchResult:
    """Write the tables and the report.

    Parameters
    ----------
    folder : ResultsFolder
        Claimed for the run, and holding its records.
    run : Run
        What made them.
    files : sequence of StoredFile
        Those of its sources that have a record.
    errors : mapping of str to str
        What went wrong with a source, by its name.
    store : CorrectionStore or None
        From which the files' corrections come. None for the machine's answers alone.
    workers : Workers
        What does the scoring.
    progress : Progress
        Told of each few files.

    Returns
    -------
    BatchResult
    """
    analysis = run.analysis
    failed = [source for source in run.sources if source.name in errors]
    errors_csv = pd.DataFrame([(source.name, errors[source.name]) for source in failed], columns=ERRORS.names)
    write_table(folder.table(ERRORS), errors_csv)

    failed_files = Counter(source.sample for source in failed)
    summaries, sections, without_cell = _write_cells(folder, analysis, files, failed_files, workers, progress)
    shares = shares_of(analysis, summaries)
    table = samples_table(analysis, shares)
    samples_csv = pd.DataFrame([summary.row(shares) for summary in summaries], columns=table.names)
    write_table(folder.table(table), samples_csv)

    lost = without_cell + store.to_other_pictures() if store else []
    if lost or folder.table(UNPLACED).exists():
        write_table(folder.table(UNPLACED), pd.DataFrame(map(asdict, lost), columns=UNPLACED.names))
    applied = store.count() - len({correction.number for correction in without_cell}) if store else 0
    damage = store.damage() if store else []
    result = BatchResult(folder.path, samples_csv, errors_csv, len(lost), shares, applied, damage=damage)
    overview = headlines(samples_csv, table, shares)
    write_report(folder, run, overview, sections, errors_csv, result.lines_on_corrections())
    return result


@dataclass
class _ScoredFiles:
    """What a worker sends back for a few files of one sample. `csv` has their lines of each table."""

    csv: dict[str, str] = field(default_factory=dict)
    rows: Rows = field(default_factory=dict)
    views: list[tuple[View, Counts]] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    unplaced: list[Correction] = field(default_factory=list)


def _write_cells(
    folder: ResultsFolder,
    analysis: Analysis,
    files: Sequence[StoredFile],
    failed_files: Counter[str],
    workers: Workers,
    progress: Progress,
) -> tuple[list[Summary], list[Section], list[Correction]]:
    """Stream every sample's rows to the tables. Give its summary, the report's sections, and unplaced corrections."""
    files_by_sample: dict[str, list[StoredFile]] = {}
    for file in files:
        files_by_sample.setdefault(file.source.sample, []).append(file)
    samples = list(workers.map(_prepare, ((analysis, name, own) for name, own in files_by_sample.items())))
    chunks = {name: workers.chunks(own, _FILES_A_CALL) for name, own in files_by_sample.items()}
    scored_chunks = workers.map(_score, ((sample, chunk) for sample in samples for chunk in chunks[sample.name]))
    done = 0
    summaries = []
    sections: list[Section] = []
    lost = []
    with _open_tables(folder, [analysis.cell_table, *analysis.part_tables]) as csv_files:
        for sample in samples:
            tally = Tally()
            repeats = Repeats(analysis)
            remarks = []
            section = SectionBuilder(sample, files_by_sample[sample.name]) if len(sections) < MAX_SECTIONS else None
            own_chunks = chunks[sample.name]
            for chunk, scored in zip(own_chunks, islice(scored_chunks, len(own_chunks)), strict=True):
                for name, text in scored.csv.items():
                    csv_files[name].write(text)
                for view, counts in scored.views:
                    tally.add(counts, repeats.group_of(view), view.identities, view.continues_video)
                if section:
                    section.add(scored.rows)
                remarks += scored.remarks
                lost += scored.unplaced
                done += len(chunk)
                progress(done, len(files), "Scoring")
            summaries.append(Summary(sample, tally, remarks, failed_files[sample.name]))
            if section:
                sections.append(section.finish(summaries[-1].row(shares=())))
    return summaries, sections, lost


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
        own = sample.score(file)
        frames += own
        scored.views += [(view, counts_of(view, own)) for view in views_of(sample.analysis, file.name, file.record)]
        scored.remarks += remarks_on(file)
        scored.unplaced += file.unplaced()
    scored.rows = joined_rows(frame.rows for frame in frames)
    for table in (sample.analysis.cell_table, *sample.analysis.part_tables):
        rows = joined_rows(frame.tables[table.name] for frame in frames)
        scored.csv[table.name] = csv_text(table.data_frame(rows), header=False)
    return scored
