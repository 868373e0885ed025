"""The mean intensity of each head and of its acrosome, in every colour or channel, and that of the slide around it."""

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

# Shares of the way from a head's centre to its outline. Each ring of the head stands for an equal area.
_HEAD_RINGS = np.sqrt((np.arange(6) + 0.5) / 6)
_SLIDE_RINGS = np.array([1.7, 2.0, 2.3])  # set by hand: beyond most of a halo
_RAY_STEP = 4  # vertices


def with_intensities(heads: Heads, picture: Picture, plane: int) -> Heads:
    """Measure heads in the first `MAX_CHANNELS` channels of a plane, in the file's own units.

    Where no acrosome is outlined, as when heads are found in a nuclear stain, the front half of a head stands in.
    """
    if not len(heads):
        return heads
    pixels = np.atleast_3d(picture.planes[plane])[..., :MAX_CHANNELS]
    centres = heads.centres[:, None]
    rays = heads.outlines[:, ::_RAY_STEP] - centres
    in_head = centres + (rays[:, :, None] * _HEAD_RINGS[:, None]).reshape(len(heads), -1, 2)
    around = centres + (rays[:, :, None] * _SLIDE_RINGS[:, None]).reshape(len(heads), -1, 2)
    in_order = np.sort(_at(pixels, around), axis=1)  # gaps in the picture come last
    slide = np.take_along_axis(in_order, np.isfinite(in_order).sum(axis=1, keepdims=True) // 2, axis=1)[:, 0]
    above_slide = np.nan_to_num(_at(pixels, in_head) - slide[:, None])

    # Each ray stands for the triangle between its neighbours.
    chords = np.roll(rays, 1, axis=1) - np.roll(rays, -1, axis=1)
    weights = np.abs(rays[..., 0] * chords[..., 1] - rays[..., 1] * chords[..., 0]).repeat(len(_HEAD_RINGS), axis=1)
    on_acrosome = heads.poses.to_head(in_head)[..., 1] > 0
    for row in range(len(heads)):
        for part in heads.parts_named(row, ACROSOME):
            on_acrosome[row] = points_in_poly(in_head[row], part.points)

    def padded(values: Floats) -> Floats:
        known = np.where((heads.status == MISSING)[:, None], np.nan, values)
        return np.pad(known, ((0, 0), (0, MAX_CHANNELS - values.shape[1])), constant_values=np.nan).astype(np.float32)

    return replace(
        heads,
        channel_names=np.full(len(heads), CHANNEL_SEPARATOR.join(picture.channels[:MAX_CHANNELS]), dtype=object),
        intensities=padded(_weighted_means(above_slide, weights)),
        acrosome_intensities=padded(_weighted_means(above_slide, weights * on_acrosome)),
        backgrounds=padded(slide),
    )


def _at(pixels: Array, points: Floats) -> Floats:
    """Give the (..., channels) values of the pixels nearest to some (..., 2) places."""
    places = np.nan_to_num(points).round().astype(int).clip(0, np.array(pixels.shape[:2]) - 1)
    return pixels[places[..., 0], places[..., 1]].astype(np.float32)


def _weighted_means(values: Floats, weights: Floats) -> Floats:
    """Average (heads, points, channels) values by (heads, points) weights."""
    totals = weights.sum(axis=1, keepdims=True)
    return np.einsum("hpc,hp->hc", values, weights) / np.where(totals > 0, totals, np.nan)
