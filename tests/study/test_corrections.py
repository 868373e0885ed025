"""Corrections to stills: labelling, drawing, erasing and undoing, in a review and in a batch."""

import shutil

import numpy as np
import pytest
from helpers import cells_of, nearest, open_review, read, review_of, scored_ids, tables

from napari_gametes import OocyteSettings, SpermSettings, analyze_files
from napari_gametes.core.corrections import CONFIRMED, last_labels
from napari_gametes.core.errors import ResultsError
from napari_gametes.oocyte.bodies import NO_POLAR_BODY, make_box_correction
from napari_gametes.oocyte.stills.review import accept, library_patches
from napari_gametes.study.corrections.edits import corrections_from_labels
from napari_gametes.study.stills.labelling import set_label
from napari_gametes.vision.geometry import radii_of, star_polygon

SPERM = SpermSettings()


def test_a_users_label_overrides_the_model_and_survives_reruns_and_moves(study, deviation_model, tmp_path):
    review = review_of(study, model=deviation_model)
    first, second = cells_of(review).query("`class` == 'normal'")["id"][:2]
    set_label(review, first, "non-normal")
    set_label(review, second, "rejected")
    review.change_settings(threshold=99.0)
    place = cells_of(review).set_index("id").loc[[first, second], ["file", "y", "x"]]

    def check(table):
        rows, gaps = nearest(table[table.file == place.file.iloc[0]], place[["y", "x"]].to_numpy())
        assert gaps.max() < 3 and rows.status.tolist() == ["scored", "rejected"]
        assert (rows["class"][0], rows.reviewed_class[0]) == ("non-normal", "non-normal")
        assert rows.machine_class[0] != "non-normal"

    check(cells_of(review))
    check(cells_of(review_of(study, model=deviation_model)))  # nothing was saved by hand, as after a crash
    review.save(out := tmp_path / "out")
    check(read(out, "heads"))
    analyze_files(study, out, SpermSettings(head_length=40), overwrite=True)
    check(read(out, "heads"))
    shutil.rmtree(study)
    check(cells_of(open_review(shutil.move(out, tmp_path / "moved"))))


def test_a_saved_review_equals_a_batch_run(study, tmp_path):
    review_of(study).save(tmp_path / "saved")
    analyze_files(study, tmp_path / "batch", SPERM)
    assert tables(tmp_path / "saved") == tables(tmp_path / "batch")
    with pytest.raises(ResultsError, match="other inputs"):
        review_of(study / "boar A").save(tmp_path / "batch")


def test_a_correction_without_a_cell_is_kept_and_reported(study, tmp_path):
    analyze_files(study, out := tmp_path / "out", SPERM)
    review = open_review(out)
    set_label(review, scored_ids(review)[0], "non-normal")
    assert analyze_files(study, out, SpermSettings(head_length=400), overwrite=True).unplaced == 1
    assert read(out, "unplaced_corrections").value.tolist() == ["non-normal"]
    assert "match no cell" in (out / "report.html").read_text("utf-8")
    assert analyze_files(study, out, SPERM, overwrite=True).unplaced == 0
    assert read(out, "heads").reviewed_class.notna().sum() == 1


def test_a_line_truncated_by_a_crash_loses_no_other_correction(study, tmp_path, user_folders):
    analyze_files(study, out := tmp_path / "out", SPERM)
    for index in range(2):
        review = open_review(out)
        set_label(review, scored_ids(review)[index], "normal")
        with (out / "corrections.jsonl").open("a") as journal:
            journal.write('{"format": 1, "step": 17')
        shutil.rmtree(user_folders)
    assert cells_of(open_review(out)).reviewed_class.notna().sum() == 2


