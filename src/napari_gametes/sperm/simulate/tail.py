"""Paint the midpieces and tails of a simulated field. The ranges were set by eye."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from scipy.ndimage import gaussian_filter1d

from napari_gametes.sperm.simulate.head import Head
from napari_gametes.sperm.simulate.look import Look
from napari_gametes.vision.arrays import Bytes, Floats
from napari_gametes.vision.canvas import Canvas, draw_stroke, gaussian_bump, soft_coverage
from napari_gametes.vision.geometry import angle_of, distances_along, fill_polygons, points_at, unit_vector
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.randomness import Rng, log_normal, noise, random_angle, uniform_or_zero

_STEPS = 40  # straight segments in a tail
_STRAIGHT_STEPS = 3  # before a tail starts to curl
_MIDPIECE_END = 8  # the step at which the principal piece starts, unless the look sets a midpiece length
_THICK_PART_END = 22  # the step from which a tail is thinnest
_FULL_WAVE_STEP = 14  # the step at which a tail's wave has grown to its full size
_MEANDER_STEPS = 3.0  # over which a wandering tail keeps its curvature
_COLLAR_END = 0.8  # of the midpiece
_MIDPIECE_VALUE = 160  # a typical midpiece on an 8-bit layer, which leaves room for darker ones


@dataclass(frozen=True)
class Tail:
    """The ground truth of one flagellum.

    Attributes
    ----------
    path : (41, 2) float array
        From the neck to the tip, as (y, x).
    midpiece_end : int
        The index in `path` at which the principal piece starts.
    width : float
        The midpiece's width, in pixels.
    droplet_spine : (points, 2) float array
        The droplet covers everything within `droplet_radius` pixels of this line.
    collar : float
        The width at the neck, as a multiple of `width`.
    """

    path: Floats
    midpiece_end: int
    width: float
    form: Literal["normal", "bent", "coiled"]
    droplet: Literal["none", "proximal", "distal"] = "none"
    droplet_spine: Floats = field(default_factory=lambda: np.zeros((0, 2)))
    droplet_radius: float = 0.0
    collar: float = 1.0

    def widths(self, positions: Floats) -> Floats:
        """Return the midpiece's width in pixels, at positions from 0 at the neck to 1 at its end."""
        return self.width * (1 + (self.collar - 1) * np.square(np.clip(1 - positions / _COLLAR_END, 0, 1)))


def paint_tails(canvas: Canvas, rng: Rng, look: Look, heads: list[Head]) -> list[Tail | None]:
    """Paint sharp and blurred tails, and some whose heads lie outside the field. Return each head's own tail."""
    sharp_layer = np.zeros(canvas.shape, np.uint8)
    soft_layer = np.zeros(canvas.shape, np.uint8)
    tails: list[Tail | None] = []
    for head in heads:
        if not head.has_tail:
            tails.append(None)
            continue
        is_moving = head.smear > 0
        is_defocused = head.defocus > look.softness_px * 1.01
        layer = soft_layer if is_moving or is_defocused else sharp_layer
        opacity = min(1, rng.uniform(0.2, 0.9) * look.moving_tail) if is_moving else 1
        tail = _draw_tail(layer, rng, look, head.neck, head.direction, opacity)
        if look.droplets and tail.droplet == "none" and rng.random() < look.droplets:
            paint = _paint_uneven_droplet if look.droplet_size else _paint_droplet
            tail = paint(canvas, rng, look, tail, head.defocus + head.smear / 3, opacity)
        if look.stained_necks and rng.random() < look.stained_necks:
            _paint_neck_stain(canvas, rng, look, head)
        tails.append(tail)

    strays_per_head = uniform_or_zero(rng, chance=look.variety, low=0, high=0.7)
    for _ in range(int(len(heads) * strays_per_head)):
        neck = _random_point_outside(rng, canvas.shape, margin=look.head_length)
        layer = soft_layer if rng.random() < 0.5 else sharp_layer
        _draw_tail(layer, rng, look, neck, direction=random_angle(rng))

    blur_px = (look.tail_blur + 0.01) * look.head_length
    density = (sharp_layer + blur(soft_layer.astype(np.float32), blur_px)) / _MIDPIECE_VALUE
    under_a_head = np.zeros(canvas.shape, np.uint8)
    if heads:
        fill_polygons(under_a_head, np.array([head.outline for head in heads]), np.ones(len(heads)))
    density *= 1 - look.tail_hidden * under_a_head
    canvas.add(-look.tail_contrast * density, phase=density * look.head_length * 0.05, defocus=look.softness_px)
    return tails


