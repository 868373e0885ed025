"""The figures, galleries and captions of an oocyte sample in the report."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_gametes.core.cells import SCORED
from napari_gametes.core.classes import class_title
from napari_gametes.core.columns import Row
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.report import GALLERY_SIZE, Gallery, ReportStyle
from napari_gametes.oocyte.bodies import NO_POLAR_BODY, near_miss, polar_bodies
from napari_gametes.oocyte.oocytes import UNSCORED_STATUSES, Oocytes
from napari_gametes.oocyte.paper import COSINE_THRESHOLD
from napari_gametes.vision import palette
from napari_gametes.vision.drawing import Overlay, box_outline

if TYPE_CHECKING:
    from napari_gametes.oocyte.stills.analysis import OocyteAnalysis

LEGEND = {"membrane": palette.MEMBRANE, "polar body": palette.POLAR_BODY}
_THUMBNAIL_HALF_SIDE = 1.7  # radii from the centre: the zona and a little more


def _draw_cells(overlay: Overlay, frame: ScoredFrame[Oocytes], rows: Sequence[int]) -> dict[str, str]:
    legend = {}
    colours = frame.analysis.colours(frame.rows)
    bodies = polar_bodies(frame)
    for row in rows:
        colour = palette.MEMBRANE if colours[row] == palette.UNSCORED else colours[row]
        overlay.line(frame.cells.outlines[row], colour)
        without_class = "no class" if frame.rows["status"][row] == SCORED else "not scored"
        legend[class_title(frame.rows["class"][row]) or without_class] = colour
        for body in bodies[row]:
            overlay.line(box_outline(*body.box), palette.POLAR_BODY)
            legend["polar body (box)"] = palette.POLAR_BODY
        if candidate := near_miss(frame, row):
            overlay.line(box_outline(*candidate.box), palette.CANDIDATE)
            legend["best candidate, rejected"] = palette.CANDIDATE
    return legend


def _first_scored(cells: pd.DataFrame, visible: bool) -> pd.DataFrame:
    return cells[(cells.status == SCORED) & cells.polar_body.eq(visible)].head(GALLERY_SIZE)


def _unscored(cells: pd.DataFrame) -> pd.DataFrame:
    """Choose unscored cells from each status in turn, so that a common status does not crowd out a rare one."""
    unscored = cells[cells.status.isin(UNSCORED_STATUSES)]
    return unscored.iloc[unscored.groupby("status").cumcount().argsort(kind="stable")].head(GALLERY_SIZE)


def _caption(cell: Row) -> str:
    name = "" if pd.isna(cell["class"]) else class_title(cell["class"])
    score = "" if pd.isna(cell["score"]) else f"score {cell['score']:.2f}"
    verdict = "" if pd.isna(cell["polar_body"]) else "polar body" if cell["polar_body"] else "none seen"
    details = [verdict, score] if cell["status"] == SCORED else [cell["status"]]
    if pd.notna(cell["polar_body_frame"]) and cell["polar_body_frame"] != cell["frame"]:
        details.append(f"shown in frame {cell['polar_body_frame']:.0f}")
    return ", ".join(filter(None, [name, *details, "drawn" if cell["drawn"] else ""]))


def _describe_method(analysis: "OocyteAnalysis") -> dict[str, str]:
    settings = analysis.settings.effective()
    cosine = f"{settings.cosine_threshold:g}; the paper's is {COSINE_THRESHOLD}"
    if settings.search == "ring":
        cosine = f"none in the ring search; the paper's is {COSINE_THRESHOLD}"
    elif settings.cosine_threshold == COSINE_THRESHOLD:
        cosine = f"{COSINE_THRESHOLD}, the paper's"
    return {
        "Finder": "the paper's steps" if settings.segmentation == "paper" else "the bundled networks",
        "Cosine threshold": cosine,
        "Minimum score": f"{settings.min_score:g}",
    }


REPORT = ReportStyle(
    score_column="score",
    score_title="Polar body score",
    cut_off=lambda analysis: analysis.settings.min_score,
    method=_describe_method,
    galleries=(
        Gallery("Polar body visible", partial(_first_scored, visible=True)),
        Gallery(NO_POLAR_BODY.capitalize(), partial(_first_scored, visible=False)),
        Gallery("Counted, but not scored for a polar body", _unscored),
    ),
    draw=_draw_cells,
    thumbnail_side=_THUMBNAIL_HALF_SIDE,  # in diameters, which equals the half-side in radii
    caption=_caption,
    doubts=lambda rows, analysis: -np.abs(rows["score"] - analysis.settings.min_score),
    caution="A polar body that is not visible may lie behind the cell.",
)
