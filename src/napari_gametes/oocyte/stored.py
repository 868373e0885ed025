"""Tell whether stored oocytes belong to a picture, for results that know their file only by name, size and time."""

import numpy as np

from napari_gametes.core.cells import MACHINE, SCORED
from napari_gametes.oocyte import paper
from napari_gametes.oocyte.oocytes import SILHOUETTE, ZONA_INNER, ZONA_OUTER, Oocytes
from napari_gametes.oocyte.segment.membrane import Membrane
from napari_gametes.oocyte.segment.ring import COLUMNS, Ring
from napari_gametes.oocyte.segment.ring_maps import RingMaps
from napari_gametes.oocyte.segment.trace import trace_membrane
from napari_gametes.oocyte.texture import texture_of
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import length_of, normals, ray_angles, unit
from napari_gametes.vision.pyramid import Pyramid

# The networks of release 0.1.0, which alone find its outlines again.
_FIRST_RING = "oocyte-ring-1"
_FIRST_MEMBRANE = "oocyte-membrane-1"

# Set by hand, on real and simulated cells. Lengths are in radii unless their names end in `_PX`.
_SAME_TEXTURE = 0.1  # grey levels, on average; rounding changes a few of them by one
_SAME_ZONA = 2e-4  # on average; rounding moves it by up to 4e-5, and new noise of one grey level by 3e-4 or more
_SAME_SILHOUETTE = 0.015  # at most points; one pixel of the ring that is binarised otherwise moves them all along
_SAME_MEMBRANE = 0.025  # at most points, between an outline and a second tracing that starts from it
_EDGE_REACH = 0.02  # on each side of an outline, between which the grey levels are compared
_LEAST_EDGE_REACH_PX = 0.7
_MISPLACED = 0.08  # an outline that is moved this far has left its edge
_LEAST_MISPLACED_PX = 2.0
_MISPLACEMENTS = 8  # directions in which it is moved
_MARGIN_PX = 2  # an outline this near the picture's border follows that, and not the cell


def shows_stored_cells(cells: Oocytes, grey: Floats) -> bool:
    """Tell whether stored cells were found in this very picture.

    What was stored of each cell is read from the picture again. Release 0.1.0 stored no texture, but the zona follows
    the pixels so closely that the next frame of a video fails. Of a cell that it did not judge there is only the
    outline. A picture with no other cell therefore passes if it has membranes just there.

    Parameters
    ----------
    cells : Oocytes
        Of one frame, with any status.
    grey : (height, width) float32 array
        The picture.

    Returns
    -------
    bool
        True without cells, since nothing then speaks against the picture.
    """
    pyramid = Pyramid(grey)
    rings = [Ring(pyramid, Membrane.through(outline)) for outline in cells.outlines]
    verdicts = [_is_found_again(cells, row, ring) for row, ring in enumerate(rings)]
    if False in verdicts:
        return False
    if True in verdicts:
        return True
    # A person's outline may be rough, so it is asked only if there is no other.
    rows = np.flatnonzero(cells.drawn_by == MACHINE).tolist() or range(len(cells))
    return all(_lies_on_a_membrane(rings[row]) for row in rows)


def _is_found_again(cells: Oocytes, row: int, ring: Ring) -> bool | None:
    """Compare what was stored of one cell with the picture. None if only its outline is left to go by."""
    if cells.textures[row].any():
        texture = texture_of(ring.pyramid, ring.membrane).astype(float)
        return bool(np.abs(texture - cells.textures[row]).mean() < _SAME_TEXTURE)
    if cells.status[row] != SCORED:
        return None
    edges = np.array([part.points for name in (ZONA_INNER, ZONA_OUTER) for part in cells.parts_named(row, name)])
    if np.isfinite(edges).any():
        return _has_zona(ring, edges)
    # Any picture without a dark body gives the same silhouette, so this can only speak against one.
    for silhouette in cells.parts_named(row, SILHOUETTE):
        gaps = length_of(paper.silhouette_of(ring).points - silhouette.points)
        if np.median(gaps) > _SAME_SILHOUETTE * ring.membrane.radius:
            return False
    return None


def _has_zona(ring: Ring, edges: Floats) -> bool:
    """Tell whether the ring network finds these (2, COLUMNS, 2) edges again. They are NaN where it saw none."""
    found = ring.points(np.arange(COLUMNS), RingMaps.from_strip(ring.strip, _FIRST_RING).zona_heights())
    gaps = length_of(found - edges)
    gaps = gaps[np.isfinite(gaps)]
    return bool(len(gaps) > 0 and gaps.mean() < _SAME_ZONA * ring.membrane.radius)


def _lies_on_a_membrane(ring: Ring) -> bool:
    """Tell whether the network traces an outline again or, as one from a mask may not be its own, it is on an edge."""
    membrane = ring.membrane
    traced = trace_membrane(ring.pyramid, membrane.centre, membrane.radius, _FIRST_MEMBRANE)
    if np.median(length_of(traced.outline - membrane.outline)) < _SAME_MEMBRANE * membrane.radius:
        return True
    distance = max(_MISPLACED * membrane.radius, _LEAST_MISPLACED_PX)
    misplaced = [_step_across(ring, shift) for shift in distance * unit(ray_angles(_MISPLACEMENTS))]
    return _step_across(ring, np.zeros(2)) > max(misplaced)


def _step_across(ring: Ring, shift: Floats) -> float:
    """Sum the change in grey level across a cell's outline, after moving that by a (y, x)."""
    outline = ring.membrane.outline
    last_pixel = np.array(ring.pyramid.shape) - 1
    is_inside = ((outline > _MARGIN_PX) & (outline < last_pixel - _MARGIN_PX)).all(axis=1)
    reach = max(_EDGE_REACH * ring.membrane.radius, _LEAST_EDGE_REACH_PX)
    outward = reach * normals(outline)
    sides = np.array([outline - outward, outline + outward])[:, is_inside] + shift
    inner, outer = ring.pyramid.sample(sides[..., 0], sides[..., 1], reach)
    return float(np.abs(outer - inner).sum())
