"""Head measures as CASA systems define them."""

import numpy as np

from napari_gametes.geometry import area_and_centre, perimeter, unit
from napari_gametes.imaging import Array
from napari_gametes.sperm.normalize import ELLIPSE, HEIGHT, WIDTH, as_images

SIZES = ("area_px", "length_px", "width_px", "perimeter_px")
SIZES_UM = ("area_um2", "length_um", "width_um", "perimeter_um")
RATIOS = ("ellipticity", "elongation", "rugosity", "regularity", "acrosome_share")
MEASURES = SIZES_UM + SIZES + RATIOS
_CALIPERS = unit(np.linspace(0, np.pi, 60, endpoint=False)).astype(np.float32)


def measure(outlines: Array, pixel_size: Array | float | None) -> dict[str, Array]:
    """Length and width are the largest and smallest Feret diameters."""
    shadows = _CALIPERS @ outlines.astype(np.float32).transpose(1, 2, 0)
    feret = np.ptp(shadows, axis=0).astype(np.float64)
    precise = outlines.astype(np.float64)
    area, length, width, edge = area_and_centre(precise)[0], feret.max(0), feret.min(0), perimeter(precise)
    scale = np.nan if pixel_size is None else pixel_size
    return {
        **dict(zip(SIZES_UM, (area * scale**2, length * scale, width * scale, edge * scale), strict=True)),
        **dict(zip(SIZES, (area, length, width, edge), strict=True)),
        "ellipticity": length / width,
        "elongation": (length - width) / (length + width),
        "rugosity": 4 * np.pi * area / edge**2,
        "regularity": np.pi * length * width / (4 * area),
    }


def acrosome_share(patterns: Array) -> Array:
    """The share of the head's ellipse ahead of the sharpest step along its axis. NaN where no step stands out."""
    ends = 4  # the blurred ends of the head would pass for steps
    middle = as_images(patterns)[:, HEIGHT // 2 - 3 : HEIGHT // 2 + 4, ends:-ends].mean(1)
    middle -= middle.mean(1, keepdims=True)
    behind = np.arange(1, middle.shape[1])
    explained = np.square(middle.cumsum(1)[:, :-1]) * (1 / behind + 1 / behind[::-1])
    ahead = 1 - ELLIPSE.sum(0).cumsum()[ends : WIDTH - ends - 1] / ELLIPSE.sum()
    step = explained.max(1)
    clear = (step > 0.55 * np.square(middle).sum(1)) & (step > middle.shape[1] * 1.5**2)
    return np.where(clear, ahead[explained.argmax(1)], np.nan)
