"""The strip under the canvas, where the table of samples has room."""

from collections.abc import Sequence

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDockWidget, QMainWindow, QWidget

from napari_gametes.plugin.controls.layout import SMALL_FONT, fill_page, scrolling, text
from napari_gametes.plugin.reviewing.samples import SampleTable

_NOTES_HEIGHT = 46  # pixels: three lines
_CORNERS = {  # so that it takes no height from the docks at the sides
    Qt.Corner.BottomLeftCorner: Qt.DockWidgetArea.LeftDockWidgetArea,
    Qt.Corner.BottomRightCorner: Qt.DockWidgetArea.RightDockWidgetArea,
}


class Strip(QDockWidget):
    """A dock without a title, which comes and goes with the Review tab.

    Attributes
    ----------
    table : SampleTable
        Of all samples.
    notes : QLabel
        On one of them.
    """

    def __init__(self, panel: QWidget) -> None:
        super().__init__("Samples", panel)
        self.hide()
        self.setObjectName("gametes samples")  # Qt wants one in order to save the window's layout
        self.setFeatures(QDockWidget.DockWidgetFeature.NoDockWidgetFeatures)
        self.setTitleBarWidget(QWidget(self))
        self.toggleViewAction().setVisible(False)
        self.table = SampleTable()
        self.notes = text()
        self.notes.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.notes.setStyleSheet(f"QLabel {{ {SMALL_FONT} }}")

    def lay_out(self, above: Sequence[QWidget], below: QWidget) -> None:
        """Put the table and the notes between a gamete's own widgets."""
        notes = scrolling(self.notes)
        notes.setFixedHeight(_NOTES_HEIGHT)
        page = QWidget()
        fill_page(page, *above, self.table, notes, below, growing=self.table)
        self.setWidget(page)

    def show_in(self, window: QMainWindow) -> None:
        """Show it under a window's canvas, as high as its contents ask."""
        for corner, area in _CORNERS.items():
            window.setCorner(corner, area)
        if self.parent() is not window:
            window.addDockWidget(Qt.DockWidgetArea.BottomDockWidgetArea, self)
        self.show()
        self.widget().layout().activate()
        window.resizeDocks([self], [self.widget().sizeHint().height()], Qt.Orientation.Vertical)
