"""Detect sperm heads in every frame of a video.

The finder works with any microscope, but is too slow to run on every frame. Within one video the heads look alike, so
a small perceptron on a few filter responses per pixel does as well, and its peaks jitter less than the finder's
centres. This `PixelClassifier` is trained on the finder's results in a few frames, and then runs on all frames. The
finder still runs on evenly spaced key frames, to tell sperm from debris.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import pairwise

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment, minimize
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import expit, logit

from napari_gametes.core.cells import DEBRIS, SMALL
from napari_gametes.sperm.heads import expected_head_lengths
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.stills.extract import extract_heads
from napari_gametes.sperm.teach.finder import Finder
from napari_gametes.sperm.tracking.track import Detections
from napari_gametes.vision.arrays import Array, Booleans, Floats, Integers
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.pyramid import Pyramid

# All of the numbers below are set by hand. Lengths are in head lengths, unless their names end in _PX.

# The key frames.
_KEY_FRAME_INTERVAL = 15
_TRAINING_FRAMES = 4
_MIN_TRAINING_HEADS = 10  # in all training frames together. With fewer, the finder runs on every frame
_MIN_HEADS_FOR_LENGTH = 4  # fewer are a poor guide to the head length
_MATCH_DISTANCE = 0.6  # between a peak and the finder's centre of the same object
_MAX_PROBABILITY = 0.99  # from one key frame. A peak at which the finder finds nothing gets 1 minus this
_MIN_PROBABILITY = 0.05  # without a pixel classifier, the finder's objects are tracked from this probability
_DEFAULT_HEAD_LENGTH_PX = 12.0  # used if no head was found

# The pixel classifier.
_REDUCED_HEAD_LENGTH_PX = 6.5
_SIGMAS = (0.11, 0.14, 0.23, 0.37, 1.15)  # each blur is applied to the result of the one before
_TEXTURE_SIGMA = 0.21
_MAP_SIGMA = 0.1
_TARGET_SIGMA = 0.2  # of the Gaussian that the classifier is trained to output on each head
_TARGET_POWER = 0.3  # raises the target of an uncertain object, so that it is tracked and its motion can decide
_MIN_PEAK_LOGIT = -2.5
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
    """A frame, and the objects that the finder found in it.

    Attributes
    ----------
    grey : (height, width) float32 array
    centres : (objects, 2) float array
    probabilities : (objects,) float array
        The probability that each object is a head.
    head_lengths : (heads,) float array
        The lengths in pixels of the objects that are heads.
    """

    grey: Floats
    centres: Floats
    probabilities: Floats
    head_lengths: Floats


class VideoDetector:
    """Trains on a few frames of a video. Iterating over it then yields the `Detections` of each frame.

    Parameters
    ----------
    read : callable
        Returns the (height, width) float32 image of a frame number.
    frame_count : int
    settings : SpermSettings
        With the pixel size that applies to this video.
    finder : Finder or None
        A taught finder, or None for the bundled one.

    Attributes
    ----------
    head_length : float
        In pixels.
    unmatched_heads : dict of int to Detections
        The finder's heads that matched no peak of the pixel classifier, by key frame. It is filled during iteration.
    head_counts : list of int
        The number of heads that the finder found in each key frame. It is also filled during iteration.
    """

    def __init__(
        self, read: Callable[[int], Floats], frame_count: int, settings: SpermSettings, finder: Finder | None
    ) -> None:
        self._read = read
        self._frame_count = frame_count
        self._settings = settings
        self._finder = finder
        self.unmatched_heads: dict[int, Detections] = {}
        self.head_counts: list[int] = []

        interval = min(_KEY_FRAME_INTERVAL, max(frame_count // _TRAINING_FRAMES, 1))
        key_frames = range(interval // 2, frame_count, interval)
        chosen = np.unique(np.linspace(0, len(key_frames) - 1, _TRAINING_FRAMES).round().astype(int))
        self._training = {key_frames[index]: self._find_training_heads(read(key_frames[index])) for index in chosen}
        lengths = np.concatenate([key_frame.head_lengths for key_frame in self._training.values()])
        default_length = settings.head_length or _DEFAULT_HEAD_LENGTH_PX
        self.head_length = float(np.median(lengths)) if len(lengths) else default_length

        self._classifier = None
        self._key_frames = range(frame_count)
        if len(lengths) >= _MIN_TRAINING_HEADS and not settings.as_published:
            self._classifier = PixelClassifier.train(list(self._training.values()), self.head_length)
            self._key_frames = key_frames
        if len(lengths) >= _MIN_HEADS_FOR_LENGTH and not (settings.head_length or settings.as_published or finder):
            # This saves the finder from estimating the length again in each key frame.
            self._settings = settings.model_copy(update={"head_length": self.head_length})

    def __iter__(self) -> Iterator[Detections]:
        """Yield each frame's detections. The finder runs in a second thread, alongside the pixel classifier."""
        with ThreadPoolExecutor(1) as finder_thread:
            for start in range(0, self._frame_count, _KEY_FRAME_INTERVAL):
                pending = []
                for frame in range(start, min(start + _KEY_FRAME_INTERVAL, self._frame_count)):
                    grey = self._read(frame)
                    job = finder_thread.submit(self._get_key_frame, frame, grey) if frame in self._key_frames else None
                    pending.append((frame, self._detect_peaks(grey), job))
                for frame, peaks, job in pending:
                    yield self._add_finder_logits(frame, peaks, job.result()) if job else peaks

    def _get_key_frame(self, frame: int, grey: Floats) -> KeyFrame:
        return self._training.get(frame) or self._find_heads(grey)

    def _find_training_heads(self, grey: Floats) -> KeyFrame:
        """Run the finder. If it finds few heads, run it again at the lengths that the pixel size suggests."""
        key_frame = self._find_heads(grey)
        likely = expected_head_lengths([], self._settings.pixel_size)
        has_few_heads = len(key_frame.head_lengths) < _MIN_HEADS_FOR_LENGTH
        return self._find_heads(grey, likely) if likely and has_few_heads else key_frame

    def _find_heads(self, grey: Floats, likely: Sequence[float] = ()) -> KeyFrame:
        heads = extract_heads(grey, self._settings, likely_lengths=likely, finder=self._finder)
        is_head = ~np.isin(heads.status, (DEBRIS, SMALL))
        # The paper's segmentation gives no probability, and a setting may exclude an object that looks like a head.
        probabilities = np.nan_to_num(heads.head_probability, nan=1)
        probabilities[~is_head & (probabilities > 0.5)] = 0
        return KeyFrame(grey, heads.centres, probabilities, heads.poses.lengths[is_head])

    def _detect_peaks(self, grey: Floats) -> Detections:
        centres, logits = self._classifier.detect(grey) if self._classifier else (np.zeros((0, 2)), np.zeros(0))
        return Detections(centres, logits, np.full(len(logits), np.nan))

    def _add_finder_logits(self, frame: int, peaks: Detections, key_frame: KeyFrame) -> Detections:
        """Add the finder's logit to each peak. Without a pixel classifier, return the finder's own objects."""
        logits = logit(key_frame.probabilities.clip(1 - _MAX_PROBABILITY, _MAX_PROBABILITY))
        found = Detections(key_frame.centres, logits, logits)
        self.head_counts.append(len(key_frame.head_lengths))
        if self._classifier is None:
            return found[key_frame.probabilities > _MIN_PROBABILITY]
        distances = cdist(peaks.centres, key_frame.centres) / self.head_length
        is_near = distances < _MATCH_DISTANCE
        # If the finder has two objects on one head, the more probable one is matched.
        rows, columns = linear_sum_assignment(np.where(is_near, distances - 1 - key_frame.probabilities, 0))
        is_pair = is_near[rows, columns]
        finder_logits = np.full(len(peaks.centres), logit(1 - _MAX_PROBABILITY))
        finder_logits[rows[is_pair]] = logits[columns[is_pair]]
        self.unmatched_heads[frame] = found[np.setdiff1d(np.flatnonzero(logits > 0), columns[is_pair])]
        return replace(peaks, finder_logits=finder_logits)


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
            units = self.hidden.T @ inputs[:, : len(chunk)]
            np.matmul(self.output[:-1], np.maximum(units, 0, out=units), out=chunk)
        return logits + self.output[-1]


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
    centres = (key_frame.centres + 0.5) / step - 0.5
    if len(centres):
        near = np.zeros(targets.shape, np.uint8)
        for y, x in np.rint(centres).astype(int).tolist():
            cv2.circle(near, (x, y), int(3 * _TARGET_SIGMA * head_length / step), (1,), cv2.FILLED)
        pixels = np.argwhere(near)
        distances, nearest = KDTree(centres).query(pixels)
        gaussians = np.exp(-np.square(distances * step / head_length / _TARGET_SIGMA) / 2)
        targets[*pixels.T] = gaussians * key_frame.probabilities[nearest] ** _TARGET_POWER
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
        units = np.maximum(inputs @ hidden, 0)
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
