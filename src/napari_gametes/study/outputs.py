"""The second pass of a batch or a save: evaluate the stored records, and write the tables, report and workbook."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from io import StringIO
from itertools import islice
from math import inf
from pathlib import Path
from typing import Any, TextIO, TypeVar

import pandas as pd

from napari_gametes.core.columns import Row, Rows, Table, concatenate_rows
from napari_gametes.core.corrections import Correction
from napari_gametes.core.errors import FILE_ERRORS, WriteError
from napari_gametes.core.progress import Progress, catch_file_errors
from napari_gametes.core.tally import Percentage
from napari_gametes.io.atomic import atomic
from napari_gametes.io.tables import csv_text, write_table
from napari_gametes.io.workbook import write_workbook
from napari_gametes.study.corrections.store import CorrectionStore
from napari_gametes.study.groups.comparison import COMPARISON
from napari_gametes.study.groups.sheet import Details, Groups, samples_of
from napari_gametes.study.limits import (
    add_limit_columns,
    applicable_limits,
    check_limits,
    limit_values,
    unused_limit_notes,
)
from napari_gametes.study.parallel.workers import Workers
from napari_gametes.study.report.comparison import ComparisonSection
from napari_gametes.study.report.page import MAX_ILLUSTRATED, overview_tables, write_report
from napari_gametes.study.report.sample_pages import SamplePageData
from napari_gametes.study.results.folder import ResultsFolder
from napari_gametes.study.results.run import ERRORS, UNPLACED, Run
from napari_gametes.study.workflow import FileResult, SampleInputs, StoredFile, StudySummary, Workflow

Value = TypeVar("Value")

_STILLS_PER_CALL = 64  # scoring a still takes a few milliseconds
# Rows are formatted in batches, since that is slow for each call, but a long video's must not all be in memory.
_MAX_WAITING_ROWS = 20_000
_MAX_WAITING_PARTS = 500


@dataclass(frozen=True, repr=False)
class BatchResult:
    """The results of a batch run or a save.

    Attributes
    ----------
    folder : Path
        The results folder.
    samples, errors : pandas.DataFrame
        As in samples.csv and errors.csv.
    unplaced : int
        The number of corrections whose image or cell is no longer found.
    percentages : sequence of Percentage
        The percentages among the columns of `samples`.
    corrections : int
        The number of corrections that were applied.
    copied : int
        The number of corrections that came from the user's data folder, and are now in the results folder too.
    damage : sequence of str
        A warning for each journal of corrections that has damaged lines.
    comparison : pandas.DataFrame or None
        As in comparison.csv. None without a sheet.
    remarks : sequence of str
        Notes on the sheet, on samples that the comparison leaves out, and on the limits.
    unwritten : str
        Why the workbook is not up to date. Empty if it is.
    """

    folder: Path
    samples: pd.DataFrame
    errors: pd.DataFrame
    unplaced: int = 0
    percentages: Sequence[Percentage] = ()
    corrections: int = 0
    copied: int = 0
    damage: Sequence[str] = ()
    comparison: pd.DataFrame | None = None
    remarks: Sequence[str] = ()
    unwritten: str = ""
    _headline: Callable[[Row, Sequence[Percentage]], list[str]] = Workflow.headline

    def __repr__(self) -> str:
        """Describe the run in one line."""
        return f"<BatchResult: {len(self.samples)} samples, {len(self.errors)} errors, in {str(self.folder)!r}>"

    def lines(self, max_listed: int) -> list[str]:
        """Return a text summary of the run, which lists at most `max_listed` samples and errors."""
        lines = []
        for row in self.samples.head(max_listed).to_dict("records"):
            phrases = self._headline(row, self.percentages)
            if pd.notna(row.get("limits")):
                phrases.append(f"limits: {row['limits']}")
            lines.append(f"{row['sample']}: {', '.join(filter(None, phrases))}. {row['note']}".strip())
        lines += self.correction_lines()
        if self.comparison is not None and len(self.comparison):
            groups = dict.fromkeys(self.comparison[["group_a", "group_b"]].to_numpy().ravel())
            lines.append(f"Groups compared: {', '.join(groups)}; see comparison.csv.")
        lines += filter(None, [*self.remarks, self.unwritten])
        if len(self.errors):
            lines.append(f"Files with errors: {len(self.errors)}; see errors.csv.")
        return lines + [f"{file}: {error}" for file, error in self.errors.head(max_listed).itertuples(index=False)]

    def correction_lines(self) -> list[str]:
        """Return the lines of the summary that count the applied and the unplaced corrections."""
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


def write_outputs(
    folder: ResultsFolder,
    run: Run,
    files: Sequence[StoredFile],
    errors: Mapping[str, str],
    store: CorrectionStore | None,
    workers: Workers,
    progress: Progress,
) -> BatchResult:
    """Write the tables, the report and the workbook into a folder that is locked for a run.

    `files` are the run's sources that have a record, and `errors` has the errors so far, by file name.
    `store` is where the files' corrections came from, or None if corrections are switched off.
    """
    workflow = run.workflow
    groups = run.sheet.applied_to(samples_of(run.sources))
    # A video's rows are too many to send between processes, so they are written as they are made.
    second_pass = _SecondPass(run, groups, Workers() if run.is_video else workers, dict(errors))
    study = workflow.summarise(second_pass.evaluate(folder, files, progress), groups)
    table, samples, limit_notes = _with_limits_and_sheet(run, study, groups)

    failed = [
        (source.name, second_pass.errors[source.name]) for source in run.sources if source.name in second_pass.errors
    ]
    errors_csv = pd.DataFrame(failed, columns=ERRORS.names)
    write_table(folder.table(ERRORS), errors_csv)
    samples_csv = pd.DataFrame([sample.row for sample in samples], columns=table.names)
    write_table(folder.table(table), samples_csv)
    tables = [table, *map(groups.add_columns_to, workflow.workbook_tables), ERRORS]

    unplaced = second_pass.unplaced + store.orphaned_corrections() if store else []
    if unplaced or folder.table(UNPLACED).exists():
        write_table(folder.table(UNPLACED), pd.DataFrame(map(asdict, unplaced), columns=UNPLACED.names))
        tables.append(UNPLACED)
    comparison = workflow.compare(groups, [sample.row for sample in samples], study.percentages)
    if run.sheet:
        write_table(folder.table(COMPARISON), comparison.table, rounded=False)
        tables.insert(0, COMPARISON)
    result = BatchResult(
        folder.path,
        samples_csv,
        errors_csv,
        unplaced=len(unplaced),
        percentages=study.percentages,
        corrections=store.count() - len({each.number for each in second_pass.unplaced}) if store else 0,
        damage=store.damage_warnings() if store else [],
        comparison=comparison.table if run.sheet else None,
        _headline=workflow.headline,
    )

    notes = [*run.notes, *comparison.notes(), *study.notes, *limit_notes]
    cells = {sample.name: sample.cells for sample in samples}
    write_report(
        folder,
        run,
        overview_tables(samples_csv, table, study.percentages),
        study.pages(table, samples),
        errors_csv,
        [*result.correction_lines(), *groups.describe(in_full=True), *notes],
        ComparisonSection.from_comparison(comparison, cells) if len(comparison.table) else None,
        study.method,
    )
    try:
        write_workbook(folder.workbook, {folder.table(each): each for each in tables}, progress)
    except WriteError as error:  # most likely it is open in Excel, and everything else is done
        result = replace(result, unwritten=f"Only {folder.workbook.name} was not written, and is out of date. {error}")
    return replace(result, remarks=[*groups.describe(), *notes])


def _with_limits_and_sheet(
    run: Run, study: StudySummary, groups: Groups
) -> tuple[Table, list[SamplePageData], list[str]]:
    """Add the limits' verdicts and the sheet's columns. Return the extended table, the samples and any notes."""
    limits, notes = applicable_limits(run.analysis, run.command) if run.workflow.has_limits else ([], [])
    table = add_limit_columns(study.table, limits)
    samples = []
    for sample in study.samples:
        min_cells = inf if sample.name in study.unreliable else run.analysis.settings.min_cells
        checks = check_limits(limits, table, sample.row, sample.denominators, min_cells)
        row = sample.row | (limit_values(checks) if limits else {})
        row |= {name: value or None for name, value in groups.values_for(sample.name, table).items()}
        samples.append(replace(sample, row=row, details=groups.details.get(sample.name, {}), checks=checks))
    return groups.add_columns_to(table), samples, [*notes, *unused_limit_notes([sample.checks for sample in samples])]


@dataclass(frozen=True)
class _Failure:
    """The error of a step that failed for one file or sample, returned in place of its value."""

    error: str


def _attempt(step: Callable[..., Value], *arguments: Any) -> Value | _Failure:
    """Call a function, and return a `_Failure` if it raises an error that need not end the run."""
    try:
        with catch_file_errors():
            return step(*arguments)
    except FILE_ERRORS as error:
        return _Failure(str(error))


@dataclass
class _SecondPass:
    """Evaluates a run's files, and collects their `errors` by name and their `unplaced` corrections."""

    run: Run
    groups: Groups
    workers: Workers
    errors: dict[str, str]
    unplaced: list[Correction] = field(default_factory=list)

    def evaluate(self, folder: ResultsFolder, files: Sequence[StoredFile], progress: Progress) -> list[Any]:
        """Write the rows of every file, and return the summary of each sample."""
        workflow = self.run.workflow
        samples = self._prepare_samples(files)
        chunks = {sample.name: self.workers.chunks(sample.files, _STILLS_PER_CALL) for sample in samples}
        sample_of_file = {source.name: source.sample for source in self.run.sources}
        failed_files = Counter(sample_of_file[name] for name in self.errors)
        summaries = []
        done = 0
        with _open_tables(folder, [self.groups.add_columns_to(table) for table in workflow.tables]) as streams:
            own_streams = streams if self.workers.pool is None else None
            calls = (
                (workflow, chunk, sample.prepared, self._sheet_values(sample.name), own_streams)
                for sample in samples
                for chunk in chunks[sample.name]
            )
            evaluated = self.workers.map(_evaluate_files, calls)
            for sample in samples:
                totals = workflow.start_totals(sample)
                added = []
                own_chunks = chunks[sample.name]
                for chunk, (results, texts) in zip(own_chunks, islice(evaluated, len(own_chunks)), strict=True):
                    for name, text in texts.items():
                        streams[name].write(text)
                    for file, result in zip(chunk, results, strict=True):
                        failure = result if isinstance(result, _Failure) else _attempt(totals.add, result)
                        if isinstance(failure, _Failure):
                            failed_files[sample.name] += file.source.name not in self.errors
                            self.errors[file.source.name] = failure.error
                        elif not isinstance(result, _Failure):
                            added.append(file.source.name)
                            self.unplaced += result.unplaced
                    done += len(chunk)
                    progress(done, len(files), "Measuring" if self.run.is_video else "Scoring")
                if added:
                    summary = _attempt(totals.finish, failed_files[sample.name])
                    if isinstance(summary, _Failure):
                        self.errors |= dict.fromkeys(added, summary.error)
                    else:
                        summaries.append(summary)
        return summaries

    def _prepare_samples(self, files: Sequence[StoredFile]) -> list[SampleInputs]:
        by_sample: dict[str, list[StoredFile]] = {}
        for file in files:
            by_sample.setdefault(file.source.sample, []).append(file)
        calls = ((self.run.workflow, name, own) for name, own in by_sample.items())
        samples: list[SampleInputs] = []
        for (name, own), (prepared, errors) in zip(by_sample.items(), self.workers.map(_prepare, calls), strict=True):
            self.errors |= errors
            if usable := [file for file in own if file.source.name not in errors]:
                is_illustrated = len(samples) < MAX_ILLUSTRATED
                samples.append(SampleInputs(name, usable, prepared, self.groups, len(by_sample), is_illustrated))
        return samples

    def _sheet_values(self, sample: str) -> dict[str, Details]:
        """Return the sheet's values for a sample's rows, by the name of each table."""
        return {table.name: self.groups.values_for(sample, table) for table in self.run.workflow.tables}


