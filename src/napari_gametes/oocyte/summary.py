"""The summary of a sample of oocytes, and its note on the cells that a percentage leaves out."""

from collections.abc import Mapping

import numpy as np

from napari_gametes.core.cells import SCORED
from napari_gametes.core.columns import Column, Row, Rows
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.tally import CLASSED, Counts, Percentage
from napari_gametes.oocyte.oocytes import UNSCORED_STATUSES, Oocytes

VISIBLE = Percentage("visible", "polar_body", True, "with a polar body", is_headline=True)
SUMMARY_COLUMNS = (
    Column(
        "distinct_cells",
        "whole",
        "The distinct cells that are scored, or counted but not scored: unresolved, cleaved, fragmented, cumulus",
        is_headline=True,
    ),
    Column("polar_body_visible", "whole", "The distinct scored cells that show a polar body", is_headline=True),
)

_WITHOUT_CLASS = "without class"  # the key under which the status of a counted cell without a class is tallied


def cell_results(frame: ScoredFrame[Oocytes]) -> Rows:
    """Return each cell's polar body result and class for the tally. A class counts whatever the cell's status."""
    rows = frame.rows
    return {
        VISIBLE.question: np.where(rows["status"] == SCORED, rows["polar_body"], ""),
        CLASSED: rows["class"],
        _WITHOUT_CLASS: np.where(frame.are_counted & (rows["class"] == ""), rows["status"], ""),
    }


def summary_values(distinct: Counts) -> Row:
    """Return a sample's values of the `SUMMARY_COLUMNS`, and its note."""
    return {
        "distinct_cells": distinct.counted,
        "polar_body_visible": VISIBLE.hits(distinct),
        "note": " ".join(filter(None, [_polar_body_note(distinct), _class_note(distinct)])),
    }


def _polar_body_note(distinct: Counts) -> str:
    """Return a note on which cells the polar body percentage covers, unless it covers all."""
    if distinct.scored == distinct.counted:
        return ""
    others = _format_counts(distinct.statuses)
    if not distinct.scored:
        return f"No cell could be scored for a polar body: {others}."
    return (
        f"The percentage with a polar body covers only the {distinct.scored} of {distinct.counted} cells that could be "
        f"scored. Not scored: {others}."
    )


def _class_note(distinct: Counts) -> str:
    """Return a note if only some cells have a class. Unscored cells are seldom representative of the rest."""
    classified = distinct.answered(CLASSED)
    without = distinct.answered(_WITHOUT_CLASS)
    if not classified or not without:
        return ""
    sentence = f"The class percentages cover the {classified} of {classified + without} cells that have a class."
    if missing := _format_counts({status: distinct.findings[_WITHOUT_CLASS, status] for status in UNSCORED_STATUSES}):
        sentence += f" Left out until you assign a class: {missing}. The maturation rate may be too high."
    return sentence


def _format_counts(cells: Mapping[str, int]) -> str:
    """Format the counts of the unscored statuses, such as ``2 cleaved, 1 cumulus``."""
    return ", ".join(f"{cells[status]} {status}" for status in UNSCORED_STATUSES if cells[status])
