"""The second pass: decide how a sample is to be scored, then score its heads."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from napari_gametes.learning.model_file import flattened, write_model
from napari_gametes.learning.weights import Weights
from napari_gametes.sperm.classify.features import sizes_of
from napari_gametes.sperm.classify.learned import Classifier
from napari_gametes.sperm.classify.model import (
    ATYPICAL,
    DEBRIS_CLASSES,
    NON_NORMAL,
    NORMAL,
    TYPICAL,
    SpermModel,
    UsualSize,
)
from napari_gametes.sperm.classify.reference import MIN_HEADS, sample_reference
from napari_gametes.sperm.classify.softness import softness_objection
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.paper import THRESHOLD, Template, is_normal
from napari_gametes.sperm.parts.flagella import usual_reach
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.vision.arrays import Booleans, Floats, Texts

_PLAIN_HEAD = 3.0  # set by hand: the outline network's logit from which a crop surely shows a head
_SIZE_SLACK = 1.12  # set by hand: how far crops may lie outside the training sizes and pass for the same magnification


@dataclass(frozen=True)
class Scores:
    """What is said of every head of a picture, excluded ones too.

    Attributes
    ----------
    deviations : (heads,) float array
        NaN without a template.
    classes : (heads,) text array
        From a learned model; else empty strings.
    confidence : (heads,) float array
        That model's probability for the class; else NaN.
    """

    deviations: Floats
    classes: Texts
    confidence: Floats


@dataclass(frozen=True)
class Scorer:
    """How one sample is scored.

    Attributes
    ----------
    template : Template or None
        The model's, or the sample's own reference. Without one there is no verdict.
    model : SpermModel or None
    usual_size : float
        That of an ordinary head in pixels, for pictures whose size in µm cannot be used.
    note : str
        Why there is no verdict, or what was assumed to give one.
    drops_soft_heads : bool
        Whether a head that is too blurred for the model gets no verdict. A crop was chosen, and always gets one.
    tail_reach : float
        How far from its head's centre nearly every tail of the sample ends, in pixels.
    """

    template: Template | None
    model: SpermModel | None = None
    usual_size: float = 1.0
    note: str = ""
    drops_soft_heads: bool = False
    tail_reach: float = 0.0

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes of which a sample has a share. A sample's own reference gives none."""
        if self.model is None or self.template is None:
            return ()
        return self.model.classes

    def score(self, heads: Heads, pixel_size: float | None) -> Scores:
        """Score the heads of one picture.

        Parameters
        ----------
        heads : Heads
        pixel_size : float or None
            The picture's, in µm.

        Returns
        -------
        Scores
        """
        no_classes = np.full(len(heads), "", dtype=object)
        no_confidence = np.full(len(heads), np.nan)
        if self.template is None or not len(heads):
            return Scores(np.full(len(heads), np.nan), no_classes, no_confidence)
        deviations = self.template.deviations(heads.patterns)
        if self.model is None or self.model.classifier is None:
            return Scores(deviations, no_classes, no_confidence)

        usual_size = self.usual_size
        if self.model.size.micrometres and pixel_size:
            usual_size = self.model.size.micrometres / pixel_size
        probabilities = self.model.classifier.probabilities(heads, sizes_of(heads) / usual_size)
        names = np.array(self.model.classifier.classes, dtype=object)
        return Scores(deviations, names[probabilities.argmax(axis=1)], probabilities.max(axis=1))

    def verdicts(self, scores: Scores, threshold: float) -> Texts:
        """Give each head its class.

        Parameters
        ----------
        scores : Scores
        threshold : float
            For the deviation. A learned model has no use for it.

        Returns
        -------
        (heads,) text array
            Empty strings where there is no verdict.
        """
        is_learned = self.model is not None and self.model.classifier is not None
        if self.template is None or is_learned:
            return scores.classes
        passes = is_normal(scores.deviations, threshold)
        if self.model is None:
            return np.where(passes, TYPICAL, ATYPICAL).astype(object)
        return np.where(passes, NORMAL, NON_NORMAL).astype(object)

    def are_too_soft(self, heads: Heads) -> Booleans:
        """Tell which of the (heads,) get no verdict for their blur."""
        if self.drops_soft_heads and self.model and self.template:
            return self.model.look.are_too_soft(heads)
        return np.zeros(len(heads), dtype=bool)

    def are_spoiled(self, heads: Heads, verdicts: Texts) -> Booleans:
        """Tell which of the (heads,) cannot keep their verdicts, since what grazes them may be the cause.

        A trained template is as strict at its rim, which shows the slide, as within the head. It loses all grazed
        heads, since losing only those that fail would raise the percentage. A sample's own reference gives none.
        A learned classifier does not go by one pixel.
        """
        if self.model and self.template and self.model.uses_threshold:
            return heads.is_grazed
        return heads.is_grazed & (verdicts == ATYPICAL)

    def same_as(self, other: "Scorer") -> bool:
        """Tell whether two scorers give the same scores."""
        if (self.usual_size, self.note, self.tail_reach) != (other.usual_size, other.note, other.tail_reach):
            return False
        if self.template is None or other.template is None:
            return self.template is other.template
        has_same_mean = np.array_equal(self.template.mean, other.template.mean)
        return has_same_mean and np.array_equal(self.template.sd, other.template.sd)

    def save_reference(self, path: Path, sample: str, weights: Weights) -> None:
        """Write the template to a file, as a record of what a sample was compared with."""
        write_model(
            path, "sample reference", {"sample": sample, "weights": weights}, flattened("template", self.template)
        )


