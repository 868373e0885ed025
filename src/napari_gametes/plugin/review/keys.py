"""The review's keyboard shortcuts, which work wherever the focus is in napari's window."""

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QEvent, QObject, Qt, QTimer
from qtpy.QtWidgets import (
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QDockWidget,
    QLineEdit,
    QMainWindow,
    QPlainTextEdit,
    QTableView,
    QTextEdit,
    QWidget,
)

from napari_gametes.core.layers import ROLE
from napari_gametes.plugin.controls.dock import find_ancestor, is_in_view
from napari_gametes.plugin.controls.errors import show_errors

CLASS_KEYS = "123456789"
TAG_KEYS = "sdfghjkl"  # the home row; Shift with a digit gives different symbols on different keyboards
NEXT_KEY = "n"
BACK_KEY = "b"
UNDO_KEY = "u"
HIDE_KEY = "o"

_HINT = "Review: <1> to <9> assign a class, <N> goes to the next cell, <U> undoes, holding <O> hides the overlays."
# Includes the keys of napari's brush, eraser and other drawing tools.
_RESERVED_KEYS = {HIDE_KEY, *CLASS_KEYS, *TAG_KEYS, *"epit"}
_KEY_EVENTS = (QEvent.Type.ShortcutOverride, QEvent.Type.KeyPress, QEvent.Type.KeyRelease)
_MODIFIERS = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier | Qt.KeyboardModifier.MetaModifier


class ReviewKeys(QObject):
    """Handles keys before napari's shortcuts do while a panel is in view, unless they are typed into a text field.

    It filters the events of whichever widget has the focus, because a filter on the whole application would run
    for every event of every object. While one of napari's drawing tools is active, Space and Ctrl+Z are left to
    napari.

    Parameters
    ----------
    panel : QWidget
        The Review tab.
    home : QWidget
        The part of the tab that initially has the focus.
    hint : str
        The text for the status bar.

    Attributes
    ----------
    actions : dict of str to callable
        The action of each key, by its text in lower case.
    """

    def __init__(self, panel: QWidget, home: QWidget, viewer: Any, hint: str = _HINT) -> None:
        super().__init__(panel)
        self.actions: dict[str, Callable[[], object]] = {}
        self._panel = panel
        self._home = home
        self._hint = hint
        self._viewer = viewer
        self._hidden: list[Any] = []
        home.installEventFilter(self)
        QApplication.instance().focusChanged.connect(self._on_focus_changed)
        viewer.events.help.connect(self._replace_hint)

    def take_priority(self) -> None:
        """Take priority over any other visible panel. Qt calls the most recently installed filter first."""
        window = find_ancestor(self._panel, QMainWindow)  # it receives the keys while no widget has the focus
        for widget in (window, QApplication.focusWidget()):
            if widget is not None:
                widget.installEventFilter(self)

    def update_hint(self) -> None:
        """Show the review's hint in the status bar while it handles the keys, and napari's hint otherwise."""
        active = self._viewer.layers.selection.active
        if self._is_active():
            self._viewer.help = self._hint
        elif self._viewer.help == self._hint:
            self._viewer.help = active.help if active else ""

    def stop(self) -> None:
        """Disconnect from the viewer and from focus changes."""
        self._viewer.events.help.disconnect(self._replace_hint)
        self.update_hint()
        QApplication.instance().focusChanged.disconnect(self._on_focus_changed)

    def eventFilter(self, receiver: Any, event: Any) -> bool:
        """Run the action of a review key, and stop the event from going further."""
        if event.type() not in _KEY_EVENTS:
            return False
        key = self._key_of(event)
        if (key not in self.actions and key not in _RESERVED_KEYS) or not self._is_listening(receiver):
            return False
        event.accept()
        if key == HIDE_KEY and event.type() != QEvent.Type.ShortcutOverride and not event.isAutoRepeat():
            self._hide_overlays(event.type() == QEvent.Type.KeyPress)
        is_unwanted_repeat = event.isAutoRepeat() and key not in (NEXT_KEY, BACK_KEY)
        if event.type() == QEvent.Type.KeyPress and key in self.actions and not is_unwanted_repeat:
            with show_errors(self._panel):
                self.actions[key]()
        return True

    def _hide_overlays(self, is_held: bool) -> None:
        """Hide the visible result layers, or show those again."""
        if is_held:
            self._hidden += [layer for layer in self._viewer.layers if ROLE in layer.metadata and layer.visible]
        for layer in self._hidden:
            layer.visible = not is_held
        if not is_held:
            self._hidden = []

    def _on_focus_changed(self, before: QWidget | None, now: QWidget | None) -> None:
        self._hide_overlays(False)  # the key's release may go elsewhere
        is_always_watched = before is self._home or isinstance(before, QMainWindow)
        if before is not None and not is_always_watched:
            before.removeEventFilter(self)
        if now is not None:
            now.installEventFilter(self)

    def _key_of(self, event: Any) -> str:
        """Return an event's key as `actions` names it, or an empty string if the review must not handle it."""
        has_modifier = event.modifiers() & _MODIFIERS
        is_napari_shortcut = event.key() == Qt.Key.Key_Space or bool(has_modifier)
        if is_napari_shortcut and is_drawing(self._viewer):
            return ""
        if event.modifiers() == Qt.KeyboardModifier.ControlModifier and event.key() == Qt.Key.Key_Z:
            return UNDO_KEY
        if has_modifier:
            return ""
        return NEXT_KEY if event.key() == Qt.Key.Key_Space else str(event.text()).lower()

    def _is_listening(self, receiver: QWidget) -> bool:
        is_dialog_or_menu = not isinstance(receiver.window(), (QMainWindow, QDockWidget))
        is_own_window = find_ancestor(receiver, QMainWindow) is find_ancestor(self._panel, QMainWindow)
        return self._is_active() and is_own_window and not is_dialog_or_menu and not _accepts_text(receiver)

    def _is_active(self) -> bool:
        return bool(self._panel.isEnabled() and is_in_view(self._panel))

    def _replace_hint(self, _: Any) -> None:
        if self._is_active():
            QTimer.singleShot(0, self.update_hint)  # napari is still sending its own hint to the status bar


def is_drawing(viewer: Any) -> bool:
    """Return whether the active layer has a tool other than pan and zoom selected."""
    active = viewer.layers.selection.active
    return active is not None and active.mode != "pan_zoom"


def _accepts_text(widget: QWidget) -> bool:
    if isinstance(widget, (QLineEdit, QTextEdit, QPlainTextEdit, QAbstractSpinBox)):
        return not widget.isReadOnly()
    if isinstance(widget, QComboBox):
        return bool(widget.isEditable())
    if isinstance(widget, QTableView):  # typing on a cell of the features table begins to edit it
        return bool(widget.currentIndex().flags() & Qt.ItemFlag.ItemIsEditable)
    return False
