"""Plugins > Gametes > Batch."""

from typing import Any

import napari
from magicgui.widgets import FileEdit, LineEdit, SpinBox
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QCheckBox, QTabWidget

from napari_gametes.batch.run import BatchResult, analyze_files
from napari_gametes.core.errors import InputError
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.plugin.controls.form import Form
from napari_gametes.plugin.controls.layout import Dock, button, column, labelled, row, scrolling, text
from napari_gametes.plugin.controls.task import TaskBar
from napari_gametes.plugin.oocyte.widget import oocyte_models
from napari_gametes.plugin.sperm.widget import sperm_models
from napari_gametes.sperm.classify.scoring import threshold_in_force
from napari_gametes.sperm.settings import SpermSettings

_LISTED = 8


class BatchWidget(Dock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self.images = FileEdit(mode="d", tooltip="Searched with its subfolders. Never written to.")
        self.out = FileEdit(mode="d", tooltip="Running again resumes where a run stopped.")
        self.jobs, self.scheduler = (
            SpinBox(max=256, tooltip="Worker processes."),
            LineEdit(tooltip="The address of a dask scheduler, if any."),
        )
        self.jobs.native.setSpecialValueText("one a core")
        self.overwrite = QCheckBox("Replace results made with other settings")
        self.gamete, self.task, self.summary = QTabWidget(), TaskBar(), text()
        self.forms: list[Form[Any]] = [Form(SpermSettings), Form(OocyteSettings)]
        self.models = sperm_models(), oocyte_models()
        for title, form, model in zip(("Sperm", "Oocyte"), self.forms, self.models, strict=True):
            parts = (
                labelled({"Model": model}),
                form.section("main", only=("sample_by",)),
                form.folded("More settings", "advanced", only=("stack", "channel")),
            )
            self.gamete.addTab(column(*parts, form.file_buttons(self), None), title)
        self.models[0].chosen.connect(self._show_threshold)
        self._show_threshold()
        self.result: BatchResult | None = None
        self.run_button = button("Run", self.run)
        self._afterwards = row(button("Open the report", self._open_report), button("Review in napari", self._review))
        self._afterwards.setEnabled(False)
        places = labelled({"Images": self.images, "Results": self.out, "Jobs": self.jobs, "Cluster": self.scheduler})
        self.layout().addWidget(
            scrolling(
                column(places, self.gamete, self.overwrite, self.run_button, self._afterwards, self.summary, None)
            )
        )
        self.layout().addWidget(self.task)
        self.on_close.append(self.task.abandon)

    def run(self) -> None:
        images, out = (field.line_edit.value.strip() for field in (self.images, self.out))
        if not images or not out:
            raise InputError("Choose the folder of images and a folder for the results.")
        settings, model = (
            self.forms[self.gamete.currentIndex()].settings(),
            self.models[self.gamete.currentIndex()].value,
        )
        options = {
            "jobs": self.jobs.value or None,
            "scheduler": self.scheduler.value.strip() or None,
            "overwrite": self.overwrite.isChecked(),
        }
        self.task.start(
            lambda progress: analyze_files(images, out, settings, model=model, progress=progress, **options),
            self._finish,
        )

    def _show_threshold(self) -> None:
        self.forms[0].set_fallback("threshold", threshold_in_force(SpermSettings(), self.models[0].value))

    def _finish(self, result: BatchResult) -> None:
        self.result = result
        self.overwrite.setChecked(False)
        self._afterwards.setEnabled(True)
        self.summary.setText("\n".join([f"Samples: {len(result.samples)}.", *result.lines(_LISTED)]))

    def _open_report(self) -> None:
        if self.result:
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(self.result.folder / "report.html")))

    def _review(self) -> None:
        if self.result:
            self.viewer.open(str(self.result.folder), plugin="napari-gametes")
