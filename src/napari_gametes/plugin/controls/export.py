"""Export the chosen model, for a colleague or another machine."""

from pathlib import Path

from qtpy.QtWidgets import QCheckBox, QLabel, QWidget

from napari_gametes.core.errors import ModelError
from napari_gametes.learning.model_file import export_model
from napari_gametes.plugin.controls.choosers import ModelChooser
from napari_gametes.plugin.controls.layout import ask_file, button, fill_page, row


class ModelExport(QWidget):
    """A button, and the choice of whether the training cells' pictures go along.

    Parameters
    ----------
    models : ModelChooser
        Whose chosen model is exported.
    message : QLabel
        Told where it went.
    """

    def __init__(self, models: ModelChooser, message: QLabel) -> None:
        super().__init__()
        self._models = models
        self._message = message
        self.with_pictures = QCheckBox("with its training pictures")
        self.with_pictures.setToolTip("With them, the model can be fitted again wherever it goes.")
        ask = button("Export the model…", lambda: ask_file(self, "Export the model", "npz", self.export, saving=True))
        fill_page(self, row(ask, self.with_pictures))

    def export(self, path: Path) -> None:
        """Write the chosen model to a file."""
        if self._models.value is None:
            raise ModelError("Train a model first, or choose one on the Analyse tab.")
        export_model(self._models.value, path, self.with_pictures.isChecked())
        self._message.setText(f"The model is in {path}")
