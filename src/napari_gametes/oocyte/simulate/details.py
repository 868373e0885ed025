"""Paint the details of a simulated oocyte: textures, small cells, clutter, blastomeres, creases and a blastocyst.

Lengths are in cytoplasm radii unless their names end in `_px`, but distances `from_` an edge are in pixels, and
negative inside it. The constants and the ranges were set by eye.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from napari_gametes.oocyte.simulate.cell import RAYS, Cell, Material, Piece, Pose, related_material
from napari_gametes.vision.arrays import Floats, Integers
from napari_gametes.vision.canvas import Canvas, Window, draw_discs, gaussian_bump, sample_at_angle, soft_coverage
from napari_gametes.vision.geometry import angle_of, length_of, ray_angles, star_polygon, unit_vector
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.randomness import (
    Rng,
    log_uniform,
    random_angle,
    random_harmonics,
    random_seed,
    uniform_or_zero,
)

_TILE_SIDE = 96  # grains, after which a texture repeats
_FINEST_GRAIN = 1.1  # pixels
_TILT_PER_LAYER = 0.22  # radians of tilt that bring a new layer of granules into focus
_SLIDE_PER_TILT = 0.3  # cytoplasm radii that the granules move for a radian of tilt
_LAYERS = 1000  # after which they repeat; a seed cannot be negative, as a tilt can


def cell_noise(rng: Rng, pose: Pose, window: Window, grain: float, follows_tilt: bool = False) -> Floats:
    """Draw a noise texture that is fixed to the cell, and so turns with it about the `window`'s point.

    It is a float32 array of the window's shape, with mean 0 and a variance of about 1. `grain` is the size of its
    features, in cytoplasm radii. With `follows_tilt`, tilting the cell slides it and brings other granules into focus.
    """
    depth_in_layers = pose.tilt / _TILT_PER_LAYER if follows_tilt else 0.0
    tile = _tile_at_depth(random_seed(rng), depth_in_layers)

    grain_px = max(grain * pose.radius, _FINEST_GRAIN)
    sine = np.sin(pose.turn) / grain_px
    cosine = np.cos(pose.turn) / grain_px
    top, left = (-window.point).tolist()
    slide = _SLIDE_PER_TILT * depth_in_layers * _TILT_PER_LAYER * pose.radius / grain_px
    window_to_tile = np.array(
        [
            [cosine, sine, cosine * left + sine * top + slide],
            [-sine, cosine, cosine * top - sine * left],
        ]
    )
    height, width = window.shape
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    turned = cv2.warpAffine(tile, window_to_tile, (width, height), flags=flags, borderMode=cv2.BORDER_WRAP)
    return np.asarray(turned, np.float32)


def _tile_at_depth(seed: int, depth_in_layers: float) -> Floats:
    """Blend the two nearest layers of noise, by a cosine and a sine so that the variance stays 1."""
    layer = int(np.floor(depth_in_layers))
    blend = (depth_in_layers - layer) * np.pi / 2
    if blend == 0:
        return _tile(seed, layer)
    return float(np.cos(blend)) * _tile(seed, layer) + float(np.sin(blend)) * _tile(seed, layer + 1)


def _tile(seed: int, layer: int) -> Floats:
    """Return one layer's square of white noise."""
    rng = np.random.default_rng([seed, layer % _LAYERS])
    return rng.standard_normal((_TILE_SIDE, _TILE_SIDE), dtype=np.float32)


_BLOB_RAYS = 180  # radii in a blob's outline


@dataclass(frozen=True)
class Blob:
    """A small rounded cell in the image: a polar body, a cumulus cell, a vacuole or a pronucleus.

    Attributes
    ----------
    material : Material
    centre : (2,) float array
        As (y, x).
    half_axes : tuple of float
        Along `direction` and across it, in pixels.
    defocus : float
        The standard deviation of its blur, in pixels.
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
    """Paint a blob, and return its rough (180, 2) outline of (y, x). `radius` is the oocyte's, in pixels."""
    radii = _rough_superellipse(rng, blob)
    window = canvas.window(blob.centre, reach=radii.max() + radius * 0.1 + 3 * blob.defocus)
    edge = sample_at_angle(radii, window.angles())
    half_thickness = float(min(blob.half_axes))
    # Toward the ends a ray meets the outline obliquely, and so overstates the distance to it.
    from_membrane = (window.distances() - edge) * np.sqrt(half_thickness / edge)
    texture = cell_noise(rng, Pose(blob.centre, radius, turn=blob.direction), window, blob.material.grain)
    shade, phase = blob.material.shade_and_phase(from_membrane, texture, half_thickness, radius)
    canvas.add(shade * blob.opacity, phase * blob.opacity, defocus=blob.defocus, window=window)
    return star_polygon(blob.centre, radii)


