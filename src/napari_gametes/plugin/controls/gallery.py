"""A gallery of cells that draws only the visible tiles."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from qtpy.QtCore import QAbstractListModel, QRect, QSize, Qt, Signal
from qtpy.QtGui import QColor, QPainter, QPen, qGray
from qtpy.QtWidgets import QListView, QStyle, QStyledItemDelegate

from napari_gametes.plugin.controls.layout import pixmap
from napari_gametes.vision.arrays import Bytes
from napari_gametes.vision.palette import YELLOW

NO_CELL = 0
_BACKDROP = "#262930"
_ROWS = 3  # the minimum number of visible rows
_DARK_BELOW = 100  # of 255; darker backgrounds get white text
# In pixels
_FONT_SIZE = 11
_LINE_HEIGHT = 12
_MARGIN = 2
_SELECTION_WIDTH = 4


@dataclass(frozen=True)
class Tile:
    """One cell in the gallery.

    Attributes
    ----------
    image : (height, width) or (height, width, 3) uint8 array, or None
        The grey or RGB thumbnail.
    title, details : str
        The two lines of text under the image.
    colour : str
        The background of the title, and also of the details if the cell `is_reviewed`.
    """

    image: Bytes | None
    title: str
    details: str
    colour: str
    is_reviewed: bool


def text_colour_on(colour: str) -> str:
    """Return black or white, whichever is legible on a background colour."""
    return "white" if qGray(QColor(colour).rgb()) < _DARK_BELOW else "black"


class _IdModel(QAbstractListModel):
    """A model that holds only the cell ids. `_TilePainter` requests each tile when it draws it."""

    ids: tuple[int, ...] = ()

    def rowCount(self, parent: Any = None) -> int:
        return len(self.ids)

    def data(self, index: Any, role: int = 0) -> None:
        return None


class _TilePainter(QStyledItemDelegate):
    def sizeHint(self, option: Any, index: Any) -> QSize:
        return self.parent().gridSize()

    def paint(self, painter: QPainter, option: Any, index: Any) -> None:
        gallery = self.parent()
        tile = gallery.tile(gallery.ids[index.row()])
        box = option.rect.adjusted(_MARGIN, _MARGIN, -_MARGIN, -_MARGIN)
        image_box = box.adjusted(0, 0, 0, -2 * _LINE_HEIGHT)
        painter.save()
        painter.fillRect(box, QColor(_BACKDROP))
        if tile.image is not None:
            painter.drawPixmap(image_box, pixmap(tile.image))
        font = painter.font()
        font.setPixelSize(_FONT_SIZE)
        painter.setFont(font)
        lines = ((tile.title, tile.colour), (tile.details, tile.colour if tile.is_reviewed else _BACKDROP))
        for number, (content, colour) in enumerate(lines):
            line = QRect(box.left(), image_box.bottom() + 1 + number * _LINE_HEIGHT, box.width(), _LINE_HEIGHT)
            painter.fillRect(line, QColor(colour))
            painter.setPen(QColor(text_colour_on(colour)))
            elided = painter.fontMetrics().elidedText(content, Qt.TextElideMode.ElideMiddle, box.width())
            painter.drawText(line, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextDontClip, elided)
        if option.state & QStyle.StateFlag.State_Selected:
            painter.setPen(QPen(QColor(YELLOW), _SELECTION_WIDTH))
            painter.drawRect(box)
        painter.restore()


class Gallery(QListView):
    """A grid of cell tiles, of which at most one is selected.

    `tile` returns the `Tile` for a cell id, and `image_size` is the (width, height) of the tiles' images. The
    signal `picked` is emitted with a cell's id when it is selected.
    """

    picked = Signal(int)

    def __init__(self, tile: Callable[[int], Tile], image_size: tuple[int, int]) -> None:
        super().__init__()
        self.tile = tile
        self._list = _IdModel(self)
        self.setModel(self._list)
        self.setItemDelegate(_TilePainter(self))
        self.setViewMode(QListView.ViewMode.IconMode)
        self.setMovement(QListView.Movement.Static)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setUniformItemSizes(True)
        self.set_image_size(image_size)
        self.setMinimumHeight(_ROWS * self.gridSize().height() + 2 * _MARGIN)
        self.selectionModel().currentChanged.connect(self._emit_picked)

    @property
    def ids(self) -> tuple[int, ...]:
        """The cell ids, in display order."""
        return self._list.ids

    @property
    def current(self) -> int:
        """The selected cell's id, or `NO_CELL`."""
        return self.ids[self.currentIndex().row()] if self.currentIndex().isValid() else NO_CELL

    def set_image_size(self, size: tuple[int, int]) -> None:
        """Set the (width, height) at which the images are drawn."""
        width, height = size
        self.setGridSize(QSize(width + 2 * _MARGIN, height + 2 * _LINE_HEIGHT + 2 * _MARGIN))
        self.reset()  # the view caches the size of its first tile

    def set_ids(self, ids: list[int]) -> None:
        """Set the cells to show, and keep the selection if the selected cell is among them."""
        if tuple(ids) == self.ids:
            return
        current = self.current
        scrolled_to = self.verticalScrollBar().value()
        self._list.beginResetModel()
        self._list.ids = tuple(ids)
        self._list.endResetModel()
        self.doItemsLayout()
        self.verticalScrollBar().setValue(scrolled_to)
        self.blockSignals(True)
        self.pick(current)
        self.blockSignals(False)

    def pick(self, cell_id: int) -> None:
        """Select a cell, or clear the selection with `NO_CELL`."""
        if cell_id == NO_CELL:
            self.selectionModel().clear()
        elif cell_id == self.current:
            self._emit_picked()
        elif cell_id in self.ids:
            self.setCurrentIndex(self._list.index(self.ids.index(cell_id)))

    def advance(self) -> None:
        """Select the next cell. After the last cell the selection is cleared, and then it starts again at the first."""
        next_index = self.currentIndex().row() + 1
        one_row_further = next_index + self.viewport().width() // self.gridSize().width()
        if next_index < len(self.ids):
            self.scrollTo(self._list.index(min(one_row_further, len(self.ids) - 1)))  # so that the next row is visible
        self.pick(self.ids[next_index] if next_index < len(self.ids) else NO_CELL)

    def retreat(self) -> None:
        """Select the previous cell, if there is one."""
        if self.currentIndex().row() > 0:
            self.pick(self.ids[self.currentIndex().row() - 1])

    def focusInEvent(self, event: Any) -> None:
        """Do nothing. By default Qt would select the first cell, and the canvas would jump to it."""

    def keyboardSearch(self, text: str) -> None:
        """Disable Qt's search by typing, since the tiles have no text that Qt knows of."""

    def sizeHint(self) -> QSize:
        """Return the minimum size. The gallery expands into the remaining space."""
        return self.minimumSize()

    def _emit_picked(self, *_: Any) -> None:
        if self.current != NO_CELL:
            self.picked.emit(self.current)
