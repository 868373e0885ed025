import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import cells_of, marked_dish, read

from napari_gametes import OocyteSettings, analyze_oocytes, to_layers, track_oocytes
from napari_gametes.oocyte.classify.library import Library
from napari_gametes.oocyte.classify.model import DEFAULT_MODEL, PAPER_MODEL, load_model
from napari_gametes.oocyte.stills.review import accept
from napari_gametes.vision.drawing import box_outline


@pytest.fixture
def library_models():
    """A model of the user's for the default method, and one for the published method."""
    return [replace(load_model(name), sources=["a cell"], name=f"own {name}") for name in (DEFAULT_MODEL, PAPER_MODEL)]


def test_analyse_correct_train_save_and_reopen(
    viewer, open_widget, press, qtbot, dish, tmp_path, user_folders, save_results
):
    viewer.open(dish, plugin="napari-gametes")
    widget = open_widget("Oocyte")
    assert widget.form.settings() == OocyteSettings()
    press(widget, widget.run_button)
    gallery, boxes, contours, masks = (
        widget.panel.gallery,
        *(viewer.layers[f"dish {role}"] for role in ("polar bodies", "contour", "cytoplasm")),
    )
    before = cells_of(widget.review)
    assert len(boxes.data) == 3 and len(contours.data) == 4 and boxes.features.score.min() > 0.5
    for cell, key in ((1, "a"), (2, "r")):
        gallery.pick(cell)
        qtbot.keyClicks(gallery, key)
    assert [box[0, 0] for box in boxes.data] == [0, 2]

    boxes.data = [boxes.data[0], boxes.data[1] + (0, 3, 3)]
    qtbot.waitUntil(lambda: cells_of(widget.panel.review).reviewed_polar_body[2] is True)
    y, x = widget.review.results.stack.frames[3].cells.outlines[0, 0]
    boxes.add_rectangles(np.column_stack([np.full(4, 3), box_outline(y - 10, x, y + 10, x + 16)]))
    assert cells_of(widget.review).polar_body.tolist() == [True, False, True, True]
    middle = contours.data[3].mean(0)
    contours.data = [*contours.data[:3], middle + (contours.data[3] - middle) * 0.95]
    assert cells_of(widget.review).diameter_px[3] == pytest.approx(0.95 * before.diameter_px[3], rel=0.01)
    masks.brush_size = 30
    masks.paint((1, *widget.review.results.stack.frames[1].cells.outlines[0, 150]), 0)
    assert cells_of(widget.review).area_px[1] < before.area_px[1] - 150

    widget.training.library.value = library = tmp_path / "library"
    widget.form.fields["pca_dimension"].value = 20
    press(widget, widget.training.review_button)
    taught = {(patch.source.split()[0], patch.positive) for patch in Library(library).patches()}
    assert taught == {("0.png", True), ("1.png", False), ("2.png", True), ("3.png", True)}
    assert widget.training.report.text().startswith("The new model is in use")
    assert widget.model.value.pca_dimension == 20 and (library / "model.npz").exists()
    widget.training.export.export(tmp_path / "exported.npz")
    assert widget.model.value.has_training_images and not load_model(tmp_path / "exported.npz").has_training_images
    corrected = cells_of(widget.review)
    save_results(widget, out := tmp_path / "out")

    viewer.window.remove_dock_widget(widget)
    viewer.layers.clear()
    shutil.rmtree(user_folders)
    viewer.open(out, plugin="napari-gametes")
    assert cells_of(open_widget("Oocyte").review).equals(corrected)
    assert read(out, "polar_bodies").reviewed.tolist() == [True] * 3


def test_later_corrections_retrain_and_automatic_growth_is_opt_in(viewer, open_widget, press, qtbot, dish, tmp_path):
    viewer.open(dish, plugin="napari-gametes")
    widget = open_widget("Oocyte")
    widget.training.library.value, library = tmp_path / "library", Library(tmp_path / "library")
    press(widget, widget.run_button)
    accept(widget.review, 1)
    press(widget, widget.training.review_button)
    assert [patch.labelled_by for patch in library.patches()] == ["person"]
    widget.training.automatic.setChecked(True)
    accept(widget.review, 4)
    qtbot.waitUntil(lambda: "on 2 person-labelled" in widget.training.report.text(), timeout=60_000)
    assert "automatic" in [patch.labelled_by for patch in library.patches()]
    widget.training.remove_automatic()
    assert [patch.labelled_by for patch in library.patches()] == ["person"] * 2
    qtbot.waitUntil(lambda: not widget.task.busy, timeout=60_000)


def test_training_on_whole_images_from_a_points_layer_and_from_the_review(viewer, open_widget, press, tmp_path):
    points = marked_dish(tmp_path / "dish", range(10, 24))
    viewer.open(tmp_path / "dish", plugin="napari-gametes")
    widget = open_widget("Oocyte")
    widget.form.fields["as_published"].value = True
    marks = points.reset_index().dropna()[["index", "y", "x"]].to_numpy()
    widget.training.marks.value = viewer.add_points(marks)
    press(widget, widget.training.images_button)
    assert "14 cells in whole images" in widget.training.report.text()
    assert widget.model.value.as_published and len(widget.model.value.sources) == 14

    press(widget, widget.run_button)
    cells = cells_of(widget.review)
    assert cells.polar_body.tolist() == points.y.notna().tolist()
    for cell_id in cells.id[:12]:
        accept(widget.review, cell_id)
    widget.training.marks.value = None
    press(widget, widget.training.images_button)
    assert "12 cells in whole images" in widget.training.report.text()
    assert len(widget.model.value.sources) == 12


def test_each_method_keeps_a_model_that_fits_it(viewer, open_widget, press, dish, library_models):
    default, published = library_models
    viewer.open(dish, plugin="napari-gametes")
    widget = open_widget("Oocyte")
    method = widget.form.fields["as_published"]
    widget.model.use(default)
    press(widget, widget.run_button)

    method.value = True
    assert widget.model.value is None
    press(widget, widget.run_button)
    assert widget.review.analysis.settings.as_published and len(viewer.layers["dish contour"].data) == 4

    widget.model.use(published)
    method.value = False
    assert widget.model.fingerprint == default.fingerprint
    method.value = True
    assert widget.model.fingerprint == published.fingerprint
    assert widget.protocol.has_learned("model", published.fingerprint)
    widget.model.use(default)
    assert not method.value and widget.model.fingerprint == default.fingerprint


def test_the_cosine_threshold_acts_on_the_candidates_at_once(viewer, open_widget, press, qtbot, oocyte):
    viewer.add_image(oocyte.image, name="a")
    widget = open_widget("Oocyte")
    press(widget, widget.run_button)
    widget.panel.gallery.pick(1)
    candidates = viewer.layers["a candidates"]
    assert len(candidates.data) > 0
    widget.form.fields["cosine_threshold"].value = -1
    assert len(candidates.data) == 0


def test_to_layers_returns_valid_layer_data(viewer, oocyte):
    for result, boxes in (
        (analyze_oocytes(oocyte.image), 1),
        (analyze_oocytes(np.zeros((60, 60))), 0),
        (track_oocytes([oocyte.image] * 2), 2),
    ):
        layers = [getattr(viewer, f"add_{kind}")(data, **options) for data, options, kind in to_layers(result)]
        assert len(layers[-1].data) == boxes