def _rough_superellipse(rng: Rng, blob: Blob) -> Floats:
    """Draw a blob's radii in pixels, at even angles in the image."""
    squareness = rng.uniform(1.8, 2.9)  # 2 is an ellipse
    angles = ray_angles(_BLOB_RAYS)
    along = np.abs(np.cos(angles) / blob.half_axes[0])
    across = np.abs(np.sin(angles) / blob.half_axes[1])
    radii = (along**squareness + across**squareness) ** (-1 / squareness)
    radii *= 1 + random_harmonics(rng, _BLOB_RAYS, amplitude=log_uniform(rng, 0.008, 0.08), orders=range(3, 10))
    return np.roll(radii, round(blob.direction * _BLOB_RAYS / (2 * np.pi)))


class _Cluster(NamedTuple):
    """A kind of cluster of dots.

    `chance` is for a cell whose clutter is 1, `spreads` bound its standard deviation around the cell in full turns, and
    `max_contrast` is in shade.
    """

    place: str
    chance: float
    max_dots: int
    spreads: tuple[float, float]
    largest_dot: float
    max_contrast: float


class _Band(NamedTuple):
    """The radii between which each dot of a cluster lies, and the dots' blur."""

    inner: Floats
    outer: Floats
    defocus: float


_IN_THE_SPACE = _Cluster("space", chance=0.7, max_dots=90, spreads=(0.04, 1), largest_dot=0.035, max_contrast=0.6)
_ON_THE_ZONA = _Cluster("zona", chance=0.7, max_dots=90, spreads=(0.04, 1), largest_dot=0.05, max_contrast=1.1)
_CLUMP = _Cluster("clump", chance=0.4, max_dots=90, spreads=(0.008, 0.04), largest_dot=0.09, max_contrast=1.1)
_SHADOW = _Cluster("shadow", chance=0.4, max_dots=12, spreads=(0.008, 0.04), largest_dot=0.13, max_contrast=1.1)
_CLUSTERS = (_IN_THE_SPACE, _ON_THE_ZONA, _CLUMP, _CLUMP, _SHADOW)


def paint_clutter(canvas: Canvas, rng: Rng, cell: Cell, pose: Pose) -> None:
    """Paint granules, cumulus cells and dirt that could be mistaken for a polar body, by the cell's `clutter`."""
    for _ in range(rng.poisson(5 * cell.clutter)):
        _paint_cumulus_cell(canvas, rng, cell, pose)
    window = canvas.window(pose.centre, reach=pose.radius * 2.2)
    for cluster in _CLUSTERS:
        if rng.random() <= cell.clutter * cluster.chance:
            _paint_cluster(canvas, rng, cell, pose, window, cluster)


def _paint_cumulus_cell(canvas: Canvas, rng: Rng, cell: Cell, pose: Pose) -> None:
    """Paint one cell that sticks to the zona or floats near it."""
    ray = int(rng.integers(RAYS))
    size = log_uniform(rng, 0.04, 0.2)
    clear_of_zona = size * rng.uniform(-0.3, 1.2)
    gap = uniform_or_zero(rng, chance=0.3, low=0, high=0.3)
    distance = cell.zona_outer[ray] + clear_of_zona + gap
    size_px = size * pose.radius
    blob = Blob(
        material=related_material(rng, cell.material, absorption=rng.uniform(-0.15, 0.45)),
        centre=pose.centre + unit_vector(ray_angles(RAYS)[ray] + pose.turn) * distance * pose.radius,
        half_axes=(size_px, size_px * rng.uniform(0.7, 1.4)),
        defocus=uniform_or_zero(rng, chance=0.5, low=0, high=0.045) * pose.radius,
        direction=random_angle(rng),
        opacity=rng.uniform(0.7, 2),
    )
    paint_blob(canvas, rng, blob, pose.radius)


