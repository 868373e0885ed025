"""The second pass: choose how to score a sample, and then score its heads.

Without a model, the heads are compared with a template that is fitted to the sample itself.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from napari_gametes.learning.model_file import dataclass_to_arrays, write_model
from napari_gametes.learning.weights import Weights
from napari_gametes.sperm.classify.classifier import HeadClassifier
from napari_gametes.sperm.classify.features import head_sizes
from napari_gametes.sperm.classify.mixture import Mixture
from napari_gametes.sperm.classify.model import (
    ATYPICAL,
    DEBRIS_CLASSES,
    NON_NORMAL,
    NORMAL,
    TYPICAL,
    SpermModel,
    UsualSize,
)
from napari_gametes.sperm.classify.optics import edge_width_mismatch, patterns_at_edge_width
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.normalize import mirror_patterns, patterns_to_images
from napari_gametes.sperm.paper import ELLIPSE, ELLIPSE_RADII, HEIGHT, SD_FLOOR, THRESHOLD, WIDTH, Template, is_normal
from napari_gametes.sperm.segment.cover import fill_covered
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.vision.arrays import Booleans, Floats, Texts

_IQR_IN_SDS = 1.349  # the interquartile range of a normal distribution

# Set by hand. benchmarks/sample_reference.py measures their effect on simulated boar heads.
MIN_HEADS = 20
_OUTLIER = 1.45  # times the median deviation
_TYPICAL_FRACTION = 0.7  # the SD is widened until this fraction of the heads is under `_TYPICAL_DEVIATION`
_TYPICAL_DEVIATION = 2.0  # heads vary with heavier tails than noise does, hence the margin up to 4.25
_RIM = (0.75, 0.9)  # radii of the ellipse, between which the head fades into the background
_RIM_WIDENING = 3  # of the SD there: a droplet or a neighbour says nothing about the head

_RIM_SD_FACTOR = np.interp(ELLIPSE_RADII[ELLIPSE], _RIM, (1, _RIM_WIDENING)).astype(np.float32)

_MIN_HEAD_LOGIT = 3.0  # set by hand: above this logit of the outline network, a crop certainly shows a head
_SIZE_TOLERANCE = 1.12  # set by hand: crops this far outside the training sizes count as the same magnification


def _gaussian_matrix(side: int) -> Floats:
    """Return the (side, side) matrix that blurs along one axis with an SD of one pixel."""
    distances = np.subtract.outer(np.arange(side), np.arange(side))
    # Without the limit, far pixels get denormal weights, which are slow to multiply.
    return np.exp(-np.minimum(np.square(distances) / 2, 25)).astype(np.float32)


_BLUR_ROWS = _gaussian_matrix(HEIGHT)
_BLUR_COLUMNS = _gaussian_matrix(WIDTH)
_BLUR_WEIGHTS = (_BLUR_ROWS @ ELLIPSE @ _BLUR_COLUMNS)[ELLIPSE]  # less at the rim, where there are fewer neighbours


def sample_reference(patterns: Floats) -> Template:
    """Fit a template of a sample's typical heads to at least `MIN_HEADS` (heads, PIXELS) patterns.

    A few heads give a noisy SD at each pixel, and the largest of 521 ratios to it would be large by chance. So the
    variance is pooled with that of the neighbouring pixels, and the SD is scaled to the spread of the heads' own
    deviations. The template is the same for both faces of a head.
    """
    # The quartiles give a first template that outliers cannot spoil. Sorting is quicker than np.quantile.
    ordered = np.sort(np.concatenate([patterns, mirror_patterns(patterns)]), axis=0)
    lower = ordered[len(ordered) // 4]
    median = ordered[len(ordered) // 2]
    upper = ordered[3 * len(ordered) // 4]
    rough = Template(median, _pooled_sd(np.square((upper - lower) / _IQR_IN_SDS)))
    rough_deviations = rough.deviations(patterns)
    kept = patterns[rough_deviations <= _OUTLIER * np.median(rough_deviations)]

    mean = _symmetrize(kept.mean(axis=0))
    variance = _symmetrize(np.square(kept - mean).mean(axis=0))
    sd = _pooled_sd(variance) * _RIM_SD_FACTOR

    typical_deviation = np.sort(Template(mean, sd).deviations(patterns))[int(_TYPICAL_FRACTION * len(patterns))]
    widening = max(1.0, typical_deviation / _TYPICAL_DEVIATION)
    return Template(mean, sd * np.float32(widening))


def _symmetrize(values: Floats) -> Floats:
    """Average (PIXELS,) values with their mirror image."""
    return (values + mirror_patterns(values)) / 2


def _pooled_sd(variance: Floats) -> Floats:
    """Return each pixel's SD, from the larger of its own variance and that of its neighbours."""
    pooled = np.maximum(variance, _blur_pattern(variance))
    return np.maximum(np.sqrt(pooled), np.float32(SD_FLOOR))


