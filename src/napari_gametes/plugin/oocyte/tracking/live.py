"""Plugins > Gametes > Live camera."""

import time
from collections import deque
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import napari
from magicgui.widgets import FileEdit
from qtpy.QtWidgets import QComboBox

from napari_gametes.core.cells import SCORED
from napari_gametes.core.columns import Row
from napari_gametes.core.progress import Progress
from napari_gametes.io.camera.micromanager import open_camera
from napari_gametes.io.camera.replay import is_video
from napari_gametes.oocyte.simulate.rig import SimulatedRig
from napari_gametes.oocyte.tracking.control import TrackControl
from napari_gametes.oocyte.tracking.controller import ExampleController, rehearse
from napari_gametes.oocyte.tracking.layers import frame_layers
from napari_gametes.oocyte.tracking.live import LiveResult, track_live
from napari_gametes.oocyte.tracking.tracks import Tracks
from napari_gametes.oocyte.tracking.workflow import OocyteTracking
from napari_gametes.plugin.controls.dock import Dock
from napari_gametes.plugin.controls.layout import STRETCH, button, column, labelled, row, scrolling, text
from napari_gametes.plugin.controls.stale import StaleWarning
from napari_gametes.plugin.controls.task import TaskBar
from napari_gametes.plugin.layers.images import placement_of
from napari_gametes.plugin.layers.live import LIVE_LAYER, show_live_image
from napari_gametes.plugin.layers.outputs import (
    label_and_place,
    outputs_of,
    show_layers,
    source_metadata,
)
from napari_gametes.plugin.oocyte.setup import oocyte_setup
from napari_gametes.plugin.oocyte.tracking.review import describe_cell
from napari_gametes.plugin.oocyte.tracking.timeline import display_name
from napari_gametes.plugin.protocol.controls import ProtocolControls
from napari_gametes.plugin.review.keys import ReviewKeys

_LISTED_EVENTS = 6
_STATE_SIZE = 26  # pixels; legible from the microscope
_HINT = "Live: hold <O> to hide the overlays."
_TARGET = ("target_clock", "tolerance")  # the settings that can be changed during a run
_ALL_CELLS = "Follow every cell"


