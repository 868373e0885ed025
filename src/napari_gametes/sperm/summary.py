"""What a sperm sample's row of samples.csv has of its own."""

import numpy as np
from scipy.special import pdtrc

from napari_gametes.core.columns import Column, Row, Rows
from napari_gametes.core.tally import Share, Tally
from napari_gametes.sperm.classify.model import ATYPICAL, NORMAL, SpermModel
from napari_gametes.sperm.classify.scoring import Scorer
from napari_gametes.vision.geometry import length_of

ENOUGH_HEADS = 200  # what laboratories score of a sample

SUMMARY_COLUMNS = (
    Column("under_200", "flag", f"Whether `distinct_scored` is under {ENOUGH_HEADS}", is_headline=True),
    Column("atypical", "number", "Without a model, the heads that stand out from their own sample", is_headline=True),
    Column("threshold", "number", "The deviation under which a head passed", "SDs"),
)

_SAME_PLACE = 0.15  # head lengths
_LEAST_MATCHES = 3
_MOST_COMPARED = 500  # heads of each picture; the work grows with the square
_CHANCE = 1e-6  # at which two separate fields are taken for one


def class_shares(model: SpermModel | None) -> list[Share]:
    """List the share of normal heads, and that of each other class that a model gives."""
    others = [name for name in model.classes if name != NORMAL] if model else []
    return [
        Share(NORMAL, "class", NORMAL, NORMAL, is_headline=True),
        *(Share(name, "class", name, name) for name in others),
    ]


def summary_values(tally: Tally, scorer: Scorer, threshold: float) -> Row:
    """Give a sample's `SUMMARY_COLUMNS`, and its note."""
    is_own_reference = scorer.template is not None and scorer.model is None
    note = scorer.note
    if is_own_reference:
        note = f"{note} Heads are compared with their own sample, which gives the sample no grade.".strip()
    return {
        "under_200": tally.distinct_scored < ENOUGH_HEADS,
        "atypical": tally.count("class", ATYPICAL) if is_own_reference else np.nan,
        "threshold": threshold,
        "note": note,
    }


def shows_same_heads(before: Rows, after: Rows) -> bool:
    """Tell whether far more objects lie in the same places in two pictures than chance would put there."""
    if min(len(before["y"]), len(after["y"])) < _LEAST_MATCHES:
        return False
    first = np.column_stack([before["y"], before["x"]])[:_MOST_COMPARED]
    second = np.column_stack([after["y"], after["x"]])[:_MOST_COMPARED]
    reach = _SAME_PLACE * np.median(after["length_px"])
    matches = int((length_of(first[:, None] - second) < reach).any(axis=0).sum())

    field_area = np.ptp(np.vstack([first, second]), axis=0).prod() + 1
    expected_by_chance = len(first) * len(second) * np.pi * reach**2 / field_area
    chance_of_so_many = pdtrc(matches - 1, expected_by_chance)  # Poisson
    return bool(matches >= _LEAST_MATCHES and chance_of_so_many < _CHANCE)
