import struct
from fractions import Fraction

import av
import numpy as np
import pytest

from napari_gametes import open_frames
from napari_gametes.core.errors import InputError

FRAMES = [np.roll(np.add.outer(np.arange(64), np.arange(96) * 2), 2 * shift, 1).astype(np.uint8) for shift in range(45)]


def write(path, codec, **container_options):
    with av.open(str(path), "w", container_options=container_options) as container:
        stream = container.add_stream(codec, 25, {} if codec == "mjpeg" else {"g": "10", "bf": "2"})
        stream.codec_context.height, stream.codec_context.width = FRAMES[0].shape
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for frame in FRAMES:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("suffix", ["mp4", "avi"])
@pytest.mark.parametrize("codec", ["libx264", "mpeg4", "mjpeg"])
def test_seeking_gives_the_frame_that_reading_does(codec, suffix, tmp_path):
    path = write(tmp_path / f"é 卵.{suffix}", codec)
    with av.open(str(path)) as container:
        read = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    with open_frames(path) as frames:
        assert (len(frames), frames.frame_rate, frames.problem) == (45, 25, "")
        assert frames.times[25] == pytest.approx(1)
        for index in [*np.random.default_rng(0).permutation(45), *range(45)]:
            assert (frames.read(index) == read[index]).all(), index


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [("a.avi", "mjpeg", {}), ("a.mkv", "mjpeg", {}), ("a.mp4", "libx264", {"movflags": "faststart"})],
)
def test_a_truncated_video_gives_the_frames_it_has_and_says_so(name, codec, options, tmp_path):
    path = write(tmp_path / name, codec, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 8 // 10])
    with open_frames(path) as frames:
        assert 5 < len(list(frames)) < 45 and "truncated" in frames.problem


def test_a_playlist_is_not_followed(tmp_path):
    write(tmp_path / "other.avi", "mjpeg")
    (tmp_path / "a.avi").write_text("ffconcat version 1.0\nfile other.avi\n")
    with pytest.raises(InputError, match="not the format"):
        open_frames(tmp_path / "a.avi")


def encode(path, codec, pixel_format, frames, options=None, aspect=None, first_packet=0):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, options or {})
        stream.codec_context.height, stream.codec_context.width = frames[0].height, frames[0].width
        stream.codec_context.pix_fmt = pixel_format
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        packets = [packet for frame in [*frames, None] for packet in stream.encode(frame)]
        container.mux(packets[first_packet:])
    return path


def grey_frames(arrays=FRAMES):
    return [av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "gray") for pixels in arrays]


def assert_seeking_matches_playback(path):
    with av.open(str(path)) as container:
        played = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    with open_frames(path) as frames:
        assert (len(frames), frames.problem) == (len(played), "")
        for index in [*range(len(played) - 1, 0, -4), *range(len(played))]:
            assert (frames.read(index) == played[index]).all(), index
    return played


@pytest.mark.parametrize("changes_at", [45, 20])
def test_seeking_keeps_the_palette(changes_at, tmp_path):
    palettes = np.random.default_rng(0).integers(1, 256, (2, 256, 4), np.uint8)
    palettes[..., 0] = 255
    frames = [
        av.VideoFrame.from_ndarray((pixels, palettes[int(number >= changes_at)]), "pal8")
        for number, pixels in enumerate(FRAMES)
    ]
    played = assert_seeking_matches_playback(encode(tmp_path / "a.avi", "rawvideo", "pal8", frames))
    assert played[30].min() > 0


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
@pytest.mark.parametrize("parameters", ["intra-refresh=1", "intra-refresh=1:bframes=0", "open-gop=1"])
def test_seeking_ignores_false_key_frames(parameters, suffix, tmp_path):
    options = {"g": "10", "x264-params": f"{parameters}:scenecut=0"}
    assert_seeking_matches_playback(encode(tmp_path / f"a.{suffix}", "libx264", "yuv420p", grey_frames(), options))


@pytest.mark.parametrize("suffix", ["mkv", "avi"])
def test_a_video_that_begins_between_key_frames_counts_only_decodable_frames(suffix, tmp_path):
    options = {"g": "10", "x264-params": "bframes=0:scenecut=0"}
    path = encode(tmp_path / f"a.{suffix}", "libx264", "yuv420p", grey_frames(), options, first_packet=3)
    assert_seeking_matches_playback(path)
    with open_frames(path) as frames:
        assert "first 7 frames are lost" in frames.picture(0).remark


