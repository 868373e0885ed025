"""The inputs of the two networks for parts. They were trained on views that were made with these constants."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.vision.arrays import Booleans, Floats
from napari_gametes.vision.canvas import draw_stroke
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.geometry import angle_of, points_at, unit_vector
from napari_gametes.vision.pyramid import Pyramid

STRIDE = 2  # both networks' maps have half their views' resolution
GLOBAL_LOGIT_GAIN = 4.0  # a logit for a whole view is the mean of one map, times this

# The view for one tracing step: the trace so far ends at a fixed point, heading to the right.
STEP_SIDE = 48  # pixels
STEP_SCALE = 20  # pixels per head length
STEP_ORIGIN = (23.5, 17.5)  # that point, as (y, x)
POINTS_AHEAD = 5
POINT_SPACING = 0.2  # head lengths

# The view of one cell: a strip with the straightened start of its flagellum on the left, and its upright head on the
# right.
CELL_ROWS = 40
STRIP_COLUMNS = 72
STRIP_SCALE = 30  # pixels per head length
STRIP_NECK = 67.5  # the column; the flagellum runs to the left
HEAD_COLUMNS = 48
HEAD_SCALE = 38  # pixels per length of that head
HEAD_CENTRE = 23.5  # the column
_HEADING_CHORD = 0.12  # head lengths to each side, over which a flagellum's direction is measured

_MIN_SPREAD = 0.02  # of a view's standard deviation; compression leaves some backgrounds without any noise
_HUE_FLOOR = 0.5  # of the grey's spread, so that an empty hue channel is not amplified
_DISTANCE_SCALE = 10  # head lengths; the traced length is given to the network as a fraction of this
_EPSILON = 1e-12


def grey_and_hue(channels: Channels) -> list[Pyramid]:
    """List the luminance and, if the image has a second dye, its hue."""
    return [channels.grey, *(each for each in channels.strongest_first if each is not channels.grey)]


def crop_step_views(
    pyramids: Sequence[Pyramid], traces: Sequence[Floats], lengths: Floats, head_length: float
) -> tuple[Floats, Floats]:
    """Crop a view at the current end of each trace.

    Parameters
    ----------
    pyramids : sequence of Pyramid
        From `grey_and_hue`.
    traces : sequence of (points, 2) float arrays
        Each starts at its head's centre. The last two points give the heading.
    lengths : (traces,) float array
        The length of each from its neck, in head lengths.
    head_length : float
        In pixels.

    Returns
    -------
    views : (traces, 4, STEP_SIDE, STEP_SIDE) float32 array
        The grey, the hue, the trace, and its length. The last is -1 outside the image.
    matrices : (traces, 2, 3) float array
        Each maps a view's (x, y, 1) to the image's (x, y).
    """
    ends = np.array([trace[-1] for trace in traces])
    headings = angle_of(ends - np.array([trace[-2] for trace in traces]))
    steps = np.full(len(traces), head_length / STEP_SCALE)
    matrices = Poses(ends, headings, steps, steps).matrices(STEP_ORIGIN, steps, steps)

    views = np.zeros((len(traces), 4, STEP_SIDE, STEP_SIDE), np.float32)
    for channel, pyramid in enumerate(pyramids):
        views[:, channel] = pyramid.warp(matrices, (STEP_SIDE, STEP_SIDE))
    views[:, : len(pyramids)] = boost_faint_detail(views[:, : len(pyramids)])
    drawn = np.zeros((len(traces), STEP_SIDE, STEP_SIDE), np.uint8)
    for layer, trace, matrix in zip(drawn, traces, matrices, strict=True):
        draw_stroke(layer, to_view(trace, matrix), width=2, value=255)
    np.divide(drawn, np.float32(128), out=views[:, 2])
    views[:, 3] = np.minimum(lengths / _DISTANCE_SCALE, 1.5)[:, None, None]
    for row, is_outside in pixels_outside(matrices, STEP_SIDE, pyramids[0].shape):
        views[row, :2] *= ~is_outside
        views[row, 3, is_outside] = -1
    return views, matrices


def to_view(points: Floats, matrix: Floats) -> Floats:
    """Transform (points, 2) points, as (y, x), from the image into the view of a (2, 3) matrix."""
    inverse = cv2.invertAffineTransform(matrix)
    return (points[:, ::-1] @ inverse[:, :2].T + inverse[:, 2])[:, ::-1]


def from_view(points: Floats, matrix: Floats) -> Floats:
    """Transform points from a view back to the image. This is the inverse of `to_view`."""
    return (points[:, ::-1] @ matrix[:, :2].T + matrix[:, 2])[:, ::-1]


def strip_to_image(path: Floats, head_length: float, rows: Floats, columns: Floats) -> Floats:
    """Return the (..., 2) image positions of rows and columns of a flagellum's strip, which broadcast."""
    step = head_length / STRIP_SCALE
    distances = (STRIP_NECK - columns) * step
    chord = _HEADING_CHORD * head_length
    middles, before, after = points_at(path, np.add.outer((0, -chord, chord), distances))
    across = unit_vector(angle_of(before - after) + np.pi / 2)
    return middles + across * ((rows - (CELL_ROWS - 1) / 2) * step)[..., None]


