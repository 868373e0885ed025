"""Plugins > Gametes > Live camera."""

from collections import deque
from typing import Any

import napari
from magicgui.widgets import FileEdit

from napari_gametes.core.progress import Progress
from napari_gametes.layers.track import Recording, frame_lines, line_layers
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.track.live import LiveResult, open_camera, track_live
from napari_gametes.plugin.controls.form import Form
from napari_gametes.plugin.controls.layout import Dock, button, column, labelled, scrolling, text
from napari_gametes.plugin.controls.task import TaskBar
from napari_gametes.plugin.images import placement_of
from napari_gametes.plugin.oocyte.widget import oocyte_models
from napari_gametes.plugin.outputs import made_from, named, outputs_of, show

_NAME = "live camera"


class LiveWidget(Dock):
    """Set `core` to use a pymmcore-plus core of your own."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self.core: Any = None
        self.config = FileEdit(
            filter="*.cfg",
            tooltip="A Micro-Manager configuration; only its camera is loaded. Empty: "
            "the camera that is loaded already.",
        )
        self.model, self.form, self.task = oocyte_models(), Form(OocyteSettings), TaskBar()
        self.rates, self.events = text(), text()
        self._newest: deque[LiveResult] = deque(maxlen=1)
        self._events: deque[str] = deque(maxlen=8)
        self._opened_from = ""
        self.start_button = button("Start", self.start)
        self.task.cancel_button.setText("Stop")
        settings = (
            self.form.section(only=("target_clock", "tolerance")),
            self.form.folded("More settings", "main", "advanced"),
        )
        page = column(
            labelled({"Configuration": self.config, "Model": self.model}),
            *settings,
            self.start_button,
            self.rates,
            self.events,
            None,
        )
        self.layout().addWidget(scrolling(page))
        self.layout().addWidget(self.task)
        self.task.ticked.connect(self._show_newest)
        self.on_close.append(self.task.abandon)

    def start(self) -> None:
        settings, model, config = self.form.settings(), self.model.value, self.config.line_edit.value.strip()

        def work(progress: Progress) -> None:
            if self.core is None or config != self._opened_from:
                self.core, self._opened_from = open_camera(config or None), config
            progress(0, 0, "Running")
            track_live(self.core, self._receive, settings=settings, model=model, stop=self.task.stop)

        self.task.start(work, lambda _: None)

    def _receive(self, result: LiveResult) -> None:
        """In the worker. The display may skip frames, but no event."""
        self._events.extend(
            f"{event.time_s:.1f} s, cell {event.label}: {event.event.replace('_', ' ')}"
            for event in result.tracked.events
        )
        self._newest.append(result)

    def _show_newest(self) -> None:
        if not self._newest:
            return
        result = self._newest.pop()
        if _NAME in self.viewer.layers and self.viewer.layers[_NAME].metadata.get(_NAME):
            image = self.viewer.layers[_NAME]
            image.data = result.image
        else:
            image = self.viewer.add_image(result.image, name=_NAME, metadata={_NAME: True})
        frame = Recording(result.tracked.shape)
        frame.add(result.tracked)
        layers = line_layers(frame_lines(frame, result.tracked.frame).__getitem__, frame.shape, 2)
        show(
            self.viewer, outputs_of(self.viewer, image), named(layers, _NAME, placement_of(image, 2), made_from(image))
        )
        turns = [
            f"Cell {cell['label']}: turn {cell['turn_deg']:+.0f}°"
            for cell in result.tracked.rows[0]
            if cell["polar_body"]
        ]
        self.rates.setText(
            "\n".join([f"{result.fps or 0:.0f} frames a second, {result.delay_ms:.0f} ms delay", *turns])
        )
        self.events.setText("\n".join(tuple(self._events)))
