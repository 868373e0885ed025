"""Find every oocyte in an image, at any size, with three networks.

The locator proposes circles. The membrane network traces each one in a polar view, and the kind network classifies the
traced object. All three must agree that it is a cell.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from scipy.special import logit, softmax

from napari_gametes.core.cells import BLASTOCYST, CLEAVED, CUMULUS, FRAGMENTED
from napari_gametes.learning.detector import Detections, detect
from napari_gametes.learning.network import run_network
from napari_gametes.learning.weights import current_weights_name
from napari_gametes.oocyte.segment.membrane import (
    POLAR_ANGLES,
    POLAR_RADII,
    WHOLE,
    Membrane,
    network_view,
    overlaps_any,
    polar_view,
)
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import circular_smoother, length_of, star_polygon
from napari_gametes.vision.pixels import logits_to_probabilities
from napari_gametes.vision.pyramid import Pyramid

LOCATOR_JOB = "oocyte-locator"
MEMBRANE_JOB = "oocyte-membrane"
KIND_JOB = "oocyte-kind"

NO_CELL = "no cell"
COMPLEX = "complex"
KINDS = (NO_CELL, WHOLE, CLEAVED, FRAGMENTED, CUMULUS, BLASTOCYST, COMPLEX)
"""The kinds of object, in the order of the kind network's outputs. A `COMPLEX` is traced around its cumulus."""

# The kind network was trained on this view, so these change only with its weights.
VIEW_SIDE = 80  # pixels
_PIXELS_PER_RADIUS = 25
_FROM_CENTRE = np.hypot(*(np.indices((VIEW_SIDE, VIEW_SIDE)) - (VIEW_SIDE - 1) / 2)) / _PIXELS_PER_RADIUS
_IS_NEAR = _FROM_CENTRE < 1.2  # sets the contrast, so that a bright well further out does not dominate it
_MIN_CONTRAST_FRACTION = 0.2  # of the whole view's contrast
_TINY = 1e-12

_CONFIDENT = 0.98  # the probability from which one view is enough; set by hand

_STRIDE = 2  # the membrane network's output has half the polar view's resolution
_WRAP = 16  # columns repeated on each side, so that the network sees no seam at 3 o'clock
_SMOOTHING = 1.0  # columns; set by hand

MIN_DIAMETER = 25  # pixels; smaller cells are found only with the `diameter` setting
_COARSEST_STRIDE = 8  # of the locator

# The locator was trained on cells 14 to 50 pixels across, so an image is reduced to bring its cells there.
_IDEAL_DIAMETER = 28  # pixels; near the geometric middle of that range
_FINEST_STEP = MIN_DIAMETER / 20  # reduces the smallest cell to 20 pixels across
_MIN_SIDE = 16  # pixels; an image that is reduced further cannot hold a cell

# The rest were set by hand. The real stills of docs/accuracy.md guided them.
_MIN_SCORE = 0.25  # of the locator, for a circle to be traced
_MIN_SIMILAR_SCORE = 0.02  # the same, for a circle as large as the small cells already found
_SAME_CIRCLE_IOU = 0.5  # intersection over union of two boxes
_MIN_SIZE = 0.7  # fraction of the diameter that is searched for
_LARGE_CELL = 70  # pixels across; an image with such a cell has none so small that it needs the finest step
_ALREADY_FOUND_SIZE = 2.5  # a circle centred in a found cell is that cell, up to this diameter in its radii

_MAX_TRACES = 4
_CONVERGED = 0.06  # tracing has converged once it moves and resizes the circle by less than this many radii
_MIN_RETRACE_CONFIDENCE = 0.02  # below this confidence, another trace is not worth its time

_MAYBE_COMPLEX = 0.05
_SIZES_IN_COMPLEX = (0.4, 0.6)  # of its radius, at which its oocyte is sought
_MAX_SIZE_IN_COMPLEX = 0.8

_MIN_CONFIDENCE = 0.3
_MAX_CONFIDENCE = 0.999  # keeps a logit finite
_MIN_LOGIT_SUM = 7.0  # the minimum sum of the three networks' logits


