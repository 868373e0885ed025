"""Train and evaluate sperm models on labelled heads."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_gametes.core.errors import InputError, ModelError
from napari_gametes.core.picture import GREY
from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.learning.evaluation import Confusion, Evaluation, join_sentences
from napari_gametes.learning.svm import assign_folds
from napari_gametes.learning.training_set import MIN_CELLS, Labels
from napari_gametes.learning.weights import weights_in_use
from napari_gametes.sperm.classify.classifier import fit_head_classifier
from napari_gametes.sperm.classify.features import COLOUR, PARTS, colour_features, head_sizes
from napari_gametes.sperm.classify.labelled import (
    LabelledHeads,
    drop_implausible_pixel_sizes,
    group_duplicate_heads,
    read_crops,
)
from napari_gametes.sperm.classify.method import MIN_NORMAL, choose_method, classes_note, missing_heads_message
from napari_gametes.sperm.classify.model import (
    DEBRIS_CLASSES,
    JOBS,
    NON_NORMAL,
    NORMAL,
    SpermModel,
    UsualSize,
    adapt_settings_to_model,
    load_model,
)
from napari_gametes.sperm.classify.optics import OpticsRange, patterns_at_edge_width, target_edge_width, typical_density
from napari_gametes.sperm.classify.scoring import choose_scorer, effective_threshold
from napari_gametes.sperm.normalize import stack_with_mirrored
from napari_gametes.sperm.paper import THRESHOLD, Template, find_best_threshold, is_normal, leave_one_out_deviations
from napari_gametes.sperm.parts.anatomy import PARTS_JOBS
from napari_gametes.sperm.segment.cover import fill_covered
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.vision.arrays import Array, Booleans, Floats

_EDGE_WIDTH_ROOM = 1.15  # set by hand: times the training heads' edge width, so that slight defocus is corrected


def train_sperm_model(
    folder: str | Path,
    settings: SpermSettings | None = None,
    progress: Progress = no_progress,
    *,
    prefer_own_classes: bool = False,
) -> tuple[SpermModel, Evaluation]:
    """Train a model on labelled crops of sperm heads, or retrain a model on the cells that it stores.

    Parameters
    ----------
    folder : str or Path
        A folder with one subfolder of crops for each class, or a model file.
    settings : SpermSettings, optional
        Their `method` selects the kind of model. For a model file, `method`, `fit` and `as_published` default to the
        model's own.
    progress : callable, optional
        Called with the number of steps done, the total number, and a description of the task.
    prefer_own_classes : bool
        With the method "auto", ten crops in a subfolder `normal` give the paper's model. If this is true, as in
        napari, they do so only when no class of the user's own has enough heads to be learned.

    Returns
    -------
    model : SpermModel
        A model for the current networks. It stores a small crop of each training head.
    evaluation : Evaluation
        Its cross-validated performance.

    Raises
    ------
    GametesError
        If there are too few heads, the model file stores none, or the settings or the model are for oocytes.

    References
    ----------
    The method "deviation" follows L. Sánchez, N. Petkov and E. Alegre, "Classification of Boar Spermatozoid Head
    Images Using a Model Intracellular Density Distribution", CIARP 2005, LNCS 3773.

    Examples
    --------
    >>> from pathlib import Path
    >>> from PIL import Image
    >>> from napari_gametes import train_sperm_model
    >>> from napari_gametes.sperm.simulate.field import sperm_field
    >>> Path("crops/normal").mkdir(parents=True, exist_ok=True)
    >>> for seed in range(12):
    ...     crop = sperm_field(seed, (110, 110), heads=1, non_normal=0, debris=0, margin=52).image
    ...     Image.fromarray(crop).save(f"crops/normal/{seed}.png")
    >>> model, evaluation = train_sperm_model("crops")
    >>> model.classes, len(evaluation.normal)
    (('normal', 'non-normal'), 12)
    >>> model.save("boar.npz")
    """
    path = Path(folder)
    settings = SpermSettings.given_or_default(settings)
    if path.suffix.lower() == ".npz" and not path.is_dir():
        earlier = load_model(path)
        if not earlier.has_training_images:
            raise ModelError(
                f"{path} stores no training cells, so it cannot be retrained. It still classifies heads as before. "
                "To renew it, train on its folder of crops."
            )
        settings = _retraining_settings(earlier, settings)
        labelled = LabelledHeads.from_examples(earlier.examples, settings, progress)
    else:
        labelled = read_crops(folder, settings, progress)
    progress(0, 0, "Training")
    return fit_model(labelled, settings, prefer_own_classes=prefer_own_classes)


def fit_model(
    labelled: LabelledHeads, settings: SpermSettings, *, prefer_own_classes: bool = False
) -> tuple[SpermModel, Evaluation]:
    """Fit the paper's template and threshold, and for the method "learned" also an SVM.

    The heads must have been extracted with the same settings. The SVM skips a class with too few heads, which the
    evaluation names. A `ModelError` is raised if there are too few heads, or if the settings' pixel size is impossible.
    """
    settings = settings.effective()
    labelled = labelled.without_rejected()
    labels = Labels(labelled.classes, group_duplicate_heads(labelled.heads, labelled.groups))
    counts = labels.counts
    duplicates_note = _duplicates_note(labels)
    method = choose_method(counts, settings.method, prefer_own_classes)
    if missing := missing_heads_message(counts, method):
        raise ModelError(join_sentences("Too few heads to train.", missing, duplicates_note))
    if method == "learned":
        labelled = labelled.select(labels.is_learnable)
        labels = labels[labels.is_learnable]
    labelled, size_note = drop_implausible_pixel_sizes(labelled, settings.pixel_size)
    heads = labelled.heads
    is_sperm = ~np.isin(labels.classes, DEBRIS_CLASSES)
    is_counted = labels.is_distinct & is_sperm
    counted = heads[is_counted]
    blurs_patterns = method == "deviation" and not settings.as_published
    pattern_edge_width = _EDGE_WIDTH_ROOM * target_edge_width(counted) if blurs_patterns else None
    patterns = patterns_at_edge_width(counted, pattern_edge_width) if pattern_edge_width else counted.patterns
    is_normal = labels.classes[is_counted] == NORMAL
    if is_normal.any():
        patterns = fill_covered(patterns, counted.covered, np.median(patterns[is_normal], axis=0))
    template, normal, other = _fit_template(patterns, labels.classes[is_counted], settings)
    threshold = find_best_threshold(normal, other) if len(other) >= MIN_CELLS else None

    size, relative_sizes = _measure_sizes(labelled, is_sperm)
    classifier = None
    weights = {} if settings.as_published else weights_in_use(JOBS)
    if method == "learned":
        edge_width = target_edge_width(counted)
        optional = _optional_features(labelled, settings)
        classifier, predicted = fit_head_classifier(heads, relative_sizes, labels, edge_width, optional)
        if PARTS in classifier.projections:
            weights |= weights_in_use(PARTS_JOBS)
        note = "Five-fold cross-validation, calibrated on the other folds."
        if not len(normal):
            note += f" With under {MIN_NORMAL} normal heads, the deviation is from the mean of all heads."
        warning = learned_chance_warning(labels.classes[labels.is_distinct], predicted[labels.is_distinct])
        evaluation = Evaluation(labels.confusion(predicted), note, warning)
    else:
        evaluation = _cross_validate_deviations(normal, other)

    model = SpermModel(
        template=template,
        threshold=threshold,
        optics=OpticsRange.from_heads(counted),
        size=size,
        fit=settings.fit,
        weights=weights,
        classifier=classifier,
        examples=labelled.examples,
        warning=evaluation.warning,
        pattern_edge_width=pattern_edge_width,
        density=None if settings.as_published else typical_density(counted.trait("contrast")),
    )
    notes = [evaluation.note, classes_note(counts, method), duplicates_note, _empty_crops_note(labelled), size_note]
    if settings.threshold is not None:
        notes.append(
            f"The settings' threshold of {settings.threshold:g} is for analyses, and is not part of the model."
        )
    evaluation = replace(evaluation, note=join_sentences(*notes))
    return model, _with_deviations(evaluation, normal, other, threshold or THRESHOLD)


def evaluate_sperm_model(
    folder: str | Path,
    model: SpermModel | str | Path,
    settings: SpermSettings | None = None,
    progress: Progress = no_progress,
) -> Evaluation:
    """Test a sperm model on labelled crops.

    Parameters
    ----------
    folder : str or Path
        A folder with one subfolder of crops for each class, as for training.
    model : SpermModel, str or Path
        A model, its file, or the name of a bundled model.
    settings : SpermSettings, optional
    progress : callable, optional
        Called with the number of steps done, the total number, and a description of the task.

    Returns
    -------
    Evaluation

    Raises
    ------
    GametesError
        If the crops look too unlike the model's training images, or the settings or the model are for oocytes.

    Examples
    --------
    >>> from pathlib import Path
    >>> from PIL import Image
    >>> from napari_gametes import evaluate_sperm_model, train_sperm_model
    >>> from napari_gametes.sperm.simulate.field import sperm_field
    >>> for seed in range(16):
    ...     folder = Path("train" if seed < 12 else "test", "normal")
    ...     folder.mkdir(parents=True, exist_ok=True)
    ...     crop = sperm_field(seed, (110, 110), heads=1, non_normal=0, debris=0, margin=52).image
    ...     Image.fromarray(crop).save(folder / f"{seed}.png")
    >>> model, _ = train_sperm_model("train")
    >>> evaluation = evaluate_sperm_model("test", model)
    >>> evaluation.confusion.classes, len(evaluation.normal)
    (['normal'], 4)
    """
    settings = SpermSettings.given_or_default(settings)
    loaded: SpermModel | None = load_model(model)
    settings = adapt_settings_to_model(loaded, settings).changed(crops=True)
    labelled = read_crops(folder, settings, progress, loaded)
    heads = labelled.heads
    if not len(heads):
        raise InputError(f"Every crop in {folder} is empty.")
    labelled, size_note = drop_implausible_pixel_sizes(labelled, settings.pixel_size)
    scorer = choose_scorer(heads, loaded, settings, has_pixel_size=bool(np.isfinite(labelled.pixel_sizes).all()))
    if scorer.template is None:
        raise ModelError(scorer.note)

    # One at a time, since each crop may have its own pixel size.
    scores = [
        scorer.score(heads[row : row + 1], None if np.isnan(pixel_size) else pixel_size)
        for row, pixel_size in enumerate(labelled.pixel_sizes)
    ]
    deviations = np.concatenate([score.deviations for score in scores])
    normal = deviations[labelled.classes == NORMAL]
    other = deviations[~np.isin(labelled.classes, [NORMAL, *DEBRIS_CLASSES])]
    if loaded is not None and NORMAL not in loaded.classes:  # its template is not of normal heads
        normal = other = np.zeros(0)
    threshold = effective_threshold(settings, loaded)
    if loaded is None or loaded.classifier is None:
        confusion = _confusion_at_threshold(normal, other, threshold)
    else:
        truth = np.array([_nearest_model_class(name, loaded.classifier.classes) for name in labelled.classes])
        confusion = Confusion.from_predictions(truth, np.concatenate([score.classes for score in scores]))
    note = join_sentences(f"{len(heads)} crops.", scorer.note, _empty_crops_note(labelled), size_note)
    return _with_deviations(Evaluation(confusion, note, loaded.warning if loaded else ""), normal, other, threshold)


def _retraining_settings(model: SpermModel, settings: SpermSettings) -> SpermSettings:
    """Fill in a model's own method, fit and use of colour, where the user did not set them."""
    given = settings.model_dump(exclude_unset=True)
    if given.get("as_published", model.as_published):
        return settings.changed(as_published=True)  # this determines the others
    method = model.method if settings.method == "auto" else settings.method
    own = {"fit": model.fit, "use_colour": bool(model.classifier and model.classifier.channels)}
    return settings.changed(method=method, **{name: given.get(name, value) for name, value in own.items()})


