"""The widgets share one protocol, which is restored after a restart."""

import numpy as np
import pytest
from helpers import cells_of, save
from napari.components import ViewerModel
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QOpenGLContext, QWheelEvent
from qtpy.QtWidgets import QApplication

from napari_gametes import OocyteSettings, SpermSettings, analyze_files, load_protocol, protocol_names
from napari_gametes.plugin.batch import BatchWidget
from napari_gametes.plugin.oocyte.tracking.widget import TrackWidget
from napari_gametes.plugin.oocyte.widget import OocyteWidget
from napari_gametes.plugin.protocol import shared
from napari_gametes.plugin.sperm.motility.widget import MotilityWidget
from napari_gametes.plugin.sperm.widget import SpermWidget
from napari_gametes.study.protocols.protocol import PROTOCOL_FILE
from napari_gametes.study.protocols.store import ProtocolStore


@pytest.fixture
def start(qtbot):
    """Open widgets as after a restart, with only the state that is stored on disk."""
    viewer = ViewerModel()  # without a window, which is much quicker
    opened = []

    def start(*kinds):
        while opened:
            opened.pop().close()
        viewer.layers.clear()
        shared._instances.clear()
        opened.extend(kind(viewer) for kind in kinds)
        return list(opened)

    yield start
    start()


def test_a_line_calibrates_and_the_protocol_survives_a_restart(start, press, fields, deviation_model):
    widget, batch = start(SpermWidget, BatchWidget)
    widget.protocols.bar.new("Boar")
    image = widget.viewer.add_image(fields[0].image, scale=(3, 3), translate=(40, 7))
    press(widget, widget.run_button)
    measuring = widget.protocols.calibration.measuring
    for name, length in (("100x", "0,025 mm"), ("40x", "62.5")):
        widget.protocols.calibration.calibrate_button.click()
        measuring.line.add_lines([[0, 0], [0, 50]])
        measuring.line.add_lines([[10, 10], [160, 210]])  # 250 pixels
        measuring.length.setText(length)
        measuring.name.setText(name)
        line = measuring.line
        measuring.keep_button.click()
        assert line not in widget.viewer.layers
    cells = cells_of(widget.review).dropna(subset="length_px")
    assert np.allclose(cells.length_um, cells.length_px * 0.25)
    assert tuple(image.scale) == (3, 3)
    widget.model.use(deviation_model)
    widget.form.fields["threshold"].value = 3
    widget.review.change_settings(classes=("normal", "", "reacted"), tags=("vacuole",))
    wanted = widget.form.settings()
    assert (wanted.pixel_size, wanted.threshold, wanted.classes) == (0.25, 3, ("normal", "", "reacted"))
    assert batch.setups[0].form.settings() == wanted
    assert batch.setups[0].models.fingerprint == deviation_model.fingerprint
    assert batch.setups[1].form.settings() == OocyteSettings()

    (widget,) = start(SpermWidget)
    assert (widget.protocol.name, widget.form.settings()) == ("Boar", wanted)
    assert widget.model.fingerprint == deviation_model.fingerprint
    objectives = widget.protocols.calibration.objectives
    objectives.activated.emit(objectives.findData("100x"))
    assert widget.form.value("pixel_size") == 0.1

    ProtocolStore(SpermSettings).change(widget.protocol.folder, lambda other: other.with_settings(sample_by="file"))
    widget.form.fields["threshold"].value = 3.5  # before this window has seen the other's change
    stored = load_protocol("Boar").settings
    assert (stored.sample_by, stored.threshold, widget.form.value("sample_by")) == ("file", 3.5, "file")


def test_the_oocyte_widgets_share_a_protocol_and_the_mouse_wheel_changes_nothing(start):
    stills, video = start(OocyteWidget, TrackWidget)
    stills.form.fields["pixel_size"].value = 0.4
    video.form.fields["as_published"].value = True
    video.form.fields["frame_rate"].value = 12  # a per-video setting, which is not stored
    place = QPointF(5, 5)
    no_button, no_key, no_phase = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase
    wheel = QWheelEvent(place, place, QPoint(), QPoint(0, 120), no_button, no_key, no_phase, False)
    QApplication.sendEvent(stills.form.fields["pixel_size"].native, wheel)

    stills, video = start(OocyteWidget, TrackWidget)
    assert stills.form.settings() == OocyteSettings(pixel_size=0.4, prefer_own_pixel_size=True, as_published=True)
    assert video.form.settings() == OocyteSettings(as_published=True)


