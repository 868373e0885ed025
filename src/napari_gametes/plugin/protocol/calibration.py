"""Choose an objective, and calibrate one with a line."""

from dataclasses import replace
from typing import Any

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QLineEdit, QSizePolicy, QWidget

from napari_gametes.core.errors import InputError
from napari_gametes.plugin.controls.dock import Dock
from napari_gametes.plugin.controls.layout import ask_replace, button, column, fill_page, labelled, row, text
from napari_gametes.plugin.controls.notices import notices
from napari_gametes.plugin.protocol.binding import Binding
from napari_gametes.plugin.protocol.line import add_line_layer, length_in_pixels, picture_on_top, shape_of
from napari_gametes.study.protocol import Objective, checked_name

_NO_OBJECTIVE = "none: each file's own size"
_DECIMALS = 5  # of a pixel size, as in the form
_LONGEST_UM = 100_000
_SHORTEST_LINE = 5  # pixels; set by hand: a shorter one is a slip of the mouse
_GOOD_LINE = 100  # pixels: one pixel off is then 1%


class CalibrationBox(QWidget):
    """The list of objectives, and folded away until it is wanted, the measuring of one.

    Parameters
    ----------
    dock : Dock
        The widget that it is part of.
    binding : Binding
        That widget's.

    Attributes
    ----------
    objectives : QComboBox
        Each entry's data is its objective's name.
    in_force : QLabel
        Says which pixel size this widget uses, and for which files.
    name, length, reading
        The objective's name, the line's true length in µm, and what follows from them.
    overrides : QCheckBox
        Whether the chosen objective counts even for a file with a pixel size of its own.
    line : napari.layers.Shapes or None
        While an objective is being measured.
    """

    def __init__(self, dock: Dock, binding: Binding) -> None:
        super().__init__()
        self._viewer = dock.viewer
        self._binding = binding
        self._image: Any = None
        self.line: Any = None
        self.objectives = QComboBox(toolTip="Choose the objective that took the pictures.")
        self.objectives.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.objectives.currentIndexChanged.connect(self._choose)
        self.calibrate_button = button("Calibrate…", self.begin, "Draw a line on a stage micrometer or a scale bar.")
        self._forget_button = button("Forget", self.forget, "Take this objective out of the protocol.")
        self.overrides = QCheckBox("Also for files that state their own size")
        self.overrides.setToolTip("For a camera that writes a wrong pixel size into its files.")
        self.overrides.clicked.connect(self._set_overrides)
        self.in_force = text()

        self.name = QLineEdit(placeholderText="such as 40x")
        self.length = QDoubleSpinBox(decimals=2, maximum=_LONGEST_UM, suffix=" µm")
        self.length.valueChanged.connect(self._show_reading)
        self.reading = text()
        self.keep_button = button("Keep", self.keep)
        self._measuring = column(
            self.reading,
            labelled({"True length": self.length, "Objective's name": self.name}),
            row(self.keep_button, button("Cancel", self.end)),
        )
        choice = row(self.objectives, self.calibrate_button, self._forget_button)
        choice.layout().setStretch(0, 1)
        fill_page(self, labelled({"Objective": choice}), self._measuring, self.overrides, self.in_force)
        self.layout().setContentsMargins(0, 0, 0, 0)
        self._measuring.hide()

        binding.changed.connect(self._refresh)
        dock.listen(self._viewer.layers.events.removed, self._notice_removal)
        dock.on_close.append(self.end)
        self._refresh()

    def begin(self) -> None:
        """Let a line be drawn on the picture that is on show."""
        self.end()
        self._image = picture_on_top(self._viewer)
        self.line = add_line_layer(self._viewer, self._image)
        self.line.events.data.connect(self._show_reading)
        self._measuring.show()
        self._show_reading()

    def keep(self) -> None:
        """Store the objective, and choose it. One of the same name is replaced only if the user agrees."""
        pixel_size = self._pixel_size()
        if not self.name.text().strip():
            raise InputError("Give the objective a name, such as 40x.")
        name = self._binding.protocol.objective_named(checked_name(self.name.text()))
        known = self._binding.protocol.objectives
        measured = Objective(pixel_size, picture_shape=shape_of(self._image))
        if name in known:
            problem = f"The objective '{name}' has {known[name].pixel_size:g} µm a pixel."
            if not ask_replace(self, problem, f"Replace that with {pixel_size:g} µm?"):
                return
            measured = replace(measured, overrides_files=known[name].overrides_files)
        self._use(name, measured)
        self.name.clear()
        self.end()

    def end(self) -> None:
        """Stop measuring, and take the line away."""
        line = self.line
        self.line = None
        self._image = None
        self._measuring.hide()
        if line is not None:
            line.events.data.disconnect(self._show_reading)
            if line in self._viewer.layers:
                self._viewer.layers.remove(line)

    def forget(self) -> None:
        """Take the chosen objective out of the protocol, if the user agrees."""
        name = self._binding.protocol.objective
        if ask_replace(self, self._binding.protocol.calibration_in_words, "Forget this objective?"):
            self._binding.shared.edit(lambda protocol: protocol.without_objective(name))
            self._binding.use_objective()

    def _use(self, name: str, calibration: Objective | None = None) -> None:
        self._binding.shared.edit(lambda protocol: protocol.with_objective(name, calibration))
        self._binding.use_objective()

    def _choose(self) -> None:
        with notices(self):
            self._use(self.objectives.currentData())

    def _set_overrides(self, overrides: bool) -> None:
        protocol = self._binding.protocol
        with notices(self):
            self._use(protocol.objective, replace(protocol.objectives[protocol.objective], overrides_files=overrides))

    def _pixels(self) -> float:
        """Measure the line, or say that there is none."""
        pixels = None if self.line is None else length_in_pixels(self._viewer, self.line, self._image)
        if pixels is None or pixels < _SHORTEST_LINE:
            raise InputError("Drag a line along the stage micrometer or the scale bar, as long as you can.")
        return pixels

    def _pixel_size(self) -> float:
        pixels = self._pixels()
        if not self.length.value():
            raise InputError(f"The line is {pixels:.1f} pixels long. Type its true length.")
        return round(self.length.value() / pixels, _DECIMALS)

    def _show_reading(self, *_: Any) -> None:
        try:
            reading = f"The line is {self._pixels():.1f} pixels long, which gives {self._pixel_size():g} µm a pixel."
        except InputError as error:
            self.reading.setText(str(error))
            return
        if self._pixels() < _GOOD_LINE:
            reading += " A longer line is more exact."
        self.reading.setText(reading)

    def _notice_removal(self, event: Any) -> None:
        """End the measuring with its line or its picture. A layer cannot be removed while another is being."""
        if self.line is not None and event.value in (self.line, self._image):
            QTimer.singleShot(0, self.end)

    def _refresh(self) -> None:
        protocol = self._binding.protocol
        form = self._binding.setup.form
        pixel_size = form.value("pixel_size")
        is_shown = pixel_size == protocol.settings.pixel_size or not self._binding.is_aside
        self.objectives.blockSignals(True)
        self.objectives.clear()
        self.objectives.addItem(_NO_OBJECTIVE, "")
        for name, objective in protocol.objectives.items():
            self.objectives.addItem(f"{name}: {objective.pixel_size:g} µm", name)
        self.objectives.setCurrentIndex(self.objectives.findData(protocol.objective) if is_shown else -1)
        self.objectives.blockSignals(False)

        chosen = protocol.objectives.get(protocol.objective) if is_shown else None
        self._forget_button.setVisible(chosen is not None)
        self.overrides.setVisible(chosen is not None)
        self.overrides.setChecked(chosen is not None and chosen.overrides_files)
        is_override = pixel_size is not None and not form.value("prefer_own_pixel_size")
        self.in_force.setText(f"For these pictures, {pixel_size} µm counts even if a file states its own size.")
        self.in_force.setVisible(is_override and not self.overrides.isChecked())
