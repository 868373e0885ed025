"""Outline each cell's acrosome, vacuoles, midpiece and droplet, from the maps that a network predicts for its view."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Self

import cv2
import numpy as np
from scipy.special import expit

from napari_gametes.learning.network import run_on_crops
from napari_gametes.sperm.parts import views
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.vision.arrays import Booleans, Floats
from napari_gametes.vision.geometry import fill_polygons, trace_outline
from napari_gametes.vision.pyramid import Pyramid

PARTS_JOB = "sperm-parts"

_HEAD_START = views.STRIP_COLUMNS // views.STRIDE  # the column of a map
_UPSAMPLING = 2  # maps are read at this multiple of their view's resolution
_VERTICES = 24
_EPSILON = 1e-6

# Set by hand.
_MIN_ACROSOME = 0.03  # of the head's area; less is a fringe
_MIN_VACUOLE = 0.004  # of the head's area
_MIN_VACUOLE_LOGIT = -0.5
_MIN_COVERAGE = 0.02  # of a map's pixel by the midpiece; less is noise
_MIDPIECE_CORE = slice(3, 9)  # columns of the map from the neck: 0.2 to 0.6 head lengths
_MIN_WIDTH = 0.5  # pixels of the strip
_END_WIDTH = 0.4  # of the median width; a midpiece ends where it is narrower
_MIN_DROPLET_LOGIT = 0.0
_DROPLET_DROP = 1.0  # logits; a faint droplet is outlined this far below its peak


@dataclass(frozen=True)
class HeadParts:
    """The parts within one head. Outlines are (vertices, 2) float arrays, as (y, x) in the image.

    Attributes
    ----------
    acrosome_share : float
        The acrosome's fraction of the head's area, both without the vacuoles.
    vacuole_share : float
        The vacuoles' fraction of the whole head's area.
    """

    acrosome: Floats | None
    vacuoles: list[Floats]
    acrosome_share: float
    vacuole_share: float


@dataclass(frozen=True)
class MidpieceParts:
    """The midpiece and the droplet of one flagellum. Each is None, and its sizes NaN, if it was not found.

    Outlines are as in `HeadParts`, and sizes are in pixels. `droplet_distance` is from the neck to the droplet's
    centre.
    """

    midpiece: Floats | None = None
    midpiece_length: float = np.nan
    midpiece_width: float = np.nan
    droplet: Floats | None = None
    droplet_distance: float = np.nan


@dataclass(frozen=True)
class PartMaps:
    """The network's (cells, 5, rows, columns) `maps` of one image, from which parts are outlined on demand.

    Attributes
    ----------
    matrices : (cells, 2, 3) float array
        They map each head's view into the image.
    paths : sequence of (points, 2) float arrays
        Each cell's flagellum from the neck, with two points or more.
    head_length : float
        The typical one, in pixels.
    shows_acrosomes : float
        The probability that these optics show acrosomes at all.
    """

    maps: Floats
    matrices: Floats
    paths: Sequence[Floats]
    head_length: float
    shows_acrosomes: float

    @classmethod
    def predict(
        cls, network: str, pyramids: Sequence[Pyramid], poses: Poses, paths: Sequence[Floats], head_length: float
    ) -> Self:
        """Run the network on one or more cells. `pyramids` come from `grey_and_hue`."""
        maps = run_on_crops(
            network,
            len(poses),
            lambda rows: views.crop_cell_views(pyramids, poses[rows], [paths[row] for row in rows], head_length),
        )
        logits = views.GLOBAL_LOGIT_GAIN * maps[:, 4, :, _HEAD_START:].mean(axis=(1, 2))
        return cls(maps, views.head_matrices(poses), paths, head_length, float(expit(logits).mean()))

    def head_parts(self, cell: int, outline: Floats) -> HeadParts:
        """Outline the parts within one head's (vertices, 2) outline."""
        return _outline_head_parts(self.maps[cell, ..., _HEAD_START:], outline, self.matrices[cell])

    def midpiece_parts(self, cell: int) -> MidpieceParts:
        """Outline one cell's midpiece and droplet."""
        return _outline_midpiece_and_droplet(self.maps[cell, ..., :_HEAD_START], self.paths[cell], self.head_length)


