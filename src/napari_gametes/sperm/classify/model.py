"""A trained sperm model, its file, and the networks that it needs."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import get_args

import numpy as np

from napari_gametes.core.errors import ModelError
from napari_gametes.core.examples import Example, examples_from_file, examples_to_file
from napari_gametes.io.archive import Header
from napari_gametes.learning.calibration import inversion_warning
from napari_gametes.learning.hog import Hog
from napari_gametes.learning.model_file import fingerprint, flattened, read_model, restored, write_model
from napari_gametes.learning.svm import Projection, Svm
from napari_gametes.learning.weights import BUNDLED, Weights, weights_in_use
from napari_gametes.sperm.classify.features import GROUPS
from napari_gametes.sperm.classify.learned import Classifier
from napari_gametes.sperm.classify.look import Look
from napari_gametes.sperm.classify.whole_cell import OPTIONAL_GROUPS, PARTS
from napari_gametes.sperm.paper import PIXELS, Template
from napari_gametes.sperm.parts.anatomy import JOBS as PARTS_JOBS
from napari_gametes.sperm.segment.judge import JUDGE_JOB
from napari_gametes.sperm.segment.outline import OUTLINE_JOB
from napari_gametes.sperm.segment.search import DETECTOR_JOB
from napari_gametes.sperm.settings import Fit, SpermSettings
from napari_gametes.vision.arrays import Array

JOBS = (DETECTOR_JOB, OUTLINE_JOB)
"""The jobs of the finder's networks."""

KIND = "sperm model"
BUNDLED_MODELS = ("human-stained",)

# What a model calls a head.
NORMAL = "normal"
NON_NORMAL = "non-normal"
# What a sample's own reference calls it.
TYPICAL = "typical"
ATYPICAL = "atypical"
# Classes that say that it is no head at all.
DEBRIS_CLASSES = ("debris", "non_sperm")


@dataclass(frozen=True)
class UsualSize:
    """The size of the training heads, as the side of a square of the same area.

    Attributes
    ----------
    micrometres : float or None
        Their median, if every one had a pixel size.
    pixels : float or None
        Their median, if all had one magnification.
    low, high : float
        The smallest and the largest of the classes' medians, over the median of all.
    """

    micrometres: float | None
    pixels: float | None
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class SpermModel:
    """What was learned from labelled heads.

    Attributes
    ----------
    template : Template
        The paper's model of a normal head. For a learned model with too few of those, it is of all its heads.
    threshold : float or None
        Calibrated for that template. None if there were too few non-normal heads.
    look : Look
        The optics that the model knows.
    size : UsualSize
        Of the training heads.
    fit : {"proportional", "paper"}
        How they were fitted to 35 x 19.
    weights : dict of str to str
        The networks that found and described them, by job. Empty if trained as published.
    classifier : Classifier or None
        If there is one, it gives the class in place of the threshold.
    name : str
        Its file's, without the extension.
    examples : tuple of Example
        The training cells, from which it can be fitted again. Scoring never needs them.
    warning : str
        Why its verdicts cannot be trusted, to show beside them. Empty if training found no such reason.
    """

    template: Template
    threshold: float | None
    look: Look
    size: UsualSize
    fit: Fit
    weights: Weights
    classifier: Classifier | None = None
    name: str = "unsaved"
    examples: tuple[Example, ...] = field(default=(), repr=False)
    warning: str = ""

    @property
    def uses_threshold(self) -> bool:
        """Whether a threshold on the deviation decides a head's class. A learned classifier has no use for one."""
        return self.classifier is None

    @property
    def uses_parts(self) -> bool:
        """Whether it learned from the measures of parts too."""
        return self.classifier is not None and PARTS in self.classifier.projections

    @property
    def as_published(self) -> bool:
        """Whether it was trained by the paper's steps alone, with no network."""
        return not self.weights

    @property
    def classes(self) -> tuple[str, ...]:
        """What a scored head can be called."""
        if self.classifier is None:
            return (NORMAL, NON_NORMAL)
        return tuple(name for name in self.classifier.classes if name not in DEBRIS_CLASSES)

    @property
    def has_pictures(self) -> bool:
        """Whether it keeps its training cells, which are cuts of the user's images."""
        return bool(self.examples)

    def without_pictures(self) -> "SpermModel":
        """Make a copy that scores alike and has the same fingerprint, but cannot be fitted again."""
        return replace(self, examples=())

    @cached_property
    def fingerprint(self) -> str:
        """A hash of what it has learned, whatever its name and whether or not it keeps pictures."""
        return fingerprint(*self._learned())

    def save(self, path: str | Path) -> None:
        """Write the model to an .npz file, with any training cells that it keeps."""
        header, arrays = self._learned()
        entries, pictures = examples_to_file(self.examples)
        header |= {"weights": self.weights, "as_published": self.as_published, "examples": entries}
        header["warning"] = self.warning
        write_model(path, KIND, header, arrays | pictures)

    def _learned(self) -> tuple[Header, dict[str, Array]]:
        """Lay out the fitted values. Stored results name their hash, so an older model's must stay as it is."""
        header: Header = {"threshold": self.threshold, "size": asdict(self.size), "fit": self.fit, "classes": None}
        arrays = flattened("template", self.template) | flattened("look", self.look)
        if self.classifier is not None:
            header["classes"] = list(self.classifier.classes)
            header["hog"] = asdict(self.classifier.hog)
            if self.classifier.softness is not None:
                header["softness"] = self.classifier.softness
            if self.classifier.channels:
                header["channels"] = self.classifier.channels
            arrays |= flattened("svm", self.classifier.svm)
            for group, projection in self.classifier.projections.items():
                arrays |= flattened(group, projection)
        return header, arrays


