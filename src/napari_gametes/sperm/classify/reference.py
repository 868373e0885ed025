"""A template made from a sample's own heads, which is used when there is no model."""

import numpy as np

from napari_gametes.sperm.normalize import mirror_patterns, patterns_to_images
from napari_gametes.sperm.paper import ELLIPSE, ELLIPSE_RADII, HEIGHT, SD_FLOOR, WIDTH, Template
from napari_gametes.vision.arrays import Floats

_IQR_IN_SDS = 1.349  # the interquartile range of a normal distribution

# Set by hand. benchmarks/sample_reference.py measures their effect on simulated boar heads.
MIN_HEADS = 20
_OUTLIER = 1.45  # times the median deviation
_TYPICAL_FRACTION = 0.7  # the SD is widened until this fraction of the heads is under `_TYPICAL_DEVIATION`
_TYPICAL_DEVIATION = 2.0  # heads vary with heavier tails than noise does, hence the margin up to 4.25
_RIM = (0.75, 0.9)  # radii of the ellipse, between which the head fades into the background
_RIM_WIDENING = 3  # of the SD there: a droplet or a neighbour says nothing about the head

_RIM_SD_FACTOR = np.interp(ELLIPSE_RADII[ELLIPSE], _RIM, (1, _RIM_WIDENING)).astype(np.float32)


def _gaussian_matrix(side: int) -> Floats:
    """Return the (side, side) matrix that blurs along one axis with an SD of one pixel."""
    distances = np.subtract.outer(np.arange(side), np.arange(side))
    # Without the limit, far pixels get denormal weights, which are slow to multiply.
    return np.exp(-np.minimum(np.square(distances) / 2, 25)).astype(np.float32)


_BLUR_ROWS = _gaussian_matrix(HEIGHT)
_BLUR_COLUMNS = _gaussian_matrix(WIDTH)
_BLUR_WEIGHTS = (_BLUR_ROWS @ ELLIPSE @ _BLUR_COLUMNS)[ELLIPSE]  # less at the rim, where there are fewer neighbours


def sample_reference(patterns: Floats) -> Template:
    """Fit a template of a sample's typical heads to at least `MIN_HEADS` (heads, PIXELS) patterns.

    A few heads give a noisy SD at each pixel, and the largest of 521 ratios to it would be large by chance. So the
    variance is pooled with that of the neighbouring pixels, and the SD is scaled to the spread of the heads' own
    deviations. The template is the same for both faces of a head.
    """
    # The quartiles give a first template that outliers cannot spoil. Sorting is quicker than np.quantile.
    ordered = np.sort(np.concatenate([patterns, mirror_patterns(patterns)]), axis=0)
    lower = ordered[len(ordered) // 4]
    median = ordered[len(ordered) // 2]
    upper = ordered[3 * len(ordered) // 4]
    rough = Template(median, _pooled_sd(np.square((upper - lower) / _IQR_IN_SDS)))
    rough_deviations = rough.deviations(patterns)
    kept = patterns[rough_deviations <= _OUTLIER * np.median(rough_deviations)]

    mean = _symmetrize(kept.mean(axis=0))
    variance = _symmetrize(np.square(kept - mean).mean(axis=0))
    sd = _pooled_sd(variance) * _RIM_SD_FACTOR

    typical_deviation = np.sort(Template(mean, sd).deviations(patterns))[int(_TYPICAL_FRACTION * len(patterns))]
    widening = max(1.0, typical_deviation / _TYPICAL_DEVIATION)
    return Template(mean, sd * np.float32(widening))


def _symmetrize(values: Floats) -> Floats:
    """Average (PIXELS,) values with their mirror image."""
    return (values + mirror_patterns(values)) / 2


def _pooled_sd(variance: Floats) -> Floats:
    """Return each pixel's SD, from the larger of its own variance and that of its neighbours."""
    pooled = np.maximum(variance, _blur_pattern(variance))
    return np.maximum(np.sqrt(pooled), np.float32(SD_FLOOR))


def _blur_pattern(values: Floats) -> Floats:
    """Blur (PIXELS,) values by one pixel, within the ellipse."""
    image = patterns_to_images(values, outside=0)
    return (_BLUR_ROWS @ image @ _BLUR_COLUMNS)[ELLIPSE] / _BLUR_WEIGHTS
