"""Keeps a review of motility and its layers in step. It lives in the layers, so it outlasts any widget."""

from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

import napari
import numpy as np
from napari.utils.notifications import show_warning
from qtpy.QtCore import QCoreApplication, QTimer

from napari_gametes.core.layers import ROLE, LayerData
from napari_gametes.plugin.images import IMAGES, calibration, image_layer
from napari_gametes.plugin.link import MOTILITY_LINK
from napari_gametes.plugin.outputs import named, show, unwrapped
from napari_gametes.plugin.planes import PlaneAxes
from napari_gametes.sperm.motility.layers import CHOSEN, HEADS, TRACKS, chosen_layer, motility_layers
from napari_gametes.sperm.motility.opening import open_motility
from napari_gametes.sperm.motility.result import VideoResult
from napari_gametes.sperm.motility.review import MotilityReview
from napari_gametes.sperm.track.edits import Followed, nearest
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.images import ImageSet
from napari_gametes.study.run import Run

_CLICK_REACH = 1.5  # head lengths
_NOTICES_SHOWN = 3


class MotilityLink:
    """The layers hold the tracks of the one video that the slider is in.

    Parameters
    ----------
    review : MotilityReview
    axes : PlaneAxes
        Where the frames lie in the image layer.
    name, placement, metadata
        As `named` takes them.

    Attributes
    ----------
    index, frame : int
        The video on show, by its place among the sources, and its frame.
    asked : dict or None
        What a widget's controls said when the results were made, by their titles.
    listeners : list of callable
        Each is called when other results, another video or another chosen track are on show.
    """

    def __init__(
        self, review: MotilityReview, axes: PlaneAxes, name: str, placement: dict[str, Any], metadata: dict[str, Any]
    ) -> None:
        self.review = review
        self.index = min(review.results)
        self.frame = 0
        self.asked: dict[str, Any] | None = None
        self.listeners: list[Callable[[], object]] = []
        self._axes = axes
        self._name = name
        self._placement = placement
        self._metadata = metadata | {MOTILITY_LINK: self}
        self._first_planes = np.cumsum([0, *review.images.counts]).tolist()
        self._chosen_number = 0
        self._has_tracks = False
        self._layers: WeakValueDictionary[str, Any] = WeakValueDictionary()
        self._viewer: Any = None
        review.listeners.append(self._redraw)

    def __deepcopy__(self, memo: object) -> None:
        """Leave a duplicated layer without a link: it is the user's own."""

    @property
    def result(self) -> VideoResult | None:
        """That of the video on show; None if it could not be tracked."""
        return self.review.results.get(self.index)

    @property
    def chosen(self) -> Followed | None:
        """The track that corrections are about."""
        followed = self.result.followed if self.result else []
        return next((each for each in followed if each.number == self._chosen_number), None)

    def layer_data(self) -> list[LayerData]:
        """Make all the layers, named after their image and laid over it."""
        index = self.index if self.result else min(self.review.results)  # at other planes, and so out of sight
        result = self.review.results[index]
        self._has_tracks = bool(result.sperm)
        return self._named([*motility_layers(result, self._first_planes[index]), self._chosen_layer()])

    def attach(self, viewer: Any) -> None:
        """Begin to follow the slider, and those of a viewer's layers that were made by `layer_data`."""
        for layer in unwrapped(viewer).layers:
            if layer.metadata.get(MOTILITY_LINK) is self:
                self._layers.setdefault(layer.metadata[ROLE], layer)
                layer.editable = False
        if CHOSEN in self._layers and self._viewer is None:  # the last to be added; any later would miss a redraw
            self._viewer = unwrapped(viewer)
            self._viewer.layers.events.removed.connect(self._release)
            self._viewer.dims.events.current_step.connect(self._follow_slider)
            self._follow_slider()

    def detach(self) -> None:
        """Let the layers go."""
        self._layers.clear()
        if self._viewer is not None:
            self._viewer.layers.events.removed.disconnect(self._release)
            self._viewer.dims.events.current_step.disconnect(self._follow_slider)
            self._viewer = None

    def absorb(self) -> None:
        """Take in nothing before a save: these layers cannot be edited."""

    def choose(self, number: int) -> None:
        """Choose a track of the video on show, or with 0 none. The slider moves to where it is in view."""
        self._chosen_number = number
        if (chosen := self.chosen) and not chosen.track.start <= self.frame < chosen.track.stop:
            self.go_to(self.index, min(max(self.frame, chosen.track.start), chosen.track.stop - 1))
        self._draw_chosen()
        self._tell()

    def go_to(self, index: int, frame: int | None = None) -> None:
        """Move the sliders to a frame of a video; by default to the end of its first second."""
        if frame is None:
            frame = self.review.results[index].first_second
        for layer in self._layers.values() if self._viewer else ():
            (in_layer,) = self._axes.spread_points(np.array([[self._first_planes[index] + frame, 0.0, 0.0]]))
            place = layer.data_to_world(in_layer)
            for axis in range(-len(place), -2):
                self._viewer.dims.set_point(self._viewer.dims.ndim + axis, place[axis])
            return

    def track_at(self, position: tuple[float, ...]) -> Followed | None:
        """Find the object at a place in the viewer's world. One that has a ring on show comes first."""
        layer = next(iter(self._layers.values()), None)
        if self.result is None or layer is None:
            return None
        place = layer.world_to_data(position)[-2:]
        reach = _CLICK_REACH * self.result.video.head_length
        ringed = [each for each in self.result.followed if each.is_sperm or each.label]
        return nearest(ringed, self.frame, place, reach / 2) or nearest(self.result.followed, self.frame, place, reach)

    def _named(self, layers: list[LayerData]) -> list[LayerData]:
        return named(list(map(self._axes.spread, layers)), self._name, self._placement, self._metadata)

    def _chosen_layer(self) -> LayerData:
        result = self.result or next(iter(self.review.results.values()))
        return chosen_layer(result, self.chosen, self.frame, self._first_planes[self.index])

    def _follow_slider(self, *_: Any) -> None:
        layer = next(iter(self._layers.values()), None)
        plane = None if layer is None else self._axes.plane_at(layer.world_to_data(self._viewer.dims.point)[:-2])
        if plane is None:
            return
        index, self.frame = self.review.images.planes[plane]
        if index != self.index:
            self.index = index
            self._chosen_number = 0
            self._redraw()
        elif self._chosen_number:
            self._draw_chosen()

    def _redraw(self) -> None:
        """Show the tracks as they stand. A layer that the user has removed stays away."""
        if self._viewer is not None:
            had_tracks = self._has_tracks
            layers = {layer[1]["metadata"][ROLE]: layer for layer in self.layer_data()}
            for role, layer in list(self._layers.items()):
                if role in layers:
                    _refill(layer, layers[role])
                else:  # napari has no empty layer of tracks
                    self._viewer.layers.remove(layer)
            if TRACKS in layers and not had_tracks and HEADS in self._layers:
                show(self._viewer, {}, [layers[TRACKS]])
                self.attach(self._viewer)
        self._tell()

    def _draw_chosen(self) -> None:
        if CHOSEN in self._layers:
            _refill(self._layers[CHOSEN], *self._named([self._chosen_layer()]))

    def _tell(self) -> None:
        for listener in list(self.listeners):
            listener()

    def _release(self, event: Any) -> None:
        role = event.value.metadata.get(ROLE)
        if self._layers.get(role) is event.value:
            del self._layers[role]
            if not self._layers:
                self.detach()


