"""PCA and a calibrated SVM. scikit-learn fits them; they predict from plain arrays, so that no pickle is stored.

scikit-learn is slow to import and only training needs it, so each function that fits imports it.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import softmax

from napari_gametes.vision.arrays import Array, Floats, Integers

FOLDS = 5  # of the cross-validation

_TINY_VARIANCE = 1e-12  # keeps the scale of constant values finite
_LEAST_SPREAD = 1e-6  # a value whose SD is smaller counts as constant

# scikit-learn's settings. All are set by hand.
_KERNEL_CACHE_MB = 500
_CALIBRATION_PENALTY = 10  # the logistic regression's C
_CALIBRATION_ITERATIONS = 500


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


def folds_of(classes: Integers, groups: Array) -> Integers:
    """Deal samples into folds. A group stays in one fold, and each class is dealt evenly over the folds.

    Parameters
    ----------
    classes : (samples,) int array
    groups : (samples,) array
        Equal for samples that must not judge each other, such as the copies of one cell. At least two differ.

    Returns
    -------
    (samples,) int array
        From 0 to `FOLDS` - 1, or fewer where there are fewer groups.
    """
    from sklearn.model_selection import StratifiedGroupKFold

    fold_count = min(FOLDS, len(np.unique(groups)))
    splitter = StratifiedGroupKFold(fold_count, shuffle=True, random_state=0)
    folds = np.zeros(len(classes), dtype=int)
    # The splitter wants features too, but only counts them.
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
        Each sample's probabilities, from machines that never saw its group.
    """
    from sklearn.svm import SVC

    features = features.astype(np.float32)

    def fit_to(rows: Array | slice) -> Svm:
        svc = SVC(C=penalty, gamma=gamma, cache_size=_KERNEL_CACHE_MB)
        return from_scikit_learn(svc.fit(features[rows], classes[rows], sample_weight=weights[rows]))

    svm = fit_to(slice(None))
    folds = folds_of(classes, groups)
    decisions = np.zeros((len(classes), len(svm.intercepts)))
    for fold in np.unique(folds):
        is_held_out = folds == fold
        decisions[is_held_out] = fit_to(~is_held_out).decisions(features[is_held_out])

    targets = _smoothed_targets(classes, groups)
    slopes, offsets = _fit_logistic_map(decisions, targets * calibration_weights[:, None])
    return replace(svm, slopes=slopes, offsets=offsets), softmax(decisions @ slopes + offsets, axis=1)


def from_scikit_learn(svc: Any) -> Svm:
    """Take the one-against-one machines out of a fitted `sklearn.svm.SVC`. They are not yet calibrated."""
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
        vectors=svc.support_vectors_.astype(np.float32),
        coefficients=coefficients.T,
        intercepts=svc.intercept_,
        gamma=np.array(svc.gamma),
        slopes=np.zeros((len(pairs), class_count)),
        offsets=np.zeros(class_count),
    )


def _scale_to_unit_variance(variances: Floats) -> Floats:
    """Give the one factor that makes some variances add up to 1."""
    return np.array(1 / np.sqrt(variances.sum() + _TINY_VARIANCE))


def _smoothed_targets(classes: Integers, groups: Array) -> Floats:
    """Give Platt's (samples, classes) targets, which keep a small, cleanly separated set from giving certainty."""
    samples_in_class = np.bincount(classes)
    class_count = len(samples_in_class)
    # Copies of one cell are no further evidence, so a class is as large as its share of the groups.
    groups_in_class = samples_in_class[classes] * len(np.unique(groups)) / len(groups)
    doubt = 1 / (groups_in_class[:, None] + class_count)
    is_own_class = classes[:, None] == np.arange(class_count)
    return np.where(is_own_class, 1 - (class_count - 1) * doubt, doubt)


def _fit_logistic_map(decisions: Floats, weighted_targets: Floats) -> tuple[Floats, Floats]:
    """Fit the slopes and offsets that take (samples, pairs) decisions to (samples, classes) targets."""
    from sklearn.linear_model import LogisticRegression

    sample_count, class_count = weighted_targets.shape
    # scikit-learn takes no soft targets, so each sample is given once for each class, weighted by that target.
    logistic = LogisticRegression(C=_CALIBRATION_PENALTY, max_iter=_CALIBRATION_ITERATIONS).fit(
        decisions.repeat(class_count, axis=0),
        np.tile(np.arange(class_count), sample_count),
        sample_weight=weighted_targets.ravel(),
    )
    slopes = logistic.coef_.T
    offsets = logistic.intercept_
    if class_count == 2:  # it gives only the second class's logit, against 0 for the first
        slopes = np.hstack([np.zeros_like(slopes), slopes])
        offsets = np.concatenate([[0], offsets])
    return slopes, offsets
