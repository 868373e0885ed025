"""Show the zona's edges as editable paths, and turn the user's edits of them into corrections.

An edge is a distance from the cell's centre in each direction. It may be unknown along some stretches.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_gametes.core.cells import POINT_DECIMALS
from napari_gametes.core.corrections import Correction
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.layers import ShapeEdit
from napari_gametes.core.parts import Part
from napari_gametes.core.stack import ResultStack
from napari_gametes.oocyte.oocytes import ZONA_INNER, ZONA_OUTER, Oocytes
from napari_gametes.oocyte.paper import runs_below
from napari_gametes.study.corrections.edits import changed_shapes, ellipses_as_polygons
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import angle_of, length_of, unit_vector, wrap_angle

EDGES = (ZONA_INNER, ZONA_OUTER)

_FULL_CIRCLE = 2 * np.pi
_DISPLAY_STEP = 6  # every sixth detected point is shown, which is one every 7.5°
_MIN_SHOWN_POINTS = 13  # a stretch with fewer points is not shown
_MAX_ANGLE_STEP = np.radians(12)  # between two points of a drawn edge; across a wider gap, the edge is unknown
_MIN_SPAN = np.radians(2)  # a shorter path is a stray click

# In cell radii; set by hand.
_OTHER_EDGE_DISTANCE = 0.05  # a path that lies this far from an edge is not a new version of that edge
_TYPICAL_ZONA_MIDDLE = 0.22  # the distance outside the membrane that lies between most cells' inner and outer edges


@dataclass(frozen=True, eq=False)
class EdgePath:
    """One stretch of an edge as it is shown: its cell's `plane` and `row`, its `name`, and its (vertices, 2) points."""

    plane: int
    row: int
    name: str
    points: Floats


def edge_paths(stack: ResultStack[Oocytes]) -> list[EdgePath]:
    """List the stretches along which the zona's edges are known."""
    return [
        EdgePath(plane, row, part.name, points)
        for plane, frame in enumerate(stack.frames)
        for row, parts in enumerate(frame.cells.parts)
        for part in parts
        if part.name in EDGES
        for points in _known_stretches(part, frame.cells.centres[row])
    ]


def _known_stretches(edge: Part, centre: Floats) -> list[Floats]:
    if edge.is_drawn:
        return _split_at_gaps(edge.points, centre)
    is_unknown = np.isnan(edge.points[:, 0])
    if not is_unknown.any():
        return [edge.points[::_DISPLAY_STEP]]
    runs = [run for run in runs_below(is_unknown.astype(float), 0.5) if len(run) >= _MIN_SHOWN_POINTS]
    return [edge.points[[*run[:-1:_DISPLAY_STEP], run[-1]]] for run in runs]


def _split_at_gaps(points: Floats, centre: Floats) -> list[Floats]:
    """Sort (points, 2) coordinates clockwise, and split them at every wide gap."""
    angles = angle_of(points - centre)
    order = angles.argsort()
    starts = np.flatnonzero((angles[order] - np.roll(angles[order], 1)) % _FULL_CIRCLE > _MAX_ANGLE_STEP)
    runs = np.split(np.roll(order, -starts[0]), starts[1:] - starts[0]) if len(starts) else [order]
    return [points[run] for run in runs if len(run) > 1]


def edge_distances(paths: Sequence[Floats], centre: Floats, angles: Floats) -> Floats:
    """Return an edge's distance in pixels from its cell's centre at each of (directions,) angles in radians.

    The `paths` are (points, 2) arrays of (y, x) on the edge, in any order. The result is NaN where the edge is unknown.
    """
    if not len(paths):
        return np.full(len(angles), np.nan)
    offsets = np.concatenate(paths) - centre
    known = np.sort(angle_of(offsets) % _FULL_CIRCLE)
    steps = np.diff(known, prepend=known[-1] - _FULL_CIRCLE, append=known[0] + _FULL_CIRCLE)
    is_known = steps[np.searchsorted(known, angles % _FULL_CIRCLE)] <= _MAX_ANGLE_STEP
    return np.where(is_known, np.interp(angles, angle_of(offsets), length_of(offsets), period=_FULL_CIRCLE), np.nan)


