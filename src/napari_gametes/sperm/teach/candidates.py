"""The candidate objects that a taught finder classifies, and their features.

Candidates come from the bundled networks and from a spot filter. The spot filter is a linear pixel classifier that is
fitted to the marked heads alone. It does not depend on the networks, so it can find the heads that they miss.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from napari_gametes.learning.detector import Detections, local_contrast
from napari_gametes.learning.weights import Weights
from napari_gametes.sperm.segment.find import ScoredObjects
from napari_gametes.sperm.segment.outline import OUTLINE_JOB, Traces, trace_at_points
from napari_gametes.vision.arrays import Floats, Integers
from napari_gametes.vision.colour import Channels

# Saved finders were fitted with all of the numbers below, which are set by hand, and with the features in this order.

# The spot filter. Lengths are in pixels of the reduced image.
_REDUCED_HEAD_LENGTH = 8
_SIGMAS = (0.8, 1.3, 2.0, 3.2, 5.0)
_TEXTURE_SIGMA = 2.0
_MAP_SIGMA = 0.7
_PEAK_WINDOW = 5
_MIN_PEAK_LOGIT = -4.5  # lower peaks are not worth outlining
_MAX_PEAKS = 3000
PIXEL_FEATURE_COUNT = 6 * len(_SIGMAS)

# The candidates.
FEATURES = ("bundled", "spot", "head", "tail", "length", "width", "blur", "strength", "proximity", "neighbour_lead")
_SAME_OBJECT_DISTANCE = 0.45  # head lengths; a peak this near to an object that the networks proposed is that object
_SAME_HEAD_OVERLAP = 0.55  # two outlined objects that overlap by this much are one
_UNPROPOSED_LOGIT = -6.0  # stands in for the bundled logit of an object that the detector did not propose
_MAX_LOGIT = 8.0
_NEIGHBOUR_DISTANCE = 1.5  # head lengths; a neighbour that is farther away has no effect
_EPSILON = 1e-12


@dataclass(frozen=True)
class ReducedImage:
    """An image at the scale of the spot filter.

    Attributes
    ----------
    image : (height, width) float32 array
        The local contrast.
    step : float
        The side of one of its pixels, in pixels of the full image.
    """

    image: Floats
    step: float

    @classmethod
    def from_channels(cls, channels: Channels, head_length: float) -> "ReducedImage":
        """Reduce an image whose heads are `head_length` pixels long."""
        step = head_length / _REDUCED_HEAD_LENGTH
        return cls(local_contrast([channels.strongest_first[0].reduced(step)])[0], step)

    def to_full(self, points: Floats) -> Floats:
        """Convert (points, 2) coordinates in this image to those in the full image."""
        return (points + 0.5) * self.step - 0.5

    def nearest_pixels(self, points: Floats) -> Integers:
        """Return the (points, 2) rows and columns in this image that are nearest to points of the full image."""
        return np.clip(np.rint((points + 0.5) / self.step - 0.5).astype(int), 0, np.array(self.image.shape) - 1)

    def features(self) -> Iterator[Floats]:
        """Yield `PIXEL_FEATURE_COUNT` (height, width) feature maps. None depends on the orientation of a head."""
        sharper = self.image
        for sigma in _SIGMAS:
            smooth = np.asarray(cv2.GaussianBlur(self.image, (0, 0), sigma), np.float32)
            gradient_y, gradient_x = _gradient(smooth, sigma)
            hessian_yy, hessian_yx = _gradient(gradient_y, sigma)
            _, hessian_xx = _gradient(gradient_x, sigma)
            yield smooth
            yield np.abs(smooth)
            yield hessian_yy + hessian_xx  # blobs
            yield np.hypot((hessian_yy - hessian_xx) / 2, hessian_yx)  # ridges
            yield np.hypot(gradient_y, gradient_x)  # edges
            yield np.asarray(cv2.GaussianBlur(np.abs(sharper - smooth), (0, 0), _TEXTURE_SIGMA), np.float32)
            sharper = smooth

    def features_at(self, pixels: Integers) -> Floats:
        """Return the (pixels, PIXEL_FEATURE_COUNT) features at (pixels, 2) rows and columns."""
        return np.column_stack([feature[*pixels.T] for feature in self.features()])


def _gradient(image: Floats, sigma: float) -> tuple[Floats, Floats]:
    """Return an image's derivatives along y and x, as the change over `sigma` pixels."""
    along_y = cv2.Sobel(image, cv2.CV_32F, 0, 1, ksize=1, scale=sigma / 2)
    along_x = cv2.Sobel(image, cv2.CV_32F, 1, 0, ksize=1, scale=sigma / 2)
    return np.asarray(along_y, np.float32), np.asarray(along_x, np.float32)


