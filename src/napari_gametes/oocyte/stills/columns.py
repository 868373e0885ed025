"""The oocyte columns of oocytes.csv, polar_bodies.csv, pipettes.csv and samples.csv, and their values."""

from collections.abc import Mapping

import numpy as np

from napari_gametes.core.cells import CUMULUS, REJECTED, SCORED, Cells
from napari_gametes.core.columns import (
    CENTRE,
    CLASS,
    FILE,
    FRAME,
    IS_DRAWN,
    MACHINE_CLASS,
    MACHINE_STATUS,
    PLACE,
    REVIEWED_CLASS,
    SAMPLE,
    STATUS,
    TAGS,
    Column,
    Row,
    Rows,
    Table,
)
from napari_gametes.core.corrections import CONFIRMED
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.tally import CLASSED, Counts, Percentage
from napari_gametes.oocyte.bodies import NO_POLAR_BODY, Body, list_marked_bodies, polar_bodies
from napari_gametes.oocyte.measure import BODY_MEASURES, MEASURES
from napari_gametes.oocyte.oocytes import CUMULUS_EDGE, NOT_WHOLE, UNSCORED_STATUSES, Oocytes
from napari_gametes.oocyte.paper import BODY_VERTICES
from napari_gametes.oocyte.pipettes import needle_of, pipettes_of
from napari_gametes.vision.geometry import area_and_centre

_CLOCK = Column("clock", "number", "The polar body's hour: 12 is up, and 3 is right")
_BODY_FRAME = Column(
    "polar_body_frame", "number", "The frame that shows the polar body. In a focal stack, it may not be the cell's"
)
_FOUND_BY = Column(
    "found_by",
    "text",
    "The search that found the polar body: `curvature` for the cosine rule, or `ring` for the search all round."
    " Empty if only the user marked it",
)
_RESULTS = Table(
    "",
    (
        STATUS,
        Column("polar_body", "flag", "Whether a polar body is visible. Empty for a cell that was not scored"),
        Column("polar_body_y", "number", "The row of the best polar body", "px"),
        Column("polar_body_x", "number", "The column of the best polar body", "px"),
        Column("score", "number", "The best candidate's probability, also when it is rejected"),
        _CLOCK,
        CLASS,
        Column("confidence", "number", "The stage classifier's probability for `machine_class`"),
        Column("polar_bodies", "number", "The number of visible polar bodies"),
        Column("machine_polar_body", "flag", "Whether a polar body was detected, before review"),
        Column("reviewed_polar_body", "flag", "Whether a polar body is visible according to the user"),
        MACHINE_STATUS,
        MACHINE_CLASS,
        REVIEWED_CLASS,
        _BODY_FRAME,
        _FOUND_BY,
    ),
)
_SURROUNDINGS = (
    *(
        Column(f"tip_to_body_{axis}_{suffix}", "number", f"How far {words} the needle's tip the polar body lies", unit)
        for axis, words in (("y", "below"), ("x", "to the right of"))
        for suffix, unit in (("um", "µm"), ("px", "px"))
    ),
    *(
        Column(f"complex_area_{suffix}", "number", "The area of a cumulus complex that lies wholly in the image", unit)
        for suffix, unit in (("um2", "µm²"), ("px", "px²"))
    ),
)
OOCYTES = Table("oocytes", (*PLACE, *CENTRE, _RESULTS, TAGS, MEASURES, IS_DRAWN, *_SURROUNDINGS))

PIPETTES = Table(
    "pipettes",
    (
        SAMPLE,
        FILE,
        FRAME,
        Column("kind", "text", "`holding` or `injection`"),
        Column("tip_y", "number", "The tip's row. A holding pipette's tip is the middle of its mouth", "px"),
        Column("tip_x", "number", "The tip's column", "px"),
        Column("angle_deg", "number", "The direction from the tip up the shaft, clockwise from 3 o'clock", "°"),
        Column("tip_y_um", "number", "The tip's distance from the top", "µm"),
        Column("tip_x_um", "number", "The tip's distance from the left", "µm"),
        Column("score", "number", "Its probability. Empty for one that the user drew"),
    ),
)

