"""How a gamete says what its part of the report shows. The report itself is made in `study.report`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from napari_gametes.core.columns import Row
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.vision.arrays import Array, Bytes
from napari_gametes.vision.drawing import Overlay

GALLERY_SIZE = 12  # two printed rows


@dataclass(frozen=True)
class Gallery:
    """Some cells of a sample that are shown one by one.

    Attributes
    ----------
    title : str
        Its heading.
    choose : callable
        From rows of the table of cells to the few that are shown. It is given its last choice and then the next
        rows, again and again, so that a sample need not be held whole.
    """

    title: str
    choose: Callable[[pd.DataFrame], pd.DataFrame]


@dataclass(frozen=True)
class ReportStyle:
    """One gamete's part of the report.

    Attributes
    ----------
    score_column, score_title : str
        The column on which a verdict rests, and the label of its histogram.
    cut_off : callable
        From the analysis to the value at which that verdict changes.
    galleries : tuple of Gallery
        The cells that are shown one by one.
    draw : callable
        Draws a frame's results on an overlay, and returns the meaning of each colour that it used.
    portrait : callable
        From a frame, a row in it, and a function that reads its picture, to the 8-bit picture of one cell.
        That function gives None where the image is no longer there, and so may this.
    caption : callable
        From a cell's row to the words under its portrait.
    caution : str
        Stands above every sample.
    """

    score_column: str
    score_title: str
    cut_off: Callable[[Any], float]
    galleries: tuple[Gallery, ...]
    draw: Callable[[Overlay, ScoredFrame[Any]], dict[str, str]]
    portrait: Callable[[ScoredFrame[Any], int, Callable[[], Array | None]], Bytes | None]
    caption: Callable[[Row], str]
    caution: str = ""
