"""Find every oocyte in a picture, at whatever size."""

import numpy as np
from scipy.special import logit

from napari_gametes.learning.detector import Detections, detect
from napari_gametes.learning.weights import in_use
from napari_gametes.oocyte.segment.membrane import POLAR_RADII, Membrane, polar_view, trace_membrane
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.geometry import length_of
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.pyramid import Pyramid

MIN_DIAMETER = 50
_FINEST_STEP = MIN_DIAMETER / 20  # the locator sees cells 14 to 50 pixels across
_LEAST_SCORE = 0.25
_LIKELY, _SURE = 4.4, 8.5  # the sum of both networks' logits


def candidate_circles(pyramid: Pyramid, diameter: float | None) -> Detections:
    if diameter:
        steps = [diameter / 28]
    else:
        steps = [
            _FINEST_STEP * 2**level
            for level in range(12)
            if min(pyramid.shape) / (_FINEST_STEP * 2**level) >= 16 or not level
        ]
    found = Detections.joined(
        [detect(in_use("oocyte-locator"), pyramid, step, _LEAST_SCORE) for step in steps]
    ).distinct(0.5)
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
    for centre, size, located in zip(circles.centres, circles.sizes, circles.logits, strict=True):
        if any(length_of(centre - other.centre) < other.radius and size < 2.5 * other.radius for other in found):
            continue
        membrane = settled_membrane(pyramid, centre, size / 2)
        if _is_cell(pyramid, membrane, located) and not any(collide(membrane, other) for other in found):
            found.append(membrane)
    return found[len(known) :]


def _is_cell(pyramid: Pyramid, membrane: Membrane, located: float) -> bool:
    """A loop of a sperm's tail has a cell's outline, but bare slide inside.

    Such a shape needs both networks to be sure.
    """
    evidence = located + logit(min(membrane.confidence, 0.999))
    if membrane.confidence < 0.5 or evidence < _LIKELY:
        return False
    view = polar_view(pyramid, membrane.centre, membrane.radius)
    detail, zones = np.abs(blur(view, 0.7) - blur(view, 2)), (POLAR_RADII < 0.8, POLAR_RADII > 1.45)
    (inner, outer), (inner_grain, outer_grain) = (
        [np.median(values[zone]) for zone in zones] for values in (view, detail)
    )
    return bool(
        evidence > _SURE or inner_grain > 1.35 * outer_grain or abs(inner - outer) > 3 * max(inner_grain, outer_grain)
    )


def collide(first: Membrane, second: Membrane) -> bool:
    """Whether two outlines overlap by more than neighbouring cells can."""
    return bool(
        length_of(first.centre - second.centre)
        < np.maximum(first.radius, second.radius) + 0.3 * min(first.radius, second.radius)
    )
