"""The parts of the Train tab that both gametes share: the panel itself, the labelled cells, the results and export."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt, QTimer, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QCheckBox, QHeaderView, QLabel, QTableWidget, QTableWidgetItem, QWidget

from napari_gametes.core.analysis import Model
from napari_gametes.core.classes import class_title
from napari_gametes.core.errors import ModelError
from napari_gametes.core.examples import Example
from napari_gametes.core.progress import Progress
from napari_gametes.learning.evaluation import Confusion
from napari_gametes.learning.model_file import export_model
from napari_gametes.plugin.controls.choosers import ModelChooser
from napari_gametes.plugin.controls.dock import Finalizer
from napari_gametes.plugin.controls.layout import (
    STRETCH,
    ask_file,
    ask_folder,
    button,
    confirm,
    fill_page,
    row,
    set_warning,
    text,
    warning_text,
)
from napari_gametes.plugin.review.panel import ReviewPanel
from napari_gametes.plugin.stills_widget import StillsWidget
from napari_gametes.study.stills.labelling import StillsReview
from napari_gametes.study.training_set.store import choose_export_folder, write_class_folders
from napari_gametes.study.training_set.writer import StoreStatus, TrainingSetWriter
from napari_gametes.vision.palette import GREEN, VERMILION

_ROW_HEIGHT = 18  # pixels
_MAX_NAME_WIDTH = 120  # pixels
_MIN_COLUMN_WIDTH = 18  # pixels
_MAX_ALPHA = 170  # of 255, for a cell that holds a whole class; the numbers stay legible in both themes
_STYLE = (
    "QHeaderView { padding: 0; border: none } QHeaderView::section { padding: 0 2px } QTableView::item { padding: 0 }"
)

NEW_MODEL_NOTE = "The next analysis uses the new model."

_POLL_MS = 100


class TrainingPanel(QWidget):
    """The base of both Train tabs. A subclass lays out these widgets with its own, and implements the training.

    Attributes
    ----------
    cells : LabelledCells
    needs : QLabel
        The model that training would build, or the cells that it still needs.
    review_button, folder_button : QPushButton
    figures : TrainingFigures
        The results of the last training. They are cleared when another model is chosen.
    report : QLabel
        The text of `figures`.
    export : ModelExport
    """

    def __init__(self, owner: StillsWidget, panel: ReviewPanel, folder_prompt: str, *plots: QWidget) -> None:
        super().__init__()
        self._owner = owner
        self._shown_fingerprint: str | None = None
        self.cells = LabelledCells(owner, panel)
        self.needs = text()
        self.review_button = button("Train from the review", self.train_from_review)
        self.folder_button = button("Train on a folder…", lambda: ask_folder(self, folder_prompt, self.train_on_folder))
        self.figures = TrainingFigures(*plots)
        self.report = self.figures.report
        self.export = ModelExport(owner.model, owner.task.message)

        self.cells.counted.connect(self._update_needs)
        owner.form.fields["as_published"].changed.connect(self._update_needs)
        owner.model.chosen.connect(self._on_model_chosen)
        self._update_needs()

    def train_from_review(self) -> None:
        """Train on the protocol's labelled cells, including those of the open review."""
        raise NotImplementedError

    def train_on_folder(self, folder: Path) -> None:
        """Train on the labelled images in a folder."""
        raise NotImplementedError

    def _readiness_message(self) -> str:
        """Return the text of `needs`. The constructor calls this, so it may use only `cells` and the owner."""
        raise NotImplementedError

    def _begin_training(self) -> None:
        """Check that no other task is running, and clear the results of the last training."""
        self._owner.task.check_idle()
        self._clear_results()

    def _use_model(self, model: Model) -> None:
        """Make a newly trained model the chosen one."""
        self._owner.model.use(model)
        self._shown_fingerprint = self._owner.model.fingerprint

    def _clear_results(self) -> None:
        self._shown_fingerprint = None
        self.figures.clear()

    def _update_needs(self, *_: object) -> None:
        self.needs.setText(self._readiness_message())

    def _on_model_chosen(self) -> None:
        if self._owner.model.fingerprint != self._shown_fingerprint:
            self._clear_results()


