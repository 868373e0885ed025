"""A polar body model is evaluated on held-out cells, and warns when it is at chance."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import as_jpeg
from PIL import Image
from polar_body_libraries import labelled_patches

from napari_gametes import OocyteSettings, evaluate_oocyte_model, train_oocyte_model
from napari_gametes.oocyte.classify.library import AUTOMATIC
from napari_gametes.oocyte.classify.model import load_model
from napari_gametes.oocyte.classify.training import fit_model, group_patches_by_cell
from napari_gametes.oocyte.simulate.still import oocyte_image

PAPER_CLASSIFIER_ONLY = OocyteSettings(use_network=False, use_base_library=False, hog_step=20, pca_dimension=12)


def save_by_hand(folder, patches):
    """Save patches with no manifest, and with file names that many folders have in common."""
    for number, patch in enumerate(patches):
        path = folder / ("positive" if patch.positive else "negative") / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(patch.pixels).save(path)
    return folder


@pytest.fixture(scope="module")
def randomly_labelled(patches):
    """Thirty polar bodies, of which every other one is labelled negative."""
    positives = [patch for patch in patches if patch.positive]
    return [replace(patch, positive=number % 2 == 0) for number, patch in enumerate(positives)]


def test_duplicates_without_a_manifest_do_not_inflate_the_accuracy(randomly_labelled, tmp_path):
    transforms = (np.copy, np.fliplr, as_jpeg, np.rot90)
    copies = [replace(patch, pixels=transform(patch.pixels)) for transform in transforms for patch in randomly_labelled]
    model, evaluation = train_oocyte_model(save_by_hand(tmp_path, copies), PAPER_CLASSIFIER_ONLY)
    assert "120 patches from 30 cells" in evaluation.note
    assert evaluation.errors > 0.35 * len(copies)
    assert "no better than chance" in model.warning
    assert model.warning in str(evaluation)
    assert model.warning in str(evaluate_oocyte_model(tmp_path, model))


def test_a_good_model_has_no_warning_and_unreviewed_patches_cannot_hide_one(patches, randomly_labelled):
    assert fit_model(patches, [], PAPER_CLASSIFIER_ONLY)[0].warning == ""
    easy = [replace(patch, labelled_by=AUTOMATIC) for patch in patches if not patch.positive]
    model, evaluation = fit_model(randomly_labelled + easy, [], PAPER_CLASSIFIER_ONLY)
    assert "chance on 30 held-out" in model.warning
    assert f"{len(easy)} of the patches are unreviewed" in evaluation.note


def test_frames_in_separate_files_are_one_cell():
    frames = []
    for seed in (40, 41, 42):
        scene = oocyte_image(seed, radius=60, shape=(260, 260))
        for frame in range(2):
            noisy = scene.image + np.random.default_rng(frame).normal(0, 2, scene.image.shape)
            body = labelled_patches(replace(scene, image=noisy), seed)[0]
            frames.append(replace(body, source=f"{seed} {frame}", y=100.0 + frame, x=50.0 + seed / 10))
    assert group_patches_by_cell(frames).tolist() == [0, 0, 1, 1, 2, 2]


def test_evaluation_recognises_training_patches_by_content_and_not_by_name(patches, tmp_path):
    model, _ = train_oocyte_model(save_by_hand(tmp_path / "train", patches[:40]), PAPER_CLASSIFIER_ONLY)
    mirrored = [replace(patch, pixels=np.fliplr(patch.pixels)) for patch in patches[:6]]
    evaluation = evaluate_oocyte_model(save_by_hand(tmp_path / "test", patches[40:] + mirrored), model)
    assert f"{len(patches) - 40} patches from cells new" in evaluation.note
    assert "Left out: 6 " in evaluation.note


def test_the_command_retrains_a_model_with_its_own_settings(patches, gametes, tmp_path):
    model, _ = fit_model(patches, [], PAPER_CLASSIFIER_ONLY)
    model.save(tmp_path / "model.npz")
    assert gametes("oocyte", "train", tmp_path / "model.npz", "--out", tmp_path / "again.npz")[0] == 0
    assert load_model(tmp_path / "again.npz").fingerprint == model.fingerprint
