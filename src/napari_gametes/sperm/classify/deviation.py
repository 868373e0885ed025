"""The paper's classifier: a head's largest deviation from the mean of normal heads, in units of their SD."""

from dataclasses import dataclass

import numpy as np

from napari_gametes.sperm.normalize import MIRRORED, SD
from napari_gametes.vision.arrays import Array

SD_FLOOR = 0.1 * SD


@dataclass(frozen=True)
class Template:
    """The per-pixel mean and SD of normal heads."""

    mean: Array
    sd: Array

    @classmethod
    def of(cls, patterns: Array) -> "Template":
        """A head may lie on either face, so each counts with its mirror image."""
        both = np.concatenate([patterns, patterns[:, MIRRORED]])
        return cls(both.mean(0), np.maximum(both.std(0), SD_FLOOR))

    def departures(self, patterns: Array) -> Array:
        """Signed, at each pixel."""
        return (patterns - self.mean) / self.sd

    def deviations(self, patterns: Array) -> Array:
        return np.abs(self.departures(patterns)).max(1).astype(np.float64)


def left_out_deviations(patterns: Array) -> Array:
    """Each head's deviation from the template of all the others."""
    centred = patterns.astype(np.float64) - patterns.mean()
    sums, squares = centred + centred[:, MIRRORED], np.square(centred) + np.square(centred[:, MIRRORED])
    others = 2 * (len(patterns) - 1)
    mean = (sums.sum(0) - sums) / others
    sd = np.sqrt(np.maximum((squares.sum(0) - squares) / others - mean**2, SD_FLOOR**2))
    return (np.abs(centred - mean) / sd).max(1)


def error_rates(normal: Array, other: Array, thresholds: Array) -> tuple[Array, Array]:
    """False rejection of normal heads and false acceptance of the others, at each threshold."""
    rejected = 1 - np.searchsorted(np.sort(normal), thresholds) / len(normal)
    return rejected, np.searchsorted(np.sort(other), thresholds) / len(other)


def best_threshold(normal: Array, other: Array) -> float:
    """Where the two errors have the least sum. The sum is smoothed, so that one head does not decide."""
    thresholds = np.arange(1, min(max(normal.max(), np.median(other)) + 1, 100), 0.01)
    width = 0.5 * np.log(normal).std() * len(normal) ** -0.2 + 1e-3
    total = sum(
        sum(error_rates(normal, other, thresholds * np.exp(shift * width))) * np.exp(-(shift**2) / 2)
        for shift in np.linspace(-2.5, 2.5, 21)
    )
    return round(float(np.median(thresholds[total <= np.min(total) + 1e-9])), 2)
