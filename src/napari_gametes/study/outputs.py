"""The second pass: score each sample from its stored cells, and write the tables and the report."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import TextIO

import pandas as pd

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.columns import Rows, Table, joined_rows
from napari_gametes.core.corrections import Correction
from napari_gametes.core.errors import WriteError
from napari_gametes.core.limits import limits_in
from napari_gametes.core.progress import Progress
from napari_gametes.core.tally import Counts, Share, Tally
from napari_gametes.io.atomic import atomic
from napari_gametes.io.tables import csv_text, write_table
from napari_gametes.io.workbook import write_workbook
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.groups.cell_values import CellChooser, CellValues, values_of
from napari_gametes.study.groups.comparison import COMPARISON, Comparison
from napari_gametes.study.groups.names import listed
from napari_gametes.study.groups.sheet import Details, Groups, samples_of
from napari_gametes.study.label_files import label_files
from napari_gametes.study.limits import LIMIT_COLUMNS, check_limit_names, checks_of, limit_values, on_idle_limits
from napari_gametes.study.repeats import Repeats, View, views_of
from napari_gametes.study.report.comparison import ComparisonPart
from napari_gametes.study.report.page import MAX_ILLUSTRATED, headlines, write_report
from napari_gametes.study.report.pictures import PictureChooser, Pictures
from napari_gametes.study.report.sample_pages import SampleFacts, sample_pages
from napari_gametes.study.run import ERRORS, UNPLACED, Run
from napari_gametes.study.sample import Sample
from napari_gametes.study.store import CorrectionStore
from napari_gametes.study.stored_file import StoredFile
from napari_gametes.study.summary import Summary, counts_of, remarks_on, samples_table, share_in_words, shares_of
from napari_gametes.study.workers import Workers
from napari_gametes.vision.arrays import Floats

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
    comparison : pandas.DataFrame or None
        As in comparison.csv. None without a sheet.
    remarks : sequence of str
        Sentences on the sheet, on what the comparison leaves out, and on the limits.
    unwritten : str
        Why the workbook is not up to date. Empty if it is.
    """

    folder: Path
    samples: pd.DataFrame
    errors: pd.DataFrame
    unplaced: int = 0
    shares: Sequence[Share] = ()
    corrections: int = 0
    copied: int = 0
    damage: Sequence[str] = ()
    comparison: pd.DataFrame | None = None
    remarks: Sequence[str] = ()
    unwritten: str = ""

    def lines(self, most: int) -> list[str]:
        """Say what happened, for at most so many samples and errors."""
        lines = []
        for summary in self.samples.head(most).to_dict("records"):
            figures = [f"{summary['scored']} scored", f"{summary['excluded']} excluded"]
            if summary.get("distinct_scored", summary["scored"]) != summary["scored"]:
                figures[0] += f" ({summary['distinct_scored']} distinct)"
            figures += [share_in_words(share, summary) for share in self.shares]
            if pd.notna(summary.get("limits")):
                figures.append(f"limits: {summary['limits']}")
            lines.append(f"{summary['sample']}: {', '.join(filter(None, figures))}. {summary['note']}".strip())
        lines += self.lines_on_corrections()
        if self.comparison is not None and len(self.comparison):
            groups = dict.fromkeys(self.comparison[["group_a", "group_b"]].to_numpy().ravel())
            lines.append(f"Groups compared: {', '.join(groups)}; see comparison.csv.")
        lines += filter(None, [*self.remarks, self.unwritten])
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


def check_can_report(run: Run) -> None:
    """Refuse an ambiguous sheet or a mistyped limit, before any work is done or any file is touched."""
    run.sheet.applied_to(samples_of(run.sources))
    check_limit_names(run.analysis)


