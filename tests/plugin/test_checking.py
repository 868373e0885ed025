"""The Steps tab, the overlays and the calm window."""

import cv2
import numpy as np
import pytest
from helpers import cells_of
from PIL import Image
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QAbstractSpinBox

from napari_gametes import samples
from napari_gametes.oocyte.classify.library import Library
from napari_gametes.plugin.layers.images import calibration_of
from napari_gametes.plugin.layers.upkeep import LINE_WIDTH
from napari_gametes.sperm.stills.layers import deviation_map


def drawn_steps(qtbot, widget):
    widget.tabs.setCurrentWidget(widget.tabs.widget(2))
    qtbot.waitUntil(lambda: bool(widget.steps.steps) and not widget.steps.is_drawing, timeout=60_000)
    return {step.title: step for step in widget.steps.steps}


def test_the_sperm_steps_follow_the_cell_and_the_threshold(viewer, analyse, qtbot, field):
    viewer.add_image(field.image)
    widget = analyse()
    first = drawn_steps(qtbot, widget)["Deviation"]
    assert widget.steps.form_dock.isVisible() and not widget.panel.samples_dock.isVisible()

    qtbot.keyClicks(widget.steps._figures, "n")
    deviation = drawn_steps(qtbot, widget)["Deviation"]
    cell = widget.review.results.stack.cell(widget.panel.gallery.current)
    assert deviation.image.max() == pytest.approx(cell["deviation"]) != first.image.max()

    widget.steps.form_dock.findChild(QAbstractSpinBox).setValue(0.5)
    assert "not under the threshold, 0.5" in drawn_steps(qtbot, widget)["Deviation"].caption
    assert widget.review.analysis.threshold == widget.form.value("threshold") == 0.5


def test_the_oocyte_steps_follow_the_form_and_bring_the_candidates(viewer, analyse, qtbot, oocyte):
    viewer.add_image(oocyte.image, name="cell")
    widget = analyse("Oocyte")
    candidates = viewer.layers["cell candidates"]
    assert not candidates.visible
    before = drawn_steps(qtbot, widget)
    assert candidates.visible and widget.form.fields["hog_bins"].native.isVisible()
    assert before["HOG 1, weighted"].caption == f"{cells_of(widget.review).score[0]:.2f}, accepted"

    widget.form.set_value("hog_bins", 4)
    widget.form.set_value("cosine_threshold", -1)
    after = drawn_steps(qtbot, widget)
    assert not np.array_equal(after["HOG 1, weighted"].image, before["HOG 1, weighted"].image)
    assert after["Sharp turns"].caption == "0 on the contour" != before["Sharp turns"].caption

    widget.form.set_value("hog_block", 23)
    qtbot.waitUntil(lambda: "multiple of the cell" in widget.steps.title.text())
    widget.tabs.setCurrentIndex(1)
    qtbot.waitUntil(lambda: not candidates.visible)


@pytest.mark.parametrize("name, role", [("Oocyte", "contour"), ("Sperm heads", "outlines")])
def test_lines_stay_thin_and_the_masks_show_only_for_painting(viewer, analyse, qtbot, oocyte, fields, name, role):
    viewer.add_image(cv2.resize(oocyte.image, None, fx=0.5, fy=0.5) if name == "Oocyte" else fields[0].image, name="a")
    widget = analyse(name)
    lines, masks = viewer.layers[f"a {role}"], widget.panel.sync.masks
    for zoom in (1, 12):
        viewer.scene.camera.zoom = zoom
        qtbot.waitUntil(lambda zoom=zoom: np.max(lines.edge_width) * zoom == pytest.approx(LINE_WIDTH, rel=0.3))
    assert len(lines.data) and masks.opacity == 0
    masks.mode = "paint"
    assert masks.opacity == 1


def test_a_held_key_hides_the_overlays(viewer, analyse, qtbot, fields):
    viewer.add_image(fields[0].image, name="field")
    widget = analyse()
    qtbot.waitUntil(widget.panel.samples_dock.isVisible)
    visible = [layer for layer in viewer.layers if layer.visible]
    qtbot.keyPress(widget.panel.gallery, Qt.Key.Key_O)
    assert [layer.name for layer in viewer.layers if layer.visible] == ["field"]
    qtbot.keyRelease(widget.panel.gallery, Qt.Key.Key_O)
    assert [layer for layer in viewer.layers if layer.visible] == visible and not viewer.layers["field parts"].visible


def test_own_images_replace_the_sample_and_the_slider_names_them(viewer, open_widget, qtbot, dish, notifications):
    viewer.open_sample("napari-gametes", "boar-field")
    open_widget("Oocyte").open_folder(dish)
    qtbot.waitUntil(lambda: [layer.name for layer in viewer.layers] == ["dish"])
    viewer.dims.set_current_step(0, 2)
    assert viewer.dims.axis_labels[0] == "2.png" and not notifications()


