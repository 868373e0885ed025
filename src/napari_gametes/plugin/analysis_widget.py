"""What the Sperm heads and Oocyte widgets share: choose an image, analyse it in a thread, review, and save."""

from functools import partial
from pathlib import Path
from typing import Any

from napari.layers import Image, Labels, Shapes
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QTabWidget, QWidget

from napari_gametes.core.errors import InputError, OtherResultsError
from napari_gametes.core.progress import Progress
from napari_gametes.plugin.controls.choosers import chosen_image, layer_chooser
from napari_gametes.plugin.controls.dock import Dock
from napari_gametes.plugin.controls.layout import (
    STRETCH,
    ask_folder,
    ask_images,
    ask_replace,
    button,
    column,
    labelled,
    row,
    scrolling,
)
from napari_gametes.plugin.controls.notices import notices
from napari_gametes.plugin.controls.stale import StaleNote
from napari_gametes.plugin.controls.task import TaskBar
from napari_gametes.plugin.groups.panel import GroupsPanel
from napari_gametes.plugin.images import placement_of
from napari_gametes.plugin.link import LINK, Link
from napari_gametes.plugin.masks import masks_for
from napari_gametes.plugin.opener import open_as_layer
from napari_gametes.plugin.outputs import made_from, outputs_of, place, remove_outputs, show
from napari_gametes.plugin.pictures import pictures_of, with_own_layer
from napari_gametes.plugin.protocol.classes import ClassKeeper
from napari_gametes.plugin.protocol.controls import ProtocolControls
from napari_gametes.plugin.protocol.pixel_size import calibration_for
from napari_gametes.plugin.region import marks_a_region, region_of
from napari_gametes.plugin.review_panel import ReviewPanel
from napari_gametes.plugin.setup import FILE_SETTINGS, Setup
from napari_gametes.study.opening import analyze_images, check_are_single_cells
from napari_gametes.study.protocol import Protocol
from napari_gametes.study.review import Review
from napari_gametes.study.rois import RoisExistError, write_roi_sets


