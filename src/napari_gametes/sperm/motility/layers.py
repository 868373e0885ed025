"""One video's tracks as layers that follow the time slider."""

from collections.abc import Sequence

import numpy as np

from napari_gametes.core.layers import LayerData, layer_data, line_width
from napari_gametes.sperm.motility.classes import COLOURS
from napari_gametes.sperm.motility.drawing import RING
from napari_gametes.sperm.motility.kinematics import average_path
from napari_gametes.sperm.motility.result import VideoResult
from napari_gametes.sperm.motility.timed import WINDOW_S
from napari_gametes.sperm.track.edits import Followed
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Floats, Integers
from napari_gametes.vision.geometry import star

LEFT_OUT = "left out"
HEADS = "sperm"
TRACKS = "sperm tracks"
CHOSEN = "chosen path"

PATH_COLOUR = palette.SKY
SMOOTHED_COLOUR = palette.PURPLE

_RING_WIDTH = 0.09  # of its diameter
_MARK = 1.4  # head lengths, from the chosen head to the corners of its mark


class _ClassColours:
    """All that napari asks of a tracks layer's colour map. Its own would need napari imported."""

    def map(self, classes: Integers) -> Floats:
        """Give the (points, 4) RGBA of some places in `COLOURS`."""
        return _rgba(list(COLOURS.values()))[np.asarray(classes, int)]


def motility_layers(result: VideoResult, first_plane: int = 0) -> list[LayerData]:
    """Make rings around the objects that are left out and around the sperm, and the tracks if there are any.

    Parameters
    ----------
    result : VideoResult
    first_plane : int
        Where the video begins in its image layer.

    Returns
    -------
    list of (data, options, kind)
    """
    others = [each for each in result.followed if not each.is_sperm]
    rejected = [each for each in others if each.label]
    classes = result.rows["motility"].tolist()
    colours = [*map(COLOURS.__getitem__, classes), *[palette.EXCLUDED] * len(rejected)]
    data, options, kind = _rings(LEFT_OUT, others, [palette.EXCLUDED] * len(others), result, first_plane)
    layers = [(data, options | {"visible": False}, kind)]
    layers.append(_rings(HEADS, [*result.sperm, *rejected], colours, result, first_plane))
    if result.sperm:
        options = {
            "features": {"class": np.repeat([list(COLOURS).index(name) for name in classes], result.rows["frames"])},
            "color_by": "class",
            "colormaps_dict": {"class": _ClassColours()},
            "tail_length": max(round(WINDOW_S * result.timed.working_rate), 1),
            "blending": "translucent_no_depth",  # added to a bright field, any colour is white
        }
        layers.append(layer_data(TRACKS, "tracks", _points(result.sperm, first_plane), options))
    return layers


def chosen_layer(result: VideoResult, chosen: Followed | None, frame: int, first_plane: int) -> LayerData:
    """Make one track's whole path, its smoothed path and a mark on its head, in one frame."""
    lines = []
    if chosen is not None:
        track = chosen.track
        lines.append((track.centres, PATH_COLOUR))
        if len(track) > 1:
            lines.append((average_path(track.centres, result.timed.working_rate), SMOOTHED_COLOUR))
        if track.start <= frame < track.stop:
            mark = star(track.centre_in(frame), np.full(4, _MARK * result.video.head_length))
            lines.append((np.vstack([mark, mark[:1]]), PATH_COLOUR))
    steps = [np.stack([line[:-1], np.diff(line, axis=0)], axis=1) for line, _ in lines]
    vectors = np.pad(np.concatenate([np.zeros((0, 2, 2)), *steps]), ((0, 0), (0, 0), (1, 0)))
    vectors[:, 0, 0] = first_plane + frame
    colours = _rgba([colour for _, colour in lines]).repeat(list(map(len, steps)), axis=0)
    options = {"edge_width": line_width(result.video.shape), "vector_style": "line", "opacity": 1.0, "ndim": 3}
    return layer_data(CHOSEN, "vectors", vectors, options | ({"edge_color": colours} if len(colours) else {}))


def _rings(role: str, of: Sequence[Followed], colours: list[str], result: VideoResult, first_plane: int) -> LayerData:
    points = _points(of, first_plane)
    options = {
        "features": {"track": points[:, 0].astype(int)},
        "size": 2 * RING * result.video.head_length,
        "face_color": "transparent",
        "border_width": _RING_WIDTH,
        "ndim": 3,
    }
    if of:
        options["border_color"] = _rgba(colours).repeat([len(each.track) for each in of], axis=0)
    return layer_data(role, "points", points[:, 1:], options)


def _points(of: Sequence[Followed], first_plane: int) -> Floats:
    """Give (points, 4) rows of track, plane, y and x."""
    rows = [
        np.column_stack([np.full(len(each.track), each.number), first_plane + each.track.frames, each.track.centres])
        for each in of
    ]
    return np.concatenate([np.zeros((0, 4)), *rows])


def _rgba(colours: Sequence[str]) -> Floats:
    return np.array([(*palette.rgb(colour), 255) for colour in colours], np.float32).reshape(-1, 4) / 255
