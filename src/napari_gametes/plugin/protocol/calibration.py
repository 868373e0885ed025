"""Choose among the protocol's objectives, and decide which pixel size applies to an image layer."""

from dataclasses import replace
from typing import Any

from qtpy.QtWidgets import QCheckBox, QComboBox, QInputDialog, QSizePolicy, QWidget

from napari_gametes.core.pixel_size import is_same_size
from napari_gametes.plugin.controls.dock import Dock
from napari_gametes.plugin.controls.errors import show_errors
from napari_gametes.plugin.controls.form import Form
from napari_gametes.plugin.controls.layout import (
    button,
    confirm,
    fill_page,
    ignore_wheel_until_focused,
    labelled,
    row,
    warning_text,
)
from napari_gametes.plugin.layers.images import choose_pixel_size
from napari_gametes.plugin.protocol.binding import Binding
from napari_gametes.plugin.protocol.measuring import MeasuringBox
from napari_gametes.study.images import ImageSet
from napari_gametes.study.protocols.protocol import Protocol

_NO_OBJECTIVE = "none: from each file"
_RENAME = "Rename this one…"
_FORGET = "Forget this one…"


class CalibrationBox(QWidget):
    """The list of objectives, with the controls for calibrating one below it.

    Attributes
    ----------
    objectives : QComboBox
        Each entry's data is an objective's name. The last two entries are actions, and have no data.
    measuring : MeasuringBox
        Opened by `calibrate_button`.
    overrides : QCheckBox
        Whether the selected objective is used even for files that have their own pixel size.
    override_note : QLabel
        Visible while a pixel size overrides the files' own for the current images only.
    """

    def __init__(self, dock: Dock, binding: Binding) -> None:
        super().__init__()
        self._binding = binding
        self.objectives = QComboBox(toolTip="Choose the objective that the images were taken with.")
        self.objectives.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.objectives.setPlaceholderText("as in these results")
        self.objectives.activated.connect(self._on_entry_activated)
        ignore_wheel_until_focused(self.objectives)
        self.measuring = MeasuringBox(dock, binding)
        tip = "Draw a line on a stage micrometer or a scale bar."
        self.calibrate_button = button("Calibrate…", self.measuring.begin, tip)
        self.overrides = QCheckBox("Also for files that state their own size")
        self.overrides.setToolTip("For a camera that writes a wrong pixel size into its files.")
        self.overrides.clicked.connect(self._set_overrides)
        self.override_note = warning_text()

        choice = row(self.objectives, self.calibrate_button)
        choice.layout().setStretch(0, 1)
        fill_page(self, labelled({"Objective": choice}), self.measuring, self.overrides, self.override_note)
        self.layout().setContentsMargins(0, 0, 0, 0)
        binding.changed.connect(self._refresh)
        self._refresh()

    def _on_entry_activated(self, index: int) -> None:
        name = self.objectives.itemData(index)
        entry = self.objectives.itemText(index)
        with show_errors(self):
            if name is not None:
                self._binding.calibrate(lambda protocol: protocol.with_objective(name))
            elif entry == _RENAME:
                self._rename()
            elif entry == _FORGET:
                self._forget()
        self._refresh()

    def _rename(self) -> None:
        current = self._binding.protocol.objective
        name, is_accepted = QInputDialog.getText(self, "Rename the objective", "Name", text=current)
        if is_accepted:
            self._binding.edit(lambda protocol: protocol.with_objective_renamed(current, name))

    def _forget(self) -> None:
        name = self._binding.protocol.objective
        if confirm(self, self._binding.protocol.calibration_summary, "Forget this objective?"):
            self._binding.calibrate(lambda protocol: protocol.without_objective(name))

    def _set_overrides(self, overrides: bool) -> None:
        name = self._binding.protocol.objective
        changed = replace(self._binding.protocol.objectives[name], overrides_files=overrides)
        with show_errors(self):
            self._binding.calibrate(lambda protocol: protocol.with_objective(name, changed))

    def _refresh(self) -> None:
        protocol = self._binding.protocol
        form = self._binding.setup.form
        pixel_size = form.value("pixel_size")
        is_shown = pixel_size == protocol.settings.pixel_size or not self._binding.is_overridden
        chosen = protocol.objectives.get(protocol.objective) if is_shown else None
        self.objectives.clear()
        self.objectives.addItem(_NO_OBJECTIVE, "")
        for name, objective in protocol.objectives.items():
            self.objectives.addItem(f"{name}: {objective.pixel_size:g} µm", name)
        if chosen is not None:
            self.objectives.insertSeparator(self.objectives.count())
            self.objectives.addItems([_RENAME, _FORGET])
        self.objectives.setCurrentIndex(self.objectives.findData(protocol.objective) if is_shown else -1)

        self.overrides.setVisible(chosen is not None)
        self.overrides.setChecked(chosen is not None and chosen.overrides_files)
        is_override = pixel_size is not None and not form.value("prefer_own_pixel_size")
        self.override_note.setText(f"For these images, {pixel_size} µm is used even if a file states its own size.")
        self.override_note.setVisible(is_override and not self.overrides.isChecked())


def choose_calibration(
    layer: Any, images: ImageSet, form: Form[Any], protocol: Protocol
) -> tuple[dict[str, Any], list[str]]:
    """Choose the pixel size: one typed for these images, else the layer's, else each file's, else the objective's.

    `layer` may be None if no layer shows the images. `form` holds the typed size or the objective's.

    Returns
    -------
    values : dict
        The settings `pixel_size` and `prefer_own_pixel_size`.
    notes : list of str
        Sentences about any size that was ignored or assumed.
    """
    given = form.value("pixel_size")
    is_fallback = given is not None and form.value("prefer_own_pixel_size")
    pixel_size = None if is_fallback else given
    notes: list[str] = []
    if layer is not None:
        pixel_size, notes = choose_pixel_size(layer, images, pixel_size)
    if not is_fallback:
        own = images.pixel_size
        if given and own and not notes and not is_same_size(given, own):
            notes = [f"The pixel size {given:g} µm is used, not the files' own {own:g} µm."]
        return {"pixel_size": pixel_size, "prefer_own_pixel_size": False}, notes

    own = pixel_size or images.pixel_size
    if own is None:
        notes += _objective_notes(protocol, given, images.shape)
    elif not is_same_size(given, own):
        notes.append(f"The image's own pixel size, {own:g} µm, is used, not the objective's {given:g} µm.")
    return {"pixel_size": pixel_size or given, "prefer_own_pixel_size": pixel_size is None}, notes


def _objective_notes(protocol: Protocol, pixel_size: float, shape: tuple[int, int]) -> list[str]:
    """Return notes on the objective whose pixel size is assumed, since images do not record their objective."""
    if pixel_size != protocol.settings.pixel_size:
        return []
    notes = [f"Objective '{protocol.objective}': {pixel_size:g} µm per pixel."]
    calibrated_on = protocol.objectives[protocol.objective].picture_shape
    if calibrated_on and sorted(calibrated_on) != sorted(shape):
        notes.append(
            f"It was calibrated on {calibrated_on[1]} x {calibrated_on[0]} pixels, and these images have "
            f"{shape[1]} x {shape[0]}: check the camera and its binning."
        )
    return notes
