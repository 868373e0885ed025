"""Tell one whole oocyte from an embryo, a fragmented or cumulus-covered cell, and from things that are no cell."""

import numpy as np
from scipy.special import softmax

from napari_gametes.learning.network import run_network
from napari_gametes.learning.weights import in_use
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.pyramid import Pyramid

KIND_JOB = "oocyte-kind"

NO_CELL = "no cell"
WHOLE = "whole"
CLEAVED = "cleaved"
FRAGMENTED = "fragmented"
IN_CUMULUS = "cumulus"
KINDS = (NO_CELL, WHOLE, CLEAVED, FRAGMENTED, IN_CUMULUS)
"""In the order of the network's outputs."""

# The network was trained on this view, so these change only with its weights.
VIEW_SIDE = 80  # pixels
_PIXELS_A_RADIUS = 25
_FROM_CENTRE = np.hypot(*(np.indices((VIEW_SIDE, VIEW_SIDE)) - (VIEW_SIDE - 1) / 2)) / _PIXELS_A_RADIUS
_IS_NEAR = _FROM_CENTRE < 1.2  # sets the contrast, so that a bright well further out does not drown the cell
_LEAST_CONTRAST_SHARE = 0.2  # of the whole view's
_TINY = 1e-12


def cell_view(pyramid: Pyramid, centre: Floats, radius: float, turn: float = 0.0) -> Floats:
    """Cut out a circle and its surroundings, at one size and contrast.

    Parameters
    ----------
    pyramid : Pyramid
        The picture.
    centre : (2,) float array
        As (y, x).
    radius : float
        In pixels.
    turn : float
        In radians.

    Returns
    -------
    (VIEW_SIDE, VIEW_SIDE) float array
    """
    cosine, sine = np.array([np.cos(turn), np.sin(turn)]) * radius / _PIXELS_A_RADIUS
    rotation = np.array([[cosine, -sine], [sine, cosine]])
    corner = centre[::-1] - rotation @ np.full(2, (VIEW_SIDE - 1) / 2)
    (view,) = pyramid.warp(np.column_stack([rotation, corner])[None], (VIEW_SIDE, VIEW_SIDE))
    near = view[_IS_NEAR]
    contrast = max(near.std(), _LEAST_CONTRAST_SHARE * view.std()) + _TINY
    return np.asarray(np.arcsinh((view - near.mean()) / contrast), np.float32)


def kind_probabilities(pyramid: Pyramid, centre: Floats, radius: float) -> dict[str, float]:
    """Give the probability of each of the `KINDS`. The arguments are as for `cell_view`."""
    (logits,) = run_network(in_use(KIND_JOB), cell_view(pyramid, centre, radius)[None])
    return dict(zip(KINDS, softmax(logits).tolist(), strict=True))