def test_erasing_splitting_and_drawing_are_measured_undone_and_seen_by_a_batch(study, tmp_path):
    analyze_files(image := study / "boar A/field 0.png", out := tmp_path / "out", SPERM)
    review = open_review(out)
    before, (erased, split) = cells_of(review), scored_ids(review)[:2]
    mask, cut = review.results.stack.mask(0), round(before.set_index("id").y[split])
    mask[mask == erased] = 0
    mask[cut - 1 : cut + 1][mask[cut - 1 : cut + 1] == split] = 0
    mask[4:14, 300:330] = 99
    review.correct(corrections_from_labels(review.results.stack, mask))
    after = cells_of(review).set_index("id")
    assert erased not in after.index and len(after) == len(before) + 1
    assert (
        after.area_px[99] == pytest.approx(300, rel=0.02)
        and after.area_px[split] < 0.7 * before.set_index("id").area_px[split]
    )
    assert not corrections_from_labels(review.results.stack, review.results.stack.mask(0))
    analyze_files(image, out, SPERM)
    np.testing.assert_allclose(read(out, "heads").area_px, after.area_px, atol=1e-3)
    review.undo()
    assert cells_of(review).equals(before)


def test_polar_bodies_can_be_accepted_rejected_and_added(dish, tmp_path):
    review = review_of(dish, OocyteSettings())
    accept(review, 1)
    set_label(review, 2, NO_POLAR_BODY)
    y, x = review.results.stack.frames[3].cells.outlines[0, 0]
    review.correct([make_box_correction(review.results.stack.frames[3].place, (y - 10, x, y + 10, x + 16), CONFIRMED)])
    review.save(tmp_path / "out")
    cells = read(tmp_path / "out", "oocytes")
    assert cells.polar_body.tolist() == [True, False, True, True]
    assert cells.machine_polar_body.tolist() == [True, True, True, False]
    assert cells.reviewed_polar_body.fillna("").tolist() == [True, False, "", True]
    assert cells.clock[3] == pytest.approx(3, abs=0.05)
    for automatic, expected in ((False, []), (True, [(True, "automatic")])):
        marks = [(patch.positive, patch.labelled_by) for patch in library_patches(review, automatic)[0]]
        assert marks == [(True, "person"), (False, "person"), *expected, (True, "person")]


def test_only_reviewed_images_replace_their_patches_in_a_library(dish):
    review = review_of(dish, OocyteSettings())
    assert library_patches(review, automatic=True)[1] == ()
    accept(review, 2)
    review.undo()
    patches, (replaced,) = library_patches(review, automatic=False)
    assert not patches and replaced.startswith("1.png")


def test_the_ring_search_refuses_a_cosine_threshold(gametes, dish, tmp_path):
    status, output = gametes(
        "oocyte", "analyze", dish, "--out", tmp_path, "--search", "ring", "--cosine-threshold", 0.5
    )
    assert status == 2 and "no cosine threshold" in output


def test_a_correction_can_name_a_part(dish, tmp_path):
    review = review_of(dish / "0.png", OocyteSettings())
    frame, before = review.results.stack.frames[0], cells_of(review)
    centre = frame.cells.centres[0]
    radii = radii_of(frame.cells.outlines[0], centre, 90)
    for part, distance in (("zona inner", 10), ("zona outer", 25)):
        edge = tuple(map(tuple, star_polygon(centre, radii + distance).tolist()))
        review.correct([frame.place.correction("outline", centre, part=part, outline=edge)])
    review.correct([frame.place.correction("label", centre, part="zona outer", value="rejected")])
    review.save(out := tmp_path / "out")
    analyze_files(dish / "0.png", out, OocyteSettings())
    cell = read(out, "oocytes").iloc[0]
    assert (cell.zona_thickness_px, cell.perivitelline_width_px) == pytest.approx((15, 10), abs=0.2)
    assert cell.status == "scored" and cell.area_px == pytest.approx(before.area_px[0]), "the cell itself is unchanged"
    assert last_labels(frame.cells, review.results.stack.frames[0].corrections, "zona outer").tolist() == ["rejected"]

    review.correct([frame.place.correction("erase", centre, part="zona outer")])
    assert np.isnan(cells_of(review).zona_thickness_px[0]) and len(cells_of(review)) == 1
    for _ in range(4):
        review.undo()
    assert cells_of(review).equals(before)
