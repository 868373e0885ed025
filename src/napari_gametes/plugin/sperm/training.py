"""The Train tab for sperm heads."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_gametes.core.errors import ModelError
from napari_gametes.plugin.analysis_widget import AnalysisWidget
from napari_gametes.plugin.controls.layout import ask_file, ask_folder, button, row, text
from napari_gametes.plugin.controls.plot import Plot, Series, histogram
from napari_gametes.plugin.sperm.pictures import HeadPictures
from napari_gametes.review.store import new_model_path
from napari_gametes.sperm.classify.deviation import error_rates
from napari_gametes.sperm.classify.model import SpermModel
from napari_gametes.sperm.classify.training import Assessment, fit_model, train_sperm_model
from napari_gametes.vision.palette import GREEN, ORANGE, SKY


class SpermTrainingPanel(QWidget):
    def __init__(self, owner: AnalysisWidget) -> None:
        super().__init__()
        self._owner = owner
        self.trained: SpermModel | None = None
        self.review_button = button(
            "Train from the review", self.train_from_review, "Learns from the heads that you gave a class."
        )
        from_folder = button(
            "Train on a folder…", lambda: ask_folder(self, "Crops, one subfolder a class", self.train_on_folder)
        )
        self.pictures, self.report = (
            HeadPictures("mean", "SD"),
            text("Give at least 10 heads the class normal, and 5 another."),
        )
        self.histograms, self.errors = Plot("Heads"), Plot("Error %")
        save = button("Save the model…", lambda: ask_file(self, "Save the model", "npz", self.save, saving=True))
        self.setLayout(QVBoxLayout())
        self.layout().setContentsMargins(0, 4, 0, 0)
        for part in (
            owner.form.section("training"),
            row(self.review_button, from_folder),
            self.pictures.native,
            self.histograms,
            self.errors,
            self.report,
            save,
        ):
            self.layout().addWidget(part)
        self.layout().addStretch()

    def train_from_review(self) -> None:
        review = self._owner.review
        labelled, settings = (
            review.labelled(),
            review.pipeline.settings.changed(method=self._owner.form.value("method")),
        )
        self._owner.task.start(lambda progress: fit_model(labelled, settings), self._adopt)

    def train_on_folder(self, folder: Path) -> None:
        settings = self._owner.form.settings()
        self._owner.task.start(lambda progress: train_sperm_model(folder, settings, progress), self._adopt)

    def save(self, path: Path) -> None:
        if not self.trained:
            raise ModelError("Train a model first.")
        self.trained.save(path)
        self._owner.task.message.setText(f"The model is in {path}")

    def _adopt(self, outcome: tuple[SpermModel, Assessment]) -> None:
        path, (model, assessment) = new_model_path("sperm"), outcome
        self.trained = replace(model, name=path.stem)
        self.trained.save(path)
        threshold = self._owner.form.fields["threshold"]
        threshold.value = threshold.min  # a threshold dragged for another model means nothing for this one
        self._owner.model.use(self.trained)
        self._owner.task.message.setText(f"The new model is chosen; analyse again to apply it. A copy is in {path}")
        self.pictures.set(0, model.template.mean)
        self.pictures.set(1, model.template.sd, (0, float(model.template.sd.max())))
        self.report.setText(assessment.brief())
        normal, other = assessment.normal, assessment.other
        top = min(max(normal.max(), other.max(initial=0)), 4 * assessment.threshold) + 1
        self.histograms.draw(
            [histogram(normal, top, SKY, "normal"), histogram(other, top, ORANGE, "non-normal")], (0, top)
        )
        thresholds, curves = np.linspace(0, top, 200), []
        if len(other):
            rejected, accepted = error_rates(normal, other, thresholds)
            curves = [
                (rejected, SKY, "false rejection"),
                (accepted, ORANGE, "false acceptance"),
                (rejected + accepted, GREEN, "sum"),
            ]
        self.errors.draw(
            [Series(thresholds, 100 * share, colour, name) for share, colour, name in curves], (0, top), (0, 100)
        )
        for plot in (self.histograms, self.errors):
            plot.set_marker(assessment.threshold)
