"""One marked field while it teaches: all that the networks say of it is worked out once."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from napari_gametes.learning.detector import Detections
from napari_gametes.learning.weights import Weights
from napari_gametes.sperm.segment.find import Found, find_in_field
from napari_gametes.sperm.segment.search import DETECTOR_JOB, search, step_for
from napari_gametes.sperm.teach.candidates import Candidates, candidates_in
from napari_gametes.sperm.teach.finder import Search
from napari_gametes.sperm.teach.marks import MarkedField, is_between
from napari_gametes.sperm.teach.spots import Reduced, SpotMap
from napari_gametes.vision.arrays import Booleans, Floats
from napari_gametes.vision.pyramid import Pyramid

Columns = tuple[float, float]
"""A strip of a picture, from one column up to another."""

NO_COLUMNS: Columns = (0.0, 0.0)

# Set by hand: the sizes of a reduced picture that the detector is worth running on.
_LEAST_SIDE = 24  # pixels
_MOST_PIXELS = 6e6


class Lesson:
    """A marked field, of which one strip can be held out to test what the rest has taught.

    Parameters
    ----------
    field : MarkedField
    weights : dict of str to str
        The networks', by job.

    Attributes
    ----------
    held_out : tuple of float
        The columns between which nothing teaches.
    """

    def __init__(self, field: MarkedField, weights: Weights) -> None:
        self.field = field
        self.held_out = NO_COLUMNS
        self._weights = weights
        self._detected: dict[tuple[float, bool], Detections] = {}
        self._proposed: dict[Search, Found] = {}

    @cached_property
    def own(self) -> Found:
        """What the bundled finder makes of it."""
        return find_in_field(self.field.channels, None, weights=self._weights)

    @cached_property
    def mottle(self) -> Pyramid:
        """How far each pixel is from the slide's shade, either way."""
        image = self.field.channels.strongest_first[0].level(0)
        return Pyramid(np.abs(image - np.median(image)))

    def teaches(self, places: Floats, head_length: float) -> Booleans:
        """Tell at which of some (places, 2) the presence or absence of a mark may be learned from."""
        return self.field.counts(places, head_length) & ~is_between(places, self.held_out)

    def marks(self, head_length: float) -> Floats:
        """Give the (marks, 2) points that may be learned from."""
        return self.field.points[self.teaches(self.field.points, head_length)]

    def to_nearest_mark(self, places: Floats, reach: float) -> Floats:
        """Give the (places,) distance in pixels from some (places, 2) to the nearest mark; infinite beyond `reach`."""
        distances: Floats = KDTree(self.field.points).query(places, distance_upper_bound=reach)[0]
        return distances

    def can_search_at(self, head_length: float) -> bool:
        """Tell whether the picture is neither too small nor too large to look for heads of this length."""
        height, width = np.array(self.field.channels.shape) / step_for(head_length)
        return bool(min(height, width) >= _LEAST_SIDE and height * width <= _MOST_PIXELS)

    def detected(self, head_length: float, in_negative: bool) -> Detections:
        """Give what the detector alone sees when it is told a head length."""
        if (head_length, in_negative) not in self._detected:
            channels = self.field.channels.negative() if in_negative else self.field.channels
            self._detected[head_length, in_negative] = search(self._weights[DETECTOR_JOB], channels, head_length)
        return self._detected[head_length, in_negative]

    def proposed(self, how: Search) -> Found:
        """Give what the networks find by one way of searching."""
        if how not in self._proposed:
            self._proposed[how] = how.propose(self._weights, self.field.channels, self.own)
        return self._proposed[how]

    def reduced(self, how: Search) -> Reduced:
        """Give the picture at the spot filter's scale."""
        return Reduced.from_channels(self.field.channels, how.head_length)

    def candidates(self, how: Search, spot_filter: Floats) -> Candidates:
        """Give the objects that a finder with this search and these spot coefficients would decide on."""
        spot_map = SpotMap.from_filter(self.reduced(how), spot_filter)
        return candidates_in(self._weights, self.field.channels, self.proposed(how), spot_map, how.head_length)
