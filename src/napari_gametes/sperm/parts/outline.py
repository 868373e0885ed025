"""Outline each cell's acrosome, vacuoles, midpiece and droplet, from a network's maps of its view."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.special import expit

from napari_gametes.learning.network import run_network
from napari_gametes.sperm.parts import views
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.vision.arrays import Booleans, Floats
from napari_gametes.vision.geometry import fill, outline_of
from napari_gametes.vision.pyramid import Pyramid

PARTS_JOB = "sperm-parts"

_FINER = 2  # maps are read at so many times their view's resolution
_VERTICES = 24
_TINY = 1e-6

# Set by hand.
_LEAST_ACROSOME = 0.03  # of the head's area; less is a fringe
_LEAST_VACUOLE = 0.004  # likewise
_LEAST_VACUOLE_LOGIT = -0.5
_STRAY_SHARE = 0.02
_SURELY_MIDPIECE = slice(3, 9)  # columns of the map from the neck: 0.2 to 0.6 head lengths
_LEAST_WIDTH = 0.5  # pixels of the strip
_AT_ITS_END = 0.4  # of a midpiece's usual width
_LEAST_DROPLET_LOGIT = 0.0
_DROPLET_DROP = 1.0  # logits; a faint droplet is outlined this far below its peak


@dataclass(frozen=True)
class Inside:
    """What lies within a head's outline. Outlines are (vertices, 2) float arrays, as (y, x) in the picture.

    Attributes
    ----------
    acrosome : outline or None
    vacuoles : list of outlines
    acrosome_share : float
        Of the acrosome and the nucleus together, without the vacuoles.
    vacuole_share : float
        Of the whole head.
    shows_acrosome : float
        The probability that these optics set an acrosome off at all.
    """

    acrosome: Floats | None
    vacuoles: list[Floats]
    acrosome_share: float
    vacuole_share: float
    shows_acrosome: float


@dataclass(frozen=True)
class Behind:
    """What lies along the start of a flagellum. Lengths are in pixels, and outlines as for `Inside`.

    Attributes
    ----------
    midpiece, droplet : outline or None
    midpiece_length, midpiece_width : float
        NaN without one.
    droplet_way : float
        From the neck to the droplet's middle. NaN without one.
    """

    midpiece: Floats | None = None
    midpiece_length: float = np.nan
    midpiece_width: float = np.nan
    droplet: Floats | None = None
    droplet_way: float = np.nan


def outline_parts(
    network: str,
    pyramids: Sequence[Pyramid],
    outlines: Floats,
    poses: Poses,
    paths: Sequence[Floats],
    head_length: float,
) -> list[tuple[Inside, Behind]]:
    """Outline the parts of one or more cells.

    Parameters
    ----------
    network : str
        The weights' name.
    pyramids : sequence of Pyramid
        From `grey_and_hue`.
    outlines : (cells, vertices, 2) float array
        The heads', as (y, x).
    poses : Poses
    paths : sequence of (points, 2) float arrays
        Each one's flagellum from the neck, of two points or more.
    head_length : float
        The usual one, in pixels.

    Returns
    -------
    list of (Inside, Behind)
    """
    maps = run_network(network, views.cell_views(pyramids, poses, paths, head_length))
    border = views.STRIP_COLUMNS // views.STRIDE
    return [
        (_inside(own[..., border:], outline, matrix), _behind(own[..., :border], path, head_length))
        for own, outline, matrix, path in zip(maps, outlines, views.head_matrices(poses), paths, strict=True)
    ]


def _inside(maps: Floats, outline: Floats, matrix: Floats) -> Inside:
    """Read the (5, rows, columns) maps of one head's view, whose (2, 3) matrix leads to the picture."""
    acrosome_logits, vacuole_logits = map(_finer, maps[:2])
    on_head = np.zeros(acrosome_logits.shape, np.uint8)
    fill(on_head, ((views.into_view(outline, matrix) + 0.5) * _FINER - 0.5)[None], np.ones(1))
    is_head = on_head > 0
    head_area = max(int(is_head.sum()), 1)
    acrosomes = _pieces(is_head & (acrosome_logits > 0), _LEAST_ACROSOME * head_area)[:1]
    vacuoles = _pieces(is_head & (vacuole_logits > _LEAST_VACUOLE_LOGIT), _LEAST_VACUOLE * head_area)
    is_solid = is_head & ~np.any(vacuoles, axis=0) if vacuoles else is_head
    solid_area = max(int(is_solid.sum()), 1)

    def traced(piece: Booleans) -> Floats:
        return views.out_of_view(_outline_in_view(piece), matrix).astype(np.float32)

    return Inside(
        acrosome=traced(acrosomes[0]) if acrosomes else None,
        vacuoles=list(map(traced, vacuoles)),
        acrosome_share=int(is_solid[acrosomes[0]].sum()) / solid_area if acrosomes else 0.0,
        vacuole_share=1 - solid_area / head_area,
        shows_acrosome=float(expit(views.END_GAIN * maps[4].mean())),
    )


