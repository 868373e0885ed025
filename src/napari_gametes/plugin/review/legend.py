"""The gallery's legend: a coloured button with a shortcut key for each class and tag."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QAction
from qtpy.QtWidgets import QInputDialog, QLineEdit, QPushButton, QWidget
from superqt import QFlowLayout

from napari_gametes.core.classes import class_colours, class_title
from napari_gametes.plugin.controls.gallery import text_colour_on
from napari_gametes.plugin.controls.layout import SMALL_FONT, button
from napari_gametes.plugin.review.keys import CLASS_KEYS, TAG_KEYS
from napari_gametes.vision.palette import YELLOW

CLASSES = "classes"
TAGS = "tags"

# In pixels
_SPACING = 3
_FIELD_WIDTH = 78
_BUTTON_HEIGHT = 21


def key_button(key: str, title: str, action: Callable[[], object], tip: str = "", colour: str = "") -> QPushButton:
    """Make a small button that shows its shortcut key and does not take the focus."""
    new_button = button(f"{key.upper()} {title}".strip().replace("&", "&&"), action, tip)
    new_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    new_button.setFixedHeight(_BUTTON_HEIGHT)
    coloured = f"background: {colour}; color: {text_colour_on(colour)};" if colour else ""
    new_button.setStyleSheet(
        f"QPushButton {{ {SMALL_FONT}; padding: 0 2px; border: 2px solid transparent; {coloured} }}"
        f"QPushButton:checked {{ border-color: {YELLOW} }}"
    )
    return new_button


def add_flow_layout(container: QWidget) -> QFlowLayout:
    """Install a layout that wraps onto new lines."""
    layout = QFlowLayout(container)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setHorizontalSpacing(_SPACING)
    layout.setVerticalSpacing(_SPACING)
    return layout


class Legend(QWidget):
    """Shows the settings `classes` and `tags` as buttons, and lets the user add, rename and remove names.

    A button or its key calls `assign_class` or `toggle_tag` with the name.

    Attributes
    ----------
    actions_by_key : dict of str to callable
        The action of each name's key.
    buttons : dict of (str, str) to QPushButton
        The buttons, by setting and name.
    fields : dict of str to QLineEdit
        The fields for typing a new name, by setting.
    edited : Signal
        Emitted with a setting, an old name and its replacement. Either name may be empty.
    """

    edited = Signal(str, str, str)

    def __init__(self, assign_class: Callable[[str], object], toggle_tag: Callable[[str], object]) -> None:
        super().__init__()
        self.actions_by_key: dict[str, Callable[[], object]] = {}
        self.buttons: dict[tuple[str, str], QPushButton] = {}
        self.fields = {CLASSES: self._field(CLASSES, "Add a class"), TAGS: self._field(TAGS, "Add a tag")}
        self.fields[TAGS].setToolTip(
            "A defect. A cell has one class, and any number of tags. Add its tags before its class."
        )
        self._name_actions = {CLASSES: assign_class, TAGS: toggle_tag}
        self._names: dict[str, Sequence[str]] = {}
        self._flow = add_flow_layout(self)
        self.show_names((), ())

    def show_names(self, classes: Sequence[str], tags: Sequence[str]) -> None:
        """Make a button for each name. A name's position in its list determines its key."""
        names = {CLASSES: classes, TAGS: tags}
        if names == self._names:
            return
        self._names = names
        for old in self.buttons.values():
            old.hide()
            old.deleteLater()
        while self._flow.count():
            self._flow.takeAt(0)
        self.buttons = {}
        self.actions_by_key = {}
        self._add_buttons(CLASSES, CLASS_KEYS, class_colours(classes))
        self._add_buttons(TAGS, TAG_KEYS, {})

    def show_cell(self, cell_class: str, tags: Collection[str]) -> None:
        """Highlight the class that the user assigned to the selected cell, and the cell's tags."""
        for (setting, name), each in self.buttons.items():
            each.setChecked(name in tags if setting == TAGS else name == cell_class)

    def _add_buttons(self, setting: str, keys: str, colours: dict[str, str]) -> None:
        for position, name in enumerate(self._names[setting]):
            if not name:
                continue
            key = keys[position] if position < len(keys) else ""
            action = partial(self._name_actions[setting], name)
            new_button = key_button(
                key, class_title(name), action, "Right-click to rename or remove it.", colours.get(name, "")
            )
            new_button.setCheckable(True)
            new_button.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
            for title, edit in (("Rename…", self._rename), ("Remove", self._remove)):
                entry = QAction(title, new_button)
                entry.triggered.connect(partial(edit, setting, name))
                new_button.addAction(entry)
            self.buttons[setting, name] = new_button
            self._flow.addWidget(new_button)
            if key:
                self.actions_by_key[key] = action
        self._flow.addWidget(self.fields[setting])

    def _field(self, setting: str, placeholder: str) -> QLineEdit:
        field = _NameField(placeholderText=placeholder)
        field.setFocusPolicy(Qt.FocusPolicy.ClickFocus)  # only by a click, since it would capture the review's keys
        field.setFixedSize(_FIELD_WIDTH, _BUTTON_HEIGHT)
        field.setStyleSheet(f"QLineEdit {{ {SMALL_FONT}; min-height: 0 }}")
        field.returnPressed.connect(partial(self._add, setting))
        return field

    def _add(self, setting: str) -> None:
        typed = self.fields[setting].text()
        self.fields[setting].clear()
        self.edited.emit(setting, "", typed)

    def _rename(self, setting: str, name: str, *_: object) -> None:
        typed, was_accepted = QInputDialog.getText(self, "Rename", "It keeps its key and colour.", text=name)
        if was_accepted and typed.strip():
            self.edited.emit(setting, name, typed)

    def _remove(self, setting: str, name: str, *_: object) -> None:
        self.edited.emit(setting, name, "")


class _NameField(QLineEdit):
    def keyPressEvent(self, event: Any) -> None:
        """Release the focus on Escape, so that the review's keys work again."""
        if event.key() == Qt.Key.Key_Escape:
            self.clear()
            self.clearFocus()
        else:
            super().keyPressEvent(event)
