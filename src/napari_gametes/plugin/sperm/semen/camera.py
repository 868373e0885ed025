"""The camera of the Semen analysis widget: its source, its live image, and its captures."""

from pathlib import Path
from threading import Event, Lock
from typing import Any

from magicgui.widgets import FileEdit
from qtpy.QtCore import QObject, QTimer

from napari_gametes.core.errors import InputError
from napari_gametes.io.camera.capture import capture
from napari_gametes.io.camera.micromanager import TIMEOUT_S, Camera, CameraFrame, open_camera
from napari_gametes.io.camera.replay import Replay, is_video
from napari_gametes.plugin.controls.dock import Dock
from napari_gametes.plugin.controls.errors import show_errors
from napari_gametes.plugin.controls.layout import button
from napari_gametes.plugin.layers.live import show_live_image
from napari_gametes.sperm.settings import SpermSettings

_PREVIEW_MS = 60


class SlideCamera(QObject):
    """Keeps one source open from capture to capture, so that a replayed video goes on where it stopped.

    Attributes
    ----------
    source : FileEdit
    live_button : QPushButton
        While it is down, the canvas shows a real camera's image, for focusing.
    core : pymmcore_plus.CMMCorePlus or None
        Set it to use a core of your own.
    """

    def __init__(self, dock: Dock) -> None:
        super().__init__(dock)
        self.source = FileEdit(
            tooltip="A Micro-Manager configuration, or a video or a folder of images to replay. "
            "Empty: the camera that is loaded already."
        )
        self.live_button = button("Live", self._toggle_live, "Show the camera's image, for focusing.")
        self.live_button.setCheckable(True)
        self.core: Any = None
        self._dock = dock
        self._opened: tuple[tuple[str, bool], Camera | Replay] | None = None
        self._loaded_config = ""
        self._is_live = self._is_starting = False
        self._lock = Lock()  # held while a capture reads the source
        self._timer = QTimer(self, interval=_PREVIEW_MS)
        self._timer.timeout.connect(self._show_newest)
        dock.on_close += [self._close, self._timer.stop]

    @property
    def chosen(self) -> str:
        """The source as it is typed."""
        return str(self.source.line_edit.value).strip()

    def capture(self, chosen: str, seconds: float, settings: SpermSettings, stop: Event) -> list[CameraFrame]:
        """Capture from a `chosen` source, in any thread. A real camera then stops, unless its image is live."""
        with self._lock:
            try:
                return capture(self._open(chosen, settings, is_for_stills=not seconds), seconds, stop)
            finally:
                if self._opened and isinstance(self._opened[1], Camera) and not self._is_live:
                    self._close()

    def _open(self, chosen: str, settings: SpermSettings, is_for_stills: bool = False) -> Camera | Replay:
        is_replayed = bool(chosen) and is_video(Path(chosen))
        key = chosen, is_replayed and is_for_stills  # stills need no frame rate, so clips must not go on from them
        if self._opened is None or self._opened[0] != key:
            self._close()
            if is_replayed:
                rate = 1 if is_for_stills else None if settings.prefer_own_frame_rate else settings.frame_rate
                self._opened = key, Replay(Path(chosen), settings, rate, is_for_capture=True)
            else:
                if self.core is None or chosen != self._loaded_config:
                    self.core, self._loaded_config = open_camera(chosen or None), chosen
                self._opened = key, Camera(self.core, TIMEOUT_S)
        return self._opened[1]

    def _close(self) -> None:
        if self._opened is not None:
            self._opened[1].close()
            self._opened = None

    def _toggle_live(self) -> None:
        self._is_live = self._is_starting = self.live_button.isChecked()
        self._timer.start()

    def _show_newest(self) -> None:
        if not self._lock.acquire(blocking=False):
            return
        was_live, self._is_live = self._is_live, False  # so that an error ends the live image
        with show_errors(self._dock):
            try:
                if was_live and self.chosen and is_video(Path(self.chosen)):
                    raise InputError("A replayed video has no live image. Press Capture to take its next frames.")
                if was_live and (frame := self._open(self.chosen, SpermSettings()).next_frame(0)):
                    show_live_image(self._dock.viewer, frame.image, self._is_starting)
                    self._is_starting = False
                self._is_live = was_live
            finally:
                if not self._is_live:
                    self._timer.stop()
                    self.live_button.setChecked(False)
                    if self._opened and isinstance(self._opened[1], Camera):
                        self._close()
                self._lock.release()
