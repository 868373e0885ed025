"""Generate the shape of one simulated sperm head, and paint it. The ranges were set by eye.

Within a head, `along` runs from -1 at the base to 1 at the tip, and `across` from -1 to 1 between the sides. A density
of 1 is that of the post-nuclear cap.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_gametes.sperm.parts.names import ACROSOME_CODE, NUCLEUS_CODE, VACUOLE_CODE
from napari_gametes.sperm.simulate.look import Look
from napari_gametes.vision.arrays import Bytes, Floats
from napari_gametes.vision.canvas import (
    THINNEST_LINE,
    Canvas,
    Window,
    draw_stroke,
    gaussian_bump,
    sample_at_angle,
    soft_coverage,
)
from napari_gametes.vision.geometry import area_and_centre, fill_polygons, radii_of, unit_vector
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.randomness import Rng, log_normal, noise, random_angle, random_harmonics, uniform_or_zero

PATTERN_DEFECTS = ("vacuole", "lost acrosome", "dark band", "knobbed")
SHAPE_DEFECTS = ("pyriform", "tapered", "round", "small", "large", "amorphous")
ACROSOME_DEFECTS = ("reacted", "lifted", "no acrosome")  # used only to train and test the networks
OUTLINE_POINTS = 96

_MIN_ELONGATION = 1.02  # so that a head's length is always its long axis
_MIN_ROLL = 0.45  # of a flat head's width; because of blur, a head seen edge on looks no thinner
_WAIST_POSITION = -0.7  # where a pyriform head narrows

_RAYS = 256  # angles at which the outline is looked up
_DOME_GAIN = 1.25  # keeps a domed head about as dense as a flat one
_KNOB_POSITION = 0.68  # along the head
_HOOK_START = (0.55, 0.95)  # along the head
_BEYOND_THE_TIP = 3.0  # along the head
_MIN_VACUOLE_LOSS = 0.3  # the fraction of its density that a pit must lack to be a vacuole
_VACUOLE_RADIUS = 1.4  # in standard deviations of its pit


@dataclass(frozen=True)
class Head:
    """The ground truth of one head.

    Attributes
    ----------
    centre : (2,) float array
        Its centroid, as (y, x).
    direction : float
        From the neck to the tip, in radians.
    length, width : float
        In pixels, before the outline was tapered and roughened.
    outline : (96, 2) float array
        As (y, x) in the image, starting at the tip.
    kind : str
        ``"normal"``, or one of `PATTERN_DEFECTS`, `SHAPE_DEFECTS` and `ACROSOME_DEFECTS`.
    defocus : float
        Its blur, in pixels.
    smear : float
        How far it moved during the exposure, in pixels.
    is_dead : bool
        Whether it has taken up a second dye, or has another contrast than the live heads.
    roll : float
        Its width, as a fraction of its width when lying flat.
    """

    centre: Floats
    direction: float
    length: float
    width: float
    outline: Floats
    kind: str
    defocus: float
    has_tail: bool
    smear: float
    is_dead: bool = False
    roll: float = 1.0

    @property
    def neck(self) -> Floats:
        """Where the tail starts, as a (2,) float array of (y, x)."""
        return self.outline[len(self.outline) // 2]


@dataclass
class _Shape:
    """A head's proportions. `length` is in pixels, `waist` a fraction of its width, and `roughness` of its radius."""

    length: float
    elongation: float
    taper: float
    roughness: float
    waist: float = 0.0

    @property
    def width(self) -> float:
        return self.length / max(self.elongation, _MIN_ELONGATION)


