"""A gallery of cells that draws only those in view, and takes the review keys."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from qtpy.QtCore import QAbstractListModel, QEvent, QSize, Qt, Signal
from qtpy.QtGui import QColor, QPainter, QPen
from qtpy.QtWidgets import QListView, QStyle, QStyledItemDelegate

from napari_gametes.plugin.controls.layout import pixmap
from napari_gametes.plugin.controls.notices import notices
from napari_gametes.vision.arrays import Bytes
from napari_gametes.vision.palette import YELLOW

NO_CELL = 0
UNDO_KEY = "u"
# In pixels
_CAPTION_HEIGHT = 16
_MARGIN = 2
_SELECTION_WIDTH = 4


@dataclass(frozen=True)
class Tile:
    """A cell's grey or RGB `picture`, its `caption`, and the `colour` behind that."""

    picture: Bytes
    caption: str
    colour: str


class _Ids(QAbstractListModel):
    """Tells the view only how many cells there are; `_TilePainter` asks for each as it is drawn."""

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
        painter.save()
        painter.fillRect(box, QColor(tile.colour))
        painter.drawPixmap(box.adjusted(0, 0, 0, -_CAPTION_HEIGHT), pixmap(tile.picture))
        painter.setPen(QColor("black"))
        painter.drawText(box, Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignHCenter, tile.caption)
        if option.state & QStyle.StateFlag.State_Selected:
            painter.setPen(QPen(QColor(YELLOW), _SELECTION_WIDTH))
            painter.drawRect(box)
        painter.restore()


class Gallery(QListView):
    """Tiles of cells, of which one is selected.

    Parameters
    ----------
    tile : callable
        From a cell's id to its `Tile`.
    picture_size : tuple of int
        The width and height at which pictures are drawn.

    Attributes
    ----------
    keys : dict of str to callable
        What each key does, by its text in lower case.
    """

    picked = Signal(int)

    def __init__(self, tile: Callable[[int], Tile], picture_size: tuple[int, int]) -> None:
        super().__init__()
        self.tile = tile
        self.keys: dict[str, Callable[[], object]] = {}
        self._list = _Ids(self)
        self.setModel(self._list)
        self.setItemDelegate(_TilePainter(self))
        self.setViewMode(QListView.ViewMode.IconMode)
        self.setMovement(QListView.Movement.Static)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setUniformItemSizes(True)
        width, height = picture_size
        self.setGridSize(QSize(width + 2 * _MARGIN, height + _CAPTION_HEIGHT + 2 * _MARGIN))
        self.setMinimumHeight(self.gridSize().height() + 3 * _MARGIN)
        self.selectionModel().currentChanged.connect(self._announce)

    @property
    def ids(self) -> tuple[int, ...]:
        """The cells, in the order shown."""
        return self._list.ids

    @property
    def current(self) -> int:
        """The selected cell's id, or `NO_CELL`."""
        return self.ids[self.currentIndex().row()] if self.currentIndex().isValid() else NO_CELL

    def set_ids(self, ids: list[int]) -> None:
        """Show other cells, and keep the selection where it can be kept."""
        current = self.current
        self._list.beginResetModel()
        self._list.ids = tuple(ids)
        self._list.endResetModel()
        self.blockSignals(True)
        self.pick(current)
        self.blockSignals(False)

    def pick(self, cell_id: int) -> None:
        """Select a cell."""
        if cell_id in self.ids:
            self.setCurrentIndex(self._list.index(self.ids.index(cell_id)))

    def advance(self) -> None:
        """Select the next cell."""
        following = self.currentIndex().row() + 1
        if following < len(self.ids):
            self.pick(self.ids[following])

    def event(self, event: Any) -> bool:
        """Claim the review keys ahead of napari's own shortcuts."""
        if event.type() == QEvent.Type.ShortcutOverride and self._action_for(event):
            event.accept()
            return True
        return bool(super().event(event))

    def keyPressEvent(self, event: Any) -> None:
        """Do what a review key stands for."""
        action = self._action_for(event)
        if action is None:
            super().keyPressEvent(event)
            return
        with notices():
            action()

    def sizeHint(self) -> QSize:
        """Ask for one row; it grows into whatever room is left."""
        return self.minimumSize()

    def _announce(self, *_: Any) -> None:
        if self.current != NO_CELL:
            self.picked.emit(self.current)

    def _action_for(self, event: Any) -> Callable[[], object] | None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            return self.keys.get(UNDO_KEY) if event.key() == Qt.Key.Key_Z else None
        return self.keys.get(event.text().lower())
