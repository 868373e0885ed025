"""A quick filter that learns, from the finder's heads in a few frames of one video, to spot heads in all the others.

The finder must know any microscope, and takes too long to look at every frame. Within one video heads look alike, so
a small perceptron on a few blurs of each pixel does as well. Its peaks also jitter less than the finder's centres.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.special import expit

from napari_gametes.vision.arrays import Array, Booleans, Floats, Integers
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.pyramid import Pyramid

# All are set by hand. Lengths are in head lengths.
_HEAD_PIXELS = 6.5  # a head's length in the reduced frame
_BLURS = (0.11, 0.14, 0.23, 0.37, 1.15)  # each is applied to the one before
_TEXTURE_BLUR = 0.21
_MAP_BLUR = 0.1
_MIDDLE = 0.2  # the SD of the bell that the filter learns to draw on a head
_DOUBT_POWER = 0.3  # lifts a doubtful object's bell, so that it is followed and its swimming can speak for it
_LEAST_LOGIT = -2.5  # of a peak
_SAME_HEAD = 0.45  # peaks that are closer are one
_SHOULDER = 0.8  # and so are these, if the lower one is faint
_FAINT_LOGIT = -0.5
_HIDDEN_UNITS = 12
_LESSON_PIXELS = 12_000  # that are drawn for the fit, from all frames together
_ITERATIONS = 80
_DECAY = 1e-5
_TINY = 1e-12
_PIXELS_AT_ONCE = 8192  # they stay in the processor's cache


@dataclass(frozen=True)
class Lesson:
    """What the finder saw in one frame.

    Attributes
    ----------
    grey : (height, width) float32 array
    centres : (objects, 2) float array
    probabilities : (objects,) float array
        That each is a head.
    head_lengths : (heads,) float array
        In pixels, of those that are.
    """

    grey: Floats
    centres: Floats
    probabilities: Floats
    head_lengths: Floats


@dataclass(frozen=True, eq=False)
class Spotter:
    """The fitted filter.

    Attributes
    ----------
    head_length : float
        In pixels.
    hidden : (features + 1, units) float32 array
    output : (units + 1,) float32 array
        The perceptron's layers. The last row of each is its bias.
    """

    head_length: float
    hidden: Floats
    output: Floats

    @classmethod
    def from_lessons(cls, lessons: Sequence[Lesson], head_length: float) -> "Spotter":
        """Fit it. The same lessons give the same filter."""
        rng = np.random.default_rng(0)
        drawn = [_drawn_pixels(rng, lesson, head_length, _LESSON_PIXELS // len(lessons)) for lesson in lessons]
        features, targets, weights = map(np.concatenate, zip(*drawn, strict=True))
        scales = features.std(axis=0) + _TINY
        hidden, output = _fitted(rng, features / scales, targets, weights / weights.sum())
        hidden[:-1] /= scales[:, None]
        return cls(head_length, hidden, output)

    def spots(self, grey: Floats) -> tuple[Floats, Floats]:
        """Find what may be heads in a (height, width) float32 frame.

        Returns
        -------
        centres : (spots, 2) float array
            As (y, x), between pixels.
        logits : (spots,) float array
            That each is a head.
        """
        step = _step_for(self.head_length)
        features = _features(grey, self.head_length)
        head_pixels = self.head_length / step
        logits = blur(self._logits(features), _MAP_BLUR * head_pixels)

        side = 2 * max(1, int(_SAME_HEAD * head_pixels)) + 1
        highest = cv2.dilate(logits, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)))
        peaks = np.column_stack(divmod(np.flatnonzero((logits == highest) & (logits > _LEAST_LOGIT)), logits.shape[1]))
        peaks = peaks[~_are_shoulders(peaks / head_pixels, logits[*peaks.T])]
        centres = peaks + _summits(logits, peaks)
        return (centres + 0.5) * step - 0.5, logits[*peaks.T].astype(float)

    def _logits(self, features: list[Floats]) -> Floats:
        """Run the perceptron on (height, width) maps, a few rows at a time."""
        logits = np.empty_like(features[0])
        pixels = [each.reshape(-1) for each in features]
        inputs = np.ones((len(features) + 1, _PIXELS_AT_ONCE), np.float32)
        for start in range(0, logits.size, _PIXELS_AT_ONCE):
            some = logits.reshape(-1)[start : start + _PIXELS_AT_ONCE]
            np.stack([each[start : start + len(some)] for each in pixels], out=inputs[:-1, : len(some)])
            units = self.hidden.T @ inputs[:, : len(some)]
            np.matmul(self.output[:-1], np.maximum(units, 0, out=units), out=some)
        return logits + self.output[-1]


def _step_for(head_length: float) -> float:
    return max(head_length / _HEAD_PIXELS, 1)


def _features(grey: Floats, head_length: float) -> list[Floats]:
    """Describe each pixel of the reduced frame, in one (height, width) float32 map a feature."""
    step = _step_for(head_length)
    head_pixels = head_length / step
    blurs = [Pyramid(grey).reduced(step)]
    for sigma in _BLURS:
        blurs.append(blur(blurs[-1], sigma * head_pixels))
    blobs = [finer - coarser for finer, coarser in pairwise(blurs[1:])]
    slope_y: Array = cv2.Sobel(blurs[2], cv2.CV_32F, 0, 1, ksize=1)  # under relief contrast, a head is a slope
    slope_x: Array = cv2.Sobel(blurs[2], cv2.CV_32F, 1, 0, ksize=1)
    edges = np.sqrt(slope_y**2 + slope_x**2)  # the last digit of OpenCV's depends on where in memory they lie
    textures = [blur(each, _TEXTURE_BLUR * head_pixels) for each in (edges, cv2.absdiff(blurs[1], blurs[3]))]
    return [*blobs, slope_y, slope_x, edges, *textures]


def _drawn_pixels(
    rng: np.random.Generator, lesson: Lesson, head_length: float, count: int
) -> tuple[Floats, Floats, Floats]:
    """Draw some pixels, mostly of heads and of other things that stand out.

    Returns
    -------
    features : (pixels, features) float32 array
    targets, weights : (pixels,) float32 array
    """
    step = _step_for(head_length)
    maps = np.array(_features(lesson.grey, head_length))
    features = maps.reshape(len(maps), -1).T
    targets: Floats = np.zeros(maps.shape[1:], np.float32)
    centres = (lesson.centres + 0.5) / step - 0.5
    if len(centres):
        near = np.zeros(targets.shape, np.uint8)
        for y, x in np.rint(centres).astype(int).tolist():
            cv2.circle(near, (x, y), int(3 * _MIDDLE * head_length / step), (1,), cv2.FILLED)
        pixels = np.argwhere(near)
        distances, nearest = KDTree(centres).query(pixels)
        bells = np.exp(-np.square(distances * step / head_length / _MIDDLE) / 2)
        targets[*pixels.T] = bells * lesson.probabilities[nearest] ** _DOUBT_POWER
    targets = targets.ravel()

    energy = np.square(features[:, -1], dtype=float) + _TINY
    interest = 1 / len(energy) + 2 * energy / energy.sum() + 2 * targets / (targets.sum() + _TINY)
    chances = np.minimum(count * interest / interest.sum(), 1)
    is_drawn = rng.random(len(chances)) < chances
    # The root leaves the rare pixels more say than they have in the frame, so that a faint head still peaks.
    return features[is_drawn], targets[is_drawn], (chances[is_drawn] ** -0.5).astype(np.float32)


def _fitted(rng: np.random.Generator, features: Floats, targets: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Fit both layers by cross-entropy. scikit-learn's perceptron takes no targets between 0 and 1."""
    inputs = np.column_stack([features, np.ones(len(features))]).astype(np.float32)

    def layers(parameters: Floats) -> tuple[Floats, Floats]:
        hidden, output = np.split(parameters.astype(np.float32), [-_HIDDEN_UNITS - 1])
        return hidden.reshape(-1, _HIDDEN_UNITS), output

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        hidden, output = layers(parameters)
        units = np.maximum(inputs @ hidden, 0)
        logits = units @ output[:-1] + output[-1]
        loss = weights @ (np.logaddexp(0, logits) - targets * logits)
        errors = weights * (expit(logits) - targets)
        of_hidden = (inputs.T * errors) @ (units > 0) * output[:-1]
        gradient = np.concatenate([of_hidden.ravel(), errors @ units, [errors.sum()]])
        return loss + _DECAY * parameters @ parameters, gradient + 2 * _DECAY * parameters

    start = rng.normal(0, 0.3, (inputs.shape[1] + 1) * _HIDDEN_UNITS + 1)
    start[-1] = _LEAST_LOGIT
    return layers(minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS}).x)


def _are_shoulders(places: Floats, logits: Floats) -> Booleans:
    """Tell which of some (peaks, 2) places, in head lengths, are faint and lie beside a higher peak."""
    pairs = KDTree(places).query_pairs(_SHOULDER, output_type="ndarray")
    lower = np.take_along_axis(pairs, logits[pairs].argmin(axis=1, keepdims=True), axis=1)
    return np.isin(np.arange(len(places)), lower) & (logits < _FAINT_LOGIT)


def _summits(logits: Floats, peaks: Integers) -> Floats:
    """Give the (peaks, 2) offsets from some peaks' pixels to the top of a parabola through their neighbours."""
    last = np.array(logits.shape) - 1
    middles = logits[*peaks.T]
    offsets = []
    for along in np.eye(2, dtype=int):
        before = logits[*np.abs(peaks - along).T]  # mirrored at the edges
        after = logits[*(last - np.abs(last - peaks - along)).T]
        offsets.append((after - before) / (2 * (2 * middles - before - after) + _TINY))
    return np.column_stack(offsets)
