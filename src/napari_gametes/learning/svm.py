"""PCA, and an SVM whose decisions are calibrated to probabilities by nested cross-validation.

scikit-learn fits them, but they predict from NumPy arrays alone, so that a model file needs no pickle.
scikit-learn and SciPy's optimiser are slow to import and only training needs them, so they are imported when used.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax

from napari_gametes.vision.arrays import Array, Booleans, Floats, Integers

FOLDS = 5

_TINY_VARIANCE = 1e-12  # keeps the scale of constant values finite
_MIN_SD = 1e-6  # a feature with a smaller SD counts as constant

# All set by hand.
_KERNEL_CACHE_MB = 500  # scikit-learn's cache, for a kernel that is too large to precompute
_MAX_PRECOMPUTED_SAMPLES = 7000  # their kernel takes 390 MB
_CALIBRATION_PENALTY = 10  # the logistic regression's C


@dataclass(frozen=True)
class Projection:
    """A linear map that centres features, projects them, and scales them to a total variance of 1.

    Attributes
    ----------
    mean : (features,) float array
    scale : () or (features,) float array
        Applied last.
    axes : (components, features) float array
        The principal axes. Empty if every feature is kept.
    """

    mean: Floats
    scale: Floats
    axes: Floats

    @classmethod
    def from_pca(cls, values: Floats, dimension: int) -> "Projection":
        """Fit a PCA of at most `dimension` components to (samples, features) values. 0 keeps every feature."""
        from sklearn.decomposition import PCA

        if dimension == 0:
            return cls(values.mean(axis=0), _scale_to_unit_variance(values.var(axis=0)), axes=np.zeros((0, 0)))
        sample_count, value_count = values.shape
        components = min(dimension, sample_count - 1, value_count)
        pca = PCA(components, svd_solver="randomized", random_state=0).fit(values)
        return cls(pca.mean_, _scale_to_unit_variance(pca.explained_variance_), pca.components_.astype(np.float32))

    @classmethod
    def standardizing(cls, values: Floats) -> "Projection":
        """Fit a map that gives every column of (samples, features) values the same variance. Constant ones become 0."""
        sd = values.std(axis=0)
        to_unit_sd = np.where(sd > _MIN_SD, 1 / np.maximum(sd, _MIN_SD), 0)
        return cls(values.mean(axis=0), to_unit_sd / np.sqrt(values.shape[1]), axes=np.zeros((0, 0)))

    @property
    def components(self) -> int:
        """The number of values that a projected sample has."""
        return len(self.axes) if self.axes.size else len(self.mean)

    def __call__(self, values: Floats) -> Floats:
        """Project (samples, features) values to (samples, components)."""
        projected = values - self.mean
        if self.axes.size:
            projected = projected @ self.axes.T
        return projected * self.scale


def _scale_to_unit_variance(variances: Floats) -> Floats:
    return np.array(1 / np.sqrt(variances.sum() + _TINY_VARIANCE))


@dataclass(frozen=True)
class Svm:
    """One RBF machine for each pair of classes, and a logistic calibration from their decisions to probabilities.

    Attributes
    ----------
    vectors : (vectors, features) float32 array
        The support vectors of all machines.
    coefficients : (vectors, pairs) float array
        Each vector's weight in each machine.
    intercepts : (pairs,) float array
    gamma : () float array
        The kernel's parameter, as in `rbf_kernel`.
    slopes : (pairs, classes) float array
        The calibration's weights.
    offsets : (classes,) float array
        The calibration's intercepts.
    """

    vectors: Floats
    coefficients: Floats
    intercepts: Floats
    gamma: Floats
    slopes: Floats
    offsets: Floats

    def decisions(self, features: Floats) -> Floats:
        """Return the (samples, pairs) decisions on (samples, features), in scikit-learn's order and sign."""
        return rbf_kernel(features, self.vectors, float(self.gamma)) @ self.coefficients + self.intercepts

    def probabilities(self, features: Floats) -> Floats:
        """Return the calibrated (samples, classes) probabilities of (samples, features)."""
        return softmax(self.decisions(features) @ self.slopes + self.offsets, axis=1)

    @property
    def steepness(self) -> float:
        """For two classes, the log odds of the second that each unit of the decision adds."""
        return float(self.slopes[0, 1] - self.slopes[0, 0])

    @property
    def threshold(self) -> float:
        """For two classes, the decision at which they are equally probable."""
        return float(self.offsets[0] - self.offsets[1]) / max(self.steepness, _MIN_SD)

    def with_threshold(self, threshold: float, steepness: float | None = None) -> "Svm":
        """For two classes, return a copy with another `threshold`, and optionally another `steepness`."""
        slopes = decision_signs(2) * (self.steepness if steepness is None else steepness) / 2
        return replace(self, slopes=slopes, offsets=-threshold * slopes[0])