def threshold_in_force(settings: SpermSettings, model: SpermModel | None) -> float:
    """Choose the threshold: the user's, else the model's own, else the paper's."""
    if settings.threshold is not None:
        return settings.threshold
    if model is not None and model.threshold is not None:
        return model.threshold
    return THRESHOLD


def scorer_for(heads: Heads, model: SpermModel | None, settings: SpermSettings, has_pixel_size: bool) -> Scorer:
    """Decide how a sample is scored.

    Parameters
    ----------
    heads : Heads
        The sample's scored heads, or an even choice of them.
    model : SpermModel or None
        Without one, the heads make their own reference.
    settings : SpermSettings
    has_pixel_size : bool
        Whether every picture of the sample has one.

    Returns
    -------
    Scorer
    """
    return replace(_of_heads(heads, model, settings, has_pixel_size), tail_reach=usual_reach(heads))


def _of_heads(heads: Heads, model: SpermModel | None, settings: SpermSettings, has_pixel_size: bool) -> Scorer:
    """Decide what a sample's heads are compared with, if anything."""
    if model is None:
        return _by_own_reference(heads)
    if not len(heads):
        return Scorer(model.template, model)
    if lacking := _lacking_channels(heads, model):
        return Scorer(None, model, note=f"No verdict: the model learned from the colours {lacking}, which these lack.")
    if objection := _objection(heads, model, settings) or _objection_to_focus(heads, model, settings):
        note = f"No verdict: these heads look unlike the model's ({objection}). Train a model on images like these."
        return Scorer(None, model, note=note)

    return replace(_by_model(heads, model, settings, has_pixel_size), drops_soft_heads=not settings.crops)


def _by_model(heads: Heads, model: SpermModel, settings: SpermSettings, has_pixel_size: bool) -> Scorer:
    """Choose what a model that suits a sample takes for the usual size."""
    median_size = float(np.median(sizes_of(heads)))
    is_in_micrometres = model.size.micrometres is not None and has_pixel_size
    if model.classifier is None or is_in_micrometres:
        return Scorer(model.template, model)
    if settings.crops and model.size.pixels and _is_like(median_size / model.size.pixels, model.size):
        note = "Size: the crops are assumed to have the training crops' magnification."
        return Scorer(model.template, model, model.size.pixels, note)
    note = "Size: the sample's median head is assumed to be of the usual size."
    return Scorer(model.template, model, median_size, note)


def _by_own_reference(heads: Heads) -> Scorer:
    """Compare heads with each other, if there are enough."""
    if len(heads) >= MIN_HEADS:
        return Scorer(sample_reference(heads.patterns))
    note = f"No score: a reference needs {MIN_HEADS} heads and the sample has {len(heads)}."
    return Scorer(None, note=f"{note} Add fields, or choose a model.")


def _lacking_channels(heads: Heads, model: SpermModel) -> str:
    """Name the channels that a model learned from, if some heads have others."""
    channels = model.classifier.channels if model.classifier else ""
    return channels if channels and (heads.channel_names != channels).any() else ""


def _objection(heads: Heads, model: SpermModel, settings: SpermSettings) -> str:
    """Say how a sample's optics plainly differ from the model's, or give an empty string."""
    if not settings.crops or model.as_published:
        return model.look.objection(heads)
    # A sample of crops may be mostly debris, which says nothing about the optics. Only the network can tell.
    plain_heads = heads[heads.trait("head") > _PLAIN_HEAD]
    if len(plain_heads) < len(heads) / 2:
        return ""
    return model.look.objection(plain_heads)


def _objection_to_focus(heads: Heads, model: SpermModel, settings: SpermSettings) -> str:
    """Say that a sample is softer than a learned model sees heads, or give an empty string."""
    classifier = model.classifier
    if classifier is None or classifier.softness is None:
        return ""
    objection = softness_objection(heads, classifier.softness)
    if objection and settings.crops and _are_mostly_debris(heads, classifier):
        return ""  # debris may be soft in perfect focus
    return objection


def _are_mostly_debris(heads: Heads, classifier: Classifier) -> bool:
    """Tell whether a classifier calls most of these crops debris."""
    sizes = sizes_of(heads)
    answers = classifier.probabilities(heads, sizes / np.median(sizes)).argmax(axis=1)
    is_debris = np.isin(classifier.classes, DEBRIS_CLASSES)[answers]
    return bool(is_debris.mean() > 0.5)


def _is_like(relative_size: float, trained: UsualSize) -> bool:
    """Tell whether a sample's median size, over the training heads', is one that a training class had."""
    return trained.low / _SIZE_SLACK < relative_size < trained.high * _SIZE_SLACK