def cell_view(pyramid: Pyramid, centre: Floats, radius: float, turn: float = 0.0) -> Floats:
    """Crop a circle and its surroundings as a (VIEW_SIDE, VIEW_SIDE) image of standard scale and contrast.

    The `centre` is (y, x) and the `radius` in pixels. The view is rotated by `turn` radians.
    """
    cosine, sine = np.array([np.cos(turn), np.sin(turn)]) * radius / _PIXELS_PER_RADIUS
    rotation = np.array([[cosine, -sine], [sine, cosine]])
    corner = centre[::-1] - rotation @ np.full(2, (VIEW_SIDE - 1) / 2)
    (view,) = pyramid.warp(np.column_stack([rotation, corner])[None], (VIEW_SIDE, VIEW_SIDE))
    near = view[_IS_NEAR]
    contrast = max(near.std(), _MIN_CONTRAST_FRACTION * view.std()) + _TINY
    return np.asarray(np.arcsinh((view - near.mean()) / contrast), np.float32)


def kind_probabilities(pyramid: Pyramid, membrane: Membrane) -> dict[str, float]:
    """Return the probability of each of the `KINDS`. An uncertain view is also classified rotated and mirrored."""
    view = cell_view(pyramid, membrane.centre, membrane.radius)
    logits = run_network(current_weights_name(KIND_JOB), view[None])
    if softmax(logits).max() < _CONFIDENT:
        others = np.array([view.T, view[::-1], view[::-1, ::-1]])
        logits = np.concatenate([logits, run_network(current_weights_name(KIND_JOB), others)])
    return dict(zip(KINDS, softmax(logits.mean(axis=0)).tolist(), strict=True))


def choose_kind(probabilities: dict[str, float]) -> str:
    """Choose the kind of an object that has been accepted as a cell."""
    others = {kind: probabilities[kind] for kind in (CLEAVED, FRAGMENTED, CUMULUS, BLASTOCYST, COMPLEX)}
    if sum(others.values()) < probabilities[WHOLE]:
        return WHOLE
    return max(others, key=others.__getitem__)


def with_kind(pyramid: Pyramid, membrane: Membrane) -> Membrane:
    """Return the membrane with the `kind` that the network gives its contents."""
    return replace(membrane, kind=_classified(pyramid, membrane, kind_probabilities(pyramid, membrane)).kind)


def _classified(pyramid: Pyramid, membrane: Membrane, probabilities: dict[str, float]) -> Membrane:
    """Give a newly found cell its kind. For an outline around a cumulus, return the oocyte inside it, if that shows."""
    kind = choose_kind(probabilities)
    if probabilities[COMPLEX] > _MAYBE_COMPLEX:
        traced = [refine_membrane(pyramid, membrane.centre, membrane.radius * size) for size in _SIZES_IN_COMPLEX]
        for inner in sorted(traced, key=lambda each: -each.confidence):
            is_inner = inner.confidence > _MIN_CONFIDENCE and inner.radius < _MAX_SIZE_IN_COMPLEX * membrane.radius
            if is_inner and (kind == COMPLEX or kind_probabilities(pyramid, inner)[CUMULUS] > _CONFIDENT):
                return replace(inner, kind=CUMULUS)
    return replace(membrane, kind=CUMULUS if kind == COMPLEX else kind)


def trace_membrane(pyramid: Pyramid, centre: Floats, radius: float, weights_name: str = "") -> Membrane:
    """Trace the cell that lies roughly on a circle, with the network's confidence that it encloses cytoplasm.

    The `centre` is (y, x), and the `radius` is in pixels. Without a `weights_name`, the current network is used.
    """
    view = network_view(polar_view(pyramid, centre, radius))
    wrapped = cv2.copyMakeBorder(view, 0, 0, _WRAP, _WRAP, cv2.BORDER_WRAP)
    inside_logits, cell_logits = run_network(weights_name or current_weights_name(MEMBRANE_JOB), wrapped[None])[0]

    # The rows that are inside add up to the membrane's distance, to a fraction of a row.
    rows_inside = _polar_probabilities(inside_logits).sum(axis=0)
    row_height = POLAR_RADII[1] - POLAR_RADII[0]
    radii = POLAR_RADII[0] + (rows_inside - 0.5) * row_height
    radii = radii @ circular_smoother(POLAR_ANGLES, _SMOOTHING)

    confidence = cv2.mean(_polar_probabilities(cell_logits))[0]
    return Membrane.from_outline(star_polygon(centre, radii * radius), confidence)


def _polar_probabilities(logits: Floats) -> Floats:
    """Convert one output of the network to probabilities on the polar view's grid."""
    enlarged = cv2.resize(logits, None, fx=_STRIDE, fy=_STRIDE)
    return logits_to_probabilities(enlarged[:, _WRAP:-_WRAP])


