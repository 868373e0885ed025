"""What the learned classifier sees of a head: shape, width profile, normalised intensity and HOG."""

from dataclasses import replace

import cv2
import numpy as np

from napari_gametes.learning.hog import Hog
from napari_gametes.sperm.heads import VIEW_COLUMN, VIEW_SHAPE, Heads
from napari_gametes.sperm.measure.morphometry import measure
from napari_gametes.sperm.normalize import MIRRORED
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.vision.arrays import Array

HOG = Hog(window=40, block=16, cell=8, step=6, bins=9, centre_weight=1.0)
GROUPS = ("shape", "profile", "pattern", "hog", "picture", "edges")
_STATIONS = np.linspace(-0.46, 0.46, 14)


def sizes_of(heads: Heads) -> Array:
    """The side of the square with each head's area, in pixels."""
    return np.sqrt(heads.areas)


def mirrored(heads: Heads) -> Heads:
    """The same heads lying on their other face."""
    return replace(
        heads,
        outlines=heads.outlines * np.array([-1, 1], np.float32),
        directions=-heads.directions,
        patterns=heads.patterns[:, MIRRORED],
        views=heads.views[:, ::-1],
    )


def displaced(heads: Heads, rng: np.random.Generator) -> Heads:
    """The same heads, as if each had been aligned a little differently."""
    views = []
    for view in heads.views:
        matrix = cv2.getRotationMatrix2D((VIEW_COLUMN, (VIEW_SHAPE[0] - 1) / 2), rng.normal(0, 5), rng.normal(1, 0.04))
        matrix = matrix + np.outer(rng.normal(0, 0.7, 2), [0, 0, 1])
        views.append(
            cv2.warpAffine(view, matrix, VIEW_SHAPE[::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        )
    return replace(heads, views=np.array(views))


def describe(heads: Heads, relative_sizes: Array, hog: Hog) -> dict[str, Array]:
    """One array for each of `GROUPS`. `relative_sizes` are 1 for a head of the usual size."""
    poses = heads.poses
    measures = measure(heads.outlines, None)
    upper, lower = _sides(heads.outlines, poses)
    widths, bend = upper - lower, (upper + lower) / 2
    size, ratio = np.log(relative_sizes), np.log(measures["ellipticity"])
    contrast, blur, head, tail = map(heads.trait, ("contrast", "blur", "head", "tail"))
    shape = [
        size,
        size + ratio / 2,
        size - ratio / 2,
        ratio,
        measures["rugosity"],
        measures["regularity"],
        np.abs(bend).mean(1),
        np.abs(np.diff(widths, 2)).mean(1),
        contrast,
        np.log(blur),
        head,
        tail,
    ]
    side, views = VIEW_SHAPE[0], heads.views.astype(np.float32)
    return {
        "shape": np.column_stack(shape),
        "profile": np.hstack([widths, widths / widths.max(1, keepdims=True)]),
        "pattern": heads.patterns,
        "picture": _coarse(views),
        "edges": np.sqrt(_coarse(np.hypot(*np.gradient(views, axis=(1, 2))))),
        "hog": np.hstack([hog(heads.views[:, :, -side - 4 : -4]), hog(heads.views[:, :, :side]) / 2]),
    }


def _coarse(views: Array) -> Array:
    return np.array([cv2.resize(view, (20, 16), interpolation=cv2.INTER_AREA).ravel() for view in views])


def _sides(outlines: Array, poses: Poses) -> tuple[Array, Array]:
    """How far each side lies from the axis at even stations from neck to tip, in head lengths."""
    local = poses.to_head(outlines)
    across, along = local[..., 0], local[..., 1]
    length = np.ptp(along, axis=1, keepdims=True)
    along = (along - along.min(1, keepdims=True)) / length - 0.5
    start, end = along[..., None] - _STATIONS, np.roll(along, -1, 1)[..., None] - _STATIONS
    crosses = (start <= 0) != (end <= 0)
    share = start / np.where(crosses, start - end, 1)
    at = (across[..., None] * (1 - share) + np.roll(across, -1, 1)[..., None] * share) / length[..., None]
    return np.where(crosses, at, -np.inf).max(1), np.where(crosses, at, np.inf).min(1)
