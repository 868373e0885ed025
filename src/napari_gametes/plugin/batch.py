"""Plugins > Gametes > Batch."""

from typing import Any

import napari
from magicgui.widgets import FileEdit, LineEdit
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QCheckBox, QSpinBox, QTabWidget, QWidget

from napari_gametes.core.errors import InputError
from napari_gametes.core.progress import Progress
from napari_gametes.plugin.controls.dock import Dock
from napari_gametes.plugin.controls.layout import STRETCH, button, column, labelled, row, scrolling, text
from napari_gametes.plugin.controls.limits import LimitsTable
from napari_gametes.plugin.controls.task import TaskBar
from napari_gametes.plugin.groups.panel import SHEET_FILES
from napari_gametes.plugin.launch import open_in_widget
from napari_gametes.plugin.oocyte.setup import oocyte_setup
from napari_gametes.plugin.protocol.controls import ProtocolControls
from napari_gametes.plugin.setup import Setup
from napari_gametes.plugin.sperm.setup import motility_fields, motility_setup, sperm_setup
from napari_gametes.study.batch import run_batch
from napari_gametes.study.outputs import BatchResult
from napari_gametes.study.results.folder import ResultsFolder

_LISTED_SAMPLES = 8
_MAX_JOBS = 256
_ALWAYS_SHOWN = ("sample_by", "use_corrections", "min_cells")


class BatchWidget(Dock):
    """Analyse a folder into a results folder, as the command line does."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self.result: BatchResult | None = None
        self.images = FileEdit(mode="d", tooltip="Subfolders are searched too. Nothing is written here.")
        self.out = FileEdit(mode="d", tooltip="Running again resumes an interrupted run.")
        self.sheet = FileEdit(filter=SHEET_FILES, tooltip="Optional: a table with the columns sample and group.")
        self.jobs = QSpinBox(maximum=_MAX_JOBS, specialValueText="one per core", toolTip="Worker processes.")
        self.scheduler = LineEdit(tooltip="The address of a dask scheduler, if any.")
        self.setups = [sperm_setup(), oocyte_setup(), motility_setup()]
        self._motility = self.setups[-1]
        self.task = TaskBar()
        self.protocols = [ProtocolControls(self, setup, self.task) for setup in self.setups]
        self.gamete = QTabWidget()
        for setup, protocols, title in zip(self.setups, self.protocols, ("Sperm", "Oocyte", "Motility"), strict=True):
            self.gamete.addTab(self._make_page(setup, protocols), title)
        self.overwrite = QCheckBox("Replace results made with other settings")
        self.run_button = button("Run", self.run)
        self.summary = text()
        self.review_button = button("Review in napari", self._open_review)
        self._result_buttons = row(button("Open the report", self._open_report), self.review_button)
        self._result_buttons.setEnabled(False)

        inputs = labelled(
            {
                "Images": self.images,
                "Results": self.out,
                "Sheet": self.sheet,
                "Jobs": self.jobs,
                "Cluster": self.scheduler,
            }
        )
        self._scroll_area = scrolling(column(self.summary, inputs, self.gamete, STRETCH))
        self.summary.hide()
        self.add(self._scroll_area, self.overwrite, self.run_button, self._result_buttons, self.task)
        self.on_close.append(self.task.abandon)
        self._images_of_last_run = ""
        self.images.line_edit.changed.connect(self._on_images_changed)

    def run(self) -> None:
        """Start the batch for the workflow whose tab is selected."""
        images = self.images.line_edit.value.strip()
        out = self.out.line_edit.value.strip()
        if not images or not out:
            raise InputError("Choose the folder of images and a folder for the results.")
        self.protocols[self.gamete.currentIndex()].binding.check_readable()
        setup = self.setups[self.gamete.currentIndex()]
        settings = setup.form.settings()
        model = setup.models.value
        finder = setup.finder
        options: dict[str, Any] = {
            "sheet": self.sheet.line_edit.value.strip() or None,
            "jobs": self.jobs.value() or None,
            "scheduler": self.scheduler.value.strip() or None,
            "overwrite": self.overwrite.isChecked(),
        }

        def work(progress: Progress) -> BatchResult:
            workflow = setup.workflow_type.create(settings, model, finder, progress)
            return run_batch(workflow, images, out, progress=progress, **options)

        self._images_of_last_run = images
        self.task.start(work, self._show_result)
        self._result_buttons.setEnabled(False)
        self.summary.clear()  # so that the last run's results are not shown if this run fails
        self.summary.hide()

    def _on_images_changed(self, folder: str) -> None:
        """Reset the dilution, frame rate and region when the user chooses another folder after a run."""
        if self._images_of_last_run not in ("", folder.strip()):
            self._images_of_last_run = ""
            for protocols in self.protocols:
                protocols.binding.clear_per_image_settings()

    def _make_page(self, setup: Setup, protocols: ProtocolControls) -> QWidget:
        form = setup.form
        if setup is self._motility:
            method = []
            fields = motility_fields(form, protocols.calibration, form.section(also=["region"]), also=_ALWAYS_SHOWN)
        else:
            method = [form.section("method"), setup.method_note]
            more = form.collapsible_section("More settings", "advanced", also=["stack", "channel"])
            fields = [protocols.calibration, form.section("main", also=_ALWAYS_SHOWN), more]
        choosers = labelled(setup.choosers)
        limits = LimitsTable(form.fields["limits"], setup.limit_titles)
        return column(protocols.bar, *method, choosers, *fields, limits, form.file_buttons(self), STRETCH)

    def _show_result(self, result: BatchResult) -> None:
        self.result = result
        self.overwrite.setChecked(False)
        self._result_buttons.setEnabled(True)
        self.summary.setText("\n".join([f"Samples: {len(result.samples)}.", *result.lines(_LISTED_SAMPLES)]))
        self.summary.show()
        self._scroll_area.verticalScrollBar().setValue(0)

    def _open_report(self) -> None:
        if self.result:
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(ResultsFolder(self.result.folder).report)))

    def _open_review(self) -> None:
        if self.result:
            open_in_widget(self, self.result.folder)
