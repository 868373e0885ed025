"""Sperm results as layers: masks coloured by class, deviation scores, and the deviation map."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from napari_gametes.core.cells import SCORED
from napari_gametes.layers.common import LayerData, label_colours, label_features, layer, line_width, placed
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.palette import EXCLUDED, class_colours

HEADS, SCORES, MAP = "heads", "deviation", "deviation map"


def head_colours(rows: Mapping[str, Any]) -> list[str]:
    classes = [name if isinstance(name, str) else "" for name in rows["class"]]
    colours = class_colours(classes)
    return [
        colours[name] if status == SCORED else EXCLUDED for name, status in zip(classes, rows["status"], strict=True)
    ]


def sperm_layers(table: pd.DataFrame, masks: Any, departures: Any, threshold: float) -> list[LayerData]:
    """`table` has the columns of heads.csv, with each head's `id` and `plane`."""
    stacked, shown = masks.ndim == 3, table[table.status != "missing"]
    colours = label_colours(dict(zip(table["id"].tolist(), head_colours(table), strict=True)))
    return [
        layer(
            MAP,
            "image",
            departures,
            colormap="inferno",
            blending="additive",
            contrast_limits=[0, 1.5 * threshold],
            visible=False,
        ),
        layer(
            SCORES,
            "points",
            placed(shown[["y", "x"]].to_numpy(), shown["plane"].to_numpy(), stacked),
            ndim=masks.ndim,
            features=score_features(shown),
            size=2 * line_width(masks.shape),
            face_color="white",
            border_width=0,
            text={
                "string": "{shown}",
                "color": "white",
                "size": 9,
                "anchor": "upper_left",
                "translation": _text_offset(shown, stacked),
            },
        ),
        layer(HEADS, "labels", masks, features=label_features(table), colormap=colours, opacity=0.55),
    ]


def score_features(table: pd.DataFrame) -> pd.DataFrame:
    """`shown` is the text beside a head: its deviation, or why it was left out."""
    scores = table.deviation.map(lambda value: "" if np.isnan(value) else f"{value:.1f}").astype(object)
    return pd.DataFrame(
        {"head": table["id"], "deviation": table.deviation, "shown": scores.where(table.status == SCORED, table.status)}
    ).reset_index(drop=True)


def _text_offset(table: pd.DataFrame, stacked: bool) -> Array:
    reach = 0.12 * table.length_px.median() if len(table) else 0.0
    return np.array([0.0] * stacked + [-reach, reach])
