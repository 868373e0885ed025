"""Pool the videos of one sample into its row of samples.csv."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_gametes.core.columns import Row, Rows, concatenate_rows
from napari_gametes.core.tally import Percentage
from napari_gametes.learning.evaluation import wilson_interval
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.tracking.columns import (
    CONCENTRATION,
    KINEMATICS,
    MOTILITY_PERCENTAGES,
    MOTILITY_SAMPLES,
    PERCENT_MOTILE,
    title_of,
)
from napari_gametes.sperm.tracking.kinematics import describe_cut_offs
from napari_gametes.sperm.tracking.quality import is_same_rate
from napari_gametes.sperm.tracking.result import VideoResult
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
        classified = float(windows["weight"] @ (windows["motility"] != ""))
        row: Row = {
            "sample": self.name or None,
            "videos": len(self._distinct),
            "frame_rate_hz": self._rates[0] if len(self._rates) == 1 else np.nan,
            "tracks": sum(len(result.sperm) for result in self.results),
            "cells_in_view": sum(result.cells_in_view for result in self._distinct),
            "cells_judged": classified,
            CONCENTRATION.name: self._concentration(),
            "dilution": self._dilution.factor,
            "drift_um_s": self._drift(),
            "reviewed": sum(each.is_reviewed for result in self._distinct for each in result.tracks_with_labels),
            "unreliable": not self.is_reliable,
            "cut_offs": describe_cut_offs(self._settings),
            "note": " ".join(self._notes()),
        }
        for percentage in MOTILITY_PERCENTAGES:
            hits = min(float(self._weights_of(percentage).sum()), classified)
            figures = (hits / classified, *wilson_interval(hits, classified)) if classified else (np.nan,) * 3
            row |= {column.name: 100 * figure for column, figure in zip(percentage.columns, figures, strict=True)}
        for column in KINEMATICS:
            mean, sd = _mean_and_sd(windows[column.name], self._weights_of(PERCENT_MOTILE))
            row |= {f"{column.name}_mean": mean, f"{column.name}_sd": sd}
        return {name: row[name] for name in MOTILITY_SAMPLES.names}

    @property
    def is_reliable(self) -> bool:
        """Whether all of its videos are reliable. Excluding only the crowded ones would bias the result."""
        return all(result.quality.is_reliable for result in self.results)

    def cell_values(self) -> CellValues:
        """Sample the motile cells for plots, each in proportion to its time in view."""
        names = [column.name for column in KINEMATICS]
        cumulative = self._weights_of(PERCENT_MOTILE).cumsum()
        total = cumulative[-1] if len(cumulative) else 0
        count = min(round(total), _MAX_PLOTTED)
        rows = np.searchsorted(cumulative, (np.arange(count) + 0.5) * total / max(count, 1))
        return CellValues(names, np.column_stack([self._windows[name][rows] for name in names]).astype(np.float32))

    @property
    def _settings(self) -> SpermSettings:
        return self.results[0].settings

    @cached_property
    def _distinct(self) -> list[VideoResult]:
        return list({result.video.identity: result for result in self.results}.values())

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

    def _weights_of(self, percentage: Percentage) -> Floats:
        return self._windows["weight"] * np.isin(self._windows["motility"], percentage.answer)

    def _concentration(self) -> float:
        settings = self._settings
        calibrated = [result for result in self._distinct if result.quality.pixel_size]
        area = sum(result.counted_area * (result.quality.pixel_size or 0) ** 2 for result in calibrated)
        if not (area and settings.chamber_depth and self.is_reliable):
            return np.nan
        cells = sum(result.cells_in_view for result in calibrated)
        return (
            cells / (area * settings.chamber_depth) * _MILLIONS_PER_ML * self._dilution.factor * settings.chamber_factor
        )

    def _drift(self) -> float:
        speeds = []
        for result in self._distinct:
            timed = result.timed
            if timed.frame_rate and result.quality.pixel_size and timed.drift.is_known.any():
                seconds = timed.drift.is_known.mean() * np.ptp(timed.times)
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
        if copies := len(self.results) - len(self._distinct):
            notes.append(f"Videos that are copies of another: {copies}. Each counts once.")
        if self.failed_files:
            notes.append(f"Incomplete: errors in {self.failed_files} of its files.")
        return notes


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
        f"{row['cells_in_view']:.0f} cells in view",
        *(format_percentage(percentage, row) for percentage in MOTILITY_PERCENTAGES),
    ]
    if np.isfinite(row[CONCENTRATION.name]):
        figures.append(f"{row[CONCENTRATION.name]:.1f} {CONCENTRATION.unit} (dilution {row['dilution']:g})")
    if np.isfinite(row["frame_rate_hz"]):
        figures.append(f"at {row['frame_rate_hz']:.4g} frames a second")
    return list(filter(None, figures))


def _mean_and_sd(values: Floats, weights: Floats) -> tuple[float, float]:
    """Return the weighted mean and SD of the finite (windows,) values. A single window has no SD."""
    is_known = np.isfinite(values) & (weights > 0)
    if not is_known.any():
        return np.nan, np.nan
    values, weights = values[is_known], weights[is_known]
    sd = np.sqrt(np.cov(values, aweights=weights)) if len(values) > 1 else np.nan
    return float(np.average(values, weights=weights)), float(sd)
