"""The paths of simulated sperm, as functions of time, so that any frame rate samples the same motion.

The ranges were set by eye. Lengths are in head lengths, and times in seconds.
"""

from dataclasses import dataclass

import numpy as np

from napari_gametes.vision.arrays import Booleans, Floats
from napari_gametes.vision.geometry import unit
from napari_gametes.vision.randomness import Rng

_WEAK_SHARE = 0.25  # of the motile cells: they beat, but hardly get anywhere
_LEAST_TURN = 0.01  # radians a second; the formula of a circle needs some


@dataclass(frozen=True)
class Strokes:
    """How each cell swims: around a wide or a tight circle, with its head swinging to both sides.

    Attributes
    ----------
    speeds, turns : (cells,) float array
        Along the circle, in head lengths and in radians a second. A dead cell's speed is 0.
    headings : (cells,) float array
        At the start, in radians.
    swings : (cells,) float array
        How far the head goes to each side.
    beats, phases : (cells,) float array
        The swing's frequency in Hz, and its angle at the start.
    rolls : (cells,) float array
        The size of a swing forwards and back at another frequency, which makes the path irregular.
    """

    speeds: Floats
    turns: Floats
    headings: Floats
    swings: Floats
    beats: Floats
    phases: Floats
    rolls: Floats

    @classmethod
    def random(cls, rng: Rng, count: int, motile: float) -> "Strokes":
        """Draw so many cells, of which a share is motile."""
        is_motile = rng.permutation(count) < round(motile * count)
        is_weak = rng.random(count) < _WEAK_SHARE
        speeds = np.where(is_weak, rng.uniform(0.2, 1.5, count), rng.uniform(4, 13, count))
        turns = np.where(is_weak, rng.normal(0, 3, count), rng.normal(0, 0.7, count))
        swings = rng.uniform(0.2, 0.5, count)
        return cls(
            speeds=speeds * is_motile,
            turns=np.copysign(np.maximum(np.abs(turns), _LEAST_TURN), turns),
            headings=rng.uniform(0, 2 * np.pi, count),
            swings=swings * is_motile,
            beats=np.where(is_weak, rng.uniform(3, 8, count), rng.uniform(6, 13, count)),
            phases=rng.uniform(0, 2 * np.pi, count),
            rolls=swings * is_motile * rng.uniform(0, 0.4, count),
        )

    @property
    def is_motile(self) -> Booleans:
        """(cells,) bool array."""
        return self.speeds > 0

    def headings_at(self, time_s: float) -> Floats:
        """Give the (cells,) directions of travel."""
        return self.headings + self.turns * time_s * self.is_motile

    def phases_at(self, time_s: float) -> Floats:
        """Give the (cells,) angles of the beat."""
        return self.phases + 2 * np.pi * self.beats * time_s * self.is_motile

    def offsets_at(self, time_s: float) -> Floats:
        """Give the (cells, 2) way that each head has come, as (y, x)."""
        headings = self.headings_at(time_s)
        phases = self.phases_at(time_s)
        sideways = unit(headings + np.pi / 2)
        around = (self.speeds / self.turns)[:, None] * (unit(self.headings + np.pi / 2) - sideways)
        swing = (self.swings * np.sin(phases))[:, None] * sideways
        roll = (self.rolls * np.sin(np.sqrt(2) * phases))[:, None] * unit(headings)
        return around + swing + roll
