"""How the sperm of one species look under one kind of optics.

The defaults and the ranges were set by eye.
"""

from dataclasses import dataclass, replace
from typing import Literal

from napari_gametes.vision.randomness import Rng, log_uniform, sometimes

Optics = Literal["phase", "bright phase", "negative", "stained", "stained tails", "fluorescence", "unstained"]

# How often heads are flat paddles, as in boar and bull, and not small ovals, as in man.
_PADDLE_CHANCE: dict[Optics, float] = {
    "phase": 0.6,
    "bright phase": 0.2,
    "negative": 0.6,
    "stained": 0.3,
    "stained tails": 0.85,
    "fluorescence": 0.6,
    "unstained": 0.3,
}


@dataclass(frozen=True)
class Look:
    """What all the sperm of a field share. The defaults are fixed boar sperm in phase contrast.

    Lengths are shares of `head_length`. A place along a head runs from -1 at its base to 1 at its tip. Shade is the
    logarithm of the light, and a density of 1 is that of the post-nuclear cap.

    Attributes
    ----------
    head_length : float
        In pixels.
    elongation : float
        A head's length over its width.
    taper : float
        How much wider a head is toward its tip than in its middle.
    tip_squareness, base_squareness : float
        The exponents of the superellipse at each end: 2 is an ellipse, and more is squarer.
    variety : float
        How much one cell differs from the next: 0 is not at all, and 1 is much.
    contrast : float
        The darkness, in shade, of a density of 1. Negative for bright heads.
    acrosome : float
        Its density.
    cap_end, cap_curve, cap_softness : float
        The place along the head where the cap ends, how much further it ends at the sides, and over what stretch.
    tip_fade : float
        The most of its density that a head loses toward the tip.
    pitted : float
        The mean number of small pale pits in a head.
    swimming : float
        The share of heads that motion smears.
    band : float
        The share of the acrosome's density that is missing in the light band beyond the cap.
    dome : float
        0 for a flat head, and 1 for one whose density follows a rounded thickness.
    rim : float
        The density of a line along the outline.
    grain : float
        The texture within a head, as a share of its density.
    softness : float
        The blur of what is in focus.
    defocused : float
        The share of heads that are out of focus.
    glowing : float
        The share of heads whose contrast is reversed.
    glow, aura : float
        The brightness, in shade, of such a head's core and of the ring around it.
    refractile : float
        The share of debris with a bright core. Above 0, some midpieces carry a droplet.
    halo, halo_width : float
        The strength and the reach of the phase-contrast halo.
    relief, lens : float
        How strongly the slope and the curvature of the phase show. See `Canvas`.
    tail_contrast : float
        The darkness of a midpiece, in shade.
    tail_length : float
        With the midpiece.
    tail_fade : float
        The density of each stretch of a tail, as a share of the stretch before.
    tail_blur : float
        The further blur of a tail that moves or is out of focus.
    midpiece_width : float
        The rest of the tail is thinner.
    tailless : float
        The share of heads without a tail.
    mottle : float
        The texture of the background, in shade.
    emitting : bool
        True for fluorescence, where what would be dark gives off light.
    """

    head_length: float = 44.0
    elongation: float = 1.87
    taper: float = 0.1
    tip_squareness: float = 2.35
    base_squareness: float = 2.3
    variety: float = 0.2
    contrast: float = 0.7
    acrosome: float = 0.58
    cap_end: float = -0.25
    cap_curve: float = 0.05
    cap_softness: float = 0.4
    tip_fade: float = 0.0
    pitted: float = 0.0
    swimming: float = 0.0
    band: float = 0.25
    dome: float = 0.15
    rim: float = 0.1
    grain: float = 0.02
    softness: float = 0.012
    defocused: float = 0.0
    glowing: float = 0.0
    glow: float = 0.8
    aura: float = 0.0
    refractile: float = 0.0
    halo: float = 0.55
    halo_width: float = 0.16
    relief: float = 0.0
    lens: float = 0.0
    tail_contrast: float = 0.55
    tail_length: float = 4.5
    tail_fade: float = 0.8
    tail_blur: float = 0.0
    midpiece_width: float = 0.085
    tailless: float = 0.0
    mottle: float = 0.003
    emitting: bool = False

    @property
    def softness_px(self) -> float:
        """The blur of what is in focus, in pixels."""
        return self.softness * self.head_length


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
    is_paddle = rng.random() < _PADDLE_CHANCE[optics]
    look = _random_species(rng, head_length, is_paddle)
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
    )
    return replace(look, tail_contrast=look.contrast * rng.uniform(0.25, 1.1))


def _in_phase_contrast(rng: Rng, look: Look) -> Look:
    """Give dark heads in a halo, often alive."""
    return replace(
        look,
        glowing=sometimes(rng, chance=0.4, low=0, high=0.08),
        refractile=rng.uniform(0.2, 0.8),
        glow=rng.uniform(0.1, 0.8),
        defocused=rng.uniform(0, 0.7),
        swimming=sometimes(rng, chance=0.7, low=0, high=0.9),
    )


def _in_bright_phase(rng: Rng, look: Look) -> Look:
    """Give phase contrast in which nearly every head glows."""
    return replace(
        look,
        glowing=rng.uniform(0.96, 1.1),
        refractile=0.5,
        glow=rng.uniform(0.5, 1.4),
        aura=rng.uniform(0, 0.4),
        halo=rng.uniform(0, 0.6),
        contrast=rng.uniform(0.1, 0.9),
        tail_contrast=rng.uniform(0.12, 0.7),
        tailless=0.05,
        midpiece_width=rng.uniform(0.07, 0.16),
        swimming=rng.uniform(0, 0.6),
        tail_length=rng.uniform(3, 7),
    )


def _in_negative(rng: Rng, look: Look) -> Look:
    """Give bright cells on a darker slide."""
    return replace(
        look,
        contrast=-look.contrast,
        tail_contrast=-look.tail_contrast * 0.7,
        halo=look.halo * rng.uniform(0, 1),
    )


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


_UNDER_OPTICS = {
    "phase": _in_phase_contrast,
    "bright phase": _in_bright_phase,
    "negative": _in_negative,
    "stained": _stained,
    "stained tails": _with_stained_tails,
    "fluorescence": _in_fluorescence,
    "unstained": _unstained,
}
