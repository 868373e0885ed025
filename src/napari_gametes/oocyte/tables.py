"""The rows of oocytes.csv and polar_bodies.csv, with a person's corrections applied."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_gametes.core.cells import SCORED
from napari_gametes.core.corrections import NO_POLAR_BODY, REJECTED, Correction, labels_for
from napari_gametes.oocyte.oocytes import POLAR_BODY, ZONA_INNER, ZONA_OUTER, Oocytes
from napari_gametes.oocyte.segment.polar_body import BODY_VERTICES
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.geometry import angle_of, area_and_centre, clock_hour, length_of, perimeter, star

Row = dict[str, Any]
_LENGTHS = ("diameter", "zona_thickness", "perivitelline_width")
CELL_COLUMNS = (
    "label",
    "y",
    "x",
    "status",
    "polar_body",
    "polar_body_y",
    "polar_body_x",
    "score",
    "clock",
    "polar_bodies",
    "machine_polar_body",
    "reviewed_polar_body",
    "machine_status",
    "roundness",
    "area_px",
    "area_um2",
    *(f"{name}_{unit}" for name in _LENGTHS for unit in ("px", "um")),
)
BODY_COLUMNS = (
    "label",
    "y",
    "x",
    "top",
    "left",
    "bottom",
    "right",
    "score",
    "clock",
    "reviewed",
    "area_px",
    "area_um2",
    "diameter_px",
    "diameter_um",
)
SAME_BODY = 0.2  # radii between two marks of one polar body
_REACH = 2.0  # radii from a cell's centre within which a marked box is that cell's


@dataclass(frozen=True)
class Body:
    """A polar body, or a candidate that a person rejected. `score` is NaN for one that only a person saw."""

    outline: Array
    score: float
    reviewed: str = ""

    @property
    def centre(self) -> Array:
        return area_and_centre(self.outline.astype(np.float64))[1]

    @property
    def box(self) -> tuple[float, ...]:
        return (*self.outline.min(0).tolist(), *self.outline.max(0).tolist())


def radii_of_cells(cells: Oocytes) -> Array:
    return np.sqrt(cells.areas / np.pi)


def owner_of(cells: Oocytes, y: float, x: float) -> int | None:
    """The row of the cell whose ring holds a point."""
    reach = length_of(cells.centres - (y, x)) / radii_of_cells(cells)
    return int(reach.argmin()) if reach.min(initial=np.inf) < _REACH else None


def bodies_of(cells: Oocytes, min_score: float, corrections: Sequence[Correction] = ()) -> list[list[Body]]:
    """Each cell's polar bodies, best first, after the corrections in the order they were made."""
    found = [
        [Body(part.points, part.score) for part in cells.parts_named(row, POLAR_BODY) if part.score >= min_score]
        for row in range(len(cells))
    ]
    for correction in corrections:
        row = owner_of(cells, correction.y, correction.x)
        if row is None:
            continue
        if correction.kind == "label" and correction.value == NO_POLAR_BODY:
            found[row] = [replace(body, reviewed=REJECTED) for body in found[row]]
        elif correction.kind == "body":
            top, left, bottom, right = correction.box
            middle = np.array([correction.y, correction.x])
            outline = middle + star(np.zeros(2), np.ones(BODY_VERTICES)) * ((bottom - top) / 2, (right - left) / 2)
            marked = Body(outline, np.nan, correction.value)
            near = [
                body for body in found[row] if length_of(body.centre - middle) < SAME_BODY * radii_of_cells(cells)[row]
            ]
            for body in near[:1]:
                # An accepted box keeps the machine's outline; a moved one keeps its score alone.
                marked = Body(
                    body.outline if np.allclose(body.box, correction.box, atol=0.5) else outline,
                    body.score,
                    correction.value,
                )
            found[row] = [marked, *(body for body in found[row] if not any(body is other for other in near))]
    return [sorted(bodies, key=lambda body: (body.reviewed == REJECTED, not body.reviewed)) for bodies in found]


def tabulate(
    cells: Oocytes, min_score: float, pixel_size: float | None, corrections: Sequence[Correction] = ()
) -> tuple[list[Row], list[Row]]:
    """One row a cell, and one row a polar body."""
    scale = pixel_size or np.nan
    areas, edges = cells.areas, perimeter(cells.outlines)
    verdicts, found = labels_for(cells, corrections), bodies_of(cells, min_score, corrections)
    cell_rows, body_rows = [], []
    for row, (label, centre) in enumerate(zip(cells.labels.tolist(), cells.centres, strict=True)):
        judged, machine_score = (
            cells.status[row] == SCORED,
            max((part.score for part in cells.parts_named(row, POLAR_BODY)), default=np.nan),
        )
        reviewed = verdicts[row] == NO_POLAR_BODY or any(body.reviewed for body in found[row])
        status = REJECTED if verdicts[row] == REJECTED else str(cells.status[row])
        answered = status != REJECTED and (judged or reviewed)
        bodies = [
            _body_row(body, label, centre, scale) for body in found[row] if body.reviewed != REJECTED and answered
        ]
        body_rows += bodies
        values = {
            "label": label,
            "y": centre[0],
            "x": centre[1],
            "status": status,
            "machine_status": str(cells.status[row]),
        }
        values |= {
            "polar_body": bool(bodies) if answered else None,
            "polar_bodies": len(bodies) if answered else np.nan,
            "machine_polar_body": machine_score >= min_score if judged else None,
            "reviewed_polar_body": bool(bodies) if reviewed else None,
            "score": bodies[0]["score"] if bodies else machine_score,
        }
        if bodies:
            values |= {"polar_body_y": bodies[0]["y"], "polar_body_x": bodies[0]["x"], "clock": bodies[0]["clock"]}
        if judged:
            lengths = (
                2 * np.sqrt(areas[row] / np.pi),
                _mean_gap(cells, row, ZONA_INNER, ZONA_OUTER),
                _mean_gap(cells, row, "", ZONA_INNER),
            )
            values |= {
                "area_px": areas[row],
                "area_um2": areas[row] * scale**2,
                "roundness": 4 * np.pi * areas[row] / edges[row] ** 2,
            }
            for name, length in zip(_LENGTHS, lengths, strict=True):
                values |= {f"{name}_px": length, f"{name}_um": length * scale}
        cell_rows.append({name: values.get(name, np.nan) for name in CELL_COLUMNS})
    return cell_rows, body_rows


def _mean_gap(cells: Oocytes, row: int, inner: str, outer: str) -> float:
    edges = {part.name: part.points for part in cells.parts[row]} | {"": cells.outlines[row]}
    if outer not in edges:
        return np.nan
    gaps = length_of(edges[outer] - edges[inner])
    return float(np.nanmean(gaps)) if np.isfinite(gaps).mean() >= 0.4 else np.nan


def _body_row(body: Body, label: int, cell_centre: Array, scale: float) -> Row:
    area, centre = area_and_centre(body.outline.astype(np.float64))
    diameter = 2 * np.sqrt(area / np.pi)
    values = (
        label,
        *centre,
        *body.box,
        body.score,
        clock_hour(float(angle_of(centre - cell_centre))),
        bool(body.reviewed),
        float(area),
        area * scale**2,
        diameter,
        diameter * scale,
    )
    return dict(zip(BODY_COLUMNS, values, strict=True))
