"""Whether a polar body that is no longer seen was really taken out.

A robot stops on this answer, so every other explanation must be ruled out first.
Each side of the comparison is a few frames, which tells the cell's own detail from the camera's noise.

Every number here was set by hand. No real enucleation was available: they are checked on simulated videos
and on edited stills, by benchmarks/simulated_tracking.py and benchmarks/spun_stills.py.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from napari_gametes.oocyte.segment.ring import COLUMNS, INNERMOST, MEMBRANE_ROW, ROWS, Ring, columns_between
from napari_gametes.vision.arrays import Booleans, Floats, Integers
from napari_gametes.vision.pixels import blur

# The core: the middle of the cytoplasm, whose granules show whether the cell has moved.
_CORE_SIDE = 88  # pixels
_CORE_RADII = 1.7  # the same side in radii of the cell, which keeps the membrane out
_SLACK = 4  # pixels of the core by which a dent may push the cytoplasm aside
_GRANULE_BLUR = 1.0  # pixels; granules are what lies between this blur and the next
_SHADING_BLUR = 2.5
_MAX_GRANULE = 2.0  # times the median contrast
_LEAST_STEADY_SHARE = 0.075  # of the granules' energy that must be the same from frame to frame
_LEAST_LIKENESS = 0.68  # correlation of the granules before and now
_LEAST_SHARPNESS = 0.72  # their contrast now, as a share of that before
_MAX_SHARPNESS = 1.4

# The place: the piece of the ring in which the body lay.
_FIRST_ROW = MEMBRANE_ROW + 2  # leaves out the membrane's own edge
_MARGIN = 12  # columns of surroundings on each side of the body
_BODY_GROWTH = np.ones((5, 5), np.uint8)  # takes in the body's rim
_DETAIL_BLUR = 0.7  # pixels; a body's detail is what lies between this blur and _SHADING_BLUR
_NOISE_BLUR = 1.0  # pixels, before two views are subtracted

# A place is empty when the body's detail has gone, and nothing has come to cover it.
_MAX_DETAIL = 0.85  # energy of the detail now, as a share of that before
_MAX_OLD_DETAIL = 0.7  # share of the body's own pattern that is still there
_MAX_SPILL = 0.35  # change around the place, as a share of the change in it
_MAX_CONTRAST = 0.7  # energy of the place and its surroundings, as a share of that before; excuses more spill

# A body that lay against the pipette's mouth bares the mouth's own edges as it goes, so the detail may even grow.
_MOUTH_MAX_DETAIL = 1.4
_MOUTH_MAX_SPILL = 0.1
_MOUTH_MAX_KEPT = 0.93  # of the body's pattern or of the contrast: one of them must have fallen

_TINY = 1e-30  # keeps a blank view from dividing by zero
_CORE_Y, _CORE_X = np.mgrid[:_CORE_SIDE, :_CORE_SIDE] - _CORE_SIDE / 2
_IN_DISC = np.hypot(_CORE_Y, _CORE_X) < _CORE_SIDE / 2 - _SLACK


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

    @cached_property
    def granules(self) -> Floats:
        """(88, 88) float array: the core's fine detail, and 0 outside a disc."""
        detail = blur(self.core, _GRANULE_BLUR) - blur(self.core, _SHADING_BLUR)
        # Clipped, so that one bold feature, such as a pronucleus on the axis of a turn, cannot vouch for the rest.
        limit = _MAX_GRANULE * np.median(np.abs(detail[_IN_DISC]))
        return np.where(_IN_DISC, np.clip(detail, -limit, limit), 0)


@dataclass(frozen=True)
class Place:
    """Where a body lay in the ring, with its surroundings.

    Attributes
    ----------
    columns : (columns,) int array
        The ring's columns, clockwise.
    mask : (rows, columns) bool array
        The body, in the rows outside the membrane.
    """

    columns: Integers
    mask: Booleans

    @classmethod
    def from_outline(cls, ring: Ring, outline: Floats) -> Self:
        """Find a body's place.

        Parameters
        ----------
        ring : Ring
            The cell's surroundings in a frame that showed the body.
        outline : (vertices, 2) float array
            The body, as (y, x) in the picture.

        Returns
        -------
        Place
        """
        every_other_vertex = outline[::2]
        columns, heights = np.array([ring.position_of(point) for point in every_other_vertex]).T
        # Counted from the first vertex, so that a body at 3 o'clock is not torn in two.
        columns = columns[0] + columns_between(columns[0], columns)
        rows = (heights - INNERMOST) * ROWS - 0.5
        window = np.arange(int(columns.min()) - _MARGIN, int(columns.max()) + _MARGIN + 1)

        polygon = np.rint(np.column_stack([columns - window[0], rows])).astype(np.int32)
        mask = np.zeros((ROWS, len(window)), np.uint8)
        cv2.fillPoly(mask, [polygon], color=(1,))
        grown = cv2.dilate(mask, _BODY_GROWTH)
        return cls(window % COLUMNS, grown[_FIRST_ROW:] > 0)

    def seen_in(self, glimpses: Sequence[Glimpse]) -> Floats:
        """Average the place over some frames, less what the ring shows all round. That removes flicker too.

        Parameters
        ----------
        glimpses : sequence of Glimpse

        Returns
        -------
        (rows, columns) float array
            Of the shape of `mask`.
        """
        strip = np.mean([glimpse.strip[_FIRST_ROW:] for glimpse in glimpses], axis=0)
        all_round = np.median(strip, axis=1, keepdims=True)
        return strip[:, self.columns] - all_round


