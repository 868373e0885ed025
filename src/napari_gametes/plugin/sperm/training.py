"""The Train tab for sperm heads."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from qtpy.QtWidgets import QWidget

from napari_gametes.plugin.analysis_widget import AnalysisWidget
from napari_gametes.plugin.controls.export import ModelExport
from napari_gametes.plugin.controls.layout import STRETCH, ask_folder, button, fill_page, row, text
from napari_gametes.plugin.controls.plot import Plot, Series, histogram
from napari_gametes.plugin.sperm.pictures import HeadPictures
from napari_gametes.sperm.classify.model import SpermModel
from napari_gametes.sperm.classify.training import Assessment, fit_model, train_sperm_model
from napari_gametes.sperm.paper import error_rates
from napari_gametes.sperm.review import labelled_heads
from napari_gametes.study.user_data import new_model_path
from napari_gametes.vision.palette import GREEN, ORANGE, SKY

_MOST_THRESHOLDS = 4  # that the plots span
_CURVE_POINTS = 200


class SpermTrainingPanel(QWidget):
    """Train from the review or from crops, and see the model and its errors."""

    def __init__(self, owner: AnalysisWidget) -> None:
        super().__init__()
        self._owner = owner
        self.review_button = button(
            "Train from the review", self.train_from_review, "Learns from the heads that you gave a class."
        )
        folder_button = button(
            "Train on a folder…", lambda: ask_folder(self, "Crops, one subfolder a class", self.train_on_folder)
        )
        self.pictures = HeadPictures("mean", "SD")
        self.histograms = Plot("Heads")
        self.errors = Plot("Error %")
        self.report = text("Give at least 10 heads the class normal, and 5 another.")
        self.export = ModelExport(owner.model, owner.task.message)
        fill_page(
            self,
            owner.form.section("training"),
            row(self.review_button, folder_button),
            self.pictures,
            self.histograms,
            self.errors,
            self.report,
            self.export,
            STRETCH,
        )

    def train_from_review(self) -> None:
        """Train on the heads that a person gave a class, as they were normalised."""
        review = self._owner.review
        stack = review.stack  # as it is now, although the review may go on
        settings = review.analysis.settings.changed(method=self._owner.form.value("method"))
        self._owner.task.start(
            lambda progress: fit_model(labelled_heads(stack, review.images, review.origin), settings), self._adopt
        )

    def train_on_folder(self, folder: Path) -> None:
        """Train on crops, in one subfolder a class."""
        settings = self._owner.form.settings()
        self._owner.task.start(lambda progress: train_sperm_model(folder, settings, progress), self._adopt)

    def _adopt(self, outcome: tuple[SpermModel, Assessment]) -> None:
        model, assessment = outcome
        path = new_model_path("sperm")
        model = replace(model, name=path.stem)
        model.save(path)
        self._owner.model.use(model)
        self._owner.form.unset("threshold")  # one that was dragged for another model means nothing for this one
        self._owner.task.message.setText(f"The new model is chosen; analyse again to apply it. A copy is in {path}")
        self.pictures.show("mean", model.template.mean)
        self.pictures.show("SD", model.template.sd, (0, float(model.template.sd.max())))
        self.report.setText(assessment.brief())
        self._plot(assessment)

    def _plot(self, assessment: Assessment) -> None:
        normal = assessment.normal
        other = assessment.other
        highest = max(normal.max(), other.max(initial=0))
        top = min(highest, _MOST_THRESHOLDS * assessment.threshold) + 1
        self.histograms.draw(
            [histogram(normal, top, SKY, "normal"), histogram(other, top, ORANGE, "non-normal")], (0, top)
        )
        curves = []
        if len(other):
            thresholds = np.linspace(0, top, _CURVE_POINTS)
            rejected, accepted = error_rates(normal, other, thresholds)
            curves = [
                Series(thresholds, 100 * rejected, SKY, "false rejection"),
                Series(thresholds, 100 * accepted, ORANGE, "false acceptance"),
                Series(thresholds, 100 * (rejected + accepted), GREEN, "sum"),
            ]
        self.errors.draw(curves, (0, top), (0, 100))
        self.histograms.set_marker(assessment.threshold)
        self.errors.set_marker(assessment.threshold)
