"""What the learned classifier sees of a head: shape, width profile, normalised intensity and HOG.

Stored models depend on every feature here, and on their order.
"""

from dataclasses import replace

import cv2
import numpy as np

from napari_gametes.learning.hog import Hog
from napari_gametes.sperm.heads import VIEW_COLUMN, VIEW_SHAPE, Heads
from napari_gametes.sperm.measure.morphometry import ellipticity, regularity, rugosity
from napari_gametes.sperm.normalize import mirror
from napari_gametes.vision.arrays import Floats

GROUPS = ("shape", "profile", "pattern", "hog", "picture", "edges")

# All set by hand.
HOG = Hog(window=40, block=16, cell=8, step=6, bins=9, centre_weight=1.0)  # its window is as high as a view
_HEAD_WINDOW = slice(20, 60)  # the columns of a view that hold the head
_NECK_WINDOW = slice(0, 40)  # those that hold the midpiece and the cap
_NECK_WEIGHT = 0.5
_COARSE_SIZE = (20, 16)  # the width and height of a reduced view
_STATIONS = np.linspace(-0.46, 0.46, 14)  # head lengths from the middle, at which the width is taken
_TURN_SD = 5.0  # degrees, of a displaced view
_ZOOM_SD = 0.04
_SHIFT_SD = 0.7  # pixels


def sizes_of(heads: Heads) -> Floats:
    """Give the side of the square with each head's area, in pixels, as a (heads,) float array."""
    return np.sqrt(heads.areas)


def mirrored(heads: Heads) -> Heads:
    """Make the same heads, lying on their other face."""
    return replace(
        heads,
        outlines=heads.outlines * np.array([-1, 1], np.float32),
        directions=-heads.directions,
        patterns=mirror(heads.patterns),
        views=heads.views[:, ::-1],
    )


def displaced(heads: Heads, rng: np.random.Generator) -> Heads:
    """Make the same heads, as if each view had been aligned a little differently."""
    height, width = VIEW_SHAPE
    centre = (VIEW_COLUMN, (height - 1) / 2)
    views = []
    for view in heads.views:
        matrix = cv2.getRotationMatrix2D(centre, angle=rng.normal(0, _TURN_SD), scale=rng.normal(1, _ZOOM_SD))
        matrix[:, 2] = matrix[:, 2] + rng.normal(0, _SHIFT_SD, size=2)
        views.append(
            cv2.warpAffine(view, matrix, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        )
    return replace(heads, views=np.array(views))


def describe(heads: Heads, relative_sizes: Floats, hog: Hog) -> dict[str, Floats]:
    """Compute the features of some heads.

    Parameters
    ----------
    heads : Heads
    relative_sizes : (heads,) float array
        1 for a head of the usual size.
    hog : Hog
        The model's own.

    Returns
    -------
    dict of str to (heads, features) float array
        For each of the `GROUPS`.
    """
    upper, lower = _sides(heads)
    widths = upper - lower
    midline = (upper + lower) / 2
    log_size = np.log(relative_sizes)
    log_ellipticity = np.log(ellipticity(heads))
    log_length = log_size + log_ellipticity / 2
    log_width = log_size - log_ellipticity / 2
    bend = np.abs(midline).mean(axis=1)
    roughness = np.abs(np.diff(widths, n=2)).mean(axis=1)
    shape = [
        log_size,
        log_length,
        log_width,
        log_ellipticity,
        rugosity(heads),
        regularity(heads),
        bend,
        roughness,
        heads.trait("contrast"),
        np.log(heads.trait("blur")),
        heads.trait("head"),
        heads.trait("tail"),
    ]
    views = heads.views.astype(np.float32)
    slope_y, slope_x = np.gradient(views, axis=(1, 2))
    head_hog = hog(heads.views[:, :, _HEAD_WINDOW])
    neck_hog = hog(heads.views[:, :, _NECK_WINDOW])
    return {
        "shape": np.column_stack(shape),
        "profile": np.hstack([widths, widths / widths.max(axis=1, keepdims=True)]),
        "pattern": heads.patterns,
        "hog": np.hstack([head_hog, _NECK_WEIGHT * neck_hog]),
        "picture": _coarse(views),
        "edges": np.sqrt(_coarse(np.hypot(slope_y, slope_x))),
    }


def _coarse(views: Floats) -> Floats:
    """Reduce each view, and lay it out as one row."""
    return np.array([cv2.resize(view, _COARSE_SIZE, interpolation=cv2.INTER_AREA).ravel() for view in views])


def _sides(heads: Heads) -> tuple[Floats, Floats]:
    """Give how far the upper and the lower side lie from the axis, as (heads, stations), in head lengths."""
    upright = heads.poses.to_head(heads.outlines)
    across = upright[..., :1]
    along = upright[..., 1:]
    lengths = np.ptp(along, axis=1, keepdims=True)
    along = (along - along.min(axis=1, keepdims=True)) / lengths - 0.5

    # As (heads, edges, stations): how far each edge starts and ends past each station, and where it crosses.
    start = along - _STATIONS
    end = np.roll(along, -1, axis=1) - _STATIONS
    crosses = (start <= 0) != (end <= 0)
    share = start / np.where(crosses, start - end, 1)
    crossings = (across * (1 - share) + np.roll(across, -1, axis=1) * share) / lengths
    upper = crossings.max(axis=1, where=crosses, initial=-np.inf)
    lower = crossings.min(axis=1, where=crosses, initial=np.inf)
    return upper, lower
