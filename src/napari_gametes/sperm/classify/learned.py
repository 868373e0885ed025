"""The learned classifier: an SVM for any set of classes."""

from dataclasses import dataclass, replace

import numpy as np

from napari_gametes.learning.hog import Hog
from napari_gametes.learning.svm import Projection, Svm, fit_svm
from napari_gametes.sperm.classify.features import GROUPS, HOG, describe, displaced, mirrored
from napari_gametes.sperm.classify.softness import softened
from napari_gametes.sperm.classify.whole_cell import COLOUR, fit_optional, optional_features
from napari_gametes.sperm.heads import Heads
from napari_gametes.vision.arrays import Array, Floats, Integers

# All set by hand.
_COMPONENTS = {"pattern": 20, "hog": 60, "picture": 30, "edges": 40}  # kept by PCA; other groups keep every value
_KERNEL_WEIGHTS = {"shape": 1.0, "profile": 0.5, "pattern": 0.5, "hog": 1.5, "picture": 1.0, "edges": 1.0}
_PENALTY = 6.0  # the SVM's C for one head, which its copies share
_GAMMA = 0.22  # of the RBF kernel
_MAX_DISPLACED = 3000  # more heads than this vary enough by themselves
_SIZE_JITTER = 0.03  # the SD of the logarithm of a displaced copy's size


@dataclass(frozen=True)
class Classifier:
    """An SVM, and how a head's features are prepared for it.

    Attributes
    ----------
    classes : tuple of str
        In the order of the SVM's answers.
    hog : Hog
        The descriptor's settings.
    projections : dict of str to Projection
        For each group of features.
    svm : Svm
    softness : float or None
        To which every head is blurred first. None in a model of release 0.1.0, which takes heads as they are.
    channels : str
        The names of those that it learned colours from, joined. Empty if it sees none.
    """

    classes: tuple[str, ...]
    hog: Hog
    projections: dict[str, Projection]
    svm: Svm
    softness: float | None
    channels: str = ""

    def probabilities(self, heads: Heads, relative_sizes: Floats) -> Floats:
        """Judge each head on both its faces, so that mirroring the image changes nothing.

        Parameters
        ----------
        heads : Heads
        relative_sizes : (heads,) float array
            1 for a head of the usual size.

        Returns
        -------
        (heads, classes) float array
        """
        optional = optional_features(heads, list(self.projections))
        if self.softness is not None:
            heads = softened(heads, self.softness)
        answers = []
        for face in (heads, mirrored(heads)):
            features = _projected(self.projections, describe(face, relative_sizes, self.hog) | optional)
            answers.append(self.svm.probabilities(features))
        return np.mean(answers, axis=0)


def fit_classifier(
    heads: Heads, relative_sizes: Floats, classes: Array, groups: Integers, softness: float, optional: dict[str, Floats]
) -> tuple[Classifier, Array]:
    """Fit the classifier to labelled heads, and to mirrored and displaced copies of them.

    Parameters
    ----------
    heads : Heads
    relative_sizes : (heads,) float array
        1 for a head of the usual size.
    classes : (heads,) str array
    groups : (heads,) int array
        Equal for heads that must share a fold.
    softness : float
        At which it sees every head, now and later.
    optional : dict of str to (heads, features) float array
        Any of the `OPTIONAL_GROUPS`.

    Returns
    -------
    classifier : Classifier
    answers : (heads,) str array
        Cross-validated. A head's copies share its fold.
    """
    names, codes = np.unique(classes, return_inverse=True)
    copies, sizes = _augmented(softened(heads, softness), relative_sizes)
    features = describe(Heads.joined(copies), np.concatenate(sizes), HOG)
    projections = {name: _fit_projection(name, features[name]) for name in GROUPS} | fit_optional(optional)
    features |= {name: np.tile(values, (len(copies), 1)) for name, values in optional.items()}

    # How many crops each class has is mostly an accident of collecting, so every class weighs the same.
    class_weights = len(codes) / len(names) / np.bincount(codes)
    weights = np.tile(class_weights[codes], len(copies))
    svm, held_out = fit_svm(
        _projected(projections, features),
        np.tile(codes, len(copies)),
        np.tile(groups, len(copies)),
        penalty=_PENALTY / len(copies),
        gamma=_GAMMA,
        weights=weights,
        calibration_weights=np.sqrt(weights),
    )
    by_copy = held_out.reshape(len(copies), len(heads), len(names))
    on_both_faces = by_copy[0] + by_copy[1]
    channels = str(heads.channel_names[0]) if COLOUR in projections else ""
    return Classifier(tuple(map(str, names)), HOG, projections, svm, softness, channels), names[
        on_both_faces.argmax(axis=1)
    ]


def _augmented(heads: Heads, relative_sizes: Floats) -> tuple[list[Heads], list[Floats]]:
    """List the heads, their mirror images and, if they are few, displaced copies of both; and the sizes of each."""
    faces = [heads, mirrored(heads)]
    sizes = [relative_sizes, relative_sizes]
    if len(heads) > _MAX_DISPLACED:
        return faces, sizes
    rng = np.random.default_rng(0)
    displaced_faces = [displaced(face, rng) for face in faces]
    jittered_sizes = [size * np.exp(rng.normal(0, _SIZE_JITTER, len(heads))) for size in sizes]
    return faces + displaced_faces, sizes + jittered_sizes


def _fit_projection(group: str, values: Floats) -> Projection:
    """Scale one group of (heads, features) so that its total variance is its weight in the kernel."""
    projection = (
        Projection.from_pca(values, _COMPONENTS[group]) if group in _COMPONENTS else Projection.from_spreads(values)
    )
    return replace(projection, scale=projection.scale * np.sqrt(_KERNEL_WEIGHTS[group]))


def _projected(projections: dict[str, Projection], groups: dict[str, Floats]) -> Floats:
    """Put the groups of features side by side, as the SVM takes them. One that is not known stands at its mean."""
    return np.nan_to_num(np.hstack([projection(groups[name]) for name, projection in projections.items()]))