_BOX = tuple(Column(side, "number", f"The {side} of its box", "px") for side in ("top", "left", "bottom", "right"))
POLAR_BODIES = Table(
    "polar_bodies",
    (
        *PLACE,
        *CENTRE,
        *_BOX,
        Column("score", "number", "Its probability. Empty for one that only the user marked"),
        _CLOCK,
        Column("reviewed", "flag", "Whether the user confirmed it"),
        BODY_MEASURES,
        _BODY_FRAME,
        _FOUND_BY,
    ),
)

VISIBLE = Percentage("visible", "polar_body", True, "with a polar body", is_headline=True)
SUMMARY_COLUMNS = (
    Column(
        "distinct_cells",
        "whole",
        "The distinct cells that are scored, or counted but not scored: unresolved, cleaved, fragmented, and so on",
        is_headline=True,
    ),
    Column("polar_body_visible", "whole", "The distinct scored cells that show a polar body", is_headline=True),
)

_WITHOUT_CLASS = "without class"  # the key under which the status of a counted cell without a class is tallied


def result_columns(frame: ScoredFrame[Oocytes]) -> Rows:
    """Return one frame's result columns. The user's corrections override the detections.

    The measures of an object that is not one whole cell are blanked.
    """
    rows = _RESULTS.rows_from([_cell_result(frame, row, marks) for row, marks in enumerate(list_marked_bodies(frame))])
    not_whole = [status in NOT_WHOLE for status in rows["status"]]
    if any(not_whole):
        rows |= {each.name: np.where(not_whole, np.nan, frame.measured[each.name]) for each in MEASURES.columns}
    return rows | _surroundings(frame, rows)


def _surroundings(frame: ScoredFrame[Oocytes], rows: Rows) -> Rows:
    cells, pixel_size = frame.cells, frame.place.pixel_size or np.nan
    needle = needle_of(cells)
    tip_y, tip_x = needle.tip if needle else (np.nan, np.nan)
    offsets = {"tip_to_body_y": rows["polar_body_y"] - tip_y, "tip_to_body_x": rows["polar_body_x"] - tip_x}
    areas = np.full(len(cells), np.nan)
    for row in np.flatnonzero(rows["status"] == CUMULUS).tolist():
        for edge in cells.parts_named(row, CUMULUS_EDGE):
            areas[row] = area_and_centre(edge.points)[0]
    return {
        **{f"{name}_px": values for name, values in offsets.items()},
        **{f"{name}_um": values * pixel_size for name, values in offsets.items()},
        "complex_area_px": areas,
        "complex_area_um2": areas * pixel_size**2,
    }


def pipette_rows(frame: ScoredFrame[Oocytes]) -> Rows:
    """Return one frame's rows of `PIPETTES`."""
    place, pixel_size = frame.place, frame.place.pixel_size or np.nan
    rows = [
        (place.sample, place.file, place.frame, each.kind, *each.tip, np.degrees(each.angle) % 360)
        + (*each.tip * pixel_size, each.score)
        for each in pipettes_of(frame.cells)
    ]
    return PIPETTES.rows_from([dict(zip(PIPETTES.names, row, strict=True)) for row in rows])


def _status(machine_status: str, label: str, marks: list[Body]) -> str:
    """Return a cell's status. A cell whose polar body the user has confirmed or ruled out counts as scored."""
    if label == REJECTED or label in NOT_WHOLE:
        return label
    is_answered = label == NO_POLAR_BODY or any(body.reviewed == CONFIRMED for body in marks)
    return SCORED if is_answered and machine_status in UNSCORED_STATUSES else machine_status


def _cell_result(frame: ScoredFrame[Oocytes], row: int, marks: list[Body]) -> Row:
    machine_status = frame.cells.status[row]
    machine_score = frame.scores.polar_body[row]
    is_scored = machine_status == SCORED
    is_reviewed = frame.reviewed[row] == NO_POLAR_BODY or any(body.reviewed for body in marks)
    is_rejected = frame.reviewed[row] == REJECTED
    status = _status(machine_status, frame.reviewed[row], marks)
    is_reviewed &= status not in UNSCORED_STATUSES
    has_answer = (status == SCORED or is_reviewed) and not is_rejected
    machine_class = "" if status in NOT_WHOLE else frame.scores.classes[row]
    bodies = [body for body in marks if body.reviewed != REJECTED] if has_answer else []
    result = {
        "status": status,
        "polar_body": bool(bodies) if has_answer else None,
        "polar_bodies": len(bodies) if has_answer else np.nan,
        "machine_polar_body": bool(machine_score >= frame.analysis.settings.min_score) if is_scored else None,
        "reviewed_polar_body": bool(bodies) if is_reviewed else None,
        "machine_status": machine_status,
        "class": "" if is_rejected else frame.given_classes[row] or machine_class,
        "confidence": frame.scores.confidence[row],
        "machine_class": frame.scores.classes[row],
        "reviewed_class": frame.given_classes[row],
    }
    if not bodies:
        unknown = dict.fromkeys(("polar_body_y", "polar_body_x", "clock", _BODY_FRAME.name), np.nan)
        return result | unknown | {"score": machine_score, _FOUND_BY.name: ""}
    best = bodies[0]
    y, x = best.centre
    return result | {
        "polar_body_y": y,
        "polar_body_x": x,
        "score": best.score,
        "clock": best.clock(frame.cells, row),
        _BODY_FRAME.name: best.frame,
        _FOUND_BY.name: best.found_by,
    }


