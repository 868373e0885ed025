"""A tracked sequence's summary, and its part of the report."""

from collections.abc import Sequence
from dataclasses import asdict

import pandas as pd

from napari_gametes.core.cells import SCORED
from napari_gametes.core.columns import Row
from napari_gametes.core.corrections import Correction
from napari_gametes.core.settings import Settings
from napari_gametes.io.discovery import Source
from napari_gametes.oocyte.stills.report import LEGEND
from napari_gametes.oocyte.tracking.drawing import annotate
from napari_gametes.oocyte.tracking.events import Event
from napari_gametes.oocyte.tracking.frame import EVENTS, TrackedFrame
from napari_gametes.oocyte.tracking.tracks import Tracks
from napari_gametes.study.report.images import Figure, ReportImages, try_read_image
from napari_gametes.study.report.page import MAX_ROWS, Section
from napari_gametes.vision.drawing import Overlay

_OVERLAYS = 8
_OVERLAY_SIDE = 560  # pixels


class TrackSummary:
    """Accumulates a sequence's counts, and keeps its first frame and the frames of its first events.

    Attributes
    ----------
    unplaced : sequence of Correction
        The corrections that match no cell.
    """

    def __init__(self, source: Source, remark: str) -> None:
        self.unplaced: Sequence[Correction] = ()
        self._remark = remark
        self._source = source
        self._note = ""
        self._frame_count = 0
        self._event_count = 0
        self._labels: set[int] = set()
        self._scored_labels: set[int] = set()
        self._events: list[Event] = []
        self._shown: dict[int, TrackedFrame] = {}  # by plane

    def add(self, result: TrackedFrame) -> None:
        """Add the next frame."""
        if (result.events or not self._shown) and len(self._shown) < _OVERLAYS:
            self._shown[self._frame_count] = result
        if len(self._events) <= MAX_ROWS:
            self._events += result.events
        self._note = max(self._note, result.note, key=len)  # a frame with a cell may add a warning about the pixel size
        self._frame_count += 1
        self._event_count += len(result.events)
        self._labels.update(result.cells.labels.tolist())
        self._scored_labels.update(result.cells.labels[result.rows["status"] == SCORED].tolist())

    def row(self) -> Row:
        """Return the sequence's row of samples.csv."""
        return {
            "sample": self._source.sample,
            "frames": self._frame_count,
            "scored": len(self._scored_labels),
            "excluded": len(self._labels - self._scored_labels),
            "events": self._event_count,
            "note": self._full_note(),
        }

    def section(self, settings: Settings) -> Section:
        """Return the sequence's section of the report."""
        events = pd.DataFrame(map(asdict, self._events), columns=EVENTS.names)
        pictures = ReportImages(legend=LEGEND)
        for plane, result in self._shown.items():
            image = try_read_image(self._source, plane, settings)
            if image is not None:
                caption = " ".join([f"frame {result.frame}", *(event.event for event in result.events)])
                overlay = Overlay(image, _OVERLAY_SIDE, in_colour=True, boldness=2)
                annotate(overlay, Tracks.from_frames([result]), 0, caption)
                overlay.scale_bar(result.scored.place.pixel_size)
                pictures.sequence.append(Figure.from_pixels(overlay.pixels, caption))
        return Section(self._source.name, self._full_note(), tables=[events], images=pictures)

    def _full_note(self) -> str:
        return f"{self._note} {self._remark}".strip()
