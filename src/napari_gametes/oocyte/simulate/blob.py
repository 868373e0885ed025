"""Paint a small rounded cell: a polar body, a cumulus cell, a vacuole or a pronucleus.

The ranges were set by eye.
"""

from dataclasses import dataclass

import numpy as np

from napari_gametes.oocyte.simulate.cell import Pose
from napari_gametes.oocyte.simulate.material import Material
from napari_gametes.oocyte.simulate.texture import turned_noise
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.brushes import at_angle
from napari_gametes.vision.canvas import Canvas
from napari_gametes.vision.geometry import ray_angles, star
from napari_gametes.vision.randomness import Rng, log_uniform, wobble

_RAYS = 180  # radii in a blob's outline


@dataclass(frozen=True)
class Blob:
    """A small cell as it lies in the picture.

    Attributes
    ----------
    material : Material
    centre : (2,) float array
        As (y, x).
    half_axes : tuple of float
        Along `direction` and across it, in pixels.
    defocus : float
        Its blur, in pixels.
    direction : float
        In radians.
    opacity : float
        A factor on its material's shade and phase.
    """

    material: Material
    centre: Floats
    half_axes: tuple[float, float]
    defocus: float
    direction: float
    opacity: float


def paint_blob(canvas: Canvas, rng: Rng, blob: Blob, radius: float) -> Floats:
    """Paint a blob with a rough outline.

    Parameters
    ----------
    canvas : Canvas
    rng : numpy.random.Generator
    blob : Blob
    radius : float
        Of the oocyte's cytoplasm, in pixels.

    Returns
    -------
    (180, 2) float array
        Its outline, as (y, x).
    """
    radii = _rough_superellipse(rng, blob)
    window = canvas.window(blob.centre, reach=radii.max() + radius * 0.1 + 3 * blob.defocus)
    edge = at_angle(radii, window.angles())
    half_thickness = float(min(blob.half_axes))
    # Toward the ends a ray meets the outline aslant, and so overstates the distance to it.
    from_membrane = (window.distances() - edge) * np.sqrt(half_thickness / edge)
    texture = turned_noise(rng, Pose(blob.centre, radius, turn=blob.direction), window, blob.material.grain)
    shade, phase = blob.material.shade_and_phase(from_membrane, texture, half_thickness, radius)
    canvas.add(shade * blob.opacity, phase * blob.opacity, defocus=blob.defocus, window=window)
    return star(blob.centre, radii)


def _rough_superellipse(rng: Rng, blob: Blob) -> Floats:
    """Draw a blob's radii in pixels, at even angles in the picture."""
    squareness = rng.uniform(1.8, 2.9)  # 2 is an ellipse
    angles = ray_angles(_RAYS)
    along = np.abs(np.cos(angles) / blob.half_axes[0])
    across = np.abs(np.sin(angles) / blob.half_axes[1])
    radii = (along**squareness + across**squareness) ** (-1 / squareness)
    radii *= 1 + wobble(rng, _RAYS, amplitude=log_uniform(rng, 0.008, 0.08), orders=range(3, 10))
    return np.roll(radii, round(blob.direction * _RAYS / (2 * np.pi)))