class LabelledCells(QWidget):
    """Shows and exports the protocol's labelled cells, and adds those of the open review to them.

    Labelling a cell adds the review's cells. Switching protocols, or viewing another protocol's results, does not.

    Attributes
    ----------
    counts : Counter of str
        The number of cells in each class that a training would use now.
    summary, warning : QLabel
    counted : Signal
        Emitted when `counts` has been updated.
    """

    counted = Signal()

    def __init__(self, owner: StillsWidget, panel: ReviewPanel) -> None:
        super().__init__()
        self.counts: Counter[str] = Counter()
        self.summary = text()
        self.warning = warning_text()
        self._owner = owner
        self._panel = panel
        self._writer = self._new_writer()
        self._is_adding = False
        self._review: StillsReview | None = None
        self._corrections: dict[int, Any] = {}
        self._pending: Future[StoreStatus] | None = None
        self._is_closed = False
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)

        self._title = text()
        self._title.setWordWrap(False)
        export_button = button(
            "Export as folders…",
            lambda: ask_folder(self, "Choose where the class folders go", self.export),
            "Writes one folder for each class, with an image of each cell.",
        )
        forget_button = button("Forget…", self._ask_to_forget, "Deletes the protocol's labelled cells.")
        fill_page(self, row(self._title, STRETCH, export_button, forget_button), self.summary, self.warning)

        panel.changed.connect(self._on_review_changed)
        panel.review_switched.connect(self._on_review_changed)
        owner.protocol_changed.connect(self._on_protocol_changed)
        owner.on_close.append(self._close)
        self._show_status(StoreStatus())

    def reader(self) -> Callable[[Progress], tuple[list[Example], StoreStatus]]:
        """Add the open review's cells, and return a function that reads all of the protocol's cells in any thread."""
        pending = self._add_review()
        store = self._writer.store

        def read(progress: Progress) -> tuple[list[Example], StoreStatus]:
            progress(0, 0, "Storing the labelled cells")
            status = pending.result()
            return store.examples(progress), status

        return read

    def export(self, folder: Path) -> None:
        """Write class folders into a folder, or into a new subfolder if it is not empty."""
        self._owner.task.check_idle()
        pending = self._add_review()
        store = self._writer.store
        target = choose_export_folder(folder)

        def write(progress: Progress) -> Counter[str]:
            pending.result()
            return write_class_folders(store, target, progress)

        def report(written: Counter[str]) -> None:
            self._owner.task.message.setText(f"Cells: {written.total()}, in {len(written)} class folders in {target}")

        self._owner.task.start(write, report)

    def forget(self) -> None:
        """Empty the protocol's store. The labels remain among the corrections of their images."""
        self._owner.task.check_idle()
        self._is_adding = False
        self._writer.clear()
        self._submit(at_once=True)

    def showEvent(self, event: Any) -> None:
        """Count again, since another window may have labelled cells meanwhile."""
        self._submit(at_once=True)

    def _ask_to_forget(self) -> None:
        effect = "Training will no longer use them. The labels stay with their images, and the model is kept."
        if confirm(self, effect, f"Forget the labelled cells of the protocol '{self._owner.protocol.name}'?"):
            self.forget()

    def _add_review(self) -> Future[StoreStatus]:
        """Add the open review's cells, including the latest edits to its layers."""
        if self._panel.sync:
            self._panel.sync.collect_edits()
        self._is_adding = True
        self._submit(at_once=True)
        assert self._pending is not None
        return self._pending

    def _new_writer(self) -> TrainingSetWriter:
        writer = TrainingSetWriter(self._owner.protocol.cells_folder)
        Finalizer(self, writer.close)
        return writer

    def _on_review_changed(self) -> None:
        review = self._panel.sync.review if self._panel.sync else None
        corrections = review.corrections if review else {}
        if review is not self._review:
            self._is_adding = not self._owner.protocols.binding.is_overridden
        elif corrections != self._corrections:
            self._is_adding = True
        self._review = review
        self._corrections = corrections
        self._submit()

    def _on_protocol_changed(self) -> None:
        if self._owner.protocol.cells_folder != self._writer.store.folder:
            self._writer.close()
            self._writer = self._new_writer()
            self._is_adding = False
            self._submit(at_once=True)

    def _submit(self, at_once: bool = False) -> None:
        if not self._is_closed:
            self._pending = self._writer.submit(self._review, adding=self._is_adding, at_once=at_once)
            self._timer.start()

    def _poll(self) -> None:
        if self._pending is not None and self._pending.done():
            self._timer.stop()
            self._show_status(self._pending.result())

    def _show_status(self, status: StoreStatus) -> None:
        self.counts = status.counts + status.not_added
        for frame in status.without_image:
            self.counts.update(filter(None, frame.given_classes.tolist()))
        self._title.setText(f"Labelled cells: {self.counts.total()}")
        order = self._owner.protocol.settings.classes
        names = sorted(self.counts, key=lambda name: (order.index(name) if name in order else len(order), name))
        summary = "Every cell that you give a class is collected here."
        if names:
            summary = ", ".join(f"{class_title(name)} ({self.counts[name]})" for name in names) + "."
        if not_added := status.not_added.total():
            summary += f" The {not_added} in this review join the protocol once you label, train or export."
        self.summary.setText(summary)
        set_warning(self.warning, " ".join(status.warnings))
        self.counted.emit()

    def _close(self) -> None:
        """Wait until the last labels are written."""
        self._is_closed = True
        self._timer.stop()
        self._writer.close()


