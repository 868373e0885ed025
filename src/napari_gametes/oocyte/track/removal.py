"""Whether a polar body that is no longer seen was really taken out.

A robot stops on this answer, so every other explanation must be ruled out first.
Each side of the comparison is a few frames, which tells the cell's own detail from the camera's noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from napari_gametes.oocyte.segment.ring import COLUMNS, INNERMOST, ROWS, Ring
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.pixels import blur

_CORE, _CORE_RADII = 88, 1.7  # the middle of the cytoplasm, in pixels and radii
_SLACK = 4  # pixels by which a dent may push the cytoplasm aside
_ROUND = np.hypot(*(np.mgrid[:_CORE, :_CORE] - _CORE / 2)) < _CORE / 2 - _SLACK
_LEAST_DETAIL = 0.075  # share of the core's variance that is the same from frame to frame
_LEAST_LIKENESS = 0.68
_SHARPNESS = (0.72, 1.4)
_FIRST_ROW = round(-INNERMOST * ROWS) + 2
_MARGIN = 12  # columns on each side of a body


@dataclass(frozen=True)
class Glimpse:
    """What one frame showed of a cell: its straightened ring, and the middle of its cytoplasm."""

    strip: Array
    core: Array

    @classmethod
    def of(cls, ring: Ring) -> "Glimpse":
        (y, x), step = ring.membrane.centre, ring.membrane.radius * _CORE_RADII / _CORE
        matrix = np.array([[[step, 0, x - step * _CORE / 2], [0, step, y - step * _CORE / 2]]])
        return cls(ring.strip, ring.pyramid.warp(matrix, (_CORE, _CORE))[0])

    @cached_property
    def granules(self) -> Array:
        """Fine detail, clipped so that one bold feature, such as a pronucleus on the axis of a turn, cannot
        vouch for the rest.
        """
        detail = blur(self.core, 1.0) - blur(self.core, 2.5)
        limit = 2 * np.median(np.abs(detail[_ROUND]))
        return np.clip(detail, -limit, limit) * _ROUND


@dataclass(frozen=True)
class Place:
    """Ring columns around a body, and the mask of the body in them."""

    columns: Array
    mask: Array

    @classmethod
    def of(cls, ring: Ring, outline: Array) -> "Place":
        columns, heights = np.array([ring.position_of(point) for point in outline[::2]]).T
        columns = columns[0] + (columns - columns[0] + COLUMNS / 2) % COLUMNS - COLUMNS / 2
        window = np.arange(int(columns.min()) - _MARGIN, int(columns.max()) + _MARGIN + 1)
        mask = np.zeros((ROWS, len(window)), np.uint8)
        cv2.fillPoly(
            mask,
            [np.rint(np.column_stack([columns - window[0], (heights - INNERMOST) * ROWS - 0.5])).astype(np.int32)],
            (1,),
        )
        return cls(window % COLUMNS, cv2.dilate(mask, np.ones((5, 5), np.uint8))[_FIRST_ROW:] > 0)

    def seen_in(self, glimpses: Sequence[Glimpse]) -> Array:
        """The place, less what the ring shows all round. That removes flicker too."""
        strip = np.mean([glimpse.strip[_FIRST_ROW:] for glimpse in glimpses], 0)
        return (strip - np.median(strip, 1, keepdims=True))[:, self.columns]


def _steady_detail(glimpses: Sequence[Glimpse]) -> tuple[Array, float, float]:
    """The mean granules, the energy that the frames share, and that of a single frame."""
    stack, count = np.array([glimpse.granules for glimpse in glimpses], np.float64), len(glimpses)
    mean, single = stack.mean(0), float(np.square(stack).sum()) / count
    return mean, (count * float(np.square(mean).sum()) - single) / (count - 1), single


def held_still(before: Sequence[Glimpse], now: Sequence[Glimpse]) -> bool:
    """Whether the same granules lie in the same places, as sharp as before. Any turn or change of focus alters them.

    A cell that shows no granules proves nothing.
    """
    (first, first_shared, first_all), (second, second_shared, second_all) = _steady_detail(before), _steady_detail(now)
    if first_shared <= _LEAST_DETAIL * first_all or second_shared <= _LEAST_DETAIL * second_all:
        return False
    first, second = (
        (first / np.sqrt(first_shared)).astype(np.float32),
        (second / np.sqrt(second_shared)).astype(np.float32),
    )
    likeness = cv2.matchTemplate(second, first[_SLACK:-_SLACK, _SLACK:-_SLACK], cv2.TM_CCORR).max()
    return bool(likeness > _LEAST_LIKENESS and _SHARPNESS[0] < np.sqrt(second_shared / first_shared) < _SHARPNESS[1])


def place_is_empty(before: Sequence[Glimpse], now: Sequence[Glimpse], place: Place) -> bool:
    """Whether detail has gone from the body's place while nothing, such as a pipette, has come to cover it."""
    was, left = place.seen_in(before), place.seen_in(now)
    old, new = ((blur(view, 0.7) - blur(view, 2.5))[place.mask] for view in (was, left))
    detail, shared = new @ new / (old @ old + 1e-30), new @ old / (old @ old + 1e-30)
    was, left = blur(was, 1.0), blur(left, 1.0)
    change = np.square(left - was)
    # A cover arrives from outside, so it changes the surroundings too, and makes them stand out more.
    spill = change[~place.mask].mean() / (change[place.mask].mean() + 1e-30)
    plainer = np.square(left).sum() / (np.square(was).sum() + 1e-30)
    if detail < 0.85 and shared < 0.7:
        return bool(spill < 0.35 or plainer < 0.7)
    # A body that lay against the pipette's mouth bares the mouth's own edges as it goes.
    return bool(spill < 0.1 and min(shared, plainer) < 0.93 and detail < 1.4)