def _paint_cluster(canvas: Canvas, rng: Rng, cell: Cell, pose: Pose, window: Window, cluster: _Cluster) -> None:
    """Paint a cluster of dots, which darken the light and bend it like small lenses."""
    count = int(log_uniform(rng, 3, cluster.max_dots))
    spread_in_rays = RAYS * log_uniform(rng, *cluster.spreads)
    middle_ray = rng.uniform(0, RAYS)
    rays = rng.normal(middle_ray, spread_in_rays, count).astype(int) % RAYS
    band = _random_band(rng, cell, rays, cluster.place)
    distances = band.inner + (band.outer - band.inner) * rng.random(count)
    centres = window.point + unit_vector(ray_angles(RAYS)[rays] + pose.turn) * distances[:, None] * pose.radius
    radii_px = pose.radius * cluster.largest_dot * rng.uniform(0.2, 1, count)
    density = draw_discs(window.shape, centres, radii_px, values=rng.uniform(0.3, 1, count))

    contrast = log_uniform(rng, 0.1, cluster.max_contrast)
    lens_strength = uniform_or_zero(rng, chance=0.6, low=0, high=2.5)
    side_of_focus = rng.choice([-1, 1])
    darkness = rng.uniform(0.1, 1)
    edges = density - blur(density, max(0.7, pose.radius * 0.025))
    lensing = lens_strength * edges * side_of_focus
    graininess = 1 + 0.3 * cell_noise(rng, pose, window, grain=0.04)
    shade = contrast * (lensing - density * darkness) * graininess
    phase = density * pose.radius * 0.06 * contrast
    canvas.add(shade, phase, defocus=band.defocus * pose.radius, window=window)


def _random_band(rng: Rng, cell: Cell, rays: Integers, place: str) -> _Band:
    """Draw where a cluster's dots may lie on their rays."""
    membrane = cell.membrane[rays]
    zona_inner = cell.zona_inner[rays]
    zona_outer = cell.zona_outer[rays]
    bands = {
        "space": _Band(membrane, zona_inner, defocus=uniform_or_zero(rng, chance=0.4, low=0, high=0.015)),
        "zona": _Band(
            zona_inner + 0.05, zona_outer + 0.15, defocus=uniform_or_zero(rng, chance=0.5, low=0, high=0.025)
        ),
        "clump": _Band(
            inner=zona_outer - 0.06,
            outer=zona_outer + rng.uniform(0.1, 0.5),
            defocus=uniform_or_zero(rng, chance=0.6, low=0, high=0.04),
        ),
        "shadow": _Band(membrane - 0.1, zona_outer + 0.1, defocus=rng.uniform(0.04, 0.08)),
    }
    return bands[place]


_SMALLEST_BLASTOMERE = 0.3  # smaller pieces are round, and press on no neighbour
_SIDE_BY_SIDE = 0.6  # pieces whose depths differ by less than this fraction of their distance flatten each other


def paint_pieces(canvas: Canvas, rng: Rng, cell: Cell, pose: Pose) -> None:
    """Paint the blastomeres and fragments that replace a cell's cytoplasm."""
    focus = rng.uniform(-0.25, 0.25)
    blur_per_depth = log_uniform(rng, 0.015, 0.09)
    fading_per_depth = rng.uniform(0.3, 1.2)
    faintest_rim = uniform_or_zero(rng, chance=0.8, low=0.03, high=0.15)
    whole_window = canvas.window(pose.centre, reach=pose.radius * 2)
    texture = np.zeros(canvas.shape, np.float32)
    texture[whole_window.rows, whole_window.columns] = cell_noise(rng, pose, whole_window, cell.material.grain)

    for piece in cell.pieces:
        size = float(piece.radii.mean())
        out_of_focus = max(abs(piece.depth - focus) - size / 3, 0)
        centre = _piece_centre(piece, pose)
        window = canvas.window(centre, reach=(piece.radii.max() + 0.2) * pose.radius)
        from_membrane = window.distances() - sample_at_angle(piece.radii, window.angles() - pose.turn) * pose.radius
        if size > _SMALLEST_BLASTOMERE:
            from_membrane = _flattened(from_membrane, window, piece, cell, pose)
        material = replace(
            cell.material, absorption=cell.material.absorption * size, rim=max(cell.material.rim, faintest_rim)
        )
        granules = texture[window.rows, window.columns] * rng.choice([-1, 1]) * rng.uniform(0.5, 1)
        shade, phase = material.shade_and_phase(from_membrane, granules, size * pose.radius, pose.radius)
        opacity = max(1 - fading_per_depth * out_of_focus, 0.35)
        canvas.add(shade * opacity, phase * opacity, defocus=blur_per_depth * out_of_focus * pose.radius, window=window)


def _piece_centre(piece: Piece, pose: Pose) -> Floats:
    return pose.centre + unit_vector(angle_of(piece.centre) + pose.turn) * length_of(piece.centre) * pose.radius


