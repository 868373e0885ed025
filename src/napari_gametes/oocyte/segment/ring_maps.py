"""What the ring network sees around a cell: polar bodies, and the two edges of the zona."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_gametes.learning.network import run_network, sigmoid
from napari_gametes.learning.weights import in_use
from napari_gametes.oocyte.segment.ring import COLUMNS, INNERMOST, ROWS, as_strips, evened
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.geometry import smoothed

_WRAP = 24
_MAX_PEAKS = 3
_LEAST_PEAK = -3.5
_DOUBTFUL = 3.0  # logit
_MAX_DOUBT = 0.03  # radii


@dataclass(frozen=True)
class RingMaps:
    """Logits on the ring's grid at half its resolution."""

    body: Array
    within_inner: Array
    within_outer: Array

    @classmethod
    def of(cls, strip: Array) -> "RingMaps":
        padded = cv2.copyMakeBorder(evened(strip), 0, 0, _WRAP, _WRAP, cv2.BORDER_WRAP)
        return cls(*run_network(in_use("oocyte-ring"), padded[None])[0, :, :, _WRAP // 2 : -_WRAP // 2])

    def peak_columns(self) -> Array:
        """The middles of the most body-like spots: always at least one, so that the classifier has the last word."""
        profile = cv2.blur(self.body, (3, 3)).max(0)
        mass = sigmoid(self.body).sum(0) + 1e-9
        columns: list[float] = []
        while len(columns) < _MAX_PEAKS and (not columns or profile.max() > _LEAST_PEAK):
            near = int(profile.argmax()) + np.arange(-7, 8)
            middle = float(near @ mass[near % len(mass)] / mass[near % len(mass)].sum())
            profile[(round(middle) + np.arange(-8, 9)) % len(mass)] = profile[near[7]] = -np.inf
            columns.append((2 * middle + 0.5) % COLUMNS)
        return np.array(columns)

    def zona_heights(self) -> tuple[Array, Array]:
        """The inner and outer edge, in radii from the membrane. NaN where an edge cannot be seen."""
        return _edge(self.within_inner), _edge(self.within_outer)


def _edge(logits: Array) -> Array:
    within = sigmoid(cv2.resize(logits, (COLUMNS, ROWS)))
    doubt, depth = smoothed(np.array([(within * (1 - within)).sum(0), within.sum(0)]), 3.0) / ROWS
    heights = np.maximum(INNERMOST + depth, 0)
    return np.where((doubt < _MAX_DOUBT) & (within[-1] < 0.2), heights, np.nan)


def patch_logits(patches: Array) -> Array:
    """The network's score for a polar body in the middle of each patch. A doubtful one gets a second look, mirrored."""
    strips = as_strips(patches)
    logits = _best_in_middle(strips)
    if (doubtful := np.abs(logits) < _DOUBTFUL).any():
        logits[doubtful] = (logits[doubtful] + _best_in_middle(strips[doubtful, :, ::-1])) / 2
    return logits


def _best_in_middle(strips: Array) -> Array:
    body = run_network(in_use("oocyte-ring"), strips)[:, 0]
    smooth = np.array([cv2.blur(logits, (3, 3)) for logits in body])
    quarter = body.shape[2] // 4
    return smooth[:, :, quarter + 1 : -quarter - 1].max((1, 2))
