"""Helpers that build layouts, labels, buttons and dialogs. The layouts accept both Qt and magicgui widgets."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtGui import QImage, QPixmap
from qtpy.QtWidgets import (
    QFileDialog,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QMessageBox,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from napari_gametes.io.discovery import READABLE
from napari_gametes.plugin.controls.errors import show_errors
from napari_gametes.vision.arrays import Bytes
from napari_gametes.vision.palette import ORANGE

STRETCH = object()
"""Empty space that fills the rest of a `row` or `column`."""

SMALL_FONT = "font-size: 11px"
"""The style for text where space is tight."""

_SPACING = 4  # pixels


def column(*parts: Any) -> QWidget:
    """Put widgets one below the other."""
    return _container(QVBoxLayout(), parts)


def row(*parts: Any) -> QWidget:
    """Put widgets side by side."""
    return _container(QHBoxLayout(), parts)


def fill_page(page: QWidget, *parts: Any, growing: QWidget | None = None) -> None:
    """Lay widgets out vertically on a page. The `growing` widget takes the remaining space."""
    layout = QVBoxLayout(page)
    layout.setContentsMargins(0, _SPACING, 0, 0)
    _add(layout, parts)
    if growing is not None:
        layout.setStretchFactor(growing, 1)


def labelled(fields: dict[str, Any]) -> QWidget:
    """Put each field beside its title."""
    layout = QFormLayout()
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for title, field in fields.items():
        widget = _native(field)
        widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        label = QLabel(title)
        label.setToolTip(widget.toolTip())
        layout.addRow(label, widget)
    return _container(layout, ())


def scrolling(content: QWidget) -> QScrollArea:
    """Wrap a widget in a scroll area, for screens that are too small for it."""
    area = QScrollArea()
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setWidget(content)
    return area


def text(content: str = "") -> QLabel:
    """Make a label that wraps. Its text is never parsed as HTML, since it may contain file names."""
    label = QLabel(content)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    return label


def warning_text() -> QLabel:
    """Make a highlighted `text` label, which starts hidden."""
    label = text()
    label.setStyleSheet(f"QLabel {{ border-left: 3px solid {ORANGE}; padding-left: 3px }}")
    label.hide()
    return label


def set_warning(label: QLabel, message: str) -> None:
    """Show a message in a `warning_text` label, or hide the label if the message is empty."""
    label.setText(message)
    label.setVisible(bool(message))


def button(title: str, action: Callable[[], object], tip: str = "") -> QPushButton:
    """Make a button whose errors are shown as messages."""

    def run_action() -> None:
        with show_errors(push_button):
            action()

    push_button = QPushButton(title)
    push_button.setToolTip(tip)
    push_button.clicked.connect(run_action)
    return push_button


def pixmap(pixels: Bytes, zoom: int = 1) -> QPixmap:
    """Convert a (height, width) grey or (height, width, 3) RGB image to a pixmap, enlarged `zoom` times."""
    pixels = np.ascontiguousarray(pixels.repeat(zoom, axis=0).repeat(zoom, axis=1))
    height, width = pixels.shape[:2]
    kind = QImage.Format.Format_RGB888 if pixels.ndim == 3 else QImage.Format.Format_Grayscale8
    return QPixmap.fromImage(QImage(pixels.tobytes(), width, height, pixels.strides[0], kind).copy())


def ignore_wheel_until_focused(field: QWidget) -> None:
    """Make the mouse wheel scroll the page, and not change a field, until the field has been clicked."""
    field.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    field.installEventFilter(_WheelFilter(field))


class _WheelFilter(QObject):
    """Passes wheel events on to the page while the field does not have the focus."""

    def eventFilter(self, field: Any, event: Any) -> bool:
        if event.type() != QEvent.Type.Wheel or field.hasFocus():
            return False
        event.ignore()
        return True


def ask_folder(parent: QWidget, title: str, then: Callable[[Path], object]) -> None:
    """Ask for a folder, and call `then` with it unless the user cancels."""
    path = QFileDialog.getExistingDirectory(parent, title)
    if path:
        then(Path(path))


def ask_file(parent: QWidget, title: str, suffix: str, then: Callable[[Path], object], saving: bool = False) -> None:
    """Ask for a file to open or to save, and call `then` with it unless the user cancels."""
    dialog = QFileDialog(parent, title, filter=f"*.{suffix}")
    dialog.setDefaultSuffix(suffix)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave if saving else QFileDialog.AcceptMode.AcceptOpen)
    if dialog.exec():
        then(Path(dialog.selectedFiles()[0]))


def confirm(parent: QWidget, problem: str, question: str) -> bool:
    """Ask the user to confirm replacing or deleting something. Both Enter and Escape answer no."""
    answers = QMessageBox.StandardButton
    answer = QMessageBox.question(parent, "Gametes", f"{problem}\n\n{question}", answers.Yes | answers.No, answers.No)
    return bool(answer == answers.Yes)


def ask_images(parent: QWidget, then: Callable[[list[Path]], object]) -> None:
    """Ask for one or more images or videos, and call `then` with them unless the user cancels."""
    patterns = " ".join(f"*{suffix} *{suffix.upper()}" for suffix in READABLE)
    paths, _ = QFileDialog.getOpenFileNames(parent, "Open images", filter=f"Images and videos ({patterns})")
    if paths:
        then([Path(path) for path in paths])


def _container(layout: Any, parts: tuple[Any, ...]) -> QWidget:
    container = QWidget()
    layout.setContentsMargins(0, 0, 0, 0)
    _add(layout, parts)
    container.setLayout(layout)
    return container


def _add(layout: Any, parts: tuple[Any, ...]) -> None:
    layout.setSpacing(_SPACING)
    for part in parts:
        if part is STRETCH:
            layout.addStretch()
        else:
            layout.addWidget(_native(part))


def _native(widget: Any) -> QWidget:
    return getattr(widget, "native", widget)
