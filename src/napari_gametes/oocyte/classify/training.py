"""Train, choose and evaluate polar body models. Every split of a sample library is by source cell."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from shutil import copy2
from typing import Any, Self

import numpy as np

from napari_gametes.core.errors import ModelError
from napari_gametes.core.progress import Progress, ignore
from napari_gametes.learning.folds import FOLDS, first_of_each
from napari_gametes.learning.hog import Hog
from napari_gametes.learning.metrics import Confusion
from napari_gametes.learning.weights import weights_in_use
from napari_gametes.oocyte import paper
from napari_gametes.oocyte.classify.base_library import base_library
from napari_gametes.oocyte.classify.copies import cells_of
from napari_gametes.oocyte.classify.library import AUTOMATIC, PERSON, Library, Patch
from napari_gametes.oocyte.classify.model import (
    JOBS,
    PAPER,
    PolarBodyModel,
    check_model_fits,
    load_model,
    network_feature,
)
from napari_gametes.oocyte.segment.ring_maps import RING_JOB
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.vision.arrays import Booleans, Floats, Integers

MODEL_FILE = "model.npz"
PAPER_MODEL_FILE = "model-paper.npz"
"""A library's models, one for each method, so that neither replaces the other."""

# All set by hand.
_PENALTY_WITH_NETWORK = 0.2  # the SVM's C
_GAMMA_WITH_NETWORK = 0.15  # of its RBF kernel
_BASE_PATCHES_AN_OWN = 4  # a person's patch outweighs a simulated one until the base has only this many for each
_MAX_PERSON_WEIGHT = 10.0

_CLASS_NAMES = {True: "positive", False: "negative"}

# The paper's classifier, as fitted in this process for other HOG settings and PCA dimensions than its own.
_refitted: dict[tuple[Hog, int], PolarBodyModel] = {}


@dataclass(frozen=True)
class Counts:
    """The outcomes on a set of patches.

    Attributes
    ----------
    tp, tn, fp, fn : int
        True and false positives and negatives.
    remark : str
        How they were obtained.
    warning : str
        The model's.
    """

    tp: int
    tn: int
    fp: int
    fn: int
    remark: str = ""
    warning: str = ""

    @classmethod
    def from_scores(cls, patches: list[Patch], scores: Floats, min_score: float, remark: str = "") -> Self:
        """Count the outcomes.

        Parameters
        ----------
        patches : list of Patch
            With their true classes.
        scores : (patches,) float array
        min_score : float
            From which a patch is accepted.
        remark : str

        Returns
        -------
        Counts
        """
        is_positive = np.array([patch.positive for patch in patches], bool)
        is_accepted = scores >= min_score
        return cls(
            tp=int(np.count_nonzero(is_positive & is_accepted)),
            tn=int(np.count_nonzero(~is_positive & ~is_accepted)),
            fp=int(np.count_nonzero(~is_positive & is_accepted)),
            fn=int(np.count_nonzero(is_positive & ~is_accepted)),
            remark=remark,
        )

    @property
    def errors(self) -> int:
        """False positives and false negatives together."""
        return self.fp + self.fn

    def __str__(self) -> str:
        """Give the remark, the counts, precision and recall, and any warning."""
        precision = _share(self.tp, self.tp + self.fp)
        recall = _share(self.tp, self.tp + self.fn)
        counts = f"TP {self.tp}, TN {self.tn}, FP {self.fp}, FN {self.fn}"
        return f"{self.remark}\n{counts}; precision {precision}, recall {recall}\n{self.warning}".strip()


