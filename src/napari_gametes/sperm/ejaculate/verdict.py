"""An ejaculate's figures, doses and verdict, from its details and its slides."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_gametes.core.columns import Row
from napari_gametes.core.limits import Limit, parse_limits
from napari_gametes.sperm.ejaculate.columns import EJACULATES, MEASURES
from napari_gametes.sperm.ejaculate.details import EjaculateDetails
from napari_gametes.sperm.ejaculate.slides import SlideFigures
from napari_gametes.sperm.settings import MORPHOLOGY, MOTILITY, SLIDES, VIABILITY, SpermSettings
from napari_gametes.sperm.tracking.columns import CONCENTRATION, MOTILITY_SAMPLES
from napari_gametes.study.limits import FAIL, INCOMPLETE, PASS, Check, check_limit

_MILLIONS_PER_BILLION = 1000
_ROUNDING = 1e-9  # so that exactly enough sperm make a dose
_FROM_CONCENTRATION = (CONCENTRATION.name, "total_sperm_billion", "doses")
_INTERVAL_SUFFIXES = {"percent_normal": "", CONCENTRATION.name: "_concentration"}
_USABLE_PERCENTAGE = {"motile": "percent_motile", "progressive": "percent_progressive"}


@dataclass(frozen=True)
class Figure:
    """A `value` with its 95% interval, or NaN. It rests on a number of `cells`, which is infinite if it was typed."""

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan
    cells: float = 0

    def times(self, factor: float) -> "Figure":
        """Scale the value and its interval."""
        return Figure(self.value * factor, self.low * factor, self.high * factor, self.cells)


def slide_of(measure: str) -> str:
    """Return the slide that gives a measure, or "" for the volume."""
    if measure == "volume_ml":
        return ""
    if measure.endswith(("_viable", "_in_gate")):
        return VIABILITY
    of_videos = {*_FROM_CONCENTRATION, *MOTILITY_SAMPLES.names}
    return MOTILITY if {measure, f"{measure}_mean"} & of_videos else MORPHOLOGY


def title_of(measure: str) -> str:
    """Return a measure's name in words."""
    return MEASURES.get(measure, measure.replace("_", " "))


def format_value(value: float) -> str:
    """Format a figure with one decimal, or with three digits if it is small."""
    return f"{value:.3g}" if abs(value) < 10 else f"{value:.1f}".removesuffix(".0")


