"""The Train tab for oocytes."""

from dataclasses import replace
from pathlib import Path

from magicgui.widgets import FileEdit
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QAbstractSpinBox, QCheckBox, QWidget

from napari_gametes.core.progress import Progress
from napari_gametes.io.atomic import delete
from napari_gametes.learning.classes import outlook
from napari_gametes.oocyte.classify.both import Trained, train_on, train_on_reviewed, train_polar_body
from napari_gametes.oocyte.classify.library import Library, holds_class_folders, library_for
from napari_gametes.oocyte.classify.stages import NOT_IN_THE_PAPER
from napari_gametes.oocyte.feed import LibraryFeed
from napari_gametes.plugin.analysis_widget import AnalysisWidget
from napari_gametes.plugin.controls.ending import Ending
from napari_gametes.plugin.controls.export import ModelExport
from napari_gametes.plugin.controls.figures import NOW_CHOSEN, TrainingFigures
from napari_gametes.plugin.controls.layout import ask_folder, button, fill_page, labelled, row, scrolling, text
from napari_gametes.plugin.controls.notices import notices
from napari_gametes.plugin.labelled import LabelledCells
from napari_gametes.plugin.review_panel import ReviewPanel
from napari_gametes.study.user_data import new_model_path

_QUIET_MS = 3000  # without a correction, before training starts again
_FIELDS_ON_THE_LEFT = 5  # of the form's two columns
_NARROW_NUMBERS = "QAbstractSpinBox { min-width: 44px; min-height: 16px; padding: 0 2px }"


