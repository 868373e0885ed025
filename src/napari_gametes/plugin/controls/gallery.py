"""A gallery of cells that draws only those in view, and takes the review keys."""

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QAbstractListModel, QSize, Qt, Signal
from qtpy.QtGui import QColor, QPainter, QPen
from qtpy.QtWidgets import QListView, QStyle, QStyledItemDelegate

from napari_gametes.plugin.controls.layout import pixmap
from napari_gametes.plugin.controls.notices import notices
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.palette import YELLOW

Tile = tuple[Array, str, str]
"""A picture, its caption and its colour."""
_CAPTION = 16


class _Ids(QAbstractListModel):
    ids: tuple[int, ...] = ()

    def rowCount(self, parent: Any = None) -> int:
        return len(self.ids)

    def data(self, index: Any, role: int = 0) -> None:
        return None


class _Tiles(QStyledItemDelegate):
    def sizeHint(self, option: Any, index: Any) -> QSize:
        return self.parent().gridSize()

    def paint(self, painter: QPainter, option: Any, index: Any) -> None:
        gallery, box = self.parent(), option.rect.adjusted(2, 2, -2, -2)
        picture, caption, colour = gallery.tile(gallery.ids[index.row()])
        painter.save()
        painter.fillRect(box, QColor(colour))
        painter.drawPixmap(box.adjusted(0, 0, 0, -_CAPTION), pixmap(picture))
        painter.setPen(QColor("black"))
        painter.drawText(box, Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignHCenter, caption)
        if option.state & QStyle.StateFlag.State_Selected:
            painter.setPen(QPen(QColor(YELLOW), 4))
            painter.drawRect(box)
        painter.restore()


class Gallery(QListView):
    """`keys` maps a key's text to what it does."""

    picked = Signal(int)

    def __init__(self, tile: Callable[[int], Tile], size: tuple[int, int]) -> None:
        super().__init__()
        self.tile = tile
        self.keys: dict[str, Callable[[], object]] = {}
        self._ids = _Ids(self)
        self.setModel(self._ids)
        self.setItemDelegate(_Tiles(self))
        self.setViewMode(QListView.ViewMode.IconMode)
        self.setMovement(QListView.Movement.Static)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setUniformItemSizes(True)
        self.setGridSize(QSize(size[0] + 4, size[1] + _CAPTION + 4))
        self.setMinimumHeight(self.gridSize().height() + 6)
        self.selectionModel().currentChanged.connect(lambda *_: self.current and self.picked.emit(self.current))

    @property
    def ids(self) -> tuple[int, ...]:
        return self._ids.ids

    @property
    def current(self) -> int:
        """The selected cell's id, or 0."""
        return self.ids[self.currentIndex().row()] if self.currentIndex().isValid() else 0

    def set_ids(self, ids: list[int]) -> None:
        current = self.current
        self._ids.beginResetModel()
        self._ids.ids = tuple(ids)
        self._ids.endResetModel()
        self.blockSignals(True)
        self.pick(current)
        self.blockSignals(False)

    def pick(self, cell_id: int) -> None:
        if cell_id in self.ids:
            self.setCurrentIndex(self._ids.index(self.ids.index(cell_id)))

    def advance(self) -> None:
        if self.currentIndex().row() + 1 < len(self.ids):
            self.pick(self.ids[self.currentIndex().row() + 1])

    def _action(self, event: Any) -> Callable[[], object] | None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            return self.keys.get("u") if event.key() == Qt.Key.Key_Z else None
        return self.keys.get(event.text().lower())

    def event(self, event: Any) -> bool:
        if event.type() == event.Type.ShortcutOverride and self._action(event):
            event.accept()  # ahead of napari's own shortcuts
            return True
        return bool(super().event(event))

    def keyPressEvent(self, event: Any) -> None:
        if action := self._action(event):
            with notices():
                action()
        else:
            super().keyPressEvent(event)

    def sizeHint(self) -> QSize:
        return self.minimumSize()
