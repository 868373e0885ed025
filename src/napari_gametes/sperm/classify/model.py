"""A trained sperm model, and its file."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from napari_gametes.io.archive import Header
from napari_gametes.learning.hog import Hog
from napari_gametes.learning.model_file import fingerprint, flattened, read_model, restored, write_model
from napari_gametes.learning.svm import Projection, Svm
from napari_gametes.learning.weights import BUNDLED, weights_in_use
from napari_gametes.sperm.classify.deviation import Template
from napari_gametes.sperm.classify.features import GROUPS
from napari_gametes.sperm.classify.learned import Classifier
from napari_gametes.sperm.classify.look import Look
from napari_gametes.sperm.normalize import PIXELS
from napari_gametes.sperm.settings import Fit, SpermSettings
from napari_gametes.vision.arrays import Array

JOBS = ("sperm-detector", "sperm-outline")
KIND = "sperm model"
BUNDLED_MODELS = ("human-stained",)
NORMAL, NON_NORMAL = "normal", "non-normal"
TYPICAL, ATYPICAL = "typical", "atypical"
DEBRIS_CLASSES = ("debris", "non_sperm")


@dataclass(frozen=True)
class UsualSize:
    """The median size of the training heads, where known, and the range of their classes' medians relative to it."""

    micrometres: float | None
    pixels: float | None
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class SpermModel:
    """The paper's template and its calibrated threshold. With a `classifier`, that gives the class."""

    template: Template
    threshold: float | None
    look: Look
    size: UsualSize
    fit: Fit
    classifier: Classifier | None = None
    name: str = "unsaved"

    @property
    def classes(self) -> tuple[str, ...]:
        """What a scored head can be called."""
        return (
            tuple(name for name in self.classifier.classes if name not in DEBRIS_CLASSES)
            if self.classifier
            else (NORMAL, NON_NORMAL)
        )

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(*self._contents())

    def save(self, path: str | Path) -> None:
        header, arrays = self._contents()
        write_model(path, KIND, header | {"weights": weights_in_use(JOBS), "as_published": False}, arrays)

    def _contents(self) -> tuple[Header, dict[str, Array]]:
        header: Header = {"threshold": self.threshold, "size": asdict(self.size), "fit": self.fit, "classes": None}
        arrays = flattened("template", self.template) | flattened("look", self.look)
        if self.classifier:
            header |= {"classes": list(self.classifier.classes), "hog": asdict(self.classifier.hog)}
            for name, part in {"svm": self.classifier.svm, **self.classifier.projections}.items():
                arrays |= flattened(name, part)
        return header, arrays


def settings_for(model: SpermModel | None, settings: SpermSettings) -> SpermSettings:
    """Heads must be normalised as the model's were."""
    return settings.changed(fit=model.fit) if model and model.fit != settings.fit else settings


def load_model(model: SpermModel | str | Path | None) -> SpermModel | None:
    """A model from its file, or a bundled one by name."""
    if model is None or isinstance(model, SpermModel):
        return model
    path = BUNDLED / f"{model}.npz" if model in BUNDLED_MODELS else Path(model)

    def build(header: Header, arrays: dict[str, Array]) -> SpermModel:
        template, classifier = restored(Template, "template", arrays), None
        if template.mean.shape != (PIXELS,) or template.sd.shape != (PIXELS,) or not np.all(template.sd > 0):
            raise ValueError("its template is not a 35 x 19 head")
        if header["classes"]:
            projections = {name: restored(Projection, name, arrays) for name in GROUPS}
            classifier = Classifier(
                tuple(header["classes"]), Hog(**header["hog"]), projections, restored(Svm, "svm", arrays)
            )
            if classifier.svm.probabilities(classifier.svm.vectors[:1]).shape[1] != len(classifier.classes):
                raise ValueError("its SVM does not fit its classes")
        return SpermModel(
            template,
            header["threshold"],
            restored(Look, "look", arrays),
            UsualSize(**header["size"]),
            header["fit"],
            classifier,
            path.stem,
        )

    return read_model(path, KIND, build)
