"""Calibrate an objective by drawing a line of known length on a stage micrometer or a scale bar."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from napari.layers import Image
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QLineEdit, QWidget

from napari_gametes.core.errors import InputError
from napari_gametes.plugin.controls.dock import Dock
from napari_gametes.plugin.controls.layout import button, confirm, fill_page, labelled, row, text
from napari_gametes.plugin.layers.images import calibration_of, placement_of
from napari_gametes.plugin.layers.masks import to_image_coordinates
from napari_gametes.plugin.protocol.binding import Binding
from napari_gametes.study.protocols.protocol import Objective, validate_name
from napari_gametes.vision.palette import ORANGE

_LAYER_NAME = "calibration line"

_LINE_WIDTHS_PER_IMAGE = 300  # set by hand: the line is then about two screen pixels wide

_DECIMALS = 5  # of a pixel size, as in the form
_MIN_LINE_LENGTH = 5  # pixels; set by hand: a shorter line is an accidental click
_GOOD_LINE_LENGTH = 100  # pixels; an error of one pixel is then 1%
_UM_PER_UNIT = {"mm": 1000, "µm": 1, "um": 1, "\N{GREEK SMALL LETTER MU}m": 1}


class MeasuringBox(QWidget):
    """The controls for calibrating an objective. They are visible only between `begin` and `end`.

    Attributes
    ----------
    length, name : QLineEdit
        The line's true length, and the objective's name.
    reading : QLabel
        The next instruction, or the resulting pixel size.
    line : napari.layers.Shapes or None
        The layer of the line, during a calibration.
    """

    def __init__(self, dock: Dock, binding: Binding) -> None:
        super().__init__()
        self._viewer = dock.viewer
        self._binding = binding
        self._image: Any = None
        self.line: Any = None
        self.length = QLineEdit(placeholderText="such as 100 µm, or 0.1 mm")
        self.name = QLineEdit(placeholderText="such as 40x")
        self.reading = text()
        self.reading.setMinimumHeight(2 * self.fontMetrics().lineSpacing())  # so that the fields below do not move
        self.reading.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.keep_button = button("Keep", self.keep)
        fields = labelled({"True length": self.length, "Objective's name": self.name})
        fill_page(self, self.reading, fields, row(self.keep_button, button("Cancel", self.end)))
        self.hide()

        self.length.textChanged.connect(self._show_reading)
        self.length.returnPressed.connect(self.name.setFocus)
        self.name.returnPressed.connect(self.keep_button.click)
        dock.listen(self._viewer.layers.events.removed, self._on_layer_removed)
        dock.on_close.append(self.end)

    def begin(self) -> None:
        """Start a calibration on the topmost visible image."""
        self.end()
        self._image = _top_image(self._viewer)
        self.line = _add_line_layer(self._viewer, self._image)
        self.line.events.data.connect(self._on_line_changed)
        self.length.clear()
        self.name.clear()
        self.show()
        self._show_reading()

    def keep(self) -> None:
        """Store and select the objective. One with the same name is replaced only if the user agrees."""
        pixel_size = self._pixel_size()
        if not self.name.text().strip():
            raise InputError("Give the objective a name, such as 40x.")
        name = self._binding.protocol.objective_named(validate_name(self.name.text()))
        measured = Objective(pixel_size, picture_shape=_image_shape(self._image))
        known = self._binding.protocol.objectives.get(name)
        if known is not None:
            problem = f"The objective '{name}' has {known.pixel_size:g} µm per pixel."
            if not confirm(self, problem, f"Replace that with {pixel_size:g} µm?"):
                return
            measured = replace(measured, overrides_files=known.overrides_files)
        self._binding.calibrate(lambda protocol: protocol.with_objective(name, measured))
        image = self._image
        self.end()
        self._viewer.layers.selection.active = image

    def end(self) -> None:
        """End the calibration, and remove the line."""
        line = self.line
        self.line = None
        self._image = None
        self.hide()
        if line is not None:
            line.events.data.disconnect(self._on_line_changed)
            if line in self._viewer.layers:
                self._viewer.layers.remove(line)

    def _pixels(self) -> float:
        """Return the line's length in pixels, or raise an error if there is no usable line."""
        pixels = None if self.line is None else _line_length(self._viewer, self.line, self._image)
        if pixels is None or pixels < _MIN_LINE_LENGTH:
            raise InputError("Drag a line along the stage micrometer or the scale bar, as long as you can.")
        return pixels

    def _pixel_size(self) -> float:
        pixels = self._pixels()
        length = _parse_length(self.length.text())
        if length is None:
            raise InputError(f"The line is {pixels:.1f} pixels long. Type its true length, in µm or mm.")
        return round(length / pixels, _DECIMALS)

    def _on_line_changed(self, event: Any) -> None:
        if event.action == "added":
            QTimer.singleShot(0, self._keep_newest_line)  # napari has not finished adding it yet
        self._show_reading()

    def _keep_newest_line(self) -> None:
        """Remove all lines but the newest, and move the focus to the length field."""
        if self.line is None:
            return
        earlier = range(self.line.nshapes - 1)
        if earlier:
            self.line.selected_data = set(earlier)
            self.line.remove_selected()
        self.length.setFocus()
        self.length.selectAll()

    def _show_reading(self, *_: Any) -> None:
        try:
            reading = f"{self._pixels():.1f} pixels, which gives {self._pixel_size():g} µm per pixel."
        except InputError as error:
            self.reading.setText(str(error))
            return
        if self._pixels() < _GOOD_LINE_LENGTH:
            reading += " A longer line is more accurate."
        self.reading.setText(reading)

    def _on_layer_removed(self, event: Any) -> None:
        """End the calibration if its line or image is removed. This is deferred, since removals cannot be nested."""
        if self.line is not None and event.value in (self.line, self._image):
            QTimer.singleShot(0, self.end)


