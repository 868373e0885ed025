"""Fields in which the user has marked every head: reading the marks from a table, and scoring a finder on them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from napari_gametes.core.picture import Picture
from napari_gametes.core.region import is_in_region
from napari_gametes.study.images import ImageSet
from napari_gametes.study.points import read_marked_images
from napari_gametes.vision.arrays import Booleans, Floats
from napari_gametes.vision.colour import Channels

Strip = tuple[float, float]
"""A vertical strip of an image: its first x, and the x at which it stops."""

# These three are set by hand.
_MATCH_DISTANCE = 0.6  # head lengths, from a head's centre to a click on it
_MIN_MATCH_DISTANCE_PX = 4.0  # a click is no more precise than this
_BORDER_MARGIN = 0.6  # head lengths; users differ on whether to mark a head that is nearer to the border

_NO_MATCH_COST = 1e6


@dataclass(frozen=True, eq=False)
class MarkedField:
    """A single-plane image with a point on each of its heads.

    Attributes
    ----------
    picture : Picture
    points : (heads, 2) float array
        As (y, x).
    region : str
        The `region` setting. Heads outside it need not be marked.
    """

    picture: Picture
    points: Floats
    region: str = ""

    @cached_property
    def channels(self) -> Channels:
        """The image, prepared for the networks."""
        return Channels.from_pixels(self.picture.for_finding())

    def is_in_marked_area(self, positions: Floats, head_length: float) -> Booleans:
        """Return which of the (points, 2) are in the region and off the border, where every head has a mark."""
        to_border = np.minimum(positions, np.array(self.channels.shape) - 1 - positions).min(axis=1)
        is_inside = to_border > _BORDER_MARGIN * head_length
        return is_inside & is_in_region(positions, self.region) if self.region else is_inside

    def score(self, centres: Floats, head_length: float, strip: Strip = (-np.inf, np.inf)) -> "FinderScore":
        """Compare the (heads, 2) centres that a finder found with the marks, within a strip."""
        has_mark, has_head = match_marks(centres, self.points, head_length)
        is_counted_mark = self.is_in_marked_area(self.points, head_length) & is_in_strip(self.points, strip)
        is_counted_head = self.is_in_marked_area(centres, head_length) & is_in_strip(centres, strip)
        return FinderScore(
            found=int((has_head & is_counted_mark).sum()),
            missed=int((~has_head & is_counted_mark).sum()),
            false=int((~has_mark & is_counted_head).sum()),
        )


@dataclass(frozen=True)
class FinderScore:
    """A finder's counts on marked heads. Heads at the border of the image are left out. Scores can be added.

    Attributes
    ----------
    found : int
        The number of marked heads that it found (true positives).
    missed : int
        The number of marked heads that it did not find (false negatives).
    false : int
        The number of unmarked objects that it took for heads (false positives).

    Examples
    --------
    >>> from napari_gametes import FinderScore
    >>> score = FinderScore(found=6, missed=1) + FinderScore(found=2, false=3)
    >>> score
    FinderScore(found=8, missed=1, false=3)
    >>> score.f1
    0.8
    """

    found: int = 0
    missed: int = 0
    false: int = 0

    def __add__(self, other: "FinderScore") -> "FinderScore":
        """Pool the counts of two scores."""
        return FinderScore(self.found + other.found, self.missed + other.missed, self.false + other.false)

    @property
    def recall(self) -> float:
        """The fraction of the marked heads that were found."""
        return self.found / max(self.found + self.missed, 1)

    @property
    def precision(self) -> float:
        """The fraction of the detections that have a mark."""
        return self.found / max(self.found + self.false, 1)

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return 2 * self.found / max(2 * self.found + self.missed + self.false, 1)

    def __str__(self) -> str:
        """Summarise the score in one line."""
        marks = self.found + self.missed
        return f"{self.found} of {marks} found, {self.missed} missed, {self.false} false. F1 {self.f1:.3f}"


def match_marks(
    centres: Floats, marks: Floats, head_length: float, bonuses: Floats | float = 0.0
) -> tuple[Booleans, Booleans]:
    """Match objects to marks, one to one.

    Parameters
    ----------
    centres : (objects, 2) float array
    marks : (marks, 2) float array
    head_length : float
        In pixels.
    bonuses : (objects,) float array, optional
        In head lengths. An object counts as this much nearer to every mark that is within its range.

    Returns
    -------
    has_mark : (objects,) bool array
    has_object : (marks,) bool array
    """
    distances = cdist(centres, marks)
    is_in_range = distances < max(_MATCH_DISTANCE * head_length, _MIN_MATCH_DISTANCE_PX)
    costs = distances / head_length - np.reshape(bonuses, (-1, 1))
    rows, columns = linear_sum_assignment(np.where(is_in_range, costs, _NO_MATCH_COST))
    is_pair = is_in_range[rows, columns]
    return np.isin(np.arange(len(centres)), rows[is_pair]), np.isin(np.arange(len(marks)), columns[is_pair])


def is_in_strip(positions: Floats, strip: Strip) -> Booleans:
    """Return which of the (points, 2) positions, as (y, x), are in a strip."""
    left, right = strip
    return (positions[:, 1] >= left) & (positions[:, 1] < right)


def read_marked_fields(
    images: ImageSet, path: Path, region: str = "", max_fields: int | None = None
) -> dict[int, MarkedField]:
    """Read a table of points and the images that it marks, and return the fields by their plane in `images`."""
    marked = read_marked_images(images, path, max_fields)
    return {plane: MarkedField(picture, points, region) for plane, picture, points in marked}
