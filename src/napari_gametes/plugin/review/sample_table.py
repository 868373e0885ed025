"""The dock under the canvas, with a table of every sample's differential count and mean measures."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QSize, Qt, Signal
from qtpy.QtGui import QColor, QPainter
from qtpy.QtWidgets import QAbstractItemView, QSizePolicy, QStyledItemDelegate, QTableView, QWhatsThis, QWidget

from napari_gametes.core.classes import class_colours, normalise_class_name
from napari_gametes.core.columns import Row
from napari_gametes.core.tally import CLASSED, TAGGED, Counts, Percentage, class_percentage
from napari_gametes.plugin.controls.dock import DockUnderCanvas
from napari_gametes.plugin.controls.layout import SMALL_FONT, fill_page, row, text
from napari_gametes.plugin.review.legend import key_button
from napari_gametes.study.stills.labelling import StillsReview
from napari_gametes.study.stills.summary import best_column, format_percentage
from napari_gametes.vision.palette import GREEN, SKY

_ROWS_IN_VIEW = 6
_ROW_HEIGHT = 17  # pixels
_MAX_NAME_WIDTH = 150  # pixels
_BAR_HEIGHT = 3  # pixels
_COUNT_WIDTH = 72  # pixels; fits "200 (100%)", so that columns keep their width as the count grows
_NO_VALUE = "\N{EN DASH}"
_ROLES = Qt.ItemDataRole

_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")
_NOTES_HEIGHT = 54  # pixels: four lines


@dataclass(frozen=True)
class Entry:
    """A cell or a heading of the table.

    Attributes
    ----------
    text, tip : str
        The text and the tooltip.
    colour : str
        The colour of a class's heading.
    progress : float or None
        The filled fraction of the cell's progress bar.
    min_width : int
        The minimum width of a heading's column, in pixels.
    """

    text: str
    tip: str = ""
    colour: str = ""
    progress: float | None = None
    min_width: int = 0


class SamplesDock(DockUnderCanvas):
    """The `table` of samples, and a few lines on one: its `summary`, and a button that lists all its `notes`."""

    def __init__(self, panel: QWidget) -> None:
        super().__init__("Samples", panel)
        self.table = SampleTable()
        self.notes: list[str] = []
        self.summary = text()
        self.summary.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.summary.setStyleSheet(f"QLabel {{ {SMALL_FONT} }}")
        self.summary.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.summary.setFixedHeight(_NOTES_HEIGHT)
        self.notes_button = key_button("", "", self._show_notes)

    def lay_out(self, above: Sequence[QWidget], below: Sequence[QWidget]) -> None:
        """Place the table and the summary between a gamete's own widgets."""
        lines = row(self.summary, self.notes_button)
        lines.layout().setStretch(0, 1)
        page = QWidget()
        fill_page(page, *above, self.table, lines, *below, growing=self.table)
        self.setWidget(page)

    def describe(self, result: str = "", advice: str = "", note: str = "") -> None:
        """Show a sample's result, what to do next, and the first sentence of its note."""
        self.notes = [sentence for sentence in _SENTENCE_END.split(note) if sentence]
        self.summary.setText("\n".join(filter(None, [result, advice and f"Next: {advice}", *self.notes[:1]])))
        self.notes_button.setText(f"All {len(self.notes)} notes")
        self.notes_button.setToolTip("".join(f"<p>{escape(sentence)}</p>" for sentence in self.notes))
        self.notes_button.setVisible(len(self.notes) > 1)

    def _show_notes(self) -> None:
        position = self.notes_button.mapToGlobal(self.notes_button.rect().topLeft())
        QWhatsThis.showText(position, self.notes_button.toolTip(), self.notes_button)


