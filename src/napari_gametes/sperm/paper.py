"""The method of Sánchez, Petkov and Alegre, step by step in their order, with no network.

The default analysis finds its heads by other means, and then also uses the steps from 2 onward.

References
----------
L. Sánchez, N. Petkov and E. Alegre, "Classification of Boar Spermatozoid Head Images Using a Model Intracellular
Density Distribution", CIARP 2005, LNCS 3773. Sections and equations below are theirs.
"""

from dataclasses import dataclass

import numpy as np

from napari_gametes.core.cells import BORDER, SCORED, SMALL
from napari_gametes.core.labels import touches_border
from napari_gametes.sperm.segment import morphology
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.vision.arrays import Booleans, Floats, Integers, Texts
from napari_gametes.vision.geometry import area_and_centre
from napari_gametes.vision.pixels import blur, standardize
from napari_gametes.vision.pyramid import Pyramid

# Step 1. Smooth by morphology, and threshold by Otsu's method (section 2.1).

_ELONGATION = 1.875  # the paper: a head is 1.75 to 2 times as long as wide

# The paper gives no sizes for this step. These were set by hand, on simulated boar fields and on bull sperm.
_NOISE_BLUR = 1.0  # pixels of blur, against camera noise
_BACKGROUND_WINDOW = 4  # head lengths, over which the illumination counts as even
_CROP_WINDOW = 0.6  # the same window in a crop, as a fraction of its shorter side
_BACKGROUND_ERROR = 0.05  # the estimate's error, mostly in the corners, as a fraction of the background's range
_GUESSED_LENGTH = 1 / 16  # of the image's shorter side, until the heads have been measured
_MIN_GUESSED_LENGTH = 40  # pixels
_SPECK_RADIUS = 1 / 160  # of the image's shorter side: the disc of the first pass
_MIN_SPECK_RADIUS = 2  # pixels
_DISC_RADIUS = 0.22  # head widths: wider than a midpiece, narrower than a head
_MIN_DISC_RADIUS = 1.5  # pixels
_MAX_HOLE_AREA = 0.5  # square head widths
_ROUNDING_ERROR = 1e-4  # of the background's brightness; less than this is no contrast at all


@dataclass(frozen=True)
class Segmentation:
    """A (height, width) image's `smoothed` form, in which heads are bright, and the labels of its `regions`."""

    smoothed: Floats
    regions: Integers


def segment(
    grey: Floats, polarity: str = "auto", head_length: float | None = None, is_crop: bool = False
) -> Segmentation:
    """Isolate the heads by a morphological opening and one Otsu threshold.

    Parameters
    ----------
    grey : (height, width) float32 array
    polarity : {"auto", "dark", "bright"}
        Whether the heads are darker or brighter than the background.
    head_length : float, optional
        In pixels. By default it is measured in the image.
    is_crop : bool
        Whether one head may fill much of the image.

    Returns
    -------
    Segmentation
    """
    # One threshold can only serve the whole image once the uneven illumination is removed.
    smooth = blur(grey, _NOISE_BLUR)
    rough_length = head_length or max(_GUESSED_LENGTH * min(grey.shape), _MIN_GUESSED_LENGTH)
    window = _CROP_WINDOW * min(grey.shape) if is_crop else _BACKGROUND_WINDOW * rough_length
    background = morphology.estimate_background(smooth, window)
    flattened = smooth - background

    # A first pass, without the specks, shows whether there are heads and how wide they are.
    speck_radius = max(_SPECK_RADIUS * min(grey.shape), _MIN_SPECK_RADIUS)
    if polarity == "auto":
        polarity = "dark" if morphology.blobs_are_dark(flattened, speck_radius) else "bright"
    density = -flattened if polarity == "dark" else flattened
    blobs = morphology.open_with_disc(density, speck_radius)
    leftover_shading = _BACKGROUND_ERROR * float(np.ptp(background)) + _ROUNDING_ERROR * float(np.abs(background).max())
    # Otsu's method would split an empty field too, so blobs must also exceed the background's own variation.
    background_level = morphology.noise_level(flattened) + leftover_shading
    in_blob = blobs > max(morphology.otsu_threshold(blobs), background_level)
    if not in_blob.any():
        return Segmentation(blobs, np.zeros(grey.shape, np.int32))
    head_width = head_length / _ELONGATION if head_length else morphology.estimate_head_width(in_blob, blobs)

    # An opening removes the tails before the threshold is chosen, and a second one smooths the contours.
    radius = max(_DISC_RADIUS * head_width, _MIN_DISC_RADIUS)
    heads = morphology.open_with_disc(density, radius)
    # Clip at the typical head's density, or the dark caps would raise the threshold above the acrosomes.
    heads = np.minimum(heads, np.median(blobs[in_blob]))
    mask = density > morphology.otsu_threshold(heads)
    mask = morphology.fill_holes(mask, _MAX_HOLE_AREA * head_width**2)
    mask = morphology.open_with_disc(mask.astype(np.uint8), radius) > 0
    return Segmentation(heads, morphology.label_and_split(mask))


