"""The method of Sánchez, Petkov and Alegre, step by step in their order, with no network.

The default analysis finds its heads by other means, and then uses the steps from 2 onward too.

References
----------
L. Sánchez, N. Petkov and E. Alegre, "Classification of Boar Spermatozoid Head Images Using a Model Intracellular
Density Distribution", CIARP 2005, LNCS 3773. Sections and equations below are theirs.
"""

from dataclasses import dataclass

import numpy as np

from napari_gametes.core.cells import BORDER, SCORED, SMALL
from napari_gametes.core.labels import at_border
from napari_gametes.sperm.segment import morphology
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.vision.arrays import Booleans, Floats, Integers, Texts
from napari_gametes.vision.geometry import area_and_centre
from napari_gametes.vision.pixels import blur, standardize
from napari_gametes.vision.pyramid import Pyramid

# Step 1. Smooth by morphology, and threshold by Otsu's method (section 2.1).

_ELONGATION = 1.875  # the paper: a head is 1.75 to 2 times as long as wide

# The paper gives no sizes for this step. These were set by hand, on simulated boar fields and on bull sperm.
_GRAIN = 1.0  # pixels of blur, against the camera's noise
_SLIDE_WINDOW = 4  # head lengths, over which the light counts as even
_CROP_WINDOW = 0.6  # of a crop's shorter side: the same
_SLIDE_ERROR = 0.05  # of the light's whole range: what its estimate may miss, mostly in the corners
_GUESSED_LENGTH = 1 / 16  # of the picture's shorter side, until the heads have been measured
_LEAST_GUESSED_LENGTH = 40  # pixels
_SPECK_RADIUS = 1 / 160  # of the picture's shorter side: the disc of the first look
_LEAST_SPECK_RADIUS = 2  # pixels
_DISC_RADIUS = 0.22  # head widths: wider than a midpiece, narrower than a head
_LEAST_DISC_RADIUS = 1.5  # pixels
_LARGEST_HOLE = 0.5  # square head widths
_ROUNDING = 1e-4  # of the slide's brightness; less than this is no contrast at all


def segment(grey: Floats, polarity: str = "auto", head_length: float | None = None, is_crop: bool = False) -> Integers:
    """Isolate the heads by a morphological opening and one Otsu level.

    Parameters
    ----------
    grey : (height, width) float32 array
    polarity : {"auto", "dark", "bright"}
        What the heads are, against the slide.
    head_length : float, optional
        In pixels. By default it is measured in the picture.
    is_crop : bool
        Whether one head may fill much of the picture.

    Returns
    -------
    (height, width) int32 array
        A label for each region, and 0 for the slide.
    """
    # One level can only serve the whole picture once the uneven light is taken out.
    smooth = blur(grey, _GRAIN)
    rough_length = head_length or max(_GUESSED_LENGTH * min(grey.shape), _LEAST_GUESSED_LENGTH)
    window = _CROP_WINDOW * min(grey.shape) if is_crop else _SLIDE_WINDOW * rough_length
    slide = morphology.slide_of(smooth, window)
    relief = smooth - slide

    # A first look, without the specks, tells whether there are heads, and how wide they are.
    speck_radius = max(_SPECK_RADIUS * min(grey.shape), _LEAST_SPECK_RADIUS)
    if polarity == "auto":
        polarity = "dark" if morphology.blobs_are_dark(relief, speck_radius) else "bright"
    density = -relief if polarity == "dark" else relief
    blobs = morphology.opened(density, speck_radius)
    leftover_shading = _SLIDE_ERROR * float(np.ptp(slide)) + _ROUNDING * float(np.abs(slide).max())
    bare_slide = morphology.noise_level(relief) + leftover_shading  # Otsu's method would split an empty field too
    in_blob = blobs > max(morphology.otsu_level(blobs), bare_slide)
    if not in_blob.any():
        return np.zeros(grey.shape, np.int32)
    head_width = head_length / _ELONGATION if head_length else morphology.usual_width(in_blob, blobs)

    # An opening removes the tails, so that the level parts heads from slide, and a second one smooths the contours.
    radius = max(_DISC_RADIUS * head_width, _LEAST_DISC_RADIUS)
    heads = morphology.opened(density, radius)
    # Whatever is denser than the usual head counts as no denser. The dark caps would lift the level over the acrosomes.
    heads = np.minimum(heads, np.median(blobs[in_blob]))
    mask = density > morphology.otsu_level(heads)
    mask = morphology.holes_filled(mask, _LARGEST_HOLE * head_width**2)
    mask = morphology.opened(mask.astype(np.uint8), radius) > 0
    return morphology.separate_regions(mask)