@dataclass(frozen=True)
class SpotMap:
    """The spot filter's response to a `reduced` image: the (height, width) `logits` that a pixel is a head's centre."""

    reduced: ReducedImage
    logits: Floats

    @classmethod
    def from_filter(cls, reduced: ReducedImage, coefficients: Floats) -> "SpotMap":
        """Apply a filter's (PIXEL_FEATURE_COUNT + 1,) coefficients, of which the last is the intercept."""
        *slopes, intercept = coefficients.astype(np.float32)
        logits = np.full(reduced.image.shape, intercept)
        for slope, feature in zip(slopes, reduced.features(), strict=True):
            logits += slope * feature
        return cls(reduced, np.asarray(cv2.GaussianBlur(logits, (0, 0), _MAP_SIGMA), np.float32))

    def find_peaks(self) -> Floats:
        """Return the (peaks, 2) positions in the full image that may be heads, the most likely first."""
        is_maximum = self.logits == cv2.dilate(self.logits, np.ones((_PEAK_WINDOW, _PEAK_WINDOW), np.uint8))
        pixels = np.argwhere(is_maximum & (self.logits > _MIN_PEAK_LOGIT))
        best_first = np.argsort(-self.logits[*pixels.T], kind="stable")
        return self.reduced.to_full(pixels[best_first[:_MAX_PEAKS]].astype(float))

    def max_near(self, points: Floats) -> Floats:
        """Return the (points,) highest logits within one reduced pixel of (points, 2) positions in the full image."""
        dilated = np.asarray(cv2.dilate(self.logits, np.ones((3, 3), np.uint8)), float)
        return dilated[*self.reduced.nearest_pixels(points).T]


@dataclass(frozen=True)
class Candidates:
    """The candidate objects of one field.

    Attributes
    ----------
    traces : Traces
    features : (objects, len(FEATURES)) float array
    contrasts : (objects,) float array
        Each object's RMS contrast, divided by the image's mean brightness.
    """

    traces: Traces
    features: Floats
    contrasts: Floats

    @property
    def bundled_logits(self) -> Floats:
        """The bundled finder's (objects,) logits that they are heads."""
        return self.features[:, FEATURES.index("bundled")]


def find_candidates(
    weights: Weights, channels: Channels, proposed: ScoredObjects, spots: SpotMap, head_length: float
) -> Candidates:
    """Add the spot filter's peaks to the objects that the networks `proposed`, and compute the features of all.

    `head_length` is that of the marked heads, in pixels.
    """
    found = _add_peaks(weights, channels, proposed, spots.find_peaks(), head_length)
    traces = found.traces
    if not len(traces):
        return Candidates(traces, np.zeros((0, len(FEATURES))), np.zeros(0))
    poses = traces.poses
    bundled = _clip_logits(found.logits)
    spot = _clip_logits(spots.max_near(poses.centres))

    strengths = np.sqrt(np.square(traces.thumbnails[:, 0]).mean(axis=1)) + _EPSILON
    confidence = expit(bundled) + expit(spot)
    typical_strength = np.quantile(strengths, 0.5, weights=confidence, method="inverted_cdf")

    # An object beside a clearer one is often the midpiece or the halo of that one.
    distances, neighbours = KDTree(poses.centres).query(poses.centres, k=2)
    neighbours = np.minimum(neighbours[:, 1], len(traces) - 1)  # a lone object's neighbour is infinitely far away
    proximity = _NEIGHBOUR_DISTANCE - np.minimum(distances[:, 1] / head_length, _NEIGHBOUR_DISTANCE)

    columns = {
        "bundled": bundled,
        "spot": spot,
        "head": _clip_logits(traces.head),
        "tail": _clip_logits(traces.tail),
        "length": np.log(poses.lengths / head_length),
        "width": np.log(poses.widths / head_length),
        "blur": np.log(traces.blur),
        "strength": np.log(strengths / typical_strength),
        "proximity": proximity,
        "neighbour_lead": proximity * (confidence[neighbours] - confidence),
    }
    grey = channels.grey.level(0)
    brightness = cv2.norm(grey, cv2.NORM_L1) / grey.size + _EPSILON
    return Candidates(traces, np.column_stack([columns[name] for name in FEATURES]), strengths / brightness)


def _add_peaks(
    weights: Weights, channels: Channels, proposed: ScoredObjects, peaks: Floats, head_length: float
) -> ScoredObjects:
    """Outline those of the (peaks, 2) where nothing was proposed. Of two objects that coincide, the first is kept."""
    if len(proposed.traces):
        distances, _ = KDTree(proposed.traces.poses.centres).query(peaks)
        peaks = peaks[distances > _SAME_OBJECT_DISTANCE * head_length]
    if not len(peaks):
        return proposed
    traces = proposed.traces.concatenate(trace_at_points(weights[OUTLINE_JOB], channels, peaks, head_length))
    logits = np.concatenate([proposed.logits, np.full(len(peaks), _UNPROPOSED_LOGIT)])
    rows = np.arange(len(traces))
    in_order = Detections(traces.poses.centres, traces.poses.lengths, -rows.astype(float), rows)
    distinct = in_order.suppress_overlaps(_SAME_HEAD_OVERLAP)
    return ScoredObjects(traces, logits)[np.union1d(rows[: len(proposed.traces)], distinct.extras)]


def _clip_logits(logits: Floats) -> Floats:
    return np.clip(logits, -_MAX_LOGIT, _MAX_LOGIT)
