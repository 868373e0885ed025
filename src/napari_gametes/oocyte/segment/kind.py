"""Classify a traced object as one whole oocyte, an embryo, a fragmented or cumulus-covered cell, or no cell."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from napari_gametes.core.cells import CLEAVED, CUMULUS, FRAGMENTED
from napari_gametes.learning.network import run_network
from napari_gametes.learning.weights import current_weights_name
from napari_gametes.oocyte.segment.membrane import WHOLE, Membrane
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.pyramid import Pyramid

KIND_JOB = "oocyte-kind"

NO_CELL = "no cell"
KINDS = (NO_CELL, WHOLE, CLEAVED, FRAGMENTED, CUMULUS)
"""In the order of the network's outputs."""

# The network was trained on this view, so these change only with its weights.
VIEW_SIDE = 80  # pixels
_PIXELS_PER_RADIUS = 25
_FROM_CENTRE = np.hypot(*(np.indices((VIEW_SIDE, VIEW_SIDE)) - (VIEW_SIDE - 1) / 2)) / _PIXELS_PER_RADIUS
_IS_NEAR = _FROM_CENTRE < 1.2  # sets the contrast, so that a bright well further out does not dominate it
_MIN_CONTRAST_FRACTION = 0.2  # of the whole view's contrast
_TINY = 1e-12

# Set by hand.
_CONFIDENT = 0.98  # the probability from which one view is enough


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
    others = {kind: probabilities[kind] for kind in (CLEAVED, FRAGMENTED, CUMULUS)}
    if sum(others.values()) < probabilities[WHOLE]:
        return WHOLE
    return max(others, key=others.__getitem__)


def with_kind(pyramid: Pyramid, membrane: Membrane) -> Membrane:
    """Return the membrane with the `kind` that the network gives its contents."""
    return replace(membrane, kind=choose_kind(kind_probabilities(pyramid, membrane)))
