"""Make the manual's screenshots, from simulated images: python scripts/screenshots.py"""

import tempfile
from pathlib import Path

import napari
import numpy as np
import tifffile
from PIL import Image
from qtpy.QtTest import QTest

from napari_gametes.sperm.simulate.video import LIVE_PIXEL_SIZE, sperm_video
from napari_gametes.study import user_data

IMAGES = Path(__file__).parents[1] / "docs" / "images"
PLUGIN = "napari-gametes"


def wait_for(widget) -> None:
    while widget.task.busy:
        QTest.qWait(50)


def analyse_sample(viewer: napari.Viewer, sample: str, name: str, as_published: bool = False):
    viewer.layers.clear()
    viewer.open_sample(PLUGIN, sample)
    _, widget = viewer.window.add_plugin_dock_widget(PLUGIN, name)
    widget.form.set_value("as_published", as_published)
    widget.run()
    wait_for(widget)
    return widget


def save_screenshot(viewer: napari.Viewer, widget, name: str) -> None:
    widget.task.message.clear()
    QTest.qWait(400)
    Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)).convert("RGB").save(
        IMAGES / f"{name}.jpg", quality=85
    )


def sperm(viewer: napari.Viewer) -> None:
    widget = analyse_sample(viewer, "boar-sample", "Sperm heads")
    gallery = widget.panel.gallery
    widget.panel.browser.order.setCurrentText("By deviation")
    gallery.pick(gallery.ids[5])
    save_screenshot(viewer, widget, "sperm-review")
    for first, keys in ((0, "2" * 20), (60, "1" * 40)):
        gallery.pick(gallery.ids[first])
        QTest.keyClicks(gallery, keys)
    widget.training.train_from_review()
    wait_for(widget)
    widget.tabs.setCurrentIndex(3)
    viewer.reset_view()
    save_screenshot(viewer, widget, "sperm-training")
    viewer.window.remove_dock_widget(widget)


def motility(viewer: napari.Viewer) -> None:
    widget = analyse_sample(viewer, "swimming-sperm", "Sperm motility")
    widget.form.set_value("chamber_depth", 20)
    progressive = widget.panel.result.table.query("motility == 'progressive'")
    widget.panel.choose(progressive.track[progressive.frames.idxmax()])
    viewer.reset_view()
    save_screenshot(viewer, widget, "motility")
    viewer.window.remove_dock_widget(widget)


def semen(viewer: napari.Viewer, study: Path) -> None:
    viewer.layers.clear()
    _, widget = viewer.window.add_plugin_dock_widget(PLUGIN, "Semen analysis")
    values = {"chamber_depth": 20, "sperm_per_dose": 2.5, "dose_volume": 80, "min_cells": 30, "slides": "motility"}
    for name, value in (values | {"limits": "volume_ml >= 100; percent_motile >= 70"}).items():
        widget.form.set_value(name, value)
    QTest.keyClicks(widget.set_up.objectives["motility"].lineEdit(), "\b" * 20 + f"{LIVE_PIXEL_SIZE}\r")
    study.mkdir()
    widget.open_study(study)
    for seed, motile in enumerate((0.9, 0.5, 0.85)):
        QTest.keyClicks(widget.new_animal, f"Boar {seed + 16}\r")
        QTest.keyClicks(widget.fields["volume_ml"], f"{180 + 25 * seed}\r")
        widget.fields["dilution"].clear()
        QTest.keyClicks(widget.fields["dilution"], "10\r")
        frames = np.array(list(sperm_video(seed, (360, 480), cells=45, motile=motile, frames=70, frame_rate=60)))
        tifffile.imwrite(
            video := study.parent / f"{seed}.tif", frames, imagej=True, metadata={"axes": "TYX", "finterval": 1 / 60}
        )
        widget.camera.source.value = video
        widget.capture("motility")
        while widget.is_busy:
            QTest.qWait(50)
    widget.camera.source.line_edit.value = ""
    save_screenshot(viewer, widget, "semen")
    viewer.window.remove_dock_widget(widget)


def oocytes(viewer: napari.Viewer) -> None:
    widget = analyse_sample(viewer, "oocytes", "Oocyte")
    widget.panel.gallery.pick(1)
    save_screenshot(viewer, widget, "oocyte-review")
    viewer.window.remove_dock_widget(widget)
    widget = analyse_sample(viewer, "enucleation", "Oocyte tracking")
    widget.panel.go_to(60)
    save_screenshot(viewer, widget, "tracking")
    viewer.window.remove_dock_widget(widget)


def steps(viewer: napari.Viewer, sample: str, name: str, cells: str, file: str) -> None:
    widget = analyse_sample(viewer, sample, name, as_published=True)
    widget.panel.gallery.pick(widget.review.results.stack.table().query(cells)["id"].iloc[0])
    widget.tabs.setCurrentIndex(2)
    while not widget.steps.steps or widget.steps.is_drawing:
        QTest.qWait(50)
    save_screenshot(viewer, widget, file)
    viewer.window.remove_dock_widget(widget)


with tempfile.TemporaryDirectory() as scratch:
    user_data.user_data_path = lambda *_, **__: Path(scratch)  # leave the user's corrections and protocols alone
    IMAGES.mkdir(exist_ok=True)
    window = napari.Viewer()
    window.window.resize(1366, 768)
    steps(
        window, "boar-field", "Sperm heads", "deviation > 3 and rugosity > 0.75 and 150 < y and x < 1000", "sperm-steps"
    )
    window.window.resize(1500, 1230)  # tall enough for all the figures
    steps(window, "oocytes", "Oocyte", "polar_body == True", "oocyte-steps")
    window.window.resize(1366, 768)
    sperm(window)
    motility(window)
    oocytes(window)
    semen(window, Path(scratch) / "January")
    window.close()
