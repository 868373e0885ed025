"""The second pass: score each sample from its stored cells, and write the tables and the report."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.columns import Rows, joined_rows
from napari_gametes.core.corrections import Correction
from napari_gametes.core.progress import Progress
from napari_gametes.core.tally import Counts, Share, Tally
from napari_gametes.io.tables import csv_text
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.groups.cell_values import CellChooser, CellValues, values_of
from napari_gametes.study.groups.comparison import COMPARISON, Comparison
from napari_gametes.study.groups.names import listed
from napari_gametes.study.groups.sheet import Details, Groups, samples_of
from napari_gametes.study.label_files import label_files
from napari_gametes.study.limits import (
    limits_on,
    with_limits,
)
from napari_gametes.study.outputs import BatchResult, StudyFacts, finish_outputs, open_tables, with_sheet_and_limits
from napari_gametes.study.repeats import Repeats, View, views_of
from napari_gametes.study.report.page import MAX_ILLUSTRATED
from napari_gametes.study.report.pictures import PictureChooser, Pictures
from napari_gametes.study.report.sample_pages import SampleFacts, sample_pages
from napari_gametes.study.run import ERRORS, UNPLACED, Run
from napari_gametes.study.sample import Sample
from napari_gametes.study.store import CorrectionStore
from napari_gametes.study.stored_file import StoredFile
from napari_gametes.study.summary import Summary, counts_of, remarks_on, samples_table, shares_of
from napari_gametes.study.workers import Workers
from napari_gametes.vision.arrays import Floats

_FILES_A_CALL = 64  # scoring a file takes a few milliseconds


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
    groups = run.sheet.applied_to(samples_of(run.sources))
    failed_files = Counter(source.sample for source in run.sources if source.name in errors)
    scored, without_cell = _write_cells(folder, analysis, groups, files, failed_files, workers, progress)
    shares = shares_of(analysis, (each.summary for each in scored))
    limits, on_other_limits = limits_on(analysis, run.command)
    own_table = with_limits(samples_table(analysis, shares), limits)
    samples = [with_sheet_and_limits(each.facts(shares), own_table, limits, groups, each.is_trusted) for each in scored]
    table = groups.carried_into(own_table)
    study = StudyFacts(
        samples=samples,
        table=table,
        shares=shares,
        other_tables=[groups.carried_into(each) for each in (analysis.cell_table, *analysis.part_tables)],
        comparison=Comparison(groups, [sample.row for sample in samples], analysis.measures, shares),
        pages=sample_pages(analysis, table, shares, samples),
        remarks=[*_on_doubtful_samples(groups, scored), *on_other_limits],
    )
    return finish_outputs(folder, run, study, errors, store, without_cell, progress)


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

    def facts(self, shares: Sequence[Share]) -> SampleFacts:
        """Give its row of samples.csv, with what else the report shows of it."""
        distinct = self.summary.tally.distinct
        counts = {share.columns[0].name: (share.hits(distinct), distinct.answered(share.question)) for share in shares}
        return SampleFacts(self.summary.sample.name, self.summary.row(shares), counts, self.cells, self.pictures)


def _on_doubtful_samples(groups: Groups, scored: Sequence[_ScoredSample]) -> list[str]:
    """Name the compared samples whose cells were not surely found."""
    compared = {sample for group in groups.names for sample in groups.members(group)}
    doubtful = [each.summary.sample.name for each in scored if not each.is_trusted]
    doubtful = [name for name in doubtful if name in compared]
    if not doubtful or len(groups.names) < 2:
        return []
    return [f"Compared, though their counts are unreliable: {listed(doubtful)}."]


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
    with open_tables(folder, [groups.carried_into(table) for table in tables]) as csv_files:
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
