"""The learned classifier: an SVM for any set of classes."""

from dataclasses import dataclass

import numpy as np

from napari_gametes.imaging import Array
from napari_gametes.learning.hog import Hog
from napari_gametes.learning.svm import Projection, Svm, fit_svm
from napari_gametes.sperm.features import GROUPS, HOG, describe, mirrored
from napari_gametes.sperm.heads import Heads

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
    jitter = np.exp(np.random.default_rng(0).normal(0, _SIZE_JITTER, len(heads)))
    groups = describe(Heads.joined([heads, mirrored(heads)]), np.r_[relative_sizes, relative_sizes * jitter], HOG)
    projections = {
        "shape": Projection.standard(groups["shape"]),
        "profile": Projection.standard(groups["profile"]),
        "pattern": Projection.pca(groups["pattern"], 20),
        "hog": Projection.pca(groups["hog"], 60),
    }
    # How many crops each class has is mostly an accident of collecting, so every class weighs the same.
    weights = np.tile(len(codes) / len(names) / np.bincount(codes)[codes], 2)
    svm, held_out = fit_svm(
        _project(projections, groups),
        np.tile(codes, 2),
        np.tile(np.arange(len(heads)), 2),
        penalty=3.0,
        gamma=0.15,
        weights=weights,
        calibration_weights=np.sqrt(weights),
    )
    answers = names[(held_out[: len(heads)] + held_out[len(heads) :]).argmax(1)]
    return Classifier(tuple(map(str, names)), HOG, projections, svm), answers
