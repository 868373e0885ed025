"""samples.csv: one row a sample, whose columns follow from what the gamete declares."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from napari_gametes.core.analysis import Analysis, Scorer
from napari_gametes.core.cells import SCORED
from napari_gametes.core.columns import SAMPLE, Column, Row, Table
from napari_gametes.core.measures import Measure
from napari_gametes.core.tally import Share, Tally
from napari_gametes.learning.metrics import wilson_interval

SAMPLES = "samples"
_COUNTS = (
    Column("pictures", "whole", "The frames that were analysed"),
    Column("found", "whole", "The rows that the sample has in the table of cells", is_headline=True),
    Column("scored", "whole", "Those of them that count", is_headline=True),
    Column("excluded", "whole", "The others", is_headline=True),
)
_DISTINCT = Column("distinct_scored", "whole", "Scored cells, where the frames of a video count as their fullest one")
_NOTE = Column("note", "text", "Why a figure is missing, or what was assumed to give it")


def samples_table(analysis: Analysis) -> Table:
    """Declare the columns of samples.csv for one analysis."""
    excluded = [
        Column(f"excluded_{status}", "whole", f"The cells with the status `{status}`") for status in analysis.exclusions
    ]
    statistics = [
        Column(f"{column.name}_{suffix}", "number", f"The {statistic} of `{column.name}`", column.unit)
        for column in analysis.measures.columns
        for suffix, statistic in (("mean", "mean"), ("sd", "SD"))
    ]
    return Table(
        SAMPLES,
        (SAMPLE, *_COUNTS, *analysis.shares, _DISTINCT, *analysis.summary_columns, *excluded, *statistics, _NOTE),
    )


def summary_row(analysis: Analysis, sample: str, scorer: Scorer, tally: Tally) -> Row:
    """Make one sample's row.

    Parameters
    ----------
    analysis : Analysis
        The gamete's.
    sample : str
        Its name. Empty for arrays.
    scorer : Scorer
        How it was scored.
    tally : Tally
        Of all its frames.

    Returns
    -------
    Row
        With the columns of `samples_table`, in order.
    """
    found = tally.statuses.total()
    scored = tally.statuses[SCORED]
    row: Row = {
        "sample": sample or None,
        "pictures": tally.pictures,
        "found": found,
        "scored": scored,
        "excluded": found - scored,
        "distinct_scored": tally.distinct_scored,
        **analysis.summarise(tally, scorer),
    }
    for share in analysis.shares:
        values = _percent_and_interval(share, tally) if scored and analysis.has_verdicts(scorer) else [np.nan] * 3
        row |= {column.name: value for column, value in zip(share.columns, values, strict=True)}
    for status in analysis.exclusions:
        row[f"excluded_{status}"] = tally.statuses[status]
    for column in analysis.measures.columns:
        row[f"{column.name}_mean"], row[f"{column.name}_sd"] = tally.mean_and_sd(column.name)
    if tally.has_repeats:
        row["note"] = f"{row['note']} Frames of a video show the same cells again, so there is no interval.".strip()
    return {name: row[name] for name in samples_table(analysis).names}


def _percent_and_interval(share: Share, tally: Tally) -> Sequence[float]:
    hits = tally.count(share.column, share.value)
    scored = tally.statuses[SCORED]
    low, high = (np.nan, np.nan) if tally.has_repeats else wilson_interval(hits, scored)
    return 100 * hits / scored, 100 * low, 100 * high


def share_in_words(share: Share, summary: Row) -> str:
    """Write a sample's share as ``62.0% normal (55.1 to 68.4)``; empty where it has none."""
    percent, low, high = (summary[column.name] for column in share.columns)
    if pd.isna(percent):
        return ""
    interval = "" if pd.isna(low) else f" ({low:.1f} to {high:.1f})"
    return f"{percent:.1f}% {share.title}{interval}"


def best_column(measure: Measure[Any], summary: Row) -> Column:
    """Choose a measure's column in µm where the sample has values in it, and otherwise that in pixels."""
    is_calibrated = not pd.isna(summary[f"{measure.in_micrometres.name}_mean"])
    return measure.in_micrometres if is_calibrated else measure.in_pixels
