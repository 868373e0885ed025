"""The columns of heads.csv, and the verdicts in them."""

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
from napari_gametes.vision.arrays import Booleans, Texts

HEADS = Table(
    "heads",
    (
        *PLACE,
        *CENTRE,
        STATUS,
        CLASS,
        Column("deviation", "number", "The paper's score: the largest departure from the model's mean", "SDs"),
        Column("confidence", "number", "A learned model's probability for its class"),
        Column("head_probability", "number", "The finder's probability that it is a head at all"),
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


def verdict_columns(frame: ScoredFrame[Heads], threshold: float) -> Rows:
    """Judge one frame's heads. A person's label wins: a class makes a head count, whatever the machine said.

    Parameters
    ----------
    frame : ScoredFrame
        The heads, with their scores and a person's labels.
    threshold : float
        A head passes when its deviation is under this.

    Returns
    -------
    Rows
        The columns of `HEADS` that are neither a head's place nor its measures.
    """
    was_scored = frame.cells.status == SCORED
    verdicts = frame.scorer.verdicts(frame.scores, threshold)
    machine_status = frame.cells.status.copy()
    machine_status[was_scored & _is_debris(verdicts)] = DEBRIS
    machine_status[was_scored & frame.scorer.are_too_soft(frame.cells)] = BLURRED
    machine_status[was_scored & frame.scorer.are_spoiled(frame.cells, verdicts)] = OVERLAP
    machine_class = np.where(machine_status == SCORED, verdicts, "")

    is_reviewed = frame.reviewed != ""
    status = np.where(is_reviewed, SCORED, machine_status)
    status[_is_debris(frame.reviewed)] = DEBRIS
    status[frame.reviewed == REJECTED] = REJECTED
    counts = status == SCORED
    return {
        "status": status,
        "class": np.where(counts, np.where(is_reviewed, frame.reviewed, machine_class), ""),
        "deviation": np.where(counts, frame.scores.deviations, np.nan),
        "confidence": np.where(was_scored, frame.scores.confidence, np.nan),
        "head_probability": frame.cells.head_probability,
        "machine_status": machine_status,
        "machine_class": machine_class,
        "reviewed_class": frame.reviewed,
        **finding_columns(frame, status),
    }


def _is_debris(classes: Texts) -> Booleans:
    return np.logical_or.reduce([classes == name for name in DEBRIS_CLASSES])
