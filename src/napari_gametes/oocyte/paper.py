"""The polar body method of Chen, Sun and Zhao, step by step, with no network.

1. Find the cytoplasm's contour: `trace_membranes_as_published` (section 2.3).
2. Take the points where it turns sharply as candidates: `trace_silhouette`, `find_bumps_at_sharp_turns` (2.3).
3. Describe each candidate's patch by a weighted HOG, reduce it by PCA, and classify it by SVM: `Classifier` (2.2).
4. Binarise an accepted patch. The centre of that contour is the polar body: `outline_in_patch` (2.4).

`find_polar_bodies`, at the end, runs steps 2 to 4 on a cell. The default analysis is built from the same steps.
The sample library, which grows as cells are reviewed, is in `classify`.

The constants at the top are the paper's. It gives no other number, so those within each step were set by hand,
on simulated porcine cells for step 1.

References
----------
Chen, Sun and Zhao, "Oocytes Polar Body Detection for Automatic Enucleation", Micromachines 2016,
doi 10.3390/mi7020027.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import cv2
import numpy as np

from napari_gametes.learning.hog import Hog
from napari_gametes.learning.svm import Projection, Svm, fit_svm
from napari_gametes.oocyte.segment.membrane import Membrane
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
from napari_gametes.vision.geometry import length_of, resample, smooth_periodic, star_polygon, trace_outline
from napari_gametes.vision.pixels import blur, to_display
from napari_gametes.vision.pyramid import Pyramid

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


# Step 1: the contour of the cytoplasm. This step expects one dark cell.

_WORKING_SIDE = 256  # pixels; the image's shorter side is resized to this, and the lengths below refer to that scale
_DENOISING_BLUR = 1.5
_BACKGROUND_PERCENTILE = 60  # of the grey levels; anything brighter is treated as background
_MIN_RADIUS = 16
_MAX_REGION_FRACTION = 0.8  # of the image; a larger region is not a cell, but an image without contrast
_HOUGH_BLUR = 2.0
_HOUGH_CELL = 2  # pixels a side of the accumulator's cells
_HOUGH_EDGE = 60  # the minimum gradient for a pixel to vote
_HOUGH_VOTES = 15
_HOUGH_MIN_RADIUS = 0.9  # times the radius of the largest circle inside the region
_HOUGH_MAX_RADIUS = 1.25
_ROUNDING = 0.5  # in radii of the region; narrower protrusions are not cytoplasm
_MEMBRANE_BAND = 0.12  # radii on each side of the rounded region's border, in which an edge may be the membrane
_EDGE_PULL_RANGE = 25.0  # distance over which an edge's pull on the contour falls by a factor of e
_EDGE_PULL = 0.25  # its strength at the edge
_PULL_BLUR = 1.0
_CONTOUR_POINTS = 120
_MAX_START_RADIUS = 1.7  # times the Hough circle's
_CONTOUR_TENSION = 0.01
_CONTOUR_STIFFNESS = 3.0  # enough to pass under a polar body
_CONTOUR_DAMPING = 0.3
_CONTOUR_ITERATIONS = 150


def trace_membranes_as_published(pyramid: Pyramid) -> list[Membrane]:
    """Trace the cytoplasm of one dark cell. Return one membrane, or none if there is no round dark region."""
    step = min(pyramid.shape) / _WORKING_SIDE
    denoised = to_display(blur(pyramid.reduced(step), _DENOISING_BLUR))
    without_zona = _intensity_transform(denoised)
    region = _binarised_region(without_zona)
    circle = _hough_circle(region)
    if circle is None:
        return []
    outside = _radii_outside(region)
    # Only edges near the region's border count, so that no granule, zona or polar body draws the contour away.
    edges = _canny_edges(without_zona) & (np.abs(outside) < _MEMBRANE_BAND)
    contour = _active_contour(edges, start=_enclosing_circle(circle, region_mask=outside < 0))
    # The half pixels convert between pixel centres, which points refer to, and pixel corners, which scale.
    return [Membrane.from_outline((contour + 0.5) * step - 0.5)]


def _intensity_transform(image: Bytes) -> Bytes:
    """Clip the grey levels at that of the background, which hides the pale zona pellucida."""
    return np.minimum(image, np.percentile(image, _BACKGROUND_PERCENTILE)).astype(np.uint8)


def _binarised_region(image: Bytes) -> Bytes:
    """Binarise by Otsu's level, and keep the thickest dark region, with its holes filled, as 255."""
    _, dark = cv2.threshold(image, 0, 255, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    contours, _ = cv2.findContours(dark, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    region = np.zeros(image.shape, np.uint8)
    if contours:
        cv2.drawContours(region, [max(contours, key=_thickness)], 0, color=(255,), thickness=cv2.FILLED)
    return region


def _thickness(contour: Array) -> float:
    """Return a region's area divided by its perimeter, which favours a cell over a pipette's long wall."""
    return cv2.contourArea(contour) / (cv2.arcLength(contour, closed=True) + 1)


def _hough_circle(region: Bytes) -> Floats | None:
    """Return the y, x and radius of the circle with the most votes, or None if the region is not a cell."""
    inner_radius = float(_distance_to(np.pad(region, 1) == 0).max())
    if inner_radius < _MIN_RADIUS or np.mean(region > 0) > _MAX_REGION_FRACTION:
        return None
    circles = cv2.HoughCircles(
        blur(region, _HOUGH_BLUR),
        cv2.HOUGH_GRADIENT,
        dp=_HOUGH_CELL,
        minDist=_WORKING_SIDE,
        param1=_HOUGH_EDGE,
        param2=_HOUGH_VOTES,
        minRadius=int(inner_radius * _HOUGH_MIN_RADIUS),
        maxRadius=int(inner_radius * _HOUGH_MAX_RADIUS),
    )
    if circles is None:
        return None
    x, y, radius = circles[0, 0].tolist()
    return np.array([y, x, radius])


def _radii_outside(region: Bytes) -> Floats:
    """Return each pixel's distance outside the rounded region, in region radii. It is negative inside."""
    depth = _distance_to(region == 0)
    radius = depth.max()
    # Shrinking the region and growing it again removes protrusions.
    core = depth > _ROUNDING * radius
    return _distance_to(core) / radius - _ROUNDING


def _canny_edges(image: Bytes) -> Booleans:
    """Find edges by Canny's method, with Otsu's level and half of it as the two thresholds."""
    level = _otsu_level(image)
    return cv2.Canny(image, level / 2, level) > 0


def _enclosing_circle(circle: Floats, region_mask: Booleans) -> Floats:
    """Return (points, 2) y and x on a circle that encloses a region.

    A contour that starts inside an oval cell misses its far end.
    """
    centre = circle[:2]
    farthest = length_of(np.argwhere(region_mask) - centre).max()
    radius = min(farthest, _MAX_START_RADIUS * circle[2])
    return star_polygon(centre, np.full(_CONTOUR_POINTS, radius))


def _active_contour(edges: Booleans, start: Floats) -> Floats:
    """Let a stiff closed curve of (points, 2) y and x settle on the nearest edges."""
    from skimage.segmentation import active_contour  # slow to import, and the default analysis does without

    # The contour climbs this landscape, whose ridges are the edges.
    landscape = _EDGE_PULL * _EDGE_PULL_RANGE * np.exp(-_distance_to(edges) / _EDGE_PULL_RANGE)
    return active_contour(
        blur(landscape, _PULL_BLUR),
        start,
        alpha=_CONTOUR_TENSION,
        beta=_CONTOUR_STIFFNESS,
        gamma=_CONTOUR_DAMPING,
        w_line=1,
        w_edge=0,
        max_num_iter=_CONTOUR_ITERATIONS,
    )


def _distance_to(mask: Booleans) -> Floats:
    """Return each pixel's distance to the nearest one of a mask."""
    distances: Array = cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    return distances


def _otsu_level(image: Bytes) -> float:
    """Return the grey level that best splits an image in two."""
    level, _ = cv2.threshold(image, 0, 1, cv2.THRESH_OTSU)
    return level


# Step 2: candidates, by the cosine rule. Lengths are in pixels of the straightened ring.

_SILHOUETTE_POINTS = 360
_WRAP = 32  # columns repeated on each side, so that a body at 3 o'clock is not cut in two
_STRIP_BLUR = 0.8
_CYTOPLASM_ROWS = slice(0, MEMBRANE_ROW - 2)
_SPACE_ROWS = slice(MEMBRANE_ROW + 3, MEMBRANE_ROW + 16)  # the perivitelline space and the zona
_SPACE_QUANTILE = 0.6  # of their grey levels; above the median, since a body darkens some of them
_MIN_DARKNESS = 0.33  # fraction of the way from that level down to the cytoplasm's
_LARGEST_GAP = np.ones((3, 3), np.uint8)
_SMALLEST_BODY = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
_SILHOUETTE_SMOOTHING = 0.7
_BUMP_HALF_WIDTH = 20  # columns on each side of a sharp turn in which its bump lies
_MIN_BUMP = float(row_to_height(MEMBRANE_ROW + 2))  # radii
_SAME_CANDIDATE = 3  # columns; candidates no further apart than this are classified once


@dataclass(frozen=True)
class Silhouette:
    """The contour of the cytoplasm together with whatever dark body touches it.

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
    """Widen a cell's membrane to take in the dark bodies that touch it."""
    heights = _silhouette_heights(ring.strip)
    points = resample(ring.points(np.arange(COLUMNS), heights), _SILHOUETTE_POINTS)
    return Silhouette(heights, points)


def _silhouette_heights(strip: Floats) -> Floats:
    """Binarise the straightened ring, and measure how far out the cytoplasm's region reaches in each column."""
    smooth = blur(cv2.copyMakeBorder(strip, 0, 0, _WRAP, _WRAP, cv2.BORDER_WRAP), _STRIP_BLUR)
    light = _quantile(smooth[_SPACE_ROWS], _SPACE_QUANTILE)
    dark = smooth[_CYTOPLASM_ROWS].mean()
    if dark >= light:
        return np.zeros(COLUMNS)

    mask: Array = (smooth < light - _MIN_DARKNESS * (light - dark)).astype(np.uint8)
    mask[: MEMBRANE_ROW + 1] = 1
    mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, _LARGEST_GAP)
    mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, _SMALLEST_BODY)
    joined_mark = 2
    cv2.floodFill(mask, None, seedPoint=(0, 0), newVal=(joined_mark,))
    is_joined = mask[:, _WRAP:-_WRAP] == joined_mark

    rows_reached = ROWS - is_joined[::-1].argmax(axis=0)
    rows_above_median = np.maximum(rows_reached - _quantile(rows_reached, 0.5), 0)
    return smooth_periodic(rows_above_median / ROWS, _SILHOUETTE_SMOOTHING)