def planned_outputs(folder: ResultsFolder, run: Run) -> set[Path]:
    """List every file that the two passes may write."""
    analysis = run.analysis
    tables = [analysis.cell_table, *analysis.part_tables, samples_table(analysis, ()), ERRORS, UNPLACED]
    if run.sheet:
        tables.append(COMPARISON)
    paths = {folder.report, folder.workbook, *map(folder.table, tables)}
    for source in run.sources:
        paths |= {folder.record(source.name), *label_files(folder, source.name, analysis)}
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
    """Write the tables, the report and the workbook.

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

    groups = run.sheet.applied_to(samples_of(run.sources))
    failed_files = Counter(source.sample for source in failed)
    scored, without_cell = _write_cells(folder, analysis, groups, files, failed_files, workers, progress)
    shares = shares_of(analysis, (each.summary for each in scored))
    table, samples = _sum_up(analysis, groups, shares, scored)
    samples_csv = pd.DataFrame([sample.row for sample in samples], columns=table.names)
    write_table(folder.table(table), samples_csv)
    tables = [table, *map(groups.carried_into, (analysis.cell_table, *analysis.part_tables)), ERRORS]

    lost = without_cell + store.to_other_pictures() if store else []
    if lost or folder.table(UNPLACED).exists():
        write_table(folder.table(UNPLACED), pd.DataFrame(map(asdict, lost), columns=UNPLACED.names))
        tables.append(UNPLACED)
    applied = store.count() - len({correction.number for correction in without_cell}) if store else 0
    damage = store.damage() if store else []
    result = BatchResult(folder.path, samples_csv, errors_csv, len(lost), shares, applied, damage=damage)

    comparison = Comparison(groups, [sample.row for sample in samples], analysis.measures, shares)
    compared = None
    if run.sheet:
        write_table(folder.table(COMPARISON), comparison.table, rounded=False)
        tables.insert(0, COMPARISON)
        result = replace(result, comparison=comparison.table)
    if len(comparison.table):
        compared = ComparisonPart.from_comparison(comparison, {sample.name: sample.cells for sample in samples})
    remarks = [
        *comparison.sentences(),
        *_on_doubtful_samples(groups, scored),
        *on_idle_limits([sample.checks for sample in samples]),
    ]
    write_report(
        folder,
        run,
        headlines(samples_csv, table, shares),
        sample_pages(analysis, table, shares, samples),
        errors_csv,
        [*result.lines_on_corrections(), *groups.sentences(in_full=True), *remarks],
        compared,
    )
    unwritten = gather_tables(folder, tables, progress)
    return replace(result, remarks=[*groups.sentences(), *remarks], unwritten=unwritten)


def gather_tables(folder: ResultsFolder, tables: Sequence[Table], progress: Progress) -> str:
    """Copy a folder's tables into its workbook. If that is locked, say so rather than fail: all else is done."""
    try:
        write_workbook(folder.workbook, {folder.table(table): table for table in tables}, progress)
    except WriteError as error:
        return f"All is written but {folder.workbook.name}, which is out of date. {error}"
    return ""


@dataclass(frozen=True)
class _ScoredSample:
    """What is kept of a sample once its rows are written."""

    summary: Summary
    cells: CellValues
    pictures: Pictures

    @property
    def is_trusted(self) -> bool:
        """Whether its cells were surely found."""
        return self.summary.sample.analysis.is_reliable(self.summary.tally.distinct)


def _on_doubtful_samples(groups: Groups, scored: Sequence[_ScoredSample]) -> list[str]:
    """Name the compared samples whose cells were not surely found."""
    compared = {sample for group in groups.names for sample in groups.members(group)}
    doubtful = [each.summary.sample.name for each in scored if not each.is_trusted]
    doubtful = [name for name in doubtful if name in compared]
    if not doubtful or len(groups.names) < 2:
        return []
    return [f"Compared, though their counts are unreliable: {listed(doubtful)}."]


def _sum_up(
    analysis: Analysis, groups: Groups, shares: Sequence[Share], scored: Sequence[_ScoredSample]
) -> tuple[Table, list[SampleFacts]]:
    """Declare samples.csv with the columns of the sheet and the limits, and give each sample with its row."""
    limits = limits_in(analysis.settings.limits)
    table = samples_table(analysis, shares)
    if limits:
        *figures, note = table.columns
        table = Table(table.name, (*figures, *LIMIT_COLUMNS, note))
    samples = []
    for each in scored:
        sample = each.summary.sample
        row = each.summary.row(shares)
        checks = checks_of(limits, table, row, each.is_trusted)
        if limits:
            row |= limit_values(checks)
        row |= {name: value or None for name, value in groups.values_for(sample.name, table).items()}
        details = groups.details.get(sample.name, {})
        distinct = each.summary.tally.distinct
        counts = {share.columns[0].name: (share.hits(distinct), distinct.answered(share.question)) for share in shares}
        samples.append(SampleFacts(sample.name, row, counts, details, checks, each.cells, each.pictures))
    return groups.carried_into(table), samples


