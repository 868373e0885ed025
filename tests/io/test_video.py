import av
import numpy as np
import pytest

from napari_gametes import open_frames
from napari_gametes.core.errors import InputError

FRAMES = [np.roll(np.add.outer(np.arange(64), np.arange(96) * 2), 2 * shift, 1).astype(np.uint8) for shift in range(45)]


def write(path, codec, **container_options):
    with av.open(str(path), "w", container_options=container_options) as container:
        stream = container.add_stream(codec, 25, {} if codec == "mjpeg" else {"g": "10", "bf": "2"})
        stream.height, stream.width = FRAMES[0].shape
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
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
    ("name", "codec", "options"), [("a.avi", "mjpeg", {}), ("a.mp4", "libx264", {"movflags": "faststart"})]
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
