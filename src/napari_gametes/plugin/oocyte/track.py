"""Plugins > Gametes > Oocyte tracking."""

import time
from collections import deque
from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari.layers import Image

from napari_gametes.batch.track import track_frames
from napari_gametes.core.errors import InputError
from napari_gametes.core.progress import Progress
from napari_gametes.io.video import write_video
from napari_gametes.layers.track import Recording, track_layers
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.track.annotate import annotated
from napari_gametes.oocyte.track.tracker import TrackedFrame
from napari_gametes.plugin.controls.choosers import chosen_image, layer_chooser
from napari_gametes.plugin.controls.form import Form
from napari_gametes.plugin.controls.layout import Dock, ask_file, button, column, labelled, row, scrolling, text
from napari_gametes.plugin.controls.plot import Plot, Series
from napari_gametes.plugin.controls.task import TaskBar
from napari_gametes.plugin.images import images_of, pixel_size_of, placement_of
from napari_gametes.plugin.oocyte.widget import oocyte_models
from napari_gametes.plugin.outputs import RECORDING, made_from, named, outputs_of, show
from napari_gametes.vision.palette import ORANGE, SKY

_DEFAULT_RATE = 15.0
_LISTED_EVENTS = 8


class TrackWidget(Dock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self.image, self.model = (
            layer_chooser(self, Image, tip="A video, a stack or a folder of frames."),
            oocyte_models(),
        )
        self.form, self.task, self.events = Form(OocyteSettings), TaskBar(), text()
        self.score, self.turn = Plot("Polar body score"), Plot("Turn to the target (°)")
        self.recording: Recording | None = None
        self._arrived: deque[TrackedFrame] = deque()
        self._tracked: Any = None
        self._next_update = 0.0
        for plot in (self.score, self.turn):
            plot.setToolTip("Click to go to a frame.")
            plot.dragged.connect(self.go_to)
        self.run_button = button("Track", self.run)
        page = column(
            labelled({"Sequence": self.image, "Model": self.model}),
            self.form.section("tracking"),
            self.form.folded("More settings", "main", "advanced"),
            self.form.file_buttons(self),
            row(
                self.run_button,
                button(
                    "Export MP4…", lambda: ask_file(self, "Export an annotated video", "mp4", self.export, saving=True)
                ),
            ),
            self.score,
            self.turn,
            self.events,
            None,
        )
        self.layout().addWidget(scrolling(page))
        self.layout().addWidget(self.task)
        self.task.ticked.connect(self._take_arrivals)
        self.on_close.append(self.task.abandon)
        self.image.changed.connect(self._follow_image)
        self.listen(self.viewer.layers.events.inserted, self._follow_image)
        self.listen(self.viewer.dims.events.current_step, self._mark_frame)
        self._follow_image()

    def run(self) -> None:
        image, settings, model = chosen_image(self.image), self.form.settings(), self.model.value
        images, arrived = images_of(image, settings), deque[TrackedFrame]()
        if len(images.planes) < 2:
            raise InputError(f"'{image.name}' is a single picture. Use the Oocyte widget, or open a video.")
        settings = settings.changed(pixel_size=settings.pixel_size or pixel_size_of(image))

        def work(progress: Progress) -> str:
            with images.as_sequence() as frames:
                for result in track_frames(frames, settings, model):
                    progress(result.frame + 1, len(frames), "Tracking")
                    arrived.append(result)
                return frames.problem

        self.task.start(work, self._finish)
        self._tracked, self._arrived, self._growing, self._next_update = image, arrived, Recording(images.shape), 0.0

    def export(self, path: Path) -> None:
        image, recording = chosen_image(self.image), self.recording
        if not recording:
            raise InputError("Track the sequence first.")
        images, rate = images_of(image, self.form.settings()), self.form.value("frame_rate")
        if any(source.path.resolve() == path.resolve() for source in images.sources):
            raise InputError("That is the video itself. Choose another name.")

        def work(progress: Progress) -> None:
            def picture(frame: int) -> Any:
                progress(frame, len(recording.outlines), "Exporting")
                last = [event["event"] for event in recording.events if event["confirmed_frame"] <= frame][-1:]
                rows, caption = (recording.cells[frame], recording.bodies[frame]), " ".join([f"frame {frame}", *last])
                return annotated(frames.read(frame), recording.outlines[frame], *rows, caption, max(images.shape))

            with images.as_sequence() as frames:
                write_video(path, map(picture, list(recording.outlines)), rate or frames.frame_rate or _DEFAULT_RATE)

        self.task.start(work, lambda _: self.task.message.setText(f"Saved {path}"))

    def go_to(self, frame: float) -> None:
        if (image := self.image.value) is not None and image.ndim > 2:
            self.viewer.dims.set_point(self.viewer.dims.ndim - 3, image.data_to_world((round(frame), 0, 0))[0])

    def _finish(self, problem: str) -> None:
        self._next_update = 0
        self._take_arrivals()
        self.task.message.setText(problem)

    def _take_arrivals(self) -> None:
        """Redrawing takes longer as the results grow, so it is given at most a fifth of the time."""
        image, start = self._tracked, time.monotonic()
        if not self._arrived or (start < self._next_update and not self.task.stop.is_set()):
            return
        if image not in self.viewer.layers:
            self.task.cancel()
            return
        while self._arrived:
            self._growing.add(self._arrived.popleft())
        layers = named(
            track_layers(self._growing),
            image.name,
            placement_of(image, 3),
            made_from(image) | {RECORDING: self._growing},
        )
        show(self.viewer, outputs_of(self.viewer, image), layers)
        self._follow_image()
        self._next_update = start + 5 * (time.monotonic() - start)

    def _follow_image(self, *_: Any) -> None:
        layers = outputs_of(self.viewer, self.image.value).values() if self.image.value is not None else ()
        self.recording = next((layer.metadata[RECORDING] for layer in layers if RECORDING in layer.metadata), None)
        recording = self.recording or Recording((0, 0))
        table, frames = recording.table().dropna(subset="score"), (0, max(recording.outlines, default=1))
        cells = [rows.set_index("frame").reindex(range(frames[1] + 1)) for _, rows in table.groupby("label")]
        for plot, name, colour, limits in (
            (self.score, "score", SKY, (0, 1)),
            (self.turn, "turn_deg", ORANGE, (-180, 180)),
        ):
            plot.draw(
                [Series(np.asarray(rows.index), rows[name].to_numpy(float), colour) for rows in cells], frames, limits
            )
            plot.flags = [(event["frame"], event["event"][0].upper()) for event in recording.events]
        lines = [
            f"Frame {e['frame']}, cell {e['label']}: "
            f"{e['event'].replace('_', ' ')} (confirmed at {e['confirmed_frame']})"
            for e in recording.events
        ]
        self.events.setText("\n".join(lines[-_LISTED_EVENTS:]))
        self._mark_frame()

    def _mark_frame(self, *_: Any) -> None:
        image = self.image.value
        frame = float(image.world_to_data(self.viewer.dims.point)[0]) if self.recording and image is not None else None
        for plot in (self.score, self.turn):
            plot.set_marker(frame)
