"""How much of what a simulated head shows is not its own: the truth about whether it can be read."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_gametes.sperm.simulate.cell import Head
from napari_gametes.sperm.simulate.tail import Tail
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.brushes import stroke
from napari_gametes.vision.geometry import fill

# Set by hand.
_READ_PART = 0.9  # of a head's radii; what only touches its rim does not change its pattern
_STRONGEST_SHARE = 0.06  # of its pixels, over which an intrusion is averaged: about what a tail across it covers
_OWN_TAIL_WIDTH = 0.3  # head lengths around a head's own tail, which takes in its droplets


@dataclass(frozen=True)
class Layers:
    """The (height, width) shade of the `heads`, of all that has the second dye, of the `tails`, and of the `dirt`."""

    heads: Floats
    dyed: Floats
    tails: Floats
    dirt: Floats

    def intrusion(self, head: Head, own_tail: Tail | None) -> float:
        """Give the strength of the dirt and of other cells' tails that lie on a head, as a share of its own."""
        corner = np.maximum(head.outline.min(axis=0).astype(int), 0)
        bottom, right = head.outline.max(axis=0).astype(int) + 2
        window = np.s_[corner[0] : bottom, corner[1] : right]
        is_read = np.zeros(self.heads[window].shape, np.uint8)
        if not is_read.size:
            return 0.0
        fill(is_read, (head.centre + _READ_PART * (head.outline - head.centre) - corner)[None], np.ones(1))
        if not is_read.any():
            return 0.0
        near_own_tail = np.zeros_like(is_read)
        if own_tail:
            stroke(near_own_tail, own_tail.path - corner, _OWN_TAIL_WIDTH * head.length + 2 * head.defocus, value=255)
        foreign = np.abs(self.dirt[window] + np.where(near_own_tail, 0, self.tails[window]))[is_read > 0]
        strongest = np.sort(foreign)[-max(1, round(_STRONGEST_SHARE * len(foreign))) :]
        own = cv2.mean(np.abs(self.heads[window]) + np.abs(self.dyed[window]) / 2, mask=is_read)[0]
        return float(strongest.mean() / max(own, 1e-6))
