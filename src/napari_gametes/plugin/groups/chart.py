"""A plot of one measure or percentage by group, with the same statistical tests as the report."""

from collections.abc import Mapping

import numpy as np
from qtpy.QtWidgets import QComboBox, QLabel, QSizePolicy, QWidget

from napari_gametes.plugin.controls.layout import fill_page, pixmap, text
from napari_gametes.study.groups.cell_values import CellValues
from napari_gametes.study.groups.comparison import Comparison
from napari_gametes.study.report.comparison import format_difference
from napari_gametes.study.report.formatting import format_p_value
from napari_gametes.study.report.plots import PLOT_LEGEND, plot_as_pixels

_PLOT_SIZE = (345, 150)  # pixels; fits the narrowest dock beside a scroll bar
_LISTED_TESTS = 6  # the number of pairs among four groups


class GroupChart(QWidget):
    """A plot of the quantity that is selected in `quantity`, with its `tests`. It is hidden without a comparison."""

    def __init__(self) -> None:
        super().__init__()
        self._comparison: Comparison | None = None
        self._cells: Mapping[str, CellValues] = {}
        self.quantity = QComboBox()
        self.quantity.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.quantity.activated.connect(self.draw)
        self._plot = QLabel(toolTip=PLOT_LEGEND)
        self.tests = text()
        fill_page(self, self.quantity, self.tests, self._plot)
        self.hide()

    def show_comparison(self, comparison: Comparison | None, cells: Mapping[str, CellValues]) -> None:
        """Show a comparison, given each sample's cells. The selected quantity is kept if it is still available."""
        if comparison is None or comparison.table.empty:
            self._comparison = None
            self.tests.clear()
            self.hide()
            return
        self._comparison = comparison
        self._cells = cells
        chosen = self.quantity.currentText()
        self.quantity.clear()
        self.quantity.addItems([quantity.title for quantity in comparison.quantities])
        self.quantity.setCurrentText(chosen)
        self.draw()
        self.show()

    def draw(self) -> None:
        """Plot the selected quantity, and list its tests."""
        comparison = self._comparison
        if comparison is None:
            return
        quantity = comparison.quantities[self.quantity.currentIndex()]
        sharpness = self.devicePixelRatioF()
        picture = pixmap(plot_as_pixels(comparison, quantity, self._cells, _PLOT_SIZE, sharpness))
        picture.setDevicePixelRatio(sharpness)
        self._plot.setPixmap(picture)

        tests = comparison.table[comparison.table["measure"] == quantity.name].to_dict("records")
        counted = "animals" if comparison.counts_animals else "samples"
        lines = []
        for test in tests[:_LISTED_TESTS]:
            outcome = test["test"].replace("none:", "no p:")
            if not np.isnan(test["p"]):
                outcome = f"{test['test']}, p {format_p_value(test['p'])}, Holm {format_p_value(test['p_holm'])}"
            lines.append(
                f"{test['group_a']} less {test['group_b']}: {format_difference(test)}; "
                f"{test['n_a']} and {test['n_b']} {counted}; {outcome}."
            )
        if len(tests) > _LISTED_TESTS:
            lines.append("comparison.csv has the other pairs.")
        self.tests.setText("\n".join(lines))