def settings_for(model: SpermModel | None, settings: SpermSettings) -> SpermSettings:
    """Make the settings prepare heads as the model's own were prepared.

    Parameters
    ----------
    model : SpermModel or None
    settings : SpermSettings

    Returns
    -------
    SpermSettings
        With the model's `fit`, and with `as_published` on if the model was trained so.

    Raises
    ------
    ModelError
        If the settings switch off networks or parts that the model needs, or give a threshold to a learned model.
    """
    if model is None:
        return settings
    if settings.as_published and not model.as_published:
        raise ModelError(
            f"The model '{model.name}' was trained with the networks, and as published none runs. "
            "Switch as_published off, or train a model as published."
        )
    if settings.threshold is not None and not model.uses_threshold:
        raise ModelError(
            f"The model '{model.name}' is a learned one, so the threshold {settings.threshold:g} would change no "
            "head's class. Leave the threshold out, or choose a model that was trained with the method deviation."
        )
    if model.as_published and not settings.as_published:
        # The method only says what training builds, so it is no reason to refuse an analysis.
        settings = settings.changed(as_published=True, method="deviation")
    if model.uses_parts and not settings.parts:
        raise ModelError(
            f"The model '{model.name}' learned from tails and acrosomes too, so it needs them. "
            "Switch parts on, or train a model with parts off."
        )
    if settings.fit != model.fit:
        settings = settings.changed(fit=model.fit)
    return settings


def describing_weights(model: SpermModel | None) -> Weights:
    """Name the networks that describe heads for a model: its own, or else the current ones."""
    if model is None or model.as_published:
        return weights_in_use(JOBS)
    return {job: model.weights[job] for job in JOBS}


def parts_weights(model: SpermModel | None) -> Weights:
    """Name the networks that find the parts: those that a model learned from, or else the current ones."""
    if model is None or not model.uses_parts:
        return weights_in_use(PARTS_JOBS)
    return {job: model.weights[job] for job in PARTS_JOBS}


def weights_for(settings: SpermSettings, model: SpermModel | None) -> Weights:
    """Name the networks that an analysis runs.

    Parameters
    ----------
    settings : SpermSettings
    model : SpermModel or None

    Returns
    -------
    dict of str to str
        The current weights for each of `JOBS` and the judge, those for the parts, and the model's own wherever they
        differ, under a key such as ``"sperm-outline-of-model"``. Empty as published.
    """
    if settings_for(model, settings).as_published:
        return {}
    weights = weights_in_use([*JOBS, JUDGE_JOB])
    for job, name in describing_weights(model).items():
        if name != weights[job]:
            weights[f"{job}-of-model"] = name
    return weights | (parts_weights(model) if settings.parts else {})


def load_model(model: SpermModel | str | Path | None) -> SpermModel | None:
    """Read a model.

    Parameters
    ----------
    model : SpermModel, str, Path or None
        A file, or the name of one of the `BUNDLED_MODELS`. A model, or None, is passed through.

    Returns
    -------
    SpermModel or None

    Raises
    ------
    ModelError
        If the file is missing, damaged, of another kind, or from a newer release.
    """
    if model is None or isinstance(model, SpermModel):
        return model
    return read_sperm_model(BUNDLED / f"{model}.npz" if model in BUNDLED_MODELS else Path(model))


def read_sperm_model(path: Path) -> SpermModel:
    """Read a model file, and name the model after it."""
    return read_model(path, KIND, lambda header, arrays: _model_from(header, arrays, path.stem))


def _model_from(header: Header, arrays: dict[str, Array], name: str) -> SpermModel:
    """Check a file's contents, and make them a model."""
    template = restored(Template, "template", arrays)
    if template.mean.shape != (PIXELS,) or template.sd.shape != (PIXELS,) or not np.all(template.sd > 0):
        raise ValueError("its template is not a 35 x 19 head")
    if header["fit"] not in get_args(Fit):
        raise ValueError(f"{header['fit']!r} is no fit")
    if header["as_published"]:
        if header["weights"] or header["classes"] or header["fit"] != "paper":
            raise ValueError("it claims to be as published, but is not")
    elif set(header["weights"]) != {*JOBS, *(PARTS_JOBS if f"{PARTS}.mean" in arrays else ())}:
        raise ValueError("it does not name its networks")
    classifier = None
    warning = str(header.get("warning", ""))
    if header["classes"]:
        classifier = _classifier_from(header, arrays)
        warning = warning or inversion_warning(classifier.svm.slopes)
    return SpermModel(
        template=template,
        threshold=header["threshold"],
        look=restored(Look, "look", arrays),
        size=UsualSize(**header["size"]),
        fit=header["fit"],
        weights=dict(header["weights"]),
        classifier=classifier,
        name=name,
        examples=examples_from_file(header.get("examples", ()), arrays),
        warning=warning,
    )


def _classifier_from(header: Header, arrays: dict[str, Array]) -> Classifier:
    """Check and make the learned classifier of a file."""
    classes = tuple(header["classes"])
    svm = restored(Svm, "svm", arrays)
    if svm.probabilities(svm.vectors[:1]).shape[1] != len(classes):
        raise ValueError("its SVM does not fit its classes")
    groups = [*GROUPS, *(group for group in OPTIONAL_GROUPS if f"{group}.mean" in arrays)]
    projections = {group: restored(Projection, group, arrays) for group in groups}
    softness = header.get("softness")
    if softness is not None and not 0 < softness < 1:
        raise ValueError("its softness is no share of a head's length")
    return Classifier(classes, Hog(**header["hog"]), projections, svm, softness, str(header.get("channels", "")))
