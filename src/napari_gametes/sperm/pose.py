"""Where a head lies and how it is turned, and views of the image from there."""

from dataclasses import dataclass

import numpy as np

from napari_gametes.geometry import area_and_centre, following, unit
from napari_gametes.imaging import Array, Pyramid


@dataclass(frozen=True)
class Poses:
    """Each head's centre, the direction from its neck to its tip, and the axes of its ellipse."""

    centres: Array
    directions: Array
    lengths: Array
    widths: Array

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, which: Array) -> "Poses":
        return Poses(self.centres[which], self.directions[which], self.lengths[which], self.widths[which])

    @classmethod
    def of(cls, outlines: Array, toward: Array) -> "Poses":
        """The ellipses with the outlines' second moments, each pointing within 90 degrees of `toward`."""
        centres = area_and_centre(outlines)[1]
        offsets = outlines - centres[:, None]
        y, x = offsets[..., 0], offsets[..., 1]
        next_y, next_x = np.moveaxis(following(offsets), -1, 0)
        cross = x * next_y - y * next_x
        total = cross.sum(1, keepdims=True)
        weights = cross / np.where(total == 0, 1, total)
        xx = (weights * (x * x + x * next_x + next_x * next_x)).sum(1) / 6
        yy = (weights * (y * y + y * next_y + next_y * next_y)).sum(1) / 6
        xy = (weights * (2 * x * y + x * next_y + next_x * y + 2 * next_x * next_y)).sum(1) / 12
        axis = np.arctan2(2 * xy, xx - yy) / 2
        mean, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
        lengths, widths = (4 * np.sqrt(np.maximum(mean + sign * spread, 1e-2)) for sign in (1, -1))
        return cls(centres, axis + np.pi * (np.cos(axis - toward) < 0), lengths, widths)

    def reversed(self, which: Array) -> "Poses":
        return Poses(self.centres, self.directions + np.pi * which, self.lengths, self.widths)

    def matrices(self, origin: tuple[float, float], along: Array, across: Array) -> Array:
        """Maps from views to the image. A view has the head's centre at `origin` (y, x), its tip to the right,
        and pixels that measure `along` by `across` in the image."""
        sine, cosine = np.sin(self.directions), np.cos(self.directions)
        matrices = np.empty((len(self), 2, 3))
        matrices[:, 0, 0], matrices[:, 0, 1] = cosine * along, -sine * across
        matrices[:, 1, 0], matrices[:, 1, 1] = sine * along, cosine * across
        matrices[:, :, 2] = self.centres[:, ::-1] - matrices[:, :, :2] @ np.array(origin[::-1])
        return matrices

    def views(self, pyramid: Pyramid, shape: tuple[int, int], head_pixels: float, column: float) -> Array:
        """Upright views at one scale in both axes, with the head `head_pixels` long and centred on `column`."""
        step = self.lengths / head_pixels
        return pyramid.warp(self.matrices(((shape[0] - 1) / 2, column), step, step), shape)

    def to_image(self, points: Array) -> Array:
        """From (across, along) offsets in pixels to image coordinates."""
        along, across = unit(self.directions)[:, None], unit(self.directions + np.pi / 2)[:, None]
        return self.centres[:, None] + points[..., :1] * across + points[..., 1:] * along

    def to_head(self, points: Array) -> Array:
        """From image coordinates to (across, along) offsets in pixels."""
        axes = np.stack([unit(self.directions + np.pi / 2), unit(self.directions)], -1)
        return (points - self.centres[:, None]) @ axes
