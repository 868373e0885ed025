"""Choose a layer, or a model."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from magicgui.widgets import ComboBox
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QComboBox

from napari_gametes.core.errors import InputError
from napari_gametes.layers.common import ROLE
from napari_gametes.plugin.controls.layout import Dock, ask_file
from napari_gametes.plugin.controls.notices import notices

_BROWSE = "Open a model file…"


def layer_chooser(dock: Dock, kinds: type | tuple[type, ...], nothing: str | None = None, tip: str = "") -> ComboBox:
    """The user's own layers of some kinds. `nothing` names the choice of none."""

    def choices(_: Any) -> list[tuple[str, Any]]:
        layers = [
            layer for layer in dock.viewer.layers if ROLE not in layer.metadata and issubclass(type(layer), kinds)
        ]
        return ([(nothing, None)] if nothing else []) + [(layer.name, layer) for layer in layers]

    def refresh(event: Any) -> None:
        chooser.reset_choices()
        if event.type == "inserted" and not nothing and event.value in chooser.choices:
            chooser.value = event.value

    chooser = ComboBox(choices=choices, tooltip=tip)
    for name in ("inserted", "removed", "moved", "renamed"):
        dock.listen(getattr(dock.viewer.layers.events, name), refresh)
    return chooser


def chosen_image(chooser: ComboBox) -> Any:
    if chooser.value is None:
        raise InputError("Open an image first, from File > Open or File > Open Sample.")
    return chooser.value


class ModelChooser(QComboBox):
    chosen = Signal()

    def __init__(self, load: Callable[[Any], Any], built_in: dict[str, str | None]) -> None:
        super().__init__()
        self._load, self._models, self._index = load, list[Any](built_in.values()), 0
        self.addItems([*built_in, _BROWSE])
        self.currentIndexChanged.connect(self._changed)

    @property
    def value(self) -> Any:
        self._models[self._index] = self._load(self._models[self._index])
        return self._models[self._index]

    def use(self, model: Any) -> None:
        """Offer a model, or a model file, and choose it."""
        model = self._load(model)
        same = [index for index, other in enumerate(self._models) if _same(self._load(other), model)]
        if not same:
            self._models.append(model)
            self.blockSignals(True)
            self.insertItem(len(self._models) - 1, model.name)
            self.blockSignals(False)
        self.setCurrentIndex(same[0] if same else len(self._models) - 1)

    def _changed(self, index: int) -> None:
        if index < len(self._models):
            self._index = index
            self.chosen.emit()
            return
        self.setCurrentIndex(self._index)
        with notices():
            ask_file(self, "Open a model", "npz", lambda path: self.use(Path(path)))


def _same(first: Any, second: Any) -> bool:
    return bool((first and first.fingerprint) == (second and second.fingerprint))
