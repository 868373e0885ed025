"""Time the HOG beside OpenCV 4's HOGDescriptor, on one core.

OpenCV 5 has none, so install opencv-python-headless<5 first.
"""

from collections.abc import Callable
from timeit import repeat

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from napari_gametes.learning.hog import Hog
from napari_gametes.vision.arrays import Bytes

PATCH_COUNTS = (1, 4, 72)  # 72 is a search of the whole ring, every 5°
CALLS = 20  # in one timing
TIMINGS = 20  # of which the quickest counts


def microseconds_per_patch(describe: Callable[[Bytes], object], patches: Bytes) -> float:
    """Time a function that describes (patches, side, side) arrays."""
    seconds = min(repeat(lambda: describe(patches), number=CALLS, repeat=TIMINGS))
    return seconds / CALLS / len(patches) * 1e6


def main() -> None:
    """Print both times for each number of patches."""
    cv2.setNumThreads(1)
    threadpool_limits(1)
    hog = Hog()
    squares = [(side, side) for side in (hog.window, hog.block, hog.step, hog.cell)]
    descriptor = cv2.HOGDescriptor(*squares, hog.bins)
    assert descriptor.getDescriptorSize() == hog.length

    def by_opencv(patches: Bytes) -> object:
        return [descriptor.compute(patch) for patch in patches]

    for count in PATCH_COUNTS:
        patches = np.random.default_rng(0).integers(0, 256, (count, hog.window, hog.window), dtype=np.uint8)
        ours = microseconds_per_patch(hog, patches)
        theirs = microseconds_per_patch(by_opencv, patches)
        print(f"{count} at once: {ours:.0f} µs per patch, against {theirs:.0f} µs in OpenCV {cv2.__version__}")


if __name__ == "__main__":
    main()
