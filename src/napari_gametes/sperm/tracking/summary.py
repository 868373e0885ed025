"""Pool the videos of one sample into its row of samples.csv."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, gammaincinv

from napari_gametes.core.columns import Row, Rows, concatenate_rows
from napari_gametes.core.tally import Percentage
from napari_gametes.learning.evaluation import CONFIDENCE, wilson_interval
from napari_gametes.sperm.settings import ENOUGH_HEADS, SpermSettings
from napari_gametes.sperm.tracking.columns import (
    CONCENTRATION,
    KINEMATICS,
    MAIN_PERCENTAGES,
    MOTILITY_PERCENTAGES,
    MOTILITY_SAMPLES,
    PERCENT_HYPERACTIVATED,
    PERCENT_MOTILE,
    PROGRESS,
    title_of,
)
from napari_gametes.sperm.tracking.duplicates import find_duplicates
from napari_gametes.sperm.tracking.grades import describe_cut_offs
from napari_gametes.sperm.tracking.result import VideoResult
from napari_gametes.sperm.tracking.timed import is_same_rate
from napari_gametes.study.groups.cell_values import CellValues
from napari_gametes.study.groups.comparison import Quantity
from napari_gametes.study.groups.dilution import Dilution
from napari_gametes.study.groups.names import quote_names
from napari_gametes.study.stills.summary import format_percentage
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import length_of

QUANTITIES = (
    Quantity(CONCENTRATION.name, CONCENTRATION.name, f"Concentration ({CONCENTRATION.unit})"),
    *(Quantity(column.name, f"{column.name}_mean", title_of(column)) for column in KINEMATICS),
)
"""The quantities by which groups are compared, besides the percentages."""

_MILLIONS_PER_ML = 1e6  # the concentration of one cell per cubic micrometre
_MM2 = 1e6  # square micrometres
_MAX_CHANCE = 0.005  # of the differences between fields that agree, in each of three tests; set by hand
_MAX_PLOTTED = 1000  # cells of a sample


@dataclass(frozen=True, eq=False)
class SampleMotility:
    """The pooled motility of one sample.

    Attributes
    ----------
    name : str
        The sample's name.
    results : sequence of VideoResult
        Its videos. There is at least one.
    dilution : Dilution, optional
        The dilution from the sheet. By default, the settings' dilution applies.
    failed_files : int
        The number of its files that are wholly or partly missing from the results.
    """

    name: str
    results: Sequence[VideoResult]
    dilution: Dilution | None = None
    failed_files: int = 0

    @cached_property
    def row(self) -> Row:
        """Its row of samples.csv."""
        windows = self._windows
        cells = sum(result.cells_in_view for result in self._distinct)
        row: Row = {
            "sample": self.name or None,
            "videos": len(self._distinct),
            "frame_rate_hz": self._rates[0] if len(self._rates) == 1 else np.nan,
            "tracks": sum(len(result.sperm) for result in self.results),
            "cells_in_view": cells,
            "cells_judged": _count(windows, PERCENT_MOTILE)[1],
            "under_200": cells < ENOUGH_HEADS,
            **self._concentration(),
            "dilution": self._dilution.factor,
            "drift_um_s": self._drift(),
            "reviewed": sum(each.is_reviewed for result in self._distinct for each in result.tracks_with_labels),
            "unreliable": not self.is_reliable,
            "fields_disagree": max(self._grade_dispersion, self._count_dispersion) > 1,
            "cut_offs": describe_cut_offs(self._settings),
            "note": " ".join(self._notes()),
        }
        for percentage in MOTILITY_PERCENTAGES:
            hits, total = (count / self._grade_dispersion for count in _count(windows, percentage))
            figures = (hits / total, *wilson_interval(hits, total)) if total else (np.nan,) * 3
            row |= {column.name: 100 * figure for column, figure in zip(percentage.columns, figures, strict=True)}
        for column in KINEMATICS:
            mean, sd = _mean_and_sd(windows[column.name], self._swimmers)
            row |= {f"{column.name}_mean": mean, f"{column.name}_sd": sd}
        return {name: row[name] for name in MOTILITY_SAMPLES.names}

    @property
    def is_reliable(self) -> bool:
        """Whether all of its videos are reliable. Excluding only the crowded ones would bias the result."""
        return all(result.quality.is_reliable for result in self.results)

    @property
    def cell_counts(self) -> dict[str, tuple[int, int]]:
        """The cells behind each known percentage, and those that were assessed, by the percentage's column."""
        counts = {percentage.columns[0].name: _count(self._windows, percentage) for percentage in MOTILITY_PERCENTAGES}
        return {name: (round(hits), round(total)) for name, (hits, total) in counts.items() if total}

    @property
    def denominators(self) -> dict[str, float]:
        """The number of cells that each percentage, the concentration and the kinematics rest on, by its column."""
        concentration = (CONCENTRATION.name, "ci_low_concentration", "ci_high_concentration")
        denominators = dict.fromkeys(concentration, float(self.row["cells_in_view"]))
        for percentage in MOTILITY_PERCENTAGES:
            denominators |= {column.name: _count(self._windows, percentage)[1] for column in percentage.columns}
        for name in (column.name for column in KINEMATICS):
            denominators |= dict.fromkeys((f"{name}_mean", f"{name}_sd"), float(self._swimmers.sum()))
        return denominators

    def cell_values(self) -> CellValues:
        """Sample the swimming cells for plots, each in proportion to its time in view."""
        names = [column.name for column in (*KINEMATICS, PROGRESS)]
        cumulative = self._swimmers.cumsum()
        total = cumulative[-1] if len(cumulative) else 0
        count = min(round(total), _MAX_PLOTTED)
        rows = np.searchsorted(cumulative, (np.arange(count) + 0.5) * total / max(count, 1))
        return CellValues(names, np.column_stack([self._windows[name][rows] for name in names]).astype(np.float32))

    @property
    def _settings(self) -> SpermSettings:
        return self.results[0].settings

    @cached_property
    def _distinct(self) -> list[VideoResult]:
        return [result for result in self.results if result not in self._duplicates]

    @cached_property
    def _duplicates(self) -> dict[VideoResult, VideoResult]:
        return find_duplicates(self.results)

    @cached_property
    def _windows(self) -> Rows:
        windows = concatenate_rows(result.windows for result in self._distinct)
        return windows if self.is_reliable else {name: values[:0] for name, values in windows.items()}

    @cached_property
    def _rates(self) -> list[float]:
        return distinct_rates([result.timed.frame_rate or np.nan for result in self.results])

    @property
    def _dilution(self) -> Dilution:
        return self.dilution or Dilution(self._settings.dilution)

    @cached_property
    def _swimmers(self) -> Floats:
        """The (windows,) weights of the motile cells, without those that only beat while their heads are stuck."""
        windows = self._windows
        return windows["weight"] * np.isin(windows["motility"], PERCENT_MOTILE.answer) * (windows["vap_um_s"] > 0)

    @cached_property
    def _areas(self) -> dict[VideoResult, float]:
        """The counted area of each video that has a pixel size, in µm²."""
        return {result: area for result in self._distinct if (area := _area_um2(result)) > 0}

    @cached_property
    def _grade_dispersion(self) -> float:
        """The factor by which the videos' percentages vary more than chance explains, or 1 if they agree."""
        dispersions = [1.0]
        for percentage in MAIN_PERCENTAGES if self.is_reliable else ():
            counts = np.array([_count(result.windows, percentage) for result in self._distinct])
            hits, totals = counts[counts[:, 1] > 0].T
            if 0 < hits.sum() < totals.sum():
                fraction = hits.sum() / totals.sum()
                dispersions.append(_dispersion(hits, fraction * totals, fraction * (1 - fraction) * totals))
        return max(dispersions)

    @cached_property
    def _count_dispersion(self) -> float:
        """The same for the numbers of cells in a given area."""
        cells = np.array([result.cells_in_view for result in self._areas])
        areas = np.array(list(self._areas.values()))
        if not (cells.any() and self.is_reliable):
            return 1.0
        expected = areas * cells.sum() / areas.sum()
        return _dispersion(cells, expected, expected)

    def _concentration(self) -> Row:
        """Return the concentration and its exact Poisson interval, as if there were fewer cells if videos disagree."""
        settings = self._settings
        figures = np.full(3, np.nan)
        if self._areas and settings.chamber_depth and self.is_reliable:
            volume = sum(self._areas.values()) * settings.chamber_depth
            cells = sum(result.cells_in_view for result in self._areas) / self._count_dispersion
            tail = (1 - CONFIDENCE) / 2
            counts = np.array([cells, gammaincinv(cells, tail) if cells else 0, gammaincinv(cells + 1, 1 - tail)])
            per_cell = self._count_dispersion * _MILLIONS_PER_ML / volume
            figures = counts * per_cell * self._dilution.factor * settings.chamber_factor
        return dict(zip((CONCENTRATION.name, "ci_low_concentration", "ci_high_concentration"), figures, strict=True))

    def _drift(self) -> float:
        speeds = []
        for result in self._distinct:
            timed = result.timed
            if timed.frame_rate and result.quality.pixel_size and timed.drift.is_known.any():
                seconds = (timed.drift.is_known.sum() - 1) / timed.frame_rate
                speeds.append(length_of(timed.drift.fluid[-1]) * result.quality.pixel_size / seconds)
        return float(np.mean(speeds)) if speeds else np.nan

    def _notes(self) -> list[str]:
        """Return the sample's notes. A note that applies to only some of the videos is preceded by their names."""
        files: dict[str, list[str]] = {}
        for result in self.results:
            for note in result.quality.notes:
                files.setdefault(note, []).append(result.source.name)
        notes = [
            note if len(names) == len(self.results) else f"{quote_names(names)}: {note}"
            for note, names in files.items()
        ]
        if len(self._rates) > 1:
            rates = " and ".join(f"{rate:.4g}" for rate in self._rates)
            notes.append(f"Its videos have {rates} frames a second, and VCL rises with the frame rate.")
        if self._settings.chamber_depth is None:
            notes.append("Without the chamber's depth there is no concentration.")
        elif not self._dilution.is_known:
            notes.append(f"No concentration: {self._dilution.error}")
        if self._settings.region:
            notes.append("Only the cells in the region are counted.")
        for duplicate, original in self._duplicates.items():
            notes.append(
                f"'{duplicate.source.name}' shows the same field as '{original.source.name}', and is not counted."
            )
        fields = [field_row(result) for result in self._distinct]
        if self._grade_dispersion > 1:
            spans = " and ".join(f"{_span(fields, each.columns[0].name)}% {each.title}" for each in MAIN_PERCENTAGES)
            notes.append(f"The fields disagree by more than chance, with {spans}. Prepare the sample again.")
        if self._count_dispersion > 1:
            span = _span(fields, "cells_per_mm2")
            notes.append(f"The fields' counts disagree by more than chance: {span} cells/mm². Mix the sample again.")
        if self.failed_files:
            notes.append(f"Incomplete: errors in {self.failed_files} of its files.")
        return notes


