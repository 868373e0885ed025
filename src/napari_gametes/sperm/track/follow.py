"""Follow objects from each frame to the next, for as long as nothing hides them. `mend` joins the pieces.

Each object has its own model of motion. It learns how a step follows from the two before it, which foresees the swing
of a beating head, and how far off that has been, which pins a still cell to its place. So no frame rate is needed.
Lengths are in head lengths.
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from napari_gametes.sperm.track.track import Track
from napari_gametes.sperm.track.watch import Sightings
from napari_gametes.vision.arrays import Floats, Integers
from napari_gametes.vision.geometry import length_of

# All are set by hand.
_CANDIDATES = 4  # sightings that are weighed for an object
_FARTHEST = 2.5  # from where it is expected
_MEMORY = 0.92  # what is left after a frame of all that was learned before
_FIRST_VARIANCE = 0.25  # of the step of an object that is new
_FIRST_WEIGHT = 0.15  # of that guess, where a step has 1
_LEAST_VARIANCE = 0.03**2
_RIDGE = 0.02  # keeps the model from learning the swing of mere jitter
_BRISK_QUANTILE = 0.9  # of all objects' last steps
_SWING_OVER_BRISK = 2  # the widest swing that is foreseen, in such steps
_WIDEST_SWINGS = (0.3, 1.2)  # between which that lies
_DEGREES = 4  # of freedom of Student's t, by which a step departs from the one expected
_COST_OF_ENDING = 5.0  # a link is made while its negative log likelihood is lower
_COST_OF_CHANGE = 0.8  # for each logit by which a sighting is less like a head than the object has been
_LEAST_SHARED = 8  # calm objects, from which a jolt of the stage is told


@dataclass
class _Followed:
    """The objects of the last frame.

    Attributes
    ----------
    numbers : (objects,) int array
    centres : (objects, 2) float array
    steps : (objects, 3, 2) float array
        The last, the one before, and the mean of all that are remembered.
    weights : (objects,) float array
        How many steps are remembered.
    misses : (objects,) float array
        The remembered sum of the variances by which they were missed.
    products, targets : (objects, 2, 2) and (objects, 2) float arrays
        The normal equations for the next swing from the last two.
    logits : (objects,) float array
        How like a head it has been.
    """

    numbers: Integers
    centres: Floats
    steps: Floats
    weights: Floats
    misses: Floats
    products: Floats
    targets: Floats
    logits: Floats

    @classmethod
    def new(cls, first_number: int, centres: Floats, logits: Floats) -> "_Followed":
        count = len(centres)
        blanks = (np.zeros((count, *shape)) for shape in [(3, 2), (), (), (2, 2), (2,)])
        return cls(first_number + np.arange(count), centres, *blanks, logits)  # type: ignore[call-arg]

    @property
    def swings(self) -> Floats:
        """(objects, 2, 2) float array: the last two steps, less the mean one."""
        return self.steps[:, :2] - self.steps[:, 2:]

    @property
    def variances(self) -> Floats:
        """(objects,) float array: of the next step about the expected one, along each axis."""
        first = _FIRST_WEIGHT / (1 + self.weights)
        return (self.misses + first * _FIRST_VARIANCE) / (self.weights + first) + _LEAST_VARIANCE

    def expected_steps(self) -> Floats:
        factors = np.linalg.solve(self.products + _RIDGE * np.eye(2), self.targets[..., None])
        swings = (factors * self.swings).sum(axis=1)
        # Unbounded, two objects could learn to change places in every frame, however far they part.
        brisk = np.quantile(length_of(self.steps[:, 0]), _BRISK_QUANTILE) if len(swings) else 0
        widest = np.clip(_SWING_OVER_BRISK * brisk, *_WIDEST_SWINGS)
        return self.steps[:, 2] + swings * widest / np.maximum(length_of(swings), widest)[:, None]

    def moved(self, rows: Integers, centres: Floats, steps: Floats, misses: Floats, logits: Floats) -> "_Followed":
        """Keep some objects, and learn from the (rows, 2) steps that they took and by which they were missed."""
        own = _Followed(*(getattr(self, each.name)[rows] for each in fields(self)))
        swings = own.swings
        weights = _MEMORY * own.weights + 1
        mean_steps = own.steps[:, 2] + (steps - own.steps[:, 2]) / weights[:, None]
        before = np.where(own.weights[:, None] > 0, own.steps[:, 0], steps)
        return _Followed(
            numbers=own.numbers,
            centres=centres,
            steps=np.stack([steps, before, mean_steps], axis=1),
            weights=weights,
            misses=_MEMORY * own.misses + np.square(misses).mean(axis=1),
            products=_MEMORY * own.products + swings @ swings.mT,
            targets=_MEMORY * own.targets + np.vecdot(swings, (steps - own.steps[:, 2])[:, None]),
            logits=own.logits + (logits - own.logits) / (1 + weights),
        )

    def followed_by(self, others: "_Followed") -> "_Followed":
        names = [each.name for each in fields(self)]
        return _Followed(*(np.concatenate([getattr(self, name), getattr(others, name)]) for name in names))


def follow(frames: Iterable[Sightings], head_length: float) -> list[Track]:
    """Link the sightings of one frame after another, and give the unbroken pieces. `head_length` is in pixels."""
    followed = _Followed.new(0, np.zeros((0, 2)), np.zeros(0))
    count = 0
    numbers_by_frame = []
    values_by_frame = []
    for sightings in frames:
        centres = sightings.centres / head_length
        logits = sightings.spot_logits
        expected = followed.centres + followed.expected_steps()
        rows, spots, jolt = _linked(followed, expected, centres, logits)
        steps = centres[spots] - followed.centres[rows] - jolt
        moved = followed.moved(rows, centres[spots], steps, centres[spots] - expected[rows] - jolt, logits[spots])
        others = np.setdiff1d(np.arange(len(centres)), spots, assume_unique=True)
        followed = moved.followed_by(_Followed.new(count, centres[others], logits[others]))
        count += len(others)
        values = np.column_stack([sightings.centres, logits, sightings.finder_logits])
        numbers_by_frame.append(followed.numbers)
        values_by_frame.append(values[np.concatenate([spots, others])].astype(np.float32))
    return _as_pieces(numbers_by_frame, values_by_frame)


def _linked(
    followed: _Followed, expected: Floats, centres: Floats, logits: Floats
) -> tuple[Integers, Integers, Floats]:
    """Pair objects with sightings. Give the (pairs,) rows of each, and the (y, x) by which the whole picture jolted."""
    if not len(expected) or not len(centres):
        return np.zeros(0, int), np.zeros(0, int), np.zeros(2)
    tree = KDTree(centres)
    variances = followed.variances
    jolt = _jolt(tree, expected, variances)
    distances, spots = tree.query(expected + jolt, k=_CANDIDATES, distance_upper_bound=_FARTHEST)
    rows, places = np.nonzero(np.isfinite(distances))
    spots = spots[rows, places]
    costs = surprise(np.square(distances[rows, places]), variances[rows])
    costs += _COST_OF_CHANGE * np.abs(np.minimum(followed.logits[rows], 1) - np.minimum(logits[spots], 1))
    return *best_pairs(rows, spots, _COST_OF_ENDING - costs), jolt


def _jolt(tree: KDTree, expected: Floats, variances: Floats) -> Floats:
    """Give the (y, x) by which most of the calmer objects are off alike, or 0."""
    calm = expected[variances <= np.median(variances)]
    if len(calm) < _LEAST_SHARED:
        return np.zeros(2)
    offsets = tree.data[tree.query(calm)[1]] - calm
    jolt = np.median(offsets, axis=0)
    is_shared = np.median(np.hypot(*(offsets - jolt).T)) < np.hypot(*jolt) / 2
    return jolt * is_shared


def surprise(squared_distances: Floats, variances: Floats) -> Floats:
    """Give the negative log likelihood of offsets in a plane, by Student's t with some variances along each axis."""
    return np.log(2 * np.pi * variances) + (_DEGREES / 2 + 1) * np.log1p(squared_distances / variances / _DEGREES)


