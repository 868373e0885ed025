"""An oocyte model and the scorer that applies it.

A model holds the paper's classifier of polar bodies, and optionally a classifier of whole cells.
"""

from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel, Field

from napari_gametes.core.classes import class_title
from napari_gametes.core.errors import ModelError
from napari_gametes.io.archive import Header
from napari_gametes.learning.classifier import check_stored_hog, read_projection, read_svm
from napari_gametes.learning.evaluation import join_sentences
from napari_gametes.learning.hog import Hog
from napari_gametes.learning.migrations import inversion_warning
from napari_gametes.learning.model_file import (
    CheckedArchive,
    dataclass_to_arrays,
    fingerprint,
    model_path,
    open_model_file,
    write_model,
)
from napari_gametes.learning.weights import Weights, current_weights_name, weights_in_use
from napari_gametes.oocyte import paper
from napari_gametes.oocyte.classify.library import Patch
from napari_gametes.oocyte.classify.stages import ARRAY_PREFIX, NOT_IN_THE_PAPER, StageClassifier, StoredStages
from napari_gametes.oocyte.oocytes import POLAR_BODY, Oocytes
from napari_gametes.oocyte.segment.find_pipettes import PIPETTE_JOB
from napari_gametes.oocyte.segment.locate import KIND_JOB, LOCATOR_JOB, MEMBRANE_JOB
from napari_gametes.oocyte.segment.ring import PATCH
from napari_gametes.oocyte.segment.ring_maps import RING_JOB, patch_logits
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.vision.arrays import Array, Bytes, Floats, Texts

KIND = "polar body model"
DEFAULT_MODEL = "polar-body"
PAPER_MODEL = "polar-body-paper"
"""The names of the bundled models: for the default analysis, and for the analysis as published."""

JOBS = (LOCATOR_JOB, MEMBRANE_JOB, KIND_JOB, RING_JOB, PIPETTE_JOB)
MODELS_RING_JOB = "oocyte-ring-of-model"
"""The key in `weights_for` of an older ring network that a model scores its patches with."""
STAGES_RING_JOB = "oocyte-ring-of-stages"
"""The key of an older ring network that its classifier of whole cells computes features with."""

# Set by hand. Stored models depend on both.
_MAX_NETWORK_FEATURE = 3.0  # the HOG features have a total variance of 1
_LOGIT_SCALE = 6.0  # beyond this logit, the feature levels off

_MAX_NEIGHBOURS = 4

_SIMULATED_ONLY = "This classifier learned from simulated cells only. Check its results, or train it on your own cells."

_OUTLIERS = "No classes from the model: these cells look unlike all of its training cells. Label some, and train again."


class _StoredPatch(BaseModel):
    """The header entry of one training patch. JSON has no NaN, so an unknown position is left out."""

    positive: bool
    source: str
    labelled_by: str
    y: float = np.nan
    x: float = np.nan


class _StoredHeader(BaseModel):
    """The header of a model file. The entries with defaults may be absent."""

    hog: Hog
    use_network: bool
    held_out: dict[str, float]
    sources: list[str]
    uses_base_library: bool
    weights: Weights
    as_published: bool
    warning: str = ""
    neighbours: int = Field(0, ge=0, le=_MAX_NEIGHBOURS)
    patches: list[_StoredPatch] | None = None
    stages: StoredStages | None = None


