"""The Train tabs collect cells across days, and show the results of the last training only."""

import shutil

from helpers import scored_ids

from napari_gametes import export_labelled_cells
from napari_gametes.io.discovery import class_folders
from napari_gametes.oocyte.classify.library import Library
from napari_gametes.oocyte.stills.review import accept
from napari_gametes.study.stills.labelling import set_class


def label(widget, *classes):
    for cell, name in zip(scored_ids(widget.review), classes, strict=False):
        set_class(widget.review, cell, name)


def rows_of(matrix):
    """Return the number of cells in each row of a confusion table."""
    return {
        matrix.verticalHeaderItem(row).text(): sum(
            int(matrix.item(row, at).text()) for at in range(matrix.columnCount())
        )
        for row in range(matrix.rowCount())
    }


def test_heads_of_two_days_train_one_model(viewer, analyse, press, qtbot, study, tmp_path):
    viewer.open(study / "boar A", plugin="napari-gametes")
    widget = analyse()
    label(widget, *["round"] * 5, *["tapered"] * 3)
    qtbot.waitUntil(lambda: "2 more tapered" in widget.training.needs.text())
    press(widget, widget.training.review_button)
    assert "2 more tapered" in widget.error.text()
    label(widget, *["round"] * 6)
    viewer.window.remove_dock_widget(widget)
    viewer.layers.clear()
    shutil.rmtree(study / "boar A")

    viewer.open(study / "boar B", plugin="napari-gametes")
    widget = analyse()
    training = widget.training
    label(widget, *["tapered"] * 3, "giant")
    press(widget, training.review_button)
    assert rows_of(training.figures.matrix) == {"round": 6, "tapered": 5}
    assert "giant (1)" in training.report.text() and widget.model.value.classes == ("round", "tapered")

    training.cells.export(study)
    qtbot.waitUntil(lambda: not widget.task.busy)
    exported = {name: len(files) for name, files in class_folders(study / "labelled cells").items()}
    assert (
        exported == {"round": 6, "tapered": 5, "giant": 1} == export_labelled_cells(widget.protocol, tmp_path / "out")
    )

    (tmp_path / "empty").mkdir()
    training.train_on_folder(tmp_path / "empty")
    qtbot.waitUntil(lambda: not widget.task.busy)
    assert "one subfolder" in widget.error.text()
    assert not rows_of(training.figures.matrix) and not training.report.text()

    training.cells.forget()
    qtbot.waitUntil(lambda: "The 4 in this review join" in training.cells.summary.text())
    assert not list(widget.protocol.cells_folder.glob("*.npz"))


def test_oocytes_learn_their_classes_from_the_review(viewer, analyse, press, qtbot, stage_folders, tmp_path):
    for stage in ("degenerate", "mii"):
        shutil.copytree(stage_folders / "train" / stage, tmp_path / "dish" / stage)
    viewer.open(tmp_path / "dish", plugin="napari-gametes")
    widget = analyse("Oocyte")
    training = widget.training
    press(widget, training.review_button)
    assert "5 cells in each of two classes" in widget.error.text() and "confirm or reject" in widget.error.text()
    label(widget, *["degenerate"] * 6, *["MII"] * 6)
    press(widget, training.review_button)
    assert rows_of(training.figures.matrix) == {"degenerate": 6, "MII": 6}
    assert widget.model.value.classes == ("degenerate", "mii")

    assert training.minimumSizeHint().width() <= 366 and training.minimumSizeHint().height() <= 500

    accept(widget.review, scored_ids(widget.review)[-1])
    library = Library(training.library.value)
    viewer.window.remove_dock_widget(widget)
    assert len(library.patches()) == 1