def best_pairs(firsts: Integers, seconds: Integers, gains: Floats) -> tuple[Integers, Integers]:
    """Choose among possible pairs, each given once, those with the highest total gain that share no member."""
    is_worthwhile = gains > 0
    if not is_worthwhile.any():
        return firsts[:0], seconds[:0]
    firsts, rows = np.unique(firsts[is_worthwhile], return_inverse=True)
    seconds, columns = np.unique(seconds[is_worthwhile], return_inverse=True)
    # Each row may also take a column of its own, which leaves it unpaired. The solver takes a weight of 0 for no edge.
    alone = np.arange(len(firsts))
    weights = np.concatenate([gains[is_worthwhile], np.zeros(len(firsts))]) + 1
    edges = (  # SciPy 1.14 takes only 32-bit indices
        np.concatenate([rows, alone]).astype(np.int32),
        np.concatenate([columns, len(seconds) + alone]).astype(np.int32),
    )
    rows, columns = min_weight_full_bipartite_matching(csr_array((weights, edges)), maximize=True)
    is_pair = columns < len(seconds)
    return firsts[rows[is_pair]], seconds[columns[is_pair]]


def _as_pieces(numbers_by_frame: list[Integers], values_by_frame: list[Floats]) -> list[Track]:
    """Sort each frame's (objects,) numbers and (objects, 4) places and logits by object."""
    numbers = np.concatenate([np.zeros(0, int), *numbers_by_frame])
    if not len(numbers):
        return []
    frames = np.repeat(np.arange(len(numbers_by_frame)), list(map(len, numbers_by_frame)))
    order = np.argsort(numbers, kind="stable")
    firsts = np.flatnonzero(np.diff(numbers[order], prepend=-1))
    pieces = np.split(np.concatenate(values_by_frame)[order], firsts[1:])
    starts = frames[order[firsts]].tolist()
    return [Track(start, piece[:, :2], piece[:, 2], piece[:, 3]) for start, piece in zip(starts, pieces, strict=True)]
