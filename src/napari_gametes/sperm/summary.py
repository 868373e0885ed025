"""The sperm columns of samples.csv: percentages of classes and findings, reliability, and the sample's note."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from napari_gametes.core.cells import DEBRIS, HOOKED, MISSING, REJECTED, SCORED, UNRESOLVED
from napari_gametes.core.columns import Column, Row, Rows
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.tally import CLASSED, Counts, Finding, Percentage, class_percentage
from napari_gametes.sperm.classify.model import ATYPICAL, NON_NORMAL, NORMAL, SpermModel
from napari_gametes.sperm.classify.scoring import Scorer
from napari_gametes.sperm.finding_shares import finding_answers, finding_notes
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.segment.status import MIN_SCORED_LENGTH
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.vision.arrays import Floats

ENOUGH_HEADS = 200  # the number that laboratories score in a sample
MAX_UNCERTAINTY = 0.5  # expected errors per head; benchmarks/doubt.py relates it to the real errors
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

_IS_ATYPICAL = "stands out"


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
