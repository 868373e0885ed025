"""Granules inside the zona, and cumulus cells and dirt on it: what a polar body must be told from.

Lengths are in cytoplasm radii unless their names end in `_px`. The ranges were set by eye.
"""

from typing import NamedTuple

from napari_gametes.oocyte.simulate.blob import Blob, paint_blob
from napari_gametes.oocyte.simulate.cell import RAYS, Cell, Pose
from napari_gametes.oocyte.simulate.material import related_material
from napari_gametes.oocyte.simulate.texture import turned_noise
from napari_gametes.vision.arrays import Floats, Integers
from napari_gametes.vision.brushes import at_angle, dots, inside
from napari_gametes.vision.canvas import Canvas, Window
from napari_gametes.vision.geometry import ray_angles, unit
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.randomness import Rng, any_angle, log_uniform, sometimes


class _Swarm(NamedTuple):
    """A kind of group of dots.

    `chance` is for a cell whose clutter is 1, `spreads` bound its standard deviation around the cell in turns, and
    `most_contrast` is in shade.
    """

    place: str
    chance: float
    most_dots: int
    spreads: tuple[float, float]
    largest_dot: float
    most_contrast: float


class _Band(NamedTuple):
    """The radii between which each dot of a swarm lies, and their blur."""

    inner: Floats
    outer: Floats
    defocus: float


_IN_THE_SPACE = _Swarm("space", chance=0.7, most_dots=90, spreads=(0.04, 1), largest_dot=0.035, most_contrast=0.6)
_ON_THE_ZONA = _Swarm("zona", chance=0.7, most_dots=90, spreads=(0.04, 1), largest_dot=0.05, most_contrast=1.1)
_CLUMP = _Swarm("clump", chance=0.4, most_dots=90, spreads=(0.008, 0.04), largest_dot=0.09, most_contrast=1.1)
_SHADOW = _Swarm("shadow", chance=0.4, most_dots=12, spreads=(0.008, 0.04), largest_dot=0.13, most_contrast=1.1)
_SWARMS = (_IN_THE_SPACE, _ON_THE_ZONA, _CLUMP, _CLUMP, _SHADOW)


def paint_clutter(canvas: Canvas, rng: Rng, cell: Cell, pose: Pose) -> None:
    """Paint single cumulus cells and swarms of dots, as many as the cell's `clutter` calls for."""
    for _ in range(rng.poisson(5 * cell.clutter)):
        _paint_cumulus_cell(canvas, rng, cell, pose)
    window = canvas.window(pose.centre, reach=pose.radius * 2.2)
    for swarm in _SWARMS:
        if rng.random() <= cell.clutter * swarm.chance:
            _paint_swarm(canvas, rng, cell, pose, window, swarm)


def paint_corona(canvas: Canvas, rng: Rng, pose: Pose, zona_outer_px: Floats) -> None:
    """Paint a coat of cumulus cells around much of the zona, and their roughness on it.

    Parameters
    ----------
    canvas : Canvas
    rng : numpy.random.Generator
    pose : Pose
    zona_outer_px : (720,) float array
        The radii of the zona's outer edge as it lies in the picture.
    """
    window = canvas.window(pose.centre, reach=pose.radius * 2.3)
    beyond_zona = (window.distances() - at_angle(zona_outer_px, window.angles())) / pose.radius
    lumps = turned_noise(rng, pose, window, grain=log_uniform(rng, 0.05, 0.2))
    patches = turned_noise(rng, pose, window, grain=rng.uniform(0.3, 0.8))

    thickness = rng.uniform(0.1, 0.55) + 0.15 * patches + 0.05 * lumps
    overlap_with_zona = rng.uniform(0, 0.17)
    fullness = rng.uniform(-0.3, 2)  # in standard deviations of `patches`; at 0, half of the coat is missing
    coat = inside(beyond_zona - thickness, softness=0.08)
    coat *= inside(-beyond_zona - overlap_with_zona, softness=0.12)
    coat *= inside(-patches - fullness)

    contrast = log_uniform(rng, 0.05, 0.4)
    mean_darkness = rng.uniform(0, 1)
    defocus = sometimes(rng, chance=0.5, low=0, high=0.04)
    shade = coat * contrast * (lumps - mean_darkness)
    phase = coat * (lumps + 1) * contrast * pose.radius * 0.12
    canvas.add(shade, phase, defocus=defocus * pose.radius, window=window)


