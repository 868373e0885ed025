"""The results of tracking as the layers they came from."""

from contextlib import suppress
from typing import Any

import napari
from napari.utils.notifications import show_warning
from qtpy.QtCore import QCoreApplication, QTimer

from napari_gametes.core.errors import InputError
from napari_gametes.core.layers import LayerData
from napari_gametes.io.images import open_frames
from napari_gametes.oocyte.track.run import open_tracks
from napari_gametes.oocyte.track.tracks import Tracks
from napari_gametes.plugin.images import IMAGES, calibration, image_layer
from napari_gametes.plugin.oocyte.tracking.link import TrackLink
from napari_gametes.plugin.planes import PlaneAxes
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.images import ImageSet
from napari_gametes.study.run import Run


def tracked_layers(folder: ResultsFolder, run: Run) -> list[LayerData]:
    """Make the layers of a tracked sequence: its frames, if they are still there, and its results."""
    (source,) = run.sources
    review = open_tracks(folder, run)
    tracks = review.tracks if review else Tracks.from_tables(folder, source.name)
    is_replaced = review is not None and any(review.pixels(plane) is None for plane in (0, len(tracks) - 1))
    images = None if is_replaced else _images_of(run, tracks)
    picture = []
    placement: dict[str, Any] = {"scale": (1, 1, 1)}
    if images is None:
        show_warning("The frames of these results are gone or replaced. The results are shown alone.")
    else:
        picture = image_layer(images)
        placement |= calibration(images.pixel_size, 3)
    link = TrackLink(tracks, PlaneAxes((len(tracks),)), source.name, placement, {IMAGES: images} if images else {})
    if review:
        link.begin_review(review)

    def attach() -> None:
        if viewer := napari.current_viewer():
            link.attach(viewer)

    if QCoreApplication.instance():
        QTimer.singleShot(0, attach)  # once napari has added the layers
    return picture + link.layer_data()


def _images_of(run: Run, tracks: Tracks) -> ImageSet | None:
    (source,) = run.sources
    settings = run.analysis.settings
    with suppress(InputError), open_frames(source.path, settings.stack, settings.channel) as frames:
        pixel_size = settings.pixel_size_given(frames.pixel_size)
        return ImageSet(source.name, [source], [len(frames)], tracks.shape, settings, pixel_size)
    return None
