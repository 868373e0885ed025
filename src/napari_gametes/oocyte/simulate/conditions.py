"""Conditions of a simulated oocyte: shrunken, cleaved, fragmented, still in its cumulus, and so on.

Lengths are in radii of the healthy cytoplasm, and angles in radians. The ranges were set by eye.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from napari_gametes.oocyte.simulate.cell import RAYS, Body, Cell, Piece, bump, make_cell, related_material
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import circular_smoother, ray_angles, unit_vector, wrap_angle
from napari_gametes.vision.randomness import Rng, log_uniform, pick, random_angle, random_harmonics, uniform_or_zero

_BLASTOMERE_COUNT_CHANCES = {2: 0.27, 3: 0.09, 4: 0.22, 5: 0.06, 6: 0.07, 8: 0.14, 12: 0.08, 20: 0.07}
_DEEPEST_HOLLOW = 0.2
_LARGEST_BLEB = 0.068  # its mean radius; that of a polar body is 0.085 or more
_CLEAR_OF_BODY = 0.7
_PACKING_STEPS = 30
_ENVELOPE_SMOOTHING = 12.0  # rays


def whole(rng: Rng, cell: Cell) -> Cell:
    """Leave a cell as it is."""
    return cell


def with_touching_bodies(rng: Rng, cell: Cell) -> Cell:
    """Draw a cell of the same species whose two polar bodies touch, as a zygote's often do."""
    cell = make_cell(rng, cell.species, body_count=2, clutter=cell.clutter)
    first, second = (replace(body, fragments=1) for body in cell.bodies)
    apart = (first.half_width + second.half_width) * rng.uniform(0.8, 1.1) / first.distance
    angle = first.angle + apart * float(np.sign(wrap_angle(second.angle - first.angle)))
    second = replace(second, angle=angle, distance=first.distance + rng.normal(0, 0.03))
    room = max(second.distance + second.half_height - cell.zona_inner[_ray(angle)], 0) * bump(angle, width=0.7)
    return replace(cell, bodies=(first, second), zona_inner=cell.zona_inner + room, zona_outer=cell.zona_outer + room)


def with_nested_body(rng: Rng, cell: Cell) -> Cell:
    """Draw a cell whose zona is so tight that the polar body lies in a hollow, and hardly bulges."""
    (body,) = make_cell(rng, cell.species, body_count=1, clutter=0).bodies
    cell = make_cell(rng, cell.species, body_count=0, clutter=cell.clutter)
    depth = min(body.half_height * rng.uniform(0.6, 1.8), _DEEPEST_HOLLOW)
    membrane = cell.membrane - depth * bump(body.angle, width=body.half_width * rng.uniform(0.7, 1.4))
    distance = membrane[_ray(body.angle)] + body.half_height * rng.uniform(0.4, 1.0)
    zona_inner = cell.membrane + (cell.zona_inner - cell.membrane) * rng.uniform(0.1, 0.6)
    zona_inner += max(distance + body.half_height - zona_inner[_ray(body.angle)], 0) * bump(body.angle, width=0.6)
    return replace(
        cell,
        membrane=membrane,
        zona_inner=zona_inner,
        zona_outer=cell.zona_outer + zona_inner - cell.zona_inner,
        bodies=(replace(body, distance=float(distance), defocus=min(body.defocus, 0.015)),),
    )


def with_straddling_body(rng: Rng, cell: Cell) -> Cell:
    """Draw a cell whose polar body lies a little above its equator, and so across the membrane."""
    (body,) = make_cell(rng, cell.species, body_count=1, clutter=0).bodies
    cell = make_cell(rng, cell.species, body_count=0, clutter=cell.clutter)
    half_height = body.half_height * (body.half_width / body.half_height) ** rng.uniform(0, 0.5)
    distance = cell.membrane[_ray(body.angle)] + half_height * rng.uniform(-0.6, 0.4)
    material = related_material(rng, cell.material, absorption=rng.uniform(-0.3, 0.15))
    material = replace(material, rim=max(material.rim, 0.12), step=max(material.step, 0.02))
    body = replace(body, distance=distance, half_height=half_height, defocus=0.0, material=material, straddles=True)
    return replace(cell, bodies=(body,))


def with_stuck_cells(rng: Rng, cell: Cell) -> Cell:
    """Add cumulus cells and debris as large as a polar body, which lie on the outside of the zona."""
    stuck = []
    for angle in random_angle(rng) + rng.normal(0, log_uniform(rng, 0.3, 3), rng.integers(1, 9)):
        half_height = log_uniform(rng, 0.05, 0.17)
        inner, outer = cell.zona_inner[_ray(angle)], cell.zona_outer[_ray(angle)]
        distance = inner + 0.05 + half_height + (outer - inner) * rng.uniform(0, 1)
        material = related_material(rng, cell.material, absorption=rng.uniform(-0.25, 0.7))
        material = replace(material, granularity=log_uniform(rng, 0.03, 0.35), step=log_uniform(rng, 0.01, 0.12))
        defocus = uniform_or_zero(rng, chance=0.5, low=0.005, high=0.045)
        half_width = half_height * log_uniform(rng, 0.7, 2)
        stuck.append(Body(angle, distance, half_width, half_height, 0.0, int(rng.integers(1, 4)), defocus, material))
    return replace(cell, blebs=tuple(stuck))


