"""The second pass: decide how a sample is to be scored, then score its heads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_gametes.core.cells import SCORED
from napari_gametes.learning.model_file import flattened, write_model
from napari_gametes.sperm.classify.deviation import Template
from napari_gametes.sperm.classify.features import sizes_of
from napari_gametes.sperm.classify.model import ATYPICAL, NON_NORMAL, NORMAL, TYPICAL, SpermModel
from napari_gametes.sperm.classify.reference import MIN_HEADS, sample_reference
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.settings import PAPER_THRESHOLD, SpermSettings
from napari_gametes.vision.arrays import Array

_MAX_FILES, _MAX_HEADS = 300, 3000
_PLAIN_HEAD = 3.0  # logit
_SIZE_SLACK = 1.12


@dataclass(frozen=True)
class Scores:
    """For every head of a picture, excluded ones too. `classes` and `confidence` come from a learned model alone."""

    deviations: Array
    classes: Array
    confidence: Array


@dataclass(frozen=True)
class Scorer:
    """How one sample is scored. Without a `template` there is no verdict, and `note` says why.

    `usual_size` is that of an ordinary head in pixels, for pictures whose size in µm cannot be used.
    """

    template: Template | None
    model: SpermModel | None = None
    usual_size: float = 1.0
    note: str = ""

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes of which a sample has a share. A sample's own reference gives none."""
        return self.model.classes if self.model and self.template else ()

    def score(self, heads: Heads, pixel_size: float | None) -> Scores:
        count = len(heads)
        classes, confidence = np.full(count, "", object), np.full(count, np.nan)
        if not self.template or not count:
            return Scores(np.full(count, np.nan), classes, confidence)
        if self.model and self.model.classifier:
            known = self.model.size.micrometres
            usual = known / pixel_size if known and pixel_size else self.usual_size
            probabilities = self.model.classifier.probabilities(heads, sizes_of(heads) / usual)
            classes, confidence = (
                np.array(self.model.classifier.classes, object)[probabilities.argmax(1)],
                probabilities.max(1),
            )
        return Scores(self.template.deviations(heads.patterns), classes, confidence)

    def verdicts(self, scores: Scores, threshold: float) -> Array:
        if not self.template or (self.model and self.model.classifier):
            return scores.classes
        passed, failed = (NORMAL, NON_NORMAL) if self.model else (TYPICAL, ATYPICAL)
        return np.array([failed, passed], object)[(scores.deviations < threshold).astype(np.intp)]

    def save_reference(self, path: Path, sample: str) -> None:
        write_model(path, "sample reference", {"sample": sample}, flattened("template", self.template))


def threshold_in_force(settings: SpermSettings, model: SpermModel | None) -> float:
    return settings.threshold or (model and model.threshold) or PAPER_THRESHOLD


def representatives(files: int, load: Callable[[int], tuple[Sequence[Heads], bool]]) -> Heads:
    """A bounded, even choice of a sample's scored heads. `load` gives a file's frames, and whether they are a video."""
    chosen = _evenly(np.arange(files), _MAX_FILES)
    parts = []
    for index in chosen.tolist():
        frames, is_video = load(index)
        scored = [heads[heads.status == SCORED] for heads in frames]
        heads = max(scored, key=len) if is_video else Heads.joined(scored)
        parts.append(heads[_evenly(np.arange(len(heads)), _MAX_HEADS // len(chosen))])
    return Heads.joined(parts)


def _evenly(items: Array, most: int) -> Array:
    return items if len(items) <= most else items[np.linspace(0, len(items) - 1, most).astype(int)]


def scorer_for(heads: Heads, model: SpermModel | None, settings: SpermSettings, has_pixel_size: bool) -> Scorer:
    """`heads` are the sample's `representatives`."""
    if not model:
        if len(heads) < MIN_HEADS:
            return Scorer(
                None,
                note=f"No score: a reference needs {MIN_HEADS} heads and the sample has {len(heads)}. "
                "Add fields, or choose a model.",
            )
        return Scorer(sample_reference(heads.patterns))
    if not len(heads):
        return Scorer(model.template, model)
    # A sample of crops may be all debris, which says nothing about the optics.
    plain = heads[heads.trait("head") > _PLAIN_HEAD] if settings.crops else heads
    if len(plain) >= len(heads) / 2 and (objection := model.look.objection(plain)):
        return Scorer(
            None,
            model,
            note=f"No verdict: these heads look unlike the model's ({objection}). Train a model on images like these.",
        )
    usual = float(np.median(sizes_of(heads)))
    if not model.classifier or (model.size.micrometres and has_pixel_size):
        return Scorer(model.template, model, usual)
    trained = model.size.pixels
    if settings.crops and trained and model.size.low / _SIZE_SLACK < usual / trained < model.size.high * _SIZE_SLACK:
        return Scorer(
            model.template, model, trained, "Size: the crops are assumed to have the training crops' magnification."
        )
    return Scorer(model.template, model, usual, "Size: the sample's median head is assumed to be of the usual size.")
