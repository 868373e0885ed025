"""Welch's and the paired t-test, each with the 95% interval of its difference, and Holm's correction."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from napari_gametes.vision.arrays import Floats

WELCH = "Welch's t-test"
PAIRED = "paired t-test"

_CONFIDENCE = 0.95
_ROUNDING = 1e-12  # a standard error under this share of the values is the arithmetic's, and not the samples'


@dataclass(frozen=True)
class Outcome:
    """What a test found. A figure that cannot be had is NaN.

    Attributes
    ----------
    test : str
        Which it was, or ``none:`` and why.
    difference, ci_low, ci_high : float
        The first group's mean less the second's, and its interval.
    p : float
        Two-sided.
    """

    test: str
    difference: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan
    p: float = np.nan


def welch_test(first: Floats, second: Floats) -> Outcome:
    """Compare the means of two independent sets of (values,) figures, whose variances may differ."""
    if not len(first) or not len(second):
        return Outcome("none: no value in a group")
    difference = float(first.mean() - second.mean())
    if len(first) == 1 or len(second) == 1:
        return Outcome("none: one value in a group", difference)
    counts = np.array([len(first), len(second)])
    squared_errors = np.array([first.var(ddof=1), second.var(ddof=1)]) / counts
    standard_error = np.sqrt(squared_errors.sum())
    if _is_rounding(standard_error, first, second):
        return Outcome("none: the values do not vary", difference)
    degrees_of_freedom = squared_errors.sum() ** 2 / (squared_errors**2 / (counts - 1)).sum()  # Welch-Satterthwaite
    return _outcome(WELCH, difference, standard_error, degrees_of_freedom)


def paired_test(first: Floats, second: Floats) -> Outcome:
    """Compare two sets of (pairs,) figures, of which each pair is one animal's."""
    if not len(first):
        return Outcome("none: no pair")
    differences = first - second
    difference = float(differences.mean())
    if len(differences) == 1:
        return Outcome("none: one pair", difference)
    standard_error = differences.std(ddof=1) / np.sqrt(len(differences))
    if _is_rounding(standard_error, first, second):
        return Outcome("none: the paired differences do not vary", difference)
    return _outcome(PAIRED, difference, standard_error, len(differences) - 1)


def holm(p_values: Floats) -> Floats:
    """Adjust (tests,) p-values for their number, by Holm's steps. NaN stays, and does not count as a test."""
    count = np.count_nonzero(np.isfinite(p_values))
    rising = np.argsort(p_values, kind="stable")[:count]  # NaN sorts last
    tests_left = count - np.arange(count)
    adjusted = np.full(len(p_values), np.nan)
    adjusted[rising] = np.minimum(np.maximum.accumulate(p_values[rising] * tests_left), 1)
    return adjusted


def _is_rounding(standard_error: float, first: Floats, second: Floats) -> bool:
    return bool(standard_error <= _ROUNDING * max(np.abs(first).max(), np.abs(second).max()))


def _outcome(test: str, difference: float, standard_error: float, degrees_of_freedom: float) -> Outcome:
    """Take the interval and p from Student's t distribution."""
    margin = float(stdtrit(degrees_of_freedom, (1 + _CONFIDENCE) / 2) * standard_error)
    t = difference / standard_error
    p = float(2 * stdtr(degrees_of_freedom, -abs(t)))
    return Outcome(test, difference, difference - margin, difference + margin, p)
