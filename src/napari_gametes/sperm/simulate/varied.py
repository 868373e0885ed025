"""Fields of any species, optics, magnification and cleanliness: what the networks learn from.

The ranges and shares were set by eye.
"""

from dataclasses import replace

import numpy as np

from napari_gametes.sperm.simulate.cell import PATTERN_DEFECTS, SHAPE_DEFECTS
from napari_gametes.sperm.simulate.clutter import Clutter, draw_caption
from napari_gametes.sperm.simulate.debris import field_stop
from napari_gametes.sperm.simulate.field import SpermField, sperm_field
from napari_gametes.sperm.simulate.look import Look
from napari_gametes.sperm.simulate.optics import Optics, random_look, with_colour
from napari_gametes.vision.arrays import Booleans
from napari_gametes.vision.camera import Camera
from napari_gametes.vision.randomness import Rng, log_uniform, pick, sometimes

# Dark field is left out, so that a look which no network has seen remains for checking them.
TRAINING_SHARES: dict[Optics, float] = {
    "phase": 0.185,
    "bright phase": 0.115,
    "negative": 0.035,
    "dots": 0.06,
    "bright field": 0.095,
    "unstained": 0.06,
    "stained": 0.125,
    "stained tails": 0.06,
    "eosin": 0.055,
    "hue": 0.015,
    "fluorescence": 0.075,
    "green-red": 0.05,
    "any": 0.07,
}
FIELD_SIDE = 11  # head lengths

_VARIED_STREAM = 1  # keeps a varied field's choices apart from the draws of `sperm_field` with the same seed
_LUMP_STREAM = 2
_SMEARS: tuple[Optics, ...] = ("stained", "stained tails", "eosin", "hue", "fluorescence", "unstained")
_LEAST_LIGHT = 0.2  # a head behind a field stop that passes less is left out of the truth
# At most, so that a faint look still shows its heads.
_NOISE_OF_CONTRAST = 0.05
_MOTTLE_OF_CONTRAST = 0.08


def varied_sperm_field(seed: int, optics: Optics | None = None, side: float = FIELD_SIDE) -> SpermField:
    """Simulate a square field.

    Parameters
    ----------
    seed : int
        The same seed gives the same field.
    optics : str, optional
        One of the kinds in `Optics`; by default, drawn from the `TRAINING_SHARES`.
    side : float
        In head lengths. A crowded field has a head in every three square head lengths.

    Returns
    -------
    SpermField
    """
    rng = np.random.default_rng([seed, _VARIED_STREAM])
    optics = optics or pick(rng, TRAINING_SHARES)
    look = _any_look(rng, optics)
    side_px = int(look.head_length * side)
    area = (side / FIELD_SIDE) ** 2
    is_smear = optics in _SMEARS
    is_empty = rng.random() < 0.05
    is_thin = rng.random() < 0.08
    heads = int(area * log_uniform(rng, 1, 3) if is_thin else area * log_uniform(rng, 4, 22 if is_smear else 42))
    clutter = Clutter.random(rng)
    field = sperm_field(
        seed,
        shape=(side_px, side_px),
        heads=0 if is_empty else heads,
        non_normal=rng.uniform(0, 0.6) * look.variety,
        defects=PATTERN_DEFECTS + SHAPE_DEFECTS + SHAPE_DEFECTS,  # each defect of shape is twice as likely
        touching=rng.uniform(0, 0.3) + sometimes(rng, chance=0.15, low=0, high=0.5),
        debris=int(area * log_uniform(rng, 0.7, 28)),
        unevenness=rng.uniform(0, 0.2),
        look=look,
        camera=any_camera(rng, look),
        clutter=replace(clutter, beads=int(area * clutter.beads), lumps=int(area * lump_count(seed, optics))),
    )
    if rng.random() < 0.05:
        blank_lines = rng.integers(1, 6)  # as at the edge of a video frame
        field.image[:blank_lines] = 0
    if rng.random() < 0.04:
        field = _without_heads_in(field, draw_caption(field.image, rng, look.head_length) > 0)
    if rng.random() < 0.05:
        passed = field_stop(rng, (side_px, side_px))
        image = field.image * (passed[..., None] if look.dyes else passed)
        field = _without_heads_in(replace(field, image=image.astype(np.uint8)), passed < _LEAST_LIGHT)
    return field


def lump_count(seed: int, optics: Optics) -> int:
    """Draw how many lumps a field has. Raw semen, which is mostly seen with glowing heads, is seldom without."""
    rng = np.random.default_rng([seed, _LUMP_STREAM])
    chance = 0.8 if optics == "bright phase" else 0.3
    return int(log_uniform(rng, 3, 40)) if rng.random() < chance else 0


def _any_look(rng: Rng, optics: Optics) -> Look:
    """Draw a look. Live samples are filmed at low magnification, and smears mostly at high."""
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
    look = replace(look, mottle=min(look.mottle, _MOTTLE_OF_CONTRAST * max(abs(look.contrast), 0.1)))
    colour_chance = 0.6 if optics in _SMEARS else 0.2
    if look.dyes is None and rng.random() < colour_chance:
        look = with_colour(rng, look)
    return look


def any_camera(rng: Rng, look: Look) -> Camera:
    """Draw a camera that still shows a look."""
    camera = Camera.random(rng)
    strength = 1.0 if look.emitting else max(abs(look.contrast), 0.2)
    camera = replace(
        camera,
        noise=min(camera.noise * (1 + sometimes(rng, chance=0.15, low=0, high=2)), _NOISE_OF_CONTRAST * strength),
        colour_noise=strength * log_uniform(rng, 0.002, 0.04),
        softness=min(camera.softness * (1 + sometimes(rng, chance=0.2, low=0, high=1)), 0.14 * look.head_length),
    )
    if not look.emitting and look.contrast < 0:  # bright heads are seldom left to burn out
        camera = replace(camera, exposure=min(camera.exposure, rng.uniform(0.6, 1.2) * np.exp(look.contrast)))
    if rng.random() < 0.12 and strength > 0.4:
        return replace(camera, jpeg_quality=int(rng.uniform(20, 50)))
    return camera


def _without_heads_in(field: SpermField, is_hidden: Booleans) -> SpermField:
    """Forget the heads whose centres lie in a (height, width) part of a field."""
    last_pixel = np.array(is_hidden.shape) - 1
    shown = [not is_hidden[*np.clip(head.centre, 0, last_pixel).astype(int)] for head in field.heads]
    return replace(
        field,
        heads=[head for head, is_shown in zip(field.heads, shown, strict=True) if is_shown],
        tails=[tail for tail, is_shown in zip(field.tails, shown, strict=True) if is_shown],
    )
