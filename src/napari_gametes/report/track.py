"""A tracked sequence's part of the report."""

from dataclasses import asdict

import pandas as pd

from napari_gametes.core.settings import Settings
from napari_gametes.io.discovery import Source
from napari_gametes.oocyte.track.annotate import annotated
from napari_gametes.oocyte.track.events import EVENT_COLUMNS, Event
from napari_gametes.oocyte.track.tracker import TrackedFrame
from napari_gametes.report.oocyte import LEGEND
from napari_gametes.report.page import MAX_ROWS, Figure, Section, picture_of

_OVERLAYS = 8


class TrackSection:
    """Keeps the first frame and those of the first events as the frames go by."""

    def __init__(self) -> None:
        self._frames = self._event_count = 0
        self._whole: set[int] = set()
        self._all: set[int] = set()
        self._events: list[Event] = []
        self._shown: list[TrackedFrame] = []

    def add(self, result: TrackedFrame) -> None:
        if (result.events or not self._frames) and len(self._shown) < _OVERLAYS:
            self._shown.append(result)
        self._frames += 1
        self._event_count += len(result.events)
        self._events += result.events[: max(0, MAX_ROWS + 1 - len(self._events))]
        self._all.update(result.cells.labels.tolist())
        self._whole.update(result.cells.labels[result.cells.status == "scored"].tolist())

    @property
    def counts(self) -> dict[str, int]:
        return {
            "frames": self._frames,
            "scored": len(self._whole),
            "excluded": len(self._all - self._whole),
            "events": self._event_count,
        }

    def finished(self, source: Source, settings: Settings) -> Section:
        section = Section(
            source.name, legend=LEGEND, table=pd.DataFrame(map(asdict, self._events), columns=EVENT_COLUMNS)
        )
        for result in self._shown:
            if (picture := picture_of(source, result.frame, settings)) is not None:
                caption = " ".join([f"frame {result.frame}", *(event.event for event in result.events)])
                section.overlays.append(
                    Figure.of(annotated(picture, result.cells.outlines, *result.rows, caption, 560), caption)
                )
        return section
