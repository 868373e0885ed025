"""The Train tab for sperm heads."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from qtpy.QtWidgets import QSizePolicy, QWidget

from napari_gametes.core.progress import Progress
from napari_gametes.plugin.analysis_widget import AnalysisWidget
from napari_gametes.plugin.controls.export import ModelExport
from napari_gametes.plugin.controls.figures import NOW_CHOSEN, TrainingFigures
from napari_gametes.plugin.controls.layout import ask_folder, button, column, fill_page, row, scrolling, text
from napari_gametes.plugin.controls.plot import Plot, Series, histogram
from napari_gametes.plugin.labelled import LabelledCells
from napari_gametes.plugin.review_panel import ReviewPanel
from napari_gametes.plugin.sperm.pictures import HeadPictures
from napari_gametes.sperm.classify.method import outlook
from napari_gametes.sperm.classify.model import SpermModel
from napari_gametes.sperm.classify.training import Assessment, fit_model, train_sperm_model
from napari_gametes.sperm.paper import error_rates
from napari_gametes.sperm.review import describes_as, gathered_heads
from napari_gametes.study.user_data import new_model_path
from napari_gametes.vision.palette import GREEN, ORANGE, SKY

_MOST_THRESHOLDS = 4  # that the plots span
_CURVE_POINTS = 200
_PLOT_HEIGHT = 84  # pixels


class SpermTrainingPanel(QWidget):
    """Train from the protocol's labelled heads or from crops, and see the model and its errors.

    Attributes
    ----------
    needs : QLabel
        What training would build, or what it still lacks.
    """

    def __init__(self, owner: AnalysisWidget, panel: ReviewPanel) -> None:
        super().__init__()
        self._owner = owner
        self._shown_model: str | None = None
        self.cells = LabelledCells(owner, panel)
        self.needs = text()
        self.review_button = button(
            "Train from the review",
            self.train_from_review,
            "Learns from every head that has been given a class under this protocol, on any day.",
        )
        folder_button = button(
            "Train on a folder…", lambda: ask_folder(self, "Crops, one subfolder a class", self.train_on_folder)
        )
        self._mean = HeadPictures("mean")
        self._spread = HeadPictures("SD")
        self.histograms = Plot("Heads", _PLOT_HEIGHT)
        self.errors = Plot("% false", _PLOT_HEIGHT)
        for picture in (self._mean, self._spread):
            picture.native.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self._template = column(row(self._mean, self.histograms), row(self._spread, self.errors))
        self.figures = TrainingFigures(self._template)
        self.report = self.figures.report
        self.export = ModelExport(owner.model, owner.task.message)
        figures = scrolling(self.figures)
        fill_page(
            self,
            self.cells,
            owner.form.section("training"),
            self.needs,
            row(self.review_button, folder_button),
            figures,
            self.export,
            growing=figures,
        )
        self.cells.counted.connect(self._say_what_is_needed)
        for name in ("method", "as_published"):
            owner.form.fields[name].changed.connect(self._say_what_is_needed)
        owner.model.chosen.connect(self._follow_model)
        self._say_what_is_needed()
        self._take_down()

    def train_from_review(self) -> None:
        """Train on the protocol's labelled heads, with those on show."""
        self._owner.task.check_idle()
        self._take_down()
        # Each head has the pixel size of its own day.
        settings = self._owner.form.settings().replaced(pixel_size=None)
        link = self._owner.panel.link
        can_do_without_pictures = link is not None and describes_as(link.review, settings)
        read = self.cells.reader()

        def work(progress: Progress) -> tuple[SpermModel, Assessment]:
            examples, gathered = read(progress)
            heads = gathered_heads(examples, gathered.left_out if can_do_without_pictures else [], settings, progress)
            progress(0, 0, "Training")
            return fit_model(heads, settings, prefer_own_classes=True)

        self._owner.task.start(work, self._adopt)

    def train_on_folder(self, folder: Path) -> None:
        """Train on crops, in one subfolder a class."""
        self._owner.task.check_idle()
        self._take_down()
        settings = self._owner.form.settings()
        self._owner.task.start(
            lambda progress: train_sperm_model(folder, settings, progress, prefer_own_classes=True), self._adopt
        )

    def _say_what_is_needed(self, *_: object) -> None:
        form = self._owner.form
        self.needs.setText(
            outlook(self.cells.counts, "deviation" if form.value("as_published") else form.value("method"))
        )

    def _follow_model(self) -> None:
        if self._owner.model.fingerprint != self._shown_model:
            self._take_down()

    def _take_down(self) -> None:
        """Leave no figures up that are not the chosen model's."""
        self._shown_model = None
        self.figures.clear()
        self._template.hide()
        for plot in (self.histograms, self.errors):
            plot.draw([], (0, 1))

    def _adopt(self, outcome: tuple[SpermModel, Assessment]) -> None:
        model, assessment = outcome
        path = new_model_path("sperm")
        model = replace(model, name=path.stem)
        model.save(path)
        self._owner.form.unset("threshold")  # one that was dragged for another model means nothing for this one
        self._owner.model.use(model)
        self._shown_model = model.fingerprint
        self.figures.fill(assessment.confusion, f"{NOW_CHOSEN} {assessment.brief()}", assessment.warning)
        if len(assessment.normal):
            self._template.show()
            self._mean.show("mean", model.template.mean)
            self._spread.show("SD", model.template.sd, (0, float(model.template.sd.max())))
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
                Series(thresholds, 100 * rejected, SKY, "rejection"),
                Series(thresholds, 100 * accepted, ORANGE, "acceptance"),
                Series(thresholds, 100 * (rejected + accepted), GREEN, "sum"),
            ]
        self.errors.draw(curves, (0, top), (0, 100))
        self.histograms.set_marker(assessment.threshold)
        self.errors.set_marker(assessment.threshold)
