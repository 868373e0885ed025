"""Read and write video files with PyAV. Frames are oriented as a player shows them."""

import os
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import Any, BinaryIO, NamedTuple, cast

import av
import numpy as np
from av.video.frame import PictureType

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import check_size
from napari_gametes.io.atomic import atomic
from napari_gametes.io.axes import COLUMNS, ROWS, SAMPLES, TIME, UPRIGHT, Axes, Index, orientation_tag
from napari_gametes.io.calibration import Calibration
from napari_gametes.io.frames import Frames
from napari_gametes.io.read_errors import damaged_file_error, reading
from napari_gametes.io.scenes import Scene, frames_from_scenes
from napari_gametes.vision.arrays import Array, Bytes

_ENCODER_OPTIONS = {"crf": "20", "preset": "veryfast"}  # x264's quality and speed, set by hand
_MAX_RATE_DENOMINATOR = 1001  # NTSC's rates, such as 30000 / 1001, stay exact
_EXPORT_COMMENT = "Exported by napari-gametes"
_CAPTURE_RATE_TAG = "com.android.capture.fps"
_MIN_SLOW_MOTION_RATE = 100  # phones tag every video, and an ordinary one may fall short of its tag in dim light
_MAX_PLAYBACK_RATE = 61
_BYTE_BITS = 8
_WORD_BYTES = 4  # the size of the identifiers and lengths at the start of AVI and Matroska files
_AVI = b"RIFF"
_MATROSKA = b"\x1a\x45\xdf\xa3"


# A file that is really a playlist must not make FFmpeg open other files or addresses.
_BARE_STREAMS = ("h264", "hevc", "m4v", "mjpeg", "jpeg_pipe")  # they have no times, and FFmpeg makes some up
_CONTAINERS = [
    "mov",
    "avi",
    "matroska",
    "mpegts",
    "mpeg",
    "mpegvideo",
    "asf",
    "flv",
    "ogg",
    "mxf",
    "nut",
    "ivf",
    "yuv4mpegpipe",
    "cine",
    "ser",
    "rm",
    "wtv",
    "dv",
]
_CONTAINER_OPTIONS = {"format_whitelist": ",".join([*_CONTAINERS, *_BARE_STREAMS]), "protocol_whitelist": "file"}
_PREDICTED = (PictureType.P, PictureType.B)


def open_video(path: Path, channel: int | None, grey: bool) -> Frames:
    """Open a video file. The parameters are those of `open_frames`."""
    with _open_container(path) as container:
        if not container.streams.video:
            raise InputError(f"{path.name} holds no video.")
        stream = container.streams.video[0]
        if stream.codec_context is None:
            raise damaged_file_error(path, "FFmpeg has no decoder for its video.")
        check_size(stream.codec_context.height, stream.codec_context.width)
        rate = None if container.format.name in _BARE_STREAMS else stream.average_rate or stream.guessed_rate
        slowing = _slow_motion_factor(container.metadata, rate)
        stated_count = stream.frames
        aspect = stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or 1
        streams = sum(av.stream.Disposition.attached_pic not in each.disposition for each in container.streams.video)

    decoder = _VideoDecoder(path)
    try:
        scene = _video_scene(decoder, path, channel, grey and channel is None)
        scene = replace(
            scene,
            calibration=Calibration.from_proportions(float(aspect), 1),
            note=_video_note(decoder, streams),
            times=[time / slowing for time in decoder.times] if rate else (),
        )
        frames = frames_from_scenes([scene], _truncation_message(path, decoder, stated_count))
    except BaseException:
        decoder.close()
        raise
    return replace(frames, frame_rate=float(rate) * slowing if rate else None, is_video=True, close=decoder.close)


