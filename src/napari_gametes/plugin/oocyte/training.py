"""The Train tab for oocytes."""

from pathlib import Path

from magicgui.widgets import FileEdit
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QCheckBox, QWidget

from napari_gametes.oocyte.classify.library import Library
from napari_gametes.oocyte.classify.training import update_model
from napari_gametes.oocyte.review import library_patches
from napari_gametes.plugin.analysis_widget import AnalysisWidget
from napari_gametes.plugin.controls.export import ModelExport
from napari_gametes.plugin.controls.layout import STRETCH, ask_folder, button, fill_page, labelled, row, text
from napari_gametes.plugin.controls.notices import notices
from napari_gametes.study.user_data import user_folder

_QUIET_MS = 3000  # without a correction, before training starts again


class OocyteTrainingPanel(QWidget):
    """Grow the sample library from the review, and train the classifier on it."""

    def __init__(self, owner: AnalysisWidget) -> None:
        super().__init__()
        self._owner = owner
        self._has_trained = False
        self._timer = QTimer(self, singleShot=True, interval=_QUIET_MS)
        self._timer.timeout.connect(self._train_if_changed)
        owner.on_close.append(self._timer.stop)

        self.library = FileEdit(
            mode="d", value=user_folder() / "polar-body-library", tooltip="A folder of positive and negative patches."
        )
        self.review_button = button(
            "Train from the review",
            self.train_from_review,
            "Adds the boxes that you confirmed and rejected to the library.",
        )
        folder_button = button("Train on a folder…", lambda: ask_folder(self, "A sample library", self.train_on_folder))
        self.keep_up = QCheckBox("Train again when the library changes", checked=True)
        self.keep_up.setToolTip(
            "Once you have trained, later corrections join the library and train the classifier too."
        )
        self.automatic = QCheckBox("Add confident detections unreviewed")
        self.automatic.setToolTip("The paper's automatic growth. A classifier that learns from itself can drift.")
        self.report = text()
        self.export = ModelExport(owner.model, owner.task.message)
        how_much_they_count = owner.form.note_by_method(
            default="These apply at training, and a model keeps its own. Beside the network's score, HOG and PCA "
            "rarely change a verdict; as published, they decide.",
            published="These decide. A model of yours keeps its own; without one, the next analysis fits the "
            "paper's classifier with them.",
        )
        fill_page(
            self,
            labelled({"Library": self.library}),
            row(self.review_button, folder_button),
            self.report,
            self.keep_up,
            self.automatic,
            button("Remove the unreviewed patches", self.remove_automatic),
            how_much_they_count,
            owner.form.section("training"),
            self.export,
            STRETCH,
        )

    def train_from_review(self) -> None:
        """Add what was reviewed to the library, and train."""
        self._grow_library()
        self._train()

    def train_on_folder(self, folder: Path) -> None:
        """Make a folder the library, and train."""
        self.library.value = folder
        self._train()

    def remove_automatic(self) -> None:
        """Take out every patch that no person has reviewed, and train without them."""
        self.automatic.setChecked(False)
        library = Library(self.library.value)
        removed = library.remove_automatic()
        self.report.setText(f"Unreviewed patches removed: {removed}.")
        if removed and library.patches():
            self._train()

    def schedule(self) -> None:
        """Note that the review has changed, and train again once it rests."""
        if self.keep_up.isChecked() and (self._has_trained or self.automatic.isChecked()):
            self._timer.start()

    def _grow_library(self) -> bool:
        """Bring the library up to date with the review, and tell whether that changed it."""
        patches, sources = library_patches(self._owner.review, self.automatic.isChecked())
        return Library(self.library.value).add(patches, replacing=sources)

    def _train_if_changed(self) -> None:
        if self._owner.task.busy:
            self._timer.start()
        elif self._owner.panel.link:
            with notices():
                if self._grow_library():
                    self._train()

    def _train(self) -> None:
        library = Path(self.library.value)
        settings = self._owner.form.settings()
        self._owner.task.start(lambda progress: update_model(library, settings, progress), self._adopt)

    def _adopt(self, outcome: tuple[Path | None, str]) -> None:
        model_file, what_happened = outcome
        self._has_trained = True
        self._owner.model.use(model_file)
        self.report.setText(what_happened)
