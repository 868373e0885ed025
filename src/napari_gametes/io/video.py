"""Video files through PyAV, with exact seeking."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import av
import numpy as np

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import check_size
from napari_gametes.io.atomic import atomic
from napari_gametes.io.frames import Frames, reading
from napari_gametes.vision.arrays import Array, Bytes

# A file that is really a playlist must not make FFmpeg open other files or addresses.
_CONTAINER_OPTIONS = {"format_whitelist": "mov,mp4,avi,matroska", "protocol_whitelist": "file"}
_ENCODER_OPTIONS = {"crf": "20", "preset": "veryfast"}  # x264's quality and speed, set by hand
_MAX_RATE_DENOMINATOR = 1001  # NTSC's rates, such as 30000 / 1001, stay exact
_RIFF_HEADER_BYTES = 8  # an AVI begins with "RIFF" and the length of all that follows, four bytes each


class _Packet(NamedTuple):
    """One compressed frame, without its data. Times are in the stream's own unit."""

    shown_at: int
    decoded_at: int
    byte_position: int
    is_key: bool
    is_discarded: bool


class _KeyFrame(NamedTuple):
    """A frame at which decoding can begin."""

    frame: int
    seek_time: int
    byte_position: int


_START = _KeyFrame(frame=0, seek_time=0, byte_position=-1)  # reached without seeking


class _Contents(NamedTuple):
    """What one pass over a video's packets tells, without decoding any."""

    rate: float | None
    times: list[float]
    key_frames: list[_KeyFrame]
    packets_found: int
    packets_promised: int


def open_video(path: Path, grey: bool) -> Frames:
    """Open a video file. The parameters are those of `open_frames`."""
    contents = _scan(path)
    count = len(contents.times)
    problem = ""
    if contents.packets_found < contents.packets_promised and _is_cut_short(path):
        problem = f"The video is truncated: {count} of its {contents.packets_promised} frames could be read."
    decoder = _Decoder(path, contents.key_frames, grey)
    return Frames(
        count,
        decoder.read(0).shape,
        decoder.read,
        frame_rate=contents.rate,
        is_video=True,
        problem=problem,
        times=contents.times,
        close=decoder.close,
    )


def write_video(path: Path, frames: Iterable[Bytes], rate: float) -> None:
    """Write an H.264 MP4, whole or not at all.

    Parameters
    ----------
    path : Path
        The file.
    frames : iterable of (height, width, 3) uint8 arrays
        RGB, all of one size. An odd side gains a pixel, since the encoder needs even ones.
    rate : float
        Frames a second.
    """
    exact_rate = Fraction(rate).limit_denominator(_MAX_RATE_DENOMINATOR)
    with atomic(path) as temporary, av.open(str(temporary), "w", format="mp4") as container:
        stream: Any = container.add_stream("libx264", exact_rate, dict(_ENCODER_OPTIONS))
        for index, frame in enumerate(frames):
            height, width = frame.shape[:2]
            even = np.pad(frame, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
            if index == 0:
                stream.height, stream.width = even.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(even, "rgb24")))
        container.mux(stream.encode())  # the frames that the encoder still holds


