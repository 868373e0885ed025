"""What the Sperm heads and Oocyte widgets share: choose an image, analyse it in a worker, review, and save."""

from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Shapes
from qtpy.QtWidgets import QTabWidget, QWidget

from napari_gametes.core.errors import InputError
from napari_gametes.plugin.controls.choosers import ModelChooser, chosen_image, layer_chooser
from napari_gametes.plugin.controls.form import Form
from napari_gametes.plugin.controls.layout import Dock, ask_folder, button, column, labelled, row, scrolling
from napari_gametes.plugin.controls.task import TaskBar
from napari_gametes.plugin.images import image_layer, images_of, pixel_size_of, placement_of
from napari_gametes.plugin.link import LINK, Link
from napari_gametes.plugin.outputs import made_from, outputs_of, show
from napari_gametes.plugin.review_panel import ReviewPanel
from napari_gametes.results.pipeline import pipeline_for
from napari_gametes.review.images import ImageSet
from napari_gametes.review.start import AnyReview, analyze_images


class AnalysisWidget(Dock):
    def __init__(self, viewer: Any, settings: type[Any], models: ModelChooser) -> None:
        super().__init__(viewer)
        self.gamete, self.form, self.model, self.task = settings.gamete, Form(settings), models, TaskBar()
        self.image = layer_chooser(self, Image, tip="One field, or a stack of fields of one sample.")
        self.mask = layer_chooser(
            self, (Labels, Shapes), "find the cells", "A mask or outlines of your own stand in for the segmentation."
        )
        self.run_button = button("Analyse", self.run)
        self.tabs = QTabWidget()
        self.on_close.append(self.task.abandon)

    def assemble(self, review: ReviewPanel, training: QWidget) -> None:
        self.panel = review
        analyse = column(
            button("Open a folder of images…", lambda: ask_folder(self, "Open a folder", self.open_folder)),
            labelled({"Image": self.image, "Masks": self.mask, "Model": self.model}),
            self.form.section("main"),
            self.form.folded("More settings", "advanced", "files"),
            self.form.file_buttons(self),
            self.run_button,
            None,
        )
        for title, page in (("Analyse", analyse), ("Review", review), ("Train", training)):
            self.tabs.addTab(scrolling(page), title)
        self.save_button = button(
            "Save results and report…", lambda: ask_folder(self, "Choose a results folder", self.save)
        )
        for part in (self.tabs, row(self.save_button), self.task):
            self.layout().addWidget(part)
        self.image.changed.connect(self._follow_image)
        self.listen(self.viewer.layers.events.inserted, self._follow_image)
        self.listen(self.viewer.layers.events.removed, self._follow_image)
        self.panel.follow(None)
        self._follow_image()

    @property
    def review(self) -> Any:
        """The review on show."""
        if not self.panel.link:
            raise InputError("Run the analysis first, or open a results folder.")
        self.panel.link.absorb()
        return self.panel.review

    def open_folder(self, folder: Path) -> None:
        settings = self.form.settings()

        def add(images: ImageSet) -> None:
            for data, options, _ in image_layer(images):
                self.viewer.add_image(data, **options)

        self.task.start(lambda progress: ImageSet.of_paths([folder], settings), add)

    def run(self) -> None:
        image, settings = chosen_image(self.image), self.form.settings()
        earlier, images = self._link_of(image), images_of(image, settings)
        # The layer shows the planes that were chosen when it was opened.
        settings = settings.changed(stack=images.settings.stack, channel=images.settings.channel)
        pipeline = pipeline_for(
            settings.changed(pixel_size=settings.pixel_size or (None if images.pixel_size else pixel_size_of(image))),
            self.model.value,
        )
        grouped = images.regrouped(settings.sample_by)
        masks = self._masks((len(images.planes), *images.shape)[len(images.planes) == 1 :])
        folder = earlier.review.folder if earlier and earlier.review.images.held is images.held else None
        self.task.start(
            lambda progress: analyze_images(grouped, pipeline, masks, folder, progress),
            lambda review: self._show(image, review),
        )

    def save(self, folder: Path) -> None:
        self.task.message.setText(f"Saved, with report.html, in {self.review.save(folder).folder}")

    def _masks(self, shape: tuple[int, ...]) -> Any:
        layer = self.mask.value
        if layer is None:
            return None
        if isinstance(layer, Labels):
            return layer.data
        # Outlines may have been drawn on a layer with another scale than the image's.
        outlines = [
            np.array([self.image.value.world_to_data(layer.data_to_world(point)) for point in each])
            for each in layer.data
        ]
        return Shapes(outlines, shape_type=layer.shape_type, ndim=len(shape)).to_labels(shape)

    def _show(self, image: Any, review: AnyReview) -> None:
        if image not in self.viewer.layers:
            self.task.message.setText("The image was closed, so its results were dropped.")
            return
        if earlier := self._link_of(image):
            earlier.detach()
            review.adopt_corrections(earlier.review)  # any that were made while the analysis ran
        link = Link(review)
        show(
            self.viewer,
            outputs_of(self.viewer, image),
            link.layer_data(image.name, placement_of(image, 2 + review.is_stack), made_from(image)),
        )
        self.image.value = image
        self._follow_image()
        self.tabs.setCurrentIndex(1)
        errors = review.images.errors
        self.task.message.setText(
            "".join(f"Files with errors: {len(errors)}. {file}: {error}" for file, error in list(errors.items())[:1])
        )

    def _link_of(self, image: Any) -> Link | None:
        """The link of an image's results, or without an image, of any results that were opened alone."""
        layers = self.viewer.layers if image is None else outputs_of(self.viewer, image).values()
        links = [layer.metadata[LINK] for layer in layers if layer.metadata.get(LINK)]
        return next((link for link in links if link.review.pipeline.settings.gamete == self.gamete), None)

    def _follow_image(self, *_: Any) -> None:
        link = self._link_of(self.image.value)
        if link:
            link.attach(self.viewer)
        if link is not self.panel.link:
            self.panel.follow(None)
            if link:
                self.model.use(link.review.pipeline.model)
                if link.review.folder:
                    self.form.show(link.review.pipeline.settings)
            self.panel.follow(link)
        self.save_button.setEnabled(link is not None)
