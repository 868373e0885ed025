"""Plugins > Gametes > Sperm heads."""

import napari

from napari_gametes.plugin.controls.layout import scrolling
from napari_gametes.plugin.review.steps import StepsPanel
from napari_gametes.plugin.sperm.colour import ColourPanel
from napari_gametes.plugin.sperm.review import SpermReviewPanel
from napari_gametes.plugin.sperm.setup import sperm_setup
from napari_gametes.plugin.sperm.teaching import TeachingPanel
from napari_gametes.plugin.sperm.training import SpermTrainingPanel
from napari_gametes.plugin.stills_widget import StillsWidget
from napari_gametes.sperm.steps import SpermSteps


class SpermWidget(StillsWidget):
    """Analyse, review, see the paper's steps, train, teach and gate."""

    live_settings = ("pixel_size", "threshold")

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        setup = sperm_setup()
        super().__init__(napari_viewer, setup)
        assert setup.finders is not None
        self.finder = setup.finders
        panel = SpermReviewPanel(self)
        self.training = SpermTrainingPanel(self, panel)
        fields = [self.form.mirrors(["threshold", "min_area"]), self.form.mirrors(["head_length", "polarity"])]
        note = self.form.make_method_note(
            default="Networks found and outlined the heads, in place of the first three figures.",
            published="The threshold applies at once. Press Analyse to apply the others to the results.",
        )
        self.steps = StepsPanel(self, panel, SpermSteps, fields, note)
        self.lay_out(panel, self.steps, self.training)
        self.teaching = TeachingPanel(self, self.finder)
        finder_tab = self.tabs.addTab(scrolling(self.teaching), "Finder")
        panel.teaching_requested.connect(lambda: self.tabs.setCurrentIndex(finder_tab))
        self.colour = ColourPanel(panel, self.form)
        self.tabs.addTab(scrolling(self.colour), "Colour")
        panel.threshold_set.connect(self.form.fields["threshold"].native.setValue)

    def apply_setting(self, name: str) -> None:
        """Apply the form's threshold to the current results, unless they were made with another model."""
        model = self.panel.sync.review.analysis.model if self.panel.sync else None
        if self.model.fingerprint == (model.fingerprint if model else None):
            super().apply_setting(name)