# Step 2. Remove the small regions, and the heads at the border (section 2.1).

MIN_AREA = 0.45  # the paper: of the mean head area


def too_small(areas: Floats, is_head: Booleans, min_area: float = MIN_AREA) -> Booleans:
    """Apply the 45% rule.

    Parameters
    ----------
    areas : (regions,) float array
    is_head : (regions,) bool array
        The regions that make the mean.
    min_area : float
        The share of that mean under which a region is too small.

    Returns
    -------
    (regions,) bool array
    """
    if not is_head.any():
        return np.zeros(len(areas), dtype=bool)
    return areas < min_area * areas[is_head].mean()


def status_of(outlines: Floats, shape: tuple[int, ...], min_area: float = MIN_AREA) -> Texts:
    """Tell which regions are scored, and why the others are not.

    Parameters
    ----------
    outlines : (regions, vertices, 2) float array
        As (y, x).
    shape : tuple of int
        The picture's height and width.
    min_area : float
        As for `too_small`. Regions at the border are not whole, so they stay out of the mean.

    Returns
    -------
    (regions,) text array
        `SCORED`, `SMALL` or `BORDER`.
    """
    areas, _ = area_and_centre(outlines)
    is_cut = at_border(outlines, shape)
    status = np.full(len(outlines), SCORED, dtype=object)
    status[too_small(areas, ~is_cut, min_area)] = SMALL
    status[is_cut] = BORDER
    return status


# Step 3. Turn each head to the horizontal, rescale it to 35 x 19, and keep the pixels in that ellipse (section 2.2).

