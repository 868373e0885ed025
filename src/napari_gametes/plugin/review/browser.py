"""The gallery's browser: the filters and the sort order that decide which cells the gallery shows."""

from collections.abc import Callable, Sequence
from html import escape
from typing import Any

import numpy as np
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QCheckBox, QComboBox, QHBoxLayout, QLabel, QSizePolicy, QWidget

from napari_gametes.core.cells import SCORED
from napari_gametes.core.classes import append_new_names, class_title
from napari_gametes.core.stack import ResultStack
from napari_gametes.plugin.controls.gallery import NO_CELL, Gallery
from napari_gametes.plugin.controls.layout import SMALL_FONT, fill_page, row
from napari_gametes.vision.arrays import Booleans, Floats, Integers
from napari_gametes.vision.palette import EXCLUDED, UNSCORED

SMALL_LIST = f"QComboBox {{ {SMALL_FONT}; padding: 2px 0 2px 4px; min-width: 0 }}"
"""The style of a combo box that shares its row with others."""

_TAG = "tag"
_DRAWN = "drawn"

AS_FOUND = "As found"
"""The order of the files. It is the only order in which a count that stops early is unbiased."""


class Browser(QWidget):
    """Fills a gallery with the filtered and sorted cells.

    The selected cell always stays in the gallery, so that it does not vanish after a tag or an undo.

    Parameters
    ----------
    orders : sequence of str
        The sort orders other than `AS_FOUND`.
    ranks : callable
        Returns a (cells,) float array for one of those orders. The highest values come first, and NaN last.

    Attributes
    ----------
    count : QLabel
        The number of cells that pass the filters, and a legend for colours other than those of the user's classes.
    rearranged : Signal
        Emitted when the user has changed a filter or the order.
    """

    rearranged = Signal()

    def __init__(self, gallery: Gallery, orders: Sequence[str], ranks: Callable[[str], Floats]) -> None:
        super().__init__()
        self._gallery = gallery
        self._ranks = ranks
        self._stack: ResultStack[Any] | None = None
        self._sorted_rows: Integers = np.zeros(0, int)  # the stack's row numbers, in display order
        self.filters = Filters()
        self.filters.changed.connect(self._on_filters_changed)
        self.order = QComboBox(toolTip="A count that stops early is unbiased only in the order As found.")
        self.order.setStyleSheet(SMALL_LIST)
        self.order.addItems([AS_FOUND, *orders])
        self.order.currentIndexChanged.connect(self._on_order_changed)
        self.count = QLabel()
        self.count.setStyleSheet(f"QLabel {{ {SMALL_FONT} }}")
        self.count.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        footer = row(self.count, self.order)
        footer.layout().setStretch(0, 1)
        fill_page(self, self.filters, gallery, footer, growing=gallery)
        self.layout().setContentsMargins(0, 0, 0, 0)

    def clear(self) -> None:
        """Empty the gallery, and reset the filters."""
        self._stack = None
        self._gallery.set_ids([])
        self.filters.reset()
        self.count.clear()

    def show_cells(self, stack: ResultStack[Any], sort: bool) -> None:
        """Show some results. Unless `sort` is set, the order is kept if the cells are the same as before."""
        sort = sort or self._stack is None or not np.array_equal(stack.rows["id"], self._stack.rows["id"])
        self._stack = stack
        if sort:
            self._sort(stack)
        self.filters.add_entries(stack)
        self.apply_filters(also=self._gallery.current)

    def apply_filters(self, also: int) -> None:
        """Show the cells that pass the filters, and also the cell with the id `also`."""
        if self._stack is None:
            return
        ids = self._stack.rows["id"]
        passes = self.filters.passing(self._stack)
        is_shown = passes | (ids == also)
        shown_rows = self._sorted_rows[is_shown[self._sorted_rows]]
        self._gallery.set_ids(ids[shown_rows].tolist())
        self.count.setText(f"{passes.sum()} of {len(ids)} {_colour_legend(self._stack)}")

    def passing_ids(self) -> list[int]:
        """List the cells that pass the filters. Objects that are not counted pass only a filter by their status."""
        if self._stack is None:
            return []
        passes = self.filters.passing(self._stack)
        if self.filters.status.value is None:
            passes &= np.concatenate([frame.are_counted for frame in self._stack.frames])
        return self._stack.rows["id"][passes].tolist()

    def _sort(self, stack: ResultStack[Any]) -> None:
        if self.order.currentText() == AS_FOUND:
            self._sorted_rows = np.argsort(stack.rows["status"] != SCORED, kind="stable")
        else:
            self._sorted_rows = np.argsort(-self._ranks(self.order.currentText()), kind="stable")

    def _on_filters_changed(self) -> None:
        if self._stack is not None:
            self.apply_filters(also=NO_CELL)
            self.rearranged.emit()

    def _on_order_changed(self) -> None:
        if self._stack is not None:
            self._sort(self._stack)
            self._gallery.pick(NO_CELL)
            self._on_filters_changed()


