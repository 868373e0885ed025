"""Plugins > Gametes > Semen analysis."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import napari
import numpy as np
from qtpy.QtCore import Qt, QTimer, QUrl
from qtpy.QtGui import QColor, QDesktopServices
from qtpy.QtWidgets import QCheckBox, QHeaderView, QLineEdit, QTableWidget, QTableWidgetItem, QTabWidget

from napari_gametes.core.errors import InputError
from napari_gametes.core.progress import Progress
from napari_gametes.io.camera.capture import write_capture
from napari_gametes.plugin.controls.dock import Dock, ViewWatcher
from napari_gametes.plugin.controls.errors import show_errors
from napari_gametes.plugin.controls.layout import ask_folder, button, column, confirm, labelled, row, scrolling, text
from napari_gametes.plugin.controls.task import TaskBar
from napari_gametes.plugin.launch import open_in_widget
from napari_gametes.plugin.layers.cleanup import hide_layers
from napari_gametes.plugin.layers.live import LIVE_LAYER, show_live_image
from napari_gametes.plugin.protocol.controls import ProtocolControls
from napari_gametes.plugin.sperm.semen.camera import SlideCamera
from napari_gametes.plugin.sperm.semen.history import HistoryPanel
from napari_gametes.plugin.sperm.semen.set_up import SetUpPanel
from napari_gametes.plugin.sperm.semen.slide_box import SlideBox
from napari_gametes.plugin.sperm.setup import sperm_setup
from napari_gametes.sperm.ejaculate.assess import Assessment, assess_ejaculates
from napari_gametes.sperm.ejaculate.details import VOLUME, store_details, typed_details
from napari_gametes.sperm.ejaculate.page import describe_doses
from napari_gametes.sperm.ejaculate.slides import SlideFigures
from napari_gametes.sperm.ejaculate.study import Study
from napari_gametes.sperm.ejaculate.verdict import Ejaculate
from napari_gametes.sperm.settings import MOTILITY, SLIDES
from napari_gametes.study.limits import FAIL, PASS
from napari_gametes.study.review import Review
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Array

_CLIP_S = 1.0
_SETTLE_MS = 300  # after the last change of the protocol
_ROW_HEIGHT = 20  # pixels
_HEADINGS = ("Ejaculate", "Motile", "Normal", "Viable", "Verdict")
_HEADLINES = (("percent_motile",), ("percent_morphology_normal", "percent_normal"), ("percent_viable",))  # by slide
_VERDICT_COLOURS = {PASS: palette.GREEN, FAIL: palette.VERMILION}


class SemenWidget(Dock):
    """Lists a study's ejaculates, fills their slides, and opens their reviews and pages.

    Attributes
    ----------
    study : Study or None
    ejaculates : dict of str to Ejaculate
        All of the study's, by name.
    selected : str
        The name of the ejaculate that the fields and the slide boxes belong to.
    """

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        setup = sperm_setup()
        self.form = setup.form
        self.study: Study | None = None
        self.ejaculates: dict[str, Ejaculate] = {}
        self.selected = ""
        self.task = TaskBar()
        self.capturing = TaskBar()  # its own, since a capture cannot wait for an analysis
        self.capturing.message.hide()
        self.protocols = ProtocolControls(self, setup, self.task)
        self.camera = SlideCamera(self)
        self.history = HistoryPanel()
        self.set_up = SetUpPanel(self.protocols.binding)
        self._waiting: deque[Callable[[], None]] = deque()
        self._listed: list[str] = []
        self._corrected: set[str] = set()  # the ejaculates whose files are behind their open review
        self._stop_following: Callable[[], object] = lambda: None
        self._timer = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._timer.timeout.connect(self._guarded(self._assess_today))

        self.tabs = QTabWidget()
        self.tabs.addTab(self._make_page(), "Today")
        self.tabs.addTab(scrolling(self.history), "Animal")
        self.tabs.addTab(scrolling(self.set_up), "Set-up")
        self.add(self.protocols.bar, self.tabs, self.capturing, self.task)
        self._watcher = ViewWatcher(self.table)
        self._watcher.changed.connect(lambda is_in_view: self._timer.start() if is_in_view else None)
        self.protocols.binding.changed.connect(self._watcher.refresh)
        self.task.ended.connect(lambda: QTimer.singleShot(0, self._start_next))
        self.on_close += [
            self.task.abandon,
            self.capturing.abandon,
            self._waiting.clear,
            self._timer.stop,
            self._watcher.stop,
        ]
        self.on_close.append(lambda: self._stop_following())
        self._show()
        if last := Study.last_used():
            self._guarded(self.open_study, last.folder)()

    @property
    def is_busy(self) -> bool:
        """Whether any work is running or waiting."""
        return self.task.busy or self.capturing.busy or bool(self._waiting) or self._timer.isActive()

    def open_study(self, folder: Path) -> None:
        """Work in a folder of ejaculates, which may be empty. Their results go into its subfolder `results`."""
        self.study = Study(folder.absolute())
        self.study.remember()
        self.study_button.setText(f"Study: {folder.name}".replace("&", "&&"))
        self.ejaculates, self.selected = {}, ""
        self._show()
        self._assess_today()

    def add_ejaculate(self) -> None:
        """Start today's ejaculate of the animal that was typed or scanned, and go on to its volume."""
        animal = self.new_animal.text().strip()
        if animal:
            self.selected = self._require_study().add_ejaculate(animal, date.today(), self.form.value("operator"))
            self.new_animal.clear()
            self._assess([self.selected])
            self._show_fields()
            self.fields[VOLUME].setFocus()

    def add_files(self, slide: str, paths: list[Path]) -> None:
        """Copy files or folders into a slide of the selected ejaculate, and analyse them."""
        study, name = self._require_study(), self._require_selection()
        self._assess([name], before=lambda: study.copy_into(name, slide, paths))

    def capture(self, slide: str) -> None:
        """Capture a clip or a still into a slide of the selected ejaculate, and analyse it."""
        study, name = self._require_study(), self._require_selection()
        source, settings = self.camera.chosen, self.form.settings()

        def work(_: Progress) -> Array:
            frames = self.camera.capture(source, _CLIP_S if slide == MOTILITY else 0, settings, self.capturing.stop)
            write_capture(study.new_capture_path(name, slide), frames)
            return frames[-1].image

        def finish(image: Array) -> None:
            show_live_image(self.viewer, image, is_starting=True)
            if study is self.study:
                self._assess([name])

        self.capturing.start(work, finish)

    def clear_slide(self, slide: str) -> None:
        """Set a slide's files aside, if the user agrees."""
        study, name = self._require_study(), self._require_selection()
        if confirm(self, f"The files of this {slide} slide will move to a hidden folder beside it.", "Clear it?"):
            self._assess([name], before=lambda: study.set_aside(name, slide))

    def open_review(self, slide: str) -> None:
        """Open a slide of the selected ejaculate in its own widget. Its corrections change the verdict at once."""
        study, name = self._require_study(), self._require_selection()
        if not self.ejaculates[name].slides.get(slide, SlideFigures()).values:
            raise InputError(f"The {slide} slide has no results yet.")

        def show(_: Assessment) -> None:
            self._stop_following()
            hide_layers([layer for layer in self.viewer.layers if layer.metadata.get(LIVE_LAYER)])
            review = open_in_widget(self, study.results / name / slide).review
            listener = partial(self._on_corrected, name, slide, review)
            review.listeners.append(listener)
            self._stop_following = lambda: review.listeners.remove(listener) if listener in review.listeners else None

        self._assess([name], then=show)

    def open_page(self) -> None:
        """Bring the selected ejaculate's page up to date, and open it in the browser."""
        name = self._require_selection()
        self._assess([name], then=lambda done: QDesktopServices.openUrl(QUrl.fromLocalFile(str(done.page(name)))))

    def _make_page(self) -> Any:
        self.study_button = button(
            "Choose the study's folder…", lambda: ask_folder(self, "Choose a study", self.open_study)
        )
        self.all_days = QCheckBox("All days")
        self.all_days.toggled.connect(self._show)
        self.new_animal = QLineEdit(placeholderText="Type or scan the animal, and press Enter")
        self.new_animal.returnPressed.connect(self._guarded(self.add_ejaculate))
        self.table = QTableWidget(0, len(_HEADINGS), toolTip="Click a figure to review its slide.")
        self.table.setHorizontalHeaderLabels(_HEADINGS)
        self.table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.table.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        self.table.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        self.table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.table.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.table.setWordWrap(False)
        self.table.verticalHeader().hide()
        self.table.verticalHeader().setDefaultSectionSize(_ROW_HEIGHT)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.table.cellClicked.connect(self._on_clicked)
        self.fields = {name: QLineEdit() for name in ("animal", VOLUME, "dilution")}
        for name, field in self.fields.items():
            field.editingFinished.connect(self._guarded(self._store_field, name))
        self.boxes = {slide: SlideBox(slide) for slide in SLIDES}
        for slide, box in self.boxes.items():
            box.given.connect(lambda paths, slide=slide: self._guarded(self.add_files, slide, paths)())
            box.capture_requested.connect(self._guarded(self.capture, slide))
            box.clear_requested.connect(self._guarded(self.clear_slide, slide))
        self.outcome = text()
        self.outcome.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.page_button = button("Open the page to sign", self.open_page)
        titled = zip(("Animal", "Volume (mL)", "Dilution"), self.fields.values(), strict=True)
        self._details = column(
            row(*(labelled({title: field}) for title, field in titled)),
            row(*self.boxes.values()),
            scrolling(self.outcome),
        )
        header = row(self.study_button, self.all_days)
        header.layout().setStretch(0, 1)
        camera = labelled({"Camera": row(self.camera.source, self.camera.live_button)})
        return column(header, labelled({"New": self.new_animal}), self.table, self._details, camera, self.page_button)

    def _guarded(self, action: Callable[..., object], *arguments: Any) -> Callable[[], None]:
        def run() -> None:
            with show_errors(self):
                action(*arguments)

        return run

    def _require_study(self) -> Study:
        if self.study is None:
            raise InputError("Choose the study's folder first. A new, empty folder will do.")
        return self.study

    def _require_selection(self) -> str:
        if not self.selected:
            raise InputError("Type the animal first, or click an ejaculate.")
        return self.selected

    def _assess_today(self) -> None:
        """Bring today's and the corrected ejaculates up to date. Others keep their figures until they are used."""
        if self.study is not None:
            self._assess(
                [*self._corrected, *filter(self._is_of_today, self.ejaculates)], is_opening=not self.ejaculates
            )

    def _assess(
        self,
        names: list[str],
        before: Callable[[], object] = lambda: None,
        then: Callable[[Assessment], object] = lambda _: None,
        is_opening: bool = False,
    ) -> None:
        """Queue some work on the study's files, followed by the assessment of some ejaculates."""
        study = self._require_study()
        self.protocols.binding.check_readable()

        def start() -> None:
            protocol = self.protocols.binding.shared.protocol
            self._corrected -= set(names)

            def work(progress: Progress) -> Assessment:
                before()
                options: dict[str, Any] = {"protocol": protocol, "jobs": 1, "overwrite": True, "progress": progress}
                return assess_ejaculates(study.folder, study.results, only=names, **options)

            def finish(assessment: Assessment) -> None:
                if study is self.study:
                    self.ejaculates = {each.name: each for each in assessment.ejaculates}
                    self._show()
                    then(assessment)
                    if is_opening and self.ejaculates:
                        self._assess_today()

            self.task.start(work, finish)

        self._waiting.append(start)
        self._start_next()

    def _start_next(self) -> None:
        if self._waiting and not self.task.busy:
            self._waiting.popleft()()

    def _store_field(self, name: str) -> None:
        field = self.fields[name]
        if field.isModified() and self.selected:
            field.setModified(False)
            store_details(self._require_study().folder, self.selected, {name: field.text().strip()})
            self._assess([self.selected])

    def _on_clicked(self, line: int, place: int) -> None:
        with show_errors(self):
            for name in self.fields:
                self._store_field(name)
            self.selected = self._listed[line]
            self._show_fields()
            self._show()
            if 0 < place <= len(SLIDES):
                self.open_review(SLIDES[place - 1])

    def _on_corrected(self, name: str, slide: str, review: Review[Any], change: str) -> None:
        """Take a slide's figures from its open review, unless that shows them with settings of its own."""
        if change != "dragging" and name in self.ejaculates:
            self._corrected.add(name)
            if review.is_saved:
                ejaculate = self.ejaculates[name]
                slides = {**ejaculate.slides, slide: SlideFigures.from_review(slide, review)}
                self.ejaculates[name] = replace(ejaculate, slides=slides)
                self._show()

    def _is_of_today(self, name: str) -> bool:
        return self.ejaculates[name].details.date in ("", date.today().isoformat())

    def _show_fields(self) -> None:
        typed = typed_details(self._require_study().folder, self.selected)
        for name, field in self.fields.items():
            field.setText(typed.get(name, ""))
        self._details.setEnabled(True)

    def _show(self) -> None:
        self._listed = [name for name in self.ejaculates if self.all_days.isChecked() or self._is_of_today(name)]
        self.table.setRowCount(len(self._listed))
        for line, name in enumerate(self._listed):
            for place, item in enumerate(_items(self.ejaculates[name])):
                self.table.setItem(line, place, item)
        if self.selected in self._listed:
            self.table.selectRow(self._listed.index(self.selected))
        chosen = self.ejaculates.get(self.selected)
        self._details.setEnabled(bool(self.selected))
        self.page_button.setEnabled(chosen is not None)
        for slide, box in self.boxes.items():
            figures = chosen.slides.get(slide) if chosen else None
            box.show_count(figures.counted if figures else 0, self.form.value("min_cells"))
        lines = [chosen.verdict.upper(), describe_doses(chosen), *chosen.reasons] if chosen else []
        self.outcome.setText("\n".join(filter(None, lines)))
        self.history.show_ejaculates(list(self.ejaculates.values()), chosen.details.animal if chosen else "")


def _items(ejaculate: Ejaculate) -> list[QTableWidgetItem]:
    """Make an ejaculate's line of the table."""
    items = [QTableWidgetItem(ejaculate.name)]
    for slide, measures in zip(SLIDES, _HEADLINES, strict=True):
        values = [each.value for each in map(ejaculate.figure, measures) if each.cells and np.isfinite(each.value)]
        item = QTableWidgetItem(f"{values[0]:.0f}%" if values else "review" if slide in ejaculate.slides else "")
        font = item.font()
        font.setUnderline(True)
        item.setFont(font)
        item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
        items.append(item)
    verdict = QTableWidgetItem(ejaculate.verdict)
    if ejaculate.verdict in _VERDICT_COLOURS:
        verdict.setData(Qt.ItemDataRole.DecorationRole, QColor(_VERDICT_COLOURS[ejaculate.verdict]))
    return [*items, verdict]