WIDTH = 35  # the paper: the ellipse's major axis, in pixels
HEIGHT = 19  # the paper: its minor axis
ORIGIN = (HEIGHT // 2, WIDTH // 2)
_ROWS, _COLUMNS = np.mgrid[:HEIGHT, :WIDTH]
REACH = np.hypot((_COLUMNS - ORIGIN[1]) / (WIDTH / 2), (_ROWS - ORIGIN[0]) / (HEIGHT / 2))  # 1 on the ellipse
ELLIPSE = REACH <= 1
PIXELS = int(ELLIPSE.sum())
_SLIDE_VIEW = 2.5  # times a head's ellipse; most of so wide a view is slide


def stretched(poses: Poses) -> Floats:
    """Give the (heads, 2, 3) matrices that map the 35 x 19 ellipse onto each head's own."""
    return poses.matrices(ORIGIN, along=poses.lengths / WIDTH, across=poses.widths / HEIGHT)


def resampled(pyramid: Pyramid, matrices: Floats) -> Floats:
    """Read f(x, y), the grey levels in each head's ellipse.

    Parameters
    ----------
    pyramid : Pyramid
        The image.
    matrices : (heads, 2, 3) float array
        From the 35 x 19 frame into the image.

    Returns
    -------
    (heads, PIXELS) float32 array
        The pixels of `ELLIPSE`, in reading order.
    """
    return pyramid.warp(matrices, ELLIPSE.shape)[:, ELLIPSE]


def cap_to_the_left(pyramid: Pyramid, outlines: Floats, polarity: str = "auto") -> Poses:
    """Find each head's main axes, and point it away from its post-nuclear cap, as in the paper's model (section 2.3).

    The cap is the denser half: the darker one of a dark head, and the brighter one of a bright head.

    Parameters
    ----------
    pyramid : Pyramid
        The image.
    outlines : (heads, vertices, 2) float array
        As (y, x).
    polarity : {"auto", "dark", "bright"}
        With "auto", each head is compared with the slide around it.

    Returns
    -------
    Poses
    """
    poses = Poses.from_outlines(outlines, toward=np.zeros(len(outlines)))
    levels = resampled(pyramid, stretched(poses))
    left = levels[:, _COLUMNS[ELLIPSE] < ORIGIN[1]].mean(axis=1)
    right = levels[:, _COLUMNS[ELLIPSE] > ORIGIN[1]].mean(axis=1)
    if polarity == "auto":
        wider = poses.matrices(ORIGIN, _SLIDE_VIEW * poses.lengths / WIDTH, _SLIDE_VIEW * poses.widths / HEIGHT)
        is_dark = levels.mean(axis=1) < np.median(resampled(pyramid, wider), axis=1)
    else:
        is_dark = np.full(len(poses), polarity == "dark")
    cap_is_right = np.where(is_dark, right < left, right > left)
    return poses.reversed(cap_is_right)


# Step 4. Map the grey levels linearly to a given mean and SD (section 2.2, equations 1 and 2).

MEAN = 100.0  # the paper
SD = 8.0  # the paper


def normalized(levels: Floats) -> Floats:
    """Give g(x, y), each head's pattern: its (heads, PIXELS) grey levels with mean 100 and SD 8."""
    return MEAN + SD * standardize(levels, each=True)


# Step 5. The model is the mean and the SD of normal heads at each pixel (section 2.3, equations 3 and 4).
# Step 6. A head's deviation is its largest difference from that mean, in those SDs (section 2.4, equation 5).

SD_FLOOR = 0.1 * SD  # not in the paper, and set by hand: a pixel with an SD near 0 would decide every verdict


@dataclass(frozen=True)
class Template:
    """The paper's model of a normal head.

    Attributes
    ----------
    mean, sd : (PIXELS,) float array
    """

    mean: Floats
    sd: Floats

    @classmethod
    def from_patterns(cls, patterns: Floats) -> "Template":
        """Build the model from the (heads, PIXELS) patterns of normal heads. The paper had 34."""
        return cls(patterns.mean(axis=0), np.maximum(patterns.std(axis=0), SD_FLOOR))

    def departures(self, patterns: Floats) -> Floats:
        """Give the signed (heads, PIXELS) difference of each pattern from the mean, in SDs."""
        return (patterns - self.mean) / self.sd

    def deviations(self, patterns: Floats) -> Floats:
        """Give d, the largest absolute departure of each of the (heads, PIXELS) patterns, as (heads,)."""
        return np.abs(self.departures(patterns)).max(axis=1).astype(np.float64)


# Step 7. A head is normal when its deviation is under a threshold, at which the two errors have the least sum
# (section 2.4, figure 6).

THRESHOLD = 4.25  # the paper, for its own model and optics

_LOWEST_THRESHOLD = 1.0
_HIGHEST_THRESHOLD = 100.0  # the most that the setting takes
_THRESHOLD_DECIMALS = 2  # as the paper gives its own
_BANDWIDTH = 0.5  # set by hand: about half of Silverman's rule of thumb
_KERNEL = np.linspace(-2.5, 2.5, 21)  # bandwidths at which the Gaussian is sampled


def is_normal(deviations: Floats, threshold: float = THRESHOLD) -> Booleans:
    """Classify heads by their (heads,) deviations."""
    return deviations < threshold


def left_out_deviations(faces: Floats) -> Floats:
    """Score each normal head by a model of all the others. A model's own heads would score too low.

    The paper calibrates on 44 further normal heads. Leaving one out at a time lets the same heads do both jobs.

    Parameters
    ----------
    faces : (faces, heads, PIXELS) float array
        The patterns that each head gives to the model. The first face is the one that is scored.

    Returns
    -------
    (heads,) float array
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
    """Give the two error curves of figure 6.

    Parameters
    ----------
    normal, other : (heads,) float array
        The deviations of normal heads, and of non-normal ones.
    thresholds : (thresholds,) float array

    Returns
    -------
    false_rejection, false_acceptance : (thresholds,) float array
        The share of the normal heads that fail, and of the others that pass.
    """
    false_rejection = 1 - np.searchsorted(np.sort(normal), thresholds) / len(normal)
    false_acceptance = np.searchsorted(np.sort(other), thresholds) / len(other)
    return false_rejection, false_acceptance


def best_threshold(normal: Floats, other: Floats) -> float:
    """Find where the two errors have the least sum. The sum is smoothed, so that one head does not decide.

    Parameters
    ----------
    normal, other : (heads,) float array
        The deviations of normal heads, and of non-normal ones, from a model that they did not build.

    Returns
    -------
    float
    """
    highest = min(max(normal.max(), np.median(other)) + 1, _HIGHEST_THRESHOLD)
    thresholds = np.arange(_LOWEST_THRESHOLD, highest, 10.0**-_THRESHOLD_DECIMALS)
    # Deviations are skewed, so the smoothing is over their logarithm.
    bandwidth = _BANDWIDTH * np.log(normal).std() * len(normal) ** -0.2 + 1e-3
    total_error = np.zeros(len(thresholds))
    for shift in _KERNEL:
        false_rejection, false_acceptance = error_rates(normal, other, thresholds * np.exp(shift * bandwidth))
        total_error += (false_rejection + false_acceptance) * np.exp(-(shift**2) / 2)
    equally_good = thresholds[total_error <= total_error.min() + 1e-9]
    return round(float(np.median(equally_good)), _THRESHOLD_DECIMALS)
