from functools import cache

import cv2
import numpy as np
import pytest
import tifffile
from helpers import cells_of, open_review, read, review_of

from napari_gametes import OocyteSettings, analyze_files
from napari_gametes.core.layers import ShapeEdit
from napari_gametes.oocyte.bodies import box_edits_to_corrections, list_bodies_with_planes
from napari_gametes.oocyte.simulate.still import oocyte_image
from napari_gametes.study.corrections.edits import corrections_from_shapes
from napari_gametes.vision.drawing import box_outline

CELL_PLANE, BODY_PLANE = 3, 5


@cache
def stack(seed=3, polar_body=True):
    """Nine planes. The cytoplasm is sharp in one, and all around it in another."""
    still = oocyte_image(seed, polar_body=polar_body)
    (cell,) = still.cells
    inside = cv2.fillPoly(np.zeros(still.image.shape, np.float32), [cell.membrane[:, ::-1].round().astype(int)], 1)
    inside = cv2.GaussianBlur(cv2.dilate(inside, np.ones((5, 5))), (0, 0), 1)

    def blurred(planes):
        return cv2.GaussianBlur(still.image.astype(np.float32), (0, 0), 0.01 + 2.5 * abs(planes))

    planes = [inside * blurred(z - CELL_PLANE) + (1 - inside) * blurred(z - BODY_PLANE) for z in range(9)]
    return np.clip(planes + np.random.default_rng(0).normal(0, 1, np.shape(planes)), 0, 255).astype(np.uint8), cell


def write_stack(path, planes, axes="ZYX"):
    path.parent.mkdir(exist_ok=True)
    tifffile.imwrite(path, np.array(planes), imagej=True, metadata={"axes": axes})
    return path


@pytest.mark.parametrize("polar_body", [True, False])
def test_a_cell_has_one_row_with_its_polar_body_from_another_plane(tmp_path, polar_body):
    planes, cell = stack(polar_body=polar_body)
    result = analyze_files([write_stack(tmp_path / "in/stack.tif", planes)], out := tmp_path / "out", OocyteSettings())
    (row,) = read(out, "oocytes").itertuples()
    assert (row.frame, row.polar_body, result.samples.scored[0]) == (CELL_PLANE, polar_body, 1)
    assert row.diameter_px == pytest.approx(2 * cell.radius, rel=0.02)
    assert tifffile.imread(out / "masks/stack.tif.tif").any(axis=(1, 2)).nonzero()[0].tolist() == [CELL_PLANE]
    if polar_body:
        assert row.polar_body_frame == BODY_PLANE
        np.testing.assert_allclose([row.polar_body_y, row.polar_body_x], cell.bodies[0].centre, atol=6)
        assert [plane for plane, _ in list_bodies_with_planes(open_review(out).results.stack)] == [BODY_PLANE]


def test_separate_cells_that_imagej_calls_slices_keep_their_rows(tmp_path):
    path = write_stack(tmp_path / "cells.tif", [oocyte_image(seed).image for seed in range(4)])
    review = review_of(path, OocyteSettings())
    assert cells_of(review).frame.tolist() == [0, 1, 2, 3] and review.summaries()[0]["distinct_scored"] == 4


def test_a_cell_can_be_corrected_in_any_plane_and_still_counts_once(tmp_path):
    planes, cell = stack()
    review = review_of(write_stack(tmp_path / "stack.tif", planes), OocyteSettings())
    ((plane, body),) = list_bodies_with_planes(review.results.stack)
    box = review.results.stack.to_layer_coordinates(box_outline(*body.box), plane)
    review.correct(box_edits_to_corrections(review.results.stack, ShapeEdit([box], [], [])))
    assert cells_of(review).polar_body.tolist() == [False] and not review.unplaced
    review.undo()
    review.correct(
        corrections_from_shapes(
            review.results.stack,
            ShapeEdit([], [review.results.stack.to_layer_coordinates(cell.membrane, 2)], ["polygon"]),
        )
    )
    assert cells_of(review)[["frame", "drawn", "polar_body_frame"]].to_numpy().tolist() == [[2, True, BODY_PLANE]]
