"""Paint what only some simulated oocytes have: blastomeres and fragments, creases, and a cumulus.

Lengths are in cytoplasm radii unless their names end in `_px`, but distances `from_` an edge are in pixels, and
negative inside it. The ranges were set by eye.
"""

from dataclasses import replace

import numpy as np

from napari_gametes.oocyte.simulate.cell import Cell, Piece, Pose
from napari_gametes.oocyte.simulate.texture import turned_noise
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.brushes import at_angle, bell, dots, inside
from napari_gametes.vision.canvas import Canvas, Window
from napari_gametes.vision.geometry import angle_of, length_of, unit
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.randomness import Rng, log_uniform, sometimes

_SMALLEST_BLASTOMERE = 0.3  # smaller pieces are round, and press on no neighbour
_SIDE_BY_SIDE = 0.6  # pieces whose depths differ by less than this share of their distance flatten each other


def paint_pieces(canvas: Canvas, rng: Rng, cell: Cell, pose: Pose) -> None:
    """Paint the blastomeres and fragments that stand in for a cell's cytoplasm."""
    focus = rng.uniform(-0.25, 0.25)
    blur_per_depth = log_uniform(rng, 0.015, 0.09)
    fading_per_depth = rng.uniform(0.3, 1.2)
    faintest_rim = sometimes(rng, chance=0.8, low=0.03, high=0.15)
    whole_window = canvas.window(pose.centre, reach=pose.radius * 2)
    texture = np.zeros(canvas.shape, np.float32)
    texture[whole_window.rows, whole_window.columns] = turned_noise(rng, pose, whole_window, cell.material.grain)

    for piece in cell.pieces:
        size = float(piece.radii.mean())
        out_of_focus = max(abs(piece.depth - focus) - size / 3, 0)
        centre = _place(piece, pose)
        window = canvas.window(centre, reach=(piece.radii.max() + 0.2) * pose.radius)
        from_membrane = window.distances() - at_angle(piece.radii, window.angles() - pose.turn) * pose.radius
        if size > _SMALLEST_BLASTOMERE:
            from_membrane = _flattened(from_membrane, window, piece, cell, pose)
        material = replace(
            cell.material, absorption=cell.material.absorption * size, rim=max(cell.material.rim, faintest_rim)
        )
        granules = texture[window.rows, window.columns] * rng.choice([-1, 1]) * rng.uniform(0.5, 1)
        shade, phase = material.shade_and_phase(from_membrane, granules, size * pose.radius, pose.radius)
        opacity = max(1 - fading_per_depth * out_of_focus, 0.35)
        canvas.add(shade * opacity, phase * opacity, defocus=blur_per_depth * out_of_focus * pose.radius, window=window)


def _place(piece: Piece, pose: Pose) -> Floats:
    return pose.centre + unit(angle_of(piece.centre) + pose.turn) * length_of(piece.centre) * pose.radius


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
        corner_px = float(at_angle(cell.membrane, np.array(angle))) * pose.radius
        along, across = window.along_and_across(angle + pose.turn + rng.normal(0, 0.12))
        bend = rng.uniform(0, 0.7) * across**2 / pose.radius
        from_fold = along + bend - corner_px + rng.uniform(0.04, 0.2) * pose.radius
        near = bell(across, rng.uniform(0.12, 0.35) * pose.radius) * inside(from_membrane) * (along > 0)
        line = bell(from_fold, max(0.6, log_uniform(rng, 0.008, 0.04) * pose.radius))
        darkness = (cell.material.rim + 0.08) * rng.uniform(0.2, 1.3)
        beyond = inside(-from_fold, softness=0.04 * pose.radius)
        thinning = (cell.material.absorption + 0.1) * rng.uniform(-0.3, 0.7)
        phase = -beyond * near * cell.material.step * pose.radius * rng.uniform(0, 0.8)
        canvas.add((beyond * thinning - line * darkness) * near, phase, window=window)


def paint_cumulus(canvas: Canvas, rng: Rng, cell: Cell, pose: Pose, zona_outer_px: Floats) -> None:
    """Paint a shell of small cells all round an oocyte, above and below it too."""
    window = canvas.window(pose.centre, reach=zona_outer_px.max() + (cell.cumulus * 1.5 + 0.3) * pose.radius)
    zona = at_angle(zona_outer_px, window.angles()) / pose.radius
    distances = window.distances() / pose.radius
    outer = zona + cell.cumulus * (1 + rng.uniform(0.05, 0.3) * turned_noise(rng, pose, window, grain=0.9))
    depth = np.sqrt(np.maximum(outer**2 - distances**2, 0)) - np.sqrt(np.maximum(zona**2 - distances**2, 0))
    thickness = blur((depth / depth.max()).astype(np.float32), 0.06 * pose.radius)

    # The layers scatter the light that has passed the oocyte.
    behind = canvas.shade[window.rows, window.columns]
    veil = rng.uniform(0.5, 0.95) * inside(distances - outer, softness=0.2)
    behind += veil * (blur(behind, rng.uniform(0.035, 0.1) * pose.radius) - behind)

    cell_radius = rng.uniform(0.045, 0.11)
    count = int(rng.uniform(0.4, 1.2) * (outer.mean() / cell_radius) ** 2)
    offsets = unit(rng.uniform(0, 2 * np.pi, count)) * (np.sqrt(rng.random(count)) * outer.max())[:, None]
    radii_px = cell_radius * pose.radius * rng.uniform(0.6, 1.2, count)
    cells = dots(window.shape, window.point + offsets * pose.radius, radii_px, rng.uniform(0.2, 1, count))
    grain = cells - cells.mean() + 0.3 * turned_noise(rng, pose, window, grain=cell_radius * rng.uniform(0.6, 1.5))
    is_over_oocyte = inside(distances - rng.uniform(0.75, 1.0), softness=0.3)
    grain += is_over_oocyte * (blur(grain, rng.uniform(0.01, 0.06) * pose.radius) - grain)

    contrast = log_uniform(rng, 0.12, 0.7) * np.sqrt(thickness)
    darkness = log_uniform(rng, 0.08, 1.6) * thickness
    canvas.add(-darkness - grain * contrast, phase=grain * contrast * pose.radius * 0.06, window=window)
