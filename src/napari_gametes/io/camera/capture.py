"""Capture stills and short clips from a camera or a replayed video, as OME-TIFF files."""

from contextlib import nullcontext
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import tifffile

from napari_gametes.core.errors import CameraError
from napari_gametes.core.progress import Cancelled
from napari_gametes.io.atomic import atomic
from napari_gametes.io.camera.micromanager import Camera, CameraFrame
from napari_gametes.io.camera.replay import Replay

_WAIT_S = 0.1  # between two looks at the stop event


def capture(source: Camera | Replay, seconds: float, stop: Event) -> list[CameraFrame]:
    """Read the frames of the next `seconds`, or with 0 a single one."""
    frames: list[CameraFrame] = []
    with source.keeping_every_frame() if isinstance(source, Camera) else nullcontext():
        while not frames or frames[-1].time_s - frames[0].time_s < seconds:
            if source.has_ended:
                raise CameraError("The replayed video has ended. Choose another source.")
            if stop.is_set():
                raise Cancelled
            if frame := source.next_frame(_WAIT_S):
                frames.append(frame)
    return frames


def write_capture(path: Path, frames: list[CameraFrame]) -> None:
    """Write a still, or a clip with each frame's time, and any pixel size that the source knows."""
    pixels = np.array([frame.image for frame in frames])
    metadata: dict[str, Any] = {"axes": "TYXS"[: pixels.ndim]}
    if size := frames[0].pixel_size:
        metadata |= {"PhysicalSizeX": size, "PhysicalSizeY": size}
    if len(frames) > 1:
        # Frames arrive unevenly, but the camera exposes them evenly. Their numbers show which ones were missed.
        numbers = np.array([frame.number for frame in frames]) - frames[0].number
        step = float(np.polyfit(numbers, [frame.time_s for frame in frames], deg=1)[0])
        metadata |= {"TimeIncrement": step, "Plane": {"DeltaT": (numbers * step).tolist()}}
    with atomic(path) as temporary:
        photometric = "rgb" if pixels.ndim == 4 else "minisblack"
        tifffile.imwrite(temporary, pixels, ome=True, photometric=photometric, metadata=metadata)
