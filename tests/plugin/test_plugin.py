import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from helpers import read
from PIL import Image
from qtpy.QtWidgets import QScrollArea, QTabWidget

from napari_gametes.io.discovery import PLAIN_IMAGES, READABLE
from napari_gametes.study import opening

WIDGETS = ["Sperm heads", "Sperm motility", "Semen analysis", "Oocyte", "Oocyte tracking", "Live camera", "Batch"]


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_every_widget_fits_a_small_screen(viewer, open_widget, qtbot, theme):
    viewer.theme = theme
    for name in WIDGETS:
        widget = open_widget(name)
        viewer.window.resize(1366, 728)  # the screen height minus a task bar
        for tabs in widget.findChildren(QTabWidget) or [None]:
            for index in range(tabs.count() if tabs else 1):
                tabs and tabs.setCurrentIndex(index)
                qtbot.wait(30)
                assert widget.window().width() <= 1366 and widget.window().height() <= 728, name
                assert not any(area.horizontalScrollBar().isVisible() for area in widget.findChildren(QScrollArea)), (
                    name
                )
        viewer.window.remove_dock_widget(widget)


@pytest.mark.parametrize("suffix", ["png", "jpg", "JPEG", "jfif", "bmp"])
def test_a_dropped_image_opens_without_asking_for_a_reader(viewer, tmp_path, suffix):
    Image.new("L", (30, 20)).save(tmp_path / f"a.{suffix}")
    assert viewer.open(tmp_path / f"a.{suffix}", plugin=None)[0].data.shape == (20, 30)


def test_the_reader_is_offered_for_every_other_format_that_is_read(npe2pm, tmp_path):
    for suffix in set(READABLE) - set(PLAIN_IMAGES):
        offered = [reader.plugin_name for reader in npe2pm.iter_compatible_readers([str(tmp_path / f"a{suffix}")])]
        assert "napari-gametes" in offered, suffix


@pytest.mark.parametrize("suffix", ["tif", "TIF", "tf8", "lsm"])
def test_the_plugins_reader_gives_a_tiff_its_scale(viewer, tmp_path, suffix):
    path, pixels = tmp_path / f"a.{suffix}", np.zeros((20, 30), np.uint8)
    tifffile.imwrite(path, pixels, imagej=True, resolution=(4, 4), metadata={"unit": "um"})
    assert tuple(viewer.open(path, plugin="napari-gametes")[0].scale) == (0.25, 0.25)


@pytest.mark.qt_no_exception_capture
def test_a_bug_in_a_widgets_work_is_shown_as_an_internal_error(open_widget, press, viewer, fields, monkeypatch):
    monkeypatch.setattr(sys, "excepthook", lambda *_: None)  # napari would offer the traceback
    monkeypatch.setattr(opening, "_apply_size_hints", lambda: None)
    viewer.add_image(fields[0].image)
    press(widget := open_widget("Sperm heads"), widget.run_button)
    assert widget.error.text().startswith("Internal error in napari-gametes (TypeError")


def test_opening_files_keeps_pixel_size_and_exif_rotation(viewer, open_widget, qtbot, tmp_path):
    pixels, exif = np.arange(20 * 30, dtype=np.uint16).reshape(20, 30), Image.Exif()
    tifffile.imwrite(tmp_path / "a.tif", pixels, imagej=True, resolution=(4, 4), metadata={"unit": "um"})
    exif[274] = 6
    Image.fromarray(pixels).save(tmp_path / "b.png", exif=exif)
    widget = open_widget("Sperm heads")
    for name in ("a.tif", "b.png"):
        widget.open_files([tmp_path / name])
        qtbot.waitUntil(lambda: not widget.task.busy)
    calibrated, turned = viewer.layers
    assert tuple(calibrated.scale) == (0.25, 0.25) and str(calibrated.units[0]) == "micrometer"
    assert (turned.data == np.rot90(pixels, -1)).all()


def test_painting_opened_results_is_saved_with_no_widget_open(viewer, open_widget, press, qtbot, study, tmp_path):
    widget = open_widget("Batch")
    widget.images.value, widget.out.value = study, tmp_path / "out"
    widget.jobs.setValue(2)
    press(widget, widget.run_button)
    assert "boar B:" in widget.summary.text()
    head = read(tmp_path / "out", "heads").query("status == 'scored'").iloc[0]
    widget.review_button.click()
    reviewer = open_widget("Sperm heads")
    qtbot.waitUntil(lambda: widget.visibleRegion().isEmpty() and not reviewer.panel.visibleRegion().isEmpty())
    masks = reviewer.panel.sync.masks
    masks.fill((0, head.y, head.x), 0)
    qtbot.waitUntil((tmp_path / "out/corrections.jsonl").exists)
    before = widget.result.samples.found.sum()
    press(widget, widget.run_button)
    assert widget.result.samples.found.sum() == before - 1


def test_the_scripted_batch_example_saves_a_screenshot_for_each_image(viewer, dish, tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/qc_screenshots.py"))
    example["save_screenshots"](viewer, "oocyte", dish, tmp_path / "qc")
    shots = [np.asarray(Image.open(path))[..., :3] for path in sorted((tmp_path / "qc").iterdir())]
    assert len(shots) == 4 and all(np.ptp(shot, axis=2).max() > 100 for shot in shots)  # coloured outlines on grey