def _fit_template(patterns: Floats, classes: Array, settings: SpermSettings) -> tuple[Template, Floats, Floats]:
    """Fit a template to the normal (heads, PIXELS) patterns. Also return the normal and the other heads' deviations.

    With too few normal heads it is fitted to all heads, and no deviations are returned.
    """
    is_labelled_normal = classes == NORMAL
    has_enough = np.count_nonzero(is_labelled_normal) >= MIN_NORMAL
    chosen = patterns[is_labelled_normal] if has_enough else patterns
    # The paper uses each head as it lies. The default analysis adds its mirror image.
    faces = chosen[None] if settings.as_published else stack_with_mirrored(chosen)
    template = Template.from_patterns(np.concatenate(faces))
    if not has_enough:
        return template, np.zeros(0), np.zeros(0)
    return template, leave_one_out_deviations(faces), template.deviations(patterns[~is_labelled_normal])


def _measure_sizes(labelled: LabelledHeads, is_sperm: Booleans) -> tuple[UsualSize, Floats]:
    """Return the usual size and the (heads,) relative sizes: from µm if all are known, or else within each source."""
    in_pixels = head_sizes(labelled.heads)
    usual_pixels = None
    if len(np.unique(labelled.sources)) == 1:
        usual_pixels = float(np.median(in_pixels[is_sperm]))

    usual_micrometres = None
    if np.isfinite(labelled.pixel_sizes).all():
        in_micrometres = in_pixels * labelled.pixel_sizes
        usual_micrometres = float(np.median(in_micrometres[is_sperm]))
        relative = in_micrometres / usual_micrometres
    else:
        relative = np.ones(len(in_pixels))
        for source in np.unique(labelled.sources[is_sperm]):
            from_source = labelled.sources == source
            relative[from_source] = in_pixels[from_source] / np.median(in_pixels[from_source & is_sperm])

    class_medians = [float(np.median(relative[labelled.classes == name])) for name in np.unique(labelled.classes)]
    return UsualSize(usual_micrometres, usual_pixels, min(class_medians), max(class_medians)), relative