def _paint_cumulus_cell(canvas: Canvas, rng: Rng, cell: Cell, pose: Pose) -> None:
    """Paint one cell that sticks to the zona or floats near it."""
    ray = int(rng.integers(RAYS))
    size = log_uniform(rng, 0.04, 0.2)
    clear_of_zona = size * rng.uniform(-0.3, 1.2)
    adrift = sometimes(rng, chance=0.3, low=0, high=0.3)
    distance = cell.zona_outer[ray] + clear_of_zona + adrift
    size_px = size * pose.radius
    blob = Blob(
        material=related_material(rng, cell.material, absorption=rng.uniform(-0.15, 0.45)),
        centre=pose.centre + unit(ray_angles(RAYS)[ray] + pose.turn) * distance * pose.radius,
        half_axes=(size_px, size_px * rng.uniform(0.7, 1.4)),
        defocus=sometimes(rng, chance=0.5, low=0, high=0.045) * pose.radius,
        direction=any_angle(rng),
        opacity=rng.uniform(0.7, 2),
    )
    paint_blob(canvas, rng, blob, pose.radius)


def _paint_swarm(canvas: Canvas, rng: Rng, cell: Cell, pose: Pose, window: Window, swarm: _Swarm) -> None:
    """Paint a group of dots, which darken the light and bend it like small lenses."""
    count = int(log_uniform(rng, 3, swarm.most_dots))
    spread_in_rays = RAYS * log_uniform(rng, *swarm.spreads)
    middle_ray = rng.uniform(0, RAYS)
    rays = rng.normal(middle_ray, spread_in_rays, count).astype(int) % RAYS
    band = _random_band(rng, cell, rays, swarm.place)
    distances = band.inner + (band.outer - band.inner) * rng.random(count)
    centres = window.point + unit(ray_angles(RAYS)[rays] + pose.turn) * distances[:, None] * pose.radius
    radii_px = pose.radius * swarm.largest_dot * rng.uniform(0.2, 1, count)
    density = dots(window.shape, centres, radii_px, values=rng.uniform(0.3, 1, count))

    contrast = log_uniform(rng, 0.1, swarm.most_contrast)
    lens_strength = sometimes(rng, chance=0.6, low=0, high=2.5)
    side_of_focus = rng.choice([-1, 1])
    darkness = rng.uniform(0.1, 1)
    edges = density - blur(density, max(0.7, pose.radius * 0.025))
    lensing = lens_strength * edges * side_of_focus
    graininess = 1 + 0.3 * turned_noise(rng, pose, window, grain=0.04)
    shade = contrast * (lensing - density * darkness) * graininess
    phase = density * pose.radius * 0.06 * contrast
    canvas.add(shade, phase, defocus=band.defocus * pose.radius, window=window)


def _random_band(rng: Rng, cell: Cell, rays: Integers, place: str) -> _Band:
    """Draw where a swarm's dots may lie on their rays."""
    membrane = cell.membrane[rays]
    zona_inner = cell.zona_inner[rays]
    zona_outer = cell.zona_outer[rays]
    bands = {
        "space": _Band(membrane, zona_inner, defocus=sometimes(rng, chance=0.4, low=0, high=0.015)),
        "zona": _Band(zona_inner + 0.05, zona_outer + 0.15, defocus=sometimes(rng, chance=0.5, low=0, high=0.025)),
        "clump": _Band(
            inner=zona_outer - 0.06,
            outer=zona_outer + rng.uniform(0.1, 0.5),
            defocus=sometimes(rng, chance=0.6, low=0, high=0.04),
        ),
        "shadow": _Band(membrane - 0.1, zona_outer + 0.1, defocus=rng.uniform(0.04, 0.08)),
    }
    return bands[place]
