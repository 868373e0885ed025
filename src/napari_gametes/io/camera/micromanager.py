"""Open a Micro-Manager camera from a configuration file, and read its frames. No stage or shutter is touched."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Condition, Event, Thread
from typing import TYPE_CHECKING

from napari_gametes.core.errors import CameraError
from napari_gametes.vision.arrays import Array

if TYPE_CHECKING:
    from pymmcore_plus import CMMCorePlus

TIMEOUT_S = 5.0  # without a frame, after which a camera counts as stopped

_POLL_SECONDS = 0.001
_CLOSE_SECONDS = 2  # a camera that hangs must not hang the caller

_ConfigLine = list[str]
"""One line of a configuration file, split at its commas."""

_AT_STARTUP = ["ConfigGroup", "System", "Startup"]
_PHYSICAL_CAMERA = "Physical Camera"  # the prefix of the properties that name the cameras which Multi Camera joins
_SERIAL_PORTS = "SerialManager"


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
        self._unread: deque[CameraFrame] = deque(maxlen=1)
        self._arrival = Condition()
        self._closing = Event()
        self._start = self._last_arrival = time.perf_counter()
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()

    def next_frame(self, seconds: float) -> CameraFrame | None:
        """Return the newest unread frame, or None if none arrives within the given time.

        Raise a `CameraError` if the camera has stopped.
        """
        with self._arrival:
            self._arrival.wait_for(lambda: self._unread, seconds)
            frame = self._unread.popleft() if self._unread else None
            if frame is None and (self._failure or time.perf_counter() - self._last_arrival > self._max_silence):
                cause = self._failure or f"no frame for {self._max_silence:.0f} s"
                raise CameraError(f"The camera has stopped: {cause}. Check it, and start again.")
        return frame

    @contextmanager
    def keeping_every_frame(self) -> Iterator[None]:
        """Within the block, `next_frame` skips none of the frames that arrive, and gives none from before."""
        with self._arrival:
            self._unread = deque()
        try:
            yield
        finally:
            with self._arrival:
                self._unread = deque(maxlen=1)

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
                    self._unread.append(CameraFrame(image, count, now - self._start, now, pixel_size))
                    self._last_arrival = now
                    self._arrival.notify()
                count += 1
            elif is_running:
                time.sleep(_POLL_SECONDS)
            else:
                self._failure = "its acquisition ended"
                return


def open_camera(config: str | Path | None = None) -> "CMMCorePlus":
    """Start the camera of a Micro-Manager configuration.

    Only the camera is loaded, with its hub and its serial port. If Multi Camera joins several, the first is used.
    This needs the extra ``live``.

    Parameters
    ----------
    config : str or Path, optional
        A ``.cfg`` file. Without one, the process's shared core is returned as it is.

    Returns
    -------
    pymmcore_plus.CMMCorePlus
        A core to pass to `track_live`.

    Raises
    ------
    GametesError
        If the file cannot be read, or has no camera that can be started.

    Examples
    --------
    >>> from pathlib import Path
    >>> from napari_gametes import open_camera
    >>> with Path("scope.cfg").open("w") as file:
    ...     print("Device,Camera,DemoCamera,DCam", file=file)
    ...     print("Property,Core,Initialize,1", file=file)
    >>> open_camera("scope.cfg").getCameraDevice()
    'Camera'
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
        lines = [line.strip().split(",") for line in Path(config).read_text("utf-8-sig", "replace").splitlines()]
        lines = _with_startup_as_properties(lines)
        core = CMMCorePlus()
        camera = _find_camera(lines, core)
        if not camera:
            raise CameraError(f"{config} has no camera whose device adapter is installed.")
        with TemporaryDirectory() as folder:
            camera_only = Path(folder) / "camera.cfg"
            camera_only.write_text("".join(",".join(line) + "\n" for line in _camera_lines(camera, lines)), "utf-8")
            core.loadSystemConfiguration(camera_only)
        core.setCameraDevice(camera)
    except (OSError, RuntimeError, ValueError) as error:
        raise CameraError(f"Cannot start the camera of {config}: {error}") from error
    return core


def _with_startup_as_properties(lines: list[_ConfigLine]) -> list[_ConfigLine]:
    """Rewrite the startup preset as ordinary properties at the end, which is when Micro-Manager applies it."""
    at_startup = [["Property", *line[3:]] for line in lines if line[:3] == _AT_STARTUP]
    return [line for line in lines if line[:3] != _AT_STARTUP] + at_startup


def _properties(lines: list[_ConfigLine], device: str) -> dict[str, str]:
    """Return the last value that each of a device's properties is set to."""
    return {line[2]: line[3] for line in lines if line[:2] == ["Property", device] and len(line) > 3}


def _devices(lines: list[_ConfigLine]) -> dict[str, tuple[str, str]]:
    """Return each device's adapter and its name in that adapter, by the device's label."""
    return {line[1]: (line[2], line[3]) for line in lines if line[0] == "Device" and len(line) > 3}


def _find_camera(lines: list[_ConfigLine], core: "CMMCorePlus") -> str:
    """Find the camera that Micro-Manager would use: the one that is named, or else the last. Empty if there is none."""
    devices = _devices(lines)
    camera = _properties(lines, "Core").get("Camera")
    if camera not in devices:
        camera = next((label for label in reversed(devices) if _is_a_camera(core, *devices[label])), "")
    joined = sorted(_properties(lines, camera).items())
    return next((label for name, label in joined if name.startswith(_PHYSICAL_CAMERA) and label in devices), camera)


def _is_a_camera(core: "CMMCorePlus", adapter: str, name: str) -> bool:
    """Ask an adapter whether one of its devices is a camera. This starts no device."""
    from pymmcore_plus import DeviceType

    with suppress(OSError, RuntimeError):  # the adapter of some other device may not be installed here
        kinds = dict(zip(core.getAvailableDevices(adapter), core.getAvailableDeviceTypes(adapter), strict=True))
        return bool(kinds.get(name) == DeviceType.Camera)
    return False


def _camera_lines(camera: str, lines: list[_ConfigLine]) -> list[_ConfigLine]:
    """Return the lines about a camera and the devices that it needs, and those that initialise the core."""
    needed = {camera, *(line[2] for line in lines if line[:2] == ["Parent", camera] and len(line) > 2)}
    values = {value for device in needed for value in _properties(lines, device).values()}
    needed |= {label for label, (adapter, _) in _devices(lines).items() if adapter == _SERIAL_PORTS and label in values}
    # A pixel size that depends on an objective turret cannot be known without starting the turret.
    presets = [line for line in lines if line[0] == "ConfigPixelSize" and len(line) > 2]
    known_sizes = {line[1] for line in presets} - {line[1] for line in presets if line[2] not in needed}
    wanted = dict.fromkeys(("Device", "Property", "Parent"), needed)
    wanted |= dict.fromkeys(("ConfigPixelSize", "PixelSize_um"), known_sizes)
    return [
        line
        for line in lines
        if line[:3] == ["Property", "Core", "Initialize"] or (len(line) > 2 and line[1] in wanted.get(line[0], ()))
    ]
