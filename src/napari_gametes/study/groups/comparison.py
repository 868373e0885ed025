"""The comparison of groups: t-tests of every measure and percentage between each two groups, per sample or animal.

The statistical tests come first, then the quantities that are tested, then the `Comparison` that makes comparison.csv.
"""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from statistics import fmean
from typing import Any, Self

import numpy as np
import pandas as pd

from napari_gametes.core.columns import SAMPLE, Column, Row, Table
from napari_gametes.core.measures import Measure
from napari_gametes.core.tally import Percentage
from napari_gametes.study.groups.names import quote_names
from napari_gametes.study.groups.sheet import ANIMAL, Groups
from napari_gametes.vision.arrays import Floats

WELCH = "Welch's t-test"
PAIRED = "paired t-test"

_ROUNDING = 1e-12  # a standard error below this fraction of the values is rounding error, not variation

COMPARISON = Table(
    "comparison",
    (
        Column("measure", "text", "A percentage of samples.csv, or a measure, whose mean in each sample is compared"),
        Column("group_a", "text", "The group that comes first in the sheet"),
        Column("group_b", "text", "The other group"),
        Column("n_a", "whole", "The samples of `group_a` in the test; its animals, where the sheet names them"),
        Column("n_b", "whole", "Those of `group_b`"),
        Column("difference", "number", "The mean of `group_a` minus that of `group_b`, in the measure's unit"),
        Column("ci_low", "number", "The low end of the difference's 95% interval"),
        Column("ci_high", "number", "The high end"),
        Column("p", "number", "Two-sided, and not adjusted"),
        Column("p_holm", "number", "Adjusted by Holm's method for all the tests in this table"),
        Column("test", "text", "`Welch's t-test`, `paired t-test`, or `none:` and why there is no p"),
        Column("mean_a", "number", "The mean of the values of `group_a` in the test"),
        Column("sd_a", "number", "Their SD"),
        Column("mean_b", "number", "The same for `group_b`"),
        Column("sd_b", "number", "The SD for `group_b`"),
    ),
)

Unit = tuple[str, str]
"""The experimental unit: ("animal", its name), or ("sample", its name) if the sheet names no animal."""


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


@dataclass(frozen=True)
class Quantity:
    """A quantity that has one value per sample.

    Attributes
    ----------
    name : str
        The name in the `measure` column. For a measure, this is its column in the cell table.
    column : str
        The column of samples.csv that holds the value.
    title : str
        The title, with the unit.
    is_in_pixels : bool
        Whether it is an uncalibrated size.
    is_percentage : bool
        Whether it is a percentage.
    """

    name: str
    column: str
    title: str
    is_in_pixels: bool = False
    is_percentage: bool = False

    @classmethod
    def from_percentage(cls, percentage: Percentage) -> Self:
        """Return the quantity for a percentage."""
        name = percentage.columns[0].name
        return cls(name, name, f"% {percentage.title}", is_percentage=True)

    @classmethod
    def from_measure(cls, measure: Measure[Any], column: Column) -> Self:
        """Return the quantity for the mean of a measure, in one of its two columns."""
        title = f"{measure.title} ({column.unit})" if column.unit else measure.title
        return cls(column.name, f"{column.name}_mean", title, column != measure.in_micrometres)


def known_quantities(
    measures: Iterable[Measure[Any]],
    percentages: Sequence[Percentage],
    samples: Sequence[Row],
    others: Sequence[Quantity] = (),
) -> list[Quantity]:
    """Return the quantities that have a value in any of some rows of samples.csv.

    Sizes are in µm if any sample is calibrated, because the pixels of the others may be of any size.
    """

    def is_known(quantity: Quantity) -> bool:
        return any(not pd.isna(sample[quantity.column]) for sample in samples)

    quantities = [Quantity.from_percentage(percentage) for percentage in percentages]
    for measure in measures:
        calibrated = Quantity.from_measure(measure, measure.in_micrometres)
        quantities.append(calibrated if is_known(calibrated) else Quantity.from_measure(measure, measure.in_pixels))
    return list(filter(is_known, [*quantities, *others]))


