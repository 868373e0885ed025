"""The look of a set of heads: what the stain and the optics do, rather than what the heads are like."""

from dataclasses import dataclass

import numpy as np

from napari_gametes.sperm.heads import Heads
from napari_gametes.vision.arrays import Array

ASPECTS = ("contrast", "halo")
_SLACK = np.array([0.1, 0.04])


@dataclass(frozen=True)
class Look:
    """The range of each aspect in which a sample's median may lie."""

    low: Array
    high: Array

    @classmethod
    def of(cls, heads: Heads) -> "Look":
        low, high = np.percentile(_aspects(heads), [3, 97], axis=0)
        return cls(low - _SLACK, high + _SLACK)

    def objection(self, heads: Heads) -> str:
        """How these heads plainly differ, or an empty string."""
        usual = np.median(_aspects(heads), 0)
        for name, value, low, high in zip(ASPECTS, usual, self.low, self.high, strict=True):
            if not low <= value <= high:
                return f"their {name} is {value:.2f}, where the model knows {low:.2f} to {high:.2f}"
        return ""


def _aspects(heads: Heads) -> Array:
    return np.column_stack([heads.trait(name) for name in ASPECTS])
