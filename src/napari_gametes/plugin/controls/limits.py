"""A small table that edits limits by the names of their measures."""

from collections.abc import Callable, Mapping
from typing import Any

from qtpy.QtWidgets import QComboBox, QGridLayout, QLabel, QLineEdit, QSizePolicy, QWidget

from napari_gametes.core.errors import SettingsError
from napari_gametes.core.limits import parse_limits, parse_number
from napari_gametes.plugin.controls.errors import show_errors
from napari_gametes.plugin.controls.layout import SMALL_FONT, ignore_wheel_until_focused

_NUMBER_WIDTH = 62  # pixels
_SIGNS = (">=", "<=")  # of the two columns
_NO_MEASURE = "Add a limit…"


class LimitsTable(QWidget):
    """Edits the text in a form's `field`. `titles` returns the measures to offer, by their column names.

    Attributes
    ----------
    lines : list of (QComboBox, QLineEdit, QLineEdit)
        Each measure with its least and its greatest value. The last line is empty, for a new limit.
    """

    def __init__(self, field: Any, titles: Callable[[], Mapping[str, str]], heading: str = "Limits") -> None:
        super().__init__()
        self.lines: list[tuple[QComboBox, QLineEdit, QLineEdit]] = []
        self._field = field
        self._titles = titles
        self._offered: Mapping[str, str] = {}
        self._written: str | None = None
        self.setStyleSheet(f"QComboBox, QLineEdit, QLabel {{ {SMALL_FONT}; min-height: 16px; padding: 1px 3px }}")
        self.setToolTip("To remove a limit, delete its numbers. Beside a number, > or < leaves that number out.")
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(2)
        self._grid.setColumnStretch(0, 1)
        for place, title in enumerate((heading, "at least", "at most")):
            self._grid.addWidget(QLabel(title), 0, place)
        field.changed.connect(self._on_field_changed)

    def showEvent(self, event: Any) -> None:
        """Offer the measures that apply now."""
        self._fill()

    def _on_field_changed(self, typed: str) -> None:
        if typed != self._written and self.isVisible():
            self._fill()

    def _fill(self) -> None:
        for widget in (widget for line in self.lines for widget in line):
            widget.blockSignals(True)
            widget.hide()
            self._grid.removeWidget(widget)
            widget.deleteLater()
        self.lines, self._written = [], None
        bounds: list[tuple[str, list[str]]] = []
        for limit in parse_limits(self._field.value):
            for sign, number in limit.bounds:
                place = int(sign in "≤<")
                if not bounds or bounds[-1][0] != limit.name or bounds[-1][1][place]:
                    bounds.append((limit.name, ["", ""]))
                bounds[-1][1][place] = f"{sign if sign in '<>' else ''}{number:.10g}"
        self._offered = self._titles()
        for name, numbers in [*bounds, ("", ["", ""])]:
            self._add_line(name, numbers)

    def _add_line(self, name: str, numbers: list[str]) -> None:
        measure = QComboBox()
        measure.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        ignore_wheel_until_focused(measure)
        titles = self._offered
        for each in dict.fromkeys(["", *titles, name]):
            measure.addItem(titles.get(each, each) or _NO_MEASURE, each)
        measure.setCurrentIndex(measure.findData(name))
        measure.currentIndexChanged.connect(self._store)
        low, high = map(QLineEdit, numbers)
        for number in (low, high):
            number.setFixedWidth(_NUMBER_WIDTH)
            number.editingFinished.connect(self._store)
        self.lines.append((measure, low, high))
        for place, widget in enumerate(self.lines[-1]):
            self._grid.addWidget(widget, len(self.lines), place)

    def _store(self) -> None:
        if self.lines[-1][0].currentData():
            self._add_line("", ["", ""])
        with show_errors(self):
            limits = [_as_text(measure, low.text(), high.text()) for measure, low, high in self.lines]
            self._written = "; ".join(filter(None, limits))
            self._field.value = self._written


def _as_text(measure: QComboBox, *typed: str) -> str:
    """Return the limits of one line, given its least and its greatest value as typed."""
    limits, numbers = [], []
    for sign, text in zip(_SIGNS, (each.strip() for each in typed), strict=True):
        if text and measure.currentData():
            try:
                numbers.append(parse_number(text.removeprefix(sign[0]).strip(" %")))
            except ValueError as error:
                raise SettingsError(f"{measure.currentText()}: {error}.") from None
            limits.append(f"{measure.currentData()} {sign[0] if text[0] == sign[0] else sign} {numbers[-1]:.10g}")
    if numbers != sorted(numbers):
        raise SettingsError(f"{measure.currentText()}: the least value is above the greatest.")
    return "; ".join(limits)