class Comparison:
    """The t-tests between a study's groups.

    `samples` are the rows of samples.csv. Their `measures`, `percentages` and `others` are compared.

    Attributes
    ----------
    quantities : list of Quantity
        The quantities that are compared.
    table : pandas.DataFrame
        The contents of comparison.csv.
    """

    def __init__(
        self,
        groups: Groups,
        samples: Sequence[Row],
        measures: Iterable[Measure[Any]],
        percentages: Sequence[Percentage],
        others: Sequence[Quantity] = (),
    ) -> None:
        self.groups = groups
        self._members = {group: groups.members(group) for group in groups.names}
        grouped = {sample for members in self._members.values() for sample in members}
        self._samples = {row[SAMPLE.name]: row for row in samples if row[SAMPLE.name] in grouped}
        self._units = {
            group: list(dict.fromkeys(map(self._unit_of, members))) for group, members in self._members.items()
        }
        self._pairs = {pair: self._shared_animals(*pair) for pair in combinations(self._members, 2)}
        self.quantities = known_quantities(measures, percentages, list(self._samples.values()), others)
        rows = [row for quantity in self.quantities for row in self._test_rows(quantity)]
        self.table = pd.DataFrame(rows, columns=COMPARISON.names)
        self.table["p_holm"] = holm(self.table["p"].to_numpy(float))

    @property
    def counts_animals(self) -> bool:
        """Whether the sheet names any animal."""
        return any(kind == ANIMAL for units in self._units.values() for kind, _ in units)

    def sample_values(self, quantity: Quantity, group: str) -> dict[str, float]:
        """Return the value of each sample in a group that has one."""
        values = {sample: self._sample_value(quantity, sample) for sample in self._members[group]}
        return {sample: value for sample, value in values.items() if np.isfinite(value)}

    def mean_and_interval(self, quantity: Quantity, group: str) -> tuple[float, float]:
        """Return the mean over a group's samples or animals, and the half-width of its 95% interval, or NaN."""
        from scipy.special import stdtrit

        values = pd.Series(list(self._unit_values(quantity, group).values()), dtype=float)
        return values.mean(), values.sem() * stdtrit(len(values) - 1, 0.975)

    def paired_samples(self, quantity: Quantity, first: str, second: str) -> list[tuple[list[str], list[str]]]:
        """List, for each animal that has a value in both groups, its samples in the one and in the other."""
        one, other = (self.sample_values(quantity, group) for group in (first, second))
        pairs = [
            (
                [each for each in one if self._unit_of(each) == unit],
                [each for each in other if self._unit_of(each) == unit],
            )
            for unit in self._pairs[first, second]
        ]
        return [pair for pair in pairs if all(pair)]

    def notes(self) -> list[str]:
        """Return notes on the animals and samples that the tests leave out."""
        if not self.groups.columns:
            return []
        if len(self._members) < 2:
            return ["Nothing is compared, since that takes samples in two groups."]
        notes = []
        unnamed = [name for units in self._units.values() for kind, name in units if kind != ANIMAL]
        if self.counts_animals and unnamed:
            notes.append(f"Samples with no animal, each of which counts as one: {quote_names(unnamed)}.")
        for (first, second), shared in self._pairs.items():
            unpaired = [unit[1] for unit in self._units[first] + self._units[second] if unit not in shared]
            if shared and unpaired:
                notes.append(
                    f"'{first}' and '{second}' are paired by animal. "
                    f"Left out, since they are not in both: {quote_names(unpaired, most=None)}."
                )
        if any(quantity.is_in_pixels for quantity in self.quantities):
            notes.append("Sizes are compared in pixels, which holds only if all images have one magnification.")
        return notes + self._notes_on_missing_values()

    def _notes_on_missing_values(self) -> list[str]:
        """Name the samples that lack a value, and the animals that become unpaired as a result."""
        missing: dict[tuple[tuple[str, ...], tuple[str, ...]], list[str]] = {}
        for quantity in self.quantities:
            samples = [sample for members in self._members.values() for sample in members]
            incomplete_samples = tuple(
                sample for sample in samples if not np.isfinite(self._sample_value(quantity, sample))
            )
            values = {group: self._unit_values(quantity, group) for group in self._members}
            unpaired = dict.fromkeys(
                unit[1]
                for (first, second), shared in self._pairs.items()
                for unit in shared
                if unit not in values[first] or unit not in values[second]
            )
            if incomplete_samples:
                missing.setdefault((incomplete_samples, tuple(unpaired)), []).append(quantity.name)
        notes = []
        for (incomplete_samples, animals), names in missing.items():
            tests = "every test" if len(names) == len(self.quantities) else ", ".join(names)
            note = f"Left out of {tests}, having no value: {quote_names(incomplete_samples)}."
            if animals:
                note += f" That leaves no pair for the animals {quote_names(animals)}."
            notes.append(note)
        return notes

    def _test_rows(self, quantity: Quantity) -> list[Row]:
        values = {group: self._unit_values(quantity, group) for group in self._members}
        rows = []
        for (first, second), shared in self._pairs.items():
            first_values, second_values = _paired_or_all_values(values[first], values[second], shared)
            result = paired_test(first_values, second_values) if shared else welch_test(first_values, second_values)
            row: Row = {"measure": quantity.name, "group_a": first, "group_b": second} | asdict(result)
            for side, own in (
                ("a", pd.Series(first_values, dtype=float)),
                ("b", pd.Series(second_values, dtype=float)),
            ):
                row |= {f"n_{side}": len(own), f"mean_{side}": own.mean(), f"sd_{side}": own.std()}
            rows.append(row)
        return rows

    def _unit_values(self, quantity: Quantity, group: str) -> Mapping[Unit, float]:
        """Average each animal's samples within a group."""
        by_unit: dict[Unit, list[float]] = {}
        for sample, value in self.sample_values(quantity, group).items():
            by_unit.setdefault(self._unit_of(sample), []).append(value)
        return {unit: fmean(values) for unit, values in by_unit.items()}

    def _shared_animals(self, first: str, second: str) -> dict[Unit, None]:
        """Return the animals that are in both groups, as an ordered set."""
        second_units = set(self._units[second])
        return dict.fromkeys(unit for unit in self._units[first] if unit in second_units)

    def _unit_of(self, sample: str) -> Unit:
        animal = self.groups.details[sample].get(ANIMAL)
        return (ANIMAL, animal) if animal else (SAMPLE.name, sample)

    def _sample_value(self, quantity: Quantity, sample: str) -> float:
        """Return a sample's value, or NaN. A sample whose files all failed has no row."""
        return float(self._samples[sample][quantity.column]) if sample in self._samples else np.nan


def _paired_or_all_values(
    first: Mapping[Unit, float], second: Mapping[Unit, float], shared: Collection[Unit]
) -> tuple[Floats, Floats]:
    """Return the (values,) of two groups to test: the complete pairs, or all values if no animal is shared."""
    if not shared:
        return np.array(list(first.values())), np.array(list(second.values()))
    complete = [unit for unit in shared if unit in first and unit in second]
    return np.array([first[unit] for unit in complete]), np.array([second[unit] for unit in complete])
