"""The look of a set of heads: what the stain and the optics do, rather than what the heads are like."""

from dataclasses import dataclass

import numpy as np

from napari_gametes.sperm.heads import Heads
from napari_gametes.vision.arrays import Floats

ASPECTS = ("contrast", "halo")
_PERCENTILES = (3, 97)  # set by hand: of the training heads, which bound the range
_SLACK = np.array([0.1, 0.04])  # set by hand: added each way, for each aspect


@dataclass(frozen=True)
class Look:
    """The range in which a sample's median may lie.

    Attributes
    ----------
    low, high : (2,) float array
        For each of the `ASPECTS`.
    """

    low: Floats
    high: Floats

    @classmethod
    def from_heads(cls, heads: Heads) -> "Look":
        """Take the range from a model's training heads."""
        low, high = np.percentile(_aspects(heads), _PERCENTILES, axis=0)
        return cls(low - _SLACK, high + _SLACK)

    def objection(self, heads: Heads) -> str:
        """Say how these heads plainly differ, or give an empty string."""
        medians = np.median(_aspects(heads), axis=0)
        for name, median, low, high in zip(ASPECTS, medians, self.low, self.high, strict=True):
            if not low <= median <= high:
                return f"their {name} is {median:.2f}, where the model knows {low:.2f} to {high:.2f}"
        return ""


def _aspects(heads: Heads) -> Floats:
    """Give the (heads, 2) traits that make the look."""
    return np.column_stack([heads.trait(name) for name in ASPECTS])
