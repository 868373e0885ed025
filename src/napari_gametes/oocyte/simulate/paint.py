"""Paint one simulated oocyte, and return the ground truth of its parts.

Lengths are in cytoplasm radii unless their names end in `_px`, but distances `from_` an edge are in pixels, and
negative inside it. The ranges were set by eye.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from napari_gametes.oocyte.simulate.cell import RAYS, Body, Cell, Material, Pose, bump, related_material
from napari_gametes.oocyte.simulate.cumulus import paint_corona, paint_cumulus
from napari_gametes.oocyte.simulate.details import (
    Blob,
    cell_noise,
    paint_blastocyst,
    paint_blob,
    paint_clutter,
    paint_creases,
    paint_pieces,
)
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.canvas import Canvas, Window, gaussian_bump, sample_at_angle, soft_coverage
from napari_gametes.vision.geometry import area_and_centre, ray_angles, star_polygon, unit_vector, wrap_angle
from napari_gametes.vision.randomness import Rng, independent_rngs, log_uniform, random_angle, uniform_or_zero

REMOVED_FRACTION = 0.5  # a polar body counts as removed once this much of it is drawn out

# How far a polar body's centre lies outside the membrane, in its own half-heights.
_VISIBLE_CLEARANCE = 0.15  # above this it is visible
_FAINT_CLEARANCE = -0.5  # below this it is hidden

_SHRINKAGE_PER_FLOW = 0.1  # what flows into the needle is lost to the cell
_CORONA_CLUTTER = 0.6  # the chance of a corona is the clutter beyond this
_THINNEST_LINE_PX = 0.6  # of a line along an edge; a thinner one would fall between pixels


@dataclass(frozen=True)
class BodyTruth:
    """Where a polar body is in the image.

    Attributes
    ----------
    centre : (2,) float array
        As (y, x).
    outline : (vertices, 2) float array
        The convex hull of its pieces, as (y, x).
    is_visible : bool
        Whether it is visible beside the cytoplasm.
    is_faint : bool
        Whether it is partly hidden, so that neither detecting nor missing it is an error.
    """

    centre: Floats
    outline: Floats
    is_visible: bool
    is_faint: bool


@dataclass(frozen=True)
class CellTruth:
    """Where an oocyte is in the image.

    Attributes
    ----------
    centre : (2,) float array
        The centroid of the cytoplasm, as (y, x).
    radius : float
        The radius of the circle with the cytoplasm's area, in pixels.
    membrane, zona_inner, zona_outer : (720, 2) float array
        As (y, x), clockwise from 3 o'clock.
    envelope : (720, 2) float array
        The outer edge of its cumulus, or else of its zona.
    zona_contrast : float
        About how much the zona changes the logarithm of the light.
    bodies : list of BodyTruth
        Every polar body, whether it is visible or not.
    """

    centre: Floats
    radius: float
    membrane: Floats
    zona_inner: Floats
    zona_outer: Floats
    envelope: Floats
    zona_contrast: float
    bodies: list[BodyTruth]

    @property
    def polar_bodies(self) -> list[BodyTruth]:
        """The visible polar bodies."""
        return [body for body in self.bodies if body.is_visible]


def paint_cell(canvas: Canvas, cell: Cell, pose: Pose) -> CellTruth:
    """Paint an oocyte with its zona, its polar bodies and its clutter, and return its ground truth."""
    # Each part has its own random stream, so that a cell keeps its appearance from pose to pose.
    zona_rng, cytoplasm_rng, body_rng, inclusion_rng, clutter_rng, corona_rng, flow_rng = independent_rngs(
        [cell.seed], count=7
    )
    membrane_px = _apply_pose(cell.membrane, pose, give=1) * (1 - _SHRINKAGE_PER_FLOW * pose.flow)
    zona_inner_px = np.maximum(_apply_pose(cell.zona_inner, pose, pose.zona_give), membrane_px)
    zona_outer_px = np.maximum(_apply_pose(cell.zona_outer, pose, 0.87 * pose.zona_give), 1.04 * zona_inner_px)

    window = canvas.window(pose.centre, reach=zona_outer_px.max() + pose.radius * 0.15)
    from_centre = window.distances()
    angles = window.angles()
    from_membrane = from_centre - sample_at_angle(membrane_px, angles)
    from_inner = from_centre - sample_at_angle(zona_inner_px, angles)
    from_outer = from_centre - sample_at_angle(zona_outer_px, angles)

    zona_contrast = _paint_zona(canvas, zona_rng, cell, pose, window, from_membrane, from_inner, from_outer)
    if cell.pieces:
        paint_pieces(canvas, cytoplasm_rng, cell, pose)
    elif cell.cavity:
        paint_blastocyst(canvas, cytoplasm_rng, cell, pose, window, from_membrane)
    else:
        _paint_cytoplasm(canvas, cytoplasm_rng, cell, pose, window, from_membrane)
        paint_creases(canvas, cytoplasm_rng, cell, pose, window, from_membrane)
    if cell.species != "porcine":  # whose dark cytoplasm would hide them
        for _ in range(inclusion_rng.poisson(1.2)):
            _paint_inclusion(canvas, inclusion_rng, cell.material, pose)
    if pose.flow:
        _apply_flow(canvas, flow_rng, pose, window, from_membrane)
    bodies = [_paint_body(canvas, body_rng, body, pose, membrane_px) for body in cell.bodies]
    for bleb in cell.blebs:
        _paint_body(canvas, body_rng, bleb, replace(pose, drawn_out=0), membrane_px)
    paint_clutter(canvas, clutter_rng, cell, pose)
    if corona_rng.random() < cell.clutter - _CORONA_CLUTTER:
        paint_corona(canvas, corona_rng, pose, zona_outer_px)
    complex_px = paint_cumulus(canvas, corona_rng, cell, pose, zona_outer_px) if cell.cumulus else zona_outer_px

    membrane = star_polygon(pose.centre, membrane_px)
    area, centroid = area_and_centre(membrane)
    return CellTruth(
        centre=centroid,
        radius=float(np.sqrt(area / np.pi)),
        membrane=membrane,
        zona_inner=star_polygon(pose.centre, zona_inner_px),
        zona_outer=star_polygon(pose.centre, zona_outer_px),
        envelope=star_polygon(pose.centre, complex_px),
        zona_contrast=zona_contrast,
        bodies=bodies,
    )


def _apply_pose(radii: Floats, pose: Pose, give: float) -> Floats:
    """Turn and deform one of a cell's outlines, and return its radii in pixels."""
    return (np.roll(radii, round(pose.turn * RAYS / (2 * np.pi))) + _deformation(pose, give)) * pose.radius


