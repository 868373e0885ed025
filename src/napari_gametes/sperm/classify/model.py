"""A trained sperm model, its file, and the networks that it needs."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self, overload

import numpy as np
from pydantic import BaseModel, Field

from napari_gametes.core.errors import ModelError
from napari_gametes.core.examples import Example
from napari_gametes.io.archive import Header
from napari_gametes.learning.classifier import check_stored_hog, read_classifier
from napari_gametes.learning.hog import Hog
from napari_gametes.learning.migrations import inversion_warning
from napari_gametes.learning.model_file import (
    CheckedArchive,
    ExampleEntry,
    dataclass_to_arrays,
    examples_to_file,
    fingerprint,
    model_path,
    open_model_file,
    read_examples,
    write_model,
)
from napari_gametes.learning.weights import Weights, weights_in_use
from napari_gametes.sperm.classify.classifier import HeadClassifier
from napari_gametes.sperm.classify.features import GROUPS, OPTIONAL_GROUPS, PARTS
from napari_gametes.sperm.classify.optics import OpticsRange
from napari_gametes.sperm.paper import PIXELS, Template
from napari_gametes.sperm.parts.anatomy import PARTS_JOBS
from napari_gametes.sperm.parts.defects import DEFECTS_JOB
from napari_gametes.sperm.segment.cover import COVER_JOB
from napari_gametes.sperm.segment.find import FINDING_JOBS, quick_finding_weights
from napari_gametes.sperm.segment.outline import OUTLINE_JOB
from napari_gametes.sperm.segment.search import DETECTOR_JOB
from napari_gametes.sperm.settings import Fit, SpermSettings
from napari_gametes.sperm.stain.viability import GREEN_RED
from napari_gametes.vision.arrays import Array

JOBS = (DETECTOR_JOB, OUTLINE_JOB)
"""The jobs of the networks that find and outline heads."""

KIND = "sperm model"
BUNDLED_MODELS = ("human-stained",)

# The classes of the paper's model.
NORMAL = "normal"
NON_NORMAL = "non-normal"
# The classes that a sample's own reference gives.
TYPICAL = "typical"
ATYPICAL = "atypical"
# The classes of objects that are not heads.
DEBRIS_CLASSES = ("debris", "non_sperm")


@dataclass(frozen=True)
class UsualSize:
    """The size of the training heads, measured as the square root of the area.

    Attributes
    ----------
    micrometres : float or None
        The median, if every head had a pixel size.
    pixels : float or None
        The median, if all heads had the same magnification.
    low, high : float
        The smallest and the largest median of a class, divided by the overall median.
    """

    micrometres: float | None
    pixels: float | None
    low: float
    high: float


class _StoredHeader(BaseModel):
    """The header of a model file. The entries with defaults may be absent."""

    threshold: float | None
    size: UsualSize
    fit: Fit
    weights: Weights
    as_published: bool
    classes: list[str] | None
    hog: Hog | None = None
    edge_width: float | None = Field(None, alias="softness", gt=0, lt=1)
    density: float | None = Field(None, gt=0, lt=10)
    channels: str = ""
    examples: list[ExampleEntry] = []
    warning: str = ""


@dataclass(frozen=True, eq=False, repr=False)
class SpermModel:
    """A model that classifies sperm heads, from `train_sperm_model` or `load_model`.

    Attributes
    ----------
    template : Template
        The paper's model of a normal head. If a learned model had too few normal heads, it is fitted to all heads.
    threshold : float or None
        The calibrated threshold for the deviation from the template. None if there were too few non-normal heads.
    optics : OpticsRange
        The range of contrast, halo and blur in the training images.
    size : UsualSize
        The size of the training heads.
    fit : {"proportional", "paper"}
        How the heads were scaled to 35 x 19 pixels.
    weights : dict of str to str
        The networks that extracted the training heads, by job. Empty if the model was trained as published.
    classifier : HeadClassifier or None
        The SVM of a learned model, which gives the class instead of the threshold.
    name : str
        The name of its file, without the extension.
    examples : tuple of Example
        The training cells, which allow retraining. Classifying does not need them.
    warning : str
        Why its predictions cannot be trusted. Empty if training found no such reason.
    pattern_edge_width : float or None
        A deviation model blurs every head to this, in head lengths. None as published, and in earlier releases.
    density : float or None
        The training heads' optical density, to which a field's gamma is matched. None likewise, and for bright heads.
    """

    template: Template
    threshold: float | None
    optics: OpticsRange
    size: UsualSize
    fit: Fit
    weights: Weights
    classifier: HeadClassifier | None = None
    name: str = "unsaved"
    examples: tuple[Example, ...] = ()
    warning: str = ""
    pattern_edge_width: float | None = None
    density: float | None = None

    def __repr__(self) -> str:
        """Return one line with the name, the method and the classes."""
        return f"<SpermModel {self.name!r}: method {self.method}; classes {', '.join(self.classes)}>"

    @property
    def method(self) -> str:
        """The training method: "deviation" or "learned"."""
        return "deviation" if self.classifier is None else "learned"

    @property
    def uses_threshold(self) -> bool:
        """Whether a threshold on the deviation decides a head's class, which a learned model does not do."""
        return self.classifier is None

    @property
    def edge_width(self) -> float | None:
        """The edge width at which it gives its classes, in head lengths. None if it takes each head as it is."""
        return self.classifier.edge_width if self.classifier else self.pattern_edge_width

    @property
    def uses_parts(self) -> bool:
        """Whether it uses the measurements of the tail and the acrosome too."""
        return self.classifier is not None and PARTS in self.classifier.projections

    @property
    def as_published(self) -> bool:
        """Whether it was trained by the paper's steps alone, with no network."""
        return not self.weights

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes that it can assign to a scored head."""
        if self.classifier is None:
            return (NORMAL, NON_NORMAL)
        return tuple(name for name in self.classifier.classes if name not in DEBRIS_CLASSES)

    @property
    def has_training_images(self) -> bool:
        """Whether it stores its training cells, which are crops of the user's images."""
        return bool(self.examples)

    def without_training_images(self) -> Self:
        """Return a copy that has the same predictions and the same fingerprint, but cannot be retrained."""
        return replace(self, examples=())

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the fitted values, which does not depend on the name or on the stored training cells."""
        return fingerprint(*self._fitted_values())

    def save(self, path: str | Path) -> None:
        """Write the model to an .npz file, with any training cells that it stores."""
        header, arrays = self._fitted_values()
        entries, images = examples_to_file(self.examples)
        header |= {"weights": self.weights, "as_published": self.as_published, "examples": entries}
        header["warning"] = self.warning
        write_model(path, KIND, header, arrays | images)

    def _fitted_values(self) -> tuple[Header, dict[str, Array]]:
        """Return the values that the fingerprint covers. Stored results refer to it, so it must never change."""
        header: Header = {"threshold": self.threshold, "size": asdict(self.size), "fit": self.fit, "classes": None}
        arrays = dataclass_to_arrays("template", self.template) | dataclass_to_arrays("look", self.optics)
        if self.edge_width is not None:
            header["softness"] = self.edge_width
        if self.density is not None:
            header["density"] = self.density
        if self.classifier is not None:
            header["classes"] = list(self.classifier.classes)
            header["hog"] = asdict(self.classifier.hog)
            if self.classifier.channels:
                header["channels"] = self.classifier.channels
            arrays |= self.classifier.to_arrays()
        return header, arrays

    @classmethod
    def from_archive(cls, archive: CheckedArchive, name: str) -> Self:
        """Check the contents of a model file, and build the model from them."""
        header = archive.parse_header(_StoredHeader)
        template = Template(archive.array("template.mean", (PIXELS,)), archive.array("template.sd", (PIXELS,)))
        archive.require(np.all(template.sd > 0), "its template has an SD that is not positive")
        low = archive.array("look.low", (None,))
        optional_groups = [group for group in OPTIONAL_GROUPS if f"{group}.mean" in archive.arrays]
        if header.as_published:
            is_consistent = not header.weights and not header.classes and header.fit == "paper"
            archive.require(is_consistent, "it claims to be as published, but is not")
        else:
            jobs = {*JOBS, *(PARTS_JOBS if PARTS in optional_groups else ())}
            archive.require(set(header.weights) == jobs, "it does not name its networks")

        classifier = None
        if header.classes:
            if header.hog is None:
                raise archive.damage_error("it has no HOG settings")
            check_stored_hog(archive, header.hog)
            stored = read_classifier(archive, header.classes, dict.fromkeys([*GROUPS, *optional_groups]))
            classifier = HeadClassifier(
                **vars(stored), hog=header.hog, edge_width=header.edge_width, channels=header.channels
            )
        return cls(
            template=template,
            threshold=header.threshold,
            optics=OpticsRange(low, archive.array("look.high", low.shape)),
            size=header.size,
            fit=header.fit,
            weights=header.weights,
            classifier=classifier,
            name=name,
            examples=read_examples(archive, header.examples),
            warning=header.warning or (inversion_warning(classifier.svm) if classifier else ""),
            pattern_edge_width=None if classifier else header.edge_width,
            density=header.density,
        )


@overload
def load_model(model: None) -> None: ...
@overload
def load_model(model: SpermModel | str | Path) -> SpermModel: ...
def load_model(model: SpermModel | str | Path | None) -> SpermModel | None:
    """Read a sperm model from a file, or by the name of a bundled one. A model or None is returned unchanged.

    Raises
    ------
    ModelError
        If the file is missing, damaged or from a newer release, or if the model is not a sperm model.
    """
    if model is None or isinstance(model, SpermModel):
        return model
    path = model_path(model, "a sperm model")
    return SpermModel.from_archive(open_model_file(path, KIND), path.stem)


def adapt_settings_to_model(model: SpermModel | None, settings: SpermSettings) -> SpermSettings:
    """Return the settings with the model's `fit` and `as_published`, so that heads are prepared as in training.

    Raises
    ------
    ModelError
        If the settings switch off networks or parts that the model needs, or give a threshold to a learned model.
    """
    if model is None:
        return settings
    if settings.as_published and not model.as_published:
        raise ModelError(
            f"The model '{model.name}' was trained with the networks, and as_published runs none. "
            "Switch as_published off, or train a model as published."
        )
    if settings.threshold is not None and not model.uses_threshold:
        raise ModelError(
            f"The model '{model.name}' is a learned one, so the threshold {settings.threshold:g} would change no "
            "head's class. Leave the threshold out, or choose a model that was trained with the method 'deviation'."
        )
    if model.as_published and not settings.as_published:
        # The method affects only training, so it is no reason to refuse an analysis.
        settings = settings.changed(as_published=True, method="deviation")
    if model.uses_parts and not settings.parts:
        raise ModelError(
            f"The model '{model.name}' learned from tails and acrosomes too, so it needs them. "
            "Switch parts on, or train a model with parts off."
        )
    if settings.fit != model.fit:
        settings = settings.changed(fit=model.fit)
    return settings


def head_weights(model: SpermModel | None) -> Weights:
    """Return the networks that outline and measure heads for a model: its own, or else the current ones."""
    if model is None or model.as_published:
        return weights_in_use(JOBS)
    return {job: model.weights[job] for job in JOBS}


def finding_weights(settings: SpermSettings, model: SpermModel | None) -> Weights:
    """Return the networks that find the heads of a field. A green and red slide is read for its colours alone."""
    is_for_colours = settings.stain == GREEN_RED and model is None and not settings.crops
    return quick_finding_weights() if is_for_colours else weights_in_use(FINDING_JOBS)


def parts_weights(model: SpermModel | None) -> Weights:
    """Return the networks that find the parts: those that the model was trained with, or else the current ones."""
    if model is None or not model.uses_parts:
        return weights_in_use(PARTS_JOBS)
    return {job: model.weights[job] for job in PARTS_JOBS}


def weights_for(settings: SpermSettings, model: SpermModel | None) -> Weights:
    """Return the networks that an analysis runs, by job. There are none as published.

    Where the model needs an older network beside the current one, it has a key such as ``"sperm-outline-of-model"``.
    """
    if adapt_settings_to_model(model, settings).as_published:
        return {}
    weights = finding_weights(settings, model) | weights_in_use([COVER_JOB])
    for job, name in head_weights(model).items() if model else ():
        if name != weights[job]:
            weights[f"{job}-of-model"] = name
    return weights | (parts_weights(model) | weights_in_use([DEFECTS_JOB]) if settings.parts else {})
