"""Train and evaluate sperm models on labelled heads."""

from collections import Counter
from pathlib import Path

import numpy as np

from napari_gametes.core.errors import InputError, ModelError
from napari_gametes.core.picture import GREY
from napari_gametes.core.progress import Progress, ignore
from napari_gametes.learning.classes import MIN_CELLS, learnable
from napari_gametes.learning.folds import first_of_each
from napari_gametes.learning.metrics import Confusion
from napari_gametes.learning.weights import weights_in_use
from napari_gametes.sperm.classify.assessment import (
    Assessment,
    confusion_by_deviation,
    confusion_by_held_out_threshold,
    learned_warning,
)
from napari_gametes.sperm.classify.copies import copies_of_heads
from napari_gametes.sperm.classify.features import sizes_of
from napari_gametes.sperm.classify.labelled import LabelledHeads, read_crops
from napari_gametes.sperm.classify.learned import fit_classifier
from napari_gametes.sperm.classify.look import Look
from napari_gametes.sperm.classify.method import MIN_NORMAL, lacking, method_for, remark_on_classes
from napari_gametes.sperm.classify.model import (
    DEBRIS_CLASSES,
    JOBS,
    NON_NORMAL,
    NORMAL,
    SpermModel,
    UsualSize,
    load_model,
    read_sperm_model,
    settings_for,
)
from napari_gametes.sperm.classify.pixel_sizes import with_checked_pixel_sizes
from napari_gametes.sperm.classify.scoring import scorer_for, threshold_in_force
from napari_gametes.sperm.classify.softness import common_softness
from napari_gametes.sperm.classify.whole_cell import COLOUR, PARTS, colour_features
from napari_gametes.sperm.normalize import both_faces
from napari_gametes.sperm.paper import THRESHOLD, Template, best_threshold, left_out_deviations
from napari_gametes.sperm.parts.anatomy import JOBS as PARTS_JOBS
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.vision.arrays import Array, Booleans, Floats, Integers

__all__ = [
    "Assessment",
    "LabelledHeads",
    "evaluate_sperm_model",
    "fit_model",
    "read_crops",
    "train_sperm_model",
]


def train_sperm_model(
    folder: str | Path,
    settings: SpermSettings | None = None,
    progress: Progress = ignore,
    *,
    prefer_own_classes: bool = False,
) -> tuple[SpermModel, Assessment]:
    """Train a model on labelled crops, or fit a model again from the cells that it keeps.

    Parameters
    ----------
    folder : str or Path
        A folder with one subfolder of crops for each class. Or a model file.
    settings : SpermSettings, optional
        Their `method` says what is built. For a model file, `method`, `fit` and `as_published` are the model's own
        unless they were given.
    progress : callable, optional
        Called with the steps done, the steps in all, and what is being done.
    prefer_own_classes : bool
        With the method `auto`, ten crops in a subfolder `normal` give the paper's model. With this, as in napari, they
        do so only if no class of the user's own can be learned.

    Returns
    -------
    model : SpermModel
        For the current networks. It keeps a small cut of each training head.
    assessment : Assessment
        How it does on heads that did not build it.

    Raises
    ------
    ModelError
        If there are too few heads, or the model file keeps none.
    """
    path = Path(folder)
    settings = settings or SpermSettings()
    if path.suffix.lower() == ".npz" and not path.is_dir():
        earlier = read_sperm_model(path)
        if not earlier.has_pictures:
            raise ModelError(
                f"{path} keeps no training cells, so it cannot be fitted again. It still scores heads as before. "
                "To renew it, train on its folder of crops."
            )
        settings = _as_trained(earlier, settings)
        labelled = LabelledHeads.from_examples(earlier.examples, settings, progress)
    else:
        labelled = read_crops(folder, settings, progress)
    progress(0, 0, "Training")
    return fit_model(labelled, settings, prefer_own_classes=prefer_own_classes)


