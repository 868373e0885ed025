"""Paint the midpieces and tails of a simulated field.

The ranges were set by eye.
"""

import numpy as np

from napari_gametes.sperm.simulate.cell import Head
from napari_gametes.sperm.simulate.look import Look
from napari_gametes.vision.arrays import Bytes, Floats
from napari_gametes.vision.brushes import bell, inside, stroke
from napari_gametes.vision.canvas import Canvas
from napari_gametes.vision.geometry import fill, unit
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.randomness import Rng, any_angle, log_normal, sometimes

_STEPS = 40  # straight pieces in a tail
_STRAIGHT_STEPS = 3  # before a tail starts to curl
_MIDPIECE_END = 8  # the step at which the principal piece starts
_THICK_PART_END = 22  # the step from which a tail is thinnest
_FULL_WAVE_STEP = 14  # the step at which a tail's wave has grown to its full size
_MIDPIECE_VALUE = 160  # a usual midpiece on an 8-bit layer, which leaves room for darker ones
_HIDDEN_BY_A_HEAD = 0.65  # thin flat heads are transparent, but a tail shows less through one than beside it


def paint_tails(canvas: Canvas, rng: Rng, look: Look, heads: list[Head]) -> None:
    """Paint tails in focus, tails blurred by depth or motion, and tails whose heads lie outside the field."""
    sharp_layer = np.zeros(canvas.shape, np.uint8)
    soft_layer = np.zeros(canvas.shape, np.uint8)
    for head in heads:
        if not head.has_tail:
            continue
        if look.refractile and rng.random() < 0.1:
            _paint_droplet(canvas, rng, look, head)
        is_moving = head.smear > 0
        is_defocused = head.defocus > look.softness_px * 1.01
        layer = soft_layer if is_moving or is_defocused else sharp_layer
        opacity = rng.uniform(0.2, 0.9) if is_moving else 1
        _draw_tail(layer, rng, look, head.neck, head.direction, opacity)

    strays_per_head = sometimes(rng, chance=look.variety, low=0, high=0.7)
    for _ in range(int(len(heads) * strays_per_head)):
        neck = _point_outside(rng, canvas.shape, margin=look.head_length)
        layer = soft_layer if rng.random() < 0.5 else sharp_layer
        _draw_tail(layer, rng, look, neck, direction=any_angle(rng))

    blur_px = (look.tail_blur + 0.01) * look.head_length
    density = (sharp_layer + blur(soft_layer.astype(np.float32), blur_px)) / _MIDPIECE_VALUE
    under_a_head = np.zeros(canvas.shape, np.uint8)
    if heads:
        fill(under_a_head, np.array([head.outline for head in heads]), np.ones(len(heads)))
    density *= 1 - _HIDDEN_BY_A_HEAD * under_a_head
    canvas.add(-look.tail_contrast * density, phase=density * look.head_length * 0.05, defocus=look.softness_px)


def _point_outside(rng: Rng, shape: tuple[int, int], margin: float) -> Floats:
    """Draw a point beyond one of a field's four sides."""
    point = rng.uniform(0, shape)
    beyond_the_border = rng.choice([-margin, max(shape) + margin])
    axis = rng.integers(2)
    point[axis] = beyond_the_border
    return point


def _draw_tail(layer: Bytes, rng: Rng, look: Look, neck: Floats, direction: float, opacity: float = 1.0) -> None:
    """Draw the midpiece and tail of a head that points along `direction`."""
    points = _tail_path(rng, look, neck, direction)
    width_px = look.head_length * look.midpiece_width * log_normal(rng, spread=0.25 * look.variety)
    value = min(255, _MIDPIECE_VALUE * log_normal(rng, spread=0.35 * look.variety)) * opacity
    # From the end to the neck, so that the thicker stretch lies on top at each joint.
    stroke(layer, points[_THICK_PART_END:], width_px * 0.45, value * look.tail_fade**2)
    stroke(layer, points[_MIDPIECE_END : _THICK_PART_END + 1], width_px * 0.65, value * look.tail_fade)
    stroke(layer, points[: _MIDPIECE_END + 1], width_px, value)

    has_swelling = rng.random() < 0.25 * look.variety
    if has_swelling:
        first_point = rng.choice([1, 1, 2, 6])  # mostly at the neck
        point_count = rng.integers(2, 4)
        swelling_width_px = look.head_length * rng.uniform(0.15, 0.36)
        stroke(layer, points[first_point : first_point + point_count], swelling_width_px, value)


def _tail_path(rng: Rng, look: Look, neck: Floats, direction: float) -> Floats:
    """Draw a tail's course from the neck, as (steps + 1, 2) points. Angles are in radians."""
    length_px = look.head_length * look.tail_length * rng.uniform(0.6, 1.2)
    is_coiled = rng.random() <= 0.08 * look.variety
    curl_per_step = rng.normal(0, 0.5 if is_coiled else 0.04)
    bend_at_neck = rng.normal(0, 0.3 * look.variety)
    wave_swing = rng.uniform(0, 0.7)
    wave_phase_per_step = rng.uniform(0.1, 0.45)
    wave_start = any_angle(rng)

    steps = np.arange(_STEPS)
    headings = direction + np.pi + bend_at_neck + curl_per_step * np.maximum(steps - _STRAIGHT_STEPS, 0)
    wave = wave_swing * np.sin(steps * wave_phase_per_step + wave_start)
    headings += wave * np.minimum(steps / _FULL_WAVE_STEP, 1)
    strides = length_px / _STEPS * unit(headings)
    return np.concatenate([[neck], neck + strides.cumsum(axis=0)])


def _paint_droplet(canvas: Canvas, rng: Rng, look: Look, head: Head) -> None:
    """Paint a drop of cytoplasm on a head's midpiece, bright in a dark rim."""
    lengths_behind = rng.uniform(0.6, 1.1)
    centre = head.centre - unit(head.direction) * head.length * lengths_behind
    radius_px = look.head_length * rng.uniform(0.08, 0.18)
    window = canvas.window(centre, reach=3 * radius_px + 2)
    from_centre = window.distances()
    bright_core = (look.contrast + look.glow) * bell(from_centre, width=radius_px * 0.6)
    dark_disc = look.contrast * inside(from_centre - radius_px * 1.3)
    canvas.add(bright_core - dark_disc, defocus=look.softness_px, window=window)
