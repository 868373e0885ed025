"""Labelled cells gather in a store, follow their labels, and leave as class folders."""

import shutil

import numpy as np
import pytest
from helpers import open_review, review_of, save, scored_ids, small_field
from skimage.segmentation import expand_labels

from napari_gametes import GametesError, SpermSettings, open_frames
from napari_gametes.analyses import analysis_for
from napari_gametes.io.archive import read_archive, write_archive
from napari_gametes.io.class_names import class_name, folder_name
from napari_gametes.io.discovery import class_folders
from napari_gametes.io.video import write_video
from napari_gametes.sperm.classify.labelled import read_crops
from napari_gametes.sperm.review import gathered_heads
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.study.images import ImageSet
from napari_gametes.study.labelled.export import free_folder_in, write_class_folders
from napari_gametes.study.labelled.gatherer import Gatherer
from napari_gametes.study.labelled.store import CellStore
from napari_gametes.study.opening import analyze_images


@pytest.fixture
def gatherer(tmp_path):
    gatherer = Gatherer(tmp_path / "cells")
    yield gatherer
    gatherer.close()


@pytest.fixture
def gather(gatherer):
    return lambda review, **options: gatherer.offer(review, at_once=True, **options).result()


def labelled(path, *classes, settings=None):
    review = review_of(path, settings)
    for cell, name in zip(scored_ids(review), classes, strict=False):
        review.set_class(cell, name)
    return review


def test_cells_gather_once_each_and_follow_their_labels(tmp_path, gatherer, gather):
    monday = labelled(save(tmp_path / "monday/a.png", small_field(1)), "round", "round", "tapered", "tapered")
    assert gather(monday).counts == {"round": 2, "tapered": 2}
    save(tmp_path / "tuesday/renamed.tif", small_field(1))
    shutil.rmtree(tmp_path / "monday")
    assert gather(labelled(save(tmp_path / "other/b.png", small_field(2)), "giant")).counts.total() == 5

    tuesday = review_of(tmp_path / "tuesday")
    assert gather(tuesday).counts.total() == 5
    first, second, third, *_ = scored_ids(tuesday)
    tuesday.set_class(first, "giant")
    tuesday.set_class(second, "")
    tuesday.set_label(third, "rejected")
    assert gather(tuesday).counts == {"giant": 2, "tapered": 1}
    tuesday.undo()
    gatherer.offer(tuesday)
    gatherer.close()
    assert CellStore(tmp_path / "cells").counts() == {"giant": 2, "tapered": 2}


def test_cells_outside_a_later_region_stay_and_looking_adds_none(tmp_path, gatherer, gather):
    path = save(tmp_path / "a.png", small_field(1))
    review = labelled(path, *["round"] * 7)
    looked_at = gather(review, adding=False)
    assert (looked_at.counts, looked_at.held_back) == ({}, {"round": 7})
    gather(review)
    upper_half = review_of(path, SpermSettings(region="0,0 150,400"))
    assert 0 < len(scored_ids(upper_half)) < 7
    upper_half.set_class(scored_ids(upper_half)[0], "tapered")
    assert gather(upper_half, adding=False).counts == {"round": 6, "tapered": 1}
    gatherer.forget_all()
    assert not gather(None).counts
    assert gather(review).counts == {"round": 7}


@pytest.mark.parametrize("outlined_by", ["paper", "mask"])
def test_heads_that_no_network_outlined_train_as_they_were_seen(outlined_by, tmp_path, gatherer, gather):
    field = sperm_field(1, (300, 400), heads=8, touching=0, margin=30)
    settings = SpermSettings(as_published=outlined_by == "paper")
    images = ImageSet.from_paths([save(tmp_path / "a.png", field.image)], settings)
    masks = {"paper": None, "mask": expand_labels(field.labels, 4)}[outlined_by]
    review = analyze_images(images, analysis_for(settings, None), masks)
    for cell in scored_ids(review):
        review.set_class(cell, "normal")
    gather(review)
    seen = review.stack.frames[0].cells
    kept = gathered_heads(gatherer.store.examples(), [], settings).heads
    assert np.sort(kept.poses.lengths) == pytest.approx(np.sort(seen[seen.status == "scored"].poses.lengths), rel=0.01)


def test_the_frames_of_a_video_gather_too(tmp_path, gather):
    write_video(tmp_path / "film.mp4", np.stack([small_field(1)] * 2)[..., None].repeat(3, axis=3), 10)
    gathered = gather(labelled(tmp_path / "film.mp4", "round"))
    assert (gathered.counts, gathered.problems) == ({"round": 1}, [])


def test_results_without_their_pictures_say_so_and_still_train(tmp_path, gather):
    labelled(save(tmp_path / "in/a.png", small_field(1)), "round", "tapered").save(tmp_path / "out")
    shutil.rmtree(tmp_path / "in")
    gathered = gather(open_review(tmp_path / "out"))
    assert not gathered.counts and "a.png is gone" in gathered.problems[0]
    assert gathered_heads([], gathered.left_out, SpermSettings()).classes.tolist() == ["round", "tapered"]


def test_a_damaged_file_is_made_anew_and_a_newer_one_is_left_alone(tmp_path, gather):
    review = labelled(save(tmp_path / "a.png", small_field(1)), "round")
    gather(review)
    (file,) = (tmp_path / "cells").glob("*.npz")
    file.write_bytes(b"cut short")
    assert "Damaged" in gather(None).problems[0]
    assert gather(review).counts == {"round": 1}

    header, arrays = read_archive(file)
    write_archive(file, header | {"format": 99}, arrays)
    before = file.read_bytes()
    review.set_class(scored_ids(review)[0], "tapered")
    assert "newer" in gather(review).problems[0]
    assert file.read_bytes() == before


def test_class_folders_read_back_as_the_same_cells_and_replace_nothing(tmp_path, gatherer, gather):
    names = ["round", "../pin: head?", "con"]
    review = labelled(save(tmp_path / "a.png", small_field(1)), *names, settings=SpermSettings(pixel_size=0.2))
    gather(review)
    mine = save(tmp_path / "out/round/cell-00001.tif", np.zeros((20, 20), np.uint8))
    before = mine.read_bytes()
    with pytest.raises(GametesError, match="not empty"):
        write_class_folders(gatherer.store, tmp_path / "out")
    folder = free_folder_in(tmp_path / "out")
    write_class_folders(gatherer.store, folder)
    assert mine.read_bytes() == before and free_folder_in(tmp_path / "out") != folder

    assert set(class_folders(folder)) == set(names)
    with open_frames(class_folders(folder)["round"][0]) as frames:
        assert frames.pixel_size == pytest.approx(0.2)
    read_back = read_crops(folder, SpermSettings())
    lengths = dict(zip(read_back.classes, read_back.heads.poses.lengths, strict=True))
    for head in review.table().query("reviewed_class in @names").itertuples():
        assert lengths[head.reviewed_class] == pytest.approx(head.length_px, rel=0.06)


@pytest.mark.parametrize("name", ["mii", "a/b", "..", "50%", "%2f", "nul", "trailing.", "grün", ".hidden"])
def test_any_class_can_name_a_folder(name):
    folder = folder_name(name)
    assert class_name(folder) == name
    assert "/" not in folder and folder.strip(".") == folder and folder != "nul"
