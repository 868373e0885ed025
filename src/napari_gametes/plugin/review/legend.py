"""The gallery's legend: a coloured button with a shortcut key for each class and tag."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QAction
from qtpy.QtWidgets import QInputDialog, QLineEdit, QPushButton, QWidget
from superqt import QFlowLayout

from napari_gametes.core.classes import class_colours, class_title
from napari_gametes.plugin.controls.gallery import ink_on
from napari_gametes.plugin.controls.layout import SMALL_FONT, button
from napari_gametes.plugin.review.keys import CLASS_KEYS, TAG_KEYS
from napari_gametes.vision.palette import YELLOW

CLASSES = "classes"
TAGS = "tags"

# In pixels
_SPACING = 3
_FIELD_WIDTH = 78
_CHIP_HEIGHT = 21


def chip(key: str, title: str, action: Callable[[], object], tip: str = "", colour: str = "") -> QPushButton:
    """Make a small button that shows its shortcut key and does not take the focus."""
    made = button(f"{key.upper()} {title}".strip().replace("&", "&&"), action, tip)
    made.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    made.setFixedHeight(_CHIP_HEIGHT)
    coloured = f"background: {colour}; color: {ink_on(colour)};" if colour else ""
    made.setStyleSheet(
        f"QPushButton {{ {SMALL_FONT}; padding: 0 2px; border: 2px solid transparent; {coloured} }}"
        f"QPushButton:checked {{ border-color: {YELLOW} }}"
    )
    return made


def flowing(holder: QWidget) -> QFlowLayout:
    """Install a layout that wraps onto new lines."""
    layout = QFlowLayout(holder)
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
    chips : dict of (str, str) to QPushButton
        The buttons, by setting and name.
    fields : dict of str to QLineEdit
        The fields for typing a new name, by setting.
    edited : Signal
        Emitted with a setting, an old name and its replacement. Either name may be empty.
    """

    edited = Signal(str, str, str)

    def __init__(self, give_class: Callable[[str], object], toggle_tag: Callable[[str], object]) -> None:
        super().__init__()
        self.actions_by_key: dict[str, Callable[[], object]] = {}
        self.chips: dict[tuple[str, str], QPushButton] = {}
        self.fields = {CLASSES: self._field(CLASSES, "Add a class"), TAGS: self._field(TAGS, "Add a tag")}
        self.fields[TAGS].setToolTip("A defect. A cell has one class, and any number of tags: give those first.")
        self._give = {CLASSES: give_class, TAGS: toggle_tag}
        self._names: dict[str, Sequence[str]] = {}
        self._flow = flowing(self)
        self.show_names((), ())

    def show_names(self, classes: Sequence[str], tags: Sequence[str]) -> None:
        """Make a button for each name. A name's position in its list determines its key."""
        names = {CLASSES: classes, TAGS: tags}
        if names == self._names:
            return
        self._names = names
        for old in self.chips.values():
            old.hide()
            old.deleteLater()
        while self._flow.count():
            self._flow.takeAt(0)
        self.chips = {}
        self.actions_by_key = {}
        self._add_chips(CLASSES, CLASS_KEYS, class_colours(classes))
        self._add_chips(TAGS, TAG_KEYS, {})

    def show_cell(self, cell_class: str, tags: Collection[str]) -> None:
        """Highlight the class that the user assigned to the selected cell, and the cell's tags."""
        for (setting, name), each in self.chips.items():
            each.setChecked(name in tags if setting == TAGS else name == cell_class)

    def _add_chips(self, setting: str, keys: str, colours: dict[str, str]) -> None:
        for place, name in enumerate(self._names[setting]):
            if not name:
                continue
            key = keys[place] if place < len(keys) else ""
            action = partial(self._give[setting], name)
            made = chip(key, class_title(name), action, "Right-click to rename or remove it.", colours.get(name, ""))
            made.setCheckable(True)
            made.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
            for title, edit in (("Rename…", self._rename), ("Remove", self._remove)):
                entry = QAction(title, made)
                entry.triggered.connect(partial(edit, setting, name))
                made.addAction(entry)
            self.chips[setting, name] = made
            self._flow.addWidget(made)
            if key:
                self.actions_by_key[key] = action
        self._flow.addWidget(self.fields[setting])

    def _field(self, setting: str, invitation: str) -> QLineEdit:
        field = _NameField(placeholderText=invitation)
        field.setFocusPolicy(Qt.FocusPolicy.ClickFocus)  # only by a click, since it would capture the review's keys
        field.setFixedSize(_FIELD_WIDTH, _CHIP_HEIGHT)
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
