"""The base of the Sperm heads and Oocyte widgets, which adds masks, training, groups and ROI export to the workflow."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from napari.layers import Labels, Shapes
from qtpy.QtWidgets import QWidget

from napari_gametes.core.progress import Progress
from napari_gametes.core.settings import Settings
from napari_gametes.plugin.controls.choosers import layer_chooser
from napari_gametes.plugin.controls.layout import (
    STRETCH,
    ask_folder,
    ask_images,
    button,
    column,
    confirm,
    labelled,
    row,
)
from napari_gametes.plugin.groups.panel import GroupsPanel
from napari_gametes.plugin.layer_sync import LayerSync
from napari_gametes.plugin.layers.masks import is_region_layer, masks_from_layer
from napari_gametes.plugin.protocol.binding import Binding
from napari_gametes.plugin.review.panel import ReviewPanel
from napari_gametes.plugin.setup import FILE_SETTINGS, Setup
from napari_gametes.plugin.workflow_widget import RunRequest, WorkflowWidget
from napari_gametes.study.opening import analyze_images
from napari_gametes.study.protocols.protocol import NAME_LISTS
from napari_gametes.study.review import Review
from napari_gametes.study.rois import RoisExistError, write_roi_sets
from napari_gametes.study.stills.labelling import StillsReview
from napari_gametes.study.stills.workflow import StillsWorkflow


class StillsWidget(WorkflowWidget):
    """The tabs Analyse, Review, Steps, Train and Groups. A subclass creates the middle three, and calls `lay_out`."""

    run_title = "Analyse"
    live_settings: ClassVar[Sequence[str]] = ("pixel_size",)
    seldom_changed: ClassVar[Sequence[str]] = ()  # of the main settings
    panel: ReviewPanel

    def __init__(self, viewer: Any, setup: Setup) -> None:
        super().__init__(viewer, setup, "One field, or a stack of fields of one sample.")
        self.mask = layer_chooser(
            self, (Labels, Shapes), "find the cells", "Your own masks or outlines, to use instead of the segmentation."
        )
        self.stale.others["Masks"] = lambda: getattr(self.mask.value, "unique_id", None)
        self.mask.changed.connect(self.stale.refresh)
        self._classes = ClassListSync(self.protocols.binding)

    def lay_out(self, review: ReviewPanel, steps: QWidget, training: QWidget) -> None:
        """Lay out the tabs."""
        finders = {} if self.setup.finders is None else {"Finder": self.setup.finders}
        seldom_chosen = {"Region": self.region, "Masks": self.mask, **finders}
        page = column(
            self.protocols.bar.results_notice,
            self.form.section("method"),
            self.setup.method_note,
            row(
                button("Open a folder of images…", lambda: ask_folder(self, "Open a folder", self.open_folder)),
                button("Open files…", lambda: ask_images(self, self.open_files), "With their calibration."),
            ),
            labelled({"Image": self.image, "Model": self.model}),
            self.protocols.calibration,
            self.form.section("main", without=self.seldom_changed),
            self.form.section_while_set("region"),
            self.form.collapsible_section(
                "More settings",
                "advanced",
                also=[*self.seldom_changed, *FILE_SETTINGS],
                without=["region"],
                above=labelled(seldom_chosen),
            ),
            self.form.file_buttons(self),
            STRETCH,
        )
        export_button = button(
            "Export Fiji ROIs…",
            lambda: ask_folder(self, "Choose a folder for the ROI sets", self.export_rois),
            "The outlines with your corrections, as one ROI set for each file.",
        )
        self.groups = GroupsPanel(review, self.setup)
        self.assemble(page, review, export_button, {"Steps": steps, "Train": training, "Groups": self.groups})

    def relevant_settings(self) -> list[str]:
        """Return the settings that Analyse uses. Without a model, the published method also uses those for training."""
        names = [*self.form.names_in("method", "main", "advanced"), *FILE_SETTINGS]
        if self.form.value("as_published") and self.model.value is None:
            names += self.form.names_in("training")
        return names

    def region_and_mask_layers(self) -> tuple[Any, Any]:
        """Treat a mask layer that holds only rectangles as the region, since no cell's outline is a rectangle."""
        if self.region.value is None and is_region_layer(self.mask.value):
            return self.mask.value, None
        return self.region.value, self.mask.value

    def make_task(self, request: RunRequest) -> Callable[[Progress], Review[Any]]:
        """Return a task that uses the selected masks, if there are any, in place of the segmentation."""
        _, layer = self.region_and_mask_layers()
        if layer is None:
            if self.mask.value is not None:
                name = self.mask.value.name
                request.notes.append(f"The rectangles of '{name}' were taken as the region to analyse, not as cells.")
            return super().make_task(request)
        masks, notes = masks_from_layer(self.viewer, layer, request.image, request.axes)
        request.notes += notes
        are_drawn = isinstance(layer, Shapes)

        def work(progress: Progress) -> Review[Any]:
            workflow = self.setup.workflow_type.create(request.settings, request.model, request.finder, progress)
            assert isinstance(workflow, StillsWorkflow)
            extract = workflow.extract_with_masks(request.images, masks, are_drawn)
            return analyze_images(workflow, request.images, request.folder, progress, extract)

        return work

    def set_sync(self, sync: LayerSync | None, was_opened: bool = False) -> None:
        """Also keep the review's classes and tags in sync with the protocol's."""
        self._classes.set_review(sync.review if sync else None, was_opened)
        super().set_sync(sync, was_opened)

    def export_rois(self, folder: Path) -> None:
        """Write the current outlines as Fiji ROI sets. Existing sets are replaced only if the user agrees."""
        review = self.review
        write = partial(write_roi_sets, review.images, review.results.stack.frames, folder, self.setup.exported_parts)
        try:
            written = write(overwrite=False)
        except RoisExistError as error:
            if not confirm(self, str(error), "Replace the ROI sets of these images?"):
                self.task.message.setText("Nothing was exported.")
                return
            written = write(overwrite=True)
        self.task.message.setText(f"ROI sets: {len(written)}, in {folder}")


