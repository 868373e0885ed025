"""Select the few earlier views that may duplicate a new one, so that a sample takes about linear time."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from napari_gametes.vision.arrays import Floats, Integers

# All are set by hand.
_RECENT_VIEWS = 3  # so that a video's chain of matching frames survives a bad frame or two
_MAX_DISTINCT_IN_VIDEO = 8  # a sample with no more distinct views may be one video with its files out of order
_MAX_RECENT_VIEWS = 100  # the number of views that are compared in that case
_CANDIDATES = 3  # the number of views proposed, and of neighbours that each cell votes for
_MIN_TREE_SIZE = 256  # cells; a brute-force search of fewer is faster


def recent_views(views: list[int], distinct: int) -> list[int]:
    """Return the views that a new one is always compared with, latest first.

    `views` are the numbers of the sample's views that have cells, in order, and `distinct` counts those that are not
    duplicates. While few are distinct, the list is long, which costs little per sample.
    """
    count = _MAX_RECENT_VIEWS if distinct <= _MAX_DISTINCT_IN_VIDEO else _RECENT_VIEWS
    return list(reversed(views[-count:]))


class SignatureIndex:
    """A nearest-neighbour index of a sample's views, by the signatures (feature vectors) of their cells.

    Two signatures of the same cell are within `reach` of each other. A KD-tree cannot grow, so the signatures are
    kept in blocks, and blocks of similar size are merged. That leaves about log(cells) blocks to search.
    """

    def __init__(self, reach: float) -> None:
        self._reach = reach
        self._blocks: list[_Block] = []

    def propose(self, signatures: Floats) -> list[int]:
        """Return a few candidate duplicates of a view with (cells, features) signatures, the likeliest first.

        Each cell votes for the views that contain its nearest neighbours, with most weight on the nearest.
        """
        if not self._blocks:
            return []
        found = [block.nearest(signatures, self._reach) for block in self._blocks]
        distances = np.hstack([block_distances for block_distances, _ in found])
        views = np.hstack([block_views for _, block_views in found])
        nearest = distances.argsort(axis=1)[:, :_CANDIDATES]
        cells, ranks = np.nonzero(np.take_along_axis(distances, nearest, axis=1) < self._reach)
        votes: Counter[int] = Counter()
        for view, rank in zip(views[cells, nearest[cells, ranks]].tolist(), ranks.tolist(), strict=True):
            votes[view] += _CANDIDATES - rank
        return [view for view, _ in votes.most_common(_CANDIDATES)]

    def add(self, view: int, signatures: Floats) -> None:
        """Add the (cells, features) signatures of a view to the index."""
        views = np.full(len(signatures), view)
        while self._blocks and len(self._blocks[-1].views) < max(len(views) + 1, _MIN_TREE_SIZE):
            last = self._blocks.pop()
            signatures = np.concatenate([last.signatures, signatures])
            views = np.concatenate([last.views, views])
        tree = KDTree(signatures) if len(views) >= _MIN_TREE_SIZE else None
        self._blocks.append(_Block(signatures, views, tree))


@dataclass(frozen=True)
class _Block:
    """The (cells, features) signatures and (cells,) view numbers of some cells, with a KD-tree if there are many."""

    signatures: Floats
    views: Integers
    tree: KDTree | None

    def nearest(self, signatures: Floats, reach: float) -> tuple[Floats, Integers]:
        """Return the distances and views of each signature's nearest neighbours, both as (cells, _CANDIDATES)."""
        if self.tree is None:
            distances = cdist(signatures, self.signatures)
            rows = distances.argsort(axis=1)[:, :_CANDIDATES]
            return np.take_along_axis(distances, rows, axis=1), self.views[rows]
        distances, rows = self.tree.query(signatures, k=_CANDIDATES, distance_upper_bound=reach)
        return distances, self.views.take(rows, mode="clip")  # a missing neighbour has a row past the last
