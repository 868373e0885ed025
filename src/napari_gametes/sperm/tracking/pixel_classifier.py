"""A small perceptron that learns one video's heads from a few of its frames, and then detects them in all.

Within one video the heads look alike, so a few filter responses per pixel are enough. It is several times as fast as a
network, and its peaks jitter less.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.special import expit

from napari_gametes.sperm.tracking.track import Detections
from napari_gametes.vision.arrays import Array, Booleans, Floats, Integers
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.pyramid import Pyramid

# All of the numbers below are set by hand. Lengths are in head lengths, unless their names end in _PX.
_REDUCED_HEAD_LENGTH_PX = 6.5
_SIGMAS = (0.11, 0.14, 0.23, 0.37, 1.15)  # each blur is applied to the result of the one before
_TEXTURE_SIGMA = 0.21
_MAP_SIGMA = 0.1
_TARGET_SIGMA = 0.2  # of the Gaussian that the classifier is trained to output on each head
_TARGET_POWER = 0.3  # raises the target of an uncertain object, so that it is tracked and its motion can decide
_MIN_PEAK_LOGIT = -2.0
_MIN_PEAK_DISTANCE = 0.45  # closer peaks are one object
_SHOULDER_DISTANCE = 0.8  # so are peaks within this distance, if the lower one is faint
_FAINT_LOGIT = -0.5
_HIDDEN_UNITS = 12
_TRAINING_PIXELS = 12_000  # sampled from all training frames together
_ITERATIONS = 80
_WEIGHT_DECAY = 1e-5
_EPSILON = 1e-12
_CHUNK_PIXELS = 8192  # few enough to stay in the processor's cache


@dataclass(frozen=True)
class KeyFrame:
    """A (height, width) float32 frame, and the objects that a finder `found` in it."""

    grey: Floats
    found: Detections


@dataclass(frozen=True, eq=False)
class PixelClassifier:
    """A perceptron that gives each pixel the logit that it is the centre of a head.

    Attributes
    ----------
    head_length : float
        In pixels.
    hidden : (features + 1, units) float32 array
    output : (units + 1,) float32 array
        The weights of the two layers. The last row of each is its bias.
    """

    head_length: float
    hidden: Floats
    output: Floats

    @classmethod
    def train(cls, key_frames: Sequence[KeyFrame], head_length: float) -> "PixelClassifier":
        """Train a classifier. The same frames always give the same weights."""
        rng = np.random.default_rng(0)
        samples = [_sample_pixels(rng, frame, head_length, _TRAINING_PIXELS // len(key_frames)) for frame in key_frames]
        features, targets, weights = map(np.concatenate, zip(*samples, strict=True))
        scales = features.std(axis=0) + _EPSILON
        hidden, output = _fit_perceptron(rng, features / scales, targets, weights / weights.sum())
        hidden[:-1] /= scales[:, None]
        return cls(head_length, hidden, output)

    def detect(self, grey: Floats) -> tuple[Floats, Floats]:
        """Return the (peaks, 2) sub-pixel (y, x) and the (peaks,) logits of the possible heads in a float32 frame."""
        step = _reduction_step(self.head_length)
        features = _compute_features(grey, self.head_length)
        head_pixels = self.head_length / step
        logits = blur(self._predict(features), _MAP_SIGMA * head_pixels)

        side = 2 * max(1, int(_MIN_PEAK_DISTANCE * head_pixels)) + 1
        maxima = cv2.dilate(logits, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)))
        is_peak = (logits == maxima) & (logits > _MIN_PEAK_LOGIT)
        peaks = np.column_stack(divmod(np.flatnonzero(is_peak), logits.shape[1]))
        peaks = peaks[~_are_shoulders(peaks / head_pixels, logits[*peaks.T])]
        centres = peaks + _subpixel_offsets(logits, peaks)
        return (centres + 0.5) * step - 0.5, logits[*peaks.T].astype(float)

    def _predict(self, features: list[Floats]) -> Floats:
        """Return the (height, width) logits for the feature maps. They are computed in chunks."""
        logits = np.empty_like(features[0])
        flat_features = [feature.reshape(-1) for feature in features]
        inputs = np.ones((len(features) + 1, _CHUNK_PIXELS), np.float32)
        for start in range(0, logits.size, _CHUNK_PIXELS):
            chunk = logits.reshape(-1)[start : start + _CHUNK_PIXELS]
            np.stack([feature[start : start + len(chunk)] for feature in flat_features], out=inputs[:-1, : len(chunk)])
            np.matmul(self.output[:-1], _rectify(self.hidden.T @ inputs[:, : len(chunk)]), out=chunk)
        return logits + self.output[-1]


def _rectify(units: Floats) -> Floats:
    """Set the negative values of a two-dimensional array to 0, in place. `np.maximum` takes ten times as long."""
    return np.asarray(cv2.threshold(units, 0, 0, cv2.THRESH_TOZERO, dst=units)[1])


def _reduction_step(head_length: float) -> float:
    """Return the side of a pixel of the reduced frame, in pixels of the full frame."""
    return max(head_length / _REDUCED_HEAD_LENGTH_PX, 1)


def _compute_features(grey: Floats, head_length: float) -> list[Floats]:
    """Return the (height, width) float32 feature maps of the reduced frame."""
    step = _reduction_step(head_length)
    head_pixels = head_length / step
    blurs = [Pyramid(grey).reduced(step)]
    for sigma in _SIGMAS:
        blurs.append(blur(blurs[-1], sigma * head_pixels))
    blobs = [finer - coarser for finer, coarser in pairwise(blurs[1:])]
    gradient_y: Array = cv2.Sobel(blurs[2], cv2.CV_32F, 0, 1, ksize=1)  # in relief contrast, a head is a gradient
    gradient_x: Array = cv2.Sobel(blurs[2], cv2.CV_32F, 1, 0, ksize=1)
    edges = np.sqrt(gradient_y**2 + gradient_x**2)  # the last digit of cv2.magnitude depends on memory alignment
    textures = [blur(detail, _TEXTURE_SIGMA * head_pixels) for detail in (edges, cv2.absdiff(blurs[1], blurs[3]))]
    return [*blobs, gradient_y, gradient_x, edges, *textures]


def _sample_pixels(
    rng: np.random.Generator, key_frame: KeyFrame, head_length: float, count: int
) -> tuple[Floats, Floats, Floats]:
    """Sample about `count` training pixels, mostly from heads and other objects that stand out.

    Return their (pixels, features) features, (pixels,) targets and (pixels,) weights, all as float32.
    """
    step = _reduction_step(head_length)
    maps = np.array(_compute_features(key_frame.grey, head_length))
    features = maps.reshape(len(maps), -1).T
    targets: Floats = np.zeros(maps.shape[1:], np.float32)
    centres = (key_frame.found.centres + 0.5) / step - 0.5
    if len(centres):
        near = np.zeros(targets.shape, np.uint8)
        for y, x in np.rint(centres).astype(int).tolist():
            cv2.circle(near, (x, y), int(3 * _TARGET_SIGMA * head_length / step), (1,), cv2.FILLED)
        pixels = np.argwhere(near)
        distances, nearest = KDTree(centres).query(pixels)
        gaussians = np.exp(-np.square(distances * step / head_length / _TARGET_SIGMA) / 2)
        targets[*pixels.T] = gaussians * expit(key_frame.found.finder_logits[nearest]) ** _TARGET_POWER
    targets = targets.ravel()

    energy = np.square(features[:, -1], dtype=float) + _EPSILON
    importance = 1 / len(energy) + 2 * energy / energy.sum() + 2 * targets / (targets.sum() + _EPSILON)
    probabilities = np.minimum(count * importance / importance.sum(), 1)
    is_sampled = rng.random(len(probabilities)) < probabilities
    # The square root undoes only part of the oversampling, so that a faint head still gives a peak.
    return features[is_sampled], targets[is_sampled], (probabilities[is_sampled] ** -0.5).astype(np.float32)


def _fit_perceptron(
    rng: np.random.Generator, features: Floats, targets: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Fit both layers by cross-entropy. scikit-learn's perceptron does not accept targets between 0 and 1."""
    inputs = np.column_stack([features, np.ones(len(features))]).astype(np.float32)

    def unpack(parameters: Floats) -> tuple[Floats, Floats]:
        hidden, output = np.split(parameters.astype(np.float32), [-_HIDDEN_UNITS - 1])
        return hidden.reshape(-1, _HIDDEN_UNITS), output

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        hidden, output = unpack(parameters)
        units = _rectify(inputs @ hidden)
        logits = units @ output[:-1] + output[-1]
        loss = weights @ (np.logaddexp(0, logits) - targets * logits)
        errors = weights * (expit(logits) - targets)
        hidden_gradient = (inputs.T * errors) @ (units > 0) * output[:-1]
        gradient = np.concatenate([hidden_gradient.ravel(), errors @ units, [errors.sum()]])
        return loss + _WEIGHT_DECAY * parameters @ parameters, gradient + 2 * _WEIGHT_DECAY * parameters

    start = rng.normal(0, 0.3, (inputs.shape[1] + 1) * _HIDDEN_UNITS + 1)
    start[-1] = _MIN_PEAK_LOGIT
    return unpack(minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS}).x)


def _are_shoulders(positions: Floats, logits: Floats) -> Booleans:
    """Return which of the (peaks, 2) positions, in head lengths, are faint peaks beside a higher one.

    Such a peak is usually part of the same cell, and linking could switch from the head to it.
    """
    pairs = KDTree(positions).query_pairs(_SHOULDER_DISTANCE, output_type="ndarray")
    lower = np.take_along_axis(pairs, logits[pairs].argmin(axis=1, keepdims=True), axis=1)
    return np.isin(np.arange(len(positions)), lower) & (logits < _FAINT_LOGIT)


def _subpixel_offsets(logits: Floats, peaks: Integers) -> Floats:
    """Return the (peaks, 2) offsets from the peaks' pixels to the vertex of a parabola through their neighbours."""
    last = np.array(logits.shape) - 1
    middle = logits[*peaks.T]
    offsets = []
    for axis_step in np.eye(2, dtype=int):
        before = logits[*np.abs(peaks - axis_step).T]  # mirrored at the edges
        after = logits[*(last - np.abs(last - peaks - axis_step)).T]
        offsets.append((after - before) / (2 * (2 * middle - before - after) + _EPSILON))
    return np.column_stack(offsets)
