"""A results folder as the layers it came from."""

from pathlib import Path

from napari.utils.notifications import show_warning

from napari_gametes.analyses import ANALYSES
from napari_gametes.core.layers import LayerData
from napari_gametes.plugin.images import calibration, image_layer
from napari_gametes.plugin.link import Link
from napari_gametes.plugin.oocyte.tracking.opening import tracked_layers
from napari_gametes.plugin.sperm.motility.link import opened_layers
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.opening import open_review


def results_layers(path: Path) -> list[LayerData]:
    """Make the layers of a results folder: its pictures, if they are still there, and its results."""
    folder = ResultsFolder(path.absolute())
    if folder.stored_run().command == "track":
        run = folder.read_run(ANALYSES)
        return opened_layers(folder, run) if run.gamete == "sperm" else tracked_layers(folder, run)
    review = open_review(path, ANALYSES)
    images = review.images
    picture = image_layer(images)
    if not picture:
        show_warning("The images of these results are no longer there. The results are shown alone.")
    for warning in review.warnings:
        show_warning(warning)
    link = Link(review)
    link.attach_when_shown()
    return picture + link.layer_data(images.name, calibration(images.pixel_size, len(images.layer_shape)))