def _outline_head_parts(maps: Floats, outline: Floats, matrix: Floats) -> HeadParts:
    """Read the (5, rows, columns) maps of one head's view, whose (2, 3) matrix maps it into the image."""
    acrosome_logits, vacuole_logits = map(_upsample, maps[:2])
    on_head = np.zeros(acrosome_logits.shape, np.uint8)
    fill_polygons(on_head, ((views.to_view(outline, matrix) + 0.5) * _UPSAMPLING - 0.5)[None], np.ones(1))
    is_head = on_head > 0
    head_area = max(int(is_head.sum()), 1)
    acrosomes = _find_components(is_head & (acrosome_logits > 0), _MIN_ACROSOME * head_area)[:1]
    vacuoles = _find_components(is_head & (vacuole_logits > _MIN_VACUOLE_LOGIT), _MIN_VACUOLE * head_area)
    is_solid = is_head & ~np.any(vacuoles, axis=0) if vacuoles else is_head
    solid_area = max(int(is_solid.sum()), 1)

    def to_outline(piece: Booleans) -> Floats:
        return views.from_view(_outline_in_view(piece), matrix).astype(np.float32)

    return HeadParts(
        acrosome=to_outline(acrosomes[0]) if acrosomes else None,
        vacuoles=list(map(to_outline, vacuoles)),
        acrosome_share=int(is_solid[acrosomes[0]].sum()) / solid_area if acrosomes else 0.0,
        vacuole_share=1 - solid_area / head_area,
    )


def _outline_midpiece_and_droplet(maps: Floats, path: Floats, head_length: float) -> MidpieceParts:
    """Read the (5, rows, columns) maps of one flagellum's strip."""
    step = head_length / views.STRIP_SCALE
    found = _outline_midpiece(expit(maps[2]), path, head_length)
    if (peak := maps[3].max()) > _MIN_DROPLET_LOGIT:
        for piece in _find_components(_upsample(maps[3]) > min(0, peak - _DROPLET_DROP), min_area=1)[:1]:
            rows, columns = _outline_in_view(piece).T
            outline = views.strip_to_image(path, head_length, rows, columns).astype(np.float32)
            found = replace(found, droplet=outline, droplet_distance=float(views.STRIP_NECK - columns.mean()) * step)
    return found


def _outline_midpiece(coverage: Floats, path: Floats, head_length: float) -> MidpieceParts:
    """Outline the midpiece from the (rows, columns) fraction of each pixel of a strip's map that it covers.

    It is about as wide as a pixel of the map, so no threshold would outline it. Each column's sum is its width there.
    """
    step = head_length / views.STRIP_SCALE
    rows, columns = (views.STRIDE * np.arange(count) + (views.STRIDE - 1) / 2 for count in coverage.shape)
    is_behind_neck = columns < views.STRIP_NECK
    columns = columns[is_behind_neck][::-1]
    coverage = coverage[:, is_behind_neck][:, ::-1]
    coverage = np.where(coverage > _MIN_COVERAGE, coverage, 0)
    widths = views.STRIDE * coverage.sum(axis=0)
    core_width = median(widths[_MIDPIECE_CORE].tolist())
    if core_width < _MIN_WIDTH:
        return MidpieceParts()

    has_ended = widths < _END_WIDTH * core_width
    has_ended[: _MIDPIECE_CORE.stop] = False
    count = int(has_ended.argmax()) if has_ended.any() else len(widths)
    midpiece_columns = np.append(views.STRIP_NECK, columns[:count] - views.STRIDE / 2)
    centres = (rows @ coverage + _EPSILON * rows.mean()) / (coverage.sum(axis=0) + _EPSILON)
    middles, halves = (np.append(each[0], each[:count]) for each in (centres, np.maximum(widths, core_width) / 2))
    sides = views.strip_to_image(path, head_length, np.array([middles - halves, middles + halves]), midpiece_columns)
    outline = np.vstack([sides[0], sides[1][::-1]]).astype(np.float32)
    return MidpieceParts(outline, float(views.STRIP_NECK - midpiece_columns[-1]) * step, core_width * step)


def _upsample(logits: Floats) -> Floats:
    return np.asarray(
        cv2.resize(logits, None, fx=views.STRIDE * _UPSAMPLING, fy=views.STRIDE * _UPSAMPLING), np.float32
    )


def _find_components(mask: Booleans, min_area: float) -> list[Booleans]:
    """Return a mask's connected components of at least `min_area` pixels, the largest first."""
    if not mask.any():
        return []
    _, numbered, statistics, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    areas = statistics[1:, cv2.CC_STAT_AREA]
    return [numbered == index + 1 for index in np.argsort(-areas) if areas[index] >= min_area]


def _outline_in_view(piece: Booleans) -> Floats:
    return (trace_outline(piece, _VERTICES) + 0.5) / _UPSAMPLING - 0.5
