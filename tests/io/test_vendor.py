"""All images of CZI, LIF and ND2 files are read, with their colours, sizes and times."""

import struct
import sys

import numpy as np
import pytest
from vendor_files import lif_image, write_lif, write_nd2

from napari_gametes import open_frames
from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import COLOUR

pytest.importorskip("liffile")
pytest.importorskip("nd2")


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(shape).integers(1, np.iinfo(dtype).max, shape, dtype)


def assert_frames(frames, expected):
    assert len(frames) == len(expected)
    for frame, pixels in zip(frames, expected, strict=True):
        np.testing.assert_array_equal(frame, pixels)


def write_czi(path, planes, **metadata):
    """Write (pixels, scene, coordinates) triples, with each scene somewhere else on the stage."""
    with pytest.importorskip("pylibCZIrw.czi").create_czi(str(path)) as file:
        for pixels, scene, coordinates in planes:
            file.write(np.atleast_3d(pixels), plane=coordinates, scene=scene, location=(100 * scene, 0))
        file.write_metadata(**({"scale_x": 0.25e-6, "scale_y": 0.25e-6} | metadata))
    return path


@pytest.mark.parametrize(("suffix", "module"), [("czi", "pylibCZIrw.czi"), ("lif", "liffile"), ("nd2", "nd2")])
def test_a_damaged_file_is_named_and_a_missing_reader_says_what_to_install(suffix, module, tmp_path, monkeypatch):
    pytest.importorskip(module)
    (path := tmp_path / f"a.{suffix}").write_bytes(noise(900).tobytes())
    with pytest.raises(InputError, match=rf"a\.{suffix} is truncated, damaged"):
        open_frames(path)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=r"pip install.*formats"):
        open_frames(path)


def test_a_colour_czi_is_red_green_and_blue(tmp_path):
    rgb = noise(16, 24, 3)
    path = write_czi(tmp_path / "a.czi", [(rgb[..., ::-1].copy(), 0, {})])
    with open_frames(path) as frames, open_frames(path, channel=0) as red:
        assert_frames(frames, [rgb])
        assert_frames(red, [rgb[..., 0]])


def test_a_czi_stays_open_while_only_its_read_function_is_referenced(tmp_path):
    with pytest.importorskip("pylibCZIrw.czi").create_czi(str(tmp_path / "a.czi")) as file:
        file.write(noise(40, 50, 1))
    read = open_frames(tmp_path / "a.czi").read
    assert np.array_equal(read(0), noise(40, 50, 1)[..., 0])


def test_a_czi_may_hold_a_colour_channel_beside_a_grey_one(tmp_path):
    rgb = noise(16, 24, 3)
    grey = noise(16, 24, dtype=np.uint16)
    path = write_czi(tmp_path / "a.czi", [(rgb[..., ::-1].copy(), 0, {"C": 0}), (grey, 0, {"C": 1})])
    with open_frames(path, channel=0) as first, open_frames(path, channel=1) as second:
        np.testing.assert_array_equal(first.picture(0).planes[0], rgb)
        np.testing.assert_array_equal(second.picture(0).grey(), grey)


def test_unnamed_czi_scenes_keep_their_own_size_and_length(tmp_path):
    long = noise(3, 16, 24)
    short = noise(2, 20, 12)
    planes = [(frame, scene, {"T": time}) for scene, own in enumerate([long, short]) for time, frame in enumerate(own)]
    with open_frames(write_czi(tmp_path / "a.czi", planes)) as frames:
        assert_frames(frames, [*long, *short])
        assert (frames.shape, frames.pixel_size, frames.problem) == ((20, 24), pytest.approx(0.25), "")
        assert [picture.video for picture in frames.pictures()] == [0, 0, 0, 1, 1]


def test_a_czi_with_a_late_first_time_point_and_only_a_pixel_width_is_read(tmp_path):
    stack = noise(2, 16, 24)
    path = write_czi(tmp_path / "a.czi", [(frame, 0, {"T": time}) for time, frame in enumerate(stack, start=5)])
    path.write_bytes(path.read_bytes().replace(b'Distance Id="Y"', b'Distance Id="M"'))
    with open_frames(path) as frames:
        assert_frames(frames, stack)
        assert frames.pixel_size == pytest.approx(0.25)


def test_czi_time_stamps_are_read(tmp_path):
    path = write_czi(tmp_path / "a.czi", [(frame, 0, {"T": time}) for time, frame in enumerate(noise(3, 16, 24))])
    contents = bytearray(path.read_bytes())
    entry = struct.pack("<2s10xq20x8s80s", b"A1", len(contents), b"CZTIMS", b"TimeStamps")
    contents += struct.pack("<16sqqi12x128s112xii3d", b"ZISRAWATTACH", 288, 288, 32, entry, 32, 3, 70, 72, 75.5)
    contents[104:112] = struct.pack("<q", len(contents))
    contents += struct.pack("<16sqqi252x128s", b"ZISRAWATTDIR", 384, 384, 1, entry)
    path.write_bytes(contents)
    with open_frames(path) as frames:
        assert [picture.time_s for picture in frames.pictures()] == [0, 2, 5.5]