def zona_edits_to_corrections(stack: ResultStack[Oocytes], edit: ShapeEdit) -> list[Correction]:
    """Turn edited, deleted and drawn paths into corrections. Each edge that they change is recorded whole."""
    deleted, added = changed_shapes(stack, _as_paths(edit))
    if not deleted and not added:
        return []
    shown = edge_paths(stack)
    editors: dict[tuple[int, int], _ZonaEditor] = {}

    def editor_for(plane: int, row: int) -> _ZonaEditor:
        cell_paths = [path for path in shown if (path.plane, path.row) == (plane, row)]
        return editors.setdefault((plane, row), _ZonaEditor(stack.frames[plane], row, cell_paths))

    deleted_paths = [path for path in shown if any(_is_shape(path, *shape) for shape in deleted)]
    for path in deleted_paths:
        editor_for(path.plane, path.row).remove_path(path)
    unmatched = []
    for plane, points in added:
        earlier = _find_earlier_version(points, [path for path in deleted_paths if path.plane == plane])
        if earlier:
            editor_for(earlier.plane, earlier.row).add_path(points, earlier.name)
        elif owner := _find_owner(stack, plane, points):
            editor = editor_for(*owner)
            points = points - stack.frames[owner[0]].cells.drift_to(owner[1], stack.frames[plane].place.frame)
            editor.add_path(points, editor.choose_edge(points))
        else:  # the path is kept, and the review reports that it matches no cell
            unmatched.append(_outline_correction(stack.frames[plane], points[0], ZONA_OUTER, points))
    return [correction for editor in editors.values() for correction in editor.corrections()] + unmatched


def _as_paths(edit: ShapeEdit) -> ShapeEdit:
    """Make a copy in which every closed shape is a path that ends where it began."""
    shapes = zip(ellipses_as_polygons(edit).now, edit.kinds, strict=True)
    return replace(
        edit, now=[each if kind in ("path", "line") else np.vstack([each, each[:1]]) for each, kind in shapes]
    )


def _is_shape(path: EdgePath, plane: int, points: Floats) -> bool:
    return path.plane == plane and np.array_equal(path.points, points)


def _find_earlier_version(points: Floats, deleted_paths: Sequence[EdgePath]) -> EdgePath | None:
    """Find the path that was edited into this one: it shares a vertex with it, or was dragged whole."""
    for path in deleted_paths:
        shares_a_vertex = np.isclose(points[:, None], path.points).all(axis=2).any()
        if shares_a_vertex or (len(deleted_paths) == 1 and len(points) == len(path.points)):
            return path
    return None


def _find_owner(stack: ResultStack[Oocytes], plane: int, points: Floats) -> tuple[int, int] | None:
    """Find the plane and the row of the cell that most of a path lies around."""
    owners = [owner for point in points if (owner := stack.find_with_part_at(plane, point))]
    return max(owners, key=owners.count, default=None)


def _outline_correction(frame: ScoredFrame[Oocytes], at: Floats, name: str, points: Floats) -> Correction:
    vertices = tuple(map(tuple, points.astype(float).round(POINT_DECIMALS).tolist()))
    return frame.place.correction("outline", at, part=name, outline=vertices)


