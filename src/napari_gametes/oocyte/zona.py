"""The zona's edges as paths that a person can edit, and those edits as corrections.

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
from napari_gametes.oocyte.paper import stretches
from napari_gametes.study.edits import changed_shapes, with_round_ellipses
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import angle_of, length_of, unit, wrap

EDGES = (ZONA_INNER, ZONA_OUTER)

_TURN = 2 * np.pi
_THINNING = 6  # every so many of the machine's points are shown, which is one every 7.5°
_LEAST_SHOWN = 13  # points of a stretch
_WIDEST_STEP = np.radians(12)  # between two points of a drawn edge; across a wider one, it is unknown
_LEAST_SPAN = np.radians(2)  # a shorter path is a stray click

# In cell radii; set by hand.
_OTHER_EDGE = 0.05  # a path that lies this far from an edge is not a new version of it
_USUAL_MIDDLE = 0.22  # outside the membrane, between most cells' inner and outer edges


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
    is_unseen = np.isnan(edge.points[:, 0])
    if not is_unseen.any():
        return [edge.points[::_THINNING]]
    runs = [run for run in stretches(is_unseen.astype(float), 0.5) if len(run) >= _LEAST_SHOWN]
    return [edge.points[[*run[:-1:_THINNING], run[-1]]] for run in runs]


def _split_at_gaps(points: Floats, centre: Floats) -> list[Floats]:
    """Sort (points, 2) places clockwise, and part them wherever they lie far apart."""
    angles = angle_of(points - centre)
    order = angles.argsort()
    starts = np.flatnonzero((angles[order] - np.roll(angles[order], 1)) % _TURN > _WIDEST_STEP)
    runs = np.split(np.roll(order, -starts[0]), starts[1:] - starts[0]) if len(starts) else [order]
    return [points[run] for run in runs if len(run) > 1]


def distances_of(paths: Sequence[Floats], centre: Floats, angles: Floats) -> Floats:
    """Give an edge's distance from a centre in some directions.

    Parameters
    ----------
    paths : sequence of (points, 2) float arrays
        Places on the edge, as (y, x), in any order.
    centre : (2,) float array
        Its cell's.
    angles : (directions,) float array
        In radians.

    Returns
    -------
    (directions,) float array
        In pixels. NaN where the edge is unknown.
    """
    if not len(paths):
        return np.full(len(angles), np.nan)
    offsets = np.concatenate(paths) - centre
    known = np.sort(angle_of(offsets) % _TURN)
    steps = np.diff(known, prepend=known[-1] - _TURN, append=known[0] + _TURN)
    is_known = steps[np.searchsorted(known, angles % _TURN)] <= _WIDEST_STEP
    return np.where(is_known, np.interp(angles, angle_of(offsets), length_of(offsets), period=_TURN), np.nan)


def read_zona(stack: ResultStack[Oocytes], edit: ShapeEdit) -> list[Correction]:
    """Read the paths that were edited, deleted or drawn. Each edge that they touch is recorded whole."""
    gone, new = changed_shapes(stack, _as_paths(edit))
    if not gone and not new:
        return []
    shown = edge_paths(stack)
    zonas: dict[tuple[int, int], _Zona] = {}

    def zona_of(plane: int, row: int) -> _Zona:
        own = [path for path in shown if (path.plane, path.row) == (plane, row)]
        return zonas.setdefault((plane, row), _Zona(stack.frames[plane], row, own))

    taken = [path for path in shown if any(_is_shape(path, *shape) for shape in gone)]
    for path in taken:
        zona_of(path.plane, path.row).take_away(path)
    strays = []
    for plane, points in new:
        earlier = _earlier_version(points, [path for path in taken if path.plane == plane])
        if earlier:
            zona_of(earlier.plane, earlier.row).lay(points, earlier.name)
        elif owner := _owner(stack, plane, points):
            zona = zona_of(*owner)
            points = points - stack.frames[owner[0]].cells.drift_to(owner[1], stack.frames[plane].place.frame)
            zona.lay(points, zona.name_for(points))
        else:  # it is kept, and the review says that it matches no cell
            strays.append(_drawing(stack.frames[plane], points[0], ZONA_OUTER, points))
    return [correction for zona in zonas.values() for correction in zona.corrections()] + strays


def _as_paths(edit: ShapeEdit) -> ShapeEdit:
    """Make a copy in which every closed shape is a path that ends where it began."""
    shapes = zip(with_round_ellipses(edit).now, edit.kinds, strict=True)
    return replace(
        edit, now=[each if kind in ("path", "line") else np.vstack([each, each[:1]]) for each, kind in shapes]
    )


def _is_shape(path: EdgePath, plane: int, points: Floats) -> bool:
    return path.plane == plane and np.array_equal(path.points, points)


def _earlier_version(points: Floats, taken: Sequence[EdgePath]) -> EdgePath | None:
    """Find the path that was edited into this one: it shares a vertex with it, or was dragged whole."""
    for path in taken:
        shares_a_vertex = np.isclose(points[:, None], path.points).all(axis=2).any()
        if shares_a_vertex or (len(taken) == 1 and len(points) == len(path.points)):
            return path
    return None


def _owner(stack: ResultStack[Oocytes], plane: int, points: Floats) -> tuple[int, int] | None:
    """Find the plane and the row of the cell that most of a path lies around."""
    owners = [owner for point in points if (owner := stack.find_with_part_at(plane, point))]
    return max(owners, key=owners.count, default=None)


def _drawing(frame: ScoredFrame[Oocytes], at: Floats, name: str, points: Floats) -> Correction:
    vertices = tuple(map(tuple, points.astype(float).round(POINT_DECIMALS).tolist()))
    return frame.place.correction("outline", at, part=name, outline=vertices)


class _Zona:
    """One cell's two edges while an edit is read, each as the (points, 2) places that are known of it."""

    def __init__(self, frame: ScoredFrame[Oocytes], row: int, shown: Sequence[EdgePath]) -> None:
        self._frame = frame
        self._row = row
        self._centre = frame.cells.centres[row]
        self._paths = {name: [path.points for path in shown if path.name == name] for name in EDGES}
        self._changed: set[str] = set()

    def take_away(self, path: EdgePath) -> None:
        """Forget a stretch."""
        self._paths[path.name] = [points for points in self._paths[path.name] if points is not path.points]
        self._changed.add(path.name)

    def lay(self, points: Floats, name: str) -> None:
        """Make a path part of an edge, in place of what that had in the same directions."""
        if np.abs(wrap(np.diff(angle_of(points - self._centre)))).sum() < _LEAST_SPAN:
            return
        path = self._with_arcs(points)
        others = [old[np.isnan(self._distances([path], old))] for old in self._paths[name]]
        self._paths[name] = [*(old for old in others if len(old)), path]
        self._changed.add(name)

    def name_for(self, points: Floats) -> str:
        """Tell which edge a new path is: the one that it lies on, or else the one that is missing there."""
        path = self._with_arcs(points)
        inner, outer = (self._offset(path, self._paths[name]) for name in EDGES)
        if np.isfinite(inner) and np.isfinite(outer):
            return ZONA_INNER if abs(inner) <= abs(outer) else ZONA_OUTER
        if np.isnan(inner) and np.isnan(outer):
            return self._name_by_height(path)
        there, missing = EDGES if np.isfinite(inner) else EDGES[::-1]
        toward_missing = inner if there == ZONA_INNER else -outer
        if toward_missing > _OTHER_EDGE:
            return missing
        was_guessed = any(part.is_drawn for part in self._frame.cells.parts_named(self._row, there))
        if toward_missing < -_OTHER_EDGE and was_guessed and not self._paths[missing]:
            self._paths = {missing: self._paths[there], there: []}  # a lone path was taken for the wrong edge
            self._changed.add(missing)
        return there

    def corrections(self) -> list[Correction]:
        """Record each edge that has changed."""
        at = self._frame.cells.inner_point(self._row)
        return [
            _drawing(self._frame, at, name, np.concatenate(paths))
            if (paths := self._paths[name])
            else self._frame.place.correction("erase", at, part=name)
            for name in sorted(self._changed)
        ]

    def _name_by_height(self, path: Floats) -> str:
        """Name a path beside which no edge is known, by how far out the edges lie elsewhere."""
        membrane = [self._frame.cells.outlines[self._row]]
        heights = [self._offset(np.concatenate(paths), membrane) for paths in self._paths.values() if paths]
        middle = np.mean(heights) if len(heights) == len(EDGES) else _USUAL_MIDDLE
        return ZONA_INNER if self._offset(path, membrane) < middle else ZONA_OUTER

    def _distances(self, edge: Sequence[Floats], points: Floats) -> Floats:
        return distances_of(edge, self._centre, angle_of(points - self._centre))

    def _offset(self, path: Floats, edge: Sequence[Floats]) -> float:
        """Give how far a path usually lies outside an edge, in cell radii. NaN unless most of it runs beside that."""
        gaps = length_of(path - self._centre) - self._distances(edge, path)
        beside = gaps[np.isfinite(gaps)]
        return float(np.median(beside) / self._frame.cells.radii[self._row]) if 2 * len(beside) > len(gaps) else np.nan

    def _with_arcs(self, points: Floats) -> Floats:
        """Add places between a path's vertices wherever these lie far apart, on an arc around the cell."""
        angles = np.unwrap(angle_of(points - self._centre))
        counts = np.ceil(np.abs(np.diff(angles)) / (0.9 * _WIDEST_STEP)).astype(int)  # with room for rounding
        steps = [vertex + np.arange(count) / count for vertex, count in enumerate(np.maximum(counts, 1))]
        along = np.concatenate([*steps, [len(points) - 1]])
        vertices = np.arange(len(points))
        distances = np.interp(along, vertices, length_of(points - self._centre))
        return self._centre + distances[:, None] * unit(np.interp(along, vertices, angles))
