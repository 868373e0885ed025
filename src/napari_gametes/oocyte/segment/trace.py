"""Trace the membrane in a polar view of the cell, with a network that separates cytoplasm from everything else."""

import cv2

from napari_gametes.learning.network import run_network
from napari_gametes.learning.weights import current_weights_name
from napari_gametes.oocyte.segment.membrane import POLAR_ANGLES, POLAR_RADII, Membrane, network_view, polar_view
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import circular_smoother, star_polygon
from napari_gametes.vision.pixels import logits_to_probabilities
from napari_gametes.vision.pyramid import Pyramid

MEMBRANE_JOB = "oocyte-membrane"
_STRIDE = 2  # the network's output has half the view's resolution
_WRAP = 16  # columns repeated on each side, so that the network sees no seam at 3 o'clock
_SMOOTHING = 1.0  # columns; set by hand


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
