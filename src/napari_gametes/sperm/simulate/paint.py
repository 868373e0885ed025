"""Paint one simulated sperm head.

Within a head, `along` runs from -1 at the base to 1 at the tip, and `across` from -1 to 1 between the sides.
A density of 1 is that of the post-nuclear cap. The ranges were set by eye.
"""

import cv2
import numpy as np

from napari_gametes.sperm.parts.names import ACROSOME_CODE, NUCLEUS_CODE, VACUOLE_CODE
from napari_gametes.sperm.simulate.cell import ACROSOME_DEFECTS, Head
from napari_gametes.sperm.simulate.look import Look
from napari_gametes.vision.arrays import Bytes, Floats
from napari_gametes.vision.brushes import THINNEST_LINE, at_angle, bell, inside, stroke
from napari_gametes.vision.canvas import Canvas, Window
from napari_gametes.vision.geometry import fill, radii_of, unit
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.randomness import Rng, any_angle, log_normal, noise

_RAYS = 256  # angles at which the outline is looked up
_DOME_GAIN = 1.25  # keeps a domed head about as dense as a flat one
_KNOB_PLACE = 0.68  # along the head
_HOOK_FROM = (0.55, 0.95)  # likewise
_BEYOND_THE_TIP = 3.0  # likewise
_FAINTEST_PIT = 0.3  # the share of density that one must lack to be a vacuole
_PIT_REACH = 1.4  # of a vacuole, in the standard deviations of its pit


def paint_head(canvas: Canvas, dyed: Canvas, parts: Bytes, rng: Rng, look: Look, head: Head) -> None:
    """Paint a head with its cap, its acrosome and any defect of pattern.

    `dyed` gets what has the second dye, and the (height, width) `parts` the code of each of the head's parts.
    """
    reach = head.length * (0.95 + look.hook + look.interlace / 2) + head.smear / 2 + 3 * head.defocus + 2
    window = canvas.window(head.centre, reach)
    along, across = window.along_and_across(head.direction)
    along /= head.length / 2
    across /= head.width / 2

    from_centre = window.distances()
    edge = at_angle(radii_of(head.outline, head.centre, _RAYS), window.angles())
    # Toward the ends a ray meets the outline aslant, and so overstates the distance to it.
    from_edge = (from_centre - edge) * np.sqrt(head.width / 2 / edge)
    dome = np.sqrt(np.clip(1 - np.square(from_centre / edge), 0, 1))
    if look.hook:  # rays from its centre would meet its outline more than once
        from_edge = _from_outline(window, head)
        dome = np.sqrt(np.clip(-from_edge / (head.width / 2), 0, 1))
    cover = inside(from_edge)

    codes = np.full(window.shape, NUCLEUS_CODE, np.uint8)
    density = _normal_density(rng, look, along, across, codes, has_acrosome=head.kind != "no acrosome")
    density = _with_defect(rng, look, head.kind, density, along, across, codes)
    np.copyto(parts[window.rows, window.columns], codes, where=from_edge < 0)
    density = density * (1 - look.dome + look.dome * dome * _DOME_GAIN)
    if look.hook_fade:
        density *= 1 - look.hook_fade * inside(rng.uniform(*_HOOK_FROM) - along, softness=rng.uniform(0.05, 0.5))
    density *= 1 + look.grain * noise(rng, window.shape, grain=head.length / 7)

    contrast = look.contrast * log_normal(rng, spread=0.22 * look.variety) / head.roll**0.5
    rim = look.rim * bell(from_edge, width=max(0.6, head.width * 0.06))
    shade = -contrast * cover * (density + rim)
    if rng.random() < look.glowing:
        # A thick head shifts the phase so far that its contrast reverses.
        core = _glowing_core(rng, head, from_edge, along)
        glow = look.glow * rng.uniform(0.6, 1.3)
        shade += core * (contrast * density + glow)
        shade += look.aura * bell(from_edge - head.width * 0.35, width=head.width * 0.25)
    if look.dyes:
        second_dye = 1.0 if head.is_dead else look.dyes.acrosome * inside(-along, softness=1)
        if head.kind in ACROSOME_DEFECTS and not head.is_dead:
            second_dye = 0.0
        dyed.add(-cover * density * second_dye, defocus=head.defocus, window=window)
    if head.is_dead:
        shade *= look.dead_contrast
    if head.smear:
        shade = _smeared(rng, shade, head.smear)
    if look.fringe:
        shade = _with_fringe(shade, look.fringe, head.defocus)

    thickness = 0.35 * cover + dome
    phase = thickness * (0.4 + 0.6 * density) * head.width / 2
    phase_gain = log_normal(rng, spread=0.3 * look.variety)
    if head.smear and look.interlace:
        step = unit(head.direction + rng.normal(0, 0.8)) * head.length * look.interlace * rng.uniform(0.2, 1)
        canvas.add(_interlaced(blur(shade.astype(np.float32), head.defocus), step), window=window)
    else:
        canvas.add(shade, phase * phase_gain, defocus=head.defocus, window=window)


def _from_outline(window: Window, head: Head) -> Floats:
    """Give each pixel's signed distance from a head's outline, of any shape."""
    mask = np.zeros(window.shape, np.uint8)
    fill(mask, (head.outline - head.centre + window.point)[None], np.ones(1))
    within = cv2.distanceTransform(mask, cv2.DIST_L2, cv2.DIST_MASK_3)
    beyond = cv2.distanceTransform(1 - mask, cv2.DIST_L2, cv2.DIST_MASK_3)
    # A window that the picture's edge cuts may lie wholly on one side.
    return np.clip(np.where(mask, 0.5 - within, beyond - 0.5), -head.length, head.length)


