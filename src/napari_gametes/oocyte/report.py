"""What the report shows of an oocyte sample."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from napari_gametes.core.cells import SCORED
from napari_gametes.core.columns import Row
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.report import GALLERY_SIZE, Gallery, ReportStyle
from napari_gametes.oocyte.bodies import NO_POLAR_BODY, polar_bodies
from napari_gametes.oocyte.oocytes import Oocytes
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Array, Bytes
from napari_gametes.vision.drawing import Overlay, corners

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
    _draw(overlay, frame)
    return overlay.pixels


def _draw(overlay: Overlay, frame: ScoredFrame[Oocytes]) -> dict[str, str]:
    for outline, bodies in zip(frame.cells.outlines, polar_bodies(frame), strict=True):
        overlay.line(outline, palette.MEMBRANE)
        for body in bodies:
            overlay.line(corners(*body.box), palette.POLAR_BODY)
    return LEGEND


def _first(cells: pd.DataFrame, visible: bool) -> pd.DataFrame:
    return cells[(cells.status == SCORED) & cells.polar_body.eq(visible)].head(GALLERY_SIZE)


def _caption(cell: Row) -> str:
    return "" if pd.isna(cell["score"]) else f"score {cell['score']:.2f}"


REPORT = ReportStyle(
    score_column="score",
    score_title="Polar body score",
    cut_off=lambda analysis: analysis.settings.min_score,
    galleries=(
        Gallery("Polar body visible", partial(_first, visible=True)),
        Gallery(NO_POLAR_BODY.capitalize(), partial(_first, visible=False)),
    ),
    draw=_draw,
    portrait=portrait,
    caption=_caption,
    caution="A polar body that is not visible may lie behind the cell.",
)