def _random_point_outside(rng: Rng, shape: tuple[int, int], margin: float) -> Floats:
    """Return a random point beyond one of the field's four sides."""
    point = rng.uniform(0, shape)
    beyond_the_border = rng.choice([-margin, max(shape) + margin])
    axis = rng.integers(2)
    point[axis] = beyond_the_border
    return point


def _draw_tail(layer: Bytes, rng: Rng, look: Look, neck: Floats, direction: float, opacity: float = 1.0) -> Tail:
    """Draw the midpiece and tail of a head that points along `direction`."""
    points, midpiece_end, form = _random_tail_path(rng, look, neck, direction)
    width_px = look.head_length * look.midpiece_width * log_normal(rng, spread=0.25 * look.variety)
    value = min(255, _MIDPIECE_VALUE * log_normal(rng, spread=0.35 * look.variety)) * opacity
    tail = Tail(points, midpiece_end, width_px, form)
    if look.collars and rng.random() < look.collars:
        tail = replace(tail, collar=rng.uniform(1.3, 3))
    # Drawn from the tip to the neck, so that the thicker segment lies on top at each joint.
    if look.tapering:
        _draw_tapering(layer, rng, look, tail, value)
    else:
        draw_stroke(layer, points[_THICK_PART_END:], width_px * 0.45, value * look.tail_fade**2)
        draw_stroke(layer, points[midpiece_end : _THICK_PART_END + 1], width_px * 0.65, value * look.tail_fade)
    draw_stroke(layer, points[: midpiece_end + 1], width_px, value)
    if tail.collar > 1:
        positions = np.linspace(_COLLAR_END, 0, _STEPS // 4)
        spine = np.column_stack([np.interp(positions * midpiece_end, range(len(points)), each) for each in points.T])
        for step, collar_px in enumerate(tail.widths(positions[1:])):
            draw_stroke(layer, spine[step : step + 2], collar_px, value)

    has_swelling = rng.random() < 0.25 * look.variety
    if not has_swelling:
        return tail
    first_point = rng.choice([1, 1, midpiece_end // 4, midpiece_end - 2])  # mostly at the neck
    point_count = rng.integers(2, 4) if midpiece_end >= _MIDPIECE_END else 2
    swelling_width_px = look.head_length * rng.uniform(0.15, 0.36)
    spine = points[first_point : first_point + point_count]
    draw_stroke(layer, spine, swelling_width_px, value)
    tail = replace(tail, droplet_spine=spine, droplet_radius=swelling_width_px / 2)
    return replace(tail, droplet="proximal" if first_point < midpiece_end / 2 else "distal")


def _draw_tapering(layer: Bytes, rng: Rng, look: Look, tail: Tail, midpiece_value: float) -> None:
    """Draw a principal piece that thins out toward its tip, and whose stain is uneven."""
    steps = np.arange(_STEPS - 1, tail.midpiece_end - 1, -1)
    progress = (steps - tail.midpiece_end) / (_STEPS - tail.midpiece_end)
    widths_px = tail.width * rng.uniform(0.6, 0.95) * (1 + (look.tapering - 1) * progress)
    unevenness = np.exp(rng.uniform(0, 0.25) * np.sin(steps * rng.uniform(0.2, 0.9) + random_angle(rng)))
    values = np.minimum(midpiece_value * look.tail_fade ** (0.5 + 1.5 * progress) * unevenness, 255)
    for step, width_px, value in zip(steps, widths_px, values, strict=True):
        draw_stroke(layer, tail.path[step : step + 2], width_px, value)


def _random_tail_path(
    rng: Rng, look: Look, neck: Floats, direction: float
) -> tuple[Floats, int, Literal["normal", "bent", "coiled"]]:
    """Generate a tail's (steps + 1, 2) path from the neck, the index at which its midpiece ends, and its form."""
    length_px = look.head_length * look.tail_length * rng.uniform(0.6, 1.2)
    midpiece_end = _MIDPIECE_END
    if look.midpiece_length:
        midpiece_px = look.head_length * look.midpiece_length * log_normal(rng, spread=0.1)
        midpiece_end = int(np.clip(round(midpiece_px / length_px * _STEPS), 3, _THICK_PART_END - 1))
    is_curled = rng.random() <= 0.08 * look.variety
    curl_per_step = rng.normal(0, 0.5 if is_curled else 0.04)
    bend_at_neck = rng.normal(0, 0.3 * look.variety)
    wave_swing = rng.uniform(0, 0.7)
    wave_phase_per_step = rng.uniform(0.1, 0.45)
    wave_start = random_angle(rng)

    steps = np.arange(_STEPS)
    turns: Floats = curl_per_step * np.maximum(steps - _STRAIGHT_STEPS, 0)
    wave = wave_swing * np.sin(steps * wave_phase_per_step + wave_start) * np.minimum(steps / _FULL_WAVE_STEP, 1)
    form: Literal["normal", "bent", "coiled"] = "coiled" if abs(turns[-1]) > 2 * np.pi else "normal"
    if look.meander and form == "normal":
        curvature = gaussian_filter1d(rng.normal(0, 1, _STEPS), _MEANDER_STEPS, mode="wrap")
        curvature *= look.meander * rng.uniform(0.2, 1.4) / curvature.std()
        turns = (
            turns + np.cumsum(curvature.clip(-1, 1) * (steps >= midpiece_end)) * length_px / look.head_length / _STEPS
        )
        wave *= rng.uniform(0, 0.7)
    if look.coiled and rng.random() < look.coiled:
        form = "coiled"
        loop_radius_px = look.head_length * rng.uniform(0.2, 0.6)
        first_step = rng.integers(0, midpiece_end + 3)
        turns = rng.choice([-1, 1]) * length_px / _STEPS / loop_radius_px * np.maximum(steps - first_step, 0)
        wave /= 3
        if look.tangled and rng.random() < look.tangled:
            turns = _tangled_turns(rng, length_px / look.head_length / _STEPS)
    elif look.bent and form == "normal" and rng.random() < look.bent:
        form = "bent"
        anywhere = int(rng.integers(2, _THICK_PART_END))
        first_step = rng.choice([0, 1, midpiece_end, midpiece_end, anywhere])
        fold = rng.choice([-1, 1]) * rng.uniform(0.5, 1.05) * np.pi
        turns = turns / 2 + fold * np.clip((steps - first_step + 1) / rng.uniform(1, 3), 0, 1)
        wave /= 2
    headings = direction + np.pi + bend_at_neck + turns + wave
    strides = length_px / _STEPS * unit_vector(headings)
    return np.concatenate([[neck], neck + strides.cumsum(axis=0)]), midpiece_end, form


def _tangled_turns(rng: Rng, stride: float) -> Floats:
    """Generate the (steps,) headings of a tail that circles its head, or is a bundle. `stride` is in head lengths."""
    steps = np.arange(_STEPS)
    turns: Floats
    if rng.random() < 0.4:
        turns = np.pi / 2 + stride / rng.uniform(0.45, 0.62) * (steps + 0.5)
    else:
        loop_radii = rng.uniform(0.14, 0.35) * np.exp(rng.normal(0, 0.5, _STEPS))
        turns = np.cumsum(np.minimum(stride / loop_radii, 2) * (steps >= rng.integers(1, 4)))
    return rng.choice([-1, 1]) * turns


def _paint_neck_stain(canvas: Canvas, rng: Rng, look: Look, head: Head) -> None:
    """Paint a knob that is dark, but much smaller than a droplet."""
    radius_px = look.head_length * rng.uniform(0.05, 0.125)
    centre = head.neck + radius_px * (rng.normal(0, 0.4, 2) - unit_vector(head.direction) * rng.uniform(0, 1.3))
    window = canvas.window(centre, reach=2 * radius_px + 3 * head.defocus + 2)
    disc = soft_coverage(window.distances() - radius_px, softness=max(1, radius_px * rng.uniform(0, 1)))
    canvas.add(-look.contrast * rng.uniform(0.15, 0.9) * disc, defocus=head.defocus, window=window)


def _paint_uneven_droplet(canvas: Canvas, rng: Rng, look: Look, tail: Tail, defocus_px: float, opacity: float) -> Tail:
    """Paint an oval, grainy droplet, which need not be centred on the midpiece."""
    radius_px = look.head_length * look.droplet_size * rng.uniform(0.8, 1.35)
    midpiece_px = distances_along(tail.path)[tail.midpiece_end]
    is_proximal = rng.random() < 0.5
    distance_px = radius_px * rng.uniform(0.6, 1.5) if is_proximal else midpiece_px * rng.uniform(0.8, 1.05)
    on_tail, further = points_at(tail.path, distance_px + np.array([0, radius_px]))
    direction = float(angle_of(further - on_tail))
    aside = uniform_or_zero(rng, chance=0.5, low=-0.85, high=0.85)
    centre = on_tail + aside * radius_px * unit_vector(direction + np.pi / 2)
    window = canvas.window(centre, reach=2 * radius_px + 3 * defocus_px + 2)
    along, across = window.along_and_across(direction)
    from_edge = np.hypot(along / rng.uniform(1, 1.5), across) - radius_px
    disc = soft_coverage(from_edge, softness=max(1, radius_px * rng.uniform(0, 0.5)))
    grains = 1 + rng.uniform(0, 0.3) * noise(rng, window.shape, grain=radius_px / 1.5)
    darkness = look.tail_contrast * rng.uniform(0.55, 1.5)
    if rng.random() < (0.1 if look.stained_necks else 0.25):  # stained nearly like the head
        darkness = np.sign(darkness) * max(abs(darkness), abs(look.contrast) * rng.uniform(0.3, 0.8))
    canvas.add(-darkness * disc * grains * opacity, phase=disc * radius_px, defocus=defocus_px, window=window)
    tail = replace(tail, droplet_spine=centre[None], droplet_radius=radius_px)
    return replace(tail, droplet="proximal" if is_proximal else "distal")


def _paint_droplet(canvas: Canvas, rng: Rng, look: Look, tail: Tail, defocus_px: float, opacity: float) -> Tail:
    """Paint a cytoplasmic droplet at either end of a midpiece. Some optics show it bright with a dark rim."""
    is_proximal = rng.random() < 0.5
    centre = tail.path[1 if is_proximal else tail.midpiece_end]
    radius_px = look.head_length * rng.uniform(0.09, 0.2)
    window = canvas.window(centre, reach=2 * radius_px + 3 * defocus_px + 2)
    from_centre = window.distances()
    disc = soft_coverage(from_centre - radius_px)
    shade = -look.tail_contrast * rng.uniform(0.5, 1.3) * disc
    if rng.random() < look.refractile:
        shade = (look.contrast + look.glow) * gaussian_bump(from_centre, width=radius_px * 0.5) - look.contrast * disc
    canvas.add(shade * opacity, phase=disc * radius_px, defocus=defocus_px, window=window)
    tail = replace(tail, droplet_spine=centre[None], droplet_radius=radius_px)
    return replace(tail, droplet="proximal" if is_proximal else "distal")
