"""Draw the look of any species under each kind of optics.

The ranges were set by eye, and reach well past the real pictures that were at hand.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from napari_gametes.sperm.simulate.look import Colour, Dyes, Look
from napari_gametes.vision.randomness import Rng, log_uniform, sometimes

Optics = Literal[
    "phase",
    "bright phase",
    "negative",
    "dots",
    "dark field",
    "bright field",
    "unstained",
    "stained",
    "stained tails",
    "eosin",
    "hue",
    "fluorescence",
    "green-red",
    "any",
]

# How often heads are flat paddles, as in boar and bull, and not small ovals, as in man.
_PADDLE_CHANCE: dict[Optics, float] = {
    "bright phase": 0.2,
    "bright field": 0.25,
    "unstained": 0.3,
    "stained": 0.3,
    "stained tails": 0.85,
}
_USUAL_PADDLE_CHANCE = 0.6
_HOOK_CHANCE: dict[Optics, float] = {"fluorescence": 0.3, "stained": 0.05, "stained tails": 0.05}
_USUAL_HOOK_CHANCE = 0.015
_LUMINANCE = np.array([0.299, 0.587, 0.114])  # of red, green and blue, as in ITU-R BT.601


def random_look(rng: Rng, optics: Optics, head_length: float) -> Look:
    """Draw any species under the given optics.

    Parameters
    ----------
    rng : numpy.random.Generator
    optics : str
        One of the kinds in `Optics`.
    head_length : float
        In pixels.

    Returns
    -------
    Look
    """
    is_paddle = rng.random() < _PADDLE_CHANCE.get(optics, _USUAL_PADDLE_CHANCE)
    look = _random_species(rng, head_length, is_paddle)
    if rng.random() < _HOOK_CHANCE.get(optics, _USUAL_HOOK_CHANCE):
        look = replace(look, hook=rng.uniform(0.18, 0.5), variety=rng.uniform(0.2, 0.5), taper=rng.uniform(-0.2, 0.2))
        look = replace(look, hook_fade=sometimes(rng, chance=0.6, low=0.2, high=0.75))
    return _UNDER_OPTICS[optics](rng, look)


def _random_species(rng: Rng, head_length: float, is_paddle: bool) -> Look:
    """Draw a look that the optics then adjust."""
    look = Look(
        head_length=head_length,
        elongation=rng.uniform(1.65, 2.2) if is_paddle else rng.uniform(1.3, 1.85),
        taper=rng.uniform(0, 0.3) if is_paddle else rng.uniform(-0.12, 0.15),
        tip_squareness=rng.uniform(2, 2.8) if is_paddle else rng.uniform(1.8, 2.3),
        base_squareness=rng.uniform(1.5, 2.8) if is_paddle else rng.uniform(1.7, 2.4),
        variety=rng.uniform(0.2, 0.8) if is_paddle else rng.uniform(0.6, 1.3),
        contrast=log_uniform(rng, 0.25, 1.3),
        acrosome=rng.uniform(0.35, 1.0),
        cap_end=rng.uniform(-0.45, 0.25),
        cap_curve=rng.uniform(-0.2, 0.35),
        cap_softness=rng.uniform(0.15, 1.2),
        tip_fade=sometimes(rng, chance=0.5, low=0, high=0.5),
        pitted=0.0 if is_paddle else rng.uniform(0, 1.5),
        band=sometimes(rng, chance=0.3, low=0, high=0.4),
        dome=rng.uniform(0, 0.6),
        rim=sometimes(rng, chance=0.5, low=0, high=0.5),
        grain=rng.uniform(0, 0.1),
        softness=log_uniform(rng, 0.008, 0.05),
        defocused=sometimes(rng, chance=0.5, low=0, high=0.4),
        halo=rng.uniform(0.15, 0.9),
        halo_width=rng.uniform(0.12, 0.5),
        tail_length=rng.uniform(3.5, 6) if is_paddle else rng.uniform(5, 9),
        tail_fade=rng.uniform(0.5, 1),
        tail_blur=sometimes(rng, chance=0.5, low=0, high=0.1),
        midpiece_width=rng.uniform(0.06, 0.17) if is_paddle else rng.uniform(0.08, 0.2),
        tailless=rng.uniform(0, 0.1),
        mottle=log_uniform(rng, 0.002, 0.04),
        tail_hidden=rng.uniform(0, 0.8),
        bent=sometimes(rng, chance=0.5, low=0, high=0.3),
        coiled=sometimes(rng, chance=0.5, low=0, high=0.25),
        droplets=sometimes(rng, chance=0.5, low=0, high=0.5),
    )
    return replace(look, tail_contrast=look.contrast * rng.uniform(0.25, 1.1))


def _alive(rng: Rng, look: Look, chance: float) -> Look:
    """Let a sample swim, with some chance: smeared, rolling, at many depths, and with tails that beat out of sight."""
    if rng.random() > chance:
        return look
    is_paddle = look.elongation > 1.75
    return replace(
        look,
        swimming=rng.uniform(0.1, 1),
        rolling=rng.uniform(0, 0.6 if is_paddle else 0.2),
        defocused=rng.uniform(0, 0.7),
        most_defocus=rng.uniform(0.08, 0.2),
        moving_tail=log_uniform(rng, 0.12, 1.2),
        tail_blur=rng.uniform(0, 0.12),
        interlace=sometimes(rng, chance=0.3, low=0.1, high=0.6),
    )


def _in_phase_contrast(rng: Rng, look: Look) -> Look:
    """Give dark heads in a halo, often alive."""
    look = replace(
        look,
        glowing=sometimes(rng, chance=0.5, low=0, high=0.12),
        refractile=rng.uniform(0.1, 0.8),
        glow=rng.uniform(0.1, 0.8),
        fringe=sometimes(rng, chance=0.4, low=0, high=1.5),
    )
    return _alive(rng, look, chance=0.8)


def _in_bright_phase(rng: Rng, look: Look) -> Look:
    """Give phase contrast in which most heads glow."""
    look = replace(
        look,
        glowing=rng.uniform(0.93, 1.1) - sometimes(rng, chance=0.15, low=0, high=0.5),
        refractile=0.5,
        glow=rng.uniform(0.5, 1.4),
        aura=rng.uniform(0, 0.4),
        halo=rng.uniform(0, 0.6),
        contrast=rng.uniform(0.1, 0.9),
        tail_contrast=rng.uniform(0.2, 0.9),
        tailless=0.05,
        midpiece_width=rng.uniform(0.07, 0.16),
        tail_length=rng.uniform(3, 7),
    )
    look = _alive(rng, look, chance=0.8)
    # Heads glow only near the focus, and these optics are chosen to show the tails.
    return replace(
        look,
        moving_tail=rng.uniform(0.5, 1.6),
        swimming=0.6 * look.swimming,
        defocused=0.6 * look.defocused,
        most_defocus=0.12,
        tail_blur=0.5 * look.tail_blur,
        tail_fade=rng.uniform(0.75, 1.1),
    )


def _in_negative(rng: Rng, look: Look) -> Look:
    """Give bright cells on a darker slide, as in negative phase contrast."""
    look = replace(
        look,
        contrast=-look.contrast,
        tail_contrast=-look.tail_contrast * rng.uniform(0.15, 0.8),
        halo=look.halo * rng.uniform(0, 1),
    )
    return _alive(rng, look, chance=0.7)


def _as_dots(rng: Rng, look: Look) -> Look:
    """Give phase contrast at so low a power that a head is a dense dot in a ring, and only some tails show."""
    sign = rng.choice([1, -1], p=[0.75, 0.25])
    look = replace(
        look,
        elongation=rng.uniform(1.15, 1.7),
        variety=rng.uniform(0.1, 0.6),
        contrast=sign * log_uniform(rng, 0.6, 3.5 if sign > 0 else 1.3),
        acrosome=rng.uniform(0.8, 1),
        halo=rng.uniform(0.15, 0.8),
        halo_width=rng.uniform(0.25, 0.6),
        tail_contrast=sign * log_uniform(rng, 0.12, 0.6),
        tail_fade=rng.uniform(0.9, 1.2),
        tail_hidden=1.0,
        tailless=rng.uniform(0.1, 0.65),
        droplets=0.0,
        mottle=look.mottle / 3,
    )
    return replace(look, swimming=sometimes(rng, chance=0.4, low=0, high=0.5), defocused=look.defocused / 2)


def _in_dark_field(rng: Rng, look: Look) -> Look:
    """Give cells that shine by their edges, on black."""
    look = replace(
        look,
        emitting=True,
        rim=rng.uniform(0.5, 5),
        halo=-rng.uniform(0, 0.4),
        tail_contrast=look.contrast * rng.uniform(0.2, 1.5),
    )
    return _alive(rng, look, chance=0.7)


def _in_bright_field(rng: Rng, look: Look) -> Look:
    """Give unstained cells under a closed condenser: dark in a pale ring, and much changed by their depth."""
    contrast = log_uniform(rng, 0.2, 1.3)
    look = replace(
        look,
        contrast=contrast,
        tail_contrast=contrast * log_uniform(rng, 0.1, 0.6),
        dome=rng.uniform(0.3, 1),
        halo=rng.uniform(0.1, 0.8),
        softness=rng.uniform(0.03, 0.09),
        fringe=rng.uniform(0, 2),
        glowing=sometimes(rng, chance=0.5, low=0, high=0.25),
        glow=rng.uniform(-0.1, 0.15),
        refractile=rng.uniform(0, 0.15),
        mottle=look.mottle / 3,
    )
    return replace(_alive(rng, look, chance=0.9), defocused=rng.uniform(0.2, 0.9), most_defocus=rng.uniform(0.1, 0.26))


def _stained(rng: Rng, look: Look) -> Look:
    """Give a smear with dark heads and faint tails."""
    return replace(
        look,
        contrast=rng.uniform(0.6, 2.2),
        acrosome=rng.uniform(0.15, 0.75),
        tail_contrast=log_uniform(rng, 0.04, 0.6),
        tip_fade=rng.uniform(0, 0.85),
        halo=sometimes(rng, chance=0.3, low=0, high=0.25),
        halo_width=0.1,
        dome=rng.uniform(0, 0.4),
        rim=look.rim / 2,
        tail_blur=0.0,
    )


def _with_stained_tails(rng: Rng, look: Look) -> Look:
    """Give a smear whose tails are mostly darker than its heads."""
    return replace(
        look,
        tail_contrast=look.contrast * rng.uniform(0.9, 2.5),
        acrosome=rng.uniform(0.4, 1.4),
        dome=rng.uniform(0, 0.2),
        halo=sometimes(rng, chance=0.3, low=0, high=0.2),
        grain=rng.uniform(0.03, 0.18),
        tail_blur=0.0,
        defocused=look.defocused / 3,
    )


def _in_fluorescence(rng: Rng, look: Look) -> Look:
    """Give shining heads in the dark, with faint tails or none."""
    return replace(
        look,
        emitting=True,
        halo=-rng.uniform(0, 0.35),  # a negative halo is a haze
        acrosome=rng.uniform(0.5, 1.2),
        rim=0.0,
        dome=rng.uniform(0, 0.35),
        tail_contrast=look.contrast * sometimes(rng, chance=0.5, low=0.01, high=0.25),
        mottle=look.mottle / 5,
    )


def _unstained(rng: Rng, look: Look) -> Look:
    """Give nearly clear cells, which show by their relief and their fringes."""
    return replace(
        look,
        contrast=rng.uniform(-0.04, 0.25),
        tail_contrast=rng.uniform(0, 0.12),
        halo=rng.uniform(0.4, 1),
        grain=look.grain / 2,
        relief=sometimes(rng, chance=0.7, low=0.02, high=0.25),
        lens=rng.uniform(0.006, 0.035) * rng.choice([-1, -1, 1]),  # on either side of the focus
        softness=rng.uniform(0.015, 0.06),
        mottle=look.mottle / 4,
        glowing=rng.uniform(0, 0.6),
        refractile=0.5,
        glow=rng.uniform(0, 0.15),
    )


def _in_eosin(rng: Rng, look: Look) -> Look:
    """Give white live heads and pink dead ones on nigrosin, which gathers around them."""
    contrast = -log_uniform(rng, 0.08, 0.9)
    eosin = np.array([rng.uniform(-0.1, 0.4), 1, rng.uniform(0.3, 0.95)]) * log_uniform(rng, 0.2, 1.2)
    return replace(
        look,
        contrast=contrast,
        tail_contrast=contrast * rng.uniform(0.25, 1.1),
        acrosome=rng.uniform(0.7, 1.1),
        halo=rng.uniform(0, 0.8),
        halo_width=rng.uniform(0.15, 0.9),
        rim=rng.uniform(-0.6, 0.5),
        dome=look.dome / 2,
        tail_blur=0.0,
        defocused=look.defocused / 3,
        mottle=-contrast * log_uniform(rng, 0.01, 0.2),
        dead=np.clip(rng.uniform(-0.1, 1.1), 0, 1),
        dead_contrast=rng.uniform(0.3, 1),
        dyes=Dyes(_tint(rng, 0.2), _tint(rng, 0.15), _as_colour(eosin), debris=rng.uniform(0, 0.6)),
    )


def _in_hue_alone(rng: Rng, look: Look) -> Look:
    """Give cells that are about as bright as the slide, and differ from it in hue."""
    hue = rng.normal(size=3)
    hue -= hue @ _LUMINANCE
    main = hue / np.linalg.norm(hue) + rng.normal(0, 0.04)
    dyes = Dyes(_tint(rng, 0.2), _as_colour(main))
    return replace(look, contrast=rng.uniform(0.3, 1), halo=look.halo / 4, dyes=dyes)


def _in_green_and_red(rng: Rng, look: Look) -> Look:
    """Give green live heads and red dead ones."""
    green = (rng.uniform(0, 0.4), 1.0, rng.uniform(0, 0.5))
    red = np.array([1, rng.uniform(0, 0.4), rng.uniform(0, 0.15)]) * log_uniform(rng, 0.2, 1.2)
    return replace(
        _in_fluorescence(rng, look),
        dead=np.clip(rng.uniform(-0.1, 1.1), 0, 1),
        dead_contrast=sometimes(rng, chance=0.5, low=0, high=0.4),
        dyes=Dyes(_tint(rng, 0.3), green, _as_colour(red), debris=rng.uniform(0, 0.5)),
    )


def _in_any_way(rng: Rng, look: Look) -> Look:
    """Give head, halo and tail each its own polarity, as no one microscope need show them."""
    look = replace(
        look,
        contrast=look.contrast * rng.choice([-1, 1]),
        tail_contrast=look.tail_contrast * rng.choice([-1, 1]),
        halo=rng.uniform(-0.6, 1),
        rim=rng.uniform(-1, 2),
        acrosome=rng.uniform(0.2, 1.5),
        fringe=sometimes(rng, chance=0.5, low=-1, high=2),
        relief=sometimes(rng, chance=0.3, low=0.02, high=0.4),
        refractile=sometimes(rng, chance=0.5, low=0, high=0.6),
        dead=sometimes(rng, chance=0.3, low=0, high=0.5),
        dead_contrast=rng.choice([-1, 1]) * rng.uniform(0.4, 1),
    )
    return _alive(rng, look, chance=0.5)


def with_colour(rng: Rng, look: Look) -> Look:
    """Give a grey look a lamp and a dye of any colour, and perhaps a counterstain."""
    spread = rng.uniform(0.05, 0.7)
    second = rng.normal(0, 0.3 * spread, 3) * (0 if look.emitting else 1)
    dyes = Dyes(_tint(rng, spread / 2), _tint(rng, spread), _as_colour(second), acrosome=1, debris=rng.uniform(0, 0.2))
    return replace(look, dyes=dyes)


def _tint(rng: Rng, spread: float) -> Colour:
    """Draw a colour whose strongest part is 1."""
    parts = np.exp(rng.normal(0, spread, 3))
    return _as_colour(parts / parts.max())


def _as_colour(parts: np.ndarray) -> Colour:
    red, green, blue = parts.tolist()
    return red, green, blue


_UNDER_OPTICS: dict[Optics, Callable[[Rng, Look], Look]] = {
    "phase": _in_phase_contrast,
    "bright phase": _in_bright_phase,
    "negative": _in_negative,
    "dots": _as_dots,
    "dark field": _in_dark_field,
    "bright field": _in_bright_field,
    "unstained": _unstained,
    "stained": _stained,
    "stained tails": _with_stained_tails,
    "eosin": _in_eosin,
    "hue": _in_hue_alone,
    "fluorescence": _in_fluorescence,
    "green-red": _in_green_and_red,
    "any": _in_any_way,
}
