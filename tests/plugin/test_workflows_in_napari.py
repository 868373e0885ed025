"""Behaviour that the widgets of all four workflows share."""

from threading import Event

import numpy as np
import pytest
from helpers import live_video, read, save, save_live, small_field

from napari_gametes.oocyte.simulate.still import oocyte_image
from napari_gametes.oocyte.tracking.tracker import Tracker


def save_frames(folder, frames):
    for number, frame in enumerate(frames):
        save(folder / f"{number}.png", frame)


INPUTS = {
    "Sperm heads": lambda folder, seed: save(folder / "1.png", small_field(seed)),
    "Oocyte": lambda folder, seed: save(folder / "1.png", oocyte_image(seed).image),
    "Sperm motility": lambda folder, seed: save_live(folder / "1.tif", seed),
    "Oocyte tracking": lambda folder, seed: save_frames(folder, [oocyte_image(seed).image] * 3),
}


@pytest.fixture
def open_folder(qtbot):
    def open_folder(widget, folder):
        widget.open_folder(folder)
        qtbot.waitUntil(lambda: not widget.task.busy)

    return open_folder


def visible_names(viewer):
    return {layer.name.split()[0] for layer in viewer.layers if layer.visible}


def layer_names(viewer):
    return {layer.name.split()[0] for layer in viewer.layers}


@pytest.mark.parametrize("name", INPUTS)
def test_another_folder_closes_saved_results_and_only_hides_unsaved_ones(
    name, viewer, open_widget, open_folder, press, save_results, qtbot, tmp_path, notifications
):
    for seed, folder in enumerate("AB", start=3):
        INPUTS[name](tmp_path / folder, seed)
    widget = open_widget(name)
    open_folder(widget, tmp_path / "A")
    press(widget, widget.run_button)
    first, visible = widget.image.value, [layer for layer in viewer.layers if layer.visible]

    open_folder(widget, tmp_path / "B")
    assert (layer_names(viewer), visible_names(viewer)) == ({"A", "B"}, {"B"}) and "'A'" in widget.unsaved.text()
    assert widget.discard_button.isVisible() and not widget.save_button.isEnabled()
    widget.image.value = first
    assert [layer for layer in viewer.layers if layer.visible] == visible and not widget.unsaved.isVisible()
    save_results(widget, tmp_path / "out")
    assert len(read(tmp_path / "out", "samples")) == 1

    open_folder(widget, tmp_path / "B")
    assert layer_names(viewer) == {"B"}
    press(widget, widget.run_button)
    viewer.open(tmp_path / "out", plugin="napari-gametes")  # as when a folder is dropped on the window
    qtbot.waitUntil(lambda: visible_names(viewer) == {"out"})
    assert "'B'" in widget.unsaved.text()
    widget.discard_button.click()
    assert layer_names(viewer) == {"out"} and not widget.discard_button.isVisible() and widget.review.is_saved
    assert not [message for message in notifications() if "units" not in message]


@pytest.mark.parametrize("is_tracked_first", [True, False])
def test_a_typed_dilution_stays_with_its_videos(viewer, open_widget, open_folder, press, tmp_path, is_tracked_first):
    for seed, folder in enumerate("AB", start=1):
        save_live(tmp_path / folder / "1.tif", seed)
    widget = open_widget("Sperm motility")
    open_folder(widget, tmp_path / "A")
    first = widget.image.value
    widget.form.set_value("chamber_depth", 20)
    widget.form.set_value("dilution", 50)
    if is_tracked_first:
        press(widget, widget.run_button)
        assert "dilution 50)" in widget.panel.figures.text()
    open_folder(widget, tmp_path / "B")
    press(widget, widget.run_button)
    assert widget.panel.figures.text().startswith("B: ") and "dilution 1)" in widget.panel.figures.text()
    if is_tracked_first:
        widget.image.value = first
        assert "dilution 50)" in widget.panel.figures.text() and widget.form.value("dilution") == 50


def test_a_dilution_is_kept_when_the_same_videos_are_reopened(open_widget, open_folder, press, tmp_path):
    save_live(tmp_path / "in/1.tif", 1)
    save(tmp_path / "in/0.png", live_video(1)[1][0])  # a still image, so that the layer is created again without it
    widget = open_widget("Sperm motility")
    open_folder(widget, tmp_path / "in")
    widget.form.set_value("dilution", 50)
    for _ in range(2):
        press(widget, widget.run_button)
        assert widget.review.analysis.settings.dilution == widget.form.value("dilution") == 50


def test_a_batchs_dilution_is_not_used_for_the_next_folder(open_widget, press, tmp_path):
    widget = open_widget("Batch")
    widget.gamete.setCurrentIndex(2)
    widget.setups[2].form.set_value("dilution", 50)
    for folder, dilution in (("A", 50), ("B", 1)):
        widget.images.value, widget.out.value = (
            save_live(tmp_path / folder / "1.tif", 1).parent,
            tmp_path / f"{folder} out",
        )
        press(widget, widget.run_button)
        assert widget.result.samples.dilution.tolist() == [dilution]


def test_cancelled_tracking_keeps_its_frames_and_becomes_editable(
    viewer, open_widget, press, save_results, qtbot, tmp_path, monkeypatch
):
    resume = Event()

    def step(self, pixels, frame, *arguments, real=Tracker.step):
        if frame == 3:
            resume.wait(60)
        return real(self, pixels, frame, *arguments)

    monkeypatch.setattr(Tracker, "step", step)
    viewer.add_image(np.array([np.roll(oocyte_image(3).image, frame, axis=1) for frame in range(8)]))
    widget = open_widget("Oocyte tracking")
    widget.run_button.click()
    qtbot.waitUntil(
        lambda: widget.panel.events.count() == 1 and not widget.panel.visibleRegion().isEmpty(), timeout=60_000
    )
    viewer.dims.set_current_step(0, 1)
    qtbot.keyClicks(widget.panel.events, "r")
    assert "Wait until" in widget.error.text() and not viewer.layers[1].editable

    widget.task.cancel()
    resume.set()
    qtbot.waitUntil(lambda: not widget.task.busy, timeout=60_000)
    assert "stopped after 4 frames" in widget.panel.warnings.text() and viewer.layers[1].editable
    qtbot.keyClicks(widget.panel.events, "r")
    viewer.dims.set_current_step(0, 7)
    assert not viewer.layers[1].data
    save_results(widget, tmp_path / "out")
    assert read(tmp_path / "out", "oocytes").polar_body.tolist() == [True, False, True, True]
