"""Train, choose and evaluate polar body classifiers. Cross-validation keeps the patches of one cell in one fold."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from shutil import copy2
from typing import Any

import numpy as np
from scipy.special import expit, logit

from napari_gametes.core.errors import ModelError
from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.learning.evaluation import NEGATIVE, POSITIVE, Confusion, Evaluation, join_sentences
from napari_gametes.learning.hog import Hog
from napari_gametes.learning.training_set import (
    MIN_CELLS,
    Labels,
    find_similar_pairs,
    learnable_classes,
    make_thumbnail,
    merge_groups,
)
from napari_gametes.learning.weights import weights_in_use
from napari_gametes.oocyte import paper
from napari_gametes.oocyte.classify.base_library import base_library
from napari_gametes.oocyte.classify.fitting import RING_THRESHOLD, training_samples
from napari_gametes.oocyte.classify.library import AUTOMATIC, USER, Library, Patch, are_upright_crops
from napari_gametes.oocyte.classify.model import (
    JOBS,
    PAPER_MODEL,
    PolarBodyModel,
    check_model_fits,
    load_model,
)
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.vision.arrays import Array, Floats, Integers
from napari_gametes.vision.geometry import length_of

MODEL_FILE = "model.npz"
PAPER_MODEL_FILE = "model-paper.npz"
"""A library has one model file for each method, so that neither replaces the other."""

# For finding duplicates. All are set by hand, on simulated cells. The distances are those of `find_similar_pairs`.
_THUMBNAIL = (16, 16)
_SAME_PATCH = 0.04  # saved again, flipped or rotated
_SAME_DETAIL = 0.2  # nearly all patches of different cells are further apart
_SAME_DETAIL_AND_POSITION = 0.45  # allows for the noise and the outline of another frame
_SAME_POSITION = 3.0  # pixels in the cell's image

# The paper's classifiers that this process has fitted for other HOG settings and PCA dimensions than the paper's.
_refitted: dict[tuple[Hog, int], PolarBodyModel] = {}


def choose_model(
    settings: OocyteSettings, model: PolarBodyModel | str | Path | None, progress: Progress = no_progress
) -> PolarBodyModel:
    """Return the model for an analysis: the user's, which keeps its own HOG and PCA, or else the bundled one.

    As published and with no model, HOG or PCA settings other than the paper's cause the paper's classifier to be
    fitted to its base library, once in each process. A model that does not suit the settings raises a `ModelError`.
    """
    if model is not None or not settings.as_published:
        chosen = load_model(model)
        check_model_fits(settings, chosen)
        return chosen
    choices = (settings.hog, settings.pca_dimension)
    if choices == (paper.HOG, paper.PCA_DIMENSION):
        return load_model(PAPER_MODEL)
    if choices not in _refitted:
        fitted, _ = fit_model([], base_library(as_published=True), settings, progress)
        _refitted[choices] = replace(fitted, name=f"{PAPER_MODEL}-refitted")
    return _refitted[choices]


def train_oocyte_model(
    library: str | Path,
    settings: OocyteSettings | None = None,
    progress: Progress = no_progress,
    model: PolarBodyModel | str | Path | None = None,
) -> tuple[PolarBodyModel, Evaluation]:
    """Train the polar body classifier on a sample library and, by default, on the simulated base library.

    Parameters
    ----------
    library : str or Path
        A sample library, which is a folder with patches in the subfolders `positive` and `negative`. Or a model file
        that stores its training patches.
    settings : OocyteSettings, optional
        For a model file, the training settings default to the model's own.
    progress : callable, optional
        Called with the number of steps done, the total number, and a description of the task.
    model : PolarBodyModel, str or Path, optional
        The model that supplies the classifier of whole cells. By default it is the model file, if one was given.

    Returns
    -------
    model : PolarBodyModel
        It stores the library's patches.
    evaluation : Evaluation
        Its cross-validated `tp`, `tn`, `fp` and `fn` on those patches.

    Raises
    ------
    GametesError
        If there are too few patches, or the settings or the model are for sperm.

    References
    ----------
    Chen, Sun and Zhao, "Oocytes Polar Body Detection for Automatic Enucleation", Micromachines 2016,
    doi 10.3390/mi7020027.

    Examples
    --------
    >>> from napari_gametes import OocyteSettings, train_oocyte_model
    >>> from napari_gametes.oocyte.classify.base_library import base_library
    >>> from napari_gametes.oocyte.classify.library import Library
    >>> _ = Library("library").add(base_library()[::100])  # simulated patches
    >>> model, evaluation = train_oocyte_model("library", OocyteSettings(use_base_library=False))
    >>> evaluation.tp + evaluation.fn  # the number of polar bodies
    12
    """
    settings = OocyteSettings.given_or_default(settings)
    threshold = RING_THRESHOLD
    if Path(library).is_file():
        earlier = load_model(Path(library))
        if not earlier.patches:
            raise ModelError(
                f"{library} stores no training patches, so it cannot be retrained. Train on its sample library."
            )
        own = list(earlier.patches)
        model = model or earlier
        settings = _retraining_settings(earlier, settings)
        if not earlier.use_network and earlier.classifier.svm.steepness > 0:  # it may have been set on whole cells
            threshold = earlier.classifier.svm.threshold
    else:
        own = _read_library(library)
    stages = load_model(model).stages
    fitted, evaluation = fit_model(own, base_patches(settings), settings, progress, threshold)
    return replace(fitted, stages=stages), evaluation


def base_patches(settings: OocyteSettings) -> list[Patch]:
    """Return the simulated patches that a training with these settings starts from. There may be none."""
    return base_library(as_published=not settings.effective().use_network) if settings.use_base_library else []


def fit_model(
    own: list[Patch],
    base: list[Patch],
    settings: OocyteSettings,
    progress: Progress = no_progress,
    threshold: float = RING_THRESHOLD,
) -> tuple[PolarBodyModel, Evaluation]:
    """Fit a model to the user's `own` patches, which it stores, and to the simulated `base` patches.

    Without the network, and with a base library, a score of 0.5 lies at the SVM's decision `threshold`.
    The evaluation is cross-validated on `own`, or on `base` if `own` is empty. A `ModelError` is raised if a class
    comes from too few cells for that.
    """
    settings = settings.effective()
    own_cells = group_patches_by_cell(own)
    # The base library's cells are numbered after the user's.
    base_cells = len(own) + np.unique([patch.source for patch in base], return_inverse=True)[1]
    _check_enough_cells(Labels(_true_classes(own + base), np.concatenate([own_cells, base_cells])))
    progress(0, 1, "Fitting the classifier")
    classifier, held_out = training_samples(own, own_cells, base, base_cells, settings).fit_calibrated(settings)
    if base and not settings.use_network:
        held_out = expit(logit(held_out) + classifier.svm.steepness * (classifier.svm.threshold - threshold))
        classifier = replace(classifier, svm=classifier.svm.with_threshold(threshold))

    tested, tested_cells = (own, own_cells) if own else (base, base_cells)
    predicted = _predicted_classes(held_out[: len(tested)], settings.min_score)
    model = new_model(classifier, own, held_out, settings, bool(base), _chance_warning(tested, tested_cells, predicted))
    cell_count = len(np.unique(tested_cells))
    note = f"Cross-validated by source cell, on {len(tested)} patches from {cell_count} cells."
    if duplicates := len({patch.source for patch in tested}) - cell_count:
        note += f" {duplicates} more sources are copies or further frames of those cells."
    confusion = Confusion.from_predictions(_true_classes(tested), predicted)
    note = join_sentences(note, _unreviewed_note(tested))
    return model, Evaluation(confusion, note, model.warning, is_detection=True)


def new_model(
    classifier: paper.Classifier,
    own: list[Patch],
    held_out: Floats,
    settings: OocyteSettings,
    uses_base_library: bool,
    warning: str = "",
) -> PolarBodyModel:
    """Make a model from a fitted classifier, the user's patches, and their cross-validated scores in the same order."""
    return PolarBodyModel(
        classifier,
        use_network=settings.use_network,
        weights={} if settings.as_published else weights_in_use(JOBS),
        as_published=settings.as_published,
        held_out={patch.name: float(held_out[row]) for row, patch in enumerate(own)},
        sources=sorted({patch.source for patch in own}),
        uses_base_library=uses_base_library,
        patches=tuple(own),
        warning=warning,
    )


