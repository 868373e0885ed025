"""comparison.csv: every measure and share, between every two groups, with one value a sample or an animal."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from statistics import fmean
from typing import Any, Self

import numpy as np
import pandas as pd

from napari_gametes.core.columns import SAMPLE, Column, Row, Table
from napari_gametes.core.measures import Measure
from napari_gametes.core.tally import Share
from napari_gametes.study.groups.names import listed
from napari_gametes.study.groups.sheet import ANIMAL, Groups
from napari_gametes.study.groups.t_tests import holm, paired_test, welch_test
from napari_gametes.vision.arrays import Floats

COMPARISON = Table(
    "comparison",
    (
        Column("measure", "text", "A share of samples.csv, or a measure, whose mean in each sample is compared"),
        Column("group_a", "text", "The group that comes first in the sheet"),
        Column("group_b", "text", "The other"),
        Column("n_a", "whole", "The samples of `group_a` in the test; its animals, where the sheet names them"),
        Column("n_b", "whole", "Those of `group_b`"),
        Column("difference", "number", "The mean of `group_a` less that of `group_b`, in the measure's unit"),
        Column("ci_low", "number", "The low end of the difference's 95% interval"),
        Column("ci_high", "number", "The high end"),
        Column("p", "number", "Two-sided, and not adjusted"),
        Column("p_holm", "number", "Adjusted by Holm's method for all the tests in this table"),
        Column("test", "text", "`Welch's t-test`, `paired t-test`, or `none:` and why there is no p"),
    ),
)

Unit = tuple[str, str]
"""What gives a test one value: ("animal", its name), or ("sample", its name) where no animal is named."""


@dataclass(frozen=True)
class Quantity:
    """Something of which a sample has one figure.

    Attributes
    ----------
    name : str
        As in the `measure` column. For a measure, that is its column in the table of cells.
    column : str
        Where samples.csv has the figure.
    title : str
        With its unit.
    is_in_pixels : bool
        Whether it is a size that is not calibrated.
    is_share : bool
        Whether it is a percentage.
    """

    name: str
    column: str
    title: str
    is_in_pixels: bool = False
    is_share: bool = False

    @classmethod
    def from_share(cls, share: Share) -> Self:
        """Stand for a percentage."""
        name = share.columns[0].name
        return cls(name, name, f"% {share.title}", is_share=True)

    @classmethod
    def from_measure(cls, measure: Measure[Any], column: Column) -> Self:
        """Stand for the mean of a measure, in one of its two columns."""
        title = f"{measure.title} ({column.unit})" if column.unit else measure.title
        return cls(column.name, f"{column.name}_mean", title, column != measure.in_micrometres)


def quantities_of(
    measures: Iterable[Measure[Any]], shares: Sequence[Share], samples: Sequence[Row], others: Sequence[Quantity] = ()
) -> list[Quantity]:
    """List what some rows of samples.csv have figures of.

    A size is in µm as soon as one sample is calibrated, since the pixels of the others may be of any size.
    """

    def is_known(quantity: Quantity) -> bool:
        return any(not pd.isna(sample[quantity.column]) for sample in samples)

    quantities = [Quantity.from_share(share) for share in shares]
    for measure in measures:
        calibrated = Quantity.from_measure(measure, measure.in_micrometres)
        quantities.append(calibrated if is_known(calibrated) else Quantity.from_measure(measure, measure.in_pixels))
    return list(filter(is_known, [*quantities, *others]))


class Comparison:
    """The tests between a study's groups.

    Parameters
    ----------
    groups : Groups
        Which sample is in which.
    samples : sequence of Row
        As in samples.csv.
    measures : iterable of Measure
        The gamete's.
    shares : sequence of Share
        Those that the rows have.
    others : sequence of Quantity
        Any further figures of theirs.

    Attributes
    ----------
    quantities : list of Quantity
        What is compared.
    table : pandas.DataFrame
        As in comparison.csv.
    """

    def __init__(
        self,
        groups: Groups,
        samples: Sequence[Row],
        measures: Iterable[Measure[Any]],
        shares: Sequence[Share],
        others: Sequence[Quantity] = (),
    ) -> None:
        self.groups = groups
        self._members = {group: groups.members(group) for group in groups.names}
        grouped = {sample for members in self._members.values() for sample in members}
        self._samples = {row[SAMPLE.name]: row for row in samples if row[SAMPLE.name] in grouped}
        self._units = {group: list(dict.fromkeys(map(self._unit_of, own))) for group, own in self._members.items()}
        self._pairs = {pair: self._shared_animals(*pair) for pair in combinations(self._members, 2)}
        self.quantities = quantities_of(measures, shares, list(self._samples.values()), others)
        rows = [row for quantity in self.quantities for row in self._tests_of(quantity)]
        self.table = pd.DataFrame(rows, columns=COMPARISON.names)
        self.table["p_holm"] = holm(self.table["p"].to_numpy(float))

    @property
    def counts_animals(self) -> bool:
        """Whether the sheet names any animal."""
        return any(kind == ANIMAL for units in self._units.values() for kind, _ in units)

    def figures(self, quantity: Quantity, group: str) -> dict[str, float]:
        """Give the figure of each of a group's samples that has one."""
        figures = {sample: self._figure(quantity, sample) for sample in self._members[group]}
        return {sample: figure for sample, figure in figures.items() if np.isfinite(figure)}

    def mean(self, quantity: Quantity, group: str) -> float:
        """Give the mean of a group's samples, or of its animals; NaN if none has a figure."""
        values = self._unit_values(quantity, group)
        return fmean(values.values()) if values else np.nan

    def tested_means(self, quantity: Quantity, first: str, second: str) -> list[float]:
        """Give the means of two groups as their test has them, without the animals that have no pair."""
        tested = _tested(
            self._unit_values(quantity, first), self._unit_values(quantity, second), self._pairs[first, second]
        )
        return [fmean(values) if len(values) else np.nan for values in tested]

    def sentences(self) -> list[str]:
        """Name the animals and the samples that a test leaves out."""
        if not self.groups.columns:
            return []
        if len(self._members) < 2:
            return ["Nothing is compared, since that takes samples in two groups."]
        sentences = []
        unnamed = [name for units in self._units.values() for kind, name in units if kind != ANIMAL]
        if self.counts_animals and unnamed:
            sentences.append(f"Samples with no animal, each of which counts as one: {listed(unnamed)}.")
        for (first, second), shared in self._pairs.items():
            unpaired = [unit[1] for unit in self._units[first] + self._units[second] if unit not in shared]
            if shared and unpaired:
                sentences.append(
                    f"'{first}' and '{second}' are paired by animal. "
                    f"Left out, since they are not in both: {listed(unpaired, most=None)}."
                )
        if any(quantity.is_in_pixels for quantity in self.quantities):
            sentences.append("Sizes are compared in pixels, which holds only if all pictures are of one magnification.")
        return sentences + self._on_missing_figures()

    def _on_missing_figures(self) -> list[str]:
        """Name the samples that lack a figure, and the animals that lose their pair by that."""
        lacking: dict[tuple[tuple[str, ...], tuple[str, ...]], list[str]] = {}
        for quantity in self.quantities:
            samples = [sample for own in self._members.values() for sample in own]
            without = tuple(sample for sample in samples if not np.isfinite(self._figure(quantity, sample)))
            values = {group: self._unit_values(quantity, group) for group in self._members}
            unpaired = dict.fromkeys(
                unit[1]
                for (first, second), shared in self._pairs.items()
                for unit in shared
                if unit not in values[first] or unit not in values[second]
            )
            if without:
                lacking.setdefault((without, tuple(unpaired)), []).append(quantity.name)
        sentences = []
        for (without, animals), names in lacking.items():
            which = "every test" if len(names) == len(self.quantities) else ", ".join(names)
            sentence = f"Left out of {which}, having no figure: {listed(without)}."
            if animals:
                sentence += f" That leaves no pair for the animals {listed(animals)}."
            sentences.append(sentence)
        return sentences

    def _tests_of(self, quantity: Quantity) -> list[Row]:
        values = {group: self._unit_values(quantity, group) for group in self._members}
        rows = []
        for (first, second), shared in self._pairs.items():
            of_first, of_second = _tested(values[first], values[second], shared)
            outcome = paired_test(of_first, of_second) if shared else welch_test(of_first, of_second)
            counts = {"n_a": len(of_first), "n_b": len(of_second)}
            rows.append({"measure": quantity.name, "group_a": first, "group_b": second} | counts | asdict(outcome))
        return rows

    def _unit_values(self, quantity: Quantity, group: str) -> Mapping[Unit, float]:
        """Average each animal's samples within a group."""
        figures: dict[Unit, list[float]] = {}
        for sample, figure in self.figures(quantity, group).items():
            figures.setdefault(self._unit_of(sample), []).append(figure)
        return {unit: fmean(own) for unit, own in figures.items()}

    def _shared_animals(self, first: str, second: str) -> dict[Unit, None]:
        """Give the animals that the sheet has in both groups, as an ordered set."""
        of_second = set(self._units[second])
        return dict.fromkeys(unit for unit in self._units[first] if unit in of_second)

    def _unit_of(self, sample: str) -> Unit:
        animal = self.groups.details[sample].get(ANIMAL)
        return (ANIMAL, animal) if animal else (SAMPLE.name, sample)

    def _figure(self, quantity: Quantity, sample: str) -> float:
        """Give NaN also for a sample whose every file failed, which has no row."""
        return float(self._samples[sample][quantity.column]) if sample in self._samples else np.nan


def _tested(
    first: Mapping[Unit, float], second: Mapping[Unit, float], shared: Collection[Unit]
) -> tuple[Floats, Floats]:
    """Give the (values,) of two groups that go into their test: the whole pairs, or with no shared animal, all."""
    if not shared:
        return np.array(list(first.values())), np.array(list(second.values()))
    whole = [unit for unit in shared if unit in first and unit in second]
    return np.array([first[unit] for unit in whole]), np.array([second[unit] for unit in whole])
