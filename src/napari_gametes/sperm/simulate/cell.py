"""The shape of one simulated sperm head.

The ranges were set by eye.
"""

from dataclasses import dataclass

import numpy as np

from napari_gametes.sperm.simulate.look import Look
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.brushes import bell
from napari_gametes.vision.geometry import area_and_centre, unit
from napari_gametes.vision.randomness import Rng, sometimes, wobble

PATTERN_DEFECTS = ("vacuole", "lost acrosome", "dark band", "knobbed")
SHAPE_DEFECTS = ("pyriform", "tapered", "round", "small", "large", "amorphous")
ACROSOME_DEFECTS = ("reacted", "no acrosome")  # which only the networks for parts learn from
OUTLINE_POINTS = 96

_LEAST_ELONGATION = 1.02  # so that a head's length is always its long axis
_THINNEST_ROLL = 0.45  # of a flat head's width: with its blur, one that is edge on looks no thinner
_WAIST_PLACE = -0.7  # where a pyriform head narrows, from -1 at the base to 1 at the tip


@dataclass(frozen=True)
class Head:
    """The truth about one head.

    Attributes
    ----------
    centre : (2,) float array
        Its centroid, as (y, x).
    direction : float
        From the neck to the tip, in radians.
    length, width : float
        In pixels, before the outline was tapered and roughened.
    outline : (96, 2) float array
        As (y, x) in the picture, starting at the tip.
    kind : str
        ``"normal"``, or one of `PATTERN_DEFECTS`, `SHAPE_DEFECTS` and `ACROSOME_DEFECTS`.
    defocus : float
        Its blur, in pixels.
    has_tail : bool
    smear : float
        How far it moved during the exposure, in pixels.
    is_dead : bool
        Whether it has taken up a second dye, or has another contrast than the live ones.
    roll : float
        Its width as a share of what it would be lying flat.
    """

    centre: Floats
    direction: float
    length: float
    width: float
    outline: Floats
    kind: str
    defocus: float
    has_tail: bool
    smear: float
    is_dead: bool = False
    roll: float = 1.0

    @property
    def neck(self) -> Floats:
        """Where the tail starts, as a (2,) float array of (y, x)."""
        return self.outline[len(self.outline) // 2]


@dataclass
class _Shape:
    """A head's proportions. `length` is in pixels, and `waist` and `roughness` are shares of its width and radius."""

    length: float
    elongation: float
    taper: float
    roughness: float
    waist: float = 0.0

    @property
    def width(self) -> float:
        return self.length / max(self.elongation, _LEAST_ELONGATION)


def make_head(rng: Rng, look: Look, centre: Floats, direction: float, kind: str) -> Head:
    """Draw a head's shape, focus and motion.

    Parameters
    ----------
    rng : numpy.random.Generator
    look : Look
    centre : (2,) float array
        As (y, x).
    direction : float
        From the neck to the tip, in radians.
    kind : str
        ``"normal"``, or the name of a defect.

    Returns
    -------
    Head
    """
    shape = _random_shape(rng, look, kind)
    roll = rng.uniform(_THINNEST_ROLL, 1) if look.rolling and rng.random() < look.rolling else 1.0
    shape.elongation /= roll
    along, across = _unit_outline(rng, look, shape)
    if look.hook:
        along, across = _hooked(rng, look, along, across)
    outline = np.outer(along * shape.length / 2, unit(direction))
    outline += np.outer(across * shape.width / 2, unit(direction + np.pi / 2))
    _, centroid = area_and_centre(outline)
    outline += centre - centroid

    softness = look.softness + sometimes(rng, chance=look.defocused, low=0.03, high=look.most_defocus)
    smear_in_lengths = sometimes(rng, chance=look.swimming, low=0.2, high=0.85) ** 2
    return Head(
        centre=centre,
        direction=direction,
        length=shape.length,
        width=shape.width,
        outline=outline,
        kind=kind,
        defocus=softness * look.head_length,
        has_tail=rng.random() > look.tailless,
        smear=shape.length * smear_in_lengths,
        is_dead=look.dead > 0 and rng.random() < look.dead,
        roll=roll,
    )


def _random_shape(rng: Rng, look: Look, kind: str) -> _Shape:
    """Draw a normal head's proportions, and then deform them if its kind is a defect of shape."""
    shape = _Shape(
        length=look.head_length * (1 + look.variety * rng.normal(0, 0.1)),
        elongation=look.elongation * (1 + look.variety * rng.normal(0, 0.12)),
        taper=look.taper + look.variety * rng.normal(0, 0.08),
        roughness=0.015 * look.variety,
    )
    match kind:
        case "pyriform":
            shape.length *= rng.uniform(1, 1.4)
            shape.waist = rng.uniform(0.25, 0.6)
            shape.elongation *= rng.uniform(1, 1.5)
        case "tapered":
            shape.length *= rng.uniform(1, 1.45)
            shape.elongation *= rng.uniform(1.3, 2.0)
            shape.taper += rng.uniform(-0.2, 0.2)
        case "round":
            shape.length *= rng.uniform(0.65, 0.9)
            shape.elongation = rng.uniform(_LEAST_ELONGATION, 1.25)
        case "small":
            shape.length *= rng.uniform(0.55, 0.75)
        case "large":
            shape.length *= rng.uniform(1.25, 1.5)
        case "amorphous":
            shape.roughness = rng.uniform(0.04, 0.09)
            shape.taper = rng.uniform(-0.35, 0.3)
    return shape


def _unit_outline(rng: Rng, look: Look, shape: _Shape) -> tuple[Floats, Floats]:
    """Draw a rough, tapered superellipse, as places along and across the head in half-lengths and half-widths."""
    angles = np.linspace(0, 2 * np.pi, OUTLINE_POINTS, endpoint=False)
    cosines = np.cos(angles)
    sines = np.sin(angles)
    squareness = np.where(cosines > 0, look.tip_squareness, look.base_squareness)
    radii = (np.abs(cosines) ** squareness + np.abs(sines) ** squareness) ** (-1 / squareness)
    radii *= 1 + wobble(rng, OUTLINE_POINTS, shape.roughness, orders=range(3, 7))
    along = cosines * radii
    across = sines * radii
    tapering = 1 + shape.taper * along
    narrowing = 1 - shape.waist * bell(along - _WAIST_PLACE, width=0.45)
    across *= tapering * narrowing
    return along, across


def _hooked(rng: Rng, look: Look, along: Floats, across: Floats) -> tuple[Floats, Floats]:
    """Draw a head's tip out to a point, and curve it to one side."""
    side = rng.choice([-1, 1])
    curve = rng.uniform(0.9, 2.6)
    toward_tip = np.clip(along, 0, 1)
    hook = 2 * look.hook * rng.uniform(0.8, 1.2) * toward_tip ** rng.uniform(5, 14)
    thinned = across * (1 - rng.uniform(0.2, 0.6) * toward_tip**2)
    bow = rng.uniform(0.1, 0.4) * np.square(along)
    return along + hook * 0.8, thinned + side * (bow + curve * hook * toward_tip**3)