def _optional_features(labelled: LabelledHeads, settings: SpermSettings) -> dict[str, Floats]:
    """Return the (heads, features) of the parts and of the colours, if the settings ask for them."""
    features = {PARTS: labelled.parts} if settings.parts else {}
    if settings.use_colour:
        channel_sets = sorted(set(labelled.heads.channel_names))
        if len(channel_sets) > 1:
            named = " and ".join(f"'{channels}'" for channels in channel_sets)
            raise ModelError(f"To learn from colour, all heads need the same channels. These have {named}.")
        if channel_sets[0] in ("", *GREY):
            raise ModelError("These heads are grey, so there is no colour to learn from. Switch use_colour off.")
        features[COLOUR] = colour_features(labelled.heads)
    return features


def _cross_validate_deviations(normal: Floats, other: Floats) -> Evaluation:
    """Evaluate the method "deviation" from the (heads,) deviations of the normal and of the other training heads."""
    note = "Each normal head is scored by a template of the others."
    if len(other) < MIN_CELLS:
        return Evaluation(_confusion_at_threshold(normal, other, THRESHOLD), note)
    note += " The accuracy uses thresholds fitted to the other folds; the model's own threshold is fitted to all heads."
    confusion = cross_validate_threshold(normal, other)
    return Evaluation(confusion, note, confusion.chance_warning("training heads"))


