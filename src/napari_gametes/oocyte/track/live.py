"""Track oocytes on a camera."""

import json
import time
from collections import deque
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from threading import Event
from typing import Any

import pandas as pd

from napari_gametes.core.columns import FILE, FRAME, SAMPLE
from napari_gametes.core.errors import CameraError
from napari_gametes.oocyte.analysis import OocyteAnalysis
from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.track.camera import NewestFrame
from napari_gametes.oocyte.track.frame import TRACKED_OOCYTES, TrackedFrame
from napari_gametes.oocyte.track.tracker import Tracker
from napari_gametes.study.protocol_use import Choices, GivenProtocol
from napari_gametes.vision.arrays import Array

_RATE_WINDOW = 30  # results over which the frame rate is averaged
_WAIT_SECONDS = 0.05  # between looks at whether to stop


@dataclass(frozen=True)
class LiveResult:
    """One analysed frame of a camera.

    Attributes
    ----------
    image : (height, width) array
        The frame.
    tracked : TrackedFrame
        Its results.
    fps : float or None
        The rate of analysed frames; None for the first.
    delay_ms : float
        From the frame's arrival in Micro-Manager's buffer to its result.
    """

    image: Array
    tracked: TrackedFrame
    fps: float | None
    delay_ms: float

    def to_json(self) -> str:
        """Write it as one line, with the names of the CSV files."""
        names = [column.name for column in TRACKED_OOCYTES.columns if column not in (SAMPLE, FILE, FRAME)]
        cells = [
            {name: None if pd.isna(row[name]) else row[name] for name in names} for row in self.tracked.cell_rows()
        ]
        line = {
            "frame": self.tracked.frame,
            "time_s": self.tracked.time_s,
            "fps": self.fps,
            "delay_ms": self.delay_ms,
            "oocytes": cells,
            "events": [asdict(event) for event in self.tracked.events],
            "note": self.tracked.note,
        }
        return json.dumps(line, allow_nan=False)


def track_live(
    core: Any,
    callback: Callable[[LiveResult], object],
    *,
    settings: OocyteSettings | None = None,
    model: PolarBodyModel | str | Path | None = None,
    protocol: GivenProtocol = None,
    stop: Event | None = None,
    frames: int | None = None,
    timeout: float = 5.0,
) -> None:
    """Analyse the newest frame of a camera again and again.

    Parameters
    ----------
    core : pymmcore_plus.CMMCorePlus
        From `open_camera`, or your own.
    callback : callable
        Given each `LiveResult`.
    settings, model, protocol
        As for `analyze_oocytes`.
    stop : threading.Event, optional
        It returns when this is set.
    frames : int, optional
        It returns after this many results.
    timeout : float
        Seconds for which the camera may be silent, beyond its exposure.

    Raises
    ------
    GametesError
        If the camera is busy, or stops.
    """
    if not core.getCameraDevice():
        raise CameraError("No camera is loaded. Choose a Micro-Manager configuration file that has one.")
    if core.isSequenceRunning():
        raise CameraError("The camera is already running. Stop the other live view first.")
    chosen = Choices.from_call(OocyteSettings, protocol, settings, model)
    tracker = Tracker(OocyteAnalysis.create(chosen.settings, chosen.model))
    stop = stop or Event()
    patience = timeout + core.getExposure() / 1000
    finish_times: deque[float] = deque(maxlen=_RATE_WINDOW)
    result_count = 0
    camera = NewestFrame(core)
    start = waiting_since = time.perf_counter()
    try:
        while not stop.is_set() and result_count != frames:
            frame = camera.take(_WAIT_SECONDS)
            if frame is None:
                if camera.failure or time.perf_counter() - waiting_since > patience:
                    cause = camera.failure or f"no frame for {patience:.0f} s"
                    raise CameraError(f"The camera has stopped: {cause}. Check it, and start again.")
                continue
            tracked = tracker.step(frame.image, frame.number, frame.arrived - start)
            now = time.perf_counter()
            rate = len(finish_times) / (now - finish_times[0]) if finish_times else None
            finish_times.append(now)
            callback(LiveResult(frame.image, tracked, rate, 1000 * (now - frame.arrived)))
            result_count += 1
            waiting_since = time.perf_counter()
    finally:
        camera.close()
