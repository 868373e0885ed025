"""What the Sperm heads and Oocyte widgets share: choose an image, analyse it in a thread, review, and save."""

from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Shapes
from qtpy.QtWidgets import QTabWidget, QWidget

from napari_gametes.core.errors import InputError
from napari_gametes.core.progress import Progress
from napari_gametes.plugin.controls.choosers import chosen_image, layer_chooser
from napari_gametes.plugin.controls.dock import Dock
from napari_gametes.plugin.controls.layout import STRETCH, ask_folder, button, column, labelled, scrolling
from napari_gametes.plugin.controls.task import TaskBar
from napari_gametes.plugin.images import image_layer, images_of, pixel_size_of, placement_of
from napari_gametes.plugin.link import LINK, Link
from napari_gametes.plugin.outputs import made_from, outputs_of, show
from napari_gametes.plugin.review_panel import ReviewPanel
from napari_gametes.plugin.setup import Setup
from napari_gametes.study.images import ImageSet
from napari_gametes.study.opening import analyze_images
from napari_gametes.study.review import Review


class AnalysisWidget(Dock):
    """Three tabs: Analyse, Review and Train. A gamete's widget makes the last two, and then calls `assemble`.

    Parameters
    ----------
    viewer : napari.Viewer
        The viewer that it is docked in.
    setup : Setup
        The gamete's controls.
    """

    def __init__(self, viewer: Any, setup: Setup) -> None:
        super().__init__(viewer)
        self._setup = setup
        self.form = setup.form
        self.model = setup.models
        self.image = layer_chooser(self, Image, tip="One field, or a stack of fields of one sample.")
        self.mask = layer_chooser(
            self, (Labels, Shapes), "find the cells", "A mask or outlines of your own stand in for the segmentation."
        )
        self.run_button = button("Analyse", self.run)
        self.save_button = button(
            "Save results and report…", lambda: ask_folder(self, "Choose a results folder", self.save)
        )
        self.tabs = QTabWidget()
        self.task = TaskBar()
        self.on_close.append(self.task.abandon)

    def assemble(self, review: ReviewPanel, training: QWidget) -> None:
        """Lay out the tabs, and begin to follow the viewer."""
        self.panel = review
        analyse = column(
            self.form.section("method"),
            self._setup.method_note,
            button("Open a folder of images…", lambda: ask_folder(self, "Open a folder", self.open_folder)),
            labelled({"Image": self.image, "Masks": self.mask, "Model": self.model}),
            self.form.section("main"),
            self.form.folded("More settings", "advanced", "files"),
            self.form.file_buttons(self),
            self.run_button,
            STRETCH,
        )
        self.tabs.addTab(scrolling(analyse), "Analyse")
        self._review_tab = self.tabs.addTab(scrolling(review), "Review")
        self.tabs.addTab(scrolling(training), "Train")
        self.add(self.tabs, self.save_button, self.task)
        self.image.changed.connect(self._follow_image)
        self.listen(self.viewer.layers.events.inserted, self._follow_image)
        self.listen(self.viewer.layers.events.removed, self._follow_image)
        self.panel.follow(None)
        self._follow_image()

    @property
    def review(self) -> Review:
        """The review on show, with the last edits to its layers taken in."""
        if not self.panel.link:
            raise InputError("Run the analysis first, or open a results folder.")
        self.panel.link.absorb()
        return self.panel.link.review

    def open_folder(self, folder: Path) -> None:
        """Show a folder's images as one layer."""
        settings = self.form.settings()

        def add_layer(images: ImageSet) -> None:
            for data, options, _ in image_layer(images):
                self.viewer.add_image(data, **options)

        self.task.start(lambda progress: ImageSet.from_paths([folder], settings), add_layer)

    def run(self) -> None:
        """Analyse the chosen image."""
        image = chosen_image(self.image)
        settings = self.form.settings()
        model = self.model.value
        images = images_of(image, settings)
        # The layer shows the planes that were chosen when it was opened.
        settings = settings.changed(stack=images.settings.stack, channel=images.settings.channel)
        if not settings.pixel_size and not images.pixel_size:
            settings = settings.changed(pixel_size=pixel_size_of(image))
        grouped = images.regrouped(settings.sample_by)
        masks = self._masks(images.layer_shape)
        earlier = self._link_of(image)
        folder = earlier.review.folder if earlier and earlier.review.images.held is images.held else None

        def work(progress: Progress) -> Review:
            analysis = self._setup.analysis_type.create(settings, model, progress)
            return analyze_images(grouped, analysis, masks, folder, progress)

        self.task.start(work, lambda review: self._show(image, review))

    def save(self, folder: Path) -> None:
        """Write the results on show to a results folder."""
        self.task.message.setText(f"Saved, with report.html, in {self.review.save(folder).folder}")

    def _masks(self, shape: tuple[int, ...]) -> Any:
        layer = self.mask.value
        if layer is None:
            return None
        if isinstance(layer, Labels):
            return layer.data
        # Outlines may have been drawn on a layer with another scale than the image's.
        outlines = [
            np.array([self.image.value.world_to_data(layer.data_to_world(point)) for point in outline])
            for outline in layer.data
        ]
        return Shapes(outlines, shape_type=layer.shape_type, ndim=len(shape)).to_labels(shape)

    def _show(self, image: Any, review: Review) -> None:
        if image not in self.viewer.layers:
            self.task.message.setText("The image was closed, so its results were dropped.")
            return
        earlier = self._link_of(image)
        if earlier:
            earlier.detach()
            review.refresh()  # takes in corrections that were made while the analysis ran
        placement = placement_of(image, len(review.images.layer_shape))
        layers = Link(review).layer_data(image.name, placement, made_from(image))
        show(self.viewer, outputs_of(self.viewer, image), layers)
        self.image.value = image
        self._follow_image()
        if review.images.errors:
            file, error = next(iter(review.images.errors.items()))
            self.task.message.setText(f"Files with errors: {len(review.images.errors)}. {file}: {error}")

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
        if link:
            link.attach(self.viewer)
        if link is self.panel.link:
            return
        self.panel.follow(None)
        if link:
            self.model.use(link.review.analysis.model)
            if link.review.folder:
                self.form.show(link.review.analysis.settings)
            self.panel.follow(link)
            self.tabs.setCurrentIndex(self._review_tab)
