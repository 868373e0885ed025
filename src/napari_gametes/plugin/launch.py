"""gametes view"""

from pathlib import Path

import napari
import qtpy  # noqa: F401 - fails here, with a clear message, when no Qt binding is installed

from napari_gametes.plugin.controls.notices import notices

PLUGIN = "napari-gametes"


def open_viewer(paths: list[Path]) -> napari.Viewer:
    viewer = napari.Viewer(title="napari: Gametes")
    docks = [viewer.window.add_plugin_dock_widget(PLUGIN, name, tabify=True) for name in ("Sperm heads", "Oocyte")]
    for path in paths:
        with notices():
            viewer.open(str(path), plugin=PLUGIN)
    if not paths:
        # The two samples have different scales, so only one is on show at first.
        (oocytes,) = viewer.open_sample(PLUGIN, "oocytes")
        oocytes.visible = False
        viewer.open_sample(PLUGIN, "boar-field")
        docks[1][1].image.value = oocytes
        viewer.reset_view()
    docks[0][0].raise_()
    return viewer


def launch(paths: list[Path]) -> None:
    open_viewer(paths)
    napari.run()