def cross_validate_threshold(normal: Floats, other: Floats) -> Confusion:
    """Classify each fold of (heads,) deviations with a threshold that is fitted to the other folds.

    Both arrays must have at least one head for each fold, and no duplicates.
    """
    deviations = np.concatenate([normal, other])
    is_truly_normal = np.arange(len(deviations)) < len(normal)
    folds = assign_folds(is_truly_normal, groups=np.arange(len(deviations)))
    passes = np.zeros(len(deviations), dtype=bool)
    for fold in np.unique(folds):
        is_fitted = folds != fold
        threshold = find_best_threshold(
            deviations[is_fitted & is_truly_normal], deviations[is_fitted & ~is_truly_normal]
        )
        passes[~is_fitted] = is_normal(deviations[~is_fitted], threshold)
    return _two_class_confusion(is_truly_normal, passes)


def learned_chance_warning(truth: Array, predicted: Array) -> str:
    """Return a warning if distinct heads' held-out classes are at chance, overall or for normal against the others.

    Debris is easy to tell from heads, so the overall accuracy could hide a meaningless percentage of normal heads.
    """
    if warning := Confusion.from_predictions(truth, predicted).chance_warning("training heads"):
        return warning
    is_sperm = ~np.isin(truth, DEBRIS_CLASSES)
    confusion = _two_class_confusion(truth[is_sperm] == NORMAL, predicted[is_sperm] == NORMAL)
    if len(confusion.classes) < 2:
        return ""
    return confusion.chance_warning("training heads, for normal against the others")