class Filters(QWidget):
    """Filters by sample, class or tag, status, and whether a cell is reviewed. Any change emits `changed`."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.sample = Choice("All samples")
        self.cell_class = Choice("All classes")
        self.status = Choice("Any status")
        self.unreviewed = QCheckBox(
            "Unreviewed", toolTip="Only the cells that have not been reviewed, which have no ✓."
        )
        self.unreviewed.setStyleSheet(f"QCheckBox {{ {SMALL_FONT} }}")
        self.unreviewed.toggled.connect(lambda: self.changed.emit())
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        for choice in (self.sample, self.cell_class, self.status):
            choice.currentIndexChanged.connect(lambda: self.changed.emit())
            layout.addWidget(choice, stretch=1)
        layout.addWidget(self.unreviewed)

    def reset(self) -> None:
        """Clear all filters and remove their entries."""
        self.blockSignals(True)
        for choice in (self.sample, self.cell_class, self.status):
            choice.reset()
        self.unreviewed.setChecked(False)
        self.blockSignals(False)

    def add_entries(self, stack: ResultStack[Any]) -> None:
        """Add entries for the samples, classes, tags and statuses in some results."""
        settings = stack.analysis.settings
        classes = filter(None, append_new_names(settings.classes, sorted(set(stack.rows["class"]))))
        self.sample.add_entries({frame.place.sample: frame.place.sample for frame in stack.frames})
        self.cell_class.add_entries({"": "no class"} | {name: class_title(name) for name in classes})
        self.cell_class.add_entries({(_TAG, name): f"tag: {name}" for name in settings.tags if name})
        self.status.add_entries({status: status for status in sorted(set(stack.rows["status"]))})
        if stack.rows["drawn"].any():
            self.status.add_entries({_DRAWN: _DRAWN})

    def passing(self, stack: ResultStack[Any]) -> Booleans:
        """Return a (cells,) bool array of the stack's rows that pass the filters."""
        rows = stack.rows
        passes = np.ones(len(rows["id"]), bool)
        if self.sample.value is not None:
            passes &= rows["sample"] == self.sample.value
        if self.status.value == _DRAWN:
            passes &= rows["drawn"].astype(bool)
        elif self.status.value is not None:
            passes &= rows["status"] == self.status.value
        wanted = self.cell_class.value
        if isinstance(wanted, tuple):
            _, tag = wanted
            passes &= np.array([tag in own for frame in stack.frames for own in frame.tags], bool)
        elif wanted is not None:
            passes &= (rows["class"] == wanted) | ((rows["reviewed_class"] == wanted) & (wanted != ""))
        if self.unreviewed.isChecked():
            passes &= ~np.concatenate([frame.are_reviewed for frame in stack.frames])
        return passes


class Choice(QComboBox):
    """A combo box for one filter. The first entry matches everything, and each other entry has a value."""

    def __init__(self, all_label: str) -> None:
        super().__init__()
        self.addItem(all_label)
        self.setStyleSheet(SMALL_LIST)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._values: list[object] = [None]

    @property
    def value(self) -> object:
        """The value of the selected entry, or None for the first."""
        return self._values[self.currentIndex()]

    def choose(self, value: object) -> None:
        """Select the entry with the given value."""
        self.setCurrentIndex(self._values.index(value))

    def toggle(self, value: object) -> None:
        """Select a value, or clear the filter if that value is already selected."""
        self.choose(None if value == self.value else value)

    def add_entries(self, titles: dict[object, str]) -> None:
        """Add entries for new values. Entries are never removed, so that the selection stays valid."""
        for value, title in titles.items():
            if value not in self._values:
                self._values.append(value)
                self.addItem(title)
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0))

    def reset(self) -> None:
        """Remove all entries but the first."""
        self.setCurrentIndex(0)
        while self.count() > 1:
            self.removeItem(1)
        self._values = [None]


def _colour_legend(stack: ResultStack[Any]) -> str:
    """Return an HTML legend for the tile colours that do not belong to one of the user's classes."""
    classes = stack.analysis.settings.classes
    meanings = {UNSCORED: "no class", EXCLUDED: "not scored"}
    for name, colour in set(zip(stack.rows["class"].tolist(), stack.colours, strict=True)):
        if name and name not in classes:
            meanings[colour] = name
    occurring = set(stack.colours)
    return " ".join(
        f'<font color="{colour}">■</font>&nbsp;{escape(meaning)}'
        for colour, meaning in sorted(meanings.items(), key=lambda pair: pair[1])
        if colour in occurring
    )
