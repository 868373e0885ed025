"""report.html: a self-contained file, with the comparison of groups followed by one printed page per sample."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader

from napari_gametes.core.columns import SAMPLE, Table
from napari_gametes.core.tally import Percentage
from napari_gametes.io.atomic import atomic
from napari_gametes.study.groups.sheet import GROUP
from napari_gametes.study.report.comparison import ComparisonSection
from napari_gametes.study.report.formatting import format_table_value, format_with_interval
from napari_gametes.study.report.images import ReportImages
from napari_gametes.study.results.folder import ResultsFolder
from napari_gametes.study.results.run import Run

# These keep the report of any study within what a browser opens and prints. The report says when one is reached.
MAX_PAGES = 1000
MAX_ILLUSTRATED = 100
MAX_ROWS = 300

_FEW_SAMPLES = 12  # with this few samples, their tables are not split between printed pages
_PERCENTAGES_ACROSS = 4  # percentages that fit across a printed page, with their intervals
_FINGERPRINT_LENGTH = 12
_LIBRARIES = ("numpy", "scipy", "onnxruntime")  # their versions can change a result's last digit


@dataclass
class Section:
    """One sample's page.

    Attributes
    ----------
    title, note : str
        The sample's name, and any caveats on its results.
    details : dict of str to str
        The sample's entries in the sheet.
    tables : list of pandas.DataFrame
        Shown side by side: its counts, percentages and measures, or its events.
    exclusions : dict of str to int
        The number of excluded cells with each status.
    limits : list of (str, str, str)
        Each limit, the sample's value, and the verdict or "".
    charts, chart_note : str
        SVG, which is inserted into the page unescaped, and a note below it.
    images : ReportImages
        The images of its fields and cells.
    """

    title: str
    note: str = ""
    details: dict[str, str] = field(default_factory=dict)
    tables: list[pd.DataFrame] = field(default_factory=list)
    exclusions: dict[str, int] = field(default_factory=dict)
    limits: list[tuple[str, str, str]] = field(default_factory=list)
    charts: str = ""
    chart_note: str = ""
    images: ReportImages = field(default_factory=ReportImages)


def overview_tables(samples: pd.DataFrame, table: Table, percentages: Sequence[Percentage] = ()) -> list[pd.DataFrame]:
    """Return the overview tables: one of the headline columns, and the percentages split up to fit the page."""
    names = [column.name for column in table.columns if column.is_headline or column.name == GROUP]
    tables = [samples[names].dropna(axis=1, how="all").rename(columns=lambda name: name.replace("_", " "))]
    texts = []
    for percentage in percentages:
        values = samples[[column.name for column in percentage.columns]].to_numpy(float)
        if percentage.is_listed and np.isfinite(values).any():
            texts.append(
                pd.Series([format_with_interval(*each) for each in values], name=f"% {percentage.title} (95% interval)")
            )
    for start in range(0, len(texts), _PERCENTAGES_ACROSS):
        tables.append(pd.concat([samples[SAMPLE.name], *texts[start : start + _PERCENTAGES_ACROSS]], axis=1))
    return tables


def write_report(
    folder: ResultsFolder,
    run: Run,
    overview: list[pd.DataFrame],
    sections: Iterable[Section],
    errors: pd.DataFrame,
    notes: Sequence[str] = (),
    comparison: ComparisonSection | None = None,
    method: dict[str, str] | None = None,
) -> None:
    """Stream report.html into a results folder. All text in it is escaped.

    Parameters
    ----------
    overview : list of pandas.DataFrame
        From `overview_tables`.
    errors : pandas.DataFrame
        As in errors.csv.
    notes : sequence of str
        Notes on the corrections, the sheet and the limits.
    method : dict of str to str, optional
        Short descriptions by title, which replace those of the model and its thresholds.
    """
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters["text"] = format_table_value
    pieces = templates.get_template("page.html").generate(
        run=run,
        today=date.today().isoformat(),
        method=_describe_method(run, method),
        overview=overview,
        sample_count=len(overview[0]),
        sections=sections,
        errors=errors,
        notes=notes,
        comparison=comparison,
        few_samples=_FEW_SAMPLES,
        max_rows=MAX_ROWS,
        max_pages=MAX_PAGES,
        max_illustrated=MAX_ILLUSTRATED,
        libraries={name: version(name) for name in _LIBRARIES},
    )
    with atomic(folder.report) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        file.writelines(pieces)


def _describe_method(run: Run, overrides: dict[str, str] | None) -> dict[str, str]:
    """Describe the finder, the classification model and the thresholds."""
    analysis = run.analysis

    def named(learned: Any) -> str:
        return f"{learned.name} ({learned.fingerprint[:_FINGERPRINT_LENGTH]})"

    model = named(analysis.model) if analysis.model else "none: each sample is its own reference"
    method = {"Finder": ""} | (overrides or {"Model": model} | analysis.report.method(analysis))
    if analysis.finder:
        method["Finder"] = f"taught, {named(analysis.finder)}"
    return method