def _confusion_at_threshold(normal: Floats, other: Floats, threshold: float) -> Confusion:
    deviations = np.concatenate([normal, other])
    return _two_class_confusion(np.arange(len(deviations)) < len(normal), is_normal(deviations, threshold))


def _two_class_confusion(is_truly_normal: Booleans, passes: Booleans) -> Confusion:
    truth = np.where(is_truly_normal, NORMAL, NON_NORMAL)
    return Confusion.from_predictions(truth, np.where(passes, NORMAL, NON_NORMAL))


def _with_deviations(evaluation: Evaluation, normal: Floats, other: Floats, threshold: float) -> Evaluation:
    """Add the (heads,) deviations to an evaluation, with the paper's two error rates."""
    mistakes = {"false rejection": ~is_normal(normal, threshold), "false acceptance": is_normal(other, threshold)}
    rates = [
        f"{name} {is_wrong.mean():.1%} ({is_wrong.sum()} of {len(is_wrong)})"
        for name, is_wrong in mistakes.items()
        if len(is_wrong)
    ]
    error_rates = f"Deviation at threshold {threshold:g}: {', '.join(rates)}." if rates else ""
    return replace(evaluation, normal=normal, other=other, threshold=threshold, error_rates=error_rates)


def _duplicates_note(labels: Labels) -> str:
    notes = []
    if labels.duplicate_count:
        notes.append(f"{labels.duplicate_count} heads are copies or further frames of others, and count once.")
    if conflicts := np.count_nonzero(np.bincount(labels.groups[labels.is_distinct]) > 1):
        notes.append(f"{conflicts} heads are in more than one class.")
    return join_sentences(*notes)


def _empty_crops_note(labelled: LabelledHeads) -> str:
    return f"Left out: {labelled.empty_crops} empty crops." if labelled.empty_crops else ""


def _nearest_model_class(name: str, model_classes: tuple[str, ...]) -> str:
    """Map a subfolder's class to one that the model has: `pyriform` counts as `non-normal` for a two-class model."""
    fallbacks = DEBRIS_CLASSES if name in DEBRIS_CLASSES else (NON_NORMAL,)
    return next((option for option in (name, *fallbacks) if option in model_classes), name)
