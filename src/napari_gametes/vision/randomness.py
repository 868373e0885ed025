"""Random numbers, textures and curves for the simulators.

A seed identifies one image, and the bundled networks were trained on those images. The order of the draws is therefore
part of a simulator's result: adding, removing or moving one changes everything after it.
"""

from collections.abc import Mapping
from typing import TypeVar

import cv2
import numpy as np

from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import ray_angles

Rng = np.random.Generator
Option = TypeVar("Option")

_MAX_ANGLE = 7  # radians; 2 pi rounded up, so angles under 0.72 come twice as often as the others
_CUBIC_SUPPORT = 4  # samples that cubic interpolation reads along an axis


def independent_rngs(seeds: list[int], count: int) -> list[Rng]:
    """Return `count` independent generators from the same seeds, so that draws from one never affect another."""
    return [np.random.default_rng([*seeds, index]) for index in range(count)]


def random_seed(rng: Rng) -> int:
    """Draw a seed for another generator."""
    return int(rng.integers(2**31))


def log_uniform(rng: Rng, low: float, high: float) -> float:
    """Draw a value between `low` and `high` whose logarithm is uniformly distributed."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def log_normal(rng: Rng, spread: float) -> float:
    """Draw a factor around 1, whose logarithm has the standard deviation `spread`."""
    return np.exp(rng.normal(0, spread))


def uniform_or_zero(rng: Rng, *, chance: float, low: float, high: float) -> float:
    """Draw a uniform value between `low` and `high` with probability `chance`, and otherwise return 0."""
    if rng.random() < chance:
        return float(rng.uniform(low, high))
    return 0.0


def pick(rng: Rng, probabilities: Mapping[Option, float]) -> Option:
    """Draw one key of `probabilities`, whose values add up to 1."""
    options = list(probabilities)
    return options[rng.choice(len(options), p=list(probabilities.values()))]


def random_angle(rng: Rng) -> float:
    """Draw an angle in radians. Every direction occurs, though not quite equally often."""
    return rng.uniform(0, _MAX_ANGLE)


def noise(rng: Rng, shape: tuple[int, ...], grain: float) -> Floats:
    """Draw a smooth (height, width) float32 texture with mean 0, variance about 1, and features of `grain` pixels."""
    height, width = shape
    grain = max(grain, 1.0)
    coarse_shape = (int(height / grain) + _CUBIC_SUPPORT, int(width / grain) + _CUBIC_SUPPORT)
    coarse = rng.standard_normal(coarse_shape, dtype=np.float32)
    enlarged = cv2.resize(coarse, None, fx=grain, fy=grain, interpolation=cv2.INTER_CUBIC)
    return np.asarray(enlarged[:height, :width], np.float32)


def random_harmonics(rng: Rng, count: int, amplitude: float, orders: range) -> Floats:
    """Draw a periodic curve at (count,) even angles, as a sum of harmonics that weaken with their order.

    `orders` are the harmonics' cycles per turn, and `amplitude` is the standard deviation of the first one's height.
    """
    order = np.array(orders)[:, None]
    heights = rng.normal(size=order.shape) * orders.start / order
    phases = rng.uniform(0, _MAX_ANGLE, order.shape)
    waves = heights * np.cos(order * ray_angles(count) + phases)
    return amplitude * waves.sum(axis=0)
