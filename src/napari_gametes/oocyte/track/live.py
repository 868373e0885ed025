"""Track oocytes on a Micro-Manager camera. It only reads frames: no stage, shutter or other device is touched."""

import json
import time
from collections import deque
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Condition, Event, Thread
from typing import Any

import pandas as pd

from napari_gametes.core.errors import CameraError
from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.track.tracker import TrackedFrame, Tracker
from napari_gametes.vision.arrays import Array

_POLL = 0.001  # seconds


@dataclass(frozen=True)
class LiveResult:
    """`fps` is the rate of analysed frames, and `delay_ms` the time from a frame's arrival to its result."""

    image: Array
    tracked: TrackedFrame
    fps: float | None
    delay_ms: float

    def to_json(self) -> str:
        """One line, with the names of the CSV files."""
        cells = [
            {name: None if pd.isna(value) else value for name, value in row.items()} for row in self.tracked.rows[0]
        ]
        line = {"frame": self.tracked.frame, "time_s": self.tracked.time_s, "fps": self.fps, "delay_ms": self.delay_ms}
        return json.dumps(
            line | {"oocytes": cells, "events": [asdict(event) for event in self.tracked.events]}, allow_nan=False
        )


def open_camera(config: str | Path | None = None) -> Any:
    """A core with the camera of a Micro-Manager configuration file, or without a file, the core that this
    process shares.

    Only the camera is loaded from the file, since starting a stage or a turret may move it.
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


def _camera_lines(lines: list[list[str]]) -> list[list[str]]:
    devices = {line[3] for line in lines if line[:3] == ["Property", "Core", "Camera"] and len(line) > 3}
    devices |= {line[2] for line in lines if line[0] == "Parent" and len(line) > 2 and line[1] in devices}
    kept = []
    for line in lines:
        if line[0] == "ConfigGroup" and line[1:3] == ["System", "Startup"]:
            line = ["Property", *line[3:]]
        about_camera = line[0] in ("Device", "Property", "Parent") and len(line) > 2 and line[1] in devices
        if about_camera or line[:3] in (["Property", "Core", "Initialize"], ["Property", "Core", "Camera"]):
            kept.append(line)
    return kept


class _Newest:
    """Empties the camera's buffer in a thread, and keeps the last frame alone."""

    def __init__(self, core: Any) -> None:
        self._core, self._ready, self._done = core, Condition(), Event()
        self._frame: tuple[Array, int, float] | None = None
        self.failure = ""
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()

    def take(self, wait: float) -> tuple[Array, int, float] | None:
        """The frame, its number and when it came, if there is a new one."""
        with self._ready:
            self._ready.wait_for(lambda: self._frame is not None, wait)
            frame, self._frame = self._frame, None
        return frame

    def close(self) -> None:
        self._done.set()
        self._thread.join(2)  # a camera that hangs must not hang the caller

    def _run(self) -> None:
        core, count = self._core, 0
        auto_shutter = core.getAutoShutter()
        try:
            core.setAutoShutter(False)
            core.startContinuousSequenceAcquisition(0)
            while not self._done.is_set():
                running = core.isSequenceRunning()
                if core.getRemainingImageCount():
                    frame = core.popNextImage(), count, time.perf_counter()
                    count += 1
                    with self._ready:
                        self._frame = frame
                        self._ready.notify()
                elif running:
                    time.sleep(_POLL)
                else:
                    self.failure = "its acquisition ended"
                    break
            core.stopSequenceAcquisition()
        except Exception as error:  # drivers raise anything
            self.failure = str(error) or type(error).__name__
        finally:
            core.setAutoShutter(auto_shutter)


def track_live(
    core: Any,
    callback: Callable[[LiveResult], object],
    *,
    settings: OocyteSettings | None = None,
    model: PolarBodyModel | str | Path | None = None,
    stop: Event | None = None,
    frames: int | None = None,
    timeout: float = 5.0,
) -> None:
    """Analyse the newest frame of a pymmcore-plus core's camera again and again, and give `callback` each result.

    It returns when `stop` is set or after `frames` results. A camera that is silent for `timeout` seconds
    raises `CameraError`.
    """
    if not core.getCameraDevice():
        raise CameraError("No camera is loaded. Choose a Micro-Manager configuration file that has one.")
    if core.isSequenceRunning():
        raise CameraError("The camera is already running. Stop the other live view first.")
    tracker, stop, patience = Tracker(settings, model), stop or Event(), timeout + core.getExposure() / 1000
    finished: deque[float] = deque(maxlen=30)
    camera, start, count = _Newest(core), time.perf_counter(), 0
    waiting_since = start
    try:
        while not stop.is_set() and count != frames:
            if not (taken := camera.take(0.05)):
                if camera.failure or time.perf_counter() - waiting_since > patience:
                    raise CameraError(
                        f"The camera has stopped: {camera.failure or f'no frame for {patience:.0f} s'}. "
                        "Check it, and start again."
                    )
                continue
            image, number, arrived = taken
            tracked = tracker.step(image, number, arrived - start)
            finished.append(time.perf_counter())
            rate = (len(finished) - 1) / (finished[-1] - finished[0]) if count else None
            callback(LiveResult(image, tracked, rate, 1000 * (finished[-1] - arrived)))
            count, waiting_since = count + 1, time.perf_counter()
    finally:
        camera.close()
