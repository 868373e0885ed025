"""The HOG beside OpenCV 4's HOGDescriptor, on one core.

OpenCV 5 has none, so install opencv-python-headless<5 first.
"""

from timeit import repeat

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from napari_gametes.learning.hog import Hog

cv2.setNumThreads(1)
threadpool_limits(1)
theirs, ours = cv2.HOGDescriptor((64, 64), (24, 24), (10, 10), (8, 8), 9), Hog()
assert theirs.getDescriptorSize() == ours.length
for count in (1, 4, 72):
    patches = np.random.default_rng(0).integers(0, 256, (count, 64, 64), np.uint8)
    sides = (lambda p=patches: ours(p)), (lambda p=patches: [theirs.compute(patch) for patch in p])
    mine, other = (min(repeat(side, number=20, repeat=20)) / 20 / count * 1e6 for side in sides)
    print(f"{count} at once: {mine:.0f} µs a patch, against {other:.0f} µs in OpenCV {cv2.__version__}")
