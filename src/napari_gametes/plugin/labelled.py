"""The protocol's labelled cells on a Train tab: gather them from the review, count them, and export them."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from qtpy.QtCore import QTimer, Signal
from qtpy.QtWidgets import QWidget

from napari_gametes.core.classes import class_title
from napari_gametes.core.examples import Example
from napari_gametes.core.progress import Progress
from napari_gametes.plugin.analysis_widget import AnalysisWidget
from napari_gametes.plugin.controls.ending import Ending
from napari_gametes.plugin.controls.layout import (
    STRETCH,
    ask_folder,
    ask_replace,
    button,
    fill_page,
    row,
    text,
    warning_text,
)
from napari_gametes.plugin.review_panel import ReviewPanel
from napari_gametes.study.labelled.export import free_folder_in, write_class_folders
from napari_gametes.study.labelled.gatherer import Gathered, Gatherer
from napari_gametes.study.review import Review

_LOOK_EVERY_MS = 100


class LabelledCells(QWidget):
    """Labelling adds the cells on show to the protocol. Switching protocols, or looking at others' results, does not.

    Parameters
    ----------
    owner : AnalysisWidget
    panel : ReviewPanel
        Its Review tab.

    Attributes
    ----------
    counts : Counter of str
        Each class's cells that a training would have now.
    summary, problem : QLabel
    counted : Signal
        Emitted when `counts` have been taken anew.
    """

    counted = Signal()

    def __init__(self, owner: AnalysisWidget, panel: ReviewPanel) -> None:
        super().__init__()
        self.counts: Counter[str] = Counter()
        self.summary = text()
        self.problem = warning_text()
        self._owner = owner
        self._panel = panel
        self._gatherer = self._new_gatherer()
        self._is_adding = False
        self._review: Review | None = None
        self._corrections: list[Any] = []
        self._round: Future[Gathered] | None = None
        self._is_closed = False
        self._timer = QTimer(self, interval=_LOOK_EVERY_MS)
        self._timer.timeout.connect(self._look)

        self._title = text()
        self._title.setWordWrap(False)
        export_button = button(
            "Export as folders…",
            lambda: ask_folder(self, "Choose where the class folders go", self.export),
            "One folder for each class, with a picture of each cell.",
        )
        forget_button = button("Forget…", self._ask_to_forget, "Empties the protocol's labelled cells.")
        fill_page(self, row(self._title, STRETCH, export_button, forget_button), self.summary, self.problem)

        panel.changed.connect(self._follow_review)
        panel.followed.connect(self._follow_review)
        owner.protocol_changed.connect(self._follow_protocol)
        owner.on_close.append(self._close)
        self._show(Gathered())

    def reader(self) -> Callable[[Progress], tuple[list[Example], Gathered]]:
        """Take in the cells on show, and give a function that reads all of the protocol's, in any thread."""
        gathering = self._take_in()
        store = self._gatherer.store

        def read(progress: Progress) -> tuple[list[Example], Gathered]:
            progress(0, 0, "Gathering the labelled cells")
            gathered = gathering.result()
            return store.examples(progress), gathered

        return read

    def export(self, folder: Path) -> None:
        """Write class folders into a folder, or if that holds anything, into a new one inside it."""
        self._owner.task.check_idle()
        gathering = self._take_in()
        store = self._gatherer.store
        target = free_folder_in(folder)

        def write(progress: Progress) -> Counter[str]:
            gathering.result()
            return write_class_folders(store, target, progress)

        def tell(written: Counter[str]) -> None:
            self._owner.task.message.setText(f"Cells: {written.total()}, in {len(written)} class folders in {target}")

        self._owner.task.start(write, tell)

    def forget(self) -> None:
        """Empty the protocol's store. The labels stay with their pictures."""
        self._owner.task.check_idle()
        self._is_adding = False
        self._gatherer.forget_all()
        self._offer(at_once=True)

    def showEvent(self, event: Any) -> None:
        """Count again, since another window may have labelled cells meanwhile."""
        self._offer(at_once=True)

    def _ask_to_forget(self) -> None:
        effect = "Training will no longer use them. The labels stay with their pictures, and the model stays."
        if ask_replace(self, effect, f"Forget the labelled cells of the protocol '{self._owner.protocol.name}'?"):
            self.forget()

    def _take_in(self) -> Future[Gathered]:
        """Add the cells on show, with the last edits to their layers."""
        if self._panel.link:
            self._panel.link.absorb()
        self._is_adding = True
        self._offer(at_once=True)
        assert self._round is not None
        return self._round

    def _new_gatherer(self) -> Gatherer:
        gatherer = Gatherer(self._owner.protocol.cells_folder)
        Ending(self, gatherer.close)
        return gatherer

    def _follow_review(self) -> None:
        review = self._panel.link.review if self._panel.link else None
        corrections = review.corrections if review else []
        if review is not self._review:
            self._is_adding = not self._owner.protocols.binding.is_aside
        elif corrections != self._corrections:
            self._is_adding = True
        self._review = review
        self._corrections = corrections
        self._offer()

    def _follow_protocol(self) -> None:
        if self._owner.protocol.cells_folder != self._gatherer.store.folder:
            self._gatherer.close()
            self._gatherer = self._new_gatherer()
            self._is_adding = False
            self._offer(at_once=True)

    def _offer(self, at_once: bool = False) -> None:
        if not self._is_closed:
            self._round = self._gatherer.offer(self._review, adding=self._is_adding, at_once=at_once)
            self._timer.start()

    def _look(self) -> None:
        if self._round is not None and self._round.done():
            self._timer.stop()
            self._show(self._round.result())

    def _show(self, gathered: Gathered) -> None:
        self.counts = gathered.counts + gathered.held_back
        for frame in gathered.left_out:
            self.counts.update(filter(None, frame.given_classes.tolist()))
        self._title.setText(f"Labelled cells: {self.counts.total()}")
        order = self._owner.protocol.settings.classes
        names = sorted(self.counts, key=lambda name: (order.index(name) if name in order else len(order), name))
        summary = "Cells that you give a class gather here, day after day."
        if names:
            summary = ", ".join(f"{class_title(name)} ({self.counts[name]})" for name in names) + "."
        if held_back := gathered.held_back.total():
            summary += f" The {held_back} on show join the protocol once you label, train or export."
        self.summary.setText(summary)
        self.problem.setText(" ".join(gathered.problems))
        self.problem.setVisible(bool(gathered.problems))
        self.counted.emit()

    def _close(self) -> None:
        """Wait until the last labels are written."""
        self._is_closed = True
        self._timer.stop()
        self._gatherer.close()
