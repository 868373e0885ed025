"""Where a head lies and how it is turned, and views of the image from there."""

from dataclasses import dataclass

import numpy as np

from napari_gametes.vision.arrays import Array
from napari_gametes.vision.geometry import area_and_centre, as_complex, as_points, following
from napari_gametes.vision.pyramid import Pyramid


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
        this = as_complex(outlines) - as_complex(centres)[:, None]
        after = following(this)
        product = this.conj() * after
        total = product.imag.sum(1)
        weights = product.imag / (6 * total + (total == 0))[:, None]
        # The means of |z|² and z² over each polygon are the sum and the difference of its principal moments.
        mean = (weights * (3 * product.real + np.square(np.abs(after - this)))).sum(1) / 2
        squares = (weights * (this * (this + after) + after * after)).sum(1)
        axis, spread = np.pi / 2 - np.angle(squares) / 2, np.abs(squares) / 2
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
        return as_points(
            as_complex(points) * np.exp(-1j * self.directions)[:, None] + as_complex(self.centres)[:, None]
        )

    def to_head(self, points: Array) -> Array:
        """From image coordinates to (across, along) offsets in pixels."""
        return as_points(
            (as_complex(points) - as_complex(self.centres)[:, None]) * np.exp(1j * self.directions)[:, None]
        )
