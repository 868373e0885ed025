"""Plugins > Gametes > Oocyte."""

import napari

from napari_gametes.plugin.oocyte.review import OocyteReviewPanel
from napari_gametes.plugin.oocyte.setup import oocyte_setup
from napari_gametes.plugin.oocyte.training import OocyteTrainingPanel
from napari_gametes.plugin.stills_widget import StillsWidget


class OocyteWidget(StillsWidget):
    """Analyse, review and train. The cosine threshold in the form and the one in the review are kept in sync."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer, oocyte_setup())
        panel = OocyteReviewPanel(self)
        self.training = OocyteTrainingPanel(self, panel)
        self.lay_out(panel, self.training)
        threshold = self.form.fields["cosine_threshold"]
        panel.cosine.dragged.connect(threshold.native.setValue)
        threshold.changed.connect(self._preview_threshold)

    def _preview_threshold(self, value: float) -> None:
        """Preview which parts of the outline would be candidates. The next analysis searches with this threshold."""
        if self.panel.sync:
            self.panel.review.notify(self.panel.review.results.preview(cosine_threshold=value))
