import numpy as np
import pytest
from helpers import cells_of, open_review, review_of, save

from napari_gametes import OocyteSettings
from napari_gametes.core.layers import ShapeEdit
from napari_gametes.oocyte.bodies import box_edits_to_corrections, list_bodies_with_planes
from napari_gametes.oocyte.simulate.still import oocyte_image
from napari_gametes.oocyte.zona import edge_paths, zona_edits_to_corrections
from napari_gametes.study.corrections.edits import corrections_from_shapes
from napari_gametes.study.stills.labelling import set_label
from napari_gametes.vision.drawing import box_outline
from napari_gametes.vision.geometry import ray_angles, unit_vector


@pytest.fixture
def review(tmp_path):
    return review_of(save(tmp_path / "dish/a.png", oocyte_image(1, "human").image), OocyteSettings())


def body_area(review):
    return review.results.stack.frames[0].tables["polar_bodies"]["area_px"].item()


def paths(review):
    return [path.points for path in edge_paths(review.results.stack)]


@pytest.mark.parametrize("step", [(0.2, 0), (2, -3), (-9, 9), (40, 5)])
def test_moving_a_box_keeps_the_polar_bodys_area(review, step):
    ((_, body),) = list_bodies_with_planes(review.results.stack)
    area, box = body_area(review), box_outline(*body.box)
    review.correct(
        box_edits_to_corrections(
            review.results.stack, ShapeEdit([box], [box + step], ["rectangle"], review.images.read)
        )
    )
    assert body_area(review) == pytest.approx(area, rel=0.01)
    np.testing.assert_allclose(list_bodies_with_planes(review.results.stack)[0][1].centre, body.centre + step, atol=0.6)


def test_a_box_that_is_drawn_around_a_polar_body_gives_about_its_area(review):
    ((_, body),) = list_bodies_with_planes(review.results.stack)
    area = body_area(review)
    set_label(review, 1, "no polar body visible")
    loose = box_outline(*np.add(body.box, (-4, -4, 4, 4)))
    review.correct(
        box_edits_to_corrections(review.results.stack, ShapeEdit([], [loose], ["rectangle"], review.images.read))
    )
    assert body_area(review) == pytest.approx(area, rel=0.1)


def test_the_zona_is_edited_deleted_and_redrawn(review, tmp_path):
    cell = cells_of(review).iloc[0]
    centre = np.array([cell.y, cell.x])
    shown = paths(review)
    moved = [
        path.points + 4 * unit_vector(np.arctan2(*(path.points - centre).T)) * (path.name == "zona outer")
        for path in edge_paths(review.results.stack)
    ]
    review.correct(zona_edits_to_corrections(review.results.stack, ShapeEdit(shown, moved, ["path"] * len(moved))))
    assert cells_of(review).zona_thickness_px[0] == pytest.approx(cell.zona_thickness_px + 4, abs=0.5)

    review.correct(zona_edits_to_corrections(review.results.stack, ShapeEdit(paths(review), [], [])))
    assert np.isnan(cells_of(review).zona_thickness_px[0]) and not paths(review)
    for radius in (125, 100):
        circle = centre + radius * unit_vector(ray_angles(12))
        kinds = ["path"] * len(paths(review)) + ["polygon"]
        review.correct(
            zona_edits_to_corrections(review.results.stack, ShapeEdit(paths(review), [*paths(review), circle], kinds))
        )
    review.save(tmp_path / "out")
    assert cells_of(open_review(tmp_path / "out")).zona_thickness_px[0] == pytest.approx(25, abs=0.5)
    assert not review.unplaced


def test_a_drawn_cell_is_marked_as_drawn(review):
    outline = review.results.stack.frames[0].cells.outlines[0]
    assert cells_of(review).drawn.tolist() == [False]
    review.correct(corrections_from_shapes(review.results.stack, ShapeEdit([outline], [outline + 1], ["polygon"])))
    assert cells_of(review).drawn.tolist() == [True]
