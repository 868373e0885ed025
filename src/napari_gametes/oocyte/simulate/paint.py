"""Paint one simulated oocyte, and say exactly where its parts are."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_gametes.oocyte.simulate.cell import RAYS, Body, Cell, Material, Pose, related_material
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.canvas import (
    Canvas,
    Rng,
    Window,
    at_angle,
    bell,
    dots,
    inside,
    log_uniform,
    sometimes,
    wobble,
)
from napari_gametes.vision.geometry import area_and_centre, ray_angles, star, unit, wrap
from napari_gametes.vision.pixels import blur

_TEXTURE_DEPTH = 0.22  # radians of tilt that bring a new layer of granules into focus


@dataclass(frozen=True)
class BodyTruth:
    """`shows` when it lies beside the cytoplasm; `faint` when it is part hidden, so that either answer is fair."""

    centre: Array
    outline: Array
    shows: bool
    faint: bool


@dataclass(frozen=True)
class CellTruth:
    centre: Array
    radius: float
    membrane: Array
    zona_inner: Array
    zona_outer: Array
    zona_contrast: float
    bodies: list[BodyTruth]

    @property
    def polar_bodies(self) -> list[BodyTruth]:
        return [body for body in self.bodies if body.shows]


def paint_cell(canvas: Canvas, cell: Cell, pose: Pose) -> CellTruth:
    """Each part has its own random stream, so that a cell keeps its looks from pose to pose."""
    streams = [np.random.default_rng([cell.seed, part]) for part in range(6)]
    dent = pose.dent * bell(wrap(ray_angles(RAYS) - pose.dent_angle), pose.dent_width)
    shift = round(pose.turn * RAYS / (2 * np.pi))
    membrane, inner, outer = (
        (np.roll(radii, shift) - dent * give) * pose.radius
        for radii, give in ((cell.membrane, 1), (cell.zona_inner, 0.8), (cell.zona_outer, 0.7))
    )
    window, dy, dx = canvas.window(pose.centre, outer.max() + pose.radius * 0.15)
    reach, angle = np.hypot(dy, dx), np.arctan2(dy, dx)
    edges = [reach - at_angle(radii, angle) for radii in (membrane, inner, outer)]
    zona_contrast = _paint_zona(canvas, streams[0], pose, window, edges, (dy, dx))
    _paint_cytoplasm(canvas, streams[1], cell, pose, window, edges[0], (dy, dx))
    bodies = [_paint_body(canvas, streams[2], body, pose, membrane) for body in cell.bodies]
    _paint_inclusions(canvas, streams[3], cell, pose)
    _paint_clutter(canvas, streams[4], cell, pose)
    if streams[5].random() < cell.clutter - 0.6:
        _paint_corona(canvas, streams[5], pose, outer)
    outline = star(pose.centre, membrane)
    area, centre = area_and_centre(outline)
    return CellTruth(
        centre,
        float(np.sqrt(area / np.pi)),
        outline,
        star(pose.centre, inner),
        star(pose.centre, outer),
        zona_contrast,
        bodies,
    )


def _turned_noise(rng: Rng, pose: Pose, offsets: tuple[Array, Array], grain: float, layers: bool = False) -> Array:
    """Noise fixed to the cell. With `layers`, tilting slides it and brings other granules into focus."""
    seed, side = int(rng.integers(2**31)), 96
    depth = pose.tilt / _TEXTURE_DEPTH if layers else 0.0
    first = int(np.floor(depth))
    blend = (depth - first) * np.pi / 2
    tile = sum(
        float(weight) * np.random.default_rng([seed, layer % 1000]).standard_normal((side, side), dtype=np.float32)
        for layer, weight in ((first, np.cos(blend)), (first + 1, np.sin(blend)))
        if weight
    )
    grain = max(grain * pose.radius, 1.1)
    sine, cosine = np.sin(pose.turn) / grain, np.cos(pose.turn) / grain
    top, left = float(offsets[0][0, 0]), float(offsets[1][0, 0])
    slide = 0.3 * depth * _TEXTURE_DEPTH * pose.radius / grain
    matrix = np.array([[cosine, sine, cosine * left + sine * top + slide], [-sine, cosine, cosine * top - sine * left]])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(np.asarray(tile), matrix, offsets[0].shape[::-1], flags=flags, borderMode=cv2.BORDER_WRAP)


def _shade_and_phase(
    material: Material, distance: Array, size: float, radius: float, texture: Array
) -> tuple[Array, Array]:
    """A rounded cell of half-thickness `size`, from the signed distance to its membrane."""
    cover, width = inside(distance), max(0.55, material.rim_width * radius)
    depth = np.clip(-distance / size, 0, 1)
    dome = np.sqrt(depth * (2 - depth) + 0.02) - 0.02**0.5
    grains = texture * cover * material.granularity
    shade = -material.absorption * cover * (0.65 + 0.4 * dome) + grains * (0.5 if material.dome > 0.5 else 0.9)
    shade -= material.rim * bell(distance + width * 0.6, width)
    shade += material.halo * bell(distance - width * 2, width * 1.4) + material.fringe * bell(
        distance + width * 3.2, width
    )
    phase = material.dome * size * dome * 0.6 + material.step * radius * cover + grains * material.grain * radius * 2.2
    return shade, phase


def _paint_cytoplasm(
    canvas: Canvas, rng: Rng, cell: Cell, pose: Pose, window: Window, distance: Array, offsets: tuple[Array, Array]
) -> None:
    material = cell.material
    fine = _turned_noise(rng, pose, offsets, material.grain, layers=True)
    coarse = _turned_noise(rng, pose, offsets, material.grain * rng.uniform(1.8, 3.5), layers=True)
    cloud = _turned_noise(rng, pose, offsets, rng.uniform(0.25, 0.7))
    granules = np.maximum(coarse - 1.1, 0) * rng.uniform(-4, 2)
    texture = (fine + granules + coarse * rng.uniform(0, 0.5)) * (1 + rng.uniform(0, 0.3) * cloud)
    shade, phase = _shade_and_phase(material, distance, pose.radius, pose.radius, texture)
    shade += inside(distance) * cloud * rng.uniform(0, 0.04 + 0.12 * material.absorption)
    # The rim is seldom equally strong all round, and some cells have a clear or a beaded cortex.
    shade += (
        material.rim
        * sometimes(rng, 0.6, 0, 0.6)
        * np.tanh(cloud)
        * bell(distance, max(0.6, material.rim_width * pose.radius))
    )
    cortex = inside(distance) * inside(-distance - pose.radius * rng.uniform(0.06, 0.3), pose.radius * 0.15)
    shade += cortex * sometimes(rng, 0.25, -0.2, 0.5) * (material.absorption + 0.1)
    shade += cortex * coarse * sometimes(rng, 0.4, 0, 0.25) * material.absorption
    core = inside(
        distance + pose.radius * (rng.uniform(0.15, 0.5) + 0.04 * cloud), pose.radius * rng.uniform(0.05, 0.3)
    )
    shade -= core * sometimes(rng, 0.15, 0.05, 0.35) * (1 + 0.4 * fine)  # granules gathered in the middle
    canvas.add(window, shade, phase, sometimes(rng, 0.25, 0, 0.018) * pose.radius)


def _paint_zona(
    canvas: Canvas, rng: Rng, pose: Pose, window: Window, edges: list[Array], offsets: tuple[Array, Array]
) -> float:
    membrane, inner, outer = edges
    radius, contrast = pose.radius, log_uniform(rng, 0.015, 0.2)
    rough = _turned_noise(rng, pose, offsets, rng.uniform(0.025, 0.08))
    patchy = 1 + rng.uniform(0, 0.45) * _turned_noise(rng, pose, offsets, 0.6)
    outer = outer + rough * radius * sometimes(rng, 0.6, 0, 0.025)
    shell = inside(-inner, max(1, radius * rng.uniform(0.01, 0.05))) * inside(
        outer, radius * log_uniform(rng, 0.025, 0.16)
    )
    across = np.clip(inner / np.maximum(inner - outer, 1), 0, 1)
    layers = np.sin(across * rng.uniform(4, 22) + rng.uniform(0, 7)) * sometimes(rng, 0.6, 0, 0.35)
    shade = -shell * (rng.uniform(-0.2, 1) + layers + rough * rng.uniform(0.05, 0.7) * (0.4 + across))
    width = max(0.6, radius * rng.uniform(0.008, 0.025))
    shade -= sometimes(rng, 0.75, -0.5, 1.5) * bell(inner, width) + sometimes(rng, 0.5, -0.3, 0.9) * bell(
        outer, width * 1.3
    )
    space = inside(inner) * inside(-membrane)
    shade += space * (sometimes(rng, 0.5, 0, 1.0) + rough * sometimes(rng, 0.35, 0, 1.1))
    phase = shell * (1 + 0.12 * rough + 0.3 * layers) * radius * rng.uniform(0.05, 0.4)
    canvas.add(window, shade * patchy * contrast, phase * contrast)
    return contrast


def paint_blob(
    canvas: Canvas,
    rng: Rng,
    material: Material,
    centre: Array,
    half_axes: tuple[float, float],
    turn: float,
    radius: float,
    defocus: float,
    opacity: float = 1.0,
) -> Array:
    """A small cell whose first half-axis points along `turn`. Returns its outline."""
    count = 180
    angles, power = ray_angles(count), rng.uniform(1.8, 2.9)
    radii = (np.abs(np.cos(angles) / half_axes[0]) ** power + np.abs(np.sin(angles) / half_axes[1]) ** power) ** (
        -1 / power
    )
    radii *= 1 + wobble(rng, count, log_uniform(rng, 0.008, 0.08), range(3, 10))
    radii = np.roll(radii, round(turn * count / (2 * np.pi)))
    window, dy, dx = canvas.window(centre, radii.max() + radius * 0.1 + 3 * defocus)
    edge, size = at_angle(radii, np.arctan2(dy, dx)), float(min(half_axes))
    distance = (np.hypot(dy, dx) - edge) * np.sqrt(size / edge)
    texture = _turned_noise(rng, Pose(centre, radius, turn), (dy, dx), material.grain)
    shade, phase = _shade_and_phase(material, distance, size, radius, texture)
    canvas.add(window, shade * opacity, phase * opacity, defocus)
    return star(centre, radii)


def _paint_body(canvas: Canvas, rng: Rng, body: Body, pose: Pose, membrane: Array) -> BodyTruth:
    radius, angle, elevation = pose.radius, body.angle + pose.turn, body.elevation + pose.tilt
    size = float(np.sqrt(max(1 - pose.drawn_out, 1e-3)))
    sunk = pose.dent * float(bell(wrap(angle - pose.dent_angle), pose.dent_width))
    distance = (body.distance - sunk + body.half_height * (1 - size)) * np.cos(elevation) * radius
    centre = pose.centre + unit(angle) * distance
    depth = abs(np.sin(elevation))
    defocus = (body.defocus + 0.09 * depth**2) * radius
    opacity = (1 - 0.75 * depth) * (pose.drawn_out < 1)
    height, width = body.half_height * radius * size, body.half_width * radius * size
    pieces = []
    for place in np.linspace(-1, 1, 2 * body.fragments + 1)[1::2]:
        offset, half_axes = np.zeros(2), (height, width)
        if body.fragments > 1:
            offset = unit(angle + np.pi / 2) * place * width + unit(angle) * height * (
                rng.uniform(-0.25, 0.25) - 0.2 * place**2
            )
            half_axes = (height * rng.uniform(0.6, 1.05), width / body.fragments * rng.uniform(1, 1.5))
        turn = angle + rng.normal(0, 0.1)
        pieces.append(
            paint_blob(canvas, rng, body.material, centre + offset, half_axes, turn, radius, defocus, opacity)
        )
    outline = cv2.convexHull(np.concatenate(pieces).astype(np.float32))[:, 0]
    clearance = (distance - float(at_angle(membrane, np.array(angle)))) / (body.half_height * radius)
    shows = bool(clearance > 0.15 and pose.drawn_out < 0.5)
    return BodyTruth(centre, outline, shows, faint=bool(not shows and clearance > -0.5 and pose.drawn_out < 1))


def _paint_inclusions(canvas: Canvas, rng: Rng, cell: Cell, pose: Pose) -> None:
    """Pronuclei, vacuoles, and fragments above or below the cytoplasm."""
    for _ in range(rng.poisson(1.2) if cell.species != "porcine" else 0):
        size = log_uniform(rng, 0.04, 0.26)
        centre = pose.centre + unit(rng.uniform(0, 7) + pose.turn) * rng.uniform(0, 0.93 - size) * pose.radius
        centre[1] -= (centre[1] - pose.centre[1]) * (1 - np.cos(pose.tilt))
        material = related_material(rng, cell.material, rng.uniform(-0.25, 0.2))
        half_axes = (size * pose.radius, size * pose.radius * rng.uniform(0.8, 1.3))
        defocus = sometimes(rng, 0.6, 0, 0.04) * pose.radius
        paint_blob(canvas, rng, material, centre, half_axes, pose.turn, pose.radius, defocus, rng.uniform(0.2, 0.9))


def _paint_corona(canvas: Canvas, rng: Rng, pose: Pose, zona: Array) -> None:
    """A coat of cumulus cells around much of the zona, and their roughness on it."""
    radius = pose.radius
    window, dy, dx = canvas.window(pose.centre, radius * 2.3)
    outside = (np.hypot(dy, dx) - at_angle(zona, np.arctan2(dy, dx))) / radius
    lumps = _turned_noise(rng, pose, (dy, dx), log_uniform(rng, 0.05, 0.2))
    patches = _turned_noise(rng, pose, (dy, dx), rng.uniform(0.3, 0.8))
    depth = rng.uniform(0.1, 0.55) + 0.15 * patches + 0.05 * lumps
    coat = (
        inside(outside - depth, 0.08)
        * inside(-outside - rng.uniform(0, 0.17), 0.12)
        * inside(-patches - rng.uniform(-0.3, 2))
    )
    strength = log_uniform(rng, 0.05, 0.4)
    shade = coat * strength * (lumps - rng.uniform(0, 1))
    canvas.add(window, shade, coat * (lumps + 1) * strength * radius * 0.12, sometimes(rng, 0.5, 0, 0.04) * radius)


def _paint_clutter(canvas: Canvas, rng: Rng, cell: Cell, pose: Pose) -> None:
    """Granules inside the zona, and cumulus cells and dirt on it: what a polar body must be told from."""
    radius = pose.radius
    for _ in range(rng.poisson(5 * cell.clutter)):
        ray, size = int(rng.integers(RAYS)), log_uniform(rng, 0.04, 0.2)
        distance = cell.zona_outer[ray] + size * rng.uniform(-0.3, 1.2) + sometimes(rng, 0.3, 0, 0.3)
        centre = pose.centre + unit(ray_angles(RAYS)[ray] + pose.turn) * distance * radius
        material = related_material(rng, cell.material, rng.uniform(-0.15, 0.45))
        half_axes = (size * radius, size * radius * rng.uniform(0.7, 1.4))
        defocus = sometimes(rng, 0.5, 0, 0.045) * radius
        paint_blob(canvas, rng, material, centre, half_axes, rng.uniform(0, 7), radius, defocus, rng.uniform(0.7, 2))
    window, dy, dx = canvas.window(pose.centre, radius * 2.2)
    origin = -np.array([dy[0, 0], dx[0, 0]])
    for place in ("space", "zona", "clump", "clump", "shadow"):
        if rng.random() > cell.clutter * (0.7 if place in ("space", "zona") else 0.4):
            continue
        count = int(log_uniform(rng, 3, 90 if place != "shadow" else 12))
        spread = RAYS * (log_uniform(rng, 0.04, 1) if place in ("space", "zona") else log_uniform(rng, 0.008, 0.04))
        rays = rng.normal(rng.uniform(0, RAYS), spread, count).astype(int) % RAYS
        low, high, largest, defocus = {
            "space": (cell.membrane[rays], cell.zona_inner[rays], 0.035, sometimes(rng, 0.4, 0, 0.015)),
            "zona": (cell.zona_inner[rays] + 0.05, cell.zona_outer[rays] + 0.15, 0.05, sometimes(rng, 0.5, 0, 0.025)),
            "clump": (
                cell.zona_outer[rays] - 0.06,
                cell.zona_outer[rays] + rng.uniform(0.1, 0.5),
                0.09,
                sometimes(rng, 0.6, 0, 0.04),
            ),
            "shadow": (cell.membrane[rays] - 0.1, cell.zona_outer[rays] + 0.1, 0.13, rng.uniform(0.04, 0.08)),
        }[place]
        distances = low + (high - low) * rng.random(count)
        centres = origin + unit(ray_angles(RAYS)[rays] + pose.turn) * distances[:, None] * radius
        layer = dots(dy.shape, centres, radius * largest * rng.uniform(0.2, 1, count), rng.uniform(0.3, 1, count))
        strength = log_uniform(rng, 0.1, 0.6 if place == "space" else 1.1)
        lensing = sometimes(rng, 0.6, 0, 2.5) * (layer - blur(layer, max(0.7, radius * 0.025))) * rng.choice([-1, 1])
        shade = (
            strength * (lensing - layer * rng.uniform(0.1, 1)) * (1 + 0.3 * _turned_noise(rng, pose, (dy, dx), 0.04))
        )
        canvas.add(window, shade, layer * radius * 0.06 * strength, defocus * radius)
