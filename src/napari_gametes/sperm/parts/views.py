"""What the two networks for parts are shown. They learned from views that were made with these numbers."""

from collections.abc import Sequence

import cv2
import numpy as np

from napari_gametes.sperm.parts.paths import points_at
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.brushes import stroke
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.geometry import angle_of, unit
from napari_gametes.vision.pyramid import Pyramid

STRIDE = 2  # both networks' maps have half their views' resolution
END_GAIN = 4.0  # a logit about a whole view is the mean of one map, times this

# A step's view: the flagellum so far ends at one point, and heads to the right.
STEP_SIDE = 48  # pixels
STEP_SCALE = 20  # pixels a head length
STEP_ORIGIN = (23.5, 17.5)  # that point, as (y, x)
POINTS_AHEAD = 5
POINT_SPACING = 0.2  # head lengths

# A cell's view: the straightened start of its flagellum on the left, and its upright head on the right.
CELL_ROWS = 40
STRIP_COLUMNS = 72
STRIP_SCALE = 30  # pixels a head length
STRIP_NECK = 67.5  # the column; the flagellum runs to the left
HEAD_COLUMNS = 48
HEAD_SCALE = 38  # pixels a length of that head
HEAD_CENTRE = 23.5  # the column
_HEADING_REACH = 0.12  # head lengths to each side, over which a flagellum's direction is taken

_LEAST_SPREAD = 0.02  # of a view's standard deviation; compression leaves some slides with no noise at all
_HUE_FLOOR = 0.5  # of the grey's spread, so that a hue that shows nothing is not blown up
_FULL_WAY = 10  # head lengths; the way so far is told as a share of this
_TINY = 1e-12


def grey_and_hue(channels: Channels) -> list[Pyramid]:
    """List the luminance and, if the picture has a second dye, its hue."""
    return [channels.grey, *(each for each in channels.strongest_first if each is not channels.grey)]


def step_views(
    pyramids: Sequence[Pyramid], trails: Sequence[Floats], ways: Floats, head_length: float
) -> tuple[Floats, Floats]:
    """Cut a view at the end of each flagellum, as far as it is known.

    Parameters
    ----------
    pyramids : sequence of Pyramid
        From `grey_and_hue`.
    trails : sequence of (points, 2) float arrays
        Each from its head's centre. The last two points give the heading.
    ways : (trails,) float array
        How far each has come from its neck, in head lengths.
    head_length : float
        In pixels.

    Returns
    -------
    views : (trails, 4, STEP_SIDE, STEP_SIDE) float32 array
        The grey, the hue, the trail, and the way so far. Beyond the picture's edge, the last is -1.
    matrices : (trails, 2, 3) float array
        Each takes a view's (x, y, 1) to the picture's (x, y).
    """
    ends = np.array([trail[-1] for trail in trails])
    headings = angle_of(ends - np.array([trail[-2] for trail in trails]))
    steps = np.full(len(trails), head_length / STEP_SCALE)
    matrices = Poses(ends, headings, steps, steps).matrices(STEP_ORIGIN, steps, steps)
    is_inside = _is_inside(matrices, pyramids[0].shape)

    views = np.zeros((len(trails), 4, STEP_SIDE, STEP_SIDE), np.float32)
    pictures = np.stack([pyramid.warp(matrices, (STEP_SIDE, STEP_SIDE)) for pyramid in pyramids], axis=1)
    views[:, : len(pyramids)] = _faint_things_lifted(pictures) * is_inside[:, None]
    for view, trail, matrix in zip(views, trails, matrices, strict=True):
        drawn = np.zeros((STEP_SIDE, STEP_SIDE), np.uint8)
        stroke(drawn, into_view(trail, matrix), width=2, value=255)
        view[2] = drawn / np.float32(128)
    views[:, 3] = np.where(is_inside, np.minimum(ways / _FULL_WAY, 1.5)[:, None, None], -1)
    return views, matrices


def into_view(points: Floats, matrix: Floats) -> Floats:
    """Take (points, 2) places as (y, x) from the picture into the view of a (2, 3) matrix."""
    inverse = cv2.invertAffineTransform(matrix)
    return (points[:, ::-1] @ inverse[:, :2].T + inverse[:, 2])[:, ::-1]


def out_of_view(points: Floats, matrix: Floats) -> Floats:
    """Undo `into_view`."""
    return (points[:, ::-1] @ matrix[:, :2].T + matrix[:, 2])[:, ::-1]


