"""The spreadsheet-like table in which the user enters each sample's group."""

import csv
from collections.abc import Mapping, Sequence
from io import StringIO
from typing import Any

from qtpy.QtCore import QEvent, QItemSelectionModel, QSize, Qt, Signal
from qtpy.QtGui import QKeySequence
from qtpy.QtWidgets import QApplication, QHeaderView, QStyledItemDelegate, QTableWidget, QTableWidgetItem

from napari_gametes.study.groups.sheet import Details

_ROW_HEIGHT = 22  # pixels
_COLUMN_WIDTH = 90
_MAX_NAME_WIDTH = 170
_KEYS = QKeySequence.StandardKey


class _EnterDelegate(QStyledItemDelegate):
    """Commits a value as soon as Enter is pressed. Qt's own delay lets a fast typist add the next row's letters."""

    entered = Signal()

    def eventFilter(self, editor: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.KeyPress and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.commitData.emit(editor)
            self.closeEditor.emit(editor, QStyledItemDelegate.EndEditHint.NoHint)
            self.entered.emit()
            return True
        return bool(super().eventFilter(editor, event))


class SheetTable(QTableWidget):
    """A table with one row per sample. A typed value is entered in every selected cell of its column.

    Attributes
    ----------
    edited : Signal
        Emitted with the new `Details` of the edited samples, by sample name.
    undo_requested : Signal
        Emitted when Ctrl+Z is pressed.
    """

    edited = Signal(dict)
    undo_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._samples: Sequence[str] = ()
        self._columns: Sequence[str] = ()
        self.setWordWrap(False)
        self.setToolTip("Select several rows and type, to fill them all. Cells from a spreadsheet can be pasted.")
        names = self.verticalHeader()
        names.setDefaultSectionSize(_ROW_HEIGHT)
        names.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        names.setMaximumWidth(_MAX_NAME_WIDTH)
        names.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.horizontalHeader().setDefaultSectionSize(_COLUMN_WIDTH)
        self.horizontalHeader().setStretchLastSection(True)
        delegate = _EnterDelegate(self)
        delegate.entered.connect(self._select_next_row)
        self.setItemDelegate(delegate)
        self.itemChanged.connect(self._fill_selection)

    def show_rows(self, samples: Sequence[str], columns: Sequence[str], rows: Mapping[str, Details]) -> None:
        """Show the `rows` of the given samples, and keep the selection."""
        self._samples = samples
        self._columns = columns
        self.blockSignals(True)
        self.setRowCount(len(samples))
        self.setColumnCount(len(columns))
        self.setVerticalHeaderLabels(samples)
        self.setHorizontalHeaderLabels(columns)
        for row, sample in enumerate(samples):
            for column_index, column in enumerate(columns):
                if self.item(row, column_index) is None:
                    self.setItem(row, column_index, QTableWidgetItem())
                self.item(row, column_index).setText(rows.get(sample, {}).get(column, ""))
        self.blockSignals(False)

    def paste(self, text: str) -> None:
        """Paste spreadsheet cells, starting at the first selected cell. A single value fills the whole selection."""
        selected = self._selected_cells()
        lines = [line or [""] for line in csv.reader(StringIO(text), delimiter="\t")]
        if not selected or not lines:
            return
        if len(lines) == 1 and len(lines[0]) == 1:
            self._emit_edits(dict.fromkeys(selected, lines[0][0]))
            return
        top, left = min(selected)
        values = {}
        for row, line in zip(range(top, self.rowCount()), lines, strict=False):
            for column_index, value in zip(range(left, self.columnCount()), line, strict=False):
                values[row, column_index] = value
        self._emit_edits(values)

    def event(self, event: Any) -> bool:
        """Override the shortcuts that napari's menus would apply to the layers."""
        if event.type() == QEvent.Type.ShortcutOverride:
            is_own = any(map(event.matches, (_KEYS.Copy, _KEYS.Paste, _KEYS.SelectAll, _KEYS.Undo)))
            if is_own or _is_delete_key(event):
                event.accept()
                return True
        return bool(super().event(event))

    def keyPressEvent(self, event: Any) -> None:
        """Handle paste, undo and delete. No key is passed on to napari, where Delete would remove a layer."""
        if event.matches(_KEYS.Paste):
            self.paste(QApplication.clipboard().text())
        elif event.matches(_KEYS.Undo):
            self.undo_requested.emit()
        elif _is_delete_key(event):
            self._emit_edits(dict.fromkeys(self._selected_cells(), ""))
        else:
            super().keyPressEvent(event)
        event.accept()

    def sizeHint(self) -> QSize:
        """Return the height of a few rows, which leaves the remaining space to the comparison."""
        return self.minimumSize()

    def _selected_cells(self) -> list[tuple[int, int]]:
        return [(index.row(), index.column()) for index in self.selectedIndexes()]

    def _select_next_row(self) -> None:
        below = max((row for row, _ in self._selected_cells()), default=self.currentRow()) + 1
        if below < self.rowCount():
            self.setCurrentCell(below, self.currentColumn(), QItemSelectionModel.SelectionFlag.ClearAndSelect)

    def _fill_selection(self, item: QTableWidgetItem) -> None:
        cells = [(item.row(), item.column())]
        if item.isSelected():
            cells = [
                (row, column_index) for row, column_index in self._selected_cells() if column_index == item.column()
            ]
        self._emit_edits(dict.fromkeys(cells, item.text()))

    def _emit_edits(self, values: Mapping[tuple[int, int], str]) -> None:
        """Emit `edited` for new values, which are keyed by (row, column)."""
        changes: dict[str, Details] = {}
        for (row, column_index), value in values.items():
            changes.setdefault(self._samples[row], {})[self._columns[column_index]] = value.strip()
        if changes:
            self.edited.emit(changes)


def _is_delete_key(event: Any) -> bool:
    return event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace)
