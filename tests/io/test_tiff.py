"""Each image of a TIFF file is read once, in the right colours and with its own calibration."""

import struct
from contextlib import suppress

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from napari_gametes import open_frames
from napari_gametes.core.errors import InputError
from napari_gametes.io.discovery import find_sources
from napari_gametes.io.masks import mask_writer

HEIGHT = 16
WIDTH = 24


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).integers(0, 256, shape, np.uint8)


def field(height, width, seed):
    """Dark spots under the shading that every field of one camera has."""
    image = np.tile(np.linspace(120, 240, width), (height, 1)).astype(np.uint8)
    for x, y in np.random.default_rng(seed).integers(0, (width, height), (15, 2)).tolist():
        cv2.circle(image, (x, y), width // 40, 60, -1)
    return image


def write_pages(path, *pages, **options):
    with tifffile.TiffWriter(path) as file:
        for pixels, own in pages:
            file.write(pixels, **(options | own))
    return path


def assert_frames(frames, expected):
    assert len(frames) == len(expected)
    for frame, pixels in zip(frames, expected, strict=True):
        np.testing.assert_array_equal(frame, pixels)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    pages=st.lists(st.tuples(st.sampled_from([16, 32, 33]), st.sampled_from([0.25, 0.5])), min_size=1, max_size=10),
    kind=st.sampled_from(["plain", "shaped", "ome"]),
)
def test_pages_of_any_sizes_are_read_in_order_with_their_own_calibration(pages, kind, tmp_path_factory):
    arrays = [noise(side, side // 16 * 24, seed=number) for number, (side, _) in enumerate(pages)]
    path = tmp_path_factory.mktemp("pages") / ("a.ome.tif" if kind == "ome" else "a.tif")
    with tifffile.TiffWriter(path) as file:
        for pixels, (_, size) in zip(arrays, pages, strict=True):
            metadata = {"plain": None, "shaped": {}, "ome": {"PhysicalSizeX": size, "PhysicalSizeY": size}}[kind]
            file.write(pixels, metadata=metadata, resolution=(1e4 / size,) * 2, resolutionunit="centimeter")
    with open_frames(path, stack="frames") as frames:
        assert_frames(frames, arrays)
        assert frames.shape == tuple(np.max([pixels.shape for pixels in arrays], axis=0))
        assert [picture.pixel_size for picture in frames.pictures()] == pytest.approx([size for _, size in pages])
        assert (frames.problem, frames.is_video, frames.picture(0).remark) == ("", False, "")


def test_pages_of_unequal_size_are_frames_without_asking(tmp_path):
    arrays = [noise(16, 24), noise(16, 24, seed=1), noise(20, 24)]
    with open_frames(write_pages(tmp_path / "a.tif", *((each, {}) for each in arrays), metadata=None)) as frames:
        assert_frames(frames, arrays)


def test_plain_pages_can_be_channels(tmp_path):
    stack = noise(3, HEIGHT, WIDTH)
    path = write_pages(tmp_path / "a.tif", *((each, {}) for each in stack), metadata=None)
    with pytest.raises(InputError, match="--stack frames"):
        open_frames(path)
    with open_frames(path, channel=2) as frames:
        assert_frames(frames, stack[2:])
        np.testing.assert_array_equal(frames.picture(0).planes[0], np.moveaxis(stack, 0, -1))


def test_positions_are_separate_time_series_of_their_own_lengths(tmp_path):
    stacks = [noise(3, HEIGHT, WIDTH), noise(2, HEIGHT, WIDTH)]
    pages = [(stack, {"metadata": {"axes": "TYX", "TimeIncrement": len(stack)}}) for stack in stacks]
    with open_frames(write_pages(tmp_path / "a.ome.tif", *pages, photometric="minisblack")) as frames:
        assert_frames(frames, [*stacks[0], *stacks[1]])
        assert [(each.video, each.time_s) for each in frames.pictures()] == [(0, 0), (0, 3), (0, 6), (1, 0), (1, 2)]


@pytest.mark.parametrize("metadata", [None, {}])
@pytest.mark.parametrize("is_marked", [True, False])
@pytest.mark.parametrize("is_first", [True, False])
def test_a_preview_is_skipped(metadata, is_marked, is_first, tmp_path):
    picture = field(300, 400, seed=0)
    pages = [(picture, {}), (np.dstack([picture[::5, ::5]] * 3), {"subfiletype": int(is_marked)})]
    with open_frames(
        write_pages(tmp_path / "a.tif", *(pages[::-1] if is_first else pages), metadata=metadata)
    ) as frames:
        assert_frames(frames, [picture])
        assert ("preview" in frames.picture(0).remark) != is_marked


def test_another_field_at_half_the_size_is_not_a_preview(tmp_path):
    arrays = [field(300, 400, seed=0), field(300, 400, seed=1)[::2, ::2]]
    with open_frames(write_pages(tmp_path / "a.tif", *((each, {}) for each in arrays), metadata=None)) as frames:
        assert_frames(frames, arrays)


def test_an_image_in_a_sub_page_of_its_preview_is_found(tmp_path):
    picture = noise(64, 96)
    pages = [(picture[::4, ::4], {"subfiletype": 1, "subifds": 1}), (picture, {})]
    with open_frames(write_pages(tmp_path / "a.tif", *pages, metadata=None)) as frames:
        assert_frames(frames, [picture])


def test_pages_that_the_metadata_omits_are_reported(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.ome.tif", noise(HEIGHT, WIDTH))
    tifffile.imwrite(path, noise(HEIGHT, WIDTH, seed=1), append="force", metadata=None, ome=False)
    with open_frames(path) as frames:
        assert len(frames) == 1 and "left out: 1" in frames.picture(0).remark


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
@pytest.mark.parametrize("mode", ["CMYK", "YCbCr", "LAB"])
def test_other_colour_spaces_become_rgb(mode, compression, tmp_path):
    rgb = noise(HEIGHT, WIDTH, 3) // 2 + 64
    Image.fromarray(rgb).convert(mode).save(tmp_path / "a.tif", compression=compression)
    with open_frames(tmp_path / "a.tif") as frames:
        assert frames.shape == rgb.shape
        assert np.abs(frames.read(0).astype(int) - rgb).mean() < 4


@pytest.mark.parametrize("orientation", range(1, 9))
def test_ycbcr_is_oriented_like_rgb(orientation, tmp_path):
    rgb = noise(HEIGHT, WIDTH, 3)
    tag = [(274, "H", 1, orientation)]
    tifffile.imwrite(tmp_path / "a.tif", rgb, extratags=tag)
    ycbcr = np.asarray(Image.fromarray(rgb).convert("YCbCr"))
    tifffile.imwrite(tmp_path / "b.tif", ycbcr, photometric="ycbcr", subsampling=(1, 1), extratags=tag)
    with open_frames(tmp_path / "a.tif") as first, open_frames(tmp_path / "b.tif") as second:
        np.testing.assert_allclose(second.read(0).astype(int), first.read(0), atol=4)


def test_jpeg_pages_are_not_converted_twice(tmp_path):
    rgb = np.full((32, 32, 3), (200, 60, 30), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", rgb, compression="jpeg")
    with open_frames(tmp_path / "a.tif") as frames:
        np.testing.assert_allclose(frames.read(0).astype(int), rgb, atol=3)


def test_black_ink_darkens_planar_cmyk_of_16_bits(tmp_path):
    inks = np.zeros((4, HEIGHT, WIDTH), np.uint16)
    inks[0] = 65535
    inks[3] = 32768
    tifffile.imwrite(tmp_path / "a.tif", inks, photometric="separated", planarconfig="separate")
    with open_frames(tmp_path / "a.tif") as frames:
        assert frames.read(0)[0, 0].tolist() == [0, 32767, 32767]


def test_a_palette_of_one_bit_gives_its_two_colours(tmp_path):
    is_set = noise(HEIGHT, WIDTH) > 127
    Image.fromarray(is_set).save(path := tmp_path / "a.tif", tiffinfo={320: (65535, 0, 65535, 300, 65535, 0)})
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages.first.tags["PhotometricInterpretation"].overwrite(tifffile.PHOTOMETRIC.PALETTE)
    with open_frames(path) as frames:
        assert_frames(frames, [np.where(is_set[..., None], (0, 300, 0), 65535)])


def test_two_values_per_pixel_are_channels(tmp_path):
    pair = noise(HEIGHT, WIDTH, 2)
    tifffile.imwrite(path := tmp_path / "a.tif", pair, planarconfig="contig", extrasamples=["unspecified"])
    with open_frames(path) as frames, open_frames(path, channel=1) as second:
        assert "--channel" in frames.picture(0).remark
        assert_frames(second, [pair[..., 1]])


@pytest.mark.parametrize(
    ("unit", "per_unit"),
    [
        *((unit, 4) for unit in ["um", "\\u00B5m", "Microns", "micrometer", "micrometres"]),
        ("nanometer", 0.004),
        ("mm", 4000),
        ("inch", 101_600),
        ("\\u00C5", 0.0004),
    ],
)
def test_imagejs_units_of_length(unit, per_unit, tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise(HEIGHT, WIDTH), imagej=True, resolution=(per_unit,) * 2, metadata={"unit": unit})
    with open_frames(path) as frames:
        assert frames.pixel_size == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("across", "down", "size"),
    [
        ((250, "nm"), (0.25, "µm"), 0.25),
        ((250, "nm"), (0.25, None), 0.25),
        ((250, "nm"), (250, None), 0.25),
        ((2500, "Å"), (250_000, "pm"), 0.25),
        ((0.25, "pixel"), (0.25, "pixel"), None),
    ],
)
def test_omes_units_of_length(across, down, size, tmp_path):
    stated = dict(zip(["X", "XUnit", "Y", "YUnit"], across + down, strict=True))
    metadata = {f"PhysicalSize{key}": value for key, value in stated.items() if value}
    tifffile.imwrite(tmp_path / "a.ome.tif", noise(HEIGHT, WIDTH), metadata=metadata)
    with open_frames(tmp_path / "a.ome.tif") as frames:
        assert (frames.pixel_size, frames.shape) == (pytest.approx(size), (HEIGHT, WIDTH))


@pytest.mark.parametrize(
    ("kind", "metadata", "times"),
    [
        ("imagej", {"axes": "TYX", "finterval": 2, "tunit": "hr"}, [0, 7200, 14_400]),
        ("imagej", {"axes": "TYX", "finterval": 2, "tunit": "minutes"}, [0, 120, 240]),
        ("imagej", {"axes": "TYX", "finterval": 500, "tunit": "\\u00B5s"}, [0, 0.0005, 0.001]),
        ("imagej", {"axes": "ZYX", "finterval": 2}, [0, 2, 4]),
        ("ome", {"axes": "ZYX", "TimeIncrement": 2}, [0, 0, 0]),
        ("ome", {"axes": "TYX", "TimeIncrement": 1, "Plane": {"DeltaT": [5, 6, 9]}}, [0, 1, 4]),
        ("ome", {"axes": "TYX", "Plane": {"DeltaT": [0, 50, 90], "DeltaTUnit": ["ms"] * 3}}, [0, 0.05, 0.09]),
    ],
)
def test_times(kind, metadata, times, tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise(3, HEIGHT, WIDTH), photometric="minisblack", metadata=metadata, **{kind: True})
    with open_frames(path) as frames:
        assert frames.times == pytest.approx(times)
        assert (frames.picture(0).video is None) == (metadata["axes"] == "ZYX")


@pytest.mark.parametrize(("state", "size"), [("on", 0.25), ("off", None)])
def test_a_metaseries_description_gives_the_pixel_size(state, size, tmp_path):
    stated = {"state": state, "x": 0.25, "y": 0.25, "units": "um"}
    properties = "".join(f'<prop id="spatial-calibration-{key}" value="{value}"/>' for key, value in stated.items())
    description = f"<MetaData><PlaneInfo>{properties}</PlaneInfo></MetaData>"
    tifffile.imwrite(
        tmp_path / "a.tif", noise(HEIGHT, WIDTH), description=description, software="MetaSeries", metadata=None
    )
    with open_frames(tmp_path / "a.tif") as frames:
        assert frames.pixel_size == size


def test_a_metamorph_stack_gives_its_planes_size_and_times(tmp_path):
    stack = noise(3, HEIGHT, WIDTH)
    day = 2_460_000
    planes = struct.pack("<18I", *(value for time_ms in (1000, 1500, 3000) for value in (0, 1, day, time_ms, day, 0)))
    values_at = 8 + stack.size + len(planes)
    values = struct.pack("<3I3s", 250, 1, 3, b"nm\0").ljust(16)
    # Whether it is calibrated, and where the width, the height and the unit are.
    entries = struct.pack("<8I", 3, 1, 4, values_at, 5, values_at, 6, values_at + 8)
    tags = [(256, 4, 1, WIDTH), (257, 4, 1, HEIGHT), (258, 3, 1, 8), (262, 3, 1, 1), (273, 4, 1, 8)]
    tags += [(279, 4, 1, stack[0].size), (33628, 4, 4, values_at + len(values)), (33629, 5, 3, 8 + stack.size)]
    body = stack.tobytes() + planes + values + entries
    directory = struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", *tag) for tag in tags) + bytes(4)
    (tmp_path / "a.stk").write_bytes(b"II*\0" + struct.pack("<I", 8 + len(body)) + body + directory)
    with open_frames(find_sources([tmp_path])[0].path) as frames:
        assert_frames(frames, stack)
        assert (frames.pixel_size, frames.times) == (pytest.approx(0.25), [0, 0.5, 2])


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize(("across", "down"), [(0.2, 0.3), (0.3, 0.2)])
def test_non_square_pixels_give_round_cells_and_a_mask_that_fits_the_file(across, down, orientation, tmp_path):
    y, x = np.indices((61, 81))
    disc = (np.hypot((x - 40) * across, (y - 30) * down) < 5).astype(np.uint8)
    metadata = {"PhysicalSizeX": across, "PhysicalSizeY": down}
    tifffile.imwrite(tmp_path / "a.ome.tif", disc * 200, metadata=metadata, extratags=[(274, "H", 1, orientation)])
    with open_frames(tmp_path / "a.ome.tif") as frames:
        picture = frames.picture(0)
        assert picture.grey().shape == frames.shape
    mask = (picture.grey() > 100) * np.uint16(7)
    assert [np.ptp(along) * picture.pixel_size for along in mask.nonzero()] == pytest.approx([10, 10], abs=0.5)
    assert "not square" in picture.remark

    with mask_writer(tmp_path / "mask.tif") as write:
        write(mask, picture.pixel_size, picture.pixel_aspect)
    expected = np.rot90(disc, -1) if orientation == 6 else disc
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "mask.tif"), expected * 7)
    with open_frames(tmp_path / "mask.tif") as masks:
        assert (masks.shape, masks.pixel_size) == (mask.shape, pytest.approx(0.2))
        assert np.unique(masks.read(0)).tolist() == [0, 7]


def test_each_page_of_a_mask_keeps_its_size_and_calibration(tmp_path):
    sizes = [0.2, 1, None, 12]
    arrays = [np.kron(noise(8, 8), np.ones((side, side), np.uint8)) for side in (4, 4, 2, 1)]
    with mask_writer(tmp_path / "mask.tif") as write:
        for mask, size in zip(arrays, sizes, strict=True):
            write(mask, size)
    with open_frames(tmp_path / "mask.tif") as masks:
        assert_frames(masks, arrays)
        assert [picture.pixel_size for picture in masks.pictures()] == pytest.approx(sizes)


def write_linked(folder, images, axis, file_of, companion=False):
    """Write (images, planes, height, width) pixels, where `file_of` gives the number of each plane's file."""
    pages = {}
    described = ""
    for image, planes in enumerate(images):
        sizes = " ".join(f'Size{code}="{len(planes) if code == axis else 1}"' for code in "CZT")
        described += f'<Image><Pixels DimensionOrder="XYCZT" SizeX="{WIDTH}" SizeY="{HEIGHT}" {sizes} '
        described += f'PhysicalSizeX="0.{image + 1}" TimeIncrement="2">'
        for plane, pixels in enumerate(planes):
            file = file_of(image, plane)
            own = pages.setdefault(file, [])
            link = f'<UUID FileName="{file}.ome.tif">urn:uuid:{file}</UUID>'
            described += f'<TiffData IFD="{len(own)}" First{axis}="{plane}">{link}</TiffData>'
            own.append(pixels)
        described += "</Pixels></Image>"
    start = '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"'
    if companion:
        (folder / "set.companion.ome").write_text(f'{start} UUID="urn:uuid:set">{described}</OME>')
        described = '<BinaryOnly MetadataFile="set.companion.ome" UUID="urn:uuid:set"/>'
    for file, own in pages.items():
        description = f'{start} UUID="urn:uuid:{file}">{described}</OME>'
        tifffile.imwrite(
            folder / f"{file}.ome.tif", np.array(own), description=description, metadata=None, photometric="minisblack"
        )


FILE_LAYOUTS = {
    "one file per image": lambda image, plane: image,
    "one file per plane": lambda image, plane: 3 * image + plane,
    "one file per step": lambda image, plane: plane,
    "full files": lambda image, plane: (3 * image + plane) // 2,
}


@pytest.mark.parametrize("companion", [False, True])
@pytest.mark.parametrize("axis", "CT")
@pytest.mark.parametrize("layout", FILE_LAYOUTS)
def test_linked_files_give_each_image_once(layout, axis, companion, tmp_path):
    images = noise(2, 3, HEIGHT, WIDTH)
    write_linked(tmp_path, images, axis, FILE_LAYOUTS[layout], companion)
    for inputs in ([tmp_path], sorted(tmp_path.glob("*.tif"))):
        pictures = []
        for source in find_sources(inputs):
            with open_frames(source.path, channel=1 if axis == "C" else None) as frames:
                pictures += frames.pictures()
                assert (frames.problem, pictures[-1].remark) == ("", "")
        expected = images[:, 1] if axis == "C" else images.reshape(-1, HEIGHT, WIDTH)
        np.testing.assert_array_equal([picture.grey() for picture in pictures], expected)
        assert (pictures[0].pixel_size, pictures[-1].pixel_size) == (0.1, 0.2)


def test_one_linked_file_opens_the_whole_image_and_reports_missing_planes(tmp_path):
    images = noise(1, 4, HEIGHT, WIDTH)
    write_linked(tmp_path, images, "T", FILE_LAYOUTS["one file per step"])
    with open_frames(find_sources([tmp_path / "2.ome.tif"])[0].path) as frames:
        assert_frames(frames, images[0])
    (tmp_path / "0.ome.tif").unlink()
    (tmp_path / "2.ome.tif").unlink()
    (source,) = find_sources([tmp_path])
    with open_frames(source.path) as frames:
        assert_frames(frames, images[0, [1, 3]])
        assert frames.times == [0, 4] and "Only 2 of an image's 4 planes" in frames.problem


def test_renamed_linked_files_still_give_their_own_images(tmp_path):
    images = noise(2, 1, HEIGHT, WIDTH)
    write_linked(tmp_path, images, "T", FILE_LAYOUTS["one file per image"])
    for number, planes in enumerate(images):
        with open_frames((tmp_path / f"{number}.ome.tif").rename(tmp_path / f"boar {number}.tif")) as frames:
            assert_frames(frames, planes)


def test_a_renamed_file_that_names_only_itself_keeps_its_axes(tmp_path):
    images = noise(1, 2, HEIGHT, WIDTH)
    write_linked(tmp_path, images, "C", FILE_LAYOUTS["one file per image"])
    path = (tmp_path / "0.ome.tif").rename(tmp_path / "boar.tif")
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace(' UUID="urn:uuid:0"', ""))
    with open_frames(path, channel=1) as frames:
        assert_frames(frames, images[:, 1])
        assert (frames.pixel_size, frames.picture(0).remark) == (0.1, "")


