"""The report's sample pages: one printed page per sample."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.columns import Row, Table
from napari_gametes.core.tally import Percentage
from napari_gametes.study.groups.cell_values import CellValues
from napari_gametes.study.groups.comparison import Quantity, known_quantities
from napari_gametes.study.groups.sheet import Details
from napari_gametes.study.limits import Check
from napari_gametes.study.report.formatting import format_mean_and_sd, format_table_value, format_with_interval
from napari_gametes.study.report.histograms import HistogramAxes, histograms_as_svg
from napari_gametes.study.report.images import ReportImages
from napari_gametes.study.report.page import MAX_ILLUSTRATED, MAX_PAGES, Section
from napari_gametes.study.stills.summary import best_column

_COUNTS = {
    "pictures": "Images",
    "found": "Found",
    "scored": "Scored",
    "distinct_scored": "Distinct scored",
    "classified": "With a class",
    "reviewed": "Reviewed by the user",
    "drawn": "Drawn by the user",
}


@dataclass(frozen=True)
class SamplePageData:
    """The data for one sample's page.

    Attributes
    ----------
    row : Row
        The sample's row of samples.csv.
    cell_counts : mapping of str to (int, int)
        The numerator and denominator of each percentage, by its column.
    denominators : mapping of str to float
        The number of cells that each value rests on, by its column. A count has none.
    cells : CellValues
        The values for its histograms.
    images : ReportImages
        Empty after the first `MAX_ILLUSTRATED` samples.
    details : Details
        The sample's entries in the sheet.
    checks : sequence of Check
        The results of checking the limits.
    fields : sequence of Row
        For motility, its rows of fields.csv.
    """

    name: str
    row: Row
    cell_counts: Mapping[str, tuple[int, int]]
    denominators: Mapping[str, float]
    cells: CellValues
    images: ReportImages
    details: Details = field(default_factory=dict)
    checks: Sequence[Check] = ()
    fields: Sequence[Row] = ()


def sample_pages(
    analysis: Analysis, table: Table, percentages: Sequence[Percentage], samples: Sequence[SamplePageData]
) -> Iterator[Section]:
    """Yield each sample's page. `table` declares the columns of their rows."""
    histogram_axes = _histogram_axes(analysis, samples)
    titles = limit_titles(analysis, percentages)
    for number, sample in enumerate(samples[:MAX_PAGES]):
        row = sample.row
        section = start_sample_page(sample, titles, analysis.report.caution)
        section.tables = [
            _count_table(table, row),
            percentage_table(percentages, sample),
            _measure_table(analysis, row),
        ]
        section.exclusions = {
            status: row[f"excluded_{status}"] for status in analysis.exclusions if row[f"excluded_{status}"]
        }
        if number < MAX_ILLUSTRATED:
            section.charts = histograms_as_svg(histogram_axes, sample.cells)
            if len(sample.cells.values) < (row.get("distinct_cells") or row["distinct_scored"]):
                section.chart_note = f"The histograms show an even subsample of {len(sample.cells.values)} cells."
        yield section


def start_sample_page(sample: SamplePageData, titles: Mapping[str, str], caution: str = "") -> Section:
    """Start a sample's page with its note, details, limits and images. `titles` maps limit names to their titles."""
    return Section(
        title=sample.name,
        note=f"{caution} {sample.row['note']}".strip(),
        details={name.replace("_", " ").capitalize(): text for name, text in sample.details.items() if text},
        limits=[_limit_line(check, titles) for check in sample.checks],
        images=sample.images,
    )


def _histogram_axes(analysis: Analysis, samples: Sequence[SamplePageData]) -> list[HistogramAxes]:
    """Choose the histograms' axes. If only some samples are calibrated, the others' sizes are not plotted."""
    style = analysis.report
    cells = [sample.cells for sample in samples[:MAX_ILLUSTRATED]]
    cut_off = style.cut_off(analysis)
    label = style.score_title if cut_off is None else f"{style.score_title}; line at {cut_off:g}"
    scales = [HistogramAxes.from_samples(style.score_column, label, cells, cut_off)]
    charted = [measure for measure in analysis.measures if measure.is_charted]
    for quantity in known_quantities(charted, (), [sample.row for sample in samples]):
        scales.append(HistogramAxes.from_samples(quantity.name, quantity.title, cells))
    return [scale for scale in scales if scale]


def _count_table(table: Table, row: Row) -> pd.DataFrame:
    """List the common counts, and then the gamete's own. Excluded cells are listed below the table."""
    titles = {name: title for name, title in _COUNTS.items() if name in row}
    if row["distinct_scored"] == row["scored"]:
        del titles["distinct_scored"]
    for column in table.columns:
        if column.is_headline and column.kind != "text" and column.name not in (*_COUNTS, "excluded"):
            titles[column.name] = column.name.replace("_", " ").capitalize()
    lines = [(title, format_table_value(row[name])) for name, title in titles.items() if not pd.isna(row[name])]
    return pd.DataFrame(lines, columns=["Count", ""])


def percentage_table(percentages: Sequence[Percentage], sample: SamplePageData) -> pd.DataFrame:
    """List a sample's known percentages, with their cell counts and intervals."""
    lines = []
    for percentage in percentages:
        percent, low, high = (sample.row[column.name] for column in percentage.columns)
        if percentage.is_listed and not pd.isna(percent):
            hits, assessed = sample.cell_counts[percentage.columns[0].name]
            lines.append((percentage.title, f"{hits} of {assessed}", format_with_interval(percent, low, high)))
    return pd.DataFrame(lines, columns=["Percentage", "cells", "% (95% interval)"])


def _measure_table(analysis: Analysis, row: Row) -> pd.DataFrame:
    lines = []
    for measure in analysis.measures:
        column = best_column(measure, row)
        mean = row[f"{column.name}_mean"]
        if not pd.isna(mean):
            lines.append((measure.title, f"{format_mean_and_sd(mean, row[f'{column.name}_sd'])} {column.unit}"))
    return pd.DataFrame(lines, columns=["Measure", "mean ± SD"])


def limit_titles(analysis: Analysis, percentages: Sequence[Percentage]) -> dict[str, str]:
    """Return the title of each percentage, measure and count, by its name in a limit."""
    quantities = [Quantity.from_percentage(percentage) for percentage in percentages]
    for measure in analysis.measures:
        quantities += [Quantity.from_measure(measure, column) for column in (measure.in_micrometres, measure.in_pixels)]
    return {quantity.name: quantity.title for quantity in quantities} | _COUNTS


def _limit_line(check: Check, titles: Mapping[str, str]) -> tuple[str, str, str]:
    value = "no value" if pd.isna(check.value) else f"{check.value:.10g}"
    if check.shortfall:
        value += f" ({check.shortfall})"
    title = titles.get(check.limit.name.removesuffix("_mean"), check.limit.name)
    return f"{title} {check.limit.wording}", value, check.verdict
