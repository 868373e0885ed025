"""Show errors inside the widget where they occurred, because napari's own pop-up would take the keyboard focus."""

from collections.abc import Iterator
from contextlib import contextmanager

from napari.utils.notifications import show_error
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QApplication, QHBoxLayout, QLabel, QToolButton, QWidget

from napari_gametes.core.errors import GametesError, InternalError
from napari_gametes.vision.palette import VERMILION


class ErrorLine(QWidget):
    """Shows an error until the widget's next action. The signal `shown` is emitted with each message."""

    shown = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self._label = QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self._label.setStyleSheet(f"QLabel {{ border: 2px solid {VERMILION}; padding: 2px }}")
        self._label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._label.setMinimumWidth(1)  # or a long path would widen the dock
        dismiss = QToolButton(text="\N{MULTIPLICATION SIGN}", toolTip="Dismiss", focusPolicy=Qt.FocusPolicy.NoFocus)
        dismiss.clicked.connect(self.clear)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._label, stretch=1)
        layout.addWidget(dismiss)
        self.hide()

    def text(self) -> str:
        """Return the current message, or an empty string."""
        return str(self._label.text())

    def set_message(self, message: str) -> None:
        """Show a message, replacing the previous one."""
        self._label.setText(message)
        self.show()
        self.shown.emit(message)

    def clear(self) -> None:
        """Remove the message."""
        self._label.clear()
        self.hide()


@contextmanager
def show_errors(near: QWidget | None = None) -> Iterator[None]:
    """Show errors that the user can fix as messages, without a traceback. Report any others as internal errors.

    `near` is the widget that the user acted on. Its dock clears its previous error, and shows the new one.
    Without `near`, a visible dock shows the error, or napari does if no dock is visible.
    """
    line = _error_line_of(near)
    if line is not None:
        line.clear()
    try:
        yield
    except GametesError as error:
        show_message(str(error), near)
    except OSError as error:
        show_message(f"{error.filename or 'A file'} could not be read or written: {error.strerror or error}.", near)
    except MemoryError:
        show_message("There is not enough memory for this. Close other layers or programs, or use Batch.", near)
    except Exception as error:
        show_message(str(InternalError.from_exception(error)), near)
        raise  # napari offers the traceback, for a bug report


def show_message(message: str, near: QWidget | None = None) -> None:
    """Show an error message in the same place as `show_errors` would."""
    line = _error_line_of(near) or _error_line_of(QApplication.focusWidget()) or _visible_error_line()
    if line is None:
        show_error(message)
    else:
        line.set_message(message)


def _error_line_of(widget: QWidget | None) -> ErrorLine | None:
    """Return the error line of the dock that contains a widget."""
    while widget is not None:
        line = widget.findChild(ErrorLine, options=Qt.FindChildOption.FindDirectChildrenOnly)
        if line is not None:
            return line
        widget = widget.parentWidget()
    return None


def _visible_error_line() -> ErrorLine | None:
    for window in QApplication.topLevelWidgets():
        for line in window.findChildren(ErrorLine):
            if not line.parentWidget().visibleRegion().isEmpty():
                return line
    return None