def make_head(rng: Rng, look: Look, centre: Floats, direction: float, kind: str) -> Head:
    """Generate a head of this `kind`, at a (y, x) centre, with a random shape, focus and motion."""
    shape = _random_shape(rng, look, kind)
    roll = rng.uniform(_MIN_ROLL, 1) if look.rolling and rng.random() < look.rolling else 1.0
    shape.elongation /= roll
    along, across = _unit_outline(rng, look, shape)
    if look.hook:
        along, across = _add_hook(rng, look, along, across)
    outline = np.outer(along * shape.length / 2, unit_vector(direction))
    outline += np.outer(across * shape.width / 2, unit_vector(direction + np.pi / 2))
    _, centroid = area_and_centre(outline)
    outline += centre - centroid

    blur_in_lengths = look.softness + uniform_or_zero(rng, chance=look.defocused, low=0.03, high=look.max_defocus)
    smear_in_lengths = uniform_or_zero(rng, chance=look.swimming, low=0.2, high=0.85) ** 2
    return Head(
        centre=centre,
        direction=direction,
        length=shape.length,
        width=shape.width,
        outline=outline,
        kind=kind,
        defocus=blur_in_lengths * look.head_length,
        has_tail=rng.random() > look.tailless,
        smear=shape.length * smear_in_lengths,
        is_dead=look.dead > 0 and rng.random() < look.dead,
        roll=roll,
    )


def _random_shape(rng: Rng, look: Look, kind: str) -> _Shape:
    """Generate a normal head's proportions, and deform them if its kind is a shape defect."""
    shape = _Shape(
        length=look.head_length * (1 + look.variety * rng.normal(0, 0.1)),
        elongation=look.elongation * (1 + look.variety * rng.normal(0, 0.12)),
        taper=look.taper + look.variety * rng.normal(0, 0.08),
        roughness=0.015 * look.variety,
    )
    match kind:
        case "pyriform":
            shape.length *= rng.uniform(1, 1.4)
            shape.waist = rng.uniform(0.25, 0.6)
            shape.elongation *= rng.uniform(1, 1.5)
        case "tapered":
            shape.length *= rng.uniform(1, 1.45)
            shape.elongation *= rng.uniform(1.3, 2.0)
            shape.taper += rng.uniform(-0.2, 0.2)
        case "round":
            shape.length *= rng.uniform(0.65, 0.9)
            shape.elongation = rng.uniform(_MIN_ELONGATION, 1.25)
        case "small":
            shape.length *= rng.uniform(0.55, 0.75)
        case "large":
            shape.length *= rng.uniform(1.25, 1.5)
        case "amorphous":
            shape.roughness = rng.uniform(0.04, 0.09)
            shape.taper = rng.uniform(-0.35, 0.3)
    return shape


def _unit_outline(rng: Rng, look: Look, shape: _Shape) -> tuple[Floats, Floats]:
    """Generate a rough, tapered superellipse, as `along` and `across` coordinates."""
    angles = np.linspace(0, 2 * np.pi, OUTLINE_POINTS, endpoint=False)
    cosines = np.cos(angles)
    sines = np.sin(angles)
    squareness = np.where(cosines > 0, look.tip_squareness, look.base_squareness)
    radii = (np.abs(cosines) ** squareness + np.abs(sines) ** squareness) ** (-1 / squareness)
    radii *= 1 + random_harmonics(rng, OUTLINE_POINTS, shape.roughness, orders=range(3, 7))
    along = cosines * radii
    across = sines * radii
    tapering = 1 + shape.taper * along
    narrowing = 1 - shape.waist * gaussian_bump(along - _WAIST_POSITION, width=0.45)
    across *= tapering * narrowing
    return along, across


def _add_hook(rng: Rng, look: Look, along: Floats, across: Floats) -> tuple[Floats, Floats]:
    """Extend a head's tip to a point, and curve it to one side."""
    side = rng.choice([-1, 1])
    curve = rng.uniform(0.9, 2.6)
    toward_tip = np.clip(along, 0, 1)
    hook = 2 * look.hook * rng.uniform(0.8, 1.2) * toward_tip ** rng.uniform(5, 14)
    thinned = across * (1 - rng.uniform(0.2, 0.6) * toward_tip**2)
    bow = rng.uniform(0.1, 0.4) * np.square(along)
    return along + hook * 0.8, thinned + side * (bow + curve * hook * toward_tip**3)