@pytest.mark.parametrize("grey", [True, False])
@pytest.mark.parametrize("pixel_format", ["gray16le", "gray12le", "gray10le"])
def test_grey_of_over_8_bits_keeps_the_cameras_values(pixel_format, grey, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 1024, (16, 22), np.uint16)
    path = encode(tmp_path / "a.mkv", "ffv1", pixel_format, [av.VideoFrame.from_ndarray(pixels, pixel_format)] * 2)
    with open_frames(path, grey=grey) as frames:
        np.testing.assert_array_equal(frames.read(1), pixels)


@pytest.mark.parametrize("grey", [True, False])
def test_colour_of_over_8_bits_keeps_more_than_256_levels(grey, tmp_path):
    ramp = np.linspace(0, 65535, 32 * 64).astype(np.uint16).reshape(32, 64)
    frame = av.VideoFrame.from_ndarray(np.dstack([ramp] * 3), "rgb48le")
    with open_frames(encode(tmp_path / "a.mkv", "ffv1", "yuv420p10le", [frame]), grey=grey) as frames:
        assert len(np.unique(frames.picture(0).grey())) > 800


def test_non_square_pixels_are_stretched(tmp_path):
    path = encode(tmp_path / "a.mp4", "libx264", "yuv420p", grey_frames(FRAMES[:2]), aspect=Fraction(4, 3))
    with open_frames(path, grey=True) as frames:
        assert frames.shape == frames.read(1).shape == (64, 128)
        assert frames.pixel_aspect == pytest.approx(4 / 3)


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((-1, 0, 0, -1), lambda pixels: np.rot90(pixels, 2)),
        ((0, 1, -1, 0), lambda pixels: np.rot90(pixels, -1)),
        ((0, -1, 1, 0), np.rot90),
        ((0, 1, 1, 0), np.transpose),
        ((0, -1, -1, 0), lambda pixels: np.rot90(pixels, 2).T),
    ],
)
def test_a_video_is_rotated_and_mirrored_as_a_player_shows_it(matrix, shown, tmp_path):
    path = encode(tmp_path / "a.mp4", "mpeg4", "yuv420p", grey_frames(FRAMES[:2]))
    with open_frames(path, grey=True) as frames:
        stored = frames.read(1)
    contents = bytearray(path.read_bytes())
    start = contents.index(b"tkhd") + 44
    a, b, c, d = (value << 16 for value in matrix)
    contents[start : start + 20] = struct.pack(">5i", a, b, 0, c, d)
    path.write_bytes(contents)
    with open_frames(path, grey=True) as frames:
        np.testing.assert_array_equal(frames.read(1), shown(stored))


def test_a_channel_picks_a_colour_even_if_grey_is_requested(tmp_path):
    rgb = np.random.default_rng(0).integers(0, 256, (16, 24, 3), np.uint8)
    path = encode(tmp_path / "a.avi", "png", "rgb24", [av.VideoFrame.from_ndarray(rgb, "rgb24")] * 2)
    with open_frames(path, channel=2, grey=True) as frames:
        np.testing.assert_array_equal(frames.read(1), rgb[..., 2])


@pytest.mark.parametrize("suffix", ["avi", "mkv"])
def test_a_title_that_is_not_utf_8_does_not_matter(suffix, tmp_path):
    with av.open(str(path := tmp_path / f"a.{suffix}"), "w") as container:
        stream = container.add_stream("mjpeg", 25, width=96, height=64, pix_fmt="yuvj420p")
        container.metadata["title"] = stream.metadata["title"] = "Eber Muller"
        container.mux(stream.encode(av.VideoFrame.from_ndarray(FRAMES[0], "gray")))
    path.write_bytes(path.read_bytes().replace(b"Muller", "Müller".encode("cp1252")))
    with open_frames(path) as frames:
        assert frames.read(0).shape == (64, 96, 3)


def test_an_unknown_codec_is_an_input_error(tmp_path):
    path = write(tmp_path / "a.avi", "mjpeg")
    path.write_bytes(path.read_bytes().replace(b"MJPG", b"QQQQ"))
    with pytest.raises(InputError, match="no decoder"):
        open_frames(path)
