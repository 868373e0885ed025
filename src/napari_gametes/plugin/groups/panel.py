"""The Groups tab: the sample sheet's editor, and a chart that compares the groups with the report's tests."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from qtpy.QtWidgets import QComboBox, QFileDialog, QInputDialog, QLabel, QSizePolicy, QWidget

from napari_gametes.core.errors import InputError
from napari_gametes.io.atomic import write_text
from napari_gametes.io.read_table import column_name
from napari_gametes.plugin.controls.errors import show_errors, show_message
from napari_gametes.plugin.controls.layout import (
    ask_file,
    ask_folder,
    button,
    column,
    confirm,
    fill_page,
    pixmap,
    row,
    set_warning,
    text,
    warning_text,
)
from napari_gametes.plugin.controls.limits import LimitsTable
from napari_gametes.plugin.groups.table import SheetTable
from napari_gametes.plugin.setup import Setup
from napari_gametes.study.groups.cell_values import CellValues
from napari_gametes.study.groups.comparison import Comparison
from napari_gametes.study.groups.draft import restore_draft, save_draft
from napari_gametes.study.groups.sheet import (
    ANIMAL,
    GROUP,
    Details,
    Sheet,
    read_checked_sheet,
    samples_of,
)
from napari_gametes.study.report.comparison import format_difference
from napari_gametes.study.report.formatting import format_p_value
from napari_gametes.study.report.plots import PLOT_LEGEND, plot_as_pixels, write_plots
from napari_gametes.study.review import Review

_PLOT_SIZE = (345, 150)  # pixels; fits the narrowest dock beside a scroll bar
_LISTED_TESTS = 6  # the number of pairs among four groups

SHEET_FILES = "Sheets (*.csv *.xlsx *.xlsm *.tsv *.txt)"

_MIN_TABLE_HEIGHT = 172  # pixels: the header and six samples


class ReviewTab(Protocol):
    """The interface of a Review tab: its `sync` or None, and the signals `review_switched` and `changed`."""

    sync: Any
    review_switched: Any
    changed: Any

    @property
    def review(self) -> Review[Any]:
        """The current review."""


class GroupsPanel(QWidget):
    """Edits the sample sheet of the current review, and compares its groups. It does no work while it is hidden.

    The limits that it edits are those in the form of `setup`.

    Attributes
    ----------
    state : QLabel
        Says whether the groups are saved.
    warnings : QLabel
        Names the samples that are missing from the sheet or from the results, or are not compared.
    """

    def __init__(self, panel: ReviewTab, setup: Setup) -> None:
        super().__init__()
        self._panel = panel
        self._added_columns: list[str] = []
        self._undo_stack: list[Sheet] = []
        self._sheet_on_disk = Sheet()  # the last sheet that was opened or saved
        self.table = SheetTable()
        self.limits = LimitsTable(setup.form.fields["limits"], setup.limit_titles)
        self.table.setMinimumHeight(_MIN_TABLE_HEIGHT)
        self.chart = GroupChart()
        self.state = text()
        self.warnings = warning_text()
        buttons = row(
            button("Open sheet…", self._ask_sheet, "A CSV or .xlsx table with the columns sample and group."),
            button(
                "Save sheet…",
                lambda: ask_file(self, "Save the sheet", "csv", self.save_sheet, saving=True),
                "For Batch, or for --sheet.",
            ),
            button("Add column…", self._ask_column, "Such as date or operator. It goes into the tables and report."),
        )
        self._editor = column(buttons, self.table)
        verdict = self.limits, setup.form.section(also=["min_cells"])
        fill_page(self, self._editor, self.state, self.warnings, self.chart, *verdict, growing=self._editor)
        self.table.edited.connect(self._apply_edits)
        self.table.undo_requested.connect(self._undo)
        panel.review_switched.connect(self._on_review_switched)
        panel.review_switched.connect(self.refresh)
        panel.changed.connect(self.refresh)

    def open_sheet(self, path: Path) -> None:
        """Load the groups from a file. Unsaved groups in the table are replaced only if the user agrees."""
        review = self._panel.review
        sheet = read_checked_sheet(path, samples_of(review.images.sources))
        is_typed = bool(review.unsaved_sheet) and review.unsaved_sheet != self._sheet_on_disk
        if is_typed and not confirm(self, "The groups in the table are not saved.", f"Replace them with {path.name}?"):
            return
        self._undo_stack.clear()
        save_draft(review, sheet)
        self._sheet_on_disk = sheet
        self.refresh()

    def save_sheet(self, path: Path) -> None:
        """Write the table to a CSV file. Without any groups, write a template to fill in."""
        review = self._panel.review
        sheet = review.sheet or Sheet.from_samples(samples_of(review.images.sources))
        write_text(path, sheet.as_csv())
        self._sheet_on_disk = sheet
        self.state.setText(f"The sheet is saved as {path.name}.")

    def add_column(self, title: str) -> None:
        """Add a column to the table. It becomes part of the sheet when its first value is entered."""
        name = column_name(title)
        if name == "sample":
            raise InputError("The rows are the samples. Give the column another name.")
        if name:
            self._added_columns.append(name)
            self.refresh()

    def refresh(self) -> None:
        """Show the review's sheet and the comparison of its groups."""
        if not self.isVisible():
            return
        self._editor.setEnabled(self._panel.sync is not None)
        if self._panel.sync is None:
            self._show_empty("Run the analysis, or open a results folder.")
            return
        try:
            self._show_groups(self._panel.review)
        except InputError as error:  # the sheet in the results folder was edited, or no longer matches the samples
            self._show_empty("Open another sheet.")
            show_message(str(error), self)

    def showEvent(self, event: Any) -> None:
        """Refresh, since changes are ignored while the tab is hidden."""
        super().showEvent(event)
        self.refresh()

    def _on_review_switched(self) -> None:
        self._undo_stack.clear()
        if self._panel.sync is not None:
            with show_errors(self):
                restore_draft(self._panel.review)

    def _show_empty(self, advice: str) -> None:
        self.table.show_rows((), (), {})
        self.state.setText(advice)
        self.warnings.hide()
        self.chart.show_comparison(None, {})

    def _show_groups(self, review: Review[Any]) -> None:
        samples = samples_of(review.images.sources)
        sheet = review.sheet
        groups = sheet.applied_to(samples)
        columns = list(dict.fromkeys([GROUP, ANIMAL, *sheet.columns, *self._added_columns]))
        self.table.show_rows(samples, columns, sheet.as_typed(samples))
        if review.unsaved_sheet is not None:
            self.state.setText("Not in the results yet: press Save results and report.")
        elif sheet:
            self.state.setText("These groups are saved in the results folder.")
        else:
            self.state.setText("Type each sample's group, and its animal if several samples share one.")

        summaries = review.summaries()
        comparison = review.comparison(groups)
        sentences = [*groups.describe(), *comparison.notes()]
        set_warning(self.warnings, " ".join(sentences))
        compared = [summary["sample"] for summary in summaries if len(comparison.table)]
        self.chart.show_comparison(comparison, {sample: review.results.cell_values(sample) for sample in compared})

    def _apply_edits(self, changes: Mapping[str, Details]) -> None:
        review = self._panel.review
        samples = samples_of(review.images.sources)
        with show_errors(self):
            sheet = review.sheet.edited(samples, changes)
            sheet.applied_to(samples)  # raises an error if there are too many groups
            self._undo_stack.append(review.sheet)
            save_draft(review, sheet)
        self.refresh()

    def _undo(self) -> None:
        if self._undo_stack:
            save_draft(self._panel.review, self._undo_stack.pop())
            self.refresh()

    def _ask_sheet(self) -> None:
        path, _ = QFileDialog.getOpenFileName(self, "Open a sheet", filter=SHEET_FILES)
        if path:
            self.open_sheet(Path(path))

    def _ask_column(self) -> None:
        title, is_accepted = QInputDialog.getText(self, "Add a column", "Column name:")
        if is_accepted:
            self.add_column(title)


