"""Tell one whole oocyte from an embryo, a fragmented or cumulus-covered cell, and from things that are no cell."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from napari_gametes.core.cells import CLEAVED, CUMULUS, FRAGMENTED
from napari_gametes.learning.network import run_network
from napari_gametes.learning.weights import in_use
from napari_gametes.oocyte.segment.membrane import WHOLE, Membrane
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.pyramid import Pyramid

KIND_JOB = "oocyte-kind"

NO_CELL = "no cell"
KINDS = (NO_CELL, WHOLE, CLEAVED, FRAGMENTED, CUMULUS)
"""In the order of the network's outputs."""

# The network was trained on this view, so these change only with its weights.
VIEW_SIDE = 80  # pixels
_PIXELS_A_RADIUS = 25
_FROM_CENTRE = np.hypot(*(np.indices((VIEW_SIDE, VIEW_SIDE)) - (VIEW_SIDE - 1) / 2)) / _PIXELS_A_RADIUS
_IS_NEAR = _FROM_CENTRE < 1.2  # sets the contrast, so that a bright well further out does not drown the cell
_LEAST_CONTRAST_SHARE = 0.2  # of the whole view's
_TINY = 1e-12

# Set by hand.
_PLAIN = 0.98  # a probability
_ODDS_AGAINST_WHOLE = 1.0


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


def kind_probabilities(pyramid: Pyramid, membrane: Membrane) -> dict[str, float]:
    """Give the probability of each of the `KINDS`. Unless it is plain, the view is also turned and mirrored."""
    view = cell_view(pyramid, membrane.centre, membrane.radius)
    logits = run_network(in_use(KIND_JOB), view[None])
    if softmax(logits).max() < _PLAIN:
        others = np.array([view.T, view[::-1], view[::-1, ::-1]])
        logits = np.concatenate([logits, run_network(in_use(KIND_JOB), others)])
    return dict(zip(KINDS, softmax(logits.mean(axis=0)).tolist(), strict=True))


def kind_of(probabilities: dict[str, float]) -> str:
    """Choose the kind of something that is taken for a cell."""
    others = {kind: probabilities[kind] for kind in (CLEAVED, FRAGMENTED, CUMULUS)}
    if sum(others.values()) < _ODDS_AGAINST_WHOLE * probabilities[WHOLE]:
        return WHOLE
    return max(others, key=others.__getitem__)


def with_kind(pyramid: Pyramid, membrane: Membrane) -> Membrane:
    """Look at what a membrane holds."""
    return replace(membrane, kind=kind_of(kind_probabilities(pyramid, membrane)))
