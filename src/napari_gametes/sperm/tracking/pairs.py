"""Pair up objects by their distances. Only near ones are compared, so that a crowded frame stays quick."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from napari_gametes.vision.arrays import Booleans, Floats, Integers


def near_pairs(points: Floats, others: Floats, reach: float) -> tuple[Integers, Integers, Floats]:
    """Return the (pairs,) rows of two sets of (points, 2) that lie within reach of each other, and their distances."""
    pairs = KDTree(points).sparse_distance_matrix(KDTree(others), reach, output_type="ndarray")
    return pairs["i"], pairs["j"], pairs["v"]


def are_clear_of(points: Floats, others: Floats, reach: float) -> Booleans:
    """Test which of some (points, 2) have none of the others within reach."""
    return np.isinf(KDTree(others).query(points, distance_upper_bound=reach)[0])


def assign_pairs(firsts: Integers, seconds: Integers, gains: Floats) -> tuple[Integers, Integers]:
    """Choose the one-to-one matching with the highest total gain. Each candidate pair must be listed only once."""
    has_gain = gains > 0
    if not has_gain.any():
        return firsts[:0], seconds[:0]
    firsts, rows = np.unique(firsts[has_gain], return_inverse=True)
    seconds, columns = np.unique(seconds[has_gain], return_inverse=True)
    # Each row also gets a dummy column, which leaves it unmatched. The solver reads a weight of 0 as a missing edge.
    dummies = np.arange(len(firsts))
    weights = np.concatenate([gains[has_gain], np.zeros(len(firsts))]) + 1
    edges = (  # SciPy 1.14 takes only 32-bit indices
        np.concatenate([rows, dummies]).astype(np.int32),
        np.concatenate([columns, len(seconds) + dummies]).astype(np.int32),
    )
    rows, columns = min_weight_full_bipartite_matching(csr_array((weights, edges)), maximize=True)
    is_pair = columns < len(seconds)
    return firsts[rows[is_pair]], seconds[columns[is_pair]]