class GroupChart(QWidget):
    """A plot of the quantity that is selected in `quantity`, with its `tests`. It is hidden without a comparison."""

    def __init__(self) -> None:
        super().__init__()
        self._comparison: Comparison | None = None
        self._cells: Mapping[str, CellValues] = {}
        self.quantity = QComboBox()
        self.quantity.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.quantity.activated.connect(self.draw)
        self._plot = QLabel(toolTip=PLOT_LEGEND)
        self.tests = text()
        export = button("Export plots…", self._ask_folder, "Each measure's plot as SVG and PNG, at print size.")
        chooser = row(self.quantity, export)
        chooser.layout().setStretch(0, 1)
        fill_page(self, chooser, self.tests, self._plot)
        self.hide()

    def show_comparison(self, comparison: Comparison | None, cells: Mapping[str, CellValues]) -> None:
        """Show a comparison, given each sample's cells. The selected quantity is kept if it is still available."""
        if comparison is None or comparison.table.empty:
            self._comparison = None
            self.tests.clear()
            self.hide()
            return
        self._comparison = comparison
        self._cells = cells
        chosen = self.quantity.currentText()
        self.quantity.clear()
        self.quantity.addItems([quantity.title for quantity in comparison.quantities])
        # Most defects are absent from a good sample, so start with a quantity that varies.
        tested = set(comparison.table["measure"][comparison.table["p"].notna()])
        self.quantity.setCurrentIndex(int(np.argmax([quantity.name in tested for quantity in comparison.quantities])))
        self.quantity.setCurrentText(chosen)
        self.draw()
        self.show()

    def export(self, folder: Path) -> None:
        """Write the plot of every quantity into a folder."""
        if self._comparison is not None:
            written = write_plots(self._comparison, self._cells, folder)
            self.tests.setText(f"Files: {len(written)}, in {folder}.")

    def _ask_folder(self) -> None:
        ask_folder(self, "Choose a folder for the plots", self.export)

    def draw(self) -> None:
        """Plot the selected quantity, and list its tests."""
        comparison = self._comparison
        if comparison is None:
            return
        quantity = comparison.quantities[self.quantity.currentIndex()]
        pixel_ratio = self.devicePixelRatioF()
        image = pixmap(plot_as_pixels(comparison, quantity, self._cells, _PLOT_SIZE, pixel_ratio))
        image.setDevicePixelRatio(pixel_ratio)
        self._plot.setPixmap(image)

        tests = comparison.table[comparison.table["measure"] == quantity.name].to_dict("records")
        counted = "animals" if comparison.counts_animals else "samples"
        lines = []
        for test in tests[:_LISTED_TESTS]:
            outcome = test["test"].replace("none:", "no p:")
            if not np.isnan(test["p"]):
                outcome = f"{test['test']}, p {format_p_value(test['p'])}, Holm {format_p_value(test['p_holm'])}"
            lines.append(
                f"{test['group_a']} minus {test['group_b']}: {format_difference(test)}; "
                f"{test['n_a']} and {test['n_b']} {counted}; {outcome}."
            )
        if len(tests) > _LISTED_TESTS:
            lines.append("comparison.csv has the other pairs.")
        self.tests.setText("\n".join(lines))