def _slow_motion_factor(tags: Mapping[str, str], playback_rate: Fraction | None) -> float:
    """Return how many times slower than life a phone's video plays."""
    try:
        capture_rate = float(tags.get(_CAPTURE_RATE_TAG, 0))
    except ValueError:
        return 1.0
    is_slowed = playback_rate and playback_rate < _MAX_PLAYBACK_RATE and _MIN_SLOW_MOTION_RATE <= capture_rate < np.inf
    return capture_rate / float(playback_rate) if playback_rate and is_slowed else 1.0


def is_export(path: Path) -> bool:
    """Return whether `write_video` wrote a file."""
    with suppress(Exception):  # tracking the file fails likewise, and lists the cause in errors.csv
        if path.is_file():
            with _open_container(path) as container:
                return bool(container.metadata.get("comment") == _EXPORT_COMMENT)
    return False


def write_video(path: Path, frames: Iterable[Bytes], rate: float) -> None:
    """Write (height, width, 3) uint8 RGB frames of one size to an H.264 MP4 atomically, at `rate` frames per second.

    An odd height or width is padded by one pixel, because the encoder needs even sizes.
    """
    exact_rate = Fraction(rate).limit_denominator(_MAX_RATE_DENOMINATOR)
    with atomic(path) as temporary, av.open(str(temporary), "w", format="mp4") as container:
        container.metadata["comment"] = _EXPORT_COMMENT
        stream: Any = container.add_stream("libx264", exact_rate, dict(_ENCODER_OPTIONS))
        for index, frame in enumerate(frames):
            height, width = frame.shape[:2]
            even = np.pad(frame, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
            if index == 0:
                stream.codec_context.height, stream.codec_context.width = even.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(even, "rgb24")))
        container.mux(stream.encode())  # the frames that the encoder still holds


class _PacketInfo(NamedTuple):
    """The metadata of one compressed frame. Times are in the stream's own unit."""

    shown_at: int
    decoded_at: int
    byte_position: int
    is_key: bool
    is_discarded: bool
    has_palette: bool


class _KeyFrame(NamedTuple):
    """A frame at which, according to the file, decoding can start."""

    frame: int
    seek_time: int
    byte_position: int


_START = _KeyFrame(frame=0, seek_time=0, byte_position=-1)  # reached without seeking


