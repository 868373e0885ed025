"""Video files through PyAV, with exact seeking."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from threading import Lock
from typing import Any

import av
import numpy as np

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import check_size
from napari_gametes.io.atomic import atomic
from napari_gametes.io.frames import Frames, reading
from napari_gametes.vision.arrays import Array

# A file that is really a playlist must not make FFmpeg open other files or addresses.
_OPTIONS = {"format_whitelist": "mov,mp4,avi,matroska", "protocol_whitelist": "file"}


def _open(path: Path) -> Any:
    return av.open(str(path.absolute()), container_options=_OPTIONS)


class _Decoder:
    """Frames are counted from a key frame rather than found by time stamp, since AVI files have no reliable ones."""

    def __init__(self, path: Path, grey: bool) -> None:
        self._path, self._grey, self._lock = path, grey, Lock()
        self._container: Any = None
        self._frames: Iterator[Any] = iter(())
        self._next = -1
        with _open(path) as container:
            stream = container.streams.video[0]
            check_size(stream.height, stream.width)
            self.rate = float(stream.average_rate or stream.guessed_rate or 0) or None
            self.promised = stream.frames
            packets = [(p.pts, p.dts, p.pos, p.is_keyframe, p.is_discard) for p in _whole_packets(container)]
            self.found = len(packets)
            shown = sorted(pts or 0 for pts, *_, discard in packets if not discard)
            self.times = [float((pts - shown[0]) * stream.time_base) for pts in shown]
            has_times = container.format.name != "avi"
        # (first frame shown, time to seek to, byte position) of each key frame
        self._keys = [(0, 0, -1)] + [
            (bisect_right(shown, pts) - 1 if has_times else index, pts if has_times else dts, position)
            for index, (pts, dts, position, key, discard) in enumerate(packets)
            if key and index and not discard and (has_times or not stream.codec_context.has_b_frames)
        ]

    def read(self, index: int) -> Array:
        with reading(self._path), self._lock:
            key = self._keys[bisect_right(self._keys, index, key=lambda key: key[0]) - 1]
            if not key[0] <= self._next <= index:
                self.close()
                self._container = _open(self._path)
                self._frames, self._next = self._decode_from(*key[1:]), key[0]
            for frame in self._frames:
                self._next += 1
                if self._next > index:
                    pixels = frame.to_ndarray(format="gray" if self._grey else "rgb24")
                    return np.rot90(pixels, round(frame.rotation / 90))
            self._next = -1
            raise InputError(f"Frame {index} of {self._path.name} cannot be decoded: the file is truncated or damaged.")

    def _decode_from(self, time: int, position: int) -> Iterator[Any]:
        stream = self._container.streams.video[0]
        if position >= 0:
            self._container.seek(time, stream=stream)
        started = position < 0
        for packet in _whole_packets(self._container):
            started = started or packet.pos == position
            if started:
                # Frames shown before the key frame belong to the group before it.
                yield from (
                    frame for frame in packet.decode() if position < 0 or frame.pts is None or frame.pts >= time
                )
        yield from stream.decode(None)

    def close(self) -> None:
        if self._container:
            self._container.close()
        self._container, self._next = None, -1


def _whole_packets(container: Any) -> Iterator[Any]:
    """The video packets, up to where a truncated file breaks off."""
    try:
        for packet in container.demux(video=0):
            if packet.is_corrupt:
                return
            if packet.size:
                yield packet
    except av.InvalidDataError:
        return


def open_video(path: Path, grey: bool) -> Frames:
    decoder = _Decoder(path, grey)
    count, problem = len(decoder.times), ""
    if decoder.found < decoder.promised and _is_cut_short(path):
        problem = f"The video is truncated: {count} of its {decoder.promised} frames could be read."
    shape = decoder.read(0).shape
    return Frames(count, shape, decoder.read, None, decoder.rate, True, problem, decoder.times, decoder.close)


def _is_cut_short(path: Path) -> bool:
    """An AVI also counts the frames that a camera dropped, so ask its header how long the file should be."""
    with path.open("rb") as file:
        head = file.read(8)
    return head[:4] != b"RIFF" or int.from_bytes(head[4:], "little") + 8 > path.stat().st_size


def write_video(path: Path, frames: Iterable[Array], rate: float) -> None:
    """Write RGB frames as an H.264 MP4."""
    with atomic(path) as temporary, av.open(str(temporary), "w", format="mp4") as container:
        stream: Any = container.add_stream(
            "libx264", Fraction(rate).limit_denominator(1001), {"crf": "20", "preset": "veryfast"}
        )
        for index, frame in enumerate(frames):
            even = np.pad(frame, ((0, frame.shape[0] % 2), (0, frame.shape[1] % 2), (0, 0)), "edge")
            if not index:
                stream.height, stream.width = even.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(even, "rgb24")))
        container.mux(stream.encode())