def paint_head(canvas: Canvas, dyed: Canvas, parts: Bytes, rng: Rng, look: Look, head: Head) -> None:
    """Paint a head with its cap, its acrosome and any pattern defect.

    The second dye is painted on `dyed`, and the code of each part on the (height, width) `parts`.
    """
    reach = head.length * (0.95 + look.hook + look.interlace / 2) + head.smear / 2 + 3 * head.defocus + 2
    window = canvas.window(head.centre, reach)
    along, across = window.along_and_across(head.direction)
    along /= head.length / 2
    across /= head.width / 2

    from_centre = window.distances()
    edge = sample_at_angle(radii_of(head.outline, head.centre, _RAYS), window.angles())
    # Toward the ends a ray meets the outline at an angle, and so overstates the distance to it.
    from_edge = (from_centre - edge) * np.sqrt(head.width / 2 / edge)
    dome = np.sqrt(np.clip(1 - np.square(from_centre / edge), 0, 1))
    if look.hook:  # rays from its centre would meet its outline more than once
        from_edge = _distance_from_outline(window, head)
        dome = np.sqrt(np.clip(-from_edge / (head.width / 2), 0, 1))
    cover = soft_coverage(from_edge)

    codes = np.full(window.shape, NUCLEUS_CODE, np.uint8)
    density = _normal_density(rng, look, along, across, codes, has_acrosome=head.kind != "no acrosome")
    density = _add_pattern_defect(rng, look, head.kind, density, along, across, codes)
    np.copyto(parts[window.rows, window.columns], codes, where=from_edge < 0)
    density = density * (1 - look.dome + look.dome * dome * _DOME_GAIN)
    if look.hook_fade:
        density *= 1 - look.hook_fade * soft_coverage(
            rng.uniform(*_HOOK_START) - along, softness=rng.uniform(0.05, 0.5)
        )
    density *= 1 + look.grain * noise(rng, window.shape, grain=head.length / 7)

    contrast = look.contrast * log_normal(rng, spread=0.22 * look.variety) / head.roll**0.5
    rim = look.rim * gaussian_bump(from_edge, width=max(0.6, head.width * 0.06))
    if look.ridge and head.kind not in (*ACROSOME_DEFECTS, "lost acrosome"):
        rim += look.ridge * rng.uniform(0.3, 1.3) * gaussian_bump(from_edge, head.width * 0.1) * np.clip(along, 0, 1)
    shade = -contrast * cover * (density + rim)
    if head.kind == "lifted":
        shade -= contrast * _lifted_acrosome(rng, look, along, across) * (1 - rng.uniform(0.3, 1) * cover)
    if rng.random() < look.glowing:
        # A thick head shifts the phase so far that its contrast reverses.
        core = _glowing_core(rng, head, from_edge, along)
        glow = look.glow * rng.uniform(0.6, 1.3)
        shade += core * (contrast * density + glow)
        shade += look.aura * gaussian_bump(from_edge - head.width * 0.35, width=head.width * 0.25)
    if look.dyes:
        second_dye = 1.0 if head.is_dead else look.dyes.acrosome * soft_coverage(-along, softness=1)
        if head.kind in ACROSOME_DEFECTS and not head.is_dead:
            second_dye = 0.0
        dyed.add(-cover * density * second_dye, defocus=head.defocus, window=window)
    if head.is_dead:
        shade *= look.dead_contrast
    if head.smear:
        shade = _motion_blur(rng, shade, head.smear)
    if look.fringe:
        shade = _add_fringe(shade, look.fringe, head.defocus)

    thickness = 0.35 * cover + dome
    phase = thickness * (0.4 + 0.6 * density) * head.width / 2
    phase_gain = log_normal(rng, spread=0.3 * look.variety)
    if head.smear and look.interlace:
        step = unit_vector(head.direction + rng.normal(0, 0.8)) * head.length * look.interlace * rng.uniform(0.2, 1)
        canvas.add(_interlace(blur(shade.astype(np.float32), head.defocus), step), window=window)
    else:
        canvas.add(shade, phase * phase_gain, defocus=head.defocus, window=window)


