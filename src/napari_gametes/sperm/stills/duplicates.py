"""Detect views that show the same heads, so that each head is counted once. A view is one frame or field.

Two views are duplicates if views of different heads would seldom agree so well. With many heads, their positions and
directions decide. With few, those are not enough, since crops are all centred alike, so the heads' shapes and textures
are compared too.
"""

from dataclasses import dataclass

import numpy as np
from scipy.fft import dct
from scipy.spatial.distance import cdist
from scipy.special import pdtrc

from napari_gametes.core.cells import DEBRIS, MISSING
from napari_gametes.core.duplicates import SignatureIndex, recent_views
from napari_gametes.sperm.heads import VIEW_SHAPE, Heads
from napari_gametes.vision.arrays import Booleans, Floats, Integers
from napari_gametes.vision.geometry import length_of, radii_of, unit_vector, wrap_angle
from napari_gametes.vision.pixels import blur

# For fingerprints. Set by hand, on real and simulated heads. Lengths are in pixels of a head's upright crop.
_RAYS = 24  # along which an outline is measured
_FINE_SIGMA = 1.0  # a head's detail is the difference of two Gaussian blurs
_COARSE_SIGMA = 3.0
_DCT_SHAPE = (14, 22)  # the cosine coefficients kept, down and across; finer ones hold little but noise
_CONTRAST_SIGMA = 2.5  # over which the asymmetry's contrast is equalised, or the midpiece would dominate
_CONTRAST_FLOOR = 0.1  # of the mean; it is added so that a blank region is not amplified without limit
_ONE_SIDE = np.s_[1 : VIEW_SHAPE[0] // 2 : 2, ::2]  # every other pixel is enough after the blur
_EPSILON = 1e-6  # keeps a division by a length of 0 finite

# Fitted by eye to 2 million pairs of simulated boar heads. The real heads that were tried are no more similar.
_TYPICAL_DISSIMILARITY = 0.14
_DISSIMILARITY_POWER = 6

# For comparing two views. Set by hand, on real and simulated fields, crops and videos. Lengths are in head lengths.
_MAX_FINGERPRINTED = 8  # a view with more heads keeps no fingerprints
_MAX_KEPT = 256  # heads of a view
_MAX_SOUGHT = 64  # of those, in another view
_NEIGHBOURHOOD = 4.0  # the largest drift, and the radius within which the density of heads is measured
_MIN_DISTANCE_PX = 2.0  # a small head's centre is no more precise than this
_MIN_MATCHED_FRACTION = 0.25  # of the heads; fewer may be dirt on the camera
_MIN_ALIGNED_FRACTION = 0.6  # of the heads that coincide must point alike; fewer are other heads on a grid

# For searching a sample's views. Set by hand on the same images.
_FALSE_MATCH_RISK = 0.005  # that two different views of a sample are matched
_CERTAIN_MATCH = 5e-7  # a chance that is small enough in a sample of any size, so that copies always match

_MAX_INDEXED = 24  # heads of a view, by their positions
_MAX_INDEXED_BY_SHAPE = 3  # in a view with more heads, the positions are enough
# The differences that count as a distance of 1 between two heads' signatures.
_POSITION_STEP = 10.0  # pixels
_TURN_STEP = 0.15  # radians
_SIZE_STEP = 0.1  # of the length
_POSITION_RADIUS = 3.0  # such steps
_SHAPE_RADIUS = 0.2  # between the logarithms of two outlines' radii, over all rays together


@dataclass(frozen=True, eq=False)
class Fingerprints:
    """Features that distinguish individual heads, for views with too few heads to match by position.

    Attributes
    ----------
    lengths : (heads,) float array
        In pixels.
    radii : (heads, rays) float array
        Each outline's distances from its centre, in pixels and in the image's orientation.
    details : (heads, coefficients) float array
        The band-passed cosine transform of the head and its surroundings, with unit norm.
    asymmetries : (heads, pixels) float array
        The difference between the head's two sides, with unit norm. Features that all heads share are symmetric, and so
        cancel.
    """

    lengths: Floats
    radii: Floats
    details: Floats
    asymmetries: Floats

    @classmethod
    def from_heads(cls, heads: Heads, rows: Integers) -> "Fingerprints":
        """Describe the heads in these (heads,) rows, of which there is at least one."""
        views = heads.views[rows].astype(np.float32)
        radii = [radii_of(heads.outlines[row], heads.poses.centres[row], _RAYS) for row in rows]
        details = _DCT_DOWN @ views @ _DCT_ACROSS.T * _BAND_PASS
        return cls(
            lengths=heads.poses.lengths[rows],
            radii=np.array(radii),
            details=_normalize_rows(details.reshape(len(rows), -1)),
            asymmetries=_normalize_rows(np.array([_measure_asymmetry(view) for view in views])),
        )


def _chance_of_similarity(new: Fingerprints, old: Fingerprints, rows: Integers, old_rows: Integers) -> float:
    """Estimate the probability that different heads would be as similar as those paired by the (pairs,) rows."""
    outline_gaps = np.abs(new.radii[rows] - old.radii[old_rows]).mean(axis=1) / new.lengths[rows]
    detail_gaps = 1 - _correlate_allowing_blur(new.details[rows], old.details[old_rows])
    asymmetry_gaps = 1 - np.vecdot(new.asymmetries[rows], old.asymmetries[old_rows])
    dissimilarity = np.cbrt(np.abs(outline_gaps * detail_gaps * asymmetry_gaps))
    chances = np.minimum(dissimilarity / _TYPICAL_DISSIMILARITY, 1) ** _DISSIMILARITY_POWER
    return float(chances.prod())


def _correlate_allowing_blur(new: Floats, old: Floats) -> Floats:
    """Correlate (pairs, coefficients) details, allowing for slight blur, which damps each by its frequency squared."""
    blur_direction = new * _FREQUENCIES.ravel() ** 2
    orthogonal = _normalize_rows(blur_direction - new * np.vecdot(blur_direction, new)[:, None])
    correlations = np.vecdot(new, old)
    return np.sign(correlations) * np.hypot(correlations, np.vecdot(orthogonal, old))


def _measure_asymmetry(view: Floats) -> Floats:
    """Return the (pixels,) difference between the two sides of a (40, 64) crop, with its local contrast equalised."""
    sides = view - view[::-1]
    detail = blur(sides, _FINE_SIGMA) - blur(sides, _COARSE_SIGMA)
    contrast = np.sqrt(blur(np.square(detail), _CONTRAST_SIGMA))
    equalised = detail / (contrast + _CONTRAST_FLOOR * contrast.mean() + _EPSILON)
    return equalised[_ONE_SIDE].ravel()


def _normalize_rows(vectors: Floats) -> Floats:
    """Scale (vectors, values) to unit norm, so that the dot product of two is their correlation."""
    lengths = np.sqrt(np.vecdot(vectors, vectors))
    return (vectors / np.maximum(lengths, _EPSILON)[:, None]).astype(np.float32)


def _dct_basis(axis: int) -> tuple[Floats, Floats]:
    """Return the (coefficients, pixels) cosine transform along a crop's axis, and its radians per pixel."""
    pixels = VIEW_SHAPE[axis]
    transform = dct(np.eye(pixels, dtype=np.float32), axis=0, norm="ortho")
    return transform[: _DCT_SHAPE[axis]], np.pi * np.arange(_DCT_SHAPE[axis]) / pixels


_DCT_DOWN, _FREQUENCIES_DOWN = _dct_basis(axis=0)
_DCT_ACROSS, _FREQUENCIES_ACROSS = _dct_basis(axis=1)
_FREQUENCIES = np.hypot(_FREQUENCIES_DOWN[:, None], _FREQUENCIES_ACROSS)
_BAND_PASS = np.exp(-((_FINE_SIGMA * _FREQUENCIES) ** 2) / 2) - np.exp(-((_COARSE_SIGMA * _FREQUENCIES) ** 2) / 2)


@dataclass(frozen=True)
class Motion:
    """How far a head may move between two views, in head lengths, and how far it may turn, in radians."""

    distance: float
    turn: float


STILL = Motion(distance=0.15, turn=0.2)
SWIMMING = (Motion(distance=0.4, turn=0.45), Motion(distance=0.9, turn=0.7))
SWIMMING_FAST = Motion(distance=1.8, turn=0.9)


@dataclass(frozen=True, eq=False)
class ViewSummary:
    """The summary of one view that is kept for comparison.

    Heads are listed from the middle outward, and the outer ones of a crowded view are left out.

    Attributes
    ----------
    count : int
        The number of heads, including those left out.
    head_length : float
        Their median length, in pixels.
    centres : (heads, 2) float array
        As (y, x).
    directions, lengths : (heads,) float array
        In radians, and in pixels.
    fingerprints : Fingerprints or None
        Only for a view with few heads.
    """

    count: int
    head_length: float
    centres: Floats
    directions: Floats
    lengths: Floats
    fingerprints: Fingerprints | None


def summarise_view(cells: Heads) -> ViewSummary:
    """Summarise one frame's heads. Debris is left out, since dirt on the camera is the same in every field."""
    rows = np.flatnonzero((cells.status != DEBRIS) & (cells.status != MISSING))
    count = len(rows)
    poses = cells.poses
    head_length = 0.0
    if count:
        head_length = float(np.sort(poses.lengths[rows])[count // 2])
        from_middle = length_of(poses.centres[rows] - poses.centres[rows].mean(axis=0))
        rows = rows[from_middle.argsort()[:_MAX_KEPT]]
    return ViewSummary(
        count=count,
        head_length=head_length,
        centres=poses.centres[rows].astype(np.float32),
        directions=poses.directions[rows].astype(np.float32),
        lengths=poses.lengths[rows].astype(np.float32),
        fingerprints=Fingerprints.from_heads(cells, rows) if 0 < count <= _MAX_FINGERPRINTED else None,
    )


def chance_of_agreement(new: ViewSummary, old: ViewSummary, swimming: tuple[Motion, ...] = ()) -> float:
    """Estimate the probability that two views of different heads would agree as well as these do.

    Each view has at least one head. The heads may lie still while the whole field drifts, or move by any of the
    `swimming` motions. The result is 1 if too few heads are matched.
    """
    if new.count == old.count == 1:
        return _chance_of_single_heads(new, old)
    pairs = _Pairs.from_views(new, old)
    if pairs.fraction(len(np.unique(pairs.rows))) <= 1 / 2:
        return 1.0  # most heads have no neighbour at all in the other view
    return min([_chance_of_still_heads(pairs), *(_chance_of_swimmers(pairs, motion) for motion in swimming)])


@dataclass(frozen=True)
class _Pairs:
    """Each head of a new view, paired with each nearby head of an old one. Arrays have one row per pair."""

    new: ViewSummary
    old: ViewSummary
    rows: Integers
    old_rows: Integers
    offsets: Floats
    turns: Floats

    @classmethod
    def from_views(cls, new: ViewSummary, old: ViewSummary) -> "_Pairs":
        """Find the pairs, with their (y, x) offsets in pixels."""
        distances = cdist(new.centres[:_MAX_SOUGHT], old.centres)
        rows, old_rows = np.nonzero(distances < _NEIGHBOURHOOD * new.head_length)
        offsets = new.centres[rows] - old.centres[old_rows]
        turns = np.abs(wrap_angle(new.directions[rows] - old.directions[old_rows]))
        return cls(new, old, rows, old_rows, offsets, turns)

    def fraction(self, count: int) -> float:
        """Return the fraction of the two views' heads that `count` of the sought heads represent."""
        in_whole_view = count * self.new.count / min(self.new.count, _MAX_SOUGHT)
        return in_whole_view / ((self.new.count + self.old.count) / 2)

    def distance_px(self, motion: Motion) -> float:
        """Return a motion's largest distance in pixels."""
        return max(motion.distance * self.new.head_length, _MIN_DISTANCE_PX)

    def select_matches(self, is_near: Booleans, motion: Motion) -> Integers:
        """Select one near pair for each head that points the same way in both views, or none if they are too few."""
        aligned = np.flatnonzero(is_near & (self.turns < motion.turn))
        if self.fraction(len(aligned)) < _MIN_MATCHED_FRACTION:  # the usual case, so it is tested first
            return aligned[:0]
        _, firsts = np.unique(self.rows[aligned], return_index=True)
        if self.fraction(len(firsts)) < _MIN_MATCHED_FRACTION or len(firsts) < _MIN_ALIGNED_FRACTION * len(
            np.unique(self.rows[is_near])
        ):
            return aligned[:0]
        return aligned[firsts]

    def chance_of_matches(self, matches: int, motion: Motion) -> float:
        """Return the chance of this many matches. The first proves nothing, since the view may be centred on it."""
        if matches <= 1:
            return 1.0
        chance_of_position = (self.distance_px(motion) / (_NEIGHBOURHOOD * self.new.head_length)) ** 2
        expected = len(self.rows) * chance_of_position * motion.turn / np.pi
        return float(pdtrc(matches - 2, expected))  # Poisson: of more than that number


def _chance_of_single_heads(new: ViewSummary, old: ViewSummary) -> float:
    """Compare the only head of each view by its fingerprint. Its position says nothing: a crop is centred on it."""
    if abs(wrap_angle(new.directions[0] - old.directions[0])) > STILL.turn:
        return 1.0
    only_row = np.zeros(1, dtype=int)
    return _chance_of_fingerprints(new, old, only_row, only_row)


def _chance_of_still_heads(pairs: _Pairs) -> float:
    """Find the drift on which most heads agree, and return the chance of the matches that it gives."""
    drifts = pairs.offsets[pairs.turns < STILL.turn]
    if not len(drifts):
        return 1.0
    distance = pairs.distance_px(STILL)
    agrees = cdist(drifts, drifts) < distance
    drift = drifts[agrees[agrees.sum(axis=1).argmax()]].mean(axis=0)
    matches = pairs.select_matches(length_of(pairs.offsets - drift) < distance, STILL)
    if not len(matches):
        return 1.0
    by_position = pairs.chance_of_matches(len(matches), STILL)
    by_fingerprint = _chance_of_fingerprints(pairs.new, pairs.old, pairs.rows[matches], pairs.old_rows[matches])
    return len(drifts) / len(matches) * by_position * by_fingerprint


def _chance_of_swimmers(pairs: _Pairs, motion: Motion) -> float:
    """Return the chance of the heads that are near their old position and still point much the same way."""
    matches = pairs.select_matches(length_of(pairs.offsets) < pairs.distance_px(motion), motion)
    if pairs.fraction(len(matches)) <= 1 / 2:
        return 1.0
    by_first_direction = motion.turn / np.pi
    return by_first_direction * pairs.chance_of_matches(len(matches), motion)


def _chance_of_fingerprints(new: ViewSummary, old: ViewSummary, rows: Integers, old_rows: Integers) -> float:
    """Compare pairs of heads by their fingerprints, if both views have them."""
    if new.fingerprints is None or old.fingerprints is None:
        return 1.0
    return _chance_of_similarity(new.fingerprints, old.fingerprints, rows, old_rows)


class DuplicateFinder:
    """Find duplicates among the views of one sample, as they are added.

    The more pairs of different views a sample has, the smaller the chance of agreement must be for a match. So the
    previous view needs less evidence than one from anywhere in the sample.
    """

    def __init__(self) -> None:
        self._views: list[ViewSummary] = []
        self._with_heads: list[int] = []
        self._distinct = 0
        self._stack_start = 0
        self._by_position = SignatureIndex(_POSITION_RADIUS)
        self._by_shape = SignatureIndex(_SHAPE_RADIUS)

    def match(self, appearance: ViewSummary, follows_in_stack: bool = False) -> int | None:
        """Add the sample's next view, and return the number of an earlier one with the same heads, or None.

        Views are numbered from 0 in the order of the calls. The earlier view may itself duplicate another, and a view
        without heads matches none. `follows_in_stack` says that this is the next page of the previous view's file, so
        its heads may have swum further.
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

    def _indexes_for(self, view: ViewSummary) -> list[tuple[SignatureIndex, Floats]]:
        """List the indexes in which a view belongs, each with the view's (heads, features) signatures for it."""
        indexes = []
        if view.count > 1:
            indexes.append((self._by_position, _position_signatures(view)))
        if view.fingerprints is not None and view.count <= _MAX_INDEXED_BY_SHAPE:
            indexes.append((self._by_shape, _shape_signatures(view.fingerprints)))
        return indexes

    def _recent_match(self, view: ViewSummary) -> int | None:
        """Compare a view with those just before it."""
        for age, earlier in enumerate(recent_views(self._with_heads, self._distinct), start=1):
            swimming = (*SWIMMING, SWIMMING_FAST) if earlier >= self._stack_start else SWIMMING
            if self._agree(view, earlier, swimming, pairs=age**2 * self._distinct):
                return earlier
        return None

    def _indexed_match(self, view: ViewSummary, indexes: list[tuple[SignatureIndex, Floats]]) -> int | None:
        """Compare a view with those that the indexes propose."""
        for shortlist, signatures in indexes:
            for earlier in shortlist.propose(signatures):
                if self._agree(view, earlier, SWIMMING, pairs=self._distinct * len(self._with_heads)):
                    return earlier
        return None

    def _agree(self, view: ViewSummary, earlier: int, swimming: tuple[Motion, ...], pairs: int) -> bool:
        """Test whether two views agree better than any of `pairs` pairs of different views would by chance."""
        return chance_of_agreement(view, self._views[earlier], swimming) < max(
            _FALSE_MATCH_RISK / pairs, _CERTAIN_MATCH
        )


def _position_signatures(view: ViewSummary) -> Floats:
    """Return the (heads, 5) position, direction and size of the heads in a view's middle."""
    steps = [
        view.centres / _POSITION_STEP,
        unit_vector(view.directions) / _TURN_STEP,
        np.log(view.lengths) / _SIZE_STEP,
    ]
    return np.column_stack(steps)[:_MAX_INDEXED]


def _shape_signatures(fingerprints: Fingerprints) -> Floats:
    """Return the (heads, rays) shape of each outline, which does not depend on its position."""
    return np.log1p(fingerprints.radii[:, ::2])
