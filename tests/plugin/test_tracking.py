import shutil
import time

import numpy as np
import pytest
import tifffile
from camera import camera_showing
from helpers import read
from qtpy.QtCore import Qt

from napari_gametes import open_frames
from napari_gametes.samples import enucleation_video


@pytest.fixture(scope="module")
def video():
    return enucleation_video()


def listed(widget):
    return [widget.panel.events.item(row).text() for row in range(widget.panel.events.count())]


def test_tracks_are_corrected_saved_and_reopened(
    viewer, open_widget, press, qtbot, tmp_path, user_folders, save_results
):
    viewer.open_sample("napari-gametes", "enucleation")
    widget = open_widget("Oocyte tracking")
    press(widget, widget.run_button)
    assert [type(layer).__name__ for layer in viewer.layers] == ["Image", *["Shapes"] * 3, "Vectors", "Tracks"]
    panel, boxes = widget.panel, viewer.layers[3]
    states = [state for *_, state in panel.timeline.band.intervals]
    assert (
        states == ["visible", "hidden", "visible", "in_position", "disappeared"] and "disappeared" in listed(widget)[-1]
    )
    areas = panel.timeline.cell_area.series[0].y
    assert np.isfinite(areas).all() and abs(panel.timeline.turn.series[0].y[60]) < 10

    qtbot.mouseClick(panel.timeline.score, Qt.MouseButton.LeftButton, pos=panel.timeline.score.point(60, 0.5))
    assert (
        viewer.dims.current_step[0] == panel.timeline.turn.marker == 60 and "in position" in panel.frame_status.text()
    )
    assert [box[0, 0] for box in boxes.data] == [60]
    boxes.data = []
    viewer.dims.set_current_step(0, 61)  # before the edit has been collected
    assert np.isnan(panel.timeline.turn.series[0].y[60]) and [box[0, 0] for box in boxes.data] == [61]
    viewer.dims.set_current_step(0, 95)
    qtbot.keyClicks(panel.events, "hb")
    assert "hidden" in listed(widget)[-1] and f"Frame {viewer.dims.current_step[0]}:" in listed(widget)[-1]
    corrected = listed(widget)

    press(widget, widget.run_button)
    assert len(viewer.layers) == 6 and listed(widget) == corrected
    save_results(widget, out := tmp_path / "out")
    assert read(out, "events").event.iloc[-1] == "hidden" and not read(out, "oocytes").polar_body[60]

    viewer.layers.clear()
    assert not listed(widget) and not widget.save_button.isEnabled()
    shutil.rmtree(user_folders)
    image, *results = viewer.open(out, plugin="napari-gametes")
    assert image.data.shape == (100, 300, 420) and len(results) == 5 and listed(widget) == corrected
    qtbot.waitUntil(lambda: not panel.visibleRegion().isEmpty())
    qtbot.keyClicks(panel.events, "u")
    assert "disappeared" in listed(widget)[-1]
    viewer.layers.save(str(out), plugin="napari-gametes")
    assert read(out, "events").event.iloc[-1] == "disappeared"

    widget.export(tmp_path / "annotated.mp4")
    qtbot.waitUntil(lambda: not widget.task.busy, timeout=60_000)
    with open_frames(tmp_path / "annotated.mp4") as frames:
        assert len(frames) == 100 and np.ptp(frames.read(50).astype(int), axis=2).max() > 80  # coloured lines on grey


def test_tracks_of_the_first_release_open_and_say_why_they_cannot_be_corrected(viewer, open_widget, qtbot, stored):
    viewer.open(stored / "laboratory/track-results", plugin="napari-gametes")
    widget = open_widget("Oocyte tracking")
    assert [line.split()[2] for line in listed(widget)] == ["appeared", "hidden"]
    qtbot.waitUntil(lambda: not widget.panel.visibleRegion().isEmpty())
    qtbot.keyClicks(widget.panel.events, "r")
    assert "Press Track first" in widget.error.text() and not viewer.layers[1].editable


def test_a_failed_run_removes_the_earlier_tracks(viewer, open_widget, press, video, tmp_path):
    viewer.add_image(video[:4])
    widget = open_widget("Oocyte tracking")
    press(widget, widget.run_button)
    assert len(viewer.layers) == 6
    widget.form.fields["region"].value = "0,0 50,50"
    press(widget, widget.run_button)
    assert len(viewer.layers) == 1 and not listed(widget) and "takes no region" in widget.error.text()


def test_live_is_controlled_while_it_runs_and_its_recording_is_tracked(
    viewer, open_widget, press, qtbot, video, tmp_path, save_results
):
    widget = open_widget("Live camera")

    def frames():
        while True:
            time.sleep(0.03)
            yield video[50]

    def wait_for(words):
        qtbot.waitUntil(lambda: words in widget.events.text() + widget.rates.text(), timeout=60_000)

    widget.core = camera_showing(frames(), video.shape[1:])
    widget.record_in.value = tmp_path / "recordings"
    widget.start_button.click()
    wait_for("cell 1: in position")
    assert len(viewer.layers) == 5 and "ms delay" in widget.rates.text()
    widget.form.fields["target_clock"].value = 6
    wait_for("cell 1: left position")
    widget.reset_button.click()
    wait_for("cell 2: appeared")
    qtbot.waitUntil(lambda: widget.cell_chooser.itemText(1) == "Follow cell 2")
    assert not widget.stale.label.text()
    press(widget, widget.task.cancel_button)

    (recording,) = (tmp_path / "recordings").iterdir()
    viewer.open(recording, plugin="napari-gametes")
    tracking = open_widget("Oocyte tracking")
    tracking.image.value = viewer.layers[recording.name]
    press(tracking, tracking.run_button)
    save_results(tracking, tmp_path / "out")
    assert read(tmp_path / "out", "events").equals(read(recording, "events"))


def test_live_takes_a_video_and_says_when_a_camera_stops(viewer, open_widget, press, video, tmp_path):
    widget = open_widget("Live camera")
    widget.core = camera_showing(video[:1], video.shape[1:])
    press(widget, widget.start_button)
    assert "camera has stopped" in widget.error.text()
    tifffile.imwrite(
        path := tmp_path / "video.tif", video[40:50], imagej=True, metadata={"axes": "TYX", "finterval": 0.2}
    )
    widget.source.value = path
    press(widget, widget.start_button)
    assert widget.task.message.text() == "The video has ended." and "appeared" in widget.events.text()


def test_a_newcomer_watches_a_whole_enucleation(viewer, open_widget, press):
    widget = open_widget("Live camera")
    press(widget, widget.rehearse_button)
    assert widget.task.message.text() == "The polar body is removed. This was a simulation."
    assert "disappeared" in widget.events.text() and widget.start_button.isEnabled()
    (pipettes,) = (layer for layer in viewer.layers if "pipettes" in layer.name)
    assert len(pipettes.data)
