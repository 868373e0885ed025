"""What the ring network sees around a cell: polar bodies, and the two edges of the zona."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from napari_gametes.learning.network import run_network
from napari_gametes.learning.weights import in_use
from napari_gametes.oocyte.segment.ring import COLUMNS, INNERMOST, ROWS, as_strips, evened, height_of
from napari_gametes.vision.arrays import Bytes, Floats, Integers
from napari_gametes.vision.geometry import smoothed
from napari_gametes.vision.pixels import probabilities_of

RING_JOB = "oocyte-ring"
STRIDE = 2  # the network's maps have half the strip's resolution
_MAP_COLUMNS = COLUMNS // STRIDE
_WRAP = 24  # columns repeated on each side, so that the network sees no seam at 3 o'clock
_SPOT = (3, 3)  # map pixels over which the body's logits are averaged, as in the network's training loss

# The rest were set by hand.
_MAX_PEAKS = 3
_LEAST_PEAK = -3.5  # logit, for any peak but the first
_PEAK_REACH = 7  # map columns on each side of a peak that decide its middle
_PEAK_CLEARANCE = 8  # map columns on each side of that middle in which no other peak is taken
_CENTRE_WINDOW = np.ones((7, 7), np.uint8)  # map pixels, within which a body has one middle
_LEAST_CENTRE = -0.5  # a logit
_LEAST_DIP = 1.5  # logits, between the middles of two bodies
_PATCH_MARGIN = 7  # map columns on each side of a patch, where a body does not count as in its middle
_DOUBTFUL = 3.0  # a patch whose logit is nearer 0 gets a second look
_EDGE_SMOOTHING = 3.0  # columns
_MAX_EDGE_DOUBT = 0.03  # radii over which the network hesitates about a zona edge
_MAX_STILL_WITHIN = 0.2  # probability, in the ring's last row; above it the edge may lie beyond the ring


@dataclass(frozen=True)
class RingMaps:
    """The network's logits on the ring's grid, at half its resolution.

    Attributes
    ----------
    body : (ROWS / 2, COLUMNS / 2) float array
        That a place is part of a polar body.
    within_inner, within_outer : (ROWS / 2, COLUMNS / 2) float array
        That it is inside the zona's inner edge, and inside its outer edge.
    centre : (ROWS / 2, COLUMNS / 2) float array or None
        That it is the middle of a polar body. The first ring network did not say.
    """

    body: Floats
    within_inner: Floats
    within_outer: Floats
    centre: Floats | None = None

    @classmethod
    def from_strip(cls, strip: Floats, weights_name: str = "") -> Self:
        """Run the ring network.

        Parameters
        ----------
        strip : (ROWS, COLUMNS) float array
            A straightened ring.
        weights_name : str
            Which one; by default that in use.

        Returns
        -------
        RingMaps
        """
        wrapped = cv2.copyMakeBorder(evened(strip), 0, 0, _WRAP, _WRAP, cv2.BORDER_WRAP)
        maps = run_network(weights_name or in_use(RING_JOB), wrapped[None])[0]
        margin = _WRAP // STRIDE
        return cls(*maps[:, :, margin:-margin])

    def peak_columns(self) -> Floats:
        """Find the most body-like spots: always at least one, so that the classifier has the last word.

        Returns
        -------
        (peaks,) float array
            The ring column of each one's middle, best first.
        """
        best_logits = cv2.blur(self.body, _SPOT).max(axis=0)
        mass = probabilities_of(self.body).sum(axis=0) + 1e-9
        columns = []
        for _ in range(_MAX_PEAKS):
            peak = int(best_logits.argmax())
            near = _around(peak, _PEAK_REACH)
            weights = mass[near % _MAP_COLUMNS]
            middle = float(near @ weights / weights.sum())
            columns.append((STRIDE * middle + 0.5) % COLUMNS)

            best_logits[peak] = -np.inf
            best_logits[_around(round(middle), _PEAK_CLEARANCE) % _MAP_COLUMNS] = -np.inf
            if best_logits.max() <= _LEAST_PEAK:
                break
        return np.array(columns)

    def body_centres(self) -> tuple[Floats, Floats]:
        """Give the (bodies,) ring columns and heights of the middles of polar bodies. Touching ones have one each."""
        if self.centre is None:
            return np.zeros(0), np.zeros(0)
        reach = _CENTRE_WINDOW.shape[1] // 2
        wrapped = cv2.copyMakeBorder(self.centre, 0, 0, reach, reach, cv2.BORDER_WRAP)
        highest_nearby = cv2.dilate(wrapped, _CENTRE_WINDOW)[:, reach:-reach]
        is_peak = (self.centre == highest_nearby) & (self.centre > _LEAST_CENTRE) & (self.body > 0)
        peaks = np.argwhere(is_peak)
        middles: list[Integers] = []
        for peak in peaks[np.argsort(-self.centre[is_peak])]:
            if all(_dip_between(self.centre, peak, higher) > _LEAST_DIP for higher in middles):
                middles.append(peak)
        rows, columns = np.reshape(middles, (-1, 2)).T
        return STRIDE * columns + 0.5, height_of(STRIDE * rows + 0.5)

    def zona_heights(self) -> Floats:
        """Give the zona's edges.

        Returns
        -------
        (2, COLUMNS) float array
            The inner and the outer edge, in radii outside the membrane. NaN where an edge cannot be seen.
        """
        return np.array([_edge_heights(self.within_inner), _edge_heights(self.within_outer)])


def patch_logits(patches: Bytes, weights_name: str) -> Floats:
    """Score patches for a polar body in their middle. A doubtful one gets a second look, mirrored.

    Parameters
    ----------
    patches : (patches, PATCH, PATCH) uint8 array
    weights_name : str
        The ring network to ask. A classifier needs the one that it was trained with.

    Returns
    -------
    (patches,) float array
    """
    strips = as_strips(patches)
    logits = _best_in_middle(strips, weights_name)
    doubtful = np.abs(logits) < _DOUBTFUL
    if doubtful.any():
        mirrored = _best_in_middle(strips[doubtful, :, ::-1], weights_name)
        logits[doubtful] = (logits[doubtful] + mirrored) / 2
    return logits


def _best_in_middle(strips: Floats, weights_name: str) -> Floats:
    """Give the logit of the most body-like spot in the middle of each piece of strip."""
    body_maps = run_network(weights_name, strips)[:, 0]
    spots = np.array([cv2.blur(body_map, _SPOT) for body_map in body_maps])
    return spots[:, :, _PATCH_MARGIN:-_PATCH_MARGIN].max(axis=(1, 2))


def _dip_between(logits: Floats, peak: Integers, other: Integers) -> float:
    """Give how far a map falls below a (row, column) on the shorter way round to another."""
    width = logits.shape[1]
    across = (other[1] - peak[1] + width // 2) % width - width // 2
    rows, columns = np.linspace(peak, (other[0], peak[1] + across), abs(across) + 2).round().astype(int).T
    return float(logits[tuple(peak)] - logits[rows, columns % width].min())


def _around(middle: int, reach: int) -> Integers:
    """List the columns within reach of one, without wrapping them."""
    return np.arange(middle - reach, middle + reach + 1)


def _edge_heights(logits: Floats) -> Floats:
    """Turn a map of what lies within an edge into the edge's height in each column."""
    within = probabilities_of(cv2.resize(logits, (COLUMNS, ROWS)))
    rows_within = within.sum(axis=0)
    rows_in_doubt = (within * (1 - within)).sum(axis=0)
    depth, doubt = smoothed(np.array([rows_within, rows_in_doubt]), _EDGE_SMOOTHING) / ROWS
    heights = np.maximum(INNERMOST + depth, 0)
    is_seen = (doubt < _MAX_EDGE_DOUBT) & (within[-1] < _MAX_STILL_WITHIN)
    return np.where(is_seen, heights, np.nan)
