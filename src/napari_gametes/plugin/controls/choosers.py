"""Combo boxes for choosing a layer or a model."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from magicgui.widgets import ComboBox
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QComboBox

from napari_gametes.core.errors import InputError
from napari_gametes.core.layers import ROLE
from napari_gametes.plugin.controls.dock import Dock
from napari_gametes.plugin.controls.errors import show_errors
from napari_gametes.plugin.controls.layout import ask_file, ignore_wheel_until_focused
from napari_gametes.study.protocols.protocol import unused_name


def layer_chooser(dock: Dock, kinds: type | tuple[type, ...], none_label: str | None = None, tip: str = "") -> ComboBox:
    """Make a combo box that lists the viewer's layers of some `kinds`, except result layers, and stays up to date.

    `none_label` adds an entry for choosing no layer. Without it, the top visible layer is selected at first,
    and each newly added layer is selected in turn.
    """

    def choices(_: Any) -> list[tuple[str, Any]]:
        layers: list[Any] = [
            layer for layer in dock.viewer.layers if ROLE not in layer.metadata and isinstance(layer, kinds)
        ]
        entries = [(layer.name, layer) for layer in layers]
        return [(none_label, None), *entries] if none_label else entries

    def refresh(event: Any) -> None:
        chooser.reset_choices()
        if event.type == "inserted" and not none_label and event.value in chooser.choices:
            chooser.value = event.value

    chooser = ComboBox(choices=choices, tooltip=tip)
    if not none_label and chooser.choices:
        shown = [layer for layer in chooser.choices if layer.visible] or chooser.choices
        chooser.value = shown[-1]
    for name in ("inserted", "removed", "moved", "renamed"):
        dock.listen(getattr(dock.viewer.layers.events, name), refresh)
    return chooser


def require_image(chooser: ComboBox) -> Any:
    """Return the selected image layer, or raise an error that explains how to open one."""
    if chooser.value is None:
        raise InputError("Open an image first, from File > Open or File > Open Sample.")
    return chooser.value


class ModelChooser(QComboBox):
    """A combo box of models, whose last entry opens a model file.

    Parameters
    ----------
    load : callable
        Returns the model, given a model, a file or a bundled model's name.
    default : str
        The label of the first entry, which leaves the choice to the analysis.
    bundled : tuple of str
        The names of further bundled models.
    is_default : callable
        Returns whether a model is one that the analysis would choose by itself.
    kind : str
        The word for a model in the labels, such as "finder".
    """

    chosen = Signal()

    def __init__(
        self,
        load: Callable[[Any], Any],
        default: str,
        bundled: tuple[str, ...] = (),
        is_default: Callable[[Any], bool] = lambda model: False,
        kind: str = "model",
    ) -> None:
        super().__init__()
        self._load = load
        self._kind = kind
        self._is_default = is_default
        self._models: list[Any] = [None, *bundled]
        self._index = 0
        self.addItems([default, *bundled, f"Open a {kind} file…"])
        self.currentIndexChanged.connect(self._on_index_changed)
        ignore_wheel_until_focused(self)

    @property
    def value(self) -> Any:
        """The selected model, or None for the first entry."""
        return self._model(self._index)

    @property
    def fingerprint(self) -> str | None:
        """The fingerprint of the selected model, or None for the first entry."""
        return None if self.value is None else self.value.fingerprint

    def use(self, model: Any) -> None:
        """Select a model or a model file, and add it to the list if it is new."""
        if model is not None:
            model = self._load(model)
        if model is None or self._is_default(model):
            self.setCurrentIndex(0)
            return
        for index in range(1, len(self._models)):
            if self._model(index).fingerprint == model.fingerprint:
                self.setCurrentIndex(index)
                return
        self._models.append(model)
        self.blockSignals(True)
        names_in_use = [self.itemText(index) for index in range(self.count())]
        self.insertItem(len(self._models) - 1, unused_name(model.name, names_in_use))
        self.blockSignals(False)
        self.setCurrentIndex(len(self._models) - 1)

    def _model(self, index: int) -> Any:
        if isinstance(self._models[index], str):  # a bundled model is loaded on first use
            self._models[index] = self._load(self._models[index])
        return self._models[index]

    def _on_index_changed(self, index: int) -> None:
        if index < len(self._models):
            self._index = index
            self.chosen.emit()
            return
        self.setCurrentIndex(self._index)
        with show_errors(self):
            ask_file(self, f"Open a {self._kind}", "npz", lambda path: self.use(Path(path)))
