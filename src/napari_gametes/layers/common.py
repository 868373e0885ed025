"""What the layers of both analyses share."""

from typing import Any

import numpy as np
import pandas as pd

from napari_gametes.vision.arrays import Array
from napari_gametes.vision.palette import UNSCORED, rgb

LayerData = tuple[Any, dict[str, Any], str]
ROLE = "gametes_role"
MAX_NARROW_ID = 60_000  # labels up to this are shown as 16 bits, with room for painted ones
_MAX_SPARSE_ID = 1_000_000


def layer(role: str, kind: str, data: Any, **options: Any) -> LayerData:
    """`role` names the layer, and lets a later run find it again."""
    return data, {"name": role, "metadata": {ROLE: role}, **options}, kind


def label_features(table: pd.DataFrame) -> pd.DataFrame:
    """Row n describes label n: napari's hover text goes by the `index` column, but its table by position."""
    rows = table.drop(columns="plane").rename(columns={"id": "index"}).set_index("index")
    highest = int(table["id"].max()) if len(table) else 0
    features = (
        rows.reindex(range(highest + 1) if highest < _MAX_SPARSE_ID else [0, *rows.index])
        .rename_axis("index")
        .reset_index()
    )
    for name, column in features.items():
        if name in ("label", "frame"):
            features[name] = column.fillna(0).astype(int)
        elif not pd.api.types.is_numeric_dtype(column):
            features[name] = column.astype(object).where(column.notna(), "")
    return features


def label_colours(colours: dict[int, str]) -> Array | dict[int | None, Array]:
    """A colour map in which newly painted labels are white.

    napari applies an array, whose row n colours label n, on the graphics card. A dictionary is many times slower.
    """
    rgba = {colour: np.array([*rgb(colour), 255], np.float32) / 255 for colour in {*colours.values(), UNSCORED}}
    if (highest := max(colours, default=0)) > MAX_NARROW_ID:
        return {None: rgba[UNSCORED], **{value: rgba[colour] for value, colour in colours.items()}, 0: np.zeros(4)}
    rows = np.tile(rgba[UNSCORED], (highest + 256, 1))
    rows[list(colours)] = np.array([rgba[colour] for colour in colours.values()]).reshape(-1, 4)
    rows[0] = 0
    return rows


def placed(points: Array, plane: int | Array, stacked: bool) -> Array:
    """(y, x) points, with their plane in front in a stack."""
    return np.column_stack([np.broadcast_to(plane, len(points)), points]) if stacked else np.asarray(points, float)


def shapes(
    role: str, data: list[Array], kind: str, colour: str, stacked: bool, width: float, **options: Any
) -> LayerData:
    style = {"edge_color": colour, "face_color": "transparent", "edge_width": width, "opacity": 1.0}
    return layer(role, "shapes", data, shape_type=kind, ndim=2 + stacked, **style, **options)


def line_width(shape: tuple[int, ...]) -> float:
    return max(1.0, max(shape[-2:]) / 400)
