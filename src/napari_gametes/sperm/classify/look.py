"""The look of a set of heads: what the stain and the optics do, rather than what the heads are like."""

from dataclasses import dataclass

import numpy as np

from napari_gametes.sperm.heads import Heads
from napari_gametes.vision.arrays import Booleans, Floats

# A model knows the first few: those of release 0.1.0 two, and those without a network three.
ASPECTS = ("contrast", "halo", "midpiece's contrast", "blur")
_BLUR = ASPECTS.index("blur")

# All are set by hand. There is one value for each aspect.
_LOW_PERCENTILE = 3  # of the training heads
_HIGH_PERCENTILES = (97, 97, 97, 90)  # a few soft training heads teach a model little
_SLACK_BELOW = (0.1, 0.04, 0.5, 1.0)  # no head is too sharp
_SLACK_ABOVE = (0.1, 0.04, 0.5, 0.005)
_ONE_HEADS_BLUR = 0.015  # head lengths by which a single head may pass the sample's limit, as its estimate is noisy

# Parts of a head's view.
_CAP = np.s_[:, 17:23, 28:36]
_MIDPIECE = np.s_[:, 14:26, 4:16]
_SLIDE_ROWS = [0, 1, -2, -1]
_MOST_MIDPIECE = 5.0  # times the cap's contrast


@dataclass(frozen=True)
class Look:
    """The range in which a sample's median may lie.

    Attributes
    ----------
    low, high : (aspects,) float array
        For each of the first `ASPECTS`.
    """

    low: Floats
    high: Floats

    @classmethod
    def from_heads(cls, heads: Heads) -> "Look":
        """Take the range from a model's training heads."""
        aspects = _aspects(heads)
        count = len(ASPECTS) if np.isfinite(aspects[_BLUR]).all() else _BLUR
        low = [np.percentile(values, _LOW_PERCENTILE) for values in aspects]
        high = [np.percentile(*pair) for pair in zip(aspects, _HIGH_PERCENTILES, strict=True)]
        return cls(np.subtract(low, _SLACK_BELOW)[:count], np.add(high, _SLACK_ABOVE)[:count])

    def objection(self, heads: Heads) -> str:
        """Say how these heads plainly differ, or give an empty string."""
        for name, values, low, high in zip(ASPECTS, _aspects(heads), self.low, self.high, strict=False):
            median = np.median(values)
            if name == "blur" and median > high:
                return f"they are softer: their blur is {median:.1%} of their length, and it knows up to {high:.1%}"
            if median < low or median > high:
                return f"their {name} is {median:.2f}, where the model knows {low:.2f} to {high:.2f}"
        return ""

    def are_too_soft(self, heads: Heads) -> Booleans:
        """Tell which of the (heads,) are plainly more blurred than the model's own were."""
        if len(self.high) <= _BLUR:
            return np.zeros(len(heads), dtype=bool)
        return heads.trait("blur") > self.high[_BLUR] + _ONE_HEADS_BLUR


def _aspects(heads: Heads) -> list[Floats]:
    """Give the (heads,) values of each of the `ASPECTS`."""
    return [heads.trait("contrast"), heads.trait("halo"), _midpiece_contrast(heads), heads.trait("blur")]


def _midpiece_contrast(heads: Heads) -> Floats:
    """Compare the strongest line behind each head with its cap. Some stains take the tail, and others the nucleus."""
    views = heads.views.astype(np.float32)
    views -= np.median(views[:, _SLIDE_ROWS], axis=(1, 2), keepdims=True)
    cap = views[_CAP].mean(axis=(1, 2))
    line = (views[_MIDPIECE] * np.sign(cap)[:, None, None]).max(axis=1).mean(axis=1)
    return np.minimum(line / np.maximum(np.abs(cap), 1), _MOST_MIDPIECE)
