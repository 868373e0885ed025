"""A review, or a tracked results folder, as layer data."""

from pathlib import Path

import numpy as np
import pandas as pd

from napari_gametes.core.labels import outlines_in
from napari_gametes.io.images import open_frames
from napari_gametes.io.tables import read_table
from napari_gametes.layers.common import LayerData
from napari_gametes.layers.lazy import stack_of
from napari_gametes.layers.oocyte import oocyte_layers
from napari_gametes.layers.sperm import sperm_layers
from napari_gametes.layers.track import Recording
from napari_gametes.oocyte.tables import Row
from napari_gametes.results.folder import ResultsFolder
from napari_gametes.review.sperm import SpermReview
from napari_gametes.review.start import AnyReview
from napari_gametes.sperm.analysis import deviation_map


def review_layers(review: AnyReview) -> list[LayerData]:
    if isinstance(review, SpermReview):
        fields, shape = review.fields, review.images.shape
        maps = stack_of(
            len(fields),
            shape,
            "float32",
            lambda plane: deviation_map(fields[plane].heads, fields[plane].scorer.template, shape),
        )
        return sperm_layers(review.table(), review.masks(), maps, review.threshold)
    interval = review.pipeline.settings.neighbour_interval
    return oocyte_layers(review.table(), review.masks(), review.cells, review.bodies, interval, review.shown_threshold)


def read_recording(folder: ResultsFolder, file: str) -> Recording:
    with open_frames(folder.mask(file), stack="frames") as masks:
        recording = Recording((masks.shape[0], masks.shape[1]))
        for frame, mask in enumerate(masks):
            recording.outlines[frame] = outlines_in(mask, 48)[1].astype(np.float32)
            recording.cells[frame], recording.bodies[frame] = [], []
    for rows, name in ((recording.cells, "oocytes"), (recording.bodies, "polar_bodies")):
        for row in _rows(folder.table(name)):
            rows[row["frame"]].append(row)
    recording.events = _rows(folder.table("events"))
    return recording


def _rows(path: Path) -> list[Row]:
    table = read_table(path, ["frame", "label"])
    for name, column in table.items():
        if name == "polar_body":
            table[name] = column.str.lower() == "true"
        elif name not in ("sample", "file", "status", "event"):
            table[name] = pd.to_numeric(column.str.replace(",", "."), errors="coerce")
    return table.dropna(subset="frame").astype({"frame": int, "label": int}).to_dict("records")
