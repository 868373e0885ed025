"""Fields in which sperm are large enough to show their parts: what the networks for parts learn from.

The ranges and shares were set by eye.
"""

from dataclasses import replace

import numpy as np

from napari_gametes.sperm.simulate.cell import PATTERN_DEFECTS, SHAPE_DEFECTS
from napari_gametes.sperm.simulate.clutter import Clutter
from napari_gametes.sperm.simulate.field import SpermField, sperm_field
from napari_gametes.sperm.simulate.look import Look
from napari_gametes.sperm.simulate.optics import Optics, random_look, with_colour
from napari_gametes.sperm.simulate.varied import any_camera
from napari_gametes.vision.camera import Camera
from napari_gametes.vision.randomness import Rng, log_normal, log_uniform, pick, sometimes

_OPTICS_SHARES: dict[Optics, float] = {
    "phase": 0.24,
    "bright phase": 0.05,
    "negative": 0.04,
    "bright field": 0.04,
    "unstained": 0.04,
    "stained": 0.3,
    "stained tails": 0.11,
    "eosin": 0.09,
    "fluorescence": 0.05,
    "any": 0.04,
}
_STREAM = 4  # keeps these choices apart from the draws of `sperm_field` with the same seed
_ANY_CAMERA_SHARE = 0.2
_PADDLE_TAIL = 6  # head lengths; the looks of oval heads mostly have longer ones


def whole_sperm_field(seed: int) -> SpermField:
    """Simulate a square field of any species and optics, with many defects of the tail and the acrosome."""
    rng = np.random.default_rng([seed, _STREAM])
    optics = pick(rng, _OPTICS_SHARES)
    look = _look(rng, optics)
    is_paddle = look.tail_length < _PADDLE_TAIL
    side = rng.uniform(11, 14) if is_paddle else rng.uniform(13, 17)
    of_acrosome = ("reacted",) * 8 if optics == "stained tails" else ("reacted" if is_paddle else "no acrosome",)
    of_pattern = PATTERN_DEFECTS if is_paddle else ("vacuole", "vacuole", "no acrosome")
    clutter = Clutter.random(rng)
    return sperm_field(
        seed,
        shape=(int(look.head_length * side),) * 2,
        heads=int(log_uniform(rng, 5, 20)),
        non_normal=rng.uniform(0.1, 0.6),
        defects=of_pattern + of_acrosome + SHAPE_DEFECTS,
        touching=rng.uniform(0, 0.15),
        debris=int(log_uniform(rng, 1, 40)),
        unevenness=rng.uniform(0, 0.2),
        look=look,
        camera=_camera(rng, look),
        clutter=clutter,
    )


def _camera(rng: Rng, look: Look) -> Camera:
    """Draw a camera that mostly shows the tails. Reducing a picture of large heads sharpens and cleans it."""
    camera = any_camera(rng, look)
    if rng.random() < _ANY_CAMERA_SHARE:
        return camera
    noise = min(camera.noise, max(abs(look.tail_contrast), 0.04) * log_uniform(rng, 0.02, 0.15))
    return replace(
        camera,
        noise=noise,
        colour_noise=min(camera.colour_noise, noise),
        softness=camera.softness * rng.uniform(0.2, 0.8),
        jpeg_quality=camera.jpeg_quality and max(camera.jpeg_quality, 92),
        exposure=max(camera.exposure, 0.5) if look.contrast > 0 else camera.exposure,
    )


def _look(rng: Rng, optics: Optics) -> Look:
    head_length = log_uniform(rng, 14, 22) if rng.random() < 0.2 else log_uniform(rng, 22, 42)
    look = replace(random_look(rng, optics, head_length), hook=0.0)
    if optics == "phase" and rng.random() < 0.45:  # fixed boar sperm, much as the samples show them
        look = Look(head_length=head_length, variety=rng.uniform(0.1, 0.5), tail_length=rng.uniform(4, 5.5))
        look = replace(look, contrast=0.7 * log_normal(rng, 0.2), tail_contrast=0.55 * log_normal(rng, 0.3))
    elif look.tail_length > _PADDLE_TAIL or rng.random() < 0.7:
        look = _with_other_tails(rng, look)
    if rng.random() < 0.75:  # fixed, as most samples for morphology are
        look = replace(look, swimming=0.0, rolling=0.0, defocused=look.defocused / 3)
    if optics == "stained tails":
        look = replace(look, acrosome=rng.uniform(0.85, 1.4), tip_fade=0.0, band=rng.uniform(0.1, 0.4))
        look = replace(look, cap_end=rng.uniform(-0.45, -0.1), cap_softness=rng.uniform(0.1, 0.5))
    look = replace(
        look,
        bent=rng.uniform(0, 0.35),
        coiled=rng.uniform(0, 0.2),
        droplets=rng.uniform(0, 0.5),
        tailless=rng.uniform(0, 0.15),
        tail_fade=max(look.tail_fade, rng.uniform(0.5, 0.9)),
        mottle=min(look.mottle, 0.25 * max(abs(look.tail_contrast), 0.02)),
    )
    return with_colour(rng, look) if look.dyes is None and rng.random() < 0.5 else look


def _with_other_tails(rng: Rng, look: Look) -> Look:
    """Give the long, wandering tails of men or the stiff ones of boars and bulls, and their acrosomes."""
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
        collars=sometimes(rng, chance=0.8, low=0.1, high=0.7),
        cap_end=rng.uniform(-0.2, 0.6),
        cap_curve=rng.uniform(-0.4, 0.2),
        pitted=rng.uniform(0.3, 2),
    )
