"""Tell whether stored heads belong to a picture, for results that know their file only by name, size and time."""

import numpy as np

from napari_gametes.sperm import paper
from napari_gametes.sperm.heads import Heads
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.pyramid import Pyramid

# Set by hand. It leaves room for OpenCV's rounding of places to 1/32 pixel, but seldom for new noise of one grey level.
_SAME_PATTERN = 0.01 * paper.SD  # root mean square


def shows_stored_cells(cells: Heads, grey: Floats) -> bool:
    """Tell whether stored heads were found in this very picture.

    Each head's pattern is cut from the picture again. All must be as stored, so the next frame of a video fails.
    Another gain or bit depth does not matter.

    Parameters
    ----------
    cells : Heads
        Of one frame, with any status.
    grey : (height, width) float32 array
        The picture.

    Returns
    -------
    bool
        True without heads, since nothing then speaks against the picture.
    """
    patterns = paper.normalized(paper.resampled(Pyramid(grey), cells.matrices))
    changes = np.sqrt(np.square(patterns - cells.patterns).mean(axis=1))
    return bool((changes < _SAME_PATTERN).all())
