"""Find every oocyte in a picture, at whatever size: one network proposes circles, and another must agree."""

import numpy as np
from scipy.special import logit

from napari_gametes.learning.detector import Detections, detect
from napari_gametes.learning.weights import in_use
from napari_gametes.oocyte.segment.membrane import POLAR_RADII, Membrane, polar_view
from napari_gametes.oocyte.segment.trace import trace_membrane
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import length_of
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.pyramid import Pyramid

LOCATOR_JOB = "oocyte-locator"
SMALLEST_DIAMETER = 25
MIN_DIAMETER = 50  # pixels; smaller cells are found only with the `diameter` setting
_COARSEST_STRIDE = 8  # of the locator

# The locator was trained on cells 14 to 50 pixels across, so a picture is reduced to bring its cells there.
_BEST_SEEN_DIAMETER = 28  # pixels; near the geometric middle of that range
_FINEST_STEP = MIN_DIAMETER / 20  # shows the smallest cell 20 pixels across
_LEAST_SIDE = 16  # pixels; a picture that is reduced further cannot hold a cell

# The rest were set by hand. The real stills of docs/accuracy.md guided them.
_LEAST_SCORE = 0.25  # of the locator, for a circle to be traced
_SAME_CIRCLE = 0.5  # overlap of two boxes, as a share of their union
_LEAST_SIZE = 0.7  # of the diameter looked for
_ALREADY_FOUND_SIZE = 2.5  # a circle centred in a found cell is that cell, up to this diameter in its radii
_NEIGHBOUR_OFFSET = 0.3  # a neighbour's centre lies this many of the smaller cell's radii outside the larger cell

_MAX_TRACES = 4
_SETTLED = 0.06  # radii by which the last trace may move and resize the circle
_HOPELESS = 0.02  # confidence under which another trace is not worth its time

_LEAST_CONFIDENCE = 0.5
_MAX_CONFIDENCE = 0.999  # keeps the logit finite
_LIKELY = 4.4  # the sum of both networks' logits, for a shape that differs from the slide inside
_SURE = 8.5  # that sum for a shape that does not
_INSIDE = POLAR_RADII < 0.8  # rows of the polar view that are cytoplasm
_OUTSIDE = POLAR_RADII > 1.45  # rows that are mostly beyond the zona
_FINE_BLUR = 0.7  # pixels of the polar view; grain is what lies between the two blurs
_COARSE_BLUR = 2.0
_GRAINIER = 1.35  # times the grain outside
_OTHER_SHADE = 3.0  # difference between the grey levels inside and outside, in units of the grain


def find_membranes(pyramid: Pyramid, diameter: float | None, known: tuple[Membrane, ...] = ()) -> list[Membrane]:
    """Find the cells that both networks accept.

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
        The new cells, in the order of the locator's scores.
    """
    circles = _candidate_circles(pyramid, diameter)
    found: list[Membrane] = []
    for centre, size, locator_logit in zip(circles.centres, circles.sizes, circles.logits, strict=True):
        others = [*known, *found]
        if any(_is_same_cell(centre, size, other) for other in others):
            continue
        membrane = settled_membrane(pyramid, centre, size / 2)
        if _is_cell(pyramid, membrane, locator_logit) and not any(collide(membrane, other) for other in others):
            found.append(membrane)
    return found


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


def _candidate_circles(pyramid: Pyramid, diameter: float | None) -> Detections:
    """Run the locator at each scale, and keep the best of the circles that overlap."""
    if diameter is None:
        steps = _every_scale(pyramid.shape)
        diameter = MIN_DIAMETER
    else:
        steps = [diameter / _BEST_SEEN_DIAMETER]
    by_scale = [detect(in_use(LOCATOR_JOB), [pyramid], step, _LEAST_SCORE, _COARSEST_STRIDE) for step in steps]
    circles = Detections.joined(by_scale).distinct(_SAME_CIRCLE)
    return circles[circles.sizes > _LEAST_SIZE * diameter]


def proposals(pyramid: Pyramid, smallest: float, largest: float) -> Detections:
    steps = [smallest / 20]
    while min(pyramid.shape) / (2 * steps[-1]) >= _LEAST_SIDE:
        steps.append(2 * steps[-1])
    return Detections.joined(
        [detect(in_use(LOCATOR_JOB), [pyramid], step, 0.1, _COARSEST_STRIDE) for step in steps]
    ).distinct(_SAME_CIRCLE)


def _every_scale(shape: tuple[int, int]) -> list[float]:
    """List the factors by which to reduce a picture, each twice the one before."""
    steps = [_FINEST_STEP]
    while min(shape) / (2 * steps[-1]) >= _LEAST_SIDE:
        steps.append(2 * steps[-1])
    return steps


def _is_same_cell(centre: Floats, diameter: float, cell: Membrane) -> bool:
    """Tell whether a circle is a cell that was found before, or a part of it."""
    is_inside = length_of(centre - cell.centre) < cell.radius
    return bool(is_inside and diameter < _ALREADY_FOUND_SIZE * cell.radius)


def _is_cell(pyramid: Pyramid, membrane: Membrane, locator_logit: float) -> bool:
    """Weigh both networks' answers."""
    if membrane.confidence < _LEAST_CONFIDENCE:
        return False
    evidence = locator_logit + logit(min(membrane.confidence, _MAX_CONFIDENCE))
    if evidence > _SURE:
        return True
    # A loop of a sperm's tail has a cell's outline, but bare slide inside.
    return bool(evidence >= _LIKELY) and _differs_from_the_slide(pyramid, membrane)


def _differs_from_the_slide(pyramid: Pyramid, membrane: Membrane) -> bool:
    """Tell whether an outline's inside is grainier than its surroundings, or of another shade."""
    view = polar_view(pyramid, membrane.centre, membrane.radius)
    grain = np.abs(blur(view, _FINE_BLUR) - blur(view, _COARSE_BLUR))
    grain_inside = np.median(grain[_INSIDE])
    grain_outside = np.median(grain[_OUTSIDE])
    if grain_inside > _GRAINIER * grain_outside:
        return True
    shade_difference = abs(np.median(view[_INSIDE]) - np.median(view[_OUTSIDE]))
    return bool(shade_difference > _OTHER_SHADE * max(grain_inside, grain_outside))
