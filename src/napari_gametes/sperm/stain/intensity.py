"""Measure each head, its acrosome and the background around it, in every colour or channel."""

from dataclasses import replace

import numpy as np
from skimage.measure import points_in_poly

from napari_gametes.core.cells import MISSING
from napari_gametes.core.picture import Picture
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.parts.names import ACROSOME
from napari_gametes.sperm.stain.gate import MAX_CHANNELS
from napari_gametes.vision.arrays import Array, Floats

CHANNEL_SEPARATOR = ";"

# Fractions of the distance from a head's centre to its outline. Each ring of the head represents an equal area.
_HEAD_RINGS = np.sqrt((np.arange(6) + 0.5) / 6)
_BACKGROUND_RINGS = np.array([1.7, 2.0, 2.3])  # set by hand: beyond most of a halo
_RAY_STEP = 4  # vertices


def add_intensities(heads: Heads, picture: Picture, plane: int) -> Heads:
    """Measure heads in the first `MAX_CHANNELS` channels of a plane, in the file's own units.

    Where no acrosome is outlined, as when heads are found in a nuclear stain, the front half of the head is used.
    """
    if not len(heads):
        return heads
    pixels = np.atleast_3d(picture.planes[plane])[..., :MAX_CHANNELS]
    centres = heads.centres[:, None]
    rays = heads.outlines[:, ::_RAY_STEP] - centres
    in_head = centres + (rays[:, :, None] * _HEAD_RINGS[:, None]).reshape(len(heads), -1, 2)
    around = centres + (rays[:, :, None] * _BACKGROUND_RINGS[:, None]).reshape(len(heads), -1, 2)
    in_order = np.sort(_sample_nearest(pixels, around), axis=1)  # NaN pixels sort last
    background = np.take_along_axis(in_order, np.isfinite(in_order).sum(axis=1, keepdims=True) // 2, axis=1)[:, 0]
    above_background = np.nan_to_num(_sample_nearest(pixels, in_head) - background[:, None])

    # Each ray is weighted by the triangle between its neighbours.
    chords = np.roll(rays, 1, axis=1) - np.roll(rays, -1, axis=1)
    weights = np.abs(rays[..., 0] * chords[..., 1] - rays[..., 1] * chords[..., 0]).repeat(len(_HEAD_RINGS), axis=1)
    on_acrosome = heads.poses.to_head(in_head)[..., 1] > 0
    for row in range(len(heads)):
        for part in heads.parts_named(row, ACROSOME):
            on_acrosome[row] = points_in_poly(in_head[row], part.points)

    def pad(values: Floats) -> Floats:
        known = np.where((heads.status == MISSING)[:, None], np.nan, values)
        return np.pad(known, ((0, 0), (0, MAX_CHANNELS - values.shape[1])), constant_values=np.nan).astype(np.float32)

    return replace(
        heads,
        channel_names=np.full(len(heads), CHANNEL_SEPARATOR.join(picture.channels[:MAX_CHANNELS]), dtype=object),
        intensities=pad(_weighted_means(above_background, weights)),
        acrosome_intensities=pad(_weighted_means(above_background, weights * on_acrosome)),
        backgrounds=pad(background),
    )


def _sample_nearest(pixels: Array, points: Floats) -> Floats:
    """Return the (..., channels) values of the pixels nearest to (..., 2) points."""
    indices = np.nan_to_num(points).round().astype(int).clip(0, np.array(pixels.shape[:2]) - 1)
    return pixels[indices[..., 0], indices[..., 1]].astype(np.float32)


def _weighted_means(values: Floats, weights: Floats) -> Floats:
    """Average (heads, points, channels) values by (heads, points) weights."""
    totals = weights.sum(axis=1, keepdims=True)
    return np.einsum("hpc,hp->hc", values, weights) / np.where(totals > 0, totals, np.nan)
