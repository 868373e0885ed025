"""Replay a video as if it were a camera, so that a controller can be built without a microscope."""

import time
from bisect import bisect_right
from pathlib import Path

from napari_gametes.core.errors import InputError
from napari_gametes.core.settings import Settings
from napari_gametes.io.camera.micromanager import CameraFrame
from napari_gametes.io.discovery import READABLE
from napari_gametes.io.images import open_frames


def is_video(source: Path) -> bool:
    """Return whether a path is a video or a folder of frames to replay, as opposed to a camera configuration."""
    return source.is_dir() or source.suffix.lower() in READABLE


class Replay:
    """Plays a sequence at its own frame rate, or at the given one. As with a camera, a slow reader misses frames."""

    def __init__(self, path: Path, settings: Settings, frame_rate: float | None = None) -> None:
        self._frames = open_frames(path, settings.stack, settings.channel, grey=True)
        count = len(self._frames)
        times = [index / frame_rate if frame_rate else self._frames.seconds_at(index) for index in range(count)]
        self._times = [seconds for seconds in times if seconds is not None]
        if len(self._times) < count:
            self.close()
            raise InputError(f"{path.name} has no frame rate, so it cannot be replayed. Set the frame rate.")
        self._next = 0
        self._start: float | None = None

    @property
    def has_ended(self) -> bool:
        """Whether the last frame has been read."""
        return self._next == len(self._times)

    def next_frame(self, seconds: float) -> CameraFrame | None:
        """Return the newest unread frame, or None if none is due within the given time."""
        if self._next == 0:
            return self._frame(0, time.perf_counter())
        if self._start is None:  # the clock starts only now, since the first result waits for the networks to load
            self._start = time.perf_counter() - self._times[0]
        wait = self._start + self._times[self._next] - time.perf_counter()
        time.sleep(min(max(wait, 0), seconds))
        if wait > seconds:
            return None
        newest = max(bisect_right(self._times, time.perf_counter() - self._start) - 1, self._next)
        return self._frame(newest, self._start + self._times[newest])

    def close(self) -> None:
        """Release the file."""
        self._frames.close()

    def _frame(self, index: int, arrived: float) -> CameraFrame:
        self._next = index + 1
        return CameraFrame(self._frames.read(index), index, self._times[index], arrived, self._frames.pixel_size)