def _top_image(viewer: Any) -> Any:
    """Return the topmost visible image layer."""
    shown = [layer for layer in viewer.layers if isinstance(layer, Image) and layer.visible]
    if not shown:
        raise InputError("Open an image of a stage micrometer, or one with a scale bar, and press Calibrate again.")
    return shown[-1]


def _image_shape(image: Any) -> tuple[int, ...]:
    """Return the height and width of an image layer."""
    return tuple(int(size) for size in image.level_shapes[0][image.ndim - 2 : image.ndim])


def _add_line_layer(viewer: Any, image: Any) -> Any:
    """Add an empty shapes layer over an image, with the line tool selected."""
    width = max(1, max(_image_shape(image)) / _LINE_WIDTHS_PER_IMAGE)
    layer = viewer.add_shapes(name=_LAYER_NAME, ndim=2, edge_color=ORANGE, edge_width=width, **placement_of(image, 2))
    layer.mode = "add_line"
    return layer


def _line_length(viewer: Any, layer: Any, image: Any) -> float | None:
    """Return the length of the newest line in the image's pixels, regardless of either layer's scale and units.

    As elsewhere, a non-square pixel is measured by its shorter side.
    """
    lines = [points for points, kind in zip(layer.data, layer.shape_type, strict=True) if kind == "line"]
    if not lines:
        return None
    start, end = (to_image_coordinates(viewer, layer, point, image)[-2:] for point in lines[-1])
    aspect = calibration_of(image).aspect
    sides = np.array([1, aspect]) / min(1, aspect)
    return float(np.linalg.norm((end - start) * sides))


def _parse_length(typed: str) -> float | None:
    """Parse a length with a decimal point or comma, and return it in µm, the default unit. None if it is invalid."""
    number = typed.strip().lower().replace(",", ".")
    factor = 1
    for unit, micrometres in _UM_PER_UNIT.items():
        if number.endswith(unit):
            number = number.removesuffix(unit)
            factor = micrometres
    try:
        length = float(number) * factor
    except ValueError:
        return None
    return length if 0 < length < math.inf else None
