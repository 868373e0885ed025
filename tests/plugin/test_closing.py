"""Closing the viewer stops all running work, and Python exits cleanly."""

import subprocess
import sys
import threading
from pathlib import Path

import napari
import numpy as np
from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QApplication


def test_the_process_exits_cleanly_in_the_middle_of_every_kind_of_run(study, crops, tmp_path):
    script = Path(__file__).with_name("close_mid_run.py")
    ended = subprocess.run(
        [sys.executable, script, study, crops, tmp_path], capture_output=True, text=True, timeout=240
    )
    assert (ended.returncode, ended.stdout.strip()) == (0, "closing while 5 are at work"), ended.stderr
    assert "Traceback" not in ended.stderr


def test_closing_the_viewer_stops_its_worker_thread(qtbot, fields):
    viewer = napari.Viewer(show=False)
    viewer.add_image(np.broadcast_to(fields[0].image, (100_000, 300, 400)))
    _, widget = viewer.window.add_plugin_dock_widget("napari-gametes", "Sperm heads")
    before = set(threading.enumerate())
    widget.run_button.click()
    (worker,) = set(threading.enumerate()) - before
    viewer.close()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    qtbot.waitUntil(lambda: not worker.is_alive(), timeout=30_000)
