"""A `Picture` keeps its file's metadata."""

import av
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from napari_gametes import open_frames
from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import COLOUR, GREY, to_grey
from napari_gametes.io.axes import Axes
from napari_gametes.io.calibration import Calibration
from napari_gametes.io.frames import Frames
from napari_gametes.io.scenes import Scene, frames_from_scenes
from napari_gametes.io.video import write_video

HEIGHT = 16
WIDTH = 24


def noise(*leading, samples=(), dtype=np.uint8):
    return np.random.default_rng(0).integers(0, 256, (*leading, HEIGHT, WIDTH, *samples)).astype(dtype)


def checked_pictures(frames):
    """Return every `Picture`, after checking that they cover each frame once and agree with `read` and `picture`."""
    pictures = list(frames.pictures())
    assert sorted(frame for picture in pictures for frame in picture.frames) == list(range(len(frames)))
    for picture in pictures:
        assert len(picture.planes) == len(picture.frames)
        for plane, frame in enumerate(picture.frames):
            np.testing.assert_array_equal(picture.grey(plane), to_grey(frames.read(frame)))
            alone = frames.picture(frame)
            np.testing.assert_array_equal(alone.planes, [picture.planes[plane]])
            assert alone.frames == (frame,)
            assert (alone.channels, alone.finding_channel) == (picture.channels, picture.finding_channel)
            assert (alone.pixel_size, alone.time_s) == (picture.pixel_size, picture.time_s)
    return pictures


def test_frames_of_an_array_need_only_a_count_a_shape_and_a_reader():
    stack = noise(3, samples=(3,))
    pictures = checked_pictures(Frames(3, stack.shape[1:], stack.__getitem__, pixel_size=0.5, is_video=True))
    assert (pictures[2].channels, pictures[2].pixel_size, pictures[2].time_s) == (COLOUR, 0.5, None)
    np.testing.assert_array_equal(pictures[2].planes[0], stack[2])


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize(("samples", "channels"), [((), GREY), ((3,), COLOUR), ((4,), COLOUR)])
def test_a_single_image_keeps_its_colour_and_stays_valid_after_closing(name, samples, channels, tmp_path):
    pixels = noise(samples=samples)
    Image.fromarray(pixels).save(tmp_path / name)
    with open_frames(tmp_path / name) as frames:
        (picture,) = checked_pictures(frames)
    (tmp_path / name).unlink()
    assert (picture.channels, picture.finding_channel, picture.plane_spacing) == (channels, None, None)
    np.testing.assert_array_equal(picture.planes[0], pixels[..., :3] if samples else pixels)


OME = {
    "ome": True,
    "metadata": {
        "axes": "TZCYX",
        "Channel": {"Name": ["DAPI", "FITC"]},
        "PhysicalSizeX": 0.25,
        "PhysicalSizeY": 0.25,
        "PhysicalSizeZ": 1500,
        "PhysicalSizeZUnit": "nm",
        "TimeIncrement": 200,
        "TimeIncrementUnit": "ms",
    },
}
IMAGEJ = {
    "imagej": True,
    "resolution": (4, 4),
    "metadata": {"axes": "TZCYX", "Labels": ["DAPI", "FITC"] * 12, "unit": "um", "spacing": 1.5, "finterval": 0.2},
}


