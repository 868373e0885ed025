"""Pipettes, and the cells that they hold and dent."""

import numpy as np
import pandas as pd
import pytest
from helpers import cells_of, open_review, read, review_of, save

from napari_gametes import OocyteSettings, analyze_oocytes
from napari_gametes.core.layers import ShapeEdit
from napari_gametes.oocyte.pipettes import Pipette, pipette_edits_to_corrections, pipettes_of
from napari_gametes.oocyte.simulate.enucleation import enucleation
from napari_gametes.oocyte.simulate.still import varied_oocyte_image
from napari_gametes.oocyte.stills import extract
from napari_gametes.vision.geometry import length_of, wrap_angle


@pytest.fixture(scope="module")
def at_rest():
    """A held cell whose polar body faces the needle, which is 2.6 radii of 64 pixels from its centre."""
    return list(enucleation(2, "turned away"))[45]


@pytest.fixture
def review(at_rest, tmp_path):
    return review_of(save(tmp_path / "dish/a.png", at_rest.image), OocyteSettings(pixel_size=0.5))


def lines(review):
    frame = review.results.stack.frames[0]
    return [pipette.line_to_border(frame.place.shape) for pipette in pipettes_of(frame.cells)]


def edit(review, now):
    review.correct(
        pipette_edits_to_corrections(review.results.stack, ShapeEdit(lines(review), now, ["line"] * len(now)))
    )


def test_tips_and_axes_are_found_and_none_is_invented():
    right, invented = [], 0
    for still in filter(lambda still: still.cells, map(varied_oocyte_image, range(90))):
        found = analyze_oocytes(still.image).pipettes.set_index("kind")
        invented += len(set(found.index) - {true.kind for true in still.pipettes})
        for true in still.pipettes:
            if true.tip.min() > 3 and true.tip.max() < len(still.image) - 4:
                row = found.reindex([true.kind]).iloc[0]
                is_near = length_of(true.tip - (row.tip_y, row.tip_x)) < 0.25 * still.cells[0].radius
                right.append(is_near and abs(wrap_angle(np.radians(row.angle_deg) - true.angle)) < np.radians(8))
    assert len(right) > 40 and np.mean(right) > 0.8 and invented <= 1


def test_the_offset_leads_from_the_tip_to_the_polar_body(review, at_rest, tmp_path):
    true = at_rest.cell.bodies[0].centre - at_rest.cell.centre - (0, 2.6 * 64)
    cell = cells_of(review).iloc[0]
    assert (cell.tip_to_body_y_px, cell.tip_to_body_x_px) == pytest.approx(true, abs=8)
    assert cell.tip_to_body_x_um == cell.tip_to_body_x_px / 2
    review.save(tmp_path / "out")
    assert read(tmp_path / "out", "pipettes").kind.tolist() == ["holding", "injection"]


def test_pipettes_are_moved_deleted_and_drawn(review, tmp_path):
    holder, needle = lines(review)
    before = cells_of(review).tip_to_body_x_px[0]
    edit(review, [holder, needle - (0, 30)])
    assert cells_of(review).tip_to_body_x_px[0] == pytest.approx(before + 30, abs=0.1)
    edit(review, [holder])
    assert np.isnan(cells_of(review).tip_to_body_x_px[0]) and len(lines(review)) == 1
    edit(review, [holder, np.array([[100.0, 410], [100, 300]])])  # drawn toward the tip
    review.save(tmp_path / "out")
    drawn = read(tmp_path / "out", "pipettes").iloc[1]
    assert (drawn.kind, drawn.tip_y, drawn.tip_x, drawn.angle_deg) == ("injection", 100, 300, 0)
    assert lines(open_review(tmp_path / "out"))[1][0].tolist() == [100, 300] and not review.unplaced


@pytest.mark.parametrize(
    ("kind", "beyond", "is_seen"), [("holding", -5, False), ("injection", -40, False), ("injection", -8, True)]
)
def test_nothing_in_the_holders_mouth_or_on_the_needles_shaft_is_a_polar_body(
    at_rest, monkeypatch, kind, beyond, is_seen
):
    pipette = Pipette(kind, at_rest.cell.bodies[0].centre + (0, beyond), 0.0, 1.0)
    monkeypatch.setattr(extract, "find_pipettes", lambda *_: [pipette])
    assert analyze_oocytes(at_rest.image).table.polar_body.tolist() == [is_seen]


def test_real_pipettes_are_found_and_no_polar_body_lies_at_them(real_images):
    folder = real_images / "oocytes-held"
    true = pd.read_csv(folder / "pipettes.csv")
    results = {file: analyze_oocytes(folder / "images" / file) for file in true.file.unique()}
    found = pd.concat([result.pipettes.assign(file=file) for file, result in results.items()])
    both = true.merge(found, on=["file", "kind"], how="left")
    is_near = np.hypot(both.tip_y_x - both.tip_y_y, both.tip_x_x - both.tip_x_y) < 24
    assert (is_near.groupby(both.kind).mean() >= (0.9, 0.75)).all()
    assert not results["017.png"].polar_bodies.clock.between(2.5, 4).any()
    assert results["072.png"].table.polar_bodies.tolist() == [1]  # the fold in its deep dent is no second one


def test_as_published_the_table_of_pipettes_is_written_empty(at_rest, tmp_path):
    review_of(save(tmp_path / "dish/a.png", at_rest.image), OocyteSettings(as_published=True)).save(tmp_path / "out")
    table = read(tmp_path / "out", "pipettes")
    assert table.empty and {"kind", "tip_y", "tip_x", "angle_deg"} <= set(table.columns)
