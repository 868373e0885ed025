"""Which cells the gallery shows."""

from typing import Any

import numpy as np
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QCheckBox, QComboBox, QHBoxLayout, QSizePolicy, QWidget

from napari_gametes.core.classes import append_new_names, class_title
from napari_gametes.core.stack import ResultStack
from napari_gametes.plugin.controls.layout import SMALL_FONT
from napari_gametes.vision.arrays import Booleans

SMALL_LIST = f"QComboBox {{ {SMALL_FONT}; padding: 2px 0 2px 4px; min-width: 0 }}"
"""The style of a list that shares its row with others."""

_TAG = "tag"
_DRAWN = "drawn"


class Choice(QComboBox):
    """A list whose first entry lets everything pass. Each other entry stands for a value."""

    def __init__(self, everything: str) -> None:
        super().__init__()
        self.addItem(everything)
        self.setStyleSheet(SMALL_LIST)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._values: list[object] = [None]

    @property
    def value(self) -> object:
        """What the chosen entry stands for; None for the first."""
        return self._values[self.currentIndex()]

    def choose(self, value: object) -> None:
        """Choose the entry that stands for a value."""
        self.setCurrentIndex(self._values.index(value))

    def toggle(self, value: object) -> None:
        """Choose a value, or if it is chosen already, everything."""
        self.choose(None if value == self.value else value)

    def offer(self, titles: dict[object, str]) -> None:
        """Add entries for the values that have none. None goes away, so that the choice always stands."""
        for value, title in titles.items():
            if value not in self._values:
                self._values.append(value)
                self.addItem(title)
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0))

    def reset(self) -> None:
        """Leave only the first entry."""
        self.setCurrentIndex(0)
        while self.count() > 1:
            self.removeItem(1)
        self._values = [None]


class Filters(QWidget):
    """By sample, by class or tag, by status, and by whether a person has judged the cell.

    Attributes
    ----------
    changed : Signal
        Emitted when any of them has.
    """

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.sample = Choice("All samples")
        self.cell_class = Choice("All classes")
        self.status = Choice("Any status")
        self.unreviewed = QCheckBox("Unreviewed", toolTip="Only the cells that nobody has judged, which have no ✓.")
        self.unreviewed.setStyleSheet(f"QCheckBox {{ {SMALL_FONT} }}")
        self.unreviewed.toggled.connect(lambda: self.changed.emit())
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        for choice in (self.sample, self.cell_class, self.status):
            choice.currentIndexChanged.connect(lambda: self.changed.emit())
            layout.addWidget(choice, stretch=1)
        layout.addWidget(self.unreviewed)

    def reset(self) -> None:
        """Let every cell pass, and forget what was on offer."""
        self.blockSignals(True)
        for choice in (self.sample, self.cell_class, self.status):
            choice.reset()
        self.unreviewed.setChecked(False)
        self.blockSignals(False)

    def offer(self, stack: ResultStack[Any]) -> None:
        """Offer the samples, the classes, the tags and the statuses of some results."""
        settings = stack.analysis.settings
        classes = filter(None, append_new_names(settings.classes, sorted(set(stack.rows["class"]))))
        self.sample.offer({frame.place.sample: frame.place.sample for frame in stack.frames})
        self.cell_class.offer({"": "no class"} | {name: class_title(name) for name in classes})
        self.cell_class.offer({(_TAG, name): f"tag: {name}" for name in settings.tags if name})
        self.status.offer({status: status for status in sorted(set(stack.rows["status"]))})
        if stack.rows["drawn"].any():
            self.status.offer({_DRAWN: _DRAWN})

    def passing(self, stack: ResultStack[Any]) -> Booleans:
        """Tell which of a stack's rows pass, as a (cells,) bool array."""
        rows = stack.rows
        passes = np.ones(len(rows["id"]), bool)
        if self.sample.value is not None:
            passes &= rows["sample"] == self.sample.value
        if self.status.value == _DRAWN:
            passes &= rows["drawn"].astype(bool)
        elif self.status.value is not None:
            passes &= rows["status"] == self.status.value
        wanted = self.cell_class.value
        if isinstance(wanted, tuple):
            _, tag = wanted
            passes &= np.array([tag in own for frame in stack.frames for own in frame.tags], bool)
        elif wanted is not None:
            passes &= (rows["class"] == wanted) | ((rows["reviewed_class"] == wanted) & (wanted != ""))
        if self.unreviewed.isChecked():
            passes &= ~np.concatenate([frame.are_reviewed for frame in stack.frames])
        return passes
