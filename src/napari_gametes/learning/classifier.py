"""The classifier that sperm heads and whole oocytes share. Each gamete computes its own features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import comb

import numpy as np

from napari_gametes.learning.hog import Hog
from napari_gametes.learning.model_file import CheckedArchive, dataclass_to_arrays
from napari_gametes.learning.svm import Projection, Svm, fit_svm
from napari_gametes.learning.training_set import Labels
from napari_gametes.vision.arrays import Array, Floats, Texts

Features = Mapping[str, Floats]
"""A (cells, features) float array for each named group of features."""


@dataclass(frozen=True, eq=False, repr=False)
class Classifier:
    """A calibrated SVM over named groups of features, each of which has its own projection.

    Attributes
    ----------
    classes : tuple of str
        In the order of the probabilities.
    projections : dict of str to Projection
        For each group of features, in the order in which the SVM takes them.
    svm : Svm
    """

    classes: tuple[str, ...]
    projections: dict[str, Projection]
    svm: Svm

    def __repr__(self) -> str:
        """Name the classes."""
        return f"<{type(self).__name__}: {', '.join(self.classes)}>"

    def probabilities(self, features: Features) -> Floats:
        """Return the (cells, classes) probabilities."""
        return self.svm.probabilities(project(self.projections, features))

    def most_probable(self, probabilities: Floats) -> tuple[Texts, Floats]:
        """Return each cell's most probable class and its probability, from (cells, classes) probabilities."""
        return np.array(self.classes, dtype=object)[probabilities.argmax(axis=1)], probabilities.max(axis=1)

    def to_arrays(self, prefix: str = "") -> dict[str, Array]:
        """Return the fitted arrays, named as a model file stores them."""
        arrays = dataclass_to_arrays(f"{prefix}svm", self.svm)
        for group, projection in self.projections.items():
            arrays |= dataclass_to_arrays(prefix + group, projection)
        return arrays


def project(projections: Mapping[str, Projection], features: Features) -> Floats:
    """Return the SVM's (cells, components) input. A feature that is NaN is taken to be at its training mean."""
    return np.nan_to_num(np.hstack([projection(features[name]) for name, projection in projections.items()]))


def fit_classifier(
    features: Features,
    projections: dict[str, Projection],
    labels: Labels,
    *,
    penalty: float,
    gamma: float,
    weights: Floats,
    calibration_weights: Floats,
) -> tuple[Classifier, Floats]:
    """Fit a classifier, and return it with the cross-validated (cells, classes) probabilities of its training cells.

    The keyword arguments are those of `fit_svm`.
    """
    svm, held_out = fit_svm(
        project(projections, features),
        labels.codes,
        labels.groups,
        penalty=penalty,
        gamma=gamma,
        weights=weights,
        calibration_weights=calibration_weights,
    )
    return Classifier(labels.names, projections, svm), held_out


def read_classifier(
    archive: CheckedArchive, classes: Sequence[str], feature_counts: Mapping[str, int | None], prefix: str = ""
) -> Classifier:
    """Read the arrays of `Classifier.to_arrays`. `feature_counts` names the groups; None accepts any size."""
    projections = {group: read_projection(archive, prefix + group, count) for group, count in feature_counts.items()}
    components = sum(projection.components for projection in projections.values())
    return Classifier(tuple(classes), projections, read_svm(archive, f"{prefix}svm", components, len(classes)))


def read_projection(archive: CheckedArchive, name: str, feature_count: int | None) -> Projection:
    """Read a stored projection, and check the shapes of its arrays."""
    mean = archive.array(f"{name}.mean", (feature_count,))
    axes = archive.array(f"{name}.axes", (0, 0), (None, len(mean)))
    return Projection(mean, archive.array(f"{name}.scale", (), (len(axes) or len(mean),)), axes)


def read_svm(archive: CheckedArchive, name: str, feature_count: int, class_count: int) -> Svm:
    """Read a stored SVM, and check the shapes of its arrays."""
    archive.require(class_count >= 2, "it has fewer than two classes")
    pairs = comb(class_count, 2)
    vectors = archive.array(f"{name}.vectors", (None, feature_count))
    return Svm(
        vectors,
        coefficients=archive.array(f"{name}.coefficients", (len(vectors), pairs)),
        intercepts=archive.array(f"{name}.intercepts", (pairs,)),
        gamma=archive.array(f"{name}.gamma", ()),
        slopes=archive.array(f"{name}.slopes", (pairs, class_count)),
        offsets=archive.array(f"{name}.offsets", (class_count,)),
    )


def check_stored_hog(archive: CheckedArchive, hog: Hog) -> None:
    """Report a file as damaged if its HOG settings are impossible."""
    archive.require(min(hog.window, hog.block, hog.cell, hog.step, hog.bins) > 0, "a HOG setting is not positive")
    try:
        hog.check()
    except ValueError as error:
        raise archive.damage_error(error) from error
