"""What the report shows of a sperm sample."""

import pandas as pd

from napari_gametes.core.cells import SCORED
from napari_gametes.core.columns import Row
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.report import GALLERY_SIZE, Gallery, ReportStyle
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.layers import head_colours
from napari_gametes.vision.drawing import Overlay

_EXAMPLES_A_STATUS = 4


def _most_deviant(heads: pd.DataFrame) -> pd.DataFrame:
    return heads.dropna(subset="deviation").sort_values("deviation", ascending=False, kind="stable").head(GALLERY_SIZE)


def _first_excluded(heads: pd.DataFrame) -> pd.DataFrame:
    excluded = heads[heads.status != SCORED]
    return excluded.groupby("status").head(_EXAMPLES_A_STATUS).sort_values("status", kind="stable")


def _draw(overlay: Overlay, frame: ScoredFrame[Heads]) -> dict[str, str]:
    legend = {}
    for row, colour in enumerate(head_colours(frame.rows, frame.analysis.settings.classes)):
        overlay.line(frame.cells.outlines[row], colour)
        if frame.rows["status"][row] == SCORED:
            legend[frame.rows["class"][row] or "no verdict"] = colour
        else:
            legend["excluded"] = colour
    return legend


def _caption(head: Row) -> str:
    return f"{head['deviation']:.1f} {head['class']}" if head["status"] == SCORED else head["status"]


REPORT = ReportStyle(
    score_column="deviation",
    score_title="Deviation",
    cut_off=lambda analysis: analysis.threshold,
    galleries=(Gallery("Most deviant heads", _most_deviant), Gallery("Excluded", _first_excluded)),
    draw=_draw,
    portrait=lambda frame, row, read_picture: frame.cells.views[row],
    caption=_caption,
)
