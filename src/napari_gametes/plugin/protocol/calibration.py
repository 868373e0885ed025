"""Choose among the protocol's objectives, and decide which pixel size applies to an image layer."""

from dataclasses import replace

from qtpy.QtWidgets import QCheckBox, QComboBox, QInputDialog, QSizePolicy, QWidget

from napari_gametes.plugin.controls.dock import Dock
from napari_gametes.plugin.controls.layout import (
    ask_replace,
    button,
    fill_page,
    labelled,
    row,
    scroll_past,
    warning_text,
)
from napari_gametes.plugin.controls.notices import show_errors
from napari_gametes.plugin.protocol.binding import Binding
from napari_gametes.plugin.protocol.measuring import MeasuringBox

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
        self.objectives = QComboBox(toolTip="Choose the objective that took the pictures.")
        self.objectives.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.objectives.setPlaceholderText("as in these results")
        self.objectives.activated.connect(self._choose)
        scroll_past(self.objectives)
        self.measuring = MeasuringBox(dock, binding)
        tip = "Draw a line on a stage micrometer or a scale bar."
        self.calibrate_button = button("Calibrate…", self.measuring.begin, tip)
        self.overrides = QCheckBox("Also for files that state their own size")
        self.overrides.setToolTip("For a camera that writes a wrong pixel size into its files.")
        self.overrides.clicked.connect(self._set_overrides)
        self.in_force = warning_text()

        choice = row(self.objectives, self.calibrate_button)
        choice.layout().setStretch(0, 1)
        fill_page(self, labelled({"Objective": choice}), self.measuring, self.overrides, self.in_force)
        self.layout().setContentsMargins(0, 0, 0, 0)
        binding.changed.connect(self._refresh)
        self._refresh()

    def _choose(self, index: int) -> None:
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
        present = self._binding.protocol.objective
        name, is_accepted = QInputDialog.getText(self, "Rename the objective", "Name", text=present)
        if is_accepted:
            self._binding.edit(lambda protocol: protocol.with_objective_renamed(present, name))

    def _forget(self) -> None:
        name = self._binding.protocol.objective
        if ask_replace(self, self._binding.protocol.calibration_in_words, "Forget this objective?"):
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
        is_shown = pixel_size == protocol.settings.pixel_size or not self._binding.is_aside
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
        self.in_force.setText(f"For these pictures, {pixel_size} µm counts even if a file states its own size.")
        self.in_force.setVisible(is_override and not self.overrides.isChecked())