class _Decoder:
    """Frames are counted from a key frame rather than found by time stamp, since AVI files have no reliable ones."""

    def __init__(self, path: Path, key_frames: list[_KeyFrame], grey: bool) -> None:
        self._path = path
        self._key_frames = key_frames
        self._pixel_format = "gray" if grey else "rgb24"
        self._lock = Lock()
        self._container: Any = None
        self._decoded: Iterator[Any] = iter(())
        self._next_frame = -1  # the number of what `_decoded` gives next, or -1 if it gives nothing

    def read(self, frame: int) -> Array:
        """Decode on to a frame: from where the last read ended if that is on the way, or else from its key frame."""
        with reading(self._path), self._lock:
            key = self._key_frames[bisect_right(self._key_frames, frame, key=lambda key: key.frame) - 1]
            if not key.frame <= self._next_frame <= frame:
                self._restart_at(key)
            for decoded in self._decoded:
                self._next_frame += 1
                if self._next_frame > frame:
                    return self._as_seen(decoded)
            self._next_frame = -1
            raise InputError(f"Frame {frame} of {self._path.name} cannot be decoded: the file is truncated or damaged.")

    def close(self) -> None:
        """Release the file. A later read opens it again."""
        if self._container:
            self._container.close()
        self._container = None
        self._next_frame = -1

    def _restart_at(self, key: _KeyFrame) -> None:
        """Open the file anew, so that the codec keeps nothing of earlier frames."""
        self.close()
        self._container = _open(self._path)
        self._decoded = _decode_from(self._container, key)
        self._next_frame = key.frame

    def _as_seen(self, decoded: Any) -> Array:
        """Give a decoded frame's pixels, turned as a player would show them."""
        pixels = decoded.to_ndarray(format=self._pixel_format)
        quarter_turns = round(decoded.rotation / 90)
        return np.rot90(pixels, quarter_turns)


def _open(path: Path) -> Any:
    """Open a video for reading."""
    return av.open(str(path.absolute()), container_options=_CONTAINER_OPTIONS)


def _scan(path: Path) -> _Contents:
    """List a video's frames and key frames."""
    with _open(path) as container:
        stream = container.streams.video[0]
        check_size(stream.height, stream.width)
        rate = stream.average_rate or stream.guessed_rate
        promised = stream.frames
        packets = [
            _Packet(packet.pts or 0, packet.dts, packet.pos, packet.is_keyframe, packet.is_discard)
            for packet in _whole_packets(container)
        ]
        shown_at = sorted(packet.shown_at for packet in packets if not packet.is_discarded)
        times = [float((time - shown_at[0]) * stream.time_base) for time in shown_at]
        has_time_stamps = container.format.name != "avi"
        is_reordered = stream.codec_context.has_b_frames

    key_frames = [_START]
    for number, packet in enumerate(packets):
        if number == 0 or not packet.is_key or packet.is_discarded:
            continue
        if has_time_stamps:
            frame = bisect_right(shown_at, packet.shown_at) - 1
            key_frames.append(_KeyFrame(frame, packet.shown_at, packet.byte_position))
        elif not is_reordered:  # only then is a packet's number that of its frame
            key_frames.append(_KeyFrame(number, packet.decoded_at, packet.byte_position))
    return _Contents(float(rate) if rate else None, times, key_frames, len(packets), promised)


def _decode_from(container: Any, key: _KeyFrame) -> Iterator[Any]:
    """Decode a freshly opened video's frames in the order shown, from a key frame to the end."""
    stream = container.streams.video[0]
    must_seek = key != _START
    if must_seek:
        container.seek(key.seek_time, stream=stream)
    has_reached_key = not must_seek
    for packet in _whole_packets(container):
        if packet.pos == key.byte_position:  # a seek may land earlier
            has_reached_key = True
        if not has_reached_key:
            continue
        for frame in packet.decode():
            belongs_to_earlier_group = must_seek and frame.pts is not None and frame.pts < key.seek_time
            if not belongs_to_earlier_group:
                yield frame
    yield from stream.decode(None)  # the frames that the decoder still holds


def _whole_packets(container: Any) -> Iterator[Any]:
    """Give the video packets, up to where a truncated file breaks off."""
    try:
        for packet in container.demux(video=0):
            if packet.is_corrupt:
                return
            if packet.size:
                yield packet
    except av.InvalidDataError:
        return


def _is_cut_short(path: Path) -> bool:
    """Tell whether missing frames were cut off. An AVI also counts those that a camera dropped, so ask its header."""
    with path.open("rb") as file:
        header = file.read(_RIFF_HEADER_BYTES)
    if not header.startswith(b"RIFF"):
        return True
    stated_length = _RIFF_HEADER_BYTES + int.from_bytes(header.removeprefix(b"RIFF"), "little")
    return stated_length > path.stat().st_size
