"""Fields of any species, optics, magnification and cleanliness, on which the sperm networks are trained.

The ranges and frequencies were set by eye.
"""

from dataclasses import replace

import cv2
import numpy as np
from simulate.sperm_clutter import Clutter, draw_caption, random_camera_dust, random_field_stop
from simulate.sperm_optics import Optics, add_colour, random_look

from napari_gametes.sperm.simulate.field import Layers, SpermField, sperm_field
from napari_gametes.sperm.simulate.head import ACROSOME_DEFECTS, PATTERN_DEFECTS, SHAPE_DEFECTS, Head
from napari_gametes.sperm.simulate.look import Look
from napari_gametes.sperm.simulate.tail import Tail
from napari_gametes.vision.arrays import Booleans
from napari_gametes.vision.camera import Camera
from napari_gametes.vision.canvas import draw_stroke
from napari_gametes.vision.geometry import fill_polygons
from napari_gametes.vision.randomness import Rng, log_normal, log_uniform, pick, uniform_or_zero

# Dark field is left out, so that the networks can be tested on optics that they have never seen.
_TRAINING_FREQUENCIES: dict[Optics, float] = {
    "phase": 0.17,
    "bright phase": 0.115,
    "negative": 0.035,
    "dots": 0.06,
    "bright field": 0.145,
    "unstained": 0.06,
    "stained": 0.1,
    "stained tails": 0.06,
    "eosin": 0.055,
    "hue": 0.015,
    "fluorescence": 0.065,
    "green-red": 0.05,
    "any": 0.07,
}
_FIELD_SIDE = 11  # head lengths

# These keep the choices made here independent of the draws of `sperm_field` with the same seed.
_VARIED_STREAM = 1
_LUMP_STREAM = 2
_DUSTY_CHANCE = 0.3
_SMEARS: tuple[Optics, ...] = ("stained", "stained tails", "eosin", "hue", "fluorescence", "unstained")
_MIN_TRANSMISSION = 0.2  # a head behind a darker part of a field stop is left out of the ground truth
# As fractions of the contrast, so that a faint look still shows its heads.
_MAX_NOISE = 0.05
_MAX_MOTTLE = 0.08

# For fields in which sperm are large enough to show their parts.
_WHOLE_CELL_FREQUENCIES: dict[Optics, float] = {
    "phase": 0.2,
    "bright phase": 0.04,
    "negative": 0.04,
    "bright field": 0.04,
    "unstained": 0.04,
    "stained": 0.26,
    "stained tails": 0.18,
    "eosin": 0.07,
    "fluorescence": 0.09,
    "any": 0.04,
}
_WHOLE_CELL_STREAM = 4
_ANY_CAMERA_CHANCE = 0.2
_PADDLE_TAIL = 6  # head lengths; looks with oval heads mostly have longer tails

# For `measure_intrusion`. Set by hand.
_INNER_RADIUS = 0.9  # of a head's radii; an object that only touches its rim does not change its pattern
_STRONGEST_FRACTION = 0.06  # of its pixels, over which an intrusion is averaged: about as many as a tail covers
_OWN_TAIL_WIDTH = 0.3  # head lengths around a head's own tail, which includes its droplets


