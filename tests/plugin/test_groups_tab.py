"""The Groups tab."""

from helpers import read, save, small_field
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QLineEdit, QTableWidgetSelectionRange

from napari_gametes.plugin.groups import panel


def test_groups_are_typed_compared_and_saved(viewer, open_widget, press, qtbot, tmp_path, monkeypatch, save_results):
    for number in range(1, 5):
        save(tmp_path / f"in/{number}/field.png", small_field(number))
    widget = open_widget("Sperm heads")
    widget.open_folder(tmp_path / "in")
    qtbot.waitUntil(lambda: not widget.task.busy)
    press(widget, widget.run_button)
    groups = widget.groups
    table = groups.table
    widget.tabs.setCurrentWidget(groups.parent().parent())
    layer_count = len(viewer.layers)

    table.setCurrentCell(0, 0)
    table.setRangeSelected(QTableWidgetSelectionRange(0, 0, 3, 0), True)
    qtbot.keyClick(table, "a")
    qtbot.keyClick(table.findChild(QLineEdit), Qt.Key.Key_Return)
    assert table.item(3, 0).text() == "a"  # at once, or the next row's first letter would be added
    assert "takes samples in two groups" in groups.warnings.text() and not groups.chart.isVisible()
    table.setCurrentCell(2, 0)
    QApplication.clipboard().setText("b\t7\r\nb\t8\r\nbeyond the table\r\n")
    qtbot.keyClick(table, "v", Qt.KeyboardModifier.ControlModifier)
    assert "2 and 2 animals; Welch's t-test" in groups.chart.tests.text()
    qtbot.keyClick(table, Qt.Key.Key_Delete)
    assert "no group, and that are not compared: '3'" in groups.warnings.text() and len(viewer.layers) == layer_count
    qtbot.keyClick(table, "z", Qt.KeyboardModifier.ControlModifier)

    (sheet := tmp_path / "sheet.csv").write_text("sample,group\n1,other")
    monkeypatch.setattr(panel, "confirm", lambda *_: False)
    groups.open_sheet(sheet)
    press(widget, widget.run_button)
    widget.tabs.setCurrentIndex(4)
    measure, least, _ = groups.limits.lines[-1]
    measure.setCurrentText("Scored")
    qtbot.keyClicks(least, "200\r")
    assert widget.form.value("limits") == "scored >= 200"
    groups.chart.export(tmp_path / "plots")
    assert {"area_px.svg", "area_px.png"} <= {path.name for path in (tmp_path / "plots").iterdir()}
    save_results(widget, tmp_path / "out")
    samples = read(tmp_path / "out", "samples")
    assert samples.group.tolist() == ["a", "a", "b", "b"] and set(samples.limits) == {"fail"}

    viewer.layers.clear()
    widget.open_folder(tmp_path / "in")
    qtbot.waitUntil(lambda: not widget.task.busy)
    press(widget, widget.run_button)
    assert [row["group"] for row in widget.review.sheet.rows.values()] == ["a", "a", "b", "b"]
