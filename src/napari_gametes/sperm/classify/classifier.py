"""The learned head classifier: an SVM on the features of `features.py`, for any set of classes."""

from dataclasses import dataclass, replace

import numpy as np

from napari_gametes.learning.classifier import Classifier, fit_classifier
from napari_gametes.learning.hog import Hog
from napari_gametes.learning.svm import Projection
from napari_gametes.learning.training_set import Labels
from napari_gametes.sperm.classify.features import (
    COLOUR,
    GROUPS,
    HOG,
    fit_optional_projections,
    head_features,
    jitter_views,
    mirror_heads,
    optional_features,
)
from napari_gametes.sperm.classify.optics import blur_to_edge_width
from napari_gametes.sperm.heads import Heads
from napari_gametes.vision.arrays import Array, Floats

# All set by hand.
_COMPONENTS = {"pattern": 20, "hog": 60, "picture": 30, "edges": 40}  # kept by PCA; other groups keep every value
_KERNEL_WEIGHTS = {"shape": 1.0, "profile": 0.5, "pattern": 0.5, "hog": 1.5, "picture": 1.0, "edges": 1.0}
_PENALTY = 6.0  # the SVM's C for one head, which is divided among its augmented copies
_GAMMA = 0.22  # of the RBF kernel
_MAX_JITTERED_HEADS = 3000  # a larger training set varies enough by itself
_SIZE_JITTER = 0.03  # the SD of the logarithm of a jittered copy's size


@dataclass(frozen=True, eq=False, repr=False)
class HeadClassifier(Classifier):
    """A `Classifier` of sperm heads, with the settings that its features need.

    Attributes
    ----------
    hog : Hog
    edge_width : float or None
        Every head is first blurred to this, in head lengths. None in a model of release 0.1.0, which does not blur.
    channels : str
        The joined names of the channels whose colours it uses. Empty if it uses no colour.
    """

    hog: Hog
    edge_width: float | None
    channels: str = ""

    def head_probabilities(self, heads: Heads, relative_sizes: Floats) -> Floats:
        """Return (heads, classes) probabilities, averaged over both faces so that mirroring an image changes nothing.

        A head of the usual size has a relative size of 1.
        """
        optional = optional_features(heads, self.projections)
        if self.edge_width is not None:
            heads = blur_to_edge_width(heads, self.edge_width)
        faces = (heads, mirror_heads(heads))
        return np.mean(
            [self.probabilities(head_features(face, relative_sizes, self.hog) | optional) for face in faces], 0
        )


def fit_head_classifier(
    heads: Heads, relative_sizes: Floats, labels: Labels, edge_width: float, optional: dict[str, Floats]
) -> tuple[HeadClassifier, Array]:
    """Fit the classifier to labelled heads, augmented with mirrored and jittered copies.

    Parameters
    ----------
    heads : Heads
    relative_sizes : (heads,) float array
        1 for a head of the usual size.
    labels : Labels
    edge_width : float
        As for `HeadClassifier`.
    optional : dict of str to (heads, features) float array
        Any of the `OPTIONAL_GROUPS`.

    Returns
    -------
    classifier : HeadClassifier
    predicted : (heads,) str array
        The cross-validated classes. A head's copies share its fold.
    """
    copies, sizes = _augment(blur_to_edge_width(heads, edge_width), relative_sizes)
    features = head_features(Heads.joined(copies), np.concatenate(sizes), HOG)
    projections = {name: _fit_projection(name, features[name]) for name in GROUPS} | fit_optional_projections(optional)
    features |= {name: np.tile(values, (len(copies), 1)) for name, values in optional.items()}

    # The number of crops in a class is mostly an accident of collecting, so every class gets the same weight.
    codes = labels.codes
    class_weights = len(codes) / len(labels.names) / np.bincount(codes)
    weights = np.tile(class_weights[codes], len(copies))
    fitted, held_out = fit_classifier(
        features,
        projections,
        labels[np.tile(np.arange(len(heads)), len(copies))],
        penalty=_PENALTY / len(copies),
        gamma=_GAMMA,
        weights=weights,
        calibration_weights=np.sqrt(weights),
    )
    original, mirrored, *_ = held_out.reshape(len(copies), len(heads), -1)
    predicted, _ = fitted.most_probable(original + mirrored)
    channels = str(heads.channel_names[0]) if COLOUR in projections else ""
    return HeadClassifier(**vars(fitted), hog=HOG, edge_width=edge_width, channels=channels), predicted


def _augment(heads: Heads, relative_sizes: Floats) -> tuple[list[Heads], list[Floats]]:
    """Return the heads, their mirror images and, for a small set, jittered copies of both, with the sizes of each."""
    faces = [heads, mirror_heads(heads)]
    sizes = [relative_sizes, relative_sizes]
    if len(heads) > _MAX_JITTERED_HEADS:
        return faces, sizes
    rng = np.random.default_rng(0)
    jittered_faces = [jitter_views(face, rng) for face in faces]
    jittered_sizes = [size * np.exp(rng.normal(0, _SIZE_JITTER, len(heads))) for size in sizes]
    return faces + jittered_faces, sizes + jittered_sizes


def _fit_projection(group: str, values: Floats) -> Projection:
    """Fit one group's projection, scaled so that its total variance is the group's weight in the kernel."""
    projection = (
        Projection.from_pca(values, _COMPONENTS[group]) if group in _COMPONENTS else Projection.standardizing(values)
    )
    return replace(projection, scale=projection.scale * np.sqrt(_KERNEL_WEIGHTS[group]))
