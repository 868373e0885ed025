"""Simulated fields of sperm, with their truth.

The ranges and shares were set by eye.
"""

from dataclasses import dataclass, replace

import numpy as np

from napari_gametes.sperm.simulate.cell import PATTERN_DEFECTS, SHAPE_DEFECTS, Head, make_head
from napari_gametes.sperm.simulate.debris import field_stop, paint_debris, paint_specks
from napari_gametes.sperm.simulate.look import Look, Optics, random_look
from napari_gametes.sperm.simulate.paint import paint_head
from napari_gametes.sperm.simulate.tail import paint_tails
from napari_gametes.vision.arrays import Bytes, Floats, Integers
from napari_gametes.vision.camera import Camera, illumination
from napari_gametes.vision.canvas import Canvas
from napari_gametes.vision.geometry import fill, length_of, unit
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.randomness import Rng, any_angle, log_uniform, noise, pick

# The least distance from any head's centre, in head lengths.
_FREE_CLEARANCE = 1.25  # of a head that touches none
_TOUCHING_CLEARANCE = 0.42  # of a head that lies against another
_DEBRIS_CLEARANCE = 0.75

_PLACES_TRIED = 20  # for a head that is to lie free
_BRIGHTEST_SHADE = 3  # twenty times the slide's light, which is white at any exposure
_LEAST_LIGHT = 0.2  # a head behind a field stop that passes less is left out of the truth
_VARIED_STREAM = 1  # keeps a varied field's choices apart from the draws of `sperm_field` with the same seed
_OPTICS_SHARES: dict[Optics, float] = {
    "phase": 0.26,
    "bright phase": 0.17,
    "negative": 0.06,
    "stained": 0.22,
    "stained tails": 0.12,
    "fluorescence": 0.06,
    "unstained": 0.11,
}


@dataclass(frozen=True)
class SpermField:
    """A simulated picture, and what is in it.

    Attributes
    ----------
    image : (height, width) uint8 array
    heads : list of Head
    debris : (pieces, 2) float array
        The centre of each piece, as (y, x). Specks are not listed.
    look : Look
    """

    image: Bytes
    heads: list[Head]
    debris: Floats
    look: Look

    @property
    def labels(self) -> Integers:
        """The heads as a (height, width) int32 array, in which head n has the label n + 1."""
        labels = np.zeros(self.image.shape, np.int32)
        if self.heads:
            fill(labels, np.array([head.outline for head in self.heads]), np.arange(len(self.heads)) + 1)
        return labels


def sperm_field(
    seed: int,
    shape: tuple[int, int] = (600, 800),
    *,
    heads: int = 30,
    non_normal: float = 0.15,
    defects: tuple[str, ...] = PATTERN_DEFECTS,
    touching: float = 0.06,
    debris: int = 8,
    unevenness: float = 0.12,
    margin: float = 0.0,
    look: Look | None = None,
    camera: Camera | None = None,
) -> SpermField:
    """Simulate a field; by default, of boar sperm in phase contrast.

    Parameters
    ----------
    seed : int
        The same seed and settings give the same field.
    shape : tuple of int
        Height and width, in pixels.
    heads : int
        How many to place. One that finds no room is left out.
    non_normal : float
        The chance that a head has a defect.
    defects : tuple of str
        The defects to choose from, out of `PATTERN_DEFECTS` and `SHAPE_DEFECTS`.
    touching : float
        The chance that a head lies against another.
    debris : int
        How many pieces to place. One that would lie on a head is left out.
    unevenness : float
        Of the illumination.
    margin : float
        Keeps the centres of free heads this many pixels from the border.
    look : Look, optional
    camera : Camera, optional

    Returns
    -------
    SpermField
    """
    rng = np.random.default_rng(seed)
    look = look or Look()
    camera = camera or Camera()
    canvas = _empty_canvas(rng, look, shape)

    kinds = [_random_kind(rng, non_normal, defects) for _ in range(heads)]
    placed_heads = _place_heads(rng, look, kinds, shape, touching, margin)
    for head in placed_heads:
        paint_head(canvas, rng, look, head)
    paint_tails(canvas, rng, look, placed_heads)

    places = rng.uniform(0, shape, (debris, 2))
    debris_centres = _clear_of(placed_heads, places, _DEBRIS_CLEARANCE * look.head_length)
    for centre in debris_centres:
        paint_debris(canvas, rng, look, centre)
    specks_per_piece = rng.uniform(0, 16)
    paint_specks(canvas, rng, look, count=int(debris * specks_per_piece))

    light = _light_from(canvas, rng, look)
    light *= np.exp(illumination(rng, shape, unevenness))
    return SpermField(camera.capture(light, rng), placed_heads, debris_centres, look)


