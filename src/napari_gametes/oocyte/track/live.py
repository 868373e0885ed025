"""Track oocytes on a camera, or on a video that stands in for one."""

import json
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Event
from typing import Any

import pandas as pd

from napari_gametes.core.columns import FILE, FRAME, SAMPLE
from napari_gametes.oocyte.analysis import OocyteAnalysis
from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.track.camera import Camera
from napari_gametes.oocyte.track.control import Command, TrackControl
from napari_gametes.oocyte.track.frame import TRACKED_OOCYTES, TrackedFrame
from napari_gametes.oocyte.track.recording import Recorder
from napari_gametes.oocyte.track.replay import Replay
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
            "timestamp": self.tracked.timestamp,
            "fps": self.fps,
            "delay_ms": self.delay_ms,
            "oocytes": cells,
            "events": [asdict(event) for event in self.tracked.events],
            "lost": self.tracked.lost,
            "following": self.tracked.following,
            "commands": [command.given for command in self.tracked.commands],
            "refused": self.tracked.refused,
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
    control: TrackControl | None = None,
    record: str | Path | None = None,
) -> None:
    """Analyse the newest frame of a camera again and again.

    Parameters
    ----------
    core : pymmcore_plus.CMMCorePlus, str or Path
        From `open_camera`, or your own. Or a video, which is replayed at its own rate until it ends.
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
    control : TrackControl, optional
        Changes the target, or the cell that is followed, between two frames.
    record : str or Path, optional
        A new folder for the analysed frames and their events. `track_file` gives the same events for it.

    Raises
    ------
    GametesError
        If the camera is busy, or stops.
    """
    chosen = Choices.from_call(OocyteSettings, protocol, settings, model)
    analysis = OocyteAnalysis.create(chosen.settings, chosen.model)
    tracker = Tracker(analysis)
    stop = stop or Event()
    if record is not None:
        Recorder.check_is_free(Path(record))
    finish_times: deque[float] = deque(maxlen=_RATE_WINDOW)
    result_count = 0
    pixel_size = analysis.settings.pixel_size
    source: Replay | Camera = (
        Replay(Path(core), chosen.settings) if isinstance(core, str | Path) else Camera(core, timeout)
    )
    with closing(source):
        recorder = None if record is None else Recorder(Path(record), analysis)
        while not stop.is_set() and result_count != frames and not source.has_ended:
            frame = source.take(_WAIT_SECONDS)
            if frame is None:
                continue
            commands = control.take() if control else []
            if pixel_size != analysis.settings.pixel_size_given(frame.pixel_size):  # another objective, perhaps
                pixel_size = analysis.settings.pixel_size_given(frame.pixel_size)
                commands.insert(0, Command(pixel_size=pixel_size))
            tracked = tracker.step(frame.image, frame.number, frame.time_s, _timestamp(frame.arrived), commands)
            now = time.perf_counter()
            rate = len(finish_times) / (now - finish_times[0]) if finish_times else None
            finish_times.append(now)
            result = LiveResult(frame.image, tracked, rate, 1000 * (now - frame.arrived))
            try:
                callback(result)  # first, since a robot is waiting for it
            finally:
                if recorder:
                    recorder.add(frame.image, tracked, result.to_json())
            result_count += 1


def _timestamp(arrived: float) -> str:
    """Turn a reading of `time.perf_counter` into the wall clock's time, in ISO 8601 and UTC."""
    then = datetime.now(UTC) - timedelta(seconds=time.perf_counter() - arrived)
    return then.isoformat(timespec="milliseconds")
