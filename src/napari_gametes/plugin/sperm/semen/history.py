"""The Animal tab of the Semen analysis widget: one animal's ejaculates over time."""

from collections.abc import Sequence
from typing import Any

from qtpy.QtWidgets import QComboBox, QLabel, QWidget

from napari_gametes.plugin.controls.layout import STRETCH, fill_page, labelled, pixmap
from napari_gametes.sperm.ejaculate.page import plot_history
from napari_gametes.sperm.ejaculate.verdict import Ejaculate
from napari_gametes.study.groups.names import label_key

_WIDTH = 400  # pixels, beside the scroll bar


class HistoryPanel(QWidget):
    """Shows the `plot` of the chosen `animal`. It draws only while it is visible."""

    def __init__(self) -> None:
        super().__init__()
        self.animal = QComboBox()
        self.animal.activated.connect(self._draw)
        self.plot = QLabel(wordWrap=True, toolTip="Bars are 95% intervals, and dashed lines the limits.")
        self._by_animal: dict[str, list[Ejaculate]] = {}
        fill_page(self, labelled({"Animal": self.animal}), self.plot, STRETCH)

    def show_ejaculates(self, ejaculates: Sequence[Ejaculate], animal: str) -> None:
        """List the animals of a study's ejaculates, and choose one."""
        self._by_animal = {}
        for each in ejaculates:
            if each.details.animal:
                self._by_animal.setdefault(label_key(each.details.animal), []).append(each)
        self.animal.clear()
        for key, own in sorted(self._by_animal.items()):
            self.animal.addItem(own[0].details.animal, key)
        self.animal.setCurrentIndex(max(self.animal.findData(label_key(animal)), 0))
        self._draw()

    def showEvent(self, event: Any) -> None:
        """Draw what has changed meanwhile."""
        self._draw()

    def _draw(self) -> None:
        if not self.isVisible():
            return
        pixels = plot_history(self._by_animal.get(self.animal.currentData(), []), _WIDTH, self.devicePixelRatioF())
        if pixels is None:
            self.plot.setText("An animal's ejaculates are plotted here, once they have a date and a figure.")
        else:
            image = pixmap(pixels)
            image.setDevicePixelRatio(self.devicePixelRatioF())
            self.plot.setPixmap(image)