def _flattened(from_membrane: Floats, window: Window, piece: Piece, cell: Cell, pose: Pose) -> Floats:
    """Cut a blastomere off where it meets those beside it, with rounded corners."""
    rounding_px = 0.08 * pose.radius
    size = piece.radii.mean()
    for other in cell.pieces:
        apart = float(length_of(other.centre - piece.centre))
        other_size = other.radii.mean()
        is_beside = abs(other.depth - piece.depth) < _SIDE_BY_SIDE * apart
        if is_beside and other_size > _SMALLEST_BLASTOMERE and apart < size + other_size:
            along, _ = window.along_and_across(float(angle_of(other.centre - piece.centre)) + pose.turn)
            to_contact = apart * size / (size + other_size) + 0.05
            from_contact = along - to_contact * pose.radius
            from_membrane = np.logaddexp(from_membrane / rounding_px, from_contact / rounding_px) * rounding_px
    return from_membrane


def paint_creases(canvas: Canvas, rng: Rng, cell: Cell, pose: Pose, window: Window, from_membrane: Floats) -> None:
    """Paint the folds at a shrunken cell's corners: a line across the corner, and thinner cytoplasm beyond it."""
    for angle in cell.creases:
        corner_px = float(sample_at_angle(cell.membrane, np.array(angle))) * pose.radius
        along, across = window.along_and_across(angle + pose.turn + rng.normal(0, 0.12))
        bend = rng.uniform(0, 0.7) * across**2 / pose.radius
        from_fold = along + bend - corner_px + rng.uniform(0.04, 0.2) * pose.radius
        near = gaussian_bump(across, rng.uniform(0.12, 0.35) * pose.radius) * soft_coverage(from_membrane) * (along > 0)
        line = gaussian_bump(from_fold, max(0.6, log_uniform(rng, 0.008, 0.04) * pose.radius))
        darkness = (cell.material.rim + 0.08) * rng.uniform(0.2, 1.3)
        beyond = soft_coverage(-from_fold, softness=0.04 * pose.radius)
        thinning = (cell.material.absorption + 0.1) * rng.uniform(-0.3, 0.7)
        phase = -beyond * near * cell.material.step * pose.radius * rng.uniform(0, 0.8)
        canvas.add((beyond * thinning - line * darkness) * near, phase, window=window)


def paint_blastocyst(canvas: Canvas, rng: Rng, cell: Cell, pose: Pose, window: Window, from_membrane: Floats) -> None:
    """Paint a hollow ball of small cells, with a thicker mass of them on one side."""
    points = np.stack([window.dy, window.dx], axis=-1) / pose.radius
    # Seen from above, the cells of a sphere crowd together toward its edge.
    distances = np.minimum(length_of(points), 1)
    on_sphere = points * (np.arcsin(0.97 * distances) / (distances + 1e-6))[..., None]
    spacing = rng.uniform(0.2, 0.5)
    grid = np.stack(np.meshgrid(*[np.arange(-1.6, 1.6, spacing)] * 2), axis=-1).reshape(-1, 2)
    nearest, _ = KDTree(grid + rng.normal(0, 0.28 * spacing, grid.shape)).query(on_sphere, k=2)
    domes = np.sqrt(np.clip((nearest[..., 1] - nearest[..., 0]) / spacing, 0, 1)).astype(np.float32)

    side = unit_vector(random_angle(rng))
    scallops = 0.05 * (domes - 0.5) + 0.015 * cell_noise(rng, pose, window, grain=0.25)
    from_cavity = length_of(points + side * (1 - cell.cavity) * rng.uniform(0.2, 0.85)) - cell.cavity + scallops
    from_mass = length_of(points - side * rng.uniform(0.2, 0.85)) - rng.uniform(0.2, 0.45) - 2 * scallops
    ball = soft_coverage(from_membrane)
    tissue = ball * np.maximum(soft_coverage(-from_cavity, 0.03), soft_coverage(from_mass, 0.06) * rng.uniform(0.4, 1))
    presence = tissue + (ball - tissue) * rng.uniform(0.1, 0.8)

    material = cell.material
    texture = cell_noise(rng, pose, window, material.grain) * material.granularity * rng.uniform(0.5, 1.2)
    line_px = max(0.6, material.rim_width * pose.radius)
    lines = ball * gaussian_bump(from_cavity * pose.radius, line_px) + gaussian_bump(from_membrane, line_px)
    borders = gaussian_bump(domes, 0.3) * rng.uniform(0.03, 0.3)
    shade = presence * (texture - borders) - tissue * (material.absorption * 0.6 + rng.uniform(0, 0.25))
    phase = (presence * domes * rng.uniform(0.02, 0.1) + tissue * material.step) * pose.radius
    defocus = uniform_or_zero(rng, chance=0.5, low=0, high=0.02) * pose.radius
    canvas.add(shade - lines * (material.rim + 0.05) * rng.uniform(0.3, 1), phase, defocus=defocus, window=window)
