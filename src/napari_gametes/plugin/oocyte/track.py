"""Plugins > Gametes > Oocyte tracking."""

import time
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari.layers import Image

from napari_gametes.core.errors import InputError
from napari_gametes.core.progress import Progress
from napari_gametes.core.settings import Group
from napari_gametes.io.video import write_video
from napari_gametes.oocyte.analysis import OocyteAnalysis
from napari_gametes.oocyte.track.annotate import annotated
from napari_gametes.oocyte.track.frame import TrackedFrame
from napari_gametes.oocyte.track.layers import track_layers
from napari_gametes.oocyte.track.recording import Recording
from napari_gametes.oocyte.track.run import track_frames
from napari_gametes.plugin.controls.choosers import chosen_image, layer_chooser
from napari_gametes.plugin.controls.dock import Dock
from napari_gametes.plugin.controls.layout import STRETCH, ask_file, button, column, labelled, row, scrolling, text
from napari_gametes.plugin.controls.plot import Plot, Series
from napari_gametes.plugin.controls.stale import StaleNote
from napari_gametes.plugin.controls.task import TaskBar
from napari_gametes.plugin.images import placement_of
from napari_gametes.plugin.oocyte.setup import oocyte_setup
from napari_gametes.plugin.oocyte.tracked import RECORDING
from napari_gametes.plugin.outputs import made_from, named, outputs_of, remove_outputs, show
from napari_gametes.plugin.pictures import pictures_of, with_own_layer
from napari_gametes.plugin.planes import PlaneAxes
from napari_gametes.plugin.protocol.controls import ProtocolControls
from napari_gametes.plugin.protocol.pixel_size import calibration_for
from napari_gametes.vision.arrays import Bytes
from napari_gametes.vision.palette import ORANGE, SKY

_EXPORT_RATE = 15.0  # frames a second, for a sequence that has none of its own
_LISTED_EVENTS = 8
_GROUPS: tuple[Group, ...] = ("method", "main", "advanced", "tracking")  # the settings that tracking uses
_AXES = "gametes_axes"  # in a result layer's metadata, as `_Tracking.axes`
_ASKED = "gametes_asked"  # and as `_Tracking.asked`
_REDRAW_SHARE = 0.2  # of the time; a redraw takes longer as the results grow


@dataclass
class _Tracking:
    """A run under way.

    Attributes
    ----------
    image : napari.layers.Image
        The sequence.
    recording : Recording
        The frames on show.
    axes : PlaneAxes
        Where the frames lie in the image layer.
    asked : dict
        What the controls said.
    arrived : deque of TrackedFrame
        The frames from its thread that are not on show yet.
    next_redraw : float
        When they may be drawn, by `time.monotonic`.
    """

    image: Any
    recording: Recording
    axes: PlaneAxes
    asked: dict[str, Any]
    arrived: deque[TrackedFrame] = field(default_factory=deque)
    next_redraw: float = 0.0


