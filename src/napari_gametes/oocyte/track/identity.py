"""Tell whether the cell in view is the one that was there before.

The cytoplasm's texture recognises a cell at any turn within the plane, and through some blur. A turn out of the plane
changes the texture too, so a cell that stayed in view must also have another build before it counts as another.
"""

from collections import deque
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from napari_gametes.oocyte.repeats import texture_likeness
from napari_gametes.oocyte.segment.membrane import POLAR_RADII, Membrane, polar_view
from napari_gametes.oocyte.texture import texture_of
from napari_gametes.vision.arrays import Bytes, Floats
from napari_gametes.vision.pyramid import Pyramid

# All set by hand, on simulated videos, the real sequences, and pairs of 97 real cells.
_LOOKS_KEPT = 8
_SAME_GRAIN = 0.3  # a correlation; 199 in 200 pairs of different real cells stay under 0.22
_SAME_MOTTLE = 0.35  # likewise under 0.27
_UNMISTAKABLE_GRAIN = 0.45  # enough to pick a cell out of many, wherever it turns up
_OTHER_SIZE = 0.04  # a share of the radius
_OTHER_SHADE = 0.15  # a share of the cytoplasm's grey; a turn or a blur gave up to 0.08
_OTHER_PROFILE = 0.05  # one minus the correlation of two profiles; a turn out of the plane gave up to 0.036
_OTHER_PROFILE_IF_LOST = 0.02
_UNRELATED_PROFILE = 0.25  # more than any blur gave, so that a like mottle is then the optics' doing
_BLURS = (0.0, 1.0, 2.0, 3.0, 4.5)  # rows of a profile, of which 40 make a radius
_LEAST_BLUR = 2.0  # under which a texture would still be recognised
_CYTOPLASM = POLAR_RADII < 0.85  # rows of a view
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Look:
    """What one frame showed of a whole cell.

    Attributes
    ----------
    radius : float
        In pixels.
    view : (64, POLAR_ANGLES) float array
        Its polar view, out past the zona.
    texture : (CIRCLES, ANGLES) uint8 array
        Of its cytoplasm.
    """

    radius: float
    view: Floats
    texture: Bytes

    @classmethod
    def at(cls, pyramid: Pyramid, membrane: Membrane) -> Self:
        """Look at a cell in a picture."""
        view = polar_view(pyramid, membrane.centre, membrane.radius)
        return cls(membrane.radius, view, texture_of(pyramid, membrane))

    @cached_property
    def profiles(self) -> Floats:
        """(blurs, 128) float array: the grey's mean and spread by the distance from the centre, with a length of 1.

        No turn changes them much. The spread shows the edges in relief contrast, where the mean is flat.
        """
        views = np.array([_blurred(self.view, blur) for blur in _BLURS])
        means = views.mean(axis=2)
        profiles = np.hstack([means - means.mean(axis=1, keepdims=True), views.std(axis=2)])
        return profiles / (np.linalg.norm(profiles, axis=1, keepdims=True) + _TINY)


class Looks:
    """The last few looks at one cell."""

    def __init__(self) -> None:
        self._looks: deque[Look] = deque(maxlen=_LOOKS_KEPT)

    def __len__(self) -> int:
        """Count the looks."""
        return len(self._looks)

    def add(self, look: Look) -> None:
        """Remember one more, and forget the oldest."""
        self._looks.append(look)

    def recognise(self, look: Look) -> bool:
        """Tell whether a cell is this one beyond doubt."""
        return bool(self._looks) and _likeness(look, list(self._looks))[0] > _UNMISTAKABLE_GRAIN

    def rule_out(self, look: Look, was_lost: bool, last: Look | None) -> bool:
        """Tell whether a cell that has taken this one's place is another.

        Parameters
        ----------
        look : Look
            At the cell that is there now.
        was_lost : bool
            Whether this one has been out of view, or has jumped, since the last look.
        last : Look or None
            At this one in the frame before, if it was there.

        Returns
        -------
        bool
        """
        looks = [*self._looks, last] if last else list(self._looks)
        if not looks:
            return False
        grain, mottle = _likeness(look, looks)
        if grain > _SAME_GRAIN:
            return False
        gap, blur = min(_profile_gap(old, look) for old in looks)
        if mottle > _SAME_MOTTLE and gap < _UNRELATED_PROFILE:
            return False
        has_other_profile = gap > (_OTHER_PROFILE_IF_LOST if was_lost else _OTHER_PROFILE)
        has_other_build = has_other_profile or not any(_has_size_and_shade_of(old, look) for old in looks)
        if not _are_distinctive(looks):
            return was_lost and has_other_build
        return has_other_build or (was_lost and blur < _LEAST_BLUR)


def _are_distinctive(looks: list[Look]) -> bool:
    """Tell whether a cell's texture was ever seen twice. That of a smooth cell is only the camera's noise."""
    return any(_has_texture_of(looks[index], looks[:index]) for index in range(1, len(looks)))


def _has_texture_of(look: Look, others: list[Look]) -> bool:
    grain, mottle = _likeness(look, others)
    return grain > _SAME_GRAIN or mottle > _SAME_MOTTLE


def _likeness(look: Look, others: list[Look]) -> tuple[float, float]:
    return texture_likeness(look.texture, np.array([other.texture for other in others]))


def _has_size_and_shade_of(old: Look, new: Look) -> bool:
    old_shade = old.view[_CYTOPLASM].mean()
    scale = max(abs(old_shade), old.view.std())  # a picture may have had its mean taken away
    has_shade = abs(new.view[_CYTOPLASM].mean() - old_shade) <= _OTHER_SHADE * scale
    return bool(has_shade and abs(new.radius / old.radius - 1) <= _OTHER_SIZE)


def _blurred(view: Floats, rows: float) -> Floats:
    return gaussian_filter1d(view, rows, axis=0, mode="nearest") if rows else view


def _profile_gap(old: Look, new: Look) -> tuple[float, float]:
    """Give how far two profiles differ once the sharper is blurred to fit, and by how much it was blurred."""
    gaps = 1 - np.maximum(old.profiles @ new.profiles[0], new.profiles @ old.profiles[0])
    return float(gaps.min()), _BLURS[int(gaps.argmin())]
