"""Head measures as CASA systems define them."""

import numpy as np

from napari_gametes.sperm.heads import VIEW_COLUMN, VIEW_HEAD, VIEW_SHAPE, Heads
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.geometry import area_and_centre, following, perimeter, unit

SIZES = ("area_px", "length_px", "width_px", "perimeter_px")
SIZES_UM = ("area_um2", "length_um", "width_um", "perimeter_um")
RATIOS = ("ellipticity", "elongation", "rugosity", "regularity", "acrosome_share")
MEASURES = SIZES_UM + SIZES + RATIOS
_LEAST_STEP = 3.0  # grey levels of a view, whose SD is 26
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


def acrosome_share(heads: Heads) -> Array:
    """The share of each head's area ahead of the sharpest step along its axis. NaN where no step stands out."""
    reach, middle = round(VIEW_HEAD * 0.36), VIEW_SHAPE[0] // 2  # the blurred ends of the head would pass for steps
    profile = heads.views[:, middle - 3 : middle + 3, VIEW_COLUMN - reach : VIEW_COLUMN + reach + 1].mean(1)
    profile -= profile.mean(1, keepdims=True)
    behind = np.arange(1, profile.shape[1])
    explained = np.square(profile.cumsum(1)[:, :-1]) * (1 / behind + 1 / behind[::-1])
    step = explained.max(1)
    clear = (step > 0.55 * np.square(profile).sum(1)) & (step > profile.shape[1] * _LEAST_STEP**2)
    boundary = (explained.argmax(1) + 0.5 - reach) * heads.poses.lengths / VIEW_HEAD
    local = heads.poses.to_head(heads.outlines)
    across, along = local[..., 0] + following(local[..., 0]), local[..., 1]
    whole, ahead = ((across * (following(cut) - cut)).sum(1) for cut in (along, np.maximum(along, boundary[:, None])))
    return np.where(clear, ahead / whole, np.nan)
