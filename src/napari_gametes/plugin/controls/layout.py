"""Small pieces that widgets are put together from."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QSize, Qt
from qtpy.QtGui import QImage, QPixmap
from qtpy.QtWidgets import (
    QFileDialog,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from napari_gametes.plugin.controls.notices import notices
from napari_gametes.plugin.outputs import unwrapped
from napari_gametes.vision.arrays import Array


def _filled(layout: Any, parts: tuple[Any, ...]) -> QWidget:
    holder = QWidget()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for part in parts:
        if part is None:
            layout.addStretch()
        else:
            layout.addWidget(getattr(part, "native", part))
    holder.setLayout(layout)
    return holder


def column(*parts: Any) -> QWidget:
    """Qt or magicgui widgets, one below the other. None is empty space."""
    return _filled(QVBoxLayout(), parts)


def row(*parts: Any) -> QWidget:
    return _filled(QHBoxLayout(), parts)


def labelled(fields: dict[str, Any]) -> QWidget:
    layout = QFormLayout()
    for title, field in fields.items():
        native = getattr(field, "native", field)
        native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        name = QLabel(title)
        name.setToolTip(native.toolTip())
        layout.addRow(name, native)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    return _filled(layout, ())


def scrolling(content: QWidget) -> QScrollArea:
    area = QScrollArea()
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setWidget(content)
    return area


def text(content: str = "") -> QLabel:
    """Wrapped, and never read as HTML, since it may hold file names."""
    label = QLabel(content)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    return label


def button(title: str, action: Callable[[], object], tip: str = "") -> QPushButton:
    def act() -> None:
        with notices():
            action()

    made = QPushButton(title)
    made.setToolTip(tip)
    made.clicked.connect(act)
    return made


def pixmap(pixels: Array, zoom: int = 1) -> QPixmap:
    """From 8-bit grey or RGB."""
    pixels = np.ascontiguousarray(pixels.repeat(zoom, 0).repeat(zoom, 1))
    kind = QImage.Format.Format_RGB888 if pixels.ndim == 3 else QImage.Format.Format_Grayscale8
    return QPixmap.fromImage(QImage(pixels.tobytes(), pixels.shape[1], pixels.shape[0], pixels.strides[0], kind).copy())


def ask_folder(parent: QWidget, title: str, then: Callable[[Path], object]) -> None:
    if path := QFileDialog.getExistingDirectory(parent, title):
        then(Path(path))


def ask_file(parent: QWidget, title: str, suffix: str, then: Callable[[Path], object], saving: bool = False) -> None:
    dialog = QFileDialog(parent, title, filter=f"*.{suffix}")
    dialog.setDefaultSuffix(suffix)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave if saving else QFileDialog.AcceptMode.AcceptOpen)
    if dialog.exec():
        then(Path(dialog.selectedFiles()[0]))


class Dock(QWidget):
    """A widget in the Plugins menu. Its connections are undone, and its work stopped, when napari closes it."""

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer = unwrapped(viewer)
        self.on_close: list[Callable[[], object]] = []
        self.setLayout(QVBoxLayout())
        self.layout().setContentsMargins(4, 4, 4, 4)

    def listen(self, event: Any, callback: Callable[..., object]) -> None:
        event.connect(callback)
        self.on_close.append(lambda: event.disconnect(callback))

    def shut_down(self) -> None:
        while self.on_close:
            self.on_close.pop()()

    def event(self, event: Any) -> bool:
        if event.type() == QEvent.Type.Close or (event.type() == QEvent.Type.ParentChange and self.parent() is None):
            self.shut_down()
        return bool(super().event(event))

    def sizeHint(self) -> QSize:
        return QSize(380, 600)
