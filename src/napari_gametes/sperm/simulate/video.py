"""A simulated video of live sperm, with its truth.

The ranges were set by eye.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from napari_gametes.sperm.simulate.cell import make_head
from napari_gametes.sperm.simulate.debris import paint_debris, paint_specks
from napari_gametes.sperm.simulate.field import empty_canvas, light_from
from napari_gametes.sperm.simulate.look import Look
from napari_gametes.sperm.simulate.paint import paint_head
from napari_gametes.sperm.simulate.swimming import Strokes
from napari_gametes.vision.arrays import Booleans, Bytes, Floats
from napari_gametes.vision.brushes import stroke
from napari_gametes.vision.camera import Camera, illumination
from napari_gametes.vision.canvas import Canvas
from napari_gametes.vision.geometry import unit
from napari_gametes.vision.randomness import Rng, any_angle, any_seed

LIVE_LOOK = Look(head_length=12, softness=0.04, variety=0.5, contrast=0.9, midpiece_width=0.11, tail_contrast=0.4)
"""Boar sperm in phase contrast, at the low power at which motility is judged."""

LIVE_PIXEL_SIZE = 0.73  # µm, which makes those heads 8.8 µm long

_MARGIN = 5  # head lengths around the picture. A cell that leaves it on one side comes in on the other
_SPRITE_REACH = 1.5  # head lengths from a sprite's middle to its side
_TAIL_STEPS = 12
_TAIL_VALUE = 200  # that of a midpiece on an 8-bit layer
_STUCK_SHARE = 0.3  # of the dead cells and the debris: they cling to the glass, and no current moves them


@dataclass(frozen=True, eq=False)
class SpermVideo:
    """A video, whose frames are painted as they are asked for. `sperm_video` makes it.

    Attributes
    ----------
    shape : tuple of int
        Height and width.
    frame_count, frame_rate : int, float
    look : Look
    camera : Camera
    strokes : Strokes
        Of the cells.
    starts : (cells + debris, 2) float array
        As (y, x).
    currents : (cells + debris, 2) float array
        The pixels a second by which the fluid carries each.
    sprites : list of (side, side) float arrays
        Each one's shade, with a head's tip to the right.
    backdrop : (height, width) float32 array
        The shade of what never moves.
    seed : int
        Of the noise.
    """

    shape: tuple[int, int]
    frame_count: int
    frame_rate: float
    look: Look
    camera: Camera
    strokes: Strokes
    starts: Floats
    currents: Floats
    sprites: list[Floats]
    backdrop: Floats
    seed: int

    def __len__(self) -> int:
        """Count the frames."""
        return self.frame_count

    def __getitem__(self, frame: int) -> Bytes:
        """Paint one (height, width) frame."""
        return self.image(frame)

    def __iter__(self) -> Iterator[Bytes]:
        """Paint each (height, width) frame in turn."""
        return map(self.image, range(self.frame_count))

    def swum(self, frame: int) -> Floats:
        """Give the (cells, 2) pixels that each head has come by its own stroke."""
        return self.strokes.offsets_at(frame / self.frame_rate) * self.look.head_length

    def centres(self, frame: int) -> Floats:
        """Give each head's place, as (cells, 2) of (y, x). Some lie outside the picture."""
        return self._places(frame)[: len(self.strokes.speeds)]

    def in_view(self, frame: int) -> Booleans:
        """Tell which of the (cells,) heads are centred in the picture."""
        centres = self.centres(frame)
        return ((centres >= -0.5) & (centres < np.array(self.shape) - 0.5)).all(axis=1)

    def image(self, frame: int) -> Bytes:
        """Paint one frame."""
        time_s = frame / self.frame_rate
        places = self._places(frame)
        phases = self.strokes.phases_at(time_s)
        headings = self.strokes.headings_at(time_s)
        directions = np.zeros(len(places))
        directions[: len(headings)] = headings + self.strokes.swings * np.cos(phases)

        canvas = Canvas(self.shape)
        canvas.shade += self.backdrop
        for sprite, place, direction in zip(self.sprites, places, directions, strict=True):
            _stamp(canvas.shade, sprite, place, direction)
        tails = np.zeros(self.shape, np.uint8)
        for cell, phase in enumerate(phases):
            self._draw_tail(tails, places[cell], directions[cell], phase, self.strokes.swings[cell])
        canvas.add(tails * (-self.look.tail_contrast / _TAIL_VALUE), defocus=self.look.softness_px)
        light = light_from(canvas, canvas, np.random.default_rng(self.seed), self.look)
        return self.camera.capture(light, np.random.default_rng([self.seed, frame]))

    def _places(self, frame: int) -> Floats:
        places = self.starts + self.currents * frame / self.frame_rate
        swum = self.swum(frame)
        places[: len(swum)] += swum
        margin = _MARGIN * self.look.head_length
        return (places + margin) % (np.array(self.shape) + 2 * margin) - margin

    def _draw_tail(self, layer: Bytes, centre: Floats, direction: float, phase: float, swing: float) -> None:
        """Draw a flagellum along which a wave runs to the tip."""
        length = self.look.head_length
        way = np.linspace(0, 1, _TAIL_STEPS)
        headings = direction + np.pi + (0.3 + 2 * swing) * way * np.sin(phase - 2 * np.pi * way)
        strides = length * self.look.tail_length / _TAIL_STEPS * unit(headings)
        points = centre - length / 2 * unit(direction) + np.vstack([(0, 0), strides.cumsum(axis=0)])
        width = length * self.look.midpiece_width
        stroke(layer, points, 0.6 * width, _TAIL_VALUE * self.look.tail_fade)
        stroke(layer, points[: _TAIL_STEPS // 4 + 1], width, _TAIL_VALUE)


def sperm_video(
    seed: int,
    shape: tuple[int, int] = (480, 640),
    *,
    cells: int = 50,
    motile: float = 0.7,
    debris: int = 10,
    drift: float = 0.0,
    frames: int = 60,
    frame_rate: float = 60,
    look: Look = LIVE_LOOK,
    camera: Camera | None = None,
) -> SpermVideo:
    """Simulate a video. Cells pass through each other, and none sinks out of focus.

    Parameters
    ----------
    seed : int
        The same seed and settings give the same video.
    shape : tuple of int
        Height and width, in pixels.
    cells, debris : int
        About how many are in view.
    motile : float
        The share of cells that swim.
    drift : float
        The current's speed, in head lengths a second. It is slower near the glass.
    frames : int
    frame_rate : float
    look : Look
        Without dyes.
    camera : Camera, optional

    Returns
    -------
    SpermVideo
    """
    rng = np.random.default_rng(seed)
    look = replace(look, swimming=0, tailless=0)
    margin = _MARGIN * look.head_length
    around = np.array(shape) + 2 * margin
    cells, debris = (round(count * around.prod() / np.prod(shape)) for count in (cells, debris))
    strokes = Strokes.random(rng, cells, motile)

    is_passive = np.concatenate([~strokes.is_motile, np.ones(debris, bool)])
    is_stuck = is_passive & (rng.random(len(is_passive)) < _STUCK_SHARE)
    carried = np.where(is_stuck, 0, rng.uniform(0.9, 1.1, len(is_stuck)))
    backdrop = empty_canvas(rng, look, shape)
    sprites = [_sprite(rng, look, backdrop, is_head=place < cells) for place in range(cells + debris)]
    paint_specks(backdrop, rng, look, count=3 * debris)
    return SpermVideo(
        shape=shape,
        frame_count=frames,
        frame_rate=frame_rate,
        look=look,
        camera=camera or Camera(),
        strokes=strokes,
        starts=rng.uniform(0, around, (cells + debris, 2)) - margin,
        currents=np.outer(carried, drift * look.head_length * unit(any_angle(rng))),
        sprites=sprites,
        backdrop=backdrop.shade + illumination(rng, shape, unevenness=0.1),
        seed=any_seed(rng),
    )


def _sprite(rng: Rng, look: Look, slide: Canvas, is_head: bool) -> Floats:
    """Paint a head or a piece of debris alone, in the middle of a small square with a slide's optics."""
    middle = int(_SPRITE_REACH * look.head_length) + 1
    canvas = replace(slide, shape=(2 * middle + 1, 2 * middle + 1))
    centre = np.array([middle, middle], float)
    if is_head:
        head = make_head(rng, look, centre, direction=0, kind="normal")
        paint_head(canvas, Canvas(canvas.shape), np.zeros(canvas.shape, np.uint8), rng, look, head)
    else:
        paint_debris(canvas, rng, look, centre)
    return canvas.shade


def _stamp(shade: Floats, sprite: Floats, place: Floats, direction: float) -> None:
    """Add a sprite to a (height, width) shade, turned, and with its middle at a (y, x) between pixels."""
    middle = len(sprite) // 2
    first = np.maximum(np.rint(place).astype(int) - middle, 0)
    last = np.minimum(np.rint(place).astype(int) + middle + 1, shade.shape)
    if (last <= first).any():
        return
    matrix = cv2.getRotationMatrix2D((middle, middle), -np.degrees(direction), 1)
    matrix[:, 2] += (place - first - middle)[::-1]
    height, width = last - first
    shade[first[0] : last[0], first[1] : last[1]] += cv2.warpAffine(sprite, matrix, (width, height))
