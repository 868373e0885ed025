"""The paper's candidates: stretches where the cell's silhouette turns sharply."""

import cv2
import numpy as np

from napari_gametes.oocyte.segment.ring import COLUMNS, INNERMOST, ROWS, Ring, height_of
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.geometry import length_of, resample, smoothed
from napari_gametes.vision.pixels import blur

SILHOUETTE_POINTS = 360
_MEMBRANE_ROW = round(-INNERMOST * ROWS)
_WRAP = 32
_SMALLEST = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


def silhouette_heights(strip: Array) -> Array:
    """How far the cell's silhouette stands out from its membrane, in radii, for each column of the ring.

    The silhouette is the cytoplasm with whatever dark body touches it.
    """
    smooth = blur(cv2.copyMakeBorder(strip, 0, 0, _WRAP, _WRAP, cv2.BORDER_WRAP), 0.8)
    space = np.sort(smooth[_MEMBRANE_ROW + 3 : _MEMBRANE_ROW + 16], None)
    light, dark = space[len(space) * 6 // 10], smooth[: _MEMBRANE_ROW - 2].mean()
    if dark >= light:
        return np.zeros(COLUMNS)
    mask = (smooth < light - 0.33 * (light - dark)).astype(np.uint8)
    mask[: _MEMBRANE_ROW + 1] = 1
    mask = cv2.morphologyEx(
        cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)), cv2.MORPH_OPEN, _SMALLEST
    )
    cv2.floodFill(mask, None, (0, 0), (2,))
    top = ROWS - (mask[::-1, _WRAP:-_WRAP] == 2).argmax(0)
    return smoothed(np.maximum(top - np.sort(top)[COLUMNS // 2], 0) / ROWS, 0.7)


def silhouette_of(ring: Ring, heights: Array) -> Array:
    return resample(ring.points(np.arange(COLUMNS), heights), SILHOUETTE_POINTS)


def turn_cosines(contour: Array, interval: float) -> Array:
    """At each point of an evenly spaced contour, the cosine of the turn between the chords to its two neighbours.

    It is 1 on a straight stretch and 0.707 at a turn of 45 degrees. `interval` is in degrees of the whole contour.
    """
    apart = max(1, round(interval / 360 * contour.shape[-2]))
    before, after = contour - np.roll(contour, apart, -2), np.roll(contour, -apart, -2) - contour
    return (before * after).sum(-1) / np.maximum(length_of(before) * length_of(after), 1e-12)


def stretches(cosines: Array, threshold: float) -> list[Array]:
    """Runs of point indices, around a closed contour, whose cosine is under the threshold."""
    under = cosines < threshold
    order = np.roll(np.arange(len(under)), -int(under.argmin()))
    return [run for run in np.split(order, np.flatnonzero(np.diff(under[order])) + 1) if under[run[0]]]


def curvature_columns(ring: Ring, heights: Array, silhouette: Array, sharp: list[Array]) -> Array:
    """The ring columns to examine. A bump turns most at its two feet, so each stretch stands for the bump beside it."""
    columns = set()
    for run in sharp:
        near = ring.position_of(silhouette[run[len(run) // 2]])[0] + np.arange(-20, 21)
        weights = np.square(heights[near % COLUMNS]) + 1e-9
        if heights[near % COLUMNS].max() > float(height_of(_MEMBRANE_ROW + 2)):
            columns.add(round(float(near @ weights / weights.sum()) / 3) * 3 % COLUMNS)
    return np.array(sorted(columns), float)
