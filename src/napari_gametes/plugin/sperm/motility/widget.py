"""Plugins > Gametes > Sperm motility."""

from pathlib import Path

import napari

from napari_gametes.core.errors import InputError
from napari_gametes.core.progress import Progress
from napari_gametes.plugin.controls.layout import (
    STRETCH,
    ask_file,
    ask_folder,
    ask_images,
    button,
    column,
    labelled,
    row,
)
from napari_gametes.plugin.groups.panel import GroupsPanel
from napari_gametes.plugin.sperm.motility.review import MotilityReviewPanel
from napari_gametes.plugin.sperm.setup import motility_fields, motility_setup
from napari_gametes.plugin.workflow_widget import WorkflowWidget, check_not_an_input
from napari_gametes.sperm.tracking.drawing import export_video
from napari_gametes.sperm.tracking.workflow import LIVE_SETTINGS


class MotilityWidget(WorkflowWidget):
    """Track videos of live sperm, and review and save them. Calibration and cut-offs apply immediately."""

    run_title = "Track"
    live_settings = ("pixel_size", *LIVE_SETTINGS)
    panel: MotilityReviewPanel

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(
            napari_viewer, motility_setup(), "A video, a stack, a folder of frames, or a folder of videos."
        )
        panel = MotilityReviewPanel(self)
        panel.speeds.dragged.connect(self._on_cut_off_dragged)
        self.groups = GroupsPanel(panel, self.setup)
        page = column(
            self.protocols.bar.results_notice,
            row(
                button("Open videos…", lambda: ask_images(self, self.open_files)),
                button("Open a folder…", lambda: ask_folder(self, "Open a folder", self.open_folder)),
            ),
            labelled({"Video": self.image, "Region": self.region, **self.setup.choosers}),
            *motility_fields(self.form, self.protocols.calibration, self.form.section_while_set("region")),
            self.form.file_buttons(self),
            STRETCH,
        )
        export_button = button(
            "Export MP4…",
            lambda: ask_file(self, "Export the video with its tracks", "mp4", self.export, saving=True),
            "The current video, with its tracks.",
        )
        self.assemble(page, panel, export_button, {"Groups": self.groups})

    def relevant_settings(self) -> list[str]:
        """Return the names of the settings that motility tracking uses."""
        return [name for name in self.setup.own_settings if name != "prefer_own_pixel_size"]

    def export(self, path: Path) -> None:
        """Write the current video, with its tracks, as an MP4."""
        images = self.review.images
        index = self.panel.index
        result = self.panel.result
        if result is None:
            raise InputError("The current video has no tracks.")
        check_not_an_input(path, images)

        def work(progress: Progress) -> None:
            with images.open(index, grey=True) as frames:
                export_video(path, frames, result, progress)

        self.task.start(work, lambda _: self.task.message.setText(f"Saved {path}"))

    def _on_cut_off_dragged(self, name: str, value: float) -> None:
        if self.form.value(name) == value:
            self.apply_setting(name)
        else:
            self.form.set_value(name, value)
