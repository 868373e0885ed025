"""The first choice in each form selects the method as published."""

import pytest
from helpers import cells_of
from qtpy.QtWidgets import QComboBox, QLabel

from napari_gametes import OocyteSettings, SpermSettings


def shown_text(widget):
    return " ".join(label.text() for label in widget.findChildren(QLabel))


@pytest.mark.parametrize("name", ["Sperm heads", "Oocyte", "Oocyte tracking", "Live camera", "Batch"])
def test_the_method_is_the_first_choice_of_every_form(open_widget, qtbot, name):
    widget = open_widget(name)
    qtbot.waitUntil(widget.isVisible)
    shown = [box for box in widget.findChildren(QComboBox) if box.isVisible()]
    first = min(shown, key=lambda box: box.mapTo(widget, box.rect().topLeft()).y())
    assert [first.itemText(index) for index in range(first.count())] == ["default", "as published"]


def test_as_published_shows_the_papers_settings_and_default_restores_the_users(open_widget):
    widget = open_widget("Oocyte")
    fields = widget.form.fields
    assert "HOG and PCA apply at the next training" in shown_text(widget)
    fields["search"].value = "ring"
    fields["as_published"].native.setCurrentText("as published")
    assert widget.form.settings() == OocyteSettings(as_published=True, search="ring")
    assert fields["segmentation"].value == "paper" and not fields["segmentation"].enabled
    assert "HOG and PCA apply at the next training" not in shown_text(widget)
    assert all(fields[name].enabled for name in ("min_score", "hog_block", "pca_dimension"))
    fields["as_published"].native.setCurrentText("default")
    assert widget.form.settings() == OocyteSettings(search="ring") and fields["segmentation"].value == "auto"


def test_oocytes_as_published_warn_in_the_panel_and_the_default_comes_back(viewer, open_widget, press, oocyte):
    viewer.add_image(oocyte.image)
    widget = open_widget("Oocyte")
    for is_published in (True, False):
        widget.form.fields["as_published"].value = is_published
        press(widget, widget.run_button)
        assert "1 with a polar body" in widget.panel.summary.text()
        assert ("simulated cells only" in widget.panel.summary.text()) == is_published
        assert widget.review.analysis.model.use_network != is_published


def test_sperm_as_published_are_saved_and_reopened_as_such(viewer, open_widget, press, field, tmp_path, save_results):
    viewer.add_image(field.image)
    widget = open_widget("Sperm heads")
    widget.form.fields["as_published"].value = True
    press(widget, widget.run_button)
    assert widget.review.analysis.weights == {} and (cells_of(widget.review).status == "scored").sum() >= 28
    save_results(widget, tmp_path / "out")
    viewer.window.remove_dock_widget(widget)
    viewer.layers.clear()
    viewer.open(tmp_path / "out", plugin="napari-gametes")
    assert open_widget("Sperm heads").form.settings() == SpermSettings(as_published=True)
