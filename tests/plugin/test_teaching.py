import numpy as np
from helpers import cells_of, grainy_heads, save
from qtpy.QtCore import QPoint, Qt

from napari_gametes import analyze_sperm, export_protocol

FINDER_TAB = 5


def click(viewer, qtbot, point):
    """Click with the mouse on a (y, x) point of the current plane."""
    canvas = viewer.window._qt_viewer.canvas.native
    viewer.scene.camera.center = point
    qtbot.wait(20)
    qtbot.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=QPoint(canvas.width() // 2, canvas.height() // 2))


def heads_by_plane(widget):
    heads = cells_of(widget.review).query("status not in ('debris', 'rejected')")
    return np.bincount(heads.plane.to_numpy(int), minlength=2).tolist()


def test_clicks_correct_one_field_and_teaching_reanalyses_all(viewer, analyse, press, qtbot, tmp_path):
    for name, seed in (("a", 2), ("b", 1)):
        save(tmp_path / f"in/{name}.png", grainy_heads(seed, heads=18)[0])
    viewer.open(tmp_path / "in", plugin="napari-gametes")
    widget = analyse()
    teaching = widget.teaching
    untaught = heads_by_plane(widget)[0]
    viewer.dims.set_current_step(0, 1)
    viewer.scene.camera.zoom = 3
    widget.tabs.setCurrentIndex(FINDER_TAB)
    teaching.marking.click()

    for head in cells_of(widget.review).query("plane == 1 and status != 'debris'").itertuples():
        click(viewer, qtbot, (head.y, head.x))
    assert heads_by_plane(widget) == [untaught, 0]
    for centre in grainy_heads(1, heads=18)[1]:
        click(viewer, qtbot, centre)
    assert heads_by_plane(widget) == [untaught, 18]
    masks = widget.panel.sync.masks
    for cell in cells_of(widget.review).query("plane == 1").itertuples():
        assert (masks.get_color(cell.id)[3] > 0) == (cell.status not in ("debris", "rejected"))
    assert teaching.use_field.isChecked()
    assert teaching.marks.text() == "Fields to teach from: 1. Marked heads in them: 18."

    press(widget, teaching.teach_button)
    assert "Before: " in teaching.report.text() and "is kept" in teaching.report.text()
    assert untaught < 12 and heads_by_plane(widget)[0] >= 16
    assert widget.tabs.currentIndex() == FINDER_TAB and not widget.stale.label.isVisible()
    teaching.export(tmp_path / "finder.npz")
    in_script = analyze_sperm(grainy_heads(2, heads=18)[0], finder=tmp_path / "finder.npz").table
    assert (in_script.status != "debris").sum() == heads_by_plane(widget)[0]
    export_protocol(widget.protocol, tmp_path / "lab.gametes")
    assert analyze_sperm(grainy_heads(2, heads=18)[0], protocol=tmp_path / "lab.gametes").table.equals(in_script)


def test_leaving_the_tab_stops_marking(viewer, analyse, qtbot, fields):
    viewer.add_image(fields[0].image)
    widget = analyse()
    widget.tabs.setCurrentIndex(FINDER_TAB)
    widget.teaching.marking.click()
    widget.tabs.setCurrentIndex(1)
    click(viewer, qtbot, fields[0].heads[0].centre)
    assert not (cells_of(widget.review).status == "rejected").any() and widget.panel.gallery.current > 0