def _with_fringe(shade: Floats, strength: float, defocus_px: float) -> Floats:
    """Add the ring that coherent light draws around what is out of focus."""
    shade = shade.astype(np.float32)
    return shade + strength * (shade - blur(shade, 1.6 * defocus_px))


def _interlaced(shade: Floats, step: Floats) -> Floats:
    """Show a head at one place in a window's even lines, and a (y, x) step further in the odd ones."""
    height, width = shade.shape
    combed = np.empty_like(shade)
    for first_line, (down, right) in enumerate((step / 2, -step / 2)):
        moved = cv2.warpAffine(shade, np.array([[1, 0, right], [0, 1, down]]), (width, height))
        combed[first_line::2] = moved[first_line::2]
    return combed


def _normal_density(rng: Rng, look: Look, along: Floats, across: Floats, codes: Bytes, has_acrosome: bool) -> Floats:
    """Draw a dense post-nuclear cap at the base, a light band, and the acrosome at the tip. Note them in `codes`."""
    cap_end = look.cap_end + rng.normal(0, 0.15 * look.variety) + look.cap_curve * np.square(across)
    beyond_cap = along - (cap_end if has_acrosome else _BEYOND_THE_TIP)
    codes[beyond_cap > 0] = ACROSOME_CODE
    acrosome_density = float(np.clip(look.acrosome * log_normal(rng, spread=0.3 * look.variety), 0.1, 1.5))
    in_acrosome = inside(-beyond_cap, look.cap_softness)
    light_band = look.band * acrosome_density * bell(beyond_cap - 0.25, width=0.2)
    density = 1 + (acrosome_density - 1) * in_acrosome - light_band

    tip_fade = look.tip_fade * rng.uniform(0.4, 1)
    toward_tip = np.clip(beyond_cap / (1.2 - look.cap_end), 0, 1)
    density *= 1 - tip_fade * toward_tip

    for _ in range(rng.poisson(look.pitted)):
        pit_along = rng.uniform(-0.2, 0.7)
        pit_across = rng.uniform(-0.5, 0.5)
        density_lost = rng.uniform(0.2, 0.7)
        pit_radius = rng.uniform(0.08, 0.2)
        from_pit = _in_half_widths(look, along - pit_along, across - pit_across)
        density *= 1 - density_lost * bell(from_pit, pit_radius)
        if density_lost > _FAINTEST_PIT:
            codes[from_pit < _PIT_REACH * pit_radius] = VACUOLE_CODE
    return density


def _with_defect(
    rng: Rng, look: Look, kind: str, density: Floats, along: Floats, across: Floats, codes: Bytes
) -> Floats:
    """Give a head's density with its defect of pattern, if it has one, and note that in `codes`."""
    match kind:
        case "vacuole":
            vacuole_along = rng.uniform(-0.55, 0.3)
            vacuole_across = rng.uniform(-0.3, 0.3)
            density_lost = rng.uniform(0.8, 1)
            vacuole_radius = rng.uniform(0.28, 0.45)
            from_vacuole = _in_half_widths(look, along - vacuole_along, across - vacuole_across)
            codes[from_vacuole < vacuole_radius] = VACUOLE_CODE
            return density * (1 - density_lost * inside(from_vacuole - vacuole_radius, softness=0.2))
        case "lost acrosome":
            density_lost = rng.uniform(0.6, 0.8)
            bare_from = rng.uniform(0.2, 0.4)
            codes[codes == ACROSOME_CODE] = NUCLEUS_CODE
            return density * (1 - density_lost * inside(bare_from - along, softness=0.15))
        case "reacted":  # only the equatorial segment is left, whose front edge is an arch
            density_lost = rng.uniform(0.35, 0.7)
            arch = rng.uniform(0, 0.35) - rng.uniform(0, 0.35) * np.square(across)
            codes[codes == ACROSOME_CODE] = NUCLEUS_CODE
            return density * (1 - density_lost * inside(arch - along, softness=rng.uniform(0.08, 0.3)))
        case "dark band":
            band_density = rng.uniform(0.5, 0.9)
            band_along = rng.uniform(0.1, 0.45)
            return density + band_density * bell(along - band_along, width=0.12)
        case "knobbed":
            knob_across = rng.uniform(-0.2, 0.2)
            knob_density = rng.uniform(0.6, 1.1)
            from_knob = _in_half_widths(look, along - _KNOB_PLACE, across - knob_across)
            return density + knob_density * bell(from_knob, width=0.3)
    return density


def _in_half_widths(look: Look, along: Floats, across: Floats) -> Floats:
    """Give the length of offsets in one unit for both axes, so that a spot comes out round."""
    return np.hypot(along * look.elongation, across)


def _glowing_core(rng: Rng, head: Head, from_edge: Floats, along: Floats) -> Floats:
    """Draw how far each pixel's contrast is reversed: most in the middle, and less in the thin tip."""
    inset_px = head.width * rng.uniform(0, 0.2)
    tip_dimming = rng.uniform(0, 1)
    dim_from = rng.uniform(-0.1, 0.6)
    core = inside(from_edge + inset_px, softness=head.width * 0.35)
    return core * (1 - tip_dimming * inside(dim_from - along, softness=0.6))


def _smeared(rng: Rng, shade: Floats, length_px: float) -> Floats:
    """Blur a head along a straight path in any direction."""
    middle = int(length_px) // 2 + 2
    streak = np.zeros((2 * middle + 1, 2 * middle + 1), np.uint8)
    ends = middle + np.outer([-0.5, 0.5], unit(any_angle(rng))) * length_px
    stroke(streak, ends, THINNEST_LINE, value=255)
    return np.asarray(cv2.filter2D(shade.astype(np.float32), ddepth=-1, kernel=streak / streak.sum()), np.float32)