class OocyteTrainingPanel(QWidget):
    """Train both classifiers: of whole cells on the protocol's labelled cells, and of polar bodies on a library.

    Attributes
    ----------
    needs : QLabel
        Which classes training would learn, or what it still lacks.
    """

    def __init__(self, owner: AnalysisWidget, panel: ReviewPanel) -> None:
        super().__init__()
        self._owner = owner
        self._panel = panel
        self._has_trained = False
        self._shown_model: str | None = None
        self._last: Trained | None = None
        self._passing_copy: Path | None = None
        self._timer = QTimer(self, singleShot=True, interval=_QUIET_MS)
        self._timer.timeout.connect(self._train_if_changed)

        self.cells = LabelledCells(owner, panel)
        self.needs = text()
        own_library = library_for(owner.protocol.cells_folder)
        feed = LibraryFeed(own_library, own_library)
        self._feed = feed
        self.library = FileEdit(mode="d", value=own_library, tooltip="Positive and negative polar body patches.")
        self.review_button = button(
            "Train from the review",
            self.train_from_review,
            "Learns classes from every cell that has been given one under this protocol, "
            "and the polar body from the boxes that you confirmed and rejected.",
        )
        folder_button = button(
            "Train on a folder…",
            lambda: ask_folder(self, "Class folders, or a sample library", self.train_on_folder),
            "One subfolder of whole cells for each class, or a sample library of patches.",
        )
        self.keep_up = QCheckBox("Keep training", checked=True)
        self.keep_up.setToolTip("Once you have trained, later boxes join the library and train the polar body again.")
        self.automatic = QCheckBox("Add unreviewed")
        self.automatic.setToolTip(
            "Confident detections join the library: the paper's automatic growth. "
            "A classifier that learns from itself can drift."
        )
        remove_button = button("Remove them", self.remove_automatic, "Takes the unreviewed patches out again.")
        self.figures = TrainingFigures()
        self.report = self.figures.report
        self.export = ModelExport(owner.model, owner.task.message)
        figures = scrolling(self.figures)
        fill_page(
            self,
            self.cells,
            self.needs,
            row(self.review_button, folder_button),
            figures,
            labelled({"Library": self.library}),
            row(self.keep_up, self.automatic, remove_button),
            *self._paper_form(),
            self.export,
            growing=figures,
        )

        self.cells.counted.connect(self._say_what_is_needed)
        owner.form.fields["as_published"].changed.connect(self._say_what_is_needed)
        owner.model.chosen.connect(self._follow_model)
        owner.protocol_changed.connect(self._follow_protocol)
        panel.changed.connect(self._schedule)
        panel.followed.connect(self._follow_review)
        self.library.changed.connect(self._follow_library)
        self.automatic.toggled.connect(self._follow_library)
        owner.on_close.append(self._timer.stop)
        Ending(self, lambda: _keep_patches(feed))
        self._say_what_is_needed()

    def train_from_review(self) -> None:
        """Take in what was reviewed, and train whichever classifier has labels."""
        self._owner.task.check_idle()
        self._take_down()
        self._grow_library()
        library = Path(self.library.value)
        settings = self._owner.form.settings()
        chosen = self._owner.model.value
        read = self.cells.reader()

        def work(progress: Progress) -> Trained:
            examples, _ = read(progress)
            return train_on_reviewed(examples, library, settings, chosen, progress)

        self._owner.task.start(work, self._adopt)

    def train_on_folder(self, folder: Path) -> None:
        """Train on class folders of whole cells. Or make a folder of patches the library, and train."""
        self._owner.task.check_idle()
        self._take_down()
        if not holds_class_folders(folder):
            self.library.value = folder
            self._train_polar_body()
            return
        settings = self._owner.form.settings()
        chosen = self._owner.model.value
        self._owner.task.start(lambda progress: train_on(folder, settings, chosen, progress), self._adopt)

    def remove_automatic(self) -> None:
        """Take out every patch that no person has reviewed, and train without them."""
        self.automatic.setChecked(False)
        library = Library(self.library.value)
        removed = library.remove_automatic()
        self._owner.task.message.setText(f"Unreviewed patches removed: {removed}.")
        if removed and library.patches():
            self._train_polar_body()

    def _paper_form(self) -> list[QWidget]:
        """Lay out the HOG and PCA settings in two columns, under a note on how much they count."""
        form = self._owner.form
        note = form.note_by_method(
            default="These apply at training, and a model keeps its own. Beside the network's score, HOG and PCA "
            "rarely change a verdict.",
            published="These decide. A model of yours keeps its own; without one, the next analysis fits the "
            "paper's classifier with them.",
        )
        names = form.names_in("training")
        fields = row(form.section(also=names[:_FIELDS_ON_THE_LEFT]), form.section(also=names[_FIELDS_ON_THE_LEFT:]))
        fields.setStyleSheet(_NARROW_NUMBERS)
        for number in fields.findChildren(QAbstractSpinBox):
            number.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
        return [note, fields]

    def _say_what_is_needed(self, *_: object) -> None:
        is_published = self._owner.form.value("as_published")
        classes = NOT_IN_THE_PAPER if is_published else outlook(self.cells.counts)
        if not self.cells.counts or is_published:
            classes += " The polar body learns from the boxes that you confirm and reject."
        self.needs.setText(classes)

    def _follow_model(self) -> None:
        if self._owner.model.fingerprint != self._shown_model:
            self._take_down()

    def _follow_protocol(self) -> None:
        own_library = library_for(self._owner.protocol.cells_folder)
        if own_library != self._feed.own_library:
            _keep_patches(self._feed)
            self._timer.stop()
            self._has_trained = False
            self._feed.own_library = own_library
            self.library.value = own_library

    def _follow_review(self) -> None:
        with notices():
            self._feed.follow(self._panel.link.review if self._panel.link else None)

    def _follow_library(self, *_: object) -> None:
        self._feed.library = Path(self.library.value)
        self._feed.automatic = self.automatic.isChecked()

    def _schedule(self) -> None:
        """Note that the review has changed, and train again once it rests."""
        if self.keep_up.isChecked() and (self._has_trained or self.automatic.isChecked()):
            self._timer.start()

    def _grow_library(self) -> bool:
        """Bring the library up to date with the review and the last edits to its layers. Tell whether it changed."""
        if self._panel.link:
            self._panel.link.absorb()
        return self._feed.grow()

    def _train_if_changed(self) -> None:
        if self._owner.task.busy:
            self._timer.start()
        elif self._panel.link:
            with notices():
                if self._grow_library():
                    self._train_polar_body()

    def _train_polar_body(self) -> None:
        """Train on the library alone. The classes of whole cells stay, and so do their figures."""
        self._owner.task.check_idle()
        stages = self._last.stages if self._last else None
        self._take_down()
        library = Path(self.library.value)
        settings = self._owner.form.settings()
        chosen = self._owner.model.value
        self._owner.task.start(
            lambda progress: replace(train_polar_body(library, settings, chosen, progress), stages=stages),
            self._adopt_in_passing,
        )

    def _adopt_in_passing(self, trained: Trained) -> None:
        """Adopt a model, and drop the protocol's copy of the last such one. Each holds every cell's picture."""
        before = self._owner.protocol.model
        self._adopt(trained)
        now = self._owner.protocol.model
        if now != before:
            if before is not None and before == self._passing_copy:
                delete(before)
            self._passing_copy = now

    def _take_down(self) -> None:
        """Leave no figures up that are not the chosen model's."""
        self._last = None
        self.figures.clear()

    def _adopt(self, trained: Trained) -> None:
        model = trained.model
        if model.stages is not None:
            model = replace(model, name=new_model_path("oocyte").stem)
        self._has_trained = self._has_trained or bool(trained.polar_body)
        self._owner.model.use(model)
        self._shown_model = self._owner.model.fingerprint
        self._last = trained
        if trained.stages is None:
            self.figures.fill(None, str(trained))
            return
        report = f"{NOW_CHOSEN} {trained.stages.remark}"
        if trained.polar_body:
            report += f"\nPolar body. {trained.polar_body}"
        self.figures.fill(trained.stages.confusion, report, trained.stages.warning)


def _keep_patches(feed: LibraryFeed) -> None:
    with notices():
        feed.keep()
