"""The Review tab in a real window. Keys are sent to the window, so that napari's shortcuts receive them too."""

import weakref

import numpy as np
import pytest
from helpers import cells_of
from PIL import Image
from qtpy.QtCore import QEvent, QPoint, Qt
from qtpy.QtGui import QKeyEvent
from qtpy.QtOpenGLWidgets import QOpenGLWidget
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QListView, QScrollArea

from napari_gametes.core.errors import InputError
from napari_gametes.plugin import workflow_widget
from napari_gametes.vision.palette import CLASSES, rgb

SCREEN = (1366, 749)  # without the window's title


@pytest.fixture
def window(viewer, qtbot):
    window = viewer.window._qt_window
    window.resize(*SCREEN)
    window.activateWindow()
    qtbot.waitUntil(window.isActiveWindow)
    return weakref.proxy(window)  # napari checks that nothing holds its window after a test


@pytest.fixture
def type_keys(window):
    def type_keys(keys):
        for key in keys:
            QTest.keyClick(window.windowHandle(), key)
        QApplication.processEvents()

    return type_keys


@pytest.fixture
def samples(tmp_path, fields):
    """Four samples of one pink field each."""
    images = [field.image for field in fields] + [field.image[::-1] for field in fields]
    for name, grey in zip("abcd", images, strict=True):
        (tmp_path / "day" / name).mkdir(parents=True)
        pink = np.interp(grey, (grey.min(), grey.max()), (0, 255))[..., None] * (1, 0.6, 0.8)
        Image.fromarray(pink.astype(np.uint8)).save(tmp_path / "day" / name / "field.png")
    return tmp_path / "day"


@pytest.fixture
def reviewing(viewer, window, analyse, qtbot):
    def reviewing(folder, name="Sperm heads"):
        viewer.open(folder, plugin="napari-gametes")
        widget = analyse(name)
        qtbot.waitUntil(widget.panel.samples_dock.isVisible)
        return widget

    return reviewing


def column_values(widget, column="reviewed_class"):
    """Return a column's non-missing values, in order of cell id."""
    return cells_of(widget.review).set_index("id")[column].dropna().sort_index().tolist()


def add_name(panel, setting, name, type_keys):
    panel.legend.fields[setting].setFocus()
    type_keys([*name, Qt.Key.Key_Return])


def assert_fits_the_screen(window, widget):
    QApplication.processEvents()
    gallery = widget.panel.gallery
    page = widget.tabs.currentWidget()
    assert isinstance(page, QScrollArea) and not page.verticalScrollBar().maximum()
    assert not page.horizontalScrollBar().maximum() and (window.width(), window.height()) == SCREEN
    assert gallery.viewport().height() >= 3 * gallery.gridSize().height()