def head_matrices(poses: Poses) -> Floats:
    """Return the (heads, 2, 3) matrices that map the right part of each cell's view to the image."""
    steps = poses.lengths / HEAD_SCALE
    return poses.matrices(((CELL_ROWS - 1) / 2, HEAD_CENTRE), steps, steps)


def strip_grids(paths: Sequence[Floats], head_length: float) -> Floats:
    """Return the (cells, CELL_ROWS, STRIP_COLUMNS, 2) image positions that the left part of each view shows."""
    rows = np.arange(CELL_ROWS, dtype=float)[:, None]
    return np.array([strip_to_image(path, head_length, rows, np.arange(STRIP_COLUMNS, dtype=float)) for path in paths])


def crop_cell_views(pyramids: Sequence[Pyramid], poses: Poses, paths: Sequence[Floats], head_length: float) -> Floats:
    """Return the (cells, 2, CELL_ROWS, STRIP_COLUMNS + HEAD_COLUMNS) float32 view of each cell.

    `pyramids` come from `grey_and_hue`. Each of the (points, 2) `paths` is a flagellum from its neck, with two points
    or more. `head_length` is the typical one, in pixels.
    """
    y, x = np.moveaxis(strip_grids(paths, head_length), -1, 0)
    strips = np.stack([pyramid.sample(y, x, head_length / STRIP_SCALE) for pyramid in pyramids], axis=1)
    heads = np.stack([pyramid.warp(head_matrices(poses), (CELL_ROWS, HEAD_COLUMNS)) for pyramid in pyramids], axis=1)
    heads -= np.median(strips[..., ::3, ::3], axis=(2, 3), keepdims=True)
    middles = heads[:, :1, CELL_ROWS // 4 : -CELL_ROWS // 4, HEAD_COLUMNS // 8 : -HEAD_COLUMNS // 8]
    contrast = np.sqrt(np.square(middles).mean(axis=(2, 3), keepdims=True)) + _EPSILON

    views = np.zeros((len(poses), 2, CELL_ROWS, STRIP_COLUMNS + HEAD_COLUMNS), np.float32)
    views[:, : len(pyramids), :, :STRIP_COLUMNS] = boost_faint_detail(strips)
    views[:, : len(pyramids), :, STRIP_COLUMNS:] = np.clip(2 * heads / contrast, -6, 6)
    return views


def boost_faint_detail(images: Floats) -> Floats:
    """Compress (views, channels, rows, columns) in units of the background's spread, so that faint tails show."""
    samples = images[..., ::3, ::3].reshape(*images.shape[:2], 1, -1)
    background = _fast_median(samples)
    spread = _fast_median(np.abs(samples - background))
    spread = np.maximum(spread, _MIN_SPREAD * samples.std(axis=3, keepdims=True))
    spread = np.maximum(spread, _HUE_FLOOR * spread[:, :1]) + _EPSILON
    scaled = images - background
    scaled /= 3 * spread
    return np.arcsinh(scaled, out=scaled)


def _fast_median(values: Floats) -> Floats:
    """Return the median along the last axis, and keep that axis. For short rows a sort is several times faster."""
    half = values.shape[-1] // 2
    in_order = np.sort(values, axis=-1)
    return (in_order[..., half - 1 : half] + in_order[..., half : half + 1]) / 2


def pixels_outside(matrices: Floats, side: int, shape: tuple[int, int]) -> Iterator[tuple[int, Booleans]]:
    """For each of the (views, 2, 3) matrices whose view leaves an image, yield its row and its (side, side) mask."""
    last = side - 1
    corners = matrices @ np.array([[0, 0, last, last], [0, last, 0, last], [1, 1, 1, 1]])
    is_cut = ((corners < 0) | (corners > np.array(shape)[::-1, None] - 1)).any(axis=(1, 2))
    for row in is_cut.nonzero()[0].tolist():
        pixels = np.arange(side, dtype=np.float32)
        x, y = (
            across * pixels + down * pixels[:, None] + start for across, down, start in matrices[row].astype(np.float32)
        )
        yield row, (np.minimum(x, y) <= -0.5) | (y >= shape[0] - 0.5) | (x >= shape[1] - 0.5)
