"""The classifier of whole oocytes: for GV, MI, MII and degenerate, or any classes of a user's own."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from napari_gametes.core.errors import ModelError
from napari_gametes.core.examples import Example, examples_from_file, examples_to_file
from napari_gametes.io.archive import Header
from napari_gametes.learning.model_file import flattened, restored
from napari_gametes.learning.svm import Projection, Svm, fit_svm
from napari_gametes.learning.weights import in_use, is_bundled
from napari_gametes.oocyte.classify.features import FEATURE_COUNT, GROUPS, describe
from napari_gametes.oocyte.segment.ring import Ring
from napari_gametes.oocyte.segment.ring_maps import RING_JOB, RingMaps
from napari_gametes.vision.arrays import Array, Floats, Integers, Texts

NOT_IN_THE_PAPER = "The paper has no classes of whole cells, so as published none are learned or given."

# All set by hand, on simulated cells.
_PENALTY = 3.0  # the SVM's C
_GAMMA = 0.3  # of its RBF kernel
_UNLIKE = 1.5  # times as far from the training cells' mean as the furthest of them


@dataclass(frozen=True, eq=False)
class StageClassifier:
    """An SVM on the features of a whole cell.

    Attributes
    ----------
    classes : tuple of str
        In the order of the SVM's answers.
    projection : Projection
        Gives each group of features the same weight.
    svm : Svm
    furthest : float
        The largest length of a training cell's projected features.
    ring_weights : str
        The ring network that described the training cells, and so describes all others for it.
    examples : tuple of Example
        The training cells, from which it can be fitted again.
    warning : str
        Why its classes cannot be trusted. Empty if training found no such reason.
    """

    classes: tuple[str, ...]
    projection: Projection
    svm: Svm
    furthest: float
    ring_weights: str
    examples: tuple[Example, ...] = field(default=(), repr=False)
    warning: str = ""

    def describe(self, ring: Ring) -> Floats:
        """Give one cell's (FEATURE_COUNT,) features, as the training cells got theirs."""
        return describe(ring, RingMaps.from_strip(ring.strip, self.ring_weights))

    def classify(self, features: Floats) -> tuple[Texts, Floats]:
        """Give cells their classes.

        Parameters
        ----------
        features : (cells, FEATURE_COUNT) float array
            NaN for a cell that was not described.

        Returns
        -------
        classes : (cells,) text array
            Empty for such a cell.
        confidence : (cells,) float array
            The class's probability, or NaN.
        """
        classes = np.full(len(features), "", dtype=object)
        confidence = np.full(len(features), np.nan)
        is_described = np.isfinite(features).all(axis=1)
        probabilities = self.svm.probabilities(self.projection(features[is_described]))
        classes[is_described] = np.array(self.classes, dtype=object)[probabilities.argmax(axis=1)]
        confidence[is_described] = probabilities.max(axis=1)
        return classes, confidence

    def are_unlike(self, features: Floats) -> bool:
        """Tell whether most cells with these (cells, FEATURE_COUNT) features lie far beyond every training cell."""
        distances = np.linalg.norm(self.projection(features), axis=1)
        return bool(np.count_nonzero(distances > _UNLIKE * self.furthest) > len(features) / 2)

    def learned_arrays(self) -> dict[str, Array]:
        """Give the arrays that a model's fingerprint covers."""
        return flattened("stages.projection", self.projection) | flattened("stages.svm", self.svm)

    def to_file(self) -> tuple[Header, dict[str, Array]]:
        """Lay it out for a model file: its part of the header, and its arrays."""
        entries, pictures = examples_to_file(self.examples)
        header = {
            "classes": self.classes,
            "furthest": self.furthest,
            "ring_weights": self.ring_weights,
            "examples": entries,
            "warning": self.warning,
        }
        return header, self.learned_arrays() | pictures

    @classmethod
    def from_file(cls, header: Header, arrays: dict[str, Array]) -> Self:
        """Undo `to_file`. What does not fit together raises ValueError here, and not in the middle of a run."""
        if not is_bundled(header["ring_weights"]):
            raise ModelError(f"The model needs the newer weights {header['ring_weights']}. Update napari-gametes.")
        stages = cls(
            classes=tuple(map(str, header["classes"])),
            projection=restored(Projection, "stages.projection", arrays),
            svm=restored(Svm, "stages.svm", arrays),
            furthest=float(header["furthest"]),
            ring_weights=header["ring_weights"],
            examples=examples_from_file(header["examples"], arrays),
            warning=str(header["warning"]),
        )
        if stages.svm.probabilities(stages.projection(np.zeros((1, FEATURE_COUNT)))).shape[1] != len(stages.classes):
            raise ValueError("its SVM does not fit its classes")
        return stages


def fit_stage_classifier(features: Floats, classes: Array, groups: Integers) -> tuple[StageClassifier, Array]:
    """Fit the classifier to labelled cells.

    Parameters
    ----------
    features : (cells, FEATURE_COUNT) float array
        By the ring network that is in use.
    classes : (cells,) str array
    groups : (cells,) int array
        Equal for the pictures of one cell, which share a fold.

    Returns
    -------
    classifier : StageClassifier
    answers : (cells,) str array
        Cross-validated.
    """
    names, codes = np.unique(classes, return_inverse=True)
    projection = Projection.from_spreads(features)
    group_sizes = np.array([len(group) for group in GROUPS.values() for _ in group])
    projection = replace(projection, scale=projection.scale * np.sqrt(FEATURE_COUNT / len(GROUPS) / group_sizes))
    projected = projection(features)

    # Every class weighs the same, and so does every cell, however many pictures show it.
    weights = 1 / np.bincount(groups)[groups]
    weights *= weights.sum() / len(names) / np.bincount(codes, weights)[codes]
    svm, held_out = fit_svm(
        projected, codes, groups, penalty=_PENALTY, gamma=_GAMMA, weights=weights, calibration_weights=weights
    )
    furthest = float(np.linalg.norm(projected, axis=1).max())
    classifier = StageClassifier(tuple(map(str, names)), projection, svm, furthest, in_use(RING_JOB))
    return classifier, names[held_out.argmax(axis=1)]
