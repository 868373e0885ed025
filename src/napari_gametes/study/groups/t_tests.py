"""Welch's and the paired t-test, each with the 95% interval of its difference, and Holm's correction."""

import warnings
from dataclasses import dataclass

import numpy as np

from napari_gametes.vision.arrays import Floats

WELCH = "Welch's t-test"
PAIRED = "paired t-test"

_ROUNDING = 1e-12  # a standard error below this fraction of the values is rounding error, not variation


@dataclass(frozen=True)
class TTestResult:
    """The result of a t-test. Values that cannot be computed are NaN.

    Attributes
    ----------
    test : str
        The test's name, or ``none:`` and the reason why no test was possible.
    difference, ci_low, ci_high : float
        The first group's mean minus the second's, and its 95% confidence interval.
    p : float
        The two-sided p-value.
    """

    test: str
    difference: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan
    p: float = np.nan


def welch_test(first: Floats, second: Floats) -> TTestResult:
    """Compare the means of two independent (values,) samples, whose variances may differ."""
    if not len(first) or not len(second):
        return TTestResult("none: no value in a group")
    difference = float(first.mean() - second.mean())
    if len(first) == 1 or len(second) == 1:
        return TTestResult("none: one value in a group", difference)
    standard_error = np.sqrt(first.var(ddof=1) / len(first) + second.var(ddof=1) / len(second))
    if _is_rounding_error(standard_error, first, second):
        return TTestResult("none: the values do not vary", difference)
    return _run_t_test(WELCH, first, second, difference)


def paired_test(first: Floats, second: Floats) -> TTestResult:
    """Compare two (pairs,) samples, in which each pair of values comes from one animal."""
    if not len(first):
        return TTestResult("none: no pair")
    differences = first - second
    difference = float(differences.mean())
    if len(differences) == 1:
        return TTestResult("none: one pair", difference)
    standard_error = differences.std(ddof=1) / np.sqrt(len(differences))
    if _is_rounding_error(standard_error, first, second):
        return TTestResult("none: the paired differences do not vary", difference)
    return _run_t_test(PAIRED, first, second, difference)


def holm(p_values: Floats) -> Floats:
    """Adjust (tests,) p-values for multiple testing by Holm's method. NaN is kept, and does not count as a test."""
    count = np.count_nonzero(np.isfinite(p_values))
    ascending = np.argsort(p_values, kind="stable")[:count]  # NaN sorts last
    tests_left = count - np.arange(count)
    adjusted = np.full(len(p_values), np.nan)
    adjusted[ascending] = np.minimum(np.maximum.accumulate(p_values[ascending] * tests_left), 1)
    return adjusted


def _is_rounding_error(standard_error: float, first: Floats, second: Floats) -> bool:
    return bool(standard_error <= _ROUNDING * max(np.abs(first).max(), np.abs(second).max()))


def _run_t_test(test: str, first: Floats, second: Floats, difference: float) -> TTestResult:
    from scipy import stats  # here, because it is slow to import and most runs compare no groups

    # SciPy warns of lost precision if one group is constant, although the test is valid while the other varies.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        result = stats.ttest_rel(first, second) if test == PAIRED else stats.ttest_ind(first, second, equal_var=False)
    low, high = result.confidence_interval(0.95)
    return TTestResult(test, difference, float(low), float(high), float(result.pvalue))