@dataclass(frozen=True, eq=False, repr=False)
class PolarBodyModel:
    """A model that detects polar bodies and may classify whole oocytes, from training or from `load_model`.

    Attributes
    ----------
    classifier : napari_gametes.oocyte.paper.Classifier
        The paper's HOG, PCA and SVM.
    use_network : bool
        Whether the SVM also takes the ring network's score.
    weights : dict of str to str
        The networks that were in use when it was trained, by job. It always scores with that ring network.
    as_published : bool
        Whether it was trained with no network at all. Its `weights` are then empty.
    held_out : dict of str to float
        The cross-validated score of each of the user's training patches, by the patch's name.
    sources : list of str
        The cells that those patches came from.
    uses_base_library : bool
        Whether it was also trained on the simulated base library.
    patches : tuple of Patch
        The user's training patches, which allow retraining. It may be empty.
    name : str
        The name of its file, without the extension.
    warning : str
        Why its predictions cannot be trusted. Empty if training found no such reason.
    stages : StageClassifier or None
        The classifier of whole cells. No bundled model has one.
    """

    classifier: paper.Classifier
    use_network: bool
    weights: Weights
    as_published: bool = False
    held_out: dict[str, float] = field(default_factory=dict)
    sources: list[str] = field(default_factory=list)
    uses_base_library: bool = True
    patches: tuple[Patch, ...] = ()
    name: str = "unsaved"
    warning: str = ""
    stages: StageClassifier | None = None

    def __repr__(self) -> str:
        """Return one line with the name, the method and any classes of whole cells."""
        classes = f"; classes {', '.join(self.classes)}" if self.classes else ""
        return f"<PolarBodyModel {self.name!r}: {'with' if self.use_network else 'without'} the network{classes}>"

    def scores(self, patches: Bytes) -> Floats:
        """Return the (patches,) probabilities that (patches, 64, 64) uint8 patches have a polar body in the middle."""
        if self.use_network and len(patches) > 0:
            return self.classifier.scores(patches, network_feature(patches, self.weights[RING_JOB]))
        return self.classifier.scores(patches)

    @property
    def hog(self) -> Hog:
        """The HOG settings that it was trained with."""
        return self.classifier.hog

    @property
    def pca_dimension(self) -> int:
        """The number of principal components, or 0 if it keeps every HOG value."""
        return len(self.classifier.projection.axes)

    @property
    def note(self) -> str:
        """A caveat to show beside its results, or an empty string."""
        return "" if self.use_network or self.sources else _SIMULATED_ONLY

    @property
    def has_training_images(self) -> bool:
        """Whether it stores the user's training patches or cells, which are then in its file too."""
        return bool(self.patches) or (self.stages is not None and bool(self.stages.examples))

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes that it can assign to a whole cell."""
        return self.stages.classes if self.stages else ()

    @property
    def is_bundled(self) -> bool:
        """Whether it was trained on none of the user's cells."""
        return not self.sources and self.stages is None

    def without_training_images(self) -> Self:
        """Return a copy that has the same predictions and the same fingerprint, but cannot be retrained."""
        return replace(self, patches=(), stages=replace(self.stages, examples=()) if self.stages else None)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the fitted values, which does not depend on the name, the stored images or the release."""
        header, arrays = self._fitted_values()
        if self.stages is not None:
            header["stages"] = self.stages.classes
            arrays |= self.stages.to_arrays(ARRAY_PREFIX)
        return fingerprint(header, arrays)

    def save(self, path: str | Path) -> None:
        """Write the model to an .npz file, with any training images that it stores."""
        header, arrays = self._fitted_values()
        header |= {"weights": self.weights, "as_published": self.as_published, "warning": self.warning}
        header["neighbours"] = self.classifier.neighbours
        if self.patches:
            header["patches"] = [_patch_entry(patch) for patch in self.patches]
            arrays["patches.pixels"] = np.array([patch.pixels for patch in self.patches])
        if self.stages is not None:
            header["stages"], stage_arrays = self.stages.to_file()
            arrays |= stage_arrays
        write_model(path, KIND, header, arrays)

    def _fitted_values(self) -> tuple[Header, dict[str, Array]]:
        """Return the polar body classifier's part of the fingerprint. Stored results refer to it, so it cannot grow."""
        header = {
            "hog": asdict(self.hog),
            "use_network": self.use_network,
            "held_out": self.held_out,
            "sources": self.sources,
            "uses_base_library": self.uses_base_library,
        }
        arrays = dataclass_to_arrays("pca", self.classifier.projection)
        return header, arrays | dataclass_to_arrays("svm", self.classifier.svm)

    @classmethod
    def from_archive(cls, archive: CheckedArchive, name: str) -> Self:
        """Check the contents of a model file, and build the model from them."""
        header = archive.parse_header(_StoredHeader)
        check_stored_hog(archive, header.hog)
        archive.require(RING_JOB in header.weights or not header.use_network, "it does not name its ring network")
        projection = read_projection(archive, "pca", header.hog.length)
        svm = read_svm(archive, "svm", projection.components + int(header.use_network), class_count=2)
        patches: tuple[Patch, ...] = ()
        if header.patches is not None:
            pixels = archive.array("patches.pixels", (len(header.patches), PATCH, PATCH))
            archive.require(pixels.dtype == np.uint8, "its training patches are not 8-bit images")
            patches = tuple(Patch(pixels[row], **dict(entry)) for row, entry in enumerate(header.patches))
        return cls(
            paper.Classifier(header.hog, projection, svm, header.neighbours),
            use_network=header.use_network,
            weights=header.weights,
            as_published=header.as_published,
            held_out=header.held_out,
            sources=header.sources,
            uses_base_library=header.uses_base_library,
            patches=patches,
            name=name,
            warning=header.warning or inversion_warning(svm),
            stages=StageClassifier.from_archive(archive, header.stages) if header.stages else None,
        )


def _patch_entry(patch: Patch) -> Header:
    """Return the header entry that `_StoredPatch` reads."""
    entry: Header = {"positive": bool(patch.positive), "source": patch.source, "labelled_by": patch.labelled_by}
    if np.isfinite([patch.y, patch.x]).all():
        entry |= {"y": float(patch.y), "x": float(patch.x)}
    return entry


