"""The sperm-specific content of the report."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_gametes.core.cells import SCORED
from napari_gametes.core.columns import Row, Rows
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.report import GALLERY_SIZE, Gallery, ReportStyle
from napari_gametes.sperm.findings import VIABLE
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.paper import THRESHOLD
from napari_gametes.sperm.parts.flagella import describe_flagella
from napari_gametes.sperm.parts.names import DROPLET, TAIL
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.stills.layers import PART_COLOURS
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.drawing import Overlay

if TYPE_CHECKING:
    from napari_gametes.sperm.stills.analysis import SpermAnalysis

_THUMBNAIL_SIDE = 2.0  # head lengths: enough to show the midpiece


def _select_most_deviant(heads: pd.DataFrame) -> pd.DataFrame:
    return heads.dropna(subset="deviation").sort_values("deviation", ascending=False, kind="stable").head(GALLERY_SIZE)


def _draw_cells(overlay: Overlay, frame: ScoredFrame[Heads], rows: Sequence[int]) -> dict[str, str]:
    legend = {}
    colours = frame.analysis.colours(frame.rows)
    flagella = describe_flagella(frame.cells)
    for row in rows:
        overlay.line(frame.cells.outlines[row], colours[row])
        flagellum = flagella[row]
        for points, name in ((flagellum.path, TAIL), (flagellum.droplet_outline, DROPLET)):
            if points is not None:
                overlay.line(points, PART_COLOURS[name], closed=name == DROPLET)
                legend[name] = PART_COLOURS[name]
        if frame.rows["status"][row] == SCORED:
            legend[frame.rows["class"][row] or "no class"] = colours[row]
        else:
            legend["excluded"] = colours[row]
    return legend


def _caption(head: Row) -> str:
    if head["status"] != SCORED:
        return head["status"]
    name = "" if pd.isna(head["class"]) else head["class"]
    deviation = "" if pd.isna(head["deviation"]) else f"{head['deviation']:.1f}"
    viable = "" if pd.isna(head[VIABLE]) else "live" if head[VIABLE] else "dead"
    return " ".join(filter(None, [name, deviation, viable]))


def _doubts(rows: Rows, analysis: "SpermAnalysis") -> Floats:
    """Rank heads by a learned model's confidence, or else by how close their deviation is to the threshold."""
    is_learned = _cut_off(analysis) is None
    doubts = 1 - rows["confidence"] if is_learned else -np.abs(rows["deviation"] - analysis.threshold)
    return np.where(rows["status"] == SCORED, doubts, np.nan)


def _cut_off(analysis: "SpermAnalysis") -> float | None:
    return analysis.threshold if analysis.model is None or analysis.model.uses_threshold else None


def describe_finder(settings: SpermSettings) -> str:
    """Describe the method that finds the heads when there is no taught finder."""
    return "the paper's steps" if settings.effective().segmentation == "paper" else "the bundled networks"


def _describe_method(analysis: "SpermAnalysis") -> dict[str, str]:
    threshold = _cut_off(analysis)
    if threshold is None:
        threshold_text = f"none, since a learned model gives the classes; the paper's is {THRESHOLD}"
    elif threshold == THRESHOLD:
        threshold_text = f"{THRESHOLD}, the paper's"
    else:
        threshold_text = f"{threshold:.4g}; the paper's is {THRESHOLD}"
    method = {"Finder": describe_finder(analysis.settings), "Threshold": threshold_text}
    if analysis.draws_parts:
        method["Tails"] = "traced and classified by networks that were trained on simulated cells only"
    if analysis.settings.stain != "none":
        method["Viability stain"] = analysis.settings.stain
    return method | ({"Gate": analysis.settings.gate} if analysis.settings.gate else {})


REPORT = ReportStyle(
    score_column="deviation",
    score_title="Deviation (SDs)",
    cut_off=_cut_off,
    method=_describe_method,
    galleries=(Gallery("Most deviant heads, with their deviation", _select_most_deviant),),
    draw=_draw_cells,
    thumbnail_side=_THUMBNAIL_SIDE,
    caption=_caption,
    doubts=_doubts,
    stored_thumbnail=lambda frame, row: frame.cells.views[row],
)
