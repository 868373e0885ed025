"""The appearance, or look, of one species' sperm under one kind of optics. The defaults were set by eye."""

from dataclasses import dataclass

Colour = tuple[float, float, float]
"""Red, green and blue."""


@dataclass(frozen=True)
class Dyes:
    """The colours of a field. Everything takes the main dye, and dead heads or acrosomes may take a second.

    Attributes
    ----------
    slide : Colour
        The colour of the empty background.
    main, second : Colour
        How much of each colour a dye absorbs, or in fluorescence emits.
    acrosome : float
        How much of the second dye an acrosome takes, where a dead head takes 1.
    debris : float
        The fraction of debris that has the second dye.
    """

    slide: Colour = (1, 1, 1)
    main: Colour = (1, 1, 1)
    second: Colour = (0, 0, 0)
    acrosome: float = 0.0
    debris: float = 0.0


@dataclass(frozen=True)
class Look:
    """The appearance that all sperm of a field have in common. The default is fixed boar sperm in phase contrast.

    Lengths are fractions of `head_length`. A position along a head runs from -1 at its base to 1 at its tip. Shade is
    the logarithm of the light, and a density of 1 is that of the post-nuclear cap.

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
        The acrosome's density.
    cap_end, cap_curve, cap_softness : float
        The position at which the cap ends, how much further it ends at the sides, and the width of the transition.
    tip_fade : float
        The largest fraction of its density that a head loses toward the tip.
    pitted : float
        The mean number of small pale pits in a head.
    swimming : float
        The fraction of heads that motion smears.
    band : float
        The fraction of the acrosome's density that is missing in the light band beyond the cap.
    dome : float
        0 for a flat head, and 1 for one whose density follows a rounded thickness.
    rim : float
        The density of a line along the outline.
    grain : float
        The texture within a head, as a fraction of its density.
    softness : float
        The blur of objects in focus.
    defocused : float
        The fraction of heads that are out of focus.
    glowing : float
        The fraction of heads whose contrast is reversed.
    glow, aura : float
        The brightness, in shade, of such a head's core and of the ring around it.
    refractile : float
        The fraction of debris with a bright core. Above 0, droplets have one too.
    halo, halo_width : float
        The strength and the width of the phase-contrast halo.
    relief, lens : float
        How strongly the slope and the curvature of the phase show. See `Canvas`.
    tail_contrast : float
        The darkness of a midpiece, in shade.
    tail_length : float
        Including the midpiece.
    tail_fade : float
        The density of each section of a tail, as a fraction of the section before.
    tail_blur : float
        The additional blur of a tail that moves or is out of focus.
    midpiece_width : float
        The rest of the tail is thinner.
    tailless : float
        The fraction of heads without a tail.
    mottle : float
        The texture of the background, in shade.
    emitting : bool
        True for fluorescence, where objects emit light instead of absorbing it.
    hook : float
        The length of a rodent's hook. 0 for other species.
    hook_fade : float
        The fraction of its density that the hook lacks, being thinner than the head.
    rolling : float
        The fraction of heads that are seen more or less edge on.
    max_defocus : float
        The blur of the heads that are furthest out of focus.
    fringe : float
        The strength of the ring that defocus produces around a head. Negative beyond the focus.
    interlace : float
        How far a swimmer moves between a video frame's even and odd lines.
    dead, dead_contrast : float
        The fraction of dead heads, and their contrast as a multiple of the others'.
    moving_tail : float
        How much of a beating tail shows, as a multiple of the usual.
    tail_hidden : float
        The fraction of a tail's density that is lost where it lies under a head.
    bent, coiled, droplets : float
        The fractions of tails that are folded back, that are tightly coiled, and that carry a cytoplasmic droplet.
    meander : float
        How far a tail wanders from its course, in radians per head length.
    midpiece_length : float
        With 0, a midpiece is a fifth of its flagellum.
    tapering : float
        Above 0, a tail thins out evenly to this fraction of its width, and not in two steps.
    collars : float
        The fraction of midpieces that widen toward the neck, as human ones do.
    stained_necks : float
        The fraction of necks with a small knob that takes the head's stain.
    ridge : float
        The density of the apical ridge, a line along the tip of an intact acrosome.
    droplet_size : float
        Above 0, the typical radius of droplets that vary in shape and density, and may lie to one side.
    tangled : float
        The fraction of coiled tails that are a tight bundle, or are wrapped around their head.
    dyes : Dyes or None
        None for a grey image.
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
    hook: float = 0.0
    hook_fade: float = 0.0
    rolling: float = 0.0
    max_defocus: float = 0.13
    fringe: float = 0.0
    interlace: float = 0.0
    dead: float = 0.0
    dead_contrast: float = 1.0
    moving_tail: float = 1.0
    tail_hidden: float = 0.65
    bent: float = 0.0
    coiled: float = 0.0
    droplets: float = 0.0
    meander: float = 0.0
    midpiece_length: float = 0.0
    tapering: float = 0.0
    collars: float = 0.0
    stained_necks: float = 0.0
    ridge: float = 0.0
    droplet_size: float = 0.0
    tangled: float = 0.0
    dyes: Dyes | None = None

    @property
    def softness_px(self) -> float:
        """The blur of objects in focus, in pixels."""
        return self.softness * self.head_length