def evaluate_oocyte_model(
    library: str | Path,
    model: PolarBodyModel | str | Path | None = None,
    min_score: float | None = None,
    *,
    settings: OocyteSettings | None = None,
    progress: Progress = no_progress,
) -> Evaluation:
    """Test a polar body classifier on a sample library. No patch is scored by an SVM that was fitted to its cell.

    Parameters
    ----------
    library : str or Path
        A sample library, which is a folder with patches in the subfolders `positive` and `negative`.
    model : PolarBodyModel, str or Path, optional
        By default, the model that an analysis with these settings would use.
    min_score : float, optional
        The score from which a patch counts as a polar body. By default it is taken from the settings.
    settings : OocyteSettings, optional
    progress : callable, optional
        Called with the number of steps done, the total number, and a description of the task.

    Returns
    -------
    Evaluation
        With the counts `tp`, `tn`, `fp` and `fn`.

    Raises
    ------
    GametesError
        If the library is empty, or the settings or the model are for sperm.

    Examples
    --------
    >>> from napari_gametes import evaluate_oocyte_model
    >>> from napari_gametes.oocyte.classify.base_library import base_library
    >>> from napari_gametes.oocyte.classify.library import Library
    >>> _ = Library("test-library").add(base_library(as_published=True)[::400])  # simulated patches
    >>> evaluation = evaluate_oocyte_model("test-library")
    >>> evaluation.tp + evaluation.fn, evaluation.tn + evaluation.fp
    (3, 5)
    """
    settings = OocyteSettings.given_or_default(settings)
    patches = _read_library(library)
    model = choose_model(settings, model, progress)

    training_sources = _training_sources(model, patches)
    trained_on = [patch for patch in patches if patch.name in model.held_out]
    new = [patch for patch in patches if patch.name not in model.held_out and patch.source not in training_sources]
    tested = trained_on + new
    note = (
        f"{len(new)} patches from cells new to the model; "
        f"{len(trained_on)} training patches, by their cross-validated score."
    )
    if len(tested) < len(patches):
        note += f" Left out: {len(patches) - len(tested)} other patches from training cells."
    evaluation = _evaluate_patches(model, tested, settings.min_score if min_score is None else min_score)
    return replace(evaluation, note=join_sentences(note, _unreviewed_note(tested), model.note))


