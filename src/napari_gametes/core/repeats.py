"""Choose the few earlier views that a new one is compared with, so that a sample's time stays about linear."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from napari_gametes.vision.arrays import Floats, Integers

# All are set by hand.
_RECENT_VIEWS = 3  # so that a video's chain of frames outlasts a bad frame or two
_FEW_DISTINCT = 8  # views; a sample with no more may be one video whose files are out of order
_MOST_VIEWS = 100  # that are compared then
_PROPOSALS = 3  # views that are proposed, and cells that each cell votes for
_LEAST_TREE = 256  # cells; fewer are searched quicker one by one


def recent_views(views: list[int], distinct: int) -> list[int]:
    """List the views that a new one is compared with whatever the index says, latest first.

    Parameters
    ----------
    views : list of int
        The numbers of the sample's views with cells, in order.
    distinct : int
        How many of them repeated no other. While they are few, the list is long, which costs a sample little.

    Returns
    -------
    list of int
    """
    count = _MOST_VIEWS if distinct <= _FEW_DISTINCT else _RECENT_VIEWS
    return list(reversed(views[-count:]))


class Shortlist:
    """An index of a sample's views by the signatures of their cells.

    A tree cannot grow, so the signatures lie in blocks, and two of about one size are merged. There are then only
    about log(cells) blocks to search.

    Parameters
    ----------
    reach : float
        The distance within which two signatures of one cell lie.
    """

    def __init__(self, reach: float) -> None:
        self._reach = reach
        self._blocks: list[_Block] = []

    def propose(self, signatures: Floats) -> list[int]:
        """Let each cell vote for the views that hold its nearest cells, and most for the nearest.

        Parameters
        ----------
        signatures : (cells, features) float array
            Of a new view.

        Returns
        -------
        list of int
            A few views, likeliest first.
        """
        if not self._blocks:
            return []
        found = [block.nearest(signatures, self._reach) for block in self._blocks]
        distances = np.hstack([block_distances for block_distances, _ in found])
        views = np.hstack([block_views for _, block_views in found])
        nearest = distances.argsort(axis=1)[:, :_PROPOSALS]
        cells, ranks = np.nonzero(np.take_along_axis(distances, nearest, axis=1) < self._reach)
        votes: Counter[int] = Counter()
        for view, rank in zip(views[cells, nearest[cells, ranks]].tolist(), ranks.tolist(), strict=True):
            votes[view] += _PROPOSALS - rank
        return [view for view, _ in votes.most_common(_PROPOSALS)]

    def add(self, view: int, signatures: Floats) -> None:
        """Remember the (cells, features) signatures of the view with this number."""
        views = np.full(len(signatures), view)
        while self._blocks and len(self._blocks[-1].views) < max(len(views) + 1, _LEAST_TREE):
            last = self._blocks.pop()
            signatures = np.concatenate([last.signatures, signatures])
            views = np.concatenate([last.views, views])
        tree = KDTree(signatures) if len(views) >= _LEAST_TREE else None
        self._blocks.append(_Block(signatures, views, tree))


@dataclass(frozen=True)
class _Block:
    """Some cells' (cells, features) signatures, the (cells,) numbers of their views, and a tree if they are many."""

    signatures: Floats
    views: Integers
    tree: KDTree | None

    def nearest(self, signatures: Floats, reach: float) -> tuple[Floats, Integers]:
        """Give the distances and the views of the cells nearest to each signature, both as (cells, _PROPOSALS)."""
        if self.tree is None:
            distances = cdist(signatures, self.signatures)
            rows = distances.argsort(axis=1)[:, :_PROPOSALS]
            return np.take_along_axis(distances, rows, axis=1), self.views[rows]
        distances, rows = self.tree.query(signatures, k=_PROPOSALS, distance_upper_bound=reach)
        return distances, self.views.take(rows, mode="clip")  # a missing neighbour has a row past the last
