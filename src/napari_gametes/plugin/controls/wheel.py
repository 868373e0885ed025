"""Keep the mouse wheel from changing a value unnoticed, which a protocol would then remember."""

from typing import Any

from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QWidget


class _WheelFilter(QObject):
    """Passes the wheel on to the page."""

    def eventFilter(self, field: Any, event: Any) -> bool:
        if event.type() != QEvent.Type.Wheel or field.hasFocus():
            return False
        event.ignore()
        return True


def scroll_past(field: QWidget) -> None:
    """Let the wheel scroll the page under a list or a number, until that has been clicked."""
    field.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    field.installEventFilter(_WheelFilter(field))
