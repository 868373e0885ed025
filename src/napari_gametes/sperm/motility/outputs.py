"""Write the tables and the report of some tracked videos, one sample at a time."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import pandas as pd

from napari_gametes.core.columns import Row, Table
from napari_gametes.core.progress import Progress
from napari_gametes.io.discovery import Source
from napari_gametes.io.tables import csv_text
from napari_gametes.sperm.motility.classes import cut_offs_in_words
from napari_gametes.sperm.motility.columns import MOTILITY, MOTILITY_SAMPLES, SHARES, TRACK_POINTS
from napari_gametes.sperm.motility.report import method_of, motility_pages, pictures_of
from napari_gametes.sperm.motility.result import VideoResult
from napari_gametes.sperm.motility.summary import QUANTITIES, SampleMotility, distinct_rates, figures_in_words
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.groups.comparison import COMPARISON, Comparison
from napari_gametes.study.groups.names import listed
from napari_gametes.study.groups.sheet import Groups, samples_of
from napari_gametes.study.limits import limits_on, with_limits
from napari_gametes.study.outputs import BatchResult, StudyFacts, finish_outputs, open_tables, with_sheet_and_limits
from napari_gametes.study.report.page import MAX_ILLUSTRATED
from napari_gametes.study.report.pictures import Pictures
from napari_gametes.study.report.sample_pages import SampleFacts
from napari_gametes.study.run import ERRORS, UNPLACED, Run
from napari_gametes.study.store import CorrectionStore

_TRACKS_AT_ONCE = 200  # so that a long video's rows are never all in memory as text


@dataclass(frozen=True)
class MotilityBatchResult(BatchResult):
    """What a run of `track_sperm_files` wrote."""

    def figures_of(self, summary: Row) -> list[str]:
        """Write a sample's cells in view, shares, concentration and frame rate."""
        return figures_in_words(summary)


def planned_files(folder: ResultsFolder, run: Run) -> set[Path]:
    """List every file that tracking may write."""
    tables = [MOTILITY_SAMPLES, MOTILITY, TRACK_POINTS, ERRORS, UNPLACED, *([COMPARISON] if run.sheet else [])]
    records = [folder.sperm_tracks(source.name) for source in run.sources]
    return {folder.report, folder.workbook, *map(folder.table, tables), *records}


def sample_of_videos(name: str, results: Sequence[VideoResult], groups: Groups, failed_files: int) -> SampleMotility:
    """Sum a sample up, with any dilution that the sheet gives it."""
    return SampleMotility(name, results, groups.dilution_of(name, results[0].settings.dilution), failed_files)


def compare_motility(groups: Groups, rows: Sequence[Row]) -> Comparison:
    """Test the groups, given the rows of samples.csv."""
    return Comparison(groups, rows, (), SHARES, QUANTITIES)


def write_motility(
    folder: ResultsFolder,
    run: Run,
    result_of: Callable[[Source], VideoResult | None],
    errors: Mapping[str, str],
    store: CorrectionStore | None,
    progress: Progress,
) -> BatchResult:
    """Write the tables, the report and the workbook.

    Parameters
    ----------
    folder : ResultsFolder
        Claimed for the run.
    run : Run
    result_of : callable
        From one of its sources to that video's results, or to None if it could not be tracked.
    errors : mapping of str to str
        What went wrong with a source, by its name.
    store : CorrectionStore or None
        From which the results' corrections come. None for the machine's answers alone.
    progress : Progress

    Returns
    -------
    BatchResult
    """
    settings = run.analysis.settings
    groups = run.sheet.applied_to(samples_of(run.sources))
    limits, on_other_limits = limits_on(run.analysis, "track")
    table = with_limits(MOTILITY_SAMPLES, limits)
    failed_files = Counter(source.sample for source in run.sources if source.name in errors)
    members: dict[str, list[Source]] = {}
    for source in run.sources:
        members.setdefault(source.sample, []).append(source)

    samples: list[SampleFacts] = []
    unplaced = []
    with open_tables(folder, [groups.carried_into(MOTILITY), groups.carried_into(TRACK_POINTS)]) as files:
        for done, (name, sources) in enumerate(members.items()):
            progress(done, len(members), "Measuring")
            results = [result for source in sources if (result := result_of(source))]
            for result in results:
                _write_rows(files, groups, result)
                unplaced += result.unplaced
            if results:
                sample = sample_of_videos(name, results, groups, failed_files[name])
                pictures = pictures_of(results) if len(samples) < MAX_ILLUSTRATED else Pictures()
                facts = SampleFacts(name, sample.row, _cell_counts(sample.row), sample.cell_values(), pictures)
                samples.append(with_sheet_and_limits(facts, table, limits, groups, sample.is_reliable))

    rows = [sample.row for sample in samples]
    study = StudyFacts(
        samples=samples,
        table=groups.carried_into(table),
        shares=SHARES,
        other_tables=[groups.carried_into(MOTILITY)],  # tracks.csv is for programs, and would soon fill a worksheet
        comparison=compare_motility(groups, rows),
        pages=motility_pages(samples, settings),
        method=method_of(settings),
        remarks=[
            f"Cut-offs: {cut_offs_in_words(settings)}.",
            *_on_frame_rates(rows),
            *_on_dilutions(rows),
            *on_other_limits,
        ],
    )
    return finish_outputs(folder, run, study, errors, store, unplaced, progress, MotilityBatchResult)


def _write_rows(files: Mapping[str, TextIO], groups: Groups, result: VideoResult) -> None:
    def write(table: Table, rows: pd.DataFrame) -> None:
        rows = rows.assign(**groups.values_for(result.source.sample, table))
        files[table.name].write(csv_text(rows[groups.carried_into(table).names], header=False))

    write(MOTILITY, result.table)
    for start in range(0, len(result.sperm), _TRACKS_AT_ONCE):
        write(TRACK_POINTS, result.points(result.sperm[start : start + _TRACKS_AT_ONCE]))


def _cell_counts(row: Row) -> dict[str, tuple[int, int]]:
    """Give the cells that each share counts and is of, as whole ones."""
    judged = row["cells_judged"]
    names = [share.columns[0].name for share in SHARES] if judged else []
    return {name: (round(row[name] / 100 * judged), round(judged)) for name in names}


def _on_dilutions(rows: Sequence[Row]) -> list[str]:
    unknown = [row["sample"] for row in rows if pd.isna(row["dilution"])]
    return [f"Samples with no usable dilution, and so no concentration: {listed(unknown)}."] if unknown else []


def _on_frame_rates(rows: Sequence[Row]) -> list[str]:
    rates = distinct_rates([row["frame_rate_hz"] for row in rows])
    if len(rates) < 2:
        return []
    return [
        f"The samples were filmed at {rates[0]:.4g} to {rates[-1]:.4g} frames a second. VCL rises with the frame rate, "
        "so it, LIN, WOB and the share of progressive cells cannot be compared between them."
    ]
