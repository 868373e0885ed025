"""The columns of oocytes.csv and polar_bodies.csv, and the verdicts in them."""

import numpy as np

from napari_gametes.core.cells import REJECTED, SCORED, Cells
from napari_gametes.core.columns import (
    CENTRE,
    CLASS,
    MACHINE_CLASS,
    MACHINE_STATUS,
    PLACE,
    REVIEWED_CLASS,
    STATUS,
    TAGS,
    Column,
    Row,
    Rows,
    Table,
)
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.oocyte.bodies import NO_POLAR_BODY, Body, marked_bodies, polar_bodies
from napari_gametes.oocyte.measure import BODY_MEASURES, MEASURES
from napari_gametes.oocyte.oocytes import Oocytes
from napari_gametes.oocyte.paper import BODY_VERTICES

_CLOCK = Column("clock", "number", "The polar body's hour: 12 is up, and 3 is right")
_VERDICTS = Table(
    "",
    (
        STATUS,
        Column("polar_body", "flag", "Whether one is visible. Empty for a cell that was not judged"),
        Column("polar_body_y", "number", "The row of the best polar body", "px"),
        Column("polar_body_x", "number", "Its column", "px"),
        Column("score", "number", "The best candidate's probability, also when it is rejected"),
        _CLOCK,
        CLASS,
        Column("confidence", "number", "The probability that a model of whole cells gives its `machine_class`"),
        Column("polar_bodies", "number", "How many are visible"),
        Column("machine_polar_body", "flag", "What the machine said"),
        Column("reviewed_polar_body", "flag", "What a person said"),
        MACHINE_STATUS,
        MACHINE_CLASS,
        REVIEWED_CLASS,
    ),
)
OOCYTES = Table("oocytes", (*PLACE, *CENTRE, _VERDICTS, TAGS, MEASURES))

_BOX = tuple(Column(side, "number", f"The {side} of its box", "px") for side in ("top", "left", "bottom", "right"))
POLAR_BODIES = Table(
    "polar_bodies",
    (
        *PLACE,
        *CENTRE,
        *_BOX,
        Column("score", "number", "Its probability. Empty for one that only a person saw"),
        _CLOCK,
        Column("reviewed", "flag", "Whether a person confirmed it"),
        BODY_MEASURES,
    ),
)


def verdict_columns(frame: ScoredFrame[Oocytes]) -> Rows:
    """Judge one frame's oocytes, where a person's word wins: the columns that are neither place nor measure."""
    return _VERDICTS.rows_from([_verdict(frame, row, marks) for row, marks in enumerate(marked_bodies(frame))])


def _verdict(frame: ScoredFrame[Oocytes], row: int, marks: list[Body]) -> Row:
    machine_status = frame.cells.status[row]
    machine_score = frame.scores.polar_body[row]
    is_judged = machine_status == SCORED
    is_reviewed = frame.reviewed[row] == NO_POLAR_BODY or any(body.reviewed for body in marks)
    is_rejected = frame.reviewed[row] == REJECTED
    has_answer = (is_judged or is_reviewed) and not is_rejected
    bodies = [body for body in marks if body.reviewed != REJECTED] if has_answer else []
    verdict = {
        "status": REJECTED if is_rejected else machine_status,
        "polar_body": bool(bodies) if has_answer else None,
        "polar_bodies": len(bodies) if has_answer else np.nan,
        "machine_polar_body": bool(machine_score >= frame.analysis.settings.min_score) if is_judged else None,
        "reviewed_polar_body": bool(bodies) if is_reviewed else None,
        "machine_status": machine_status,
        "class": "" if is_rejected else frame.given_classes[row] or frame.scores.classes[row],
        "confidence": frame.scores.confidence[row],
        "machine_class": frame.scores.classes[row],
        "reviewed_class": frame.given_classes[row],
    }
    if not bodies:
        return verdict | {"polar_body_y": np.nan, "polar_body_x": np.nan, "score": machine_score, "clock": np.nan}
    best = bodies[0]
    y, x = best.centre
    return verdict | {
        "polar_body_y": y,
        "polar_body_x": x,
        "score": best.score,
        "clock": best.clock(frame.cells.centres[row]),
    }


def polar_body_rows(frame: ScoredFrame[Oocytes]) -> Rows:
    """Give one frame's rows of `POLAR_BODIES`."""
    found = [
        (row, body) for row, own in enumerate(polar_bodies(frame)) if frame.rows["polar_body"][row] for body in own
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
        "clock": np.array([body.clock(frame.cells.centres[row]) for row, body in found], dtype=float),
        "reviewed": np.array([bool(body.reviewed) for _, body in found], dtype=object),
        **BODY_MEASURES.apply(bodies, frame.place.pixel_size),
    }