def test_each_workflow_remembers_its_own_objective(start):
    heads, motility = start(SpermWidget, MotilityWidget)
    motility.form.fields["pixel_size"].value = 0.9
    assert heads.form.value("pixel_size") is None
    heads.form.fields["pixel_size"].value = 0.2
    assert motility.form.value("pixel_size") == 0.9

    heads, motility, batch = start(SpermWidget, MotilityWidget, BatchWidget)
    assert [each.form.value("pixel_size") for each in (heads, motility, *batch.setups)] == [0.2, 0.9, 0.2, None, 0.9]
    assert "typed for videos" in motility.protocols.bar.button.text()


def test_nothing_runs_with_a_fallback_until_the_user_agrees(start, press, fields, deviation_model):
    (widget,) = start(SpermWidget)
    widget.protocols.bar.rename("Boar")
    widget.model.use(deviation_model)
    boar = widget.protocol
    description = (boar.folder / PROTOCOL_FILE).read_bytes()

    (boar.folder / PROTOCOL_FILE).write_bytes(description[:50])
    for _ in range(2):
        (widget,) = start(SpermWidget)
        assert "last used cannot be opened" in widget.protocols.bar.problems.text()
    assert (boar.folder / PROTOCOL_FILE).read_bytes() == description[:50]
    (boar.folder / PROTOCOL_FILE).write_bytes(description)
    assert protocol_names()["sperm"] == ["Boar", "Default"]

    boar.model.unlink()
    widget, batch = start(SpermWidget, BatchWidget)
    batch.images.value = batch.out.value = boar.folder
    widget.viewer.add_image(fields[0].image)
    for dock in (widget, batch):
        press(dock, dock.run_button)
        assert "Nothing was run" in dock.error.text()
    assert widget.panel.sync is None
    assert load_protocol("Boar").model == boar.model
    batch.protocols[0].bar.continue_button.click()
    press(widget, widget.run_button)
    assert widget.review.analysis.model is None


def test_opened_results_show_their_own_set_up_and_leave_the_protocol_alone(start, fields, tmp_path, deviation_model):
    save(tmp_path / "in/a.png", fields[0].image)
    made_with = SpermSettings(pixel_size=0.2, limits="scored >= 5", classes=("bent", "normal"))
    analyze_files(tmp_path / "in", tmp_path / "out", made_with, jobs=1)
    (widget,) = start(SpermWidget)
    widget.model.use(deviation_model)
    widget.form.fields["pixel_size"].value = 0.25
    widget.form.fields["method"].value = "learned"
    before = widget.protocol

    widget.viewer.open(str(tmp_path / "out"), plugin="napari-gametes")
    assert (widget.form.value("pixel_size"), widget.model.value, widget.form.value("method")) == (0.2, None, "learned")
    assert widget.form.value("limits") == "scored >= 5"
    classes = (*before.settings.classes, "bent")
    assert widget.review.analysis.settings.classes == classes
    assert (widget.protocol.settings, widget.protocol.model) == (
        before.settings.replaced(classes=classes),
        before.model,
    )

    widget.viewer.layers.clear()
    assert (widget.form.value("pixel_size"), widget.model.fingerprint) == (0.25, deviation_model.fingerprint)


def test_widgets_open_as_tabs_and_a_layer_is_removed_in_the_canvas_own_context(viewer, open_widget, qtbot, fields):
    """In any other OpenGL context, napari crashed at the first analysis after a calibration."""
    first = open_widget("Sperm heads")
    qtbot.waitUntil(first.isVisible)
    second = open_widget("Batch")
    qtbot.waitUntil(lambda: first.visibleRegion().isEmpty() and not second.visibleRegion().isEmpty())

    viewer.add_image(fields[0].image)
    measuring = first.protocols.calibration.measuring
    measuring.begin()
    canvas = viewer.window._qt_viewer.canvas.native
    canvas.doneCurrent()
    current = []
    viewer.layers.events.removed.connect(lambda: current.append(QOpenGLContext.currentContext()))
    measuring.end()
    assert current == [canvas.context()]
