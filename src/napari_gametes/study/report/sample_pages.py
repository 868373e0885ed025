"""One printed page a sample."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.columns import Row, Table
from napari_gametes.core.tally import Share
from napari_gametes.study.groups.cell_values import CellValues
from napari_gametes.study.groups.comparison import Quantity, quantities_of
from napari_gametes.study.groups.sheet import Details
from napari_gametes.study.limits import Check
from napari_gametes.study.report.histograms import Histograms, Scale
from napari_gametes.study.report.page import MAX_ILLUSTRATED, MAX_PAGES, Section
from napari_gametes.study.report.pictures import Pictures
from napari_gametes.study.report.wording import as_text, mean_and_sd, with_interval
from napari_gametes.study.summary import best_column

_COUNTS = {
    "pictures": "Pictures",
    "found": "Found",
    "scored": "Scored",
    "distinct_scored": "Distinct scored",
    "classified": "With a class",
    "reviewed": "Reviewed by a person",
    "drawn": "Drawn by a person",
}


@dataclass(frozen=True)
class SampleFacts:
    """All that the report has of one sample.

    Attributes
    ----------
    name : str
        As in the tables.
    row : Row
        Of samples.csv.
    cell_counts : mapping of str to (int, int)
        By a share's column: the cells that it counts, and those that it is a share of.
    cells : CellValues
        For its histograms.
    pictures : Pictures
        Empty past the first `MAX_ILLUSTRATED` samples.
    details : Details
        From the sheet.
    checks : sequence of Check
        Against the limits.
    """

    name: str
    row: Row
    cell_counts: Mapping[str, tuple[int, int]]
    cells: CellValues
    pictures: Pictures
    details: Details = field(default_factory=dict)
    checks: Sequence[Check] = ()


def sample_pages(
    analysis: Analysis, table: Table, shares: Sequence[Share], samples: Sequence[SampleFacts]
) -> Iterator[Section]:
    """Make each sample's page as it is asked for. `table` declares the columns of their rows."""
    histograms = Histograms(_scales(analysis, samples))
    titles = _titles_in_limits(analysis, shares)
    for number, sample in enumerate(samples[:MAX_PAGES]):
        row = sample.row
        section = begun_page(sample, titles, analysis.report.caution)
        section.tables = [_counts(table, row), share_table(shares, sample), _measures(analysis, row)]
        section.exclusions = {
            status: row[f"excluded_{status}"] for status in analysis.exclusions if row[f"excluded_{status}"]
        }
        if number < MAX_ILLUSTRATED:
            section.charts = histograms.svg_of(sample.cells)
            if len(sample.cells.values) < (row.get("distinct_cells") or row["distinct_scored"]):
                section.chart_note = f"The histograms are of an even choice of {len(sample.cells.values)} cells."
        yield section


def begun_page(sample: SampleFacts, titles: Mapping[str, str], caution: str = "") -> Section:
    """Fill in a sample's note, details, limits and pictures. `titles` has the words for the limits' names."""
    return Section(
        title=sample.name,
        note=f"{caution} {sample.row['note']}".strip(),
        details={name.replace("_", " ").capitalize(): text for name, text in sample.details.items() if text},
        limits=[_limit_line(check, titles) for check in sample.checks],
        pictures=sample.pictures,
    )


def _scales(analysis: Analysis, samples: Sequence[SampleFacts]) -> list[Scale]:
    """Choose the histograms' axes. Where only some samples are calibrated, the others have no sizes on them."""
    style = analysis.report
    cells = [sample.cells for sample in samples[:MAX_ILLUSTRATED]]
    cut_off = style.cut_off(analysis)
    label = style.score_title if cut_off is None else f"{style.score_title}; line at {cut_off:g}"
    scales = [Scale.from_samples(style.score_column, label, cells, cut_off)]
    charted = [measure for measure in analysis.measures if measure.is_charted]
    for quantity in quantities_of(charted, (), [sample.row for sample in samples]):
        scales.append(Scale.from_samples(quantity.name, quantity.title, cells))
    return [scale for scale in scales if scale]


def _counts(table: Table, row: Row) -> pd.DataFrame:
    """List the usual counts, and then the gamete's own. The excluded cells have a line below."""
    titles = {name: title for name, title in _COUNTS.items() if name in row}
    if row["distinct_scored"] == row["scored"]:
        del titles["distinct_scored"]
    for column in table.columns:
        if column.is_headline and column.kind != "text" and column.name not in (*_COUNTS, "excluded"):
            titles[column.name] = column.name.replace("_", " ").capitalize()
    lines = [(title, as_text(row[name])) for name, title in titles.items() if not pd.isna(row[name])]
    return pd.DataFrame(lines, columns=["Count", ""])


def share_table(shares: Sequence[Share], sample: SampleFacts) -> pd.DataFrame:
    """List the shares that a sample has, with their cells and intervals."""
    lines = []
    for share in shares:
        percent, low, high = (sample.row[column.name] for column in share.columns)
        if not pd.isna(percent):
            hits, judged = sample.cell_counts[share.columns[0].name]
            lines.append((share.title, f"{hits} of {judged}", with_interval(percent, low, high)))
    return pd.DataFrame(lines, columns=["Share", "cells", "% (95% interval)"])


def _measures(analysis: Analysis, row: Row) -> pd.DataFrame:
    lines = []
    for measure in analysis.measures:
        column = best_column(measure, row)
        mean = row[f"{column.name}_mean"]
        if not pd.isna(mean):
            lines.append((measure.title, f"{mean_and_sd(mean, row[f'{column.name}_sd'])} {column.unit}"))
    return pd.DataFrame(lines, columns=["Measure", "mean ± SD"])


def _titles_in_limits(analysis: Analysis, shares: Sequence[Share]) -> dict[str, str]:
    """Give the words for the names that a limit may have."""
    titles = dict(_COUNTS)
    quantities = [Quantity.from_share(share) for share in shares]
    for measure in analysis.measures:
        quantities += [Quantity.from_measure(measure, column) for column in (measure.in_pixels, measure.in_micrometres)]
    for quantity in quantities:
        titles |= dict.fromkeys((quantity.name, quantity.column), quantity.title)
    return titles


def _limit_line(check: Check, titles: Mapping[str, str]) -> tuple[str, str, str]:
    figure = "no figure" if pd.isna(check.figure) else f"{check.figure:.10g}"
    title = titles.get(check.limit.name, check.limit.name)
    return f"{title} {check.limit.wording}", figure, check.verdict
