"""From light to an 8-bit picture: uneven illumination, blur, noise, sharpening and JPEG.

The ranges were set by eye.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_gametes.vision.arrays import Bytes, Floats
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.randomness import Rng, log_uniform, noise, sometimes

_NOISE_GAIN = 1.6  # from `Camera.noise` to the standard deviation of the noise
_COLOUR_GRAIN = 3  # pixels; cameras keep colour more coarsely than brightness


@dataclass(frozen=True)
class Camera:
    """A camera and its software.

    Attributes
    ----------
    exposure : float
        The bare slide's brightness, as a share of white.
    softness : float
        The blur, in pixels.
    noise : float
        The strength of the noise, as a share of the bare slide's brightness.
    noise_grain : float
        The size of its specks, in pixels.
    sharpening, sharpening_width : float
        The gain of an unsharp mask, and its blur in pixels.
    gamma : float
        The power to which the light is raised.
    jpeg_quality : int
        From 1 to 100, or 0 for no compression.
    colour_noise : float
        The strength of blotches of false colour, as analogue video has them.
    """

    exposure: float = 0.55
    softness: float = 0.6
    noise: float = 0.006
    noise_grain: float = 1.0
    sharpening: float = 0.0
    sharpening_width: float = 1.5
    gamma: float = 1.0
    jpeg_quality: int = 0
    colour_noise: float = 0.0

    @classmethod
    def random(cls, rng: Rng) -> "Camera":
        """Draw any camera, good or poor."""
        return cls(
            exposure=rng.uniform(0.2, 0.92),
            softness=log_uniform(rng, 0.35, 1.2),
            noise=log_uniform(rng, 0.001, 0.022),
            noise_grain=1 + sometimes(rng, chance=0.5, low=0, high=1.5),
            sharpening=sometimes(rng, chance=0.35, low=0.3, high=1.8),
            sharpening_width=rng.uniform(0.8, 2.5),
            gamma=log_uniform(rng, 0.75, 1.35),
            jpeg_quality=int(sometimes(rng, chance=0.5, low=40, high=96)),
        )

    def capture(self, light: Floats, rng: Rng) -> Bytes:
        """Take a picture.

        Parameters
        ----------
        light : (height, width) or (height, width, 3) float array
            In which the bare slide is 1.
        rng : numpy.random.Generator
            Draws the noise.

        Returns
        -------
        uint8 array of the same shape
        """
        image = blur(light.astype(np.float32), self.softness) ** self.gamma
        specks = self.noise * _NOISE_GAIN * noise(rng, image.shape[:2], self.noise_grain)
        if image.ndim == 3:
            blotches = np.dstack([noise(rng, image.shape[:2], _COLOUR_GRAIN) for _ in range(image.shape[2])])
            specks = specks[..., None] + self.colour_noise * blotches
        image = self.exposure * (image + specks)
        if self.sharpening:
            image += self.sharpening * (image - blur(image, self.sharpening_width))
        picture = np.clip(image * 255 + 0.5, 0, 255).astype(np.uint8)
        if self.jpeg_quality:
            _, encoded = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, self.jpeg_quality])
            picture = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED))
        return picture


def illumination(rng: Rng, shape: tuple[int, int], unevenness: float) -> Floats:
    """Draw uneven light: a gradient and a vignette.

    Parameters
    ----------
    rng : numpy.random.Generator
    shape : tuple of int
        Height and width.
    unevenness : float
        The most shade that either adds between the picture's middle and the middle of a side.

    Returns
    -------
    (height, width) float32 array
        The logarithm of the light.
    """
    y = np.linspace(-1, 1, shape[0], dtype=np.float32)[:, None]
    x = np.linspace(-1, 1, shape[1], dtype=np.float32)
    slope_down = rng.uniform(-1, 1)
    slope_across = rng.uniform(-1, 1)
    vignette = rng.uniform(0, 1)
    return unevenness * (slope_down * y + slope_across * x - vignette * (y * y + x * x))
