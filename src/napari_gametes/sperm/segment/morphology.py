"""What the paper's segmentation takes for granted: even light, a known polarity and head size, and heads apart.

Each is got here by rank filters, morphology and Otsu's method alone.
"""

import cv2
import numpy as np
from scipy import ndimage

from napari_gametes.core.labels import TOUCHING_BY_CORNERS
from napari_gametes.vision.arrays import Array, Booleans, Floats, Integers

# All set by hand, on simulated boar fields and on bull sperm in phase contrast.
_MEDIAN_SIDE = 15  # pixels; the slide is estimated in an image reduced until its window is this wide
_SD_PER_MEDIAN = 1.48  # of absolute values, in a normal distribution
_LEAST_SIGNAL = 3.0  # SDs of the slide; a lower threshold has split the noise
_CLUMP_AREA = 1.4  # of the usual region; a larger one may be several heads
_EROSION_STEP = 0.5  # pixels


def slide_of(image: Floats, window: float) -> Floats:
    """Estimate the bare slide under its uneven light, as the median around each pixel.

    Parameters
    ----------
    image : (height, width) float32 array
    window : float
        In pixels. Heads must cover less than half of any square of this side.

    Returns
    -------
    (height, width) float32 array
    """
    height, width = image.shape
    scale = min(1.0, _MEDIAN_SIDE / window)
    small_size = (max(1, round(width * scale)), max(1, round(height * scale)))
    small = cv2.resize(image, small_size, interpolation=cv2.INTER_AREA)
    slide = ndimage.median_filter(small, _MEDIAN_SIDE, mode="nearest")
    return np.asarray(cv2.resize(slide, (width, height), interpolation=cv2.INTER_LINEAR), np.float32)


def opened(image: Array, radius: float) -> Array:
    """Remove from a (height, width) image whatever is bright and too thin to hold a disc of this radius."""
    reach = int(radius)
    y, x = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    disc = (np.hypot(y, x) <= radius).astype(np.uint8)
    return cv2.morphologyEx(image, cv2.MORPH_OPEN, disc)


def blobs_are_dark(relief: Floats, radius: float) -> bool:
    """Tell the polarity from what is wide enough to hold a disc, which a halo or a glint is not.

    Parameters
    ----------
    relief : (height, width) float32 array
        The image less its slide.
    radius : float
        Of the disc, in pixels.

    Returns
    -------
    bool
    """
    bright = np.maximum(opened(relief, radius), 0)
    dark = np.maximum(opened(-relief, radius), 0)
    return cv2.norm(dark) >= cv2.norm(bright)


def otsu_level(density: Floats) -> float:
    """Give the level that best parts a (height, width) image in two. Values under 0 count as 0, the slide."""
    highest = float(density.max())
    if highest <= 0:
        return 0.0
    grey_levels = (np.maximum(density, 0) / highest * 255).astype(np.uint8)
    last_dark_level, _ = cv2.threshold(grey_levels, 0, 1, cv2.THRESH_OTSU)
    return (last_dark_level + 1) / 255 * highest


def noise_level(relief: Floats) -> float:
    """Give the level that the slide's own grain and shading stay under, in a (height, width) image less its slide."""
    return _LEAST_SIGNAL * _SD_PER_MEDIAN * float(np.median(np.abs(relief)))


def usual_width(mask: Booleans, density: Floats) -> float:
    """Estimate the heads' width, as the median of the widest disc that fits in each region.

    Parameters
    ----------
    mask : (height, width) bool array
        With at least one region.
    density : (height, width) float array
        Positive in the mask. Dense and wide regions count most, since specks may outnumber the heads.

    Returns
    -------
    float
        In pixels.
    """
    labels, count = ndimage.label(mask)
    regions = labels[mask] - 1
    radii = np.zeros(count)
    np.maximum.at(radii, regions, _depth(mask)[mask])
    mean_density = np.bincount(regions, density[mask]) / np.bincount(regions)
    return 2 * float(np.quantile(radii, 0.5, weights=radii * mean_density**2, method="inverted_cdf"))


def holes_filled(mask: Booleans, largest: float) -> Booleans:
    """Fill the holes of up to `largest` pixels in a (height, width) mask: a vacuole, but not the loop of a tail."""
    gaps, _ = ndimage.label(~mask)
    is_hole = np.bincount(gaps.ravel()) <= largest
    return mask | is_hole[gaps]


def separate_regions(mask: Booleans) -> Integers:
    """Label the regions of a mask, and part any large one at its waist.

    Parameters
    ----------
    mask : (height, width) bool array

    Returns
    -------
    (height, width) int32 array
        0 for the slide. Some labels may be unused.
    """
    labels, count = ndimage.label(mask)
    if not count:
        return labels
    areas = np.bincount(labels.ravel())[1:]
    next_label = count + 1
    # Larger regions count for more, since specks may outnumber the heads.
    usual_area = np.quantile(areas, 0.5, weights=np.sqrt(areas), method="inverted_cdf")
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        if areas[label - 1] > _CLUMP_AREA * usual_area:
            region = labels[box] == label
            pieces = _pieces(region)
            labels[box][region] = next_label + pieces[region]
            next_label += pieces.max() + 1
    return labels


def _pieces(region: Booleans) -> Integers:
    """Erode a region until it falls apart, and give each pixel the number of the nearest piece. All 0 if it holds."""
    depth = _depth(region)
    for erosion in np.arange(1, depth.max(), _EROSION_STEP):
        cores, count = ndimage.label(depth > erosion, TOUCHING_BY_CORNERS)
        if count > 1:
            rows, columns = ndimage.distance_transform_edt(cores == 0, return_distances=False, return_indices=True)
            return cores[rows, columns]
    return np.zeros(region.shape, np.int32)


def _depth(mask: Booleans) -> Floats:
    """Give each pixel's distance from the outside of a mask, or from the edge of its array."""
    padded = np.pad(mask, 1).astype(np.uint8)
    depth: Array = cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return depth[1:-1, 1:-1]
