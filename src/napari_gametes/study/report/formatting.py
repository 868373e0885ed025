"""Format numbers for the report."""

from typing import Any

import numpy as np
import pandas as pd

UNKNOWN = "–"
_MIN_P = 0.0001


def format_table_value(value: Any) -> str:
    """Format a table's value."""
    if pd.isna(value):
        return UNKNOWN
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.2f}".rstrip("0").rstrip(".")
    return str(value)


def format_with_interval(value: float, low: float, high: float, decimals: int = 1) -> str:
    """Format a value with its interval as ``62.0 (55.1 to 68.4)``, leaving out what is unknown."""
    if np.isnan(value):
        return UNKNOWN
    if np.isnan(low):
        return f"{value:z.{decimals}f}"
    return f"{value:z.{decimals}f} ({low:z.{decimals}f} to {high:z.{decimals}f})"


def decimals_for(size: float) -> int:
    """Return the number of decimals that shows three significant digits, or the whole integer part."""
    if not np.isfinite(size) or size == 0:
        return 2
    return int(np.clip(2 - np.floor(np.log10(abs(size))), 0, 4))


def format_mean_and_sd(mean: float, sd: float) -> str:
    """Format ``4.52 ± 0.31``, or only the mean if there is a single cell."""
    decimals = decimals_for(mean)
    return f"{mean:.{decimals}f}" if np.isnan(sd) else f"{mean:.{decimals}f} ± {sd:.{decimals}f}"


def format_p_value(p: float) -> str:
    """Format a p-value to two digits, or more where rounding could hide which side of 0.05 or 0.01 it is on."""
    if np.isnan(p):
        return UNKNOWN
    if p < _MIN_P:
        return f"< {_MIN_P}"
    return f"{p:.4g}" if f"{p:.2g}" in ("0.05", "0.01") else f"{p:#.2g}"