def _deformation(pose: Pose, give: float) -> Floats:
    """Return the (720,) change of the radii of an outline that follows the pipettes by some fraction."""
    from_dent, from_holder = (np.abs(wrap_angle(ray_angles(RAYS) - at)) for at in (pose.dent_angle, pose.held_at))
    pointed = np.exp(-from_dent / pose.dent_width)
    dent = pose.dent_point * pointed + (1 - pose.dent_point) * bump(pose.dent_angle, pose.dent_width)
    # What the needle displaces bulges out to the sides, and presses the cell against its holder.
    squash = pose.squash * (np.sin(from_dent) ** 2 - 0.7 * bump(pose.held_at, 0.55))
    cone = np.exp(-from_holder / 0.3) if pose.pull > 0 else bump(pose.held_at, 0.3)
    return squash + give * (pose.pull * cone - pose.dent * dent)


def _paint_zona(
    canvas: Canvas,
    rng: Rng,
    cell: Cell,
    pose: Pose,
    window: Window,
    from_membrane: Floats,
    from_inner: Floats,
    from_outer: Floats,
) -> float:
    """Paint the zona and the perivitelline space, and return the contrast of which all their shades are multiples."""
    contrast = log_uniform(rng, 0.015, 0.2)
    texture = cell_noise(rng, pose, window, grain=rng.uniform(0.025, 0.08))
    patchiness = rng.uniform(0, 0.45)
    patches = 1 + patchiness * cell_noise(rng, pose, window, grain=0.6)

    fraying = uniform_or_zero(rng, chance=0.6, low=0, high=0.025)
    from_outer = from_outer + texture * pose.radius * fraying
    inner_softness_px = max(1, pose.radius * rng.uniform(0.01, 0.05))
    outer_softness_px = pose.radius * log_uniform(rng, 0.025, 0.16)
    shell = soft_coverage(-from_inner, inner_softness_px) * soft_coverage(from_outer, outer_softness_px)

    relative_depth = np.clip(from_inner / np.maximum(from_inner - from_outer, 1), 0, 1)  # 0 inside, 1 outside
    layer_radians = rng.uniform(4, 22)  # of their wave, across the whole zona
    layers = np.sin(relative_depth * layer_radians + random_angle(rng))
    layers *= uniform_or_zero(rng, chance=0.6, low=0, high=0.35)
    shell_darkness = rng.uniform(-0.2, 1)
    shell_graininess = rng.uniform(0.05, 0.7)
    shade = -shell * (shell_darkness + layers + texture * shell_graininess * (0.4 + relative_depth))

    line_px = max(_THINNEST_LINE_PX, pose.radius * rng.uniform(0.008, 0.025))
    inner_line = uniform_or_zero(rng, chance=0.75, low=-0.5, high=1.5) * gaussian_bump(from_inner, width=line_px)
    outer_line = uniform_or_zero(rng, chance=0.5, low=-0.3, high=0.9) * gaussian_bump(from_outer, width=line_px * 1.3)
    shade -= inner_line + outer_line

    space = soft_coverage(from_inner) * soft_coverage(-from_membrane)
    space_brightness = uniform_or_zero(rng, chance=0.5, low=0, high=1.0)
    space_graininess = uniform_or_zero(rng, chance=0.35, low=0, high=1.1)
    shade += space * (space_brightness + texture * space_graininess)

    optical_thickness = rng.uniform(0.05, 0.4)
    phase = shell * (1 + 0.12 * texture + 0.3 * layers) * pose.radius * optical_thickness
    canvas.add(shade * patches * contrast, phase * contrast, defocus=cell.zona_defocus * pose.radius, window=window)
    return contrast


