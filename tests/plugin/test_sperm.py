import shutil
from threading import Event

import numpy as np
import pytest
from helpers import cells_of, read
from qtpy.QtCore import Qt

from napari_gametes import SpermSettings, analyze_sample, analyze_sperm, to_layers
from napari_gametes.plugin import workflow_widget
from napari_gametes.study.stills.labelling import set_label
from napari_gametes.vision.palette import ORANGE, SKY, rgb


@pytest.fixture
def analysed(viewer, open_widget, press, field):
    viewer.add_image(field.image, name="a", scale=(0.2, 0.2), translate=(30, -10), units="um")
    widget = open_widget("Sperm heads")
    press(widget, widget.run_button)
    return widget


def scored(widget):
    return cells_of(widget.review).query("status == 'scored'")


def test_layers_lie_on_the_image_and_a_second_run_adds_no_copies(viewer, analysed, press):
    press(analysed, analysed.run_button)
    assert [layer.name for layer in viewer.layers] == [
        "a",
        "a deviation map",
        "a parts",
        "a tails",
        "a deviation",
        "a outlines",
        "a heads",
    ]
    for layer in viewer.layers:
        assert (tuple(layer.scale), tuple(layer.translate), layer.units) == (
            (0.2, 0.2),
            (30, -10),
            viewer.layers["a"].units,
        )
    assert scored(analysed).length_um.mean() == pytest.approx(8.8, rel=0.05)


def test_hover_text_table_row_and_label_agree(viewer, analysed):
    layer = viewer.layers["a heads"]
    for head in scored(analysed).itertuples():
        place = layer.data_to_world((head.y, head.x))
        assert layer.get_value(place, world=True) == head.label == layer.features.label[head.label]
        assert layer.features.deviation[head.label] == head.deviation
        colour = ORANGE if head.deviation >= 4.25 else SKY
        assert layer.get_color(head.label)[:3] * 255 == pytest.approx(rgb(colour), abs=1)
        assert f"label: {head.label}," in layer.get_status(place, world=True)["coordinates"]


def test_gallery_and_canvas_select_each_other(viewer, analysed):
    heads, layer, gallery = scored(analysed).sort_values("deviation"), viewer.layers["a heads"], analysed.panel.gallery
    analysed.panel.browser.order.setCurrentText("By deviation")
    assert gallery.ids[0] == heads.label.iloc[-1]
    gallery.pick(gallery.ids[0])
    assert layer.selected_label == gallery.ids[0]
    assert viewer.scene.camera.center[1:] == pytest.approx(layer.data_to_world(heads[["y", "x"]].iloc[-1].tolist()))
    analysed.panel.pick_at(layer.data_to_world(heads[["y", "x"]].iloc[0].tolist()))
    assert gallery.current == heads.label.iloc[0]
    assert all(not label.pixmap().isNull() for label in analysed.panel.patterns.labels.values())


def test_dragging_the_threshold_recolours_and_recounts(viewer, analysed, qtbot):
    head, plot, layer = (
        int(scored(analysed).query("`class` == 'typical'").label.iloc[0]),
        analysed.panel.histogram,
        viewer.layers["a heads"],
    )
    colour, cells = layer.get_color(head).copy(), analysed.review.results.stack.frames[0].cells
    qtbot.mouseClick(plot, Qt.MouseButton.LeftButton, pos=plot.point(1, 1))
    assert analysed.form.value("threshold") == analysed.review.analysis.threshold == pytest.approx(1, abs=0.1)
    assert (layer.get_color(head) != colour).any() and layer.features["class"][head] == "atypical"
    beyond_threshold = (scored(analysed).deviation >= analysed.form.value("threshold")).sum()
    assert f" {beyond_threshold} atypical" in analysed.panel.summary.text()
    assert analysed.review.results.stack.frames[0].cells is cells


def test_the_form_shows_the_effective_threshold_and_round_trips(open_widget, deviation_model, tmp_path):
    widget = open_widget("Sperm heads")
    assert widget.form.fields["threshold"].value == 4.25 and widget.form.settings() == SpermSettings()
    widget.model.use(deviation_model)
    assert (
        widget.form.fields["threshold"].value == deviation_model.threshold and widget.form.settings() == SpermSettings()
    )
    (tmp_path / "s.toml").write_text(
        (settings := SpermSettings(threshold=3.5, pixel_size=0.081, channel=0, polarity="dark")).to_toml()
    )
    widget.form.load(tmp_path / "s.toml")
    widget.form.save(tmp_path / "again.toml")
    assert SpermSettings.load(tmp_path / "again.toml") == settings
    assert all(field.tooltip for field in widget.form.fields.values())


