import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from napari_gametes import open_frames
from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import to_grey
from napari_gametes.io.discovery import find_sources
from napari_gametes.vision.pixels import standardize

IMAGE = np.add.outer(np.arange(40) * 3, np.arange(60) * 2).astype(np.uint8)
RGB = np.dstack([IMAGE] * 3)
STACK = np.array([IMAGE + offset for offset in range(6)])


def write_rotated(path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(IMAGE)).save(path, exif=exif, quality=98)


WRITERS = {
    "grey.png": lambda path: Image.fromarray(IMAGE).save(path),
    "é 精子 .PNG": lambda path: Image.fromarray(RGB).convert("RGBA").save(path),
    "alpha.png": lambda path: Image.fromarray(IMAGE).convert("LA").save(path),
    "palette.png": lambda path: Image.fromarray(RGB).quantize(256, Image.Quantize.MEDIANCUT).save(path),
    "deep.png": lambda path: Image.fromarray(IMAGE.astype(np.uint16) * 16).save(path),
    "deep rgb.png": lambda path: imagecodecs.imwrite(path, RGB.astype(np.uint16) * 16),
    "rgb.bmp": lambda path: Image.fromarray(RGB).save(path),
    "good.JPG": lambda path: Image.fromarray(RGB).save(path, quality=98),
    "really a png.jpg": lambda path: Image.fromarray(RGB).save(path, "PNG"),
    "exif.jpg": write_rotated,
    "exif.tif": lambda path: tifffile.imwrite(path, np.rot90(IMAGE), extratags=[(274, "H", 1, 6)]),
    "lzw.tif": lambda path: tifffile.imwrite(path, RGB, compression="lzw"),
    "planar.tif": lambda path: tifffile.imwrite(
        path, RGB.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"
    ),
    "big.tiff": lambda path: tifffile.imwrite(path, IMAGE / 255, bigtiff=True),
    "motorola.tif": lambda path: tifffile.imwrite(path, IMAGE.astype(np.uint16) * 16, byteorder=">"),
    "white.tif": lambda path: tifffile.imwrite(path, 255 - IMAGE, photometric="miniswhite"),
    "palette.tif": lambda path: tifffile.imwrite(
        path, 255 - IMAGE, colormap=np.tile(np.arange(256, dtype=np.uint16)[::-1] * 257, (3, 1))
    ),
    "imagej.tif": lambda path: tifffile.imwrite(path, IMAGE, imagej=True),
    "one.ome.tif": lambda path: tifffile.imwrite(path, IMAGE[None, None], metadata={"axes": "TCYX"}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_image(name, tmp_path):
    WRITERS[name](tmp_path / name)
    with open_frames(tmp_path / name) as frames:
        (image,) = frames
        assert image.shape == frames.shape and frames.pixel_size is None
    np.testing.assert_allclose(standardize(to_grey(image)), standardize(to_grey(IMAGE)), atol=0.04)


@pytest.mark.parametrize(
    ("options", "size"),
    [
        (
            {
                "ome": True,
                "metadata": {
                    "PhysicalSizeX": 250,
                    "PhysicalSizeXUnit": "nm",
                    "PhysicalSizeY": 250,
                    "PhysicalSizeYUnit": "nm",
                },
            },
            0.25,
        ),
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "micron"}}, 0.25),
        ({"resolution": (40_000, 40_000), "resolutionunit": "centimeter"}, 0.25),
        ({"imagej": True, "resolution": (1, 1), "metadata": {"unit": "um"}}, None),
        ({"imagej": True, "resolution": (4, 2), "metadata": {"unit": "um"}}, 0.25),
        *(({"resolution": (dpi, dpi), "resolutionunit": "inch"}, None) for dpi in (72, 96, 300)),
    ],
)
def test_pixel_size(options, size, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", IMAGE, **options)
    with open_frames(tmp_path / "a.tif") as frames:
        assert frames.pixel_size == pytest.approx(size)


@pytest.mark.parametrize("kind", [{"imagej": True}, {"ome": True}, {"imagej": True, "truncate": True}])
def test_channels_are_not_frames(kind, tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", STACK.reshape(3, 2, 40, 60), metadata={"axes": "TCYX"}, **kind)
    with pytest.raises(InputError, match=r"2 channels.*--channel"):
        open_frames(path)
    with open_frames(path, channel=1) as frames:
        assert frames.is_video and (np.array(list(frames)) == STACK[1::2]).all()


def test_a_short_unnamed_axis_needs_the_stack_setting(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", STACK[:3], photometric="minisblack")
    with pytest.raises(InputError, match="--stack frames"):
        open_frames(path)
    with open_frames(path, stack="frames") as frames, open_frames(path, stack="channels", channel=2) as channel:
        assert len(frames) == 3 and len(channel) == 1 and (channel.read(0) == STACK[2]).all()


def test_pages_written_one_by_one_are_frames(tmp_path):
    for page in STACK:
        tifffile.imwrite(tmp_path / "a.tif", page, append=True)
    with open_frames(tmp_path / "a.tif") as frames:
        assert (np.array(list(frames)) == STACK).all()


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.bmp"])
def test_broken_files_name_their_cause(name, tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (90, 90), np.uint8)).save(path := tmp_path / name)
    whole = path.read_bytes()
    for contents, cause in ((whole[: len(whole) // 2], "truncated"), (b"", "empty"), (b"notes", "not the format")):
        path.write_bytes(contents)
        with pytest.raises(InputError, match=cause), open_frames(path) as frames:
            frames.read(0)


@pytest.mark.parametrize(
    "kind",
    [
        {"imagej": True, "metadata": {"axes": "TYX"}},
        {"ome": True, "metadata": {"axes": "TYX"}},
        {"compression": "zlib", "metadata": None},
    ],
)
def test_a_truncated_stack_is_reported(kind, tmp_path):
    tifffile.imwrite(
        path := tmp_path / "a.tif", np.random.default_rng(0).integers(0, 255, (20, 40, 60), np.uint8), **kind
    )
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with open_frames(path, stack="frames") as frames:
        assert "truncated" in frames.problem and frames.read(0).shape == (40, 60)


def test_a_huge_image_is_refused_before_it_is_decoded(tmp_path):
    Image.new("1", (12_000, 11_000)).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="120 megapixels"):
        open_frames(tmp_path / "a.png")


def test_discovery_skips_other_files_and_groups_samples(tmp_path):
    for name in (
        "a/b7_10.png",
        "a/b7_2.PNG",
        "a/._b7_2.png",
        "a/Thumbs.db",
        "a/notes.txt",
        ".DS_Store",
        "c/b9_1.tif",
        "old/masks/x.tif",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).touch()
    (tmp_path / "old/run.json").write_text('{"package": "napari-gametes"}')
    assert [(s.name, s.sample) for s in find_sources([tmp_path])] == [
        ("a/b7_2.PNG", "a"),
        ("a/b7_10.png", "a"),
        ("c/b9_1.tif", "c"),
    ]
    assert [s.sample for s in find_sources([tmp_path], r"(b\d)_")] == ["b7", "b7", "b9"]
    assert [s.name for s in find_sources([tmp_path / "c", tmp_path / "a/b7_2.PNG"])] == ["b7_2.PNG", "c/b9_1.tif"]
    (tmp_path / "c/b7_10.png").touch()
    with pytest.raises(InputError, match="Two inputs have the name"):
        find_sources([tmp_path / "a/b7_10.png", tmp_path / "c/b7_10.png"])
    with pytest.raises(InputError, match="finds no name in c/b9_1"):
        find_sources([tmp_path], "(b7_)")


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.tif"])
def test_a_channel_picks_a_colour_or_is_refused(name, tmp_path):
    rgb = np.random.default_rng(0).integers(0, 255, (16, 24, 3), np.uint8)
    Image.fromarray(rgb).save(path := tmp_path / name)
    with open_frames(path, channel=2) as frames:
        assert frames.shape == (16, 24)
        np.testing.assert_array_equal(frames.read(0), rgb[..., 2])
        np.testing.assert_array_equal(frames.picture(0).grey(), rgb[..., 2])
        np.testing.assert_array_equal(frames.picture(0).planes[0], rgb)
    with pytest.raises(InputError, match="no channel 3"):
        open_frames(path, channel=3)
    Image.fromarray(IMAGE).save(path)
    with pytest.raises(InputError, match="is grey"):
        open_frames(path, channel=1)


@pytest.mark.parametrize(("name", "mode"), [("a.jpg", "CMYK"), ("a.jpg", "YCbCr"), ("a.png", "P"), ("a.bmp", "P")])
def test_cmyk_ycbcr_and_two_colour_palettes_become_rgb(name, mode, tmp_path):
    rgb = np.full((32, 32, 3), (204, 51, 0), np.uint8)
    rgb[16:] = (0, 102, 153)
    image = Image.fromarray(rgb).quantize(2) if mode == "P" else Image.fromarray(rgb).convert(mode)
    image.save(tmp_path / name, quality=100, subsampling=0)
    with open_frames(tmp_path / name) as frames:
        np.testing.assert_allclose(frames.read(0).astype(int), rgb, atol=2)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp", "a.tif"])
def test_unequal_resolutions_give_a_shape_but_no_size(name, tmp_path):
    Image.fromarray(IMAGE).save(tmp_path / name, dpi=(300, 150))
    with open_frames(tmp_path / name) as frames:
        assert (frames.read(0).shape, frames.pixel_size) == ((80, 60), None)


def test_an_animated_png_notes_its_skipped_frames(tmp_path):
    first, *others = map(Image.fromarray, STACK)
    first.save(tmp_path / "a.png", save_all=True, append_images=others)
    with open_frames(tmp_path / "a.png") as frames:
        assert "Only the first frame" in frames.picture(0).remark
