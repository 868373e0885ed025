"""A magicgui form made from a settings class."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from types import NoneType
from typing import Any, Generic, Literal, TypeVar, get_args, get_origin

from magicgui.widgets import CheckBox, ComboBox, FloatSpinBox, LineEdit, SpinBox
from pydantic.fields import FieldInfo
from qtpy.QtWidgets import QLabel, QWidget
from superqt import QCollapsible

from napari_gametes.core.settings import Group, Settings
from napari_gametes.io.atomic import write_text
from napari_gametes.plugin.controls.layout import ask_file, button, ignore_wheel_until_focused, labelled, row, text

SettingsType = TypeVar("SettingsType", bound=Settings)

_METHODS = [("default", False), ("as published", True)]
_DECIMALS = 3
_PIXEL_SIZE_DECIMALS = 5  # a 100x objective gives a few hundredths of a µm


class Form(Generic[SettingsType]):
    """A widget for each field of a settings class.

    An optional number counts as unset while it shows its minimum or its fallback value.

    Attributes
    ----------
    fields : dict of str to magicgui widget
        The widgets, by setting name.
    hidden_values : dict
        The values of the settings that are edited elsewhere, which are the classes and tags.
    on_load : list of callable
        Each is called with the settings after a settings file is loaded.
    """

    def __init__(self, kind: type[SettingsType]) -> None:
        self.hidden_values: dict[str, Any] = dict.fromkeys(kind.names_in("classes"))
        self.fields = {
            name: _make_widget(name, field)
            for name, field in kind.model_fields.items()
            if name not in self.hidden_values
        }
        for field in self.fields.values():
            ignore_wheel_until_focused(field.native)
        self.on_load: list[Callable[[Any], object]] = []
        self._kind = kind
        self._fallbacks: dict[str, float] = {}
        self._before_published: dict[str, Any] = {}
        self._locked: set[str] = set()
        self._mirrors: list[tuple[str, Any]] = []
        self.show(kind())
        self.fields["as_published"].changed.connect(self._on_method_changed)
        for name in kind.mode_settings:
            self.fields[name].changed.connect(self._enable_fields)
        self._enable_fields()

    def settings(self) -> SettingsType:
        """Return the settings that the form shows."""
        return self._kind(**{name: self.value(name) for name in self.fields}, **self.hidden_values)

    def value(self, name: str) -> Any:
        """Return one field's value, or its default if the field is locked or fixed by the published method."""
        declared = self._kind.model_fields[name]
        if name in self._before_published or name in self._locked:
            return declared.default
        if _is_optional(declared) and self._is_unset(name):
            return None
        value = self.fields[name].value
        return round(value) if int in get_args(declared.annotation) else value

    def title(self, name: str) -> str:
        """Return a field's label."""
        return str(self._kind.model_fields[name].title)

    def names_in(self, *groups: Group) -> list[str]:
        """Return the names of the fields in the given groups."""
        return self._kind.names_in(*groups)

    def show(self, settings: SettingsType) -> None:
        """Set every field from the given settings."""
        self.fields["as_published"].value = False
        for name, value in settings:
            if name != "as_published":
                self.set_value(name, value)
        self.fields["as_published"].value = settings.as_published

    def set_value(self, name: str, value: Any) -> None:
        """Set one field. If the published method fixes it, the value applies once that method is deselected."""
        if name in self.hidden_values:
            self.hidden_values[name] = value
        elif name in self._before_published:
            self._before_published[name] = value
        elif value is None:
            self.unset(name)
        else:
            self.fields[name].value = value

    def unset(self, name: str) -> None:
        """Clear an optional number."""
        self.fields[name].value = self._fallbacks.get(name, self.fields[name].min)

    def set_fallback(self, name: str, value: float) -> None:
        """Set the value that an optional field displays while the user has not set one."""
        is_unset = self._is_unset(name)
        self._fallbacks[name] = value
        if is_unset:
            self.unset(name)

    def set_locked(self, name: str, is_locked: bool) -> None:
        """Disable or enable a field that currently has no effect. It keeps the value that the user typed."""
        if is_locked:
            self._locked.add(name)
        else:
            self._locked.discard(name)
        self._enable_fields()

    def mirrors(self, names: Sequence[str]) -> QWidget:
        """Lay out a second field for each of some settings, which stays equal to the first."""
        mirrors = {}
        for name in names:
            field = self.fields[name]
            mirror = mirrors[self.title(name)] = _make_widget(name, self._kind.model_fields[name])
            mirror.value = field.value
            field.changed.connect(partial(setattr, mirror, "value"))
            mirror.changed.connect(partial(setattr, field, "value"))
            self._mirrors.append((name, mirror))
        self._enable_fields()
        return labelled(mirrors)

    def section(self, *groups: Group, also: Sequence[str] = (), without: Sequence[str] = ()) -> QWidget:
        """Lay out the fields of the given groups, followed by those named in `also`."""
        names = [*self.names_in(*groups), *also]
        return labelled({self.title(name): self.fields[name] for name in names if name not in without})

    def collapsible_section(
        self,
        title: str,
        *groups: Group,
        also: Sequence[str] = (),
        without: Sequence[str] = (),
        above: QWidget | None = None,
    ) -> QWidget:
        """Lay out a `section` that starts collapsed. Its title counts the values that differ from the defaults."""
        collapsible = QCollapsible(title)
        names = [name for name in (*self.names_in(*groups), *also) if name not in without]

        def count_changes() -> None:
            changed = [self.title(name) for name in names if self.value(name) != self._kind.model_fields[name].default]
            collapsible.setText(f"{title} ({len(changed)} set)" if changed else title)
            collapsible.toggleButton().setToolTip(", ".join(changed))

        for name in ["as_published", *names]:
            self.fields[name].changed.connect(count_changes)
        count_changes()
        collapsible.layout().setContentsMargins(0, 0, 0, 0)
        if above is not None:
            collapsible.addWidget(above)
        collapsible.addWidget(self.section(also=names))
        return collapsible

    def section_while_set(self, name: str) -> QWidget:
        """Lay out a text field that shows only while it holds something, such as a value from a settings file."""
        section, field = self.section(also=[name]), self.fields[name]
        section.hide()
        field.changed.connect(lambda typed: section.setVisible(bool(typed) or field.native.hasFocus()))
        return section

    def make_method_note(self, default: str, published: str) -> QLabel:
        """Make a label that shows one of two texts, depending on the selected method."""
        method = self.fields["as_published"]
        label = text(published if method.value else default)
        method.changed.connect(lambda is_published: label.setText(published if is_published else default))
        return label

    def load(self, path: Path) -> None:
        """Load the form's values from a TOML file."""
        settings = self._kind.load(path)
        self.show(settings)
        for listener in self.on_load:
            listener(settings)

    def save(self, path: Path) -> None:
        """Write the form to a TOML file."""
        write_text(path, self.settings().to_toml())

    def file_buttons(self, parent: QWidget) -> QWidget:
        """Make the buttons that load and save the settings."""
        tip = "The same TOML file that the command line reads."
        return row(
            button("Load settings…", lambda: ask_file(parent, "Load settings", "toml", self.load), tip),
            button("Save settings…", lambda: ask_file(parent, "Save settings", "toml", self.save, saving=True), tip),
        )

    def _is_unset(self, name: str) -> bool:
        """Return whether the user has left an optional number unset."""
        field = self.fields[name]
        return field.value in (field.min, self._fallbacks.get(name))

    def _on_method_changed(self, is_published: bool) -> None:
        """Show the published values in disabled fields, or restore the user's values."""
        for name, published in self._kind.published_values.items():
            field = self.fields[name]
            if is_published:
                self._before_published[name] = field.value
                field.value = published
            else:
                field.value = self._before_published.pop(name)
        self._enable_fields()

    def _enable_fields(self) -> None:
        """Disable the fields that are locked, fixed by the published method, or ignored in the chosen mode."""
        ignored = self._kind.ignored_with({name: self.value(name) for name in self._kind.mode_settings})
        for name, field in [*self.fields.items(), *self._mirrors]:
            field.enabled = name not in {*ignored, *self._locked, *self._before_published}


