"""Make the manual's screenshots, from simulated images: python scripts/screenshots.py"""

import tempfile
from pathlib import Path

import napari
from PIL import Image
from qtpy.QtTest import QTest

from napari_gametes.study import user_data

IMAGES = Path(__file__).parents[1] / "docs" / "images"
PLUGIN = "napari-gametes"


def finish(widget) -> None:
    while widget.task.busy:
        QTest.qWait(50)


def analysed(viewer: napari.Viewer, sample: str, name: str):
    viewer.layers.clear()
    viewer.open_sample(PLUGIN, sample)
    _, widget = viewer.window.add_plugin_dock_widget(PLUGIN, name)
    widget.run()
    finish(widget)
    return widget


def shoot(viewer: napari.Viewer, widget, name: str) -> None:
    widget.task.message.clear()
    QTest.qWait(400)
    Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)).convert("RGB").save(
        IMAGES / f"{name}.jpg", quality=85
    )


def sperm(viewer: napari.Viewer) -> None:
    widget = analysed(viewer, "boar-sample", "Sperm heads")
    gallery = widget.panel.gallery
    widget.panel.browser.order.setCurrentText("By deviation")
    gallery.pick(gallery.ids[5])
    shoot(viewer, widget, "sperm-review")
    for first, keys in ((0, "2" * 20), (60, "1" * 40)):
        gallery.pick(gallery.ids[first])
        QTest.keyClicks(gallery, keys)
    widget.training.train_from_review()
    finish(widget)
    widget.tabs.setCurrentIndex(2)
    viewer.reset_view()
    shoot(viewer, widget, "sperm-training")
    viewer.window.remove_dock_widget(widget)


def motility(viewer: napari.Viewer) -> None:
    widget = analysed(viewer, "swimming-sperm", "Sperm motility")
    widget.form.set_value("chamber_depth", 20)
    progressive = widget.panel.sync.result.table.query("motility == 'progressive'")
    widget.panel.choose(progressive.track[progressive.frames.idxmax()])
    viewer.reset_view()
    shoot(viewer, widget, "motility")
    viewer.window.remove_dock_widget(widget)


def oocytes(viewer: napari.Viewer) -> None:
    widget = analysed(viewer, "oocytes", "Oocyte")
    widget.panel.gallery.pick(1)
    shoot(viewer, widget, "oocyte-review")
    viewer.window.remove_dock_widget(widget)
    widget = analysed(viewer, "enucleation", "Oocyte tracking")
    widget.panel.go_to(60)
    shoot(viewer, widget, "tracking")


with tempfile.TemporaryDirectory() as scratch:
    user_data.user_data_path = lambda *_, **__: Path(scratch)  # leave the user's corrections and protocols alone
    IMAGES.mkdir(exist_ok=True)
    window = napari.Viewer()
    window.window.resize(1366, 768)
    sperm(window)
    motility(window)
    oocytes(window)
    window.close()
