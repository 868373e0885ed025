"""Generate the look of a random species under each kind of optics.

The ranges were set by eye, and extend well beyond those of the real images that were available.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from napari_gametes.sperm.simulate.look import Colour, Dyes, Look
from napari_gametes.vision.randomness import Rng, log_uniform, uniform_or_zero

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

# How often heads are flat paddles, as in boar and bull, and not small ovals, as in humans.
_PADDLE_CHANCE: dict[Optics, float] = {
    "bright phase": 0.2,
    "bright field": 0.25,
    "unstained": 0.3,
    "stained": 0.3,
    "stained tails": 0.85,
}
_DEFAULT_PADDLE_CHANCE = 0.6
_HOOK_CHANCE: dict[Optics, float] = {"fluorescence": 0.3, "stained": 0.05, "stained tails": 0.05}
_DEFAULT_HOOK_CHANCE = 0.015
_LUMINANCE = np.array([0.299, 0.587, 0.114])  # of red, green and blue, as in ITU-R BT.601


def random_look(rng: Rng, optics: Optics, head_length: float) -> Look:
    """Generate the look of a random species under these optics, with heads of this length in pixels."""
    is_paddle = rng.random() < _PADDLE_CHANCE.get(optics, _DEFAULT_PADDLE_CHANCE)
    look = _random_species(rng, head_length, is_paddle)
    if rng.random() < _HOOK_CHANCE.get(optics, _DEFAULT_HOOK_CHANCE):
        look = replace(look, hook=rng.uniform(0.18, 0.5), variety=rng.uniform(0.2, 0.5), taper=rng.uniform(-0.2, 0.2))
        look = replace(look, hook_fade=uniform_or_zero(rng, chance=0.6, low=0.2, high=0.75))
    return _APPLY_OPTICS[optics](rng, look)


def _random_species(rng: Rng, head_length: float, is_paddle: bool) -> Look:
    """Generate a look that the optics then adjust."""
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
        tip_fade=uniform_or_zero(rng, chance=0.5, low=0, high=0.5),
        pitted=0.0 if is_paddle else rng.uniform(0, 1.5),
        band=uniform_or_zero(rng, chance=0.3, low=0, high=0.4),
        dome=rng.uniform(0, 0.6),
        rim=uniform_or_zero(rng, chance=0.5, low=0, high=0.5),
        grain=rng.uniform(0, 0.1),
        softness=log_uniform(rng, 0.008, 0.05),
        defocused=uniform_or_zero(rng, chance=0.5, low=0, high=0.4),
        halo=rng.uniform(0.15, 0.9),
        halo_width=rng.uniform(0.12, 0.5),
        tail_length=rng.uniform(3.5, 6) if is_paddle else rng.uniform(5, 9),
        tail_fade=rng.uniform(0.5, 1),
        tail_blur=uniform_or_zero(rng, chance=0.5, low=0, high=0.1),
        midpiece_width=rng.uniform(0.06, 0.17) if is_paddle else rng.uniform(0.08, 0.2),
        tailless=rng.uniform(0, 0.1),
        mottle=log_uniform(rng, 0.002, 0.04),
        tail_hidden=rng.uniform(0, 0.8),
        bent=uniform_or_zero(rng, chance=0.5, low=0, high=0.3),
        coiled=uniform_or_zero(rng, chance=0.5, low=0, high=0.25),
        droplets=uniform_or_zero(rng, chance=0.5, low=0, high=0.5),
    )
    return replace(look, tail_contrast=look.contrast * rng.uniform(0.25, 1.1))


def _maybe_swimming(rng: Rng, look: Look, chance: float) -> Look:
    """With this chance, make a sample swim: smeared, rolling, at many depths, and with tails blurred by their beat."""
    if rng.random() > chance:
        return look
    is_paddle = look.elongation > 1.75
    return replace(
        look,
        swimming=rng.uniform(0.1, 1),
        rolling=rng.uniform(0, 0.6 if is_paddle else 0.2),
        defocused=rng.uniform(0, 0.7),
        max_defocus=rng.uniform(0.08, 0.2),
        moving_tail=log_uniform(rng, 0.12, 1.2),
        tail_blur=rng.uniform(0, 0.12),
        interlace=uniform_or_zero(rng, chance=0.3, low=0.1, high=0.6),
    )


def _phase_contrast(rng: Rng, look: Look) -> Look:
    """Simulate dark heads in a halo, often alive."""
    look = replace(
        look,
        glowing=uniform_or_zero(rng, chance=0.5, low=0, high=0.12),
        refractile=rng.uniform(0.1, 0.8),
        glow=rng.uniform(0.1, 0.8),
        fringe=uniform_or_zero(rng, chance=0.4, low=0, high=1.5),
    )
    return _maybe_swimming(rng, look, chance=0.8)


def _bright_phase(rng: Rng, look: Look) -> Look:
    """Simulate phase contrast in which most heads glow."""
    look = replace(
        look,
        glowing=rng.uniform(0.93, 1.1) - uniform_or_zero(rng, chance=0.15, low=0, high=0.5),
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
    look = _maybe_swimming(rng, look, chance=0.8)
    # Heads glow only near the focus, and these optics are chosen to show the tails.
    return replace(
        look,
        moving_tail=rng.uniform(0.5, 1.6),
        swimming=0.6 * look.swimming,
        defocused=0.6 * look.defocused,
        max_defocus=0.12,
        tail_blur=0.5 * look.tail_blur,
        tail_fade=rng.uniform(0.75, 1.1),
    )


def _negative_phase(rng: Rng, look: Look) -> Look:
    """Simulate bright cells on a darker background, as in negative phase contrast."""
    look = replace(
        look,
        contrast=-look.contrast,
        tail_contrast=-look.tail_contrast * rng.uniform(0.15, 0.8),
        halo=look.halo * rng.uniform(0, 1),
    )
    return _maybe_swimming(rng, look, chance=0.7)


def _low_power_phase(rng: Rng, look: Look) -> Look:
    """Simulate phase contrast at so low a power that a head is a dense dot in a ring, and only some tails show."""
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
    return replace(look, swimming=uniform_or_zero(rng, chance=0.4, low=0, high=0.5), defocused=look.defocused / 2)


def _dark_field(rng: Rng, look: Look) -> Look:
    """Simulate cells with bright edges on a black background."""
    look = replace(
        look,
        emitting=True,
        rim=rng.uniform(0.5, 5),
        halo=-rng.uniform(0, 0.4),
        tail_contrast=look.contrast * rng.uniform(0.2, 1.5),
    )
    return _maybe_swimming(rng, look, chance=0.7)


def _bright_field(rng: Rng, look: Look) -> Look:
    """Simulate unstained cells under a closed condenser: dark in a pale ring, and varying strongly with depth."""
    contrast = log_uniform(rng, 0.2, 1.3)
    look = replace(
        look,
        contrast=contrast,
        tail_contrast=contrast * log_uniform(rng, 0.1, 0.6),
        dome=rng.uniform(0.3, 1),
        halo=rng.uniform(0.1, 0.8),
        softness=rng.uniform(0.03, 0.09),
        fringe=rng.uniform(0, 2),
        glowing=uniform_or_zero(rng, chance=0.5, low=0, high=0.25),
        glow=rng.uniform(-0.1, 0.15),
        refractile=rng.uniform(0, 0.15),
        mottle=look.mottle / 3,
    )
    return replace(
        _maybe_swimming(rng, look, chance=0.9), defocused=rng.uniform(0.2, 0.9), max_defocus=rng.uniform(0.1, 0.26)
    )


def _stained(rng: Rng, look: Look) -> Look:
    """Simulate a smear with dark heads and faint tails."""
    return replace(
        look,
        contrast=rng.uniform(0.6, 2.2),
        acrosome=rng.uniform(0.15, 0.75),
        tail_contrast=log_uniform(rng, 0.04, 0.6),
        tip_fade=rng.uniform(0, 0.85),
        halo=uniform_or_zero(rng, chance=0.3, low=0, high=0.25),
        halo_width=0.1,
        dome=rng.uniform(0, 0.4),
        rim=look.rim / 2,
        tail_blur=0.0,
    )


def _stained_tails(rng: Rng, look: Look) -> Look:
    """Simulate a smear whose tails are mostly darker than its heads."""
    return replace(
        look,
        tail_contrast=look.contrast * rng.uniform(0.9, 2.5),
        acrosome=rng.uniform(0.4, 1.4),
        dome=rng.uniform(0, 0.2),
        halo=uniform_or_zero(rng, chance=0.3, low=0, high=0.2),
        grain=rng.uniform(0.03, 0.18),
        tail_blur=0.0,
        defocused=look.defocused / 3,
    )


def _fluorescence(rng: Rng, look: Look) -> Look:
    """Simulate bright heads on a dark background, with faint tails or none."""
    return replace(
        look,
        emitting=True,
        halo=-rng.uniform(0, 0.35),  # a negative halo is a haze
        acrosome=rng.uniform(0.5, 1.2),
        rim=0.0,
        dome=rng.uniform(0, 0.35),
        tail_contrast=look.contrast * uniform_or_zero(rng, chance=0.5, low=0.01, high=0.25),
        mottle=look.mottle / 5,
    )


def _unstained(rng: Rng, look: Look) -> Look:
    """Simulate nearly transparent cells, which show by their relief and their fringes."""
    return replace(
        look,
        contrast=rng.uniform(-0.04, 0.25),
        tail_contrast=rng.uniform(0, 0.12),
        halo=rng.uniform(0.4, 1),
        grain=look.grain / 2,
        relief=uniform_or_zero(rng, chance=0.7, low=0.02, high=0.25),
        lens=rng.uniform(0.006, 0.035) * rng.choice([-1, -1, 1]),  # on either side of the focus
        softness=rng.uniform(0.015, 0.06),
        mottle=look.mottle / 4,
        glowing=rng.uniform(0, 0.6),
        refractile=0.5,
        glow=rng.uniform(0, 0.15),
    )


def _eosin_nigrosin(rng: Rng, look: Look) -> Look:
    """Simulate white live heads and pink dead ones on nigrosin, which gathers around them."""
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
        dyes=Dyes(_random_tint(rng, 0.2), _random_tint(rng, 0.15), _as_colour(eosin), debris=rng.uniform(0, 0.6)),
    )


def _hue_only(rng: Rng, look: Look) -> Look:
    """Simulate cells that are about as bright as the background, and differ from it in hue."""
    hue = rng.normal(size=3)
    hue -= hue @ _LUMINANCE
    main = hue / np.linalg.norm(hue) + rng.normal(0, 0.04)
    dyes = Dyes(_random_tint(rng, 0.2), _as_colour(main))
    return replace(look, contrast=rng.uniform(0.3, 1), halo=look.halo / 4, dyes=dyes)


def _green_red(rng: Rng, look: Look) -> Look:
    """Simulate green live heads and red dead ones."""
    green = (rng.uniform(0, 0.4), 1.0, rng.uniform(0, 0.5))
    red = np.array([1, rng.uniform(0, 0.4), rng.uniform(0, 0.15)]) * log_uniform(rng, 0.2, 1.2)
    return replace(
        _fluorescence(rng, look),
        dead=np.clip(rng.uniform(-0.1, 1.1), 0, 1),
        dead_contrast=uniform_or_zero(rng, chance=0.5, low=0, high=0.4),
        dyes=Dyes(_random_tint(rng, 0.3), green, _as_colour(red), debris=rng.uniform(0, 0.5)),
    )


def _arbitrary_optics(rng: Rng, look: Look) -> Look:
    """Draw a random polarity for the head, halo and tail, whether or not a real microscope would show them so."""
    look = replace(
        look,
        contrast=look.contrast * rng.choice([-1, 1]),
        tail_contrast=look.tail_contrast * rng.choice([-1, 1]),
        halo=rng.uniform(-0.6, 1),
        rim=rng.uniform(-1, 2),
        acrosome=rng.uniform(0.2, 1.5),
        fringe=uniform_or_zero(rng, chance=0.5, low=-1, high=2),
        relief=uniform_or_zero(rng, chance=0.3, low=0.02, high=0.4),
        refractile=uniform_or_zero(rng, chance=0.5, low=0, high=0.6),
        dead=uniform_or_zero(rng, chance=0.3, low=0, high=0.5),
        dead_contrast=rng.choice([-1, 1]) * rng.uniform(0.4, 1),
    )
    return _maybe_swimming(rng, look, chance=0.5)


def add_colour(rng: Rng, look: Look) -> Look:
    """Add a lamp and a dye of random colours to a grey look, and perhaps a counterstain."""
    spread = rng.uniform(0.05, 0.7)
    second = rng.normal(0, 0.3 * spread, 3) * (0 if look.emitting else 1)
    dyes = Dyes(
        _random_tint(rng, spread / 2),
        _random_tint(rng, spread),
        _as_colour(second),
        acrosome=1,
        debris=rng.uniform(0, 0.2),
    )
    return replace(look, dyes=dyes)


def _random_tint(rng: Rng, spread: float) -> Colour:
    """Return a random colour whose strongest component is 1."""
    parts = np.exp(rng.normal(0, spread, 3))
    return _as_colour(parts / parts.max())


def _as_colour(parts: np.ndarray) -> Colour:
    red, green, blue = parts.tolist()
    return red, green, blue


_APPLY_OPTICS: dict[Optics, Callable[[Rng, Look], Look]] = {
    "phase": _phase_contrast,
    "bright phase": _bright_phase,
    "negative": _negative_phase,
    "dots": _low_power_phase,
    "dark field": _dark_field,
    "bright field": _bright_field,
    "unstained": _unstained,
    "stained": _stained,
    "stained tails": _stained_tails,
    "eosin": _eosin_nigrosin,
    "hue": _hue_only,
    "fluorescence": _fluorescence,
    "green-red": _green_red,
    "any": _arbitrary_optics,
}