def test_analyse_correct_train_save_and_reopen(
    viewer, open_widget, press, qtbot, study, tmp_path, user_folders, notifications
):
    (image,) = viewer.open(study, plugin="napari-gametes")
    widget = open_widget("Sperm heads")
    press(widget, widget.run_button)
    gallery, masks = widget.panel.gallery, viewer.layers["study heads"]
    assert image.data.shape == masks.data.shape == (6, 480, 640) and not isinstance(image.data, np.ndarray)
    widget.panel.browser.order.setCurrentText("By deviation")
    qtbot.keyClicks(gallery, "222222r1u")
    press(widget, widget.training.review_button)
    assert "10 more normal" in notifications()[-1]
    gallery.pick(gallery.ids[30])
    qtbot.keyClicks(gallery, "1" * 15)

    head = cells_of(widget.review).set_index("id").loc[gallery.current]
    masks.brush_size = 26
    masks.paint((head.plane, head.y, head.x), gallery.current)
    qtbot.waitUntil(lambda: cells_of(widget.panel.review).set_index("id").area_px[gallery.current] > head.area_px + 5)
    assert cells_of(widget.review).set_index("id").deviation[gallery.current] != head.deviation
    masks.features.loc[gallery.ids[50], "class"] = "Coiled "

    press(widget, widget.training.review_button)
    assert "false rejection" in widget.training.report.text() and len(widget.training.errors.series) == 3
    assert len(widget.model.value.examples) == 22
    press(widget, widget.run_button)
    corrected = cells_of(widget.review)
    assert corrected.reviewed_class.value_counts().to_dict() == {
        "normal": 15,
        "non-normal": 6,
        "rejected": 1,
        "coiled": 1,
    }
    viewer.layers.save(str(out := tmp_path / "out"), plugin="napari-gametes")
    assert read(out, "samples").percent_normal.notna().all()

    viewer.window.remove_dock_widget(widget)
    viewer.layers.clear()
    shutil.rmtree(user_folders)
    assert len(viewer.open(out, plugin="napari-gametes")) == 7
    assert cells_of(open_widget("Sperm heads").review).equals(corrected)


def test_naparis_own_undo_of_a_stroke_is_noticed(viewer, analysed):
    head, masks = scored(analysed).iloc[0], viewer.layers["a heads"]
    masks.fill((head.y, head.x), 0)
    assert head.label not in cells_of(analysed.review).label.tolist()
    masks.undo()
    assert cells_of(analysed.review).set_index("label").area_px[head.label] == pytest.approx(head.area_px, rel=0.04)


def test_a_reopened_widget_finds_its_review_and_two_images_stay_apart(viewer, analysed, open_widget, press, field):
    set_label(analysed.review, int(scored(analysed).label.iloc[0]), "rejected")
    viewer.window.remove_dock_widget(analysed)
    assert not viewer.mouse_drag_callbacks or all(
        "Panel" not in repr(callback) for callback in viewer.mouse_drag_callbacks
    )
    widget = open_widget("Sperm heads")
    first = widget.review
    viewer.add_image(field.image[::-1], name="b", units="um")
    press(widget, widget.run_button)
    assert len(viewer.layers) == 14 and cells_of(widget.review).reviewed_class.isna().all()
    widget.image.value = viewer.layers["a"]
    assert widget.review is first and cells_of(first).reviewed_class.notna().sum() == 1


@pytest.mark.parametrize("interruption", ["cancel", "remove the image", "close the widget"])
def test_an_interrupted_run_leaves_no_layers(viewer, open_widget, qtbot, field, monkeypatch, interruption):
    resume, ended, analyze = Event(), Event(), workflow_widget.analyze_images

    def held(*arguments):
        resume.wait(20)
        try:
            return analyze(*arguments)
        finally:
            ended.set()

    monkeypatch.setattr(workflow_widget, "analyze_images", held)
    viewer.add_image(field.image)
    widget = open_widget("Sperm heads")
    widget.run_button.click()
    {
        "cancel": widget.task.cancel_button.click,
        "remove the image": viewer.layers.pop,
        "close the widget": lambda: viewer.window.remove_dock_widget(widget),
    }[interruption]()
    resume.set()
    qtbot.waitUntil(lambda: ended.is_set() and not widget.task.busy, timeout=30_000)
    assert len(viewer.layers) == (interruption != "remove the image")


def test_an_array_and_a_mask_layer_are_saved_with_the_image(viewer, open_widget, press, field, tmp_path, save_results):
    viewer.add_image(field.image, name="a/b")
    widget = open_widget("Sperm heads")
    widget.mask.value = viewer.add_labels(field.labels)
    press(widget, widget.run_button)
    save_results(widget, tmp_path / "out")
    viewer.layers.clear()
    image, *_, masks = viewer.open(tmp_path / "out", plugin="napari-gametes")
    assert (image.data == field.image).all() and (masks.data != field.labels).sum() < 0.03 * (field.labels > 0).sum()


def test_errors_and_empty_results_are_explained(viewer, open_widget, press, notifications):
    widget = open_widget("Sperm heads")
    widget.run_button.click()
    assert "Open an image first" in widget.error.text() and not widget.error.isHidden() and len(notifications()) == 1
    viewer.add_image(np.zeros((2, 2, 64, 64)))
    widget.run_button.click()
    assert "Split it into stacks" in notifications()[-1]
    viewer.add_image(np.zeros((64, 64)))
    press(widget, widget.run_button)
    assert widget.error.isHidden()
    assert "0 found" in widget.panel.summary.text()


def test_to_layers_returns_valid_layer_data(viewer, field):
    for result in (
        analyze_sperm(field.image),
        analyze_sample([field.image, field.image[:500]]),
        analyze_sperm(np.zeros((50, 50))),
    ):
        layers = [getattr(viewer, f"add_{kind}")(data, **options) for data, options, kind in to_layers(result)]
        assert np.asarray(layers[-1].data).max() == len(result.table) == len(layers[-1].features) - 1
