"""The controls that set up an oocyte analysis."""

from typing import Any

from napari_gametes.oocyte.bodies import polar_body_outlines
from napari_gametes.oocyte.classify.model import PolarBodyModel, load_model
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.stills.analysis import OocyteStills
from napari_gametes.plugin.controls.choosers import ModelChooser
from napari_gametes.plugin.controls.form import Form
from napari_gametes.plugin.setup import Setup
from napari_gametes.study.workflow import Workflow


def oocyte_setup(workflow_type: type[Workflow[Any]] = OocyteStills) -> Setup:
    """Make the controls. Each method keeps its own model, and the first entry stands for its bundled classifier."""
    form = Form(OocyteSettings)
    models = ModelChooser(load_model, "bundled (from simulated cells)", is_default=lambda model: model.is_bundled)
    note = form.make_method_note(
        default="Networks find the cell and search all round it. The cosine rule adds candidates.",
        published="The steps of Chen, Sun and Zhao alone, with no network.",
    )
    last_used: dict[bool, PolarBodyModel | None] = {}  # by whether the method is the published one

    def on_model_chosen() -> None:
        model = models.value
        last_used[form.value("as_published") if model is None else model.as_published] = model
        if model is not None and model.use_network:
            form.fields["as_published"].value = False

    def select_fitting_model() -> None:
        models.use(last_used.get(form.value("as_published")))

    models.chosen.connect(on_model_chosen)
    return Setup(
        workflow_type, form, models, note, on_method_switched=select_fitting_model, exported_parts=polar_body_outlines
    )
