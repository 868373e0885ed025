"""Each image is analysed once and its results are aligned with it, for any layer shape and any reader."""

import numpy as np
import pytest
import tifffile
from helpers import cells_of
from PIL import Image
from scipy.ndimage import gaussian_filter

from napari_gametes import analyze_sperm
from napari_gametes.samples import enucleation_video
from napari_gametes.vision.drawing import box_outline


@pytest.fixture(scope="module")
def stack(fields):
    return np.array([field.image for field in fields])


@pytest.fixture(scope="module")
def counts(stack):
    return [len(analyze_sperm(image).table) for image in stack]


def found(widget):
    return np.bincount(cells_of(widget.review).plane, minlength=len(widget.review.images.planes)).tolist()


@pytest.mark.parametrize("shape", [(1, 2), (2, 1), (1, 2, 1)])
def test_axes_of_length_one(viewer, analyse, stack, counts, shape):
    image = viewer.add_image(stack.reshape(*shape, 300, 400), name="a")
    widget = analyse()
    masks = viewer.layers["a heads"]
    assert found(widget) == counts
    widget.panel.gallery.pick(head := int(cells_of(widget.review).id.iloc[-1]))
    assert viewer.dims.current_step[:-2] == np.unravel_index(1, shape)
    viewer.layers["a deviation"].visible = True
    visible_heads = widget.review.results.stack.frames[1].cells.status != "debris"
    assert len(viewer.layers["a deviation"]._view_data) == visible_heads.sum()
    cell = widget.review.results.stack.cell(head)
    place = image.data_to_world((*np.unravel_index(1, shape), cell["y"], cell["x"]))
    assert masks.get_value(place, world=True) == head
    masks.fill(masks.world_to_data(place), 0)
    assert found(widget) == [counts[0], counts[1] - 1]
    masks.undo()
    assert found(widget) == counts


def test_one_image_in_five_axes_with_its_mask(viewer, analyse, fields):
    viewer.add_image(fields[0].image[None, None, None], name="a")
    assert found(analyse(mask=viewer.add_labels(fields[0].labels[None]))) == [6]
    assert viewer.layers["a heads"].ndim == 2


def test_boxes_are_drawn_and_read_across_an_axis_of_length_one(viewer, analyse, oocyte):
    viewer.add_image(np.array([oocyte.image[::-1], oocyte.image])[:, None], name="a")
    widget = analyse("Oocyte")
    boxes = viewer.layers["a polar bodies"]
    assert [box[0, :2].tolist() for box in boxes.data] == [[0, 0], [1, 0]]
    boxes.data = boxes.data[:1]
    assert cells_of(widget.review).polar_body.tolist() == [True, False]
    y, x = widget.review.results.stack.frames[1].cells.outlines[0, 0]
    boxes.add_rectangles(np.column_stack([np.ones(4), np.zeros(4), box_outline(y - 10, x, y + 10, x + 16)]))
    assert cells_of(widget.review).polar_body.tolist() == [True, True]


def test_tracking_across_an_axis_of_length_one(viewer, open_widget, press):
    viewer.add_image(enucleation_video()[48:54, None])
    widget = open_widget("Oocyte tracking")
    press(widget, widget.run_button)
    for frame in range(5):
        widget.panel.go_to(frame)
        assert {tuple(contour[0, :2]) for contour in viewer.layers[1].data} == {(frame, 0)}
    assert viewer.dims.current_step[0] == widget.panel.timeline.turn.marker == 4
    widget.form.fields["target_clock"].value = 9
    assert "Target hour. Press Track again" in widget.stale.label.text()


def test_multiscale_image_and_mask(viewer, analyse, fields):
    image, labels = fields[0].image, fields[0].labels
    viewer.add_image([image, image[::2, ::2]])
    assert found(analyse(mask=viewer.add_labels([labels, labels[::2, ::2]]))) == [6]


