"""Decode a video's frames in any order, so that a jump gives the same frame as playing up to it."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.video.frame import PictureType

from napari_gametes.core.errors import InputError

# A file that is really a playlist must not make FFmpeg open other files or addresses.
_CONTAINER_OPTIONS = {"format_whitelist": "mov,mp4,avi,matroska", "protocol_whitelist": "file"}
_PREDICTED = (PictureType.P, PictureType.B)


class _Packet(NamedTuple):
    """One compressed frame, without its data. Times are in the stream's own unit."""

    shown_at: int
    decoded_at: int
    byte_position: int
    is_key: bool
    is_discarded: bool
    has_palette: bool


class _KeyFrame(NamedTuple):
    """A frame at which the file says that decoding can begin."""

    frame: int
    seek_time: int
    byte_position: int


_START = _KeyFrame(frame=0, seek_time=0, byte_position=-1)  # reached without seeking


class VideoDecoder:
    """A video's first stream. Frames are counted from a key frame, since AVI files have no reliable time stamps.

    Parameters
    ----------
    path : Path
        The file. Its packets are listed here, and only the first frame is decoded.

    Attributes
    ----------
    times : list of float
        Each frame's seconds.
    packet_count : int
        How many compressed frames the file holds.
    undecodable : int
        How many frames at the start depend on some that were cut off. They are not counted.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._container: Any = None
        self._decoded: Iterator[Any] = iter(())
        self._next_frame = -1  # the number of what `_decoded` gives next, or -1 if it gives nothing
        self._key_frames = [_START]
        with open_container(path) as container:
            stream = container.streams.video[0]
            time_base = stream.time_base
            has_time_stamps = container.format.name != "avi"
            is_reordered = stream.codec_context.has_b_frames
            packets = [_outline(packet) for packet in _whole_packets(container)]
        self.packet_count = len(packets)
        self._has_palette = any(packet.has_palette for packet in packets)

        shown_at = sorted(packet.shown_at for packet in packets if not packet.is_discarded)
        first_time = self.frame(0).pts
        self.undecodable = 0
        if first_time in shown_at and (has_time_stamps or not is_reordered):
            self.undecodable = shown_at.index(first_time)
        shown_at = shown_at[self.undecodable :]
        self.times = [float((time - shown_at[0]) * time_base) for time in shown_at]

        for number, packet in enumerate(packets[1:], start=1):
            if packet.has_palette:
                break  # the frames from here on need this packet, which a jump past it would miss
            if not packet.is_key or packet.is_discarded or packet.shown_at <= shown_at[0]:
                continue
            if has_time_stamps:
                frame = bisect_right(shown_at, packet.shown_at) - 1
                self._key_frames.append(_KeyFrame(frame, packet.shown_at, packet.byte_position))
            elif not is_reordered:  # only then is a packet's number that of its frame
                self._key_frames.append(_KeyFrame(number - self.undecodable, packet.decoded_at, packet.byte_position))

    def frame(self, number: int) -> Any:
        """Give an `av.VideoFrame`, decoding on from the last one if that is on the way, or else from a key frame."""
        try:
            while not (key := self._key_before(number)).frame <= self._next_frame <= number:
                self._restart_at(key)
            for decoded in self._decoded:
                self._next_frame += 1
                if self._next_frame > number:
                    return decoded
            raise InputError(
                f"Frame {number} of {self._path.name} cannot be decoded: the file is truncated or damaged."
            )
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Release the file. A later read opens it again."""
        if self._container:
            self._container.close()
        self._container = None
        self._decoded = iter(())
        self._next_frame = -1

    def _key_before(self, number: int) -> _KeyFrame:
        """Give the last key frame up to a frame."""
        return self._key_frames[bisect_right(self._key_frames, number, key=lambda key: key.frame) - 1]

    def _restart_at(self, key: _KeyFrame) -> None:
        """Open the file anew, so that the codec keeps nothing of earlier frames. A false key frame is forgotten."""
        self.close()
        self._container = open_container(self._path)
        decoded = self._decode_from(key)
        if key != _START:
            first = None
            with suppress(av.FFmpegError):
                first = next(decoded, None)
            # With intra refresh a "key frame" is predicted, and the picture is whole only some frames later.
            if first is None or first.pict_type in _PREDICTED or first.pts not in (None, key.seek_time):
                self._key_frames.remove(key)
                return
            decoded = chain([first], decoded)
        self._decoded = decoded
        self._next_frame = key.frame

    def _decode_from(self, key: _KeyFrame) -> Iterator[Any]:
        """Decode the frames in the order shown, from a key frame to the end."""
        stream = self._container.streams.video[0]
        must_seek = key != _START
        if must_seek:
            if self._has_palette:
                next(_whole_packets(self._container)).decode()  # only the first packet brings it
            self._container.seek(key.seek_time, stream=stream)
        has_reached_key = not must_seek
        for packet in _whole_packets(self._container):
            if packet.pos == key.byte_position:  # a seek may land earlier
                has_reached_key = True
            if not has_reached_key:
                continue
            for frame in packet.decode():
                belongs_to_earlier_group = must_seek and frame.pts is not None and frame.pts < key.seek_time
                if not belongs_to_earlier_group:
                    yield frame
        yield from stream.decode(None)  # the frames that the decoder still holds


def open_container(path: Path) -> Any:
    """Open a video for reading, whatever the encoding of its title and comments."""
    options: dict[str, Any] = {"container_options": _CONTAINER_OPTIONS}
    try:
        return av.open(str(path.absolute()), **options)
    except UnicodeDecodeError:  # only PyAV before 19 raises this, and only those versions have the argument
        options["metadata_errors"] = "replace"
        return av.open(str(path.absolute()), **options)


def _outline(packet: Any) -> _Packet:
    """Keep what is needed of a packet."""
    has_palette = packet.has_sidedata("palette")
    return _Packet(packet.pts or 0, packet.dts, packet.pos, packet.is_keyframe, packet.is_discard, has_palette)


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