def in_another_plane(rng: Rng, cell: Cell) -> Cell:
    """Focus on the zona and not on the cytoplasm, or the other way round, as the planes of a stack do."""
    if rng.random() < 0.6:
        return replace(cell, cytoplasm_defocus=rng.uniform(0.015, 0.06))
    return replace(cell, zona_defocus=rng.uniform(0.015, 0.06))


def shrunken(rng: Rng, cell: Cell) -> Cell:
    """Shrink the cytoplasm, as a cryoprotectant does: it gets flat or hollow sides, corners and creases."""
    corner_count = int(rng.integers(4, 10))
    corners = random_angle(rng) + (np.arange(corner_count) + rng.uniform(-0.35, 0.35, corner_count)) * (
        2 * np.pi / corner_count
    )
    sag = np.zeros(RAYS)
    for start, end in zip(corners, np.roll(corners, -1), strict=True):
        span = (end - start) % (2 * np.pi)
        progress = (ray_angles(RAYS) - start) % (2 * np.pi) / span
        straight_sag = 1 - np.cos(span / 2)
        sag += np.where(progress < 1, 4 * progress * (1 - progress), 0) * min(
            straight_sag * rng.uniform(0.2, 1.5), 0.25
        )
    scale = rng.uniform(0.78, 1.0)
    radii = (1 - sag + sag.mean() / 2) @ circular_smoother(RAYS, int(rng.choice([1, 3, 6, 10])))
    membrane = np.minimum(cell.membrane * radii * scale, cell.zona_inner - 0.01)
    lowered = cell.membrane - membrane
    bodies = [replace(body, distance=body.distance - lowered[_ray(body.angle)]) for body in cell.bodies]
    creases = corners[rng.random(corner_count) < rng.uniform(0.1, 0.9)]
    return replace(cell, membrane=membrane, bodies=tuple(bodies), creases=tuple(creases))


def with_lookalikes(rng: Rng, cell: Cell) -> Cell:
    """Add features that real cells have and that resemble polar bodies: blebs, empty hollows and shrinkage corners."""
    if rng.random() < 0.45:
        cell = shrunken(rng, cell)
    membrane = cell.membrane
    blebs = []
    for angle in [*cell.creases[:3], *rng.uniform(0, 2 * np.pi, rng.integers(2, 7))]:
        if any(abs(wrap_angle(angle - body.angle)) < _CLEAR_OF_BODY for body in cell.bodies):
            continue
        if rng.random() < 0.4:
            membrane = membrane - rng.uniform(0.02, 0.13) * bump(angle, width=rng.uniform(0.08, 0.3))
        if rng.random() < 0.75:
            half_height = rng.uniform(0.018, 0.052)
            half_width = min(half_height * log_uniform(rng, 1, 7), _LARGEST_BLEB**2 / half_height)
            distance = membrane[_ray(angle)] + half_height * rng.uniform(-0.5, 1.8)
            material = related_material(rng, cell.material, cell.material.absorption * rng.uniform(0, 1.3))
            defocus = uniform_or_zero(rng, chance=0.4, low=0.005, high=0.025)
            blebs.append(Body(angle, distance, half_width, half_height, 0.0, 1, defocus, material))
    return replace(cell, membrane=membrane, blebs=tuple(blebs))


def cleaved(rng: Rng, cell: Cell) -> Cell:
    """Divide the cytoplasm into blastomeres, at times with some fragments among them."""
    count = pick(rng, _BLASTOMERE_COUNT_CHANCES)
    radii = np.exp(rng.normal(0, rng.uniform(0.02, 0.18), count))
    radii *= rng.uniform(0.9, 1.02) / np.sum(radii**3) ** (1 / 3)
    fragments = _fragment_radii(rng, count=int(uniform_or_zero(rng, chance=0.55, low=1, high=22)), largest=0.18)
    return _in_pieces(rng, cell, radii, fragments)


def fragmented(rng: Rng, cell: Cell) -> Cell:
    """Break the cytoplasm into many pieces of every size, of which one may still be large."""
    remainder = rng.uniform(0.4, 0.8)
    fragments = _fragment_radii(rng, count=int(rng.integers(22, 60)), largest=rng.uniform(0.22, 0.38))
    return _in_pieces(rng, cell, np.array([remainder]), fragments)


def in_cumulus(rng: Rng, cell: Cell) -> Cell:
    """Wrap a cell in layers of cumulus cells, which veil the space in which a polar body lies."""
    if rng.random() < 0.5:
        return replace(cell, cumulus=log_uniform(rng, 0.2, 1.3))
    material = replace(cell.material, absorption=max(cell.material.absorption, rng.uniform(0.3, 1.8)))
    return replace(cell, cumulus=log_uniform(rng, 0.2, 1.3), is_compact=True, material=material)


