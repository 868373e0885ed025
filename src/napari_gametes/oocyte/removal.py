"""Whether a polar body that is no longer seen was really taken out.

A robot stops on this answer, so every other explanation must be ruled out first.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from napari_gametes.imaging import Array, blur, standardize
from napari_gametes.oocyte.ring import COLUMNS, INNERMOST, ROWS, Ring

_CORE = 80  # pixels across the middle of the cytoplasm
_CORE_RADII = 1.25
_SLACK = 8  # pixels by which a dent may push the cytoplasm aside
_LEAST_LIKENESS = 0.72
_SHARPNESS = (0.75, 1.35)
_MOST_LEFT, _MOST_COVER = 0.45, 0.8


@dataclass(frozen=True)
class Glimpse:
    """What one frame showed of a cell: its straightened ring, and the middle of its cytoplasm."""

    strip: Array
    core: Array

    @classmethod
    def of(cls, ring: Ring) -> "Glimpse":
        (y, x), step = ring.membrane.centre, ring.membrane.radius * _CORE_RADII / _CORE
        matrix = np.array([[[step, 0, x - step * _CORE / 2], [0, step, y - step * _CORE / 2]]])
        # In units of the ring's contrast, which cancels flicker.
        scale = np.float32(1 / (ring.strip.std() + 1e-30))
        return cls(ring.strip * scale, ring.pyramid.warp(matrix, (_CORE, _CORE))[0] * scale)

    @cached_property
    def granules(self) -> Array:
        return blur(self.core, 1.0) - blur(self.core, 3.0)

    def standing_out(self, footprint: tuple[Array, Array]) -> Array:
        """How the pixels of a footprint differ from the ring on either side of it."""
        rows, columns = footprint
        beside = np.r_[columns.min() - np.arange(2, 22), columns.max() + np.arange(2, 22)] % COLUMNS
        smooth = blur(self.strip, 0.8)
        return smooth[rows, columns % COLUMNS] - np.median(smooth[:, beside], 1)[rows]


def footprint_of(ring: Ring, outline: Array) -> tuple[Array, Array]:
    """The ring pixels that a body covers, clear of the membrane."""
    columns, heights = np.array([ring.position_of(point) for point in outline[::4]]).T
    columns = columns[0] + (columns - columns[0] + COLUMNS / 2) % COLUMNS - COLUMNS / 2
    first = int(columns.min())
    mask = np.zeros((ROWS, int(np.ptp(columns)) + 2), np.uint8)
    rows = np.clip((heights - INNERMOST) * ROWS - 0.5, -INNERMOST * ROWS + 2, ROWS - 1)
    cv2.fillPoly(mask, [np.rint(np.column_stack([columns - first, rows])).astype(np.int32)], (1,))
    rows, columns = np.nonzero(mask)
    return rows, columns + first


def _likeness(first: Glimpse, second: Glimpse) -> float:
    inner = first.granules[_SLACK:-_SLACK, _SLACK:-_SLACK]
    return float(cv2.matchTemplate(standardize(second.granules), standardize(inner), cv2.TM_CCOEFF_NORMED).max())


def held_still(before: Glimpse, previous: Glimpse, now: Glimpse) -> bool:
    """Whether the same granules lie in the same places, as sharp as `before`. Any turn or change of focus alters them.

    Two successive frames show how alike the camera's noise lets pictures be. A cell without granules proves nothing.
    """
    sharpness, attainable = now.granules.std() / (before.granules.std() + 1e-30), _likeness(previous, now)
    return bool(_SHARPNESS[0] < sharpness < _SHARPNESS[1] and attainable > 0.5 and _likeness(before, now) > _LEAST_LIKENESS * attainable)


def place_is_empty(before: Glimpse, now: Glimpse, footprint: tuple[Array, Array]) -> bool:
    """Whether the body's own pattern is gone, and nothing else, such as a pipette, covers its place."""
    body, left = before.standing_out(footprint), now.standing_out(footprint)
    return bool(body @ left < _MOST_LEFT * (body @ body) and left @ left < _MOST_COVER * (body @ body))
