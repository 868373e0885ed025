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
from napari_gametes.sperm.heads import VIEW_COLUMN, Heads
from napari_gametes.sperm.measure import MEASURES
from napari_gametes.sperm.segment.find import MIN_SCORED_LENGTH
from napari_gametes.sperm.settings import ENOUGH_HEADS, SpermSettings
from napari_gametes.sperm.stills.differential import DIFFERENTIAL_PERCENTAGES, differential_answers, differential_notes
from napari_gametes.vision.arrays import Booleans, Bytes, Floats
from napari_gametes.vision.pixels import blur

NOT_GRADED = "Without a model, heads are compared with their own sample, so the sample is not graded."

_IN_GATE = "in gate"
_UNREAD = "colour unread"
_IS_ATYPICAL = "stands out"
_IS_FAINT = "is nearly lost in noise"

_MAX_UNREAD_RATIO = 0.12  # times the heads whose colour was read; set by hand
MAX_UNCERTAINTY = 0.5  # expected errors per head; benchmarks/uncertainty.py relates it to the real errors
MIN_UNCERTAINTY = 3  # expected errors; a few specks do not make a sample unreliable

# Set by hand, on real fields with added noise.
_CLEAR_PROBABILITY = 0.95
_MIN_SIGNAL_TO_NOISE = 30  # a head's contrast over the fine grain of its view
_MAX_FAINT_FRACTION = 0.4  # of the heads that were found
_MIN_FAINT_HEADS = 4
_ON_HEAD = np.s_[:, 15:25, VIEW_COLUMN - 11 : VIEW_COLUMN + 13]

SUMMARY_COLUMNS = (
    Column(
        "doubt",
        "number",
        "The expected number of objects misclassified as head or debris, divided by the number of heads found",
    ),
    Column("unreliable", "flag", "Whether the finder is so unsure that the counts cannot be trusted", is_headline=True),
    Column("mixed", "flag", "Whether the heads of its images plainly differ in size or stain. It then has no means"),
    Column("under_200", "flag", f"Whether `distinct_scored` is under {ENOUGH_HEADS}", is_headline=True),
    Column("atypical", "number", "Without a model, the heads that stand out from their own sample", is_headline=True),
    Column("threshold", "number", "The deviation under which a head passed", "SDs"),
)


def _too_many_unread(distinct: Counts) -> bool:
    """Test whether the heads without a colour, which may well be all live or all dead, could shift the percentage."""
    return distinct.findings[_UNREAD, True] > _MAX_UNREAD_RATIO * distinct.answered(VIABLE)


PERCENT_IN_GATE = Percentage("in_gate", _IN_GATE, True, "in the gate", is_optional=True)
FINDING_PERCENTAGES = (
    *DIFFERENTIAL_PERCENTAGES,
    Percentage("viable", VIABLE, True, "viable", is_optional=True, is_biased=_too_many_unread),
    PERCENT_IN_GATE,
)


def _colour_notes(distinct: Counts, settings: SpermSettings) -> list[str]:
    """Return notes on the heads whose colour could not be used."""
    sentences = []
    unread = distinct.findings[_UNREAD, True]
    if unread and not distinct.answered(VIABLE):
        sentences.append(f"No viability: the heads' colours do not match the stain {settings.stain}.")
    elif _too_many_unread(distinct):
        sentences.append(f"No viability: the colour of {unread} heads could not be read. Check the exposure.")
    elif unread:
        sentences.append(f"The colour of {unread} heads could not be read.")
    if settings.gate and not distinct.answered(_IN_GATE):
        sentences.append("The gate uses channels that these images do not have.")
    return sentences


def head_answers(frame: ScoredFrame[Heads], is_taught: bool) -> Rows:
    """Return each head's class and findings. Without a model, only the classes that the user gave count."""
    classes = np.where(frame.rows["status"] == SCORED, frame.given_classes, "")
    if frame.scorer.classes:
        classes = frame.rows["class"]
    is_head = ~np.isin(frame.rows["status"], NON_HEAD_STATUSES)
    # A taught finder has seen too few heads to be that sure of any.
    is_faint = is_head & (head_uncertainties(frame) > 1 - _CLEAR_PROBABILITY) & (not is_taught)
    if is_faint.any():
        is_faint[is_faint] = _are_noisy(frame.cells.views[is_faint])
    return {
        CLASSED: classes,
        _IS_ATYPICAL: frame.rows["class"] == ATYPICAL,
        VIABLE: frame.rows[VIABLE],
        _IN_GATE: frame.rows["in_gate"],
        _IS_FAINT: np.where(is_head, is_faint.astype(object), ""),
        _UNREAD: is_head & (frame.analysis.settings.stain != "none") & pd.isna(frame.rows[VIABLE]),
        **differential_answers(frame),
    }


def _are_noisy(views: Bytes) -> Booleans:
    """Test in which (heads, height, width) views the head hardly stands out from the grain."""
    stacked = views.reshape(-1, views.shape[-1]).astype(np.float32)
    fine, coarse = (blur(stacked, sigma).reshape(views.shape) for sigma in (1, 2))
    signal = np.abs(coarse[_ON_HEAD] - np.median(views, axis=(1, 2), keepdims=True)).mean(axis=(1, 2))
    return signal < _MIN_SIGNAL_TO_NOISE * np.quantile(np.abs(fine - coarse), 0.4, axis=(1, 2))


def head_uncertainties(frame: ScoredFrame[Heads]) -> Floats:
    """Return the (heads,) probability that the finder misclassified each object. It is 0 for reviewed objects."""
    probabilities = frame.cells.head_probability
    return np.where(frame.reviewed == "", np.nan_to_num(np.minimum(probabilities, 1 - probabilities)), 0)


def withheld_percentages_note(distinct: Counts, scorer: Scorer) -> str:
    """Return the note that withholds a model's percentages from an unreliable count. The user's own are kept."""
    if scorer.mixture.withholds_percentages:
        return "No percentages are given."
    return "No percentages are given for an unreliable count." if scorer.classes and is_unreliable(distinct) else ""


def _count_heads(distinct: Counts) -> int:
    return distinct.statuses.total() - sum(distinct.statuses[status] for status in (DEBRIS, REJECTED, MISSING))


def _uncertainty_per_head(distinct: Counts) -> float:
    return distinct.uncertainty / max(_count_heads(distinct), 1)


def is_unreliable(distinct: Counts) -> bool:
    """Test whether too many objects are expected to be misclassified as head or debris, or to be missed.

    Heads that noise hides are never proposed. They are inferred where even those that were found are faint.
    """
    if distinct.findings[_IS_FAINT, True] >= max(_MIN_FAINT_HEADS, _MAX_FAINT_FRACTION * distinct.answered(_IS_FAINT)):
        return True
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
    sentences = [scorer.mixture.note] if scorer.mixture.note else []
    if is_own_reference:
        sentences.append(NOT_GRADED)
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
    sentences += [*differential_notes(distinct), *_colour_notes(distinct, settings)]
    withheld = [
        f"{column.name}_{each}" for column in MEASURES.columns for each in ("mean", "sd") if scorer.mixture.note
    ]
    return dict.fromkeys(withheld, np.nan) | {
        "mixed": bool(scorer.mixture.note),
        "doubt": _uncertainty_per_head(distinct),
        "unreliable": is_unreliable(distinct),
        "under_200": distinct.scored < ENOUGH_HEADS,
        "atypical": distinct.findings[_IS_ATYPICAL, True] if is_own_reference else np.nan,
        "threshold": threshold,
        "note": " ".join(sentences),
    }