def rbf_kernel(first: Floats, second: Floats, gamma: float) -> Floats:
    """Return ``exp(-gamma * distance**2)`` between the rows of two arrays, as (first rows, second rows) float64."""
    first = first.astype(np.float64)
    second = second.astype(np.float64)
    # -|a - b|² is 2 a·b - |a|² - |b|², which needs one matrix product and no array of differences.
    exponent = first @ (2 * gamma * second.T)
    exponent -= gamma * np.square(first).sum(axis=1)[:, None]
    exponent -= gamma * np.square(second).sum(axis=1)
    return np.exp(exponent, out=exponent)


def assign_folds(classes: Array, groups: Array, seed: int = 0) -> Integers:
    """Assign samples to cross-validation folds, keeping each group together and spreading each class evenly.

    Parameters
    ----------
    classes : (samples,) array
    groups : (samples,) array
        Equal for samples that must share a fold, such as the duplicates of one cell. At least two values differ.
    seed : int

    Returns
    -------
    (samples,) int array
        From 0 to `FOLDS` - 1. There are fewer folds if there are fewer groups.
    """
    from sklearn.model_selection import StratifiedGroupKFold

    fold_count = min(FOLDS, len(np.unique(groups)))
    splitter = StratifiedGroupKFold(fold_count, shuffle=True, random_state=seed)
    folds = np.zeros(len(classes), dtype=int)
    # The splitter requires features too, but only counts them.
    for fold, (_, held_out) in enumerate(splitter.split(X=classes, y=classes, groups=groups)):
        folds[held_out] = fold
    return folds


def fit_svm(
    features: Floats,
    classes: Integers,
    groups: Array,
    *,
    penalty: float,
    gamma: float,
    weights: Floats,
    calibration_weights: Floats,
) -> tuple[Svm, Floats]:
    """Fit an SVM to all samples, and calibrate it on cross-validated decisions.

    The cross-validation is nested: each fold is scored by machines and a calibration that were fitted to the other
    folds alone.

    Parameters
    ----------
    features : (samples, features) float array
    classes : (samples,) int array
        Numbered consecutively from 0.
    groups : (samples,) array
        As for `assign_folds`.
    penalty, gamma : float
        The SVM's C, and its kernel's gamma.
    weights, calibration_weights : (samples,) float arrays
        Each sample's weight in the SVM, and in the calibration.

    Returns
    -------
    svm : Svm
    held_out : (samples, classes) float array
        Each sample's probabilities, from machines and a calibration that never saw its group.
    """
    fitter = _SubsetFitter(features.astype(np.float32), classes, weights, penalty, gamma)
    targets = _platt_targets(classes, groups) * calibration_weights[:, None]
    folds = assign_folds(classes, groups)
    is_in_fold = [folds == fold for fold in np.unique(folds)]

    decisions = np.zeros((len(classes), fitter.pair_count))
    for rows in is_in_fold:
        decisions[rows] = fitter.held_out_decisions(rows)[rows]

    held_out = np.zeros(targets.shape)
    for rows, inner in zip(is_in_fold, _inner_decisions(fitter, is_in_fold, decisions), strict=True):
        slopes, offsets = _fit_calibration(inner[~rows], targets[~rows])
        held_out[rows] = softmax(decisions[rows] @ slopes + offsets, axis=1)

    slopes, offsets = _fit_calibration(decisions, targets)
    return replace(fitter.fit(np.arange(len(classes))), slopes=slopes, offsets=offsets), held_out


def fit_uncalibrated_svm(features: Floats, classes: Integers, *, penalty: float, gamma: float, weights: Floats) -> Svm:
    """Fit one machine to (samples, features) of the classes 0 and 1. Its log odds are its decision itself."""
    from sklearn.svm import SVC

    svc = SVC(C=penalty, gamma=gamma, cache_size=_KERNEL_CACHE_MB).fit(features, classes, sample_weight=weights)
    return from_scikit_learn(svc, features).with_threshold(0, steepness=1)


def from_scikit_learn(svc: Any, features: Floats) -> Svm:
    """Convert a `sklearn.svm.SVC` with a numeric gamma, fitted to (samples, features), to an uncalibrated `Svm`."""
    class_count = len(svc.classes_)
    pairs = list(combinations(range(class_count), 2))
    class_of_vector = np.repeat(np.arange(class_count), svc.n_support_)
    coefficients = np.zeros((len(pairs), len(class_of_vector)))
    for machine, (first, second) in enumerate(pairs):
        # For each vector, `dual_coef_` has a row for every class except the vector's own.
        of_first = class_of_vector == first
        of_second = class_of_vector == second
        coefficients[machine, of_first] = svc.dual_coef_[second - 1, of_first]
        coefficients[machine, of_second] = svc.dual_coef_[first, of_second]
    return Svm(
        vectors=features[svc.support_].astype(np.float32),
        coefficients=coefficients.T,
        intercepts=svc.intercept_,
        gamma=np.array(svc.gamma),
        slopes=np.zeros((len(pairs), class_count)),
        offsets=np.zeros(class_count),
    )


