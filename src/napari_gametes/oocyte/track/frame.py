"""What tracking gives for one frame, and the tables that it fills."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from napari_gametes.core.columns import LABEL, SAMPLE, Column, Row, Rows, Table, each_row
from napari_gametes.oocyte.api import OocyteResult
from napari_gametes.oocyte.columns import OOCYTES, POLAR_BODIES
from napari_gametes.oocyte.track.events import Event, turn_to

_TIME = Column("time_s", "number", "Since the first frame. Empty where the frame rate is unknown", "s")
TRACKING_COLUMNS = (
    _TIME,
    Column(
        "turn_deg", "number", "The shortest turn that brings the polar body to the target; clockwise is positive", "°"
    ),
)
TRACKED_OOCYTES: Table = Table(OOCYTES.name, (OOCYTES, *TRACKING_COLUMNS))
EVENTS: Table = Table(
    "events",
    (
        Column("frame", "whole", "The frame at which the change began"),
        Column("confirmed_frame", "whole", "The frame at which it was reported"),
        _TIME,
        LABEL,
        Column("event", "text", "`appeared`, `in_position`, `hidden` or `disappeared`"),
    ),
)
TRACKED_SAMPLES = Table(
    "samples",
    (
        SAMPLE,
        Column("frames", "whole", "The frames that were tracked", is_headline=True),
        Column("scored", "whole", "The cells that were whole in some frame", is_headline=True),
        Column("excluded", "whole", "The others", is_headline=True),
        Column("events", "whole", "The rows of events.csv", is_headline=True),
        Column("note", "text", "What to know before trusting the results"),
    ),
)


@dataclass(frozen=True, eq=False)
class TrackedFrame(OocyteResult):
    """One frame's oocytes, which keep their labels from frame to frame.

    Attributes
    ----------
    time_s : float or None
        Seconds since the first frame, where known.
    events : list of Event
        Those that this frame confirmed, each with the columns of events.csv.
    """

    time_s: float | None = None
    events: list[Event] = field(default_factory=list)

    @property
    def frame(self) -> int:
        """Its number, from 0."""
        return self.scored.place.frame

    @cached_property
    def rows(self) -> Rows:
        """Its rows of oocytes.csv, as one array a column."""
        rows = self.scored.rows
        target = self.scored.analysis.settings.target_clock
        return rows | {
            "time_s": np.full(len(self.cells), np.nan if self.time_s is None else self.time_s),
            "turn_deg": np.array([turn_to(clock, target) for clock in rows["clock"]], dtype=float),
        }

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row a cell, as in oocytes.csv, with `time_s` and `turn_deg`."""
        return TRACKED_OOCYTES.data_frame(self.rows)

    def cell_rows(self) -> list[Row]:
        """List its rows of oocytes.csv."""
        return each_row(self.rows)

    def body_rows(self) -> list[Row]:
        """List its rows of polar_bodies.csv."""
        return each_row(self.scored.tables[POLAR_BODIES.name])
