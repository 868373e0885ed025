"""A tracked sequence as layers that follow the time slider."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field

import numpy as np
import pandas as pd

from napari_gametes.layers.common import LayerData, layer, line_width, placed
from napari_gametes.oocyte.tables import Row
from napari_gametes.oocyte.track.annotate import box_of, turn_arrow
from napari_gametes.oocyte.track.tracker import TrackedFrame
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Array

CONTOURS, BOXES, TURN, TRACKS = "tracked contours", "tracked polar bodies", "turn", "polar body tracks"


@dataclass
class Recording:
    """What was seen in each frame so far: outlines, rows and events, but no pixels."""

    shape: tuple[int, int]
    outlines: dict[int, Array] = field(default_factory=dict)
    cells: dict[int, list[Row]] = field(default_factory=dict)
    bodies: dict[int, list[Row]] = field(default_factory=dict)
    events: list[Row] = field(default_factory=list)

    def __deepcopy__(self, memo: object) -> "Recording":
        return self  # napari copies a layer's metadata with the layer

    def add(self, result: TrackedFrame) -> None:
        self.outlines[result.frame] = result.cells.outlines[:, ::6].copy()
        self.cells[result.frame], self.bodies[result.frame] = result.rows
        self.events += map(asdict, result.events)

    def table(self) -> pd.DataFrame:
        rows = [row | {"frame": frame} for frame, rows in self.cells.items() for row in rows]
        return pd.DataFrame(
            rows, columns=["label", "frame", "polar_body_y", "polar_body_x", "score", "clock", "turn_deg"]
        )


def frame_lines(recording: Recording, frame: int) -> dict[str, list[Array]]:
    """The lines of one frame, for each layer."""
    return {
        CONTOURS: [np.vstack([outline, outline[:1]]) for outline in recording.outlines[frame]],
        BOXES: [box_of(body)[[0, 1, 2, 3, 0]] for body in recording.bodies[frame]],
        TURN: [turn_arrow(cell) for cell in recording.cells[frame] if cell["polar_body"] is True],
    }


def line_layers(lines_of: Callable[[str], list[Array]], shape: tuple[int, int], ndim: int) -> list[LayerData]:
    """Vectors rather than shapes, which would be slow to add by the thousand."""
    layers = []
    for role, colour in ((CONTOURS, palette.MEMBRANE), (BOXES, palette.POLAR_BODY), (TURN, palette.CANDIDATE)):
        segments = [np.stack([line[:-1], np.diff(line, axis=0)], 1) for line in lines_of(role)]
        data = np.concatenate([np.zeros((0, 2, ndim)), *segments])
        layers.append(
            layer(
                role,
                "vectors",
                data,
                ndim=ndim,
                edge_color=colour,
                edge_width=line_width(shape),
                vector_style="line",
                opacity=1.0,
            )
        )
    return layers


def track_layers(recording: Recording) -> list[LayerData]:
    lines = {frame: frame_lines(recording, frame) for frame in recording.outlines}
    layers = line_layers(
        lambda role: [placed(line, frame, True) for frame in lines for line in lines[frame][role]], recording.shape, 3
    )
    seen = recording.table().dropna(subset="clock").sort_values(["label", "frame"])
    if len(seen):
        features = seen[["score", "clock", "turn_deg"]].astype(float).reset_index(drop=True)
        layers.append(
            layer(
                TRACKS,
                "tracks",
                seen.iloc[:, :4].to_numpy(float),
                features=features,
                tail_length=30,
                colormap="viridis",
            )
        )
    return layers
