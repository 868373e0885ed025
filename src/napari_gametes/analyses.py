"""The one list of gametes. Everything that serves both is handed an analysis from here."""

from typing import Any

from napari_gametes.core.analysis import Analyses, Analysis
from napari_gametes.core.errors import InputError
from napari_gametes.core.progress import Progress, ignore
from napari_gametes.core.settings import Settings
from napari_gametes.oocyte.analysis import OocyteAnalysis
from napari_gametes.sperm.analysis import SpermAnalysis

ANALYSES: Analyses = {"sperm": SpermAnalysis, "oocyte": OocyteAnalysis}


def analysis_for(settings: Settings, model: Any = None, progress: Progress = ignore) -> Analysis:
    """Make the analysis that some settings belong to, with a model, a model file, a bundled model's name or None."""
    for kind in ANALYSES.values():
        if isinstance(settings, kind.settings_type):
            return kind.create(settings, model, progress)
    raise InputError("The settings must be SpermSettings or OocyteSettings.")