def varied_sperm_field(seed: int, optics: Optics | None = None, side: float = _FIELD_SIDE) -> SpermField:
    """Simulate a square field of `side` head lengths, under these optics or random ones.

    The same seed gives the same field. A crowded field has one head in every three square head lengths.
    """
    rng = np.random.default_rng([seed, _VARIED_STREAM])
    optics = optics or pick(rng, _TRAINING_FREQUENCIES)
    look = _varied_look(rng, optics)
    side_px = int(look.head_length * side)
    area = (side / _FIELD_SIDE) ** 2
    is_smear = optics in _SMEARS
    is_empty = rng.random() < 0.05
    is_sparse = rng.random() < 0.08
    heads = int(area * log_uniform(rng, 1, 3) if is_sparse else area * log_uniform(rng, 4, 22 if is_smear else 42))
    if optics == "bright field" and rng.random() < 0.4:  # undiluted semen
        heads = int(area * rng.uniform(20, 55))
    clutter = Clutter.random(rng)
    field = sperm_field(
        seed,
        shape=(side_px, side_px),
        heads=0 if is_empty else heads,
        non_normal=rng.uniform(0, 0.6) * look.variety,
        defects=PATTERN_DEFECTS + SHAPE_DEFECTS * 2 + (ACROSOME_DEFECTS[:2] * 6 if optics == "stained tails" else ()),
        touching=rng.uniform(0, 0.3) + uniform_or_zero(rng, chance=0.15, low=0, high=0.5),
        debris=int(area * log_uniform(rng, 0.7, 28)),
        unevenness=rng.uniform(0, 0.2),
        look=look,
        camera=random_camera(rng, look),
        clutter=replace(clutter, beads=int(area * clutter.beads), lumps=int(area * _random_lump_count(seed, optics))),
    )
    field = _add_camera_dust(rng, field)
    if rng.random() < 0.05:
        blank_lines = rng.integers(1, 6)  # as at the edge of a video frame
        field.image[:blank_lines] = 0
    if rng.random() < 0.04:
        field = _drop_hidden_heads(field, draw_caption(field.image, rng, look.head_length) > 0)
    if rng.random() < 0.05:
        transmission = random_field_stop(rng, (side_px, side_px))
        image = field.image * (transmission[..., None] if look.dyes else transmission)
        field = _drop_hidden_heads(replace(field, image=image.astype(np.uint8)), transmission < _MIN_TRANSMISSION)
    return field


def _add_camera_dust(rng: Rng, field: SpermField) -> SpermField:
    """Add dust shadows to some fields, unless they could not be told from the heads."""
    look = field.look
    if rng.random() > _DUSTY_CHANCE or look.head_length < 12 or abs(look.contrast) < 0.15:
        return field
    transmission = random_camera_dust(rng, field.head_parts.shape, look.head_length) ** min(abs(look.contrast) * 2, 1)
    image = field.image * (transmission[..., None] if look.dyes else transmission)
    return replace(field, image=image.clip(0, 255).astype(np.uint8))


def _random_lump_count(seed: int, optics: Optics) -> int:
    """Return a random number of lumps. Raw semen, which is mostly imaged with glowing heads, nearly always has some."""
    rng = np.random.default_rng([seed, _LUMP_STREAM])
    chance = 0.8 if optics == "bright phase" else 0.3
    return int(log_uniform(rng, 3, 40)) if rng.random() < chance else 0


def _varied_look(rng: Rng, optics: Optics) -> Look:
    """Generate a look. Live samples are filmed at low magnification, and smears mostly at high."""
    if optics == "dots":
        return random_look(rng, optics, head_length=log_uniform(rng, 4.5, 8))
    if optics == "unstained" or (optics in _SMEARS and rng.random() < 0.85):
        head_length = log_uniform(rng, 14, 38)
    else:
        head_length = log_uniform(rng, 5, 12) if rng.random() < 0.5 else log_uniform(rng, 10, 30)
    look = random_look(rng, optics, head_length)
    if head_length < 8 and rng.random() < 0.3:  # so small that few tails show
        look = replace(look, tailless=rng.uniform(0.2, 0.8), elongation=rng.uniform(1.1, 1.8), variety=look.variety / 2)
    if head_length < 14:  # the optics spread a tail over more than the pixel that it is drawn in
        look = replace(look, tail_contrast=look.tail_contrast * rng.uniform(1, 14 / head_length + 0.3))
    look = replace(look, mottle=min(look.mottle, _MAX_MOTTLE * max(abs(look.contrast), 0.1)))
    colour_chance = 0.6 if optics in _SMEARS else 0.2
    if look.dyes is None and rng.random() < colour_chance:
        look = add_colour(rng, look)
    return look


def random_camera(rng: Rng, look: Look) -> Camera:
    """Generate a camera whose noise and blur do not hide the cells of a look."""
    camera = Camera.random(rng)
    strength = 1.0 if look.emitting else max(abs(look.contrast), 0.2)
    camera = replace(
        camera,
        noise=min(camera.noise * (1 + uniform_or_zero(rng, chance=0.15, low=0, high=2)), _MAX_NOISE * strength),
        colour_noise=strength * log_uniform(rng, 0.002, 0.04),
        blur_sigma=min(
            camera.blur_sigma * (1 + uniform_or_zero(rng, chance=0.2, low=0, high=1)), 0.14 * look.head_length
        ),
    )
    if not look.emitting and look.contrast < 0:  # bright heads are seldom overexposed
        camera = replace(camera, exposure=min(camera.exposure, rng.uniform(0.6, 1.2) * np.exp(look.contrast)))
    if rng.random() < 0.12 and strength > 0.4:
        return replace(camera, jpeg_quality=int(rng.uniform(20, 50)))
    return camera