@pytest.mark.parametrize("options", [OME, IMAGEJ, IMAGEJ | {"truncate": True}])
def test_a_hyperstack_keeps_its_channels_planes_times_and_calibration(options, tmp_path):
    stack = noise(3, 4, 2, dtype=np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", stack, **options)
    with open_frames(tmp_path / "a.tif", channel=1) as frames:
        pictures = checked_pictures(frames)
        assert (len(frames), frames.frame_rate) == (12, pytest.approx(5))
        assert [picture.time_s for picture in pictures] == pytest.approx([0, 0.2, 0.4])
        last = pictures[2]
        assert (last.channels, last.finding_channel, last.frames) == (("DAPI", "FITC"), 1, (8, 9, 10, 11))
        assert (last.pixel_size, last.plane_spacing) == pytest.approx((0.25, 1.5))
        np.testing.assert_array_equal(list(last.planes), np.moveaxis(stack[2], 1, -1))
        assert last.planes[0].dtype == np.uint16


@settings(derandomize=True, deadline=None, max_examples=30)
@given(order=st.permutations("TZC"), sizes=st.tuples(*[st.integers(1, 3)] * 3))
def test_planes_are_found_in_any_order_of_axes(order, sizes, tmp_path_factory):
    times, depths, channels = sizes
    stack = noise(times, depths, channels)
    stored = stack.transpose(*["TZC".index(code) for code in order], 3, 4)
    path = tmp_path_factory.mktemp("axes") / "a.ome.tif"
    tifffile.imwrite(path, stored, photometric="minisblack", metadata={"axes": "".join(order) + "YX"})
    with open_frames(path, channel=channels - 1) as frames:
        planes = [list(picture.planes) for picture in checked_pictures(frames)]
    expected = np.moveaxis(stack, 2, -1) if channels > 1 else stack[:, :, 0]
    np.testing.assert_array_equal(planes, expected)


def test_each_stage_position_is_its_own_picture(tmp_path):
    stack = noise(2, 3)
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for position in stack:
            file.write(position, photometric="minisblack", metadata={"axes": "ZYX"})
    with open_frames(tmp_path / "a.ome.tif") as frames:
        np.testing.assert_array_equal([list(picture.planes) for picture in checked_pictures(frames)], stack)


def test_unnamed_planes_are_frames_or_numbered_channels_but_never_depth(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", noise(3), photometric="minisblack")
    with open_frames(tmp_path / "a.tif", stack="frames") as frames:
        assert [picture.frames for picture in checked_pictures(frames)] == [(0,), (1,), (2,)]
    with open_frames(tmp_path / "a.tif", stack="channels", channel=2) as frames:
        (picture,) = checked_pictures(frames)
    assert (picture.channels, picture.finding_channel) == (("channel 0", "channel 1", "channel 2"), 2)


def test_imagejs_rgb_stack_is_colour_unless_a_channel_is_chosen(tmp_path):
    metadata = {"axes": "CYX", "Labels": ["Red", "Green", "Blue"]}
    tifffile.imwrite(tmp_path / "a.tif", noise(3), imagej=True, metadata=metadata)
    with open_frames(tmp_path / "a.tif") as colour, open_frames(tmp_path / "a.tif", channel=1) as green:
        (as_colour,) = checked_pictures(colour)
        (as_channels,) = checked_pictures(green)
    assert (as_colour.channels, as_colour.finding_channel) == (COLOUR, None)
    assert (as_channels.channels, as_channels.finding_channel) == (("Red", "Green", "Blue"), 1)
    np.testing.assert_array_equal(as_colour.planes, as_channels.planes)


def test_only_the_chosen_one_of_several_rgb_channels_is_read(tmp_path):
    stack = noise(2, samples=(3,))
    tifffile.imwrite(tmp_path / "a.ome.tif", stack, photometric="rgb", metadata={"axes": "CYXS"})
    with open_frames(tmp_path / "a.ome.tif", channel=1) as frames:
        (picture,) = checked_pictures(frames)
    assert (picture.channels, picture.finding_channel) == (COLOUR, None)
    np.testing.assert_array_equal(picture.planes[0], stack[1])


@pytest.mark.parametrize(
    ("resolution", "metadata", "spacing"),
    [
        (4, {"unit": "um", "spacing": 1}, 1),
        (1, {"unit": "um", "spacing": 1}, None),
        (4, {"unit": "um", "spacing": -2}, 2),
        (4, {"unit": "um", "spacing": 500, "zunit": "nm"}, 0.5),
        (4, {"unit": "um", "spacing": "wide"}, None),
        (4, {"unit": "um"}, None),
        (4, {"spacing": 2}, None),
    ],
)
def test_plane_spacing(resolution, metadata, spacing, tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif", noise(2), imagej=True, resolution=(resolution,) * 2, metadata={"axes": "ZYX"} | metadata
    )
    with open_frames(tmp_path / "a.tif") as frames:
        assert frames.picture(1).plane_spacing == pytest.approx(spacing)


def test_focal_planes_are_read_on_demand():
    reads = []

    def read(index):
        reads.append(index[0])
        return noise()

    scene = Scene(Axes("ZYX", (5000, HEIGHT, WIDTH), "auto", None), read)
    (picture,) = frames_from_scenes([scene]).pictures()
    assert len(picture.planes) == 5000 and len(picture.planes[10:20]) == 10
    assert reads == []
    picture.grey(4321)
    assert reads == [4321]


def test_concatenated_scenes_keep_their_own_calibration():
    first_stack = noise(2)
    second_stack = noise(5)[2:]
    first = Scene(Axes("ZYX", first_stack.shape, "auto", None), first_stack.__getitem__, Calibration(2))
    second = Scene(Axes("ZYX", second_stack.shape, "auto", None), second_stack.__getitem__, Calibration(3))
    frames = frames_from_scenes([first, second])
    pictures = checked_pictures(frames)
    assert [(picture.frames, picture.pixel_size) for picture in pictures] == [((0, 1), 2), ((2, 3, 4), 3)]
    assert frames.pixel_size is None
    np.testing.assert_array_equal(list(frames), noise(5))


def test_a_vendor_file_keeps_its_channels_planes_and_calibration(tmp_path):
    czi = pytest.importorskip("pylibCZIrw.czi")
    stack = noise(2, 3, 2)
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for time, depth, channel in np.ndindex(stack.shape[:3]):
            file.write(stack[time, depth, channel][..., None], plane={"T": time, "Z": depth, "C": channel})
        file.write_metadata(channel_names={0: "DAPI", 1: "FITC"}, scale_x=0.25e-6, scale_y=0.25e-6, scale_z=2e-6)
    with open_frames(tmp_path / "a.czi", channel=1) as frames:
        _, picture = checked_pictures(frames)
        np.testing.assert_array_equal(list(picture.planes), np.moveaxis(stack[1], 1, -1))
    assert (picture.channels, picture.finding_channel, picture.frames) == (("DAPI", "FITC"), 1, (3, 4, 5))
    assert (picture.pixel_size, picture.plane_spacing) == pytest.approx((0.25, 2))


def test_a_video_keeps_its_times_and_its_colour_unless_grey_is_asked_for(tmp_path):
    red = np.full((HEIGHT, WIDTH, 3), (200, 30, 30), np.uint8)
    write_video(tmp_path / "a.mp4", [red] * 4, rate=20)
    with open_frames(tmp_path / "a.mp4") as frames:
        pictures = checked_pictures(frames)
    assert [picture.time_s for picture in pictures] == pytest.approx([0, 0.05, 0.1, 0.15])
    assert pictures[3].channels == COLOUR
    np.testing.assert_allclose(pictures[3].planes[0].astype(int), red, atol=5)

    with open_frames(tmp_path / "a.mp4", grey=True) as frames:
        picture = checked_pictures(frames)[0]
    with av.open(str(tmp_path / "a.mp4")) as container:
        decoders_grey = next(container.decode(video=0)).to_ndarray(format="gray")
    assert picture.channels == GREY
    np.testing.assert_array_equal(picture.planes[0], decoders_grey)


def test_a_folder_keeps_each_files_metadata(tmp_path):
    stack = noise(3, 2)
    options = IMAGEJ | {"metadata": {"axes": "CYX", "Labels": ["DAPI", "FITC"], "unit": "um"}}
    for number, channels in zip((1, 2, 10), stack, strict=True):
        tifffile.imwrite(tmp_path / f"{number}.tif", channels, **options)
    with open_frames(tmp_path, channel=0) as frames:
        last = checked_pictures(frames)[2]
    assert (last.channels, last.finding_channel, last.frames, last.pixel_size) == (("DAPI", "FITC"), 0, (2,), 0.25)
    np.testing.assert_array_equal(last.planes[0], np.moveaxis(stack[2], 0, -1))

    tifffile.imwrite(tmp_path / "11.tif", noise(6))
    with open_frames(tmp_path, channel=0) as frames, pytest.raises(InputError, match=r"11\.tif is a sequence itself"):
        frames.picture(3)
