"""Fit the spot filter, and then a correction of the bundled judge, to the marks."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from napari_gametes.sperm.teach.candidates import FEATURES, Candidates
from napari_gametes.sperm.teach.finder import Rules, Search
from napari_gametes.sperm.teach.lesson import Lesson
from napari_gametes.sperm.teach.marks import matched
from napari_gametes.sperm.teach.spots import Reduced, SpotMap
from napari_gametes.vision.arrays import Booleans, Floats, Integers

# All are set by hand.
_MIDDLE = 0.15  # head lengths from a mark; pixels this near are a head's middle
_OFF_THE_MIDDLE = 0.375  # pixels beyond this are not
_BACKGROUND_PIXELS = 8000  # from all fields together
_HARD_PIXELS = 2000  # more, which the first filter takes most for heads
_FLAT_SHARE = 0.1  # of the mean energy, added to each pixel's so that bare slide is drawn too

# How far each slope of the correction is expected to lie from 0: its variance, in logits for one SD of its feature.
_TRUSTED_VARIANCE = 0.6  # of the two that sum up all the others
_OTHER_VARIANCE = 0.1
_INTERCEPT_VARIANCE = 4.0
_TRUSTED = ("judge", "spot")
_MERIT = 0.03  # head lengths for a logit: of two objects on one mark, the plainer is the head
_FAINTEST_HEADS = 0.05  # a quantile of the marked heads' contrast
_FAINTER_STILL = 0.3  # of that


def fit_rules(lessons: Sequence[Lesson], search: Search) -> tuple[Rules, list[Candidates]]:
    """Learn from all that is not held out.

    Parameters
    ----------
    lessons : sequence of Lesson
    search : Search
        How the networks look at them.

    Returns
    -------
    rules : Rules
    candidates : list of Candidates
        Those of each whole field, so that what was held out can be tested.
    """
    spot_filter = _fit_spot_filter(lessons, search)
    candidates = [lesson.candidates(search, spot_filter) for lesson in lessons]
    features = []
    contrasts = []
    truths = []
    for lesson, objects in zip(lessons, candidates, strict=True):
        centres = objects.traces.poses.centres
        is_head, _ = matched(centres, lesson.field.points, search.head_length, _MERIT * objects.bundled_logits)
        teaches = lesson.teaches(centres, search.head_length)
        features.append(objects.features[teaches])
        contrasts.append(objects.contrasts[teaches & is_head])
        truths.append(is_head[teaches])
    of_heads = np.concatenate(contrasts)
    if not len(of_heads):
        return Rules(spot_filter, np.zeros(len(FEATURES) + 1), 0.0), candidates
    least_contrast = _FAINTER_STILL * float(np.quantile(of_heads, _FAINTEST_HEADS))
    correction = _fit_correction(np.concatenate(features), np.concatenate(truths))
    return Rules(spot_filter, correction, least_contrast), candidates


def _fit_spot_filter(lessons: Sequence[Lesson], search: Search) -> Floats:
    """Tell the middles of heads from all else, and then again with the worst mistakes added."""
    rng = np.random.default_rng(0)
    pictures = [lesson.reduced(search) for lesson in lessons]
    of_heads = []
    of_others = []
    others_by_field = []
    for lesson, reduced in zip(lessons, pictures, strict=True):
        middles, others = _sorted_pixels(lesson, reduced, search.head_length)
        others_by_field.append(others)
        energy = np.square(reduced.image[*others.T], dtype=float)
        energy += _FLAT_SHARE * np.square(reduced.image).mean() + np.finfo(float).tiny
        drawn = (
            rng.choice(others, _BACKGROUND_PIXELS // len(lessons), p=energy / energy.sum()) if len(others) else others
        )
        features = reduced.features_at(np.concatenate([middles, drawn]))
        of_heads.append(features[: len(middles)])
        of_others.append(features[len(middles) :])

    first = _logistic(np.concatenate(of_heads), np.concatenate(of_others))
    for reduced, others in zip(pictures, others_by_field, strict=True):
        logits = SpotMap.from_filter(reduced, first).logits[*others.T]
        of_others.append(reduced.features_at(others[np.argsort(-logits)[: _HARD_PIXELS // len(lessons)]]))
    return _logistic(np.concatenate(of_heads), np.concatenate(of_others))


def _sorted_pixels(lesson: Lesson, reduced: Reduced, head_length: float) -> tuple[Integers, Integers]:
    """Give the (pixels, 2) rows and columns that are surely a head's middle, and those that surely are not."""
    pixels = np.indices(reduced.image.shape).reshape(2, -1).T
    places = reduced.to_full(pixels.astype(float))
    teaches = lesson.teaches(places, head_length)
    from_mark = lesson.to_nearest_mark(places, _OFF_THE_MIDDLE * head_length) / head_length
    return pixels[teaches & (from_mark < _MIDDLE)], pixels[teaches & (from_mark > _OFF_THE_MIDDLE)]


def _logistic(of_heads: Floats, of_others: Floats) -> Floats:
    """Give the slopes and the intercept that part two sets of (pixels, features)."""
    is_head = np.repeat([True, False], [len(of_heads), len(of_others)])
    fitted = LogisticRegression(solver="newton-cholesky").fit(
        np.concatenate([of_heads, of_others], dtype=float), is_head
    )
    return np.append(fitted.coef_[0], fitted.intercept_)


def _fit_correction(features: Floats, is_head: Booleans) -> Floats:
    """Fit a logistic regression that leaves the bundled judge's logit only as far as the marks ask."""
    means = features.mean(axis=0)
    spreads = np.where(features.std(axis=0) > 0, features.std(axis=0), 1)
    standardized = np.column_stack([(features - means) / spreads, np.ones(len(features))])
    bundled = features[:, FEATURES.index("judge")]
    variances = np.append(
        np.where(np.isin(FEATURES, _TRUSTED), _TRUSTED_VARIANCE, _OTHER_VARIANCE), _INTERCEPT_VARIANCE
    )

    def loss_and_slope(coefficients: Floats) -> tuple[float, Floats]:
        logits = bundled + standardized @ coefficients
        errors = np.logaddexp(0, np.where(is_head, -logits, logits))
        loss = errors.sum() + np.sum(np.square(coefficients) / variances) / 2
        return float(loss), standardized.T @ (expit(logits) - is_head) + coefficients / variances

    fitted = minimize(loss_and_slope, np.zeros(len(variances)), jac=True, method="L-BFGS-B").x
    slopes = fitted[:-1] / spreads
    return np.append(slopes, fitted[-1] - slopes @ means)