def test_keys_work_wherever_the_focus_is_and_never_reach_naparis_tools(viewer, window, reviewing, samples, type_keys):
    widget = reviewing(samples)
    panel = widget.panel
    masks = panel.sync.masks
    canvas = window.findChild(QOpenGLWidget)
    layer_list = next(view for view in window.findChildren(QListView) if type(view).__name__ == "QtLayerList")
    type_keys("1")
    assert column_values(widget) == [] and "press N" in panel.card.image.text()
    type_keys("n")
    for place in (canvas, layer_list, widget.save_button, panel.browser.order):
        place.setFocus()
        assert place.hasFocus()
        type_keys("2ip7")
        assert masks.mode == "pan_zoom"
    assert column_values(widget) == ["non-normal"] * 4

    # Auto-repeat labels no further cell, and neither does typing into a field.
    canvas.setFocus()
    QApplication.sendEvent(canvas, QKeyEvent(QEvent.Type.KeyPress, Qt.Key.Key_1, Qt.KeyboardModifier(0), "1", True))
    add_name(panel, "classes", "Grade 2 r", type_keys)
    add_name(panel, "tags", "bent", type_keys)
    assert widget.review.analysis.settings.classes[3] == "grade 2 r" and len(column_values(widget)) == 4
    cell = panel.gallery.current
    type_keys("s4")
    assert (
        column_values(widget)[-1] == "grade 2 r"
        and column_values(widget, "tags") == ["bent"]
        and panel.gallery.current != cell
    )
    assert masks.get_color(cell)[:3] * 255 == pytest.approx(rgb(CLASSES[3]), abs=1)
    canvas.setFocus()
    QTest.keyClick(window.windowHandle(), Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert panel.gallery.current == cell and len(column_values(widget)) == 4

    # A class that is in use cannot be removed. Removing another does not change the remaining keys and colours.
    panel.legend.edited.emit("classes", "non-normal", "")
    assert "Some cells are 'non-normal'" in widget.error.text()
    panel.legend.edited.emit("classes", "debris", "")
    type_keys("34")
    assert column_values(widget)[4:] == ["grade 2 r"] and panel.gallery.tile(cell).colour == CLASSES[3]

    # An extra key press after the last cell changes nothing.
    panel.gallery.pick(panel.gallery.ids[-1])
    type_keys("12")
    assert column_values(widget)[5:] == ["normal"] and "last cell" in panel.card.image.text()

    widget.tabs.setCurrentIndex(0)
    QApplication.processEvents()
    canvas.setFocus()
    type_keys("2")
    assert masks.mode == "paint" and not panel.samples_dock.isVisible()


def test_counting_by_hand_and_moving_on_to_the_next_folder(
    viewer, window, reviewing, samples, type_keys, press, qtbot, monkeypatch
):
    widget = reviewing(samples)
    panel = widget.panel
    filters = panel.browser.filters
    assert_fits_the_screen(window, widget)
    assert panel.sync.masks.contour and [layer.name for layer in viewer.layers if layer.visible] == [
        "day",
        "day tails",
        "day outlines",
        "day heads",
    ]
    add_name(panel, "tags", "bent", type_keys)
    panel.samples.sample_clicked.emit("d")
    heads = (
        cells_of(widget.review)
        .query("sample == 'd'")
        .sort_values("status", key=lambda status: status != "scored", kind="stable")
    )
    assert list(panel.gallery.ids) == heads.id.tolist()

    # The selected head fills the middle of the canvas, is marked there, and is shown in colour on the card.
    canvas = window.findChild(QOpenGLWidget)
    assert viewer.dims.current_step[0] == 3 and panel.marker.isVisible()
    assert panel.marker.geometry().contains(canvas.rect().center())
    assert heads.length_px.iloc[0] * viewer.scene.camera.zoom > canvas.height() / 8
    shown = panel.card.image.pixmap().toImage().pixelColor(QPoint(120, 60))
    assert shown.red() > shown.blue() > shown.green()
    assert all(words in panel.card.details.text() for words in ("Sample d", "d/field.png", "Length"))

    filters.unreviewed.setChecked(True)
    type_keys("1s12r1")
    assert list(panel.gallery.ids) == heads.id.tolist()[5:]
    table = panel.samples.texts()
    assert list(table) == list("abcd") and table["a"]["Counted"] == "0 of 200"
    counted = [table["d"][heading] for heading in ("Counted", "normal", "non-normal", "tag: bent", "Reviewed")]
    assert counted == ["4 of 200", "3 (75%)", "1 (25%)", "1 (25%)", "5"]
    filters.unreviewed.setChecked(False)
    filters.cell_class.choose("non-normal")
    assert [panel.gallery.tile(cell).title for cell in panel.gallery.ids] == ["non-normal"]
    filters.cell_class.choose(None)
    filters.status.choose("rejected")
    assert panel.gallery.ids == (heads.id.iloc[3],)

    def fail(*arguments):
        raise InputError("The disk has gone.")

    with monkeypatch.context() as patch:
        patch.setattr(workflow_widget, "analyze_images", fail)
        press(widget, widget.run_button)
    assert widget.error.text() == "The disk has gone." and not panel.samples.texts() and not panel.gallery.ids
    press(widget, widget.run_button)
    assert panel.samples.texts() == table

    viewer.add_points(name="mine")
    viewer.open(samples / "a", plugin="napari-gametes")
    qtbot.waitUntil(lambda: [layer.name for layer in viewer.layers if layer.visible] == ["mine", "a"])
    assert viewer.scene.camera.center[-2:] == pytest.approx(viewer.layers["a"].extent.world.mean(axis=0))
    widget.discard_button.click()
    widget.open_folder(samples / "b")
    qtbot.waitUntil(lambda: [layer.name for layer in viewer.layers] == ["mine", "b"])


def test_oocytes_are_staged_by_key(viewer, window, reviewing, dish, type_keys):
    widget = reviewing(dish, "Oocyte")
    panel = widget.panel
    assert_fits_the_screen(window, widget)
    window.findChild(QOpenGLWidget).setFocus()
    panel.browser.order.setCurrentText("As found")
    type_keys("3314")
    (row,) = panel.samples.texts().values()
    assert [row[name] for name in ("Counted", "GV", "MI", "MII")] == ["4 of 4", "1 (25%)", "0 (0%)", "2 (50%)"]
    assert [panel.gallery.tile(cell).title for cell in panel.gallery.ids] == ["MII ✓", "MII ✓", "GV ✓", "degenerate ✓"]
    assert viewer.layers["dish contour"].edge_color[0, :3] * 255 == pytest.approx(rgb(CLASSES[2]), abs=1)
    assert viewer.layers.selection.active.mode == "pan_zoom" and len(viewer.layers["dish polar bodies"].data) == 3
