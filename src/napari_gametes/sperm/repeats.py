"""Tell by content whether two views show the same heads, so that each is counted once."""

import numpy as np

from napari_gametes.core.repeats import Shortlist, recent_views
from napari_gametes.sperm.coincidence import (
    SWIMMING,
    SWIMMING_FAST,
    Appearance,
    Motion,
    appearance,
    chance_of_agreement,
)
from napari_gametes.sperm.likeness import Portraits
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import unit

__all__ = ["Appearance", "SameCells", "appearance"]

# All are set by hand, on real and simulated fields, crops and videos.
_RISK = 0.005  # that a sample has two different views joined
_SURE = 5e-7  # a chance that is small enough in a sample of any size, so that copies are always joined

_MOST_INDEXED = 24  # heads of a view, by their places
_MOST_INDEXED_BY_SHAPE = 3  # in a view with more, the places are enough
# What counts as a distance of 1 between two heads' signatures.
_PLACE_STEP = 10.0  # pixels
_TURN_STEP = 0.15  # radians
_SIZE_STEP = 0.1  # of the length
_PLACE_REACH = 3.0  # such steps
_SHAPE_REACH = 0.2  # between the logarithms of two outlines' radii, over all rays together


class SameCells:
    """The views of one sample so far.

    Two views are joined if different heads would seldom agree so well. The more pairs of different views a sample has,
    the more seldom that must be. So the view just before needs less evidence than one from anywhere in the sample.
    """

    def __init__(self) -> None:
        self._views: list[Appearance] = []
        self._with_heads: list[int] = []
        self._distinct = 0
        self._stack_start = 0
        self._by_place = Shortlist(_PLACE_REACH)
        self._by_shape = Shortlist(_SHAPE_REACH)

    def match(self, appearance: Appearance, follows_in_stack: bool = False) -> int | None:
        """Remember a view, and find an earlier one that shows the same heads.

        Parameters
        ----------
        appearance : Appearance
            Of the sample's next view.
        follows_in_stack : bool
            Whether it is the next page in the file of the view before. Its heads may then have swum further.

        Returns
        -------
        int or None
            The earlier view's number, counting calls from 0. That view may itself repeat another.
            None for a view without heads.
        """
        number = len(self._views)
        self._views.append(appearance)
        if not follows_in_stack:
            self._stack_start = number
        if not appearance.count:
            return None

        indexes = self._indexes_for(appearance)
        earlier = self._recent_match(appearance)
        if earlier is None:
            earlier = self._indexed_match(appearance, indexes)
        if earlier is None:
            self._distinct += 1
        self._with_heads.append(number)
        for shortlist, signatures in indexes:
            shortlist.add(number, signatures)
        return earlier

    def _indexes_for(self, view: Appearance) -> list[tuple[Shortlist, Floats]]:
        """List the indexes in which a view belongs, each with the (heads, features) signatures that it takes."""
        indexes = []
        if view.count > 1:
            indexes.append((self._by_place, _place_signatures(view)))
        if view.portraits is not None and view.count <= _MOST_INDEXED_BY_SHAPE:
            indexes.append((self._by_shape, _shape_signatures(view.portraits)))
        return indexes

    def _recent_match(self, view: Appearance) -> int | None:
        """Compare a view with those just before it."""
        for age, earlier in enumerate(recent_views(self._with_heads, self._distinct), start=1):
            swimming = (*SWIMMING, SWIMMING_FAST) if earlier >= self._stack_start else SWIMMING
            if self._agree(view, earlier, swimming, pairs=age**2 * self._distinct):
                return earlier
        return None

    def _indexed_match(self, view: Appearance, indexes: list[tuple[Shortlist, Floats]]) -> int | None:
        """Compare a view with those that the indexes propose."""
        for shortlist, signatures in indexes:
            for earlier in shortlist.propose(signatures):
                if self._agree(view, earlier, SWIMMING, pairs=self._distinct * len(self._with_heads)):
                    return earlier
        return None

    def _agree(self, view: Appearance, earlier: int, swimming: tuple[Motion, ...], pairs: int) -> bool:
        """Tell whether two views agree better than any of so many pairs of different ones should."""
        return chance_of_agreement(view, self._views[earlier], swimming) < max(_RISK / pairs, _SURE)


def _place_signatures(view: Appearance) -> Floats:
    """Give the (heads, 5) place, direction and size of the heads in a view's middle."""
    steps = [view.centres / _PLACE_STEP, unit(view.directions) / _TURN_STEP, np.log(view.lengths) / _SIZE_STEP]
    return np.column_stack(steps)[:_MOST_INDEXED]


def _shape_signatures(portraits: Portraits) -> Floats:
    """Give the (heads, rays) outline of each head, wherever it lies."""
    return np.log1p(portraits.radii[:, ::2])
