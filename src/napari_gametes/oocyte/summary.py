"""One row of an oocyte run's samples.csv."""

import numpy as np
import pandas as pd

from napari_gametes.core.cells import SCORED
from napari_gametes.learning.metrics import wilson_interval
from napari_gametes.oocyte.tables import Row

_MEASURES = tuple(
    f"{name}_{unit}" for name in ("diameter", "zona_thickness", "perivitelline_width") for unit in ("um", "px")
)


def summarize(sample: str | None, cells: pd.DataFrame, is_video: bool) -> Row:
    """Frames of a video show the same cells again, so they give no interval."""
    scored = cells[cells.status == SCORED]
    count, visible = len(scored), int(scored.polar_body.eq(True).sum())
    low, high = wilson_interval(visible, count) if count and not is_video else (np.nan, np.nan)
    row: Row = {
        "sample": sample,
        "found": len(cells),
        "scored": count,
        "excluded": len(cells) - count,
        "polar_body_visible": visible,
    }
    row |= {"percent_visible": 100 * visible / count if count else np.nan, "ci_low": 100 * low, "ci_high": 100 * high}
    for name in _MEASURES:
        values = scored[name].astype(float)
        row |= {f"{name}_mean": values.mean(), f"{name}_sd": values.std()}
    return row
