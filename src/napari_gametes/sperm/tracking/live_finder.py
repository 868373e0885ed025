"""Find sperm in one frame of a video, with a network that also sees how the frames around it differ.

A technician tells a sperm from debris by its tail, and a live one by its beat. The finder for still images sees little
of the first and nothing of the second.
"""

from collections.abc import Sequence

import numpy as np

from napari_gametes.learning.detector import detect
from napari_gametes.learning.weights import current_weights_name
from napari_gametes.sperm.tracking.track import Detections, point_values
from napari_gametes.vision.arrays import Array, Floats
from napari_gametes.vision.pyramid import Pyramid

LIVE_JOB = "sperm-live"

# The network was trained with these three.
FRAME_OFFSETS = (-5, -1, 1, 7)  # uneven, so that no beat frequency hides from all of them
SHOWN_HEAD_LENGTH = 11.0  # pixels of its input
ACTIVE = 3.0  # its output for a beating cell, and minus that for a dead one

_COARSEST_STRIDE = 16
_MIN_PROBABILITY = 0.05
_MAX_OVERLAP = 0.33  # above this, two detections are one head; set by hand


def network_channels(grey: Array, others: Sequence[Array]) -> list[Floats]:
    """Return a (height, width) frame, followed by its difference from each of the frames at the `FRAME_OFFSETS`."""
    frame = grey.astype(np.float32)
    return [frame, *(other - frame for other in others)]


def find_live_heads(grey: Floats, others: Sequence[Floats], head_length: float) -> Detections:
    """Find the sperm in a (height, width) frame, given the frames at the `FRAME_OFFSETS` and a length in pixels."""
    channels = [Pyramid(channel) for channel in network_channels(grey, others)]
    step = head_length / SHOWN_HEAD_LENGTH
    found = detect(current_weights_name(LIVE_JOB), channels, step, _MIN_PROBABILITY, _COARSEST_STRIDE)
    found = found.suppress_overlaps(_MAX_OVERLAP)
    down, right, activity = found.extras.T
    return Detections(
        point_values(found.centres, found.logits, found.logits, (activity / ACTIVE).clip(-1, 1), down, right)
    )
