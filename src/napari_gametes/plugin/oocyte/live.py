"""Plugins > Gametes > Live camera."""

from collections import deque
from typing import Any

import napari
from magicgui.widgets import FileEdit

from napari_gametes.core.progress import Progress
from napari_gametes.oocyte.track.camera import open_camera
from napari_gametes.oocyte.track.layers import frame_layers
from napari_gametes.oocyte.track.live import LiveResult, track_live
from napari_gametes.oocyte.track.recording import Recording
from napari_gametes.plugin.controls.dock import Dock
from napari_gametes.plugin.controls.layout import STRETCH, button, column, labelled, scrolling, text
from napari_gametes.plugin.controls.stale import StaleNote
from napari_gametes.plugin.controls.task import TaskBar
from napari_gametes.plugin.images import placement_of
from napari_gametes.plugin.oocyte.setup import oocyte_setup
from napari_gametes.plugin.outputs import made_from, named, outputs_of, show
from napari_gametes.plugin.protocol.controls import ProtocolControls
from napari_gametes.vision.arrays import Array

_LAYER = "live camera"
_LISTED_EVENTS = 8


class LiveWidget(Dock):
    """Show a camera's picture with its results, the turn, the frame rate and the delay.

    Attributes
    ----------
    core : pymmcore_plus.CMMCorePlus or None
        Set it to use a core of your own.
    """

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        setup = oocyte_setup()
        self.core: Any = None
        self.form = setup.form
        self.model = setup.models
        self.config = FileEdit(
            filter="*.cfg",
            tooltip="A Micro-Manager configuration; only its camera is loaded. Empty: the one that is loaded already.",
        )
        self.start_button = button("Start", self.start)
        self.rates = text()
        self.events = text()
        self.task = TaskBar()
        self.task.cancel_button.setText("Stop")
        self.protocols = ProtocolControls(self, setup, self.task)
        self.stale = StaleNote(self.form, self.model, lambda: list(self.form.fields), "Press Stop, and Start again")
        self.stale.others["Configuration"] = lambda: self.config.line_edit.value.strip()
        self.config.changed.connect(self.stale.refresh)
        self._opened_from = ""
        self._newest: deque[LiveResult] = deque(maxlen=1)
        self._events: deque[str] = deque(maxlen=_LISTED_EVENTS)
        page = column(
            self.form.section("method"),
            setup.method_note,
            labelled({"Configuration": self.config, "Model": self.model}),
            self.protocols.calibration,
            self.form.section(also=["target_clock", "tolerance"]),
            self.form.folded("More settings", "main", "advanced"),
            self.start_button,
            self.rates,
            self.events,
            STRETCH,
        )
        self.add(self.protocols.bar, scrolling(page), self.stale.label, self.task)
        self.task.ticked.connect(self._show_newest)
        self.task.ended.connect(lambda: self.stale.compare_with(None))
        self.on_close.append(self.task.abandon)

    def start(self) -> None:
        """Start the camera, and track until Stop."""
        self.protocols.binding.check_is_whole()
        settings = self.form.settings()
        model = self.model.value
        config = self.config.line_edit.value.strip()

        def work(progress: Progress) -> None:
            if self.core is None or config != self._opened_from:
                self.core = open_camera(config or None)
                self._opened_from = config
            progress(0, 0, "Running")
            track_live(self.core, self._receive, settings=settings, model=model, stop=self.task.stop)

        self.task.start(work, lambda _: None)
        self.stale.compare_with(self.stale.values())

    def _receive(self, result: LiveResult) -> None:
        """Keep a result, in the worker thread. The display may skip frames, but no event."""
        for event in result.tracked.events:
            self._events.append(f"{event.time_s:.1f} s, cell {event.label}: {event.event.replace('_', ' ')}")
        self._newest.append(result)

    def _show_newest(self) -> None:
        if not self._newest:
            return
        result = self._newest.pop()
        image = self._show_picture(result.image)
        layers = frame_layers(Recording.from_frames([result.tracked]), result.tracked.frame)
        show(
            self.viewer, outputs_of(self.viewer, image), named(layers, _LAYER, placement_of(image, 2), made_from(image))
        )
        lines = [f"{result.fps or 0:.0f} frames a second, {result.delay_ms:.0f} ms delay"]
        for cell in result.tracked.cell_rows():
            if cell["polar_body"]:
                lines.append(f"Cell {cell['label']}: turn {cell['turn_deg']:+.0f}°")
        self.rates.setText("\n".join(lines))
        self.events.setText("\n".join(tuple(self._events)))  # a copy, since the worker appends

    def _show_picture(self, pixels: Array) -> Any:
        for layer in self.viewer.layers:
            if layer.metadata.get(_LAYER):
                layer.data = pixels
                return layer
        return self.viewer.add_image(pixels, name=_LAYER, metadata={_LAYER: True})
