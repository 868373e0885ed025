"""`gametes view` opens with one image filling the canvas, and the widget that suits it."""

import shutil
from pathlib import Path

import napari
import numpy as np
import pytest

from napari_gametes.plugin.launch import open_viewer


@pytest.mark.parametrize(
    ("paths", "panel"),
    [
        ([], "Sperm heads"),
        (["sperm-results"], "Sperm heads"),
        (["oocyte-results"], "Oocyte"),
        (["track-results"], "Oocyte tracking"),
        (["images/boar"], "Sperm heads"),
        (["images/dish/0.jpg"], "Oocyte"),
        (["images/dish", "images/boar"], "Oocyte"),
    ],
)
def test_one_image_fills_the_canvas_beside_its_widget(
    viewer, monkeypatch, qtbot, notifications, tmp_path, paths, panel
):
    laboratory = shutil.copytree(Path(__file__).parents[1] / "stored/1/laboratory", tmp_path / "laboratory")
    monkeypatch.setattr(napari, "Viewer", lambda **_: viewer)
    open_viewer([laboratory / path for path in paths])
    qtbot.wait(300)

    shown = [layer for layer in viewer.layers if layer.visible and not layer.name.endswith(" parts")]
    (image,) = [layer for layer in shown if isinstance(layer, napari.layers.Image)]
    on_screen = np.ptp(image.extent.world, axis=0)[-2:] * viewer.scene.camera.zoom
    assert 0.9 < (on_screen / viewer.canvas.size).max() <= 1
    in_front = {
        name: widget for name, widget in viewer.window.dock_widgets.items() if not widget.visibleRegion().isEmpty()
    }
    assert list(in_front) == [f"{panel} (napari-gametes)"]
    assert in_front.popitem()[1].image.value is image
    assert notifications() == []


def test_layers_may_come_and_go_before_the_canvas_is_resized(viewer, monkeypatch, qtbot):
    monkeypatch.setattr(napari, "Viewer", lambda **_: viewer)
    open_viewer([])
    viewer.layers.clear()
    video = viewer.add_image(np.zeros((9, 30, 40)))
    viewer.canvas.events.size(value=(300, 300))
    assert viewer.window.add_plugin_dock_widget("napari-gametes", "Sperm motility")[1].image.value is video