def find_membranes(pyramid: Pyramid, diameter: float | None, known: tuple[Membrane, ...] = ()) -> list[Membrane]:
    """Find the cells that all three networks accept, apart from those already `known`. Each gets its `kind`.

    `diameter` is the cells' typical diameter in pixels. With None, every size from `MIN_DIAMETER` up is searched.
    """
    if diameter is not None:
        return _accept_cells(pyramid, _proposals(pyramid, [diameter / _IDEAL_DIAMETER], diameter), known)
    finest, *coarser = reduction_steps(pyramid.shape)
    found = _accept_cells(pyramid, _proposals(pyramid, coarser, 2 * MIN_DIAMETER), known) if coarser else []
    if any(2 * cell.radius >= _LARGE_CELL for cell in (*known, *found)):
        return found  # the finest step would cost three times as much as all the others together
    found += _accept_cells(pyramid, _proposals(pyramid, [finest], MIN_DIAMETER), (*known, *found))
    if found:
        median_diameter = 2 * float(np.median([cell.radius for cell in found]))
        found += _accept_cells(pyramid, _similar_proposals(pyramid, median_diameter), (*known, *found))
    return found


def reduction_steps(shape: tuple[int, ...]) -> list[float]:
    """List the factors by which to reduce an image, each twice the one before."""
    steps = [_FINEST_STEP]
    while min(shape) / (2 * steps[-1]) >= _MIN_SIDE:
        steps.append(2 * steps[-1])
    return steps


def detect_circles(pyramid: Pyramid, steps: Sequence[float], min_score: float) -> Detections:
    """Run the locator on an image reduced by each of some steps, and keep the best of the circles that overlap."""
    by_scale = [
        detect(current_weights_name(LOCATOR_JOB), [pyramid], step, min_score, _COARSEST_STRIDE) for step in steps
    ]
    return Detections.joined(by_scale).suppress_overlaps(_SAME_CIRCLE_IOU)


def refine_membrane(pyramid: Pyramid, centre: Floats, radius: float) -> Membrane:
    """Trace the cell near a circle, and trace it again from the result until the circle stops moving.

    The `centre` is (y, x), and the `radius` is in pixels.
    """
    for _ in range(_MAX_TRACES):
        membrane = trace_membrane(pyramid, centre, radius)
        moved = length_of(membrane.centre - centre) + abs(membrane.radius - radius)
        if moved / radius < _CONVERGED or membrane.confidence < _MIN_RETRACE_CONFIDENCE:
            break
        centre = membrane.centre
        radius = membrane.radius
    return membrane


def _proposals(pyramid: Pyramid, steps: list[float], diameter: float) -> Detections:
    """Return the locator's likely circles of about this diameter or more."""
    circles = detect_circles(pyramid, steps, _MIN_SCORE)
    return circles[circles.sizes > _MIN_SIZE * diameter]


def _similar_proposals(pyramid: Pyramid, diameter: float) -> Detections:
    """Return even low-scoring circles of the size of the small cells found. Alone, such a disc could be any speck."""
    circles = detect_circles(pyramid, [diameter / _IDEAL_DIAMETER], _MIN_SIMILAR_SCORE)
    circles = circles[(circles.sizes > _MIN_SIZE * diameter) & (circles.sizes < diameter / _MIN_SIZE)]
    return replace(circles, logits=np.maximum(circles.logits, 0))


def _accept_cells(pyramid: Pyramid, circles: Detections, known: tuple[Membrane, ...]) -> list[Membrane]:
    """Trace the circles in the order of their scores, and keep the new cells."""
    found: list[Membrane] = []
    for centre, size, locator_logit in zip(circles.centres, circles.sizes, circles.logits, strict=True):
        others = [*known, *found]
        if any(_is_already_found(centre, size, other) for other in others):
            continue
        membrane = refine_membrane(pyramid, centre, size / 2)
        if membrane.confidence < _MIN_CONFIDENCE or overlaps_any(membrane, others):
            continue
        kinds = kind_probabilities(pyramid, membrane)
        confidences = np.clip([membrane.confidence, 1 - kinds[NO_CELL]], 1 - _MAX_CONFIDENCE, _MAX_CONFIDENCE)
        if confidences.min() > _MIN_CONFIDENCE and locator_logit + logit(confidences).sum() > _MIN_LOGIT_SUM:
            found.append(_classified(pyramid, membrane, kinds))
    return found


def _is_already_found(centre: Floats, diameter: float, cell: Membrane) -> bool:
    """Return whether a circle is a cell that was found before, or a part of it."""
    is_inside = length_of(centre - cell.centre) < cell.radius
    return bool(is_inside and diameter < _ALREADY_FOUND_SIZE * cell.radius)