def _quantile(values: Array, fraction: float) -> Array:
    """Return the value below which this fraction of the values lie. `np.quantile` is much slower on a few thousand."""
    return np.sort(values, axis=None)[int(fraction * values.size)]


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

_SVM_PENALTY = 5.0
_SVM_GAMMA = 1.0  # of the RBF kernel, for features whose total variance is 1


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
    """

    hog: Hog
    projection: Projection
    svm: Svm

    @classmethod
    def from_patches(
        cls,
        patches: Bytes,
        is_positive: Booleans,
        sources: Array,
        weights: Floats,
        *,
        hog: Hog = HOG,
        pca_dimension: int = PCA_DIMENSION,
        penalty: float = _SVM_PENALTY,
        gamma: float = _SVM_GAMMA,
        extra_feature: Floats | None = None,
    ) -> tuple[Self, Floats]:
        """Train on a sample library: the paper's off-line part.

        Parameters
        ----------
        patches : (patches, 64, 64) uint8 array
        is_positive : (patches,) bool array
            Which patches show a polar body.
        sources : (patches,) text array
            The cell that each was cropped from. Cross-validation keeps a cell's patches together.
        weights : (patches,) float array
            The SVM's sample weights.
        hog : Hog
        pca_dimension : int
            0 keeps every HOG value.
        penalty, gamma : float
            The SVM's C, and its kernel's gamma.
        extra_feature : (patches,) float array, optional
            One more input for the SVM. The paper has none.

        Returns
        -------
        classifier : Classifier
        held_out_scores : (patches,) float array
            Each patch's score from an SVM that never saw its cell.
        """
        histograms = hog(patches)
        projection = Projection.from_pca(histograms, pca_dimension)
        svm, held_out = fit_svm(
            _with_extra(projection(histograms), extra_feature),
            is_positive.astype(int),
            sources,
            penalty=penalty,
            gamma=gamma,
            weights=weights,
            calibration_weights=np.ones(len(patches)),
        )
        return cls(hog, projection, svm), held_out[:, 1]

    def scores(self, patches: Bytes, extra_feature: Floats | None = None) -> Floats:
        """Return the (patches,) probabilities that (patches, 64, 64) uint8 patches have a polar body in their middle.

        The (patches,) `extra_feature` is for a classifier that was trained with one.
        """
        if len(patches) == 0:
            return np.zeros(0)
        histograms = self.hog(patches)
        features = _with_extra(self.projection(histograms), extra_feature)
        return self.svm.probabilities(features)[:, 1]


def _with_extra(features: Floats, extra_feature: Floats | None) -> Floats:
    """Add a column to (patches, features) values, if there is one."""
    if extra_feature is None:
        return features
    return np.column_stack([features, extra_feature])


# Step 4: the position, from the binarised patch.

BODY_VERTICES = 32
_MIDDLE_HALF_WIDTH = 8  # columns on each side of a patch's centre, where its body must show
_CONTRAST_BLUR = 1.5
_LAST_BODY_ROW = 36  # half a radius outside the membrane
_LAST_PEAK_ROW = 24  # a quarter of a radius outside it; some of a body must lie nearer
_MAX_LEVEL_FRACTION = 0.7  # of the peak contrast in those rows
_MAX_BODIES = 4  # of one cell
_SAME_BODY = 14  # columns; accepted candidates that lie closer are one body


@dataclass(frozen=True)
class Candidate:
    """A position on the ring that was classified.

    Attributes
    ----------
    score : float
        The probability that it is a polar body.
    outline : (32, 2) float32 array
        As (y, x). Its centre is the body's position.
    """

    score: float
    outline: Floats


def outline_in_patch(ring: Ring, column: float) -> Floats:
    """Return the (32, 2) outline, as (y, x) in the image, of the object in the middle of the patch at a column.

    The patch is binarised by how much it differs from the rest of the ring.
    """
    window = patch_window(column)
    median_profile = np.median(ring.strip, axis=1, keepdims=True)
    contrast = to_display(blur(np.abs(ring.strip[:, window % COLUMNS] - median_profile), _CONTRAST_BLUR))
    contrast[:MEMBRANE_ROW] = 0
    contrast[_LAST_BODY_ROW:] = 0
    # A pipette beyond the zona can stand out more than the body. It must neither be picked, nor set too high a level.
    beside_membrane = contrast.copy()
    beside_membrane[_LAST_PEAK_ROW:] = 0
    level = min(_otsu_level(contrast) + 1, _MAX_LEVEL_FRACTION * patch_middle(beside_membrane).max())
    return outline_middle_region(ring, window, contrast >= level, beside_membrane)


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
    rows, columns = trace_outline(regions == strongest_region, BODY_VERTICES).T
    return ring.points(window[0] + columns, row_to_height(rows)).astype(np.float32)


def select_candidates(
    columns: Floats, scores: Floats, min_score: float, outline_at: Callable[[float], Floats]
) -> list[Candidate]:
    """Outline the accepted candidates, one for each body.

    Parameters
    ----------
    columns, scores : (candidates,) float array
        Each candidate's ring column and its score.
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
    kept_columns: list[float] = []
    for index in np.argsort(-scores, kind="stable"):
        if kept and (scores[index] < min_score or len(kept) == _MAX_BODIES):
            break
        if (np.abs(columns_between(np.array(kept_columns), columns[index])) < _SAME_BODY).any():
            continue
        outline = outline_at(columns[index])
        centre = outline.mean(axis=0).tolist()
        if all(cv2.pointPolygonTest(other.outline, centre, measureDist=False) < 0 for other in kept):
            kept.append(Candidate(float(scores[index]), outline))
            kept_columns.append(columns[index])
    return kept


# Steps 2 to 4 together: the paper's on-line part.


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


def find_polar_bodies(
    ring: Ring, classifier: Classifier, interval: float, cosine_threshold: float, min_score: float
) -> SearchResult:
    """Predict where a cell's polar body may be, decide whether it is there, and find its position.

    `interval` is the distance from a contour point to its neighbours, in degrees. The paper's `cosine_threshold` is
    `COSINE_THRESHOLD`. A candidate that scores at least `min_score` is a polar body.
    """
    silhouette = trace_silhouette(ring)
    columns = drop_duplicate_columns(find_bumps_at_sharp_turns(ring, silhouette, interval, cosine_threshold))
    scores = classifier.scores(ring.patches(columns))
    candidates = select_candidates(columns, scores, min_score, partial(outline_in_patch, ring))
    return SearchResult(silhouette, candidates)
