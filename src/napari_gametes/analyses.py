"""The registry of workflows and analyses, which is passed to the code that serves all of them."""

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
