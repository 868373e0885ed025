"""An oocyte model: the paper's classifier of polar bodies, and with it any classifier of whole cells."""

from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np

from napari_gametes.core.errors import ModelError
from napari_gametes.io.archive import Header
from napari_gametes.learning.calibration import inversion_warning
from napari_gametes.learning.hog import Hog
from napari_gametes.learning.model_file import fingerprint, flattened, read_model, restored, write_model
from napari_gametes.learning.svm import Projection, Svm
from napari_gametes.learning.weights import BUNDLED, Weights, in_use, weights_in_use
from napari_gametes.oocyte.classify.library import Patch
from napari_gametes.oocyte.classify.stages import StageClassifier
from napari_gametes.oocyte.paper import Classifier
from napari_gametes.oocyte.segment.kind import KIND_JOB
from napari_gametes.oocyte.segment.locate import LOCATOR_JOB
from napari_gametes.oocyte.segment.ring import PATCH
from napari_gametes.oocyte.segment.ring_maps import RING_JOB, patch_logits
from napari_gametes.oocyte.segment.trace import MEMBRANE_JOB
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.vision.arrays import Array, Bytes, Floats

KIND = "polar body model"
DEFAULT = "polar-body"
PAPER = "polar-body-paper"
"""The bundled models: for the default analysis, and for the paper's."""

JOBS = (LOCATOR_JOB, MEMBRANE_JOB, KIND_JOB, RING_JOB)
MODELS_RING_JOB = "oocyte-ring-of-model"
"""The key, in `weights_for`, of the ring network that an older model still scores its patches with."""
STAGES_RING_JOB = "oocyte-ring-of-stages"
"""Likewise, of the one that its classifier of whole cells describes them with."""

# Set by hand. Stored models depend on both.
_MAX_NETWORK_FEATURE = 3.0  # the HOG's features have a total variance of 1
_LOGIT_SCALE = 6.0  # beyond this logit, the feature levels off

_SIMULATED_ONLY = (
    "This classifier learned from simulated cells only, and is at chance on real cells until it is trained on them."
)


@dataclass(frozen=True, eq=False)
class PolarBodyModel:
    """A trained classifier, and what it was trained on.

    Attributes
    ----------
    classifier : Classifier
        HOG, PCA and SVM.
    use_network : bool
        Whether the SVM also takes the ring network's score.
    weights : dict of str to str
        The networks that were in use when it was trained, by job. It keeps scoring with that ring network.
    as_published : bool
        Whether it was trained with no network at all. Its `weights` are then empty.
    held_out : dict of str to float
        The cross-validated score of each of the user's training patches, by the patch's name.
    sources : list of str
        The cells that those came from.
    uses_base_library : bool
        Whether it learned from the simulated base library too.
    patches : tuple of Patch
        The user's training patches, so that it can be fitted again. Empty if it keeps none.
    name : str
        Its file's name, without the suffix.
    warning : str
        Why its verdicts cannot be trusted, to show beside them. Empty if training found no such reason.
    stages : StageClassifier or None
        What gives a whole cell its class. Only a user's own model has one.
    """

    classifier: Classifier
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

    def scores(self, patches: Bytes) -> Floats:
        """Give the probability that each patch has a polar body in its middle.

        Parameters
        ----------
        patches : (patches, 64, 64) uint8 array

        Returns
        -------
        (patches,) float array
        """
        if self.use_network and len(patches) > 0:
            return self.classifier.scores(patches, network_feature(patches, self.weights[RING_JOB]))
        return self.classifier.scores(patches)

    @property
    def hog(self) -> Hog:
        """The HOG settings that it was trained with."""
        return self.classifier.hog

    @property
    def pca_dimension(self) -> int:
        """How many components it keeps; 0 if it keeps every HOG value."""
        return len(self.classifier.projection.axes)

    @property
    def note(self) -> str:
        """A warning to show beside its results, or an empty string."""
        if self.use_network or self.sources:
            return ""
        return _SIMULATED_ONLY

    @property
    def has_pictures(self) -> bool:
        """Whether it keeps the user's training patches or cells, which its file then holds too."""
        return bool(self.patches) or (self.stages is not None and bool(self.stages.examples))

    @property
    def classes(self) -> tuple[str, ...]:
        """What it can call a whole cell."""
        return self.stages.classes if self.stages else ()

    @property
    def is_bundled(self) -> bool:
        """Whether it has learned nothing from a user."""
        return not self.sources and self.stages is None

    def without_pictures(self) -> Self:
        """Make a copy to pass on, which scores alike but keeps no training picture, and cannot be fitted again."""
        return replace(self, patches=(), stages=replace(self.stages, examples=()) if self.stages else None)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of what it has learned. It is the same with and without pictures, and in every release."""
        header = self._learned_values()
        arrays = self._learned_arrays()
        if self.stages is not None:
            header["stages"] = self.stages.classes
            arrays |= self.stages.learned_arrays()
        return fingerprint(header, arrays)

    def save(self, path: str | Path) -> None:
        """Write the model to an .npz file, with the pictures that it keeps."""
        header = self._learned_values() | {"weights": self.weights, "as_published": self.as_published}
        header["warning"] = self.warning
        arrays = self._learned_arrays()
        if self.patches:
            header["patches"] = [_label_of(patch) for patch in self.patches]
            arrays["patches.pixels"] = np.array([patch.pixels for patch in self.patches])
        if self.stages is not None:
            header["stages"], stage_arrays = self.stages.to_file()
            arrays |= stage_arrays
        write_model(path, KIND, header, arrays)

    def _learned_values(self) -> Header:
        """Give the part of the header that the fingerprint covers. Results refer to that, so it must not grow."""
        return {
            "hog": asdict(self.hog),
            "use_network": self.use_network,
            "held_out": self.held_out,
            "sources": self.sources,
            "uses_base_library": self.uses_base_library,
        }

    def _learned_arrays(self) -> dict[str, Array]:
        """Give the arrays that the fingerprint covers."""
        return flattened("pca", self.classifier.projection) | flattened("svm", self.classifier.svm)


def network_feature(patches: Bytes, weights_name: str) -> Floats:
    """Give the ring network's scores as an input for the SVM.

    They are bounded, since an RBF machine knows nothing beyond what it has seen.

    Parameters
    ----------
    patches : (patches, 64, 64) uint8 array
    weights_name : str
        Which ring network.

    Returns
    -------
    (patches,) float array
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
    """Name the networks that an analysis runs.

    Parameters
    ----------
    settings : OocyteSettings
    model : PolarBodyModel

    Returns
    -------
    dict of str to str
        By job, and empty as published. Cells, zonae and candidates are always found with the networks in use.
        `MODELS_RING_JOB` is there only if the model scores its patches with another ring network, and
        `STAGES_RING_JOB` if it describes whole cells with another.
    """
    if settings.as_published:
        return {}
    weights = weights_in_use([RING_JOB] if settings.segmentation == "paper" else JOBS)
    if model.use_network and model.weights[RING_JOB] != in_use(RING_JOB):
        weights[MODELS_RING_JOB] = model.weights[RING_JOB]
    if model.stages is not None and model.stages.ring_weights != in_use(RING_JOB):
        weights[STAGES_RING_JOB] = model.stages.ring_weights
    return weights


