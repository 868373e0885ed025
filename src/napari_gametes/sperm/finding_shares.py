"""The shares of a sample's tails, droplets and colours, and which cells each is of.

A coiled tail fits in a picture more often than a straight one. So a cell is chosen by how far its head lies from the
border, whatever its tail does.
"""

import numpy as np
import pandas as pd

from napari_gametes.core.cells import SCORED
from napari_gametes.core.columns import Rows
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.tally import Counts, Share
from napari_gametes.sperm.classify.model import NORMAL
from napari_gametes.sperm.findings import NO_HEAD, VIABLE
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.parts import names
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.vision.arrays import Booleans

_SOUND = "free of defects"
_IN_GATE = "in gate"
_TAIL_ROOM = "room for its tail"  # its answer says what became of a cell in a field that shows tails
_FREE_TAIL = "tail of a scored head has a class"
_UNREAD = "colour unread"
_NEAR_THE_BORDER = "near the border"
_UNTRACED = "untraced"

_DROPLET_REACH = 2.2  # head lengths from the centre, to just past the midpiece; set by hand
_MOST_LOST = 0.5  # times the tails that have a class; set by hand


def _too_many_lost(distinct: Counts) -> bool:
    """Tell whether defects would be overcounted: one shows in a part of a tail, but a normal tail must be whole.

    Only scored heads tell. In a heap of cells, tails of every form are lost.
    """
    return distinct.findings[_FREE_TAIL, False] > _MOST_LOST * distinct.findings[_FREE_TAIL, True]


IN_GATE = Share("in_gate", _IN_GATE, True, "in the gate", is_optional=True)
SHARES = (
    *(
        Share(f"tail_{form}", names.TAIL, form, f"tail {form}", is_optional=True, is_biased=_too_many_lost)
        for form in names.TAIL_CLASSES
    ),
    *(
        Share(f"droplet_{place}", names.DROPLET, place, f"{place} droplet", is_optional=True)
        for place in (names.PROXIMAL, names.DISTAL)
    ),
    Share("defect_free", _SOUND, True, "free of every defect", is_optional=True, is_biased=_too_many_lost),
    Share("viable", VIABLE, True, "viable", is_optional=True),
    IN_GATE,
)


def finding_answers(frame: ScoredFrame[Heads]) -> Rows:
    """Give each head's answers for the `SHARES`; none where it is not among the cells that one is of."""
    rows = frame.rows
    is_head = ~np.isin(rows["status"], NO_HEAD)
    has_stain = frame.analysis.settings.stain != "none"
    answers = {
        VIABLE: rows[VIABLE],
        _IN_GATE: rows["in_gate"],
        _UNREAD: is_head & has_stain & pd.isna(rows[VIABLE]),
    }
    tail, droplet = rows[names.TAIL], rows[names.DROPLET]
    was_looked_at = is_head & ((tail != "") | (rows["tail_end"] != "") | (droplet != ""))
    if not was_looked_at.any():
        return answers

    has_room = _lies_within(frame, frame.scorer.tail_reach)
    has_room_for_droplet = _lies_within(frame, _DROPLET_REACH * float(np.median(rows["length_px"][was_looked_at])))
    is_sound = (tail == names.NORMAL) & (droplet == names.NO_DROPLET) & (rows["tags"] == "")
    is_known = has_room & (tail != "") & ((droplet != "") | (tail != names.NORMAL))
    classes = rows["class"] if NORMAL in frame.scorer.classes else frame.given_classes
    is_sound &= (classes == NORMAL) | (classes == "")
    if NORMAL in frame.scorer.classes:
        is_known &= rows["status"] == SCORED
    room = np.where(has_room, np.where(tail == "", _UNTRACED, names.TAIL), _NEAR_THE_BORDER)
    return answers | {
        names.TAIL: np.where(has_room, tail, ""),
        names.DROPLET: np.where(has_room_for_droplet, droplet, ""),
        _SOUND: np.where(is_known, is_sound.astype(object), ""),
        _FREE_TAIL: np.where(was_looked_at & has_room & (rows["status"] == SCORED), (tail != "").astype(object), ""),
        _TAIL_ROOM: np.where(was_looked_at, room, ""),
    }


def _lies_within(frame: ScoredFrame[Heads], margin: float) -> Booleans:
    """Tell which heads are centred at least so many pixels from every border."""
    centres = frame.cells.centres
    return np.minimum(centres, np.array(frame.place.shape) - 1 - centres).min(axis=1) >= margin


def finding_sentences(distinct: Counts, settings: SpermSettings, grades_heads: bool) -> list[str]:
    """Say what the `SHARES` are of, or why one is missing."""
    sentences = []
    judged = distinct.answered(names.TAIL)
    untraced = distinct.findings[_TAIL_ROOM, _UNTRACED]
    if _too_many_lost(distinct):
        sentences.append(
            f"Tails have no shares, since {untraced} of {judged + untraced} could not be followed to the end."
        )
    elif judged:
        lost = f"; {untraced} more could not be followed to the end" if untraced else ""
        sentences.append(f"The tails' shares are of the {judged} cells a tail's length from the border{lost}.")
        if not grades_heads:
            sentences.append("Free of every defect leaves the head out, unless a person gave it a class.")
    elif distinct.findings[_TAIL_ROOM, _NEAR_THE_BORDER] and not settings.crops:
        sentences.append("Tails have no shares, since no judged cell lies a tail's length from the border.")
    unread = distinct.findings[_UNREAD, True]
    if unread and not distinct.answered(VIABLE):
        sentences.append(f"No viability: the heads' colours are not those of the stain {settings.stain}.")
    elif unread:
        sentences.append(f"The colour of {unread} heads could not be read.")
    if settings.gate and not distinct.answered(_IN_GATE):
        sentences.append("The gate is on channels that these pictures do not have.")
    return sentences
