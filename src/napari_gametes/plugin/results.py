"""A results folder as the layers it came from."""

from contextlib import suppress
from pathlib import Path

from napari.utils.notifications import show_warning

from napari_gametes.core.errors import InputError
from napari_gametes.io.images import open_frames
from napari_gametes.layers.common import LayerData
from napari_gametes.layers.track import track_layers
from napari_gametes.plugin.images import IMAGES, calibration, image_layer
from napari_gametes.plugin.link import Link
from napari_gametes.plugin.outputs import RECORDING, named
from napari_gametes.results.folder import ResultsFolder, Run
from napari_gametes.review.images import ImageSet
from napari_gametes.review.layers import read_recording
from napari_gametes.review.start import open_review


def results_layers(path: Path) -> list[LayerData]:
    folder = ResultsFolder(path.absolute())
    if (run := folder.read_run()).command == "track":
        return _tracked_layers(folder, run)
    link = Link(open_review(path))
    images = link.review.images
    if not (picture := image_layer(images)):
        show_warning("The images of these results are no longer there. The results are shown alone.")
    if lost := len(link.review.unplaced):
        show_warning(f"Corrections that match no cell now: {lost}. They are kept.")
    link.attach_when_shown()
    return picture + link.layer_data(images.name, calibration(images.pixel_size, 2 + link.review.is_stack))


def _tracked_layers(folder: ResultsFolder, run: Run) -> list[LayerData]:
    source, settings = run.sources[0], run.pipeline.settings
    recording, picture, placement, metadata = read_recording(folder, source.name), [], {}, {}
    with suppress(InputError), open_frames(source.path, settings.stack, settings.channel) as frames:
        images = ImageSet(
            source.name, [source], [len(frames)], recording.shape, settings, settings.pixel_size or frames.pixel_size
        )
        picture, placement, metadata = image_layer(images), calibration(images.pixel_size, 3), {IMAGES: images}
    return picture + named(track_layers(recording), source.name, placement, metadata | {RECORDING: recording})