@dataclass
class _ScoredFiles:
    """What a worker sends back for a few files of one sample. `csv` has their lines of each table."""

    csv: dict[str, str] = field(default_factory=dict)
    rows: Rows = field(default_factory=dict)
    views: list[tuple[View, Counts, Floats]] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    unplaced: list[Correction] = field(default_factory=list)


def _write_cells(
    folder: ResultsFolder,
    analysis: Analysis,
    groups: Groups,
    files: Sequence[StoredFile],
    failed_files: Counter[str],
    workers: Workers,
    progress: Progress,
) -> tuple[list[_ScoredSample], list[Correction]]:
    """Stream every sample's rows to the tables. Give what is kept of each, and the unplaced corrections."""
    files_by_sample: dict[str, list[StoredFile]] = {}
    for file in files:
        files_by_sample.setdefault(file.source.sample, []).append(file)
    samples = list(workers.map(_prepare, ((analysis, name, own) for name, own in files_by_sample.items())))
    chunks = {name: workers.chunks(own, _FILES_A_CALL) for name, own in files_by_sample.items()}
    tables = [analysis.cell_table, *analysis.part_tables]
    calls = (
        (sample, chunk, {table.name: groups.values_for(sample.name, table) for table in tables})
        for sample in samples
        for chunk in chunks[sample.name]
    )
    scored_chunks = workers.map(_score, calls)
    done = 0
    kept: list[_ScoredSample] = []
    lost = []
    with _open_tables(folder, [groups.carried_into(table) for table in tables]) as csv_files:
        for sample in samples:
            tally = Tally()
            repeats = Repeats(analysis)
            remarks = []
            cells = CellChooser(analysis, len(samples))
            pictures = PictureChooser(sample, files_by_sample[sample.name]) if len(kept) < MAX_ILLUSTRATED else None
            own_chunks = chunks[sample.name]
            for chunk, scored in zip(own_chunks, islice(scored_chunks, len(own_chunks)), strict=True):
                for name, text in scored.csv.items():
                    csv_files[name].write(text)
                for view, counts, values in scored.views:
                    group = repeats.group_of(view)
                    tally.add(counts, group, view.identities, view.continues_video)
                    cells.add(group, counts, values)
                if pictures:
                    pictures.add(scored.rows)
                remarks += scored.remarks
                lost += scored.unplaced
                done += len(chunk)
                progress(done, len(files), "Scoring")
            summary = Summary(sample, tally, remarks, failed_files[sample.name])
            kept.append(_ScoredSample(summary, cells.chosen(), pictures.draw() if pictures else Pictures()))
    return kept, lost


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


def _score(sample: Sample, files: Sequence[StoredFile], from_sheet: Mapping[str, Details]) -> _ScoredFiles:
    """Score a few files. `from_sheet` has what the sheet adds to their rows of each table, by its name."""
    scored = _ScoredFiles()
    frames = []
    for stored in files:
        file = stored.load()
        own = sample.score(file)
        frames += own
        for view in views_of(sample.analysis, file.name, file.record):
            scored.views.append((view, counts_of(view, own), values_of([own[number] for number in view.frames])))
        scored.remarks += remarks_on(file)
        scored.unplaced += file.unplaced()
    scored.rows = joined_rows(frame.rows for frame in frames)
    for table in (sample.analysis.cell_table, *sample.analysis.part_tables):
        rows = table.data_frame(joined_rows(frame.tables[table.name] for frame in frames))
        for place, (name, value) in enumerate(from_sheet[table.name].items(), start=1):
            rows.insert(place, name, value)
        scored.csv[table.name] = csv_text(rows, header=False)
    return scored
