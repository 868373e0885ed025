"""The Sperm motility widget."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import live_video, read, save, save_live, small_field
from qtpy.QtCore import Qt

from napari_gametes import open_frames, to_layers, track_sperm, track_sperm_files
from napari_gametes.sperm.tracking.grades import GRADE_COLOURS
from napari_gametes.vision.palette import rgb


def layer(viewer, role):
    return next(each for each in viewer.layers if each.metadata.get("gametes_role") == role)


def click(viewer, frame, centre):
    """Send a click to the canvas's mouse callback, as napari does."""
    rings = layer(viewer, "sperm")
    event = SimpleNamespace(type="mouse_press", pos=(0, 0), button=1, position=rings.data_to_world((frame, *centre)))
    steps = viewer.mouse_drag_callbacks[-1](viewer, event)
    next(steps)
    event.type = "mouse_release"
    next(steps, None)


def visible_colours(viewer):
    return {tuple(colour) for colour in np.rint(layer(viewer, "sperm tracks").track_colors[:, :3] * 255)}


def test_the_sample_is_tracked_corrected_saved_and_opened(viewer, open_widget, press, qtbot, tmp_path, notifications):
    viewer.open_sample("napari-gametes", "swimming-sperm")
    widget = open_widget("Sperm motility")
    press(widget, widget.run_button)
    panel = widget.panel
    assert "% progressive" in panel.figures.text() and "at 60 frames a second" in panel.figures.text()
    assert {rgb(GRADE_COLOURS[name]) for name in ("rapid", "immotile")} <= visible_colours(viewer)

    widget.form.set_value("chamber_depth", 20)
    line = panel.speeds.lines["progressive_vcl"]
    line.setValue(line.bounds()[1])
    line.sigPositionChangeFinished.emit(line)
    assert " 0.0% progressive" in panel.figures.text() and "million/mL" in panel.figures.text()
    assert rgb(GRADE_COLOURS["rapid"]) not in visible_colours(viewer) and not widget.stale.label.isVisible()
    assert widget.protocols.binding.protocol.settings.progressive_vcl > 100

    table = panel.result.table
    number = table.query("frames == 90 and vsl_um_s > 30").track.iloc[0]
    track = panel.result.sperm[number - 1].track
    click(viewer, panel.frame, track.centre_in(panel.frame))
    assert panel.track.text().startswith(f"Track {number},") and len(layer(viewer, "chosen path").data) > 170
    assert len(panel.path.path.xData) == len(panel.path.smoothed.xData) == 90
    qtbot.keyClicks(panel, "cj")
    assert len(panel.result.table) == len(table) + 1 and panel.selected.track.start == 60
    qtbot.keyClick(panel, Qt.Key.Key_Left)
    click(viewer, 59, track.centre_in(59))
    assert len(panel.selected.track) == 90
    qtbot.keyClicks(panel, "xnxu")
    assert sorted(set(layer(viewer, "sperm tracks").data[:, 0])) == sorted(set(table.track) - {number})

    for action, name in ((widget.save, "out"), (widget.export, "tracks.mp4")):
        action(tmp_path / name)
        qtbot.waitUntil(lambda: not widget.task.busy, timeout=60_000)
    with open_frames(tmp_path / "tracks.mp4") as frames:
        assert (len(frames), frames.frame_rate) == (90, 60) and np.ptp(frames.read(50), axis=2).max() > 100
    assert read(tmp_path / "out", "samples").percent_progressive[0] == 0

    figures = panel.figures.text()
    viewer.layers.clear()
    assert panel.sync is None
    widget.form.set_value("progressive_vcl", 25)
    viewer.open(tmp_path / "out", plugin="napari-gametes")
    assert panel.figures.text() == figures and widget.form.value("progressive_vcl") > 100
    assert widget.protocols.binding.protocol.settings.progressive_vcl == 25 and not notifications()


