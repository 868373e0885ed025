"""A magicgui form made from a settings class."""

from pathlib import Path
from types import NoneType
from typing import Any, Generic, Literal, TypeVar, get_args, get_origin

from magicgui.widgets import CheckBox, ComboBox, FloatSpinBox, LineEdit, SpinBox
from pydantic.fields import FieldInfo
from qtpy.QtWidgets import QWidget
from superqt import QCollapsible

from napari_gametes.core.settings import Settings
from napari_gametes.io.atomic import write_text
from napari_gametes.plugin.controls.layout import ask_file, button, labelled, row

S = TypeVar("S", bound=Settings)


class Form(Generic[S]):
    """`fields` has a widget for every setting. An optional number is unset at its lowest step, or at its fallback."""

    def __init__(self, kind: type[S]) -> None:
        self._kind = kind
        self._fallbacks: dict[str, float] = {}
        self._optional = {name for name, field in kind.model_fields.items() if NoneType in get_args(field.annotation)}
        self.fields = {name: _widget(name, field, name in self._optional) for name, field in kind.model_fields.items()}
        self.show(kind())

    def settings(self) -> S:
        return self._kind(**{name: self.value(name) for name in self.fields})

    def value(self, name: str) -> Any:
        field = self.fields[name]
        return None if name in self._optional and field.value in (field.min, self._fallbacks.get(name)) else field.value

    def show(self, settings: S) -> None:
        for name, value in settings:
            self.fields[name].value = self._fallbacks.get(name, self.fields[name].min) if value is None else value

    def set_fallback(self, name: str, value: float) -> None:
        """Show the value in force while the user has not set one."""
        unset = self.value(name) is None
        self._fallbacks[name] = value
        if unset:
            self.fields[name].value = value

    def section(self, *groups: str, only: tuple[str, ...] = ()) -> QWidget:
        fields = self._kind.model_fields
        names = [name for group in groups for name in fields if self._kind.group_of(name) == group]
        return labelled({str(fields[name].title): self.fields[name] for name in [*names, *only]})

    def folded(self, title: str, *groups: str, only: tuple[str, ...] = ()) -> QWidget:
        fold = QCollapsible(title)
        fold.layout().setContentsMargins(0, 0, 0, 0)
        fold.addWidget(self.section(*groups, only=only))
        return fold

    def load(self, path: Path) -> None:
        self.show(self._kind.load(path))

    def save(self, path: Path) -> None:
        write_text(path, self.settings().to_toml())

    def file_buttons(self, parent: QWidget) -> QWidget:
        tip = "The same TOML file that the command line reads."
        return row(
            button("Load settings…", lambda: ask_file(parent, "Load settings", "toml", self.load), tip),
            button("Save settings…", lambda: ask_file(parent, "Save settings", "toml", self.save, saving=True), tip),
        )


def _widget(name: str, field: FieldInfo, optional: bool) -> Any:
    common: dict[str, Any] = {"name": name, "tooltip": field.description}
    kind = get_args(field.annotation)[0] if optional else field.annotation
    if get_origin(kind) is Literal:
        return ComboBox(choices=list(get_args(kind)), **common)
    if kind in (bool, str):
        return CheckBox(text="", **common) if kind is bool else LineEdit(**common)
    limits = {
        limit: getattr(rule, limit)
        for rule in field.metadata
        for limit in ("gt", "ge", "lt", "le")
        if hasattr(rule, limit)
    }
    decimals = 0 if kind is int else 5 if name == "pixel_size" else 3
    least = 10**-decimals
    low = limits["ge"] if "ge" in limits else limits["gt"] + least
    high = limits["le"] if "le" in limits else limits["lt"] - least
    widget = (
        SpinBox(**common) if kind is int else FloatSpinBox(step=0.01 if high <= 1 or decimals > 3 else 0.05, **common)
    )
    if kind is float:
        widget.native.setDecimals(decimals)
    widget.range = (low - least * optional, high)
    widget.native.setKeyboardTracking(False)
    if optional:
        widget.native.setSpecialValueText("automatic")
    return widget