def update_model(
    library: str | Path,
    settings: OocyteSettings,
    progress: Progress = no_progress,
    in_use: PolarBodyModel | None = None,
) -> tuple[Path | None, str]:
    """Retrain on a library, and save the new model there unless it makes more errors on the user's patches.

    It is compared with the model `in_use`, or else with the library's for the same method, or else with the bundled
    one. Earlier models are kept.

    Returns
    -------
    path : Path or None
        The library's model file for this method. None if the model `in_use` or the bundled one stays.
    outcome : str
        A report for the user.
    """
    path = Path(library) / (PAPER_MODEL_FILE if settings.as_published else MODEL_FILE)
    old_path = path if path.exists() and in_use is None else None
    reviewed = [patch for patch in _read_library(library) if patch.labelled_by == USER]
    if not reviewed:
        return old_path, "The model is unchanged: a new one cannot be checked until you have labelled a patch."

    old = choose_model(settings, in_use or old_path, progress)
    new, _ = train_oocyte_model(library, settings, progress)
    before = _evaluate_patches(old, reviewed, settings.min_score)
    after = _evaluate_patches(new, reviewed, settings.min_score)
    comparison = (
        f"{after.errors} errors against {before.errors} on {len(reviewed)} person-labelled patches, split by cell"
    )
    if after.errors > before.errors:
        return old_path, f"The old model stays: the new one made {comparison}."
    if path.exists():
        copy2(path, path.with_stem(f"{path.stem}-until-{datetime.now():%Y%m%d-%H%M%S-%f}"))
    new.save(path)
    return path, f"The new model is in use: {comparison}.\n{after}"


def group_patches_by_cell(patches: Sequence[Patch]) -> Integers:
    """Return (patches,) numbers that are equal within a source, and for sources that show the same cell."""
    if not patches:
        return np.zeros(0, dtype=int)
    thumbnails = np.array([make_thumbnail(patch.pixels, _THUMBNAIL) for patch in patches])
    copies, _ = find_similar_pairs(thumbnails, _SAME_PATCH)

    # Every patch shows the same bands of cytoplasm and zona, so only the variation along them tells cells apart.
    details = thumbnails - thumbnails.mean(axis=2, keepdims=True)
    details -= details.mean(axis=1, keepdims=True)  # the bands of a rotated copy
    pairs, distances = find_similar_pairs(details, _SAME_DETAIL_AND_POSITION)
    positions = np.array([(patch.y, patch.x) for patch in patches])
    gaps = length_of(positions[pairs[:, 0]] - positions[pairs[:, 1]])
    is_nearby = (gaps > 0) & (gaps < _SAME_POSITION)  # identical positions are placeholders in a typed manifest
    frames = pairs[(distances < _SAME_DETAIL) | is_nearby]
    return merge_groups(np.array([patch.source for patch in patches]), np.concatenate([copies, frames]))