def test_equally_named_lif_images_keep_their_own_size_colour_and_calibration(tmp_path):
    arrays = [noise(16, 24), noise(20, 13, 3), noise(10, 30, dtype=np.uint16)]
    images = [lif_image(arrays[0], "YX"), lif_image(arrays[1], "YXS", padding=3), lif_image(arrays[2], "YX", size=0.5)]
    with open_frames(write_lif(tmp_path / "a.lif", *images)) as frames:
        assert_frames(frames, arrays)
        assert (frames.shape, frames.pixel_size, frames.is_video) == ((20, 30, 3), None, False)
        assert [picture.pixel_size for picture in frames.pictures()] == pytest.approx([0.25, 0.25, 0.5])
        assert frames.picture(1).channels == COLOUR


@pytest.mark.parametrize("order", ["TZCYX", "CZTYX", "TZYCX"])
def test_lif_frames_run_through_depth_and_then_time_however_they_are_stored(order, tmp_path):
    stack = noise(3, 4, 2, 16, 24)
    image = lif_image(stack.transpose(["TZCYX".index(code) for code in order]), order)
    with open_frames(write_lif(tmp_path / "a.lif", image), channel=1) as frames:
        assert_frames(frames, stack[:, :, 1].reshape(-1, 16, 24))
        last = list(frames.pictures())[-1]
        assert (last.frames, last.time_s, last.channels, last.video) == ((8, 9, 10, 11), 1, ("Gray", "Green"), 0)


def test_lif_time_stamps_take_precedence_over_the_interval(tmp_path):
    image = lif_image(noise(3, 2, 16, 24), "TZYX", stamps=[10, 10.1, 12, 12.1, 19, 19.1])
    with open_frames(write_lif(tmp_path / "a.lif", image)) as frames:
        assert frames.times == [0, 0, 2, 2, 9, 9]


def test_lif_tiles_are_positions_and_wavelengths_are_channels(tmp_path):
    stack = noise(2, 3, 16, 24)
    with open_frames(write_lif(tmp_path / "a.lif", lif_image(stack, "MWYX")), channel=2) as frames:
        assert_frames(frames, stack[:, 2])
        assert not frames.is_video and "tiles" in frames.picture(0).remark


def test_an_unreadable_lif_image_is_skipped(tmp_path):
    picture = noise(16, 24)
    with open_frames(write_lif(tmp_path / "a.lif", lif_image(picture, "TX"), lif_image(picture, "YX"))) as frames:
        assert_frames(frames, [picture])
        assert "Only 1 of the file's 2 images" in frames.problem


def test_nd2_positions_follow_each_other_with_their_own_times(tmp_path):
    stack = noise(3, 2, 2, 16, 24, 2)
    with open_frames(write_nd2(tmp_path / "a.nd2", stack, np.arange(12) ** 2), channel=1) as frames:
        assert_frames(frames, stack[..., 1].swapaxes(0, 1).reshape(-1, 16, 24))
        pictures = list(frames.pictures())
        alone = frames.picture(0)
    assert [picture.video for picture in pictures] == [0, 0, 0, 1, 1, 1]
    assert [picture.time_s for picture in pictures] == [0, 16, 64, 0, 32, 96]
    assert (alone.channels, alone.pixel_size, alone.plane_spacing) == (("dye 0", "dye 1"), 0.25, 2)
    np.testing.assert_array_equal(alone.planes[0], stack[0, 0, 0])


def test_a_stopped_nd2_recording_gives_no_black_frames(tmp_path):
    stack = noise(4, 2, 1, 16, 24, 1)
    with open_frames(write_nd2(tmp_path / "a.nd2", stack, times_s=[], recorded=5)) as frames:
        assert_frames(frames, [*stack[:3, 0, 0, ..., 0], *stack[:2, 1, 0, ..., 0]])
        assert frames.times == [0, 0.5, 1, 0, 0.5]
        assert "5 of its 8 frames" in frames.problem


def test_a_truncated_lif_or_an_invalid_number_is_reported_as_damage(tmp_path):
    whole = write_lif(path := tmp_path / "a.lif", lif_image(noise(3, 16, 24), "TYX")).read_bytes()
    broken_number = whole.replace('BytesInc="24"'.encode("utf-16-le"), 'BytesInc="2x"'.encode("utf-16-le"))
    for contents in (whole[:-50], broken_number):
        path.write_bytes(contents)
        with pytest.raises(InputError, match="damaged"), open_frames(path) as frames:
            list(frames)


def test_a_lif_whose_length_is_not_a_number_opens_without_a_pixel_size(tmp_path):
    element, data = lif_image(noise(16, 24), "YX")
    for dimension in element.iter("DimensionDescription"):
        dimension.set("Length", "nan")
    with open_frames(write_lif(tmp_path / "a.lif", (element, data))) as frames:
        assert_frames(frames, [noise(16, 24)])
        assert frames.pixel_size is None
