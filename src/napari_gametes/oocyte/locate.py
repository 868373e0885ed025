"""Find every oocyte in a picture, at whatever size."""

import numpy as np

from napari_gametes.geometry import length_of
from napari_gametes.imaging import Array, Pyramid
from napari_gametes.learning.detector import Detections, detect
from napari_gametes.oocyte.membrane import Membrane, trace_membrane

MIN_DIAMETER = 50
_FINEST_STEP = MIN_DIAMETER / 20  # the locator sees cells 14 to 50 pixels across
_LEAST_SCORE = 0.15


def candidate_circles(pyramid: Pyramid, diameter: float | None) -> Detections:
    if diameter:
        steps = [diameter / 28]
    else:
        steps = [
            _FINEST_STEP * 2**level
            for level in range(12)
            if min(pyramid.shape) / (_FINEST_STEP * 2**level) >= 16 or not level
        ]
    found = Detections.joined([detect("oocyte-locator", pyramid, step, _LEAST_SCORE) for step in steps]).distinct(0.5)
    return found[found.sizes > 0.7 * (diameter or MIN_DIAMETER)]


def settled_membrane(pyramid: Pyramid, centre: Array, radius: float) -> Membrane:
    """Trace, and again from the result for as long as that moves the circle."""
    for _ in range(4):
        membrane = trace_membrane(pyramid, centre, radius)
        moved = (length_of(membrane.centre - centre) + abs(membrane.radius - radius)) / radius
        centre, radius = membrane.centre, membrane.radius
        if moved < 0.06 or membrane.confidence < 0.02:
            break
    return membrane


def find_membranes(pyramid: Pyramid, diameter: float | None, known: tuple[Membrane, ...] = ()) -> list[Membrane]:
    """The cells that both networks accept, other than those already `known`."""
    circles, found = candidate_circles(pyramid, diameter), list(known)
    for centre, size, score in zip(circles.centres, circles.sizes, circles.scores, strict=True):
        if any(length_of(centre - other.centre) < other.radius and size < 2.5 * other.radius for other in found):
            continue
        membrane = settled_membrane(pyramid, centre, size / 2)
        if (
            membrane.confidence * score > 0.45
            and membrane.confidence > 0.5
            and not any(collide(membrane, other) for other in found)
        ):
            found.append(membrane)
    return found[len(known) :]


def collide(first: Membrane, second: Membrane) -> bool:
    """Whether two outlines overlap by more than neighbouring cells can."""
    return bool(
        length_of(first.centre - second.centre)
        < np.maximum(first.radius, second.radius) + 0.3 * min(first.radius, second.radius)
    )
