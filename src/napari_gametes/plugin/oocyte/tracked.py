"""The results of tracking as the layers they came from."""

from napari_gametes.core.errors import InputError
from napari_gametes.core.layers import LayerData
from napari_gametes.io.images import open_frames
from napari_gametes.oocyte.track.layers import track_layers
from napari_gametes.oocyte.track.recording import Recording
from napari_gametes.plugin.images import IMAGES, calibration, image_layer
from napari_gametes.plugin.outputs import named
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.images import ImageSet
from napari_gametes.study.run import Run

RECORDING = "gametes_recording"
"""The key of a tracking layer's `Recording` in its metadata."""


def tracked_layers(folder: ResultsFolder, run: Run) -> list[LayerData]:
    """Make the layers of a tracked sequence: its frames, if they are still there, and its results."""
    (source,) = run.sources
    settings = run.analysis.settings
    recording = Recording.from_folder(folder, source.name)
    try:
        with open_frames(source.path, settings.stack, settings.channel) as frames:
            pixel_size = settings.pixel_size or frames.pixel_size
            images = ImageSet(source.name, [source], [len(frames)], recording.shape, settings, pixel_size)
    except InputError:
        return named(track_layers(recording), source.name, {}, {RECORDING: recording})
    metadata = {RECORDING: recording, IMAGES: images}
    return image_layer(images) + named(track_layers(recording), source.name, calibration(pixel_size, 3), metadata)
