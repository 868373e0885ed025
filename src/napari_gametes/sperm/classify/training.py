"""Train and evaluate sperm models on labelled heads."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from napari_gametes.core.cells import SCORED
from napari_gametes.core.errors import InputError, ModelError
from napari_gametes.core.picture import to_grey
from napari_gametes.core.progress import Progress, ignore
from napari_gametes.io.discovery import class_folders
from napari_gametes.io.images import open_frames
from napari_gametes.learning.metrics import Confusion
from napari_gametes.sperm.classify.deviation import Template, best_threshold, left_out_deviations
from napari_gametes.sperm.classify.features import sizes_of
from napari_gametes.sperm.classify.learned import fit_classifier
from napari_gametes.sperm.classify.look import Look
from napari_gametes.sperm.classify.model import (
    DEBRIS_CLASSES,
    NON_NORMAL,
    NORMAL,
    SpermModel,
    UsualSize,
    load_model,
    settings_for,
)
from napari_gametes.sperm.classify.scoring import scorer_for, threshold_in_force
from napari_gametes.sperm.extract import extract_heads
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.settings import PAPER_THRESHOLD, SpermSettings
from napari_gametes.vision.arrays import Array

MIN_NORMAL, MIN_OTHER = 10, 5
MAX_TRAINING_HEADS = 20_000  # the SVM's time grows with the square of this


@dataclass(frozen=True)
class LabelledHeads:
    """`pixel_sizes` are in µm, or NaN. Heads of one of the `sources` share a magnification."""

    heads: Heads
    classes: Array
    pixel_sizes: Array
    sources: Array
    empty_crops: int = 0


@dataclass(frozen=True)
class Assessment:
    """How a model did on heads that did not build it. The deviations are those of normal and of other heads."""

    confusion: Confusion
    normal: Array
    other: Array
    threshold: float
    remark: str

    def __str__(self) -> str:
        return f"{self.remark}\n{self.confusion}\n{self._errors()}"

    def brief(self) -> str:
        """Without the confusion matrix."""
        return f"{self.remark} {str(self.confusion).splitlines()[-1]}. {self._errors()}."

    def _errors(self) -> str:
        errors = [
            f"false {name} {wrong.mean():.1%} ({wrong.sum()} of {len(wrong)})"
            for name, wrong in (
                ("rejection", self.normal >= self.threshold),
                ("acceptance", self.other < self.threshold),
            )
            if len(wrong)
        ]
        return f"Deviation at threshold {self.threshold:g}: {', '.join(errors)}"


def read_crops(folder: str | Path, settings: SpermSettings, progress: Progress = ignore) -> LabelledHeads:
    """The one head in each crop, labelled by its subfolder."""
    files = [(name, path) for name, paths in class_folders(Path(folder)).items() for path in paths]
    if NORMAL not in dict(files):
        raise InputError(
            f"{folder} needs one subfolder of crops for each class, and one of them must be named '{NORMAL}'."
        )
    if len(files) > MAX_TRAINING_HEADS:
        raise InputError(f"{folder} holds {len(files)} crops; the limit is {MAX_TRAINING_HEADS}.")
    settings, found = settings.changed(crops=True), []
    for done, (name, path) in enumerate(files):
        progress(done, len(files), "Reading crops")
        try:
            with open_frames(path, settings.stack, settings.channel) as frames:
                found += [
                    (extract_heads(to_grey(frame), settings), name, settings.pixel_size or frames.pixel_size or np.nan)
                    for frame in frames
                ]
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
    heads, names, sizes = zip(*found, strict=True)
    joined = Heads.joined(list(heads))
    there = joined.status == SCORED
    return LabelledHeads(
        joined[there], np.array(names)[there], np.array(sizes)[there], np.zeros(there.sum()), int((~there).sum())
    )


def heads_still_needed(classes: Array, method: str) -> dict[str, int]:
    """For each class that is short, how many more heads training needs."""
    counts = Counter(map(str, classes))
    wanted = {NORMAL: MIN_NORMAL}
    if method == "learned":
        wanted |= dict.fromkeys([name for name in counts if name != NORMAL] or [NON_NORMAL], MIN_OTHER)
    return {name: least - counts[name] for name, least in wanted.items() if counts[name] < least}


def fit_model(labelled: LabelledHeads, settings: SpermSettings) -> tuple[SpermModel, Assessment]:
    heads, classes = labelled.heads, labelled.classes
    if needed := heads_still_needed(classes, settings.method):
        raise ModelError(
            "Too few heads to train. Needed: "
            + ", ".join(f"{count} more {name}" for name, count in needed.items())
            + "."
        )
    is_normal, is_sperm = classes == NORMAL, ~np.isin(classes, DEBRIS_CLASSES)
    template = Template.of(heads.patterns[is_normal])
    normal, other = (
        left_out_deviations(heads.patterns[is_normal]),
        template.deviations(heads.patterns[is_sperm & ~is_normal]),
    )
    threshold = best_threshold(normal, other) if len(other) >= MIN_OTHER else None
    size, relative = _usual_size(labelled, is_sperm)
    model = SpermModel(template, threshold, Look.of(heads[is_sperm]), size, settings.fit)
    if settings.method == "learned":
        classifier, answers = fit_classifier(heads, relative, classes)
        model, confusion, remark = (
            replace(model, classifier=classifier),
            Confusion.from_answers(classes, answers),
            "Five-fold cross-validation.",
        )
    else:
        confusion = _by_deviation(normal, other, threshold or PAPER_THRESHOLD)
        remark = "Each normal head is scored by a model of the others."
        remark += (
            " The threshold is fitted to these scores."
            if threshold
            else f" To calibrate a threshold, add {MIN_OTHER - len(other)} non-normal heads."
        )
    return model, Assessment(confusion, normal, other, threshold or PAPER_THRESHOLD, remark + _empty_remark(labelled))


def _usual_size(labelled: LabelledHeads, is_sperm: Array) -> tuple[UsualSize, Array]:
    """The usual size, and each head's relative to it: in µm if all are known, else within its source."""
    pixels = sizes_of(labelled.heads)
    in_um = bool(np.isfinite(labelled.pixel_sizes).all())
    sizes, sources = (pixels * labelled.pixel_sizes, np.zeros(len(pixels))) if in_um else (pixels, labelled.sources)
    relative = np.ones(len(sizes))
    for source in np.unique(sources[is_sperm]):
        relative[sources == source] = sizes[sources == source] / np.median(sizes[(sources == source) & is_sperm])
    medians = [float(np.median(relative[labelled.classes == name])) for name in np.unique(labelled.classes)]
    usual_um = float(np.median(sizes[is_sperm])) if in_um else None
    usual_pixels = float(np.median(pixels[is_sperm])) if len(np.unique(labelled.sources)) == 1 else None
    return UsualSize(usual_um, usual_pixels, min(medians), max(medians)), relative


