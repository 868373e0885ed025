"""The polar body method of Chen, Sun and Zhao, step by step, with no network.

1. Find the cytoplasm's contour: `trace_membranes_as_published`, in `segment.contour` (section 2.3).
2. Take the points where it turns sharply as candidates: `trace_silhouette`, `find_bumps_at_sharp_turns` (2.3).
3. Describe each candidate's patch by a weighted HOG, reduce it by PCA, and classify it by SVM: `Classifier` (2.2).
4. Binarise an accepted patch. The centre of that contour is the polar body: `outline_in_patch` (2.4).

`find_polar_bodies`, at the end, runs steps 2 to 4 on a cell. The default analysis is built from the same steps.
The sample library, which grows as cells are reviewed, is in `classify`.

The constants at the top are the paper's. It gives no other number, so those within each step were set by hand.

References
----------
Chen, Sun and Zhao, "Oocytes Polar Body Detection for Automatic Enucleation", Micromachines 2016,
doi 10.3390/mi7020027.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, Protocol

import cv2
import numpy as np
from scipy.special import expit, logit

from napari_gametes.learning.hog import Hog
from napari_gametes.learning.svm import Projection, Svm
from napari_gametes.oocyte.segment.ring import (
    COLUMNS,
    MEMBRANE_ROW,
    PATCH_COLUMNS,
    ROWS,
    Ring,
    columns_between,
    row_to_height,
)
from napari_gametes.vision.arrays import Array, Booleans, Bytes, Floats, Integers
from napari_gametes.vision.geometry import length_of, resample, smooth_periodic, trace_outline
from napari_gametes.vision.pixels import quantile, to_display

COSINE_THRESHOLD = 0.707  # section 3.4; a turn of 45°
HOG = Hog(
    window=64,  # section 3.1: the patch's side in pixels
    block=24,  # section 3.2, table 1
    cell=8,  # table 2: nine cells a block
    step=10,  # table 3: 5 x 5 blocks
    bins=9,  # follows from the 2025 values of section 3.2
    centre_weight=3.0,  # section 2.2.1: of the central 3 x 3 blocks
)
PCA_DIMENSION = 30  # section 3.3, table 4
LIBRARY_POSITIVES = 1200  # section 3.1: the patches that the sample library starts with
LIBRARY_NEGATIVES = 2000


# Step 2: candidates, by the cosine rule. Lengths are in pixels of the straightened ring.

_SILHOUETTE_POINTS = 360
_WRAP = 32  # columns repeated on each side, so that a body at 3 o'clock is not cut in two
_SPACE_ROWS = slice(MEMBRANE_ROW - 6, MEMBRANE_ROW + 16)  # the membrane, the perivitelline space and the zona
_MIN_CONTRAST = 2.5  # times the median in those rows
_LAST_BODY_ROW = 40  # 0.57 radii outside the membrane
_LARGEST_GAP = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (3, 3))
_SMALLEST_BODY = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
_SILHOUETTE_SMOOTHING = 0.7
_BUMP_HALF_WIDTH = 20  # columns on each side of a sharp turn in which its bump lies
_MIN_BUMP = float(row_to_height(MEMBRANE_ROW + 2))  # radii
_SAME_CANDIDATE = 3  # columns; candidates no further apart than this are classified once


@dataclass(frozen=True)
class Silhouette:
    """The contour of the cytoplasm together with whatever body touches it.

    The paper has one contour for both. Here the membrane is measured too, so it is a second contour without the body.

    Attributes
    ----------
    heights : (COLUMNS,) float array
        The distance outside the membrane, in radii.
    points : (360, 2) float array
        Evenly spaced, as (y, x).
    """

    heights: Floats
    points: Floats


def trace_silhouette(ring: Ring) -> Silhouette:
    """Widen a cell's membrane to take in the bodies that touch it, whether dark, pale or in relief."""
    heights = _silhouette_heights(ring.contrast)
    points = resample(ring.points(np.arange(COLUMNS), heights), _SILHOUETTE_POINTS)
    return Silhouette(heights, points)


