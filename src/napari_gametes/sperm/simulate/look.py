"""How a species looks under one kind of optics."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

from napari_gametes.vision.canvas import Rng, log_uniform, sometimes

Optics = Literal["phase", "bright phase", "negative", "stained", "stained tails", "fluorescence", "unstained"]
OPTICS: tuple[Optics, ...] = get_args(Optics)


@dataclass(frozen=True)
class Look:
    """Lengths are shares of the head's length. The defaults are fixed boar sperm in phase contrast."""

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


def random_look(rng: Rng, optics: Optics, head_length: float) -> Look:
    """Any species under the given optics."""
    uniform = rng.uniform
    paddle = rng.random() < {"stained tails": 0.85, "bright phase": 0.2, "unstained": 0.3, "stained": 0.3}.get(
        optics, 0.6
    )
    look = Look(
        head_length=head_length,
        elongation=uniform(1.65, 2.2) if paddle else uniform(1.3, 1.85),
        taper=uniform(0, 0.3) if paddle else uniform(-0.12, 0.15),
        tip_squareness=uniform(2, 2.8) if paddle else uniform(1.8, 2.3),
        base_squareness=uniform(1.5, 2.8) if paddle else uniform(1.7, 2.4),
        variety=uniform(0.2, 0.8) if paddle else uniform(0.6, 1.3),
        contrast=log_uniform(rng, 0.25, 1.3),
        acrosome=uniform(0.35, 1.0),
        cap_end=uniform(-0.45, 0.25),
        cap_curve=uniform(-0.2, 0.35),
        cap_softness=uniform(0.15, 1.2),
        tip_fade=sometimes(rng, 0.5, 0, 0.5),
        pitted=0.0 if paddle else uniform(0, 1.5),
        band=sometimes(rng, 0.3, 0, 0.4),
        dome=uniform(0, 0.6),
        rim=sometimes(rng, 0.5, 0, 0.5),
        grain=uniform(0, 0.1),
        softness=log_uniform(rng, 0.008, 0.05),
        defocused=sometimes(rng, 0.5, 0, 0.4),
        halo=uniform(0.15, 0.9),
        halo_width=uniform(0.12, 0.5),
        tail_length=uniform(3.5, 6) if paddle else uniform(5, 9),
        tail_fade=uniform(0.5, 1),
        tail_blur=sometimes(rng, 0.5, 0, 0.1),
        midpiece_width=uniform(0.06, 0.17) if paddle else uniform(0.08, 0.2),
        tailless=uniform(0, 0.1),
        mottle=log_uniform(rng, 0.002, 0.04),
    )
    look = replace(look, tail_contrast=look.contrast * uniform(0.25, 1.1))
    match optics:
        case "phase":
            return replace(
                look,
                glowing=sometimes(rng, 0.4, 0, 0.08),
                refractile=uniform(0.2, 0.8),
                glow=uniform(0.1, 0.8),
                defocused=uniform(0, 0.7),
                swimming=sometimes(rng, 0.7, 0, 0.9),
            )
        case "bright phase":
            return replace(
                look,
                glowing=uniform(0.96, 1.1),
                refractile=0.5,
                glow=uniform(0.5, 1.4),
                aura=uniform(0, 0.4),
                halo=uniform(0, 0.6),
                contrast=uniform(0.1, 0.9),
                tail_contrast=uniform(0.12, 0.7),
                tailless=0.05,
                midpiece_width=uniform(0.07, 0.16),
                swimming=uniform(0, 0.6),
                tail_length=uniform(3, 7),
            )
        case "negative":
            return replace(
                look, contrast=-look.contrast, tail_contrast=-look.tail_contrast * 0.7, halo=look.halo * uniform(0, 1)
            )
        case "stained":
            return replace(
                look,
                contrast=uniform(0.6, 2.2),
                acrosome=uniform(0.15, 0.75),
                tail_contrast=log_uniform(rng, 0.04, 0.6),
                tip_fade=uniform(0, 0.85),
                halo=sometimes(rng, 0.3, 0, 0.25),
                halo_width=0.1,
                dome=uniform(0, 0.4),
                rim=look.rim / 2,
                tail_blur=0.0,
            )
        case "stained tails":
            return replace(
                look,
                tail_contrast=look.contrast * uniform(0.9, 2.5),
                acrosome=uniform(0.4, 1.4),
                dome=uniform(0, 0.2),
                halo=sometimes(rng, 0.3, 0, 0.2),
                grain=uniform(0.03, 0.18),
                tail_blur=0.0,
                defocused=look.defocused / 3,
            )
        case "fluorescence":
            return replace(
                look,
                emitting=True,
                halo=-uniform(0, 0.35),
                acrosome=uniform(0.5, 1.2),
                rim=0.0,
                dome=uniform(0, 0.35),
                tail_contrast=look.contrast * sometimes(rng, 0.5, 0.01, 0.25),
                mottle=look.mottle / 5,
            )
        case "unstained":
            return replace(
                look,
                contrast=uniform(-0.04, 0.25),
                tail_contrast=uniform(0, 0.12),
                halo=uniform(0.4, 1),
                grain=look.grain / 2,
                relief=sometimes(rng, 0.7, 0.02, 0.25),
                lens=uniform(0.006, 0.035) * rng.choice([-1, -1, 1]),
                softness=uniform(0.015, 0.06),
                mottle=look.mottle / 4,
                glowing=uniform(0, 0.6),
                refractile=0.5,
                glow=uniform(0, 0.15),
            )
