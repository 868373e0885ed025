"""A simulated video of live sperm, with its ground truth. The ranges were set by eye."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from napari_gametes.sperm.simulate.debris import paint_debris, paint_specks
from napari_gametes.sperm.simulate.field import make_canvas, shade_to_light
from napari_gametes.sperm.simulate.head import make_head, paint_head
from napari_gametes.sperm.simulate.look import Look
from napari_gametes.vision.arrays import Booleans, Bytes, Floats
from napari_gametes.vision.camera import Camera, illumination
from napari_gametes.vision.canvas import Canvas, draw_stroke
from napari_gametes.vision.geometry import unit_vector
from napari_gametes.vision.randomness import Rng, random_angle, random_seed

_WEAK_FRACTION = 0.25  # of the motile cells: they beat, but hardly progress
_SWINGS = (0.085, 0.5)  # an ALH of 1.5 to 8.8 µm in boar sperm
_MIN_TURN = 0.01  # radians per second; the formula of a circle divides by it

LIVE_LOOK = Look(head_length=12, softness=0.04, variety=0.5, contrast=0.9, midpiece_width=0.11, tail_contrast=0.4)
"""Boar sperm in phase contrast, at the low power that is used for motility."""

LIVE_PIXEL_SIZE = 0.73  # µm, which makes those heads 8.8 µm long

_MARGIN = 5  # head lengths around the image; a cell that leaves on one side enters on the other
_SPRITE_RADIUS = 1.5  # head lengths from a sprite's middle to its side
_TAIL_STEPS = 12
_TAIL_VALUE = 200  # a midpiece on an 8-bit layer
_STUCK_FRACTION = 0.3  # of the dead cells and the debris: they cling to the glass, and do not drift
_CLUMP_SIZE = 6
_CLUMP_SD = 0.6  # head lengths
_FAINT_CONTRAST = 0.35
_BARELY = 1e-6  # the speed of a cell that beats while its head is stuck


@dataclass(frozen=True)
class Swimmers:
    """The motion of each cell: along a wide or a tight circle, with its head swinging from side to side.

    Paths are functions of time, so any frame rate samples the same motion. Lengths are in head lengths.

    Attributes
    ----------
    speeds, turns : (cells,) float array
        Along the circle, in head lengths and in radians per second. A dead cell's speed is 0.
    headings : (cells,) float array
        At the start, in radians.
    swings : (cells,) float array
        The head's amplitude to each side.
    beats, phases : (cells,) float array
        The swing's frequency in Hz, and its phase at the start.
    rolls : (cells,) float array
        The amplitude of a swing forwards and back at another frequency, which makes the path irregular.
    """

    speeds: Floats
    turns: Floats
    headings: Floats
    swings: Floats
    beats: Floats
    phases: Floats
    rolls: Floats

    @classmethod
    def random(cls, rng: Rng, count: int, motile: float) -> "Swimmers":
        """Generate `count` cells, of which the fraction `motile` swim."""
        is_motile = rng.permutation(count) < round(motile * count)
        is_weak = rng.random(count) < _WEAK_FRACTION
        speeds = np.where(is_weak, rng.uniform(0.2, 1.5, count), rng.uniform(4, 13, count))
        turns = np.where(is_weak, rng.normal(0, 3, count), rng.normal(0, 0.7, count))
        swings = rng.uniform(*_SWINGS, count)
        return cls(
            speeds=speeds * is_motile,
            turns=np.copysign(np.maximum(np.abs(turns), _MIN_TURN), turns),
            headings=rng.uniform(0, 2 * np.pi, count),
            swings=swings * is_motile,
            beats=np.where(is_weak, rng.uniform(3, 8, count), rng.uniform(6, 13, count)),
            phases=rng.uniform(0, 2 * np.pi, count),
            rolls=swings * is_motile * rng.uniform(0, 0.4, count),
        )

    @property
    def is_motile(self) -> Booleans:
        """(cells,) bool array: whether each cell swims."""
        return self.speeds > 0

    def headings_at(self, time_s: float) -> Floats:
        """Return the (cells,) directions of travel."""
        return self.headings + self.turns * time_s * self.is_motile

    def phases_at(self, time_s: float) -> Floats:
        """Return the (cells,) phases of the beat."""
        return self.phases + 2 * np.pi * self.beats * time_s * self.is_motile

    def offsets_at(self, time_s: float) -> Floats:
        """Return each head's (cells, 2) displacement from its start, as (y, x)."""
        headings = self.headings_at(time_s)
        phases = self.phases_at(time_s)
        sideways = unit_vector(headings + np.pi / 2)
        around = (self.speeds / self.turns)[:, None] * (unit_vector(self.headings + np.pi / 2) - sideways)
        swing = (self.swings * np.sin(phases))[:, None] * sideways
        roll = (self.rolls * np.sin(np.sqrt(2) * phases))[:, None] * unit_vector(headings)
        return around + swing + roll


