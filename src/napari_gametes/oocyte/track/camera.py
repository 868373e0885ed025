"""Read frames from a Micro-Manager camera. No stage, shutter or other device is touched."""

import time
from dataclasses import dataclass
from threading import Condition, Event, Thread
from typing import TYPE_CHECKING

from napari_gametes.core.errors import CameraError
from napari_gametes.vision.arrays import Array

if TYPE_CHECKING:
    from pymmcore_plus import CMMCorePlus

_POLL_SECONDS = 0.001
_CLOSE_SECONDS = 2  # a camera that hangs must not hang the caller


@dataclass(frozen=True)
class CameraFrame:
    """One frame from a camera.

    Attributes
    ----------
    image : (height, width) or (height, width, 3) array
    number : int
        Its number among all the camera's frames, skipped ones included.
    time_s : float
        The seconds since the camera started.
    arrived : float
        Its arrival time, by `time.perf_counter`.
    pixel_size : float or None
        In µm, if the camera knows it.
    """

    image: Array
    number: int
    time_s: float
    arrived: float
    pixel_size: float | None


class Camera:
    """Runs the camera of an idle Micro-Manager core, empties its buffer in a thread, and keeps only the newest frame.

    `timeout` is how many seconds, beyond its exposure time, the camera may go without delivering a frame.
    """

    has_ended = False  # unlike a replayed video, a camera has no last frame

    def __init__(self, core: "CMMCorePlus", timeout: float) -> None:
        if not core.getCameraDevice():
            raise CameraError("No camera is loaded. Choose a Micro-Manager configuration file that has one.")
        if core.isSequenceRunning():
            raise CameraError("The camera is already running. Stop the other live view first.")
        if hasattr(core, "mda") and core.mda.is_running():  # between its frames, the camera seems idle
            raise CameraError("The microscope is running an acquisition. Wait for it to end, or cancel it.")
        self._core = core
        self._max_silence = timeout + core.getExposure() / 1000
        self._failure = ""
        self._frame: CameraFrame | None = None
        self._arrival = Condition()
        self._closing = Event()
        self._start = self._last_arrival = time.perf_counter()
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()

    def next_frame(self, seconds: float) -> CameraFrame | None:
        """Return the newest unread frame, or None if none arrives within so many seconds.

        Raise a `CameraError` if the camera has stopped.
        """
        with self._arrival:
            self._arrival.wait_for(lambda: self._frame is not None, seconds)
            frame = self._frame
            self._frame = None
            if frame is None and (self._failure or time.perf_counter() - self._last_arrival > self._max_silence):
                cause = self._failure or f"no frame for {self._max_silence:.0f} s"
                raise CameraError(f"The camera has stopped: {cause}. Check it, and start again.")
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
            self._failure = str(error) or type(error).__name__
        finally:
            self._core.setAutoShutter(auto_shutter)

    def _collect(self) -> None:
        count = 0
        while not self._closing.is_set():
            is_running = self._core.isSequenceRunning()  # asked first, so that a last frame is not missed
            if self._core.getRemainingImageCount():
                image = self._core.popNextImage()
                now = time.perf_counter()
                pixel_size = self._core.getPixelSizeUm(True) or None  # from the core's cache: no device is asked
                with self._arrival:
                    self._frame = CameraFrame(image, count, now - self._start, now, pixel_size)
                    self._last_arrival = now
                    self._arrival.notify()
                count += 1
            elif is_running:
                time.sleep(_POLL_SECONDS)
            else:
                self._failure = "its acquisition ended"
                return
