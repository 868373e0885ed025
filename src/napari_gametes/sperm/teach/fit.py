"""Fit a finder to marked fields: first the detector's scale, then the spot filter, then a correction of the logits."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from napari_gametes.learning.detector import Detections
from napari_gametes.learning.weights import Weights
from napari_gametes.sperm.heads import is_same_magnification
from napari_gametes.sperm.segment.find import ScoredObjects, find_in_field
from napari_gametes.sperm.segment.search import DETECTOR_JOB, reduction_for_length, search
from napari_gametes.sperm.teach.candidates import FEATURES, Candidates, ReducedImage, SpotMap, find_candidates
from napari_gametes.sperm.teach.finder import Coefficients, SearchParameters
from napari_gametes.sperm.teach.marks import FinderScore, MarkedField, Strip, is_in_strip, match_marks
from napari_gametes.vision.arrays import Booleans, Floats, Integers
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.pyramid import Pyramid

EMPTY_STRIP: Strip = (0.0, 0.0)

# All of the numbers below are set by hand.

# The detector's scale.
_TRIAL_LENGTHS = tuple(384 / 2 ** (half_octaves / 2) for half_octaves in range(13))  # pixels, down to 6
_MIN_REDUCED_SIDE = 24  # pixels; the detector is not run on a smaller image
_MAX_REDUCED_PIXELS = 6e6  # nor on a larger one
_MAX_FIELDS_SEARCHED = 2
_HIT_DISTANCE = 0.4  # from a mark, as a fraction of the detection's size
_STOP_FRACTION = 0.6  # once the agreement falls to this fraction of the best, the costly finer scales are skipped
_MIN_AGREEMENT = 0.15  # with less, the detector says nothing about the size of the heads
_NEGATIVE_MARGIN = 0.02  # of agreement, by which the inverted image must be better
_FIXED_SCALE_MARGIN = 0.03  # of F1, by which a fixed scale must beat the automatic one
_SUFFICIENT_F1 = 0.85  # if the automatic scale reaches this, no fixed scale is tried
_BLOB_SIGMA = 0.27  # head lengths; at this blur, a head's centre stands out most from its surroundings
_SURROUND_RATIO = 1.6  # of the two blurs in the difference of Gaussians

# The spot filter.
_CENTRE_RADIUS = 0.15  # head lengths; pixels this near to a mark are positive examples
_BACKGROUND_RADIUS = 0.375  # pixels farther than this from every mark are negative examples
_BACKGROUND_PIXELS = 8000  # sampled from all fields together
_HARD_NEGATIVE_PIXELS = 2000  # added for the second fit
_ENERGY_FLOOR = 0.1  # this fraction of the mean energy is added to each pixel's, so that bare slide is sampled too

# The correction. Its slopes, in logits for one SD of a feature, have Gaussian priors with these variances.
_MAIN_FEATURES = ("bundled", "spot")  # these two summarise all the others
_MAIN_VARIANCE = 0.6
_OTHER_VARIANCE = 0.1
_INTERCEPT_VARIANCE = 4.0
_BONUS_PER_LOGIT = 0.03  # head lengths; of two objects on one mark, the clearer is matched to it
_FAINT_HEAD_QUANTILE = 0.05  # of the marked heads' contrasts
_MIN_CONTRAST_FRACTION = 0.3  # of that quantile


class TrainingField:
    """A marked field, with the networks' results on it cached. The strip `held_out` is not trained on."""

    def __init__(self, marked: MarkedField, weights: Weights) -> None:
        self.marked = marked
        self.held_out = EMPTY_STRIP
        self._weights = weights
        self._detections: dict[tuple[float, bool], Detections] = {}
        self._proposals: dict[SearchParameters, ScoredObjects] = {}

    @cached_property
    def bundled(self) -> ScoredObjects:
        """The bundled finder's result."""
        return find_in_field(self.marked.channels, None, weights=self._weights)

    @cached_property
    def deviation(self) -> Pyramid:
        """Each pixel's absolute difference from the background."""
        image = self.marked.channels.strongest_first[0].level(0)
        return Pyramid(np.abs(image - np.median(image)))

    def is_for_training(self, positions: Floats, head_length: float) -> Booleans:
        """Return which of the (points, 2) positions are in the marked area and not held out."""
        return self.marked.is_in_marked_area(positions, head_length) & ~is_in_strip(positions, self.held_out)

    def training_marks(self, head_length: float) -> Floats:
        """Return the (marks, 2) points that may be trained on."""
        return self.marked.points[self.is_for_training(self.marked.points, head_length)]

    def can_search_at(self, head_length: float) -> bool:
        """Return whether the image is neither too small nor too large to search for heads of this length."""
        height, width = np.array(self.marked.channels.shape) / reduction_for_length(head_length)
        return bool(min(height, width) >= _MIN_REDUCED_SIDE and height * width <= _MAX_REDUCED_PIXELS)

    def detect(self, head_length: float, in_negative: bool) -> Detections:
        """Run the detector network alone, at one head length."""
        if (head_length, in_negative) not in self._detections:
            channels = self.marked.channels.negative() if in_negative else self.marked.channels
            self._detections[head_length, in_negative] = search(self._weights[DETECTOR_JOB], channels, head_length)
        return self._detections[head_length, in_negative]

    def propose(self, parameters: SearchParameters) -> ScoredObjects:
        """Return the objects that the networks find with these parameters."""
        if parameters not in self._proposals:
            self._proposals[parameters] = parameters.propose(self._weights, self.marked.channels, self.bundled)
        return self._proposals[parameters]

    def reduce(self, head_length: float) -> ReducedImage:
        """Return the image at the spot filter's scale."""
        return ReducedImage.from_channels(self.marked.channels, head_length)

    def find_candidates(self, parameters: SearchParameters, spot_filter: Floats) -> Candidates:
        """Return the candidates of a finder with these search parameters and this spot filter."""
        head_length = parameters.head_length
        spot_map = SpotMap.from_filter(self.reduce(head_length), spot_filter)
        return find_candidates(self._weights, self.marked.channels, self.propose(parameters), spot_map, head_length)