def _prepare(workflow: Workflow[Any], name: str, files: Sequence[StoredFile]) -> tuple[Any, dict[str, str]]:
    """Prepare one sample, leaving out any files that make this fail. Return the result and those files' errors."""
    prepare = partial(_attempt, workflow.prepare_sample, name)
    prepared = prepare(files)
    errors = {}
    if isinstance(prepared, _Failure):
        errors = {file.source.name: alone.error for file in files if isinstance(alone := prepare([file]), _Failure)}
        if others := [file for file in files if file.source.name not in errors]:
            prepared = prepare(others)
    if isinstance(prepared, _Failure):
        return None, {file.source.name: prepared.error for file in files} | errors
    return prepared, errors


def _evaluate_files(
    workflow: Workflow[Any],
    files: Sequence[StoredFile],
    prepared: Any,
    sheet_values: Mapping[str, Details],
    streams: Mapping[str, TextIO] | None,
) -> tuple[list[FileResult | _Failure], dict[str, str]]:
    """Evaluate a few files of one sample. Without `streams`, as in a worker process, their CSV text is returned."""
    buffers = {} if streams else {table.name: StringIO() for table in workflow.tables}
    rows = _RowWriter(streams or buffers, sheet_values)
    results = [_attempt(workflow.evaluate, file, prepared, rows.add) for file in files]
    for table in workflow.tables:
        rows.flush(table)
    return results, {name: buffer.getvalue() for name, buffer in buffers.items()}