def model_for(
    settings: OocyteSettings, model: PolarBodyModel | str | Path | None, progress: Progress = ignore
) -> PolarBodyModel:
    """Choose the classifier for an analysis.

    Parameters
    ----------
    settings : OocyteSettings
    model : PolarBodyModel, str, Path or None
        The user's choice, which keeps its own HOG and PCA. None gives the method's bundled one.
    progress : Progress
        As published and with no model, other HOG or PCA settings than the paper's make it fit the paper's
        classifier anew on its base library. That happens once in a process.

    Returns
    -------
    PolarBodyModel

    Raises
    ------
    ModelError
        If the model cannot be read, or uses the network where the settings are `as_published`.
    """
    if model is not None or not settings.as_published:
        chosen = load_model(model)
        check_model_fits(settings, chosen)
        return chosen
    choices = (settings.hog, settings.pca_dimension)
    if choices == (paper.HOG, paper.PCA_DIMENSION):
        return load_model(PAPER)
    if choices not in _refitted:
        fitted, _ = fit_model([], base_library(progress, as_published=True), settings, progress)
        _refitted[choices] = replace(fitted, name=f"{PAPER}-refitted")
    return _refitted[choices]


def train_oocyte_model(
    library: str | Path,
    settings: OocyteSettings | None = None,
    progress: Progress = ignore,
    model: PolarBodyModel | str | Path | None = None,
) -> tuple[PolarBodyModel, Counts]:
    """Train on a library's patches and, unless the settings say otherwise, on the simulated base library.

    Parameters
    ----------
    library : str or Path
        A sample library, or a model file that keeps its training patches.
    settings : OocyteSettings, optional
        For a model file, the settings of training are the model's own unless they were given.
    progress : Progress
    model : PolarBodyModel, str or Path, optional
        Whose classes of whole cells the new model keeps; by default those of the model file that is fitted again.

    Returns
    -------
    model : PolarBodyModel
        It keeps the library's patches.
    counts : Counts
        Its cross-validated outcomes on them.

    Raises
    ------
    ModelError
        If there are too few patches.
    """
    if Path(library).is_file():
        earlier = load_model(Path(library))
        if not earlier.patches:
            raise ModelError(
                f"{library} keeps no training patches, so it cannot be fitted again. Train on its sample library."
            )
        own = list(earlier.patches)
        model = model or earlier
        settings = _as_trained(earlier, settings or OocyteSettings())
    else:
        own = _patches_in(library)
        settings = settings or OocyteSettings()
    stages = load_model(model).stages
    base = base_library(progress, as_published=settings.as_published) if settings.use_base_library else []
    fitted, counts = fit_model(own, base, settings, progress)
    return replace(fitted, stages=stages), counts


def fit_model(
    own: list[Patch], base: list[Patch], settings: OocyteSettings, progress: Progress = ignore
) -> tuple[PolarBodyModel, Counts]:
    """Fit a model to patches.

    Parameters
    ----------
    own : list of Patch
        The user's. The model keeps them.
    base : list of Patch
        Simulated ones.
    settings : OocyteSettings
    progress : Progress

    Returns
    -------
    model : PolarBodyModel
    counts : Counts
        Its cross-validated outcomes on `own`, or on `base` if there are none.

    Raises
    ------
    ModelError
        If a class comes from too few cells to cross-validate.
    """
    settings = settings.in_force()
    own_cells = cells_of(own)
    # The base's cells are numbered after the user's.
    base_cells = len(own) + np.unique([patch.source for patch in base], return_inverse=True)[1]
    _check_enough_cells(own + base, np.concatenate([own_cells, base_cells]))
    progress(0, 1, "Fitting the classifier")
    mirrored = [replace(patch, pixels=patch.pixels[:, ::-1]) for patch in own]
    patches = own + base + mirrored
    # A person's patches outweigh simulated ones while they are few.
    person_weight = float(np.clip(len(base) / (_BASE_PATCHES_AN_OWN * len(own) + 1), 1, _MAX_PERSON_WEIGHT))
    networks = {} if settings.as_published else weights_in_use(JOBS)

    pixels = np.array([patch.pixels for patch in patches])
    fit = partial(
        paper.Classifier.from_patches,
        pixels,
        is_positive=np.array([patch.positive for patch in patches]),
        sources=np.concatenate([own_cells, base_cells, own_cells]),
        weights=np.array([person_weight if patch.labelled_by == PERSON else 1.0 for patch in patches]),
        hog=settings.hog,
        pca_dimension=settings.pca_dimension,
    )
    if settings.use_network:
        feature = network_feature(pixels, networks[RING_JOB])
        classifier, held_out = fit(extra_feature=feature, penalty=_PENALTY_WITH_NETWORK, gamma=_GAMMA_WITH_NETWORK)
    else:
        classifier, held_out = fit()

    judged = own or base
    judged_cells = own_cells if own else base_cells
    scores = held_out[: len(judged)]
    model = PolarBodyModel(
        classifier,
        use_network=settings.use_network,
        weights=networks,
        as_published=settings.as_published,
        held_out={patch.name: float(held_out[row]) for row, patch in enumerate(own)},
        sources=sorted({patch.source for patch in own}),
        uses_base_library=bool(base),
        patches=tuple(own),
        warning=_chance_warning(judged, judged_cells, scores >= settings.min_score),
    )
    cell_count = len(np.unique(judged_cells))
    remark = f"Cross-validated by source cell, on {len(judged)} patches from {cell_count} cells."
    if repeats := len({patch.source for patch in judged}) - cell_count:
        remark += f" {repeats} more sources hold copies or further frames of those cells."
    remark += _unreviewed_remark(judged)
    return model, replace(Counts.from_scores(judged, scores, settings.min_score, remark), warning=model.warning)


