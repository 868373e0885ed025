"""The Semen analysis widget."""

from datetime import date
from pathlib import Path

import pytest
import tifffile
from helpers import read, save_ejaculate, scored_ids
from qtpy.QtCore import QMimeData, QPointF, Qt, QUrl
from qtpy.QtGui import QDropEvent

from napari_gametes import samples
from napari_gametes.plugin.sperm.semen import widget as semen
from napari_gametes.study.stills.labelling import set_label


@pytest.fixture
def widget(open_widget, tmp_path, qtbot):
    widget = open_widget("Semen analysis")
    (tmp_path / "study").mkdir()
    widget.open_study(tmp_path / "study")
    widget.form.set_value("min_cells", 3)
    qtbot.keyClicks(widget.new_animal, "DE/17\r")
    settle(qtbot, widget)
    return widget


def settle(qtbot, widget):
    qtbot.waitUntil(lambda: not widget.is_busy, timeout=120_000)
    assert not widget.error.text()


def drop(box, path):
    files = QMimeData()
    files.setUrls([QUrl.fromLocalFile(str(path))])
    box.dropEvent(
        QDropEvent(QPointF(), Qt.DropAction.CopyAction, files, Qt.MouseButton.NoButton, Qt.KeyboardModifier(0))
    )


def test_an_ejaculate_goes_from_dropped_files_to_its_page(widget, open_widget, qtbot, tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr(semen.QDesktopServices, "openUrl", lambda url: opened.append(url.toLocalFile()))
    widget.tabs.setCurrentIndex(2)
    measure, least, _ = widget.set_up.limits.lines[-1]
    measure.setCurrentText("Normal heads (%)")
    qtbot.keyClicks(least, "70,5\r")
    widget.form.set_value("stain", "eosin")
    widget.tabs.setCurrentIndex(0)
    qtbot.keyClicks(widget.fields["volume_ml"], "212,5\r")
    for slide in save_ejaculate(tmp_path / "files").iterdir():
        drop(widget.boxes[slide.name.lower()], slide)
    settle(qtbot, widget)
    assert [widget.table.item(0, place).text() for place in (2, 4)] == ["review", "incomplete"]

    widget.table.cellClicked.emit(0, 2)
    settle(qtbot, widget)
    review = open_widget("Sperm heads").review
    cells = scored_ids(review)
    for cell in cells[:3]:
        set_label(review, cell, "normal")
    assert [widget.table.item(0, place).text() for place in (2, 4)] == ["100%", "pass"]
    for cell in cells[3:5]:
        set_label(review, cell, "non-normal")
    assert "is 60, and must be at least 70.5" in widget.outcome.text()

    widget.page_button.click()
    settle(qtbot, widget)
    row = read(tmp_path / "study/results", "ejaculates").iloc[0]
    assert (row.animal, row.date, row.volume_ml, row.verdict) == ("DE/17", str(date.today()), 212.5, "fail")
    assert 'class="verdict fail"' in Path(opened[0]).read_text("utf-8")
    widget.parentWidget().raise_()
    widget.tabs.setCurrentIndex(1)
    qtbot.waitUntil(lambda: not widget.history.plot.pixmap().isNull())


def test_capture_saves_a_second_of_a_replayed_video(widget, qtbot, tmp_path):
    frames = samples.swimming_sperm()
    tifffile.imwrite(tmp_path / "scope.tif", frames, imagej=True, metadata={"axes": "TYX", "finterval": 1 / 60})
    widget.camera.source.value = tmp_path / "scope.tif"
    widget.boxes["motility"].capture_button.click()
    settle(qtbot, widget)
    (clip,) = (tmp_path / "study" / widget.selected / "motility").iterdir()
    assert (tifffile.imread(clip) == frames[:61]).all()
    figures = widget.ejaculates[widget.selected].slides["motility"]
    assert figures.values["frame_rate_hz"] == pytest.approx(60) and figures.counted > 20
    assert widget.boxes["motility"].count.format() == f"{figures.counted:.0f} of 3"

    widget.boxes["motility"].capture_button.click()
    qtbot.waitUntil(lambda: "has ended" in widget.error.text())
    assert len(list(clip.parent.iterdir())) == 1


def test_capture_takes_a_still_from_a_camera_and_stops_it(widget, qtbot, tmp_path):
    (config := tmp_path / "scope.cfg").write_text("Device,Camera,DemoCamera,DCam\nProperty,Core,Initialize,1\n")
    widget.camera.source.value = config
    widget.boxes["morphology"].capture_button.click()
    settle(qtbot, widget)
    (still,) = (tmp_path / "study" / widget.selected / "morphology").iterdir()
    assert tifffile.imread(still).shape == (512, 512) and not widget.camera.core.isSequenceRunning()
