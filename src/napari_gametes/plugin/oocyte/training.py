"""The Train tab for oocytes."""

from pathlib import Path

from magicgui.widgets import FileEdit
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QCheckBox, QVBoxLayout, QWidget

from napari_gametes.core.progress import Progress
from napari_gametes.oocyte.classify.library import Library
from napari_gametes.oocyte.classify.training import update_model
from napari_gametes.plugin.analysis_widget import AnalysisWidget
from napari_gametes.plugin.controls.layout import ask_folder, button, labelled, row, text
from napari_gametes.plugin.controls.notices import notices
from napari_gametes.review.store import user_folder

_QUIET = 3000  # ms without a correction before training starts again


class OocyteTrainingPanel(QWidget):
    def __init__(self, owner: AnalysisWidget) -> None:
        super().__init__()
        self._owner = owner
        self.library = FileEdit(
            mode="d", value=user_folder() / "polar-body-library", tooltip="A folder of positive and negative patches."
        )
        self.review_button = button(
            "Train from the review",
            self.train_from_review,
            "Adds the boxes that you confirmed and rejected to the library.",
        )
        self.keep_up = QCheckBox("Train again when the library changes")
        self.keep_up.setToolTip(
            "Once you have trained, later corrections join the library and train the classifier too."
        )
        self.keep_up.setChecked(True)
        self.automatic = QCheckBox("Add confident detections unreviewed")
        self.automatic.setToolTip("The paper's automatic growth. A classifier that learns from itself can drift.")
        self.report = text()
        self._has_trained = False
        self._timer = QTimer(self, singleShot=True, interval=_QUIET)
        self._timer.timeout.connect(self._train_if_changed)
        owner.on_close.append(self._timer.stop)
        self.setLayout(QVBoxLayout())
        self.layout().setContentsMargins(0, 4, 0, 0)
        for part in (
            labelled({"Library": self.library}),
            row(
                self.review_button,
                button("Train on a folder…", lambda: ask_folder(self, "A sample library", self.train_on_folder)),
            ),
            self.report,
            self.keep_up,
            self.automatic,
            button("Remove the unreviewed patches", self.remove_automatic),
            text("These settings apply at training. A model keeps those that it was trained with."),
            owner.form.section("training"),
        ):
            self.layout().addWidget(part)
        self.layout().addStretch()

    def train_from_review(self, only_if_changed: bool = False) -> None:
        patches, sources = self._owner.review.library_patches(self.automatic.isChecked())
        changed = Library(self.library.value).add(patches, replacing=sources)
        if changed or not only_if_changed:
            self._train()

    def train_on_folder(self, folder: Path) -> None:
        self.library.value = folder
        self._train()

    def remove_automatic(self) -> None:
        self.automatic.setChecked(False)
        removed = Library(self.library.value).remove_automatic()
        self.report.setText(f"Unreviewed patches removed: {removed}.")
        if removed and Library(self.library.value).patches():
            self._train()

    def schedule(self) -> None:
        """The review has changed."""
        if self.keep_up.isChecked() and (self._has_trained or self.automatic.isChecked()):
            self._timer.start()

    def _train_if_changed(self) -> None:
        if self._owner.task.busy:
            self._timer.start()
        elif self._owner.panel.link:
            with notices():
                self.train_from_review(only_if_changed=True)

    def _train(self) -> None:
        library, settings = Path(self.library.value), self._owner.form.settings()

        def work(progress: Progress) -> tuple[Path | None, str]:
            return update_model(library, settings, progress)

        self._owner.task.start(work, self._adopt)

    def _adopt(self, outcome: tuple[Path | None, str]) -> None:
        self._has_trained = True
        self._owner.model.use(outcome[0])
        self.report.setText(outcome[1])