def _by_deviation(normal: Array, other: Array, threshold: float) -> Confusion:
    truth = np.array([NORMAL] * len(normal) + [NON_NORMAL] * len(other))
    return Confusion.from_answers(truth, np.where(np.r_[normal, other] < threshold, NORMAL, NON_NORMAL))


def _empty_remark(labelled: LabelledHeads) -> str:
    return f" Left out: {labelled.empty_crops} empty crops." if labelled.empty_crops else ""


def train_sperm_model(
    folder: str | Path, settings: SpermSettings | None = None, progress: Progress = ignore
) -> tuple[SpermModel, Assessment]:
    """Train on a folder with one subfolder of crops for each class, by the settings' `method`."""
    settings = settings or SpermSettings()
    labelled = read_crops(folder, settings, progress)
    progress(0, 0, "Training")
    return fit_model(labelled, settings)


def evaluate_sperm_model(
    folder: str | Path,
    model: SpermModel | str | Path,
    settings: SpermSettings | None = None,
    progress: Progress = ignore,
) -> Assessment:
    """How a model does on a folder of crops laid out as for training."""
    chosen = load_model(model)
    settings = settings_for(chosen, settings or SpermSettings()).changed(crops=True)
    labelled = read_crops(folder, settings, progress)
    heads, classes = labelled.heads, labelled.classes
    if not len(heads):
        raise InputError(f"Every crop in {folder} is empty.")
    scorer = scorer_for(heads, chosen, settings, bool(np.isfinite(labelled.pixel_sizes).all()))
    if not scorer.template:
        raise ModelError(scorer.note)
    scores = [
        scorer.score(heads[row : row + 1], None if np.isnan(size) else size)
        for row, size in enumerate(labelled.pixel_sizes)
    ]
    deviations, threshold = np.concatenate([score.deviations for score in scores]), threshold_in_force(settings, chosen)
    normal, other = deviations[classes == NORMAL], deviations[~np.isin(classes, [NORMAL, *DEBRIS_CLASSES])]
    if chosen and chosen.classifier:
        known = chosen.classifier.classes
        confusion = Confusion.from_answers(
            np.array([_in_terms_of(known, name) for name in classes]),
            np.concatenate([score.classes for score in scores]),
        )
    else:
        confusion = _by_deviation(normal, other, threshold)
    return Assessment(
        confusion, normal, other, threshold, f"{len(heads)} crops. {scorer.note}".strip() + _empty_remark(labelled)
    )


def _in_terms_of(known: tuple[str, ...], name: str) -> str:
    """A folder's class as the model would call it: `pyriform` is `non-normal` to a model that knows no more."""
    stand_ins = DEBRIS_CLASSES if name in DEBRIS_CLASSES else (NON_NORMAL,)
    return next((option for option in (name, *stand_ins) if option in known), name)
