"""One simulated spermatozoon: its outline, the density inside its head, and its tail."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_gametes.sperm.simulate.look import Look
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.canvas import Canvas, Rng, at_angle, bell, inside, noise, sometimes, stroke, wobble
from napari_gametes.vision.geometry import area_and_centre, radii_of, unit

PATTERN_DEFECTS = ("vacuole", "lost acrosome", "dark band", "knobbed")
SHAPE_DEFECTS = ("pyriform", "tapered", "round", "small", "large", "amorphous")
_RAYS = 256


@dataclass(frozen=True)
class Head:
    """`direction` points from the neck to the tip; `outline` is in image coordinates."""

    centre: Array
    direction: float
    length: float
    width: float
    outline: Array
    kind: str
    defocus: float
    has_tail: bool
    smear: float


def make_head(rng: Rng, look: Look, centre: Array, direction: float, kind: str) -> Head:
    length = look.head_length * (1 + look.variety * rng.normal(0, 0.1))
    ratio = look.elongation * (1 + look.variety * rng.normal(0, 0.12))
    taper, waist, roughness = look.taper + look.variety * rng.normal(0, 0.08), 0.0, 0.015 * look.variety
    match kind:
        case "pyriform":
            length, waist = length * rng.uniform(1, 1.4), rng.uniform(0.25, 0.6)
            ratio *= rng.uniform(1, 1.5)
        case "tapered":
            length, ratio = length * rng.uniform(1, 1.45), ratio * rng.uniform(1.3, 2.0)
            taper += rng.uniform(-0.2, 0.2)
        case "round":
            length, ratio = length * rng.uniform(0.65, 0.9), rng.uniform(1.02, 1.25)
        case "small":
            length *= rng.uniform(0.55, 0.75)
        case "large":
            length *= rng.uniform(1.25, 1.5)
        case "amorphous":
            roughness, taper = rng.uniform(0.04, 0.09), rng.uniform(-0.35, 0.3)
    width = length / max(ratio, 1.02)
    turn = np.linspace(0, 2 * np.pi, 96, endpoint=False)
    along, across = np.cos(turn), np.sin(turn)
    power = np.where(along > 0, look.tip_squareness, look.base_squareness)
    swell = (np.abs(along) ** power + np.abs(across) ** power) ** (-1 / power) * (
        1 + wobble(rng, 96, roughness, range(3, 7))
    )
    along, across = along * swell, across * swell
    across *= (1 + taper * along) * (1 - waist * bell(along + 0.7, 0.45))
    outline = np.outer(along * length / 2, unit(direction)) + np.outer(across * width / 2, unit(direction + np.pi / 2))
    outline += centre - area_and_centre(outline)[1]
    defocus = look.softness + (rng.uniform(0.03, 0.13) if rng.random() < look.defocused else 0)
    smear = length * sometimes(rng, look.swimming, 0.2, 0.85) ** 2
    return Head(
        centre, direction, length, width, outline, kind, defocus * look.head_length, rng.random() > look.tailless, smear
    )


def paint_head(canvas: Canvas, rng: Rng, look: Look, head: Head) -> None:
    window, dy, dx = canvas.window(head.centre, head.length * 0.95 + head.smear / 2 + 3 * head.defocus + 2)
    sine, cosine = float(np.sin(head.direction)), float(np.cos(head.direction))
    along = (dy * sine + dx * cosine) / (head.length / 2)
    across = (dy * cosine - dx * sine) / (head.width / 2)
    reach, edge = np.hypot(dy, dx), at_angle(radii_of(head.outline, head.centre, _RAYS), np.arctan2(dy, dx))
    distance = (reach - edge) * np.sqrt(head.width / 2 / edge)
    cover = inside(distance)
    dome = np.sqrt(np.clip(1 - np.square(reach / edge), 0, 1))
    density = _density(rng, look, head, along, across) * (1 - look.dome + look.dome * dome * 1.25)
    density *= 1 + look.grain * noise(rng, dy.shape, head.length / 7)
    strength = look.contrast * np.exp(rng.normal(0, 0.22 * look.variety))
    shade = -strength * cover * (density + look.rim * bell(distance, max(0.6, head.width * 0.06)))
    if rng.random() < look.glowing:
        # A thick head shifts the phase so far that its contrast reverses.
        core = inside(distance + head.width * rng.uniform(0, 0.2), head.width * 0.35)
        core *= 1 - rng.uniform(0, 1) * inside(rng.uniform(-0.1, 0.6) - along, 0.6)
        shade += core * (strength * density + look.glow * rng.uniform(0.6, 1.3))
        shade += look.aura * bell(distance - head.width * 0.35, head.width * 0.25)
    phase = (0.35 * cover + dome) * (0.4 + 0.6 * density) * head.width / 2
    if head.smear:
        streak = np.zeros((int(head.smear) // 2 * 2 + 5,) * 2, np.uint8)
        stroke(streak, len(streak) // 2 + np.outer([-0.5, 0.5], unit(rng.uniform(0, 7))) * head.smear, 1.4, 255)
        shade = cv2.filter2D(shade.astype(np.float32), -1, streak / streak.sum())
    canvas.add(window, shade, phase * np.exp(rng.normal(0, 0.3 * look.variety)), head.defocus)


def _density(rng: Rng, look: Look, head: Head, along: Array, across: Array) -> Array:
    """A dense post-nuclear cap at the base, a light band, and the acrosome toward the tip."""
    boundary = look.cap_end + rng.normal(0, 0.15 * look.variety) + look.cap_curve * np.square(across)
    acrosome = float(np.clip(look.acrosome * np.exp(rng.normal(0, 0.3 * look.variety)), 0.1, 1.5))
    front = inside(boundary - along, look.cap_softness)
    density = 1 + (acrosome - 1) * front - look.band * acrosome * bell(along - boundary - 0.25, 0.2)
    density *= 1 - look.tip_fade * rng.uniform(0.4, 1) * np.clip((along - boundary) / (1.2 - look.cap_end), 0, 1)
    for _ in range(rng.poisson(look.pitted)):
        pit = np.hypot((along - rng.uniform(-0.2, 0.7)) * look.elongation, across - rng.uniform(-0.5, 0.5))
        density *= 1 - rng.uniform(0.2, 0.7) * bell(pit, rng.uniform(0.08, 0.2))
    match head.kind:
        case "vacuole":
            spot = np.hypot((along - rng.uniform(-0.55, 0.3)) * look.elongation, across - rng.uniform(-0.3, 0.3))
            density *= 1 - rng.uniform(0.8, 1) * inside(spot - rng.uniform(0.28, 0.45), 0.2)
        case "lost acrosome":
            density *= 1 - rng.uniform(0.6, 0.8) * inside(rng.uniform(0.2, 0.4) - along, 0.15)
        case "dark band":
            density += rng.uniform(0.5, 0.9) * bell(along - rng.uniform(0.1, 0.45), 0.12)
        case "knobbed":
            spot = np.hypot((along - 0.68) * look.elongation, across - rng.uniform(-0.2, 0.2))
            density += rng.uniform(0.6, 1.1) * bell(spot, 0.3)
    return density


def draw_tail(layer: Array, rng: Rng, look: Look, neck: Array, direction: float, strength: float = 1.0) -> None:
    """Draw the midpiece and tail from the neck, on an 8-bit layer in which 160 is the midpiece's usual density."""
    steps = 40
    step = look.head_length * look.tail_length * rng.uniform(0.6, 1.2) / steps
    along = np.arange(steps)
    curl = rng.normal(0, 0.04) if rng.random() > 0.08 * look.variety else rng.normal(0, 0.5)
    heading = direction + np.pi + rng.normal(0, 0.3 * look.variety) + curl * np.maximum(along - 3, 0)
    heading += (
        rng.uniform(0, 0.7) * np.sin(along * rng.uniform(0.1, 0.45) + rng.uniform(0, 7)) * np.minimum(along / 14, 1)
    )
    points = np.concatenate([[neck], neck + (step * unit(heading)).cumsum(0)])
    width = look.head_length * look.midpiece_width * np.exp(rng.normal(0, 0.25 * look.variety))
    value = min(255, 160 * np.exp(rng.normal(0, 0.35 * look.variety)))
    value *= strength
    stroke(layer, points[22:], width * 0.45, value * look.tail_fade**2)
    stroke(layer, points[8:23], width * 0.65, value * look.tail_fade)
    stroke(layer, points[:9], width, value)
    if rng.random() < 0.25 * look.variety:
        start = rng.choice([1, 1, 2, 6])
        stroke(layer, points[start : start + rng.integers(2, 4)], look.head_length * rng.uniform(0.15, 0.36), value)
