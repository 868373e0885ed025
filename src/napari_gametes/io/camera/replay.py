"""Stand-ins for a Micro-Manager camera: a video that is replayed, and frames from any iterator."""

import time
from bisect import bisect_right
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from napari_gametes.core.errors import InputError
from napari_gametes.core.settings import Settings
from napari_gametes.io.camera.micromanager import CameraFrame
from napari_gametes.io.camera.recording import FrameInfo, Recording
from napari_gametes.io.discovery import READABLE
from napari_gametes.io.images import open_frames


def is_video(source: Path) -> bool:
    """Return whether a path is a video or a folder of frames to replay, as opposed to a camera configuration."""
    return source.is_dir() or source.suffix.lower() in READABLE


class Replay:
    """Plays a sequence at its own frame rate, or at the given one. As with a camera, a slow reader misses frames.

    With `is_for_capture`, it gives every frame at once instead, in its own colours.
    """

    def __init__(
        self,
        path: Path,
        settings: Settings,
        frame_rate: float | None = None,
        recording: Recording[Any] | None = None,
        is_for_capture: bool = False,
    ) -> None:
        self._frames = open_frames(path, settings.stack, settings.channel, grey=not is_for_capture)
        self._is_for_capture = is_for_capture
        count = len(self._frames)
        cues = (
            recording.frames if recording else [FrameInfo(each, self._frames.seconds_at(each)) for each in range(count)]
        )
        self._numbers = [cue.frame for cue in cues]
        self._pixel_size = _recorded_pixel_size(recording) if recording else self._frames.pixel_size
        times = [cue.frame / frame_rate if frame_rate else cue.time_s for cue in cues]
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
        if self._next == 0 or self._is_for_capture:
            return self._frame(self._next, time.perf_counter())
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
        image = self._frames.read(index)
        return CameraFrame(image, self._numbers[index], self._times[index], arrived, self._pixel_size)


def _recorded_pixel_size(recording: Recording[Any]) -> float | None:
    """Return the pixel size of a recording's first frame, which its camera may have supplied."""
    of_camera = [each.pixel_size for cue in recording.frames[:1] for each in cue.commands if each.pixel_size]
    return of_camera[-1] if of_camera else recording.settings.pixel_size


class Feed:
    """Takes frames, or pairs of a frame and its seconds, from an iterable, each only when it is wanted."""

    def __init__(self, frames: Iterable[Any]) -> None:
        self.has_ended = False
        self._frames = enumerate(frames)
        self._start: float | None = None

    def next_frame(self, seconds: float) -> CameraFrame | None:
        """Return the next frame, however long that takes, or None after the last."""
        for number, item in self._frames:
            arrived = time.perf_counter()
            self._start = self._start or arrived
            image, time_s = item if isinstance(item, tuple) else (item, arrived - self._start)
            # A copy, since a camera's driver may write its next frame into the same array.
            return CameraFrame(np.array(image), number, float(time_s), arrived, None)
        self.has_ended = True
        return None

    def close(self) -> None:
        """Do nothing, since the frames are the caller's."""
