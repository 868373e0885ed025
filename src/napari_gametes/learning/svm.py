"""PCA and a calibrated SVM. scikit-learn fits them; they predict from plain arrays, so that no pickle is stored.

scikit-learn is slow to import and only training needs it, so each function that fits imports it.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
from scipy.special import softmax

from napari_gametes.learning.calibration import fit_logistic_map, smoothed_targets
from napari_gametes.learning.folds import folds_of
from napari_gametes.vision.arrays import Array, Booleans, Floats, Integers

_TINY_VARIANCE = 1e-12  # keeps the scale of constant values finite
_LEAST_SPREAD = 1e-6  # a value whose SD is smaller counts as constant

_KERNEL_CACHE_MB = 500  # set by hand: scikit-learn's, for a kernel that is too large to hold whole
_MOST_FOR_WHOLE_KERNEL = 7000  # set by hand: samples, whose kernel takes 390 MB


@dataclass(frozen=True)
class Projection:
    """Centre, project, and scale to a total variance of 1.

    Attributes
    ----------
    mean : (values,) float array
    scale : () or (values,) float array
        Applied last.
    axes : (components, values) float array
        The principal axes. Empty if every value is kept.
    """

    mean: Floats
    scale: Floats
    axes: Floats

    @classmethod
    def from_pca(cls, values: Floats, dimension: int) -> "Projection":
        """Fit a projection on the principal components.

        Parameters
        ----------
        values : (samples, values) float array
        dimension : int
            How many components to keep, as far as there are samples and values. 0 keeps every value.

        Returns
        -------
        Projection
        """
        from sklearn.decomposition import PCA

        if dimension == 0:
            return cls(values.mean(axis=0), _scale_to_unit_variance(values.var(axis=0)), axes=np.zeros((0, 0)))
        sample_count, value_count = values.shape
        components = min(dimension, sample_count - 1, value_count)
        pca = PCA(components, svd_solver="randomized", random_state=0).fit(values)
        return cls(pca.mean_, _scale_to_unit_variance(pca.explained_variance_), pca.components_.astype(np.float32))

    @classmethod
    def from_spreads(cls, values: Floats) -> "Projection":
        """Fit a projection that keeps every value, and gives each the same variance.

        Parameters
        ----------
        values : (samples, values) float array

        Returns
        -------
        Projection
            It takes a value that was constant to 0.
        """
        spread = values.std(axis=0)
        to_unit_spread = np.where(spread > _LEAST_SPREAD, 1 / np.maximum(spread, _LEAST_SPREAD), 0)
        return cls(values.mean(axis=0), to_unit_spread / np.sqrt(values.shape[1]), axes=np.zeros((0, 0)))

    def __call__(self, values: Floats) -> Floats:
        """Project samples.

        Parameters
        ----------
        values : (samples, values) float array

        Returns
        -------
        (samples, components) float array
        """
        projected = values - self.mean
        if self.axes.size:
            projected = projected @ self.axes.T
        return projected * self.scale


@dataclass(frozen=True)
class Svm:
    """An RBF machine for each pair of classes, and a logistic map from their decisions to probabilities.

    Attributes
    ----------
    vectors : (vectors, features) float32 array
        The support vectors of all the machines.
    coefficients : (vectors, pairs) float array
        Each vector's weight in each machine.
    intercepts : (pairs,) float array
    gamma : () float array
        The kernel's, as in `rbf_kernel`.
    slopes : (pairs, classes) float array
        The logistic map's weights.
    offsets : (classes,) float array
        The logistic map's intercepts.
    """

    vectors: Floats
    coefficients: Floats
    intercepts: Floats
    gamma: Floats
    slopes: Floats
    offsets: Floats

    def decisions(self, features: Floats) -> Floats:
        """Give each machine's decision.

        Parameters
        ----------
        features : (samples, features) float array

        Returns
        -------
        (samples, pairs) float array
            In scikit-learn's order and sign.
        """
        return rbf_kernel(features, self.vectors, float(self.gamma)) @ self.coefficients + self.intercepts

    def probabilities(self, features: Floats) -> Floats:
        """Give each class's calibrated probability.

        Parameters
        ----------
        features : (samples, features) float array

        Returns
        -------
        (samples, classes) float array
        """
        return softmax(self.decisions(features) @ self.slopes + self.offsets, axis=1)


def rbf_kernel(first: Floats, second: Floats, gamma: float) -> Floats:
    """Give ``exp(-gamma * distance**2)`` between every two samples.

    Parameters
    ----------
    first : (samples, features) float array
    second : (others, features) float array
    gamma : float

    Returns
    -------
    (samples, others) float64 array
    """
    first = first.astype(np.float64)
    second = second.astype(np.float64)
    # -|a - b|² is 2 a·b - |a|² - |b|², which needs one matrix product and no array of differences.
    exponent = first @ (2 * gamma * second.T)
    exponent -= gamma * np.square(first).sum(axis=1)[:, None]
    exponent -= gamma * np.square(second).sum(axis=1)
    return np.exp(exponent, out=exponent)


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

    The cross-validation is nested: a fold is scored by machines, and by a calibration, that learned from the other
    folds alone. No slope of a calibration is negative.

    Parameters
    ----------
    features : (samples, features) float array
    classes : (samples,) int array
        Numbered from 0, with none left out.
    groups : (samples,) array
        As for `folds_of`.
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
    fitter = _Fitter(features.astype(np.float32), classes, weights, penalty, gamma)
    targets = smoothed_targets(classes, groups) * calibration_weights[:, None]
    folds = folds_of(classes, groups)
    is_in_fold = [folds == fold for fold in np.unique(folds)]

    decisions = np.zeros((len(classes), fitter.pair_count))
    for rows in is_in_fold:
        decisions[rows] = fitter.decisions_without(rows)[rows]

    held_out = np.zeros(targets.shape)
    for rows, inner in zip(is_in_fold, _inner_decisions(fitter, is_in_fold, decisions), strict=True):
        slopes, offsets = fit_logistic_map(inner[~rows], targets[~rows])
        held_out[rows] = softmax(decisions[rows] @ slopes + offsets, axis=1)

    slopes, offsets = fit_logistic_map(decisions, targets)
    return replace(fitter.fit(np.arange(len(classes))), slopes=slopes, offsets=offsets), held_out


def from_scikit_learn(svc: Any, features: Floats) -> Svm:
    """Take the one-against-one machines out of a fitted `sklearn.svm.SVC`.

    Parameters
    ----------
    svc : sklearn.svm.SVC
        Its `gamma` is a number.
    features : (samples, features) float array
        What it was fitted to, or what its kernel was computed from.

    Returns
    -------
    Svm
        Not yet calibrated.
    """
    class_count = len(svc.classes_)
    pairs = list(combinations(range(class_count), 2))
    class_of_vector = np.repeat(np.arange(class_count), svc.n_support_)
    coefficients = np.zeros((len(pairs), len(class_of_vector)))
    for machine, (first, second) in enumerate(pairs):
        # `dual_coef_` has a row for each class that a vector is set against, which skips its own.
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


class _Fitter:
    """Fits machines to parts of one set of samples. They share one kernel if it is small enough to hold."""

    def __init__(self, features: Floats, classes: Integers, weights: Floats, penalty: float, gamma: float) -> None:
        self._features = features
        self._classes = classes
        self._weights = weights
        self._penalty = penalty
        self._gamma = gamma
        self._class_count = len(np.unique(classes))
        self.pair_count = comb(self._class_count, 2)
        self.kernel = None
        if len(features) <= _MOST_FOR_WHOLE_KERNEL:
            self.kernel = rbf_kernel(features, features, gamma)

    def fit(self, rows: Integers) -> Svm:
        """Fit machines to some rows, among which is every class."""
        from sklearn.svm import SVC

        svc = SVC(C=self._penalty, gamma=self._gamma, cache_size=_KERNEL_CACHE_MB)
        inputs = self._features[rows]
        if self.kernel is not None:
            svc.set_params(kernel="precomputed")
            inputs = self.kernel[np.ix_(rows, rows)]
        svc.fit(inputs, self._classes[rows], sample_weight=self._weights[rows])
        return from_scikit_learn(svc, self._features[rows])

    def decisions_without(self, is_held_out: Booleans) -> Floats:
        """Give (samples, pairs) decisions on the held-out rows, by the others' machines. They are 0 elsewhere."""
        decisions = np.zeros((len(self._features), self.pair_count))
        rows = np.flatnonzero(~is_held_out)
        if len(np.unique(self._classes[rows])) == self._class_count:  # else nothing can be said of one class
            decisions[is_held_out] = self.fit(rows).decisions(self._features[is_held_out])
        return decisions


def _inner_decisions(fitter: _Fitter, is_in_fold: list[Booleans], outer: Floats) -> list[Floats]:
    """Give, for each fold, the (samples, pairs) decisions on the other folds that its calibration learns from."""
    if fitter.kernel is None:
        # Machines for every two folds would double the time, and a few slopes cannot overfit so many samples.
        return [outer] * len(is_in_fold)
    inner: list[Floats] = [np.zeros(outer.shape) for _ in is_in_fold]
    for first, second in combinations(range(len(is_in_fold)), 2):
        decisions = fitter.decisions_without(is_in_fold[first] | is_in_fold[second])
        inner[first][is_in_fold[second]] = decisions[is_in_fold[second]]
        inner[second][is_in_fold[first]] = decisions[is_in_fold[first]]
    return inner


def _scale_to_unit_variance(variances: Floats) -> Floats:
    """Give the one factor that makes some variances add up to 1."""
    return np.array(1 / np.sqrt(variances.sum() + _TINY_VARIANCE))
