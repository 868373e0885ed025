"""Hold each sample's figures against the `limits` setting."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
import pandas as pd

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.columns import Column, Row, Table
from napari_gametes.core.errors import SettingsError
from napari_gametes.core.limits import Limit, limits_in
from napari_gametes.io.tables import DECIMALS
from napari_gametes.study.run import Command
from napari_gametes.study.summary import samples_table

PASS = "pass"
FAIL = "fail"
LIMIT_COLUMNS = (
    Column(
        "limits",
        "text",
        "With limits: `fail` if the sample misses any, `pass` if it meets all, and otherwise empty",
        is_headline=True,
    ),
    Column("limits_failed", "text", "The figures that miss theirs"),
)
_OF_ANY_CLASS = ("percent_", "ci_low_", "ci_high_")  # a person may yet give a class that nothing knows of


@dataclass(frozen=True)
class Check:
    """One `limit`, a sample's `figure` or NaN, and the `verdict`: `PASS`, `FAIL`, or empty where there is none."""

    limit: Limit
    figure: float
    verdict: str


def check_limit_names(analysis: Analysis) -> None:
    """Refuse a limit on something that no sample can have a figure of."""
    of_stills, of_videos = _names_of(analysis)
    names = [*of_stills, *of_videos]
    for limit in limits_in(analysis.settings.limits):
        if limit.name not in names and not limit.name.startswith(_OF_ANY_CLASS):
            nearest = get_close_matches(limit.name, names, n=1, cutoff=0)[0]
            raise SettingsError(f"limits: a sample has no figure '{limit.name}'. The nearest is '{nearest}'.")


def limits_on(analysis: Analysis, command: Command) -> tuple[list[Limit], list[str]]:
    """Give the limits that bear on one command's samples, and a sentence on any that are for the other's."""
    of_stills, of_videos = _names_of(analysis)
    limits = limits_in(analysis.settings.limits)
    if command == "track":
        own = [limit for limit in limits if limit.name in of_videos]
    else:
        own = [limit for limit in limits if limit.name in of_stills or limit.name not in of_videos]
    others = ", ".join(dict.fromkeys(limit.name for limit in limits if limit not in own))
    kind = "motility" if command == "track" else "stills"
    return own, [f"Limits that are on no figure of {kind}, and were passed over: {others}."] if others else []


def with_limits(table: Table, limits: Sequence[Limit]) -> Table:
    """Put the `LIMIT_COLUMNS` before the note of a samples.csv, if there are limits."""
    *figures, note = table.columns
    return Table(table.name, (*figures, *LIMIT_COLUMNS, note)) if limits else table


def checks_of(limits: Sequence[Limit], table: Table, sample: Row, is_trusted: bool) -> list[Check]:
    """Judge one sample.

    Parameters
    ----------
    limits : sequence of Limit
        The user's.
    table : Table
        What declares the columns of samples.csv.
    sample : Row
        Its row there.
    is_trusted : bool
        False for a sample whose cells were not surely found. It gets no verdict.

    Returns
    -------
    list of Check
    """
    columns = _columns_by_name(table) if limits else {}
    checks = []
    for limit in limits:
        figure = sample[columns[limit.name]] if limit.name in columns else np.nan
        if pd.isna(figure):
            checks.append(Check(limit, np.nan, ""))
            continue
        as_written = round(float(figure), DECIMALS)
        verdict = PASS if limit.is_met_by(as_written) else FAIL
        checks.append(Check(limit, as_written, verdict if is_trusted else ""))
    return checks


def limit_values(checks: Sequence[Check]) -> Row:
    """Give a sample's `LIMIT_COLUMNS`."""
    failed = dict.fromkeys(check.limit.name for check in checks if check.verdict == FAIL)
    verdict = None
    if failed:
        verdict = FAIL
    elif all(check.verdict == PASS for check in checks):
        verdict = PASS
    return {"limits": verdict, "limits_failed": "; ".join(failed) or None}


def on_idle_limits(checks: Sequence[Sequence[Check]]) -> list[str]:
    """Given each sample's checks, name the limits that none has a figure for: a class may be mistyped."""
    return [
        f"The limit on {of_one_limit[0].limit.name} gives no verdict: no sample has that figure."
        for of_one_limit in zip(*checks, strict=True)
        if all(np.isnan(check.figure) for check in of_one_limit)
    ]


def _names_of(analysis: Analysis) -> tuple[list[str], list[str]]:
    """List what a limit may name in a sample of stills, and in one of videos."""
    of_stills = _columns_by_name(samples_table(analysis, analysis.shares(())))
    return list(of_stills), list(_columns_by_name(analysis.tracked_samples) if analysis.tracked_samples else ())


def _columns_by_name(table: Table) -> dict[str, str]:
    """Give the column of samples.csv that each name in a limit stands for."""
    numbers = [column.name for column in table.columns if column.kind in ("whole", "number")]
    return {name.lower().removesuffix("_mean"): name for name in numbers} | {name.lower(): name for name in numbers}
