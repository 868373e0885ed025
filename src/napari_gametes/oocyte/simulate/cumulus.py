"""Paint the cumulus cells around a simulated oocyte. Lengths are in cytoplasm radii unless their names end in `_px`."""

import numpy as np

from napari_gametes.oocyte.simulate.cell import RAYS, Cell, Pose
from napari_gametes.oocyte.simulate.details import cell_noise
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.canvas import Canvas, draw_discs, gaussian_bump, sample_at_angle, soft_coverage
from napari_gametes.vision.geometry import unit_vector
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.randomness import Rng, log_uniform, random_harmonics, uniform_or_zero


def paint_corona(canvas: Canvas, rng: Rng, pose: Pose, zona_outer_px: Floats) -> None:
    """Paint a coat of cumulus cells around much of the zona, whose outer edge has these (720,) radii in the image."""
    window = canvas.window(pose.centre, reach=pose.radius * 2.3)
    beyond_zona = (window.distances() - sample_at_angle(zona_outer_px, window.angles())) / pose.radius
    lumps = cell_noise(rng, pose, window, grain=log_uniform(rng, 0.05, 0.2))
    patches = cell_noise(rng, pose, window, grain=rng.uniform(0.3, 0.8))

    thickness = rng.uniform(0.1, 0.55) + 0.15 * patches + 0.05 * lumps
    overlap_with_zona = rng.uniform(0, 0.17)
    fullness = rng.uniform(-0.3, 2)  # in standard deviations of `patches`; at 0, half of the coat is missing
    coat = soft_coverage(beyond_zona - thickness, softness=0.08)
    coat *= soft_coverage(-beyond_zona - overlap_with_zona, softness=0.12)
    coat *= soft_coverage(-patches - fullness)

    contrast = log_uniform(rng, 0.05, 0.4)
    mean_darkness = rng.uniform(0, 1)
    defocus = uniform_or_zero(rng, chance=0.5, low=0, high=0.04)
    shade = coat * contrast * (lumps - mean_darkness)
    phase = coat * (lumps + 1) * contrast * pose.radius * 0.12
    canvas.add(shade, phase, defocus=defocus * pose.radius, window=window)


def paint_cumulus(canvas: Canvas, rng: Rng, cell: Cell, pose: Pose, zona_outer_px: Floats) -> Floats:
    """Paint a shell of small cells all round an oocyte, above and below it too. Return its (720,) radii in pixels."""
    unevenness = random_harmonics(rng, RAYS, rng.uniform(0.05, 0.4), orders=range(1, 6))
    unevenness += random_harmonics(rng, RAYS, uniform_or_zero(rng, chance=0.5, low=0.1, high=0.6), orders=range(2, 5))
    outer_px = zona_outer_px + cell.cumulus * np.clip(1 + unevenness, 0.15, 1.9) * pose.radius
    window = canvas.window(pose.centre, reach=outer_px.max() + 0.3 * pose.radius)
    zona = sample_at_angle(zona_outer_px, window.angles()) / pose.radius
    distances = window.distances() / pose.radius
    outer = sample_at_angle(outer_px, window.angles()) / pose.radius + 0.025 * cell_noise(rng, pose, window, grain=0.15)
    depth = np.sqrt(np.maximum(outer**2 - distances**2, 0)) - np.sqrt(np.maximum(zona**2 - distances**2, 0))
    thickness = blur((depth / depth.max()).clip(0).astype(np.float32), 0.06 * pose.radius)

    # The layers scatter the light that has passed the oocyte.
    behind = canvas.shade[window.rows, window.columns]
    veil = rng.uniform(0.5, 0.95) * soft_coverage(distances - outer, softness=0.2)
    behind += veil * (blur(behind, rng.uniform(0.035, 0.1) * pose.radius) - behind)

    cell_radius = rng.uniform(0.045, 0.11)
    count = int(rng.uniform(0.4, 1.2) * (outer.mean() / cell_radius) ** 2)
    offsets = unit_vector(rng.uniform(0, 2 * np.pi, count)) * (np.sqrt(rng.random(count)) * outer.max())[:, None]
    radii_px = cell_radius * pose.radius * rng.uniform(0.6, 1.2, count)
    cells = draw_discs(window.shape, window.point + offsets * pose.radius, radii_px, rng.uniform(0.2, 1, count))
    grain = cells - cells.mean() + 0.3 * cell_noise(rng, pose, window, grain=cell_radius * rng.uniform(0.6, 1.5))
    is_over_oocyte = soft_coverage(distances - rng.uniform(0.75, 1.0), softness=0.3)
    grain += is_over_oocyte * (blur(grain, rng.uniform(0.01, 0.06) * pose.radius) - grain)

    if cell.is_compact:
        coat = soft_coverage(distances - outer, softness=rng.uniform(0.02, 0.1))
        zona_glow = gaussian_bump(distances - zona + 0.15, rng.uniform(0.08, 0.18)) * rng.uniform(0, 0.45)
        rim = gaussian_bump(distances - outer + 0.04, rng.uniform(0.03, 0.1)) * uniform_or_zero(
            rng, chance=0.7, low=0, high=0.5
        )
        clouds = cell_noise(rng, pose, window, grain=0.3) * rng.uniform(0, 0.12)
        darkness = coat * log_uniform(rng, 0.3, 1.7) * (1 - zona_glow + rim + clouds + thickness * rng.uniform(0, 0.3))
        contrast = coat * log_uniform(rng, 0.08, 0.5)
    else:
        contrast = log_uniform(rng, 0.12, 0.7) * np.sqrt(thickness)
        darkness = log_uniform(rng, 0.08, 1.6) * thickness
    canvas.add(-darkness - grain * contrast, phase=grain * contrast * pose.radius * 0.06, window=window)
    return outer_px