def _distance_from_outline(window: Window, head: Head) -> Floats:
    """Return each pixel's signed distance from a head's outline, which may have any shape."""
    mask = np.zeros(window.shape, np.uint8)
    fill_polygons(mask, (head.outline - head.centre + window.point)[None], np.ones(1))
    within = cv2.distanceTransform(mask, cv2.DIST_L2, cv2.DIST_MASK_3)
    beyond = cv2.distanceTransform(1 - mask, cv2.DIST_L2, cv2.DIST_MASK_3)
    # A window that is cut by the image's border may lie wholly inside or outside.
    return np.clip(np.where(mask, 0.5 - within, beyond - 0.5), -head.length, head.length)


def _add_fringe(shade: Floats, strength: float, defocus_px: float) -> Floats:
    """Add the diffraction ring that coherent light produces around a defocused object."""
    shade = shade.astype(np.float32)
    return shade + strength * (shade - blur(shade, 1.6 * defocus_px))


def _interlace(shade: Floats, step: Floats) -> Floats:
    """Shift a window's even and odd lines apart by a (y, x) step, as in an interlaced video."""
    height, width = shade.shape
    combed = np.empty_like(shade)
    for first_line, (down, right) in enumerate((step / 2, -step / 2)):
        moved = cv2.warpAffine(shade, np.array([[1, 0, right], [0, 1, down]]), (width, height))
        combed[first_line::2] = moved[first_line::2]
    return combed


def _normal_density(rng: Rng, look: Look, along: Floats, across: Floats, codes: Bytes, has_acrosome: bool) -> Floats:
    """Generate a dense post-nuclear cap at the base, a light band and the acrosome, and record them in `codes`."""
    cap_end = look.cap_end + rng.normal(0, 0.15 * look.variety) + look.cap_curve * np.square(across)
    beyond_cap = along - (cap_end if has_acrosome else _BEYOND_THE_TIP)
    codes[beyond_cap > 0] = ACROSOME_CODE
    acrosome_density = float(np.clip(look.acrosome * log_normal(rng, spread=0.3 * look.variety), 0.1, 1.5))
    in_acrosome = soft_coverage(-beyond_cap, look.cap_softness)
    light_band = look.band * acrosome_density * gaussian_bump(beyond_cap - 0.25, width=0.2)
    density = 1 + (acrosome_density - 1) * in_acrosome - light_band

    tip_fade = look.tip_fade * rng.uniform(0.4, 1)
    toward_tip = np.clip(beyond_cap / (1.2 - look.cap_end), 0, 1)
    density *= 1 - tip_fade * toward_tip

    for _ in range(rng.poisson(look.pitted)):
        pit_along = rng.uniform(-0.2, 0.7)
        pit_across = rng.uniform(-0.5, 0.5)
        density_lost = rng.uniform(0.2, 0.7)
        pit_radius = rng.uniform(0.08, 0.2)
        from_pit = _distance_in_half_widths(look, along - pit_along, across - pit_across)
        density *= 1 - density_lost * gaussian_bump(from_pit, pit_radius)
        if density_lost > _MIN_VACUOLE_LOSS:
            codes[from_pit < _VACUOLE_RADIUS * pit_radius] = VACUOLE_CODE
    return density


