"""report.html: one offline file, with the comparison first and then one printed page a sample."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader

from napari_gametes.core.columns import SAMPLE, Table
from napari_gametes.core.tally import Share
from napari_gametes.io.atomic import atomic
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.groups.sheet import GROUP
from napari_gametes.study.report.comparison import ComparisonPart
from napari_gametes.study.report.pictures import Pictures
from napari_gametes.study.report.wording import as_text, with_interval
from napari_gametes.study.run import Run

# These keep the report of any study within what a browser opens and prints. The report says when one is reached.
MAX_PAGES = 1000
MAX_ILLUSTRATED = 100
MAX_ROWS = 300

_FEW_SAMPLES = 12  # their tables are not split between printed pages
_SHARES_ACROSS = 4  # with their intervals, on a printed page
_FINGERPRINT_LENGTH = 12
_LIBRARIES = ("numpy", "scipy", "onnxruntime")  # those whose versions can move a last digit


@dataclass
class Section:
    """One sample's page.

    Attributes
    ----------
    title, note : str
        Its name, and what to know before trusting its figures.
    details : dict of str to str
        From the sheet.
    tables : list of pandas.DataFrame
        Side by side: its counts, shares and measures, or its events.
    exclusions : dict of str to int
        The cells that do not count, by their status.
    limits : list of (str, str, str)
        Each limit, the sample's figure, and the verdict or an empty string.
    charts, chart_note : str
        SVG, which goes into the page unescaped, and what to know of it.
    pictures : Pictures
        Its fields and cells.
    """

    title: str
    note: str = ""
    details: dict[str, str] = field(default_factory=dict)
    tables: list[pd.DataFrame] = field(default_factory=list)
    exclusions: dict[str, int] = field(default_factory=dict)
    limits: list[tuple[str, str, str]] = field(default_factory=list)
    charts: str = ""
    chart_note: str = ""
    pictures: Pictures = field(default_factory=Pictures)


def headlines(samples: pd.DataFrame, table: Table, shares: Sequence[Share] = ()) -> list[pd.DataFrame]:
    """Make the tables of all samples: one of the headline columns, and as many as the shares need to fit a page."""
    names = [column.name for column in table.columns if column.is_headline or column.name == GROUP]
    tables = [samples[names].dropna(axis=1, how="all").rename(columns=lambda name: name.replace("_", " "))]
    texts = []
    for share in shares:
        figures = samples[[column.name for column in share.columns]].to_numpy(float)
        if np.isfinite(figures).any():
            texts.append(pd.Series([with_interval(*each) for each in figures], name=f"% {share.title} (95% interval)"))
    for start in range(0, len(texts), _SHARES_ACROSS):
        tables.append(pd.concat([samples[SAMPLE.name], *texts[start : start + _SHARES_ACROSS]], axis=1))
    return tables


def write_report(
    folder: ResultsFolder,
    run: Run,
    overview: list[pd.DataFrame],
    sections: Iterable[Section],
    errors: pd.DataFrame,
    remarks: Sequence[str] = (),
    comparison: ComparisonPart | None = None,
    method: dict[str, str] | None = None,
) -> None:
    """Write the page, a piece at a time. Every text in it is escaped.

    Parameters
    ----------
    folder : ResultsFolder
        Where it goes.
    run : Run
        What made the results.
    overview : list of pandas.DataFrame
        From `headlines`.
    sections : iterable of Section
        The samples' pages.
    errors : pandas.DataFrame
        As in errors.csv.
    remarks : sequence of str
        Sentences on the corrections, the sheet and the limits.
    comparison : ComparisonPart, optional
        Where there are groups.
    method : dict of str to str, optional
        A few words each, by their title, in place of those on the model and its thresholds.
    """
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters["text"] = as_text
    pieces = templates.get_template("page.html").generate(
        run=run,
        today=date.today().isoformat(),
        method=_method_of(run, method),
        overview=overview,
        sample_count=len(overview[0]),
        sections=sections,
        errors=errors,
        remarks=remarks,
        comparison=comparison,
        few_samples=_FEW_SAMPLES,
        max_rows=MAX_ROWS,
        max_pages=MAX_PAGES,
        max_illustrated=MAX_ILLUSTRATED,
        libraries={name: version(name) for name in _LIBRARIES},
    )
    with atomic(folder.report) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        file.writelines(pieces)


def _method_of(run: Run, own: dict[str, str] | None) -> dict[str, str]:
    """Say what found the cells, what judged them, and by which thresholds."""
    analysis = run.analysis

    def named(learned: Any) -> str:
        return f"{learned.name} ({learned.fingerprint[:_FINGERPRINT_LENGTH]})"

    model = named(analysis.model) if analysis.model else "none: each sample is its own reference"
    method = {"Finder": ""} | (own or {"Model": model} | analysis.report.method(analysis))
    if analysis.finder:
        method["Finder"] = f"taught, {named(analysis.finder)}"
    return method
