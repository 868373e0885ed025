"""Recognise dust on the camera, which lies at the same place in fields that otherwise differ."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from napari_gametes.core.cells import NOT_DRAWN
from napari_gametes.sperm.heads import Heads
from napari_gametes.vision.arrays import Booleans, Floats
from napari_gametes.vision.geometry import length_of

# All are set by hand.
_SAME_PLACE = 0.12  # of an object's length
_MIN_FIELD_FRACTION = 0.5  # the finder overlooks faint dust in some fields
_CLEAR_PROBABILITY = 0.95
_CLEAR_TAIL_LOGIT = 2.0
_MAX_FIXED_SPERM = 0.2  # of the clear heads with tails; with more, the fields are one scene in which some cells swam
_MAX_FIELDS = 40


def describe_objects(heads: Heads) -> Floats:
    """Return the (objects, 5) y, x, length, head probability and tail logit of what the finder found in a field."""
    columns = [heads.centres, heads.poses.lengths, heads.head_probability, heads.trait("tail")]
    return np.column_stack(columns)[np.isfinite(heads.head_probability) & (heads.drawn_by == NOT_DRAWN)]


def find_dust(fields: Sequence[Floats]) -> Floats:
    """Return the (specks, 2) places of dust, given `describe_objects` of each of a sample's distinct fields."""
    fields = fields[:_MAX_FIELDS]
    if len(fields) < 2:
        return np.zeros((0, 2))
    objects = np.concatenate(fields)
    places, (lengths, probabilities, tail_logits) = objects[:, :2], objects[:, 2:].T
    field_of = np.repeat(np.arange(len(fields)), list(map(len, fields)))
    tree = KDTree(places)
    near = tree.sparse_distance_matrix(tree, _SAME_PLACE * lengths.max(initial=0), output_type="ndarray")
    same = near[near["v"] < _SAME_PLACE * lengths[near["i"]]]
    is_hit = np.zeros((len(objects), len(fields)), bool)
    is_hit[same["i"], field_of[same["j"]]] = True
    hits = is_hit.sum(axis=1)
    is_clear = probabilities > _CLEAR_PROBABILITY
    is_sperm = is_clear & (tail_logits > _CLEAR_TAIL_LOGIT)
    # Two heads sometimes coincide by chance, but hardly three.
    is_fixed = hits >= np.maximum(np.where(is_clear, 3, 2), _MIN_FIELD_FRACTION * len(fields))
    if np.count_nonzero(is_fixed & is_sperm) > _MAX_FIXED_SPERM * np.count_nonzero(is_sperm):
        return np.zeros((0, 2))
    return places[is_fixed & ~is_sperm]


def is_dust(heads: Heads, dust: Floats) -> Booleans:
    """Test which of a field's (heads,) lie at one of the (specks, 2) places of dust, and are not plainly sperm."""
    if not len(dust) or not len(heads):
        return np.zeros(len(heads), bool)
    is_there = length_of(heads.centres[:, None] - dust).min(axis=1) < _SAME_PLACE * heads.poses.lengths
    is_sperm = (heads.head_probability > _CLEAR_PROBABILITY) & (heads.trait("tail") > _CLEAR_TAIL_LOGIT)
    return is_there & ~is_sperm & np.isfinite(heads.head_probability)