def _add_pattern_defect(
    rng: Rng, look: Look, kind: str, density: Floats, along: Floats, across: Floats, codes: Bytes
) -> Floats:
    """Return a head's density with its pattern defect, if it has one, and record the defect in `codes`."""
    match kind:
        case "vacuole":
            vacuole_along = rng.uniform(-0.55, 0.3)
            vacuole_across = rng.uniform(-0.3, 0.3)
            density_lost = rng.uniform(0.8, 1)
            vacuole_radius = rng.uniform(0.28, 0.45)
            from_vacuole = _distance_in_half_widths(look, along - vacuole_along, across - vacuole_across)
            codes[from_vacuole < vacuole_radius] = VACUOLE_CODE
            return density * (1 - density_lost * soft_coverage(from_vacuole - vacuole_radius, softness=0.2))
        case "lost acrosome":
            density_lost = rng.uniform(0.6, 0.8)
            bare_from = rng.uniform(0.2, 0.4)
            codes[codes == ACROSOME_CODE] = NUCLEUS_CODE
            return density * (1 - density_lost * soft_coverage(bare_from - along, softness=0.15))
        case "reacted" | "lifted":  # only the equatorial segment is left, whose front edge is an arch
            density_lost = rng.uniform(0.35 if kind == "reacted" else 0, 0.7)
            arch = rng.uniform(0, 0.35) - rng.uniform(0, 0.35) * np.square(across)
            codes[codes == ACROSOME_CODE] = NUCLEUS_CODE
            return density * (1 - density_lost * soft_coverage(arch - along, softness=rng.uniform(0.08, 0.3)))
        case "dark band":
            band_density = rng.uniform(0.5, 0.9)
            band_along = rng.uniform(0.1, 0.45)
            return density + band_density * gaussian_bump(along - band_along, width=0.12)
        case "knobbed":
            knob_across = rng.uniform(-0.2, 0.2)
            knob_density = rng.uniform(0.6, 1.1)
            from_knob = _distance_in_half_widths(look, along - _KNOB_POSITION, across - knob_across)
            return density + knob_density * gaussian_bump(from_knob, width=0.3)
    return density


def _lifted_acrosome(rng: Rng, look: Look, along: Floats, across: Floats) -> Floats:
    """Generate the density of an acrosome that has swollen or torn, and lies as a crumpled veil beyond the tip."""
    half_length = rng.uniform(0.4, 0.9)
    from_middle = along - (1.22 + 0.6 * rng.random() ** 2 - half_length)
    sideways = across - rng.normal(0, 0.35) * np.clip(along, 0, None)
    pixel = np.hypot(along[0, 1] - along[0, 0], along[1, 0] - along[0, 0])
    tears, folds = (noise(rng, along.shape, grain=rng.uniform(0.15, 0.5) / pixel) for _ in range(2))
    radius = np.hypot(from_middle / half_length, sideways / rng.uniform(0.6, 1.3)) + rng.uniform(0, 0.2) * tears
    sheet = soft_coverage(radius - 1, softness=0.15) * np.maximum(1 + rng.uniform(0.1, 0.6) * folds, 0)
    edge = rng.uniform(0, 0.4) * gaussian_bump(radius - 0.95, width=0.08)
    return min(look.acrosome, 1) * (rng.uniform(0.15, 0.8) * sheet + edge)


def _distance_in_half_widths(look: Look, along: Floats, across: Floats) -> Floats:
    """Return the length of offsets in one unit for both axes, so that a spot is round."""
    return np.hypot(along * look.elongation, across)


def _glowing_core(rng: Rng, head: Head, from_edge: Floats, along: Floats) -> Floats:
    """Generate the degree to which each pixel's contrast is reversed: most in the middle, and less in the thin tip."""
    inset_px = head.width * rng.uniform(0, 0.2)
    tip_dimming = rng.uniform(0, 1)
    dim_from = rng.uniform(-0.1, 0.6)
    core = soft_coverage(from_edge + inset_px, softness=head.width * 0.35)
    return core * (1 - tip_dimming * soft_coverage(dim_from - along, softness=0.6))


def _motion_blur(rng: Rng, shade: Floats, length_px: float) -> Floats:
    """Blur a head along a straight path in a random direction."""
    middle = int(length_px) // 2 + 2
    streak = np.zeros((2 * middle + 1, 2 * middle + 1), np.uint8)
    ends = middle + np.outer([-0.5, 0.5], unit_vector(random_angle(rng))) * length_px
    draw_stroke(streak, ends, THINNEST_LINE, value=255)
    return np.asarray(cv2.filter2D(shade.astype(np.float32), ddepth=-1, kernel=streak / streak.sum()), np.float32)
