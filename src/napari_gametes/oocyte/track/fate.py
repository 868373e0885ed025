"""What became of a polar body that is no longer seen. A network compares its place before and after.

Aspiration draws the cytoplasm along, but the same granules stay in view. A turn out of the focal plane brings others.
So the network is also told how well the granules can be found again, and whether they are as sharp.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from scipy.special import softmax

from napari_gametes.learning.network import run_network
from napari_gametes.learning.weights import in_use
from napari_gametes.oocyte.segment.ring import COLUMNS, ROWS, Ring
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.pixels import blur

REMOVAL_JOB = "oocyte-removal"

REMOVED = "removed"
TURNED_AWAY = "turned away"
OUT_OF_FOCUS = "out of focus"
COVERED = "covered"
UNCLEAR = "unclear"
FATES = (REMOVED, TURNED_AWAY, OUT_OF_FOCUS, COVERED, UNCLEAR)
"""In the order of the network's outputs. `UNCLEAR` is a body that still seems to be there, or never was."""

# The network learned from views that were made with these numbers.
PLACE_COLUMNS = 80  # of the ring: 50° to each side
PLACES = 3
CLUES = 4  # what `Change` says of the granules
_CORE_SIDE = 88  # pixels
_CORE_RADII = 1.6  # the same side in radii of the cell
_GRANULE_BLUR = 0.9  # pixels; granules are what lies between this blur and the next
_SHADING_BLUR = 2.5
_MAX_GRANULE = 2.0  # times the median contrast
_BLOCK = 20  # pixels a side, of a piece of the core that is looked for again
_SLACK = 8  # pixels by which it may have moved
_BLOCK_CORNERS = ((18, 18), (18, 50), (50, 18), (50, 50), (34, 34), (10, 34), (58, 34), (34, 10), (34, 58))
_MAX_DEVIATION = 5.0  # standard deviations of the place before
_TINY = 1e-12


@dataclass(frozen=True)
class Glimpse:
    """What one frame showed of a cell.

    Attributes
    ----------
    strip : (ROWS, COLUMNS) float array
        Its straightened ring.
    core : (88, 88) float array
        The middle of its cytoplasm.
    """

    strip: Floats
    core: Floats

    @classmethod
    def from_ring(cls, ring: Ring) -> Self:
        """Keep what a later comparison needs of a cell, without the rest of its frame."""
        step = ring.membrane.radius * _CORE_RADII / _CORE_SIDE
        top, left = ring.membrane.centre - step * _CORE_SIDE / 2
        to_picture = np.array([[step, 0, left], [0, step, top]])
        (core,) = ring.pyramid.warp(to_picture[None], (_CORE_SIDE, _CORE_SIDE))
        return cls(ring.strip, core)

    def place(self, column: int) -> Floats:
        """Cut the (ROWS, PLACE_COLUMNS) piece of the ring around a column. Flicker does not change its mean."""
        columns = (column + np.arange(PLACE_COLUMNS) - PLACE_COLUMNS // 2) % COLUMNS
        return self.strip[:, columns] - self.strip.mean()

    @cached_property
    def granules(self) -> Floats:
        """(88, 88) float array: the core's fine detail."""
        return blur(self.core, _GRANULE_BLUR) - blur(self.core, _SHADING_BLUR)


@dataclass(frozen=True)
class Change:
    """What the network is shown.

    Attributes
    ----------
    places : (PLACES, ROWS, PLACE_COLUMNS) float array
        Before, when the body was last seen, and after; in standard deviations of the first.
    clues : (CLUES,) float array
        How well the granules are found again: typically and at best, and between the frames before, where only noise
        differs. Then the logarithm of the change in their contrast.
    """

    places: Floats
    clues: Floats

    @classmethod
    def between(
        cls, before: Sequence[tuple[Glimpse, int]], last: tuple[Glimpse, int], after: Sequence[Glimpse]
    ) -> Self:
        """Compare some frames that showed a body with some that do not.

        Parameters
        ----------
        before : sequence of (Glimpse, int)
            At least two, each with the body's column in it.
        last : (Glimpse, int)
            Likewise, the last in which it was seen. It may show which way the body went.
        after : sequence of Glimpse

        Returns
        -------
        Change
        """
        last_glimpse, column = last
        old_place = np.mean([glimpse.place(own_column) for glimpse, own_column in before], axis=0)
        new_place = np.mean([glimpse.place(column) for glimpse in after], axis=0)
        places = (np.array([old_place, last_glimpse.place(column), new_place]) - old_place.mean()) / (
            old_place.std() + _TINY
        )

        old_frames = [glimpse.granules for glimpse, _ in before]
        old = np.mean(old_frames, axis=0)
        new = np.mean([glimpse.granules for glimpse in after], axis=0)
        likenesses = np.sort(_likenesses(old, new))
        steadiness = np.median(_likenesses(old_frames[0], old_frames[-1]))
        sharpening = np.log((_contrast(new) + _TINY) / (_contrast(old) + _TINY))
        clues = np.array([np.median(likenesses), likenesses[-2], steadiness, np.clip(sharpening, -2, 2)])
        return cls(places.clip(-_MAX_DEVIATION, _MAX_DEVIATION), clues)

    def as_channels(self) -> Floats:
        """Give the (PLACES + CLUES, ROWS, PLACE_COLUMNS) input of the network."""
        planes = np.broadcast_to(2 * self.clues[:, None, None], (CLUES, ROWS, PLACE_COLUMNS))
        return np.concatenate([self.places, planes], dtype=np.float32)

    def fates(self) -> dict[str, float]:
        """Give the probability of each of the `FATES`."""
        channels = self.as_channels()
        logits = run_network(in_use(REMOVAL_JOB), np.array([channels, channels[..., ::-1]])).mean(axis=0)
        return dict(zip(FATES, softmax(logits).tolist(), strict=True))


def _contrast(granules: Floats) -> float:
    return float(np.median(np.abs(granules[::2, ::2])))


def _likenesses(old: Floats, new: Floats) -> Floats:
    """Give, for each block of the old granules, its best correlation with the new ones nearby."""
    # Clipped, so that one bold feature, such as a pronucleus on the axis of a turn, cannot vouch for the rest.
    old, new = (np.clip(each / (_contrast(each) + _TINY), -_MAX_GRANULE, _MAX_GRANULE) for each in (old, new))
    likenesses = []
    for top, left in _BLOCK_CORNERS:
        block = old[top : top + _BLOCK, left : left + _BLOCK]
        surroundings = new[top - _SLACK : top + _BLOCK + _SLACK, left - _SLACK : left + _BLOCK + _SLACK]
        likenesses.append(cv2.matchTemplate(surroundings, block, cv2.TM_CCORR_NORMED).max())
    return np.array(likenesses)
