"""The Train tab for sperm heads."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from qtpy.QtWidgets import QSizePolicy

from napari_gametes.core.progress import Progress
from napari_gametes.learning.evaluation import Evaluation, join_sentences
from napari_gametes.plugin.controls.layout import column, fill_page, row, scrolling
from napari_gametes.plugin.controls.plot import Plot, Series, histogram
from napari_gametes.plugin.review.panel import ReviewPanel
from napari_gametes.plugin.sperm.patterns import PatternImages
from napari_gametes.plugin.stills_widget import StillsWidget
from napari_gametes.plugin.training_panel import NEW_MODEL_NOTE, TrainingPanel
from napari_gametes.sperm.classify.method import head_readiness_message
from napari_gametes.sperm.classify.model import SpermModel
from napari_gametes.sperm.classify.training import fit_model, train_sperm_model
from napari_gametes.sperm.paper import error_rates
from napari_gametes.sperm.stills.review import collect_labelled_heads, matches_training_settings
from napari_gametes.study.user_data import new_model_path
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.palette import GREEN, ORANGE, SKY

_MAX_PLOT_RANGE = 4  # times the threshold
_CURVE_POINTS = 200
_PLOT_HEIGHT = 84  # pixels


class SpermTrainingPanel(TrainingPanel):
    """Trains on the protocol's labelled heads or on a folder of crops, and shows the template and its error rates."""

    def __init__(self, owner: StillsWidget, panel: ReviewPanel) -> None:
        mean, sd = PatternImages("mean"), PatternImages("SD")
        histograms, errors = Plot("Heads", _PLOT_HEIGHT), Plot("% false", _PLOT_HEIGHT)
        template = column(row(mean, histograms), row(sd, errors))
        super().__init__(owner, panel, "Choose a folder with one subfolder of crops for each class", template)
        self._mean = mean
        self._sd = sd
        self.histograms = histograms
        self.errors = errors
        self._template = template
        for image in (mean, sd):
            image.native.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.review_button.setToolTip("Learns from every head that has ever been given a class under this protocol.")
        figures = scrolling(self.figures)
        fill_page(
            self,
            self.cells,
            owner.form.section("training"),
            self.needs,
            row(self.review_button, self.folder_button),
            figures,
            self.export,
            growing=figures,
        )
        owner.form.fields["method"].changed.connect(self._update_needs)
        self._clear_results()

    def train_from_review(self) -> None:
        """Train on the protocol's labelled heads, including those of the open review."""
        self._begin_training()
        # Each head keeps the pixel size that it was labelled with.
        settings = self._owner.form.settings().replaced(pixel_size=None)
        sync = self._owner.panel.sync
        can_reuse_heads = sync is not None and matches_training_settings(sync.review, settings)
        read = self.cells.reader()

        def work(progress: Progress) -> tuple[SpermModel, Evaluation]:
            examples, status = read(progress)
            heads = collect_labelled_heads(
                examples, status.without_image if can_reuse_heads else [], settings, progress
            )
            progress(0, 0, "Training")
            return fit_model(heads, settings, prefer_own_classes=True)

        self._owner.task.start(work, self._on_trained)

    def train_on_folder(self, folder: Path) -> None:
        """Train on a folder with one subfolder of crops for each class."""
        self._begin_training()
        settings = self._owner.form.settings()
        self._owner.task.start(
            lambda progress: train_sperm_model(folder, settings, progress, prefer_own_classes=True), self._on_trained
        )

    def _readiness_message(self) -> str:
        form = self._owner.form
        method = "deviation" if form.value("as_published") else form.value("method")
        return head_readiness_message(self.cells.counts, method)

    def _clear_results(self) -> None:
        super()._clear_results()
        self._template.hide()
        for plot in (self.histograms, self.errors):
            plot.draw([], (0, 1))

    def _on_trained(self, result: tuple[SpermModel, Evaluation]) -> None:
        model, evaluation = result
        path = new_model_path("sperm")
        model = replace(model, name=path.stem)
        model.save(path)
        self._owner.form.unset("threshold")  # a threshold that was set for another model does not apply to this one
        self._use_model(model)
        report = join_sentences(NEW_MODEL_NOTE, evaluation.error_rates, evaluation.note)
        self.figures.fill(evaluation.confusion, report, evaluation.warning)
        if len(evaluation.normal):
            self._template.show()
            self._mean.show("mean", model.template.mean)
            self._sd.show("SD", model.template.sd, (0, float(model.template.sd.max())))
            self._plot_deviations(evaluation.normal, evaluation.other, evaluation.threshold)

    def _plot_deviations(self, normal: Floats, other: Floats, threshold: float) -> None:
        top = min(max(normal.max(), other.max(initial=0)), _MAX_PLOT_RANGE * threshold) + 1
        self.histograms.draw(
            [histogram(normal, top, SKY, "normal"), histogram(other, top, ORANGE, "non-normal")], (0, top)
        )
        curves = []
        if len(other):
            thresholds = np.linspace(0, top, _CURVE_POINTS)
            rejected, accepted = error_rates(normal, other, thresholds)
            curves = [
                Series(thresholds, 100 * rejected, SKY, "rejection"),
                Series(thresholds, 100 * accepted, ORANGE, "acceptance"),
                Series(thresholds, 100 * (rejected + accepted), GREEN, "sum"),
            ]
        self.errors.draw(curves, (0, top), (0, 100))
        self.histograms.set_marker(threshold)
        self.errors.set_marker(threshold)