def load_model(model: PolarBodyModel | str | Path | None = None) -> PolarBodyModel:
    """Read an oocyte model from a file, or by the name of a bundled one. No network runs.

    A model is returned unchanged, and None gives the default model.

    Raises
    ------
    ModelError
        If the file is missing, damaged or from a newer release, or if the model is not an oocyte model.
    """
    if isinstance(model, PolarBodyModel):
        return model
    if model is None or model in (DEFAULT_MODEL, PAPER_MODEL):
        return _read_bundled(model or DEFAULT_MODEL)
    return _read(model)


def _read(model: str | Path) -> PolarBodyModel:
    path = model_path(model, "an oocyte model")
    return PolarBodyModel.from_archive(open_model_file(path, KIND), path.stem)


_read_bundled = cache(_read)


def network_feature(patches: Bytes, weights_name: str) -> Floats:
    """Return a ring network's (patches,) scores of (patches, 64, 64) patches, as an input for the SVM.

    They are bounded, because an RBF machine cannot extrapolate beyond its training values.
    """
    return _MAX_NETWORK_FEATURE * np.tanh(patch_logits(patches, weights_name) / _LOGIT_SCALE)


def check_model_fits(settings: OocyteSettings, model: PolarBodyModel) -> None:
    """Raise `ModelError` if the settings ask for the paper's method and the model would run a network."""
    if settings.as_published and model.use_network:
        raise ModelError(
            f"The model '{model.name}' uses a network, and the method as published runs none. "
            "Leave the model out, choose one that was trained as published, or switch as_published off."
        )


def weights_for(settings: OocyteSettings, model: PolarBodyModel) -> Weights:
    """Return the networks that an analysis runs, by job. There are none as published.

    Cells, zonae and candidates are always found with the current networks. `MODELS_RING_JOB` and `STAGES_RING_JOB` are
    included only if the model needs an older ring network.
    """
    if settings.as_published:
        return {}
    weights = weights_in_use([RING_JOB, PIPETTE_JOB] if settings.segmentation == "paper" else JOBS)
    if model.use_network and model.weights[RING_JOB] != current_weights_name(RING_JOB):
        weights[MODELS_RING_JOB] = model.weights[RING_JOB]
    if model.stages is not None and model.stages.ring_weights != current_weights_name(RING_JOB):
        weights[STAGES_RING_JOB] = model.stages.ring_weights
    return weights


@dataclass(frozen=True)
class Scores:
    """The scores of the oocytes in an image.

    Attributes
    ----------
    polar_body : (cells,) float array
        The score of each cell's best candidate, or NaN if it has none.
    classes : (cells,) text array
        From the model's classifier of whole cells. Without one they are empty strings.
    confidence : (cells,) float array
        That classifier's probability for the class, or NaN.
    """

    polar_body: Floats
    classes: Texts
    confidence: Floats


@dataclass(frozen=True)
class OocyteScorer:
    """Scores the oocytes of one sample.

    Attributes
    ----------
    note : str
        Why there are no classes, or any caveat about the results.
    stages : StageClassifier or None
        Without it no cell gets a class, because a missing polar body does not reveal the stage.
    """

    note: str
    stages: StageClassifier | None = None

    def score(self, cells: Oocytes, pixel_size: float | None) -> Scores:
        """Score the cells of one image. The pixel size is not used."""
        best = [max((part.score for part in own if part.name == POLAR_BODY), default=np.nan) for own in cells.parts]
        if self.stages is None:
            return Scores(np.array(best, float), np.full(len(cells), "", dtype=object), np.full(len(cells), np.nan))
        return Scores(np.array(best, float), *self.stages.classify(cells.features))

    def same_as(self, other: Self) -> bool:
        """Return whether two scorers give the same scores."""
        return self == other


def choose_scorer(cells: Oocytes, model: PolarBodyModel, settings: OocyteSettings) -> OocyteScorer:
    """Decide whether the model classifies a sample, from its whole cells or an evenly spaced subset of them."""
    stages = model.stages
    if stages is None:
        return OocyteScorer(model.note)
    if settings.as_published:
        return OocyteScorer(join_sentences(model.note, NOT_IN_THE_PAPER))
    if stages.are_mostly_outliers(cells.features):
        return OocyteScorer(join_sentences(model.note, _OUTLIERS))
    notes = [model.note, stages.warning]
    if unlearned := [class_title(name) for name in settings.classes if name and name not in stages.classes]:
        notes.append(f"The model has not learned {', '.join(unlearned)}, so only your own labels count there.")
    return OocyteScorer(join_sentences(*notes), stages)
