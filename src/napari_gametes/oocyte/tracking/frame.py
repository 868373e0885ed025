"""The tracking result of one frame, and the columns of the tracking tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from napari_gametes.core.columns import LABEL, SAMPLE, Column, Row, Rows, Table, split_rows
from napari_gametes.oocyte.bodies import polar_bodies
from napari_gametes.oocyte.oocytes import ZONA_OUTER, Oocytes
from napari_gametes.oocyte.stills.analysis import OocyteResult
from napari_gametes.oocyte.stills.columns import OOCYTES, PIPETTES, POLAR_BODIES
from napari_gametes.oocyte.tracking.control import Command
from napari_gametes.oocyte.tracking.events import (
    USUAL_STEP_S,
    Event,
    EventDetector,
    Observation,
    State,
    Target,
    turn_to,
)
from napari_gametes.oocyte.tracking.volume import volume_about_axis
from napari_gametes.oocyte.zona import edge_distances
from napari_gametes.vision.geometry import unit_vector

_TIME = Column("time_s", "number", "The time since the first frame; empty if the frame rate is unknown", "s")
_TIMESTAMP = Column("timestamp", "text", "The wall-clock time, in ISO 8601 and UTC; only for the frames of a live run")
_REASON = Column(
    "reason",
    "text",
    "Why the polar body is hidden: `cell lost`, `cut by the border`, `too small`, `not one whole cell`, "
    "`turned away`, `out of focus`, `covered` or `unclear`",
)
_BOX = tuple(
    Column(f"polar_body_{side}", "number", f"The {side} of the polar body's box", "px")
    for side in ("top", "left", "bottom", "right")
)
TRACKING_COLUMNS = (
    _TIME,
    Column(
        "turn_deg", "number", "The shortest turn that brings the polar body to the target; clockwise is positive", "°"
    ),
    Column("target_clock", "number", "The target's clock position in this frame"),
    Column(
        "state",
        "text",
        "The state after the cell's events so far: `searching`, `visible`, `in_position`, `hidden` or `disappeared`",
    ),
    _REASON,
    *_BOX,
    _TIMESTAMP,
    Column("machine_state", "text", "The state without the user's corrections"),
    *(Column(f"{name}_um", "number", f"`{name}` in µm", "µm") for name in ("y", "x", "polar_body_y", "polar_body_x")),
    *(
        Column(f"zona_{axis}{suffix}", "number", f"The {axis} of the zona's outer edge at the target hour", unit)
        for axis in "yx"
        for suffix, unit in (("", "px"), ("_um", "µm"))
    ),
    *(
        Column(f"volume_{suffix}", "number", "The cytoplasm's volume, if it is round about the target's axis", unit)
        for suffix, unit in (("um3", "µm³"), ("px", "px³"))
    ),
    Column("aspirating", "flag", "Whether the controller says that it aspirates"),
    Column("removed_percent", "number", "The volume that has gone since the controller first aspirated", "%"),
    Column("removed_um3", "number", "The same, as a volume", "µm³"),
)
TRACKED_OOCYTES: Table = Table(OOCYTES.name, (OOCYTES, *TRACKING_COLUMNS))
EVENTS: Table = Table(
    "events",
    (
        Column("frame", "whole", "The frame at which the change began"),
        Column("confirmed_frame", "whole", "The frame at which it was reported"),
        _TIME,
        LABEL,
        Column(
            "event",
            "text",
            "`appeared`, `in_position`, `left_position`, `hidden`, `disappeared`, `cell_lost` or `cell_found`",
        ),
        _REASON,
        _TIMESTAMP,
    ),
)
TRACKED_SAMPLES = Table(
    "samples",
    (
        SAMPLE,
        Column("frames", "whole", "The number of tracked frames", is_headline=True),
        Column("scored", "whole", "The number of cells that were scored in at least one frame", is_headline=True),
        Column("excluded", "whole", "The number of other cells", is_headline=True),
        Column("events", "whole", "The number of rows in events.csv", is_headline=True),
        Column("note", "text", "Warnings about the results"),
    ),
)


@dataclass(frozen=True)
class CellState:
    """A cell's `state` in one frame, the `reason` if that is `hidden`, and the state before any correction.

    `Observation` describes the other attributes.
    """

    state: State
    reason: str
    machine_state: str
    is_aspirating: bool = False
    removed: float | None = None

    @classmethod
    def of(cls, detector: EventDetector) -> Self:
        """Return the current state of an event detector."""
        seen = detector.observation
        return cls(detector.state, detector.reason, detector.state, seen.is_aspirating, seen.removed)


_UNTRACKED = CellState("searching", "", "")  # the state of a cell that only the user drew


@dataclass(frozen=True, eq=False, repr=False)
class TrackedFrame(OocyteResult):
    """One frame's oocytes, which keep their labels from frame to frame.

    Attributes
    ----------
    target : Target
        The target position in this frame.
    time_s : float or None
        Seconds since the first frame, if known.
    events : list of Event
        The events that this frame confirmed, each with the columns of events.csv.
    timestamp : str or None
        When a live run's frame arrived, in ISO 8601 and UTC.
    step_s : float
        The seconds since the last frame that was analysed.
    states : mapping of int to CellState
        Each cell's state, by label. They are also in the `table`.
    sightings : mapping of int to Observation
        The observations from which the events were derived, by label.
    lost : sequence of int
        The labels of the cells that were reported lost, and may still return. They have no row.
    following : int or None
        The label of the only cell that is reported, if one was chosen.
    commands : sequence of Command
        The commands that took effect at this frame.
    refused : sequence of str
        The reason for each command that was refused.
    identity : str
        The image's content hash, to which corrections refer. Only a frame that was read from a file has one.
    """

    target: Target = field(kw_only=True)
    time_s: float | None = None
    events: list[Event] = field(default_factory=list)
    timestamp: str | None = None
    step_s: float = USUAL_STEP_S
    states: Mapping[int, CellState] = field(default_factory=dict)
    sightings: Mapping[int, Observation] = field(default_factory=dict)
    lost: Sequence[int] = ()
    following: int | None = None
    commands: Sequence[Command] = ()
    refused: Sequence[str] = ()
    identity: str = ""

    def __repr__(self) -> str:
        """Describe the result in one line."""
        return f"<TrackedFrame {self.frame}: {len(self.cells)} oocytes, {len(self.events)} events>"

    @property
    def frame(self) -> int:
        """Its number, from 0."""
        return self.scored.place.frame

    @cached_property
    def rows(self) -> Rows:
        """Its rows of oocytes.csv, as one array per column."""
        rows = self.scored.rows
        target = self.target.clock
        count = len(self.cells)
        states = [self.states.get(label, _UNTRACKED) for label in self.cells.labels.tolist()]
        boxes = np.full((count, len(_BOX)), np.nan)
        for row, bodies in enumerate(polar_bodies(self.scored)):
            if rows["polar_body"][row]:
                boxes[row] = bodies[0].box
        return (
            rows
            | self._rows_for_a_controller(states)
            | {
                "time_s": np.full(count, np.nan if self.time_s is None else self.time_s),
                "turn_deg": np.array([turn_to(clock, target) for clock in rows["clock"]], dtype=float),
                "target_clock": np.full(count, target),
                "state": np.array([each.state for each in states], dtype=object),
                "reason": np.array([each.reason for each in states], dtype=object),
                **{side.name: values for side, values in zip(_BOX, boxes.T, strict=True)},
                "timestamp": np.full(count, self.timestamp or "", dtype=object),
                "machine_state": np.array([each.machine_state for each in states], dtype=object),
            }
        )

    def _rows_for_a_controller(self, states: list[CellState]) -> Rows:
        cells, rows, pixel_size = self.cells, self.scored.rows, self.scored.place.pixel_size or np.nan
        angle = self.target.angle
        to_zona = np.array([_zona_distance(cells, row, angle) for row in range(len(cells))])
        zona_y, zona_x = (cells.centres + to_zona[:, None] * unit_vector(angle)).T
        places = {name: rows[name] for name in ("y", "x", "polar_body_y", "polar_body_x")}
        places |= {"zona_y": zona_y, "zona_x": zona_x}
        volumes = np.where(np.isnan(rows["area_px"]), np.nan, volume_about_axis(cells.outlines, cells.centres, angle))
        removed = np.array([each.removed for each in states], dtype=float)
        return {
            **places,
            **{f"{name}_um": values * pixel_size for name, values in places.items()},
            "volume_px": volumes,
            "volume_um3": volumes * pixel_size**3,
            "aspirating": np.array([each.is_aspirating for each in states], dtype=object),
            "removed_percent": 100 * removed,
            "removed_um3": volumes * pixel_size**3 * removed / (1 - removed),
        }

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row per cell, as in the oocytes.csv of tracking."""
        return TRACKED_OOCYTES.data_frame(self.rows)

    def cell_rows(self) -> list[Row]:
        """List its rows of oocytes.csv."""
        return split_rows(self.rows)

    def body_rows(self) -> list[Row]:
        """List its rows of polar_bodies.csv."""
        return split_rows(self.scored.tables[POLAR_BODIES.name])

    def pipette_rows(self) -> list[Row]:
        """List its rows of pipettes.csv."""
        return split_rows(self.scored.tables[PIPETTES.name])


def _zona_distance(cells: Oocytes, row: int, angle: float) -> float:
    """Return how far the zona's outer edge lies from a cell's centre in one direction, or NaN if it does not show."""
    known = [part.points[np.isfinite(part.points[:, 0])] for part in cells.parts_named(row, ZONA_OUTER)]
    return float(edge_distances([each for each in known if len(each)], cells.centres[row], np.array([angle]))[0])