class TrackWidget(Dock):
    """Track a sequence, with results that appear as they are computed.

    Attributes
    ----------
    recording : Recording or None
        Of the chosen sequence.
    """

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        setup = oocyte_setup()
        self.recording: Recording | None = None
        self.form = setup.form
        self.model = setup.models
        self.image = layer_chooser(self, Image, tip="A video, a stack or a folder of frames.")
        self.run_button = button("Track", self.run)
        self.score = Plot("Polar body score")
        self.turn = Plot("Turn to the target (°)")
        self.events = text()
        self.task = TaskBar()
        self.protocols = ProtocolControls(self, setup, self.task)
        self.stale = StaleNote(self.form, self.model, lambda: self.form.names_in(*_GROUPS), "Press Track again")
        self._tracking: _Tracking | None = None
        self._axes = PlaneAxes()
        for plot in (self.score, self.turn):
            plot.setToolTip("Click to go to a frame.")
            plot.dragged.connect(self.go_to)

        export_button = button(
            "Export MP4…", lambda: ask_file(self, "Export an annotated video", "mp4", self.export, saving=True)
        )
        page = column(
            self.form.section("method"),
            setup.method_note,
            labelled({"Sequence": self.image, "Model": self.model}),
            self.protocols.calibration,
            self.form.section("tracking"),
            self.form.folded("More settings", "main", "advanced"),
            self.form.file_buttons(self),
            row(self.run_button, export_button),
            self.score,
            self.turn,
            self.events,
            STRETCH,
        )
        self.add(self.protocols.bar, scrolling(page), self.stale.label, self.task)
        self.task.ticked.connect(self._take_arrivals)
        self.on_close.append(self.task.abandon)
        self.image.changed.connect(self._follow_image)
        self.listen(self.viewer.layers.events.inserted, self._follow_image)
        self.listen(self.viewer.dims.events.current_step, self._mark_frame)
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
        settings = settings.changed(**calibration)
        image, axes = with_own_layer(self.viewer, chosen, pictures)
        tracking = _Tracking(image, Recording(images.shape), axes, self.stale.values())

        def work(progress: Progress) -> str:
            analysis = OocyteAnalysis.create(settings, model, progress)
            with images.as_sequence() as frames:
                for result in track_frames(frames, analysis):
                    progress(result.frame + 1, len(frames), "Tracking")
                    tracking.arrived.append(result)
                return " ".join([frames.problem, *pictures.notes, *size_notes]).strip()

        def take_down_earlier() -> None:
            if not tracking.arrived and not tracking.recording.outlines:  # or its own frames have replaced them
                remove_outputs(self.viewer, image)
                self._follow_image()

        self.task.start(work, self._finish, otherwise=take_down_earlier)
        self._tracking = tracking

    def export(self, path: Path) -> None:
        """Write the sequence, with its results drawn on it, as an MP4."""
        images = pictures_of(self.viewer, chosen_image(self.image), self.form.settings()).images
        recording = self.recording
        rate = self.form.value("frame_rate")
        if not recording:
            raise InputError("Track the sequence first.")
        if any(source.path.resolve() == path.resolve() for source in images.sources):
            raise InputError("That is the video itself. Choose another name.")

        def work(progress: Progress) -> None:
            def draw(frame: int) -> Bytes:
                progress(frame, len(recording.outlines), "Exporting")
                so_far = [event["event"] for event in recording.events if event["confirmed_frame"] <= frame]
                caption = " ".join([f"frame {frame}", *so_far[-1:]])
                return annotated(frames.read(frame), recording, frame, caption, max(images.shape))

            with images.as_sequence() as frames:
                write_video(path, map(draw, list(recording.outlines)), rate or frames.frame_rate or _EXPORT_RATE)

        self.task.start(work, lambda _: self.task.message.setText(f"Saved {path}"))

    def go_to(self, frame: float) -> None:
        """Move the time slider."""
        image = self.image.value
        if image is None or self.recording is None:
            return
        plane = np.clip(round(frame), 0, self._axes.numbers.max())
        (steps,) = self._axes.steps(np.array([plane]))
        place = image.data_to_world((*steps, 0, 0))
        for axis in range(-self._axes.count - 2, -2):
            self.viewer.dims.set_point(self.viewer.dims.ndim + axis, place[axis])

    def _finish(self, message: str) -> None:
        self._take_arrivals(at_once=True)
        self.task.message.setText(message)

    def _take_arrivals(self, at_once: bool = False) -> None:
        tracking = self._tracking
        began = time.monotonic()
        if not tracking or not tracking.arrived:
            return
        if began < tracking.next_redraw and not at_once and not self.task.stop.is_set():
            return
        image = tracking.image
        if image not in self.viewer.layers:
            self.task.cancel()
            return
        while tracking.arrived:
            tracking.recording.add(tracking.arrived.popleft())
        metadata = made_from(image) | {RECORDING: tracking.recording, _AXES: tracking.axes, _ASKED: tracking.asked}
        layers = [tracking.axes.spread(layer) for layer in track_layers(tracking.recording)]
        layers = named(layers, image.name, placement_of(image, tracking.axes.count + 2), metadata)
        show(self.viewer, outputs_of(self.viewer, image), layers)
        self._follow_image()
        tracking.next_redraw = began + (time.monotonic() - began) / _REDRAW_SHARE

    def _follow_image(self, *_: Any) -> None:
        image = self.image.value
        layers = () if image is None else outputs_of(self.viewer, image).values()
        metadata: dict[str, Any] = next((layer.metadata for layer in layers if RECORDING in layer.metadata), {})
        self.recording = metadata.get(RECORDING)
        if self.recording is not None:  # results from a folder come with a layer of their own, which has one axis
            self._axes = metadata.get(_AXES, PlaneAxes(image.data.shape[: image.ndim - 2]))
        self.stale.compare_with(metadata.get(_ASKED))
        self._draw_timeline(self.recording or Recording((0, 0)))
        self._mark_frame()

    def _draw_timeline(self, recording: Recording) -> None:
        frames = np.arange(max([1, *recording.outlines]) + 1)
        judged = recording.table().dropna(subset="score")
        cells = [rows.set_index("frame").reindex(frames) for _, rows in judged.groupby("label")]
        span = (0, frames[-1])
        self.score.draw([Series(frames, cell["score"].to_numpy(float), SKY) for cell in cells], span, (0, 1))
        self.turn.draw([Series(frames, cell["turn_deg"].to_numpy(float), ORANGE) for cell in cells], span, (-180, 180))
        for plot in (self.score, self.turn):
            plot.set_flags([(event["frame"], event["event"][0].upper()) for event in recording.events])
        lines = [
            f"Frame {event['frame']}, cell {event['label']}: {event['event'].replace('_', ' ')} "
            f"(confirmed at {event['confirmed_frame']})"
            for event in recording.events[-_LISTED_EVENTS:]
        ]
        self.events.setText("\n".join(lines))

    def _mark_frame(self, *_: Any) -> None:
        image = self.image.value
        frame = None
        if self.recording and image is not None:
            frame = self._axes.plane_at(image.world_to_data(self.viewer.dims.point)[:-2])
        self.score.set_marker(frame)
        self.turn.set_marker(frame)
