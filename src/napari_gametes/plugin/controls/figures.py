"""The figures of the last training."""

from qtpy.QtWidgets import QWidget

from napari_gametes.learning.metrics import Confusion
from napari_gametes.plugin.controls.confusion import ConfusionTable
from napari_gametes.plugin.controls.layout import STRETCH, fill_page, text, warning_text

NOW_CHOSEN = "The next analysis uses the new model."


class TrainingFigures(QWidget):
    """A confusion matrix with its accuracies, and the rest in words.

    Parameters
    ----------
    *plots : QWidget
        Stand above the report. Their owner fills them and takes them down.

    Attributes
    ----------
    matrix : ConfusionTable
    accuracy, warning, report : QLabel
    """

    def __init__(self, *plots: QWidget) -> None:
        super().__init__()
        self.matrix = ConfusionTable()
        self.accuracy = text()
        self.warning = warning_text()
        self.report = text()
        self._caption = text("Held out. Rows: your class; columns: the model's.")
        fill_page(self, self._caption, self.matrix, self.accuracy, self.warning, *plots, self.report, STRETCH)
        self.clear()

    def fill(self, confusion: Confusion | None, report: str, warning: str = "") -> None:
        """Show a training's figures in place of the last."""
        self.matrix.fill(confusion)
        self._caption.setVisible(confusion is not None)
        self.warning.setText(warning)
        self.warning.setVisible(bool(warning))
        self.accuracy.setText("" if confusion is None else f"{confusion.format_accuracies()}.")
        self.accuracy.setVisible(confusion is not None)
        self.report.setText(report)

    def clear(self) -> None:
        """Take everything down."""
        self.fill(None, "")
