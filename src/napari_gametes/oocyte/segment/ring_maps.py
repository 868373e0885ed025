"""The ring network's maps of a cell's surroundings: polar bodies, and the two edges of the zona."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from napari_gametes.learning.network import run_network
from napari_gametes.learning.weights import current_weights_name
from napari_gametes.oocyte.segment.ring import (
    COLUMNS,
    INNERMOST,
    ROWS,
    patches_to_strips,
    row_to_height,
    standardise_strip,
)
from napari_gametes.vision.arrays import Bytes, Floats, Integers
from napari_gametes.vision.geometry import smooth_periodic
from napari_gametes.vision.pixels import logits_to_probabilities

RING_JOB = "oocyte-ring"
STRIDE = 2  # the network's maps have half the strip's resolution
_MAP_COLUMNS = COLUMNS // STRIDE
_WRAP = 24  # columns repeated on each side, so that the network sees no seam at 3 o'clock
_SPOT = (3, 3)  # map pixels over which the body's logits are averaged, as in the network's training loss

# The rest were set by hand.
WEAK_BODY_DROP = 1.5  # logits; a body with a weak response is outlined this far below its peak
_MAX_PEAKS = 3
_MIN_PEAK = -3.5  # logit, for any peak but the first
_PEAK_HALF_WIDTH = 7  # map columns on each side of a peak, over which its centre is averaged
_PEAK_CLEARANCE = 8  # map columns on each side of that centre in which no other peak is taken
_CENTRE_WINDOW = np.ones((7, 7), np.uint8)  # map pixels, within which a body has one centre
_MIN_CENTRE = -0.5  # a logit
_MIN_DIP = 1.5  # logits, between the centres of two bodies
_PATCH_MARGIN = 7  # map columns on each side of a patch, where a body does not count as in its middle
_UNCERTAIN_LOGIT = 3.0  # a patch whose logit is nearer 0 is also scored mirrored
_EDGE_SMOOTHING = 3.0  # columns
_MAX_EDGE_UNCERTAINTY = 0.03  # radii over which the network is uncertain about a zona edge
_MAX_WITHIN_AT_LAST_ROW = 0.2  # probability, in the ring's last row; above it the edge may lie beyond the ring


@dataclass(frozen=True)
class RingMaps:
    """The network's logits on the ring's grid, each as a (ROWS / 2, COLUMNS / 2) float array.

    Attributes
    ----------
    body
        That a pixel is part of a polar body.
    within_inner, within_outer
        That it is inside the zona's inner edge, and inside its outer edge.
    centre
        That it is the centre of a polar body. None for the first ring network, which has no such output.
    """

    body: Floats
    within_inner: Floats
    within_outer: Floats
    centre: Floats | None = None

    @classmethod
    def from_strip(cls, strip: Floats, weights_name: str = "") -> Self:
        """Run the ring network on a (ROWS, COLUMNS) strip. Without a `weights_name`, the current network is used."""
        wrapped = cv2.copyMakeBorder(standardise_strip(strip), 0, 0, _WRAP, _WRAP, cv2.BORDER_WRAP)
        maps = run_network(weights_name or current_weights_name(RING_JOB), wrapped[None])[0]
        margin = _WRAP // STRIDE
        return cls(*maps[:, :, margin:-margin])

    def peak_columns(self) -> Floats:
        """Return the (peaks,) ring columns of the most body-like spots, best first.

        There is always at least one, so that the classifier makes the final decision.
        """
        best_logits = cv2.blur(self.body, _SPOT).max(axis=0)
        mass = logits_to_probabilities(self.body).sum(axis=0) + 1e-9
        columns = []
        for _ in range(_MAX_PEAKS):
            peak = int(best_logits.argmax())
            near = _around(peak, _PEAK_HALF_WIDTH)
            weights = mass[near % _MAP_COLUMNS]
            middle = float(near @ weights / weights.sum())
            columns.append((STRIDE * middle + 0.5) % COLUMNS)

            best_logits[peak] = -np.inf
            best_logits[_around(round(middle), _PEAK_CLEARANCE) % _MAP_COLUMNS] = -np.inf
            if best_logits.max() <= _MIN_PEAK:
                break
        return np.array(columns)

    def body_centres(self) -> tuple[Floats, Floats]:
        """Return the (bodies,) ring columns and heights of polar body centres. Touching bodies have one each."""
        if self.centre is None:
            return np.zeros(0), np.zeros(0)
        half_width = _CENTRE_WINDOW.shape[1] // 2
        wrapped = cv2.copyMakeBorder(self.centre, 0, 0, half_width, half_width, cv2.BORDER_WRAP)
        highest_nearby = cv2.dilate(wrapped, _CENTRE_WINDOW)[:, half_width:-half_width]
        is_peak = (self.centre == highest_nearby) & (self.centre > _MIN_CENTRE) & (self.body > 0)
        peaks = np.argwhere(is_peak)
        centres: list[Integers] = []
        for peak in peaks[np.argsort(-self.centre[is_peak])]:
            if all(_dip_between(self.centre, peak, higher) > _MIN_DIP for higher in centres):
                centres.append(peak)
        rows, columns = np.reshape(centres, (-1, 2)).T
        return STRIDE * columns + 0.5, row_to_height(STRIDE * rows + 0.5)

    def zona_heights(self) -> Floats:
        """Return the zona's inner and outer edge as (2, COLUMNS) radii outside the membrane; NaN where not visible."""
        return np.array([_edge_heights(self.within_inner), _edge_heights(self.within_outer)])


