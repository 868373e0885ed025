"""Build a small table quickly. pandas's own constructor would take a fifth of a video frame's time."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

_TEXT = frozenset(
    {
        "sample",
        "file",
        "status",
        "class",
        "machine_status",
        "machine_class",
        "reviewed_class",
        "polar_body",
        "machine_polar_body",
        "reviewed_polar_body",
        "reviewed",
    }
)
_WHOLE = frozenset({"frame", "label"})


@cache
def _layout(names: tuple[str, ...]) -> tuple[pd.Index, dict[type, list[int]]]:
    places: dict[type, list[int]] = {}
    for place, name in enumerate(names):
        places.setdefault(object if name in _TEXT else np.int64 if name in _WHOLE else np.float64, []).append(place)
    return pd.Index(names), places


def table_of(names: tuple[str, ...], columns: Mapping[str, Sequence[Any] | np.ndarray]) -> pd.DataFrame:
    """Columns that hold text, or a yes or no that may be unknown, have the type `object`."""
    index, places = _layout(names)
    blocks: list[tuple[np.ndarray, np.ndarray]] = [
        (np.array([columns[names[place]] for place in where], kind), np.array(where)) for kind, where in places.items()
    ]
    return create_dataframe_from_blocks(blocks, pd.RangeIndex(len(columns[names[0]])), index.copy())