def choose_search(fields: Sequence[TrainingField]) -> SearchParameters:
    """Keep the detector's automatic scale if it works. Otherwise fix the scale that fits the marks best."""
    fields = sorted(fields, key=lambda field: -len(field.marked.points))[:_MAX_FIELDS_SEARCHED]
    automatic = _automatic_search(fields)
    if automatic and _training_f1(fields, automatic) >= _SUFFICIENT_F1:
        return automatic
    fixed = _best_fixed_search(fields)
    if (
        automatic
        and is_same_magnification(automatic.head_length, fixed.head_length)
        and _training_f1(fields, automatic) > _training_f1(fields, fixed) - _FIXED_SCALE_MARGIN
    ):
        return automatic
    return fixed


def _automatic_search(fields: Sequence[TrainingField]) -> SearchParameters | None:
    """Take the head length from the marked heads that the bundled finder finds. Return None unless it finds most."""
    lengths: list[float] = []
    mark_count = 0
    for field in fields:
        marks = field.training_marks(0)
        poses = field.bundled.traces.poses[field.bundled.logits > 0]
        if len(poses):
            has_mark, _ = match_marks(poses.centres, marks, float(np.median(poses.lengths)))
            lengths += poses.lengths[has_mark].tolist()
        mark_count += len(marks)
    return SearchParameters(float(np.median(lengths))) if 2 * len(lengths) > mark_count else None


def _training_f1(fields: Sequence[TrainingField], parameters: SearchParameters) -> float:
    head_length = parameters.head_length
    score = FinderScore()
    for field in fields:
        found = field.propose(parameters)
        centres = found.traces.poses.centres[found.logits > 0]
        has_mark, has_head = match_marks(centres, field.training_marks(head_length), head_length)
        is_false = ~has_mark & field.is_for_training(centres, head_length)
        score += FinderScore(int(has_head.sum()), int((~has_head).sum()), int(is_false.sum()))
    return score.f1


class _Trial(NamedTuple):
    """Search parameters, and the agreement of their detections with the marks: an F1 weighted by probability."""

    parameters: SearchParameters
    agreement: float


