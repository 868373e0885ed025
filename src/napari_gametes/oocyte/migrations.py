"""Support for oocytes stored by release 0.1.0, which kept no textures and knew a file only by name, size and time."""

from typing import TYPE_CHECKING

import numpy as np

from napari_gametes.core.cells import NOT_DRAWN, SCORED
from napari_gametes.oocyte import paper
from napari_gametes.oocyte.oocytes import SILHOUETTE, ZONA_INNER, ZONA_OUTER, Oocytes
from napari_gametes.oocyte.segment.locate import trace_membrane
from napari_gametes.oocyte.segment.membrane import Membrane, sample_texture
from napari_gametes.oocyte.segment.ring import COLUMNS, Ring
from napari_gametes.oocyte.segment.ring_maps import RingMaps
from napari_gametes.vision.arrays import Booleans, Floats
from napari_gametes.vision.geometry import length_of, normals, ray_angles, unit_vector
from napari_gametes.vision.pyramid import Pyramid

if TYPE_CHECKING:
    from napari_gametes.oocyte.stills.duplicates import Appearance

# The networks of release 0.1.0. Only these reproduce its outlines.
_FIRST_RING = "oocyte-ring-1"
_FIRST_MEMBRANE = "oocyte-membrane-1"

# Set by hand, on real and simulated cells. Lengths are in radii unless their names end in `_PX`.
_TEXTURE_TOLERANCE = 0.1  # grey levels, on average; rounding changes a few of them by one
_ZONA_TOLERANCE = 2e-4  # on average; rounding moves it by up to 4e-5, and new noise of one grey level by 3e-4 or more
_SILHOUETTE_TOLERANCE = 0.015  # the median; one ring pixel that is binarised differently shifts all the points
_MEMBRANE_TOLERANCE = 0.025  # the median distance between an outline and a second tracing that starts from it
_EDGE_OFFSET = 0.02  # on each side of an outline, between which the grey levels are compared
_MIN_EDGE_OFFSET_PX = 0.7
_SHIFT = 0.08  # an outline that is shifted this far is no longer on its edge
_MIN_SHIFT_PX = 2.0
_SHIFT_DIRECTIONS = 8  # directions in which it is shifted
_MARGIN_PX = 2  # an outline this near the image's border follows the border, not the cell
_MAX_CONTOUR_GAPS = {"anywhere": 0.005, "recent": 0.008, "in one stack": 0.012}  # by the scope of the comparison


def match_without_texture(new: "Appearance", old: "Appearance", gaps: Floats, scope: str) -> Booleans:
    """Return which (new, old) pairs of cells without a texture are duplicates, by the `gaps` between their contours."""
    return (gaps < _MAX_CONTOUR_GAPS[scope]) & _lacks_texture(new)[:, None] & _lacks_texture(old)


def _lacks_texture(view: "Appearance") -> Booleans:
    """Mark the cells that were stored with a zona but no texture.

    A membrane without a zona is not enough evidence of a duplicate, because one mask can be used for many images.
    """
    has_texture = view.full_textures.any(axis=(1, 2))
    has_zona = np.isfinite(view.contours[:, 1:]).any(axis=(1, 2))
    return np.asarray(has_zona & ~has_texture)


def stored_cells_match_image(cells: Oocytes, grey: Floats) -> bool:
    """Return whether one frame's stored cells, of any status, were found in exactly this (height, width) image.

    Each cell's stored data is computed from the image again and compared. Release 0.1.0 stored no texture, but the zona
    depends on the pixels so closely that even the next frame of a video fails. Of a cell that it did not score, only
    the outline was stored. An image with only such cells therefore passes if it has membranes at those outlines.
    Without any cells there is no evidence against the image, so the result is True.
    """
    pyramid = Pyramid(grey)
    rings = [Ring(pyramid, Membrane.from_outline(outline)) for outline in cells.outlines]
    matches = [_matches_image(cells, row, ring) for row, ring in enumerate(rings)]
    if False in matches:
        return False
    if True in matches:
        return True
    # An outline that the user drew may be rough, so it is checked only if there is no detected one.
    rows = np.flatnonzero(cells.drawn_by == NOT_DRAWN).tolist() or range(len(cells))
    return all(_lies_on_a_membrane(rings[row]) for row in rows)


def _matches_image(cells: Oocytes, row: int, ring: Ring) -> bool | None:
    """Compare one cell's stored data with the image. Return None if only its outline is left to compare."""
    if cells.textures[row].any():
        texture = sample_texture(ring.pyramid, ring.membrane).astype(float)
        return bool(np.abs(texture - cells.textures[row]).mean() < _TEXTURE_TOLERANCE)
    if cells.status[row] != SCORED:
        return None
    edges = np.array([part.points for name in (ZONA_INNER, ZONA_OUTER) for part in cells.parts_named(row, name)])
    if np.isfinite(edges).any():
        return _has_zona(ring, edges)
    # Any image without a dark body gives the same silhouette, so this can only rule an image out.
    for silhouette in cells.parts_named(row, SILHOUETTE):
        gaps = length_of(paper.trace_silhouette(ring).points - silhouette.points)
        if np.median(gaps) > _SILHOUETTE_TOLERANCE * ring.membrane.radius:
            return False
    return None


def _has_zona(ring: Ring, edges: Floats) -> bool:
    """Return whether the ring network reproduces these (2, COLUMNS, 2) edges, which are NaN where it found none."""
    found = ring.points(np.arange(COLUMNS), RingMaps.from_strip(ring.strip, _FIRST_RING).zona_heights())
    gaps = length_of(found - edges)
    gaps = gaps[np.isfinite(gaps)]
    return bool(len(gaps) > 0 and gaps.mean() < _ZONA_TOLERANCE * ring.membrane.radius)


def _lies_on_a_membrane(ring: Ring) -> bool:
    """Return whether the network reproduces an outline or, since it may come from a mask, it lies on an edge."""
    membrane = ring.membrane
    traced = trace_membrane(ring.pyramid, membrane.centre, membrane.radius, _FIRST_MEMBRANE)
    if np.median(length_of(traced.outline - membrane.outline)) < _MEMBRANE_TOLERANCE * membrane.radius:
        return True
    distance = max(_SHIFT * membrane.radius, _MIN_SHIFT_PX)
    when_shifted = [_edge_contrast(ring, shift) for shift in distance * unit_vector(ray_angles(_SHIFT_DIRECTIONS))]
    return _edge_contrast(ring, np.zeros(2)) > max(when_shifted)


def _edge_contrast(ring: Ring, shift: Floats) -> float:
    """Sum the grey-level differences across a cell's outline, after shifting the outline by (y, x)."""
    outline = ring.membrane.outline
    last_pixel = np.array(ring.pyramid.shape) - 1
    is_inside = ((outline > _MARGIN_PX) & (outline < last_pixel - _MARGIN_PX)).all(axis=1)
    offset = max(_EDGE_OFFSET * ring.membrane.radius, _MIN_EDGE_OFFSET_PX)
    outward = offset * normals(outline)
    sides = np.array([outline - outward, outline + outward])[:, is_inside] + shift
    inner, outer = ring.pyramid.sample(sides[..., 0], sides[..., 1], offset)
    return float(np.abs(outer - inner).sum())
