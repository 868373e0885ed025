"""What a sperm sample's row of samples.csv has of its own."""

from collections.abc import Collection

import numpy as np

from napari_gametes.core.columns import Column, Row, Rows
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.tally import Counts, Finding, Share
from napari_gametes.sperm.classify.model import ATYPICAL, NORMAL, SpermModel
from napari_gametes.sperm.classify.scoring import Scorer
from napari_gametes.sperm.heads import Heads

ENOUGH_HEADS = 200  # what laboratories score of a sample

SUMMARY_COLUMNS = (
    Column(
        "classified",
        "whole",
        "The distinct heads that have a class from a model or a person. The classes' shares are of these",
    ),
    Column("under_200", "flag", f"Whether `distinct_scored` is under {ENOUGH_HEADS}", is_headline=True),
    Column("atypical", "number", "Without a model, the heads that stand out from their own sample", is_headline=True),
    Column("threshold", "number", "The deviation under which a head passed", "SDs"),
)

_CLASS = "class"
_STANDS_OUT = "stands out"


def head_answers(frame: ScoredFrame[Heads]) -> Rows:
    """Give each head's class. Where no model grades the sample, only a person's counts."""
    graded = frame.rows["class"] if frame.scorer.classes else frame.reviewed
    return {_CLASS: graded, _STANDS_OUT: frame.rows["class"] == ATYPICAL}


def class_shares(model: SpermModel | None, findings: Collection[Finding]) -> list[Share]:
    """List the share of normal heads, those of a model's other classes, and those of a person's own."""
    of_model = model.classes if model else ()
    found = sorted(answer for question, answer in findings if question == _CLASS)
    names = dict.fromkeys([NORMAL, *of_model, *found])
    return [Share(name, _CLASS, name, name, is_headline=name == NORMAL) for name in names]


def summary_values(distinct: Counts, scorer: Scorer, threshold: float) -> Row:
    """Give a sample's `SUMMARY_COLUMNS`, and its note."""
    is_own_reference = scorer.template is not None and scorer.model is None
    classified = distinct.answered(_CLASS)
    sentences = []
    if is_own_reference:
        sentences.append("Heads are compared with their own sample, which gives the sample no grade.")
    if 0 < classified < distinct.scored:
        sentences.append(f"The shares are of the {classified} of {distinct.scored} heads that a person gave a class.")
    return {
        "classified": classified,
        "under_200": distinct.scored < ENOUGH_HEADS,
        "atypical": distinct.findings[_STANDS_OUT, True] if is_own_reference else np.nan,
        "threshold": threshold,
        "note": " ".join(sentences),
    }
