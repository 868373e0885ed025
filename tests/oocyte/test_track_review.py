import shutil
from functools import cache

import numpy as np
import pandas as pd
import pytest
import tifffile
from helpers import open_review, read

from napari_gametes import GametesError, OocyteSettings, track_file
from napari_gametes.core.layers import ShapeEdit
from napari_gametes.oocyte.simulate.enucleation import enucleation
from napari_gametes.oocyte.tracking.drawing import box_corners


@cache
def frames():
    return np.array([frame.image for frame in enucleation(2, "removed")])


@pytest.fixture(scope="module")
def tracked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tracked")
    tifffile.imwrite(folder / "video.tif", frames(), imagej=True, metadata={"axes": "TYX", "finterval": 0.05})
    track_file(folder / "video.tif", folder / "out", OocyteSettings(use_corrections=False))
    return folder


@pytest.fixture
def study(tracked, tmp_path):
    return shutil.copytree(tracked, tmp_path / "study")


def ending(review):
    last = review.results.tracks.events[-1]
    return last["event"], last["frame"]


def test_reopened_tracks_save_the_same_files_without_their_video(study):
    (study / "video.tif").unlink()
    open_review(study / "out").save(study / "copy")
    for table in ("oocytes", "polar_bodies", "events", "samples"):
        pd.testing.assert_frame_equal(read(study / "copy", table), read(study / "out", table))
    np.testing.assert_array_equal(*(tifffile.imread(study / out / "masks/video.tif.tif") for out in ("out", "copy")))


@pytest.mark.parametrize("plane", [5, 35, 60, 95])
def test_confirming_the_detections_changes_no_event(study, plane):
    review = open_review(study / "out")
    events, states = review.results.tracks.events, review.results.tracks.table("state", "reason")
    review.correct(review.results.accept(plane, 1))
    assert review.results.tracks.cells[plane][0]["reviewed_polar_body"] is not None
    assert review.results.tracks.events == events and review.results.tracks.table("state", "reason").equals(states)


def test_the_user_can_mark_a_removal_and_undo_it(study):
    review = open_review(study / "out")
    machines = name, frame = ending(review)
    assert name == "disappeared"
    review.correct(review.results.mark_not_removed(95, 1))
    assert ending(review) == ("hidden", frame)
    assert [review.results.tracks.cells[-1][0][column] for column in ("state", "machine_state")] == [
        "hidden",
        "disappeared",
    ]
    review.correct(review.results.mark_removed(frame - 4, 1))
    assert ending(review) == ("disappeared", frame - 4)
    assert not any(review.results.tracks.bodies[frame - 4 :]) and review.results.tracks.bodies[frame - 5]
    review.undo()
    review.undo()
    assert ending(review) == machines and review.results.tracks.bodies[frame - 4]
    with pytest.raises(GametesError, match="no polar body before"):
        review.correct(review.results.mark_removed(1, 1))


def test_a_false_stretch_and_a_false_cell_lose_their_events(study):
    review = open_review(study / "out")
    events = review.results.tracks.events
    review.correct(review.results.reject_stretch(0, 1))
    assert [event["event"] for event in review.results.tracks.events] == ["appeared", "in_position", "disappeared"]
    review.correct(review.results.leave_out(50, 1))
    assert not review.results.tracks.events and set(review.results.tracks.table("status").status) == {"rejected"}
    assert review.save(study / "out").samples[["scored", "excluded", "events"]].to_numpy().tolist() == [[0, 1, 0]]
    review.undo()
    review.undo()
    assert review.results.tracks.events == events


def test_shapes_correct_one_frame_and_are_kept_without_the_video_and_after_a_new_run(study, user_folders):
    review = open_review(study / "out")
    before = review.results.tracks.table("label", "area_px", "clock")
    contour, box = review.results.tracks.outlines[50][0], box_corners(review.results.tracks.bodies[55][0])
    smaller = contour.mean(0) + 0.95 * (contour - contour.mean(0))
    review.correct(review.results.edit_contours(50, ShapeEdit([contour], [smaller], ["polygon"])))
    review.correct(review.results.edit_boxes(55, ShapeEdit([box], [box + (8, 0)], ["rectangle"])))
    review.correct(review.results.edit_contours(58, ShapeEdit([review.results.tracks.outlines[58][0]], [], [])))
    assert not review.results.tracks.cells[58]
    review.correct(review.results.edit_contours(58, ShapeEdit([], [contour], ["polygon"])))
    now = review.results.tracks.table("label", "area_px", "clock")
    assert now.label.eq(1).all() and now.area_px[50] == pytest.approx(0.95**2 * before.area_px[50], rel=0.01)
    assert now.clock[55] > before.clock[55] + 0.1 and now.drop([50, 55, 58]).equals(before.drop([50, 55, 58]))

    result = track_file(study / "video.tif", study / "again")
    assert (result.corrections, result.unplaced) == (6, 0)
    np.testing.assert_allclose(read(study / "again", "oocytes").area_px, now.area_px, rtol=1e-4)
    (study / "video.tif").unlink()
    shutil.rmtree(user_folders)
    np.testing.assert_allclose(
        open_review(study / "again").results.tracks.table("area_px").area_px, now.area_px, rtol=1e-4
    )


def test_another_video_under_the_same_name_is_not_measured_as_this_one(study):
    tifffile.imwrite(study / "video.tif", frames()[:, ::-1], imagej=True, metadata={"axes": "TYX"})
    review = open_review(study / "out")
    assert review.images.try_read(0) is None
    review.correct(
        review.results.edit_contours(50, ShapeEdit([], [review.results.tracks.outlines[50][0] + 3], ["polygon"]))
    )
    assert "cannot be measured" in review.warnings[-1] and not review.results.tracks.cells[50][0]["drawn"]


def test_a_damaged_record_is_reported(study):
    stored = study / "out/cells/video.tif.zip"
    stored.write_bytes(stored.read_bytes()[:-500])
    with pytest.raises(GametesError, match="Track the sequence again"):
        open_review(study / "out")
