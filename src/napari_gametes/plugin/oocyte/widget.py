"""Plugins > Gametes > Oocyte."""

import napari

from napari_gametes.oocyte.classify.model import load_model
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.plugin.analysis_widget import AnalysisWidget
from napari_gametes.plugin.controls.choosers import ModelChooser
from napari_gametes.plugin.oocyte.review import OocyteReviewPanel
from napari_gametes.plugin.oocyte.training import OocyteTrainingPanel


def oocyte_models() -> ModelChooser:
    return ModelChooser(load_model, {"bundled (from simulated cells)": None})


class OocyteWidget(AnalysisWidget):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer, OocyteSettings, oocyte_models())
        panel, self.training = OocyteReviewPanel(self), OocyteTrainingPanel(self)
        cosine = self.form.fields["cosine_threshold"]
        panel.cosine.dragged.connect(cosine.native.setValue)
        cosine.changed.connect(lambda value: panel.review and panel.review.set_cosine_threshold(value))
        panel.changed.connect(self.training.schedule)
        self.assemble(panel, self.training)
