"""Labelled cells are collected in a store, follow their labels, and are exported as class folders."""

import shutil

import numpy as np
import pytest
from helpers import cells_of, open_review, review_of, save, scored_ids, small_field
from skimage.segmentation import expand_labels

from napari_gametes import GametesError, SpermSettings, open_frames
from napari_gametes.analyses import WORKFLOWS
from napari_gametes.io.archive import read_archive, write_archive
from napari_gametes.io.discovery import class_folders, class_name, folder_name
from napari_gametes.io.video import write_video
from napari_gametes.sperm.classify.labelled import read_crops
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.sperm.stills.review import collect_labelled_heads
from napari_gametes.study.images import ImageSet
from napari_gametes.study.opening import analyze_images
from napari_gametes.study.stills.labelling import set_class, set_label
from napari_gametes.study.training_set.store import CellStore, choose_export_folder, write_class_folders
from napari_gametes.study.training_set.writer import TrainingSetWriter


@pytest.fixture
def writer(tmp_path):
    writer = TrainingSetWriter(tmp_path / "cells")
    yield writer
    writer.close()


@pytest.fixture
def write(writer):
    return lambda review, **options: writer.submit(review, at_once=True, **options).result()


def labelled(path, *classes, settings=None):
    review = review_of(path, settings)
    for cell, name in zip(scored_ids(review), classes, strict=False):
        set_class(review, cell, name)
    return review


def test_each_cell_is_stored_once_and_follows_its_label(tmp_path, writer, write):
    monday = labelled(save(tmp_path / "monday/a.png", small_field(1)), "round", "round", "tapered", "tapered")
    assert write(monday).counts == {"round": 2, "tapered": 2}
    save(tmp_path / "tuesday/renamed.tif", small_field(1))
    shutil.rmtree(tmp_path / "monday")
    assert write(labelled(save(tmp_path / "other/b.png", small_field(2)), "giant")).counts.total() == 5

    tuesday = review_of(tmp_path / "tuesday")
    assert write(tuesday).counts.total() == 5
    first, second, third, *_ = scored_ids(tuesday)
    set_class(tuesday, first, "giant")
    set_class(tuesday, second, "")
    set_label(tuesday, third, "rejected")
    assert write(tuesday).counts == {"giant": 2, "tapered": 1}
    tuesday.undo()
    writer.submit(tuesday)
    writer.close()
    assert CellStore(tmp_path / "cells").counts() == {"giant": 2, "tapered": 2}


def test_cells_outside_a_later_region_stay_and_viewing_adds_none(tmp_path, writer, write):
    path = save(tmp_path / "a.png", small_field(1))
    review = labelled(path, *["round"] * 7)
    viewed = write(review, adding=False)
    assert (viewed.counts, viewed.not_added) == ({}, {"round": 7})
    write(review)
    upper_half = review_of(path, SpermSettings(region="0,0 150,400"))
    assert 0 < len(scored_ids(upper_half)) < 7
    set_class(upper_half, scored_ids(upper_half)[0], "tapered")
    assert write(upper_half, adding=False).counts == {"round": 6, "tapered": 1}
    writer.clear()
    assert not write(None).counts
    assert write(review).counts == {"round": 7}


@pytest.mark.parametrize("outlined_by", ["paper", "mask"])
def test_heads_that_no_network_outlined_keep_their_outlines_in_training(outlined_by, tmp_path, writer, write):
    field = sperm_field(1, (300, 400), heads=8, touching=0, margin=30)
    settings = SpermSettings(as_published=outlined_by == "paper")
    images = ImageSet.from_paths([save(tmp_path / "a.png", field.image)], settings)
    masks = {"paper": None, "mask": expand_labels(field.labels, 4)}[outlined_by]
    workflow = WORKFLOWS[settings.gamete, "analyze"].create(settings)
    review = analyze_images(
        workflow, images, extract=None if masks is None else workflow.extract_with_masks(images, masks)
    )
    for cell in scored_ids(review):
        set_class(review, cell, "normal")
    write(review)
    seen = review.results.stack.frames[0].cells
    kept = collect_labelled_heads(writer.store.examples(), [], settings).heads
    assert np.sort(kept.poses.lengths) == pytest.approx(np.sort(seen[seen.status == "scored"].poses.lengths), rel=0.01)


def test_cells_in_video_frames_are_stored_too(tmp_path, write):
    write_video(tmp_path / "film.mp4", np.stack([small_field(1)] * 2)[..., None].repeat(3, axis=3), 10)
    status = write(labelled(tmp_path / "film.mp4", "round"))
    assert (status.counts, status.warnings) == ({"round": 1}, [])


def test_results_without_their_images_give_a_warning_and_still_train(tmp_path, write):
    labelled(save(tmp_path / "in/a.png", small_field(1)), "round", "tapered").save(tmp_path / "out")
    shutil.rmtree(tmp_path / "in")
    status = write(open_review(tmp_path / "out"))
    assert not status.counts and "a.png is gone" in status.warnings[0]
    assert collect_labelled_heads([], status.without_image, SpermSettings()).classes.tolist() == ["round", "tapered"]


def test_a_damaged_file_is_rewritten_and_a_newer_one_is_left_unchanged(tmp_path, write):
    review = labelled(save(tmp_path / "a.png", small_field(1)), "round")
    write(review)
    (file,) = (tmp_path / "cells").glob("*.npz")
    file.write_bytes(b"cut short")
    assert "Damaged" in write(None).warnings[0]
    assert write(review).counts == {"round": 1}

    header, arrays = read_archive(file)
    write_archive(file, header | {"format": 99}, arrays)
    before = file.read_bytes()
    set_class(review, scored_ids(review)[0], "tapered")
    assert "newer" in write(review).warnings[0]
    assert file.read_bytes() == before


def test_class_folders_read_back_as_the_same_cells_and_replace_nothing(tmp_path, writer, write):
    names = ["round", "../pin: head?", "con"]
    review = labelled(save(tmp_path / "a.png", small_field(1)), *names, settings=SpermSettings(pixel_size=0.2))
    write(review)
    mine = save(tmp_path / "out/round/cell-00001.tif", np.zeros((20, 20), np.uint8))
    before = mine.read_bytes()
    with pytest.raises(GametesError, match="not empty"):
        write_class_folders(writer.store, tmp_path / "out")
    folder = choose_export_folder(tmp_path / "out")
    write_class_folders(writer.store, folder)
    assert mine.read_bytes() == before and choose_export_folder(tmp_path / "out") != folder

    assert set(class_folders(folder)) == set(names)
    with open_frames(class_folders(folder)["round"][0]) as frames:
        assert frames.pixel_size == pytest.approx(0.2)
    read_back = read_crops(folder, SpermSettings())
    lengths = dict(zip(read_back.classes, read_back.heads.poses.lengths, strict=True))
    for head in cells_of(review).query("reviewed_class in @names").itertuples():
        assert lengths[head.reviewed_class] == pytest.approx(head.length_px, rel=0.06)


@pytest.mark.parametrize("name", ["mii", "a/b", "..", "50%", "%2f", "nul", "trailing.", "grün", ".hidden"])
def test_any_class_can_name_a_folder(name):
    folder = folder_name(name)
    assert class_name(folder) == name
    assert "/" not in folder and folder.strip(".") == folder and folder != "nul"
