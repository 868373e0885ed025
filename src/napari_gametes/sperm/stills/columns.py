"""The columns of heads.csv, and each head's final status and class."""

import numpy as np

from napari_gametes.core.cells import BLURRED, DEBRIS, OVERLAP, REJECTED, SCORED
from napari_gametes.core.columns import (
    CENTRE,
    CLASS,
    IS_DRAWN,
    MACHINE_CLASS,
    MACHINE_STATUS,
    PLACE,
    REVIEWED_CLASS,
    STATUS,
    TAGS,
    Column,
    Rows,
    Table,
)
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.sperm.classify.model import DEBRIS_CLASSES
from napari_gametes.sperm.findings import COLOURS, FINDINGS, finding_columns
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.measure import MEASURES
from napari_gametes.sperm.stills.differential import MORPHOLOGY, MORPHOLOGY_COLUMN, categorise
from napari_gametes.sperm.stills.dust import is_dust
from napari_gametes.vision.arrays import Booleans, Texts

HEADS = Table(
    "heads",
    (
        *PLACE,
        *CENTRE,
        STATUS,
        CLASS,
        MORPHOLOGY_COLUMN,
        Column("deviation", "number", "The paper's score: the largest difference from the model's mean", "SDs"),
        Column("confidence", "number", "A learned model's probability for its class"),
        Column("head_probability", "number", "The finder's probability that the object is a head"),
        MACHINE_STATUS,
        MACHINE_CLASS,
        REVIEWED_CLASS,
        TAGS,
        *FINDINGS.columns,
        MEASURES,
        *COLOURS.columns,
        IS_DRAWN,
    ),
)


def classify_heads(frame: ScoredFrame[Heads], threshold: float) -> Rows:
    """Return the columns of `HEADS` for one frame, except the positions and the measures.

    A head passes when its deviation is under `threshold`. The user's label overrides the automatic result, so a head
    that was given a class counts whatever its status was.
    """
    was_scored = frame.cells.status == SCORED
    predicted = frame.scorer.verdicts(frame.scores, threshold)
    machine_status = frame.cells.status.copy()
    machine_status[was_scored & _is_debris(predicted)] = DEBRIS
    machine_status[was_scored & frame.scorer.are_too_blurred(frame.cells)] = BLURRED
    machine_status[was_scored & frame.scorer.are_confounded_by_contact(frame.cells, predicted)] = OVERLAP
    machine_status[is_dust(frame.cells, frame.scorer.dust)] = DEBRIS
    machine_class = np.where(machine_status == SCORED, predicted, "")

    is_reviewed = frame.reviewed != ""
    status = np.where(is_reviewed, SCORED, machine_status)
    status[_is_debris(frame.reviewed)] = DEBRIS
    status[frame.reviewed == REJECTED] = REJECTED
    is_counted = status == SCORED
    rows = {
        "status": status,
        "class": np.where(is_counted, np.where(is_reviewed, frame.reviewed, machine_class), ""),
        "deviation": np.where(is_counted, frame.scores.deviations, np.nan),
        "confidence": np.where(was_scored, frame.scores.confidence, np.nan),
        "head_probability": frame.cells.head_probability,
        "machine_status": machine_status,
        "machine_class": machine_class,
        "reviewed_class": frame.reviewed,
        **finding_columns(frame, status),
    }
    return rows | {MORPHOLOGY: categorise(frame, rows)}


def _is_debris(classes: Texts) -> Booleans:
    return np.logical_or.reduce([classes == name for name in DEBRIS_CLASSES])
