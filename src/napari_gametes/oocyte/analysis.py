"""Analyse one picture of oocytes."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_gametes.core.labels import as_labels
from napari_gametes.core.picture import to_grey
from napari_gametes.core.tabular import table_of
from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.oocyte.classify.training import model_for
from napari_gametes.oocyte.extract import extract_oocytes
from napari_gametes.oocyte.oocytes import Oocytes
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.tables import BODY_COLUMNS, CELL_COLUMNS, Row, tabulate
from napari_gametes.vision.arrays import Array

PLACE = ("sample", "file", "frame")


@dataclass(frozen=True, eq=False)
class OocyteResult:
    """The oocytes of one picture. The tables and the label image are made when first asked for."""

    cells: Oocytes
    shape: tuple[int, int]
    settings: OocyteSettings
    frame: int = 0
    given_labels: Array | None = None

    @cached_property
    def rows(self) -> tuple[list[Row], list[Row]]:
        return tabulate(self.cells, self.settings.min_score, self.settings.pixel_size)

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row a cell, as in oocytes.csv."""
        return self._frame(self.rows[0], CELL_COLUMNS)

    @cached_property
    def polar_bodies(self) -> pd.DataFrame:
        """One row a polar body, as in polar_bodies.csv."""
        return self._frame(self.rows[1], BODY_COLUMNS)

    @cached_property
    def labels(self) -> Array:
        """The cytoplasm of each cell, with the values of the `label` column."""
        return self.cells.mask(self.shape) if self.given_labels is None else self.given_labels

    def _frame(self, rows: list[Row], columns: tuple[str, ...]) -> pd.DataFrame:
        place = {name: [value] * len(rows) for name, value in zip(PLACE, (None, None, self.frame), strict=True)}
        return table_of(PLACE + columns, place | {name: [row[name] for row in rows] for name in columns})


def analyze_oocytes(
    image: ArrayLike,
    *,
    settings: OocyteSettings | None = None,
    model: PolarBodyModel | str | Path | None = None,
    pixel_size: float | None = None,
    mask: ArrayLike | None = None,
) -> OocyteResult:
    """Find every oocyte in a grey or RGB image, measure it, and look for its polar body.

    `pixel_size` is in µm. A `mask` of the cytoplasm, as a label image, stands in for the segmentation.
    """
    settings, grey = settings or OocyteSettings(), to_grey(image)
    if pixel_size is not None:
        settings = settings.changed(pixel_size=pixel_size)
    labels = None if mask is None else as_labels(np.asarray(mask), grey.shape)
    return OocyteResult(
        extract_oocytes(grey, settings, model_for(settings, model), labels), grey.shape, settings, given_labels=labels
    )
