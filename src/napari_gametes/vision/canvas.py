"""A slide under the microscope: objects add log-intensity and phase, and the optics show the phase."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from napari_gametes.vision.arrays import Array
from napari_gametes.vision.geometry import ray_angles
from napari_gametes.vision.pixels import blur

Rng = np.random.Generator
Window = tuple[slice, slice]
EVERYWHERE: Window = (slice(None), slice(None))
_SUBPIXEL_BITS = 4


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sometimes(rng: Rng, chance: float, low: float, high: float) -> float:
    """A value between `low` and `high` with the given chance, else 0."""
    return float(rng.uniform(low, high)) if rng.random() < chance else 0.0


def noise(rng: Rng, shape: tuple[int, ...], grain: float) -> Array:
    """Noise of about unit variance whose features are about `grain` pixels across."""
    grain = max(grain, 1.0)
    coarse = rng.standard_normal((int(shape[0] / grain) + 4, int(shape[1] / grain) + 4), dtype=np.float32)
    return cv2.resize(coarse, None, fx=grain, fy=grain, interpolation=cv2.INTER_CUBIC)[: shape[0], : shape[1]]


def wobble(rng: Rng, count: int, amplitude: float, orders: range) -> Array:
    """A random periodic curve of `count` points, smoother at low orders."""
    order = np.array(orders)[:, None]
    weights = rng.normal(size=order.shape) * orders.start / order
    return amplitude * (weights * np.cos(order * ray_angles(count) + rng.uniform(0, 7, order.shape))).sum(0)


def bell(distance: Array, width: float) -> Array:
    return np.exp(-0.5 * np.minimum(np.square(distance / width), 50))


def inside(distance: Array, softness: float = 1.0) -> Array:
    """Coverage of a shape, from the signed distance to its edge."""
    return np.clip(0.5 - distance / softness, 0, 1)


def at_angle(radii: Array, angle: Array) -> Array:
    """Look up a periodic curve by angle."""
    return radii.astype(np.float32)[np.rint(angle * (len(radii) / (2 * np.pi))).astype(np.intp) % len(radii)]


def stroke(layer: Array, points: Array, width: float, value: float) -> None:
    """Draw a line through (y, x) points on an 8-bit layer. A line under a pixel wide is drawn fainter."""
    fixed = np.rint(points[:, ::-1] * 2**_SUBPIXEL_BITS).astype(np.int32)
    thickness = max(1, round(width - 0.7))
    cv2.polylines(layer, [fixed], False, (value * min(1.0, width / 1.4),), thickness, cv2.LINE_AA, _SUBPIXEL_BITS)


def dots(shape: tuple[int, ...], centres: Array, radii: Array, values: Array) -> Array:
    """A layer of discs with values from 0 to 1."""
    layer = np.zeros(shape, np.uint8)
    scale = 2**_SUBPIXEL_BITS
    for (y, x), radius, value in zip(
        (centres * scale).tolist(), (radii * scale).tolist(), values.tolist(), strict=True
    ):
        cv2.circle(layer, (int(x), int(y)), int(radius), (value * 255,), -1, cv2.LINE_AA, _SUBPIXEL_BITS)
    return layer.astype(np.float32) / 255


@dataclass
class Canvas:
    """`relief` turns phase slopes into shading (DIC, Hoffman); `lens` turns phase curvature into fringes (defocus)."""

    shape: tuple[int, int]
    relief: tuple[float, float] = (0.0, 0.0)
    lens: float = 0.0
    resolution: float = 0.7
    shade: Array = field(init=False)

    def __post_init__(self) -> None:
        self.shade = np.zeros(self.shape, np.float32)

    def window(self, centre: Array, reach: float) -> tuple[Window, Array, Array]:
        """The pixels near a point and their offsets from it. Never empty, even for a point off the canvas."""
        size = np.array(self.shape)
        top, left = np.clip(centre - reach, 0, size - 2).astype(int)
        bottom, right = np.clip(centre + reach + 1, (top + 2, left + 2), size).astype(int)
        dx, dy = np.meshgrid(
            np.arange(left, right, dtype=np.float32) - float(centre[1]),
            np.arange(top, bottom, dtype=np.float32) - float(centre[0]),
        )
        return (slice(top, bottom), slice(left, right)), dy, dx

    def add(self, window: Window, shade: Array, phase: Array | None = None, defocus: float = 0.0) -> None:
        shade = shade.astype(np.float32)
        if phase is not None and (self.lens or any(self.relief)):
            dy, dx = self.relief
            lens = self.lens
            kernel = np.array([[0, lens - dy / 2, 0], [lens - dx / 2, -4 * lens, lens + dx / 2], [0, lens + dy / 2, 0]])
            shade += cv2.filter2D(blur(phase.astype(np.float32), self.resolution), -1, kernel)
        self.shade[window] += blur(shade, defocus)