@pytest.mark.parametrize("kind", ["current plane", "moved there", "outline", "all planes", "another size"])
def test_masks_for_a_stack(viewer, analyse, fields, stack, notifications, kind):
    viewer.add_image(stack[:, None] if kind == "all planes" else stack)
    labels = fields[1].labels
    mask, expected = {
        "current plane": (lambda: viewer.add_labels(labels), [0, 9]),
        "moved there": (lambda: viewer.add_labels(labels[None], translate=(1, 0, 0)), [0, 9]),
        "outline": (lambda: viewer.add_shapes([box_outline(50, 50, 70, 90)], shape_type="ellipse"), [0, 1]),
        "all planes": (lambda: viewer.add_labels(np.array([field.labels for field in fields])), [6, 9]),
        "another size": (lambda: viewer.add_labels(labels[1:]), None),
    }[kind]
    layer = mask()
    viewer.dims.set_point(0, 0 if kind == "moved there" else 1)
    widget = analyse(mask=layer)
    if expected is None:
        assert "not the image's" in notifications()[-1]
    else:
        assert found(widget) == expected
        assert ("only plane 1" in widget.task.message.text()) == (expected[0] == 0)


@pytest.mark.parametrize("axes", ["CYX", "TCYX"])
def test_channels_from_the_napari_reader_are_not_analysed_as_separate_images(
    viewer, analyse, press, stack, counts, tmp_path, axes
):
    channels = np.stack([stack, stack[::-1]], axis=1)
    pixels = channels if "T" in axes else channels[0]
    tifffile.imwrite(tmp_path / "a.tif", pixels, imagej=True, resolution=(5, 5), metadata={"axes": axes, "unit": "um"})
    viewer.open(tmp_path / "a.tif", plugin="napari")
    viewer.dims.set_point(len(axes) - 3, 1)
    widget = analyse()
    planes = 2 if "T" in axes else 1
    assert found(widget) == counts[::-1][:planes] and "Channel 1" in widget.task.message.text()
    table = cells_of(widget.review).dropna(subset="length_px")
    assert table.length_um.to_numpy() == pytest.approx(0.2 * table.length_px.to_numpy())
    widget.form.fields["channel"].value = 0
    press(widget, widget.run_button)
    assert found(widget) == counts[:planes] and len(viewer.layers) == 7


