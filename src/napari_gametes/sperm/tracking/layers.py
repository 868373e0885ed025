"""One video's tracks as layers that follow the time slider."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_gametes.core.layers import LayerData, ResultLayer, line_width
from napari_gametes.sperm.tracking.corrections import LabelledTrack
from napari_gametes.sperm.tracking.drawing import RING_RADIUS
from napari_gametes.sperm.tracking.grades import GRADE_COLOURS
from napari_gametes.sperm.tracking.result import VideoResult
from napari_gametes.sperm.tracking.timed import WINDOW_S
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Floats, Integers
from napari_gametes.vision.geometry import star_polygon

LEFT_OUT = "left out"
HEADS = "sperm"
TRACKS = "sperm tracks"
SELECTED_PATH = "chosen path"

PATH_COLOUR = palette.CYAN
SMOOTHED_COLOUR = palette.MAGENTA

_RING_WIDTH = 0.04  # of its diameter
_TRACK_WIDTH = 3  # screen pixels
_MARK_RADIUS = 1.4  # in head lengths, from the selected head to the corners of its mark


class _ClassColours:
    """A minimal colour map for a tracks layer, which avoids importing napari's own."""

    def map(self, classes: Integers) -> Floats:
        """Return the (points, 4) RGBA colours for indices into `GRADE_COLOURS`."""
        return _rgba(list(GRADE_COLOURS.values()))[np.asarray(classes, int)]


@dataclass(frozen=True)
class VideoView:
    """The state that the layers show: one video's `result`, which starts at `first_plane` of its image layer.

    `frame` is the slider's position in the video, and `selected` is a track's number or 0.
    """

    result: VideoResult
    first_plane: int = 0
    frame: int = 0
    selected: int = 0

    @property
    def chosen(self) -> LabelledTrack | None:
        """The selected track."""
        return next((each for each in self.result.tracks_with_labels if each.number == self.selected), None)


def _left_out_rings(view: VideoView) -> tuple[Floats, dict[str, Any]]:
    others = [each for each in view.result.tracks_with_labels if not each.is_sperm]
    points, options = _rings(others, [palette.EXCLUDED] * len(others), view)
    return points, options | {"visible": False}


def _sperm_rings(view: VideoView) -> tuple[Floats, dict[str, Any]]:
    """Draw a ring around each sperm in its grade's colour, and a grey one where the user rejected a track."""
    rejected = [each for each in view.result.tracks_with_labels if each.label and not each.is_sperm]
    colours = [GRADE_COLOURS[name] for name in view.result.rows["grade"]] + [palette.EXCLUDED] * len(rejected)
    return _rings([*view.result.sperm, *rejected], colours, view)


def _tracks(view: VideoView) -> tuple[Floats, dict[str, Any]] | None:
    result = view.result
    if not result.sperm:
        return None
    classes = [list(GRADE_COLOURS).index(name) for name in result.rows["grade"]]
    return _points(result.sperm, view), {
        "features": {
            "class": np.repeat(classes, result.rows["frames"]),
            "track": np.repeat(result.rows["track"], result.rows["frames"]),
        },
        "color_by": "class",
        "colormaps_dict": {"class": _ClassColours()},
        "tail_length": max(round(WINDOW_S * result.timed.working_rate * result.video.timeline.spacing), 1),
        "tail_width": _TRACK_WIDTH,
        "blending": "translucent_no_depth",  # added to a bright field, any colour is white
    }


def _selected_path(view: VideoView) -> tuple[Floats, dict[str, Any]]:
    """Draw the selected track's whole path, its smoothed path and a mark on its head, in the current frame."""
    result, frame, chosen = view.result, view.frame, view.chosen
    lines = []
    if chosen is not None:
        track = chosen.track
        lines.append((track.centres, PATH_COLOUR))
        if len(track) > 1:
            lines.append((result.timed.average_path(track.centres), SMOOTHED_COLOUR))
        shown = result.video.timeline.shown[min(frame, result.video.frame_count - 1)]
        if track.start <= shown < track.stop:
            mark = star_polygon(track.centre_in(shown), np.full(4, _MARK_RADIUS * result.video.head_length))
            lines.append((np.vstack([mark, mark[:1]]), PATH_COLOUR))
    steps = [np.stack([line[:-1], np.diff(line, axis=0)], axis=1) for line, _ in lines]
    vectors = np.pad(np.concatenate([np.zeros((0, 2, 2)), *steps]), ((0, 0), (0, 0), (1, 0)))
    vectors[:, 0, 0] = view.first_plane + frame
    colours = _rgba([colour for _, colour in lines]).repeat(list(map(len, steps)), axis=0)
    options = {"edge_width": line_width(result.video.shape), "vector_style": "line", "opacity": 1.0, "ndim": 3}
    options["features"] = {"track": np.full(len(vectors), view.selected)}
    return vectors, options | ({"edge_color": colours} if len(colours) else {})


_VIDEO_LAYERS = (
    ResultLayer(LEFT_OUT, "points", _left_out_rings, ("shapes", "file")),
    ResultLayer(HEADS, "points", _sperm_rings, ("shapes", "file")),
    ResultLayer(TRACKS, "tracks", _tracks, ("shapes", "file")),
)
LAYERS = (*_VIDEO_LAYERS, ResultLayer(SELECTED_PATH, "vectors", _selected_path, ("shapes", "plane", "selection")))


def motility_layers(result: VideoResult, first_plane: int = 0) -> list[LayerData]:
    """Draw the rings and tracks of a video that starts at `first_plane` of its image layer."""
    return [data for layer in _VIDEO_LAYERS if (data := layer.draw(VideoView(result, first_plane)))]


def _rings(tracks: Sequence[LabelledTrack], colours: list[str], view: VideoView) -> tuple[Floats, dict[str, Any]]:
    points = _points(tracks, view)
    options = {
        "features": {"track": points[:, 0].astype(int)},
        "size": np.full(len(points), 2 * RING_RADIUS * view.result.video.head_length),
        "face_color": "transparent",
        "border_width": _RING_WIDTH,
        "ndim": 3,
    }
    if len(points):
        options["border_color"] = _rgba(colours).repeat(
            [len(view.result.stored_points(each.track)[0]) for each in tracks], axis=0
        )
    return points[:, 1:], options


def _points(tracks: Sequence[LabelledTrack], view: VideoView) -> Floats:
    """Return (points, 4) rows of track, plane, y and x."""
    rows = view.result.point_rows(tracks)
    return np.column_stack([rows["track"], view.first_plane + rows["frame"], rows["y"], rows["x"]])


def _rgba(colours: Sequence[str]) -> Floats:
    return np.array([(*palette.rgb(colour), 255) for colour in colours], np.float32).reshape(-1, 4) / 255
