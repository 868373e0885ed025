"""The report's first section: the groups, the tests between them, and their plots."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from napari_gametes.core.columns import Row
from napari_gametes.study.groups.cell_values import CellValues
from napari_gametes.study.groups.comparison import Comparison, Quantity
from napari_gametes.study.groups.names import quote_names
from napari_gametes.study.report.formatting import (
    UNKNOWN,
    decimals_for,
    format_mean_and_sd,
    format_p_value,
    format_with_interval,
)
from napari_gametes.study.report.plots import PLOT_LEGEND, plots_as_svg

_MAX_PAIRS = 15  # all the pairs of six groups


@dataclass(frozen=True)
class ComparisonSection:
    """The report's presentation of a `Comparison`.

    Attributes
    ----------
    members : dict of str to str
        Each group's samples.
    tables : dict of str to pandas.DataFrame
        The tests between each two groups, by heading.
    explanation : str
        How to read the tables.
    plots : list of str
        One SVG per row of plots.
    key : str
        The plots' legend.
    """

    members: dict[str, str]
    tables: dict[str, pd.DataFrame]
    explanation: str
    plots: list[str]
    key: str = PLOT_LEGEND

    @classmethod
    def from_comparison(cls, comparison: Comparison, cells: Mapping[str, CellValues]) -> Self:
        """Make the tables and plots of a comparison, given each sample's cells."""
        groups = comparison.groups
        quantities = {quantity.name: quantity for quantity in comparison.quantities}
        pairs = comparison.table.groupby(["group_a", "group_b"], sort=False)
        tables = {}
        for (first, second), tests in list(pairs)[:_MAX_PAIRS]:
            lines = [_table_row(quantities[test["measure"]], test) for test in tests.to_dict("records")]
            header = ["", first, second, "n", "difference (95% interval)", "p", "Holm", "test"]
            tables[f"{first} against {second}"] = pd.DataFrame(lines, columns=header)
        explanation = _explain_tests(comparison)
        if pairs.ngroups > _MAX_PAIRS:
            explanation += f" These are the first {_MAX_PAIRS} of {pairs.ngroups} pairs; comparison.csv has them all."
        members = {group: quote_names(groups.members(group)) for group in groups.names}
        return cls(members, tables, explanation, plots_as_svg(comparison, cells))


def _explain_tests(comparison: Comparison) -> str:
    """Explain the tests' experimental unit and their results."""
    counted = "Each sample gives one value, and n counts samples."
    if comparison.counts_animals:
        counted = (
            "An animal's samples within a group are averaged, and n counts animals. "
            "A paired test, and the means beside it, are of the animals in both groups; the plots show all."
        )
    return (
        f"{counted} Each group shows its mean ± SD. The difference is the first group minus the second. "
        f"p is two-sided and not adjusted; Holm's allows for all {comparison.table['p'].count()} tests."
    )


def format_difference(test: Row) -> str:
    """Format a test's difference with its interval."""
    size = np.fmax(abs(test["ci_low"]), abs(test["ci_high"]))
    decimals = decimals_for(test["difference"] if np.isnan(size) else size)
    return format_with_interval(test["difference"], test["ci_low"], test["ci_high"], decimals)


def _table_row(quantity: Quantity, test: Row) -> list[str]:
    return [
        quantity.title,
        *(
            UNKNOWN if np.isnan(test[f"mean_{side}"]) else format_mean_and_sd(test[f"mean_{side}"], test[f"sd_{side}"])
            for side in "ab"
        ),
        f"{test['n_a']}, {test['n_b']}",
        format_difference(test),
        format_p_value(test["p"]),
        format_p_value(test["p_holm"]),
        test["test"],
    ]
