"""The polar body classifier: weighted HOG, PCA and an SVM, with the ring network's score as one more input."""

from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from napari_gametes.io.archive import Header
from napari_gametes.learning.hog import Hog
from napari_gametes.learning.model_file import fingerprint, flattened, read_model, restored, write_model
from napari_gametes.learning.svm import Projection, Svm
from napari_gametes.learning.weights import BUNDLED, weights_in_use
from napari_gametes.oocyte.segment.ring import PATCH
from napari_gametes.oocyte.segment.ring_maps import patch_logits
from napari_gametes.vision.arrays import Array

JOBS = ("oocyte-locator", "oocyte-membrane", "oocyte-ring")
KIND = "polar body model"
DEFAULT = "polar-body"


@dataclass(frozen=True, eq=False)
class PolarBodyModel:
    """`held_out` scores the user's training patches by cross-validation; `sources` are the cells that they came
    from.
    """

    hog: Hog
    projection: Projection
    svm: Svm
    use_network: bool
    held_out: dict[str, float] = field(default_factory=dict)
    sources: list[str] = field(default_factory=list)
    uses_base_library: bool = True
    name: str = "unsaved"

    def scores(self, patches: Array) -> Array:
        """The probability that each patch has a polar body in its middle."""
        if not len(patches):
            return np.zeros(0)
        logits = patch_logits(patches) if self.use_network else None
        return self.svm.probabilities(combined(self.projection(self.hog(patches)), logits))[:, 1]

    @property
    def pca_dimension(self) -> int:
        return len(self.projection.axes)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(*self._contents())

    def save(self, path: str | Path) -> None:
        header, arrays = self._contents()
        write_model(path, KIND, header | {"weights": weights_in_use(JOBS), "as_published": False}, arrays)

    def _contents(self) -> tuple[Header, dict[str, Array]]:
        header = {name: getattr(self, name) for name in ("use_network", "held_out", "sources", "uses_base_library")}
        return header | {"hog": asdict(self.hog)}, flattened("pca", self.projection) | flattened("svm", self.svm)


def combined(projected: Array, logits: Array | None) -> Array:
    """The SVM's input. The network's score is bounded, since an RBF machine knows nothing beyond what it has seen."""
    return projected if logits is None else np.column_stack([projected, 3 * np.tanh(logits / 6)])


def load_model(model: "PolarBodyModel | str | Path | None" = None) -> PolarBodyModel:
    """A model from its file; without one, the bundled model."""
    if isinstance(model, PolarBodyModel):
        return model
    return _bundled() if model is None or model == DEFAULT else _read(Path(model))


@cache
def _bundled() -> PolarBodyModel:
    return _read(BUNDLED / f"{DEFAULT}.npz")


def _read(path: Path) -> PolarBodyModel:
    def build(header: Header, arrays: dict[str, Array]) -> PolarBodyModel:
        hog = Hog(**header["hog"])
        hog.check()
        model = PolarBodyModel(
            hog,
            restored(Projection, "pca", arrays),
            restored(Svm, "svm", arrays),
            header["use_network"],
            header["held_out"],
            header["sources"],
            header["uses_base_library"],
            path.stem,
        )
        model.scores(np.zeros((1, PATCH, PATCH), np.uint8))  # arrays that do not fit together fail here, not mid-run
        return model

    return read_model(path, KIND, build)