def fit_model(
    labelled: LabelledHeads, settings: SpermSettings, *, prefer_own_classes: bool = False
) -> tuple[SpermModel, Assessment]:
    """Fit the paper's template and its threshold, and for the learned method an SVM too.

    The SVM passes over a class with too few heads, and the assessment names it.

    Parameters
    ----------
    labelled : LabelledHeads
        Described with these settings. The model keeps their `examples`. Copies of a head count once, and share a fold.
    settings : SpermSettings
    prefer_own_classes : bool
        As for `method_for`.

    Returns
    -------
    model : SpermModel
    assessment : Assessment
        How it does on heads that did not build it.

    Raises
    ------
    ModelError
        If there are too few heads, or the settings' pixel size cannot be right.
    """
    settings = settings.in_force()
    labelled = labelled.without_rejected()
    groups = copies_of_heads(labelled.heads, labelled.groups)
    is_distinct = first_of_each(groups, labelled.classes)
    copies_remark = _copies_remark(groups, is_distinct)
    counts = Counter(map(str, labelled.classes[is_distinct]))
    method = method_for(counts, settings.method, prefer_own_classes)
    if needed := lacking(counts, method):
        raise ModelError(_sentences("Too few heads to train.", needed, copies_remark))
    if method == "learned":
        is_learned = np.isin(labelled.classes, learnable(counts))
        labelled = labelled.only(is_learned)
        groups = groups[is_learned]
        is_distinct = is_distinct[is_learned]
    labelled, size_remark = with_checked_pixel_sizes(labelled, settings.pixel_size)
    heads = labelled.heads
    is_sperm = ~np.isin(labelled.classes, DEBRIS_CLASSES)
    is_counted = is_distinct & is_sperm
    template, normal, other = _fit_template(heads.patterns[is_counted], labelled.classes[is_counted], settings)
    threshold = best_threshold(normal, other) if len(other) >= MIN_CELLS else None

    size, relative_sizes = _usual_size(labelled, is_sperm)
    classifier = None
    weights = {} if settings.as_published else weights_in_use(JOBS)
    if method == "learned":
        softness = common_softness(heads[is_distinct & is_sperm])
        optional = _optional_features(labelled, settings)
        classifier, answers = fit_classifier(heads, relative_sizes, labelled.classes, groups, softness, optional)
        if PARTS in classifier.projections:
            weights |= weights_in_use(PARTS_JOBS)
        confusion = Confusion.from_answers(labelled.classes[is_distinct], answers[is_distinct])
        warning = learned_warning(labelled.classes[is_distinct], answers[is_distinct])
        method_remark = "Five-fold cross-validation, calibrated on the other folds."
        if not len(normal):
            method_remark += f" With under {MIN_NORMAL} normal heads, the deviation is from the mean of all heads."
    else:
        confusion, warning, method_remark = _assess_deviations(normal, other)

    model = SpermModel(
        template=template,
        threshold=threshold,
        look=Look.from_heads(heads[is_distinct & is_sperm]),
        size=size,
        fit=settings.fit,
        weights=weights,
        classifier=classifier,
        examples=labelled.examples,
        warning=warning,
    )
    remark = _sentences(
        method_remark,
        remark_on_classes(counts, method),
        copies_remark,
        _empty_remark(labelled),
        size_remark,
        _threshold_remark(settings),
    )
    return model, Assessment(confusion, normal, other, threshold or THRESHOLD, remark, warning)


def evaluate_sperm_model(
    folder: str | Path,
    model: SpermModel | str | Path,
    settings: SpermSettings | None = None,
    progress: Progress = ignore,
) -> Assessment:
    """Test a model on labelled crops.

    Parameters
    ----------
    folder : str or Path
        With one subfolder of crops for each class, as for training.
    model : SpermModel, str or Path
        A model, its file, or the name of a bundled one.
    settings : SpermSettings, optional
    progress : callable, optional
        Called with the steps done, the steps in all, and what is being done.

    Returns
    -------
    Assessment

    Raises
    ------
    ModelError
        If the crops look so unlike the model's that it gives no verdict.
    """
    loaded = load_model(model)
    settings = settings_for(loaded, settings or SpermSettings()).changed(crops=True)
    labelled = read_crops(folder, settings, progress, loaded)
    heads = labelled.heads
    if not len(heads):
        raise InputError(f"Every crop in {folder} is empty.")
    labelled, size_remark = with_checked_pixel_sizes(labelled, settings.pixel_size)
    scorer = scorer_for(heads, loaded, settings, has_pixel_size=bool(np.isfinite(labelled.pixel_sizes).all()))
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
    threshold = threshold_in_force(settings, loaded)
    if loaded is None or loaded.classifier is None:
        confusion = confusion_by_deviation(normal, other, threshold)
    else:
        truth = np.array([_in_terms_of(loaded.classifier.classes, name) for name in labelled.classes])
        confusion = Confusion.from_answers(truth, np.concatenate([score.classes for score in scores]))
    remark = _sentences(f"{len(heads)} crops.", scorer.note, _empty_remark(labelled), size_remark)
    warning = ""
    if loaded is not None and loaded.warning not in remark:
        warning = loaded.warning
    return Assessment(confusion, normal, other, threshold, remark, warning)


