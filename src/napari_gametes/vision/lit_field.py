"""Find the part of an image that shows the sample, inside any black bars or an eyepiece's round field stop."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from napari_gametes.vision.arrays import Array, Booleans, Floats, Integers
from napari_gametes.vision.geometry import length_of
from napari_gametes.vision.pixels import blur, quantile

# All are set by hand. Levels are fractions of the lit background's.
_MAX_UNLIT_LEVEL = 0.3
_EDGE_LEVEL = 0.5
_LIT_LEVEL = 0.6
_BACKGROUND_QUANTILE = 0.85  # of all pixels, so a field that covers less than the rest is not found
_GLANCE_SIDE = 48  # pixels that are sampled along each side, to tell quickly that all is lit
_WORKING_SIDE = 640  # pixels; a larger image is reduced
_CELL_SIZE = 0.04  # of the shorter side; smaller things are cells or captions
_MIN_SOLIDITY = 0.96  # a field stop is convex, and a cloud of fluorescence is not
_MAX_EDGE_WIDTH = 0.05  # of the shorter side; a softer edge is uneven light
_MIN_UNLIT_FRACTION = 0.004
_FILL_BLUR = 0.02  # of the shorter side
_FILL_PRIOR = 1e-3  # the weight of the mean, which fills what lies far from any lit pixel

SAFETY_MARGIN = 2
"""The pixels by which the outline lies inside the full light, since compression rings at an edge."""


@dataclass(frozen=True, eq=False)
class LitField:
    """A convex part of an image of some `shape`. The `outline` is (vertices, 2), as (y, x), or empty if all is lit."""

    shape: tuple[int, int]
    outline: Floats

    @classmethod
    def whole(cls, shape: tuple[int, int]) -> Self:
        """Return the field of an image that is lit up to its edges."""
        return cls(shape, np.zeros((0, 2)))

    @classmethod
    def find(cls, grey: Array) -> Self:
        """Find the field of a (height, width) image. A dark background with bright cells counts as lit."""
        height, width = grey.shape
        rows, columns = (np.linspace(0, side - 1, _GLANCE_SIDE).astype(int) for side in grey.shape)
        glance = grey[np.ix_(rows, columns)]
        level = quantile(glance, _BACKGROUND_QUANTILE)
        darkest_corner = glance[:: _GLANCE_SIDE - 1, :: _GLANCE_SIDE - 1].min()
        if min(height, width) < _GLANCE_SIDE or not 0 <= darkest_corner < _MAX_UNLIT_LEVEL * level:
            return cls.whole((height, width))
        step = max(max(height, width) / _WORKING_SIDE, 1)
        reduced: Array = cv2.resize(
            np.asarray(grey, np.float32), None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA
        )
        outline = _trace_field(reduced / level)
        return cls((height, width), (outline + 0.5) * step - 0.5)

    @property
    def is_whole(self) -> bool:
        """Whether the image's own edges are its only ones."""
        return not len(self.outline)

    def distances(self, points: Floats) -> Floats:
        """Return how far (..., 2) points lie inside the field's edge, in pixels. Outside, the distance is negative."""
        to_border = np.minimum(points + 0.5, np.array(self.shape) - 0.5 - points).min(axis=-1)
        if self.is_whole:
            return to_border
        sides = np.roll(self.outline, -1, axis=0) - self.outline
        inward = sides[:, ::-1] * (1, -1) / length_of(sides)[:, None]
        inward *= np.sign(np.vecdot(self.outline.mean(axis=0) - self.outline, inward))[:, None]
        to_outline = (points @ inward.T - np.vecdot(self.outline, inward)).min(axis=-1)
        return np.minimum(to_border, to_outline + 0.5)  # the outline runs through the centres of lit pixels

    def fill(self, image: Floats) -> Floats:
        """Continue a (height, width) image's background beyond the field, so that its edge hides no cell."""
        if self.is_whole:
            return image
        unlit, weights = self._unlit
        sums = blur(image * self._is_lit, _FILL_BLUR * min(self.shape)).take(unlit)
        mean = image[::4, ::4][self._is_lit[::4, ::4]].mean()
        filled = image.copy()
        filled.put(unlit, (sums + _FILL_PRIOR * mean) / (weights + _FILL_PRIOR))
        return filled

    @cached_property
    def _is_lit(self) -> Booleans:
        mask = np.zeros(self.shape, np.uint8)
        cv2.fillConvexPoly(mask, np.rint(self.outline[:, ::-1]).astype(np.int32), (1,))
        return mask > 0

    @cached_property
    def _unlit(self) -> tuple[Integers, Floats]:
        """The flat indices of the unlit pixels, and the weight of the lit ones around each."""
        indices = np.flatnonzero(~self._is_lit)
        return indices, blur(self._is_lit.astype(np.float32), _FILL_BLUR * min(self.shape)).take(indices)


def _trace_field(levels: Floats) -> Floats:
    """Return the (vertices, 2) outline of the lit part of a (height, width) image, or none if it has no field stop."""
    no_outline = np.zeros((0, 2))
    side = 2 * int(_CELL_SIZE * min(levels.shape) / 2) + 1
    cell = np.ones((side, side), np.uint8)
    areas = []
    for level in (_MAX_UNLIT_LEVEL, _LIT_LEVEL, _EDGE_LEVEL):
        # Bright cells are gone. Dark ones leave holes, and notches in the edge, which the hull closes.
        contours, _ = cv2.findContours(
            cv2.morphologyEx((levels > level).view(np.uint8), cv2.MORPH_OPEN, cell),
            cv2.RETR_EXTERNAL,
            cv2.CHAIN_APPROX_SIMPLE,
        )
        if not contours:
            return no_outline
        largest = max(contours, key=cv2.contourArea)
        hull = cv2.convexHull(largest)
        areas.append(cv2.contourArea(hull))
    edge_width = (areas[0] - areas[1]) / max(cv2.arcLength(hull, closed=True), 1)
    is_convex = cv2.contourArea(largest) > _MIN_SOLIDITY * areas[2]
    unlit_fraction = 1 - areas[0] / np.prod(np.subtract(levels.shape, 1))
    is_partly_lit = _MIN_UNLIT_FRACTION < unlit_fraction < _BACKGROUND_QUANTILE
    if not is_convex or edge_width > _MAX_EDGE_WIDTH * min(levels.shape) or not is_partly_lit:
        return no_outline

    # The light fades over the edge, so the outline goes where that ends. The image's own edges do not erode.
    mask = np.zeros(levels.shape, np.uint8)
    cv2.fillConvexPoly(mask, hull, (1,))
    inset = 2 * (SAFETY_MARGIN + round(edge_width)) + 1
    lit = cv2.erode(mask, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (inset, inset)))
    edges, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not edges:
        return no_outline
    return (
        cv2.approxPolyDP(cv2.convexHull(np.concatenate(edges)), 0.5, closed=True).reshape(-1, 2)[:, ::-1].astype(float)
    )
