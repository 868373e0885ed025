"""The figures of the last training."""

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem, QWidget

from napari_gametes.core.classes import class_title
from napari_gametes.learning.evaluation import Confusion
from napari_gametes.plugin.controls.layout import STRETCH, fill_page, text, warning_text
from napari_gametes.vision.palette import GREEN, VERMILION

_ROW_HEIGHT = 18  # pixels
_MAX_NAME_WIDTH = 120  # pixels
_MIN_COLUMN_WIDTH = 18  # pixels
_MAX_ALPHA = 170  # of 255, for a cell that holds a whole class; the numbers stay legible in both themes
_STYLE = (
    "QHeaderView { padding: 0; border: none } QHeaderView::section { padding: 0 2px } QTableView::item { padding: 0 }"
)

NOW_CHOSEN = "The next analysis uses the new model."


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
        for row, counts in enumerate(confusion.counts.tolist()):
            true_class = answers[row]
            self.setVerticalHeaderItem(row, _item(true_class, f"Labelled as {true_class}"))
            for column, count in enumerate(counts):
                tip = (
                    f"Of {sum(counts)} cells labelled {true_class}, the model classified {count} as {answers[column]}."
                )
                item = _item(str(count), tip)
                shade = QColor(GREEN if row == column else VERMILION)
                shade.setAlpha(round(_MAX_ALPHA * count / sum(counts)))
                item.setBackground(shade)
                self.setItem(row, column, item)


def _item(content: str, tip: str) -> QTableWidgetItem:
    item = QTableWidgetItem(content)
    item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
    item.setToolTip(tip)
    return item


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
        self.warning.setText(warning)
        self.warning.setVisible(bool(warning))
        self.accuracy.setText("" if confusion is None else f"{confusion.format_accuracies()}.")
        self.accuracy.setVisible(confusion is not None)
        self.report.setText(report)

    def clear(self) -> None:
        """Remove the results."""
        self.fill(None, "")
