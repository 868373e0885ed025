"""Video files through PyAV, with their frames as a player shows them."""

import os
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from threading import Lock
from typing import Any, BinaryIO, cast

import av
import numpy as np

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import check_size
from napari_gametes.io.atomic import atomic
from napari_gametes.io.axes import COLUMNS, ROWS, SAMPLES, TIME, Axes, Index
from napari_gametes.io.calibration import Calibration
from napari_gametes.io.frames import Frames
from napari_gametes.io.orientation import UPRIGHT, orientation_with
from napari_gametes.io.read_errors import damaged, reading
from napari_gametes.io.scenes import Scene, frames_from_scenes
from napari_gametes.io.video_decoder import VideoDecoder, open_container
from napari_gametes.vision.arrays import Array, Bytes

_ENCODER_OPTIONS = {"crf": "20", "preset": "veryfast"}  # x264's quality and speed, set by hand
_MAX_RATE_DENOMINATOR = 1001  # NTSC's rates, such as 30000 / 1001, stay exact
_BYTE_BITS = 8
_WORD_BYTES = 4  # of the names and lengths with which AVI and Matroska begin
_AVI = b"RIFF"
_MATROSKA = b"\x1a\x45\xdf\xa3"


def open_video(path: Path, channel: int | None, grey: bool) -> Frames:
    """Open a video file. The parameters are those of `open_frames`."""
    with open_container(path) as container:
        if not container.streams.video:
            raise InputError(f"{path.name} holds no video.")
        stream = container.streams.video[0]
        if stream.codec_context is None:
            raise damaged(path, "FFmpeg has no decoder for its video.")
        check_size(stream.codec_context.height, stream.codec_context.width)
        rate = stream.average_rate or stream.guessed_rate
        promised = stream.frames
        aspect = stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or 1
        streams = sum(av.stream.Disposition.attached_pic not in each.disposition for each in container.streams.video)

    decoder = VideoDecoder(path)
    try:
        scene = _scene(decoder, path, channel, grey and channel is None)
        scene = replace(
            scene, calibration=Calibration.from_proportions(float(aspect), 1), remark=_remark(decoder, streams)
        )
        frames = frames_from_scenes([scene], _truncation(path, decoder, promised))
    except BaseException:
        decoder.close()
        raise
    return replace(frames, frame_rate=float(rate) if rate else None, is_video=True, close=decoder.close)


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
                stream.codec_context.height, stream.codec_context.width = even.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(even, "rgb24")))
        container.mux(stream.encode())  # the frames that the encoder still holds


def _scene(decoder: VideoDecoder, path: Path, channel: int | None, grey: bool) -> Scene:
    """Describe a video by its first frame."""
    first = decoder.frame(0)
    first_pixels = _pixels(first, grey)
    letters = TIME + ROWS + COLUMNS + (SAMPLES if first_pixels.ndim == 3 else "")
    axes = Axes(letters, (len(decoder.times), *first_pixels.shape), "auto", channel)
    lock = Lock()  # the viewer and a worker may read through the one decoder

    def read(index: Index) -> Array:
        number = cast(int, index[0])
        with reading(path), lock:
            pixels = first_pixels.copy() if number == 0 else _pixels(decoder.frame(number), grey)
            if pixels.shape != first_pixels.shape:
                raise InputError(f"The frames of {path.name} change their size at frame {number}. Cut it in two there.")
        return pixels

    return Scene(axes, read, orientation=_orientation(first), times=decoder.times)


def _pixels(frame: Any, grey: bool) -> Array:
    """Give a decoded frame as grey or RGB, in 16 bits if it has more than 8."""
    components = frame.format.components
    if components[0].bits <= _BYTE_BITS:
        return frame.to_ndarray(format="gray" if grey else "rgb24")
    if frame.format.name.startswith("gray") and components[0].bits <= 2 * _BYTE_BITS:
        return _own_values(frame)
    return frame.to_ndarray(format="gray16le" if grey else "rgb48le")


def _own_values(frame: Any) -> Array:
    """Give a grey frame of 9 to 16 bits with the camera's values, which a conversion would scale."""
    plane = frame.planes[0]
    rows = np.frombuffer(plane, ">u2" if frame.format.is_big_endian else "<u2").reshape(frame.height, -1)
    return rows[:, : frame.width].astype(np.uint16)


def _orientation(frame: Any) -> int:
    """Give how a player turns and mirrors a frame, as a value of TIFF's tag."""
    stated = frame.side_data.get("DISPLAYMATRIX")
    if stated is None:
        return UPRIGHT
    matrix = np.frombuffer(stated, np.int32).reshape(3, 3)  # a row (x, y, 1) times this is where a point is shown
    x_from_x, y_from_x = matrix[0, :2].tolist()
    x_from_y, y_from_y = matrix[1, :2].tolist()
    if abs(y_from_x) > abs(x_from_x):
        return orientation_with(transposed=True, bottom_first=y_from_x < 0, right_first=x_from_y < 0)
    return orientation_with(transposed=False, bottom_first=y_from_y < 0, right_first=x_from_x < 0)


def _remark(decoder: VideoDecoder, streams: int) -> str:
    """Say what is left out of a file that is not damaged."""
    sentences = []
    if streams > 1:
        sentences.append(f"Only the first of the file's {streams} videos was read.")
    if decoder.undecodable:
        sentences.append(f"The video was cut between key frames, so its first {decoder.undecodable} frames are lost.")
    return " ".join(sentences)


def _truncation(path: Path, decoder: VideoDecoder, promised: int) -> str:
    """Say if frames were cut off. An AVI also counts those that a camera dropped, and Matroska counts none."""
    count = len(decoder.times)
    stated_length = _stated_length(path)
    is_short = stated_length is not None and stated_length > path.stat().st_size
    if decoder.packet_count < promised and (is_short or stated_length is None):
        return f"The video is truncated: {count} of its {promised} frames could be read."
    if is_short and not promised:
        return f"The video is truncated: only {count} frames could be read."
    return ""


def _stated_length(path: Path) -> int | None:
    """Give the bytes that an AVI or Matroska file says it has, or None for another."""
    with path.open("rb") as file:
        kind = file.read(_WORD_BYTES)
        if kind == _AVI:
            rest = int.from_bytes(file.read(_WORD_BYTES), "little")
        elif kind == _MATROSKA:
            file.seek(_matroska_length(file) + _WORD_BYTES, os.SEEK_CUR)  # past the header and the segment's name
            rest = _matroska_length(file)
        else:
            return None
        return file.tell() + rest


def _matroska_length(file: BinaryIO) -> int:
    """Read a length, whose leading zero bits count its further bytes. All ones mean unknown, which gives 0."""
    first = file.read(1)
    further = _BYTE_BITS - first[0].bit_length()
    marker = 1 << ((_BYTE_BITS - 1) * (further + 1))
    length = int.from_bytes(first + file.read(further)) - marker
    return 0 if length == marker - 1 else length