class _RowWriter:
    """Writes one sample's rows as CSV. The `streams` and the `sheet_values` are given by the name of each table."""

    def __init__(self, streams: Mapping[str, TextIO], sheet_values: Mapping[str, Details]) -> None:
        self._streams = streams
        self._sheet_values = sheet_values
        self._waiting: dict[str, list[Rows]] = {}
        self._row_counts: Counter[str] = Counter()

    def add(self, table: Table, rows: Rows) -> None:
        """Queue rows for a table, and write the queue once it is large."""
        if count := len(next(iter(rows.values()))):
            waiting = self._waiting.setdefault(table.name, [])
            waiting.append(rows)
            self._row_counts[table.name] += count
            if self._row_counts[table.name] >= _MAX_WAITING_ROWS or len(waiting) >= _MAX_WAITING_PARTS:
                self.flush(table)

    def flush(self, table: Table) -> None:
        """Write a table's waiting rows."""
        if table.name not in self._waiting:
            return
        del self._row_counts[table.name]
        frame = table.data_frame(concatenate_rows(self._waiting.pop(table.name)))
        for position, (name, value) in enumerate(self._sheet_values[table.name].items(), start=1):
            frame.insert(position, name, value)
        try:
            self._streams[table.name].write(csv_text(frame, header=False))
        except OSError as error:  # a full disk is not the fault of the file that is being evaluated
            raise WriteError(f"Cannot write {table.name}.csv: {error.strerror}. Fix that and try again.") from error


@contextmanager
def _open_tables(folder: ResultsFolder, tables: Sequence[Table]) -> Iterator[dict[str, TextIO]]:
    """Open each table with its header written. The files appear when the block ends."""
    with ExitStack() as stack:
        streams: dict[str, TextIO] = {}
        for table in tables:
            temporary = stack.enter_context(atomic(folder.table(table)))
            streams[table.name] = stack.enter_context(temporary.open("w", encoding="utf-8", newline=""))
            streams[table.name].write(csv_text(pd.DataFrame(columns=table.names)))
        yield streams
