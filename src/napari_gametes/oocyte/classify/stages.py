"""The classifier of whole oocytes, for the stages GV, MI, MII and degenerate, or for the user's own classes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pydantic import BaseModel

from napari_gametes.core.errors import ModelError
from napari_gametes.core.examples import Example
from napari_gametes.io.archive import Header
from napari_gametes.learning.classifier import Classifier, fit_classifier, read_classifier
from napari_gametes.learning.model_file import CheckedArchive, ExampleEntry, examples_to_file, read_examples
from napari_gametes.learning.svm import Projection
from napari_gametes.learning.training_set import Labels
from napari_gametes.learning.weights import current_weights_name, is_bundled
from napari_gametes.oocyte.classify.features import FEATURE_COUNT, GROUPS, oocyte_features
from napari_gametes.oocyte.segment.ring import Ring
from napari_gametes.oocyte.segment.ring_maps import RING_JOB, RingMaps
from napari_gametes.vision.arrays import Array, Floats, Texts

NOT_IN_THE_PAPER = "The paper has no classes of whole cells, so as published none are learned or given."

ARRAY_PREFIX = "stages."  # of this classifier's arrays in a model file
_ALL_FEATURES = "projection"  # the stored name of the one projection, which covers all features

# All set by hand, on simulated cells.
_PENALTY = 3.0  # the SVM's C
_GAMMA = 0.3  # of its RBF kernel
_OUTLIER_DISTANCE = 1.5  # times the distance of the furthest training cell from the mean


class StoredStages(BaseModel):
    """The entry `stages` in the header of a model file."""

    classes: list[str]
    furthest: float
    ring_weights: str
    examples: list[ExampleEntry]
    warning: str


@dataclass(frozen=True, eq=False, repr=False)
class StageClassifier(Classifier):
    """A `Classifier` on the features of a whole oocyte.

    Attributes
    ----------
    max_distance : float
        The largest distance of a training cell's projected features from their mean.
    ring_weights : str
        The ring network that gave the training cells' features, and must give those of all other cells.
    examples : tuple of Example
        The training cells, which allow retraining.
    warning : str
        Why its classes cannot be trusted. Empty if training found no such reason.
    """

    max_distance: float
    ring_weights: str
    examples: tuple[Example, ...] = ()
    warning: str = ""

    def compute_features(self, ring: Ring) -> Floats:
        """Return one cell's (FEATURE_COUNT,) features, computed as for the training cells."""
        return oocyte_features(ring, RingMaps.from_strip(ring.strip, self.ring_weights))

    def classify(self, features: Floats) -> tuple[Texts, Floats]:
        """Return the (cells,) classes and their probabilities. A cell with NaN features gets "" and NaN."""
        classes = np.full(len(features), "", dtype=object)
        confidence = np.full(len(features), np.nan)
        is_known = np.isfinite(features).all(axis=1)
        probabilities = self.probabilities({_ALL_FEATURES: features[is_known]})
        classes[is_known], confidence[is_known] = self.most_probable(probabilities)
        return classes, confidence

    def are_mostly_outliers(self, features: Floats) -> bool:
        """Return whether most rows of the (cells, FEATURE_COUNT) features lie far beyond every training cell."""
        distances = np.linalg.norm(self.projections[_ALL_FEATURES](features), axis=1)
        return bool(np.count_nonzero(distances > _OUTLIER_DISTANCE * self.max_distance) > len(features) / 2)

    def to_file(self) -> tuple[Header, dict[str, Array]]:
        """Return its header entry and its arrays for a model file."""
        entries, images = examples_to_file(self.examples)
        header = {
            "classes": self.classes,
            "furthest": self.max_distance,
            "ring_weights": self.ring_weights,
            "examples": entries,
            "warning": self.warning,
        }
        return header, self.to_arrays(ARRAY_PREFIX) | images

    @classmethod
    def from_archive(cls, archive: CheckedArchive, header: StoredStages) -> Self:
        """Read what `to_file` stored."""
        if not is_bundled(header.ring_weights):
            raise ModelError(f"The model needs the newer weights {header.ring_weights}. Update napari-gametes.")
        return cls(
            **vars(read_classifier(archive, header.classes, {_ALL_FEATURES: FEATURE_COUNT}, ARRAY_PREFIX)),
            max_distance=header.furthest,
            ring_weights=header.ring_weights,
            examples=read_examples(archive, header.examples),
            warning=header.warning,
        )


def fit_stage_classifier(features: Floats, labels: Labels) -> tuple[StageClassifier, Array]:
    """Fit the classifier to (cells, FEATURE_COUNT) features from the current ring network.

    Also return the (cells,) cross-validated classes.
    """
    # Every group of features gets the same weight, however many features it has.
    projection = Projection.standardizing(features)
    group_sizes = np.array([len(group) for group in GROUPS.values() for _ in group])
    projection = replace(projection, scale=projection.scale * np.sqrt(FEATURE_COUNT / len(GROUPS) / group_sizes))

    # Every class gets the same weight, and so does every cell, however many images show it.
    codes = labels.codes
    weights = 1 / np.bincount(labels.groups)[labels.groups]
    weights *= weights.sum() / len(labels.names) / np.bincount(codes, weights)[codes]
    fitted, held_out = fit_classifier(
        {_ALL_FEATURES: features},
        {_ALL_FEATURES: projection},
        labels,
        penalty=_PENALTY,
        gamma=_GAMMA,
        weights=weights,
        calibration_weights=weights,
    )
    predicted, _ = fitted.most_probable(held_out)
    max_distance = float(np.linalg.norm(projection(features), axis=1).max())
    return StageClassifier(
        **vars(fitted), max_distance=max_distance, ring_weights=current_weights_name(RING_JOB)
    ), predicted