def _drop_hidden_heads(field: SpermField, is_hidden: Booleans) -> SpermField:
    """Remove from the ground truth the heads that are centred in a (height, width) mask."""
    last_pixel = np.array(is_hidden.shape) - 1
    shown = [not is_hidden[*np.clip(head.centre, 0, last_pixel).astype(int)] for head in field.heads]
    return replace(
        field,
        heads=[head for head, is_shown in zip(field.heads, shown, strict=True) if is_shown],
        tails=[tail for tail, is_shown in zip(field.tails, shown, strict=True) if is_shown],
    )


def whole_sperm_field(seed: int) -> SpermField:
    """Simulate a square field for the networks for parts, with large cells and many tail and acrosome defects."""
    rng = np.random.default_rng([seed, _WHOLE_CELL_STREAM])
    optics = pick(rng, _WHOLE_CELL_FREQUENCIES)
    look = _whole_cell_look(rng, optics)
    is_paddle = look.tail_length < _PADDLE_TAIL
    side = rng.uniform(11, 14) if is_paddle else rng.uniform(13, 17)
    acrosome_defects = (
        ("reacted", "lifted") * (8 if optics == "stained tails" else 1) if is_paddle else ("no acrosome",)
    )
    pattern_defects = PATTERN_DEFECTS if is_paddle else ("vacuole", "vacuole", "no acrosome")
    clutter = Clutter.random(rng)
    if optics == "fluorescence" and rng.random() < 0.6:  # dried plasma takes up the dye as the tails do
        clutter = replace(clutter, plasma=log_uniform(rng, 0.015, 0.12))
    elif rng.random() < 0.7:
        clutter = replace(clutter, plasma=np.clip(clutter.plasma, *np.array([-0.3, 0.3]) * _tail_visibility(look)))
    field = sperm_field(
        seed,
        shape=(int(look.head_length * side),) * 2,
        heads=int(log_uniform(rng, 7, 32)),
        non_normal=rng.uniform(0.1, 0.6),
        defects=pattern_defects + acrosome_defects + SHAPE_DEFECTS,
        touching=rng.uniform(0, 0.15),
        debris=int(log_uniform(rng, 1, 60)),
        unevenness=rng.uniform(0, 0.2),
        look=look,
        camera=_whole_cell_camera(rng, look),
        clutter=clutter,
    )
    return _add_camera_dust(rng, field)


def _tail_visibility(look: Look) -> float:
    """Return a tail's contrast as a fraction of a head's."""
    return abs(look.tail_contrast) / max(abs(look.contrast), 0.1)


def _whole_cell_camera(rng: Rng, look: Look) -> Camera:
    """Generate a camera that usually shows the tails. Reducing an image of large heads sharpens it and lowers noise."""
    camera = random_camera(rng, look)
    if rng.random() < _ANY_CAMERA_CHANCE:
        return camera
    noise = min(camera.noise, max(abs(look.tail_contrast), 0.04) * log_uniform(rng, 0.02, 0.15))
    return replace(
        camera,
        noise=noise,
        colour_noise=min(camera.colour_noise, noise),
        blur_sigma=camera.blur_sigma * rng.uniform(0.2, 0.8),
        jpeg_quality=camera.jpeg_quality and max(camera.jpeg_quality, 92),
        exposure=max(camera.exposure, 0.5) if look.contrast > 0 else camera.exposure,
    )