# Step 2. Remove the small regions, and the heads at the border (section 2.1).

MIN_AREA = 0.45  # the paper: of the mean head area


def is_too_small(areas: Floats, is_head: Booleans, min_area: float = MIN_AREA) -> Booleans:
    """Apply the 45% rule to (regions,) areas. Only the regions marked in `is_head` enter the mean."""
    if not is_head.any():
        return np.zeros(len(areas), dtype=bool)
    return areas < min_area * areas[is_head].mean()


def apply_exclusions(outlines: Floats, shape: tuple[int, ...], min_area: float = MIN_AREA) -> Texts:
    """Return `SCORED`, `SMALL` or `BORDER` for each of the (regions, vertices, 2) outlines in an image of this shape.

    Regions at the border are incomplete, so they are left out of the mean area.
    """
    areas, _ = area_and_centre(outlines)
    is_at_border = touches_border(outlines, shape)
    status = np.full(len(outlines), SCORED, dtype=object)
    status[is_too_small(areas, ~is_at_border, min_area)] = SMALL
    status[is_at_border] = BORDER
    return status


# Step 3. Turn each head to the horizontal, rescale it to 35 x 19, and keep the pixels in that ellipse (section 2.2).

WIDTH = 35  # the paper: the ellipse's major axis, in pixels
HEIGHT = 19  # the paper: its minor axis
ORIGIN = (HEIGHT // 2, WIDTH // 2)
_ROWS, _COLUMNS = np.mgrid[:HEIGHT, :WIDTH]
ELLIPSE_RADII = np.hypot((_COLUMNS - ORIGIN[1]) / (WIDTH / 2), (_ROWS - ORIGIN[0]) / (HEIGHT / 2))  # 1 on the ellipse
ELLIPSE = ELLIPSE_RADII <= 1
PIXELS = int(ELLIPSE.sum())
_BACKGROUND_VIEW = 2.5  # times a head's ellipse; most of so wide a view is background


def stretch_to_ellipse(poses: Poses) -> Floats:
    """Return the (heads, 2, 3) matrices that map the 35 x 19 ellipse onto each head's own."""
    return poses.matrices(ORIGIN, along=poses.lengths / WIDTH, across=poses.widths / HEIGHT)


def sample_ellipses(pyramid: Pyramid, matrices: Floats) -> Floats:
    """Return f(x, y): the (heads, PIXELS) grey levels of `ELLIPSE`, in reading order.

    The (heads, 2, 3) matrices map the 35 x 19 frame into the image.
    """
    return pyramid.warp(matrices, ELLIPSE.shape)[:, ELLIPSE]


def orient_by_cap(pyramid: Pyramid, outlines: Floats, polarity: str = "auto") -> Poses:
    """Find each head's main axes, and point it away from its post-nuclear cap, as in the paper's model (section 2.3).

    The cap is the denser half: the darker one of a dark head, and the brighter one of a bright head. With the polarity
    "auto", each head is compared with the background around it. Outlines are (heads, vertices, 2), as (y, x).
    """
    poses = Poses.from_outlines(outlines, toward=np.zeros(len(outlines)))
    levels = sample_ellipses(pyramid, stretch_to_ellipse(poses))
    left = levels[:, _COLUMNS[ELLIPSE] < ORIGIN[1]].mean(axis=1)
    right = levels[:, _COLUMNS[ELLIPSE] > ORIGIN[1]].mean(axis=1)
    if polarity == "auto":
        wider = poses.matrices(
            ORIGIN, _BACKGROUND_VIEW * poses.lengths / WIDTH, _BACKGROUND_VIEW * poses.widths / HEIGHT
        )
        is_dark = levels.mean(axis=1) < np.median(sample_ellipses(pyramid, wider), axis=1)
    else:
        is_dark = np.full(len(poses), polarity == "dark")
    cap_is_right = np.where(is_dark, right < left, right > left)
    return poses.reversed(cap_is_right)


# Step 4. Map the grey levels linearly to a given mean and SD (section 2.2, equations 1 and 2).

MEAN = 100.0  # the paper
SD = 8.0  # the paper


def normalize_levels(levels: Floats) -> Floats:
    """Return g(x, y), each head's pattern: its (heads, PIXELS) grey levels with mean 100 and SD 8."""
    return MEAN + SD * standardize(levels, each=True)


# Step 5. The model is the mean and the SD of normal heads at each pixel (section 2.3, equations 3 and 4).
# Step 6. A head's deviation is its largest difference from that mean, in those SDs (section 2.4, equation 5).

SD_FLOOR = 0.1 * SD  # not in the paper, and set by hand: a pixel with an SD near 0 would decide every class


@dataclass(frozen=True)
class Template:
    """The paper's model of a normal head: the (PIXELS,) `mean` and `sd` of the patterns."""

    mean: Floats
    sd: Floats

    @classmethod
    def from_patterns(cls, patterns: Floats) -> "Template":
        """Build the model from the (heads, PIXELS) patterns of normal heads. The paper had 34."""
        return cls(patterns.mean(axis=0), np.maximum(patterns.std(axis=0), SD_FLOOR))

    def z_scores(self, patterns: Floats) -> Floats:
        """Return the signed (heads, PIXELS) difference of each pattern from the mean, in SDs."""
        return (patterns - self.mean) / self.sd

    def deviations(self, patterns: Floats) -> Floats:
        """Return d, the (heads,) largest absolute difference of each (heads, PIXELS) pattern from the mean, in SDs."""
        return np.abs(self.z_scores(patterns)).max(axis=1).astype(np.float64)


# Step 7. A head is normal when its deviation is under the threshold that minimises the sum of the two errors (section
# 2.4, figure 6).

THRESHOLD = 4.25  # the paper, for its own model and optics

_MIN_THRESHOLD = 1.0
_MAX_THRESHOLD = 100.0  # the largest value that the setting accepts
_THRESHOLD_DECIMALS = 2  # as many as the paper's threshold has
_BANDWIDTH = 0.5  # set by hand: about half of Silverman's rule of thumb
_KERNEL = np.linspace(-2.5, 2.5, 21)  # bandwidths at which the Gaussian is sampled


def is_normal(deviations: Floats, threshold: float = THRESHOLD) -> Booleans:
    """Classify heads by their (heads,) deviations."""
    return deviations < threshold


def leave_one_out_deviations(faces: Floats) -> Floats:
    """Return each normal head's deviation from a model of all the others. A model's own heads would score too low.

    The paper calibrates on 44 further normal heads. Leaving one out at a time lets the same heads do both jobs.

    Parameters
    ----------
    faces : (faces, heads, PIXELS) float array
        The patterns that each head contributes to the model. The first face is the one that is scored.
    """
    centred = faces.astype(np.float64) - MEAN
    own_sums = centred.sum(axis=0)
    own_squares = np.square(centred).sum(axis=0)
    others = faces.shape[0] * (faces.shape[1] - 1)
    means = (own_sums.sum(axis=0) - own_sums) / others
    variances = (own_squares.sum(axis=0) - own_squares) / others - means**2
    sds = np.sqrt(np.maximum(variances, SD_FLOOR**2))
    return Template(means, sds).deviations(centred[0])


def error_rates(normal: Floats, other: Floats, thresholds: Floats) -> tuple[Floats, Floats]:
    """Return the two error curves of figure 6.

    Parameters
    ----------
    normal, other : (heads,) float array
        The deviations of normal heads, and of non-normal ones.
    thresholds : (thresholds,) float array

    Returns
    -------
    false_rejection, false_acceptance : (thresholds,) float array
        The fraction of the normal heads that fail, and of the others that pass.
    """
    false_rejection = 1 - np.searchsorted(np.sort(normal), thresholds) / len(normal)
    false_acceptance = np.searchsorted(np.sort(other), thresholds) / len(other)
    return false_rejection, false_acceptance


def find_best_threshold(normal: Floats, other: Floats) -> float:
    """Return the threshold that minimises the sum of the two errors, smoothed so that no single head decides.

    `normal` and `other` are the (heads,) deviations of normal and non-normal heads from a model that they did not
    build.
    """
    highest = min(max(normal.max(), np.median(other)) + 1, _MAX_THRESHOLD)
    thresholds = np.arange(_MIN_THRESHOLD, highest, 10.0**-_THRESHOLD_DECIMALS)
    # Deviations are skewed, so the smoothing is over their logarithm.
    bandwidth = _BANDWIDTH * np.log(normal).std() * len(normal) ** -0.2 + 1e-3
    total_error = np.zeros(len(thresholds))
    for shift in _KERNEL:
        false_rejection, false_acceptance = error_rates(normal, other, thresholds * np.exp(shift * bandwidth))
        total_error += (false_rejection + false_acceptance) * np.exp(-(shift**2) / 2)
    equally_good = thresholds[total_error <= total_error.min() + 1e-9]
    return round(float(np.median(equally_good)), _THRESHOLD_DECIMALS)