def field_row(result: VideoResult) -> Row:
    """Return one video's row of fields.csv."""
    is_reliable = result.quality.is_reliable
    area = _area_um2(result) / _MM2 or np.nan
    row: Row = {
        "sample": result.source.sample,
        "file": result.source.name,
        "frame_rate_hz": result.timed.frame_rate or np.nan,
        "duration_s": result.timed.duration if result.timed.frame_rate else np.nan,
        "cells_in_view": result.cells_in_view,
        "counted_area_mm2": area,
        "cells_per_mm2": result.cells_in_view / area if is_reliable else np.nan,
        "note": " ".join(result.quality.notes),
    }
    for percentage in MOTILITY_PERCENTAGES:
        hits, total = _count(result.windows, percentage)
        row[percentage.columns[0].name] = 100 * hits / total if total else np.nan
    return row


def distinct_rates(rates: Sequence[float]) -> list[float]:
    """Return the distinct known frame rates in ascending order."""
    distinct: list[float] = []
    for rate in sorted(filter(np.isfinite, rates)):
        if not distinct or not is_same_rate(rate, distinct[-1]):
            distinct.append(rate)
    return distinct


def format_headline(row: Row) -> list[str]:
    """Format the main results in a row of samples.csv, leaving out those that are unknown."""
    figures = [
        f"{row['cells_in_view']:.0f} cells in view{f' (under {ENOUGH_HEADS})' if row['under_200'] else ''}",
        *(format_percentage(percentage, row) for percentage in (*MAIN_PERCENTAGES, PERCENT_HYPERACTIVATED)),
    ]
    if np.isfinite(row[CONCENTRATION.name]):
        interval = f"{row['ci_low_concentration']:.1f} to {row['ci_high_concentration']:.1f}"
        figures.append(f"{row[CONCENTRATION.name]:.1f} {CONCENTRATION.unit} ({interval}; dilution {row['dilution']:g})")
    if np.isfinite(row["frame_rate_hz"]):
        figures.append(f"at {row['frame_rate_hz']:.4g} frames a second")
    return list(filter(None, figures))


