"""The learned classifier: an SVM for any set of classes."""

from dataclasses import dataclass, replace

import numpy as np

from napari_gametes.learning.hog import Hog
from napari_gametes.learning.svm import Projection, Svm, fit_svm
from napari_gametes.sperm.classify.features import GROUPS, HOG, describe, displaced, mirrored
from napari_gametes.sperm.heads import Heads
from napari_gametes.vision.arrays import Array

# For each group of features: the principal components kept (0 for all values), and its weight in the kernel.
_GROUPS = {
    "shape": (0, 1.0),
    "profile": (0, 0.5),
    "pattern": (20, 0.5),
    "hog": (60, 1.5),
    "picture": (30, 1.0),
    "edges": (40, 1.0),
}
_PENALTY, _GAMMA = 6.0, 0.22
_MAX_DISPLACED = 3000  # more heads than this vary enough by themselves
_SIZE_JITTER = 0.03


@dataclass(frozen=True)
class Classifier:
    classes: tuple[str, ...]
    hog: Hog
    projections: dict[str, Projection]
    svm: Svm

    def probabilities(self, heads: Heads, relative_sizes: Array) -> Array:
        """One column a class. The mean over both faces, so that mirroring changes nothing."""
        faces = (
            _project(self.projections, describe(face, relative_sizes, self.hog)) for face in (heads, mirrored(heads))
        )
        return np.mean([self.svm.probabilities(features) for features in faces], 0)


def _project(projections: dict[str, Projection], groups: dict[str, Array]) -> Array:
    return np.hstack([projections[name](groups[name]) for name in GROUPS])


def fit_classifier(heads: Heads, relative_sizes: Array, classes: Array) -> tuple[Classifier, Array]:
    """The classifier, and its cross-validated answer for each head. A head's copies share its fold."""
    names, codes = np.unique(classes, return_inverse=True)
    rng, copies = np.random.default_rng(0), [heads, mirrored(heads)]
    if len(heads) <= _MAX_DISPLACED:
        copies += [displaced(face, rng) for face in copies]
    sizes = np.tile(relative_sizes, len(copies))
    sizes[2 * len(heads) :] *= np.exp(rng.normal(0, _SIZE_JITTER, len(sizes[2 * len(heads) :])))
    groups = describe(Heads.joined(copies), sizes, HOG)
    projections = {}
    for name, (dimension, weight) in _GROUPS.items():
        projection = Projection.pca(groups[name], dimension) if dimension else Projection.standard(groups[name])
        projections[name] = replace(projection, scale=projection.scale * np.sqrt(weight))
    # How many crops each class has is mostly an accident of collecting, so every class weighs the same.
    weights = np.tile(len(codes) / len(names) / np.bincount(codes)[codes], len(copies))
    svm, held_out = fit_svm(
        _project(projections, groups),
        np.tile(codes, len(copies)),
        np.tile(np.arange(len(heads)), len(copies)),
        penalty=_PENALTY / len(copies),
        gamma=_GAMMA,
        weights=weights,
        calibration_weights=np.sqrt(weights),
    )
    answers = names[(held_out[: len(heads)] + held_out[len(heads) : 2 * len(heads)]).argmax(1)]
    return Classifier(tuple(map(str, names)), HOG, projections, svm), answers
