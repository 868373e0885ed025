"""A simulated camera, which turns light into an 8-bit image with uneven illumination, blur, noise and JPEG artefacts.

The parameter ranges were set by eye.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_gametes.vision.arrays import Bytes, Floats
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.randomness import Rng, log_uniform, noise, uniform_or_zero

_NOISE_GAIN = 1.6  # converts `Camera.noise` to a standard deviation
_COLOUR_GRAIN = 3  # pixels; cameras store colour at a lower resolution than brightness


@dataclass(frozen=True)
class Camera:
    """The parameters of a simulated camera and its software.

    Attributes
    ----------
    exposure : float
        The background brightness, as a fraction of white.
    blur_sigma : float
        The sigma of the blur, in pixels.
    noise : float
        The noise strength, as a fraction of the background brightness.
    noise_grain : float
        The size of the noise's grain, in pixels.
    sharpening, sharpening_width : float
        The gain of an unsharp mask, and its sigma in pixels.
    gamma : float
        The exponent that is applied to the light.
    jpeg_quality : int
        From 1 to 100, or 0 for no compression.
    colour_noise : float
        The strength of the false-colour blotches that analogue video has.
    """

    exposure: float = 0.55
    blur_sigma: float = 0.6
    noise: float = 0.006
    noise_grain: float = 1.0
    sharpening: float = 0.0
    sharpening_width: float = 1.5
    gamma: float = 1.0
    jpeg_quality: int = 0
    colour_noise: float = 0.0

    @classmethod
    def random(cls, rng: Rng) -> "Camera":
        """Return a random camera, of any quality."""
        return cls(
            exposure=rng.uniform(0.2, 0.92),
            blur_sigma=log_uniform(rng, 0.35, 1.2),
            noise=log_uniform(rng, 0.001, 0.022),
            noise_grain=1 + uniform_or_zero(rng, chance=0.5, low=0, high=1.5),
            sharpening=uniform_or_zero(rng, chance=0.35, low=0.3, high=1.8),
            sharpening_width=rng.uniform(0.8, 2.5),
            gamma=log_uniform(rng, 0.75, 1.35),
            jpeg_quality=int(uniform_or_zero(rng, chance=0.5, low=40, high=96)),
        )

    def capture(self, light: Floats, rng: Rng) -> Bytes:
        """Convert (height, width[, 3]) light, in which the background is 1, to a uint8 image of the same shape."""
        image = blur(light.astype(np.float32), self.blur_sigma) ** self.gamma
        pixel_noise = self.noise * _NOISE_GAIN * noise(rng, image.shape[:2], self.noise_grain)
        if image.ndim == 3:
            colour_noise = np.dstack([noise(rng, image.shape[:2], _COLOUR_GRAIN) for _ in range(image.shape[2])])
            pixel_noise = pixel_noise[..., None] + self.colour_noise * colour_noise
        image = self.exposure * (image + pixel_noise)
        if self.sharpening:
            image += self.sharpening * (image - blur(image, self.sharpening_width))
        captured = np.clip(image * 255 + 0.5, 0, 255).astype(np.uint8)
        if self.jpeg_quality:
            _, encoded = cv2.imencode(".jpg", captured, [cv2.IMWRITE_JPEG_QUALITY, self.jpeg_quality])
            captured = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED))
        return captured


def illumination(rng: Rng, shape: tuple[int, int], unevenness: float) -> Floats:
    """Return the logarithm of a random gradient and vignette, as a (height, width) float32 array.

    `unevenness` is the most that either of them changes between the image's centre and the middle of a side.
    """
    y = np.linspace(-1, 1, shape[0], dtype=np.float32)[:, None]
    x = np.linspace(-1, 1, shape[1], dtype=np.float32)
    slope_down = rng.uniform(-1, 1)
    slope_across = rng.uniform(-1, 1)
    vignette = rng.uniform(0, 1)
    return unevenness * (slope_down * y + slope_across * x - vignette * (y * y + x * x))