def _paint_cytoplasm(canvas: Canvas, rng: Rng, cell: Cell, pose: Pose, window: Window, from_membrane: Floats) -> None:
    """Paint the cytoplasm, from textures of three sizes."""
    material = cell.material
    fine = cell_noise(rng, pose, window, grain=material.grain, follows_tilt=True)
    coarse = cell_noise(rng, pose, window, grain=material.grain * rng.uniform(1.8, 3.5), follows_tilt=True)
    clouds = cell_noise(rng, pose, window, grain=rng.uniform(0.25, 0.7))

    granule_brightness = rng.uniform(-4, 2)
    coarseness = rng.uniform(0, 0.5)
    patchiness = rng.uniform(0, 0.3)
    granules = np.maximum(coarse - 1.1, 0) * granule_brightness  # only the texture's peaks
    texture = (fine + granules + coarse * coarseness) * (1 + patchiness * clouds)
    shade, phase = material.shade_and_phase(from_membrane, texture, half_thickness=pose.radius, radius=pose.radius)

    cloudiness = rng.uniform(0, 0.04 + 0.12 * material.absorption)
    shade += soft_coverage(from_membrane) * clouds * cloudiness

    # The rim is seldom equally strong all round.
    rim_unevenness = material.rim * uniform_or_zero(rng, chance=0.6, low=0, high=0.6)
    rim = gaussian_bump(from_membrane, width=max(_THINNEST_LINE_PX, material.rim_width * pose.radius))
    shade += rim_unevenness * np.tanh(clouds) * rim

    # Some cells have a clear or a beaded cortex.
    cortex_depth_px = pose.radius * rng.uniform(0.06, 0.3)
    cortex_clearness = uniform_or_zero(rng, chance=0.25, low=-0.2, high=0.5)
    cortex_beading = uniform_or_zero(rng, chance=0.4, low=0, high=0.25)
    cortex = soft_coverage(from_membrane) * soft_coverage(-from_membrane - cortex_depth_px, softness=pose.radius * 0.15)
    shade += cortex * cortex_clearness * (material.absorption + 0.1)
    shade += cortex * coarse * cortex_beading * material.absorption

    # In some, the granules gather in the middle.
    core_inset_px = pose.radius * (rng.uniform(0.15, 0.5) + 0.04 * clouds)
    core_softness_px = pose.radius * rng.uniform(0.05, 0.3)
    core_darkness = uniform_or_zero(rng, chance=0.15, low=0.05, high=0.35)
    shade -= soft_coverage(from_membrane + core_inset_px, core_softness_px) * core_darkness * (1 + 0.4 * fine)

    defocus = uniform_or_zero(rng, chance=0.25, low=0, high=0.018) + cell.cytoplasm_defocus
    canvas.add(shade, phase, defocus=defocus * pose.radius, window=window)