def _blur_pattern(values: Floats) -> Floats:
    """Blur (PIXELS,) values by one pixel, within the ellipse."""
    image = patterns_to_images(values, outside=0)
    return (_BLUR_ROWS @ image @ _BLUR_COLUMNS)[ELLIPSE] / _BLUR_WEIGHTS


@dataclass(frozen=True)
class Scores:
    """The scores of every head in an image, including the excluded ones.

    Attributes
    ----------
    deviations : (heads,) float array
        NaN without a template.
    classes : (heads,) text array
        From a learned model. Otherwise they are empty strings.
    confidence : (heads,) float array
        That model's probability for the class. Otherwise NaN.
    """

    deviations: Floats
    classes: Texts
    confidence: Floats


@dataclass(frozen=True)
class Scorer:
    """Scores the heads of one sample.

    Attributes
    ----------
    template : Template or None
        The model's, or the sample's own reference. Without one, no head gets a class.
    model : SpermModel or None
    usual_size : float
        The size of an ordinary head in pixels, for images whose pixel size cannot be used.
    note : str
        Why no head gets a class, or which assumption was needed.
    excludes_blurred_heads : bool
        Whether a head that is too blurred for the model gets no class. The user chose each crop, so crops always do.
    dust : (specks, 2) float array
        The places, as (y, x), at which the sample's fields show dust on the camera.
    mixture : Mixture
        Whether the sample's images are plainly of several slides.
    """

    template: Template | None
    model: SpermModel | None = None
    usual_size: float = 1.0
    note: str = ""
    excludes_blurred_heads: bool = False
    dust: Floats = field(default_factory=lambda: np.zeros((0, 2)))
    mixture: Mixture = field(default_factory=Mixture)

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes for which the sample reports a percentage. Its own reference has none."""
        if self.model is None or self.template is None:
            return ()
        return self.model.classes

    def score(self, heads: Heads, pixel_size: float | None) -> Scores:
        """Score the heads of one image, whose pixel size is in µm."""
        no_classes = np.full(len(heads), "", dtype=object)
        no_confidence = np.full(len(heads), np.nan)
        if self.template is None or not len(heads):
            return Scores(np.full(len(heads), np.nan), no_classes, no_confidence)
        deviations = self.template.deviations(self.compared_patterns(heads))
        if self.model is None or self.model.classifier is None:
            return Scores(deviations, no_classes, no_confidence)

        usual_size = self.usual_size
        if self.model.size.micrometres and pixel_size:
            usual_size = self.model.size.micrometres / pixel_size
        probabilities = self.model.classifier.head_probabilities(heads, head_sizes(heads) / usual_size)
        return Scores(deviations, *self.model.classifier.most_probable(probabilities))

    def compared_patterns(self, heads: Heads) -> Floats:
        """Return the (heads, PIXELS) patterns as they are compared with the template."""
        if self.template is None:
            return heads.patterns
        edge_width = self.model.pattern_edge_width if self.model else None
        patterns = patterns_at_edge_width(heads, edge_width) if edge_width else heads.patterns
        return fill_covered(patterns, heads.covered, self.template.mean)

    def verdicts(self, scores: Scores, threshold: float) -> Texts:
        """Return each head's class, or "" where it has none. A learned model ignores the threshold."""
        is_learned = self.model is not None and self.model.classifier is not None
        if self.template is None or is_learned:
            return scores.classes
        passes = is_normal(scores.deviations, threshold)
        if self.model is None:
            return np.where(passes, TYPICAL, ATYPICAL).astype(object)
        return np.where(passes, NORMAL, NON_NORMAL).astype(object)

    def are_too_blurred(self, heads: Heads) -> Booleans:
        """Return a (heads,) mask of the heads that are too blurred to get a class."""
        if self.excludes_blurred_heads and self.model and self.template:
            return self.model.optics.are_too_blurred(heads)
        return np.zeros(len(heads), dtype=bool)

    def are_confounded_by_contact(self, heads: Heads, verdicts: Texts) -> Booleans:
        """Return a (heads,) mask of the heads whose class may be caused by an object that touches them.

        A trained template is as strict at its rim, which shows the background, as within the head. All touched heads
        are then excluded, since excluding only those that fail would raise the percentage of normal heads. A sample's
        own reference reports no percentage, so only its atypical heads are excluded. A learned classifier does not
        depend on single pixels.
        """
        if self.model and self.template and self.model.uses_threshold:
            return heads.is_grazed
        return heads.is_grazed & (verdicts == ATYPICAL)

    def same_as(self, other: "Scorer") -> bool:
        """Return whether two scorers give the same scores."""
        if (self.usual_size, self.note) != (other.usual_size, other.note) or not np.array_equal(self.dust, other.dust):
            return False
        if self.template is None or other.template is None:
            return self.template is other.template
        has_same_mean = np.array_equal(self.template.mean, other.template.mean)
        return has_same_mean and np.array_equal(self.template.sd, other.template.sd)

    def save_reference(self, path: Path, sample: str, weights: Weights) -> None:
        """Write the template to a file, as a record of the sample's reference."""
        header = {"sample": sample, "weights": weights}
        write_model(path, "sample reference", header, dataclass_to_arrays("template", self.template))


