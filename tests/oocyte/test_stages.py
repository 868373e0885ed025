"""The classifier of whole oocytes."""

import shutil

import numpy as np
import pytest
from helpers import as_jpeg, open_review, read, review_of, save, scored_ids
from simulate.oocyte_stages import staged_oocyte_image

from napari_gametes import GametesError, OocyteSettings, analyze_files, evaluate_oocyte_classes, train_oocyte_classes
from napari_gametes.oocyte.classify.model import load_model
from napari_gametes.oocyte.classify.stage_training import fit_stages
from napari_gametes.study.stills.labelling import set_class


@pytest.fixture(scope="module")
def trained(stage_folders):
    return train_oocyte_classes(stage_folders / "train")


def test_it_learns_the_classes_and_names_one_that_is_too_small(trained, stage_folders):
    model, evaluation = trained
    assert model.classes == ("degenerate", "gv", "mii")
    assert evaluation.confusion.counts.sum(axis=1).tolist() == [6, 6, 6]
    assert "Skipped classes with fewer than 5 cells: MI (1)" in evaluation.note
    assert evaluate_oocyte_classes(stage_folders / "test", model).confusion.accuracy >= 5 / 6


def test_only_a_trained_model_gives_classes_and_the_user_overrides_it(trained, stage_folders, tmp_path):
    assert not any(review_of(stage_folders / "test/gv", OocyteSettings()).results.stack.rows["class"])
    with pytest.raises(GametesError, match="none is bundled"):
        evaluate_oocyte_classes(stage_folders / "test", None)

    trained[0].without_training_images().save(tmp_path / "bare.npz")
    assert load_model(tmp_path / "bare.npz").fingerprint == trained[0].fingerprint != load_model().fingerprint
    analyze_files(
        stage_folders / "test/degenerate", tmp_path / "out", OocyteSettings(), model=tmp_path / "bare.npz", jobs=1
    )
    assert read(tmp_path / "out", "oocytes")["class"].tolist() == ["degenerate"] * 2
    assert "has not learned MI," in read(tmp_path / "out", "samples").note[0]
    review = open_review(tmp_path / "out")
    set_class(review, scored_ids(review)[0], "GV")
    assert review.results.stack.rows["machine_class"].tolist() == ["degenerate"] * 2
    assert (review.summaries()[0]["percent_gv"], review.summaries()[0]["percent_degenerate"]) == (50, 50)


def test_duplicates_of_a_cell_count_once(trained, tmp_path):
    for stage in ("gv", "mii"):
        image = staged_oocyte_image(0, stage, laboratory=1).image
        copies = [image, np.rot90(image), image[::-1], as_jpeg(image), image[5:, 9:]]
        for number, copy in enumerate(copies):
            save(tmp_path / stage / f"{number}.png", copy)
    with pytest.raises(GametesError, match=r"4 more GV and 4 more MII\. 8 images are duplicates"):
        train_oocyte_classes(tmp_path)

    model, evaluation = trained
    _, doubled = fit_stages(model.stages.examples * 2, load_model())
    assert doubled.confusion.counts.sum() == evaluation.confusion.counts.sum()


def test_the_command_line_retrains_a_model_and_tests_it_on_new_cells_only(trained, stage_folders, gametes, tmp_path):
    trained[0].save(tmp_path / "first.npz")
    status, output = gametes("oocyte", "train", tmp_path / "first.npz", "--out", tmp_path / "again.npz")
    assert status == 0 and "true \\ model" in output
    assert load_model(tmp_path / "again.npz").fingerprint == trained[0].fingerprint

    shutil.copytree(stage_folders / "test/gv", tmp_path / "mixed/GV")
    shutil.copy(stage_folders / "train/gv/2.png", tmp_path / "mixed/GV/known.png")
    status, output = gametes("oocyte", "evaluate", tmp_path / "mixed", "--model", tmp_path / "again.npz")
    assert status == 0 and "2 cells. Left out: 1" in output
    status, output = gametes("oocyte", "train", tmp_path / "mixed", "--as-published", "--out", tmp_path / "paper.npz")
    assert status != 0 and "The paper has no classes" in output