def _count(windows: Rows, percentage: Percentage) -> tuple[float, float]:
    """Return the mean number of cells in view that count towards a percentage, and of those that were assessed."""
    answers = windows[percentage.question].tolist()
    total = float(windows["weight"] @ np.array([answer not in ("", None) for answer in answers], bool))
    return min(
        float(windows["weight"] @ np.array([answer in percentage.answer for answer in answers], bool)), total
    ), total


def _area_um2(result: VideoResult) -> float:
    return result.counted_area * (result.quality.pixel_size or 0) ** 2


def _dispersion(counts: Floats, expected: Floats, variances: Floats) -> float:
    """Return Pearson's chi-squared of (videos,) counts for each degree of freedom, or 1 if chance explains it."""
    freedom = len(counts) - 1
    chi_squared = float((np.square(counts - expected) / variances).sum())
    return chi_squared / freedom if freedom and chdtrc(freedom, chi_squared) < _MAX_CHANCE else 1.0


def _span(fields: Sequence[Row], name: str) -> str:
    values = [field[name] for field in fields]
    return f"{np.nanmin(values):.0f} to {np.nanmax(values):.0f}"


def _mean_and_sd(values: Floats, weights: Floats) -> tuple[float, float]:
    """Return the weighted mean and SD of the finite (windows,) values. A single window has no SD."""
    is_known = np.isfinite(values) & (weights > 0)
    if not is_known.any():
        return np.nan, np.nan
    values, weights = values[is_known], weights[is_known]
    sd = np.sqrt(np.cov(values, aweights=weights)) if len(values) > 1 else np.nan
    return float(np.average(values, weights=weights)), float(sd)