def effective_threshold(settings: SpermSettings, model: SpermModel | None) -> float:
    """Return the user's threshold, or else the model's, or else the paper's."""
    if settings.threshold is not None:
        return settings.threshold
    if model is not None and model.threshold is not None:
        return model.threshold
    return THRESHOLD


def choose_scorer(heads: Heads, model: SpermModel | None, settings: SpermSettings, has_pixel_size: bool) -> Scorer:
    """Choose how to score a sample, from its scored heads or an evenly spaced subset of them.

    Without a model, the heads are their own reference. `has_pixel_size` says whether every image has a pixel size.
    """
    if model is None:
        return _reference_scorer(heads)
    if not len(heads):
        return Scorer(model.template, model)
    if missing := _missing_channels(heads, model):
        return Scorer(None, model, note=f"No verdict: the model learned from the colours {missing}, which these lack.")
    if mismatch := _optics_mismatch(heads, model, settings) or _focus_mismatch(heads, model, settings):
        note = f"No verdict: these heads look unlike the model's ({mismatch}). Train a model on images like these."
        return Scorer(None, model, note=note)

    return replace(_model_scorer(heads, model, settings, has_pixel_size), excludes_blurred_heads=not settings.crops)


def _model_scorer(heads: Heads, model: SpermModel, settings: SpermSettings, has_pixel_size: bool) -> Scorer:
    """Return the scorer for a model that suits the sample, with the usual head size that it assumes."""
    median_size = float(np.median(head_sizes(heads)))
    is_in_micrometres = model.size.micrometres is not None and has_pixel_size
    if model.classifier is None or is_in_micrometres:
        return Scorer(model.template, model)
    if settings.crops and model.size.pixels and _is_in_size_range(median_size / model.size.pixels, model.size):
        note = "Size: the crops are assumed to have the training crops' magnification."
        return Scorer(model.template, model, model.size.pixels, note)
    note = "Size: the sample's median head is assumed to be of the usual size."
    return Scorer(model.template, model, median_size, note)


def _reference_scorer(heads: Heads) -> Scorer:
    """Compare heads with each other, if there are enough. Partly covered ones blur the reference, so they come last."""
    is_clear = ~heads.covered.any(axis=1)
    if np.count_nonzero(is_clear) >= MIN_HEADS:
        return Scorer(sample_reference(heads.patterns[is_clear]))
    if len(heads) >= MIN_HEADS:
        typical = np.median(heads.patterns[is_clear] if is_clear.any() else heads.patterns, axis=0)
        return Scorer(sample_reference(fill_covered(heads.patterns, heads.covered, typical)))
    note = f"No score: a reference needs {MIN_HEADS} heads and the sample has {len(heads)}."
    return Scorer(None, note=f"{note} Add fields, or choose a model.")


def _missing_channels(heads: Heads, model: SpermModel) -> str:
    """Return the channels that the model learned from if some heads have other channels, or else ""."""
    channels = model.classifier.channels if model.classifier else ""
    return channels if channels and (heads.channel_names != channels).any() else ""


def _optics_mismatch(heads: Heads, model: SpermModel, settings: SpermSettings) -> str:
    """Return how the sample's optics clearly differ from those of the training images, or else ""."""
    if not settings.crops or model.as_published:
        return model.optics.mismatch(heads)
    # A sample of crops may be mostly debris, which says nothing about the optics. Only the network can tell.
    clear_heads = heads[heads.trait("head") > _MIN_HEAD_LOGIT]
    if len(clear_heads) < len(heads) / 2:
        return ""
    return model.optics.mismatch(clear_heads)


def _focus_mismatch(heads: Heads, model: SpermModel, settings: SpermSettings) -> str:
    """Return a clause if the sample is too blurred for the model, or else ""."""
    if model.edge_width is None:
        return ""
    mismatch = edge_width_mismatch(heads, model.edge_width)
    if mismatch and settings.crops and model.classifier and _are_mostly_debris(heads, model.classifier):
        return ""  # debris can look blurred even in perfect focus
    return mismatch


def _are_mostly_debris(heads: Heads, classifier: HeadClassifier) -> bool:
    """Return whether the classifier calls most of these crops debris."""
    sizes = head_sizes(heads)
    predicted = classifier.head_probabilities(heads, sizes / np.median(sizes)).argmax(axis=1)
    is_debris = np.isin(classifier.classes, DEBRIS_CLASSES)[predicted]
    return bool(is_debris.mean() > 0.5)


def _is_in_size_range(relative_size: float, trained: UsualSize) -> bool:
    """Return whether a sample's median size, relative to the training heads', is within the training classes' range."""
    return trained.low / _SIZE_TOLERANCE < relative_size < trained.high * _SIZE_TOLERANCE