def _is_optional(field: FieldInfo) -> bool:
    return NoneType in get_args(field.annotation)


def _make_widget(name: str, field: FieldInfo) -> Any:
    options: dict[str, Any] = {"name": name, "tooltip": field.description}
    kind = get_args(field.annotation)[0] if _is_optional(field) else field.annotation
    if name == "as_published":
        return ComboBox(choices=_METHODS, **options)
    if get_origin(kind) is Literal:
        return ComboBox(choices=list(get_args(kind)), **options)
    if kind is bool:
        check_box = CheckBox(**options)
        check_box.text = ""  # the form already has a label for it
        return check_box
    if kind is str:
        return LineEdit(**options)
    return _make_spin_box(field, kind is int, options)


def _make_spin_box(field: FieldInfo, is_integer: bool, options: dict[str, Any]) -> Any:
    if is_integer:
        decimals = 0
    else:
        decimals = _PIXEL_SIZE_DECIMALS if options["name"] == "pixel_size" else _DECIMALS
    min_step = 10**-decimals
    limits = {
        name: getattr(rule, name) for rule in field.metadata for name in ("gt", "ge", "lt", "le") if hasattr(rule, name)
    }
    low = limits["ge"] if "ge" in limits else limits["gt"] + min_step
    high = limits["le"] if "le" in limits else limits["lt"] - min_step

    if is_integer:  # magicgui's own box for integers cannot show a word in place of its minimum
        widget = FloatSpinBox(step=1, **options) if _is_optional(field) else SpinBox(**options)
    else:
        is_fine = high <= 1 or decimals > _DECIMALS
        widget = FloatSpinBox(step=0.01 if is_fine else 0.05, **options)
    if isinstance(widget, FloatSpinBox):
        widget.native.setDecimals(decimals)
    widget.native.setKeyboardTracking(False)
    if _is_optional(field):
        low -= min_step
        widget.native.setSpecialValueText("automatic")
    widget.range = (low, high)
    return widget