def test_a_folder_of_channel_files_from_naparis_reader(viewer, analyse, stack, counts, tmp_path):
    for number, image in enumerate(stack):
        tifffile.imwrite(
            tmp_path / f"{number}.tif", np.array([image, image // 3]), imagej=True, metadata={"axes": "CYX"}
        )
    viewer.open(tmp_path, plugin="napari")
    assert found(analyse()) == counts


def test_another_channel_of_an_opened_folder(viewer, open_widget, press, qtbot, stack, counts, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "CYX"})
    widget = open_widget("Sperm heads")
    widget.form.fields["channel"].value = 0
    widget.open_folder(tmp_path)
    qtbot.waitUntil(lambda: not widget.task.busy)
    for channel in (0, 1):
        widget.form.fields["channel"].value = channel
        press(widget, widget.run_button)
        assert found(widget) == [counts[channel]] and (widget.image.value.data == stack[channel]).all()


@pytest.mark.parametrize("source", ["file", "array"])
def test_a_focal_stack_stays_one_image_after_saving(viewer, analyse, stack, tmp_path, source, save_results):
    planes = np.array([gaussian_filter(stack[0], blur) for blur in (1.5, 0, 1.5)])
    channels = np.stack([planes, planes // 3], axis=1)
    if source == "file":
        tifffile.imwrite(tmp_path / "a.tif", channels, imagej=True, metadata={"axes": "ZCYX"})
        viewer.open(tmp_path / "a.tif", plugin="napari")
    else:
        viewer.add_image(channels[None], axis_labels=("T", "Z", "C", "Y", "X"))
    viewer.dims.set_point(viewer.dims.ndim - 3, 0)
    widget = analyse()
    save_results(widget, tmp_path / "out")
    analysed = widget.review.images
    viewer.layers.clear()
    viewer.open(tmp_path / "out", plugin="napari-gametes")
    for images in (analysed, widget.review.images):
        with images.open(0) as frames:
            (image,) = frames.pictures()
            assert [image.grey(plane).tolist() for plane in range(3)] == planes.tolist()


def test_a_colour_of_an_rgb_layer(viewer, open_widget, press, stack, counts, tmp_path, save_results):
    viewer.add_image(np.dstack([stack[0], stack[1], stack[0]]))
    widget = open_widget("Sperm heads")
    widget.form.fields["channel"].value = 1
    press(widget, widget.run_button)
    assert found(widget) == counts[1:]
    save_results(widget, tmp_path / "out")
    assert (viewer.open(tmp_path / "out", plugin="napari-gametes")[0].data == stack[1]).all()


def test_a_file_that_the_napari_reader_shows_incorrectly_is_opened_again(viewer, analyse, stack, tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(stack[0]).save(tmp_path / "a.png", exif=exif)
    (sideways,) = viewer.open(tmp_path / "a.png", plugin="napari")
    widget = analyse()
    assert not sideways.visible and (widget.image.value.data == np.rot90(stack[0], -1)).all()
    assert widget.review.images.sources[0].path == tmp_path / "a.png"


def test_a_layer_edited_in_its_last_plane_is_analysed_instead_of_its_file(viewer, analyse, stack, counts, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "TYX"})
    viewer.open(tmp_path / "a.tif", plugin="napari")[0].data[1] = 128
    assert found(analyse()) == [counts[0], 0]


def test_a_layer_whose_pixels_are_not_square_is_stretched(viewer, analyse, stack):
    viewer.add_image(stack[0][:, ::2], scale=(0.2, 0.4), units="um")
    lengths = cells_of(analyse().review).query("status == 'scored'").length_um
    expected = analyze_sperm(stack[0], pixel_size=0.2).table.query("status == 'scored'").length_um
    assert lengths.median() == pytest.approx(expected.median(), rel=0.03)


@pytest.mark.parametrize("reader", ["napari", "napari-gametes"])
def test_scenes_of_unequal_size_keep_their_own_pixel_size(viewer, analyse, stack, counts, tmp_path, reader):
    (folder := tmp_path / "images").mkdir()
    with tifffile.TiffWriter(folder / "a.ome.tif", ome=True) as file:
        for pixels, size in ((stack[0], 0.2), (stack[1].T, 0.25)):
            file.write(pixels, metadata={"axes": "YX", "PhysicalSizeX": size, "PhysicalSizeY": size})
    viewer.open(folder / "a.ome.tif" if reader == "napari" else folder, plugin=reader)
    widget = analyse()
    image, masks = widget.image.value, viewer.layers[-1]
    assert image.data.shape == masks.data.shape == (2, 400, 400) and (image.data[1, :, :300] == stack[1].T).all()
    table = cells_of(widget.review)
    counts = [counts[0], len(analyze_sperm(stack[1].T).table)]
    assert found(widget) == counts
    assert (table.length_um / table.length_px).groupby(table.plane).median().tolist() == pytest.approx([0.2, 0.25])
    head = table.query("status == 'scored'").iloc[-1]
    masks.fill((1, head.y, head.x), 0)
    assert found(widget) == [counts[0], counts[1] - 1]


def test_masks_for_scenes_of_unequal_size(viewer, analyse, fields, tmp_path):
    labels = np.zeros((2, 400, 400), int)
    labels[0, :300] = fields[0].labels
    labels[1, :, :300] = fields[1].labels.T
    with tifffile.TiffWriter(tmp_path / "a.ome.tif", ome=True) as file:
        file.write(fields[0].image)
        file.write(fields[1].image.T)
    viewer.open(tmp_path, plugin="napari-gametes")
    assert found(analyse(mask=viewer.add_labels(labels))) == [6, 9]
