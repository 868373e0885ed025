"""Plugins > Gametes > Sperm motility."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import napari
from napari.layers import Image, Shapes
from qtpy.QtWidgets import QTabWidget

from napari_gametes.core.errors import InputError, OtherResultsError
from napari_gametes.core.progress import Progress
from napari_gametes.plugin.controls.choosers import chosen_image, layer_chooser
from napari_gametes.plugin.controls.dock import Dock
from napari_gametes.plugin.controls.layout import (
    STRETCH,
    ask_file,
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
from napari_gametes.plugin.images import FRAME_RATE, placement_of
from napari_gametes.plugin.link import MOTILITY_LINK
from napari_gametes.plugin.opener import open_as_layer
from napari_gametes.plugin.outputs import made_from, outputs_of, remove_outputs, show
from napari_gametes.plugin.pictures import LayerPictures, pictures_of, with_own_layer
from napari_gametes.plugin.protocol.controls import ProtocolControls
from napari_gametes.plugin.protocol.pixel_size import calibration_for
from napari_gametes.plugin.region import region_of
from napari_gametes.plugin.reviewing.window import is_in_view
from napari_gametes.plugin.sperm.motility.link import MotilityLink
from napari_gametes.plugin.sperm.motility.review import MotilityReviewPanel
from napari_gametes.plugin.sperm.setup import motility_fields, motility_setup
from napari_gametes.sperm.motility.batch import tracking_analysis
from napari_gametes.sperm.motility.drawing import export_video
from napari_gametes.sperm.motility.layers import LEFT_OUT
from napari_gametes.sperm.motility.opening import track_images, videos_of
from napari_gametes.sperm.motility.review import MotilityReview
from napari_gametes.study.outputs import BatchResult


class MotilityWidget(Dock):
    """Track videos of live sperm, and review and save them. The calibration and the cut-offs act at once."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        setup = motility_setup()
        assert setup.finders is not None
        self.form = setup.form
        self.finder = setup.finders
        self.image = layer_chooser(self, Image, tip="A video, a stack, a folder of frames, or a folder of videos.")
        self.region = layer_chooser(self, Shapes, "the whole picture", "Only cells in these shapes are counted.")
        self.run_button = button("Track", self.run)
        self.save_button = button(
            "Save results and report…", lambda: ask_folder(self, "Choose a results folder", self.save)
        )
        self.export_button = button(
            "Export MP4…",
            lambda: ask_file(self, "Export the video with its tracks", "mp4", self.export, saving=True),
            "The video on show, with its tracks.",
        )
        self.task = TaskBar()
        self.protocols = ProtocolControls(self, setup, self.task)
        self._binding = self.protocols.binding
        names = [name for name in setup.own_settings if name != "prefer_own_pixel_size"]
        self.stale = StaleNote(self.form, setup.models, lambda: names, "Press Track again")
        self.stale.others["Finder"] = lambda: self.finder.fingerprint
        self.stale.others["Region"] = lambda: getattr(self.region.value, "unique_id", None)
        self.panel = MotilityReviewPanel(self)
        self.groups = GroupsPanel(self.panel, self.form, example_limit="percent_motile >= 70")
        self._image_of_results: Any = None  # while the form may hold what is right for them alone

        page = column(
            self.protocols.bar.aside,
            row(
                button("Open videos…", lambda: ask_images(self, self.open_files)),
                button(
                    "Open a folder…", lambda: ask_folder(self, "Open a folder", lambda path: self.open_files([path]))
                ),
            ),
            labelled({"Video": self.image, "Region": self.region, **setup.choosers}),
            *motility_fields(self.form, self.protocols.calibration),
            self.form.file_buttons(self),
            STRETCH,
        )
        self.tabs = QTabWidget()
        self.tabs.addTab(column(scrolling(page), self.run_button), "Track")
        self._review_tab = self.tabs.addTab(scrolling(self.panel), "Review")
        self.tabs.addTab(scrolling(self.groups), "Groups")
        self.add(self.protocols.bar, self.tabs, self.stale.label, row(self.save_button, self.export_button), self.task)
        self._connect()
        self._follow_image()

    def open_files(self, paths: list[Path]) -> None:
        """Show some videos, or a folder of them, as one layer."""
        open_as_layer(self.viewer, self.task, paths, self.form.settings())

    def run(self) -> None:
        """Track every video of the chosen layer."""
        self._binding.check_is_whole()
        chosen = chosen_image(self.image)
        region = self.region.value
        asked = self.stale.values()
        self.task.check_idle()
        pictures = pictures_of(self.viewer, chosen, self.form.settings(), must_stay=region is not None)
        images, remarks = videos_of(pictures.images, self.form.value("sample_by"))
        if len(images.planes) != len(pictures.images.planes):
            pictures = LayerPictures(images, None, [*pictures.notes, *remarks])
        if images.held and chosen.metadata.get(FRAME_RATE):
            images = replace(images, held=replace(images.held, frame_rate=chosen.metadata[FRAME_RATE]))
        calibration, size_notes = calibration_for(chosen, images, self.form, self._binding.protocol)
        settings = self.form.settings().changed(
            stack=images.settings.stack,
            channel=images.settings.channel,
            region=None if region is None else region_of(self.viewer, region, chosen),
            **calibration,
        )
        analysis = tracking_analysis(settings, self.finder.value)
        image, axes = with_own_layer(self.viewer, chosen, pictures)
        earlier = self._link_of(image)
        folder = earlier.review.folder if earlier else None

        def finish(review: MotilityReview) -> None:
            link = MotilityLink(review, axes, image.name, placement_of(image, axes.count + 2), made_from(image))
            link.asked = asked
            self._show(image, link, [*pictures.notes, *size_notes])

        work = partial(track_images, images, analysis, folder)
        self.task.start(work, finish, otherwise=partial(remove_outputs, self.viewer, image))

    def save(self, folder: Path, overwrite: bool = False) -> None:
        """Write the results on show to a results folder. Other results there are replaced only if the user agrees."""
        review = self.panel.review
        self.task.check_idle()
        review.change_settings(limits=self.form.value("limits"))

        def work(progress: Progress) -> BatchResult | OtherResultsError:
            try:
                return review.save(folder, overwrite, progress)
            except OtherResultsError as error:
                return error

        def finish(saved: BatchResult | OtherResultsError) -> None:
            review.refresh()
            if isinstance(saved, BatchResult):
                self.task.message.setText(f"Saved, with report.html, in {saved.folder} {saved.unwritten}".strip())
            elif ask_replace(self, str(saved), "Replace them with the results on show?"):
                self.save(folder, overwrite=True)
            else:
                self.task.message.setText("Nothing was saved.")

        self.task.start(work, finish)
        self.tabs.setEnabled(False)  # or a change would reach only some of the tables

    def export(self, path: Path) -> None:
        """Write the video on show, with its tracks, as an MP4."""
        images = self.panel.review.images
        link = self.panel.link
        if link is None or (result := link.result) is None:
            raise InputError("The video on show has no tracks.")
        if any(source.path.resolve() == path.resolve() for source in images.sources):
            raise InputError("That is one of the videos themselves. Choose another name.")
        index = link.index

        def work(progress: Progress) -> None:
            with images.open(index, grey=True) as frames:
                export_video(path, frames, result, progress)

        self.task.start(work, lambda _: self.task.message.setText(f"Saved {path}"))

    def _connect(self) -> None:
        self.on_close.append(self.task.abandon)
        self.task.ended.connect(lambda: self.tabs.setEnabled(True))
        for name in self.form.names_in("tracking"):
            self.form.fields[name].changed.connect(self._giver_of(name))
        self.panel.speeds.dragged.connect(self._take_cut_off)
        self._binding.calibrated.connect(self._give_pixel_size)
        self.finder.chosen.connect(self.stale.refresh)
        self.region.changed.connect(self.stale.refresh)
        self.image.changed.connect(self._follow_image)
        self.image.changed.connect(self._bring_forward)
        self.panel.changed.connect(self._forget_saved)
        self.listen(self.viewer.layers.events.inserted, self._follow_image)
        self.listen(self.viewer.layers.events.removed, self._follow_image)

    def _giver_of(self, name: str) -> Callable[[], None]:
        """Make what hands a field's new value to the results on show, unless it came from elsewhere."""
        return lambda: None if self._binding.is_filling else self._give(name)

    def _give(self, name: str) -> None:
        if self.panel.link is not None:
            with notices(self):
                self.panel.review.change_settings(**{name: self.form.value(name)})
                self.stale.mark_applied(name)

    def _take_cut_off(self, name: str, value: float) -> None:
        if self.form.value(name) == value:
            self._give(name)
        else:
            self.form.set_value(name, value)

    def _give_pixel_size(self) -> None:
        if self.panel.link is None:
            return
        review = self.panel.review
        calibration, notes = calibration_for(self.image.value, review.images, self.form, self._binding.protocol)
        with notices(self):
            review.change_settings(**calibration)
            self.stale.mark_applied("pixel_size")
            self.task.message.setText(" ".join(notes))

    def _show(self, image: Any, link: MotilityLink, notes: list[str]) -> None:
        if image not in self.viewer.layers:
            self.task.message.setText("The video was closed, so its results were dropped.")
            return
        review = link.review
        if earlier := self._link_of(image):
            earlier.detach()
            review.unsaved_sheet = earlier.review.unsaved_sheet
            review.refresh()  # takes in corrections that were made while it tracked
            remove_outputs(self.viewer, image)
        self.image.value = image
        self._image_of_results = image
        show(self.viewer, {}, link.layer_data())
        self._bring_forward()
        link.go_to(min(review.results))
        if errors := review.images.errors:
            notes = ["Files with errors: {}. {}: {}".format(len(errors), *next(iter(errors.items()))), *notes]
        self.task.message.setText(" ".join(notes))

    def _forget_saved(self) -> None:
        if self.task.message.text().startswith("Saved"):
            self.task.message.clear()

    def _bring_forward(self, *_: Any) -> None:
        """Show the chosen video whole, with its own tracks alone, and move the slider into it."""
        image = self.image.value
        if image is None or not is_in_view(self):
            return
        layers = self.viewer.layers
        for other in self.image.choices:
            covers_tracks = self.panel.link is not None and layers.index(other) > layers.index(image)
            if other is image or covers_tracks or self._link_of(other):
                other.visible = other is image
                for role, layer in outputs_of(self.viewer, other).items():
                    if layer.metadata.get(MOTILITY_LINK):
                        layer.visible = other is image and role != LEFT_OUT
        for axis, last in enumerate(image.extent.world[1, :-2], start=self.viewer.dims.ndim - image.ndim):
            self.viewer.dims.set_point(axis, min(self.viewer.dims.point[axis], last))
        self.viewer.reset_view(layers=[image])

    def _link_of(self, image: Any) -> MotilityLink | None:
        """Find the results of an image, or without an image, any that were opened alone."""
        layers = self.viewer.layers if image is None else outputs_of(self.viewer, image).values()
        return next(filter(None, (layer.metadata.get(MOTILITY_LINK) for layer in layers)), None)

    def _follow_image(self, *_: Any) -> None:
        image = self.image.value
        link = self._link_of(image)
        self.save_button.setEnabled(link is not None)
        self.export_button.setEnabled(link is not None)
        if link:
            link.attach(self.viewer)
        is_other = link is not self.panel.link
        if is_other:
            self.panel.follow(None)
            self.stale.compare_with(None)
        if self._image_of_results not in (None, image):
            self._image_of_results = None
            self.form.unset("frame_rate")  # it would overrule the next file's own
            self._binding.leave_results()
        if not is_other:
            return
        if link is None:
            self.tabs.setCurrentIndex(0)
            return
        if link.asked is None or image is not self._image_of_results:  # from a results folder, or chosen again
            self._image_of_results = image
            self._binding.show_results(link.review.analysis)
            link.asked = self.stale.values()
        self.stale.compare_with(link.asked)
        self.panel.follow(link)
        self.tabs.setCurrentIndex(self._review_tab)