class _SubsetFitter:
    """Fits machines to subsets of one set of samples. The fits share a precomputed kernel if it is small enough."""

    def __init__(self, features: Floats, classes: Integers, weights: Floats, penalty: float, gamma: float) -> None:
        self._features = features
        self._classes = classes
        self._weights = weights
        self._penalty = penalty
        self._gamma = gamma
        self._class_count = len(np.unique(classes))
        self.pair_count = comb(self._class_count, 2)
        self.kernel = None
        if len(features) <= _MAX_PRECOMPUTED_SAMPLES:
            self.kernel = rbf_kernel(features, features, gamma)

    def fit(self, rows: Integers) -> Svm:
        """Fit machines to some rows, which must include every class."""
        from sklearn.svm import SVC

        svc = SVC(C=self._penalty, gamma=self._gamma, cache_size=_KERNEL_CACHE_MB)
        inputs = self._features[rows]
        if self.kernel is not None:
            svc.set_params(kernel="precomputed")
            inputs = self.kernel[np.ix_(rows, rows)]
        svc.fit(inputs, self._classes[rows], sample_weight=self._weights[rows])
        return from_scikit_learn(svc, self._features[rows])

    def held_out_decisions(self, is_held_out: Booleans) -> Floats:
        """Return (samples, pairs) decisions on the held-out rows, from a fit to the others. Other rows are 0."""
        decisions = np.zeros((len(self._features), self.pair_count))
        rows = np.flatnonzero(~is_held_out)
        if len(np.unique(self._classes[rows])) == self._class_count:  # otherwise a class has no training sample
            decisions[is_held_out] = self.fit(rows).decisions(self._features[is_held_out])
        return decisions


def _inner_decisions(fitter: _SubsetFitter, is_in_fold: list[Booleans], outer: Floats) -> list[Floats]:
    """Return, for each fold, the (samples, pairs) decisions on the other folds that its calibration is fitted to."""
    if fitter.kernel is None:
        # A fit for every pair of folds would double the time, and a few slopes cannot overfit so many samples.
        return [outer] * len(is_in_fold)
    inner: list[Floats] = [np.zeros(outer.shape) for _ in is_in_fold]
    for first, second in combinations(range(len(is_in_fold)), 2):
        decisions = fitter.held_out_decisions(is_in_fold[first] | is_in_fold[second])
        inner[first][is_in_fold[second]] = decisions[is_in_fold[second]]
        inner[second][is_in_fold[first]] = decisions[is_in_fold[first]]
    return inner


def decision_signs(class_count: int) -> Floats:
    """Return a (pairs, classes) array: 1 for the class that a positive decision favours, -1 for its rival, else 0."""
    if class_count == 2:  # scikit-learn flips the sign when there is only one machine
        return np.array([[-1.0, 1.0]])
    one_hot = np.eye(class_count)
    return np.array([one_hot[first] - one_hot[second] for first, second in combinations(range(class_count), 2)])


def _platt_targets(classes: Integers, groups: Array) -> Floats:
    """Return Platt's smoothed (samples, classes) targets, which keep a small, separable set from giving certainty."""
    samples_in_class = np.bincount(classes)
    class_count = len(samples_in_class)
    # Duplicates of a cell add no evidence, so a class's size is its fraction of the groups.
    groups_in_class = samples_in_class[classes] * len(np.unique(groups)) / len(groups)
    smoothing = 1 / (groups_in_class[:, None] + class_count)
    is_own_class = classes[:, None] == np.arange(class_count)
    return np.where(is_own_class, 1 - (class_count - 1) * smoothing, smoothing)


def _fit_calibration(decisions: Floats, weighted_targets: Floats) -> tuple[Floats, Floats]:
    """Fit a logistic regression in which a machine's decision can only raise the probability of the class it chose.

    When the labels carry little information, held-out decisions often lean the wrong way by chance, and an
    unconstrained slope would be negative. Here it stops at 0, so that every sample gets the same probabilities.

    Parameters
    ----------
    decisions : (samples, pairs) float array
        From machines that never saw these samples.
    weighted_targets : (samples, classes) float array
        The target probabilities, times each sample's weight.

    Returns
    -------
    slopes : (pairs, classes) float array
    offsets : (classes,) float array
        The probabilities are the softmax of ``decisions @ slopes + offsets``.
    """
    from scipy.optimize import minimize

    signs = decision_signs(weighted_targets.shape[1])
    pair_count, class_count = signs.shape
    weights = weighted_targets.sum(axis=1, keepdims=True)

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        strengths, offsets = np.split(parameters, [pair_count])
        # Half goes to each of a machine's two classes, so that a strength is the slope of their log odds.
        log_probabilities = log_softmax((decisions * strengths / 2) @ signs + offsets, axis=1)
        loss = -np.sum(weighted_targets * log_probabilities) + np.sum(strengths**2) / (2 * _CALIBRATION_PENALTY)
        excess = weights * np.exp(log_probabilities) - weighted_targets
        by_strength = np.sum(decisions * (excess @ signs.T), axis=0) / 2 + strengths / _CALIBRATION_PENALTY
        return loss, np.concatenate([by_strength, excess.sum(axis=0)])

    bounds = [(0, None)] * pair_count + [(None, None)] * class_count
    best = minimize(loss_and_gradient, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds)
    strengths, offsets = np.split(best.x, [pair_count])
    return signs * strengths[:, None] / 2, offsets
