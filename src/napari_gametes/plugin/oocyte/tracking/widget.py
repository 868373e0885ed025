"""Plugins > Gametes > Oocyte tracking."""

import time
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import napari
from napari.layers import Image
from qtpy.QtWidgets import QTabWidget

from napari_gametes.core.errors import InputError, OtherResultsError
from napari_gametes.core.progress import Progress
from napari_gametes.core.settings import Group
from napari_gametes.io.video import write_video
from napari_gametes.oocyte.track.annotate import annotated
from napari_gametes.oocyte.track.frame import TrackedFrame
from napari_gametes.oocyte.track.review import TrackReview
from napari_gametes.oocyte.track.run import SequenceTracker
from napari_gametes.oocyte.track.sequence import TrackedSequence
from napari_gametes.oocyte.track.stored import StoredFrame
from napari_gametes.oocyte.track.tracks import Tracks
from napari_gametes.plugin.controls.choosers import chosen_image, layer_chooser
from napari_gametes.plugin.controls.dock import Dock
from napari_gametes.plugin.controls.layout import (
    STRETCH,
    ask_file,
    ask_folder,
    ask_replace,
    button,
    column,
    labelled,
    row,
    scrolling,
)
from napari_gametes.plugin.controls.notices import notices
from napari_gametes.plugin.controls.stale import StaleNote
from napari_gametes.plugin.controls.task import TaskBar
from napari_gametes.plugin.images import placement_of
from napari_gametes.plugin.link import TRACK_LINK
from napari_gametes.plugin.oocyte.setup import oocyte_setup
from napari_gametes.plugin.oocyte.tracking.link import TrackLink
from napari_gametes.plugin.oocyte.tracking.review import TrackReviewPanel
from napari_gametes.plugin.outputs import made_from, outputs_of, remove_outputs, show
from napari_gametes.plugin.pictures import pictures_of, with_own_layer
from napari_gametes.plugin.protocol.controls import ProtocolControls
from napari_gametes.plugin.protocol.pixel_size import calibration_for
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.outputs import BatchResult
from napari_gametes.vision.arrays import Bytes

_EXPORT_RATE = 15.0  # frames a second, for a sequence that has none of its own
_GROUPS: tuple[Group, ...] = ("method", "main", "advanced", "tracking")  # the settings that tracking uses
_REDRAW_SHARE = 0.2  # of the time; a redraw takes longer as the results grow


@dataclass
class _Tracking:
    """A run under way.

    Attributes
    ----------
    image : napari.layers.Image
        Which shows the `sequence`.
    link : TrackLink
        Holds the frames on show.
    folder : ResultsFolder or None
        Where the image's earlier tracks were saved.
    tracker : SequenceTracker or None
        Made in its thread.
    arrived : deque
        The frames from that thread that are not on show yet.
    stored : list of StoredFrame
        Those that are.
    is_complete : bool
        Whether it reached the end.
    next_redraw : float
        When more may be drawn, by `time.monotonic`.
    """

    image: Any
    sequence: TrackedSequence
    link: TrackLink
    folder: ResultsFolder | None
    tracker: SequenceTracker | None = None
    arrived: deque[tuple[StoredFrame, TrackedFrame]] = field(default_factory=deque)
    stored: list[StoredFrame] = field(default_factory=list)
    is_complete: bool = False
    next_redraw: float = 0.0