class _VideoDecoder:
    """Random access to a video's first stream, in which seeking returns the same frame as playing up to it.

    Frames are counted from a key frame, because AVI files have no reliable time stamps.
    The constructor lists the packets, and decodes only the first frame.

    Attributes
    ----------
    times : list of float
        Each frame's time in seconds.
    packet_count : int
        The number of compressed frames in the file.
    undecodable : int
        The number of leading frames that depend on frames that were cut off. They are skipped.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._container: Any = None
        self._decoded: Iterator[Any] = iter(())
        self._next_frame = -1  # the number of the next frame of `_decoded`, or -1 if there is none
        self._key_frames = [_START]
        with _open_container(path) as container:
            stream = container.streams.video[0]
            time_base = stream.time_base
            has_time_stamps = container.format.name != "avi"
            is_bare = container.format.name in _BARE_STREAMS
            is_reordered = stream.codec_context.has_b_frames
            packets = [_packet_info(packet) for packet in _intact_packets(container)]
        self.packet_count = len(packets)
        self._has_palette = any(packet.has_palette for packet in packets)

        shown_at = sorted(packet.shown_at for packet in packets if not packet.is_discarded)
        first_time = self.frame(0).pts
        self.undecodable = 0
        if first_time in shown_at and not is_bare and (has_time_stamps or not is_reordered):
            self.undecodable = shown_at.index(first_time)
        shown_at = shown_at[self.undecodable :]
        self.times = [float((time - shown_at[0]) * time_base) for time in shown_at]

        for number, packet in enumerate([] if is_bare else packets[1:], start=1):
            if packet.has_palette:
                break  # later frames need this packet, which seeking past it would miss
            if not packet.is_key or packet.is_discarded or packet.shown_at <= shown_at[0]:
                continue
            if has_time_stamps:
                frame = bisect_right(shown_at, packet.shown_at) - 1
                self._key_frames.append(_KeyFrame(frame, packet.shown_at, packet.byte_position))
            elif not is_reordered:  # only then is a packet's number that of its frame
                self._key_frames.append(_KeyFrame(number - self.undecodable, packet.decoded_at, packet.byte_position))

    def frame(self, number: int) -> Any:
        """Return an `av.VideoFrame`, decoding onward from the last frame if possible, or else from a key frame."""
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
        """Return the last key frame at or before a frame."""
        return self._key_frames[bisect_right(self._key_frames, number, key=lambda key: key.frame) - 1]

    def _restart_at(self, key: _KeyFrame) -> None:
        """Reopen the file at a key frame, which resets the codec. A false key frame is removed from the list."""
        self.close()
        self._container = _open_container(self._path)
        decoded = self._decode_from(key)
        if key != _START:
            first = None
            with suppress(av.FFmpegError):
                first = next(decoded, None)
            # With intra refresh a "key frame" is predicted, and the image is complete only some frames later.
            if first is None or first.pict_type in _PREDICTED or first.pts not in (None, key.seek_time):
                self._key_frames.remove(key)
                return
            decoded = chain([first], decoded)
        self._decoded = decoded
        self._next_frame = key.frame

    def _decode_from(self, key: _KeyFrame) -> Iterator[Any]:
        """Decode the frames in display order, from a key frame to the end."""
        stream = self._container.streams.video[0]
        must_seek = key != _START
        if must_seek:
            if self._has_palette:
                next(_intact_packets(self._container)).decode()  # only the first packet carries the palette
            self._container.seek(key.seek_time, stream=stream)
        has_reached_key = not must_seek
        for packet in _intact_packets(self._container):
            if packet.pos == key.byte_position:  # a seek may land earlier
                has_reached_key = True
            if not has_reached_key:
                continue
            for frame in packet.decode():
                belongs_to_earlier_group = must_seek and frame.pts is not None and frame.pts < key.seek_time
                if not belongs_to_earlier_group:
                    yield frame
        yield from stream.decode(None)  # the frames that the decoder still holds


def _open_container(path: Path) -> Any:
    """Open a video for reading, whatever the encoding of its title and comments."""
    options: dict[str, Any] = {"container_options": _CONTAINER_OPTIONS}
    try:
        return av.open(str(path.absolute()), **options)
    except UnicodeDecodeError:  # only PyAV before 19 raises this, and only those versions have the argument
        options["metadata_errors"] = "replace"
        return av.open(str(path.absolute()), **options)


def _packet_info(packet: Any) -> _PacketInfo:
    """Extract the metadata of a packet."""
    has_palette = packet.has_sidedata("palette")
    return _PacketInfo(packet.pts or 0, packet.dts, packet.pos, packet.is_keyframe, packet.is_discard, has_palette)


def _intact_packets(container: Any) -> Iterator[Any]:
    """Yield the video packets, stopping where a truncated file ends."""
    try:
        for packet in container.demux(video=0):
            if packet.is_corrupt:
                return
            if packet.size:
                yield packet
    except av.InvalidDataError:
        return


def _video_scene(decoder: _VideoDecoder, path: Path, channel: int | None, grey: bool) -> Scene:
    """Make the scene of a video, taking its layout from the first frame."""
    first = decoder.frame(0)
    first_pixels = _frame_pixels(first, grey)
    codes = TIME + ROWS + COLUMNS + (SAMPLES if first_pixels.ndim == 3 else "")
    axes = Axes(codes, (len(decoder.times), *first_pixels.shape), "auto", channel)
    lock = Lock()  # the viewer and a worker thread may share the decoder

    def read(index: Index) -> Array:
        number = cast(int, index[0])
        with reading(path), lock:
            pixels = first_pixels.copy() if number == 0 else _frame_pixels(decoder.frame(number), grey)
            if pixels.shape != first_pixels.shape:
                raise InputError(f"The frames of {path.name} change size at frame {number}. Split the video there.")
        return pixels

    return Scene(axes, read, orientation=_orientation(first))


def _frame_pixels(frame: Any, grey: bool) -> Array:
    """Convert a decoded frame to grey or RGB, with 16 bits if it has more than 8."""
    components = frame.format.components
    if components[0].bits <= _BYTE_BITS:
        return frame.to_ndarray(format="gray" if grey else "rgb24")
    if frame.format.name.startswith("gray") and components[0].bits <= 2 * _BYTE_BITS:
        return _unscaled_grey(frame)
    return frame.to_ndarray(format="gray16le" if grey else "rgb48le")


def _unscaled_grey(frame: Any) -> Array:
    """Return a grey frame of 9 to 16 bits with the camera's values, which a format conversion would rescale."""
    plane = frame.planes[0]
    rows = np.frombuffer(plane, ">u2" if frame.format.is_big_endian else "<u2").reshape(frame.height, -1)
    return rows[:, : frame.width].astype(np.uint16)