def _best_fixed_search(fields: Sequence[TrainingField]) -> SearchParameters:
    """Try each scale from coarse to fine, in both polarities. If none works, estimate the scale without a network."""
    lengths = [length for length in _TRIAL_LENGTHS if all(field.can_search_at(length) for field in fields)]
    best = _Trial(SearchParameters(_TRIAL_LENGTHS[-1]), 0.0)
    for length in lengths:
        trials = (_try_search(fields, length, in_negative) for in_negative in (False, True))
        trial = max(trials, key=lambda trial: trial.agreement)
        if trial.agreement > best.agreement:
            best = trial
        elif best.agreement > 2 * _MIN_AGREEMENT and trial.agreement < _STOP_FRACTION * best.agreement:
            break
    if best.agreement > _MIN_AGREEMENT:
        return best.parameters
    length = max(lengths or _TRIAL_LENGTHS[-1:], key=lambda length: _blob_response(fields, length))
    return SearchParameters(length, searched_length=length)


def _try_search(fields: Sequence[TrainingField], length: float, in_negative: bool) -> _Trial:
    hit_probabilities: list[Floats] = []
    hit_sizes: list[Floats] = []
    total = 0.0
    for field in fields:
        detections = field.detect(length, in_negative)
        detections = detections[field.is_for_training(detections.centres, 0)]
        marks = field.training_marks(0)
        probabilities = expit(detections.logits)
        total += len(marks) + probabilities.sum()
        if len(detections):
            on_marks = np.where(cdist(marks, detections.centres) < _HIT_DISTANCE * detections.sizes, probabilities, 0)
            # A large detection may cover several marks, but counts once.
            hits = np.unique(on_marks.argmax(axis=1)[on_marks.any(axis=1)])
            hit_probabilities.append(probabilities[hits])
            hit_sizes.append(detections.sizes[hits])
    if not sum(map(len, hit_probabilities)):
        return _Trial(SearchParameters(length, length, in_negative), 0.0)
    weights = np.concatenate(hit_probabilities)
    head_length = float(np.average(np.concatenate(hit_sizes), weights=weights))
    agreement = 2 * weights.sum() / total - (_NEGATIVE_MARGIN if in_negative else 0)
    return _Trial(SearchParameters(head_length, length, in_negative), float(agreement))


def _blob_response(fields: Sequence[TrainingField], length: float) -> float:
    """Return the mean difference of Gaussians at the marks, for uniform or for textured heads, whichever is higher."""
    uniform: list[float] = []
    textured: list[float] = []
    for field in fields:
        reduced = field.reduce(length)
        sigma = _BLOB_SIGMA * length / reduced.step
        marks = reduced.nearest_pixels(field.training_marks(0))
        for pyramid, responses in ((field.marked.channels.strongest_first[0], uniform), (field.deviation, textured)):
            image = pyramid.reduced(reduced.step)
            blobs = blur(image, sigma) - blur(image, _SURROUND_RATIO * sigma)
            responses += blobs[*marks.T].tolist()
    return float(max(abs(np.mean(uniform)), np.mean(textured)))


def fit_coefficients(
    fields: Sequence[TrainingField], parameters: SearchParameters
) -> tuple[Coefficients, list[Candidates]]:
    """Fit the spot filter and the correction to the marks that are not held out.

    Also return the candidates of each whole field, so that the held-out strip can be scored.
    """
    head_length = parameters.head_length
    spot_filter = _fit_spot_filter(fields, head_length)
    candidates_by_field = [field.find_candidates(parameters, spot_filter) for field in fields]
    features = []
    contrasts = []
    labels = []
    for field, candidates in zip(fields, candidates_by_field, strict=True):
        centres = candidates.traces.poses.centres
        bonuses = _BONUS_PER_LOGIT * candidates.bundled_logits
        is_head, _ = match_marks(centres, field.marked.points, head_length, bonuses)
        is_used = field.is_for_training(centres, head_length)
        features.append(candidates.features[is_used])
        contrasts.append(candidates.contrasts[is_used & is_head])
        labels.append(is_head[is_used])
    head_contrasts = np.concatenate(contrasts)
    if not len(head_contrasts):
        return Coefficients(spot_filter, np.zeros(len(FEATURES) + 1), 0.0), candidates_by_field
    min_contrast = _MIN_CONTRAST_FRACTION * float(np.quantile(head_contrasts, _FAINT_HEAD_QUANTILE))
    correction = _fit_correction(np.concatenate(features), np.concatenate(labels))
    return Coefficients(spot_filter, correction, min_contrast), candidates_by_field