class TrackWidget(Dock):
    """Track a sequence, with results that appear as they are computed, and then review and save them."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        setup = oocyte_setup()
        self.form = setup.form
        self.model = setup.models
        self.image = layer_chooser(self, Image, tip="A video, a stack, a folder of frames or a recording.")
        self.run_button = button("Track", self.run)
        self.save_button = button(
            "Save results and report…", lambda: ask_folder(self, "Choose a results folder", self.save)
        )
        self.export_button = button(
            "Export MP4…", lambda: ask_file(self, "Export an annotated video", "mp4", self.export, saving=True)
        )
        self.task = TaskBar()
        self.protocols = ProtocolControls(self, setup, self.task)
        self.stale = StaleNote(self.form, self.model, lambda: self.form.names_in(*_GROUPS), "Press Track again")
        self.panel = TrackReviewPanel(self)
        self._tracking: _Tracking | None = None
        self._image_of_opened: Any = None  # while the form shows its results' set-up

        page = column(
            self.form.section("method"),
            setup.method_note,
            labelled({"Sequence": self.image, "Model": self.model}),
            self.protocols.calibration,
            self.form.section("tracking"),
            self.form.folded("More settings", "main", "advanced"),
            self.form.file_buttons(self),
            STRETCH,
        )
        self.tabs = QTabWidget()
        self.tabs.addTab(column(scrolling(page), self.run_button), "Track")
        self._review_tab = self.tabs.addTab(scrolling(self.panel), "Review")
        self.add(self.protocols.bar, self.tabs, self.stale.label, row(self.save_button, self.export_button), self.task)
        self.task.ticked.connect(self._take_arrivals)
        self.task.ended.connect(self._end_tracking)
        self.on_close.append(self.task.abandon)
        self.image.changed.connect(self._follow_image)
        self.listen(self.viewer.layers.events.inserted, self._follow_image)
        self.listen(self.viewer.layers.events.removed, self._follow_image)
        self._follow_image()

    def run(self) -> None:
        """Track the chosen sequence."""
        self.protocols.binding.check_is_whole()
        chosen = chosen_image(self.image)
        settings = self.form.settings()
        model = self.model.value
        self.task.check_idle()
        pictures = pictures_of(self.viewer, chosen, settings)
        images = pictures.images
        if len(images.planes) < 2:
            raise InputError(f"'{chosen.name}' is a single picture. Use the Oocyte widget, or open a video.")
        calibration, size_notes = calibration_for(chosen, images, self.form, self.protocols.binding.protocol)
        settings = settings.changed(stack=images.settings.stack, channel=images.settings.channel, **calibration)
        image, axes = with_own_layer(self.viewer, chosen, pictures)
        link = TrackLink(Tracks(images.shape), axes, image.name, placement_of(image, axes.count + 2), made_from(image))
        link.asked = self.stale.values()
        link.is_growing = True
        earlier = self._link_of(image)
        folder = earlier.review.folder if earlier and earlier.review else None
        tracking = _Tracking(image, TrackedSequence.shown_by(images), link, folder)

        def work(progress: Progress) -> str:
            tracking.tracker = SequenceTracker(tracking.sequence, settings, model, progress)
            for frame in tracking.tracker.frames():
                tracking.arrived.append(frame)
            tracking.is_complete = True
            return " ".join([tracking.tracker.reading.remark, *pictures.notes, *size_notes]).strip()

        def take_down_earlier() -> None:
            if not tracking.stored:  # or its own frames have replaced them
                remove_outputs(self.viewer, image)

        self.task.start(work, self.task.message.setText, otherwise=take_down_earlier)
        self._tracking = tracking

    def save(self, folder: Path, overwrite: bool = False) -> None:
        """Write the tracks on show to a results folder. Other results there are replaced only if the user agrees."""
        review = self.panel.review

        def work(progress: Progress) -> BatchResult | OtherResultsError:
            try:
                return review.save(folder, overwrite, progress)
            except OtherResultsError as error:
                return error

        def finish(saved: BatchResult | OtherResultsError) -> None:
            review.tell_listeners()  # the folder may have brought corrections of its own
            if isinstance(saved, BatchResult):
                self.task.message.setText(f"Saved, with report.html, in {saved.folder} {saved.unwritten}".strip())
            elif ask_replace(self, str(saved), "Replace them with the tracks on show?"):
                self.save(folder, overwrite=True)
            else:
                self.task.message.setText("Nothing was saved.")

        self.task.start(work, finish)

    def export(self, path: Path) -> None:
        """Write the sequence, with its results drawn on it, as an MP4."""
        images = pictures_of(self.viewer, chosen_image(self.image), self.form.settings()).images
        rate = self.form.value("frame_rate")
        if self.panel.link is None:
            raise InputError("Track the sequence first.")
        if any(source.path.resolve() == path.resolve() for source in images.sources):
            raise InputError("That is the video itself. Choose another name.")
        tracks = self.panel.link.tracks
        events = tracks.events

        def work(progress: Progress) -> None:
            def draw(plane: int) -> Bytes:
                progress(plane, len(tracks), "Exporting")
                so_far = [event["event"] for event in events if event["confirmed_frame"] <= tracks.frames[plane]]
                caption = " ".join([f"frame {tracks.frames[plane]}", *so_far[-1:]])
                return annotated(frames.read(plane), tracks, plane, caption, max(images.shape))

            with images.as_sequence() as frames:
                write_video(path, map(draw, range(len(tracks))), rate or frames.frame_rate or _EXPORT_RATE)

        self.task.start(work, lambda _: self.task.message.setText(f"Saved {path}"))

    def _take_arrivals(self, at_once: bool = False) -> None:
        tracking = self._tracking
        began = time.monotonic()
        if not tracking or not tracking.arrived or (began < tracking.next_redraw and not at_once):
            return
        if tracking.image not in self.viewer.layers:
            self.task.cancel()
            return
        link = tracking.link
        is_first = not tracking.stored
        while tracking.arrived:
            stored, result = tracking.arrived.popleft()
            link.tracks.put(len(tracking.stored), result)
            tracking.stored.append(stored)
        if is_first:
            if earlier := self._link_of(tracking.image):
                earlier.detach()
            remove_outputs(self.viewer, tracking.image)
            show(self.viewer, {}, link.layer_data())
            self.image.value = tracking.image
            self._follow_image()
        else:
            link.redraw()
            self.panel.refresh()
        tracking.next_redraw = began + (time.monotonic() - began) / _REDRAW_SHARE

    def _end_tracking(self) -> None:
        """Begin the review of as many frames as there are."""
        self._take_arrivals(at_once=True)
        tracking = self._tracking
        self._tracking = None
        if tracking is None or tracking.tracker is None or not tracking.stored:
            return
        link = tracking.link
        reading = tracking.tracker.reading
        if not tracking.is_complete:
            reading.problem = f"The tracking stopped after {len(tracking.stored)} frames."
        link.is_growing = False
        with notices():
            run = tracking.tracker.run
            link.begin_review(
                TrackReview(run, tracking.stored, tracking.sequence, reading, tracking.folder, link.tracks)
            )
        self.panel.follow(self._link_of(self.image.value))

    def _link_of(self, image: Any) -> TrackLink | None:
        """Find the tracks of an image, or without an image, any that were opened alone."""
        layers = self.viewer.layers if image is None else outputs_of(self.viewer, image).values()
        return next(filter(None, (layer.metadata.get(TRACK_LINK) for layer in layers)), None)

    def _follow_image(self, *_: Any) -> None:
        link = self._link_of(self.image.value)
        self.save_button.setEnabled(link is not None)
        self.export_button.setEnabled(link is not None)
        if link:
            link.attach(self.viewer)
        if link is self.panel.link:
            return
        if self._image_of_opened not in (None, self.image.value):
            self._image_of_opened = None
            self.protocols.binding.leave_results()
        if link and link.review and link.asked is None:
            self._show_set_up(link, link.review)
        self.stale.compare_with(link.asked if link else None)
        self.panel.follow(link)
        self.tabs.setCurrentIndex(self._review_tab if link else 0)

    def _show_set_up(self, link: TrackLink, review: TrackReview) -> None:
        """Fill the form in as for results that were opened, so that tracking again gives the same."""
        self._image_of_opened = self.image.value
        self.protocols.binding.show_results(review.analysis)
        own = {
            self.form.title(name): getattr(review.analysis.settings, name) for name in self.form.names_in("tracking")
        }
        link.asked = self.stale.values() | own
