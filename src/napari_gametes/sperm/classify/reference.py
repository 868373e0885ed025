"""A template made from a sample's own heads, for when there is no model."""

from functools import cache

import numpy as np

from napari_gametes.sperm.classify.deviation import SD_FLOOR, Template
from napari_gametes.sperm.normalize import ELLIPSE, MIRRORED, REACH
from napari_gametes.vision.arrays import Array

MIN_HEADS = 20
# Seven heads in ten are put under this deviation. Heads vary with heavier tails than noise does, hence the room
# up to 4.25.
_TYPICAL_SHARE, _TYPICAL_DEVIATION = 0.7, 2.0
# The rim of the ellipse shows the slide, where a droplet or a neighbour says nothing about the head.
_RIM_SLACK = np.interp(REACH[ELLIPSE], (0.75, 0.9), (1, 3)).astype(np.float32)


@cache
def _neighbourhood() -> Array:
    pixels = np.argwhere(ELLIPSE)
    weights = np.exp(-np.minimum(np.square(pixels[:, None] - pixels).sum(-1) / 2.0, 50))
    return (weights / weights.sum(0)).astype(np.float32)


def sample_reference(patterns: Array) -> Template:
    """The template of the sample's typical heads, with its SD scaled to the spread of their deviations.

    A few heads give a noisy SD at each pixel, and the largest of 523 ratios to it would be large by chance.
    So the variance is pooled with the neighbouring pixels' and the scale is set from the heads themselves.
    """
    ordered = np.sort(np.concatenate([patterns, patterns[:, MIRRORED]]), axis=0)
    low, median, high = (ordered[int(share * len(ordered))] for share in (0.25, 0.5, 0.75))
    template = Template(median, _pooled_sd(np.square((high - low) / 1.349)))
    deviations = template.deviations(patterns)
    kept = patterns[deviations <= 1.45 * np.median(deviations)]
    mean = kept.mean(0)
    mean = (mean + mean[MIRRORED]) / 2
    variance = np.square(kept - mean).mean(0)
    template = Template(mean, _pooled_sd((variance + variance[MIRRORED]) / 2) * _RIM_SLACK)
    typical = np.sort(template.deviations(patterns))[int(_TYPICAL_SHARE * len(patterns))]
    return Template(mean, template.sd * np.float32(max(1.0, typical / _TYPICAL_DEVIATION)))


def _pooled_sd(variance: Array) -> Array:
    return np.maximum(np.sqrt(np.maximum(variance, variance @ _neighbourhood())), np.float32(SD_FLOOR))