def test_units_are_lent_without_a_warning_or_a_false_calibration(viewer, open_widget, notifications):
    open_widget("Oocyte")
    plain = viewer.add_image(np.zeros((20, 20)))
    calibrated = viewer.add_image(np.zeros((20, 20)), scale=(200, 200), units=("nm", "nm"))
    assert not notifications() and calibration_of(plain).pixel_size is None
    viewer.layers.remove(calibrated)
    assert str(plain.units[0]) == "pixel"


def test_a_layers_time_scale_gives_the_frame_rate(viewer, open_widget, press):
    viewer.add_image(samples.swimming_sperm()[:30], scale=(25, 0.5, 0.5), units=("ms", "um", "um"))
    widget = open_widget("Sperm motility")
    press(widget, widget.run_button)
    assert "40 frames a second" in widget.panel.figures.text()


def test_controls_that_a_mode_ignores_are_disabled(open_widget):
    oocyte, sperm = open_widget("Oocyte"), open_widget("Sperm heads")
    oocyte.form.set_value("search", "ring")
    sperm.form.set_value("as_published", True)
    assert not oocyte.form.fields["cosine_threshold"].enabled and not sperm.finder.isEnabled()
    oocyte.form.set_value("search", "auto")
    assert oocyte.form.fields["cosine_threshold"].enabled


def test_one_class_for_all_is_one_step_and_confirms_no_polar_body(viewer, analyse, dish):
    viewer.open(dish, plugin="napari-gametes")
    widget = analyse("Oocyte")
    panel = widget.panel
    panel.assign_class_to_shown("mii")
    assert cells_of(widget.review)["class"].tolist() == ["mii"] * 4
    tile = panel.gallery.tile(4)
    assert (tile.title, tile.details, tile.is_reviewed) == ("MII ✓", "none seen", False)
    assert ": 0 " in widget.training.verdicts.text() and "check 4 verdicts" in panel.summary.text()
    panel.undo()
    assert cells_of(widget.review)["class"].fillna("").tolist() == [""] * 4


def test_one_class_for_all_leaves_out_what_is_not_counted(viewer, analyse, field):
    viewer.add_image(field.image[:, : int(max(head.centre[1] for head in field.heads)) + 8])
    widget = analyse()
    before = cells_of(widget.review)
    widget.panel.assign_class_to_shown("normal")
    assert (before.status != "scored").any() and cells_of(widget.review).status.equals(before.status)


def test_none_seen_shows_its_best_candidate(viewer, open_widget, press, oocyte):
    viewer.add_image(oocyte.image, name="cell")
    widget = open_widget("Oocyte")
    widget.form.set_value("min_score", 0.999)
    press(widget, widget.run_button)
    widget.panel.gallery.pick(1)
    (box,) = viewer.layers["cell near misses"].data
    assert np.linalg.norm(box.mean(axis=0) - oocyte.cells[0].bodies[0].centre) < 0.2 * oocyte.cells[0].radius
    assert "for the best candidate, at" in widget.panel.card.details.text()


def test_a_withdrawn_patch_stays_out_of_the_library(viewer, analyse, qtbot, dish):
    viewer.open(dish, plugin="napari-gametes")
    widget = analyse("Oocyte")
    for cell in (1, 2):
        widget.panel.gallery.pick(cell)
        qtbot.keyClicks(widget.panel.gallery, "a")
    assert "2 (2 seen" in widget.training.verdicts.text()
    browser = widget.training.browse_library()
    assert len(browser.gallery.ids) == 2 and not browser.withdraw_button.isEnabled()
    browser.gallery.pick(1)
    browser.withdraw_button.click()
    browser.close()

    widget.panel.gallery.pick(3)
    qtbot.keyClicks(widget.panel.gallery, "a")
    widget.training.browse_library().close()
    folder = widget.training.library.value
    (withdrawn,) = folder.glob("withdrawn/wrong-positive/*.png")
    patches = Library(folder).patches()
    assert len(patches) == 2 and not any(np.array_equal(each.pixels, Image.open(withdrawn)) for each in patches)


def test_live_fills_the_canvas_over_a_stack_and_shows_its_state(viewer, open_widget, qtbot):
    stack = viewer.add_image(np.zeros((3, 2000, 2000), np.uint8))
    widget = open_widget("Live camera")
    widget.rehearse()
    qtbot.waitUntil(lambda: bool(widget.state.text()), timeout=60_000)
    filled = np.array(viewer.layers["live camera"].data.shape) * viewer.scene.camera.zoom / viewer.canvas.size
    assert 0.8 < filled.max() <= 1 and not stack.visible
    widget.task.cancel()
    qtbot.waitUntil(lambda: not widget.task.busy, timeout=60_000)
    assert not widget.state.text()


def test_the_hidden_deviation_map_is_current_when_it_is_shown(viewer, analyse, qtbot, field):
    viewer.add_image(field.image)
    widget = analyse()
    layer = widget.panel.sync.layers["deviation map"]
    before = layer.data.copy()
    qtbot.keyClicks(widget.panel.gallery, "nrrrrrr")
    layer.visible = True
    expected = deviation_map(widget.review.results.stack.frames[0])
    assert np.array_equal(layer.data, expected) and not np.array_equal(before, expected)