def evaluate_oocyte_model(
    library: str | Path,
    model: PolarBodyModel | str | Path | None = None,
    min_score: float | None = None,
    *,
    settings: OocyteSettings | None = None,
    progress: Progress = ignore,
) -> Counts:
    """Count a model's outcomes on a library. No patch is scored by a machine that learned from its cell.

    Parameters
    ----------
    library : str or Path
        A sample library.
    model : PolarBodyModel, str, Path or None
        By default the one that an analysis with these settings would use.
    min_score : float, optional
        From which a patch is accepted; by default the settings'.
    settings : OocyteSettings, optional
    progress : Progress

    Returns
    -------
    Counts
    """
    settings = settings or OocyteSettings()
    if min_score is None:
        min_score = settings.min_score
    patches = _patches_in(library)
    model = model_for(settings, model, progress)

    training_cells = _sources_known_to(model, patches)
    trained_on = [patch for patch in patches if patch.name in model.held_out]
    new = [patch for patch in patches if patch.name not in model.held_out and patch.source not in training_cells]
    fair = trained_on + new
    remark = (
        f"{len(new)} patches from cells new to the model; "
        f"{len(trained_on)} training patches, by their cross-validated score."
    )
    if len(fair) < len(patches):
        remark += f" Left out: {len(patches) - len(fair)} other patches from training cells."
    remark += _unreviewed_remark(fair)
    if model.note:
        remark += f" {model.note}"
    return replace(Counts.from_scores(fair, _fair_scores(model, fair), min_score, remark), warning=model.warning)


def update_model(library: str | Path, settings: OocyteSettings, progress: Progress = ignore) -> tuple[Path | None, str]:
    """Train again, and adopt the new model unless it is worse on the person-labelled patches.

    It is compared with the library's model for the same method, or else with the bundled one. Earlier models are kept.

    Parameters
    ----------
    library : str or Path
        A sample library.
    settings : OocyteSettings
    progress : Progress

    Returns
    -------
    path : Path or None
        The library's model file for this method. None while the bundled model stands.
    outcome : str
        What happened, for the user.
    """
    path = Path(library) / (PAPER_MODEL_FILE if settings.as_published else MODEL_FILE)
    old_path = path if path.exists() else None
    reviewed = [patch for patch in _patches_in(library) if patch.labelled_by == PERSON]
    if not reviewed:
        return old_path, "The model is unchanged: a new one cannot be checked until a person has labelled a patch."

    old = model_for(settings, old_path, progress)
    new, _ = train_oocyte_model(library, settings, progress)
    before = Counts.from_scores(reviewed, _fair_scores(old, reviewed), settings.min_score)
    after = Counts.from_scores(reviewed, _fair_scores(new, reviewed), settings.min_score)
    comparison = (
        f"{after.errors} errors against {before.errors} on {len(reviewed)} person-labelled patches, split by cell"
    )
    if after.errors > before.errors:
        return old_path, f"The old model stays: the new one made {comparison}."
    if old_path is not None:
        copy2(path, path.with_stem(f"{path.stem}-until-{datetime.now():%Y%m%d-%H%M%S-%f}"))
    new.save(path)
    return path, f"The new model is in use: {comparison}.\n{replace(after, warning=new.warning)}"


