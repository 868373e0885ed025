"""The paper's off-line part: augment labelled patches, describe them by HOG, and fit PCA and the SVM to them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import cv2
import numpy as np

from napari_gametes.learning.svm import Projection, fit_svm, fit_uncalibrated_svm
from napari_gametes.learning.weights import current_weights_name
from napari_gametes.oocyte import paper
from napari_gametes.oocyte.classify.library import USER, Patch
from napari_gametes.oocyte.classify.model import network_feature
from napari_gametes.oocyte.segment.ring import INNERMOST, PATCH, PATCH_SD
from napari_gametes.oocyte.segment.ring_maps import RING_JOB
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.vision.arrays import Array, Booleans, Bytes, Floats
from napari_gametes.vision.pixels import as_bytes, blur, standardize
from napari_gametes.vision.randomness import Rng

RING_THRESHOLD = -0.35
"""The SVM's decision from which a classifier without the network accepts a place, unless training chooses another.

It was chosen on the real oocytes of docs/accuracy.md. A threshold that is calibrated on single patches does not suit
the best of the 72 places around a cell.
"""

# All set by hand.
_PENALTY_WITH_NETWORK = 0.2  # the SVM's C
_GAMMA_WITH_NETWORK = 0.15  # of its RBF kernel
_BASE_PATCHES_PER_CELL = 8  # more weight on the user's cells did worse on real cells from many laboratories
_CELL_WEIGHTS = (7.0, 20.0)  # the range of a user's cell's weight, in simulated patches
_NEGATIVES_PER_CELL = 12  # a source with more is an image of several cells
_UNREVIEWED_WEIGHT = 2.0
_MAX_COPIES = 20  # of one polar body
_COPIES_IN_ALL = 800
_MAX_STRETCH = 0.2  # the logarithm of the factor by which a copy is larger or smaller
_MAX_DISTORTION = 0.12  # the same, for its width and height separately
_SHIFT_SD = (1.5, 1.0)  # pixels, along the membrane and across it
_BLURS = (0.0, 0.0, 0.6, 1.1)
_ANCHOR = np.array([(PATCH - 1) / 2, PATCH * (1 + INNERMOST)])  # x and y of the point where a body meets the membrane


@dataclass(frozen=True)
class Samples:
    """Patches that are ready for fitting. Every array has one row for each.

    Attributes
    ----------
    histograms : (patches, values) float array
        The weighted HOG.
    network : (patches,) float array
        The ring network's feature, or 0 if the settings do not use it.
    is_positive : (patches,) bool array
    cells : (patches,) int array
        Equal for the patches of one cell, which cross-validation keeps together.
    weights : (patches,) float array
        In the SVM.
    is_copy : (patches,) bool array
        Whether it was made by augmentation, and so says nothing about how frequent its class is.
    """

    histograms: Floats
    network: Floats
    is_positive: Booleans
    cells: Array
    weights: Floats
    is_copy: Booleans

    @classmethod
    def from_patches(
        cls, patches: Sequence[Patch], cells: Array | int, settings: OocyteSettings, weight: Floats | float = 1.0
    ) -> Self:
        """Describe patches with the HOG of the effective `settings`. `cells` and `weight` broadcast."""
        pixels = np.array([patch.pixels for patch in patches], np.uint8).reshape(-1, PATCH, PATCH)
        network: Floats = np.zeros(len(pixels))
        if settings.use_network and patches:
            network = network_feature(pixels, current_weights_name(RING_JOB))
        is_positive = np.array([patch.positive for patch in patches], bool)
        cells, weights = (np.broadcast_to(each, len(pixels)).copy() for each in (cells, weight))
        histograms = settings.hog(pixels) if patches else np.zeros((0, settings.hog.length), np.float32)
        return cls(histograms, network, is_positive, cells, weights, is_copy=np.zeros(len(pixels), bool))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Concatenate several sets."""
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))

    def __getitem__(self, rows: Array) -> Self:
        """Select some patches by their indices or by a mask."""
        return type(self)(*(getattr(self, each.name)[rows] for each in fields(self)))

    def decisions(self, classifier: paper.Classifier, settings: OocyteSettings) -> Floats:
        """Return a classifier's (patches,) SVM decisions, which are positive for a polar body."""
        return classifier.svm.decisions(self._inputs(classifier.projection, settings))[:, 0]

    def fit(self, settings: OocyteSettings) -> paper.Classifier:
        """Fit PCA and the SVM once. The classifier's log odds are then the SVM's decision itself."""
        projection = Projection.from_pca(self.histograms, settings.pca_dimension)
        inputs = self._inputs(projection, settings)
        svm = fit_uncalibrated_svm(inputs, self.is_positive.astype(int), weights=self.weights, **_svm_options(settings))
        return paper.Classifier(settings.hog, projection, svm)

    def fit_calibrated(self, settings: OocyteSettings) -> tuple[paper.Classifier, Floats]:
        """Fit a classifier whose scores are probabilities. Also return (patches,) scores that are cross-validated."""
        projection = Projection.from_pca(self.histograms, settings.pca_dimension)
        svm, held_out = fit_svm(
            self._inputs(projection, settings),
            self.is_positive.astype(int),
            self.cells,
            weights=self.weights,
            calibration_weights=(~self.is_copy).astype(float),
            **_svm_options(settings),
        )
        return paper.Classifier(settings.hog, projection, svm), held_out[:, 1]

    def _inputs(self, projection: Projection, settings: OocyteSettings) -> Floats:
        return paper.svm_inputs(projection, self.histograms, self.network if settings.use_network else None)


