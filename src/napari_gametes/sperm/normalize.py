"""Additions to the paper's head normalisation: a fit that keeps each head's proportions, and mirrored patterns."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from napari_gametes.sperm.heads import VIEW_COLUMN, VIEW_HEAD, VIEW_SHAPE, Heads
from napari_gametes.sperm.paper import ELLIPSE, HEIGHT, ORIGIN, PIXELS, WIDTH, stretch_to_ellipse
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.sperm.settings import Fit
from napari_gametes.vision.arrays import Array, Floats

_MARGIN = 1.1  # set by hand: the frame's length over the head's, in the proportional fit


def pattern_matrices(outlines: Floats, poses: Poses, fit: Fit) -> Floats:
    """Fit the 35 x 19 frame to each head.

    Parameters
    ----------
    outlines : (heads, vertices, 2) float array
        As (y, x).
    poses : Poses
    fit : {"proportional", "paper"}
        The paper stretches each head's own ellipse to fill the frame, which erases its proportions. The proportional
        fit scales both axes alike and leaves a thin margin, so that a narrow or misshapen head deviates too.

    Returns
    -------
    (heads, 2, 3) float array
        Each maps the frame's (x, y, 1) to the image's (x, y).
    """
    if fit == "paper":
        return stretch_to_ellipse(poses)
    # As (heads, 2, vertices), since NumPy finds extremes fastest along a contiguous last axis.
    upright = np.ascontiguousarray(poses.to_head(outlines).swapaxes(1, 2))
    low = upright.min(axis=2)
    high = upright.max(axis=2)
    box_centres = poses.to_image((low + high)[:, None] / 2)[:, 0]
    box_lengths = high[:, 1] - low[:, 1]
    step = _MARGIN * box_lengths / WIDTH
    return replace(poses, centres=box_centres).matrices(ORIGIN, along=step, across=step)


def sample_views(images: Sequence[Array], heads: Heads) -> Floats:
    """Return the (heads, PIXELS) values at each pattern's pixels, in an image that is aligned with its head's view."""
    steps = heads.poses.lengths / VIEW_HEAD
    to_image = heads.poses.matrices(((VIEW_SHAPE[0] - 1) / 2, VIEW_COLUMN), steps, steps)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    sampled = []
    for image, of_view, of_pattern in zip(images, to_image, heads.matrices, strict=True):
        matrix = cv2.invertAffineTransform(of_view) @ np.vstack([of_pattern, (0, 0, 1)])
        size = (WIDTH, HEIGHT)
        sampled.append(cv2.warpAffine(image, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE))
    return np.array(sampled, np.float32)[:, ELLIPSE]


def patterns_to_images(patterns: Floats, outside: float = np.nan) -> Floats:
    """Convert (..., PIXELS) patterns to (..., 19, 35) float32 images, with the value `outside` beyond the ellipse."""
    images = np.full((*patterns.shape[:-1], HEIGHT, WIDTH), outside, np.float32)
    images[..., ELLIPSE] = patterns
    return images


_MIRRORED_PIXELS = np.flipud(patterns_to_images(np.arange(float(PIXELS))))[ELLIPSE].astype(np.intp)


def mirror_patterns(patterns: Floats) -> Floats:
    """Mirror (..., PIXELS) patterns about the long axis, as if each head lay on its other face."""
    return patterns[..., _MIRRORED_PIXELS]


def stack_with_mirrored(patterns: Floats) -> Floats:
    """Stack (heads, PIXELS) patterns and their mirror images as (2, heads, PIXELS). A head may lie on either face."""
    return np.stack([patterns, mirror_patterns(patterns)])