class SampleTable(QTableView):
    """A table with one row per sample. Clicking a row emits `sample_clicked` with the sample's name."""

    sample_clicked = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self._entries = _EntryModel(self)
        self.setModel(self._entries)
        self.setItemDelegate(_BarPainter(self))
        self.setStyleSheet(
            f"QTableView, QHeaderView {{ {SMALL_FONT} }} QHeaderView::section {{ padding: 0 3px; border: 0 }}"
        )
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setFixedHeight(_ROW_HEIGHT)
        names = self.verticalHeader()
        names.setHighlightSections(False)
        names.setMinimumSectionSize(_ROW_HEIGHT)
        names.setDefaultSectionSize(_ROW_HEIGHT)
        names.setMaximumWidth(_MAX_NAME_WIDTH)
        names.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        names.sectionClicked.connect(self._emit_clicked)
        self.clicked.connect(lambda index: self._emit_clicked(index.row()))

    def texts(self) -> dict[str, dict[str, str]]:
        """Return the table's text, by sample and heading."""
        headings = [heading.text for heading in self._entries.headings[1:]]
        return {
            name.text: dict(zip(headings, (entry.text for entry in entries), strict=True))
            for name, *entries in self._entries.rows
        }

    def show_entries(self, headings: Sequence[Entry], rows: Sequence[Sequence[Entry]]) -> None:
        """Show the headings and rows from `sample_entries`."""
        is_same_layout = headings == self._entries.headings and len(rows) == len(self._entries.rows)
        if is_same_layout:
            self._entries.rows = rows
            self.viewport().update()
            return
        self._entries.beginResetModel()
        self._entries.headings = headings
        self._entries.rows = rows
        self._entries.endResetModel()
        self.updateGeometry()
        self.resizeColumnsToContents()
        for column, heading in enumerate(headings[1:]):
            self.setColumnWidth(column, max(self.columnWidth(column), heading.min_width))

    def mark(self, sample: str) -> None:
        """Highlight a sample's row, and scroll to it."""
        for number, entries in enumerate(self._entries.rows):
            if entries[0].text == sample:
                scrolled_to = self.horizontalScrollBar().value()
                self.selectRow(number)
                self.scrollTo(self._entries.index(number, 0))
                self.horizontalScrollBar().setValue(scrolled_to)

    def sizeHint(self) -> QSize:
        """Return the height of a few samples, the headings and a scroll bar."""
        rows = min(len(self._entries.rows), _ROWS_IN_VIEW)
        return QSize(0, (rows + 2) * _ROW_HEIGHT)

    def minimumSizeHint(self) -> QSize:
        """Return the height of one sample, the headings and a scroll bar."""
        return QSize(0, 3 * _ROW_HEIGHT)

    def _emit_clicked(self, row: int) -> None:
        self.sample_clicked.emit(self._entries.rows[row][0].text)


def sample_entries(review: StillsReview, goal: int | None) -> tuple[list[Entry], list[list[Entry]]]:
    """Return the table's headings, and a row for each sample.

    `goal` is the number of cells to classify in each sample, or None for all of them.
    """
    analysis = review.analysis
    summaries = review.summaries()
    percentages = _listed_percentages(review)
    colours = class_colours(analysis.settings.classes)
    headings = [Entry("Sample"), Entry("Counted", "The cells that have a class.", min_width=_COUNT_WIDTH)]
    for percentage in percentages:
        colour = colours.get(percentage.answer, "") if percentage.question == CLASSED else ""
        title = f"tag: {percentage.answer}" if percentage.question == TAGGED else percentage.title
        headings.append(Entry(title, "The number of cells, and their percentage.", colour, min_width=_COUNT_WIDTH))
    totals = {"reviewed": "Reviewed", "found": "Found", "distinct_scored": "Scored", "excluded": "Not scored"}
    headings += [Entry(title) for title in totals.values()]
    measures = [
        measure
        for measure in analysis.measures
        if any(pd.notna(summary[f"{measure.in_pixels.name}_mean"]) for summary in summaries)
    ]
    headings += [Entry(measure.title, f"{measure.description}: mean ± SD") for measure in measures]

    rows = []
    for summary, counts in zip(summaries, review.results.distinct_counts(), strict=True):
        row = [Entry(summary["sample"] or "", summary["note"]), _progress_entry(summary, counts, goal)]
        row += [_percentage_entry(percentage, summary, counts) for percentage in percentages]
        row += [Entry(str(summary[name])) for name in totals]
        for measure in measures:
            column = best_column(measure, summary)
            row.append(_mean_entry(summary[f"{column.name}_mean"], summary[f"{column.name}_sd"], column.unit))
        rows.append(row)
    return headings, rows


