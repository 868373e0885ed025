"""Plugins > Gametes > Oocyte."""

import napari

from napari_gametes.oocyte.steps import OocyteSteps
from napari_gametes.oocyte.stills.layers import CANDIDATES
from napari_gametes.plugin.oocyte.review import OocyteReviewPanel
from napari_gametes.plugin.oocyte.setup import oocyte_setup
from napari_gametes.plugin.oocyte.training import LIBRARY_SETTINGS, OocyteTrainingPanel
from napari_gametes.plugin.review.steps import StepsPanel
from napari_gametes.plugin.stills_widget import StillsWidget

_COSINE_RULE = ("cosine_threshold", "neighbour_interval")
_FIELDS_IN_A_COLUMN = 4


class OocyteWidget(StillsWidget):
    """Analyse, review, see the paper's steps, and train."""

    seldom_changed = ("search", "neighbour_interval")

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer, oocyte_setup())
        panel = OocyteReviewPanel(self)
        self.training = OocyteTrainingPanel(self, panel)
        hog_and_pca = [name for name in self.form.names_in("training") if name not in LIBRARY_SETTINGS]
        fields = [
            self.form.mirrors(["cosine_threshold", "neighbour_interval", "min_score", "diameter"]),
            self.form.section(also=hog_and_pca[:_FIELDS_IN_A_COLUMN]),
            self.form.section(also=hog_and_pca[_FIELDS_IN_A_COLUMN:]),
        ]
        note = self.form.make_method_note(
            default="Networks add the contour, candidates and a score. HOG and PCA apply at the next training.",
            published="Without a trained model, the paper's classifier is fitted with these. A model keeps its own.",
        )
        self.steps = StepsPanel(self, panel, OocyteSteps, fields, note, own_layer=CANDIDATES)
        self.lay_out(panel, self.steps, self.training)
        for name in _COSINE_RULE:
            self.form.fields[name].changed.connect(self._preview_cosine_rule)

    def _preview_cosine_rule(self) -> None:
        """Preview which parts of the outline would be candidates. The next analysis searches with these values."""
        if self.panel.sync:
            values = {name: self.form.value(name) for name in _COSINE_RULE}
            self.panel.review.notify(self.panel.review.results.preview(**values))
