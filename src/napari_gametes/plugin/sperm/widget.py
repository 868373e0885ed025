"""Plugins > Gametes > Sperm heads."""

import napari

from napari_gametes.plugin.analysis_widget import AnalysisWidget
from napari_gametes.plugin.controls.choosers import ModelChooser
from napari_gametes.plugin.sperm.review import SpermReviewPanel
from napari_gametes.plugin.sperm.training import SpermTrainingPanel
from napari_gametes.sperm.classify.model import BUNDLED_MODELS, load_model
from napari_gametes.sperm.classify.scoring import threshold_in_force
from napari_gametes.sperm.settings import SpermSettings


def sperm_models() -> ModelChooser:
    chooser = ModelChooser(
        load_model, {"none: compare within the sample": None} | {name: name for name in BUNDLED_MODELS}
    )
    chooser.setToolTip("Heads are called normal only by a model trained on images like yours.")
    return chooser


class SpermWidget(AnalysisWidget):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer, SpermSettings, sperm_models())
        self.model.chosen.connect(self._show_threshold)
        self._show_threshold()
        panel, self.training = SpermReviewPanel(self), SpermTrainingPanel(self)
        panel.threshold_set.connect(self._take_threshold)
        self.assemble(panel, self.training)
        self.form.fields["threshold"].native.editingFinished.connect(self._give_threshold)

    def _show_threshold(self) -> None:
        self.form.set_fallback("threshold", threshold_in_force(SpermSettings(), self.model.value))

    def _take_threshold(self, value: float) -> None:
        self.form.fields["threshold"].value = value

    def _give_threshold(self) -> None:
        if self.panel.review and self.panel.review.pipeline.model is self.model.value:
            self.panel.review.set_threshold(self.form.value("threshold"), settled=True)
