"""Find the holding pipette and the needle near some oocytes, with a network that sees them at the cells' scale."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.special import expit

from napari_gametes.learning.detector import local_contrast
from napari_gametes.learning.network import run_network
from napari_gametes.learning.weights import current_weights_name
from napari_gametes.oocyte.pipettes import PIPETTE_KINDS, Pipette
from napari_gametes.oocyte.segment.membrane import Membrane
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import angle_of, length_of
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.pyramid import Pyramid

PIPETTE_JOB = "oocyte-pipette"

# The network was trained on this view. For each kind, its maps are a logit that the tip is there, the offset to the
# tip in strides, and the direction of the shaft.
PIXELS_PER_RADIUS = 26
STRIDE = 4
MAPS_PER_KIND = 5
_COARSEST_STRIDE = 16
_DETAIL_BLUR = 2.0  # pixels
_MIN_DETAIL = 1e-3  # of the brightest value

# Set by hand.
_REACH = 3.6  # radii from a cell's centre
_MAX_SIDE = 1024  # pixels of the view; a wider field is a whole dish, at too low a magnification to manipulate a cell
_TIP_WINDOW = (5, 5)  # map pixels, over which a tip's odds are summed
_USUAL_MOVE = 2.5  # map pixels, between two frames
_MAX_JUMP_PENALTY = 5.0  # logits
_MAX_LOGIT = 30


def pipette_view(grey: Floats) -> Floats:
    """Return the network's (2, height, width) input: an image's contrast, and its faint detail, as a needle is."""
    detail = grey - blur(grey, _DETAIL_BLUR)
    typical = float(np.median(np.abs(detail[::3, ::3]))) + _MIN_DETAIL * float(np.abs(grey).max()) + 1e-12
    scaled = detail / (2 * typical)
    return np.stack([local_contrast([grey])[0], scaled / np.sqrt(np.sqrt(1 + scaled * scaled))])


def find_pipettes(pyramid: Pyramid, cells: Sequence[Membrane], earlier: Sequence[Pipette] = ()) -> list[Pipette]:
    """Find at most one pipette of each kind, whose tip is in the image and within reach of a cell.

    In a video, a tip is likelier near where it lay in the `earlier` frame.
    """
    if not cells:
        return []
    radius = float(np.median([cell.radius for cell in cells]))
    centres = np.array([cell.centre for cell in cells])
    corner = np.maximum(centres.min(axis=0) - _REACH * radius, 0)
    end = np.minimum(centres.max(axis=0) + _REACH * radius, np.array(pyramid.shape) - 1)
    step = radius / PIXELS_PER_RADIUS
    height, width = ((end - corner) / step).astype(int) + 1
    if max(height, width) > _MAX_SIDE or min(height, width) < _COARSEST_STRIDE:
        return []
    (grey,) = pyramid.warp(np.array([[[step, 0, corner[1]], [0, step, corner[0]]]]), (height, width))
    view = np.pad(pipette_view(grey), ((0, 0), (0, -height % _COARSEST_STRIDE), (0, -width % _COARSEST_STRIDE)))
    maps = run_network(current_weights_name(PIPETTE_JOB), view[None])[0]

    pipettes = []
    for kind, own in zip(PIPETTE_KINDS, np.split(maps, len(PIPETTE_KINDS)), strict=True):
        last = [(each.tip - corner) / step / STRIDE for each in earlier if each.kind == kind]
        tip, angle, logit = _read_tip(own, last[0] if last else None)
        if logit > 0:
            pipettes.append(Pipette(kind, corner + tip * step, angle, float(expit(logit))))
    return pipettes


def _read_tip(maps: Floats, last: Floats | None) -> tuple[Floats, float, float]:
    """Return the (y, x) of the likeliest tip in the view, its angle and its logit, from one kind's maps."""
    odds = np.exp(np.clip(maps[0], -_MAX_LOGIT, _MAX_LOGIT))
    summed = cv2.boxFilter(odds, -1, _TIP_WINDOW, normalize=False, borderType=cv2.BORDER_CONSTANT)
    places = np.moveaxis(np.indices(odds.shape), 0, -1)
    if last is not None:
        summed = summed * np.exp(-np.minimum(np.square(length_of(places - last) / _USUAL_MOVE), _MAX_JUMP_PENALTY))
    peak = np.array(np.unravel_index(summed.argmax(), summed.shape))
    is_near = (np.abs(places - peak) <= _TIP_WINDOW[0] // 2).all(axis=-1)
    weights = odds[is_near] / odds[is_near].sum()
    in_strides = weights @ (places[is_near] + maps[1:3, is_near].T)
    # A tip that is hard to place, as inside a cell, spreads its odds along the shaft.
    is_around = (np.abs(places - peak) <= _TIP_WINDOW[0]).all(axis=-1)
    angle = float(angle_of(maps[3:5, is_near] @ weights))
    evidence = odds[is_around].sum() if last is None else odds.sum()
    return (in_strides + 0.5) * STRIDE - 0.5, angle, float(np.log(evidence))