def _whole_cell_look(rng: Rng, optics: Optics) -> Look:
    head_length = log_uniform(rng, 14, 22) if rng.random() < 0.2 else log_uniform(rng, 22, 42)
    look = replace(random_look(rng, optics, head_length), hook=0.0)
    if optics == "phase" and rng.random() < 0.45:  # fixed boar sperm, much as in the sample data
        look = Look(head_length=head_length, variety=rng.uniform(0.1, 0.5), tail_length=rng.uniform(4, 5.5))
        look = replace(look, contrast=0.7 * log_normal(rng, 0.2), tail_contrast=0.55 * log_normal(rng, 0.3))
    elif look.tail_length > _PADDLE_TAIL or rng.random() < 0.7:
        look = _add_species_tails(rng, look)
    if rng.random() < 0.75:  # fixed, as most samples for morphology are
        look = replace(look, swimming=0.0, rolling=0.0, defocused=look.defocused / 3)
    if optics == "stained tails":
        look = replace(look, acrosome=rng.uniform(0.85, 1.4), tip_fade=0.0, band=rng.uniform(0.1, 0.4))
        look = replace(look, cap_end=rng.uniform(-0.45, -0.1), cap_softness=rng.uniform(0.1, 0.5))
        look = replace(look, ridge=uniform_or_zero(rng, chance=0.8, low=0.2, high=1.2))
    if optics == "stained" and look.tail_length > _PADDLE_TAIL and rng.random() < 0.7:  # a human smear
        look = replace(
            look, tail_contrast=look.contrast * log_uniform(rng, 0.05, 0.2), stained_necks=rng.uniform(0.1, 0.6)
        )
    if optics == "fluorescence" and rng.random() < 0.6:
        look = replace(look, tail_contrast=look.contrast * uniform_or_zero(rng, chance=0.7, low=0.005, high=0.05))
    if rng.random() < 0.7:
        is_paddle = look.tail_length < _PADDLE_TAIL
        look = replace(look, droplet_size=rng.uniform(0.11, 0.17) if is_paddle else rng.uniform(0.17, 0.26))
    look = replace(
        look,
        bent=rng.uniform(0, 0.25),
        coiled=rng.uniform(0, 0.12),
        tangled=0.4,
        droplets=rng.uniform(0, 0.4),
        tailless=rng.uniform(0, 0.12),
        tail_fade=max(look.tail_fade, rng.uniform(0.5, 0.9)),
        mottle=min(look.mottle, 0.25 * max(abs(look.tail_contrast), 0.02)),
    )
    return add_colour(rng, look) if look.dyes is None and rng.random() < 0.5 else look


def _add_species_tails(rng: Rng, look: Look) -> Look:
    """Give a look the long, wandering tails of human sperm or the stiff ones of boar and bull, and their acrosomes."""
    look = replace(look, tapering=rng.uniform(0.3, 1), midpiece_width=rng.uniform(0.07, 0.16))
    if look.elongation > 1.8 or look.tail_length < 5:
        midpiece = rng.uniform(1.1, 1.45)
        return replace(
            look, tail_length=rng.uniform(4.3, 5.9), midpiece_length=midpiece, meander=rng.uniform(0.01, 0.4)
        )
    return replace(
        look,
        tail_length=rng.uniform(7, 12),
        midpiece_length=rng.uniform(0.95, 1.25),
        meander=rng.uniform(0.1, 0.6),
        collars=uniform_or_zero(rng, chance=0.8, low=0.1, high=0.7),
        cap_end=rng.uniform(-0.2, 0.6),
        cap_curve=rng.uniform(-0.4, 0.2),
        pitted=rng.uniform(0.3, 2),
    )


def measure_intrusion(layers: Layers, head: Head, own_tail: Tail | None) -> float:
    """Return the shade of the dirt and of other cells' tails that lie on a head, as a fraction of its own shade."""
    corner = np.maximum(head.outline.min(axis=0).astype(int), 0)
    bottom, right = head.outline.max(axis=0).astype(int) + 2
    window = np.s_[corner[0] : bottom, corner[1] : right]
    is_inner = np.zeros(layers.heads[window].shape, np.uint8)
    if not is_inner.size:
        return 0.0
    fill_polygons(is_inner, (head.centre + _INNER_RADIUS * (head.outline - head.centre) - corner)[None], np.ones(1))
    if not is_inner.any():
        return 0.0
    near_own_tail = np.zeros_like(is_inner)
    if own_tail:
        draw_stroke(near_own_tail, own_tail.path - corner, _OWN_TAIL_WIDTH * head.length + 2 * head.defocus, value=255)
    foreign = np.abs(layers.dirt[window] + np.where(near_own_tail, 0, layers.tails[window]))[is_inner > 0]
    strongest = np.sort(foreign)[-max(1, round(_STRONGEST_FRACTION * len(foreign))) :]
    own = cv2.mean(np.abs(layers.heads[window]) + np.abs(layers.dyed[window]) / 2, mask=is_inner)[0]
    return float(strongest.mean() / max(own, 1e-6))