def test_a_missing_companion_is_reported(tmp_path):
    write_linked(tmp_path, noise(1, 2, HEIGHT, WIDTH), "C", FILE_LAYOUTS["one file per plane"], companion=True)
    (tmp_path / "set.companion.ome").unlink()
    with open_frames(tmp_path / "1.ome.tif") as frames:
        assert len(frames) == 1 and "missing file" in frames.picture(0).remark


def test_channels_may_be_the_last_axis(tmp_path):
    pixels = noise(HEIGHT, WIDTH, 6)
    tifffile.imwrite(tmp_path / "a.tif", pixels, metadata={"axes": "YXC"})
    with open_frames(tmp_path / "a.tif", channel=4) as frames:
        assert_frames(frames, [pixels[..., 4]])


def test_a_header_that_claims_billions_of_planes_is_refused(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.ome.tif", noise(HEIGHT, WIDTH))
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace('SizeT="1"', 'SizeT="4000000000"'))
    with pytest.raises(InputError, match="claims 4000000000 planes"):
        open_frames(path)


@pytest.mark.parametrize("options", [{"imagej": True}, {"ome": True}, {"metadata": None, "compression": "zlib"}])
def test_any_damage_gives_images_or_a_message(options, tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", np.zeros((6, 8, 8), np.uint8), **options)
    whole = np.frombuffer(path.read_bytes(), np.uint8)
    random = np.random.default_rng(0)
    for _ in range(60):
        damaged = whole.copy()
        damaged[random.integers(0, len(whole), 3)] = random.integers(0, 256, 3)
        path.write_bytes(damaged.tobytes())
        with suppress(InputError), open_frames(path, stack="frames") as frames:
            for frame in range(min(len(frames), 6)):
                assert frames.picture(frame).grey().ndim == 2


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((64, 64), {"compression": "lzw"}),
        ((64, 64), {"compression": "lzw", "predictor": True, "rowsperstrip": 16}),
        ((64, 64), {"compression": "packbits"}),
        ((64, 64), {"compression": "jpeg"}),
        ((64, 64), {"tile": (32, 32)}),
        ((64, 64), {}),
        ((32, 32, 3), {"photometric": "ycbcr", "subsampling": (1, 1)}),
        ((6, 8, 8), {"metadata": None}),
        ((6, 8, 8), {"metadata": None, "compression": "lzw"}),
        ((6, 8, 8), {"imagej": True, "metadata": {"axes": "TYX"}}),
        ((6, 8, 8), {"imagej": True, "metadata": {"axes": "TYX"}, "truncate": True}),
    ],
)
def test_truncation_at_any_byte_never_loses_pixels_silently(shape, options, tmp_path, caplog):
    caplog.set_level("CRITICAL", "tifffile")  # as programs do that silence it
    tifffile.imwrite(path := tmp_path / "a.tif", noise(*shape), **options)
    whole = path.read_bytes()
    with open_frames(path, stack="frames") as frames:
        expected = list(frames)
    lengths = set(range(1, len(whole), len(whole) // 150))
    if options.get("truncate"):  # cut exactly after its first plane, it is a valid file of that plane
        lengths.discard(len(whole) - sum(plane.nbytes for plane in expected[1:]))
    for length in sorted(lengths):
        path.write_bytes(whole[:length])
        with suppress(InputError), open_frames(path, stack="frames") as frames:
            assert_frames(list(frames), expected[: len(frames)] if frames.problem else expected)


@pytest.mark.parametrize("options", [{"compression": "lzw"}, {"compression": "packbits", "tile": (32, 32)}])
def test_an_incomplete_strip_or_tile_is_not_padded(options, tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", np.full((64, 64), 200, np.uint8), **options)
    with tifffile.TiffFile(path, mode="r+b") as file:
        lengths = file.pages.first.tags["TileByteCounts" if "tile" in options else "StripByteCounts"]
        lengths.overwrite([length // 4 * 2 for length in lengths.value])
    with pytest.raises(InputError, match="truncated, damaged"), open_frames(path) as frames:
        frames.read(0)


def test_raw_data_whose_length_is_overstated_still_opens(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", noise(HEIGHT, WIDTH), metadata=None)
    with tifffile.TiffFile(path, mode="r+b") as file:
        file.pages.first.tags["StripByteCounts"].overwrite([2 * HEIGHT * WIDTH])
    with open_frames(path) as frames:
        assert_frames(frames, [noise(HEIGHT, WIDTH)])


@pytest.mark.parametrize("compression", [None, "lzw"])
def test_an_imagej_stack_with_too_few_pages_is_truncated_unless_it_has_only_one(compression, tmp_path):
    planes = noise(6, HEIGHT, WIDTH)
    described = {"description": "ImageJ=1.53\nimages=8\nframes=8\n"}
    for count in (6, 1):
        pages = [(plane, {} if number else described) for number, plane in enumerate(planes[:count])]
        path = write_pages(tmp_path / "a.tif", *pages, metadata=None, compression=compression)
        with open_frames(path, stack="frames") as frames:
            assert_frames(frames, planes[:count])
            assert ("truncated" in frames.problem) == (count == 6)