@dataclass(frozen=True, eq=False)
class Ejaculate:
    """One ejaculate: its folder's `name`, its `details`, the figures of its `slides`, and the `settings`."""

    name: str
    details: EjaculateDetails
    slides: Mapping[str, SlideFigures]
    settings: SpermSettings

    def figure(self, measure: str) -> Figure:
        """Return a measure, which is a column of ejaculates.csv or of a slide's samples.csv."""
        volume = self.details.volume_ml or np.nan
        if measure == "volume_ml":
            return Figure(volume, cells=np.inf)
        if measure == "total_sperm_billion":
            return self.figure(CONCENTRATION.name).times(volume / _MILLIONS_PER_BILLION)
        if measure == "doses":
            return self._doses()
        slide = self.slides.get(slide_of(measure), SlideFigures())
        if measure == CONCENTRATION.name and self.details.dilution is None:
            return Figure()
        column = measure if measure in slide.values else f"{measure}_mean"
        suffix = _INTERVAL_SUFFIXES.get(measure, measure.removeprefix("percent"))
        value, low, high = (slide.values.get(name, np.nan) for name in (column, f"ci_low{suffix}", f"ci_high{suffix}"))
        return Figure(value, low, high, slide.cells.get(column, np.inf))

    @property
    def extender_ml(self) -> float:
        """The extender to add. It is 0 if the semen is already too dilute for its doses."""
        return max(self._spare_volume, 0) if np.isfinite(self._spare_volume) else np.nan

    @cached_property
    def checks(self) -> list[Check]:
        """Each limit with the ejaculate's value. A slide that has a problem decides none."""
        return [self._check(limit) for limit in parse_limits(self.settings.limits)]

    @cached_property
    def verdict(self) -> str:
        """`FAIL` if a limit is missed. Otherwise `INCOMPLETE` if anything lacks, and "" with only references."""
        if any(check.verdict == FAIL for check in self.checks):
            return FAIL
        return INCOMPLETE if self._gaps else PASS if self.checks else ""

    @cached_property
    def reasons(self) -> list[str]:
        """Sentences on each missed limit, on what lacks, and on values that could not be given."""
        failed = [
            f"{title_of(check.limit.name)} is {_shown(check)}, and must be {check.limit.in_words}."
            for check in self.checks
            if check.verdict == FAIL
        ]
        remarks = [self.details.date_error]
        if self.settings.sperm_per_dose and MOTILITY in self.slides and np.isnan(self._doses().value):
            remarks.append(f"No doses: {self._why_missing('doses')}")
        if self._spare_volume < 0 < self._doses().value:
            remarks.append("The semen is too dilute for doses of this volume, so add no extender.")
        if not self.verdict:
            remarks.append("The reference values are no pass marks, so there is no verdict.")
        return [*failed, *self._gaps, *filter(None, remarks)]

    @property
    def row(self) -> Row:
        """Its row of ejaculates.csv."""
        doses = self._doses().value
        known = {
            "sample": self.name,
            "animal": self.details.animal,
            "date": self.details.date,
            "operator": self.details.operator or self.settings.operator,
            "doses": None if np.isnan(doses) else int(doses),
            "extender_ml": self.extender_ml,
            "verdict": self.verdict,
            "reasons": " ".join(self.reasons),
        }
        return {name: known[name] if name in known else self.figure(name).value for name in EJACULATES.names}

    @property
    def _spare_volume(self) -> float:
        return self._doses().value * (self.settings.dose_volume or np.nan) - self.figure("volume_ml").value

    def _doses(self) -> Figure:
        total = self.figure("total_sperm_billion")
        usable = _USABLE_PERCENTAGE.get(self.settings.dose_counts)
        doses = (
            total.value * (self.figure(usable).value / 100 if usable else 1) / (self.settings.sperm_per_dose or np.nan)
        )
        return Figure(math.floor(doses + _ROUNDING), cells=total.cells) if np.isfinite(doses) else Figure()

    def _check(self, limit: Limit) -> Check:
        figure = self.figure(limit.name)
        has_problem = self.slides.get(slide_of(limit.name), SlideFigures()).problem
        return check_limit(limit, figure.value, figure.cells, np.inf if has_problem else self.settings.min_cells)

    @cached_property
    def _gaps(self) -> list[str]:
        """Sentences on everything that stands in the way of a pass."""
        wanted = self.settings.min_cells
        needed = {*self.settings.needed_slides, *(slide_of(check.limit.name) for check in self.checks)}
        gaps = {}
        for slide in (slide for slide in SLIDES if slide in needed):
            figures = self.slides.get(slide)
            if figures is None:
                gaps[slide] = f"The {slide} slide is missing."
            elif figures.problem:
                gaps[slide] = f"The {slide} slide {figures.problem}."
            elif round(figures.counted) < wanted:
                gaps[slide] = f"The {slide} slide has too few cells: {figures.counted:.0f} of {wanted}."
        sentences = [*gaps.values(), self.details.volume_error]
        undecided: dict[str, list[str]] = {}
        for check in self.checks:
            if check.verdict == INCOMPLETE and slide_of(check.limit.name) not in gaps:
                undecided.setdefault(self._why_undecided(check), []).append(title_of(check.limit.name))
        sentences += [f"{', '.join(titles)}: {reason}" for reason, titles in undecided.items()]
        if not self.settings.limits and not self.settings.references:
            sentences.append("No limits are set.")
        return list(filter(None, sentences))

    def _why_undecided(self, check: Check) -> str:
        if np.isnan(check.value):
            return self._why_missing(check.limit.name)
        return f"only {check.shortfall}." if self.figure(check.limit.name).cells else "some heads are not graded yet."

    def _why_missing(self, measure: str) -> str:
        if measure in ("volume_ml", *_FROM_CONCENTRATION[1:]) and self.details.volume_ml is None:
            return "the volume is not known."
        if measure in _FROM_CONCENTRATION and self.details.dilution is None:
            return self.details.dilution_error
        if measure in _FROM_CONCENTRATION and np.isnan(self.figure(CONCENTRATION.name).value):
            return "a concentration needs reliable videos, their pixel size and the chamber's depth."
        if measure == "doses" and not self.settings.sperm_per_dose:
            return "the sperm in a dose are not set."
        if measure in ("percent_normal", "percent_morphology_normal", "percent_morphology_head"):
            return "no value until the heads are graded, by a model that suits them or in the review."
        return f"the {slide_of(measure)} slide gives no value; see its note."


def _shown(check: Check) -> str:
    """Format a value that misses its limit, with enough digits to show that."""
    short = format_value(check.value)
    return f"{check.value:g}" if check.limit.is_met_by(float(short)) else short
