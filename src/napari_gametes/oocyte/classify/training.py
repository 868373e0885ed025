"""Train and evaluate the polar body classifier on a sample library. Every split is by source cell."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from shutil import copy2

import numpy as np

from napari_gametes.core.errors import ModelError
from napari_gametes.core.progress import Progress, ignore
from napari_gametes.learning.svm import FOLDS, Projection, fit_svm
from napari_gametes.oocyte.classify.base_library import base_library
from napari_gametes.oocyte.classify.library import PERSON, Library, Patch
from napari_gametes.oocyte.classify.model import PolarBodyModel, combined, load_model
from napari_gametes.oocyte.segment.ring_maps import patch_logits
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.vision.arrays import Array

MODEL_FILE = "model.npz"
_MAX_PERSON_WEIGHT = 10.0


@dataclass(frozen=True)
class Counts:
    """The outcomes on a set of patches."""

    tp: int
    tn: int
    fp: int
    fn: int
    remark: str = ""

    @classmethod
    def of(cls, patches: list[Patch], scores: Array, min_score: float, remark: str = "") -> "Counts":
        outcomes = np.bincount(
            2 * np.array([patch.positive for patch in patches], int) + (scores >= min_score), minlength=4
        )
        tn, fp, fn, tp = outcomes.tolist()
        return cls(tp, tn, fp, fn, remark)

    @property
    def errors(self) -> int:
        return self.fp + self.fn

    def __str__(self) -> str:
        precision, recall = (
            f"{self.tp / (self.tp + wrong):.3f}" if self.tp + wrong else "unknown" for wrong in (self.fp, self.fn)
        )
        counts = f"TP {self.tp}, TN {self.tn}, FP {self.fp}, FN {self.fn}"
        return f"{self.remark}\n{counts}; precision {precision}, recall {recall}".strip()


def fit_model(
    own: list[Patch], base: list[Patch], settings: OocyteSettings, progress: Progress = ignore
) -> tuple[PolarBodyModel, Counts]:
    """The model, and its cross-validated outcomes on `own` patches, or on the base if there are none."""
    patches = own + base
    for positive, name in ((True, "positive"), (False, "negative")):
        if (cells := len({patch.source for patch in patches if patch.positive == positive})) < FOLDS:
            raise ModelError(f"Training needs {name} patches from {FOLDS} cells: {FOLDS - cells} more.")
    # The user's patches count mirrored too, and outweigh simulated ones while they are few.
    pixels = np.array([patch.pixels for patch in patches] + [patch.pixels[:, ::-1] for patch in own])
    patches = patches + own
    weight = float(np.clip(len(base) / (4 * len(own) + 1), 1, _MAX_PERSON_WEIGHT))
    weights = np.array([weight if patch.labelled_by == PERSON else 1.0 for patch in patches])
    progress(0, 2, "Describing patches")
    hogs = settings.hog(pixels)
    projection = Projection.pca(hogs, settings.pca_dimension)
    features = combined(projection(hogs), patch_logits(pixels) if settings.use_network else None)
    progress(1, 2, "Fitting the SVM")
    classes, sources = (
        np.array([patch.positive for patch in patches], int),
        np.array([patch.source for patch in patches]),
    )
    penalty, gamma = (0.2, 0.15) if settings.use_network else (5.0, 1.0)
    svm, held_out = fit_svm(
        features,
        classes,
        sources,
        penalty=penalty,
        gamma=gamma,
        weights=weights,
        calibration_weights=np.ones(len(weights)),
    )
    scores = {patch.name: float(score) for patch, score in zip(own, held_out[:, 1], strict=False)}
    model = PolarBodyModel(
        settings.hog, projection, svm, settings.use_network, scores, sorted({patch.source for patch in own}), bool(base)
    )
    judged = own or base
    remark = (
        f"Cross-validated by source cell, on {len(judged)} patches from "
        f"{len({patch.source for patch in judged})} cells."
    )
    return model, Counts.of(judged, held_out[: len(judged), 1], settings.min_score, remark)


def train_oocyte_model(
    library: str | Path, settings: OocyteSettings | None = None, progress: Progress = ignore
) -> tuple[PolarBodyModel, Counts]:
    """Train on a library's patches and, unless the settings say otherwise, the simulated base library."""
    settings, own = settings or OocyteSettings(), _patches_in(library)
    return fit_model(own, base_library(progress) if settings.use_base_library else [], settings, progress)


def model_for(settings: OocyteSettings, model: PolarBodyModel | str | Path | None) -> PolarBodyModel:
    """Choose the classifier for an analysis."""
    return load_model(model)


def evaluate_oocyte_model(
    library: str | Path, model: PolarBodyModel | str | Path | None = None, min_score: float = 0.5
) -> Counts:
    """Outcomes on a library. No patch is scored by a machine that learned from its cell."""
    model, patches = load_model(model), _patches_in(library)
    known = set(model.sources)
    fair = [patch for patch in patches if patch.name in model.held_out or patch.source not in known]
    seen = sum(patch.name in model.held_out for patch in fair)
    remark = (
        f"{len(fair) - seen} patches from cells new to the model; "
        f"{seen} training patches, by their cross-validated score."
    )
    if len(fair) < len(patches):
        remark += f" Left out: {len(patches) - len(fair)} other patches from training cells."
    return Counts.of(fair, _fair_scores(model, fair), min_score, remark)


def update_model(library: str | Path, settings: OocyteSettings, progress: Progress = ignore) -> tuple[Path | None, str]:
    """Train again, and adopt the new model unless it is worse on the person-labelled patches.

    Returns the library's model file (None while the bundled model stands) and what happened. Earlier models are kept.
    """
    path = Path(library) / MODEL_FILE
    reviewed = [patch for patch in _patches_in(library) if patch.labelled_by == PERSON]
    current = path if path.exists() else None
    if not reviewed:
        return current, "The model is unchanged: a new one cannot be checked until a person has labelled a patch."
    new, _ = train_oocyte_model(library, settings, progress)
    before, after = (
        Counts.of(reviewed, _fair_scores(model, reviewed), settings.min_score) for model in (load_model(current), new)
    )
    comparison = (
        f"{after.errors} errors against {before.errors} on {len(reviewed)} person-labelled patches, split by cell"
    )
    if after.errors > before.errors:
        return current, f"The old model stays: the new one made {comparison}."
    if current:
        copy2(path, path.with_name(f"model-until-{datetime.now():%Y%m%d-%H%M%S-%f}.npz"))
    new.save(path)
    return path, f"The new model is in use: {comparison}.\n{after}"


def _patches_in(library: str | Path) -> list[Patch]:
    if not (patches := Library(library).patches()):
        raise ModelError(f"{library} holds no patches. A sample library has the subfolders 'positive' and 'negative'.")
    return patches


def _fair_scores(model: PolarBodyModel, patches: list[Patch]) -> Array:
    scores = model.scores(np.array([patch.pixels for patch in patches]))
    return np.array([model.held_out.get(patch.name, score) for patch, score in zip(patches, scores, strict=True)])