class AnalysisWidget(Dock):
    """The tabs Analyse, Review, Train and Groups. A gamete's widget makes the middle two, and then calls `assemble`.

    Parameters
    ----------
    viewer : napari.Viewer
        The viewer that it is docked in.
    setup : Setup
        The gamete's controls.

    Attributes
    ----------
    protocols : ProtocolControls
        Its `binding.keep` changes a setting of the protocol.
    protocol_changed : Signal
        Emitted when the protocol has changed, or another is in force.
    """

    protocol_changed = Signal()

    def __init__(self, viewer: Any, setup: Setup) -> None:
        super().__init__(viewer)
        self._setup = setup
        self.form = setup.form
        self.model = setup.models
        self.image = layer_chooser(self, Image, tip="One field, or a stack of fields of one sample.")
        self.mask = layer_chooser(
            self, (Labels, Shapes), "find the cells", "A mask or outlines of your own stand in for the segmentation."
        )
        self.region = layer_chooser(self, Shapes, "the whole picture", "Only cells centred in these shapes are listed.")
        self.run_button = button("Analyse", self.run)
        self.save_button = button(
            "Save results and report…", lambda: ask_folder(self, "Choose a results folder", self.save)
        )
        self.rois_button = button(
            "Export Fiji ROIs…",
            lambda: ask_folder(self, "Choose a folder for the ROI sets", self.export_rois),
            "The outlines with your corrections, as one ROI set for each file.",
        )
        self.stale = StaleNote(self.form, self.model, self._settings_that_count, "Press Analyse again")
        self.stale.others["Masks"] = lambda: getattr(self.mask.value, "unique_id", None)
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
        self._classes = ClassKeeper(self._binding)
        self.on_close.append(lambda: self._classes.follow(None))
        self._had_results = False  # and their set-up holds, until another picture is chosen
        self._image_of_results: Any = None

    def assemble(self, review: ReviewPanel, training: QWidget) -> None:
        """Lay out the tabs, and begin to follow the viewer."""
        self.panel = review
        analyse = column(
            self.protocols.bar.aside,
            self.form.section("method"),
            self._setup.method_note,
            row(
                button("Open a folder of images…", lambda: ask_folder(self, "Open a folder", self.open_folder)),
                button("Open files…", lambda: ask_images(self, self.open_files), "With their calibration."),
            ),
            labelled({"Image": self.image, "Region": self.region, "Masks": self.mask, **self._setup.choosers}),
            self.protocols.calibration,
            self.form.section("main"),
            self.form.folded("More settings", "advanced", also=FILE_SETTINGS),
            self.form.file_buttons(self),
            STRETCH,
        )
        self.tabs.addTab(column(scrolling(analyse), self.run_button), "Analyse")
        self._review_tab = self.tabs.addTab(scrolling(review), "Review")
        self.tabs.addTab(scrolling(training), "Train")
        self.groups = GroupsPanel(review, self.form)
        self.tabs.addTab(scrolling(self.groups), "Groups")
        self.add(self.protocols.bar, self.tabs, self.stale.label, row(self.save_button, self.rois_button), self.task)
        self.image.changed.connect(self._follow_image)
        self.mask.changed.connect(self.stale.refresh)
        self.region.changed.connect(self.stale.refresh)
        self._binding.calibrated.connect(self._give_pixel_size)
        self.listen(self.viewer.layers.events, self._follow_scale)
        self.listen(self.viewer.layers.events.inserted, self._follow_image)
        self.listen(self.viewer.layers.events.removed, self._follow_image)
        self.panel.follow(None)
        self._follow_image()

    @property
    def protocol(self) -> Protocol:
        """The one in force. There always is one."""
        return self._binding.protocol

    @property
    def review(self) -> Review:
        """The review on show, with the last edits to its layers taken in."""
        if not self.panel.link:
            raise InputError("Run the analysis first, or open a results folder.")
        self.panel.link.absorb()
        return self.panel.link.review

    def open_folder(self, folder: Path) -> None:
        """Show a folder's images as one layer."""
        self.open_files([folder])

    def open_files(self, paths: list[Path]) -> None:
        """Show some images as one layer, read as a batch reads them. A folder replaces those opened before."""
        open_as_layer(self.viewer, self.task, paths, self.form.settings())

    def run(self, stay_on_tab: bool = False) -> None:
        """Analyse the chosen image, and unless told otherwise, go to the Review tab."""
        self._binding.check_is_whole()
        chosen = chosen_image(self.image)
        settings = self.form.settings()
        model = self.model.value
        finder = self._setup.finder
        mask = self.mask.value
        region = self.region.value
        region_notes = []
        if region is None and marks_a_region(mask):
            region_notes = [f"The rectangles of '{mask.name}' were taken as the region to analyse, not as cells."]
            region = mask
            mask = None
        asked = self.stale.values()
        self.task.check_idle()
        pictures = pictures_of(self.viewer, chosen, settings, must_stay=mask is not None or region is not None)
        images = pictures.images
        calibration, size_notes = calibration_for(chosen, images, self.form, self.protocol)
        settings = settings.changed(stack=images.settings.stack, channel=images.settings.channel, **calibration)
        grouped = images.regrouped(settings.sample_by)
        image, axes = with_own_layer(self.viewer, chosen, pictures)
        masks, mask_notes = (None, []) if mask is None else masks_for(self.viewer, mask, image, axes)
        if region is not None:
            settings = settings.changed(region=region_of(self.viewer, region, image))
        is_drawn = isinstance(mask, Shapes)
        earlier = self._link_of(image)
        folder = earlier.review.folder if earlier and earlier.review.images.held is images.held else None

        def work(progress: Progress) -> Review:
            analysis = self._setup.analysis_type.create(settings, model, progress).with_finder(finder)
            if is_drawn:
                check_are_single_cells(grouped, analysis, masks)
            return analyze_images(grouped, analysis, masks, folder, progress)

        def finish(review: Review) -> None:
            link = Link(review, axes)
            link.asked = asked
            tab = self.tabs.currentIndex()
            self._show(image, link, [*pictures.notes, *size_notes, *mask_notes, *region_notes])
            if stay_on_tab:
                self.tabs.setCurrentIndex(tab)

        self.task.start(work, finish, otherwise=partial(remove_outputs, self.viewer, image))

    def save(self, folder: Path) -> None:
        """Write the results on show to a results folder. Other results there are replaced only if the user agrees."""
        review = self.review
        review.change_settings(limits=self.form.value("limits"))
        try:
            saved = review.save(folder)
        except OtherResultsError as error:
            if not ask_replace(self, str(error), "Replace them with the results on show?"):
                self.task.message.setText("Nothing was saved.")
                return
            saved = review.save(folder, overwrite=True)
        self.task.message.setText(f"Saved, with report.html, in {saved.folder} {saved.unwritten}".strip())

    def export_rois(self, folder: Path) -> None:
        """Write the outlines on show as Fiji's ROI sets. Earlier sets are replaced only if the user agrees."""
        review = self.review
        write = partial(write_roi_sets, review.images, review.stack.frames, folder, self._setup.exported_parts)
        try:
            written = write(overwrite=False)
        except RoisExistError as error:
            if not ask_replace(self, str(error), "Replace the ROI sets of these pictures?"):
                self.task.message.setText("Nothing was exported.")
                return
            written = write(overwrite=True)
        self.task.message.setText(f"ROI sets: {len(written)}, in {folder}")

    def _settings_that_count(self) -> list[str]:
        """List the settings that Analyse uses. Without a model, the paper's classifier is fitted with training's."""
        names = [*self.form.names_in("method", "main", "advanced"), *FILE_SETTINGS]
        if self.form.value("as_published") and self.model.value is None:
            names += self.form.names_in("training")
        return names

    def _show(self, image: Any, link: Link, notes: list[str]) -> None:
        if image not in self.viewer.layers:
            self.task.message.setText("The image was closed, so its results were dropped.")
            return
        review = link.review
        earlier = self._link_of(image)
        if earlier:
            earlier.detach()
            review.unsaved_sheet = earlier.review.unsaved_sheet
            review.refresh()  # takes in corrections that were made while the analysis ran
        layers = link.layer_data(image.name, placement_of(image, link.axes.count + 2), made_from(image))
        show(self.viewer, outputs_of(self.viewer, image), layers)
        self.image.value = image
        self._follow_image()
        if review.images.errors:
            file, error = next(iter(review.images.errors.items()))
            notes = [f"Files with errors: {len(review.images.errors)}. {file}: {error}", *notes]
        self.task.message.setText(" ".join(notes))

    def _follow_scale(self, event: Any) -> None:
        """Keep the results on the chosen image, and in its calibration, when a person corrects that."""
        image = self.image.value
        if event.type not in ("scale", "units") or self.panel.link is None or event.sources[0] is not image:
            return
        for layer in outputs_of(self.viewer, image).values():
            place(layer, placement_of(image, layer.ndim))
        self._give_pixel_size()

    def _give_pixel_size(self) -> None:
        """Measure the results on show again, by the form's pixel size or else the layer's."""
        if self.panel.link is None:
            return
        review = self.review
        calibration, notes = calibration_for(self.image.value, review.images, self.form, self.protocol)
        with notices():
            review.change_settings(**calibration)
            self.stale.mark_applied("pixel_size")
            self.task.message.setText(" ".join(notes))

    def _link_of(self, image: Any) -> Link | None:
        """Find this widget's results of an image, or without an image, any that were opened alone."""
        layers = self.viewer.layers if image is None else outputs_of(self.viewer, image).values()
        for layer in layers:
            link = layer.metadata.get(LINK)
            if link and type(link.review.analysis) is self._setup.analysis_type:
                return link
        return None

    def _follow_image(self, *_: Any) -> None:
        link = self._link_of(self.image.value)
        self.save_button.setEnabled(link is not None)
        self.rois_button.setEnabled(link is not None)
        if link:
            link.attach(self.viewer)
        if link and link is self.panel.link:
            return
        if self.panel.link:
            self.panel.follow(None)
            self._classes.follow(None)
            self.stale.compare_with(None)
        image = self.image.value
        if self._had_results and (image is None or image is not self._image_of_results):
            self._had_results = False
            self._image_of_results = None
            self._binding.leave_results()
        if link:
            self._had_results = True
            self._image_of_results = image
            was_opened = link.asked is None  # from a results folder
            if was_opened:
                self._binding.show_results(link.review.analysis)
                link.asked = self.stale.values()
            self._classes.follow(link.review, was_opened)
            self.stale.compare_with(link.asked)
            self.panel.follow(link)
            self.tabs.setCurrentIndex(self._review_tab)
