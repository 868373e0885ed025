"""Trace the membrane in a polar view of the cell, with a network that tells cytoplasm from everything else."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from napari_gametes.learning.network import run_network, sigmoid
from napari_gametes.learning.weights import in_use
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.geometry import area_and_centre, circular_smoother, radii_of, ray_angles, star, unit
from napari_gametes.vision.pixels import standardize
from napari_gametes.vision.pyramid import Pyramid

VERTICES = 288
POLAR_ANGLES = 128
POLAR_RADII = np.linspace(0.2, 1.8, 64)
_POLAR_GRID = (POLAR_RADII[:, None] * unit(ray_angles(POLAR_ANGLES)).T[:, None]).astype(np.float32)
_WRAP = 16


@dataclass(frozen=True)
class Membrane:
    """A cell's outline, as distances from its centroid at even angles. `confidence` that it is cytoplasm is 0 to 1."""

    centre: Array
    radii: Array
    confidence: float = 1.0

    @classmethod
    def through(cls, outline: Array, confidence: float = 1.0) -> "Membrane":
        centre = area_and_centre(outline)[1]
        return cls(centre, radii_of(outline, centre, VERTICES), confidence)

    @cached_property
    def outline(self) -> Array:
        return star(self.centre, self.radii)

    @cached_property
    def radius(self) -> float:
        """The radius of the circle with the same area."""
        return float(np.sqrt(np.square(self.radii).mean()))


def polar_view(pyramid: Pyramid, centre: Array, radius: float) -> Array:
    """Rows are `POLAR_RADII`, columns are angles."""
    y, x = _POLAR_GRID * np.float32(radius) + centre[:, None, None].astype(np.float32)
    return pyramid.sample(y, x, radius / 40)


def network_view(polar: Array) -> Array:
    """Scaled by the contrast in and near the cell, so that a bright well or pipette further out does not drown it."""
    near = polar[: len(polar) * 5 // 8]
    spread = max(float(near.std()), 0.2 * float(polar.std()))
    return np.arcsinh((polar - near.mean()) / spread) if spread else standardize(polar)


def trace_membrane(pyramid: Pyramid, centre: Array, radius: float) -> Membrane:
    """The membrane of the cell that lies roughly on the given circle."""
    view = network_view(polar_view(pyramid, centre, radius))
    logits = run_network(
        in_use("oocyte-membrane"), cv2.copyMakeBorder(view, 0, 0, _WRAP, _WRAP, cv2.BORDER_WRAP)[None]
    )[0]
    inside, is_cell = (cv2.resize(channel, None, fx=2, fy=2)[:, _WRAP:-_WRAP] for channel in logits)
    row = POLAR_RADII[1] - POLAR_RADII[0]
    radii = (POLAR_RADII[0] + (sigmoid(inside).sum(0) - 0.5) * row) @ circular_smoother(POLAR_ANGLES, 1.0)
    return Membrane.through(star(centre, radii * radius), float(sigmoid(is_cell).mean()))