def _read_library(library: str | Path) -> list[Patch]:
    """Read the patches of a library, which must not be empty."""
    if Path(library).is_file():
        raise ModelError(f"{library} is a file. A sample library is a folder, with 'positive' and 'negative' in it.")
    patches = Library(library).patches()
    if not patches:
        raise ModelError(f"{library} holds no patches. A sample library has the subfolders 'positive' and 'negative'.")
    if are_upright_crops([patch for patch in patches if np.isnan(patch.y)]):
        raise ModelError(
            f"{library} holds upright crops of the image, like those in the paper's figure 6. The classifier reads "
            "straightened patches, with the membrane level near the bottom, and would find nothing after learning from "
            "these. Train on the whole images instead, with a point on each polar body: train IMAGES --points CSV."
        )
    return patches


def _retraining_settings(model: PolarBodyModel, settings: OocyteSettings) -> OocyteSettings:
    """Fill in the settings that a model was trained with, where the user did not set them."""
    own: dict[str, Any] = {
        "as_published": model.as_published,
        "use_network": model.use_network,
        "use_base_library": model.uses_base_library,
        "pca_dimension": model.pca_dimension,
        "hog_window": model.hog.window,
        "hog_block": model.hog.block,
        "hog_cell": model.hog.cell,
        "hog_step": model.hog.step,
        "hog_bins": model.hog.bins,
        "hog_centre_weight": model.hog.centre_weight,
    }
    return OocyteSettings(**own | settings.model_dump(exclude_unset=True))


def _true_classes(patches: list[Patch]) -> Array:
    return np.array([POSITIVE if patch.positive else NEGATIVE for patch in patches], dtype=str)


def _predicted_classes(scores: Floats, min_score: float) -> Array:
    return np.where(scores >= min_score, POSITIVE, NEGATIVE)


def _evaluate_patches(model: PolarBodyModel, patches: list[Patch], min_score: float) -> Evaluation:
    """Evaluate a model on patches. Its own training patches count with their cross-validated scores."""
    scores = model.scores(np.array([patch.pixels for patch in patches]))
    scores = np.array([model.held_out.get(patch.name, score) for patch, score in zip(patches, scores, strict=True)])
    confusion = Confusion.from_predictions(_true_classes(patches), _predicted_classes(scores, min_score))
    return Evaluation(confusion, warning=model.warning, is_detection=True)


def _check_enough_cells(labels: Labels) -> None:
    """Raise `ModelError` if a fold of the cross-validation would lack one of the two classes."""
    counts = labels.counts
    for name in (POSITIVE, NEGATIVE):
        if (missing := MIN_CELLS - counts[name]) > 0:
            raise ModelError(
                f"Training needs {name} patches from {MIN_CELLS} cells: {missing} more. Copies count once."
            )


def _chance_warning(patches: list[Patch], cells: Integers, predicted: Array) -> str:
    """Return a warning if the held-out classes of the reviewed patches are at chance, and there are enough to tell."""
    is_reviewed = np.array([patch.labelled_by != AUTOMATIC for patch in patches])
    labels = Labels(_true_classes(patches), cells)[is_reviewed]
    if len(learnable_classes(labels.counts)) < 2:
        return ""
    return labels.confusion(predicted[is_reviewed]).chance_warning("training patches, one of each class a cell")


def _unreviewed_note(patches: list[Patch]) -> str:
    count = sum(patch.labelled_by == AUTOMATIC for patch in patches)
    return f"{count} of the patches are unreviewed detections, which make the counts look too good." if count else ""


def _training_sources(model: PolarBodyModel, patches: list[Patch]) -> set[str]:
    """Return the sources that a model was trained on, and those among `patches` that show the same cells."""
    together = [*model.patches, *patches]
    cells = group_patches_by_cell(together).tolist()
    sources = set(model.sources)
    training_cells = {
        cell
        for patch, cell in zip(together, cells, strict=True)
        if patch.source in sources or patch.name in model.held_out
    }
    return {patch.source for patch, cell in zip(together, cells, strict=True) if cell in training_cells}
