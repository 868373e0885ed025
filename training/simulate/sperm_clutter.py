"""Clutter for training: objects that are plentiful on some slides, and overlays from hardware and software.

The ranges were set by eye.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from napari_gametes.sperm.simulate.look import Look
from napari_gametes.vision.arrays import Bytes, Floats
from napari_gametes.vision.canvas import Canvas, draw_stroke, gaussian_bump, soft_coverage
from napari_gametes.vision.geometry import unit_vector
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.randomness import Rng, log_uniform, noise, pick, random_angle, uniform_or_zero

_LETTERS = list("0123456789 :./-umxOoDQ%abcdegpABCPRS")
_FONT_HEIGHT = 22  # pixels, of OpenCV's simplex font at scale 1
_PLASMA_FREQUENCIES = {"cracks": 0.2, "veins": 0.4, "ripples": 0.1, "grains": 0.3}


@dataclass(frozen=True)
class Clutter:
    """The amount of each kind of clutter in a field.

    Attributes
    ----------
    beads : int
        Round particles, as of egg yolk or milk, up to a head's width. They have the heads' optics.
    lumps : int
        Ovals and clots that would pass for heads under other optics: smaller, fainter or of the other polarity.
    cloud : float
        The shade of a wide, grainy patch, as of clotted extender.
    grid : float
        The shade of a counting chamber's lines.
    plasma : float
        The shade of the veins, grains or ripples of dried seminal plasma, as a fraction of a head's.
    """

    beads: int = 0
    bubbles: int = 0
    fibres: int = 0
    cloud: float = 0.0
    grid: float = 0.0
    lumps: int = 0
    plasma: float = 0.0

    @classmethod
    def random(cls, rng: Rng) -> "Clutter":
        """Generate a slide that is usually clean, and occasionally full of one kind of clutter."""
        return cls(
            beads=int(log_uniform(rng, 1, 30)) if rng.random() < 0.5 else 0,
            bubbles=int(uniform_or_zero(rng, chance=0.08, low=1, high=4)),
            fibres=int(uniform_or_zero(rng, chance=0.12, low=1, high=5)),
            cloud=uniform_or_zero(rng, chance=0.15, low=-0.6, high=0.6),
            grid=uniform_or_zero(rng, chance=0.08, low=-1.2, high=1.2),
            plasma=rng.choice([-1, 1, 1]) * log_uniform(rng, 0.02, 0.4) if rng.random() < 0.3 else 0,
        )

    def paint(self, canvas: Canvas, rng: Rng, look: Look, sample_positions: Callable[[int], Floats]) -> None:
        """Paint all the clutter, at positions that are clear of the heads."""
        largest_radius = rng.uniform(0.12, 0.3)
        for centre in sample_positions(self.beads):
            _paint_bead(canvas, rng, look, centre, look.head_length * log_uniform(rng, 0.07, largest_radius))
        for centre in sample_positions(self.bubbles):
            _paint_bubble(canvas, rng, look, centre)
        if self.fibres:
            _paint_fibres(canvas, rng, look, sample_positions(self.fibres))
        if self.cloud:
            where = np.clip(noise(rng, canvas.shape, grain=look.head_length * rng.uniform(3, 8)), 0, 1)
            grain = noise(rng, canvas.shape, grain=look.head_length * rng.uniform(0.15, 0.5))
            canvas.add(self.cloud * look.contrast * where * (1 + rng.uniform(0.1, 0.5) * grain))
        if self.grid:
            _paint_grid(canvas, rng, look, self.grid)
        if self.lumps:
            _paint_lumps(canvas, rng, look, sample_positions(self.lumps))
        if self.plasma:
            density = _dried_plasma(rng, canvas.shape, look.head_length)
            canvas.add(-self.plasma * max(abs(look.contrast), 0.1) * density, defocus=look.softness_px)


def _dried_plasma(rng: Rng, shape: tuple[int, int], head_length: float) -> Floats:
    """Generate a (height, width) texture whose lines or grains have a density of about 1."""
    match pick(rng, _PLASMA_FREQUENCIES):
        case "cracks":
            levels = noise(rng, shape, grain=head_length * log_uniform(rng, 0.4, 2.5))
            density = gaussian_bump(levels, width=log_uniform(rng, 0.05, 0.25))
        case "veins":
            density = _draw_veins(rng, shape, head_length)
        case "ripples":
            y, x = np.mgrid[: shape[0], : shape[1]]
            down, right = unit_vector(random_angle(rng)) / (head_length * log_uniform(rng, 0.04, 0.3))
            density = 0.7 * np.sin(y * down + x * right + rng.uniform(0, 3) * noise(rng, shape, grain=2 * head_length))
        case _:
            density = 0.7 * noise(rng, shape, grain=head_length * log_uniform(rng, 0.06, 0.6))
    return density * np.clip(1 + rng.uniform(0, 0.8) * noise(rng, shape, grain=3 * head_length), 0, 1.5)


def _draw_veins(rng: Rng, shape: tuple[int, int], head_length: float) -> Floats:
    """Draw wandering lines of many widths, which branch."""
    layer = np.zeros(shape, np.uint8)
    points = rng.uniform(0, shape, (1, 2))
    for _ in range(int(np.prod(shape) / head_length**2 * log_uniform(rng, 0.1, 0.9))):
        start = rng.choice(points) if rng.random() < 0.5 else rng.uniform(0, shape)
        headings = random_angle(rng) + rng.normal(0, rng.uniform(0.05, 0.5), rng.integers(3, 16)).cumsum()
        points = np.vstack([start, start + (unit_vector(headings) * head_length * 0.25).cumsum(axis=0)])
        draw_stroke(layer, points, head_length * (0.04 + 0.4 * rng.random() ** 5), rng.uniform(100, 255))
    return layer / np.float32(255)


def random_camera_dust(rng: Rng, shape: tuple[int, int], head_length: float) -> Floats:
    """Return the (height, width) transmission of dust on the camera, whose shadows are grey and soft."""
    shadows = Canvas(shape)
    for centre in rng.uniform(0, shape, (rng.integers(1, 10), 2)):
        radius_px = head_length * log_uniform(rng, 0.1, 0.45)
        window = shadows.window(centre, reach=6 * radius_px)
        along, across = window.along_and_across(random_angle(rng))
        distances = np.hypot(along / rng.uniform(1, 1.8), across) / radius_px
        shadow = np.exp(-(distances ** rng.uniform(1.5, 3))) - rng.uniform(0, 0.15) * gaussian_bump(distances - 2, 0.4)
        shadows.add(-log_uniform(rng, 0.06, 0.5) * shadow, window=window)
    return np.exp(shadows.shade)


def _paint_lumps(canvas: Canvas, rng: Rng, look: Look, centres: Floats) -> None:
    heads_glow = look.glowing > 0.5 and look.glow > 0.3
    heads_shade = look.glow if heads_glow else -look.contrast
    reversed_fraction = rng.uniform(0.6, 1) if heads_glow else uniform_or_zero(rng, chance=0.3, low=0, high=0.7)
    for centre in centres:
        length = log_uniform(rng, 0.35, 1.15)
        if rng.random() < reversed_fraction:
            strength = -rng.uniform(0.2, 1.2)
        elif length < 0.6:
            strength = log_uniform(rng, 0.15, 1.1)
        else:
            strength = log_uniform(rng, 0.1, 0.4)
        _paint_lump(canvas, rng, look, centre, length * look.head_length, strength * heads_shade)


def _paint_lump(canvas: Canvas, rng: Rng, look: Look, centre: Floats, length_px: float, shade: float) -> None:
    """Paint an oval, or a few grains that stick together."""
    defocus_px = look.head_length * (look.softness + uniform_or_zero(rng, chance=0.4, low=0, high=0.1))
    window = canvas.window(centre, reach=length_px + 3 * defocus_px + 2)
    along, across = window.along_and_across(random_angle(rng))
    if rng.random() < 0.5:
        cover = soft_coverage(np.hypot(along, across * rng.uniform(1, 2)) - length_px / 2)
    else:
        grains = rng.normal(0, (0.2, 0.1), (rng.integers(2, 5), 2)) * length_px
        radii_px = rng.uniform(0.15, 0.32, len(grains)) * length_px
        covers = [
            soft_coverage(np.hypot(along - y, across - x) - r) for (y, x), r in zip(grains, radii_px, strict=True)
        ]
        cover = np.max(covers, axis=0)
    density = cover * (1 + rng.uniform(0, 0.25) * noise(rng, window.shape, grain=length_px / 3))
    canvas.add(shade * density, phase=density * abs(shade) * length_px / 5, defocus=defocus_px, window=window)


def _paint_bead(canvas: Canvas, rng: Rng, look: Look, centre: Floats, radius_px: float) -> None:
    defocus_px = look.head_length * (look.softness + uniform_or_zero(rng, chance=0.5, low=0, high=look.max_defocus))
    window = canvas.window(centre, reach=radius_px + 4 * defocus_px + 3)
    from_edge = window.distances() - radius_px
    disc = soft_coverage(from_edge)
    shade = -look.contrast * log_uniform(rng, 0.3, 1.5) * (disc + look.rim * gaussian_bump(from_edge, width=0.7))
    if rng.random() < look.refractile * radius_px / (0.2 * look.head_length):
        shade += (look.contrast + look.glow) * soft_coverage(from_edge + 0.3 * radius_px, softness=radius_px / 2)
    shade = shade.astype(np.float32)
    shade += look.fringe * (shade - blur(shade, 1.6 * defocus_px))
    canvas.add(shade, phase=disc * radius_px, defocus=defocus_px, window=window)


def _paint_bubble(canvas: Canvas, rng: Rng, look: Look, centre: Floats) -> None:
    radius_px = look.head_length * log_uniform(rng, 0.4, 3)
    wall_px = radius_px * rng.uniform(0.04, 0.2)
    window = canvas.window(centre, reach=radius_px + 5 * wall_px + 2)
    from_edge = window.distances() - radius_px
    shade = rng.uniform(0, 0.5) * gaussian_bump(from_edge + 2 * wall_px, wall_px) - gaussian_bump(from_edge, wall_px)
    canvas.add(shade * look.contrast * rng.uniform(0.3, 1.5), defocus=look.softness_px, window=window)


def _paint_fibres(canvas: Canvas, rng: Rng, look: Look, starts: Floats) -> None:
    """Paint threads, scratches and chains of bacteria: lines with no head."""
    layer = np.zeros(canvas.shape, np.uint8)
    for start in starts:
        headings = random_angle(rng) + rng.normal(0, rng.uniform(0, 0.3), rng.integers(4, 30)).cumsum()
        points = start + (unit_vector(headings) * look.head_length * 0.25).cumsum(axis=0)
        width_px = look.head_length * log_uniform(rng, 0.04, 0.3)
        value = rng.uniform(60, 255)
        is_chain = rng.random() < 0.3
        for piece in range(0, len(points) - 1, 2 if is_chain else 1):
            draw_stroke(layer, points[piece : piece + 2], width_px, value)
    density = layer / np.float32(255)
    canvas.add(-look.contrast * density, phase=density * look.head_length * 0.05, defocus=look.softness_px)


def _paint_grid(canvas: Canvas, rng: Rng, look: Look, strength: float) -> None:
    spacing_px = look.head_length * rng.uniform(3, 14)
    width_px = look.head_length * log_uniform(rng, 0.04, 0.25)
    window = canvas.window(rng.uniform(0, canvas.shape))
    turn = uniform_or_zero(rng, chance=0.5, low=-0.2, high=0.2)
    lines = [gaussian_bump(offset % spacing_px - spacing_px / 2, width_px) for offset in window.along_and_across(turn)]
    canvas.add(strength * look.contrast * np.maximum(*lines), defocus=look.softness_px)


def random_field_stop(rng: Rng, shape: tuple[int, int]) -> Floats:
    """Return the (height, width) transmission of a well's wall or an eyepiece's rim, which darkens the corners."""
    height, width = shape
    centre_y = height * rng.uniform(0.2, 0.8)
    centre_x = width * rng.uniform(0.2, 0.8)
    radius_px = max(shape) * rng.uniform(0.5, 0.8)
    softness_px = max(shape) * log_uniform(rng, 0.005, 0.15)
    y, x = np.ogrid[:height, :width]
    return soft_coverage(np.hypot(y - centre_y, x - centre_x) - radius_px, softness_px)


def draw_caption(image: Bytes, rng: Rng, head_length: float) -> Bytes:
    """Draw a line of text and a scale bar on a grey or RGB uint8 image in place, as camera software does.

    Letters are about `head_length` pixels high, the size at which they are most easily mistaken for heads. The (height,
    width) result is 1 where the caption's box hides the image.
    """
    height, width = image.shape[:2]
    letter_px = max(7.0, head_length * log_uniform(rng, 0.5, 2))
    left = int(rng.uniform(0, width / 2))
    base = int(rng.uniform(letter_px, height))
    ink = float(rng.choice([0, 255]))
    hidden = np.zeros((height, width), np.uint8)
    if rng.random() < 0.4:
        hidden[max(0, base - int(1.4 * letter_px)) : base + int(letter_px), left:] = 1
        image[hidden > 0] = 255 - ink
    text = "".join(rng.choice(_LETTERS, 14))
    thickness = max(1, round(letter_px * rng.uniform(0.04, 0.2)))
    scale = letter_px / _FONT_HEIGHT
    cv2.putText(image, text, (left, base), cv2.FONT_HERSHEY_SIMPLEX, scale, (ink,) * 3, thickness, cv2.LINE_AA)
    bar_top = base + int(letter_px / 3)
    image[bar_top : bar_top + 2 * thickness, left : left + int(letter_px * rng.uniform(1, 6))] = ink
    return hidden
