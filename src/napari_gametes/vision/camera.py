"""From light to an 8-bit picture: uneven illumination, blur, noise, sharpening and JPEG."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_gametes.vision.arrays import Array
from napari_gametes.vision.canvas import Rng, log_uniform, noise, sometimes
from napari_gametes.vision.pixels import blur


@dataclass(frozen=True)
class Camera:
    exposure: float = 0.55
    softness: float = 0.6
    noise: float = 0.006
    noise_grain: float = 1.0
    sharpening: float = 0.0
    sharpening_width: float = 1.5
    gamma: float = 1.0
    jpeg_quality: int = 0

    @classmethod
    def random(cls, rng: Rng) -> "Camera":
        return cls(
            exposure=rng.uniform(0.2, 0.92),
            softness=log_uniform(rng, 0.35, 1.2),
            noise=log_uniform(rng, 0.001, 0.022),
            noise_grain=1 + sometimes(rng, 0.5, 0, 1.5),
            sharpening=sometimes(rng, 0.35, 0.3, 1.8),
            sharpening_width=rng.uniform(0.8, 2.5),
            gamma=log_uniform(rng, 0.75, 1.35),
            jpeg_quality=int(sometimes(rng, 0.5, 40, 96)),
        )

    def capture(self, light: Array, rng: Rng) -> Array:
        """Photograph `light`, in which the bare slide is 1."""
        image = blur(light.astype(np.float32), self.softness) ** self.gamma
        image = self.exposure * (image + self.noise * 1.6 * noise(rng, image.shape, self.noise_grain))
        if self.sharpening:
            image += self.sharpening * (image - blur(image, self.sharpening_width))
        picture = np.clip(image * 255 + 0.5, 0, 255).astype(np.uint8)
        if self.jpeg_quality:
            encoded = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, self.jpeg_quality])[1]
            picture = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))
        return picture


def illumination(rng: Rng, shape: tuple[int, int], unevenness: float) -> Array:
    """A gradient and a vignette, as log-intensity."""
    y = np.linspace(-1, 1, shape[0], dtype=np.float32)[:, None]
    x = np.linspace(-1, 1, shape[1], dtype=np.float32)
    down, across, vignette = rng.uniform(-1, 1), rng.uniform(-1, 1), rng.uniform(0, 1)
    return unevenness * (down * y + across * x - vignette * (y * y + x * x))
