"""The declarations with which a gamete configures its part of the report, which `study.report` writes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from napari_gametes.core.columns import Row, Rows
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.vision.arrays import Bytes, Floats
from napari_gametes.vision.drawing import Overlay

GALLERY_SIZE = 8  # one printed row


@dataclass(frozen=True)
class Gallery:
    """A titled row of individual cells in the report.

    `choose` takes rows of the cell table and returns the few to show. It is called repeatedly with its previous choice
    followed by the next rows, so that a sample need not be in memory all at once.
    """

    title: str
    choose: Callable[[pd.DataFrame], pd.DataFrame]


@dataclass(frozen=True)
class ReportStyle:
    """One gamete's part of the report.

    Attributes
    ----------
    score_column, score_title : str
        The column that decides a cell's result, and the label of its histogram.
    cut_off : callable
        Takes the analysis and returns the threshold on that column, or None if no result depends on it.
    method : callable
        Takes the analysis and returns short descriptions of the finder and the thresholds, by title.
    galleries : tuple of Gallery
        The cells that are shown individually.
    draw : callable
        Draws the results of some rows of a frame on an overlay, and returns the legend of the colours it used.
    thumbnail_side : float
        The side of a cell's thumbnail, in cell lengths.
    caption : callable
        Takes a cell's row and returns its thumbnail's caption.
    doubts : callable
        Takes rows of the cell table and the analysis. Returns a (cells,) array that is highest for the least certain
        verdicts, and NaN for cells without one.
    stored_thumbnail : callable, optional
        Takes a frame and a row, and returns an 8-bit thumbnail from the stored results, for when the image is missing.
    caution : str
        A warning that is printed above every sample.
    """

    score_column: str
    score_title: str
    cut_off: Callable[[Any], float | None]
    method: Callable[[Any], dict[str, str]]
    galleries: tuple[Gallery, ...]
    draw: Callable[[Overlay, ScoredFrame[Any], Sequence[int]], dict[str, str]]
    thumbnail_side: float
    caption: Callable[[Row], str]
    doubts: Callable[[Rows, Any], Floats]
    stored_thumbnail: Callable[[ScoredFrame[Any], int], Bytes] | None = None
    caution: str = ""