def load_model(model: PolarBodyModel | str | Path | None = None) -> PolarBodyModel:
    """Load a model. No network runs.

    Parameters
    ----------
    model : PolarBodyModel, str, Path or None
        A model, which is passed through, a file, or a bundled model's name. None gives the default one.

    Returns
    -------
    PolarBodyModel

    Raises
    ------
    ModelError
        If the file is missing, damaged, of another kind, or from a newer release.
    """
    if isinstance(model, PolarBodyModel):
        return model
    if model is None:
        return _bundled(DEFAULT)
    if model in (DEFAULT, PAPER):
        return _bundled(model)
    return _read(Path(model))


@cache
def _bundled(name: str) -> PolarBodyModel:
    """Read a bundled model, once."""
    return _read(BUNDLED / f"{name}.npz")


def _read(path: Path) -> PolarBodyModel:
    """Read a model, and name it after its file."""
    return read_model(path, KIND, partial(_from_contents, path.stem))


def _from_contents(name: str, header: Header, arrays: dict[str, Array]) -> PolarBodyModel:
    """Undo `save`. What does not fit together raises ValueError here, and not in the middle of a run."""
    hog = Hog(**header["hog"])
    hog.check()
    classifier = Classifier(hog, restored(Projection, "pca", arrays), restored(Svm, "svm", arrays))
    blank_patch = np.zeros((1, PATCH, PATCH), np.uint8)
    if header["use_network"]:
        if RING_JOB not in header["weights"]:
            raise ValueError("it does not name its ring network")
        classifier.scores(blank_patch, extra_feature=np.zeros(1))
    else:
        classifier.scores(blank_patch)
    return PolarBodyModel(
        classifier,
        use_network=header["use_network"],
        weights=header["weights"],
        as_published=header["as_published"],
        held_out=header["held_out"],
        sources=header["sources"],
        uses_base_library=header["uses_base_library"],
        patches=_kept_patches(header, arrays),
        name=name,
        warning=str(header.get("warning", "")) or inversion_warning(classifier.svm.slopes),
        stages=StageClassifier.from_file(header["stages"], arrays) if "stages" in header else None,
    )


def _label_of(patch: Patch) -> Header:
    """Give all of a training patch but its pixels, for the header. JSON has no NaN, so an unknown place is left out."""
    label: Header = {"positive": bool(patch.positive), "source": patch.source, "labelled_by": patch.labelled_by}
    if np.isfinite([patch.y, patch.x]).all():
        label |= {"y": float(patch.y), "x": float(patch.x)}
    return label


def _kept_patches(header: Header, arrays: dict[str, Array]) -> tuple[Patch, ...]:
    """Read the training patches, if the file has any."""
    if "patches" not in header:
        return ()
    all_pixels = arrays["patches.pixels"]
    if all_pixels.shape != (len(header["patches"]), PATCH, PATCH) or all_pixels.dtype != np.uint8:
        raise ValueError("its training patches do not match their labels")
    return tuple(
        Patch(
            pixels,
            label["positive"],
            label["source"],
            label.get("y", np.nan),
            label.get("x", np.nan),
            label["labelled_by"],
        )
        for pixels, label in zip(all_pixels, header["patches"], strict=True)
    )
