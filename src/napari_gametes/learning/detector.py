"""Find the centres and sizes of cells at one scale, with a network that predicts both on a coarse grid."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from napari_gametes.learning.network import run_network
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.pyramid import Pyramid

STRIDE = 4
UNIT_SIZE = 16.0
_TILE, _TILE_MARGIN = 768, 48


@dataclass(frozen=True)
class Detections:
    """In pixels of the full image. `extras` holds any further outputs of the network."""

    centres: Array
    sizes: Array
    logits: Array
    extras: Array

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, which: Array) -> "Detections":
        return Detections(self.centres[which], self.sizes[which], self.logits[which], self.extras[which])

    @classmethod
    def joined(cls, parts: list["Detections"]) -> "Detections":
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in cls.__dataclass_fields__))

    def distinct(self, overlap: float) -> "Detections":
        """The best of each group whose boxes share more than `overlap` of their union."""
        boxes = np.column_stack([self.centres - self.sizes[:, None] / 2, self.sizes, self.sizes])
        ranks = self.logits - self.logits.min(initial=0) + 1
        return self[np.asarray(cv2.dnn.NMSBoxes(boxes.tolist(), ranks.tolist(), 0, overlap), dtype=np.intp)]


def local_contrast(image: Array) -> Array:
    """Remove the illumination, and scale by the contrast nearby."""
    detail = image - blur(image, 12)
    detail *= 1 / max(cv2.norm(image, cv2.NORM_INF), 1e-30)
    energy = blur(detail * detail, 16)
    # The constant keeps rounding errors in a flat image from being amplified into cells.
    return detail / np.sqrt(energy + (0.3 * float(energy.mean()) + 1e-8))


def detect(network: str, pyramid: Pyramid, step: float, least_score: float) -> Detections:
    """Every grid point that sees a cell, in the image reduced `step` times."""
    image = local_contrast(pyramid.reduced(step))
    image = cv2.copyMakeBorder(image, 0, -image.shape[0] % 8, 0, -image.shape[1] % 8, cv2.BORDER_CONSTANT, value=(0,))
    maps = _run_tiled(network, image)
    rows, columns = np.nonzero(maps[0] > np.log(least_score / (1 - least_score)))
    found = maps[:, rows, columns].T.astype(np.float64)
    centres = (np.column_stack([rows, columns]) + 0.5 + found[:, 1:3]) * STRIDE * step - 0.5
    return Detections(centres, UNIT_SIZE * np.exp(found[:, 3]) * step, found[:, 0], found[:, 4:])


def _run_tiled(network: str, image: Array) -> Array:
    """Tiles bound the memory that a large image needs."""
    if max(image.shape) <= _TILE:
        return run_network(network, image[None])[0]
    rows: dict[int, list[Array]] = {}
    for top, left in product(range(0, image.shape[0], _TILE), range(0, image.shape[1], _TILE)):
        above, before, reach = min(top, _TILE_MARGIN), min(left, _TILE_MARGIN), _TILE + _TILE_MARGIN
        maps = run_network(network, image[None, top - above : top + reach, left - before : left + reach])[0]
        rows.setdefault(top, []).append(
            maps[:, above // STRIDE :, before // STRIDE :][:, : _TILE // STRIDE, : _TILE // STRIDE]
        )
    return np.block(list(rows.values()))