class TrainingFigures(QWidget):
    """The results of a training: a confusion matrix, its accuracies and a text report.

    Any `plots` are placed above the report. The caller fills and clears them.
    """

    def __init__(self, *plots: QWidget) -> None:
        super().__init__()
        self.matrix = ConfusionTable()
        self.accuracy = text()
        self.warning = warning_text()
        self.report = text()
        self._caption = text("Held out. Rows: your class; columns: the model's.")
        fill_page(self, self._caption, self.matrix, self.accuracy, self.warning, *plots, self.report, STRETCH)
        self.clear()

    def fill(self, confusion: Confusion | None, report: str, warning: str = "") -> None:
        """Show the results of a training, replacing the previous ones."""
        self.matrix.fill(confusion)
        self._caption.setVisible(confusion is not None)
        set_warning(self.warning, warning)
        self.accuracy.setText("" if confusion is None else f"{confusion.format_accuracies()}.")
        self.accuracy.setVisible(confusion is not None)
        self.report.setText(report)

    def clear(self) -> None:
        """Remove the results."""
        self.fill(None, "")


class ConfusionTable(QTableWidget):
    """A table with a row for each true class and a column for each predicted class. It is hidden while empty."""

    def __init__(self) -> None:
        super().__init__()
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setSelectionMode(QTableWidget.SelectionMode.NoSelection)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setStyleSheet(_STYLE)
        column_header = self.horizontalHeader()
        column_header.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        column_header.setMinimumSectionSize(_MIN_COLUMN_WIDTH)
        column_header.setFixedHeight(_ROW_HEIGHT)
        column_header.setTextElideMode(Qt.TextElideMode.ElideRight)
        row_header = self.verticalHeader()
        row_header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        row_header.setMinimumSectionSize(_ROW_HEIGHT)
        row_header.setDefaultSectionSize(_ROW_HEIGHT)
        row_header.setMaximumWidth(_MAX_NAME_WIDTH)
        row_header.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.fill(None)

    def fill(self, confusion: Confusion | None) -> None:
        """Show a confusion matrix, or hide the table for None."""
        self.setRowCount(0)
        self.setVisible(confusion is not None)
        if confusion is None:
            return
        self.setRowCount(len(confusion.classes))
        self.setColumnCount(len(confusion.answers))
        self.setFixedHeight(_ROW_HEIGHT * (len(confusion.classes) + 1) + 2 * self.frameWidth())
        answers = [class_title(name) for name in confusion.answers]
        for column, answer in enumerate(answers):
            self.setHorizontalHeaderItem(column, _item(answer, f"Predicted as {answer}"))
        for row_index, counts in enumerate(confusion.counts.tolist()):
            true_class = answers[row_index]
            self.setVerticalHeaderItem(row_index, _item(true_class, f"Labelled as {true_class}"))
            for column, count in enumerate(counts):
                tip = (
                    f"Of {sum(counts)} cells labelled {true_class}, the model classified {count} as {answers[column]}."
                )
                item = _item(str(count), tip)
                shade = QColor(GREEN if row_index == column else VERMILION)
                shade.setAlpha(round(_MAX_ALPHA * count / sum(counts)))
                item.setBackground(shade)
                self.setItem(row_index, column, item)


def _item(content: str, tip: str) -> QTableWidgetItem:
    item = QTableWidgetItem(content)
    item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
    item.setToolTip(tip)
    return item


class ModelExport(QWidget):
    """A button that exports the selected model, optionally with its training images, and reports to `message`."""

    def __init__(self, models: ModelChooser, message: QLabel) -> None:
        super().__init__()
        self._models = models
        self._message = message
        self.with_images = QCheckBox("with its training images")
        self.with_images.setToolTip("With the images, the model can be retrained on another machine.")
        ask = button("Export the model…", lambda: ask_file(self, "Export the model", "npz", self.export, saving=True))
        fill_page(self, row(ask, self.with_images))

    def export(self, path: Path) -> None:
        """Write the selected model to a file."""
        if self._models.value is None:
            raise ModelError("Train a model first, or choose one on the Analyse tab.")
        export_model(self._models.value, path, self.with_images.isChecked())
        self._message.setText(f"The model is in {path}")