def _fit_spot_filter(fields: Sequence[TrainingField], head_length: float) -> Floats:
    """Fit a classifier of head centres against all other pixels, and refit it with hard negatives added."""
    rng = np.random.default_rng(0)
    images = [field.reduce(head_length) for field in fields]
    positives = []
    negatives = []
    backgrounds = []
    for field, reduced in zip(fields, images, strict=True):
        centres, background = _label_pixels(field, reduced, head_length)
        backgrounds.append(background)
        if len(background):
            energy = np.square(reduced.image[*background.T], dtype=float)
            energy += _ENERGY_FLOOR * np.square(reduced.image).mean() + np.finfo(float).tiny
            background = rng.choice(background, _BACKGROUND_PIXELS // len(fields), p=energy / energy.sum())
        features = reduced.features_at(np.concatenate([centres, background]))
        positives.append(features[: len(centres)])
        negatives.append(features[len(centres) :])

    first_filter = _fit_logistic(np.concatenate(positives), np.concatenate(negatives))
    for reduced, background in zip(images, backgrounds, strict=True):
        logits = SpotMap.from_filter(reduced, first_filter).logits[*background.T]
        negatives.append(reduced.features_at(background[np.argsort(-logits)[: _HARD_NEGATIVE_PIXELS // len(fields)]]))
    return _fit_logistic(np.concatenate(positives), np.concatenate(negatives))


def _label_pixels(field: TrainingField, reduced: ReducedImage, head_length: float) -> tuple[Integers, Integers]:
    """Return the (pixels, 2) rows and columns that are certainly a head's centre, and those that certainly are not."""
    pixels = np.indices(reduced.image.shape).reshape(2, -1).T
    positions = reduced.to_full(pixels.astype(float))
    is_used = field.is_for_training(positions, head_length)
    distances, _ = KDTree(field.marked.points).query(positions, distance_upper_bound=_BACKGROUND_RADIUS * head_length)
    distances /= head_length
    return pixels[is_used & (distances < _CENTRE_RADIUS)], pixels[is_used & (distances > _BACKGROUND_RADIUS)]


def _fit_logistic(positives: Floats, negatives: Floats) -> Floats:
    """Return the slopes and the intercept that separate two sets of (pixels, features)."""
    features = np.concatenate([positives, negatives], dtype=float)
    labels = np.repeat([True, False], [len(positives), len(negatives)])
    fitted = LogisticRegression(solver="newton-cholesky").fit(features, labels)
    return np.append(fitted.coef_[0], fitted.intercept_)


def _fit_correction(features: Floats, is_head: Booleans) -> Floats:
    """Fit a logistic regression with the bundled logit as its offset, and priors that keep the correction small."""
    means = features.mean(axis=0)
    sds = np.where(features.std(axis=0) > 0, features.std(axis=0), 1)
    standardised = np.column_stack([(features - means) / sds, np.ones(len(features))])
    bundled = features[:, FEATURES.index("bundled")]
    slope_variances = np.where(np.isin(FEATURES, _MAIN_FEATURES), _MAIN_VARIANCE, _OTHER_VARIANCE)
    variances = np.append(slope_variances, _INTERCEPT_VARIANCE)

    def loss_and_gradient(coefficients: Floats) -> tuple[float, Floats]:
        logits = bundled + standardised @ coefficients
        errors = np.logaddexp(0, np.where(is_head, -logits, logits))
        loss = errors.sum() + np.sum(np.square(coefficients) / variances) / 2
        return float(loss), standardised.T @ (expit(logits) - is_head) + coefficients / variances

    fitted = minimize(loss_and_gradient, np.zeros(len(variances)), jac=True, method="L-BFGS-B").x
    slopes = fitted[:-1] / sds
    return np.append(slopes, fitted[-1] - slopes @ means)
