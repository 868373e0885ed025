"""The sperm columns of samples.csv: percentages of classes and findings, reliability, and the sample's note."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from napari_gametes.core.cells import DEBRIS, HOOKED, MISSING, REJECTED, SCORED, UNRESOLVED
from napari_gametes.core.columns import Column, Row, Rows
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.tally import CLASSED, Counts, Finding, Percentage, class_percentage
from napari_gametes.sperm.classify.model import ATYPICAL, NON_NORMAL, NORMAL, SpermModel
from napari_gametes.sperm.classify.scoring import Scorer
from napari_gametes.sperm.findings import NON_HEAD_STATUSES, VIABLE
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.parts import names
from napari_gametes.sperm.segment.find import MIN_SCORED_LENGTH
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.vision.arrays import Booleans, Floats

_DEFECT_FREE = "free of defects"
_IN_GATE = "in gate"
_TAIL_ROOM = "room for its tail"  # in a field that shows tails: whether a cell's tail counts, or why it does not
_SCORED_TAIL = "tail of a scored head has a class"
_UNREAD = "colour unread"
_NEAR_THE_BORDER = "near the border"
_UNTRACED = "untraced"
_IS_ATYPICAL = "stands out"

_DROPLET_MARGIN = 2.2  # head lengths from the centre, to just past the midpiece; set by hand
_MAX_LOST_RATIO = 0.5  # times the tails that have a class; set by hand

ENOUGH_HEADS = 200  # the number that laboratories score in a sample
MAX_UNCERTAINTY = 0.5  # expected errors per head; benchmarks/uncertainty.py relates it to the real errors
MIN_UNCERTAINTY = 3  # expected errors; a few specks do not make a sample unreliable

SUMMARY_COLUMNS = (
    Column(
        "doubt",
        "number",
        "The expected number of objects misclassified as head or debris, divided by the number of heads found",
    ),
    Column("unreliable", "flag", "Whether `doubt` is so high that the counts cannot be trusted", is_headline=True),
    Column("under_200", "flag", f"Whether `distinct_scored` is under {ENOUGH_HEADS}", is_headline=True),
    Column("atypical", "number", "Without a model, the heads that stand out from their own sample", is_headline=True),
    Column("threshold", "number", "The deviation under which a head passed", "SDs"),
)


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
    """Test which heads are centred at least `margin` pixels from every border, and from any field stop."""
    centres = frame.cells.centres
    to_border = np.minimum(centres, np.array(frame.place.shape) - 1 - centres).min(axis=1)
    return np.fmin(to_border, frame.cells.edge_distances) >= margin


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


def head_answers(frame: ScoredFrame[Heads]) -> Rows:
    """Return each head's class and findings. Without a model, only the classes that the user gave count."""
    classes = np.where(frame.rows["status"] == SCORED, frame.given_classes, "")
    if frame.scorer.classes:
        classes = frame.rows["class"]
    return {CLASSED: classes, _IS_ATYPICAL: frame.rows["class"] == ATYPICAL, **finding_answers(frame)}


def head_uncertainties(frame: ScoredFrame[Heads]) -> Floats:
    """Return the (heads,) probability that the finder misclassified each object. It is 0 for reviewed objects."""
    probabilities = frame.cells.head_probability
    return np.where(frame.reviewed == "", np.nan_to_num(np.minimum(probabilities, 1 - probabilities)), 0)


def withheld_percentages_note(distinct: Counts, scorer: Scorer) -> str:
    """Return the note that withholds a model's percentages from an unreliable count. The user's own are kept."""
    return "No percentages are given for an unreliable count." if scorer.classes and is_unreliable(distinct) else ""


def _count_heads(distinct: Counts) -> int:
    return distinct.statuses.total() - sum(distinct.statuses[status] for status in (DEBRIS, REJECTED, MISSING))


def _uncertainty_per_head(distinct: Counts) -> float:
    return distinct.uncertainty / max(_count_heads(distinct), 1)


def is_unreliable(distinct: Counts) -> bool:
    """Test whether too many objects are expected to be misclassified as head or debris."""
    return distinct.uncertainty >= MIN_UNCERTAINTY and _uncertainty_per_head(distinct) > MAX_UNCERTAINTY


def class_percentages(model: SpermModel | None, findings: Collection[Finding]) -> list[Percentage]:
    """List the percentages to report: normal heads, the model's other classes, and the user's own classes."""
    model_classes = model.classes if model else ()
    found = sorted(answer for question, answer in findings if question == CLASSED)
    names = dict.fromkeys([*model_classes, *found])
    # With classes such as oval and round, "0% normal" would be misleading.
    normal = replace(class_percentage(NORMAL, is_headline=True), is_in_use=NORMAL in names or NON_NORMAL in names)
    return [normal, *(class_percentage(name) for name in names if name != NORMAL)]


def summary_values(distinct: Counts, scorer: Scorer, settings: SpermSettings, threshold: float) -> Row:
    """Return a sample's `SUMMARY_COLUMNS` and its note."""
    is_own_reference = scorer.template is not None and scorer.model is None
    classified = distinct.answered(CLASSED)
    sentences = []
    if is_own_reference:
        sentences.append("Without a model, heads are compared with their own sample, so the sample is not graded.")
    if 0 < classified < distinct.scored:
        sentences.append(f"Percentages are based on the {classified} of {distinct.scored} heads that you classified.")
    if distinct.statuses[UNRESOLVED] > distinct.scored:
        sentences.append(
            f"Heads under {MIN_SCORED_LENGTH:.0f} pixels long are counted, but have too few pixels to be scored."
        )
    if distinct.statuses[HOOKED] > distinct.scored:
        sentences.append("Heads with a hook are counted, but not scored: the outline cannot follow a hook.")
    if not _count_heads(distinct) and not distinct.statuses[MISSING] and not is_unreliable(distinct):
        sentences.append("No head was found. If you see some, teach the finder on one field.")
    if is_unreliable(distinct):
        sentences.append(
            "The count is unreliable: many objects could not be classified as sperm or debris. "
            "Teach the finder on one field."
        )
    sentences += finding_notes(distinct, settings, grades_heads=NORMAL in scorer.classes)
    return {
        "doubt": _uncertainty_per_head(distinct),
        "unreliable": is_unreliable(distinct),
        "under_200": distinct.scored < ENOUGH_HEADS,
        "atypical": distinct.findings[_IS_ATYPICAL, True] if is_own_reference else np.nan,
        "threshold": threshold,
        "note": " ".join(sentences),
    }
