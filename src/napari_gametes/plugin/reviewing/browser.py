"""The gallery, with the filters and the order that say which cells it shows."""

from collections.abc import Callable, Sequence
from html import escape
from typing import Any

import numpy as np
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QComboBox, QLabel, QSizePolicy, QWidget

from napari_gametes.core.cells import SCORED
from napari_gametes.core.stack import ResultStack
from napari_gametes.plugin.controls.gallery import NO_CELL, Gallery
from napari_gametes.plugin.controls.layout import SMALL_FONT, fill_page, row
from napari_gametes.plugin.reviewing.filters import SMALL_LIST, Filters
from napari_gametes.vision.arrays import Floats, Integers
from napari_gametes.vision.palette import EXCLUDED, UNSCORED

AS_FOUND = "As found"
"""The order of the files. Only in it is a count that stops early a fair sample."""


class Browser(QWidget):
    """The chosen cell always stays in the gallery, so that a tag or an undo does not take it from under the hand.

    Parameters
    ----------
    gallery : Gallery
        Which it fills.
    orders : sequence of str
        Those that there are beside `AS_FOUND`.
    ranks : callable
        From one of these to a (cells,) float array whose highest come first, and NaN last.

    Attributes
    ----------
    count : QLabel
        How many cells pass the filters, and the legend of the colours that are no class of the user's.
    rearranged : Signal
        Emitted when the user has changed a filter or the order.
    """

    rearranged = Signal()

    def __init__(self, gallery: Gallery, orders: Sequence[str], ranks: Callable[[str], Floats]) -> None:
        super().__init__()
        self._gallery = gallery
        self._ranks = ranks
        self._stack: ResultStack[Any] | None = None
        self._in_order: Integers = np.zeros(0, int)  # the stack's rows
        self.filters = Filters()
        self.filters.changed.connect(self._follow_filters)
        self.order = QComboBox(toolTip="A count that stops early is fair only in the order as found.")
        self.order.setStyleSheet(SMALL_LIST)
        self.order.addItems([AS_FOUND, *orders])
        self.order.currentIndexChanged.connect(self._follow_order)
        self.count = QLabel()
        self.count.setStyleSheet(f"QLabel {{ {SMALL_FONT} }}")
        self.count.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        foot = row(self.count, self.order)
        foot.layout().setStretch(0, 1)
        fill_page(self, self.filters, gallery, foot, growing=gallery)
        self.layout().setContentsMargins(0, 0, 0, 0)

    def clear(self) -> None:
        """Show no cell, and open the filters."""
        self._stack = None
        self._gallery.set_ids([])
        self.filters.reset()
        self.count.clear()

    def show_cells(self, stack: ResultStack[Any], sort: bool) -> None:
        """Show some results. Without `sort` they have the same cells as the last, and these keep their order."""
        sort = sort or self._stack is None or not np.array_equal(stack.rows["id"], self._stack.rows["id"])
        self._stack = stack
        if sort:
            self._sort(stack)
        self.filters.offer(stack)
        self.apply_filters(also=self._gallery.current)

    def apply_filters(self, also: int) -> None:
        """Show the cells that pass the filters, and one more."""
        if self._stack is None:
            return
        ids = self._stack.rows["id"]
        passes = self.filters.passing(self._stack)
        is_shown = passes | (ids == also)
        shown_rows = self._in_order[is_shown[self._in_order]]
        self._gallery.set_ids(ids[shown_rows].tolist())
        self.count.setText(f"{passes.sum()} of {len(ids)} {_other_colours(self._stack)}")

    def _sort(self, stack: ResultStack[Any]) -> None:
        if self.order.currentText() == AS_FOUND:
            self._in_order = np.argsort(stack.rows["status"] != SCORED, kind="stable")
        else:
            self._in_order = np.argsort(-self._ranks(self.order.currentText()), kind="stable")

    def _follow_filters(self) -> None:
        if self._stack is not None:
            self.apply_filters(also=NO_CELL)
            self.rearranged.emit()

    def _follow_order(self) -> None:
        if self._stack is not None:
            self._sort(self._stack)
            self._gallery.pick(NO_CELL)
            self._follow_filters()


def _other_colours(stack: ResultStack[Any]) -> str:
    """Explain the colours of the tiles that are of no class of the user's."""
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
