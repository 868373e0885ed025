"""Check each sample's results against the `limits` setting."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
import pandas as pd

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.columns import Column, Row, Table
from napari_gametes.core.errors import SettingsError
from napari_gametes.core.limits import Limit, parse_limits
from napari_gametes.io.tables import DECIMALS
from napari_gametes.study.results.run import Command
from napari_gametes.study.stills.summary import samples_table

PASS = "pass"
FAIL = "fail"
INCOMPLETE = "incomplete"
LIMIT_COLUMNS = (
    Column(
        "limits",
        "text",
        "With limits: `fail` if the sample fails any, `pass` if it meets all, and otherwise `incomplete`",
        is_headline=True,
    ),
    Column("limits_failed", "text", "The names of the limits that the sample fails"),
)
_CLASS_COLUMN_PREFIXES = ("percent_", "ci_low_", "ci_high_")  # the user may add a class later


@dataclass(frozen=True)
class Check:
    """One `limit`, a sample's `value` or NaN, and the `verdict`. A `shortfall` says why a value decides nothing."""

    limit: Limit
    value: float
    verdict: str
    shortfall: str = ""


def check_limit_names(analysis: Analysis) -> None:
    """Reject a limit whose name matches no column that a sample can have."""
    still_names, video_names = _limit_names(analysis)
    names = [*still_names, *video_names, *analysis.ejaculate_measures]
    for limit in parse_limits(analysis.settings.limits):
        if limit.name not in names and not limit.name.startswith(_CLASS_COLUMN_PREFIXES):
            nearest = get_close_matches(limit.name, names, n=1, cutoff=0)[0]
            raise SettingsError(f"limits: samples have no column '{limit.name}'. The nearest is '{nearest}'.")


def applicable_limits(analysis: Analysis, command: Command) -> tuple[list[Limit], list[str]]:
    """Return the limits that apply to one command's samples, and a note on any that apply only to the other's."""
    still_names, video_names = _limit_names(analysis)
    limits = parse_limits(analysis.settings.limits)
    if command == "track":
        applicable = [limit for limit in limits if limit.name in video_names]
    else:
        elsewhere = {*video_names, *analysis.ejaculate_measures}
        applicable = [limit for limit in limits if limit.name in still_names or limit.name not in elsewhere]
    others = ", ".join(dict.fromkeys(limit.name for limit in limits if limit not in applicable))
    kind = "motility" if command == "track" else "stills"
    return applicable, [f"Limits that do not apply to {kind} were ignored: {others}."] if others else []


def add_limit_columns(table: Table, limits: Sequence[Limit]) -> Table:
    """Insert the `LIMIT_COLUMNS` before the note column of samples.csv, if there are limits."""
    *columns, note = table.columns
    return Table(table.name, (*columns, *LIMIT_COLUMNS, note)) if limits else table


def check_limits(
    limits: Sequence[Limit], table: Table, sample: Row, denominators: Mapping[str, float], min_cells: float
) -> list[Check]:
    """Check one row of samples.csv, whose columns `table` declares, against each limit.

    A value passes or fails only if its denominator has `min_cells`. They are infinite for an unreliable sample.
    """
    columns = _columns_by_name(table) if limits else {}
    checks = []
    for limit in limits:
        column = columns.get(limit.name, "")
        checks.append(check_limit(limit, sample.get(column), denominators.get(column, min_cells), min_cells))
    return checks


def check_limit(limit: Limit, value: float | None, cells: float, min_cells: float) -> Check:
    """Check one value, which rests on a number of `cells`."""
    if value is None or pd.isna(value):
        return Check(limit, np.nan, INCOMPLETE)
    rounded = round(float(value), DECIMALS)
    if np.isinf(min_cells):
        return Check(limit, rounded, INCOMPLETE, "unreliable")
    if np.round(cells) < min_cells:
        return Check(limit, rounded, INCOMPLETE, f"{cells:.0f} of {min_cells} cells")
    return Check(limit, rounded, PASS if limit.is_met_by(rounded) else FAIL)


def limit_values(checks: Sequence[Check]) -> Row:
    """Return the values of a sample's `LIMIT_COLUMNS`."""
    failed = dict.fromkeys(check.limit.name for check in checks if check.verdict == FAIL)
    verdict = FAIL if failed else PASS if all(check.verdict == PASS for check in checks) else INCOMPLETE
    return {"limits": verdict, "limits_failed": "; ".join(failed) or None}


def unused_limit_notes(checks: Sequence[Sequence[Check]]) -> list[str]:
    """Given each sample's checks, name the limits for which no sample has a value: a class may be mistyped."""
    return [
        f"The limit on {limit_checks[0].limit.name} gives no verdict: no sample has a value for it."
        for limit_checks in zip(*checks, strict=True)
        if all(np.isnan(check.value) for check in limit_checks)
    ]


def _limit_names(analysis: Analysis) -> tuple[list[str], list[str]]:
    """Return the names that a limit may have for stills, and for videos."""
    still_names = _columns_by_name(samples_table(analysis, analysis.percentages(())))
    return list(still_names), list(_columns_by_name(analysis.tracked_samples) if analysis.tracked_samples else ())


def _columns_by_name(table: Table) -> dict[str, str]:
    """Map each valid name of a limit to its column of samples.csv."""
    numbers = [column.name for column in table.columns if column.kind in ("whole", "number")]
    return {name.lower().removesuffix("_mean"): name for name in numbers} | {name.lower(): name for name in numbers}