def opened_layers(folder: ResultsFolder, run: Run) -> list[LayerData]:
    """Make the layers of a results folder: its videos, if they are still there, and their tracks."""
    review, notices = open_motility(folder, run)
    for notice in notices[:_NOTICES_SHOWN]:
        show_warning(notice)
    images = review.images
    placement = {"scale": (1, 1, 1)} | calibration(images.pixel_size, 3)
    link = MotilityLink(review, PlaneAxes((len(images.planes),)), images.name, placement, {IMAGES: images})

    def attach() -> None:
        if viewer := napari.current_viewer():
            link.attach(viewer)
            link.go_to(min(review.results))

    if QCoreApplication.instance():
        QTimer.singleShot(0, attach)  # once napari has added the layers
    return (image_layer(images) or [_stand_in(images, placement)]) + link.layer_data()


def _stand_in(images: ImageSet, placement: dict[str, Any]) -> LayerData:
    """Make a black layer for videos that are gone, so that the slider still reaches them all."""
    options = {"name": f"{images.name} (videos gone)", "metadata": {IMAGES: images}, "contrast_limits": (0, 255)}
    return np.broadcast_to(np.uint8(0), images.layer_shape), options | placement, "image"


def _refill(layer: Any, new: LayerData) -> None:
    """Replace what a layer holds, and leave what the user has set on it."""
    data, options, kind = new
    if kind == "tracks":
        layer.color_by = "track_id"  # new data takes the features away
    layer.data = data
    for name in ("features", "color_by", "size", "border_color", "edge_color"):
        if name in options:
            setattr(layer, name, options[name])
    if kind == "points":
        layer.selected_data = set()
    layer.editable = False
