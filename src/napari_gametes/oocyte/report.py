"""What the report shows of an oocyte sample."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_gametes.core.cells import SCORED
from napari_gametes.core.classes import class_title
from napari_gametes.core.columns import Row
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.report import GALLERY_SIZE, Gallery, ReportStyle
from napari_gametes.oocyte.bodies import NO_POLAR_BODY, polar_bodies
from napari_gametes.oocyte.oocytes import UNJUDGED, Oocytes
from napari_gametes.oocyte.paper import COSINE_THRESHOLD
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Array, Bytes
from napari_gametes.vision.drawing import Overlay, corners

if TYPE_CHECKING:
    from napari_gametes.oocyte.analysis import OocyteAnalysis

LEGEND = {"membrane": palette.MEMBRANE, "polar body": palette.POLAR_BODY}
_PORTRAIT_REACH = 1.7  # radii from the centre: the zona and a little more


def portrait(
    frame: ScoredFrame[Oocytes], row: int, read_picture: Callable[[], Array | None], side: int = 180
) -> Bytes | None:
    """Draw one oocyte with its results.

    Parameters
    ----------
    frame : ScoredFrame
        The results of its frame.
    row : int
        The cell.
    read_picture : callable
        Gives the frame's pixels, or None where the image is no longer there.
    side : int
        In pixels.

    Returns
    -------
    (side, side, 3) uint8 array or None
        Smaller where the picture's edge cuts it.
    """
    picture = read_picture()
    if picture is None:
        return None
    centre = frame.cells.centres[row]
    reach = _PORTRAIT_REACH * frame.cells.radii[row]
    overlay = Overlay(picture, side, np.concatenate([centre - reach, centre + reach]))
    _draw(overlay, frame, range(len(frame.cells)))
    return overlay.pixels


def _draw(overlay: Overlay, frame: ScoredFrame[Oocytes], rows: Sequence[int]) -> dict[str, str]:
    legend = {}
    colours = frame.analysis.colours(frame.rows)
    bodies = polar_bodies(frame)
    for row in rows:
        overlay.line(frame.cells.outlines[row], colours[row])
        without_class = "no class" if frame.rows["status"][row] == SCORED else "not judged"
        legend[class_title(frame.rows["class"][row]) or without_class] = colours[row]
        for body in bodies[row]:
            overlay.line(corners(*body.box), palette.POLAR_BODY)
            legend["polar body (box)"] = palette.POLAR_BODY
    return legend


def _first(cells: pd.DataFrame, visible: bool) -> pd.DataFrame:
    return cells[(cells.status == SCORED) & cells.polar_body.eq(visible)].head(GALLERY_SIZE)


def _unjudged(cells: pd.DataFrame) -> pd.DataFrame:
    """Choose cells of each status in turn, so that many of one do not hide another."""
    unjudged = cells[cells.status.isin(UNJUDGED)]
    return unjudged.iloc[unjudged.groupby("status").cumcount().argsort(kind="stable")].head(GALLERY_SIZE)


def _caption(cell: Row) -> str:
    name = "" if pd.isna(cell["class"]) else class_title(cell["class"])
    score = "" if pd.isna(cell["score"]) else f"score {cell['score']:.2f}"
    details = [score] if cell["status"] == SCORED else [cell["status"]]
    if pd.notna(cell["polar_body_frame"]) and cell["polar_body_frame"] != cell["frame"]:
        details.append(f"shown in frame {cell['polar_body_frame']:.0f}")
    return ", ".join(filter(None, [name, *details, "drawn" if cell["drawn"] else ""]))


def _method(analysis: "OocyteAnalysis") -> dict[str, str]:
    settings = analysis.settings.in_force()
    cosine = f"{settings.cosine_threshold:g}; the paper's is {COSINE_THRESHOLD}"
    if settings.search == "ring":
        cosine = f"none in the ring search; the paper's is {COSINE_THRESHOLD}"
    elif settings.cosine_threshold == COSINE_THRESHOLD:
        cosine = f"{COSINE_THRESHOLD}, the paper's"
    return {
        "Finder": "the paper's steps" if settings.segmentation == "paper" else "the bundled networks",
        "Cosine threshold": cosine,
        "Least score": f"{settings.min_score:g}",
    }


REPORT = ReportStyle(
    score_column="score",
    score_title="Polar body score",
    cut_off=lambda analysis: analysis.settings.min_score,
    method=_method,
    galleries=(
        Gallery("Polar body visible", partial(_first, visible=True)),
        Gallery(NO_POLAR_BODY.capitalize(), partial(_first, visible=False)),
        Gallery("Counted, with no verdict on the polar body", _unjudged),
    ),
    draw=_draw,
    portrait_side=_PORTRAIT_REACH,  # as many diameters a side as radii from the centre
    caption=_caption,
    caution="A polar body that is not visible may lie behind the cell.",
)