def _patches_in(library: str | Path) -> list[Patch]:
    """Read a library, which must not be empty."""
    if Path(library).is_file():
        raise ModelError(f"{library} is a file. A sample library is a folder, with 'positive' and 'negative' in it.")
    patches = Library(library).patches()
    if not patches:
        raise ModelError(f"{library} holds no patches. A sample library has the subfolders 'positive' and 'negative'.")
    return patches


def _as_trained(model: PolarBodyModel, settings: OocyteSettings) -> OocyteSettings:
    """Fill in the settings that a model was trained with, where the user gave none."""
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


def _check_enough_cells(patches: list[Patch], cells: Integers) -> None:
    """Refuse patches whose (patches,) cells would leave a fold of the cross-validation without one of the classes."""
    is_positive = np.array([patch.positive for patch in patches], dtype=bool)
    for is_in_class, name in ((is_positive, "positive"), (~is_positive, "negative")):
        cell_count = len(np.unique(cells[is_in_class]))
        if cell_count < FOLDS:
            raise ModelError(
                f"Training needs {name} patches from {FOLDS} cells: {FOLDS - cell_count} more. Copies count once."
            )


def _chance_warning(patches: list[Patch], cells: Integers, is_accepted: Booleans) -> str:
    """Warn if the (patches,) held-out answers are at chance. A few patches beside the base library cannot show that."""
    is_reviewed = np.array([patch.labelled_by != AUTOMATIC for patch in patches])
    truth = np.array([_CLASS_NAMES[patch.positive] for patch in patches])[is_reviewed]
    answers = np.array([_CLASS_NAMES[accepted] for accepted in is_accepted.tolist()])[is_reviewed]
    is_distinct = first_of_each(cells[is_reviewed], truth)
    if any(np.count_nonzero(truth[is_distinct] == name) < FOLDS for name in _CLASS_NAMES.values()):
        return ""
    confusion = Confusion.from_answers(truth[is_distinct], answers[is_distinct])
    return confusion.chance_warning("training patches, one of each class a cell")


def _unreviewed_remark(patches: list[Patch]) -> str:
    """Mention the patches that a classifier labelled, if any."""
    count = sum(patch.labelled_by == AUTOMATIC for patch in patches)
    if not count:
        return ""
    return f" {count} of the patches are unreviewed detections, which flatter the counts."


def _sources_known_to(model: PolarBodyModel, patches: list[Patch]) -> set[str]:
    """Name the sources that trained a model, and those among some patches that show its training cells again."""
    together = [*model.patches, *patches]
    cells = cells_of(together).tolist()
    sources = set(model.sources)
    known_cells = {
        cell
        for patch, cell in zip(together, cells, strict=True)
        if patch.source in sources or patch.name in model.held_out
    }
    return {patch.source for patch, cell in zip(together, cells, strict=True) if cell in known_cells}


def _fair_scores(model: PolarBodyModel, patches: list[Patch]) -> Floats:
    """Score patches, taking the cross-validated score for those that the model was trained on."""
    scores = model.scores(np.array([patch.pixels for patch in patches]))
    return np.array([model.held_out.get(patch.name, score) for patch, score in zip(patches, scores, strict=True)])


def _share(part: int, whole: int) -> str:
    """Write a share, which is unknown if there is nothing to share."""
    if whole == 0:
        return "unknown"
    return f"{part / whole:.3f}"
