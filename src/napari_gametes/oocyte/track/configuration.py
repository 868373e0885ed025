"""Start the camera of a Micro-Manager configuration file, and nothing else: starting a stage may move it."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from napari_gametes.core.errors import CameraError

Line = list[str]
"""One line of a configuration file, split at its commas."""

_AT_STARTUP = ["ConfigGroup", "System", "Startup"]
_PHYSICAL_CAMERA = "Physical Camera"  # how the properties of Multi Camera begin, which join several
_SERIAL_PORTS = "SerialManager"


def open_camera(config: str | Path | None = None) -> Any:
    """Start the camera of a Micro-Manager configuration.

    Only the camera is loaded, with its hub and its port. Of several that Multi Camera joins, it is the first.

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
        lines = [line.strip().split(",") for line in Path(config).read_text("utf-8-sig", "replace").splitlines()]
        lines = _with_startup_as_properties(lines)
        core = CMMCorePlus()
        camera = _camera_of(lines, core)
        if not camera:
            raise CameraError(f"{config} has no camera whose device adapter is installed.")
        with TemporaryDirectory() as folder:
            camera_only = Path(folder) / "camera.cfg"
            camera_only.write_text("".join(",".join(line) + "\n" for line in _lines_for(camera, lines)), "utf-8")
            core.loadSystemConfiguration(camera_only)
        core.setCameraDevice(camera)
    except (OSError, RuntimeError, ValueError) as error:
        raise CameraError(f"Cannot start the camera of {config}: {error}") from error
    return core


def _with_startup_as_properties(lines: list[Line]) -> list[Line]:
    """Write the startup preset as plain properties, last, which is when Micro-Manager applies it."""
    at_startup = [["Property", *line[3:]] for line in lines if line[:3] == _AT_STARTUP]
    return [line for line in lines if line[:3] != _AT_STARTUP] + at_startup


def _properties(lines: list[Line], device: str) -> dict[str, str]:
    """Give the last value that each of a device's properties is set to."""
    return {line[2]: line[3] for line in lines if line[:2] == ["Property", device] and len(line) > 3}


def _devices(lines: list[Line]) -> dict[str, tuple[str, str]]:
    """Give each device's adapter and its name there, by its label."""
    return {line[1]: (line[2], line[3]) for line in lines if line[0] == "Device" and len(line) > 3}


def _camera_of(lines: list[Line], core: Any) -> str:
    """Find the camera that Micro-Manager would use: the one that is named, or else the last. Empty if there is none."""
    devices = _devices(lines)
    camera = _properties(lines, "Core").get("Camera")
    if camera not in devices:
        camera = next((label for label in reversed(devices) if _is_a_camera(core, *devices[label])), "")
    joined = sorted(_properties(lines, camera).items())
    return next((label for name, label in joined if name.startswith(_PHYSICAL_CAMERA) and label in devices), camera)


def _is_a_camera(core: Any, adapter: str, name: str) -> bool:
    """Ask an adapter what one of its devices is, which starts none."""
    from pymmcore_plus import DeviceType

    with suppress(OSError, RuntimeError):  # that of some other device need not be installed here
        kinds = dict(zip(core.getAvailableDevices(adapter), core.getAvailableDeviceTypes(adapter), strict=True))
        return bool(kinds.get(name) == DeviceType.Camera)
    return False


def _lines_for(camera: str, lines: list[Line]) -> list[Line]:
    """Keep the lines about a camera and what it needs, and those that start the core."""
    needed = {camera, *(line[2] for line in lines if line[:2] == ["Parent", camera] and len(line) > 2)}
    values = {value for device in needed for value in _properties(lines, device).values()}
    needed |= {label for label, (adapter, _) in _devices(lines).items() if adapter == _SERIAL_PORTS and label in values}
    # A pixel size that depends on an objective turret cannot be known without starting that.
    presets = [line for line in lines if line[0] == "ConfigPixelSize" and len(line) > 2]
    known_sizes = {line[1] for line in presets} - {line[1] for line in presets if line[2] not in needed}
    about = dict.fromkeys(("Device", "Property", "Parent"), needed)
    about |= dict.fromkeys(("ConfigPixelSize", "PixelSize_um"), known_sizes)
    return [
        line
        for line in lines
        if line[:3] == ["Property", "Core", "Initialize"] or (len(line) > 2 and line[1] in about.get(line[0], ()))
    ]