def polar_body_rows(frame: ScoredFrame[Oocytes]) -> Rows:
    """Return one frame's rows of `POLAR_BODIES`."""
    found = [
        (row, body)
        for row, cell_bodies in enumerate(polar_bodies(frame))
        if frame.rows["polar_body"][row]
        for body in cell_bodies
    ]
    owners = np.array([row for row, _ in found], dtype=int)
    bodies = Cells.from_outlines(np.reshape([body.outline for _, body in found], (-1, BODY_VERTICES, 2)))
    boxes = np.reshape([body.box for _, body in found], (-1, len(_BOX)))
    return {
        **frame.place.columns(frame.cells.labels[owners]),
        "y": bodies.centres[:, 0],
        "x": bodies.centres[:, 1],
        **{side.name: values for side, values in zip(_BOX, boxes.T, strict=True)},
        "score": np.array([body.score for _, body in found], dtype=float),
        "clock": np.array([body.clock(frame.cells, row) for row, body in found], dtype=float),
        "reviewed": np.array([bool(body.reviewed) for _, body in found], dtype=object),
        _BODY_FRAME.name: np.array([body.frame for _, body in found], dtype=float),
        _FOUND_BY.name: np.array([body.found_by for _, body in found], dtype=object),
        **BODY_MEASURES.apply(bodies, frame.place.pixel_size),
    }


def cell_results(frame: ScoredFrame[Oocytes]) -> Rows:
    """Return each cell's polar body result and class for the tally. A class counts whatever the cell's status."""
    rows = frame.rows
    return {
        VISIBLE.question: np.where(rows["status"] == SCORED, rows["polar_body"], ""),
        CLASSED: rows["class"],
        _WITHOUT_CLASS: np.where(frame.are_counted & (rows["class"] == ""), rows["status"], ""),
    }


def summary_values(distinct: Counts) -> Row:
    """Return a sample's values of the `SUMMARY_COLUMNS`, and its note."""
    return {
        "distinct_cells": distinct.counted,
        "polar_body_visible": VISIBLE.hits(distinct),
        "note": " ".join(filter(None, [_polar_body_note(distinct), _class_note(distinct)])),
    }


def _polar_body_note(distinct: Counts) -> str:
    """Return a note on which cells the polar body percentage covers, unless it covers all."""
    if distinct.scored == distinct.counted:
        return ""
    others = _format_counts(distinct.statuses)
    if not distinct.scored:
        return f"No cell could be scored for a polar body: {others}."
    return (
        f"The percentage with a polar body covers only the {distinct.scored} of {distinct.counted} cells that could be "
        f"scored. Not scored: {others}."
    )


def _class_note(distinct: Counts) -> str:
    """Return a note if only some cells have a class. Unscored cells are seldom representative of the rest."""
    classified = distinct.answered(CLASSED)
    without = distinct.answered(_WITHOUT_CLASS)
    if not classified or not without:
        return ""
    sentence = f"The class percentages cover the {classified} of {classified + without} cells that have a class."
    if missing := _format_counts({status: distinct.findings[_WITHOUT_CLASS, status] for status in UNSCORED_STATUSES}):
        sentence += f" Left out until you assign a class: {missing}. The maturation rate may be too high."
    return sentence


def _format_counts(cells: Mapping[str, int]) -> str:
    """Format the counts of the unscored statuses, such as ``2 cleaved, 1 cumulus``."""
    return ", ".join(f"{cells[status]} {status}" for status in UNSCORED_STATUSES if cells[status])
