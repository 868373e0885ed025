"""The base of all four workflows' widgets: choose a layer, analyse it in a thread, review and save."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from napari.layers import Image, Shapes
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QPushButton, QTabWidget, QWidget

from napari_gametes.core.errors import InputError, OtherResultsError
from napari_gametes.core.progress import Progress
from napari_gametes.core.settings import LIMIT_SETTINGS
from napari_gametes.plugin.controls.choosers import layer_chooser, require_image
from napari_gametes.plugin.controls.dock import Dock, is_in_view
from napari_gametes.plugin.controls.errors import show_errors
from napari_gametes.plugin.controls.layout import ask_folder, button, column, confirm, row, scrolling, warning_text
from napari_gametes.plugin.controls.stale import StaleWarning
from napari_gametes.plugin.controls.task import TaskBar
from napari_gametes.plugin.layer_sync import LayerSync
from napari_gametes.plugin.layers.cleanup import (
    clear_opened,
    hide_layers,
    remove_layers,
    restore_layers,
    was_hidden,
    with_results,
)
from napari_gametes.plugin.layers.frames import LayerImages, ensure_layer, images_in_layer
from napari_gametes.plugin.layers.images import frame_rate_of, has_lent_units, image_layer, placement_of
from napari_gametes.plugin.layers.masks import region_from_layer
from napari_gametes.plugin.layers.outputs import (
    SYNC,
    fit_view,
    outputs_of,
    place_layer,
    remove_outputs,
    show_layers,
    source_metadata,
)
from napari_gametes.plugin.layers.planes import PlaneAxes
from napari_gametes.plugin.protocol.calibration import choose_calibration
from napari_gametes.plugin.protocol.controls import ProtocolControls
from napari_gametes.plugin.setup import Setup
from napari_gametes.study.groups.names import quote_names
from napari_gametes.study.images import ImageSet
from napari_gametes.study.opening import analyze_images
from napari_gametes.study.outputs import BatchResult
from napari_gametes.study.protocols.protocol import Protocol
from napari_gametes.study.results.folder import ResultsFolder
from napari_gametes.study.review import Review

_SAVED = "Saved"


@dataclass
class RunRequest:
    """The inputs of one run, read from the controls when the run button was pressed.

    Attributes
    ----------
    image : napari.layers.Image
        The layer that shows the `images`, with their planes along its `axes`.
    folder : ResultsFolder or None
        The folder in which the layer's earlier results were saved.
    control_values : dict
        The value of each control, by title.
    notes : list of str
        Sentences that tell the user about any automatic decisions.
    """

    image: Any
    images: ImageSet
    axes: PlaneAxes
    settings: Any
    model: Any
    finder: Any
    folder: ResultsFolder | None
    control_values: dict[str, Any]
    notes: list[str]


class WorkflowWidget(Dock):
    """A subclass creates its settings page and its Review tab, and then calls `assemble`.

    Attributes
    ----------
    run_title : str
        The label of the run button and of the first tab.
    live_settings : tuple of str
        The settings that apply to the current results immediately, without another run.
    panel : QWidget
        The Review tab. It shows the results of its `sync`, which its `set_sync` sets.
    unsaved : QLabel
        Names the unsaved results that were hidden when another folder was opened.
    protocol_changed : Signal
        Emitted when the protocol has changed, or another one has been activated.
    """

    run_title: ClassVar[str]
    live_settings: ClassVar[Sequence[str]] = ()
    protocol_changed = Signal()

    def __init__(self, viewer: Any, setup: Setup, image_tip: str) -> None:
        super().__init__(viewer)
        self.setup = setup
        self.form = setup.form
        self.model = setup.models
        self.image = layer_chooser(self, Image, tip=image_tip)
        self.region = layer_chooser(self, Shapes, "the whole image", "Only cells centred in these shapes are counted.")
        self.run_button = button(self.run_title, self.run)
        self.save_button = button(
            "Save results and report…", lambda: ask_folder(self, "Choose a results folder", self.save)
        )
        self.unsaved = warning_text()
        self.discard_button = button("Discard", self.discard_unsaved, "Close these results. Your corrections are kept.")
        self.stale = StaleWarning(self.form, self.model, self.relevant_settings, f"Press {self.run_title} again")
        self.stale.others["Region"] = lambda: getattr(self.region.value, "unique_id", None)
        if (finders := setup.finders) is not None:
            self.stale.others["Finder"] = lambda: finders.fingerprint
            finders.chosen.connect(self.stale.refresh)
        self.tabs = QTabWidget()
        self.task = TaskBar()
        self.on_close.append(self.task.abandon)
        self.protocols = ProtocolControls(self, setup, self.task)
        self._binding = self.protocols.binding
        self._binding.changed.connect(self.protocol_changed)
        self._is_video = setup.workflow_type.command == "track"
        self._image_in_form: Any = None  # the layer that the form's per-image values belong to
        self._had_results = False  # whether that layer had results, whose set-up the form may show
        self._is_reopening = False

    def assemble(self, page: QWidget, panel: Any, export_button: QPushButton, tabs: dict[str, QWidget]) -> None:
        """Lay out the settings page, the Review tab and any further tabs, and connect to the viewer."""
        self.panel: Any = panel
        self.export_button = export_button
        self.tabs.addTab(column(scrolling(page), self.run_button), self.run_title)
        self._review_tab = self.tabs.addTab(scrolling(panel), "Review")
        for title, tab in tabs.items():
            self.tabs.addTab(scrolling(tab), title)
        self._unsaved_row = row(self.unsaved, self.discard_button)
        self._unsaved_row.layout().setStretchFactor(self.unsaved, 1)
        buttons = row(self.save_button, export_button)
        self.add(self.protocols.bar, self.tabs, self._unsaved_row, self.stale.label, buttons, self.task)

        for name in self.live_settings:
            if name == "pixel_size":
                self._binding.calibrated.connect(self._apply_pixel_size)
            else:
                self.form.fields[name].changed.connect(self._make_setting_callback(name))
        self.task.ended.connect(lambda: self.tabs.setEnabled(True))
        self.region.changed.connect(self.stale.refresh)
        self.image.changed.connect(self._on_image_changed)
        self.image.changed.connect(self._bring_to_front)
        self.listen(self.viewer.layers.events, self._on_layers_event)
        self.listen(self.viewer.layers.events.inserted, self._on_image_changed)
        self.listen(self.viewer.layers.events.removed, self._on_image_changed)
        self.on_close.append(partial(self.set_sync, None))
        panel.set_sync(None)
        self._on_image_changed()

    @property
    def protocol(self) -> Protocol:
        """The active protocol, which always exists."""
        return self._binding.protocol

    @property
    def review(self) -> Review[Any]:
        """The current review, with the latest edits to its layers collected."""
        if not self.panel.sync:
            raise InputError(f"Press {self.run_title} first, or open a results folder.")
        self.panel.sync.collect_edits()
        return self.panel.sync.review

    def relevant_settings(self) -> list[str]:
        """Return the names of the settings that a run uses."""
        raise NotImplementedError

    def open_folder(self, folder: Path) -> None:
        """Show a folder's images as one layer."""
        self.open_files([folder])

    def open_files(self, paths: list[Path]) -> None:
        """Show images as one layer, read as a batch reads them. A folder replaces the images opened before."""
        settings = self.form.settings()

        def add_layer(images: ImageSet) -> None:
            is_folder = paths[0].is_dir()
            if is_folder:
                clear_opened(self.viewer)
            layers = [self.viewer.add_image(data, **options) for data, options, _ in image_layer(images)]
            if is_folder and layers:
                fit_view(self.viewer, layers)
                if len(images.planes) > 1:
                    # Napari starts in the middle of the stack.
                    self.viewer.dims.set_current_step(self.viewer.dims.ndim - 3, 0)

        self.task.start(lambda _: ImageSet.from_paths(paths, settings), add_layer)

    def run(self, stay_on_tab: bool = False) -> None:
        """Analyse the selected layer, and then go to the Review tab unless `stay_on_tab` is set."""
        self._binding.check_readable()
        self.task.check_idle()
        request = self.make_request()

        def finish(review: Review[Any]) -> None:
            tab = self.tabs.currentIndex()
            self.show_review(request, review)
            if stay_on_tab:
                self.tabs.setCurrentIndex(tab)

        self.task.start(self.make_task(request), finish, otherwise=partial(remove_outputs, self.viewer, request.image))

    def region_and_mask_layers(self) -> tuple[Any, Any]:
        """Return the layer that marks the region to analyse and the layer that replaces the segmentation, or None."""
        return self.region.value, None

    def make_request(self) -> RunRequest:
        """Read the controls. A layer that does not show its file as a batch reads it is opened again."""
        region, masks = self.region_and_mask_layers()
        chosen = require_image(self.image)
        settings = self.form.settings()
        control_values = self.stale.values()
        shown = images_in_layer(self.viewer, chosen, settings, keep_layer=masks is not None or region is not None)
        calibration, size_notes = choose_calibration(chosen, shown.images, self.form, self.protocol)
        settings = settings.changed(
            stack=shown.images.settings.stack, channel=shown.images.settings.channel, **calibration
        )
        images, notes = self.setup.workflow_type.regroup(shown.images, settings)
        if len(images.planes) != len(shown.images.planes):
            shown = LayerImages(images, None, [*shown.notes, *notes])
        if self._is_video and images.array_frames and (rate := frame_rate_of(chosen)):
            images = replace(images, array_frames=replace(images.array_frames, frame_rate=rate))
        self._is_reopening = True  # a reopened layer shows the same sample, so the form must not be reset
        try:
            image, axes = ensure_layer(self.viewer, chosen, shown)
        finally:
            self._is_reopening = False
        if region is not None:
            settings = settings.changed(region=region_from_layer(self.viewer, region, image))
        earlier = self._sync_of(image)
        is_from_files = (
            earlier is not None and earlier.review.images.array_frames is None and images.array_frames is None
        )
        folder = earlier.review.folder if earlier and (is_from_files or self._is_video) else None
        notes = [*shown.notes, *size_notes]
        return RunRequest(
            image, images, axes, settings, self.model.value, self.setup.finder, folder, control_values, notes
        )

    def make_task(self, request: RunRequest) -> Callable[[Progress], Review[Any]]:
        """Return the function that performs a run in a thread."""

        def work(progress: Progress) -> Review[Any]:
            workflow = self.setup.workflow_type.create(request.settings, request.model, request.finder, progress)
            return analyze_images(workflow, request.images, request.folder, progress)

        return work

    def show_review(self, request: RunRequest, review: Review[Any]) -> None:
        """Show new results over their image, replacing this widget's earlier results for it."""
        image = request.image
        if image not in self.viewer.layers:
            self.task.message.setText("The image was closed, so its results were dropped.")
            return
        placement = placement_of(image, request.axes.count + 2)
        sync = LayerSync(review, request.axes, image.name, placement, source_metadata(image))
        sync.control_values = request.control_values
        earlier = self._sync_of(image)
        earlier_layers = list(earlier.layers.values()) if earlier else []
        if earlier:
            earlier.detach()
            review.unsaved_sheet = earlier.review.unsaved_sheet
            review.refresh()  # applies the corrections that were made during the run
        self.image.value = image
        self._had_results = True
        show_layers(self.viewer, outputs_of(self.viewer, image), sync.layer_data())
        remove_layers(self.viewer, [layer for layer in earlier_layers if layer.metadata.get(SYNC) is earlier])
        self._on_image_changed()
        if earlier is None:
            self._bring_to_front()
        sync.go_to_start()
        notes = request.notes
        if errors := review.images.errors:
            file, error = next(iter(errors.items()))
            notes = [f"Files with errors: {len(errors)}. {file}: {error}", *notes]
        self.task.message.setText(" ".join(filter(None, notes)))

    def save(self, folder: Path, overwrite: bool = False) -> None:
        """Save the current results to a folder. Other results there are replaced only if the user agrees."""
        review = self.review
        review.check_can_change()
        self.task.check_idle()
        if review.workflow.has_limits:
            review.change_settings(**{name: self.form.value(name) for name in LIMIT_SETTINGS})
        corrections = review.corrections

        def work(progress: Progress) -> BatchResult | OtherResultsError:
            try:
                return review.save(folder, overwrite, progress=progress, notify=False)
            except OtherResultsError as error:
                return error

        def show_saved_corrections() -> None:
            review.notify("verdicts" if review.corrections == corrections else "shapes")

        def finish(saved: BatchResult | OtherResultsError) -> None:
            show_saved_corrections()
            if isinstance(saved, BatchResult):
                self.task.message.setText(f"{_SAVED}, with report.html, in {saved.folder} {saved.unwritten}".strip())
            elif confirm(self, str(saved), "Replace them with the current results?"):
                self.save(folder, overwrite=True)
            else:
                self.task.message.setText("Nothing was saved.")

        self.task.start(work, finish, otherwise=show_saved_corrections, can_cancel=False)
        self.tabs.setEnabled(False)  # a change during the save would reach only some of the tables

    def discard_unsaved(self) -> None:
        """Close the hidden results that `unsaved` names, with their images."""
        for sync in self._hidden_unsaved():
            images = [layer for layer in self.image.choices if self._sync_of(layer) is sync]
            remove_layers(self.viewer, [*images, *sync.layers.values()])

    def set_sync(self, sync: LayerSync | None, was_opened: bool = False) -> None:
        """Show another review in the tabs, or none. `was_opened` means that it comes from a results folder."""
        if self.panel.sync:
            self.panel.sync.review.listeners.remove(self._clear_saved_message)
        if sync:
            sync.review.listeners.append(self._clear_saved_message)
        self.stale.compare_with(sync.control_values if sync else None)
        self.panel.set_sync(sync)

    def apply_setting(self, name: str) -> None:
        """Apply the form's value of one of the `live_settings` to the current results."""
        if self.panel.sync is not None:
            with show_errors(self):
                self.panel.sync.review.change_settings(**{name: self.form.value(name)})
                self.stale.mark_applied(name)

    def _make_setting_callback(self, name: str) -> Callable[[], None]:
        """Return a callback that applies a setting to the current results, but only if the user changed it here."""
        return lambda: None if self._binding.is_filling else self.apply_setting(name)

    def _apply_pixel_size(self) -> None:
        """Measure the current results again, with the form's pixel size or else the layer's."""
        if self.panel.sync is None:
            return
        with show_errors(self):
            review = self.review
            calibration, notes = choose_calibration(self.image.value, review.images, self.form, self.protocol)
            review.change_settings(**calibration)
            self.stale.mark_applied("pixel_size")
            self.task.message.setText(" ".join(notes))

    def _clear_saved_message(self, _: object) -> None:
        if self.task.message.text().startswith(_SAVED):
            self.task.message.clear()

    def _on_layers_event(self, event: Any) -> None:
        """Realign and recalibrate the results when the user changes the selected image's scale or units."""
        image = self.image.value
        if event.type == "visible":
            self._show_unsaved()
        elif event.type in ("scale", "units") and self.panel.sync is not None and event.sources[0] is image:
            if event.type == "units" and has_lent_units(image):
                return
            for layer in outputs_of(self.viewer, image).values():
                place_layer(layer, placement_of(image, layer.ndim))
            if "pixel_size" in self.live_settings:
                self._apply_pixel_size()

    def _sync_of(self, image: Any) -> LayerSync | None:
        """Return this workflow's results for an image layer, or for None, any results that were opened without one."""
        return next(
            iter(self._syncs_in(self.viewer.layers if image is None else with_results(self.viewer, image))), None
        )

    def _syncs_in(self, layers: Any) -> list[LayerSync]:
        syncs = dict.fromkeys(layer.metadata.get(SYNC) for layer in layers)
        return [sync for sync in syncs if sync and type(sync.review.workflow) is self.setup.workflow_type]

    def _hidden_unsaved(self) -> list[LayerSync]:
        hidden = self._syncs_in(filter(was_hidden, self.viewer.layers))
        return [sync for sync in hidden if not sync.review.is_saved and sync is not self.panel.sync]

    def _show_unsaved(self) -> None:
        names = [sync.name for sync in self._hidden_unsaved()]
        self.unsaved.setText(
            f"Hidden, and not saved: {quote_names(names)}. Choose its layer to save it." if names else ""
        )
        self.unsaved.setVisible(bool(names))
        self._unsaved_row.setVisible(bool(names))

    def _on_image_changed(self, *_: Any) -> None:
        """Show the selected layer's results, and reset the form values that belonged to the previous layer."""
        image = self.image.value
        sync = self._sync_of(image)
        self.save_button.setEnabled(sync is not None)
        self.export_button.setEnabled(sync is not None)
        if sync:
            sync.attach(self.viewer)
        is_other_sync = sync is not self.panel.sync
        if is_other_sync and self.panel.sync:
            self.set_sync(None)
            if sync is None and self._is_video:
                self.tabs.setCurrentIndex(0)

        is_other_image = image is not self._image_in_form or (image is None and is_other_sync)
        if is_other_image and not self._is_reopening:
            if self._image_in_form is not None or self._had_results:
                self._binding.clear_per_image_settings()
            if self._had_results:
                self._binding.leave_results()
            self._had_results = False
        self._image_in_form = image

        if sync and is_other_sync:
            was_opened = sync.control_values is None
            # The live settings of videos, such as the dilution, belong to their results and are restored with them.
            if was_opened or (self._is_video and not self._had_results):
                self._binding.show_results(sync.review.analysis)
                own = {name: getattr(sync.review.analysis.settings, name) for name in self.form.names_in("tracking")}
                sync.control_values = self.stale.values() | {
                    self.form.title(name): value for name, value in own.items()
                }
            self._had_results = True
            self.set_sync(sync, was_opened)
            self.tabs.setCurrentIndex(self._review_tab)
        self._show_unsaved()

    def _bring_to_front(self, *_: Any) -> None:
        """If the selected layer is a video or was hidden, show it alone and move the sliders into its range."""
        image = self.image.value
        if image is None or not is_in_view(self) or not (self._is_video or was_hidden(image)):
            return
        layers = self.viewer.layers
        for other in self.image.choices:
            covers_results = self.panel.sync is not None and layers.index(other) > layers.index(image)
            if other is not image and (covers_results or self._sync_of(other)):
                hide_layers(with_results(self.viewer, other))
        restore_layers(with_results(self.viewer, image))
        image.visible = True
        for axis, last in enumerate(image.extent.world[1, :-2], start=self.viewer.dims.ndim - image.ndim):
            self.viewer.dims.set_point(axis, min(self.viewer.dims.point[axis], last))
        fit_view(self.viewer, [image])


def check_not_an_input(path: Path, images: ImageSet) -> None:
    """Raise an error if an export would overwrite one of the analysed videos."""
    if any(source.path.resolve() == path.resolve() for source in images.sources):
        raise InputError("That file is one of the analysed videos. Choose another name.")