def test_a_study_shows_one_video_at_a_time_and_compares_groups(viewer, open_widget, press, qtbot, tmp_path):
    for seed, name in enumerate("AB", start=1):
        save_live(tmp_path / f"in/{name}/1.tif", seed)
    save(tmp_path / "in/A/0.png", small_field(1))
    widget = open_widget("Sperm motility")
    widget.open_files([tmp_path / "in"])
    qtbot.waitUntil(lambda: not widget.task.busy)
    press(widget, widget.run_button)
    assert "passed over" in widget.task.message.text() and widget.panel.figures.text().startswith("A: ")
    viewer.dims.set_point(0, 30)
    assert widget.panel.figures.text().startswith("B: ") and layer(viewer, "sperm tracks").data[:, 1].min() == 25

    widget.tabs.setCurrentIndex(2)
    widget.groups.table.edited.emit({"A": {"group": "a"}, "B": {"group": "b"}})
    assert widget.groups.chart.quantity.currentText() == "% motile" and "a minus b" in widget.groups.chart.tests.text()
    viewer.layers.save(str(tmp_path / "out"), plugin="napari-gametes")
    assert read(tmp_path / "out", "samples").group.tolist() == ["a", "b"]


def test_each_video_keeps_its_own_settings_and_is_shown_alone(viewer, open_widget, press):
    viewer.add_image(small_field(1))
    first = viewer.add_image(live_video(1)[1], name="first")
    widget = open_widget("Sperm motility")
    widget.form.set_value("pixel_size", 0.73)
    widget.form.set_value("frame_rate", 50)
    press(widget, widget.run_button)
    figures = widget.panel.figures.text()
    assert figures.startswith("first: ") and "% motile" in figures

    viewer.add_image(live_video(2)[1][:20], name="second")
    assert widget.form.value("frame_rate") is None and viewer.dims.point[0] == 19
    widget.form.set_value("pixel_size", 0.5)
    press(widget, widget.run_button)
    widget.image.value = first
    assert widget.panel.figures.text() == figures and not widget.stale.label.isVisible()
    assert (widget.form.value("pixel_size"), widget.form.value("frame_rate")) == (0.73, 50)
    assert {each.name.split()[0] for each in viewer.layers[1:] if each.visible} == {"first"}


def test_results_without_their_videos_are_reviewed_and_saved(viewer, open_widget, qtbot, tmp_path):
    for seed, name in enumerate("AB", start=1):
        save_live(tmp_path / f"in/{name}/1.tif", seed)
    track_sperm_files(tmp_path / "in", tmp_path / "out")
    shutil.rmtree(tmp_path / "in")
    widget = open_widget("Sperm motility")
    viewer.open(tmp_path / "out", plugin="napari-gametes")
    qtbot.wait(10)
    panel = widget.panel
    panel.video.setCurrentIndex(1)
    panel.video.activated.emit(1)
    assert panel.figures.text().startswith("B: ") and layer(viewer, "sperm").data[:, 0].min() == 25
    assert "is missing" in panel.warnings.text()
    qtbot.keyClicks(panel, "nx")
    panel.go_to(0)
    assert panel.figures.text().startswith("A: ")
    qtbot.keyClicks(panel, "u")
    assert panel.figures.text().startswith("B: ") and panel.track.text().startswith("Track 1,")
    panel.review.save(tmp_path / "out")
    assert (tmp_path / "out/report.html").read_text("utf-8").count("The video is gone.") == 2


def test_a_batch_of_videos_is_reviewed(viewer, open_widget, press, tmp_path):
    video = save_live(tmp_path / "in/1.tif", 1)
    widget = open_widget("Batch")
    widget.gamete.setCurrentIndex(2)
    widget.images.value, widget.out.value = video.parent, tmp_path / "out"
    press(widget, widget.run_button)
    assert "% motile" in widget.summary.text()
    widget.review_button.click()
    result = track_sperm(video)
    assert f"{result.summary['percent_motile']:.1f}% motile" in open_widget("Sperm motility").panel.figures.text()
    data, options, _ = to_layers(result)[-1]
    assert layer(viewer, "sperm tracks").data == pytest.approx(viewer.add_tracks(data, **options).data)