def _silhouette_heights(contrast: Floats) -> Floats:
    """Binarise the straightened ring, and measure how far out the cytoplasm's region reaches in each column."""
    is_different = contrast > _MIN_CONTRAST * quantile(contrast[_SPACE_ROWS])
    mask: Array = cv2.copyMakeBorder(is_different.astype(np.uint8), 0, 0, _WRAP, _WRAP, cv2.BORDER_WRAP)
    mask[: MEMBRANE_ROW + 1] = 1
    mask[_LAST_BODY_ROW:] = 0
    mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, _LARGEST_GAP)
    mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, _SMALLEST_BODY)
    joined_mark = 2
    cv2.floodFill(mask, None, seedPoint=(0, 0), newVal=(joined_mark,))
    is_joined = mask[:, _WRAP:-_WRAP] == joined_mark

    rows_reached = ROWS - is_joined[::-1].argmax(axis=0)
    rows_above_median = np.maximum(rows_reached - quantile(rows_reached), 0)
    return smooth_periodic(rows_above_median / ROWS, _SILHOUETTE_SMOOTHING)


def turn_cosines(contour: Floats, interval: float) -> Floats:
    """Return, at each point of a contour, the cosine of the turn between the chords to its two neighbours.

    Parameters
    ----------
    contour : (points, 2) float array
        Closed, and evenly spaced.
    interval : float
        How far away each neighbour is, in degrees of the whole contour. The paper does not give it.

    Returns
    -------
    (points,) float array
        1 on a straight stretch, and 0.707 at a turn of 45°.
    """
    points_apart = max(1, round(interval / 360 * len(contour)))
    indices = np.arange(len(contour))
    arriving = contour - contour.take(indices - points_apart, axis=0, mode="wrap")
    leaving = contour.take(indices + points_apart, axis=0, mode="wrap") - contour
    lengths = length_of(arriving) * length_of(leaving)
    return np.vecdot(arriving, leaving) / np.maximum(lengths, 1e-12)


def runs_below(values: Array, threshold: float) -> list[Integers]:
    """Return the indices, in contour order, of each run of a closed contour's (points,) values under a threshold."""
    is_under = values < threshold
    if not is_under.any():
        return []
    # Start at a point that is in no run, so that the contour's own start does not cut one in two.
    indices = np.roll(np.arange(len(values)), -int(is_under.argmin()))
    changes = np.flatnonzero(np.diff(is_under[indices])) + 1
    return [run for run in np.split(indices, changes) if is_under[run[0]]]


def sharp_stretches(contour: Floats, cosines: Floats, threshold: float) -> list[Floats]:
    """Return each piece of a (points, 2) contour whose cosines are under the threshold, and a point on each side."""
    return [contour[np.array([run[0] - 1, *run, run[-1] + 1]) % len(contour)] for run in runs_below(cosines, threshold)]


