"""A Micro-Manager camera. Only frames are read: no stage, shutter or other device is touched."""

import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Condition, Event, Thread
from typing import Any

from napari_gametes.core.errors import CameraError
from napari_gametes.vision.arrays import Array

_POLL_SECONDS = 0.001
_CLOSE_SECONDS = 2  # a camera that hangs must not hang the caller

Line = list[str]
"""One line of a configuration file, split at its commas."""


def open_camera(config: str | Path | None = None) -> Any:
    """Start the camera of a Micro-Manager configuration.

    Only the camera is loaded, since starting a stage or a turret may move it.

    Parameters
    ----------
    config : str or Path, optional
        A ``.cfg`` file. Without one, the core that this process shares is given as it is.

    Returns
    -------
    pymmcore_plus.CMMCorePlus
    """
    try:
        from pymmcore_plus import CMMCorePlus
    except ModuleNotFoundError:
        raise CameraError(
            'A camera needs the extra "live". In the napari-gametes folder, run: pip install ".[live]"'
        ) from None
    if config is None:
        return CMMCorePlus.instance()
    try:
        lines = [line.split(",") for line in Path(config).read_text("utf-8-sig", "replace").splitlines()]
        core = CMMCorePlus()
        with TemporaryDirectory() as folder:
            camera_only = Path(folder) / "camera.cfg"
            camera_only.write_text("".join(",".join(line) + "\n" for line in _camera_lines(lines)), "utf-8")
            core.loadSystemConfiguration(camera_only)
    except (OSError, RuntimeError, ValueError) as error:
        raise CameraError(f"Cannot start the camera of {config}: {error}") from error
    return core


def _camera_lines(lines: list[Line]) -> list[Line]:
    """Keep the lines about the camera and its hub, and those that start the core."""
    cameras = {line[3] for line in lines if line[:3] == ["Property", "Core", "Camera"] and len(line) > 3}
    hubs = {line[2] for line in lines if line[0] == "Parent" and len(line) > 2 and line[1] in cameras}
    kept = []
    for line in lines:
        if line[:3] == ["ConfigGroup", "System", "Startup"]:
            line = ["Property", *line[3:]]
        is_about_camera = line[0] in ("Device", "Property", "Parent") and len(line) > 2 and line[1] in cameras | hubs
        if is_about_camera or line[:3] in (["Property", "Core", "Initialize"], ["Property", "Core", "Camera"]):
            kept.append(line)
    return kept


@dataclass(frozen=True)
class CameraFrame:
    """A (height, width) `image`, its `number` among the camera's frames, and the clock's time when it `arrived`."""

    image: Array
    number: int
    arrived: float


class NewestFrame:
    """Runs a core's camera, empties its buffer in a thread, and keeps the last frame alone.

    Attributes
    ----------
    failure : str
        Why the camera stopped by itself.
    """

    def __init__(self, core: Any) -> None:
        self.failure = ""
        self._core = core
        self._frame: CameraFrame | None = None
        self._arrival = Condition()
        self._closing = Event()
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()

    def take(self, seconds: float) -> CameraFrame | None:
        """Wait at most so long for a frame that was not taken yet."""
        with self._arrival:
            self._arrival.wait_for(lambda: self._frame is not None, seconds)
            frame = self._frame
            self._frame = None
        return frame

    def close(self) -> None:
        """Stop the camera."""
        self._closing.set()
        self._thread.join(_CLOSE_SECONDS)

    def _run(self) -> None:
        auto_shutter = self._core.getAutoShutter()
        try:
            self._core.setAutoShutter(False)
            self._core.startContinuousSequenceAcquisition(0)
            self._collect()
            self._core.stopSequenceAcquisition()
        except Exception as error:  # drivers raise anything
            self.failure = str(error) or type(error).__name__
        finally:
            self._core.setAutoShutter(auto_shutter)

    def _collect(self) -> None:
        count = 0
        while not self._closing.is_set():
            is_running = self._core.isSequenceRunning()  # asked first, so that a last frame is not missed
            if self._core.getRemainingImageCount():
                frame = CameraFrame(self._core.popNextImage(), count, time.perf_counter())
                count += 1
                with self._arrival:
                    self._frame = frame
                    self._arrival.notify()
            elif is_running:
                time.sleep(_POLL_SECONDS)
            else:
                self.failure = "its acquisition ended"
                return
