"""The random numbers, textures and curves that the simulators draw.

A seed stands for one picture, and the bundled networks learned from those pictures. So the order of the draws is
part of a simulator's result: one draw more, less or earlier changes all that follows it.
"""

from collections.abc import Mapping
from typing import TypeVar

import cv2
import numpy as np

from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import ray_angles

Rng = np.random.Generator
Option = TypeVar("Option")

_OVER_A_TURN = 7  # radians; 2 pi rounded up, so angles under 0.72 come twice as often as the others
_CUBIC_SUPPORT = 4  # samples that cubic interpolation reads along an axis


def streams(seeds: list[int], count: int) -> list[Rng]:
    """Start `count` independent generators from the same seeds, so that draws from one never shift another."""
    return [np.random.default_rng([*seeds, index]) for index in range(count)]


def any_seed(rng: Rng) -> int:
    """Draw a seed for another generator."""
    return int(rng.integers(2**31))


def log_uniform(rng: Rng, low: float, high: float) -> float:
    """Draw a value between `low` and `high`, with every factor of two as likely as any other."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def log_normal(rng: Rng, spread: float) -> float:
    """Draw a factor around 1, whose logarithm has the standard deviation `spread`."""
    return np.exp(rng.normal(0, spread))


def sometimes(rng: Rng, *, chance: float, low: float, high: float) -> float:
    """Draw a value between `low` and `high` with the given chance, and otherwise give 0."""
    if rng.random() < chance:
        return float(rng.uniform(low, high))
    return 0.0


def pick(rng: Rng, shares: Mapping[Option, float]) -> Option:
    """Draw one of the keys of `shares`, whose values are their chances and add up to 1."""
    options = list(shares)
    return options[rng.choice(len(options), p=list(shares.values()))]


def any_angle(rng: Rng) -> float:
    """Draw an angle in radians. Every direction occurs, though not quite equally often."""
    return rng.uniform(0, _OVER_A_TURN)


def noise(rng: Rng, shape: tuple[int, ...], grain: float) -> Floats:
    """Draw a smooth random texture.

    Parameters
    ----------
    rng : numpy.random.Generator
    shape : tuple of int
        Height and width.
    grain : float
        The size of its features, in pixels.

    Returns
    -------
    (height, width) float32 array
        With mean 0 and a variance of about 1.
    """
    height, width = shape
    grain = max(grain, 1.0)
    coarse_shape = (int(height / grain) + _CUBIC_SUPPORT, int(width / grain) + _CUBIC_SUPPORT)
    coarse = rng.standard_normal(coarse_shape, dtype=np.float32)
    enlarged = cv2.resize(coarse, None, fx=grain, fy=grain, interpolation=cv2.INTER_CUBIC)
    return np.asarray(enlarged[:height, :width], np.float32)


def wobble(rng: Rng, count: int, amplitude: float, orders: range) -> Floats:
    """Draw a periodic curve, as a sum of waves that are the weaker the shorter they are.

    Parameters
    ----------
    rng : numpy.random.Generator
    count : int
        How many points to give, at even angles.
    amplitude : float
        The standard deviation of the longest wave's height.
    orders : range
        For each wave, how often it goes up and down in one turn.

    Returns
    -------
    (count,) float array
    """
    order = np.array(orders)[:, None]
    heights = rng.normal(size=order.shape) * orders.start / order
    phases = rng.uniform(0, _OVER_A_TURN, order.shape)
    waves = heights * np.cos(order * ray_angles(count) + phases)
    return amplitude * waves.sum(axis=0)