def _apply_flow(canvas: Canvas, rng: Rng, pose: Pose, window: Window, from_membrane: Floats) -> None:
    """Move the painted cytoplasm toward the dent, the more the nearer it is, and with eddies."""
    mouth_y, mouth_x = unit_vector(pose.dent_angle) * pose.radius
    to_mouth = np.array([mouth_y - window.dy, mouth_x - window.dx])
    distances = np.hypot(*to_mouth)
    pull = to_mouth / (distances + 0.2 * pose.radius) * gaussian_bump(distances, rng.uniform(0.5, 1.3) * pose.radius)
    eddies = np.array([cell_noise(rng, pose, window, grain=0.9) for _ in "yx"]) * rng.uniform(0, 0.2)
    free_to_move = soft_coverage(from_membrane + 0.12 * pose.radius, softness=0.2 * pose.radius)
    sources = np.indices(window.shape) - (pull + eddies) * free_to_move * pose.flow * pose.radius
    y, x = sources.astype(np.float32)
    shade = canvas.shade[window.rows, window.columns]
    shade[:] = cv2.remap(shade, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def _paint_inclusion(canvas: Canvas, rng: Rng, cytoplasm: Material, pose: Pose) -> None:
    """Paint a pronucleus, a vacuole, or a fragment above or below the cytoplasm."""
    size = log_uniform(rng, 0.04, 0.26)
    angle = random_angle(rng) + pose.turn
    distance = rng.uniform(0, 0.93 - size)
    centre = pose.centre + unit_vector(angle) * distance * pose.radius
    foreshortening = 1 - np.cos(pose.tilt)
    centre[1] -= (centre[1] - pose.centre[1]) * foreshortening
    size_px = size * pose.radius
    blob = Blob(
        material=related_material(rng, cytoplasm, absorption=rng.uniform(-0.25, 0.2)),
        centre=centre,
        half_axes=(size_px, size_px * rng.uniform(0.8, 1.3)),
        defocus=uniform_or_zero(rng, chance=0.6, low=0, high=0.04) * pose.radius,
        direction=pose.turn,
        opacity=rng.uniform(0.2, 0.9),
    )
    paint_blob(canvas, rng, blob, pose.radius)


def _paint_body(canvas: Canvas, rng: Rng, body: Body, pose: Pose, membrane_px: Floats) -> BodyTruth:
    """Paint a polar body. It sinks with a dent, shrinks as it is drawn out, and fades out of the focal plane."""
    angle = body.angle + pose.turn
    elevation = body.elevation + pose.tilt
    scale = float(np.sqrt(max(1 - pose.drawn_out, 1e-3)))
    sunk = -float(sample_at_angle(_deformation(pose, give=1), np.array(angle)))
    # It shrinks toward its outer side, where the pipette is.
    distance_px = (
        (body.distance - sunk - _SHRINKAGE_PER_FLOW * pose.flow + body.half_height * (1 - scale))
        * np.cos(elevation)
        * pose.radius
    )
    out_of_plane = abs(np.sin(elevation))
    is_gone = pose.drawn_out >= 1
    whole = Blob(
        material=body.material,
        centre=pose.centre + unit_vector(angle) * distance_px,
        half_axes=(body.half_height * pose.radius * scale, body.half_width * pose.radius * scale),
        defocus=(body.defocus + pose.body_defocus + 0.09 * out_of_plane**2) * pose.radius,
        direction=angle,
        opacity=0.0 if is_gone else 1 - 0.75 * out_of_plane,
    )
    outline = _paint_body_fragments(canvas, rng, whole, body.fragments, pose.radius)

    surface_px = float(sample_at_angle(membrane_px, np.array(angle)))
    clearance = (distance_px - surface_px) / (body.half_height * pose.radius)
    shows = bool(
        (clearance > _VISIBLE_CLEARANCE or (body.straddles and not elevation)) and pose.drawn_out < REMOVED_FRACTION
    )
    faint = bool(clearance > _FAINT_CLEARANCE and not shows and not is_gone)
    return BodyTruth(whole.centre, outline, shows, faint)


def _paint_body_fragments(canvas: Canvas, rng: Rng, whole: Blob, count: int, radius_px: float) -> Floats:
    """Paint a polar body as `count` pieces in a row along the membrane, and return their convex hull."""
    borders_and_middles = np.linspace(-1, 1, 2 * count + 1)
    outlines = []
    for place in borders_and_middles[1::2]:
        piece = whole if count == 1 else _random_fragment(rng, whole, place, count)
        piece = replace(piece, direction=whole.direction + rng.normal(0, 0.1))
        outlines.append(paint_blob(canvas, rng, piece, radius_px))
    hull = cv2.convexHull(np.concatenate(outlines).astype(np.float32))
    return np.asarray(hull[:, 0], np.float32)


def _random_fragment(rng: Rng, whole: Blob, place: float, count: int) -> Blob:
    """Draw one of a polar body's `count` pieces, at a place from -1 to 1 across its width."""
    half_height_px, half_width_px = whole.half_axes
    rise = rng.uniform(-0.25, 0.25) - 0.2 * place**2  # the row curves with the membrane
    sideways = unit_vector(whole.direction + np.pi / 2) * place * half_width_px
    outward = unit_vector(whole.direction) * half_height_px * rise
    return replace(
        whole,
        centre=whole.centre + (sideways + outward),
        half_axes=(half_height_px * rng.uniform(0.6, 1.05), half_width_px / count * rng.uniform(1, 1.5)),
    )