@dataclass(frozen=True, eq=False)
class SpermVideo:
    """A video from `sperm_video`, whose frames are painted on demand.

    Attributes
    ----------
    starts : (cells + debris, 2) float array
        The first positions, as (y, x).
    currents : (cells + debris, 2) float array
        The drift of each, in pixels per second.
    sprites : list of (side, side) float arrays
        The shade of each, with a head's tip to the right.
    backdrop : (height, width) float32 array
        The shade of everything that never moves.
    seed : int
        The seed of the noise.
    stage : (2,) float array
        The velocity of the whole slide, in pixels per second.
    """

    shape: tuple[int, int]
    frame_count: int
    frame_rate: float
    look: Look
    camera: Camera
    strokes: Swimmers
    starts: Floats
    currents: Floats
    sprites: list[Floats]
    backdrop: Floats
    seed: int
    stage: Floats

    def __len__(self) -> int:
        """Count the frames."""
        return self.frame_count

    def __getitem__(self, frame: int) -> Bytes:
        """Paint one (height, width) frame."""
        return self.image(frame)

    def __iter__(self) -> Iterator[Bytes]:
        """Paint each (height, width) frame in turn."""
        return map(self.image, range(self.frame_count))

    def swim_offsets(self, frame: int) -> Floats:
        """Return each head's (cells, 2) displacement by its own swimming, without drift, in pixels."""
        return self.strokes.offsets_at(frame / self.frame_rate) * self.look.head_length

    def centres(self, frame: int) -> Floats:
        """Return the heads' (cells, 2) centres, as (y, x). Some lie outside the image."""
        return self._positions(frame)[: len(self.strokes.speeds)]

    def in_view(self, frame: int) -> Booleans:
        """Test which of the (cells,) heads are centred inside the image."""
        centres = self.centres(frame)
        return ((centres >= -0.5) & (centres < np.array(self.shape) - 0.5)).all(axis=1)

    def image(self, frame: int) -> Bytes:
        """Paint one frame."""
        time_s = frame / self.frame_rate
        positions = self._positions(frame)
        phases = self.strokes.phases_at(time_s)
        headings = self.strokes.headings_at(time_s)
        directions = np.zeros(len(positions))
        directions[: len(headings)] = headings + self.strokes.swings * np.cos(phases)

        canvas = Canvas(self.shape)
        shift = np.column_stack([np.eye(2), self.stage[::-1] * time_s])
        canvas.shade += cv2.warpAffine(self.backdrop, shift, self.shape[::-1], borderMode=cv2.BORDER_REFLECT)
        for sprite, position, direction in zip(self.sprites, positions, directions, strict=True):
            stamp(canvas.shade, sprite, position, direction)
        tails = np.zeros(self.shape, np.uint8)
        vigours = np.where(self.strokes.speeds == _BARELY, np.mean(_SWINGS), self.strokes.swings)
        for cell, phase in enumerate(phases):
            self._draw_tail(tails, positions[cell], directions[cell], phase, vigours[cell])
        canvas.add(tails * (-self.look.tail_contrast / _TAIL_VALUE), defocus=self.look.softness_px)
        light = shade_to_light(canvas, canvas, np.random.default_rng(self.seed), self.look)
        return self.camera.capture(light, np.random.default_rng([self.seed, frame]))

    def _positions(self, frame: int) -> Floats:
        positions = self.starts + (self.currents + self.stage) * frame / self.frame_rate
        swum = self.swim_offsets(frame)
        positions[: len(swum)] += swum
        margin = _MARGIN * self.look.head_length
        return (positions + margin) % (np.array(self.shape) + 2 * margin) - margin

    def _draw_tail(self, layer: Bytes, centre: Floats, direction: float, phase: float, swing: float) -> None:
        """Draw a flagellum along which a wave runs to the tip."""
        length = self.look.head_length
        progress = np.linspace(0, 1, _TAIL_STEPS)
        headings = direction + np.pi + (0.3 + 2 * swing) * progress * np.sin(phase - 2 * np.pi * progress)
        strides = length * self.look.tail_length / _TAIL_STEPS * unit_vector(headings)
        points = centre - length / 2 * unit_vector(direction) + np.vstack([(0, 0), strides.cumsum(axis=0)])
        width = length * self.look.midpiece_width
        draw_stroke(layer, points, 0.6 * width, _TAIL_VALUE * self.look.tail_fade)
        draw_stroke(layer, points[: _TAIL_STEPS // 4 + 1], width, _TAIL_VALUE)


def sperm_video(
    seed: int,
    shape: tuple[int, int] = (480, 640),
    *,
    cells: int = 50,
    motile: float = 0.7,
    debris: int = 10,
    drift: float = 0.0,
    uneven: float = 0.0,
    stage: float = 0.0,
    clumped: float = 0.0,
    faint: float = 0.0,
    stuck: float = 0.0,
    frames: int = 60,
    frame_rate: float = 60,
    look: Look = LIVE_LOOK,
    camera: Camera | None = None,
) -> SpermVideo:
    """Simulate a video. Cells pass through each other, and none sinks out of focus.

    Parameters
    ----------
    seed : int
        The same seed and arguments give the same video.
    shape : tuple of int
        Height and width, in pixels.
    cells, debris : int
        About how many are in view.
    motile : float
        The fraction of cells that swim.
    drift : float
        The current's speed, in head lengths per second. It is slower near the glass.
    uneven : float
        The speed of a further current at the image's sides, which spreads from its middle.
    stage : float
        The speed at which the whole slide moves.
    clumped, faint, stuck : float
        The fractions of the dead cells that lie in clumps, of all heads that are faint, and of the motile cells that
        beat while their heads are stuck.
    look : Look
        It must have no dyes.
    """
    rng = np.random.default_rng(seed)
    look = replace(look, swimming=0, tailless=0)
    margin = _MARGIN * look.head_length
    around = np.array(shape) + 2 * margin
    cells, debris = (round(count * around.prod() / np.prod(shape)) for count in (cells, debris))
    strokes = Swimmers.random(rng, cells, motile)

    is_passive = np.concatenate([~strokes.is_motile, np.ones(debris, bool)])
    is_stuck = is_passive & (rng.random(len(is_passive)) < _STUCK_FRACTION)
    carried = np.where(is_stuck, 0, rng.uniform(0.9, 1.1, len(is_stuck)))
    backdrop = make_canvas(rng, look, shape)
    sprites = [paint_sprite(rng, look, backdrop, is_head=index < cells) for index in range(cells + debris)]
    paint_specks(backdrop, rng, look, count=3 * debris)
    starts = rng.uniform(0, around, (cells + debris, 2)) - margin
    current = drift * unit_vector(random_angle(rng))
    shade = backdrop.shade + illumination(rng, shape, unevenness=0.1)
    noise_seed = random_seed(rng)

    dead, live = np.flatnonzero(~strokes.is_motile), np.flatnonzero(strokes.is_motile)
    in_clumps = dead[: round(clumped * len(dead))]
    leaders = in_clumps[np.arange(len(in_clumps)) // _CLUMP_SIZE * _CLUMP_SIZE]
    starts[in_clumps] = starts[leaders] + rng.normal(0, _CLUMP_SD * look.head_length, (len(leaders), 2))
    carried[in_clumps] = carried[leaders]
    held = live[: round(stuck * len(live))]
    strokes.speeds[held], strokes.turns[held] = _BARELY, _MIN_TURN
    strokes.swings[held] = strokes.rolls[held] = carried[held] = 0
    for cell in np.flatnonzero(rng.random(cells) < faint):
        sprites[cell] *= _FAINT_CONTRAST
    spreading = uneven * (2 * starts - shape) / max(shape)
    return SpermVideo(
        shape=shape,
        frame_count=frames,
        frame_rate=frame_rate,
        look=look,
        camera=camera or Camera(),
        strokes=strokes,
        starts=starts,
        currents=carried[:, None] * (current + spreading) * look.head_length,
        sprites=sprites,
        backdrop=shade,
        seed=noise_seed,
        stage=stage * look.head_length * unit_vector(random_angle(rng)),
    )


def paint_sprite(rng: Rng, look: Look, slide: Canvas, is_head: bool) -> Floats:
    """Paint a head or a piece of debris alone, in the middle of a small square with a slide's optics."""
    middle = int(_SPRITE_RADIUS * look.head_length) + 1
    canvas = replace(slide, shape=(2 * middle + 1, 2 * middle + 1))
    centre = np.array([middle, middle], float)
    if is_head:
        head = make_head(rng, look, centre, direction=0, kind="normal")
        paint_head(canvas, Canvas(canvas.shape), np.zeros(canvas.shape, np.uint8), rng, look, head)
    else:
        paint_debris(canvas, rng, look, centre)
    return canvas.shade


def stamp(shade: Floats, sprite: Floats, position: Floats, direction: float) -> None:
    """Add a rotated sprite to a (height, width) shade, centred on a sub-pixel (y, x) position."""
    middle = len(sprite) // 2
    first = np.maximum(np.rint(position).astype(int) - middle, 0)
    last = np.minimum(np.rint(position).astype(int) + middle + 1, shade.shape)
    if (last <= first).any():
        return
    matrix = cv2.getRotationMatrix2D((middle, middle), -np.degrees(direction), 1)
    matrix[:, 2] += (position - first - middle)[::-1]
    height, width = last - first
    shade[first[0] : last[0], first[1] : last[1]] += cv2.warpAffine(sprite, matrix, (width, height))