def varied_sperm_field(seed: int) -> SpermField:
    """Simulate a small field of any species, optics, magnification and cleanliness: what the networks learn from.

    Parameters
    ----------
    seed : int
        The same seed gives the same field.

    Returns
    -------
    SpermField
        A square, ten head lengths a side.
    """
    rng = np.random.default_rng([seed, _VARIED_STREAM])
    optics = pick(rng, _OPTICS_SHARES)
    head_length_px = log_uniform(rng, 8, 22) if optics == "bright phase" else log_uniform(rng, 11, 40)
    look = random_look(rng, optics, head_length_px)
    side_px = int(head_length_px * 10)
    is_empty = rng.random() < 0.06
    field = sperm_field(
        seed,
        shape=(side_px, side_px),
        heads=0 if is_empty else int(log_uniform(rng, 3, 22)),
        non_normal=rng.uniform(0, 0.6) * look.variety,
        defects=PATTERN_DEFECTS + SHAPE_DEFECTS + SHAPE_DEFECTS,  # each defect of shape is twice as likely
        touching=rng.uniform(0, 0.35) + 0.2 * look.swimming,
        debris=int(log_uniform(rng, 1, 30)),
        unevenness=rng.uniform(0, 0.2),
        look=look,
        camera=Camera.random(rng),
    )
    if rng.random() < 0.04:
        blank_lines = rng.integers(1, 6)  # as at the top of a video frame
        field.image[:blank_lines] = 0
    if rng.random() <= 0.06:
        return _behind_field_stop(rng, field)
    return field


def _empty_canvas(rng: Rng, look: Look, shape: tuple[int, int]) -> Canvas:
    """Set up a look's optics, with any relief lit from a random side."""
    relief = look.relief * unit(any_angle(rng))
    return Canvas(
        shape,
        relief=(relief[0], relief[1]),
        lens=look.lens * look.head_length,
        resolution=max(0.6, look.head_length * 0.045),
    )


def _random_kind(rng: Rng, non_normal: float, defects: tuple[str, ...]) -> str:
    """Draw a defect with the chance `non_normal`."""
    if rng.random() < non_normal:
        return str(rng.choice(defects))
    return "normal"


def _place_heads(
    rng: Rng, look: Look, kinds: list[str], shape: tuple[int, int], touching: float, margin: float
) -> list[Head]:
    """Scatter heads, some of them against another. A head that finds no room is left out."""
    heads: list[Head] = []
    for kind in kinds:
        direction = rng.uniform(0, 2 * np.pi)
        if heads and rng.random() < touching:
            neighbour = heads[rng.integers(len(heads))]
            centre, direction = _place_against(rng, neighbour, direction)
            places = _clear_of(heads, centre[None], _TOUCHING_CLEARANCE * look.head_length)
        else:
            places = rng.uniform(margin, np.array(shape) - margin, (_PLACES_TRIED, 2))
            places = _clear_of(heads, places, _FREE_CLEARANCE * look.head_length)
        if len(places):
            heads.append(make_head(rng, look, places[0], direction, kind))
    return heads


def _place_against(rng: Rng, neighbour: Head, direction: float) -> tuple[Floats, float]:
    """Draw the centre and direction of a head that touches or overlaps another of about its size."""
    bearing = rng.uniform(0, 2 * np.pi)
    lies_alongside = rng.random() < 0.4
    if lies_alongside:
        direction = neighbour.direction + rng.normal(0, 0.3)
    both_extents_px = _extent(neighbour, bearing - direction) + _extent(neighbour, bearing - neighbour.direction)
    separation = rng.uniform(0.25, 0.52)  # at 0.5 the two just touch
    return neighbour.centre + unit(bearing) * both_extents_px * separation, direction


def _extent(head: Head, angle: float) -> float:
    """Give how far a head's ellipse extends, in pixels, at an angle to its long axis."""
    return np.hypot(head.length * np.cos(angle), head.width * np.sin(angle))


def _clear_of(heads: list[Head], points: Floats, clearance_px: float) -> Floats:
    """Keep those of (points, 2) that are far enough from every head's centre."""
    if not heads:
        return points
    centres = np.array([head.centre for head in heads])
    to_nearest_head = length_of(points[:, None] - centres).min(axis=1)
    return points[to_nearest_head > clearance_px]


def _light_from(canvas: Canvas, rng: Rng, look: Look) -> Floats:
    """Add the halo and the background's texture, and turn the shade into light."""
    shade = canvas.shade - look.halo * blur(canvas.shade, look.halo_width * look.head_length)
    shade += look.mottle * noise(rng, canvas.shape, grain=look.head_length * log_uniform(rng, 0.15, 1.5))
    if look.emitting:
        background = 0.15
        density = -shade / look.contrast
        return np.maximum(background + density, 0) * 0.8
    return np.exp(np.minimum(shade, _BRIGHTEST_SHADE))


def _behind_field_stop(rng: Rng, field: SpermField) -> SpermField:
    """Darken a square field's corners, and forget the heads that vanish there."""
    side_px = len(field.image)
    passed = field_stop(rng, (side_px, side_px))
    lit_heads = []
    for head in field.heads:
        y, x = np.clip(head.centre, 0, side_px - 1).astype(int)
        if passed[y, x] > _LEAST_LIGHT:
            lit_heads.append(head)
    return replace(field, image=(field.image * passed).astype(np.uint8), heads=lit_heads)