def find_bumps_at_sharp_turns(ring: Ring, silhouette: Silhouette, interval: float, threshold: float) -> Floats:
    """Apply the cosine rule, and return the (candidates,) ring column of each bump's middle.

    A turn is sharp where its cosine is under the `threshold`; `interval` is as for `turn_cosines`. A bump turns most
    at its two feet, so each sharp stretch proposes the bump beside it. Columns run clockwise from 3 o'clock.
    """
    columns = set()
    for run in runs_below(turn_cosines(silhouette.points, interval), threshold):
        foot, _ = ring.position_of(silhouette.points[run[len(run) // 2]])
        near = np.arange(foot - _BUMP_HALF_WIDTH, foot + _BUMP_HALF_WIDTH + 1)
        heights = silhouette.heights[near % COLUMNS]
        if heights.max() > _MIN_BUMP:
            middle = float(np.average(near, weights=np.square(heights)))
            # On a coarse grid, both feet mostly give the same column.
            columns.add(round(middle / _SAME_CANDIDATE) * _SAME_CANDIDATE % COLUMNS)
    return np.array(sorted(columns), float)


def drop_duplicate_columns(columns: Floats, after: Floats | None = None) -> Floats:
    """Drop each of the (candidates,) ring columns that duplicates an earlier one.

    The columns in `after` come first in the result, and are all kept.
    """
    kept = [] if after is None else after.tolist()
    for column in columns:
        if (np.abs(columns_between(np.array(kept), column)) > _SAME_CANDIDATE).all():
            kept.append(column)
    return np.array(kept, float)


# Step 3: the weighted HOG of each candidate's patch, PCA, and the SVM.

SVM_PENALTY = 1.0
SVM_GAMMA = 1.0  # of the RBF kernel, for features whose total variance is 1


@dataclass(frozen=True)
class Classifier:
    """Classifies whether a patch has a polar body in its middle.

    Attributes
    ----------
    hog : Hog
        Describes a patch.
    projection : Projection
        Reduces that description by PCA.
    svm : Svm
        Classifies the result.
    neighbours : int
        The places on each side whose scores are averaged with a place's own. Its threshold suits this number.
    """

    hog: Hog
    projection: Projection
    svm: Svm
    neighbours: int = 1

    def scores(self, patches: Bytes, extra_feature: Floats | None = None) -> Floats:
        """Return the (patches,) probabilities that (patches, 64, 64) uint8 patches have a polar body in their middle.

        The (patches,) `extra_feature` is for a classifier that was trained with one.
        """
        if len(patches) == 0:
            return np.zeros(0)
        return self.svm.probabilities(svm_inputs(self.projection, self.hog(patches), extra_feature))[:, 1]


def svm_inputs(projection: Projection, histograms: Floats, extra_feature: Floats | None) -> Floats:
    """Reduce (patches, values) HOG descriptors by PCA, and append a (patches,) extra feature. The paper has none."""
    features = projection(histograms)
    return features if extra_feature is None else np.column_stack([features, extra_feature])


# Step 4: the position, from the binarised patch.

BODY_VERTICES = 32
_MIDDLE_HALF_WIDTH = 8  # columns on each side of a patch's centre, where its body must show
_MARGIN = 8  # columns at each side of a patch, which its body does not reach
_USUAL_ROW = 19  # of a body's centre: 0.15 radii outside the membrane
_USUAL_SPREAD = (10, 9)  # rows and columns by which a body's most distinct part lies off that centre
_MAX_LEVEL_FRACTION = 0.7  # of the contrast at that part
_MAX_BODIES = 4  # of one cell
_SAME_BODY = 14  # columns; accepted candidates that lie closer are one body

_IS_USUAL_PLACE = np.exp(
    -0.5 * np.square((np.arange(ROWS)[:, None] - _USUAL_ROW) / _USUAL_SPREAD[0])
    - 0.5 * np.square((np.arange(PATCH_COLUMNS) - (PATCH_COLUMNS - 1) / 2) / _USUAL_SPREAD[1])
)

CURVATURE = "curvature"
RING = "ring"
"""The two sources of candidates: the cosine rule, and the search all round the contour."""


@dataclass(frozen=True)
class Candidate:
    """A position on the ring that was classified.

    Attributes
    ----------
    score : float
        The probability that it is a polar body.
    outline : (32, 2) float32 array
        As (y, x). Its centre is the body's position.
    found_by : str
        `CURVATURE` or `RING`.
    column : float
        Of the ring, in the middle of its patch.
    """

    score: float
    outline: Floats
    found_by: str
    column: float


def outline_in_patch(ring: Ring, column: float) -> Floats:
    """Return the (32, 2) outline, as (y, x) in the image, of the object in the middle of the patch at a column."""
    return _outline_of(ring, patch_window(column), binarise_patch(ring, column))


def binarise_patch(ring: Ring, column: float) -> Booleans:
    """Return the (ROWS, PATCH_COLUMNS) mask of the object in the middle of the patch at a column.

    The patch is binarised by how much it differs from the ring beside it. In relief contrast only a crescent of the
    body differs, so the mask is the convex hull.
    """
    contrast = to_display(ring.contrast[:, patch_window(column) % COLUMNS])
    contrast[:MEMBRANE_ROW] = 0
    contrast[_LAST_BODY_ROW:] = 0
    # A pipette beyond the zona can stand out more than the body. It must neither be picked, nor set too high a level.
    peak = (contrast * _IS_USUAL_PLACE).argmax()
    otsu_level, _ = cv2.threshold(contrast, 0, 1, cv2.THRESH_OTSU)
    mask = contrast >= min(otsu_level + 1, _MAX_LEVEL_FRACTION * contrast.flat[peak])
    _, regions = cv2.connectedComponents(mask.astype(np.uint8))
    body = (regions == regions.flat[peak]).astype(np.uint8)
    if body[:, _MARGIN:-_MARGIN].any():
        body[:, :_MARGIN] = body[:, -_MARGIN:] = 0
    cv2.fillConvexPoly(body, cv2.convexHull(cv2.findNonZero(body)), (1,))
    return body > 0


def _outline_of(ring: Ring, window: Integers, body: Booleans) -> Floats:
    """Return the (32, 2) outline in the image of a (ROWS, PATCH_COLUMNS) mask of a patch."""
    rows, columns = trace_outline(body, BODY_VERTICES).T
    return ring.points(window[0] + columns, row_to_height(rows)).astype(np.float32)


def patch_window(column: float) -> Integers:
    """List the (PATCH_COLUMNS,) ring columns of the patch around one. They start at an even one, and do not wrap."""
    first = round(column / 2) * 2 - PATCH_COLUMNS // 2
    return np.arange(first, first + PATCH_COLUMNS)


def patch_middle(patch: Array) -> Array:
    """Return the (ROWS, 16) middle of a (ROWS, PATCH_COLUMNS) piece of the ring."""
    centre = PATCH_COLUMNS // 2
    return patch[:, centre - _MIDDLE_HALF_WIDTH : centre + _MIDDLE_HALF_WIDTH]


def outline_middle_region(ring: Ring, window: Integers, mask: Booleans, evidence: Array) -> Floats:
    """Outline the connected region of a binarised patch that has the strongest evidence in the patch's middle.

    Parameters
    ----------
    ring : Ring
        The cell's surroundings.
    window : (PATCH_COLUMNS,) int array
        From `patch_window`.
    mask : (ROWS, PATCH_COLUMNS) bool array
        The binarised patch.
    evidence : (ROWS, PATCH_COLUMNS) array
        How body-like each pixel is.

    Returns
    -------
    (32, 2) float32 array
        As (y, x) in the image.
    """
    _, regions = cv2.connectedComponents(mask.astype(np.uint8))
    strongest_region = patch_middle(regions).flat[patch_middle(evidence).argmax()]
    return _outline_of(ring, window, regions == strongest_region)


def is_same_body(columns: Floats, column: float) -> bool:
    """Test whether a candidate lies so close to any of those at some (candidates,) columns that it is the same."""
    return bool((np.abs(columns_between(columns, column)) < _SAME_BODY).any())


def select_candidates(
    columns: Floats, scores: Floats, found_by: Sequence[str], min_score: float, outline_at: Callable[[float], Floats]
) -> list[Candidate]:
    """Outline the accepted candidates, one for each body.

    Parameters
    ----------
    columns, scores : (candidates,) float array
        Each candidate's ring column and its score.
    found_by : sequence of str
        The search that proposed each.
    min_score : float
        The minimum score of an accepted candidate.
    outline_at : callable
        Returns the (vertices, 2) outline of the body at a column.

    Returns
    -------
    list of Candidate
        Best first. If none is accepted, the best rejected one, so that the user can review it.
    """
    kept: list[Candidate] = []
    for index in np.argsort(-scores, kind="stable"):
        if kept and (scores[index] < min_score or len(kept) == _MAX_BODIES):
            break
        if is_same_body(np.array([each.column for each in kept]), columns[index]):
            continue
        outline = outline_at(columns[index])
        centre = outline.mean(axis=0).tolist()
        if all(cv2.pointPolygonTest(other.outline, centre, measureDist=False) < 0 for other in kept):
            kept.append(Candidate(float(scores[index]), outline, found_by[index], float(columns[index])))
    return kept


# Steps 2 to 4 together: the paper's on-line part.

PLACE_COLUMNS = np.arange(0.0, COLUMNS, 4)
"""The ring columns of all the places along the contour at which a patch can be classified: one every 5°."""

_MAX_ODDS = 1e9


@dataclass(frozen=True)
class SearchResult:
    """The outcome of the search around one cell.

    Attributes
    ----------
    silhouette : Silhouette
        The contour to which the cosine rule was applied.
    candidates : list of Candidate
        From `select_candidates`. Empty if no position was proposed.
    """

    silhouette: Silhouette
    candidates: list[Candidate]


class SearchSettings(Protocol):
    """The settings of the search, which `OocyteSettings` describes."""

    search: Literal["auto", "curvature", "ring"]
    neighbour_interval: float
    cosine_threshold: float
    min_score: float

    @property
    def least_kept_score(self) -> float:
        """The score from which a candidate is kept, whether or not it is accepted."""


def find_polar_bodies(ring: Ring, classifier: Classifier, settings: SearchSettings) -> SearchResult:
    """Predict where a cell's polar body may be, decide whether it is there, and find its position.

    In the paper the cosine rule is there to save time. So its candidates are classified first, and if none of them is
    accepted, all places along the contour are. The `search` setting can select either step alone.
    """
    silhouette = trace_silhouette(ring)
    places = np.zeros(0, int)
    scores: Floats = np.zeros(0)
    found_by = CURVATURE
    if settings.search != RING:
        bumps = find_bumps_at_sharp_turns(ring, silhouette, settings.neighbour_interval, settings.cosine_threshold)
        # The middle of a bump is only roughly that of its body, so each candidate moves to the best place beside it.
        near = _with_neighbours(np.rint(bumps / PLACE_COLUMNS[1]).astype(int), 1)
        near_scores = score_places(ring, classifier, near)
        places = near[np.arange(len(near)), near_scores.argmax(axis=1)]
        scores = near_scores.max(axis=1)
    if settings.search != CURVATURE and not (scores >= settings.min_score).any():
        scores = score_places(ring, classifier, np.arange(len(PLACE_COLUMNS)))
        places = np.flatnonzero((scores >= np.roll(scores, 1)) & (scores >= np.roll(scores, -1)))
        scores = scores[places]
        found_by = RING
    outline_at = partial(outline_in_patch, ring)
    sources = [found_by] * len(places)
    candidates = select_candidates(PLACE_COLUMNS[places], scores, sources, settings.least_kept_score, outline_at)
    return SearchResult(silhouette, candidates)


def score_places(ring: Ring, classifier: Classifier, places: Integers) -> Floats:
    """Return the probability of a polar body at an array of indices into `PLACE_COLUMNS`, in the same shape.

    The log odds are averaged over each place and its neighbours, because one patch's score is noisy.
    """
    neighbourhoods = _with_neighbours(places, classifier.neighbours)
    distinct, rows = np.unique(neighbourhoods, return_inverse=True)
    scores = classifier.scores(ring.patches(PLACE_COLUMNS[distinct]))
    log_odds = logit(scores.clip(1 / _MAX_ODDS, 1 - 1 / _MAX_ODDS))
    return np.asarray(expit(log_odds[rows].mean(axis=-1)))


def _with_neighbours(places: Integers, count: int) -> Integers:
    """Add an axis with each place and `count` neighbours on each side."""
    return (places[..., None] + np.arange(-count, count + 1)) % len(PLACE_COLUMNS)