def _optional_features(labelled: LabelledHeads, settings: SpermSettings) -> dict[str, Floats]:
    """Give the (heads, features) of the parts and of the colours, as far as the settings ask for them."""
    features = {PARTS: labelled.parts} if settings.parts else {}
    if settings.use_colour:
        kinds = sorted(set(labelled.heads.channel_names))
        if len(kinds) > 1:
            named = " and ".join(f"'{kind}'" for kind in kinds)
            raise ModelError(f"To learn from colour, all heads need the same channels. These have {named}.")
        if kinds[0] in ("", *GREY):
            raise ModelError("These heads are grey, so there is no colour to learn from. Switch use_colour off.")
        features[COLOUR] = colour_features(labelled.heads)
    return features


def _fit_template(patterns: Floats, classes: Array, settings: SpermSettings) -> tuple[Template, Floats, Floats]:
    """Fit it to the normal ones of (heads, PIXELS) patterns, and give their deviations and the others'.

    With too few normal ones it is fitted to all, and there are no deviations to compare.
    """
    is_normal = classes == NORMAL
    has_normal = np.count_nonzero(is_normal) >= MIN_NORMAL
    chosen = patterns[is_normal] if has_normal else patterns
    # The paper takes each head as it lies. Otherwise its mirror image counts too.
    faces = chosen[None] if settings.as_published else both_faces(chosen)
    template = Template.from_patterns(np.concatenate(faces))
    if not has_normal:
        return template, np.zeros(0), np.zeros(0)
    return template, left_out_deviations(faces), template.deviations(patterns[~is_normal])


def _as_trained(model: SpermModel, settings: SpermSettings) -> SpermSettings:
    """Fill in a model's own method, fit and use of colour, where the user gave none."""
    given = settings.model_dump(exclude_unset=True)
    if given.get("as_published", model.as_published):
        return settings.changed(as_published=True)  # which decides both
    method = settings.method
    if method == "auto":
        method = "deviation" if model.classifier is None else "learned"
    own = {"fit": model.fit, "use_colour": bool(model.classifier and model.classifier.channels)}
    return settings.changed(method=method, **{name: given.get(name, value) for name, value in own.items()})


def _usual_size(labelled: LabelledHeads, is_sperm: Booleans) -> tuple[UsualSize, Floats]:
    """Give the usual size, and each head's size over it: in µm if all are known, else within the head's source."""
    in_pixels = sizes_of(labelled.heads)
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


def _assess_deviations(normal: Floats, other: Floats) -> tuple[Confusion, str, str]:
    """Give the deviation method's confusion, warning and remark, from the (heads,) deviations of both classes."""
    remark = "Each normal head is scored by a model of the others."
    if len(other) < MIN_CELLS:
        return confusion_by_deviation(normal, other, THRESHOLD), "", remark
    remark += " The accuracy is by thresholds fitted to other folds; the model's own is fitted to all of these scores."
    confusion = confusion_by_held_out_threshold(normal, other)
    return confusion, confusion.chance_warning("training heads"), remark


def _sentences(*remarks: str) -> str:
    """Join the remarks that say something."""
    return " ".join(remark for remark in remarks if remark)


def _copies_remark(groups: Integers, is_distinct: Booleans) -> str:
    """Mention the heads that repeat another, if any."""
    remarks = []
    if copies := np.count_nonzero(~is_distinct):
        remarks.append(f"{copies} heads are copies or further frames of others, and count once.")
    if disputed := np.count_nonzero(np.bincount(groups[is_distinct]) > 1):
        remarks.append(f"{disputed} heads are in more than one class.")
    return _sentences(*remarks)


def _empty_remark(labelled: LabelledHeads) -> str:
    """Mention the crops that showed no head, if any."""
    return f"Left out: {labelled.empty_crops} empty crops." if labelled.empty_crops else ""


def _threshold_remark(settings: SpermSettings) -> str:
    """Mention a threshold in the settings, which training shares with the analysis."""
    if settings.threshold is None:
        return ""
    return f"The settings' threshold of {settings.threshold:g} is for analyses, and is not part of the model."


def _in_terms_of(known: tuple[str, ...], name: str) -> str:
    """Give a folder's class as the model would call it: `pyriform` is `non-normal` to a model that knows no more."""
    stand_ins = DEBRIS_CLASSES if name in DEBRIS_CLASSES else (NON_NORMAL,)
    for option in (name, *stand_ins):
        if option in known:
            return option
    return name
