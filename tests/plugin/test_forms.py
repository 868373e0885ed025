"""A control that changes after Analyse applies at once or shows a warning. Nothing is replaced without asking."""

import numpy as np
import pytest
import roifile
import tifffile
from helpers import cells_of, read
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QMessageBox

from napari_gametes.core.errors import OtherResultsError
from napari_gametes.study.review import Review
from napari_gametes.study.stills.labelling import set_label


@pytest.fixture
def calibrated(fields, tmp_path):
    """A folder with one field at 0.2 µm a pixel."""
    (folder := tmp_path / "a").mkdir()
    tifffile.imwrite(folder / "a.tif", fields[0].image, imagej=True, resolution=(5, 5), metadata={"unit": "um"})
    return folder


@pytest.fixture
def answers(monkeypatch):
    """The user's answers to the confirmation dialogs, in order."""
    replies = []
    monkeypatch.setattr(QMessageBox, "question", lambda *_: getattr(QMessageBox.StandardButton, replies.pop(0)))
    return replies


def pixel_size(table):
    return pytest.approx((table.length_um / table.length_px).median(), rel=1e-3)


def test_a_typed_pixel_size_overrides_the_layer_scale_which_overrides_the_file(
    viewer, analyse, calibrated, tmp_path, save_results
):
    (image,) = viewer.open(calibrated, plugin="napari-gametes")
    image.scale = (0.15, 0.15)
    widget = analyse()
    assert pixel_size(cells_of(widget.review)) == 0.15
    widget.form.fields["pixel_size"].value = 0.25
    assert pixel_size(viewer.layers["a heads"].features) == 0.25 and "not the layer's" in widget.task.message.text()
    save_results(widget, tmp_path / "out")
    assert pixel_size(read(tmp_path / "out", "heads")) == 0.25
    widget.form.unset("pixel_size")
    assert pixel_size(cells_of(widget.review)) == 0.15
    image.scale = (0.2, 0.2)
    assert pixel_size(cells_of(widget.review)) == 0.2 and not widget.stale.label.isVisible()
    assert all(tuple(layer.scale) == (0.2, 0.2) for layer in viewer.layers)


def test_a_scale_without_a_unit_is_ignored_with_a_note(viewer, analyse, calibrated):
    (image,) = viewer.open(calibrated / "a.tif", plugin="napari")
    image.scale = (0.15, 0.15)
    widget = analyse()
    assert pixel_size(cells_of(widget.review)) == 0.2 and "no unit of length" in widget.task.message.text()
    image.units = "um"
    assert pixel_size(cells_of(widget.review)) == 0.15


@pytest.mark.parametrize("name", ["Sperm heads", "Oocyte"])
def test_every_field_takes_effect_or_says_that_it_needs_analyse(viewer, analyse, fields, name):
    viewer.add_image(fields[0].image)
    widget = analyse(name)
    on_the_tab = {
        name: field for name, field in widget.form.fields.items() if widget.tabs.widget(0).isAncestorOf(field.native)
    }
    assert {"as_published", "pixel_size", "channel"} < set(on_the_tab)
    for setting, field in on_the_tab.items():
        before = field.value
        assert not widget.stale.label.isVisible(), setting
        if hasattr(field, "choices"):
            field.value = field.choices[-1]
        elif isinstance(before, bool):
            field.value = not before
        elif isinstance(before, str):
            field.value = "file"
        else:
            field.native.stepUp()
        has_effect = getattr(widget.review.analysis.settings, setting) == field.value
        assert has_effect == (setting in ("pixel_size", "threshold")), setting
        assert widget.stale.label.isVisible() != has_effect, setting
        assert has_effect or widget.form.title(setting) in widget.stale.label.text()
        field.value = before


def test_a_learned_model_needs_analyse_and_switches_the_threshold_off(
    viewer, analyse, press, qtbot, field, learned_model, notifications
):
    viewer.add_image(field.image)
    widget = analyse()
    threshold = widget.form.fields["threshold"]
    threshold.value = 3
    widget.model.use(learned_model)
    assert "Model" in widget.stale.label.text() and widget.review.analysis.threshold == 3
    widget.tabs.setCurrentIndex(0)
    assert threshold.native.isVisible() and not threshold.enabled
    assert any("switched off" in label.text() and label.isVisible() for label in widget.findChildren(QLabel))
    press(widget, widget.run_button)
    qtbot.mouseClick(widget.panel.histogram, Qt.MouseButton.LeftButton, pos=widget.panel.histogram.point(1, 1))
    assert widget.review.analysis.model.classifier and widget.review.analysis.settings.threshold is None
    assert not widget.stale.label.isVisible() and notifications() == []
    widget.model.use(None)
    assert threshold.enabled and widget.form.value("threshold") == 3


def test_other_results_are_replaced_only_after_confirmation(viewer, analyse, fields, answers, tmp_path, save_results):
    viewer.add_image(fields[0].image, name="first")
    widget = analyse()
    save_results(widget, out := tmp_path / "out")
    viewer.add_image(fields[1].image, name="second")
    widget = analyse()
    with pytest.raises(OtherResultsError):
        widget.review.save(out)
    for answer, kept in (("No", "first.tif"), ("Yes", "second.tif")):
        answers.append(answer)
        save_results(widget, out)
        assert set(read(out, "heads").file) == {kept} and not answers


def test_the_panel_shows_the_reviews_warnings(viewer, analyse, fields, monkeypatch):
    viewer.add_image(fields[0].image)
    widget = analyse()
    assert not widget.panel.warnings.isVisible()
    monkeypatch.setattr(Review, "warnings", [f"Line {number} is damaged." for number in range(5)])
    set_label(widget.review, 1, "rejected")
    label = widget.panel.warnings
    assert label.isVisible() and "Line 0" in label.text() and "2 more" in label.text() and "Line 4" in label.toolTip()


def test_rois_include_the_last_edit_and_are_replaced_only_after_confirmation(
    viewer, analyse, oocyte, answers, tmp_path
):
    viewer.add_image(np.asarray(oocyte.image), name="a")
    widget = analyse("Oocyte")
    widget.export_rois(tmp_path)
    viewer.layers["a polar bodies"].data = []
    for answer, names in (("No", ["1", "1 polar body 1"]), ("Yes", ["1"])):
        answers.append(answer)
        widget.export_rois(tmp_path)
        assert [roi.name for roi in roifile.roiread(tmp_path / "a.tif.RoiSet.zip")] == names


def test_an_optional_whole_number_shows_a_word_while_it_is_unset(open_widget):
    form = open_widget("Sperm motility").form
    for name in ("smoothing_frames", "channel"):
        assert form.value(name) is None and form.fields[name].native.text() == "automatic"
        form.set_value(name, 5)
        assert repr(form.value(name)) == "5" and form.fields[name].native.text() == "5"
