"""Findings, tails and the gate in a real window."""

import numpy as np
import pytest
from helpers import cells_of
from qtpy.QtTest import QTest

from napari_gametes.sperm.parts import names
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.sperm.simulate.look import Dyes, Look
from napari_gametes.sperm.stain.gate import Gate

EOSIN = Look(
    head_length=28,
    contrast=-0.4,
    tail_contrast=-0.25,
    acrosome=0.9,
    halo=0.2,
    dead=0.4,
    dyes=Dyes((1, 0.85, 1), second=(0, 0.7, 0.3)),
)


@pytest.fixture
def widget(viewer, open_widget, press):
    viewer.add_image(sperm_field(4, (560, 600), heads=8, touching=0, debris=0, margin=150, look=EOSIN).image, name="a")
    widget = open_widget("Sperm heads")
    widget.form.fields["stain"].value = "eosin"
    press(widget, widget.run_button)
    return widget


def test_keys_correct_the_findings_and_a_path_redraws_the_tail(viewer, widget, qtbot):
    gallery = widget.panel.gallery
    cell = int(cells_of(widget.review).query("tail == 'normal' and droplet == 'none' and viable == True")["id"].iloc[0])
    gallery.pick(cell)
    QTest.keyClicks(gallery, "tppva")
    row = widget.review.results.stack.cell(cell)
    assert (row["tail"], row["droplet"], row["viable"]) == ("bent", "distal", False)
    assert row["reviewed_acrosome"] == "damaged" and row["morphology"] == "acrosome"
    assert "tail bent, distal droplet, acrosome damaged, dead" in widget.panel.card.details.text()

    narrow = gallery.gridSize().width()
    QTest.keyClicks(gallery, "we")
    assert gallery.gridSize().width() > narrow and gallery.current == cell
    tails = viewer.layers["a tails"]
    assert viewer.layers.selection.active is tails and tails.mode == "add_polyline"
    (path,) = widget.review.results.stack.frames[0].cells.parts_named(row["row"], names.FLAGELLUM)
    neck = path.points[0]
    tip = neck + 3 * (neck - (row["y"], row["x"]))
    on_old_tail = tuple(path.points[-4].round().astype(int))  # its very tip touches another cell
    assert viewer.layers["a parts"].data[on_old_tail] == names.TAIL_CODE
    tails.add_paths([np.array([neck, tip])])
    qtbot.waitUntil(lambda: tails.mode == "pan_zoom")
    assert widget.review.results.stack.cell(cell)["flagellum_length_px"] == pytest.approx(
        np.hypot(*(tip - neck)), abs=0.1
    )
    assert viewer.layers["a parts"].data[on_old_tail] == 0


def test_a_dragged_gate_counts_heads_and_stays_in_the_protocol(widget):
    colour = widget.colour
    widget.tabs.setCurrentIndex(widget.tabs.count() - 1)
    assert [axis.currentText() for axis in colour.axes] == ["red, whole head", "green, whole head"]
    colour.new_button.click()
    heads = cells_of(widget.review).dropna(subset="viable")
    assert len(colour.dots.points()) == len(heads) == 8
    assert (
        heads.in_gate.tolist() == (heads.intensity_1 > (heads.intensity_1.min() + heads.intensity_1.max()) / 2).tolist()
    )
    assert "in the gate" in colour.percentages.text()

    before = Gate.from_text(widget.protocol.settings.gate)
    colour.polygon.translate((0, 1000))
    np.testing.assert_allclose(
        Gate.from_text(widget.protocol.settings.gate).corners, before.corners + (0, 1000), atol=0.1
    )
    assert widget.review.summaries()[0]["percent_in_gate"] == 0
    colour.clear_button.click()
    assert widget.protocol.settings.gate == "" and cells_of(widget.review).in_gate.isna().all()
