"""Fields in which a person has marked every head, and how a finder's heads tally with the marks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from napari_gametes.core.picture import Picture
from napari_gametes.core.region import is_in_region
from napari_gametes.vision.arrays import Booleans, Floats
from napari_gametes.vision.colour import Channels

# Set by hand, in head lengths.
_ON_THE_HEAD = 0.6  # from its centre to a click on it
_LEAST_REACH = 4.0  # pixels; a click is no more exact than this
_CUT_BY_BORDER = 0.6  # people differ on whether to mark a head that lies nearer to the border
_NO_MATCH = 1e6


@dataclass(frozen=True, eq=False)
class MarkedField:
    """A picture with a point on each of its heads.

    Attributes
    ----------
    picture : Picture
        Of one plane.
    points : (heads, 2) float array
        As (y, x).
    region : str
        As the setting. Only there need the heads be marked.
    """

    picture: Picture
    points: Floats
    region: str = ""

    @cached_property
    def channels(self) -> Channels:
        """The picture, as the networks see it."""
        return Channels.from_pixels(self.picture.for_finding())

    def counts(self, places: Floats, head_length: float) -> Booleans:
        """Tell at which of some (places, 2) a head is sure to have a mark."""
        to_border = np.minimum(places, np.array(self.channels.shape) - 1 - places).min(axis=1)
        is_clear = to_border > _CUT_BY_BORDER * head_length
        return is_clear & is_in_region(places, self.region) if self.region else is_clear


def matched(
    centres: Floats, points: Floats, head_length: float, merits: Floats | float = 0.0
) -> tuple[Booleans, Booleans]:
    """Pair objects with marks, one to one.

    Parameters
    ----------
    centres : (objects, 2) float array
    points : (marks, 2) float array
    head_length : float
        In pixels.
    merits : (objects,) float array, optional
        In head lengths, by which an object counts as nearer to any mark in its reach.

    Returns
    -------
    has_mark : (objects,) bool array
    has_object : (marks,) bool array
    """
    distances = cdist(centres, points)
    is_in_reach = distances < max(_ON_THE_HEAD * head_length, _LEAST_REACH)
    costs = distances / head_length - np.reshape(merits, (-1, 1))
    objects, marks = linear_sum_assignment(np.where(is_in_reach, costs, _NO_MATCH))
    is_pair = is_in_reach[objects, marks]
    return np.isin(np.arange(len(centres)), objects[is_pair]), np.isin(np.arange(len(points)), marks[is_pair])


@dataclass(frozen=True)
class FinderScore:
    """How a finder did on marked heads. Those at the picture's border count neither way.

    Attributes
    ----------
    found : int
        The marked heads that it found.
    missed : int
        Those that it did not.
    false : int
        The objects without a mark that it took for heads.
    """

    found: int = 0
    missed: int = 0
    false: int = 0

    @classmethod
    def from_field(
        cls, field: MarkedField, centres: Floats, head_length: float, columns: tuple[float, float] = (-np.inf, np.inf)
    ) -> "FinderScore":
        """Compare the (heads, 2) centres that were found in a field with its marks, between two of its columns."""
        has_mark, has_head = matched(centres, field.points, head_length)
        mark_counts = field.counts(field.points, head_length) & is_between(field.points, columns)
        head_counts = field.counts(centres, head_length) & is_between(centres, columns)
        return cls(
            found=int((has_head & mark_counts).sum()),
            missed=int((~has_head & mark_counts).sum()),
            false=int((~has_mark & head_counts).sum()),
        )

    def __add__(self, other: "FinderScore") -> "FinderScore":
        """Pool two."""
        return FinderScore(self.found + other.found, self.missed + other.missed, self.false + other.false)

    @property
    def recall(self) -> float:
        """The share of the marked heads that were found."""
        return self.found / max(self.found + self.missed, 1)

    @property
    def precision(self) -> float:
        """The share of what was found that has a mark."""
        return self.found / max(self.found + self.false, 1)

    @property
    def f1(self) -> float:
        """The harmonic mean of the two."""
        return 2 * self.found / max(2 * self.found + self.missed + self.false, 1)

    def __str__(self) -> str:
        """Say it in one line."""
        marks = self.found + self.missed
        return f"{self.found} of {marks} found, {self.missed} missed, {self.false} false. F1 {self.f1:.3f}"


def is_between(places: Floats, columns: tuple[float, float]) -> Booleans:
    """Tell which of some (places, 2), as (y, x), lie from one column up to another."""
    left, right = columns
    return (places[:, 1] >= left) & (places[:, 1] < right)
