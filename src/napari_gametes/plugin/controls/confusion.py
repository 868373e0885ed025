"""A confusion matrix as a small table."""

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

from napari_gametes.core.classes import class_title
from napari_gametes.learning.metrics import Confusion
from napari_gametes.vision.palette import GREEN, VERMILION

_ROW_HEIGHT = 18  # pixels
_WIDEST_NAME = 120  # pixels
_NARROWEST_COLUMN = 18  # pixels
_FULL_SHADE = 170  # of 255, for a whole class; the figures stay legible in both themes
_STYLE = (
    "QHeaderView { padding: 0; border: none } QHeaderView::section { padding: 0 2px } QTableView::item { padding: 0 }"
)


class ConfusionTable(QTableWidget):
    """A row for each class that a person gave, and a column for each answer. It is hidden while it is empty."""

    def __init__(self) -> None:
        super().__init__()
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setSelectionMode(QTableWidget.SelectionMode.NoSelection)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setStyleSheet(_STYLE)
        across = self.horizontalHeader()
        across.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        across.setMinimumSectionSize(_NARROWEST_COLUMN)
        across.setFixedHeight(_ROW_HEIGHT)
        across.setTextElideMode(Qt.TextElideMode.ElideRight)
        down = self.verticalHeader()
        down.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        down.setMinimumSectionSize(_ROW_HEIGHT)
        down.setDefaultSectionSize(_ROW_HEIGHT)
        down.setMaximumWidth(_WIDEST_NAME)
        down.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.fill(None)

    def fill(self, confusion: Confusion | None) -> None:
        """Show a matrix, or with None nothing."""
        self.setRowCount(0)
        self.setVisible(confusion is not None)
        if confusion is None:
            return
        self.setRowCount(len(confusion.classes))
        self.setColumnCount(len(confusion.answers))
        self.setFixedHeight(_ROW_HEIGHT * (len(confusion.classes) + 1) + 2 * self.frameWidth())
        answers = [class_title(name) for name in confusion.answers]
        for column, answer in enumerate(answers):
            self.setHorizontalHeaderItem(column, _item(answer, f"The model said {answer}"))
        for row, counts in enumerate(confusion.counts.tolist()):
            given = answers[row]
            self.setVerticalHeaderItem(row, _item(given, f"You said {given}"))
            for column, count in enumerate(counts):
                item = _item(str(count), f"Of your {sum(counts)} {given}, the model called {count} {answers[column]}.")
                shade = QColor(GREEN if row == column else VERMILION)
                shade.setAlpha(round(_FULL_SHADE * count / sum(counts)))
                item.setBackground(shade)
                self.setItem(row, column, item)


def _item(content: str, tip: str) -> QTableWidgetItem:
    item = QTableWidgetItem(content)
    item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
    item.setToolTip(tip)
    return item
