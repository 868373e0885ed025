"""Provide what the paper's segmentation assumes: even illumination, a known polarity and size, and separate heads.

Only rank filters, morphology and Otsu's method are used.
"""

import cv2
import numpy as np
from scipy import ndimage

from napari_gametes.core.labels import EIGHT_CONNECTED
from napari_gametes.vision.arrays import Array, Booleans, Floats, Integers

# All set by hand, on simulated boar fields and on bull sperm in phase contrast.
_MEDIAN_SIDE = 15  # pixels; the background is estimated in an image reduced until its window is this wide
_SD_PER_MEDIAN = 1.48  # of absolute values, in a normal distribution
_MIN_SIGNAL = 3.0  # SDs of the background; a lower threshold would split the noise
_CLUMP_AREA = 1.4  # times the median area; a larger region may be several heads
_EROSION_STEP = 0.5  # pixels


def estimate_background(image: Floats, window: float) -> Floats:
    """Estimate the background of a (height, width) float32 image, as the median around each pixel.

    Heads must cover less than half of any square whose side is `window` pixels.
    """
    height, width = image.shape
    scale = min(1.0, _MEDIAN_SIDE / window)
    small_size = (max(1, round(width * scale)), max(1, round(height * scale)))
    small = cv2.resize(image, small_size, interpolation=cv2.INTER_AREA)
    background = ndimage.median_filter(small, _MEDIAN_SIDE, mode="nearest")
    return np.asarray(cv2.resize(background, (width, height), interpolation=cv2.INTER_LINEAR), np.float32)


def open_with_disc(image: Array, radius: float) -> Array:
    """Remove the bright features of a (height, width) image that are too thin to hold a disc of this radius."""
    half_side = int(radius)
    y, x = np.ogrid[-half_side : half_side + 1, -half_side : half_side + 1]
    disc = (np.hypot(y, x) <= radius).astype(np.uint8)
    return cv2.morphologyEx(image, cv2.MORPH_OPEN, disc)


def blobs_are_dark(flattened: Floats, radius: float) -> bool:
    """Find the polarity of a background-subtracted (height, width) float32 image.

    Only features that hold a disc of `radius` pixels count, which leaves out halos and glints.
    """
    bright = np.maximum(open_with_disc(flattened, radius), 0)
    dark = np.maximum(open_with_disc(-flattened, radius), 0)
    return cv2.norm(dark) >= cv2.norm(bright)


def otsu_threshold(density: Floats) -> float:
    """Return Otsu's threshold of a (height, width) image. Negative values count as 0, the background."""
    highest = float(density.max())
    if highest <= 0:
        return 0.0
    grey_levels = (np.maximum(density, 0) / highest * 255).astype(np.uint8)
    last_dark_level, _ = cv2.threshold(grey_levels, 0, 1, cv2.THRESH_OTSU)
    return (last_dark_level + 1) / 255 * highest


def noise_level(flattened: Floats) -> float:
    """Return the level under which noise and shading stay, in a background-subtracted (height, width) image."""
    return _MIN_SIGNAL * _SD_PER_MEDIAN * float(np.median(np.abs(flattened)))


def estimate_head_width(mask: Booleans, density: Floats) -> float:
    """Estimate the heads' width in pixels, as the median of the widest disc that fits in each region.

    The (height, width) mask has at least one region, and `density` is positive in it. Dense and wide regions count
    most, since specks may outnumber the heads.
    """
    labels, count = ndimage.label(mask)
    regions = labels[mask] - 1
    radii = np.zeros(count)
    np.maximum.at(radii, regions, _distance_to_outside(mask)[mask])
    mean_density = np.bincount(regions, density[mask]) / np.bincount(regions)
    return 2 * float(np.quantile(radii, 0.5, weights=radii * mean_density**2, method="inverted_cdf"))


def fill_holes(mask: Booleans, max_area: float) -> Booleans:
    """Fill the holes of up to `max_area` pixels in a (height, width) mask: a vacuole, but not the loop of a tail."""
    gaps, _ = ndimage.label(~mask)
    is_hole = np.bincount(gaps.ravel()) <= max_area
    return mask | is_hole[gaps]


def label_and_split(mask: Booleans) -> Integers:
    """Label the regions of a (height, width) mask, and split any large one at its waist.

    The int32 result is 0 for the background, and some labels may be unused.
    """
    labels, count = ndimage.label(mask)
    if not count:
        return labels
    areas = np.bincount(labels.ravel())[1:]
    next_label = count + 1
    # Larger regions count for more, since specks may outnumber the heads.
    median_area = np.quantile(areas, 0.5, weights=np.sqrt(areas), method="inverted_cdf")
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        if areas[label - 1] > _CLUMP_AREA * median_area:
            region = labels[box] == label
            pieces = _split_by_erosion(region)
            labels[box][region] = next_label + pieces[region]
            next_label += pieces.max() + 1
    return labels


def _split_by_erosion(region: Booleans) -> Integers:
    """Erode a region until it splits, and label each pixel by the nearest piece. All are 0 if it never splits."""
    depth = _distance_to_outside(region)
    for erosion in np.arange(1, depth.max(), _EROSION_STEP):
        cores, count = ndimage.label(depth > erosion, EIGHT_CONNECTED)
        if count > 1:
            rows, columns = ndimage.distance_transform_edt(cores == 0, return_distances=False, return_indices=True)
            return cores[rows, columns]
    return np.zeros(region.shape, np.int32)


def _distance_to_outside(mask: Booleans) -> Floats:
    """Return each pixel's distance from the outside of a mask, or from the edge of its array."""
    padded = np.pad(mask, 1).astype(np.uint8)
    depth: Array = cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return depth[1:-1, 1:-1]