class _ZonaEditor:
    """One cell's two edges while an edit is applied, each as a list of (points, 2) paths."""

    def __init__(self, frame: ScoredFrame[Oocytes], row: int, shown: Sequence[EdgePath]) -> None:
        self._frame = frame
        self._row = row
        self._centre = frame.cells.centres[row]
        self._paths = {name: [path.points for path in shown if path.name == name] for name in EDGES}
        self._changed: set[str] = set()

    def remove_path(self, path: EdgePath) -> None:
        """Remove one stretch of an edge."""
        self._paths[path.name] = [points for points in self._paths[path.name] if points is not path.points]
        self._changed.add(path.name)

    def add_path(self, points: Floats, name: str) -> None:
        """Add a path to an edge, replacing the edge's points in the same directions."""
        if np.abs(wrap_angle(np.diff(angle_of(points - self._centre)))).sum() < _MIN_SPAN:
            return
        path = self._with_arcs(points)
        others = [old[np.isnan(self._distances([path], old))] for old in self._paths[name]]
        self._paths[name] = [*(old for old in others if len(old)), path]
        self._changed.add(name)

    def choose_edge(self, points: Floats) -> str:
        """Return which edge a new path belongs to: the one that it lies on, or else the one that is missing there."""
        path = self._with_arcs(points)
        inner, outer = (self._offset(path, self._paths[name]) for name in EDGES)
        if np.isfinite(inner) and np.isfinite(outer):
            return ZONA_INNER if abs(inner) <= abs(outer) else ZONA_OUTER
        if np.isnan(inner) and np.isnan(outer):
            return self._choose_edge_by_height(path)
        present, missing = EDGES if np.isfinite(inner) else EDGES[::-1]
        toward_missing = inner if present == ZONA_INNER else -outer
        if toward_missing > _OTHER_EDGE_DISTANCE:
            return missing
        was_guessed = any(part.is_drawn for part in self._frame.cells.parts_named(self._row, present))
        if toward_missing < -_OTHER_EDGE_DISTANCE and was_guessed and not self._paths[missing]:
            self._paths = {missing: self._paths[present], present: []}  # a single path was assigned to the wrong edge
            self._changed.add(missing)
        return present

    def corrections(self) -> list[Correction]:
        """Record each edge that has changed."""
        at = self._frame.cells.inner_point(self._row)
        return [
            _outline_correction(self._frame, at, name, np.concatenate(paths))
            if (paths := self._paths[name])
            else self._frame.place.correction("erase", at, part=name)
            for name in sorted(self._changed)
        ]

    def _choose_edge_by_height(self, path: Floats) -> str:
        """Choose the edge for a path that has no known edge beside it, by how far out the edges lie elsewhere."""
        membrane = [self._frame.cells.outlines[self._row]]
        heights = [self._offset(np.concatenate(paths), membrane) for paths in self._paths.values() if paths]
        middle = np.mean(heights) if len(heights) == len(EDGES) else _TYPICAL_ZONA_MIDDLE
        return ZONA_INNER if self._offset(path, membrane) < middle else ZONA_OUTER

    def _distances(self, edge: Sequence[Floats], points: Floats) -> Floats:
        return edge_distances(edge, self._centre, angle_of(points - self._centre))

    def _offset(self, path: Floats, edge: Sequence[Floats]) -> float:
        """Return a path's median distance outside an edge, in cell radii. NaN unless it mostly runs beside it."""
        gaps = length_of(path - self._centre) - self._distances(edge, path)
        beside = gaps[np.isfinite(gaps)]
        return float(np.median(beside) / self._frame.cells.radii[self._row]) if 2 * len(beside) > len(gaps) else np.nan

    def _with_arcs(self, points: Floats) -> Floats:
        """Add points between a path's vertices wherever these lie far apart, on an arc around the cell."""
        angles = np.unwrap(angle_of(points - self._centre))
        counts = np.ceil(np.abs(np.diff(angles)) / (0.9 * _MAX_ANGLE_STEP)).astype(int)  # with room for rounding
        steps = [vertex + np.arange(count) / count for vertex, count in enumerate(np.maximum(counts, 1))]
        along = np.concatenate([*steps, [len(points) - 1]])
        vertices = np.arange(len(points))
        distances = np.interp(along, vertices, length_of(points - self._centre))
        return self._centre + distances[:, None] * unit_vector(np.interp(along, vertices, angles))
