"""The one list of workflows and gametes. Code that serves them all is handed what it needs from here."""

from napari_gametes.core.analysis import Analyses
from napari_gametes.oocyte.stills.analysis import OocyteStills
from napari_gametes.oocyte.tracking.workflow import OocyteTracking
from napari_gametes.sperm.stills.analysis import SpermStills
from napari_gametes.sperm.tracking.workflow import MotilityWorkflow
from napari_gametes.study.workflow import Workflows

WORKFLOWS: Workflows = {
    ("sperm", "analyze"): SpermStills,
    ("sperm", "track"): MotilityWorkflow,
    ("oocyte", "analyze"): OocyteStills,
    ("oocyte", "track"): OocyteTracking,
}

ANALYSES: Analyses = {gamete: workflow.analysis_type for (gamete, _), workflow in WORKFLOWS.items()}
