"""A few frames of a live sample under any optics, on which the network for videos is trained.

A clip has things that cling to the glass, things that float in the current, and cells that beat. Lengths are in head
lengths unless their names end in _px. The ranges and frequencies were set by eye.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from simulate.sperm_clutter import Clutter
from simulate.sperm_optics import Optics, random_look
from simulate.sperm_varied import random_camera

from napari_gametes.sperm.simulate.field import make_canvas, shade_to_light, sperm_field
from napari_gametes.sperm.simulate.head import PATTERN_DEFECTS, SHAPE_DEFECTS, Head
from napari_gametes.sperm.simulate.look import Look
from napari_gametes.sperm.simulate.video import Swimmers, paint_sprite, stamp
from napari_gametes.sperm.tracking.live_finder import FRAME_OFFSETS
from napari_gametes.vision.arrays import Booleans, Bytes, Floats
from napari_gametes.vision.camera import illumination
from napari_gametes.vision.canvas import THINNEST_LINE, Canvas, draw_stroke, gaussian_bump
from napari_gametes.vision.geometry import unit_vector
from napari_gametes.vision.pixels import blur, interlaced_field
from napari_gametes.vision.randomness import (
    Rng,
    log_normal,
    log_uniform,
    noise,
    pick,
    random_angle,
    random_seed,
    uniform_or_zero,
)

# Dark field is left out, so that the network can be tested on optics that it has never seen.
_FREQUENCIES: dict[Optics, float] = {
    "phase": 0.22,
    "bright phase": 0.29,
    "negative": 0.08,
    "dots": 0.07,
    "bright field": 0.19,
    "unstained": 0.04,
    "fluorescence": 0.03,
    "any": 0.08,
}
_FRAME_RATES = {15: 0.06, 25: 0.2, 30: 0.12, 50: 0.3, 60: 0.18, 100: 0.08, 200: 0.06}
_SIDE = 14
_STREAM = 5
_MIN_VISIBLE_TAIL = 0.07  # shade
_TAIL_STEPS = 20
_TAIL_VALUE = 160  # a typical midpiece on an 8-bit layer


@dataclass(frozen=True)
class Clip:
    """A frame, the frames at the `FRAME_OFFSETS` from it, and the sperm in the first of these.

    Attributes
    ----------
    frames : list of (side, side) uint8 arrays
    head_length : float
        In pixels.
    centres : (sperm, 2) float array
        As (y, x).
    directions : (sperm,) float array
        From the neck to the tip, in radians.
    is_active : (sperm,) bool array
        Whether its tail beats.
    """

    frames: list[Bytes]
    head_length: float
    centres: Floats
    directions: Floats
    is_active: Booleans


def sperm_clip(seed: int) -> Clip:
    """Simulate a clip of any species, optics, frame rate, density and cleanliness."""
    rng = np.random.default_rng([seed, _STREAM])
    optics = pick(rng, _FREQUENCIES)
    look = _random_live_look(rng, optics)
    shape = (int(_SIDE * look.head_length),) * 2
    cells = int(log_uniform(rng, 1.5, 56)) if rng.random() > 0.04 else 0
    beating = _BeatingCells.random(rng, look, shape, rng.binomial(cells, np.clip(rng.uniform(-0.15, 1.1), 0, 1)))
    layers, dead = _paint_limp_layers(rng, look, optics, shape, cells - len(beating.starts))
    fluid = _Fluid.random(rng, look.head_length, shape)

    # At the ends of a video, the frames on the other side are used.
    offsets = np.array([0, *FRAME_OFFSETS]) * np.where(rng.random(1 + len(FRAME_OFFSETS)) < 0.08, -1, 1)
    times = offsets / pick(rng, _FRAME_RATES) * log_normal(rng, 0.1)
    shades = []
    for time_s in times:
        stage_px = fluid.stage_offset(rng, time_s)
        canvas = Canvas(shape)
        for depth, layer in zip(fluid.depths, layers, strict=True):
            canvas.shade += fluid.carry(rng, layer, stage_px, depth, time_s)
        beating.paint(canvas, look, stage_px + fluid.velocity_at(beating.starts) * time_s, time_s)
        shades.append(canvas)

    has_head = beating.gains > 0
    return Clip(
        frames=_film(rng, look, shades, offsets),
        head_length=look.head_length,
        centres=np.vstack([beating.starts[has_head], *(head.centre for head in dead)]),
        directions=np.append(beating.directions_at(0)[has_head], [head.direction for head in dead]),
        is_active=np.arange(has_head.sum() + len(dead)) < has_head.sum(),
    )


def _random_live_look(rng: Rng, optics: Optics) -> Look:
    head_length = log_uniform(rng, 4.5, 8) if optics == "dots" else log_uniform(rng, 7, 20)
    look = replace(random_look(rng, optics, head_length), dyes=None, hook=0.0, hook_fade=0.0)
    if head_length < 14:  # the optics spread a tail over more than the pixel that it is drawn in
        look = replace(look, tail_contrast=look.tail_contrast * rng.uniform(0.8, 14 / head_length + 0.3))
    if optics == "bright phase" and rng.random() < 0.4:  # the glare makes a head a round blob
        look = replace(look, elongation=rng.uniform(1.1, 1.5), aura=rng.uniform(0.2, 0.7), glow=rng.uniform(0.6, 1.8))
    if optics == "bright phase" and rng.random() < 0.5:
        look = replace(look, tail_contrast=rng.uniform(0.15, 0.6), tail_hidden=1.0)
    return replace(
        look,
        interlace=look.interlace * (rng.random() < 0.2),
        mottle=min(look.mottle, 0.08 * max(abs(look.contrast), 0.1)),
        meander=uniform_or_zero(rng, chance=0.5, low=0.05, high=0.5),
        tailless=look.tailless if optics == "dots" else look.tailless / 2,
        bent=look.bent / 2,
        coiled=look.coiled / 2,
    )


def _paint_limp_layers(
    rng: Rng, look: Look, optics: Optics, shape: tuple[int, int], count: int
) -> tuple[list[Floats], list[Head]]:
    """Return the (height, width) shades of the glass and of two depths of the fluid, and the dead sperm in them."""
    look = replace(look, swimming=0.0)
    debris = log_uniform(rng, 0.5, 25)
    touching = rng.uniform(0, 0.2) + uniform_or_zero(rng, chance=0.25, low=0.2, high=0.7)
    has_lumps = rng.random() < (0.85 if optics == "bright phase" else 0.35)
    clutter = replace(Clutter.random(rng), lumps=int(log_uniform(rng, 3, 50)) * has_lumps)
    on_glass, floating = rng.multinomial(count, rng.dirichlet([1, 1]))
    fields = [
        sperm_field(
            random_seed(rng),
            shape,
            heads=heads,
            non_normal=rng.uniform(0, 0.6) * look.variety,
            defects=PATTERN_DEFECTS + SHAPE_DEFECTS,
            touching=touching,
            debris=int(debris * rng.random()),
            look=look,
            clutter=own_clutter,
        )
        for heads, own_clutter in ((on_glass, clutter), (floating, None))
    ]
    dead = [head for field in fields for head in field.heads]

    # Where tails show, only the tail tells an unusual head from a lump of the same look.
    width_px = look.midpiece_width * look.head_length
    shows_tails = abs(look.tail_contrast) * min(width_px / THINNEST_LINE, 1) > _MIN_VISIBLE_TAIL and optics != "dots"
    unusual = int(log_uniform(rng, 1, 9)) if shows_tails and rng.random() < 0.7 else 0
    fields.append(
        sperm_field(
            random_seed(rng),
            shape,
            heads=unusual,
            non_normal=0.6,
            defects=("round", "amorphous", "small", "large"),
            debris=0,
            look=_unusual_look(rng, look),
        )
    )
    dead += [head for head in fields[-1].heads if head.has_tail]
    layers = [field.layers.heads + field.layers.tails + field.layers.dirt for field in fields]
    if rng.random() < 0.1:
        layers[0] += _scratch(rng, look, shape)
    return layers, dead


def _unusual_look(rng: Rng, look: Look) -> Look:
    """Change the heads of a look, and leave the tails off most of them."""
    scale = log_uniform(rng, 0.7, 1.4)
    return replace(
        look,
        head_length=look.head_length * scale,
        midpiece_width=look.midpiece_width / scale,
        elongation=rng.uniform(1.05, 1.5) if rng.random() < 0.7 else look.elongation,
        contrast=look.contrast * log_uniform(rng, 0.4, 1.3),
        acrosome=rng.uniform(0.7, 1.2),
        variety=1.2,
        glowing=rng.uniform(0.4, 1) if look.glowing > 0.5 else look.glowing,
        glow=look.glow * log_normal(rng, 0.4),
        aura=look.aura + uniform_or_zero(rng, chance=0.5, low=0, high=0.5) * (look.glowing > 0.5),
        grain=rng.uniform(0, 0.4),
        defocused=0.4,
        tailless=rng.uniform(0.55, 0.9),
        coiled=0.0,
    )


def _scratch(rng: Rng, look: Look, shape: tuple[int, int]) -> Floats:
    """Return the (height, width) shade of a scratch, whose depth varies so that it resembles a row of heads."""
    along, across = Canvas(shape).window(rng.uniform(0, shape)).along_and_across(random_angle(rng))
    period_px = look.head_length * rng.uniform(0.8, 3)
    depth = 1 + rng.uniform(0, 0.8) * noise(rng, shape, period_px / 2)
    depth *= 1 + uniform_or_zero(rng, chance=0.4, low=0, high=1) * np.sin(2 * np.pi * along / period_px)
    profile = gaussian_bump(across, look.head_length * log_uniform(rng, 0.05, 0.25))
    return rng.choice([-1, 1]) * look.contrast * rng.uniform(0.3, 1.2) * profile * depth.clip(0)


@dataclass(frozen=True)
class _Fluid:
    """The current and the stage's motion, in pixels and seconds.

    Attributes
    ----------
    velocities : (height, width, 2) float32 array
        Of the current, as (y, x).
    depths : (3,) float array
        The fraction of that velocity in each limp layer.
    stage_velocity : (2,) float array
    shake_px, jiggle_px, grain_px : float
        The SD of the stage's random offsets and of the floating objects', and the distance over which the latter vary.
    """

    velocities: Floats
    depths: Floats
    stage_velocity: Floats
    shake_px: float
    jiggle_px: float
    grain_px: float

    @classmethod
    def random(cls, rng: Rng, head_px: float, shape: tuple[int, int]) -> "_Fluid":
        speed_px = head_px * log_uniform(rng, 0.2, 8) * (rng.random() < 0.4)
        eddies = np.dstack([noise(rng, shape, grain=_SIDE * head_px) for _ in range(2)])
        velocities = speed_px * (unit_vector(random_angle(rng)) + rng.uniform(0, 0.3) * eddies)
        stage_speed_px = head_px * log_uniform(rng, 0.3, 8) * (rng.random() < 0.12)
        return cls(
            velocities=velocities.astype(np.float32),
            depths=np.array([0, 1, rng.uniform(0, 1.5)]),
            stage_velocity=stage_speed_px * unit_vector(random_angle(rng)),
            shake_px=head_px * log_uniform(rng, 0.005, 0.15) * (rng.random() < 0.3),
            jiggle_px=head_px * log_uniform(rng, 0.005, 0.06) * (rng.random() < 0.6),
            grain_px=5 * head_px,
        )

    def stage_offset(self, rng: Rng, time_s: float) -> Floats:
        return self.stage_velocity * time_s + rng.normal(0, self.shake_px, 2) * (time_s != 0)

    def velocity_at(self, points: Floats) -> Floats:
        return self.velocities[*points.clip(0, len(self.velocities) - 1).astype(int).T]

    def carry(self, rng: Rng, layer: Floats, stage_px: Floats, depth: float, time_s: float) -> Floats:
        """Return a (height, width) layer as it is at another time."""
        if time_s == 0:
            return layer
        offsets = stage_px + depth * time_s * self.velocities
        if depth and self.jiggle_px:
            offsets += self.jiggle_px * np.dstack([noise(rng, layer.shape, self.grain_px) for _ in range(2)])
        y, x = (np.indices(layer.shape) - np.moveaxis(offsets, -1, 0)).astype(np.float32)
        return cv2.remap(layer, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


@dataclass(frozen=True)
class _BeatingCells:
    """Cells that swim, or that beat while their heads are stuck. Each attribute has one entry for each.

    Attributes
    ----------
    starts : (cells, 2) float array
        In the clip's first frame.
    sprites : list of two (side, side) float arrays
        A head flashes between these as it rolls.
    gains : (cells,) float array
        Of the head's contrast. It is 0 for a pinhead, which is no sperm.
    yaws, waves : (cells,) float array
        The amplitudes of the head's turning and of the tail's wave, in radians.
    wave_counts, curls, tail_lengths, tail_values, streaks : (cells,) float array
        The waves along a tail, its mean bend in radians, its length, its shade, and the phase by which it is smeared.
    """

    strokes: Swimmers
    starts: Floats
    sprites: list[list[Floats]]
    gains: Floats
    yaws: Floats
    waves: Floats
    wave_counts: Floats
    curls: Floats
    tail_lengths: Floats
    tail_values: Floats
    streaks: Floats

    @classmethod
    def random(cls, rng: Rng, look: Look, shape: tuple[int, int], count: int) -> "_BeatingCells":
        is_stuck = rng.random(count) < rng.uniform(0, 0.6) ** 2 + 0.05
        is_weak = rng.random(count) < rng.uniform(0.1, 0.4)
        speeds = np.where(is_weak, rng.uniform(0.2, 2.5, count), log_uniform(rng, 4, 16) * rng.uniform(0.4, 1.4, count))
        swings = log_uniform(rng, 0.06, 0.45) * rng.uniform(0.4, 1.5, count)
        swings *= np.where(is_stuck, rng.random(count) ** 2 / 3, 1)
        strokes = Swimmers(
            speeds=np.where(is_stuck, 1e-6, speeds),
            turns=np.where(is_stuck, 1e-3, rng.normal(0, np.where(is_weak, 3, 0.8))),
            headings=rng.uniform(0, 2 * np.pi, count),
            swings=swings,
            beats=np.where(is_weak | is_stuck, rng.uniform(1.5, 12, count), rng.uniform(6, 24, count)),
            phases=rng.uniform(0, 2 * np.pi, count),
            rolls=swings * rng.uniform(0, 0.4, count),
        )
        slide = make_canvas(rng, look, shape)
        sprite_count = 1 + (rng.random() < 0.4)
        is_faint = rng.random(count) < uniform_or_zero(rng, chance=0.35, low=0, high=0.6)
        gains = np.where(is_faint, rng.uniform(0.22, 0.7, count), 1)
        opacities = np.minimum(rng.uniform(0.25, 1, count) * look.moving_tail + 0.3 * is_stuck, 1)
        return cls(
            strokes=strokes,
            starts=rng.uniform(-look.head_length, np.add(shape, look.head_length), (count, 2)),
            sprites=[[paint_sprite(rng, look, slide, is_head=True) for _ in range(sprite_count)] for _ in gains],
            gains=gains * (rng.random(count) > 0.03),
            yaws=swings * rng.uniform(0, 2, count),
            waves=rng.uniform(0.15, 1.1, count),
            wave_counts=rng.uniform(0.6, 2.2, count),
            curls=rng.normal(0, 0.6, count),
            tail_lengths=look.tail_length * rng.uniform(0.6, 1.2, count),
            tail_values=_TAIL_VALUE * opacities * gains,
            streaks=uniform_or_zero(rng, chance=0.6, low=0.1, high=1.5) * strokes.beats / strokes.beats.max(initial=1),
        )

    def directions_at(self, time_s: float) -> Floats:
        return self.strokes.headings_at(time_s) + self.yaws * np.cos(self.strokes.phases_at(time_s))

    def paint(self, canvas: Canvas, look: Look, carried_px: Floats, time_s: float) -> None:
        """Paint the cells, which the fluid and the stage have carried by (cells, 2) offsets."""
        swum = self.strokes.offsets_at(time_s) - self.strokes.offsets_at(0)
        centres = self.starts + carried_px + swum * look.head_length
        phases = self.strokes.phases_at(time_s)
        directions = self.directions_at(time_s)
        for cell, sprites in enumerate(self.sprites):
            rolled = (1 + np.sin(phases[cell] / 2)) / 2
            sprite = self.gains[cell] * (rolled * sprites[0] + (1 - rolled) * sprites[-1])
            stamp(canvas.shade, sprite.astype(np.float32), centres[cell], directions[cell])

        necks = centres - look.head_length / 2 * unit_vector(directions)
        smears = (-0.5, 0, 0.5) if self.streaks.any() else (0,)
        density = sum(
            self._draw_tails(canvas, look, necks, directions, phases + each * self.streaks) for each in smears
        )
        density = blur(density / (len(smears) * _TAIL_VALUE), look.tail_blur * look.head_length / 2)
        canvas.add(-look.tail_contrast * density, defocus=look.softness_px)

    def _draw_tails(self, canvas: Canvas, look: Look, necks: Floats, directions: Floats, phases: Floats) -> Floats:
        along = np.linspace(0, 1, _TAIL_STEPS)[:, None]
        bends = self.waves * np.sqrt(along) * np.sin(phases - 2 * np.pi * self.wave_counts * along) + self.curls * along
        lengths_px = self.tail_lengths[:, None] * look.head_length / _TAIL_STEPS
        paths = necks + (unit_vector(directions + np.pi + bends) * lengths_px).cumsum(axis=0)
        width_px = look.head_length * look.midpiece_width
        layer = np.zeros(canvas.shape, np.uint8)
        for path, value in zip(np.concatenate([necks[None], paths]).swapaxes(0, 1), self.tail_values, strict=True):
            draw_stroke(layer, path, 0.55 * width_px, value * look.tail_fade)
            draw_stroke(layer, path[: _TAIL_STEPS // 5 + 1], width_px, value)
        return layer.astype(np.float32)


def _film(rng: Rng, look: Look, shades: list[Canvas], offsets: Floats) -> list[Bytes]:
    """Capture the shade of each frame, with a flickering lamp, a video codec's frozen noise, or interlacing."""
    camera = random_camera(rng, look)
    if look.glowing > 0.5:  # the user turns the lamp down until the glare is bearable
        camera = replace(camera, exposure=min(camera.exposure, rng.uniform(0.3, 0.65)))
    lamp = np.exp(illumination(rng, shades[0].shape, rng.uniform(0, 0.2)))
    flicker = uniform_or_zero(rng, chance=0.3, low=0, high=0.04)
    texture_seed, noise_seed = random_seed(rng), random_seed(rng)
    has_frozen_noise = rng.random() < 0.25
    is_interlaced = rng.random() < 0.15 and look.head_length > 9
    frames = []
    for canvas, offset in zip(shades, offsets, strict=True):
        light = shade_to_light(canvas, canvas, np.random.default_rng(texture_seed), look) * lamp
        noise_rng = np.random.default_rng(noise_seed) if has_frozen_noise and rng.random() < 0.8 else rng
        frame = camera.capture(light * log_normal(rng, flicker), noise_rng)
        frames.append(interlaced_field(frame, int(offset % 2)) if is_interlaced else frame)
    return frames
