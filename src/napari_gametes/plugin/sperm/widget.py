"""Plugins > Gametes > Sperm heads."""

import napari

from napari_gametes.core.analysis import Model
from napari_gametes.plugin.analysis_widget import AnalysisWidget
from napari_gametes.plugin.sperm.review import SpermReviewPanel
from napari_gametes.plugin.sperm.setup import sperm_setup
from napari_gametes.plugin.sperm.training import SpermTrainingPanel


class SpermWidget(AnalysisWidget):
    """Analyse, review and train. The threshold in the form and the one in the review follow each other."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer, sperm_setup())
        panel = SpermReviewPanel(self)
        self.training = SpermTrainingPanel(self)
        self.assemble(panel, self.training)
        threshold = self.form.fields["threshold"].native
        panel.threshold_set.connect(threshold.setValue)
        threshold.editingFinished.connect(self._give_threshold)

    def _give_threshold(self) -> None:
        """Apply the form's threshold to the review, unless it is meant for another model."""
        link = self.panel.link
        if link and _fingerprint(link.review.analysis.model) == _fingerprint(self.model.value):
            link.review.change_settings(threshold=self.form.value("threshold"))


def _fingerprint(model: Model | None) -> str | None:
    return model.fingerprint if model else None
