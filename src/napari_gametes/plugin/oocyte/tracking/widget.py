"""Plugins > Gametes > Oocyte tracking."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import napari

from napari_gametes.core.progress import Progress
from napari_gametes.io.video import write_video
from napari_gametes.oocyte.tracking.drawing import annotated_frame
from napari_gametes.oocyte.tracking.frame import TrackedFrame
from napari_gametes.oocyte.tracking.record import SequenceRecord
from napari_gametes.oocyte.tracking.results import TrackingResults
from napari_gametes.oocyte.tracking.tracks import Tracks
from napari_gametes.oocyte.tracking.workflow import OocyteTracking
from napari_gametes.plugin.controls.layout import STRETCH, ask_file, button, column, labelled
from napari_gametes.plugin.oocyte.setup import oocyte_setup
from napari_gametes.plugin.oocyte.tracking.review import TrackReviewPanel
from napari_gametes.plugin.workflow_widget import RunRequest, WorkflowWidget, check_not_an_input
from napari_gametes.study.opening import analyze_images
from napari_gametes.study.review import Review
from napari_gametes.vision.arrays import Bytes

_EXPORT_RATE = 15.0  # frames per second, for a sequence without a frame rate
_REDRAW_FRACTION = 0.2  # the fraction of time spent on redraws, which slow down as the results grow


@dataclass
class _TrackingRun:
    """The state of a tracking run that is in progress.

    Attributes
    ----------
    workflow : OocyteTracking or None
        Created in the worker thread.
    arrived : deque of TrackedFrame
        The frames from that thread that are not displayed yet.
    preview : Review or None
        A read-only review of the frames that are displayed.
    review : Review or None
        The review of all tracked frames, once the thread has ended.
    next_redraw : float
        The earliest time for the next redraw, by `time.monotonic`.
    """

    request: RunRequest
    workflow: OocyteTracking | None = None
    arrived: deque[TrackedFrame] = field(default_factory=deque)
    preview: Review[TrackingResults] | None = None
    review: Review[TrackingResults] | None = None
    next_redraw: float = 0.0


class TrackWidget(WorkflowWidget):
    """Track a sequence, with results that appear as they are computed, and then review and save them."""

    run_title = "Track"
    panel: TrackReviewPanel

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        setup = oocyte_setup(OocyteTracking)
        super().__init__(napari_viewer, setup, "A video, a stack, a folder of frames or a recording.")
        self._tracking: _TrackingRun | None = None
        page = column(
            self.form.section("method"),
            setup.method_note,
            labelled({"Sequence": self.image, "Model": self.model}),
            self.protocols.calibration,
            self.form.section("tracking"),
            self.form.section_while_set("region"),  # tracking refuses one, so it must be possible to clear it
            self.form.collapsible_section("More settings", "main", "advanced", "timing", without=["region"]),
            self.form.file_buttons(self),
            STRETCH,
        )
        export_button = button(
            "Export MP4…", lambda: ask_file(self, "Export an annotated video", "mp4", self.export, saving=True)
        )
        self.task.ticked.connect(self._show_new_frames)
        self.task.ended.connect(self._end_tracking)
        self.assemble(page, TrackReviewPanel(self), export_button, {})

    def relevant_settings(self) -> list[str]:
        """Return the names of the settings that tracking uses."""
        return self.form.names_in("method", "main", "advanced", "tracking", "timing")

    def make_task(self, request: RunRequest) -> Callable[[Progress], Review[Any]]:
        """Return a task that passes each frame's result to the widget as it is computed."""
        tracking = self._tracking = _TrackingRun(request)
        path = None if request.images.array_frames else request.images.sources[0].path

        def work(progress: Progress) -> Review[Any]:
            workflow = tracking.workflow = OocyteTracking.for_sequence(path, request.settings, request.model, progress)
            extract = partial(workflow.extract, on_frame=tracking.arrived.append)
            tracking.review = analyze_images(workflow, request.images, request.folder, progress, extract)
            request.notes.insert(0, tracking.review.metadata_of(0).remark)
            return tracking.review

        return work

    def export(self, path: Path) -> None:
        """Write the sequence, with its results drawn on it, as an MP4."""
        review = self.review
        images = review.images
        check_not_an_input(path, images)
        rate = self.form.value("frame_rate")
        tracks = review.results.tracks
        events = tracks.events

        def work(progress: Progress) -> None:
            def draw(plane: int) -> Bytes:
                progress(plane, len(tracks), "Exporting")
                so_far = [event["event"] for event in events if event["confirmed_frame"] <= tracks.frames[plane]]
                caption = " ".join([f"frame {tracks.frames[plane]}", *so_far[-1:]])
                return annotated_frame(frames.read(plane), tracks, plane, caption, max(images.shape))

            with images.open(0, grey=True) as frames:
                write_video(path, map(draw, range(len(tracks))), rate or frames.frame_rate or _EXPORT_RATE)

        self.task.start(work, lambda _: self.task.message.setText(f"Saved {path}"))

    def _show_new_frames(self) -> None:
        tracking = self._tracking
        started_at = time.monotonic()
        if not tracking or not tracking.workflow or not tracking.arrived or started_at < tracking.next_redraw:
            return
        request = tracking.request
        if request.image not in self.viewer.layers:
            self.task.cancel()
            return
        tracks = tracking.preview.results.tracks if tracking.preview else Tracks(request.images.shape)
        while tracking.arrived:
            tracks.put(len(tracks), tracking.arrived.popleft())
        if tracking.preview:
            tracking.preview.notify("shapes")
        else:
            reason = "Wait until the tracking has ended."
            record = SequenceRecord(
                tracks=tracks, metadata=[], origin=tracking.workflow.origin, read_only_reason=reason
            )
            tracking.preview = Review(tracking.workflow, request.images, {0: record})
            self.show_review(request, tracking.preview)
        tracking.next_redraw = started_at + (time.monotonic() - started_at) / _REDRAW_FRACTION

    def _end_tracking(self) -> None:
        """If the run was cancelled, show a review of the frames that were tracked until then."""
        tracking, self._tracking = self._tracking, None
        if tracking and tracking.review and self.task.stop.is_set():
            self.show_review(tracking.request, tracking.review)
