"""The percentages of a sample's tails, droplets and colours, and which cells enter each."""

import numpy as np
import pandas as pd

from napari_gametes.core.cells import SCORED
from napari_gametes.core.columns import Rows
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.tally import Counts, Percentage
from napari_gametes.sperm.classify.model import NORMAL
from napari_gametes.sperm.findings import NON_HEAD_STATUSES, VIABLE
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.parts import names
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.vision.arrays import Booleans

_DEFECT_FREE = "free of defects"
_IN_GATE = "in gate"
_TAIL_ROOM = "room for its tail"  # in a field that shows tails: whether a cell's tail counts, or why it does not
_SCORED_TAIL = "tail of a scored head has a class"
_UNREAD = "colour unread"
_NEAR_THE_BORDER = "near the border"
_UNTRACED = "untraced"

_DROPLET_MARGIN = 2.2  # head lengths from the centre, to just past the midpiece; set by hand
_MAX_LOST_RATIO = 0.5  # times the tails that have a class; set by hand


def _too_many_lost(distinct: Counts) -> bool:
    """Test whether defects would be overcounted: a defect shows in part of a tail, but a normal tail must be whole.

    Only scored heads are considered, because in a clump of cells tails of every form are lost.
    """
    return distinct.findings[_SCORED_TAIL, False] > _MAX_LOST_RATIO * distinct.findings[_SCORED_TAIL, True]


PERCENT_IN_GATE = Percentage("in_gate", _IN_GATE, True, "in the gate", is_optional=True)
FINDING_PERCENTAGES = (
    *(
        Percentage(f"tail_{form}", names.TAIL, form, f"tail {form}", is_optional=True, is_biased=_too_many_lost)
        for form in names.TAIL_CLASSES
    ),
    *(
        Percentage(f"droplet_{position}", names.DROPLET, position, f"{position} droplet", is_optional=True)
        for position in (names.PROXIMAL, names.DISTAL)
    ),
    Percentage("defect_free", _DEFECT_FREE, True, "free of every defect", is_optional=True, is_biased=_too_many_lost),
    Percentage("viable", VIABLE, True, "viable", is_optional=True),
    PERCENT_IN_GATE,
)


def finding_answers(frame: ScoredFrame[Heads]) -> Rows:
    """Return each head's answers for the `FINDING_PERCENTAGES`, empty where the head does not count.

    A coiled tail fits in an image more often than a straight one. So cells are selected by the distance of their head
    from the border, whatever the shape of the tail.
    """
    rows = frame.rows
    is_head = ~np.isin(rows["status"], NON_HEAD_STATUSES)
    has_stain = frame.analysis.settings.stain != "none"
    answers = {
        VIABLE: rows[VIABLE],
        _IN_GATE: rows["in_gate"],
        _UNREAD: is_head & has_stain & pd.isna(rows[VIABLE]),
    }
    tail, droplet = rows[names.TAIL], rows[names.DROPLET]
    was_traced = is_head & ((tail != "") | (rows["tail_end"] != "") | (droplet != ""))
    if not was_traced.any():
        return answers

    has_room = _is_clear_of_border(frame, frame.scorer.tail_reach)
    has_room_for_droplet = _is_clear_of_border(frame, _DROPLET_MARGIN * float(np.median(rows["length_px"][was_traced])))
    is_defect_free = (tail == names.NORMAL) & (droplet == names.NO_DROPLET) & (rows["tags"] == "")
    is_known = has_room & (tail != "") & ((droplet != "") | (tail != names.NORMAL))
    classes = rows["class"] if NORMAL in frame.scorer.classes else frame.given_classes
    is_defect_free &= (classes == NORMAL) | (classes == "")
    if NORMAL in frame.scorer.classes:
        is_known &= rows["status"] == SCORED
    room = np.where(has_room, np.where(tail == "", _UNTRACED, names.TAIL), _NEAR_THE_BORDER)
    return answers | {
        names.TAIL: np.where(has_room, tail, ""),
        names.DROPLET: np.where(has_room_for_droplet, droplet, ""),
        _DEFECT_FREE: np.where(is_known, is_defect_free.astype(object), ""),
        _SCORED_TAIL: np.where(was_traced & has_room & (rows["status"] == SCORED), (tail != "").astype(object), ""),
        _TAIL_ROOM: np.where(was_traced, room, ""),
    }


def _is_clear_of_border(frame: ScoredFrame[Heads], margin: float) -> Booleans:
    """Test which heads are centred at least `margin` pixels from every border."""
    centres = frame.cells.centres
    return np.minimum(centres, np.array(frame.place.shape) - 1 - centres).min(axis=1) >= margin


def finding_notes(distinct: Counts, settings: SpermSettings, grades_heads: bool) -> list[str]:
    """Return notes that say which cells the `FINDING_PERCENTAGES` are based on, or why one is missing."""
    sentences = []
    classified = distinct.answered(names.TAIL)
    untraced = distinct.findings[_TAIL_ROOM, _UNTRACED]
    if _too_many_lost(distinct):
        sentences.append(
            f"No tail percentages: {untraced} of {classified + untraced} tails could not be followed to the end."
        )
    elif classified:
        lost = f"; {untraced} more could not be followed to the end" if untraced else ""
        sentences.append(
            f"Tail percentages are based on the {classified} cells at least a tail's length from the border{lost}."
        )
        if not grades_heads:
            sentences.append("The percentage free of every defect ignores the head, unless you gave it a class.")
    elif distinct.findings[_TAIL_ROOM, _NEAR_THE_BORDER] and not settings.crops:
        sentences.append("No tail percentages: no scored cell lies at least a tail's length from the border.")
    unread = distinct.findings[_UNREAD, True]
    if unread and not distinct.answered(VIABLE):
        sentences.append(f"No viability: the heads' colours do not match the stain {settings.stain}.")
    elif unread:
        sentences.append(f"The colour of {unread} heads could not be read.")
    if settings.gate and not distinct.answered(_IN_GATE):
        sentences.append("The gate uses channels that these images do not have.")
    return sentences