def _orientation(frame: Any) -> int:
    """Return the TIFF orientation tag that matches a frame's display matrix."""
    stated = frame.side_data.get("DISPLAYMATRIX")
    if stated is None:
        return UPRIGHT
    matrix = np.frombuffer(stated, np.int32).reshape(3, 3)  # a row (x, y, 1) times this is where a point is shown
    x_from_x, y_from_x = matrix[0, :2].tolist()
    x_from_y, y_from_y = matrix[1, :2].tolist()
    if abs(y_from_x) > abs(x_from_x):
        return orientation_tag(transposed=True, bottom_first=y_from_x < 0, right_first=x_from_y < 0)
    return orientation_tag(transposed=False, bottom_first=y_from_y < 0, right_first=x_from_x < 0)


def _video_note(decoder: _VideoDecoder, streams: int) -> str:
    """Describe what is left out of an undamaged file."""
    sentences = []
    if streams > 1:
        sentences.append(f"Only the first of the file's {streams} videos was read.")
    if decoder.undecodable:
        sentences.append(f"The video was cut between key frames, so its first {decoder.undecodable} frames are lost.")
    return " ".join(sentences)


def _truncation_message(path: Path, decoder: _VideoDecoder, stated_count: int) -> str:
    """Return a message if frames are missing. AVI's count includes dropped frames, and Matroska has no count."""
    count = len(decoder.times)
    stated_length = _stated_length(path)
    is_short = stated_length is not None and stated_length > path.stat().st_size
    if decoder.packet_count < stated_count and (is_short or stated_length is None):
        return f"The video is truncated: {count} of its {stated_count} frames could be read."
    if is_short and not stated_count:
        return f"The video is truncated: only {count} frames could be read."
    return ""


def _stated_length(path: Path) -> int | None:
    """Return the size in bytes that an AVI or Matroska header states, or None for other formats."""
    with path.open("rb") as file:
        kind = file.read(_WORD_BYTES)
        if kind == _AVI:
            rest = int.from_bytes(file.read(_WORD_BYTES), "little")
        elif kind == _MATROSKA:
            file.seek(_read_matroska_length(file) + _WORD_BYTES, os.SEEK_CUR)  # past the header and the segment's name
            rest = _read_matroska_length(file)
        else:
            return None
        return file.tell() + rest


def _read_matroska_length(file: BinaryIO) -> int:
    """Read a variable-length integer, whose leading zero bits count its extra bytes. All ones (unknown) return 0."""
    first = file.read(1)
    extra_bytes = _BYTE_BITS - first[0].bit_length()
    marker = 1 << ((_BYTE_BITS - 1) * (extra_bytes + 1))
    length = int.from_bytes(first + file.read(extra_bytes)) - marker
    return 0 if length == marker - 1 else length