def held_still(before: Sequence[Glimpse], now: Sequence[Glimpse]) -> bool:
    """Tell whether the same granules lie in the same places, as sharp as before. A turn or a refocus alters them.

    Parameters
    ----------
    before, now : sequence of Glimpse
        At least two frames each.

    Returns
    -------
    bool
        False for a cell that shows no granules, which proves nothing.
    """
    old = _steady_granules(before)
    new = _steady_granules(now)
    if old is None or new is None:
        return False
    template = old.pattern[_SLACK:-_SLACK, _SLACK:-_SLACK]
    likeness = cv2.matchTemplate(new.pattern, template, cv2.TM_CCORR).max()
    sharpness = new.contrast / old.contrast
    return bool(likeness > _LEAST_LIKENESS and _LEAST_SHARPNESS < sharpness < _MAX_SHARPNESS)


def place_is_empty(before: Sequence[Glimpse], now: Sequence[Glimpse], place: Place) -> bool:
    """Tell whether detail has gone from a body's place while nothing, such as a pipette, has come to cover it.

    Parameters
    ----------
    before, now : sequence of Glimpse
        Frames with the body, and without it.
    place : Place
        Where it lay.

    Returns
    -------
    bool
    """
    old_view = place.seen_in(before)
    new_view = place.seen_in(now)

    old_detail = _detail(old_view)[place.mask]
    new_detail = _detail(new_view)[place.mask]
    old_energy = old_detail @ old_detail + _TINY
    detail = new_detail @ new_detail / old_energy
    old_detail_kept = new_detail @ old_detail / old_energy

    # A cover arrives from outside, so it changes the surroundings too, and makes them stand out more.
    old_view = blur(old_view, _NOISE_BLUR)
    new_view = blur(new_view, _NOISE_BLUR)
    change = np.square(new_view - old_view)
    spill = change[~place.mask].mean() / (change[place.mask].mean() + _TINY)
    contrast = np.square(new_view).sum() / (np.square(old_view).sum() + _TINY)

    if detail < _MAX_DETAIL and old_detail_kept < _MAX_OLD_DETAIL:
        return bool(spill < _MAX_SPILL or contrast < _MAX_CONTRAST)
    something_has_gone = min(old_detail_kept, contrast) < _MOUTH_MAX_KEPT
    return bool(something_has_gone and spill < _MOUTH_MAX_SPILL and detail < _MOUTH_MAX_DETAIL)


@dataclass(frozen=True)
class _Granules:
    """What some frames share: a pattern whose noiseless part has energy 1, and that part's real contrast."""

    pattern: Floats
    contrast: float


def _steady_granules(glimpses: Sequence[Glimpse]) -> _Granules | None:
    """Separate the cell's granules from the camera's noise. None if there is little but noise."""
    frames = np.array([glimpse.granules for glimpse in glimpses], np.float64)
    count = len(frames)
    mean = frames.mean(axis=0)
    # A frame's energy is steady + noise, and the mean's is steady + noise / count. Solve for the steady part.
    frame_energy = float(np.square(frames).sum()) / count
    mean_energy = float(np.square(mean).sum())
    steady_energy = (count * mean_energy - frame_energy) / (count - 1)
    if steady_energy <= _LEAST_STEADY_SHARE * frame_energy:
        return None
    contrast = float(np.sqrt(steady_energy))
    return _Granules((mean / contrast).astype(np.float32), contrast)


def _detail(view: Floats) -> Floats:
    """Take the noise and the shading out of a view of a place."""
    return blur(view, _DETAIL_BLUR) - blur(view, _SHADING_BLUR)
