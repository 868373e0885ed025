import cv2
import numpy as np
import pytest
from helpers import cells_of, read, review_of, save

from napari_gametes import OocyteSettings, analyze_oocytes, open_frames
from napari_gametes.oocyte.simulate.cell import SPECIES
from napari_gametes.oocyte.simulate.still import oocyte_image
from napari_gametes.oocyte.stills.review import next_status
from napari_gametes.study.stills.labelling import set_class, set_label


def tables(condition, count=12, **options):
    stills = (oocyte_image(seed, SPECIES[seed % 3], condition=condition, **options) for seed in range(count))
    return [analyze_oocytes(still.image).table for still in stills]


@pytest.mark.parametrize("condition", ["cleaved", "fragmented", "cumulus", "blastocyst"])
def test_an_object_that_is_not_one_denuded_cell_has_its_status_and_is_not_scored(condition):
    named = [table for table in tables(condition) if table.status.tolist() == [condition]]
    assert len(named) >= 9
    assert all(table[["polar_body", "score", "diameter_px"]].isna().all(axis=None) for table in named)


def test_a_cumulus_complex_gets_its_oocytes_outline_and_its_own_area():
    for seed in range(12):
        still = oocyte_image(seed, radius=36, shape=(360, 360), condition="cumulus")
        result, true = analyze_oocytes(still.image), still.cells[0]
        assert result.cells.radii[0] == pytest.approx(true.radius, rel=0.1)
        area = result.table.complex_area_px[0]
        is_withheld = still.pipettes and np.isnan(area)  # where the glass joins it, its edge is unknown
        assert is_withheld or area == pytest.approx(cv2.contourArea(true.envelope.astype(np.float32)), rel=0.2)


@pytest.mark.parametrize(("file", "area"), [("dark-2-1.jpg", 10_700), ("dark-2-5.jpg", 14_700)])
def test_a_real_compact_complex_is_not_an_oocyte_without_a_polar_body(real_images, file, area):
    result = analyze_oocytes(real_images / "oocytes-dark/images" / file)
    assert result.table.status.tolist() == ["cumulus"] and 30 < result.cells.radii[0] < 45
    assert result.table.complex_area_px[0] == pytest.approx(area, rel=0.1)  # model-labelled


def test_the_corners_of_a_shrunken_cell_are_not_polar_bodies():
    assert sum(table.polar_body.tolist() == [False] for table in tables("shrunken", polar_body=False)) >= 11


def test_two_touching_polar_bodies_are_counted_separately():
    stills = [oocyte_image(seed, SPECIES[seed % 3], condition="touching bodies") for seed in range(24)]
    showing_both = [still for still in stills if len(still.cells[0].polar_bodies) == 2]
    assert np.mean([analyze_oocytes(still.image).table.polar_bodies.tolist() == [2] for still in showing_both]) > 2 / 3


def test_two_real_touching_polar_bodies_are_counted_separately(real_images):
    with open_frames(real_images / "oocytes/images/008.png") as frames:
        assert analyze_oocytes(frames.read(0)).table.polar_bodies.tolist() == [2]


@pytest.mark.parametrize("diameter", [26, 35])
def test_a_dish_of_small_cells_is_counted_but_not_scored(tmp_path, diameter):
    tiles = [oocyte_image(seed, radius=40, shape=(150, 150)).image for seed in range(16)]
    dish = np.block([[tile / np.median(tile) for tile in tiles[row::4]] for row in range(4)]) * 150
    small = cv2.resize(dish, None, fx=diameter / 80, fy=diameter / 80, interpolation=cv2.INTER_AREA)
    review = review_of(save(tmp_path / "dish.png", small.clip(0, 255).astype(np.uint8)), OocyteSettings())
    (summary,) = review.summaries()
    assert set(cells_of(review).status) == {"unresolved"} and summary["distinct_cells"] >= 15
    assert np.isnan(summary["percent_visible"]) and "No cell could be scored" in summary["note"]


def test_an_embryo_counts_in_the_stages_once_it_has_a_class_and_the_user_can_override_its_status(tmp_path):
    save(tmp_path / "dish/0.png", oocyte_image(3).image)
    save(tmp_path / "dish/1.png", oocyte_image(1, "mouse", condition="cleaved").image)
    review = review_of(tmp_path / "dish", OocyteSettings())
    set_class(review, 1, "mii")
    (summary,) = review.summaries()
    assert summary["percent_mii"] == 100 and "Left out until you assign a class: 1 cleaved" in summary["note"]
    set_class(review, 2, "degenerate")
    assert [review.summaries()[0][name] for name in ("percent_mii", "percent_visible")] == [50, 100]

    set_label(review, 2, "no polar body visible")
    next_status(review, 1)
    review.save(out := tmp_path / "out")
    cells = read(out, "oocytes")
    assert cells.status.tolist() == ["cleaved", "scored"] and cells.machine_status.tolist() == ["scored", "cleaved"]
    assert read(out, "polar_bodies").empty and read(out, "samples").percent_visible[0] == 0
