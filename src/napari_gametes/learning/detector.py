"""Detect cells at one scale, with a network that predicts their centres and sizes on a coarse grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
from scipy.special import logit

from napari_gametes.core.threads import map_in_threads
from napari_gametes.learning.network import run_network
from napari_gametes.vision.arrays import Array, Booleans, Floats
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.pyramid import Pyramid

# The networks' architecture, in pixels of their input.
STRIDE = 4  # between two grid points
UNIT_SIZE = 16.0  # a size is predicted as the logarithm of its ratio to this

# The network's output maps.
_LOGIT = 0  # of the probability that a cell is there
_OFFSET = slice(1, 3)  # (y, x) from the grid point to the cell's centre, in strides
_LOG_SIZE = 3
_EXTRAS = slice(4, None)

# Preprocessing. All are set by hand, and the networks were trained on images that were prepared this way.
_ILLUMINATION_SIGMA = 12  # pixels; anything smoother is illumination
_CONTRAST_SIGMA = 16  # pixels; the neighbourhood whose contrast counts
_GLOBAL_CONTRAST_WEIGHT = 0.3  # of the mean energy, added to the local energy so that empty areas are not amplified
_MIN_ENERGY = 1e-8  # keeps rounding errors in a flat image from being amplified into cells
_TINY = 1e-30  # avoids a division by zero in a black image

# Both are set by hand, as multiples of the coarsest stride.
_TILE = 768  # pixels a side; bounds the memory that a large image needs
_TILE_MARGIN = 48  # pixels of context around a tile

# For suppressing overlaps. All are set by hand.
_MAX_COMPARED = 3000  # detections at once
_SPLIT_MARGIN = 2  # sizes; a detection hardly ever affects one that lies further away
_MAX_IN_MARGINS = 0.5  # of the detections; with more, splitting saves nothing


@dataclass(frozen=True)
class Detections:
    """The cells that a network detected, in pixels of the full image.

    Attributes
    ----------
    centres : (detections, 2) float array
        As (y, x).
    sizes : (detections,) float array
        The size that the network was trained to predict, such as a head's length.
    logits : (detections,) float array
        The network's confidence.
    extras : (detections, outputs) array
        Any further outputs of the network.
    """

    centres: Floats
    sizes: Floats
    logits: Floats
    extras: Array

    def __len__(self) -> int:
        """Return the number of detections."""
        return len(self.sizes)

    def __getitem__(self, which: Array) -> "Detections":
        """Select detections by a (detections,) bool array or by their indices."""
        return Detections(self.centres[which], self.sizes[which], self.logits[which], self.extras[which])

    @classmethod
    def joined(cls, parts: list["Detections"]) -> "Detections":
        """Concatenate the detections of several scales."""
        return cls(
            centres=np.concatenate([part.centres for part in parts]),
            sizes=np.concatenate([part.sizes for part in parts]),
            logits=np.concatenate([part.logits for part in parts]),
            extras=np.concatenate([part.extras for part in parts]),
        )

    def suppress_overlaps(self, overlap: float) -> "Detections":
        """Apply non-maximum suppression, and return the remaining detections, the most confident first.

        Two detections are the same cell if the intersection over union of their square boxes exceeds `overlap`.
        """
        scores = self.logits - self.logits.min(initial=0) + 1  # OpenCV drops those that are not positive
        kept = np.flatnonzero(_survive(self.centres, self.sizes, scores, overlap))
        return self[kept[np.argsort(-scores[kept].astype(np.float32), kind="stable")]]


def _survive(centres: Floats, sizes: Floats, scores: Floats, overlap: float) -> Booleans:
    """Test which (detections,) survive suppression. That compares all pairs, so a crowd is halved first."""
    is_kept = np.zeros(len(sizes), bool)
    if len(sizes) > _MAX_COMPARED:
        along = centres[:, np.ptp(centres, axis=0).argmax()]
        along = along - np.median(along)
        margin = _SPLIT_MARGIN * sizes.max()
        if (np.abs(along) < margin).mean() < _MAX_IN_MARGINS:
            for own, near in ((along < 0, along < margin), (along >= 0, along > -margin)):
                is_kept[own] = _survive(centres[near], sizes[near], scores[near], overlap)[own[near]]
            return is_kept
    boxes = np.column_stack([centres - sizes[:, None] / 2, sizes, sizes])
    kept = cv2.dnn.NMSBoxes(boxes.tolist(), scores.tolist(), score_threshold=0, nms_threshold=overlap)
    is_kept[np.asarray(kept, dtype=np.intp)] = True
    return is_kept


def local_contrast(channels: Sequence[Floats]) -> Floats:
    """Remove the illumination from an image's (height, width) channels, and normalise their local contrast.

    Return the (channels, height, width) float32 input of the networks, which does not depend on gain or offset.
    All channels are scaled equally, so that a weak one stays weak.
    """
    details = np.array([image - blur(image, _ILLUMINATION_SIGMA) for image in channels])
    brightest = max(cv2.norm(image, cv2.NORM_INF) for image in channels)
    details *= 1 / max(brightest, _TINY)
    energy = blur(np.einsum("cyx,cyx->yx", details, details), _CONTRAST_SIGMA)
    floor = _GLOBAL_CONTRAST_WEIGHT * float(energy.mean()) + _MIN_ENERGY
    return details / np.sqrt(energy + floor)


def detect(
    network: str, channels: Sequence[Pyramid], step: float, least_score: float, coarsest_stride: int
) -> Detections:
    """Detect cells at one scale. Every grid point above the threshold is returned, so several per cell.

    Parameters
    ----------
    network : str
        The weights' name in the manifest.
    channels : sequence of Pyramid
        The network's input channels.
    step : float
        The factor by which the image is reduced first.
    least_score : float
        The probability threshold.
    coarsest_stride : int
        The network's coarsest stride. The image's sides are padded to multiples of it.
    """
    image = local_contrast([pyramid.reduced(step) for pyramid in channels])
    count, height, width = image.shape
    padded = np.zeros((count, height + -height % coarsest_stride, width + -width % coarsest_stride), np.float32)
    padded[:, :height, :width] = image
    maps = _run_tiled(network, padded)

    rows, columns = np.nonzero(maps[_LOGIT] > logit(least_score))
    outputs = maps[:, rows, columns].T.astype(np.float64)
    # Scaling is about the image's corner, which lies half a grid step, or half a pixel, before the first centre.
    strides_from_corner = np.column_stack([rows, columns]) + 0.5 + outputs[:, _OFFSET]
    return Detections(
        centres=strides_from_corner * STRIDE * step - 0.5,
        sizes=UNIT_SIZE * np.exp(outputs[:, _LOG_SIZE]) * step,
        logits=outputs[:, _LOGIT],
        extras=outputs[:, _EXTRAS],
    )


def _run_tiled(network: str, image: Floats) -> Floats:
    """Return a network's (outputs, height / STRIDE, width / STRIDE) maps of a (channels, height, width) image."""
    _, height, width = image.shape
    if max(height, width) <= _TILE:
        return run_network(network, image[None])[0]
    tops, lefts = range(0, height, _TILE), range(0, width, _TILE)
    tiles = iter(map_in_threads(lambda corner: _run_tile(network, image, *corner), list(product(tops, lefts))))
    return np.block([[next(tiles) for _ in lefts] for _ in tops])


def _run_tile(network: str, image: Floats, top: int, left: int) -> Floats:
    """Return the output maps of one tile, which is run with a margin around it."""
    margin_above = min(top, _TILE_MARGIN)
    margin_left = min(left, _TILE_MARGIN)
    extent = _TILE + _TILE_MARGIN
    with_margin = image[:, top - margin_above : top + extent, left - margin_left : left + extent]
    maps = run_network(network, with_margin[None])[0]

    first_row = margin_above // STRIDE
    first_column = margin_left // STRIDE
    side = _TILE // STRIDE
    return maps[:, first_row : first_row + side, first_column : first_column + side]
