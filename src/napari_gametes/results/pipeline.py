"""One face for both analyses, for the code that runs either over many files."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

from napari_gametes.core.errors import InputError
from napari_gametes.core.settings import Settings
from napari_gametes.oocyte.classify import model as oocyte_model
from napari_gametes.oocyte.classify.training import model_for
from napari_gametes.oocyte.extract import drawn_oocytes, extract_oocytes
from napari_gametes.oocyte.oocytes import Oocytes
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.sperm.classify import model as sperm_model
from napari_gametes.sperm.extract import drawn_heads, extract_heads
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.pyramid import Pyramid


@dataclass(frozen=True)
class SpermPipeline:
    settings: SpermSettings
    model: sperm_model.SpermModel | None
    cells: ClassVar = Heads

    def extract(self, grey: Array, mask: Array | None = None) -> Heads:
        return extract_heads(grey, self.settings, mask, self.model)

    def measure(self, grey: Array, outlines: Array) -> Heads:
        return drawn_heads(Pyramid(grey), outlines, self.settings, self.model)


@dataclass(frozen=True)
class OocytePipeline:
    settings: OocyteSettings
    model: oocyte_model.PolarBodyModel
    cells: ClassVar = Oocytes

    def extract(self, grey: Array, mask: Array | None = None) -> Oocytes:
        return extract_oocytes(grey, self.settings, self.model, mask)

    def measure(self, grey: Array, outlines: Array) -> Oocytes:
        return drawn_oocytes(Pyramid(grey), outlines, self.settings, self.model)


Pipeline = SpermPipeline | OocytePipeline
SETTINGS: dict[str, type[Settings]] = {"sperm": SpermSettings, "oocyte": OocyteSettings}


def pipeline_for(settings: Settings, model: Any = None) -> Pipeline:
    """The analysis that the settings belong to. `model` is a model, a file, a bundled name or None."""
    if isinstance(settings, SpermSettings):
        loaded = sperm_model.load_model(model)
        return SpermPipeline(sperm_model.settings_for(loaded, settings), loaded)
    if isinstance(settings, OocyteSettings):
        return OocytePipeline(settings, model_for(settings, model))
    raise InputError("The settings must be SpermSettings or OocyteSettings.")


def stored_pipeline(gamete: str, values: dict[str, Any], model_file: Path, model_name: str | None) -> Pipeline:
    pipeline: Any = pipeline_for(SETTINGS[gamete](**values), model_file if model_name else None)
    return replace(pipeline, model=replace(pipeline.model, name=model_name)) if model_name else pipeline
