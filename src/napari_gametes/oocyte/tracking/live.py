"""Track oocytes on a live camera, or on a video that is replayed like one."""

import json
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

import pandas as pd
from numpy.typing import ArrayLike

from napari_gametes.core.columns import FILE, FRAME, IS_DRAWN, SAMPLE, TAGS, Row, Table
from napari_gametes.io.camera.micromanager import TIMEOUT_S, Camera
from napari_gametes.io.camera.recording import Recorder
from napari_gametes.io.camera.replay import Feed, Replay
from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.stills.analysis import OocyteAnalysis
from napari_gametes.oocyte.stills.columns import PIPETTES
from napari_gametes.oocyte.tracking.control import Command, TrackControl
from napari_gametes.oocyte.tracking.frame import EVENTS, TRACKED_OOCYTES, TrackedFrame
from napari_gametes.oocyte.tracking.tracker import Tracker
from napari_gametes.oocyte.tracking.workflow import read_recording
from napari_gametes.study.protocols.options import CallOptions, GivenProtocol
from napari_gametes.vision.arrays import Array

if TYPE_CHECKING:
    from pymmcore_plus import CMMCorePlus

_RATE_WINDOW = 30  # results over which the frame rate is averaged
_WAIT_SECONDS = 0.05  # between checks of the stop event
_COUNTS = ("polar_bodies", "polar_body_frame")
_NOT_LIVE = {column.name for column in (SAMPLE, FILE, FRAME, TAGS, IS_DRAWN)}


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
        The milliseconds from the frame's arrival in Micro-Manager's buffer to its result.
    """

    image: Array
    tracked: TrackedFrame
    fps: float | None
    delay_ms: float

    def __repr__(self) -> str:
        """Summarise the result in one line."""
        counts = f"oocytes={len(self.tracked.cells)}, events={len(self.tracked.events)}"
        return f"LiveResult(frame={self.tracked.frame}, {counts}, delay_ms={self.delay_ms:.0f})"

    def to_json(self) -> str:
        """Return the result as one line of JSON, with the column names of the CSV files."""
        line = {
            "frame": self.tracked.frame,
            "time_s": self.tracked.time_s,
            "timestamp": self.tracked.timestamp,
            "fps": self.fps,
            "delay_ms": self.delay_ms,
            "oocytes": [_for_json(row, TRACKED_OOCYTES) for row in self.tracked.cell_rows()],
            "pipettes": [_for_json(row, PIPETTES) for row in self.tracked.pipette_rows()],
            "events": [asdict(event) for event in self.tracked.events],
            "lost": self.tracked.lost,
            "following": self.tracked.following,
            "commands": [command.given for command in self.tracked.commands],
            "refused": self.tracked.refused,
            "note": self.tracked.note,
        }
        return json.dumps(line, allow_nan=False)


def _for_json(row: Row, table: Table) -> Row:
    """Keep a row's live columns, with null for what is unknown, and counts as integers."""
    return {
        name: None if row[name] == "" or pd.isna(row[name]) else int(row[name]) if name in _COUNTS else row[name]
        for name in table.names
        if name not in _NOT_LIVE and not name.startswith(("machine_", "reviewed_"))
    }


def track_live(
    core: "CMMCorePlus | str | Path | Iterable[ArrayLike | tuple[ArrayLike, float]]",
    callback: Callable[[LiveResult], object],
    *,
    settings: OocyteSettings | None = None,
    model: PolarBodyModel | str | Path | None = None,
    protocol: GivenProtocol = None,
    stop: Event | None = None,
    frames: int | None = None,
    timeout: float = TIMEOUT_S,
    control: TrackControl | None = None,
    record: str | Path | None = None,
) -> None:
    """Track oocytes on a camera, always analysing its newest frame.

    Parameters
    ----------
    core : pymmcore_plus.CMMCorePlus, str, Path or iterable
        A core from `open_camera`, or your own. A path is a video or a recording, which is replayed at its own times.
        An iterable yields (height, width[, 3]) frames, which are timed as they arrive, or (frame, seconds) pairs.
    callback : callable
        Called with each `LiveResult`.
    settings, model, protocol
        As for `analyze_oocytes`.
    stop : threading.Event, optional
        Tracking ends when this is set.
    frames : int, optional
        Tracking ends after this many results.
    timeout : float
        How many seconds, beyond its exposure time, the camera may go without delivering a frame.
    control : TrackControl, optional
        Changes the target, the cell that is followed or the suction, between two frames.
    record : str or Path, optional
        A new folder in which to record the analysed frames and their events. `track_file` reproduces the events.

    Raises
    ------
    GametesError
        If the camera is busy or stops, or if the settings are not an oocyte's.

    References
    ----------
    Chen, Sun and Zhao, "Oocytes Polar Body Detection for Automatic Enucleation", Micromachines 2016,
    doi 10.3390/mi7020027.

    Examples
    --------
    >>> import tifffile
    >>> from napari_gametes import OocyteSettings, track_live
    >>> from napari_gametes.oocyte.simulate.still import oocyte_image
    >>> tifffile.imwrite("video.tif", [oocyte_image(3).image] * 5, metadata={"axes": "TYX"})
    >>> results = []
    >>> track_live("video.tif", results.append, settings=OocyteSettings(frame_rate=20), frames=2)
    >>> [len(result.tracked.table) for result in results]
    [1, 1]
    """
    chosen = CallOptions.from_call(OocyteSettings, protocol, settings, model, command="track")
    analysis = OocyteAnalysis.create(chosen.settings, chosen.model)
    tracker = Tracker(analysis)
    stop = stop or Event()
    if record is not None:
        Recorder.check_is_empty(Path(record))
    finish_times: deque[float] = deque(maxlen=_RATE_WINDOW)
    result_count = 0
    pixel_size = analysis.settings.pixel_size
    source: Replay | Feed | Camera
    if isinstance(core, str | Path):
        source = Replay(
            Path(core), chosen.settings, chosen.settings.frame_rate, read_recording(Path(core), chosen.settings)
        )
    elif isinstance(core, Iterable):
        source = Feed(core)
    else:
        source = Camera(core, timeout)
    with closing(source):
        recorder = None if record is None else _start_recording(Path(record), analysis)
        while not stop.is_set() and result_count != frames and not source.has_ended:
            frame = source.next_frame(_WAIT_SECONDS)
            if frame is None:
                continue
            commands = control.drain() if control else []
            if pixel_size != analysis.settings.effective_pixel_size(frame.pixel_size):  # the objective may have changed
                pixel_size = analysis.settings.effective_pixel_size(frame.pixel_size)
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
                    recorder.add(tracked.frame, frame.image, result.to_json(), list(map(asdict, tracked.events)))
            result_count += 1


def _start_recording(folder: Path, analysis: OocyteAnalysis) -> Recorder:
    """Create a recording, with a copy of the model unless it is the bundled one."""
    recorder = Recorder(folder, analysis.settings, EVENTS)
    if not analysis.model.is_bundled:
        analysis.model.without_training_images().save(recorder.model_path)
    return recorder


def _timestamp(arrived: float) -> str:
    """Convert a reading of `time.perf_counter` to the wall-clock time, in ISO 8601 and UTC."""
    then = datetime.now(UTC) - timedelta(seconds=time.perf_counter() - arrived)
    return then.isoformat(timespec="milliseconds")
