"""The controls that set up an oocyte analysis."""

from typing import Any

from napari_gametes.oocyte.bodies import polar_body_outlines
from napari_gametes.oocyte.classify.model import load_model
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.stills.analysis import OocyteStills
from napari_gametes.plugin.controls.choosers import ModelChooser
from napari_gametes.plugin.controls.form import Form
from napari_gametes.plugin.setup import Setup
from napari_gametes.study.workflow import Workflow


def oocyte_setup(workflow_type: type[Workflow[Any]] = OocyteStills) -> Setup:
    """Make the controls. The first model entry stands for the bundled classifier of the selected method."""
    form = Form(OocyteSettings)
    models = ModelChooser(load_model, "bundled (from simulated cells)", is_default=lambda model: model.is_bundled)
    note = form.make_method_note(
        default="Networks find the cell and search its whole ring. The cosine threshold only adds candidates, "
        "and HOG and PCA count for little beside the network's score: they rarely change a result.",
        published="The steps of Chen, Sun and Zhao alone, for one dark cell. The cosine threshold chooses the "
        "candidates, and HOG, PCA and the SVM decide. On real cells it is at chance until you train it on them.",
    )
    return Setup(workflow_type, form, models, note, polar_body_outlines)
