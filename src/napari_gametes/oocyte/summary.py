"""What a sample of oocytes is summed up by, and what its note says of the cells that are missing from a share."""

from collections.abc import Mapping

import numpy as np

from napari_gametes.core.cells import SCORED
from napari_gametes.core.columns import Column, Row, Rows
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.tally import CLASSED, Counts, Share
from napari_gametes.oocyte.oocytes import UNJUDGED, Oocytes

VISIBLE = Share("visible", "polar_body", True, "with a polar body", is_headline=True)
SUMMARY_COLUMNS = (
    Column(
        "distinct_cells",
        "whole",
        "The distinct scored cells, and those that count without a verdict: unresolved, cleaved, fragmented, cumulus",
        is_headline=True,
    ),
    Column("polar_body_visible", "whole", "The distinct scored cells that show a polar body", is_headline=True),
)

_WITHOUT_CLASS = "without class"  # a question, whose answer is the status of a counted cell that has none


def cell_answers(frame: ScoredFrame[Oocytes]) -> Rows:
    """Say whether each cell shows a polar body. One with a class counts in the classes, whatever its status."""
    rows = frame.rows
    return {
        VISIBLE.question: np.where(rows["status"] == SCORED, rows["polar_body"], ""),
        CLASSED: rows["class"],
        _WITHOUT_CLASS: np.where(frame.are_counted & (rows["class"] == ""), rows["status"], ""),
    }


def summary_values(distinct: Counts) -> Row:
    """Give a sample's values of the `SUMMARY_COLUMNS`, and its note."""
    return {
        "distinct_cells": distinct.counted,
        "polar_body_visible": VISIBLE.hits(distinct),
        "note": " ".join(filter(None, [_on_verdicts(distinct), _on_classes(distinct)])),
    }


def _on_verdicts(distinct: Counts) -> str:
    """Say of how many cells the share with a polar body is, unless it is of all."""
    if distinct.scored == distinct.counted:
        return ""
    others = _listed(distinct.statuses)
    if not distinct.scored:
        return f"No cell could be judged for a polar body: {others}."
    return (
        f"The share with a polar body is of only the {distinct.scored} of {distinct.counted} cells that could be "
        f"judged; not of {others}."
    )


def _on_classes(distinct: Counts) -> str:
    """Say if only some cells have a class. Those without a verdict are seldom a fair sample of the rest."""
    classified = distinct.answered(CLASSED)
    without = distinct.answered(_WITHOUT_CLASS)
    if not classified or not without:
        return ""
    sentence = f"The classes' shares are of the {classified} of {classified + without} cells that have a class."
    if missing := _listed({status: distinct.findings[_WITHOUT_CLASS, status] for status in UNJUDGED}):
        sentence += f" Missing from them until you give a class: {missing}. A maturation rate may be too high."
    return sentence


def _listed(cells: Mapping[str, int]) -> str:
    """Write ``2 cleaved, 1 cumulus`` from the cells of each status."""
    return ", ".join(f"{cells[status]} {status}" for status in UNJUDGED if cells[status])
