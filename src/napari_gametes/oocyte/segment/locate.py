"""Find every oocyte in a picture, at whatever size: one network proposes circles, and two others must agree."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logit

from napari_gametes.learning.detector import Detections, detect
from napari_gametes.learning.weights import in_use
from napari_gametes.oocyte.segment.kind import NO_CELL, kind_of, kind_probabilities
from napari_gametes.oocyte.segment.membrane import Membrane
from napari_gametes.oocyte.segment.trace import trace_membrane
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import length_of
from napari_gametes.vision.pyramid import Pyramid

LOCATOR_JOB = "oocyte-locator"
MIN_DIAMETER = 25  # pixels; smaller cells are found only with the `diameter` setting
_COARSEST_STRIDE = 8  # of the locator

# The locator was trained on cells 14 to 50 pixels across, so a picture is reduced to bring its cells there.
_BEST_SEEN_DIAMETER = 28  # pixels; near the geometric middle of that range
_FINEST_STEP = MIN_DIAMETER / 20  # shows the smallest cell 20 pixels across
_LEAST_SIDE = 16  # pixels; a picture that is reduced further cannot hold a cell

# The rest were set by hand. The real stills of docs/accuracy.md guided them.
_LEAST_SCORE = 0.25  # of the locator, for a circle to be traced
_LEAST_FELLOW_SCORE = 0.02  # the same, beside small cells of its size
_SAME_CIRCLE = 0.5  # overlap of two boxes, as a share of their union
_LEAST_SIZE = 0.7  # of the diameter looked for
_LARGE_CELL = 70  # pixels across; beside such a cell, none is as small as those that only the finest step shows
_ALREADY_FOUND_SIZE = 2.5  # a circle centred in a found cell is that cell, up to this diameter in its radii
_NEIGHBOUR_OFFSET = 0.3  # a neighbour's centre lies this many of the smaller cell's radii outside the larger cell

_MAX_TRACES = 4
_SETTLED = 0.06  # radii by which the last trace may move and resize the circle
_HOPELESS = 0.02  # confidence under which another trace is not worth its time

_LEAST_CONFIDENCE = 0.3
_MAX_CONFIDENCE = 0.999  # keeps a logit finite
_LIKELY = 8.0  # the sum of the three networks' logits


def find_membranes(pyramid: Pyramid, diameter: float | None, known: tuple[Membrane, ...] = ()) -> list[Membrane]:
    """Find the cells that all three networks accept.

    Parameters
    ----------
    pyramid : Pyramid
        The picture.
    diameter : float or None
        The cells' usual diameter in pixels. None looks for every size from `MIN_DIAMETER` up.
    known : tuple of Membrane
        Cells that need not be found again.

    Returns
    -------
    list of Membrane
        The new cells, each with its `kind`.
    """
    if diameter is not None:
        return _cells_among(pyramid, _proposals(pyramid, [diameter / _BEST_SEEN_DIAMETER], diameter), known)
    finest, *coarser = every_step(pyramid.shape)
    found = _cells_among(pyramid, _proposals(pyramid, coarser, 2 * MIN_DIAMETER), known) if coarser else []
    if any(2 * cell.radius >= _LARGE_CELL for cell in (*known, *found)):
        return found  # the finest step would cost three times as much as all the others together
    found += _cells_among(pyramid, _proposals(pyramid, [finest], MIN_DIAMETER), (*known, *found))
    if found:
        usual_diameter = 2 * float(np.median([cell.radius for cell in found]))
        found += _cells_among(pyramid, _fellows(pyramid, usual_diameter), (*known, *found))
    return found


def every_step(shape: tuple[int, ...]) -> list[float]:
    """List the factors by which to reduce a picture, each twice the one before."""
    steps = [_FINEST_STEP]
    while min(shape) / (2 * steps[-1]) >= _LEAST_SIDE:
        steps.append(2 * steps[-1])
    return steps


def circles_at(pyramid: Pyramid, steps: Sequence[float], least_score: float) -> Detections:
    """Run the locator on a picture reduced by each of some steps, and keep the best of the circles that overlap."""
    by_scale = [detect(in_use(LOCATOR_JOB), [pyramid], step, least_score, _COARSEST_STRIDE) for step in steps]
    return Detections.joined(by_scale).distinct(_SAME_CIRCLE)


def settled_membrane(pyramid: Pyramid, centre: Floats, radius: float) -> Membrane:
    """Trace a cell, and again from the result for as long as that moves the circle.

    Parameters
    ----------
    pyramid : Pyramid
        The picture.
    centre : (2,) float array
        The first circle's centre, as (y, x).
    radius : float
        Its radius, in pixels.

    Returns
    -------
    Membrane
    """
    for _ in range(_MAX_TRACES):
        membrane = trace_membrane(pyramid, centre, radius)
        moved = length_of(membrane.centre - centre) + abs(membrane.radius - radius)
        if moved / radius < _SETTLED or membrane.confidence < _HOPELESS:
            break
        centre = membrane.centre
        radius = membrane.radius
    return membrane


def collide(first: Membrane, second: Membrane) -> bool:
    """Tell whether two outlines overlap by more than neighbouring cells can."""
    smaller, larger = sorted([first.radius, second.radius])
    return bool(length_of(first.centre - second.centre) < larger + _NEIGHBOUR_OFFSET * smaller)


def _proposals(pyramid: Pyramid, steps: list[float], diameter: float) -> Detections:
    """Give the likely circles of about this diameter or more."""
    circles = circles_at(pyramid, steps, _LEAST_SCORE)
    return circles[circles.sizes > _LEAST_SIZE * diameter]


def _fellows(pyramid: Pyramid, diameter: float) -> Detections:
    """Give even doubtful circles of the size of some small cells. Alone, such a plain disc could be any speck."""
    circles = circles_at(pyramid, [diameter / _BEST_SEEN_DIAMETER], _LEAST_FELLOW_SCORE)
    circles = circles[(circles.sizes > _LEAST_SIZE * diameter) & (circles.sizes < diameter / _LEAST_SIZE)]
    return replace(circles, logits=np.maximum(circles.logits, 0))


def _cells_among(pyramid: Pyramid, circles: Detections, known: tuple[Membrane, ...]) -> list[Membrane]:
    """Trace the circles in the order of their scores, and keep the new cells."""
    found: list[Membrane] = []
    for centre, size, locator_logit in zip(circles.centres, circles.sizes, circles.logits, strict=True):
        others = [*known, *found]
        if any(_is_same_cell(centre, size, other) for other in others):
            continue
        membrane = settled_membrane(pyramid, centre, size / 2)
        if membrane.confidence < _LEAST_CONFIDENCE or any(collide(membrane, other) for other in others):
            continue
        kinds = kind_probabilities(pyramid, membrane)
        confidences = np.clip([membrane.confidence, 1 - kinds[NO_CELL]], 1 - _MAX_CONFIDENCE, _MAX_CONFIDENCE)
        if confidences.min() > _LEAST_CONFIDENCE and locator_logit + logit(confidences).sum() > _LIKELY:
            found.append(replace(membrane, kind=kind_of(kinds)))
    return found


def _is_same_cell(centre: Floats, diameter: float, cell: Membrane) -> bool:
    """Tell whether a circle is a cell that was found before, or a part of it."""
    is_inside = length_of(centre - cell.centre) < cell.radius
    return bool(is_inside and diameter < _ALREADY_FOUND_SIZE * cell.radius)