def patch_logits(patches: Bytes, weights_name: str) -> Floats:
    """Return the (patches,) logits that (patches, PATCH, PATCH) uint8 patches have a polar body in their middle.

    An uncertain patch is also scored mirrored. A classifier needs the `weights_name` that it was trained with.
    """
    strips = patches_to_strips(patches)
    logits = _best_in_middle(strips, weights_name)
    uncertain = np.abs(logits) < _UNCERTAIN_LOGIT
    if uncertain.any():
        mirrored = _best_in_middle(strips[uncertain, :, ::-1], weights_name)
        logits[uncertain] = (logits[uncertain] + mirrored) / 2
    return logits


def _best_in_middle(strips: Floats, weights_name: str) -> Floats:
    """Return the logit of the most body-like spot in the middle of each piece of strip."""
    body_maps = run_network(weights_name, strips)[:, 0]
    spots = np.array([cv2.blur(body_map, _SPOT) for body_map in body_maps])
    return spots[:, :, _PATCH_MARGIN:-_PATCH_MARGIN].max(axis=(1, 2))


def _dip_between(logits: Floats, peak: Integers, other: Integers) -> float:
    """Return how far a map falls below its value at a (row, column) peak, on the shorter way round to another."""
    width = logits.shape[1]
    across = (other[1] - peak[1] + width // 2) % width - width // 2
    rows, columns = np.linspace(peak, (other[0], peak[1] + across), abs(across) + 2).round().astype(int).T
    return float(logits[tuple(peak)] - logits[rows, columns % width].min())


def _around(middle: int, half_width: int) -> Integers:
    """List the columns within `half_width` of one, without wrapping them."""
    return np.arange(middle - half_width, middle + half_width + 1)


def _edge_heights(logits: Floats) -> Floats:
    """Convert the logits of lying inside an edge to the edge's height in each column."""
    within = logits_to_probabilities(cv2.resize(logits, (COLUMNS, ROWS)))
    rows_within = within.sum(axis=0)
    uncertain_rows = (within * (1 - within)).sum(axis=0)
    depth, uncertainty = smooth_periodic(np.array([rows_within, uncertain_rows]), _EDGE_SMOOTHING) / ROWS
    heights = np.maximum(INNERMOST + depth, 0)
    is_visible = (uncertainty < _MAX_EDGE_UNCERTAINTY) & (within[-1] < _MAX_WITHIN_AT_LAST_ROW)
    return np.where(is_visible, heights, np.nan)