class ClassListSync:
    """Keeps a review's classes and tags in sync with the protocol's.

    The protocol's order takes priority. Names that come with opened results are appended.
    """

    def __init__(self, binding: Binding) -> None:
        self._binding = binding
        self._review: StillsReview | None = None
        self._synced: dict[str, tuple[str, ...]] = {}
        binding.changed.connect(self._copy_to_review)

    def set_review(self, review: StillsReview | None, was_opened: bool = False) -> None:
        """Switch to another review, or to None. A review that `was_opened` from a folder may add its own names."""
        if self._review is not None:
            self._review.listeners.remove(self._copy_to_protocol)
        self._review = None
        if review is None:
            return
        self._synced = _name_lists(review.analysis.settings)
        if was_opened:
            # A default name that the user removed must not be added again.
            defaults = _name_lists(review.analysis.settings_type())
            self._binding.append_names(
                **{name: [each for each in own if each not in defaults[name]] for name, own in self._synced.items()}
            )
        self._review = review
        review.listeners.append(self._copy_to_protocol)
        self._copy_to_review()

    def _copy_to_review(self) -> None:
        """Copy the protocol's lists to the review."""
        lists = _name_lists(self._binding.protocol.settings)
        if self._review is not None and lists != self._synced:
            self._synced = lists
            self._review.change_settings(**lists)

    def _copy_to_protocol(self, _: Any) -> None:
        """Copy the user's changes to the review's lists into the protocol."""
        assert self._review is not None
        lists = _name_lists(self._review.analysis.settings)
        if lists != self._synced:
            self._synced = lists
            self._binding.store_settings(**lists)


def _name_lists(settings: Settings) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in NAME_LISTS}