def strip_places(path: Floats, head_length: float, rows: Floats, columns: Floats) -> Floats:
    """Give the (..., 2) places in the picture of some rows and columns of a flagellum's strip, which broadcast."""
    step = head_length / STRIP_SCALE
    distances = (STRIP_NECK - columns) * step
    reach = _HEADING_REACH * head_length
    middles, before, after = (points_at(path, distances + offset) for offset in (0, -reach, reach))
    across = unit(angle_of(before - after) + np.pi / 2)
    return middles + across * ((rows - (CELL_ROWS - 1) / 2) * step)[..., None]


def head_matrices(poses: Poses) -> Floats:
    """Give the (heads, 2, 3) matrices from the right part of each cell's view to the picture."""
    steps = poses.lengths / HEAD_SCALE
    return poses.matrices(((CELL_ROWS - 1) / 2, HEAD_CENTRE), steps, steps)


def strip_grids(paths: Sequence[Floats], head_length: float) -> Floats:
    """Give the (cells, CELL_ROWS, STRIP_COLUMNS, 2) places that the left part of each cell's view shows."""
    rows = np.arange(CELL_ROWS, dtype=float)[:, None]
    return np.array([strip_places(path, head_length, rows, np.arange(STRIP_COLUMNS, dtype=float)) for path in paths])


def cell_views(pyramids: Sequence[Pyramid], poses: Poses, paths: Sequence[Floats], head_length: float) -> Floats:
    """Cut each cell's view.

    Parameters
    ----------
    pyramids : sequence of Pyramid
        From `grey_and_hue`.
    poses : Poses
        The heads'.
    paths : sequence of (points, 2) float arrays
        Each one's flagellum from the neck, of two points or more.
    head_length : float
        The usual one, in pixels.

    Returns
    -------
    (cells, 2, CELL_ROWS, STRIP_COLUMNS + HEAD_COLUMNS) float32 array
    """
    y, x = np.moveaxis(strip_grids(paths, head_length), -1, 0)
    strips = np.stack([pyramid.sample(y, x, head_length / STRIP_SCALE) for pyramid in pyramids], axis=1)
    heads = np.stack([pyramid.warp(head_matrices(poses), (CELL_ROWS, HEAD_COLUMNS)) for pyramid in pyramids], axis=1)
    heads -= np.median(strips[..., ::3, ::3], axis=(2, 3), keepdims=True)
    middles = heads[:, :1, CELL_ROWS // 4 : -CELL_ROWS // 4, HEAD_COLUMNS // 8 : -HEAD_COLUMNS // 8]
    contrast = np.sqrt(np.square(middles).mean(axis=(2, 3), keepdims=True)) + _TINY

    views = np.zeros((len(poses), 2, CELL_ROWS, STRIP_COLUMNS + HEAD_COLUMNS), np.float32)
    views[:, : len(pyramids), :, :STRIP_COLUMNS] = _faint_things_lifted(strips)
    views[:, : len(pyramids), :, STRIP_COLUMNS:] = np.clip(2 * heads / contrast, -6, 6)
    return views


def _faint_things_lifted(pictures: Floats) -> Floats:
    """Show (views, channels, rows, columns) in units of the slide's own spread, so that a head drowns no tail."""
    some = pictures[..., ::3, ::3].reshape(*pictures.shape[:2], 1, -1)
    slide = _middle(some)
    spread = _middle(np.abs(some - slide))
    spread = np.maximum(spread, _LEAST_SPREAD * some.std(axis=3, keepdims=True))
    spread = np.maximum(spread, _HUE_FLOOR * spread[:, :1]) + _TINY
    return np.arcsinh((pictures - slide) / (3 * spread))


def _middle(values: Floats) -> Floats:
    """Give the median along the last axis, and keep that axis. For short rows a sort is several times as quick."""
    half = values.shape[-1] // 2
    return np.sort(values, axis=-1)[..., half - 1 : half + 1].mean(axis=-1, keepdims=True)


def _is_inside(matrices: Floats, shape: tuple[int, int]) -> Floats:
    """Tell which pixels of the (views, STEP_SIDE, STEP_SIDE) steps' views lie in a picture."""
    pixels = np.arange(STEP_SIDE, dtype=np.float32)
    terms = matrices.astype(np.float32)[..., None, None]
    x, y = np.moveaxis(terms[:, :, 0] * pixels + terms[:, :, 1] * pixels[:, None] + terms[:, :, 2], 1, 0)
    return (np.minimum(x, y) > -0.5) & (y < shape[0] - 0.5) & (x < shape[1] - 0.5)