def _behind(maps: Floats, path: Floats, head_length: float) -> Behind:
    """Read the (5, rows, columns) maps of one flagellum's strip."""
    step = head_length / views.STRIP_SCALE
    found = _midpiece(expit(maps[2]), path, head_length)
    if (peak := maps[3].max()) > _LEAST_DROPLET_LOGIT:
        for piece in _pieces(_finer(maps[3]) > min(0, peak - _DROPLET_DROP), least_area=1)[:1]:
            rows, columns = _outline_in_view(piece).T
            outline = views.strip_places(path, head_length, rows, columns).astype(np.float32)
            found = replace(found, droplet=outline, droplet_way=float(views.STRIP_NECK - columns.mean()) * step)
    return found


def _midpiece(shares: Floats, path: Floats, head_length: float) -> Behind:
    """Read the (rows, columns) shares of a strip's map that are midpiece.

    It is about as wide as a pixel of the map, so no level would outline it. Each column's sum is its width there.
    """
    step = head_length / views.STRIP_SCALE
    rows, columns = (views.STRIDE * np.arange(count) + (views.STRIDE - 1) / 2 for count in shares.shape)
    is_behind_neck = columns < views.STRIP_NECK
    columns = columns[is_behind_neck][::-1]
    shares = shares[:, is_behind_neck][:, ::-1]
    shares = np.where(shares > _STRAY_SHARE, shares, 0)
    widths = views.STRIDE * shares.sum(axis=0)
    usual_width = float(np.median(widths[_SURELY_MIDPIECE]))
    if usual_width < _LEAST_WIDTH:
        return Behind()

    has_ended = widths < _AT_ITS_END * usual_width
    has_ended[: _SURELY_MIDPIECE.stop] = False
    count = int(has_ended.argmax()) if has_ended.any() else len(widths)
    own_columns = np.append(views.STRIP_NECK, columns[:count] - views.STRIDE / 2)
    centres = (rows @ shares + _TINY * rows.mean()) / (shares.sum(axis=0) + _TINY)
    middles, halves = (np.append(each[0], each[:count]) for each in (centres, np.maximum(widths, usual_width) / 2))
    sides = [views.strip_places(path, head_length, middles + side * halves, own_columns) for side in (-1, 1)]
    outline = np.vstack([sides[0], sides[1][::-1]]).astype(np.float32)
    return Behind(outline, float(views.STRIP_NECK - own_columns[-1]) * step, usual_width * step)


def _finer(logits: Floats) -> Floats:
    return np.asarray(cv2.resize(logits, None, fx=views.STRIDE * _FINER, fy=views.STRIDE * _FINER), np.float32)


def _pieces(mask: Booleans, least_area: float) -> list[Booleans]:
    """Split a mask into its pieces of at least so many pixels, the largest first."""
    if not mask.any():
        return []
    _, numbered, statistics, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    areas = statistics[1:, cv2.CC_STAT_AREA]
    return [numbered == index + 1 for index in np.argsort(-areas) if areas[index] >= least_area]


def _outline_in_view(piece: Booleans) -> Floats:
    return (outline_of(piece, _VERTICES) + 0.5) / _FINER - 0.5
