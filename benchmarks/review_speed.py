"""The time of a threshold step, a scroll step and a key press in a real viewer, with over 2,000 heads."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import napari
import numpy as np
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

from napari_gametes.samples import boar_fields
from napari_gametes.study import user_data


def report(title: str, step: Callable[[int], object]) -> None:
    seconds = []
    for number in range(40):
        start = time.perf_counter()
        step(number)
        QApplication.processEvents()
        seconds.append(time.perf_counter() - start)
    print(
        f"{title}: median {1000 * np.median(seconds):.0f} ms, 90th percentile "
        f"{1000 * np.percentile(seconds, 90):.0f} ms"
    )


with tempfile.TemporaryDirectory() as scratch:
    user_data.user_data_path = lambda *_, **__: Path(scratch)
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    viewer.add_image(boar_fields(36))
    _, widget = viewer.window.add_plugin_dock_widget("napari-gametes", "Sperm heads")
    widget.run()
    while widget.task.busy:
        QTest.qWait(50)
    panel = widget.panel
    print(f"{len(panel.gallery.ids)} heads")
    report("threshold", lambda number: panel.histogram.dragged.emit(1.5 + number / 10))
    report(
        "scroll",
        lambda number: panel.gallery.verticalScrollBar().setValue(
            number * panel.gallery.verticalScrollBar().pageStep()
        ),
    )
    panel.gallery.advance()
    report("class by key", lambda number: QTest.keyClicks(panel.gallery, "1"))
    viewer.close()
