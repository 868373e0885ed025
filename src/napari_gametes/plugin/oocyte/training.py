"""The Train tab for oocytes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from magicgui.widgets import FileEdit
from napari.layers import Points
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QCheckBox

from napari_gametes.core.errors import InputError
from napari_gametes.core.progress import Progress
from napari_gametes.io.atomic import delete
from napari_gametes.learning.evaluation import Evaluation
from napari_gametes.learning.training_set import readiness_message
from napari_gametes.oocyte.classify.combined import TrainingResult, train_from_path, train_from_review, train_polar_body
from napari_gametes.oocyte.classify.image_training import (
    MarkedCells,
    check_image_count,
    find_marked_cells,
    train_on_cells,
)
from napari_gametes.oocyte.classify.library import Library, default_library_path, has_class_folders
from napari_gametes.oocyte.classify.stages import NOT_IN_THE_PAPER
from napari_gametes.oocyte.stills.review import LibraryUpdater, reviewed_cells_reader
from napari_gametes.plugin.controls.choosers import layer_chooser
from napari_gametes.plugin.controls.dock import Finalizer
from napari_gametes.plugin.controls.errors import show_errors
from napari_gametes.plugin.controls.layout import button, fill_page, labelled, row, scrolling, text
from napari_gametes.plugin.layers.masks import points_from_layer
from napari_gametes.plugin.oocyte.library import LibraryBrowser
from napari_gametes.plugin.review.panel import ReviewPanel
from napari_gametes.plugin.stills_widget import StillsWidget
from napari_gametes.plugin.training_panel import NEW_MODEL_NOTE, TrainingPanel
from napari_gametes.study.user_data import new_model_path

LIBRARY_SETTINGS = ("use_network", "use_base_library")
"""The training settings that are on this tab. Those of HOG and PCA are with the steps."""

_RETRAIN_DELAY_MS = 3000  # after the last correction


class OocyteTrainingPanel(TrainingPanel):
    """Trains both classifiers: of whole cells on the protocol's labelled cells, and of polar bodies on marked ones."""

    def __init__(self, owner: StillsWidget, panel: ReviewPanel) -> None:
        super().__init__(owner, panel, "Choose class folders or a sample library")
        self._panel = panel
        self._has_trained = False
        self._stage_evaluation: Evaluation | None = None
        self._interim_model: Path | None = None
        self._timer = QTimer(self, singleShot=True, interval=_RETRAIN_DELAY_MS)
        self._timer.timeout.connect(self._retrain_if_changed)

        own_library = default_library_path(owner.protocol.cells_folder)
        updater = LibraryUpdater(own_library, own_library)
        self._updater = updater
        self.library = FileEdit(mode="d", value=own_library, tooltip="Positive and negative polar body patches.")
        self.review_button.setToolTip(
            "Learns classes from every cell that has been given one under this protocol, "
            "and the polar body from the boxes that you confirmed and rejected."
        )
        self.folder_button.setToolTip("One subfolder of whole cells for each class, or a sample library of patches.")
        self.keep_training = QCheckBox("Keep training", checked=True)
        self.keep_training.setToolTip(
            "After the first training, new boxes join the library and retrain the classifier."
        )
        self.automatic = QCheckBox("Add unreviewed")
        self.automatic.setToolTip(
            "Confident detections join the library: the paper's automatic growth. "
            "A classifier that learns from itself can drift."
        )
        remove_button = button("Remove them", self.remove_automatic, "Removes the unreviewed patches from the library.")
        self.marks = layer_chooser(
            owner,
            Points,
            "the reviewed cells",
            "Where the polar bodies are marked. With a Points layer, every image of the chosen stack is used, "
            "and a cell without a point is taken to show no polar body.",
        )
        self.images_button = button(
            "Train",
            self.train_on_whole_images,
            "Learns the polar body from whole cells, sets its threshold, and tests it on held-out images.",
        )
        self.verdicts = text()
        self.browse_button = button("Browse…", self.browse_library, "See the patches, and withdraw wrong ones.")
        figures = scrolling(self.figures)
        fill_page(
            self,
            self.cells,
            self.verdicts,
            self.needs,
            row(self.review_button, self.folder_button),
            labelled({"Whole images": row(self.marks, self.images_button)}),
            figures,
            labelled({"Library": row(self.library, self.browse_button)}),
            row(self.keep_training, self.automatic, remove_button),
            row(*(owner.form.section(also=[name]) for name in LIBRARY_SETTINGS)),
            self.export,
            growing=figures,
        )

        owner.protocol_changed.connect(self._on_protocol_changed)
        panel.changed.connect(self._schedule_retraining)
        panel.changed.connect(self._count_verdicts)
        panel.review_switched.connect(self._count_verdicts)
        self._count_verdicts()
        panel.review_switched.connect(self._on_review_switched)
        self.library.changed.connect(self._on_library_changed)
        self.automatic.toggled.connect(self._on_library_changed)
        owner.on_close.append(self._timer.stop)
        Finalizer(self, lambda: _save_pending(updater))

    def train_from_review(self) -> None:
        """Store the open review's labels and boxes, and train each classifier that has enough of them."""
        self._begin_training()
        self._update_library()
        library = Path(self.library.value)
        settings = self._owner.form.settings()
        current = self._owner.model.value
        read = self.cells.reader()

        def work(progress: Progress) -> TrainingResult:
            examples, _ = read(progress)
            return train_from_review(examples, library, settings, current, progress)

        self._owner.task.start(work, self._on_trained)

    def train_on_folder(self, folder: Path) -> None:
        """Train on class folders of whole cells. Any other folder becomes the library, and trains the polar body."""
        self._begin_training()
        if not has_class_folders(folder):
            self.library.value = folder
            self._train_polar_body()
            return
        settings = self._owner.form.settings()
        current = self._owner.model.value
        self._owner.task.start(lambda progress: train_from_path(folder, settings, current, progress), self._on_trained)

    def train_on_whole_images(self) -> None:
        """Train the polar body classifier on the cells of the open review, or on the images that a layer marks."""
        self._begin_training()
        settings = self._owner.form.settings()
        current = self._owner.model.value
        read = self._reviewed_cells_reader() if self.marks.value is None else self._marked_cells_reader()

        def work(progress: Progress) -> TrainingResult:
            model, evaluation = train_on_cells(read(progress), settings, progress)
            name = model.name if model.is_bundled else new_model_path("oocyte").stem
            return TrainingResult(replace(model, name=name, stages=current and current.stages), str(evaluation))

        def finish(result: TrainingResult) -> None:
            self._on_trained(result)
            self._has_trained = False  # the library's few patches must not replace this model unasked

        self._owner.task.start(work, finish)

    def _reviewed_cells_reader(self) -> Callable[[Progress], MarkedCells]:
        if self._panel.sync is None:
            raise InputError("Analyse some images and review their cells, or choose a Points layer that marks them.")
        self._panel.sync.collect_edits()
        return reviewed_cells_reader(self._panel.sync.review)

    def _marked_cells_reader(self) -> Callable[[Progress], MarkedCells]:
        request = self._owner.make_request()
        check_image_count(len(request.images.planes))
        points = points_from_layer(self._owner.viewer, self.marks.value, request.image, request.axes)
        planes = ((plane, request.images.picture(plane).grey(), marks) for plane, marks in points.items())
        return partial(find_marked_cells, request.images, planes, request.settings)

    def remove_automatic(self) -> None:
        """Remove every patch that the user has not reviewed, and retrain without them."""
        self.automatic.setChecked(False)
        library = Library(self.library.value)
        removed = library.remove_automatic()
        self._owner.task.message.setText(f"Unreviewed patches removed: {removed}.")
        if removed and library.patches():
            self._train_polar_body()

    def browse_library(self) -> LibraryBrowser:
        """Open a window with the library's patches, including those of the open review."""
        self._updater.save_pending()
        browser = LibraryBrowser(self, Path(self.library.value))
        browser.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        browser.withdrawn.connect(lambda: self._owner.task.message.setText("Train again, to do without that patch."))
        browser.show()
        return browser

    def _count_verdicts(self) -> None:
        verdicts = self._panel.review.results.stack.rows["reviewed_polar_body"].tolist() if self._panel.sync else []
        seen, unseen = verdicts.count(True), verdicts.count(False)
        self.verdicts.setText(f"Polar body verdicts in this review: {seen + unseen} ({seen} seen, {unseen} none seen).")

    def _readiness_message(self) -> str:
        is_published = self._owner.form.value("as_published")
        message = NOT_IN_THE_PAPER if is_published else readiness_message(self.cells.counts)
        if not self.cells.counts or is_published:
            message += " The polar body is learned from the boxes that you confirm and reject."
        return message

    def _on_protocol_changed(self) -> None:
        own_library = default_library_path(self._owner.protocol.cells_folder)
        if own_library != self._updater.own_library:
            _save_pending(self._updater)
            self._timer.stop()
            self._has_trained = False
            self._updater.own_library = own_library
            self.library.value = own_library

    def _on_review_switched(self) -> None:
        with show_errors():
            self._updater.set_review(self._panel.sync.review if self._panel.sync else None)

    def _on_library_changed(self, *_: object) -> None:
        self._updater.library = Path(self.library.value)
        self._updater.automatic = self.automatic.isChecked()

    def _schedule_retraining(self) -> None:
        """Retrain once the user has paused between corrections."""
        if self.keep_training.isChecked() and (self._has_trained or self.automatic.isChecked()):
            self._timer.start()

    def _update_library(self) -> bool:
        """Add the review's boxes to the library, with the latest edits to its layers. Return whether it changed."""
        if self._panel.sync:
            self._panel.sync.collect_edits()
        return self._updater.update()

    def _retrain_if_changed(self) -> None:
        if self._owner.task.busy:
            self._timer.start()
        elif self._panel.sync:
            with show_errors():
                if self._update_library():
                    self._train_polar_body()

    def _train_polar_body(self) -> None:
        """Train on the library alone. The classifier of whole cells and its results are kept."""
        stages = self._stage_evaluation
        self._begin_training()
        library = Path(self.library.value)
        settings = self._owner.form.settings()
        current = self._owner.model.value
        self._owner.task.start(
            lambda progress: replace(train_polar_body(library, settings, current, progress), stages=stages),
            self._on_polar_body_trained,
        )

    def _on_polar_body_trained(self, result: TrainingResult) -> None:
        """Use the new model, and delete the protocol's copy of the previous such model, which holds all the images."""
        before = self._owner.protocol.model
        self._on_trained(result)
        now = self._owner.protocol.model
        if now != before:
            if before is not None and before == self._interim_model:
                delete(before)
            self._interim_model = now

    def _clear_results(self) -> None:
        super()._clear_results()
        self._stage_evaluation = None

    def _on_trained(self, result: TrainingResult) -> None:
        model = result.model
        if model.stages is not None:
            model = replace(model, name=new_model_path("oocyte").stem)
        self._has_trained = self._has_trained or bool(result.polar_body)
        self._use_model(model)
        self._stage_evaluation = result.stages
        if result.stages is None:
            self.figures.fill(None, str(result))
            return
        report = f"{NEW_MODEL_NOTE} {result.stages.note}"
        if result.polar_body:
            report += f"\nPolar body. {result.polar_body}"
        self.figures.fill(result.stages.confusion, report, result.stages.warning)


def _save_pending(updater: LibraryUpdater) -> None:
    with show_errors():
        updater.save_pending()
