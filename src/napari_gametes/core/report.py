"""How a gamete says what its part of the report shows. The report itself is made in `study.report`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from napari_gametes.core.columns import Row
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.vision.arrays import Bytes
from napari_gametes.vision.drawing import Overlay

GALLERY_SIZE = 8  # one printed row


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
        From the analysis to the value at which that verdict changes, or to None where none rests on it.
    method : callable
        From the analysis to a few words each, by their title, on the finder and on the thresholds.
    galleries : tuple of Gallery
        The cells that are shown one by one.
    draw : callable
        Draws the results of some rows of a frame on an overlay, and returns the meaning of each colour that it used.
    portrait_side : float
        That of one cell's picture, in the cell's own lengths.
    caption : callable
        From a cell's row to the words under its picture.
    stored_portrait : callable, optional
        From a frame and a row in it to an 8-bit picture that the results keep, for when the image is gone.
    caution : str
        Stands above every sample.
    """

    score_column: str
    score_title: str
    cut_off: Callable[[Any], float | None]
    method: Callable[[Any], dict[str, str]]
    galleries: tuple[Gallery, ...]
    draw: Callable[[Overlay, ScoredFrame[Any], Sequence[int]], dict[str, str]]
    portrait_side: float
    caption: Callable[[Row], str]
    stored_portrait: Callable[[ScoredFrame[Any], int], Bytes] | None = None
    caution: str = ""
