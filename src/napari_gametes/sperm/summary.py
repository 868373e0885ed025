"""What a sperm sample's row of samples.csv has of its own."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from napari_gametes.core.cells import DEBRIS, HOOKED, MISSING, REJECTED, SCORED, UNRESOLVED
from napari_gametes.core.columns import Column, Row, Rows
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.tally import CLASSED, Counts, Finding, Share, class_share
from napari_gametes.sperm.classify.model import ATYPICAL, NON_NORMAL, NORMAL, SpermModel
from napari_gametes.sperm.classify.scoring import Scorer
from napari_gametes.sperm.finding_shares import finding_answers, finding_sentences
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.segment.status import LEAST_LENGTH
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.vision.arrays import Floats

ENOUGH_HEADS = 200  # what laboratories score of a sample
MOST_DOUBT = 0.5  # benchmarks/doubt.py shows how it bears on the errors that are really made
LEAST_DOUBT = 3  # objects; a few specks do not make a sample unreliable

SUMMARY_COLUMNS = (
    Column(
        "doubt",
        "number",
        "The objects that the finder expects to have called wrongly, as a share of the heads that it found",
    ),
    Column("unreliable", "flag", "Whether `doubt` is so high that the counts cannot be trusted", is_headline=True),
    Column("under_200", "flag", f"Whether `distinct_scored` is under {ENOUGH_HEADS}", is_headline=True),
    Column("atypical", "number", "Without a model, the heads that stand out from their own sample", is_headline=True),
    Column("threshold", "number", "The deviation under which a head passed", "SDs"),
)

_STANDS_OUT = "stands out"


def head_answers(frame: ScoredFrame[Heads]) -> Rows:
    """Give each head's class and findings. Where no model grades the sample, only a person's class counts."""
    graded = np.where(frame.rows["status"] == SCORED, frame.given_classes, "")
    if frame.scorer.classes:
        graded = frame.rows["class"]
    return {CLASSED: graded, _STANDS_OUT: frame.rows["class"] == ATYPICAL, **finding_answers(frame)}


def head_doubts(frame: ScoredFrame[Heads]) -> Floats:
    """Give the (heads,) chance that the finder's word on each object is wrong. A person's word leaves none."""
    probabilities = frame.cells.head_probability
    return np.where(frame.reviewed == "", np.nan_to_num(np.minimum(probabilities, 1 - probabilities)), 0)


def objection_to_shares(distinct: Counts, scorer: Scorer) -> str:
    """Withhold a model's percentages from an unreliable count. A person's own count stands."""
    return "So there are no percentages." if scorer.classes and is_unreliable(distinct) else ""


def _heads_in(distinct: Counts) -> int:
    return distinct.statuses.total() - sum(distinct.statuses[status] for status in (DEBRIS, REJECTED, MISSING))


def _doubt_of(distinct: Counts) -> float:
    return distinct.doubt / max(_heads_in(distinct), 1)


def is_unreliable(distinct: Counts) -> bool:
    """Tell whether the finder expects to have called too many objects wrongly."""
    return distinct.doubt >= LEAST_DOUBT and _doubt_of(distinct) > MOST_DOUBT


def class_shares(model: SpermModel | None, findings: Collection[Finding]) -> list[Share]:
    """List the share of normal heads, those of a model's other classes, and those of a person's own."""
    of_model = model.classes if model else ()
    found = sorted(answer for question, answer in findings if question == CLASSED)
    names = dict.fromkeys([*of_model, *found])
    # Among classes such as oval and round, "0% normal" would be a verdict that nobody gave.
    normal = replace(class_share(NORMAL, is_headline=True), is_in_use=NORMAL in names or NON_NORMAL in names)
    return [normal, *(class_share(name) for name in names if name != NORMAL)]


def summary_values(distinct: Counts, scorer: Scorer, settings: SpermSettings, threshold: float) -> Row:
    """Give a sample's `SUMMARY_COLUMNS`, and its note."""
    is_own_reference = scorer.template is not None and scorer.model is None
    classified = distinct.answered(CLASSED)
    sentences = []
    if is_own_reference:
        sentences.append("Heads are compared with their own sample, which gives the sample no grade.")
    if 0 < classified < distinct.scored:
        sentences.append(f"The shares are of the {classified} of {distinct.scored} heads that a person gave a class.")
    if distinct.statuses[UNRESOLVED] > distinct.scored:
        sentences.append(
            f"Heads under {LEAST_LENGTH:.0f} pixels long are counted, but have too few pixels to be judged."
        )
    if distinct.statuses[HOOKED] > distinct.scored:
        sentences.append("Heads with a hook are counted, but not judged: the outline cannot follow a hook.")
    if not _heads_in(distinct) and not distinct.statuses[MISSING] and not is_unreliable(distinct):
        sentences.append("No head was found. If you see some, teach the finder on one field.")
    if is_unreliable(distinct):
        sentences.append(
            "The count is unreliable: many objects may or may not be heads. Teach the finder on one field."
        )
    sentences += finding_sentences(distinct, settings, grades_heads=NORMAL in scorer.classes)
    return {
        "doubt": _doubt_of(distinct),
        "unreliable": is_unreliable(distinct),
        "under_200": distinct.scored < ENOUGH_HEADS,
        "atypical": distinct.findings[_STANDS_OUT, True] if is_own_reference else np.nan,
        "threshold": threshold,
        "note": " ".join(sentences),
    }
