"""The paper's normalised head: the pixels of a 35 x 19 ellipse, with mean 100 and SD 8, cap left and acrosome right."""

from dataclasses import replace

import numpy as np

from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.sperm.settings import Fit
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.pixels import standardize
from napari_gametes.vision.pyramid import Pyramid

WIDTH, HEIGHT = 35, 19
MEAN, SD = 100.0, 8.0
_MARGIN = 1.1
ORIGIN = (HEIGHT // 2, WIDTH // 2)
_ROWS, _COLUMNS = np.mgrid[:HEIGHT, :WIDTH]
REACH = np.hypot((_COLUMNS - ORIGIN[1]) / (WIDTH / 2), (_ROWS - ORIGIN[0]) / (HEIGHT / 2))
ELLIPSE = REACH <= 1
PIXELS = int(ELLIPSE.sum())
_INDEX = np.cumsum(ELLIPSE).reshape(ELLIPSE.shape) - 1
MIRRORED = _INDEX[::-1][ELLIPSE]


def pattern_matrices(outlines: Array, poses: Poses, fit: Fit) -> Array:
    """The paper stretches each head's own ellipse to 35 x 19, which erases its proportions. The proportional fit scales
    both axes alike and leaves a thin margin, so that a narrow or misshapen head deviates too."""
    if fit == "paper":
        return poses.matrices(ORIGIN, poses.lengths / WIDTH, poses.widths / HEIGHT)
    local = np.ascontiguousarray(poses.to_head(outlines).swapaxes(1, 2))
    low, high = local.min(2), local.max(2)
    step = _MARGIN * (high - low)[:, 1] / WIDTH
    return replace(poses, centres=poses.to_image((low + high)[:, None] / 2)[:, 0]).matrices(ORIGIN, step, step)


def normalized(pyramid: Pyramid, matrices: Array) -> Array:
    """One row a head: its pattern, as the ellipse's pixels in reading order."""
    return MEAN + SD * standardize(pyramid.warp(matrices, ELLIPSE.shape)[:, ELLIPSE], each=True)


def as_images(patterns: Array, outside: float = np.nan) -> Array:
    images = np.full((*patterns.shape[:-1], HEIGHT, WIDTH), outside, np.float32)
    images[..., ELLIPSE] = patterns
    return images
