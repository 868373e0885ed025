"""The paper's rule for a removal: the classifier no longer finds the polar body, while the needle works on it.

No network runs, so the needle is recognised as a straight streak that leads from the polar body to the target's side.
"""

import numpy as np

from napari_gametes.oocyte.segment.ring import Ring
from napari_gametes.oocyte.tracking.events import ROUNDING_S
from napari_gametes.oocyte.tracking.removal import REMOVED, UNCLEAR, Circumstances
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import angle_of, unit_vector, wrap_angle

# Set by hand. Lengths are in cell radii.
_MAX_OFF_TARGET = np.radians(40)
_SLANTS = np.radians(np.arange(-12, 13, 4))
_ALONG = np.linspace(0.2, 1.2, 26)[:, None]  # from the polar body's centre
_ACROSS = np.linspace(-0.36, 0.36, 37)
_AT_THE_TIP = slice(0, 7)  # of `_ALONG`
_ON_THE_SHAFT = slice(10, None)
_MIN_STRAIGHTNESS = 0.8  # the shaft's profile over its variation along the shaft
_MIN_TIP_MATCH = 0.6  # of that profile's strength, next to the polar body


class PublishedRemoval:
    """Applies the rule to one cell. `RemovalDetector` describes its members."""

    def __init__(self) -> None:
        self.outcome = UNCLEAR
        self.may_be_removed = False
        self._last_offset: Floats | None = None  # of the body from the cell's centre
        self._unseen_s = 0.0
        self._was_unseen = False

    def is_leftover(self, ring: Ring, outline: Floats) -> bool:
        """Return False, since the classifier alone decides."""
        return False

    def update(self, ring: Ring | None, outline: Floats | None, now: Circumstances) -> None:
        """Process a frame, given the cell's ring and the body's (vertices, 2) outline, each None if not detected."""
        self.outcome = UNCLEAR
        if ring is None or outline is not None:
            self._last_offset = None if ring is None or outline is None else outline.mean(axis=0) - ring.membrane.centre
            self.may_be_removed, self._was_unseen, self._unseen_s = False, False, 0.0
            return
        if self._last_offset is not None and not self.may_be_removed:  # at first, the body may still hide the tip
            self.may_be_removed = now.is_aspirating or needle_is_at(ring, self._last_offset, now.target_angle)
        self._unseen_s += now.step_s
        if self._was_unseen and self._unseen_s > 2 * now.removal_s - ROUNDING_S:
            self.outcome = REMOVED if self.may_be_removed else UNCLEAR
            self.may_be_removed, self._last_offset = False, None
        self._was_unseen = True


def needle_is_at(ring: Ring, offset: Floats, target_angle: float) -> bool:
    """Test whether a needle from the target's side reaches the place at a (y, x) `offset` from the cell's centre."""
    if abs(wrap_angle(angle_of(offset) - target_angle)) > _MAX_OFF_TARGET:
        return False
    radius = ring.membrane.radius
    for angle in target_angle + _SLANTS:
        offsets = _ALONG[..., None] * unit_vector(angle) + _ACROSS[:, None] * unit_vector(angle + np.pi / 2)
        y, x = np.moveaxis(ring.membrane.centre + offset + radius * offsets, -1, 0)
        strip = ring.pyramid.sample(y, x, radius * (_ACROSS[1] - _ACROSS[0]))
        edges = np.diff(strip, axis=1)
        edges -= edges.mean(axis=1, keepdims=True)
        profile = np.median(edges[_ON_THE_SHAFT], axis=0)
        variation = np.median(np.linalg.norm(edges[_ON_THE_SHAFT] - profile, axis=1))
        is_straight = np.linalg.norm(profile) > _MIN_STRAIGHTNESS * variation
        if is_straight and np.median(edges[_AT_THE_TIP] @ profile) > _MIN_TIP_MATCH * profile @ profile:
            return True
    return False
