"""PCA and a calibrated SVM. scikit-learn fits them; they predict from plain arrays, so that no pickle is stored."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import softmax

from napari_gametes.vision.arrays import Array

FOLDS = 5


@dataclass(frozen=True)
class Projection:
    """Centre, project, and scale to a total variance of 1. Without `axes`, each value is kept."""

    mean: Array
    scale: Array
    axes: Array

    @classmethod
    def pca(cls, values: Array, dimension: int) -> "Projection":
        from sklearn.decomposition import PCA

        if not dimension:
            return cls(values.mean(0), np.array(1 / np.sqrt(values.var(0).sum() + 1e-12)), np.zeros((0, 0)))
        pca = PCA(min(dimension, len(values) - 1, values.shape[1]), svd_solver="randomized", random_state=0).fit(values)
        return cls(
            pca.mean_, np.array(1 / np.sqrt(pca.explained_variance_.sum() + 1e-12)), pca.components_.astype(np.float32)
        )

    @classmethod
    def standard(cls, values: Array) -> "Projection":
        """Every value gets the same variance."""
        spread = values.std(0)
        return cls(
            values.mean(0),
            np.where(spread > 1e-6, 1 / np.maximum(spread, 1e-6), 0) / np.sqrt(values.shape[1]),
            np.zeros((0, 0)),
        )

    def __call__(self, values: Array) -> Array:
        centred = values - self.mean
        return (centred @ self.axes.T if self.axes.size else centred) * self.scale


@dataclass(frozen=True)
class Svm:
    """An RBF machine for each pair of classes, and a logistic map from their decisions to probabilities."""

    vectors: Array
    coefficients: Array
    intercepts: Array
    gamma: Array
    slopes: Array
    offsets: Array

    def decisions(self, features: Array) -> Array:
        return rbf_kernel(features, self.vectors, float(self.gamma)) @ self.coefficients + self.intercepts

    def probabilities(self, features: Array) -> Array:
        return softmax(self.decisions(features) @ self.slopes + self.offsets, axis=1)


def rbf_kernel(first: Array, second: Array, gamma: float) -> Array:
    first, second = first.astype(np.float64), second.astype(np.float64)
    kernel = first @ (2 * gamma * second.T)
    kernel -= gamma * np.square(first).sum(1)[:, None]
    kernel -= gamma * np.square(second).sum(1)
    return np.exp(kernel, out=kernel)


def folds_of(classes: Array, groups: Array) -> Array:
    """A fold for each sample. A group stays in one fold, and each class is dealt evenly over the folds."""
    _, group_of = np.unique(groups, return_inverse=True)
    group_class = np.zeros(group_of.max() + 1, int)
    np.maximum.at(group_class, group_of, classes)
    order = np.lexsort((np.random.default_rng(0).random(len(group_class)), group_class))
    return (np.argsort(order) % FOLDS)[group_of]


def fit_svm(
    features: Array,
    classes: Array,
    groups: Array,
    *,
    penalty: float,
    gamma: float,
    weights: Array,
    calibration_weights: Array,
) -> tuple[Svm, Array]:
    """The machine, and each sample's probabilities from machines that never saw its group."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import SVC

    def fitted(rows: Array) -> Any:
        return SVC(C=penalty, gamma=gamma, cache_size=500).fit(features[rows], classes[rows], weights[rows])

    features = features.astype(np.float32)
    folds, count = folds_of(classes, groups), int(classes.max()) + 1
    held_out = np.zeros((len(classes), count * (count - 1) // 2))
    for fold in np.unique(folds):
        held_out[folds == fold] = from_scikit_learn(fitted(folds != fold)).decisions(features[folds == fold])
    # Platt's smoothed targets keep a small, cleanly separated training set from giving certainty.
    sizes = np.bincount(classes)[classes] * len(np.unique(groups)) / len(groups)
    doubt = (1 / (sizes + count))[:, None]
    targets = np.where(classes[:, None] == np.arange(count), 1 - (count - 1) * doubt, doubt)
    logistic = LogisticRegression(C=10, max_iter=500).fit(
        held_out.repeat(count, 0),
        np.tile(np.arange(count), len(classes)),
        (targets * calibration_weights[:, None]).ravel(),
    )
    slopes, offsets = logistic.coef_.T, logistic.intercept_
    if count == 2:
        slopes, offsets = np.hstack([np.zeros_like(slopes), slopes]), np.r_[0, offsets]
    machine = from_scikit_learn(fitted(np.ones(len(classes), bool)))
    svm = Svm(machine.vectors, machine.coefficients, machine.intercepts, machine.gamma, slopes, offsets)
    return svm, softmax(held_out @ slopes + offsets, axis=1)


def from_scikit_learn(svc: Any) -> Svm:
    """A fitted SVC's one-against-one decisions, not yet calibrated."""
    owner = np.repeat(np.arange(len(svc.classes_)), svc.n_support_)
    pairs = list(combinations(range(len(svc.classes_)), 2))
    coefficients = [(owner == a) * svc.dual_coef_[b - 1] + (owner == b) * svc.dual_coef_[a] for a, b in pairs]
    blank = np.zeros((len(pairs), len(svc.classes_)))
    return Svm(
        svc.support_vectors_.astype(np.float32),
        np.array(coefficients).T,
        svc.intercept_,
        np.array(svc.gamma),
        blank,
        blank[0],
    )
