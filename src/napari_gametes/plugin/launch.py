"""``gametes view``: open a viewer with one image filling the canvas, and the widget that suits it."""

from pathlib import Path
from typing import Any

import napari
from napari.layers import Image, Layer
from qtpy.QtCore import QTimer

from napari_gametes import analyze_oocytes
from napari_gametes.io.discovery import is_results_folder
from napari_gametes.plugin.controls.dock import Dock
from napari_gametes.plugin.controls.errors import show_errors
from napari_gametes.plugin.layers.cleanup import clear_opened
from napari_gametes.plugin.layers.images import IMAGES
from napari_gametes.plugin.layers.outputs import fit_view
from napari_gametes.plugin.layers.upkeep import look_after
from napari_gametes.plugin.reader import read
from napari_gametes.study.results.folder import ResultsFolder

PLUGIN = "napari-gametes"
SPERM_PANEL = "Sperm heads"
MOTILITY_PANEL = "Sperm motility"
OOCYTE_PANEL = "Oocyte"
TRACKING_PANEL = "Oocyte tracking"
_PANEL_FOR_RESULTS = {
    ("sperm", "analyze"): SPERM_PANEL,
    ("sperm", "track"): MOTILITY_PANEL,
    ("oocyte", "analyze"): OOCYTE_PANEL,
    ("oocyte", "track"): TRACKING_PANEL,
}


def launch(paths: list[Path]) -> None:
    """Open the viewer, and return when the user closes it."""
    open_viewer(paths)
    napari.run()


def open_viewer(paths: list[Path]) -> napari.Viewer:
    """Open a viewer on images, folders of images or results folders.

    The first path is shown, and the layers of the others are hidden. Without any paths, a simulated field of
    boar sperm is opened.
    """
    viewer = napari.Viewer(title="napari: Gametes")
    look_after(viewer)
    shown: list[Any] = []
    panels = [SPERM_PANEL]
    if not paths:
        shown = viewer.open_sample(PLUGIN, "boar-field")
    for path in paths:
        with show_errors():
            layers = _open(viewer, path)
            if shown:
                for layer in layers:
                    layer.visible = False
            else:
                shown, panels = layers, _panels_for(path, layers)
    _add_panels(viewer, panels, shown)
    _fit_on_resize(viewer, shown)
    return viewer


def open_in_widget(dock: Dock, results: Path) -> Any:
    """Open a results folder in a dock's viewer, bring the widget of its workflow to the front, and return that."""
    clear_opened(dock.viewer)  # first, or napari warns that their units differ from the results'
    dock.viewer.open(str(results), plugin=PLUGIN)
    (name,) = _panels_for(results, [])
    holder, widget = dock.viewer.window.add_plugin_dock_widget(PLUGIN, name, tabify=True)
    holder.show()
    QTimer.singleShot(0, holder.raise_)
    return widget


def _open(viewer: napari.Viewer, path: Path) -> list[Any]:
    """Open a path with this plugin's reader, which is not registered with napari for PNG, JPEG or BMP."""
    return [viewer.add_layer(Layer.create(*layer)) for layer in read(str(path))]


def _panels_for(path: Path, layers: list[Any]) -> list[str]:
    """Return the widgets to open, front one first. A results folder names its workflow, and an image is inspected."""
    if is_results_folder(path):
        run = ResultsFolder(path.absolute()).stored_run()
        return [_PANEL_FOR_RESULTS[run.gamete, run.command]]
    # No oocyte is ever found in a sperm field, whereas a polar body can be mistaken for a sperm head.
    shows_oocytes = bool(layers) and len(analyze_oocytes(layers[0].metadata[IMAGES].read(0)).table) > 0
    if shows_oocytes:
        return [OOCYTE_PANEL, SPERM_PANEL]
    is_video = bool(layers) and layers[0].metadata[IMAGES].picture(0).video is not None
    return [MOTILITY_PANEL, SPERM_PANEL] if is_video else [SPERM_PANEL, OOCYTE_PANEL]


def _add_panels(viewer: napari.Viewer, panels: list[str], shown: list[Any]) -> None:
    image = next((layer for layer in shown if isinstance(layer, Image) and layer.visible), None)
    docks = []
    for name in panels:
        dock, widget = viewer.window.add_plugin_dock_widget(PLUGIN, name, tabify=True)
        docks.append(dock)
        if image is not None:
            widget.image.value = image
    docks[0].window().showMaximized()  # at napari's default size, the docks leave only a strip of canvas
    # Qt ignores a tab that is raised before the window has laid its docks out.
    QTimer.singleShot(0, docks[0].raise_)


def _fit_on_resize(viewer: napari.Viewer, layers: list[Any]) -> None:
    """Fit the view to the layers after each resize, until the user moves the view or the layer list changes."""
    camera = viewer.scene.camera

    def fit() -> tuple[Any, ...]:
        fit_view(viewer, layers)
        return camera.zoom, camera.center

    fitted = fit()
    initial_layers = list(viewer.layers)

    def on_resize() -> None:
        nonlocal fitted
        if (camera.zoom, camera.center) == fitted and list(viewer.layers) == initial_layers:
            fitted = fit()
        else:
            viewer.canvas.events.size.disconnect(on_resize)

    viewer.canvas.events.size.connect(on_resize)
