"""The one list of workflows and gametes. Code that serves them all is handed what it needs from here."""

from napari_gametes.core.analysis import Analyses
from napari_gametes.oocyte.analysis import OocyteStills
from napari_gametes.oocyte.track.workflow import OocyteTracking
from napari_gametes.sperm.analysis import SpermStills
from napari_gametes.sperm.motility.workflow import MotilityWorkflow
from napari_gametes.study.workflow import Workflows

WORKFLOWS: Workflows = {
    ("sperm", "analyze"): SpermStills,
    ("sperm", "track"): MotilityWorkflow,
    ("oocyte", "analyze"): OocyteStills,
    ("oocyte", "track"): OocyteTracking,
}

ANALYSES: Analyses = {gamete: workflow.analysis_type for (gamete, _), workflow in WORKFLOWS.items()}
