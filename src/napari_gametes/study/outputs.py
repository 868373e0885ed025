"""What every run writes last: the table of samples, the comparison, the report and the workbook."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TextIO

import pandas as pd

from napari_gametes.core.columns import Row, Table
from napari_gametes.core.corrections import Correction
from napari_gametes.core.errors import WriteError
from napari_gametes.core.limits import Limit
from napari_gametes.core.progress import Progress
from napari_gametes.core.tally import Share
from napari_gametes.io.atomic import atomic
from napari_gametes.io.tables import csv_text, write_table
from napari_gametes.io.workbook import write_workbook
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.groups.comparison import COMPARISON, Comparison
from napari_gametes.study.groups.sheet import Groups, samples_of
from napari_gametes.study.limits import (
    check_limit_names,
    checks_of,
    limit_values,
    on_idle_limits,
)
from napari_gametes.study.report.comparison import ComparisonPart
from napari_gametes.study.report.page import Section, headlines, write_report
from napari_gametes.study.report.sample_pages import SampleFacts
from napari_gametes.study.run import ERRORS, UNPLACED, Run
from napari_gametes.study.store import CorrectionStore
from napari_gametes.study.summary import share_in_words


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
            figures = self.figures_of(summary)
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

    def figures_of(self, summary: Row) -> list[str]:
        """Write the main figures of one row of `samples`."""
        figures = [f"{summary['scored']} scored", f"{summary['excluded']} excluded"]
        if summary.get("distinct_scored", summary["scored"]) != summary["scored"]:
            figures[0] += f" ({summary['distinct_scored']} distinct)"
        return figures + [share_in_words(share, summary) for share in self.shares]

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


@dataclass(frozen=True)
class StudyFacts:
    """What a run has made of its samples.

    Attributes
    ----------
    samples : sequence of SampleFacts
    table : Table
        Declares their rows.
    shares : sequence of Share
        The percentages among those.
    other_tables : sequence of Table
        Those that are written already, and go into the workbook.
    comparison : Comparison
    pages : iterable of Section
        For the report.
    remarks : sequence of str
        Sentences on the whole study.
    method : dict of str to str, optional
        As `write_report` takes it.
    """

    samples: Sequence[SampleFacts]
    table: Table
    shares: Sequence[Share]
    other_tables: Sequence[Table]
    comparison: Comparison
    pages: Iterable[Section]
    remarks: Sequence[str]
    method: dict[str, str] | None = None


def check_can_report(run: Run) -> None:
    """Refuse an ambiguous sheet or a mistyped limit, before any work is done or any file is touched."""
    run.sheet.applied_to(samples_of(run.sources))
    check_limit_names(run.analysis)


def with_sheet_and_limits(
    sample: SampleFacts, table: Table, limits: Sequence[Limit], groups: Groups, is_trusted: bool
) -> SampleFacts:
    """Add what the sheet says of a sample, and its verdicts. `table` and `is_trusted` are as for `checks_of`."""
    checks = checks_of(limits, table, sample.row, is_trusted)
    row = sample.row | (limit_values(checks) if limits else {})
    row |= {name: value or None for name, value in groups.values_for(sample.name, table).items()}
    return replace(sample, row=row, details=groups.details.get(sample.name, {}), checks=checks)


def finish_outputs(
    folder: ResultsFolder,
    run: Run,
    study: StudyFacts,
    errors: Mapping[str, str],
    store: CorrectionStore | None,
    without_cell: list[Correction],
    progress: Progress,
    result_type: type[BatchResult] = BatchResult,
) -> BatchResult:
    """Write the tables of samples, errors, groups and lost corrections, and then the report and the workbook.

    Parameters
    ----------
    folder : ResultsFolder
        Claimed for the run.
    run : Run
    study : StudyFacts
    errors : mapping of str to str
        What went wrong with a source, by its name.
    store : CorrectionStore or None
        From which the corrections came. None for the machine's answers alone.
    without_cell : list of Correction
        Those that fit no cell.
    progress : Progress
    result_type : type
        Of what is returned.

    Returns
    -------
    BatchResult
    """
    failed = [(source.name, errors[source.name]) for source in run.sources if source.name in errors]
    errors_csv = pd.DataFrame(failed, columns=ERRORS.names)
    write_table(folder.table(ERRORS), errors_csv)
    samples_csv = pd.DataFrame([sample.row for sample in study.samples], columns=study.table.names)
    write_table(folder.table(study.table), samples_csv)
    tables = [study.table, *study.other_tables, ERRORS]

    lost = without_cell + store.to_other_pictures() if store else []
    if lost or folder.table(UNPLACED).exists():
        write_table(folder.table(UNPLACED), pd.DataFrame(map(asdict, lost), columns=UNPLACED.names))
        tables.append(UNPLACED)
    applied = store.count() - len({correction.number for correction in without_cell}) if store else 0
    damage = store.damage() if store else []
    result = result_type(folder.path, samples_csv, errors_csv, len(lost), study.shares, applied, damage=damage)

    comparison = study.comparison
    compared = None
    if run.sheet:
        write_table(folder.table(COMPARISON), comparison.table, rounded=False)
        tables.insert(0, COMPARISON)
        result = replace(result, comparison=comparison.table)
    if len(comparison.table):
        compared = ComparisonPart.from_comparison(comparison, {sample.name: sample.cells for sample in study.samples})
    remarks = [*comparison.sentences(), *study.remarks, *on_idle_limits([sample.checks for sample in study.samples])]
    write_report(
        folder,
        run,
        headlines(samples_csv, study.table, study.shares),
        study.pages,
        errors_csv,
        [*result.lines_on_corrections(), *comparison.groups.sentences(in_full=True), *remarks],
        compared,
        study.method,
    )
    unwritten = gather_tables(folder, tables, progress)
    return replace(result, remarks=[*comparison.groups.sentences(), *remarks], unwritten=unwritten)


def gather_tables(folder: ResultsFolder, tables: Sequence[Table], progress: Progress) -> str:
    """Copy a folder's tables into its workbook. If that is locked, say so rather than fail: all else is done."""
    try:
        write_workbook(folder.workbook, {folder.table(table): table for table in tables}, progress)
    except WriteError as error:
        return f"All is written but {folder.workbook.name}, which is out of date. {error}"
    return ""


@contextmanager
def open_tables(folder: ResultsFolder, tables: Sequence[Table]) -> Iterator[dict[str, TextIO]]:
    """Open each table with its header written. The files appear when the block ends."""
    with ExitStack() as stack:
        files: dict[str, TextIO] = {}
        for table in tables:
            temporary = stack.enter_context(atomic(folder.table(table)))
            files[table.name] = stack.enter_context(temporary.open("w", encoding="utf-8", newline=""))
            files[table.name].write(csv_text(pd.DataFrame(columns=table.names)))
        yield files