def blastocyst(rng: Rng, cell: Cell) -> Cell:
    """Make an embryo with a cavity, which fills the zona and thins it as it expands."""
    cavity = rng.uniform(0.6, 0.94)
    membrane = 1 + (cell.zona_inner / cell.zona_inner.mean() - 1) / 2
    inner = membrane + uniform_or_zero(rng, chance=0.3, low=0, high=0.1) + 0.01
    outer = inner + (cell.zona_outer - cell.zona_inner) * min(3.5 * (1 - cavity), 1)
    return replace(cell, membrane=membrane, zona_inner=inner, zona_outer=outer, bodies=(), cavity=cavity)


CONDITIONS: dict[str, Callable[[Rng, Cell], Cell]] = {
    "whole": whole,
    "touching bodies": with_touching_bodies,
    "nested body": with_nested_body,
    "straddling body": with_straddling_body,
    "stuck cells": with_stuck_cells,
    "another plane": in_another_plane,
    "lookalikes": with_lookalikes,
    "shrunken": shrunken,
    "cleaved": cleaved,
    "fragmented": fragmented,
    "cumulus": in_cumulus,
    "blastocyst": blastocyst,
}


def _ray(angle: float) -> int:
    return round(angle * RAYS / (2 * np.pi)) % RAYS


def _fragment_radii(rng: Rng, count: int, largest: float) -> Floats:
    return np.exp(rng.uniform(np.log(0.06), np.log(largest), count))


def _in_pieces(rng: Rng, cell: Cell, cell_radii: Floats, fragment_radii: Floats) -> Cell:
    """Pack blastomeres and fragments into the zona. The `membrane` becomes the envelope of them all."""
    room = float(cell.zona_inner.mean()) * rng.uniform(0.92, 1.0)
    centres = _packed(rng, cell_radii, room)
    # Fragments gather on one side, in the space that the blastomeres leave.
    angles = random_angle(rng) + rng.normal(0, log_uniform(rng, 0.4, 2.5), len(fragment_radii))
    if len(cell_radii) == 1:
        centres[0, :2] = -unit_vector(np.median(angles)) * (room - cell_radii[0]) * rng.uniform(0.3, 1)
    distances = (room - fragment_radii) * rng.uniform(0.05, 1, len(fragment_radii)) ** 0.4
    depths = rng.uniform(-0.6, 0.6, len(fragment_radii))
    fragment_centres = np.column_stack([unit_vector(angles) * distances[:, None], depths])

    roughness = log_uniform(rng, 0.01, 0.07)
    pieces = tuple(
        Piece(centre[:2], centre[2], radius * (1 + random_harmonics(rng, RAYS // 4, roughness, orders=range(2, 7))))
        for centre, radius in zip(
            np.concatenate([centres, fragment_centres]), np.concatenate([cell_radii, fragment_radii]), strict=True
        )
    )
    envelope = _envelope(pieces)
    lift = np.maximum(envelope + 0.01 - cell.zona_inner, 0) @ circular_smoother(RAYS, 3 * _ENVELOPE_SMOOTHING)
    return replace(
        cell, membrane=envelope, pieces=pieces, zona_inner=cell.zona_inner + lift, zona_outer=cell.zona_outer + lift
    )


def _packed(rng: Rng, radii: Floats, room: float) -> Floats:
    """Push spheres apart within a sphere of radius `room`, and return their (spheres, 3) centres as (y, x, depth)."""
    centres = rng.normal(0, 0.4, (len(radii), 3))
    if len(radii) <= 3:  # so few come to rest side by side
        centres[:, 2] *= 0.25
    squeeze = rng.uniform(0.72, 0.95)  # soft cells flatten against the zona
    for _ in range(_PACKING_STEPS):
        offsets = centres[:, None] - centres
        distances = np.linalg.norm(offsets, axis=-1) + 1e-9
        overlaps = np.maximum(radii[:, None] + radii - distances, 0)
        centres += 0.3 * (offsets * (overlaps / distances)[..., None]).sum(axis=1)
        reach = np.linalg.norm(centres, axis=1) + 1e-9
        centres *= np.minimum((room - radii * squeeze) / reach, 1)[:, None]
    return centres


def _envelope(pieces: tuple[Piece, ...]) -> Floats:
    """Return the (720,) radii of a smooth outline around some pieces."""
    directions = unit_vector(ray_angles(RAYS))
    reach = np.full(RAYS, 0.5)
    for piece in pieces:
        along = directions @ piece.centre
        half_chords_squared = piece.radii.mean() ** 2 - piece.centre @ piece.centre + along**2
        far_side = along + np.sqrt(np.maximum(half_chords_squared, 0))
        reach = np.maximum(reach, np.where(half_chords_squared > 0, far_side, 0))
    smoother = circular_smoother(RAYS, _ENVELOPE_SMOOTHING)
    return np.asarray(np.maximum(reach, reach @ smoother @ smoother) @ smoother)
