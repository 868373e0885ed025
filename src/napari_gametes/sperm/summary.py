"""One row of samples.csv. It is summed picture by picture, so that a sample of any size takes little memory."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import pdtrc

from napari_gametes.core.cells import EXCLUSIONS, SCORED
from napari_gametes.learning.metrics import wilson_interval
from napari_gametes.sperm.classify.model import ATYPICAL, NORMAL
from napari_gametes.sperm.classify.scoring import Scorer
from napari_gametes.sperm.measure.morphometry import MEASURES
from napari_gametes.vision.arrays import Array

ENOUGH_HEADS = 200
_SAME_PLACE = 0.15  # head lengths


def shows_same_heads(before: Mapping[str, Array], after: Mapping[str, Array]) -> bool:
    """Whether far more objects lie in the same places in two pictures than chance would put there."""
    if min(len(before["y"]), len(after["y"])) < 3:
        return False
    first, second = (field["y"][:500] + 1j * field["x"][:500] for field in (before, after))
    reach = _SAME_PLACE * np.median(after["length_px"])
    matches = int((np.abs(first[:, None] - second) < reach).any(0).sum())
    area = np.ptp(np.r_[first.real, second.real]) * np.ptp(np.r_[first.imag, second.imag]) + 1
    by_chance = len(first) * len(second) * np.pi * reach**2 / area
    return bool(matches >= 3 and pdtrc(matches - 1, by_chance) < 1e-6)


class Tally:
    def __init__(self, sample: str | None, scorer: Scorer, threshold: float, classes: tuple[str, ...]) -> None:
        """`classes` get a column each, whether or not this sample has a verdict."""
        self._sample, self._scorer, self._threshold, self._columns = sample, scorer, threshold, classes
        self._status: Counter[str] = Counter()
        self._classes: Counter[str] = Counter()
        self._moments = np.zeros((3, len(MEASURES)))
        self._pictures = self._distinct = self._fullest = 0
        self._repeats = False

    def add(self, columns: Mapping[str, Array], repeats: bool) -> None:
        """Count one picture. `repeats` when it shows the heads of the one before it again."""
        scored = columns["status"] == SCORED
        self._status.update(columns["status"].tolist())
        self._classes.update(columns["class"][scored].tolist())
        values = np.array([columns[name] for name in MEASURES])[:, scored]
        known = np.isfinite(values)
        values[~known] = 0
        self._moments += known.sum(1), values.sum(1), np.square(values).sum(1)
        # A run of frames counts as its fullest frame.
        counted, count = self._fullest if repeats else 0, int(scored.sum())
        self._fullest = max(counted, count)
        self._distinct += self._fullest - counted
        self._pictures += 1
        self._repeats |= repeats

    def row(self) -> dict[str, Any]:
        scored, found = self._status[SCORED], self._status.total()
        has_reference = self._scorer.template is not None and not self._scorer.model
        notes = [self._scorer.note]
        if has_reference:
            notes.append("Heads are compared with their own sample, which gives the sample no grade.")
        if self._repeats:
            notes.append("Frames of a video show the same heads again, so there is no interval.")
        row: dict[str, Any] = {
            "sample": self._sample,
            "pictures": self._pictures,
            "found": found,
            "scored": scored,
            "excluded": found - scored,
        }
        row |= dict(zip(("percent_normal", "ci_low", "ci_high"), self._share(NORMAL), strict=True))
        row |= {"under_200": self._distinct < ENOUGH_HEADS, "distinct_scored": self._distinct}
        for name in self._columns:
            if name != NORMAL:
                row |= dict(
                    zip((f"percent_{name}", f"ci_low_{name}", f"ci_high_{name}"), self._share(name), strict=True)
                )
        row["atypical"] = self._classes[ATYPICAL] if has_reference else np.nan
        row |= {f"excluded_{reason}": self._status[reason] for reason in EXCLUSIONS}
        for name, (count, total, squares) in zip(MEASURES, self._moments.T, strict=True):
            row[f"{name}_mean"] = total / count if count else np.nan
            row[f"{name}_sd"] = np.sqrt(max(squares - total**2 / count, 0) / (count - 1)) if count > 1 else np.nan
        return row | {"threshold": self._threshold, "note": " ".join(filter(None, notes))}

    def _share(self, name: str) -> tuple[float, float, float]:
        scored = self._status[SCORED]
        if name not in self._scorer.classes or not scored:
            return np.nan, np.nan, np.nan
        low, high = (np.nan, np.nan) if self._repeats else wilson_interval(self._classes[name], scored)
        return 100 * self._classes[name] / scored, 100 * low, 100 * high
