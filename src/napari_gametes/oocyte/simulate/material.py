"""What a simulated oocyte, or a smaller cell beside it, is made of.

The ranges were set by eye.
"""

from dataclasses import dataclass

import numpy as np

from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.brushes import bell, inside
from napari_gametes.vision.randomness import Rng, log_uniform, sometimes

_EDGE_ROUNDING = 0.02  # keeps the slope of a dome finite at the membrane


@dataclass(frozen=True)
class Material:
    """How a cell darkens and bends the light. Shade is the logarithm of the light; lengths are in cytoplasm radii.

    Attributes
    ----------
    absorption : float
        The darkness of the cell's middle, in shade.
    rim, rim_width : float
        The darkness and the width of the line along the membrane.
    halo, fringe : float
        The brightness of the lines just outside and just inside the rim.
    dome : float
        How much the optical thickness swells toward the middle.
    step : float
        The jump in optical thickness at the membrane.
    granularity, grain : float
        The shade and the size of the granules.
    """

    absorption: float
    rim: float
    rim_width: float
    halo: float
    fringe: float
    dome: float
    step: float
    granularity: float
    grain: float

    def shade_and_phase(
        self, from_membrane: Floats, texture: Floats, half_thickness: float, radius: float
    ) -> tuple[Floats, Floats]:
        """Give the look of a rounded cell of this material.

        Parameters
        ----------
        from_membrane : (height, width) float array
            Each pixel's distance from the membrane, negative within the cell.
        texture : (height, width) float array
            The granules, with a variance of about 1.
        half_thickness : float
            Of this cell, in pixels.
        radius : float
            Of the oocyte's cytoplasm, in pixels.

        Returns
        -------
        shade, phase : (height, width) float array
            For `Canvas.add`.
        """
        cover = inside(from_membrane)
        depth = np.clip(-from_membrane / half_thickness, 0, 1)
        sphere = np.sqrt(depth * (2 - depth) + _EDGE_ROUNDING) - _EDGE_ROUNDING**0.5
        granules = texture * cover * self.granularity

        granule_gain = 0.5 if self.dome > 0.5 else 0.9
        shade = -self.absorption * cover * (0.65 + 0.4 * sphere) + granules * granule_gain
        line_px = max(0.55, self.rim_width * radius)
        shade -= self.rim * bell(from_membrane + line_px * 0.6, width=line_px)
        halo = self.halo * bell(from_membrane - line_px * 2, width=line_px * 1.4)
        fringe = self.fringe * bell(from_membrane + line_px * 3.2, width=line_px)
        shade += halo + fringe

        body_phase = self.dome * half_thickness * sphere * 0.6
        membrane_phase = self.step * radius * cover
        granule_phase = granules * self.grain * radius * 2.2
        return shade, body_phase + membrane_phase + granule_phase


def random_cytoplasm(rng: Rng, is_dark: bool) -> Material:
    """Draw an oocyte's material: dark with lipid, as in the pig, or nearly clear."""
    if is_dark:
        absorption = rng.uniform(0.7, 1.7)
    else:
        absorption = rng.uniform(-0.04, 0.3)
        absorption += sometimes(rng, chance=0.25, low=0, high=0.45)
    usual_rim = sometimes(rng, chance=0.75, low=0.02, high=0.3)
    heavy_rim = sometimes(rng, chance=0.25, low=0.1, high=0.7)
    return Material(
        absorption=absorption,
        rim=usual_rim + heavy_rim,
        rim_width=log_uniform(rng, 0.007, 0.035),
        halo=sometimes(rng, chance=0.65, low=0, high=0.25),
        fringe=sometimes(rng, chance=0.4, low=0, high=0.3),
        dome=sometimes(rng, chance=0.85, low=0.1, high=1),
        step=rng.uniform(0.005, 0.06),
        granularity=log_uniform(rng, 0.05, 0.2) if is_dark else log_uniform(rng, 0.014, 0.17),
        grain=log_uniform(rng, 0.018, 0.055),
    )


def related_material(rng: Rng, cytoplasm: Material, absorption: float) -> Material:
    """Draw the material of a smaller cell, which is seen through the same optics as `cytoplasm`."""
    return Material(
        absorption=absorption,
        rim=(rng.uniform(0, 0.1) + cytoplasm.rim * 0.6) * log_uniform(rng, 0.5, 1.9),
        rim_width=min(cytoplasm.rim_width, 0.02) * rng.uniform(0.7, 1.4),
        halo=cytoplasm.halo * rng.uniform(0, 1.2),
        fringe=cytoplasm.fringe * rng.uniform(0, 1.2),
        dome=cytoplasm.dome * rng.uniform(0.4, 1.6),
        step=cytoplasm.step * rng.uniform(0.4, 1.1),
        granularity=float(np.clip(cytoplasm.granularity * log_uniform(rng, 0.4, 1.8), 0.015, 0.2)),
        grain=cytoplasm.grain * rng.uniform(0.9, 1.8),
    )