def _listed_percentages(review: StillsReview) -> list[Percentage]:
    """Return a percentage for every class in key order, even an unused one, followed by the other percentages."""
    analysis = review.analysis
    by_class = {
        normalise_class_name(percentage.answer): percentage
        for percentage in review.results.percentages
        if percentage.question == CLASSED
    }
    names = [name for name in analysis.settings.classes if name and name not in analysis.excluding_labels]
    questions = {question for counts in review.results.distinct_counts() for question, _ in counts.findings}
    others = [
        percentage
        for percentage in review.results.percentages
        if percentage.is_listed
        and percentage.question != CLASSED
        and (percentage.question in questions or not percentage.is_optional)
    ]
    return [*(by_class.get(name) or class_percentage(name) for name in names), *others]


def _progress_entry(summary: Row, counts: Counts, goal: int | None) -> Entry:
    counted = summary["classified"]
    wanted = goal or max(counts.counted, counted)
    tip = f"{counted} cells have a class. The sample has {counts.counted} cells."
    return Entry(f"{counted} of {wanted}", tip, progress=min(counted / max(wanted, 1), 1))


def _percentage_entry(percentage: Percentage, summary: Row, counts: Counts) -> Entry:
    column = percentage.columns[0].name
    if column not in summary:  # no cell of any sample has the class yet
        return Entry("0" if summary["classified"] else _NO_VALUE)
    if pd.isna(summary[column]):
        return Entry(_NO_VALUE, summary["note"])
    assessed = counts.answered(percentage.question)
    tip = f"{format_percentage(percentage, summary)}, of {assessed} cells"
    # For classes and tags, the Counted column already shows the denominator.
    denominator = (
        f" of {assessed}" if percentage.question not in (CLASSED, TAGGED) and assessed < counts.counted else ""
    )
    return Entry(f"{percentage.hits(counts)}{denominator} ({summary[column]:.0f}%)", tip)


def _mean_entry(mean: float, sd: float, unit: str) -> Entry:
    if pd.isna(mean):
        return Entry(_NO_VALUE)
    decimals = 1 if unit else 2
    spread = "" if pd.isna(sd) else f" ± {sd:.{decimals}f}"
    return Entry(f"{mean:.{decimals}f}{spread} {unit}".strip())


class _EntryModel(QAbstractTableModel):
    headings: Sequence[Entry] = ()
    rows: Sequence[Sequence[Entry]] = ()

    def rowCount(self, parent: Any = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: Any = None) -> int:
        return max(len(self.headings) - 1, 0)  # the sample names are row headers, so that they never scroll away

    def entry(self, index: Any) -> Entry:
        return self.rows[index.row()][index.column() + 1]

    def data(self, index: Any, role: int = 0) -> Any:
        return Qt.AlignmentFlag.AlignCenter if role == _ROLES.TextAlignmentRole else _role_data(self.entry(index), role)

    def headerData(self, section: int, orientation: Any, role: int = 0) -> Any:
        is_heading = orientation == Qt.Orientation.Horizontal
        entries = self.headings[1:] if is_heading else [row[0] for row in self.rows]
        return _role_data(entries[section], role) if section < len(entries) else None


def _role_data(entry: Entry, role: int) -> Any:
    if role == _ROLES.DecorationRole and entry.colour:
        return QColor(entry.colour)
    if role == _ROLES.ToolTipRole and entry.tip:
        return f"<p>{escape(entry.tip)}</p>"
    return entry.text if role == _ROLES.DisplayRole else None


class _BarPainter(QStyledItemDelegate):
    def paint(self, painter: QPainter, option: Any, index: Any) -> None:
        super().paint(painter, option, index)
        progress = index.model().entry(index).progress
        if progress:
            colour = QColor(GREEN if progress == 1 else SKY)
            bar = option.rect.adjusted(0, option.rect.height() - _BAR_HEIGHT, 0, 0)
            bar.setWidth(max(1, round(progress * bar.width())))
            painter.fillRect(bar, colour)