class LiveWidget(Dock):
    """Shows a camera's live image with its results, the angle to the target, the frame rate and the delay.

    Attributes
    ----------
    core : pymmcore_plus.CMMCorePlus or None
        Set it to use a core of your own.
    control : TrackControl
        Sends commands to the current run.
    """

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        setup = oocyte_setup(OocyteTracking)
        self.core: Any = None
        self.control = TrackControl()
        self.form = setup.form
        self.model = setup.models
        self.source = FileEdit(
            tooltip="A Micro-Manager configuration, of which only the camera is loaded, or a video to replay. "
            "Empty: the camera that is loaded already."
        )
        self.record_in = FileEdit(mode="d", tooltip="Each run keeps its frames and events in a new folder in this one.")
        self.start_button = button("Start", self.start)
        self.rehearse_button = button(
            "Rehearse", self.rehearse, "Watch an example controller enucleate an oocyte on a simulated rig."
        )
        self.reset_button = button(
            "Next cell", lambda: self.control.reset(), "Forget all tracked cells, and start again."
        )
        self.cell_chooser = QComboBox(toolTip="Only this cell is then reported.")
        self.cell_chooser.addItem(_ALL_CELLS, None)
        self.state = text()
        self.state.setStyleSheet(f"QLabel {{ font-size: {_STATE_SIZE}px; font-weight: bold }}")
        self.rates = text()
        self.events = text()
        self.task = TaskBar()
        self.task.cancel_button.setText("Stop")
        self.protocols = ProtocolControls(self, setup, self.task)
        fixed = [name for name in self.form.fields if name not in _TARGET]
        self.stale = StaleWarning(self.form, self.model, lambda: fixed, "Press Stop, and Start again")
        for title, field in {"Source": self.source, "Record in": self.record_in}.items():
            self.stale.others[title] = field.line_edit.get_value
            field.changed.connect(self.stale.refresh)
        self._loaded_config = ""
        self._is_starting = False
        self._rehearsals = 0
        self._controller_step = ""
        self._recording: Path | None = None
        self._newest: deque[LiveResult] = deque(maxlen=1)
        self._events: deque[str] = deque(maxlen=_LISTED_EVENTS)

        page = column(
            self.form.section("method"),
            setup.method_note,
            labelled({"Source": self.source, "Record in": self.record_in, "Model": self.model}),
            self.protocols.calibration,
            self.form.section_while_set("region"),  # tracking refuses one, so it must be possible to clear it
            self.form.collapsible_section(
                "More settings", "main", "advanced", "timing", also=["frame_rate"], without=["region"]
            ),
            STRETCH,
        )
        controls = column(
            self.form.section(also=_TARGET),
            row(self.start_button, self.rehearse_button),
            row(self.reset_button, self.cell_chooser),
        )
        self.add(
            self.protocols.bar,
            scrolling(page),
            self.events,
            self.state,
            self.rates,
            self.stale.label,
            controls,
            self.task,
        )
        for name in _TARGET:
            self.form.fields[name].changed.connect(self._send_target)
        self.cell_chooser.activated.connect(lambda: self.control.follow(self.cell_chooser.currentData()))
        self.task.ticked.connect(self._show_newest)
        self.task.ended.connect(self._on_ended)
        self.keys = ReviewKeys(self, self, self.viewer, _HINT)
        self.on_close += [self.task.abandon, self.keys.stop]
        self._set_running(False)

    def start(self) -> None:
        """Start the camera or the video, and track until Stop."""
        source = self.source.line_edit.value.strip()

        def track(**options: Any) -> str:
            camera = Path(source) if source and is_video(Path(source)) else self._camera(source)
            track_live(camera, self._receive, control=self.control, **options)
            return "The video has ended."

        self._run(track)

    def rehearse(self) -> None:
        """Let the example controller enucleate a new simulated oocyte, no faster than in real time."""
        self._rehearsals += 1
        rig, started = SimulatedRig(seed=self._rehearsals), time.monotonic()

        def watch(result: LiveResult, controller: ExampleController) -> None:
            self._controller_step = controller.step
            self._receive(result)
            time.sleep(max(started + (result.tracked.time_s or 0) - time.monotonic(), 0))

        def track(**options: Any) -> str:
            rehearse(rig, watch, **options)
            return f"{self._controller_step}. This was a simulation."

        self._run(track, controller_step="Starting")

    def _run(self, track: Callable[..., str], controller_step: str = "") -> None:
        """Call a function in the background with the form's options for `track_live`, and show what it returns."""
        self.protocols.binding.check_readable()
        self.task.check_idle()
        options = {"settings": self.form.settings(), "model": self.model.value}
        record_in = self.record_in.line_edit.value.strip()
        self._recording = Path(record_in) / f"recording {datetime.now():%Y-%m-%d %H.%M.%S}" if record_in else None
        self.control = TrackControl()
        self._controller_step = controller_step
        self._events.clear()

        def work(progress: Progress) -> str:
            progress(0, 0, "Recording" if self._recording else "Running")
            return track(stop=self.task.stop, record=self._recording, **options)

        self.task.start(work, self.task.message.setText)
        self.stale.compare_with(self.stale.values())
        self._set_running(True)
        self._is_starting = True
        self.keys.take_priority()

    def _camera(self, config: str) -> Any:
        if self.core is None or config != self._loaded_config:
            self.core = open_camera(config or None)
            self._loaded_config = config
        return self.core

    def _set_running(self, is_running: bool) -> None:
        self.start_button.setEnabled(not is_running)
        self.rehearse_button.setEnabled(not is_running)
        self.reset_button.setEnabled(is_running and not self._controller_step)
        self.cell_chooser.setEnabled(is_running and not self._controller_step)

    def _send_target(self) -> None:
        if self.task.busy:
            self.control.set_target(*map(self.form.value, _TARGET))

    def _receive(self, result: LiveResult) -> None:
        """Store a result, in the worker thread. The display may skip frames, but never an event."""
        for event in result.tracked.events:
            reason = f", {event.reason}" if event.reason else ""
            self._events.append(f"{event.time_s:.1f} s, cell {event.label}: {display_name(event.event)}{reason}")
        self._events.extend(result.tracked.refused)
        self._newest.append(result)

    def _show_newest(self) -> None:
        if not self._newest:
            return
        result = self._newest.pop()
        image = show_live_image(self.viewer, result.image, self._is_starting)
        self._is_starting = False
        layers = frame_layers(Tracks.from_frames([result.tracked]), plane=0)
        layers = label_and_place(layers, LIVE_LAYER, placement_of(image, 2), source_metadata(image))
        show_layers(self.viewer, outputs_of(self.viewer, image), layers)
        lines = [f"{result.fps or 0:.0f} frames per second, {result.delay_ms:.0f} ms delay"]
        lines += [f"Simulated rig. {self._controller_step}"] if self._controller_step else []
        cells = result.tracked.cell_rows()
        lines += [f"Cell {cell['label']}: {describe_cell(cell)}" for cell in cells]
        self.state.setText(_state_of(cells))
        lines += [f"Cell {label}: lost" for label in result.tracked.lost[-1:]]
        self.rates.setText("\n".join(lines))
        self.events.setText("\n".join(tuple(self._events)))  # a copy, since the worker appends
        self._update_cell_choices(result.tracked.cells.labels.tolist(), result.tracked.following)

    def _update_cell_choices(self, labels: list[int], following: int | None) -> None:
        """Update the list of cells that can be followed, unless the user has it open."""
        choices = [None, *(sorted(labels) if following is None else [following])]
        if self.cell_chooser.view().isVisible():
            return
        if choices != [self.cell_chooser.itemData(index) for index in range(self.cell_chooser.count())]:
            self.cell_chooser.clear()
            for label in choices:
                self.cell_chooser.addItem(_ALL_CELLS if label is None else f"Follow cell {label}", label)
        self.cell_chooser.setCurrentIndex(choices.index(following))

    def _on_ended(self) -> None:
        """Clear the last status, so that it cannot be mistaken for a live one."""
        self.stale.compare_with(None)
        self._set_running(False)
        self.state.clear()
        is_recorded = self._recording is not None and self._recording.exists()
        self.rates.setText(f"Recorded in {self._recording}" if is_recorded else "")


def _state_of(cells: list[Row]) -> str:
    """Describe the one cell in view in two or three words."""
    if len(cells) != 1:
        return f"{len(cells)} cells" if cells else "No cell"
    (cell,) = cells
    if cell["state"] == "visible" and cell["polar_body"]:
        return f"Turn {cell['turn_deg']:+z.0f}°"
    return display_name(cell["state"] if cell["status"] == SCORED else cell["status"]).capitalize()