def _svm_options(settings: OocyteSettings) -> dict[str, float]:
    if settings.use_network:
        return {"penalty": _PENALTY_WITH_NETWORK, "gamma": _GAMMA_WITH_NETWORK}
    return {"penalty": paper.SVM_PENALTY, "gamma": paper.SVM_GAMMA}


def training_samples(
    own: list[Patch], own_cells: Array, base: list[Patch], base_cells: Array | int, settings: OocyteSettings
) -> Samples:
    """Describe the user's patches, then the base library's, and then augmented copies of the user's.

    Every patch of the user's is mirrored. Each polar body is also moved, resized and blurred a little, many times.
    """
    is_body = np.array([patch.positive and patch.labelled_by == USER for patch in own], bool)
    copy_count = min(_MAX_COPIES, _COPIES_IN_ALL // max(int(is_body.sum()), 1))
    weights = _patch_weights(own, len(base)) / (2 + copy_count * is_body)  # shared by the patch and its copies
    mirrored = [replace(patch, pixels=patch.pixels[:, ::-1]) for patch in own]
    rows = np.flatnonzero(is_body).repeat(copy_count)
    rng = np.random.default_rng(0)
    copies = [replace(own[row], pixels=_distorted(own[row].pixels, rng)) for row in rows]
    return Samples.joined(
        [
            Samples.from_patches(own, own_cells, settings, weights),
            Samples.from_patches(base, base_cells, settings),
            Samples.from_patches(mirrored, own_cells, settings, weights),
            replace(
                Samples.from_patches(copies, own_cells[rows], settings, weights[rows]), is_copy=np.ones(len(rows), bool)
            ),
        ]
    )


def _patch_weights(own: list[Patch], base_count: int) -> Floats:
    """Return the (patches,) weights of the user's patches. A cell's negatives together weigh as one polar body."""
    source_count = max(len({patch.source for patch in own}), 1)
    cell_weight = np.clip(base_count / _BASE_PATCHES_PER_CELL / source_count, *_CELL_WEIGHTS)
    negatives = Counter(patch.source for patch in own if not patch.positive)
    sharing = [1 if patch.positive else min(negatives[patch.source], _NEGATIVES_PER_CELL) for patch in own]
    is_reviewed = [patch.labelled_by == USER for patch in own]
    return np.where(is_reviewed, cell_weight, _UNREVIEWED_WEIGHT) / sharing


def _distorted(pixels: Bytes, rng: Rng) -> Bytes:
    scales = np.exp(rng.uniform(-_MAX_STRETCH, _MAX_STRETCH) + rng.uniform(-_MAX_DISTORTION, _MAX_DISTORTION, 2))
    scales[0] *= rng.choice([-1, 1])
    matrix = np.column_stack([np.diag(scales), _ANCHOR * (1 - scales) + rng.normal(0, _SHIFT_SD)])
    moved = cv2.warpAffine(pixels.astype(np.float32), matrix, (PATCH, PATCH), borderMode=cv2.BORDER_REFLECT)
    return as_bytes(standardize(blur(moved, rng.choice(_BLURS))), PATCH_SD)
